"""LDA's collapsed sampler, in which a document may use only the topics of its labels and the free ones."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import Corpus
from fastgibbs.topics._collapsed.own_priors import OwnPriors
from fastgibbs.topics._collapsed.sampler import SamplerInput, SweepState
from fastgibbs.topics._shared.fold_in import FoldIn, draw_topics

# At the start, each topic has this share of the corpus at large, so that no word is ruled out.
BACKGROUND_SHARE = 0.1


def label_weights(labels: csr_array, is_known: NDArray[np.bool_], shares: Floats, n_topics: int) -> Floats:
    """Documents x topics: what each one's prior is multiplied by. `labels` is documents x labels. Where they
    are not known, a label has its share of the documents, which is the mean of its weight."""
    weights = np.ones((labels.shape[0], n_topics))
    weights[:, : len(shares)] = np.where(is_known[:, None], labels.toarray(), shares)
    return weights


class CollapsedLabeled(OwnPriors):
    def __init__(
        self, given: SamplerInput, labels: csr_array, is_known: NDArray[np.bool_], shares: Floats
    ) -> None:
        sets = np.split(labels.indices, labels.indptr[1:-1])
        numbers: dict[object, int] = {}
        keys = (own.tobytes() if known else None for own, known in zip(sets, is_known, strict=True))
        kinds = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        super().__init__(given, kinds)
        firsts = np.unique(kinds, return_index=True)[1]
        self._labels = labels
        self._kind_bases = (
            label_weights(labels[firsts], is_known[firsts], shares, self._n_topics) * self._doc_prior
        )
        self._start = given.corpus, given.word_prior  # a random start would break the labels' rule

    def _bases(self, state: SweepState) -> Floats:
        return self._kind_bases

    def _start_topics(self, corpus: Corpus, word_prior: Floats, step: Step) -> NDArray[np.uint16]:
        """A label's topic starts as the words of its documents, and a free topic as noise."""
        counts, in_corpus = corpus.to_counts(), corpus.word_counts() / len(corpus.words)
        noise = np.random.default_rng(step.key("start")).exponential(size=(corpus.n_words, self._n_topics))
        table = noise * in_corpus[:, None]
        table[:, : self._labels.shape[1]] = (counts.T @ self._labels).toarray()
        table += (word_prior - word_prior.min()).T if word_prior.ndim == 2 else 0  # any seed words
        table *= (1 - BACKGROUND_SHARE) / np.maximum(table.sum(axis=0), 1e-100)
        table += BACKGROUND_SHARE * in_corpus[:, None]
        mixtures = FoldIn(counts, table, self._kind_bases[self._kinds], self._workers).mixtures()
        return draw_topics(corpus, mixtures, table, step.key("start topics"), self._workers)
