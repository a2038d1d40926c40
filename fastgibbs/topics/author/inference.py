"""The author-topic model, by EM and by Gibbs sampling. Given the authors' mixtures, a document's is their
mean, and its tokens' topics are as in LDA. Each topic's tokens are then shared among the authors.

So the words depend on a document's authors only through that mean. Authors who have exactly the same
documents could swap mixtures, and nothing would show it: they are *inseparable*.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import padded
from fastgibbs._inference.passes import EM
from fastgibbs._inference.table import RowTable
from fastgibbs._inference.table_method import TableState
from fastgibbs._kernels import authors, draws
from fastgibbs._training.run import Array, Arrays, average
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, row_sums, running_sum
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, SamplerInput, SweepState
from fastgibbs.topics._shared.admixture import Admixture, pieces
from fastgibbs.topics._shared.fold_in import admixture_under
from fastgibbs.topics._shared.problem import AdmixtureProblem
from fastgibbs.topics._shared.setup import Data

AUTHORS_IN_DRAW = 128
SMALLEST_SHARE = 1e-20  # a smaller one of a document's mixture is 0, lest its products be denormal, and slow

Groups = list[list[int]]  # of authors' numbers


def with_lone_authors(authorship: Corpus) -> Corpus:
    """A document without an author gets one of its own, numbered after the others."""
    lone = np.flatnonzero(authorship.lengths == 0)
    n_authors = authorship.n_words + len(lone)
    names = np.insert(authorship.words, authorship.offsets[lone], np.arange(authorship.n_words, n_authors))
    return Corpus(names, running_sum(np.maximum(authorship.lengths, 1)), n_authors)


def mean_over_authors(authorship: Corpus) -> csr_array:
    """Documents x authors, which takes the authors' mixtures to the documents'."""
    lengths = authorship.lengths
    entries = 1 / np.repeat(lengths, lengths), authorship.words, authorship.offsets
    return csr_array(entries, (len(lengths), authorship.n_words))


def pooled(by_author: Array, inseparable: Groups) -> Floats:
    """Each group of authors who have the same documents gets the mean of its rows. The posterior is the same
    if two of them swap, so their means are equal, and a sampler parts them only by chance. EM needs no such
    step, as it starts all authors from even mixtures."""
    table = by_author.astype(np.float64)
    if inseparable:
        members, sizes = np.fromiter(chain(*inseparable), np.intp), np.array(list(map(len, inseparable)))
        sums = np.add.reduceat(table[members], running_sum(sizes)[:-1])
        table[members] = np.repeat((sums.T / sizes).T, sizes, axis=0)
    return table


class AuthorAdmixture(Admixture):
    """Its first table is the authors', not the documents'."""

    def __init__(self, matrix: csr_array, n_topics: int, workers: Workers, mean: csr_array) -> None:
        super().__init__(matrix, n_topics, workers)
        self._mean = mean

    def load(self, doc_weights: Floats | None, word_weights: Floats | None, temperature: float) -> None:
        assert doc_weights is not None
        self._by_author, self._by_document = doc_weights, self._mean @ doc_weights
        super().load(self._by_document, word_weights, temperature)

    def expected_counts(self, doc_counts: Floats, word_counts: Floats) -> Floats:
        log_weights = super().expected_counts(counts := np.empty_like(self._by_document), word_counts)
        np.multiply(self._by_author, self._mean.T @ (counts / self._by_document), out=doc_counts)
        return log_weights


@dataclass(frozen=True)
class AuthorProblem(AdmixtureProblem):
    mean: csr_array  # as from `mean_over_authors`
    n_named: int  # each of the other authors stands for a document that names none

    @property
    def n_mixtures(self) -> int:
        return int(self.mean.shape[1])

    def part(self, first: int, last: int, workers: Workers) -> Self:
        return replace(super().part(first, last, workers), mean=self.mean[first:last])

    def _mixture_table(self, prior: Floats) -> RowTable:
        return RowTable(self.n_mixtures, prior, self.workers)

    def _mixture_sizes(self) -> Floats:
        return np.asarray(self.mean.T @ row_sums(self.matrix))

    def _latents(self, matrix: csr_array, documents: NDArray[np.intp] | slice) -> Admixture:
        return AuthorAdmixture(matrix, self.n_topics, self.workers, self.mean)


class AuthorEM(EM):
    def estimate(self, state: TableState, means: Arrays, weight: float) -> None:
        """The first table is the authors'. A document has the shares of its own tokens."""
        assert isinstance(self.problem, AuthorProblem)
        problem, n_named = self.problem, self.problem.n_named
        super().estimate(state, means, weight)
        mixtures = means["doc_topic"]
        means["author_topic"], by_document = mixtures[:n_named], problem.mean @ mixtures
        means["author_sizes"] = state.counts["doc_topic"][:n_named].sum(axis=1)
        means["doc_topic"] = token_shares(problem.matrix, by_document, means["topic_word"], problem.workers)


def token_shares(counts: csr_array, mixtures: Floats, word_topics: Floats, workers: Workers) -> Floats:
    """Documents x topics: the tokens' expected shares under those mixtures, which count as one token more."""
    expected = np.zeros_like(mixtures)
    if counts.nnz:
        latents = admixture_under(counts, word_topics, workers)
        latents.load(mixtures, None, 1.0)
        latents.count_documents(expected)
    expected += mixtures
    expected /= expected.sum(axis=1, keepdims=True)
    return expected


