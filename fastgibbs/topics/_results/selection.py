"""Chooses the number of topics."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from fastgibbs._checks import check_integer, is_auto
from fastgibbs._diagnostics.chains import match_chains, repeatable, seeded_copies, side_by_side
from fastgibbs._estimator.training import MaybeCluster
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import refusing_damage
from fastgibbs._training.loop import Watcher
from fastgibbs._training.run import Array, shallow_dict
from fastgibbs._training.schedule import Step, read_seed
from fastgibbs.data.covariates import read_covariates, read_times
from fastgibbs.data.documents import rereadable
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.side import entries_of
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS
from fastgibbs.topics._shared.base import TopicModel
from fastgibbs.topics._shared.setup import TopicSetup
from fastgibbs.topics.lda.model import LDA

HELD_OUT_SHARE, MOST_HELD_OUT, FEWEST_DOCUMENTS = 0.2, 5000, 10

# "auto" climbs a ladder while the score rises, and then halves the step below its choice.
LADDERS = ((1, 2, 4, 8, 16), (32,), (64,), (128,))
FINEST_STEP = 1.1

# A perplexity higher than the best by less than this share is as good, however sure the difference.
NEGLIGIBLE = 0.005


@dataclass(frozen=True, eq=False)
class TopicChoice:
    """What `choose_n_topics` returns. Each array has an entry for each number tried, from its best chain.

    Attributes
    ----------
    recommended : int
        The fewest topics that predict the held-out documents as well as any.
    n_components : array of int
    score, perplexity : array
        On the held-out documents, as by the model's own methods.
    coherence : array
        The topics' mean NPMI.
    stability : array
        The topics' mean stability across the chains, weighted by their tokens.
    """

    recommended: int
    n_components: NDArray[np.int64]
    score: Floats
    perplexity: Floats
    coherence: Floats
    stability: Floats

    def summary(self) -> str:
        return self._describe("Use n_components=")

    def _columns(self) -> dict[str, Array]:
        return {name: values for name, values in shallow_dict(self).items() if name != "recommended"}

    def _describe(self, before_choice: str) -> str:
        rows = zip(self.n_components, self.perplexity, self.coherence, self.stability, strict=True)
        marks = {self.recommended: " <-"}
        lines = [f"{k:>6} {p:>11,.1f} {c:>10.3f} {s:>10.2f}{marks.get(k, '')}" for k, p, c, s in rows]
        return "\n".join(["topics  perplexity  coherence  stability", *lines, self._advice(before_choice)])

    def _advice(self, before_choice: str) -> str:
        advice = f"{before_choice}{self.recommended}: the fewest that predict held-out text as well as any."
        if self.recommended == self.n_components[-1] and len(self.n_components) > 1:
            advice += (
                " The score is still rising there, so more may predict better. Fewer are easier to read: "
                "choose those by coherence and stability."
            )
        return advice

    def __repr__(self) -> str:
        return self.summary()


def choice_of(model: TopicModel[Any]) -> TopicChoice | None:
    """What the command chose the model's number of topics from, which a file must be checked for."""
    if (tree := model._fit.setup.notes.get("choice")) is None:
        return None
    with refusing_damage("the model's choice of its number of topics", "model"):
        choice = TopicChoice(**tree)
        for name, values in choice._columns().items():
            if not isinstance(values, np.ndarray) or values.shape != (len(choice.n_components),):
                raise ValueError(f"its {name} needs a value for each number.")
    return choice


class _Trial(NamedTuple):
    scores: Floats  # (held-out documents)
    n_scored: float
    coherence: float
    topic_word: Floats
    sizes: Floats  # (topics)


def choose_n_topics(
    X: object,
    n_components: Iterable[int] | str = "auto",
    *,
    estimator: object = None,
    X_val: object = None,
    n_chains: int = 2,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
    verbose: bool | int = False,
    **side: object,
) -> TopicChoice:
    """Fits `n_chains` copies of `estimator`, `LDA()` by default, for each number of topics in
    `n_components`, `n_jobs` at a time. "auto" searches from 1 to 128.

    The models are scored on `X_val`, or else on a fifth of the documents of `X`, which they do not train on.
    Without a `random_state`, the estimator's own seeds the split and the fits. Side data, such as `y=` or
    `authors=`, is split with `X` and goes to `fit`; the score is of the words alone.
    """
    estimator = LDA() if estimator is None else estimator
    return search(X, n_components, estimator, X_val, n_chains, n_jobs, random_state, verbose, side, None)


