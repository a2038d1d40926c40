"""What every aligner says of pairs and of words. It imports no scikit-learn, for `fastgibbs align`."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, check_number
from fastgibbs._estimator.inference import Data
from fastgibbs._estimator.model import AnySetup, Model
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.training import MaybeCluster
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.storage import scratch_of
from fastgibbs._system.memory import check_memory
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.cooccurrence import RECORD, Pattern
from fastgibbs.alignment._shared.setup import Vocabularies
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.links import LinkLists, Links
from fastgibbs.data.pairs import LONGEST_SENTENCE, Pairs, read_pairs
from fastgibbs.data.prepared import PreparedCorpus, in_chunks
from fastgibbs.data.sequences import Sequences
from fastgibbs.data.weights import weighted_sum

Answer = TypeVar("Answer")

BYTES_PER_PAIR = 128  # its lengths and offsets
BYTES_PER_ARRAY = 180  # of Python's, besides its numbers

# People filter a corpus by sorting its scores, so pairs that the table says little about must not come first.
# No aligned token scores as low as -500, so this is below every aligned pair's score, in all and per token.
# It is finite and the same for all models, so a sum of scores still ranks them.
LEFT_OUT_SCORE = -500.0 * LONGEST_SENTENCE

# Shorter pairs are often rightly the same on both sides: names, dates and punctuation.
SHORTEST_COPY = 4

Fold = Callable[[list[str]], list[str]]  # from words as given to the model's spelling of them


@dataclass(frozen=True)
class Translations:
    """p(target word | source word), for the words that met in training."""

    source_words: list[str]
    target_words: list[str]
    pattern: Pattern
    weights: NDArray[np.floating]  # (entries)
    totals: Floats  # (source words) a probability is a weight divided by this

    def probabilities(self, entries: NDArray[np.intp] | slice) -> Floats:
        probabilities: Floats = self.weights[entries] / self.totals[self.pattern.sources[entries]]
        return probabilities

    def rows(self, entries: NDArray[np.intp]) -> list[tuple[str, str, float]]:
        """(source word, target word, probability) for those entries: by source word, the likeliest first."""
        sources, probabilities = self.pattern.sources[entries], self.probabilities(entries)
        targets = np.searchsorted(self.pattern.starts, entries, side="right") - 1
        order = np.lexsort((-probabilities, sources))
        rows = zip(*(column[order].tolist() for column in (sources, targets, probabilities)), strict=True)
        return [(self.source_words[source], self.target_words[target], p) for source, target, p in rows]


class Aligner(Model[AnySetup, Data]):
    """A pair with an empty side, or with over 2,000 tokens on one, has no links and the lowest score."""

    _kind_of_items = "pairs"
    _cell_order: Literal["C", "F"] = "C"  # of a pair's source x target cells in `_posteriors`

    source_vocabulary_: dict[str, int]
    target_vocabulary_: dict[str, int]

    def fit(self, X: object, y: object = None) -> Self:
        """Learns from (source tokens, target tokens) pairs. Gold links in `y` are ignored.

        Ctrl-C stops at the end of the pass, leaves the model as trained so far, and raises.
        """
        return self._learn(X, y)

    def fit_predict(self, X: object, y: object = None) -> LinkLists:
        """The same as `fit(X).predict(X)`."""
        return self._fit_links(X, y, None).to_lists()

    def fit_transform(self, X: object, y: object = None) -> list[Floats]:
        """The same as `fit(X).transform(X)`."""
        return self._fit_posteriors(X, y)

    def _fit_posteriors(self, X: object, y: object, **given: Any) -> list[Floats]:
        refuse_targets_as_y(y)
        pairs = X if isinstance(X, PreparedCorpus) else read_pairs(X)
        return self._learn(pairs, None, **given).transform(pairs)

    @in_chunks
    def predict(self, X: object) -> LinkLists:
        """For each pair, its sorted (source position, target position) links, counted from 0."""
        return self._predict_links(X).to_lists()

    @in_chunks
    def transform(self, X: object) -> list[Floats]:
        """For each pair, a source x target array of each link's posterior probability."""
        self._check_fitted()
        pairs = read_pairs(X)
        n_cells = pairs.shapes.prod(axis=1, dtype=np.float64).sum()
        n_bytes = 8 * n_cells + BYTES_PER_ARRAY * len(pairs) + sum(self._needs(pairs, 0, trains=False))
        check_memory(n_bytes, f"The {n_cells:,.0f} probabilities of X", "Transform fewer pairs at a time.")
        offsets = running_sum(np.diff(pairs.source.offsets) * np.diff(pairs.target.offsets)).tolist()
        cells = self._answer(pairs, self._posteriors, np.zeros(0))
        return [
            cells[start:end].reshape(shape, order=self._cell_order) if start < end else np.zeros(shape)
            for start, end, shape in zip(offsets, offsets[1:], pairs.shapes.tolist(), strict=False)
        ]

    @in_chunks
    def score_samples(self, X: object) -> Floats:
        """Each pair's log-probability given both lengths, in nats.

        A pair that is left out, as a side is empty or too long, scores -1,000,000 or less: below any other.
        One with no known word on a side scores no better than if its words were drawn at random.
        """
        self._check_fitted()
        pairs = read_pairs(X)
        scores = self._answer(pairs, self._scores, np.zeros(len(pairs)))
        return np.where(np.diff(pairs.target.offsets) > 0, scores, left_out_scores(pairs))

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The sum of `score_samples`, each times its `sample_weight` if there are any."""
        refuse_targets_as_y(y)
        return weighted_sum(self.score_samples(X), sample_weight)

    def translations(self, word: str | None, n_words: int = 10) -> list[tuple[str, float]]:
        """A source word's most probable target words, with their probabilities; none for an unseen word."""
        self._check_fitted()
        check_integer("n_words", n_words, 1)
        if not isinstance(word, str | None):
            raise ValueError(f"word must be one source token, as a string; got {word!r:.80}.")
        table = self._translations()
        entries = np.flatnonzero(table.pattern.sources == self._source_row(word))
        rows = table.rows(entries[table.weights[entries] > 0])
        return [(target, probability) for _, target, probability in rows[:n_words]]

    def lexicon(self, min_probability: float = 0.01) -> list[tuple[str, str, float]]:
        """Rows of (source word, target word, p(target | source)): by source word, the most probable first."""
        self._check_fitted()
        table = self._translations()
        is_likely = table.probabilities(slice(None)) >= check_number("min_probability", min_probability, 0, 1)
        return table.rows(np.flatnonzero(is_likely & (table.pattern.sources < len(self.source_vocabulary_))))

    def __sklearn_tags__(self) -> Any:
        base_estimator: Any = super()  # which each public aligner mixes in
        tags = base_estimator.__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _trainable_pairs(self, X: object, y: object) -> Pairs:
        """The table's size is known only by counting, so a call of `_check_table` must follow."""
        refuse_targets_as_y(y)
        (pairs := read_pairs(X)).check_trainable()
        job = f"Besides its table of word pairs, aligning {len(pairs):,} pairs"
        advice = "Train on fewer pairs, and align the rest a part at a time."
        self._check_needs(self._needs(pairs, 0, trains=True), scratch_of(pairs.target.ids), job, advice)
        return pairs

    def _check_table(self, pairs: Pairs, n_entries: int, *, trains: bool, more: float = 0) -> None:
        """Refuses a job that would not fit in memory. `more` is the bytes that its blocks take."""
        needs = self._needs(pairs, n_entries, trains=trains)
        check_memory(
            needs.memory + more + (0 if scratch_of(pairs.target.ids) else needs.movable),
            f"Aligning {len(pairs):,} pairs, with a table of {n_entries:,} word pairs,",
            "Pass fewer pairs at a time, or split long pairs." + " Or lower n_blocks." * bool(more),
        )

    def _needs(self, pairs: Pairs, n_entries: int, *, trains: bool) -> Needs:
        memory = BYTES_PER_PAIR * len(pairs) + self._working_bytes(pairs, n_entries, trains=trains)
        return Needs(memory, 8 * len(pairs.source.ids) + (4 + RECORD.itemsize) * len(pairs.target.ids))

    @abstractmethod
    def _working_bytes(self, pairs: Pairs, n_entries: int, *, trains: bool) -> float:
        """The bytes that stay in memory even if the corpus is on disk."""

    def _fit_links(self, X: object, y: object, cluster: MaybeCluster) -> Links:
        """`fit_predict`, with the links in flat arrays, and training on a cluster if there is one."""
        refuse_targets_as_y(y)
        pairs = read_pairs(X)
        return self._learn(pairs, None, cluster)._predict_links(pairs)

    @abstractmethod
    def _predict_links(self, X: object) -> Links: ...

    def _answer(self, pairs: Pairs, job: Callable[[Pairs, Workers], Answer], for_no_tokens: Answer) -> Answer:
        with Workers(self.n_jobs) as workers:
            return job(pairs, workers) if len(pairs.target.ids) else for_no_tokens

    @abstractmethod
    def _scores(self, pairs: Pairs, workers: Workers) -> Floats: ...

    @abstractmethod
    def _posteriors(self, pairs: Pairs, workers: Workers) -> Floats:
        """The probability of every possible link, pair by pair, in one flat array."""

    @abstractmethod
    def _translations(self) -> Translations: ...

    @abstractmethod
    def _source_row(self, word: str | None) -> int:
        """The word's number in `_translations`, or -1 if it has none. None is the null word."""


