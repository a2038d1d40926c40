"""Topics that belong to authors, and reach documents through them."""

import difflib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_integer, check_stored, is_auto
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import product_by_row
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import UNSEEN, Corpus
from fastgibbs.data.documents import TrainingDocuments
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.side import Side, read_lists
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._shared.fold_in import log_probabilities, rows_of_words
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.problem import without_unused_words
from fastgibbs.topics._shared.ranking import N_PREDICTED, Panel, as_cells, best_places, ranked, runs_of
from fastgibbs.topics._shared.setup import Data, TopicInference, check_probabilities
from fastgibbs.topics._side_data.base import variant_needs, variant_sampler
from fastgibbs.topics._side_data.lists import ListSetup, ListVariant
from fastgibbs.topics.author import inference as methods

# EM's pseudo-counts for a cell of each table, unless in all they would be more than this share of the tokens.
AUTHOR_SMOOTHING, WORD_SMOOTHING, MOST_SMOOTHING = 2.0, 0.05, 0.2

# From an online start, the sampler's topics soon settle. Its log joint goes on rising by a few percent, as
# the authors of a document drift towards a chance division of its topics, which makes predictions worse.
SWEEPS, LEVEL = 40, 0.03


def _is_lone(side: Side) -> NDArray[np.bool_]:
    """Whether each document names no author, and so has one of its own."""
    return np.equal(side.lists["authors"].corpus.lengths, 0)


def _needs(work: Workload) -> Needs:
    """In the sampler, a document has counts and weights for each of its authors."""
    n_pairs, n_documents = len(work.side.lists["authors"].corpus.words), work.documents.n_documents
    by_pair = 20 * work.n_topics * max(n_pairs, n_documents) * work.inference.is_sampler
    needs = variant_needs(work, n_more_rows=int(_is_lone(work.side).sum()))
    return plus(needs, by_pair, saved=16 * n_pairs * (work.n_topics + 16))


def _make_sampler(job: Job["AuthorSetup", Data]) -> methods.CollapsedAuthorTopic:
    authorship = job.data.side.lists["authors"].corpus
    return methods.CollapsedAuthorTopic(
        authorship, methods.inseparable_authors(job.data), job.setup.sampler_input(job)
    )


@dataclass(frozen=True, eq=False)
class AuthorSetup(ListSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "em": TopicInference.passes(
            "em", methods.AuthorEM, max_iter=50, needs=_needs, prior_updates=("fixed",)
        ),
        "collapsed": variant_sampler(_make_sampler, needs=_needs, online_sweeps=SWEEPS, level=LEVEL),
    }
    kinds = ("authors",)

    n_lone_authors: int = 0  # one for each document that names none
    inseparable: methods.Groups | None = None  # unknown for a file of release 0.1.0

    def with_side(self, data: Data) -> Self:
        n_lone = int(_is_lone(data.side).sum())
        return replace(
            super().with_side(data), n_lone_authors=n_lone, inseparable=methods.inseparable_authors(data)
        )

    def problem(self, job: Job[Self, Data]) -> methods.AuthorProblem:
        authorship, priors = job.data.side.lists["authors"].corpus, [self.doc_prior, self.word_prior]
        authors = methods.mean_over_authors(methods.with_lone_authors(authorship)), authorship.n_words
        return methods.AuthorProblem(
            job.data.matrix(), self.n_topics, priors, "fixed", self.scalings(), job.workers, *authors
        )

    @property
    def n_counted_mixtures(self) -> int:
        return len(self.labels["authors"]) + self.n_lone_authors

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        n_named, means = len(self.labels["authors"]), chain.estimates
        shape = self.n_counted_mixtures, self.n_topics
        check_stored("the authors' counts", chain.state["doc_topic_counts"], np.float64, shape, 0, 2**46)
        check_probabilities("author_topic_", means["author_topic"], n_named, self.n_topics)
        check_stored("the authors' sizes", means["author_sizes"], np.float64, (n_named,), 0, 1e100)
        for author in (author for group in self.inseparable or () for author in group):
            check_integer("An inseparable author's number", author, 0, n_named - 1)

    def attributes(self, chain: Chain) -> dict[str, object]:
        names = self.labels["authors"]
        groups = [[names[author] for author in group] for group in self.inseparable or ()]
        return super().attributes(chain) | {
            "author_topic_": chain.estimates["author_topic"],
            "inseparable_authors_": None if self.inseparable is None else groups,
        }


