"""The sizes and priors of a model whose documents have one topic each, and its answers for new documents."""

from typing import Self

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats, Scaling
from fastgibbs._training.run import Array, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.topics._one_topic.inference import Memberships, MixtureProblem
from fastgibbs.topics._shared.fold_in import rows_of_words
from fastgibbs.topics._shared.memory import BYTES_PER_SAMPLED_CELL, Workload, passes_needs, plus
from fastgibbs.topics._shared.problem import without_unused_words
from fastgibbs.topics._shared.setup import Data, TopicSetup, check_probabilities

# The means of the exponential hyperpriors, which matter only on very little data.
EXPECTED_PRIORS = (1.0, 0.1)


def one_topic_needs(work: Workload) -> Needs:
    """Every method treats the documents' memberships alike, and averages them in memory even where the corpus
    is on disk. No row is padded."""
    documents, n_topics = work.documents, work.n_topics
    row_bytes = n_topics * (work.restart_growth * BYTES_PER_SAMPLED_CELL), n_topics * work.cell_bytes
    memberships = 32.0 * documents.n_documents * n_topics * bool(documents.scratch)
    return plus(passes_needs(work, row_bytes=row_bytes), memberships)


class OneTopicSetup(TopicSetup):
    """It has one mixture for the whole corpus."""

    has_one_topic = True

    @property
    def n_mixtures(self) -> int:
        return 1

    @property
    def n_assignments(self) -> int:
        return self.n_documents

    @property
    def known_topics(self) -> Array | None:
        """Each document's topic, or UNKNOWN; None if none is known."""
        return None

    def scalings(self) -> list[Scaling]:
        if not self.options.learns_priors:
            return [Scaling.fixed()] * 2
        return list(map(Scaling.of, (self.doc_prior, self.word_prior), EXPECTED_PRIORS))

    def problem(self, job: Job[Self, Data]) -> MixtureProblem:
        priors, learning = [self.doc_prior, self.word_prior], (job.schedule.prior_update, self.scalings())
        return MixtureProblem(
            job.data.matrix(), self.n_topics, priors, *learning, job.workers, self.known_topics
        )

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        check_probabilities("doc_topic_", chain.estimates["memberships"], self.n_documents, self.n_topics)

    def tells_text(self, name: str, chain: Chain) -> bool:
        """The assignments are those of whole documents."""
        return False

    def attributes(self, chain: Chain) -> dict[str, object]:
        means = chain.estimates
        return super().attributes(chain) | {
            "weights_": means["doc_topic"][0],
            "doc_topic_": means["memberships"],
        }


def memberships(
    counts: csr_array, weights: Floats, word_topics: Floats, workers: Workers, evidence: Floats | None = None
) -> tuple[Floats, Floats]:
    """Each new document's probability of each topic, and the log-probability of its words. `evidence` is as
    for `Memberships`, and then counts in the second too."""
    words, matrix = without_unused_words(counts)
    latents = Memberships(matrix, len(weights), None, workers, evidence)
    latents.load(weights[None], rows_of_words(word_topics, words), 1.0)
    shares, log_weights = latents.posterior()
    return shares, np.where(np.diff(counts.indptr), log_weights, 0) if evidence is None else log_weights