def refuse_targets_as_y(y: object) -> None:
    """Gold links may pass through as `y`, for the scorer of a grid search."""
    rows = (row for row in y if isinstance(row, Iterable)) if isinstance(y, Collection) else ()
    if isinstance(next(chain.from_iterable(rows), None), str):
        raise ValueError("y holds text, but an aligner takes pairs: pass list(zip(sources, targets)) as X.")


def left_out_scores(pairs: Pairs) -> Floats:
    """What each pair scores if it is left out. An over-long one loses more, as it has more tokens."""
    scores: Floats = LEFT_OUT_SCORE * np.maximum(pairs.shapes.max(axis=1, initial=0) / LONGEST_SENTENCE, 1)
    return scores


def has_unknown_side(pairs: Pairs, vocabularies: Vocabularies, fold: Fold) -> NDArray[np.bool_]:
    """For each pair, whether one of its sides has no word that training saw on that side."""
    is_unknown = np.zeros(len(pairs), bool)
    for side, columns in ((pairs.source, vocabularies.source), (pairs.target, vocabularies.target)):
        is_known = np.array([word in columns.index for word in fold(list(map(str, side.symbols)))], bool)
        is_unknown |= np.diff(running_sum(is_known[side.ids])[side.offsets]) == 0
    return is_unknown


def is_copy(pairs: Pairs, fold: Fold) -> NDArray[np.bool_]:
    """For each pair, whether it is a sentence that was left untranslated."""
    lengths = np.diff(pairs.source.offsets)
    may_be_copy = (lengths == np.diff(pairs.target.offsets)) & (lengths >= SHORTEST_COPY)
    numbers: dict[str, int] = {}  # one numbering for the words of both sides

    def tokens(side: Sequences) -> NDArray[np.int32]:
        by_word = [numbers.setdefault(word, len(numbers)) for word in fold(list(map(str, side.symbols)))]
        return np.asarray(np.array(by_word, np.int32)[side.ids[may_be_copy.repeat(np.diff(side.offsets))]])

    n_different = running_sum(tokens(pairs.source) != tokens(pairs.target))
    return np.asarray(may_be_copy & (np.diff(n_different[running_sum(lengths * may_be_copy)]) == 0))