class CollapsedAuthorTopic(CollapsedLDA):
    """An author's counts are shared by documents in any group, so each sweep draws the mixtures afresh. The
    document prior is the authors'."""

    variables, has_own_weights = ("doc_topic_counts",), True

    def __init__(self, authorship: Corpus, inseparable: Groups, given: SamplerInput) -> None:
        super().__init__(given)
        self._inseparable = inseparable
        self._authorship = everyone = with_lone_authors(authorship)
        self._n_named, self._mean = authorship.n_words, mean_over_authors(everyone)[self._documents.order]
        places = np.arange(len(everyone.words))
        self._sum = csr_array((np.ones(len(places), np.int64), (everyone.words, places)))
        self._pieces = pieces(running_sum(self._lengths), 16, self._workers.n_threads)

    def init(self, step: Step) -> SweepState:
        state = super().init(step)
        self._share_out(state, np.ones((self._authorship.n_words, self._n_topics)), step)
        return state

    def step(self, state: SweepState, step: Step) -> None:
        mixtures = state.more["doc_topic_counts"] + self._inflated_prior(state, step)
        self._workers.share(
            lambda first, last: draws.dirichlet_rows(mixtures[first:last], step.key("mixtures", first)),
            range(0, len(mixtures) + AUTHORS_IN_DRAW, AUTHORS_IN_DRAW),
        )
        by_document = padded(self._mean @ mixtures, self._kernel.width)
        by_document *= by_document > SMALLEST_SHARE
        self._sweep(state, step, by_document)
        self._share_out(state, mixtures, step)

    def estimate(self, state: SweepState, means: Arrays, weight: float) -> None:
        super().estimate(state, means, weight)
        counts = state.more["doc_topic_counts"][: self._n_named]
        shapes = counts + self._doc_prior * state.doc_scales
        mixtures = shapes / shapes.sum(axis=1, keepdims=True)
        average(means, "author_topic", pooled(mixtures, self._inseparable), weight)
        average(means, "author_sizes", pooled(counts.sum(axis=1), self._inseparable), weight)

    def draw_mixtures(self, state: SweepState, step: Step) -> Floats:
        """A document has no mixture of its own, so these are the shares of its tokens."""
        self._estimate_mixtures(state, shares := np.zeros((len(self._lengths), self._n_topics)), 1.0)
        return shares

    def _share_out(self, state: SweepState, mixtures: Floats, step: Step) -> None:
        offsets, names = self._authorship.offsets, self._authorship.words
        counts = np.zeros((len(names), self._n_topics), np.int32)
        arguments = self._doc_counts(state), offsets, names, mixtures, step.key("authors"), counts
        self._workers.share(partial(authors.share_out, *arguments), self._pieces)
        state.more["doc_topic_counts"] = np.asarray(self._sum @ counts, np.float64)

    def _documents_log_likelihood(self, state: SweepState) -> float:
        choices = (self._lengths * np.log(self._authorship.lengths)).sum()
        return super()._documents_log_likelihood(state) - float(choices)

    def _doc_tally(self, state: SweepState) -> dirichlet.Counts:
        if state.doc_tally is None:
            table = state.more["doc_topic_counts"].astype(np.int64)
            keys = (table << 16 | np.arange(self._n_topics))[table > 0]
            cells, repeats = np.unique(keys, return_counts=True)
            totals = np.unique(table.sum(axis=1), return_counts=True)
            state.doc_tally = self._tally_of(cells & 0xFFFF, cells >> 16, repeats, *totals)
        return state.doc_tally


def inseparable_authors(data: Data) -> Groups:
    """The groups of two or more authors who have the same documents, of those that have words."""
    return [group for group in _by_documents(data).values() if len(group) > 1]


def check_separable(data: Data) -> None:
    """Refuses a corpus in which no author has a mixture that the words could show to be their own."""
    groups = _by_documents(data)
    teams = [team for documents, team in groups.items() if documents]
    if not teams:
        raise ValueError("No document has both an author and a word, so there is nothing to tell authors by.")

    def listed(team: list[int]) -> str:
        names = [f"{data.side.lists['authors'].names[author]!r:.40}" for author in team[:3]]
        return ", ".join(names) + f" and {len(team) - 3:,} more" * (len(team) > 3)

    if len(teams) == 1 and max(map(len, groups)) == np.count_nonzero(data.lengths):
        raise ValueError(
            f"Every document has the same authors, {listed(teams[0])}, so the data cannot tell authors "
            "apart. All documents would have one mixture, which leaves the topics arbitrary too. Check that "
            "each document has its own list of authors, or use LDA."
        )
    if min(map(len, teams)) > 1:
        raise ValueError(
            f"Every author writes only ever together with the same others, as do {listed(teams[0])}, so the "
            "data cannot tell authors apart. Give each such team one name, or use LDA."
        )


def _by_documents(data: Data) -> dict[tuple[int, ...], list[int]]:
    """From each set of documents with words, to the authors who have just that set."""
    by_author = data.side.lists["authors"].corpus.to_counts()[np.flatnonzero(data.lengths)].tocsc()
    groups = defaultdict(list)
    for author, documents in enumerate(np.split(by_author.indices, by_author.indptr[1:])[:-1]):
        groups[tuple(documents.tolist())].append(author)
    return groups