@dataclass(eq=False, repr=False, kw_only=True)
class AuthorTopic(ListVariant[AuthorSetup]):
    """Each token's topic comes from one of its document's authors (Rosen-Zvi et al. 2004).

        phi_k ~ Dirichlet(topic_word_prior)           for each topic k
        theta_a ~ Dirichlet(doc_topic_prior)          for each author a
        a_di ~ Uniform(the authors of d)              for each token i of document d
        z_di ~ theta_(a_di),  w_di ~ phi_(z_di)

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Given `authors=`, the scores predict all of a document's words from its authors alone, and `transform` and
    `predict` weigh its tokens by their mixtures. An author that training did not see has the prior's mean.
    Without any author that it saw, a document is scored by that mean, and transformed by its words alone.

    Parameters
    ----------
    inference : {"em", "collapsed"}, default="em"
        Smoothed EM, 50 passes by default, is quicker, predicts from authors a little better, and takes
        fractional weights. The exact sampler finds more coherent topics and gives intervals. It plans from 40
        sweeps for a million tokens or more, to 3,000 for a small corpus.
    doc_topic_prior, topic_word_prior : float, array or "auto", default="auto"
        To EM they are pseudo-counts, which are never learnt: "auto" is 2 and 0.05, or less where that would
        add more than a fifth to the tokens. The sampler starts from 0.1 and 0.01.

    Attributes
    ----------
    authors_ : list
        Sorted.
    author_topic_ : array of shape (n_authors, n_components)
        Each author's mixture. Rows sum to 1.
    inseparable_authors_ : list of lists
        The groups of authors who have exactly the same documents. Nothing tells them apart, so each has the
        group's mixture. None for a model that release 0.1.0 fitted.
    doc_topic_ : array of shape (n_documents, n_components)
        The shares of each training document's own tokens, slightly smoothed.
    """

    inference: str = "em"
    doc_topic_prior: ArrayLike = "auto"
    topic_word_prior: ArrayLike = "auto"
    init: str = "auto"

    _name_in_file, _setup_type, _side_names = "AuthorTopic", AuthorSetup, ("authors",)

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        authors: object = None,
        feature_names: object = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """`authors` has a list of names for each document. One that names nobody has a mixture of its own, as
        in LDA, which is no part of `author_topic_`.

        It refuses data in which no author can be told from the others: where every document has the same
        authors, or every author writes only in one fixed team.
        """
        return self._learn(X, y, authors=authors, feature_names=feature_names, tokenizer=tokenizer)

    def top_authors(self, n_authors: int = 10) -> list[list[Hashable]]:
        """For each topic, the authors who wrote the most of its tokens."""
        table, n = self._topic_authors(), check_integer("n_authors", n_authors, 1)
        return ranked(table.__getitem__, len(table), self._labels("authors"), n)

    def similar_authors(self, author: Hashable, n_authors: int = 10) -> list[tuple[Hashable, float]]:
        """Those with the nearest mixtures, each with its likeness from 0 to 1: the sum of sqrt(p q)."""
        names, roots = self._labels("authors"), np.sqrt(self._merger().sum(self._table("author_topic_")))
        if author not in names:
            near = difflib.get_close_matches(str(author), map(str, names), 1)
            hint = f"Did you mean {near[0]!r}?" if near else "authors_ lists them."
            raise ValueError(f"Training saw no author {author!r:.80}. {hint}")
        own, n = names.index(author), check_integer("n_authors", n_authors, 1)
        likeness = np.minimum((roots * roots[own]).sum(axis=1), 1)
        others = [other for other in best_places(likeness, n + 1) if other != own]
        return [(names[other], float(likeness[other])) for other in others[:n]]

    @in_chunks
    def predict_authors(self, X: object, n_authors: int = 10) -> list[list[Hashable]]:
        """For each document, the authors likeliest to have written it alone. Before its words are seen, their
        odds are those of their tokens in training."""
        counts = self._known_counts(self._read_new(X))
        return self._likeliest_authors(counts, check_integer("n_authors", n_authors, 1))

    def _likeliest_authors(self, counts: csr_array, n: int) -> list[list[Hashable]]:
        mixtures, word_topics = self._table("author_topic_").T, self._word_topics()
        log_priors = np.log1p(self._fit.shown.estimates["author_sizes"])

        def score(rows: slice) -> Floats:
            words, matrix = without_unused_words(counts[rows])
            scores = np.tile(log_priors, (matrix.shape[0], 1))
            table = rows_of_words(word_topics, words)
            for some in runs_of(len(log_priors), len(words)) if len(words) else ():
                with np.errstate(divide="ignore"):  # tables that the user set can rule a word out
                    scores[:, some] += matrix @ np.log(product_by_row(table, mixtures[:, some]))
            return scores

        return ranked(score, counts.shape[0], self._labels("authors"), n)

    def _mixtures_given(self, counts: csr_array, side: Side, workers: Workers) -> Floats:
        mixtures, authorship = self._mixtures(counts, workers), self._by_kind(side)["authors"]
        known = np.flatnonzero(np.diff(authorship.to_counts().indptr))
        means = self._mean_mixtures(authorship)[known]
        mixtures[known] = methods.token_shares(counts[known], means, self._word_topics(), workers)
        return mixtures

    def _scores_given(self, counts: csr_array, side: Side, workers: Workers) -> tuple[Floats, float]:
        tokens, mixtures = counts.astype(np.float64), self._mean_mixtures(self._by_kind(side)["authors"])
        return log_probabilities(tokens, mixtures, self._word_topics(), workers), tokens.data.sum()

    def _mean_mixtures(self, authorship: Corpus) -> Floats:
        prior, everyone = self._doc_prior(), methods.with_lone_authors(authorship)
        stranger = authorship.n_words
        names = np.where(everyone.words == UNSEEN, stranger, np.minimum(everyone.words, stranger))
        table = np.vstack([self._table("author_topic_"), prior / prior.sum()])
        return np.asarray(methods.mean_over_authors(Corpus(names, everyone.offsets, len(table))) @ table)

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"author_topic_": read_distributions}

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        """The counts are the authors', and then those of the documents that name none."""
        table = np.vstack([self._table("author_topic_"), mixtures[_is_lone(data.side)]])
        sizes = self._fit.shown.state["doc_topic_counts"].sum(axis=1, keepdims=True)
        return super()._documents_state(data, mixtures) | {"doc_topic_counts": table * sizes}

    def _topic_authors(self) -> Floats:
        """Each author's share of each topic's tokens."""
        tokens = (
            self._merger().sum(self._table("author_topic_")).T * self._fit.shown.estimates["author_sizes"]
        )
        shares: Floats = tokens / np.maximum(tokens.sum(axis=1, keepdims=True), 1e-300)
        return shares

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        return Side({"authors": read_lists("authors", given.get("authors"), n_documents, distinct=True)})

    def _check_side(self, data: Data) -> None:
        super()._check_side(data)
        if data.side.lists["authors"].names:
            methods.check_separable(data)

    def _given_priors(self, documents: TrainingDocuments, side: Side, n_topics: int) -> tuple[object, object]:
        most = MOST_SMOOTHING * documents.n_tokens / n_topics
        n_authors = methods.with_lone_authors(side.lists["authors"].corpus).n_words
        n_words = documents.columns.count
        smoothing = min(AUTHOR_SMOOTHING, most / n_authors), min(WORD_SMOOTHING, most / n_words)
        doc_prior, word_prior = smoothing if self._inference().is_point_estimate else (0.1, 0.01)
        return (
            doc_prior if is_auto(self.doc_topic_prior) else self.doc_topic_prior,
            word_prior if is_auto(self.topic_word_prior) else self.topic_word_prior,
        )

    def _panels(self) -> list[Panel]:
        note = "Their shares of this topic's tokens."
        return [Panel.top("Authors", note, self._topic_authors(), self.authors_, "authors")]

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        return {"likely_authors": as_cells(self._likeliest_authors(counts, N_PREDICTED))}