def search(
    X: Any, n_components: Iterable[int] | str, estimator: object, X_val: object, n_chains: int,
    n_jobs: int | None, random_state: object, verbose: bool | int, side: dict[str, Any],
    cluster: MaybeCluster,
) -> TopicChoice:  # fmt: skip
    """The body of `choose_n_topics`, on threads or on a cluster."""
    n_chains = check_integer("n_chains", n_chains, 2, 1000)
    if not isinstance(estimator, TopicModel):
        raise ValueError(
            f"estimator must be a topic model, such as LDA(max_iter=300); got {estimator!r:.80}."
        )
    if hasattr(estimator, "max_components"):
        raise ValueError(
            f"{type(estimator).__name__} finds its own number of topics. Fit it, and read n_components_."
        )
    rungs = LADDERS if is_auto(n_components) else [_read_numbers(n_components)]
    seed = read_seed(estimator.random_state if random_state is None else random_state)
    X = rereadable(X)
    n_documents = len(X) if isinstance(X, list | PreparedCorpus) else X.shape[0]
    side = {name: some for name, some in side.items() if some is not None}
    side = {name: repeatable(some) for name, some in side.items()}
    train, held_out = X, repeatable(X_val)
    if X_val is None:
        is_prepared = isinstance(X, PreparedCorpus)  # which scikit-learn would read into lists
        rows, other_rows, *parts = _split(n_documents, seed, np.arange(n_documents), *[X] * (not is_prepared))
        train, held_out = (X[rows], X[other_rows]) if is_prepared else parts
        side = {name: _rows_of(name, some, rows, n_documents) for name, some in side.items()}

    def fit(copy: TopicModel[TopicSetup], watcher: Watcher) -> _Trial:
        copy.set_params(callbacks=[watcher, *copy._callbacks()]).fit(train, **side)
        scores, n_scored = copy._complete(held_out)
        if not n_scored:
            raise ValueError(
                "The held-out documents have no word of the others, so they cannot score a model."
            )
        coherence = copy.coherence(X).mean() if copy._fit.setup.known_words.sum() > 1 else math.nan
        return _Trial(scores, n_scored, coherence, copy._topics(), copy._fit.shown.estimates["topic_sizes"])

    best: dict[int, _Trial] = {}
    stability: dict[int, float] = {}

    def try_all(numbers: Iterable[int]) -> None:
        numbers = sorted(numbers, reverse=True)  # the slowest first, so that the threads end together
        seeded = partial(seeded_copies, estimator, n_chains, seed)
        copies = [copy.set_params(n_components=k) for k in numbers for copy in seeded()]
        copies[0]._check_params()
        trials = side_by_side(fit, copies, n_jobs, cluster, verbose)
        for k in numbers:
            chains = sorted(trials[:n_chains], key=lambda trial: -trial.scores.sum())
            del trials[:n_chains]
            by_topic = match_chains([trial.topic_word for trial in chains])[1]
            stability[k] = float(np.average(by_topic, weights=chains[0].sizes))
            best[k] = chains[0]._replace(topic_word=np.empty(0))

    for numbers in rungs:
        if not best or _recommend(best) == max(best):
            try_all(numbers)
    while is_auto(n_components) and (middle := _next_try(sorted(best), _recommend(best))):
        try_all([middle])

    tried = sorted(best)
    scores = np.array([best[k].scores.sum() for k in tried])
    return TopicChoice(
        _recommend(best), np.array(tried), scores, np.exp(-scores / [best[k].n_scored for k in tried]),
        np.array([best[k].coherence for k in tried]), np.array([stability[k] for k in tried]),
    )  # fmt: skip


def _recommend(trials: dict[int, _Trial]) -> int:
    """The score levels off past the right number, so this is where it comes within a standard error of the
    best, paired by document."""
    leader = max(trials.values(), key=lambda trial: trial.scores.sum())

    def is_as_good(trial: _Trial) -> bool:
        gaps = leader.scores - trial.scores
        return bool(gaps.sum() <= max(gaps.std() * math.sqrt(len(gaps)), NEGLIGIBLE * leader.n_scored))

    return min(k for k, trial in trials.items() if is_as_good(trial))


def _next_try(tried: list[int], choice: int) -> int | None:
    below = max((k for k in tried if k < choice), default=choice)
    if choice - below <= 1 or choice <= FINEST_STEP * below or choice == tried[-1]:
        return None
    return (below + choice) // 2


def _read_numbers(n_components: object) -> tuple[int, ...]:
    given = n_components if isinstance(n_components, Iterable) and not isinstance(n_components, str) else ()
    numbers = {check_integer("Each of n_components", k, 1, MAX_TOPICS) for k in given}
    if not numbers:
        raise ValueError(
            f"n_components must be 'auto' or the numbers to try, such as [10, 20, 50]; got {n_components!r}."
        )
    return tuple(numbers)


def _rows_of(name: str, side: Any, rows: NDArray[np.intp], n_documents: int) -> object:
    """Some documents' side data, with the types of its columns."""
    if name == "covariates":
        return [column[rows] for column in read_covariates(side, n_documents)]
    if name == "times":
        return read_times(side, n_documents)[rows]
    if isinstance(side, np.ndarray) and len(side) == n_documents:
        return side[rows]
    entries = entries_of(name, side, n_documents)
    return [entries[row] for row in rows]


def _split(n_documents: int, seed: int, *data: object) -> list[Any]:
    if n_documents < FEWEST_DOCUMENTS:
        raise ValueError(
            f"X has {n_documents} documents, and holding some out needs {FEWEST_DOCUMENTS}. "
            "Pass more, or X_val."
        )
    n_held_out = min(round(HELD_OUT_SHARE * n_documents), MOST_HELD_OUT)
    key = Step(seed, 0, 0).key("split") >> 32
    return list(train_test_split(*data, test_size=n_held_out, random_state=key))
