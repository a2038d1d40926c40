"""Word classes and their hierarchy."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from fastgibbs._checks import INT32_MAX, check_flag, check_integer, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.model import Model
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import suffix_of
from fastgibbs._io.model_file import Tree
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs._io.storage import scratch_of
from fastgibbs._io.writing import write_file
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.data.alphabet import Alphabet
from fastgibbs.data.corpus import Corpus, renumber
from fastgibbs.data.labels import refuse_lengths_as_y
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.sequence_input import read_new_sequences, read_training_sequences
from fastgibbs.data.sequences import Observations, Symbol
from fastgibbs.data.weights import weighted_sum
from fastgibbs.sequences._shared.unseen import Reserve
from fastgibbs.sequences.brown.exchange import Exchange, count_threads

MAX_CLASSES = 4096  # the hierarchy takes time in step with the cube

BYTES_PER_TOKEN, BYTES_PER_WORD, BYTES_PER_PAIR = 60, 24, 64
BYTES_PER_NAME, BYTES_PER_SEQUENCE = 130, 40  # an integer that no token has is a word without a name

NO_MISSING = (
    "BrownClusters gives classes to words, so a step without a word has none. Cut the sequence there, or use "
    "BayesianHMM, which gives it a state."
)


def make_exchange(job: Job["BrownSetup", Corpus]) -> Exchange:
    return Exchange(job.data, job.setup.n_classes, job.schedule.burn_in, job.workers)


@dataclass(frozen=True, eq=False)
class BrownSetup(Setup):
    """The chain and the job's corpus number only the words that occur. An alphabet may have others too."""

    inferences: ClassVar[Mapping[str, Inference]] = {
        "exchange": Inference(make_exchange, 60, burn_in_share=4 / 5)
    }

    n_classes: int
    columns: Alphabet
    word_counts: NDArray[np.int64]
    fingerprint: str
    expects_columns: bool = False  # whether the data were flat or a column; see `read_new_sequences`

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        columns = Alphabet(**tree["columns"])
        check_integer("the number of classes", tree["n_classes"], 1, MAX_CLASSES)
        check_stored("the words' counts", tree["word_counts"], np.int64, (columns.count,), 0, INT32_MAX)
        check_flag("expects_columns", tree.get("expects_columns", False))
        return replace(cls(**tree), columns=columns)

    @property
    def n_tokens(self) -> int:
        return int(self.word_counts.sum())

    @cached_property
    def reserve(self) -> Reserve:
        return Reserve(self.columns)

    @cached_property
    def words(self) -> list[Any]:
        """The words that occur, in the order of their columns."""
        symbols = self.columns.symbols
        return [symbols[column] for column in np.flatnonzero(self.word_counts).tolist()]

    def check_chain(self, chain: Chain) -> None:
        n_classes, shape = self.n_classes, (int(np.count_nonzero(self.word_counts)),)
        classes = check_stored("the classes", chain.state["classes"], np.int32, shape, 0, n_classes - 1)
        check_stored("the objective", chain.state["log_likelihood"], np.float64, (1,), -1e30, 1e30)
        check_stored("the pairs", chain.estimates["pairs"], np.int32, (n_classes + 1,) * 2, 0, INT32_MAX)
        check_stored("the merges", chain.estimates["merges"], np.int32, (n_classes - 1, 2), 0, n_classes - 1)
        has_every_word = self.columns.is_declared or not self.columns.tokens or self.word_counts.all()
        if len(np.unique(classes)) < n_classes or not has_every_word:
            raise ValueError("a class or a word is empty.")

    def identity(self) -> Identity:
        return Identity({"tokens": self.n_tokens}, (self.columns, self.fingerprint))

    def fixed_params(self) -> dict[str, object]:
        return {"alphabet": self.columns if self.columns.is_declared else None}

    def fixed_given_data(self) -> dict[str, object]:
        return {"n_components": self.n_classes}

    def numbering(self, chain: Chain) -> tuple[list[str], NDArray[np.intp]]:
        """The classes' bit strings in order, and the place among them of each of the chain's classes."""
        paths = ["" if self.n_classes > 1 else "0"] * self.n_classes
        for first, second in chain.estimates["merges"].tolist()[::-1]:
            paths[first], paths[second] = paths[first] + "0", paths[first] + "1"
        if len(set(paths)) < len(paths):
            raise ValueError("its merges are no tree.")
        return sorted(paths), np.argsort(np.argsort(paths))

    def attributes(self, chain: Chain) -> dict[str, object]:
        paths, numbers = self.numbering(chain)
        classes = numbers[chain.state["classes"]].tolist()
        return {
            "n_components_": self.n_classes,
            "word_classes_": dict(zip(self.words, classes, strict=True)),
            "paths_": {word: paths[number] for word, number in zip(self.words, classes, strict=True)},
            "vocabulary_": dict(self.columns.index) if self.columns.names else None,
        }


