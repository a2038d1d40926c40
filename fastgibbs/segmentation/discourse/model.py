"""The discourse segmenter."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from fastgibbs._checks import INT32_MAX, check_integer, check_number, check_stored, is_auto, is_integer
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod, ItemModel
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, SMALLEST_PRIOR, Floats
from fastgibbs._kernels.passages import Cuts
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.sequences import is_listing
from fastgibbs.segmentation.discourse.cutting import Limits, Segments, log_chance_to_go_on
from fastgibbs.segmentation.discourse.text import Document, read_documents

Answer = TypeVar("Answer")

MOST_KEPT = 2**22  # possible segments. Of more, each pass weighs them again, to save memory
SHORTEST_MEAN = 3.0  # of a learnt length, for texts whose sentences share no words

OF_TOKENIZER = ("language", "stop_words", "extra_stop_words")


@dataclass(frozen=True)
class Training:
    documents: list[Document]
    word_prior: float
    limits: Limits
    known_length: float | None


class MeanLength(ArrayMethod):
    """EM for the mean length of a segment."""

    def __init__(self, job: Job[Any, Training]) -> None:
        self._data, self._workers = job.data, job.workers
        self._n_sentences = sum(map(len, job.data.documents))
        self._kept: dict[int, Segments] = {}

    def init(self, step: Step) -> Arrays:
        first = self._data.known_length or max(
            (self._n_sentences / len(self._data.documents)) ** 0.5, SHORTEST_MEAN
        )
        return {"segment_length": np.array([first]), "objective": np.zeros(1)}

    def step(self, state: Arrays, step: Step) -> None:
        data, mean = self._data, float(state["segment_length"][0])

        def expect(number: int, _: int) -> tuple[float, float]:
            segments = self._kept.get(number) or Segments(
                data.documents[number], data.word_prior, data.limits
            )
            if self._n_sentences * len(segments.lengths) <= MOST_KEPT:
                self._kept[number] = segments
            posteriors, log_weight = segments.cuts(mean).posteriors()
            return posteriors.sum(), log_weight

        n_segments, log_weight = np.sum(self._workers.share(expect, range(len(data.documents) + 1)), axis=0)
        state["objective"][0] = log_weight + self._n_sentences * log_chance_to_go_on(mean)
        state["segment_length"][0] = data.known_length or max(self._n_sentences / n_segments, SHORTEST_MEAN)

    def objective(self, state: Arrays) -> dict[str, float]:
        """log p(words, each document's last segment ends with it), before the last update."""
        return {"objective": float(state["objective"][0])}


@dataclass(frozen=True, eq=False)
class DiscourseSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {"em": Inference(MeanLength, 20)}

    n_sentences: int
    fingerprint: str

    def identity(self) -> Identity:
        return Identity({"sentences": self.n_sentences}, self.fingerprint)

    def check_chain(self, chain: Chain) -> None:
        check_integer("n_sentences", self.n_sentences, 1, 2**62)
        check_stored("the mean length", chain.state["segment_length"], np.float64, (1,), 1, 2**62)
        check_stored("the objective", chain.state["objective"], np.float64, (1,), -np.inf, np.inf)

    def attributes(self, chain: Chain) -> dict[str, object]:
        return {"segment_length_": float(chain.state["segment_length"][0])}


@dataclass(eq=False, repr=False, kw_only=True)
class DiscourseSegmenter(ItemModel[DiscourseSetup, Training]):
    """Finds where a text changes its subject (Eisenstein and Barzilay 2008), by an exact dynamic program.

        a segment's length in sentences ~ 1 + NegativeBinomial(2), with the mean segment_length
        its distribution over the document's stems ~ Dirichlet(word_prior)

    `X` has a list of sentences for each document, as raw strings. `fit` learns only the mean length, so no
    document's words bear on another's. `y` may give the lengths of each one's true segments. Parameters not
    listed here are as for `LDA`.

    Parameters
    ----------
    segment_length : float or "auto", default="auto"
        The prior's mean. "auto" takes it from `y`, or else learns it by EM.
    word_prior : float, default=1.25
        Less finds smaller changes of subject, and so more segments.
    min_sentences, min_characters : int, default=1 and 0
        A segment's least sentences and characters. One is shorter only where no way to cut can avoid that.
    max_sentences : int or "auto", default="auto"
        Its most sentences. "auto" is 500, or four times the mean if `n_segments` makes that more.
    max_characters : int or None, default=None
        A sentence that is longer is a segment by itself.
    language, stop_words, extra_stop_words
        As for `Tokenizer`. "auto" detects each document's own language.

    Attributes
    ----------
    segment_length_ : float
    n_iter_, converged_, history_
    """

    segment_length: float | str = "auto"
    word_prior: float = 1.25
    min_sentences: int = 1
    max_sentences: int | str = "auto"
    min_characters: int = 0
    max_characters: int | None = None
    language: str | Collection[str] = "auto"
    stop_words: str | Collection[str] | None = "auto"
    extra_stop_words: Collection[str] | None = None
    tol: float = 1e-5

    _name_in_file, _setup_type = "DiscourseSegmenter", DiscourseSetup

    def fit_predict(self, X: object, y: object = None, *, n_segments: object = None) -> list[list[int]]:
        """The same as `fit(X, y).predict(X, n_segments=n_segments)`."""
        documents = self._read(X)
        return self.fit(documents, y).predict(documents, n_segments=n_segments)

    def predict(self, X: object, *, n_segments: object = None) -> list[list[int]]:
        """The lengths, in sentences, of each document's most probable segments. `n_segments` is one number
        for all documents, or has a number or None for each."""
        return self._each(X, n_segments, lambda _, cuts: cuts.best(), list)

    def transform(self, X: object, *, n_segments: object = None) -> list[Floats]:
        """For each document, the posterior probability of a boundary after each sentence but its last."""

        def boundaries(_: Segments, cuts: Cuts) -> Floats | None:
            posteriors, log_weight = cuts.posteriors()
            return posteriors.sum(axis=1)[1:].clip(max=1) if log_weight > -np.inf else None

        return self._each(X, n_segments, boundaries, lambda: np.zeros(0))

    def score_samples(self, X: object) -> Floats:
        """The log-probability of each document's stems, given which ones it has and its sentences'
        lengths."""

        def score(segments: Segments, cuts: Cuts) -> float:
            return cuts.log_weight() - Cuts(segments.prior(self._fit.learnt["segment_length_"])).log_weight()

        return np.array(self._each(X, None, score, float), np.float64)

    def key_words(self, X: object, lengths: object = None, n_words: int = 5) -> list[list[list[str]]]:
        """For each segment of each document, the words that most set it apart from the rest. `lengths` are as
        `predict` gives them, which is the default."""
        documents, n_words = self._read(X), check_integer("n_words", n_words, 0)
        cut = self.predict(documents) if lengths is None else _read_lengths("lengths", lengths, documents)
        return [document.key_words(own, n_words) for document, own in zip(documents, cut, strict=True)]

    def _read(self, X: object) -> list[Document]:
        if isinstance(X, list) and X and all(isinstance(own, Document) for own in X):
            return X
        params = {name: getattr(self, name) for name in OF_TOKENIZER}
        return [Document.read(sentences, params) for sentences in read_documents(X)]

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[DiscourseSetup, Training]:
        documents = self._read(X)
        if not (n_sentences := sum(map(len, documents))):
            raise ValueError(
                f"X has no sentence to learn from: all of its {len(documents):,} documents are empty."
            )
        known = None if y is None else n_sentences / sum(map(len, _read_lengths("y", y, documents)))
        if not is_auto(self.segment_length):
            known = check_number("segment_length", self.segment_length, 1, INT32_MAX, "'auto'")
        digest = hashlib.sha256("".join(own.stems.fingerprint() for own in documents).encode()).hexdigest()
        return DiscourseSetup(n_sentences, digest), Training(
            list(filter(len, documents)), self._word_prior(), self._limits(), known
        )

    def _saved_params(self) -> dict[str, Any]:
        listed = {
            name: own for name in OF_TOKENIZER if not isinstance(own := getattr(self, name), str | None)
        }
        return super()._saved_params() | {
            name: list(own) if name == "language" else sorted(own) for name, own in listed.items()
        }

    def _word_prior(self) -> float:
        return check_number("word_prior", self.word_prior, SMALLEST_PRIOR, LARGEST_PRIOR)

    def _limits(self) -> Limits:
        shortest = check_integer("min_sentences", self.min_sentences, 1)
        fewest = check_integer("min_characters", self.min_characters, 0)
        longest = (
            None
            if is_auto(self.max_sentences)
            else check_integer("max_sentences", self.max_sentences, shortest, alternative="'auto'")
        )
        most = (
            2**62
            if self.max_characters is None
            else check_integer("max_characters", self.max_characters, max(fewest, 1), alternative="None")
        )
        return Limits(shortest, longest, fewest, most)

    def _each(
        self,
        X: object,
        n_segments: Any,
        answer: Callable[[Segments, Cuts], Answer | None],
        for_empty: Callable[[], Answer],
    ) -> list[Answer]:
        """`answer` gives None where there is no way to cut."""
        self._check_fitted()
        documents, prior, limits = self._read(X), self._word_prior(), self._limits()
        counts = list(n_segments) if is_listing(n_segments) else [n_segments] * len(documents)
        if len(counts) != len(documents):
            raise ValueError(
                f"n_segments has {len(counts):,} numbers, and X has {len(documents):,} documents."
            )

        def work(number: int, _: int) -> Answer:
            if not (n := len(documents[number])):
                return for_empty()
            count = (
                None
                if counts[number] is None
                else check_integer(f"n_segments of document {number}", counts[number], 1, n)
            )
            segments = Segments(documents[number], prior, limits, count)
            if (found := answer(segments, segments.cuts(self._fit.learnt["segment_length_"]))) is None:
                raise ValueError(
                    f"Document {number} cannot be cut into {count:,} segments within max_sentences and "
                    "max_characters."
                )
            return found

        with Workers(self.n_jobs) as workers:
            return workers.share(work, range(len(documents) + 1))


def _read_lengths(name: str, given: object, documents: list[Document]) -> list[list[int]]:
    rows: list[Any] = [list(own) if is_listing(own) else [own] for own in given] if is_listing(given) else []
    if len(rows) != len(documents):
        raise ValueError(
            f"{name} must have a list of segments' lengths for each of the {len(documents):,} documents."
        )
    for number, (row, document) in enumerate(zip(rows, documents, strict=True)):
        if not all(is_integer(length) and length > 0 for length in row) or sum(row) != len(document):
            raise ValueError(
                f"{name} has {row!r:.60} for document {number}, and not lengths that sum to its "
                f"{len(document):,} sentences."
            )
    return rows
