"""Whether a sentence answers a question, or restates another."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fastgibbs._checks import check_flag, check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod, ItemModel, reusable
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference import optimizer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._kernels.matching import N_CLASSES, N_WEIGHTS, Matcher
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import even_bounds
from fastgibbs.data.weights import weighted_sum
from fastgibbs.grammar._shared.base import check_words
from fastgibbs.meaning.matching.pairs import N_OVERLAPS, Pairs, count_words, read_pairs

MOVES_IN_PASS, N_BLOCKS, LARGEST_WEIGHT = 15, 16, 12.0
N_ALL = N_OVERLAPS + 1 + 2 * N_WEIGHTS  # the overlaps', a bias, and each direction's

# The prior's means: alike words link, above all rare ones, and neighbours link to neighbours.
_OF_MATCHES = np.outer([3, 2.5, 0.5], np.tile([1, 0.9, 0.6, 0.2], N_CLASSES // 4)).ravel()
_OF_DIRECTION = np.concatenate(
    [_OF_MATCHES, np.full(N_WEIGHTS - 4 * N_CLASSES - 5, -1.0), np.zeros(N_CLASSES), [1, 0.3, 0.3, 0, 0]]
)
USUAL_WEIGHTS = np.concatenate([np.zeros(N_OVERLAPS + 1), _OF_DIRECTION, _OF_DIRECTION])


def matcher(pairs: Pairs, weights: Floats) -> Matcher:
    of_links = weights[N_OVERLAPS + 1 :].reshape(2, -1).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)
    return Matcher(pairs.tokens, pairs.offsets, np.exp(of_links))


def logits_of(
    setup: "MatcherSetup", pairs: Pairs, weights: Floats, workers: Workers, labels: Floats | None = None
) -> tuple[Floats, Floats]:
    """With `labels`, it also gives the logistic loss's gradient."""
    overlaps = np.column_stack([pairs.overlaps - setup.means, np.ones(len(pairs))])
    logits = (overlaps * weights[: N_OVERLAPS + 1]).sum(axis=1)
    gradient = np.zeros(N_ALL)
    scales = pairs.scales
    if setup.use_alignment and len(pairs):
        bounds = even_bounds(
            pairs.offsets[::2] + np.arange(len(pairs) + 1), min(len(pairs) // 64 + 1, N_BLOCKS)
        )
        parts = workers.share(
            lambda first, last: matcher(pairs, weights).run(first, last, scales, logits, labels), bounds
        )
        gradient[N_OVERLAPS + 1 :] = np.sum(parts, axis=0).ravel() * (
            np.abs(weights[N_OVERLAPS + 1 :]) < LARGEST_WEIGHT
        )
    if labels is not None:
        gradient[: N_OVERLAPS + 1] = ((expit(logits) - labels)[:, None] * overlaps).sum(axis=0)
    return logits, gradient


class MatcherDescent(ArrayMethod):
    """Minimises the logistic loss by L-BFGS, which starts afresh in each iteration."""

    def __init__(self, job: Job["MatcherSetup", tuple[Pairs, Floats]]) -> None:
        self._setup, self._workers, (self._pairs, self._labels) = job.setup, job.workers, job.data
        self._penalties = job.setup.l2_penalty * np.repeat([1, 1e-3, 1], [N_OVERLAPS, 1, 2 * N_WEIGHTS])
        variances = np.concatenate([self._pairs.overlaps.var(axis=0), [1], np.full(2 * N_WEIGHTS, 0.01)])
        self._units = (2 * self._penalties + len(self._labels) * variances / 5) ** -0.5

    def init(self, step: Step) -> Arrays:
        weights = USUAL_WEIGHTS.copy()
        weights[N_OVERLAPS] = -logits_of(self._setup, self._pairs, weights, self._workers)[0].mean()
        return {"weights": weights, "loss": np.zeros(1)}

    def loss(self, weights: Floats) -> tuple[float, Floats]:
        logits, gradient = logits_of(self._setup, self._pairs, weights, self._workers, self._labels)
        gaps = weights - USUAL_WEIGHTS
        return float(
            (np.logaddexp(0, logits) - self._labels * logits).sum() + (self._penalties * gaps**2).sum()
        ), gradient + 2 * self._penalties * gaps

    def step(self, state: Arrays, step: Step) -> None:
        with one_blas_thread():
            point = optimizer.minimize(
                self.loss,
                optimizer.point_at(self.loss, state["weights"], 0),
                self._units,
                0,
                MOVES_IN_PASS,
                0,
            )
        state["weights"], state["loss"][0] = point.weights, point.loss

    def objective(self, state: Arrays) -> dict[str, float]:
        return {"objective": -float(state["loss"][0])}


@dataclass(frozen=True, eq=False)
class MatcherSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {"lbfgs": Inference(MatcherDescent, 10)}

    use_alignment: bool
    uses_heads: bool
    l2_penalty: float
    words: list[str]
    shares: Floats  # (words) of the sentences that have each
    means: Floats  # of the overlaps
    n_pairs: int
    fingerprint: str

    def __post_init__(self) -> None:
        check_flag("use_alignment", self.use_alignment)
        check_flag("uses_heads", self.uses_heads)
        check_number("l2_penalty", self.l2_penalty, 1e-3, 1e9)
        check_integer("The number of pairs", self.n_pairs, 2)
        check_words(self.words, "words")
        check_stored("the words' shares", self.shares, np.float64, (len(self.words),), 0, 1)
        check_stored("the overlaps' means", self.means, np.float64, (N_OVERLAPS,), 0, 1e6)

    def identity(self) -> Identity:
        return Identity({"pairs": self.n_pairs}, self.fingerprint)

    def fixed_params(self) -> dict[str, object]:
        return {"use_alignment": self.use_alignment}

    def kept_params(self) -> dict[str, object]:
        return {"l2_penalty": self.l2_penalty}

    def check_chain(self, chain: Chain) -> None:
        check_stored("the weights", chain.state["weights"], np.float64, (N_ALL,), -1e9, 1e9)
        check_stored("the loss", chain.state["loss"], np.float64, (1,), 0, np.inf)

    def attributes(self, chain: Chain) -> dict[str, object]:
        return {"classes_": np.arange(2), "loss_": float(chain.state["loss"][0])}


@dataclass(eq=False, repr=False, kw_only=True)
class PairMatcher(ItemModel[MatcherSetup, tuple[Pairs, Floats]]):
    """Tells whether one sentence answers or restates another, by summing over the hidden alignments of their
    words (after Wang et al. 2007; Das and Smith 2009).

        an alignment links each token to one of the other sentence, or to none
        its weight = exp(a weight for each link + one for how a token's partner stands to its parent's
        partner) p(y = 1) = logistic(weights . overlaps + for each direction, 1.5 log(the weight of all
        alignments) / (length + 2))

    `X` has pairs of lists of tokens, with their capitals, and `y` has 0 or 1 for each. `heads` may give both
    sentences' dependency heads, from 1 with 0 for a root; otherwise a token's parent is the one before it.
    Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    l2_penalty : float, default=0.3
    use_alignment : bool, default=True
        False leaves a logistic regression on the overlaps.
    max_iter : int or "auto", default="auto"
        Rounds of 15 moves of L-BFGS.

    Attributes
    ----------
    classes_, loss_, n_iter_, converged_, history_
    """

    l2_penalty: float = 0.3
    use_alignment: bool = True
    tol: float = 1e-3

    _name_in_file, _setup_type, _kind_of_items = "PairMatcher", MatcherSetup, "pairs"

    def fit(self, X: object, y: object = None, *, heads: object = None) -> Self:
        """Learns from labelled pairs. A model that is fitted with `heads` needs them for new pairs too."""
        return self._learn(X, y, heads=heads)

    def fit_predict(self, X: object, y: object = None, *, heads: object = None) -> NDArray[np.intp]:
        return self.fit(X := reusable(X), y, heads=(heads := reusable(heads))).predict(X, heads=heads)

    def fit_transform(self, X: object, y: object = None, *, heads: object = None) -> list[Floats]:
        return self.fit(X := reusable(X), y, heads=(heads := reusable(heads))).transform(X, heads=heads)

    def decision_function(self, X: object, *, heads: object = None) -> Floats:
        """Each pair's log odds of a match, by which to rank answers."""
        pairs = self._read_new(X, heads)
        with Workers(self.n_jobs) as workers:
            return logits_of(self._fit.setup, pairs, self._fit.shown.state["weights"], workers)[0]

    def predict(self, X: object, *, heads: object = None) -> NDArray[np.intp]:
        """1 for each pair that is more likely than not to match, and else 0."""
        return (self.decision_function(X, heads=heads) > 0).astype(np.intp)

    def predict_proba(self, X: object, *, heads: object = None) -> Floats:
        """Pairs x `classes_`."""
        return np.asarray(expit(np.outer(self.decision_function(X, heads=heads), [-1, 1])))

    def transform(self, X: object, *, heads: object = None) -> list[Floats]:
        """For each pair, first x second: each link's posterior, as the mean of both directions'."""
        kernel = matcher(pairs := self._read_new(X, heads), self._fit.shown.state["weights"])
        return [
            ((kernel.posteriors(n, 0)[:, :-1] + kernel.posteriors(n, 1)[:, :-1].T) / 2).clip(0, 1)
            for n in range(len(pairs))
        ]

    def score_samples(self, X: object, y: object = None, *, heads: object = None) -> Floats:
        """Each pair's log p(y | x); without `y`, that of the predicted class."""
        logits = self.decision_function(X, heads=heads)
        return np.asarray(
            -np.logaddexp(
                0, -np.abs(logits) if y is None else logits * (1 - 2 * _read_labels(y, len(logits)))
            )
        )

    def score(
        self, X: object, y: object = None, *, sample_weight: object = None, heads: object = None
    ) -> float:
        """The share of the pairs whose class is predicted right."""
        are_right = (found := self.predict(X, heads=heads)) == _read_labels(y, len(found))
        return weighted_sum(are_right.astype(np.float64), sample_weight) / (
            weighted_sum(np.ones(len(found)), sample_weight) or np.nan
        )

    def __sklearn_tags__(self) -> Any:
        (tags := super().__sklearn_tags__()).estimator_type = "classifier"
        return tags

    def _read_training(
        self, X: object, y: object, workers: Workers, heads: object = None
    ) -> tuple[MatcherSetup, tuple[Pairs, Floats]]:
        words, shares = count_words(sentences := read_pairs(X))
        labels = _read_labels(y, len(pairs := Pairs.of(sentences, heads, words, shares)))
        if len(set(labels.tolist())) < 2:
            raise ValueError("y must have both a pair that matches and one that does not.")
        digest = hashlib.sha256(
            b"".join(own.astype("<i8").tobytes() for own in (pairs.tokens[:, 3:], pairs.offsets, labels))
        ).hexdigest()
        return MatcherSetup(
            self.use_alignment,
            heads is not None,
            self.l2_penalty,
            words,
            shares,
            pairs.overlaps.mean(axis=0),
            len(pairs),
            digest,
        ), (pairs, labels)

    def _read_new(self, X: object, heads: object) -> Pairs:
        self._check_fitted()
        sentences, setup = read_pairs(X), self._fit.setup
        if setup.uses_heads != (heads is not None):
            raise ValueError(
                f"The model was fitted {'with' if setup.uses_heads else 'without'} heads, and must be used "
                "so too."
            )
        return Pairs.of(sentences, heads, setup.words, setup.shares)


def _read_labels(y: object, n_pairs: int) -> Floats:
    labels = np.asarray(reusable(y))
    if labels.shape != (n_pairs,) or labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
        distinct = list(dict.fromkeys(map(repr, labels.ravel().tolist())))
        raise ValueError(
            f"y must have 0 or 1 for each of the {n_pairs:,} pairs; got {labels.size:,} labels, such as "
            f"{', '.join(distinct[:4]):.80}."
        )
    return labels.astype(np.float64)