@dataclass(eq=False, repr=False)
class BrownClusters(Model[BrownSetup, Corpus], BaseEstimator):
    """Word classes by a class bigram model's likelihood, and a binary tree over them (Brown et al. 1992).

        c_t ~ Categorical(pi_(c_(t-1)))   the class of token t
        w_t ~ Categorical(phi_(c_t))      its word; a word is in one class, and phi is 0 for it elsewhere

    `X` is as for `BayesianHMM`: a list of tokens for each sentence. A word that training did not see goes to
    the class that has most of the rarest words. A missing observation is refused, as a class is a word's.

    Parameters
    ----------
    n_components : int, default=100
        The number of classes, at most 4,096. If there are fewer words, each has its own.
    alphabet : int or list, default=None
        As for `BayesianHMM`. A word that `X` lacks has no class of its own, and is treated as unseen.
    max_iter : int, default=60
        Sweeps over the words in all, burn-in and earlier warm-started fits included.
    tol : float, default=1e-6
        After burn-in, stop when a sweep changes the objective by less than this share of it.
    burn_in : int or "auto", default="auto"
        Sweeps with falling noise, which lets frequent words leave a poor class. After them the objective
        never falls. "auto" is four fifths of `max_iter`.
    n_init : int, default=1
        Restarts. The one that ends with the highest objective is kept.
    n_jobs : int, default=None
        Threads, of which it uses up to 8: None is one and -1 is all. It never changes a result.
    warm_start, checkpoint, random_state, verbose, callbacks
        As for `LDA`.

    Attributes
    ----------
    word_classes_ : dict
        Each word's class. Classes are numbered in the order of their bit strings. You may move words among
        the classes: the model's answers and `write_paths` follow, and a warm start trains from there.
    paths_ : dict
        Each word's bit string: the way from the root of the tree to its class.
    n_components_ : int
    vocabulary_ : dict or None
    n_iter_ : int
    history_ : dict of arrays
        `iteration`, and `objective`: the log-likelihood of the words and of the sentences' ends.
    """

    n_components: int = 100
    _: KW_ONLY
    n_init: int = 1
    alphabet: int | Collection[Symbol] | None = None
    max_iter: int | str = "auto"
    tol: float = 1e-6
    burn_in: int | str = "auto"

    _name_in_file, _setup_type = "BrownClusters", BrownSetup

    def fit(self, X: object, y: object = None, *, lengths: ArrayLike | None = None) -> Self:
        """Learns the classes of the words of `X`. `y` is ignored.

        Ctrl-C stops at the end of the sweep, leaves the model as trained so far, and raises.
        """
        return self._learn(X, y, lengths=lengths)

    def fit_predict(
        self, X: object, y: object = None, *, lengths: ArrayLike | None = None
    ) -> list[NDArray[np.intp]]:
        """The same as `fit(X).predict(X)`."""
        sequences = self._fit_as_read(X, y, lengths, "fit_predict")
        return sequences.split(self._look_up(sequences))

    def fit_transform(self, X: object, y: object = None, *, lengths: ArrayLike | None = None) -> list[Floats]:
        """The same as `fit(X).transform(X)`."""
        return self._indicators(self._fit_as_read(X, y, lengths, "fit_transform"))

    @in_chunks
    def predict(self, X: object, *, lengths: ArrayLike | None = None) -> list[NDArray[np.intp]]:
        """For each sequence, an array of its tokens' classes."""
        sequences = self._read_new(X, lengths)
        return sequences.split(self._look_up(sequences))

    @in_chunks
    def transform(self, X: object, *, lengths: ArrayLike | None = None) -> list[Floats]:
        """For each sequence, a tokens x classes array with a 1 for each token's class."""
        return self._indicators(self._read_new(X, lengths))

    @in_chunks
    def score_samples(self, X: object, *, lengths: ArrayLike | None = None) -> Floats:
        """Each sequence's log-probability given its length, in nats, as for `BayesianHMM`.

        What follows a class is smoothed towards the classes' sizes, by Witten and Bell's rule.
        """
        return self._scores(self._read_new(X, lengths))

    def score(
        self,
        X: object,
        y: object = None,
        *,
        lengths: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """The sum of `score_samples`, each times its `sample_weight` if there are any.

        On held-out data, it can choose `n_components`. `y` is ignored.
        """
        refuse_lengths_as_y(y, sequences := self._read_new(X, lengths), "score")
        return weighted_sum(self._scores(sequences), sample_weight)

    def top_words(self, n_words: int = 10) -> list[list[Any]]:
        """Each class's most frequent words, the most frequent first."""
        self._check_fitted()
        check_integer("n_words", n_words, 1)
        members: list[list[Symbol]] = [[] for _ in range(self._fit.setup.n_classes)]
        for number, _, word, _ in self._entries():
            members[number].append(word)
        return [words[:n_words] for words in members]

    def write_paths(self, path: StrPath) -> None:
        """Writes a line for each word: its bit string, the word and its count, between tabs, in UTF-8.

        If `path` ends in .csv, it writes a table for a spreadsheet, in which no word becomes a formula.
        """
        write_file(path, self._path_lines(path))

    def _path_lines(self, path: StrPath) -> list[bytes]:
        self._check_fitted()
        if suffix_of(path) == ".csv":
            # Without the letter, a spreadsheet would read a number, and drop its first zeros.
            rows = ((number, f"b{bits}", word, count) for number, bits, word, count in self._entries())
            return list(csv_pieces(["class", "path", "word", "count"], rows))
        if odd := [word for word in self._fit.setup.words if {"\t", "\n", "\r"} & set(str(word))]:
            raise ValueError(f"A paths file cannot hold {odd[0]!r}, which has a tab or a line end.")
        return [f"{bits}\t{word}\t{n}\n".encode(errors="replace") for _, bits, word, n in self._entries()]

    def _entries(self) -> list[tuple[int, str, Symbol, int]]:
        """Each word's class, bit string, name and count; by class, and then the most frequent first."""
        setup, chain = self._fit.setup, self._fit.shown
        paths, words = setup.numbering(chain)[0], setup.words
        classes, counts = self._classes(), setup.word_counts[setup.word_counts > 0]
        order = np.lexsort((-counts, classes)).tolist()
        return [(int(classes[n]), paths[classes[n]], words[n], int(counts[n])) for n in order]

    def _fit_as_read(self, X: object, y: object, lengths: ArrayLike | None, verb: str) -> Observations:
        """Fits, and returns `X` as it was read, since an iterator cannot be read again."""
        with self._learnt_job(X, y, None, lengths=lengths, verb=verb) as job:
            return Observations(job.setup.words, job.data.words, job.data.offsets)

    def _read_training(
        self, X: object, y: object, workers: Workers, lengths: ArrayLike | None = None, verb: str = "fit"
    ) -> tuple[BrownSetup, Corpus]:
        """`verb` is the method that the user called, for a message."""
        sequences = read_training_sequences(X, None, lengths)
        refuse_lengths_as_y(y, sequences, verb)
        sequences.refuse_missing(NO_MISSING)
        n_tokens, n_sequences = len(sequences.ids), len(sequences.offsets) - 1
        sequences.check_has_tokens()
        if n_tokens + n_sequences > INT32_MAX:
            raise ValueError(f"X has more than {INT32_MAX:,} tokens and sequences together. Pass fewer.")
        columns = Alphabet.of(self.alphabet, sequences)
        n_classes = min(int(self.n_components), len(sequences.symbols))
        n_bytes = n_tokens * BYTES_PER_TOKEN + n_sequences * BYTES_PER_SEQUENCE
        n_bytes += n_classes**2 * (BYTES_PER_PAIR + 16 * (count_threads(workers, len(sequences.symbols)) - 1))
        n_bytes += columns.count * BYTES_PER_WORD + len(sequences.symbols) * BYTES_PER_NAME
        job = f"Finding {n_classes:,} classes for {columns.count:,} words and {n_tokens:,} tokens"
        advice = "Use less text. Integer symbols are columns, so number them from 0 without gaps."
        self._check_needs(Needs(n_bytes), scratch_of(sequences.ids), job, advice)
        corpus = columns.corpus(sequences)
        counts, fingerprint = corpus.word_counts(), corpus.fingerprint()
        setup = BrownSetup(n_classes, columns, counts, fingerprint, sequences.is_column)
        return setup, Corpus(renumber(corpus.words)[1], corpus.offsets, len(sequences.symbols))

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("n_components", self.n_components, 1, MAX_CLASSES)

    def _plan(self, setup: BrownSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=1, anneals=True)

    def _read_new(self, X: object, lengths: ArrayLike | None) -> Observations:
        self._check_fitted()
        sequences = read_new_sequences(X, lengths, self._fit.setup.expects_columns)
        sequences.refuse_missing(NO_MISSING)
        return sequences

    def _settable(self) -> dict[str, Check]:
        return {"word_classes_": _read_classes}

    def _classes(self) -> NDArray[np.intp]:
        """The class of each word that occurs."""
        return np.fromiter(self._table("word_classes_").values(), np.intp)

    def _state_from_tables(self, data: Corpus | None) -> tuple[BrownSetup, Arrays]:
        assert data
        method = Exchange(data, self._fit.setup.n_classes, 0, Workers(None))
        return self._fit.setup, method.export(method.start_from(self._classes()))

    def _classes_by_column(self) -> NDArray[np.intp]:
        """Each column's class, and then that of an unseen word, which UNSEEN indexes."""
        counts, known = np.append(self._fit.setup.word_counts, [0]), self._classes()
        is_rarest = counts[counts > 0] == counts[counts > 0].min()
        classes = np.full(len(counts), np.bincount(known[is_rarest]).argmax())
        classes[counts > 0] = known
        return classes

    def _look_up(self, sequences: Observations) -> NDArray[np.intp]:
        """Each token's class."""
        return self._classes_by_column()[self._fit.setup.columns.columns_of(sequences)][sequences.ids]

    def _indicators(self, sequences: Observations) -> list[Floats]:
        n_classes = self._fit.setup.n_classes
        job = f"A table of {len(sequences.ids):,} tokens by {n_classes:,} classes"
        n_bytes = 8.0 * len(sequences.ids) * (n_classes + 4) + 200 * len(sequences.offsets)
        n_bytes += len(sequences.symbols) * BYTES_PER_NAME
        check_memory(n_bytes, job, "Use predict, or smaller batches.")
        table = np.zeros((len(sequences.ids), n_classes))
        table[np.arange(len(table)), self._look_up(sequences)] = 1
        return sequences.split(table)

    def _scores(self, sequences: Observations) -> Floats:
        """An unseen word comes from the reserve, whatever came before. What follows goes by its class."""
        setup, chain, ids = self._fit.setup, self._fit.shown, sequences.ids
        columns, by_column = setup.columns.columns_of(sequences), self._classes_by_column()
        counts, classes = np.append(setup.word_counts, [0])[columns], by_column[columns]
        emissions = counts / np.bincount(by_column[:-1], setup.word_counts)[classes]
        absent = np.flatnonzero(setup.word_counts == 0)
        factors = setup.reserve.log_factors(sequences.symbols, counts == 0, absent)

        order = np.append(np.argsort(setup.numbering(chain)[1]), [setup.n_classes])  # the chain's own numbers
        pairs = chain.estimates["pairs"][:, :-1]
        sizes, n_kinds = np.maximum(pairs.sum(axis=0), 1), np.maximum(np.count_nonzero(pairs, axis=1), 1)
        after = order[classes][ids]
        before = np.roll(after, 1)
        before[sequences.offsets[:-1][np.diff(sequences.offsets) > 0]] = setup.n_classes
        follows = pairs[before, after] + n_kinds[before] * (sizes / sizes.sum())[after]
        known = follows / (pairs.sum(axis=1) + n_kinds)[before] * emissions[ids]
        logs = np.log(np.where(counts[ids] > 0, known, 1)) + factors[ids]
        return Corpus(ids, sequences.offsets, 0).sum_by_item(logs)


def _read_classes(name: str, value: object, learnt: dict[Symbol, int]) -> dict[Symbol, int]:
    """Checks the classes that the user has set, and puts the words in the model's order."""
    given = value if isinstance(value, Mapping) and len(value) == len(learnt) else {}
    classes, numbers = [given.get(word, -1) for word in learnt], set(learnt.values())
    if not all(issubclass(kind, Integral) for kind in set(map(type, classes))) or set(classes) != numbers:
        raise ValueError(
            f"{name} must be a dict that gives each of the model's {len(learnt):,} words a class from 0 to "
            f"{len(numbers) - 1:,}, and leaves no class empty."
        )
    return dict(zip(learnt, classes, strict=True))
