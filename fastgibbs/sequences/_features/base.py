"""The base of the conditional random fields: their setup, their one method, and what they share once
fitted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from fastgibbs._checks import check_integer, check_number, check_stored, is_integer
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.model import Model
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference import optimizer
from fastgibbs._inference.chains import Batch, Batches, buffer_bytes
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._io.model_file import Tree
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.workers import Workers
from fastgibbs.sequences._features.sums import Cells, FeatureSums, weight_units
from fastgibbs.sequences._features.tokens import Tokens, read_tokens
from fastgibbs.sequences._shared.problem import MAX_STATES

MOVES_IN_PASS = 50  # of L-BFGS, in one of the training loop's iterations
LARGEST_WEIGHT = 1e30

# Each block of sentences has a gradient of its own, and may go to a thread.
BLOCK_TOKENS, MOST_AUTO_BLOCKS = 100_000, 16


@dataclass(frozen=True)
class Labelled:
    tokens: Tokens
    masks: NDArray[np.bool_]  # (sets, labels)
    sets: NDArray[np.int32]  # the labels that each token, or each sequence, may have
    tol: float


@dataclass(frozen=True, eq=False)
class FeatureSetup(Setup):
    """A chain's state is "weights": those of the cells, and then the model's own."""

    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {"fingerprint": ()}

    features: list[str]  # sorted
    n_columns: int  # of tokens that are words; 0 if they are features
    classes: list[Any]
    cells: Cells
    l1_penalty: float
    l2_penalty: float
    n_tokens: int
    fingerprint: str  # of the features and the labels

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        read: Tree = {"cells": Cells(**tree["cells"]), "fingerprint": str(tree["fingerprint"])}
        setup = cls(**tree | read)
        setup.cells.check(len(setup.features), MAX_STATES)
        if set(map(type, setup.features)) - {str} or len(setup.index) < len(setup.features):
            raise ValueError("its features need a name each.")
        if set(map(type, setup.classes)) not in ({str}, {int}) or setup.classes != sorted(set(setup.classes)):
            raise ValueError("its labels are not distinct and in order.")
        check_integer("its number of columns", setup.n_columns, 0)
        check_integer("its number of tokens", setup.n_tokens, 0)
        for penalty in (setup.l1_penalty, setup.l2_penalty):
            check_number("a penalty", penalty, 0, 1e15)
        return setup

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.features)}

    @property
    @abstractmethod
    def n_weights(self) -> int: ...

    def identity(self) -> Identity:
        return Identity(
            {"tokens": self.n_tokens, "features": len(self.features)},
            (self.fingerprint, self.features, self.classes),
        )

    def describe_other_data(self, given: Self) -> str | None:
        problem = super().describe_other_data(given)
        return problem and f"{problem}. The labels in y must be the same too"

    def kept_params(self) -> dict[str, object]:
        return {"l1_penalty": self.l1_penalty, "l2_penalty": self.l2_penalty}

    def check_chain(self, chain: Chain) -> None:
        check_stored(
            "the weights",
            chain.state["weights"],
            np.float64,
            (self.n_weights,),
            -LARGEST_WEIGHT,
            LARGEST_WEIGHT,
        )

    def attributes(self, chain: Chain) -> dict[str, object]:
        n_weights = int(np.count_nonzero(chain.state["weights"]))
        return {"classes_": np.array(self.classes), "loss_": -chain.objective, "n_weights_": n_weights}


@dataclass
class Weights:
    weights: Floats
    point: optimizer.Point | None = None  # the same with their loss and its gradient, once those are known


class Descent(ABC):
    """Minimises a loss by L-BFGS, which starts afresh in each iteration."""

    def __init__(self, job: Job[Any, Labelled], l1_penalty: float) -> None:
        setup, tokens = job.setup, job.data.tokens
        self._cells = setup.cells
        self._sums = FeatureSums(tokens, setup.cells)
        self._n_blocks = job.schedule.n_blocks
        self._batches = Batches(tokens.offsets, setup.cells.n_states, job.workers)
        self._l1_penalty, self._l2_penalty, self._tol = l1_penalty, setup.l2_penalty, job.data.tol
        self._n_own = setup.n_weights - setup.cells.n_weights  # the weights after the cells'
        self._units = weight_units(tokens, setup.cells, self._n_own)

    @abstractmethod
    def init(self, step: Step) -> Weights: ...

    @abstractmethod
    def loss(self, weights: Floats) -> tuple[float, Floats]:
        """With the L2 penalty; and its gradient."""

    def step(self, state: Weights, step: Step) -> None:
        with one_blas_thread():
            state.point = optimizer.minimize(
                self.loss, self._point(state), self._units, self._l1_penalty, MOVES_IN_PASS, self._tol
            )
        state.weights = state.point.weights

    def tune(self, state: Weights, step: Step) -> None:  # noqa: B027
        """The penalties are not learnt."""

    def objective(self, state: Weights) -> dict[str, float]:
        with one_blas_thread():
            return {"objective": -self._point(state).loss}

    def estimate(self, state: Weights, means: Arrays, weight: float) -> None:  # noqa: B027
        """The state is the estimate."""

    def export(self, state: Weights) -> Arrays:
        return {"weights": state.weights.copy()}

    def restore(self, arrays: Arrays) -> Weights:
        return Weights(arrays["weights"].copy())

    def _point(self, state: Weights) -> optimizer.Point:
        state.point = state.point or optimizer.point_at(self.loss, state.weights, self._l1_penalty)
        return state.point


def descent(loss: type[Descent]) -> Mapping[str, Inference]:
    return {"lbfgs": Inference(loss, max_iter=40, prior_updates=("fixed",))}


AnySetup = TypeVar("AnySetup", bound=FeatureSetup)


@dataclass(eq=False, repr=False, kw_only=True)
class FeatureModel(Model[AnySetup, Labelled], BaseEstimator):
    """`CRF` describes the parameters."""

    l1_penalty: float = 0.0
    l2_penalty: float = 1.0
    min_count: int = 1
    max_iter: int | str = "auto"
    tol: float = 1e-5
    n_init: int = 1
    n_blocks: int | str = "auto"

    if TYPE_CHECKING:  # which keeps it from being a field
        classes_: NDArray[Any]

    def fit_predict(self, X: object, y: object = None) -> Any:
        """The same as `fit(X, y).predict(X)`."""
        return self.fit(sentences := _rereadable(X), y).predict(sentences)

    def fit_transform(self, X: object, y: object = None) -> list[Floats]:
        """The same as `fit(X, y).transform(X)`."""
        return self.fit(sentences := _rereadable(X), y).transform(sentences)

    @abstractmethod
    def predict(self, X: object) -> Any: ...

    @abstractmethod
    def transform(self, X: object) -> list[Floats]: ...

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        check_number("l1_penalty", self.l1_penalty, 0, 1e15)
        check_number("l2_penalty", self.l2_penalty, 0, 1e15)
        check_integer("min_count", self.min_count, 1)

    def _plan(self, setup: AnySetup) -> Schedule:
        n_blocks = 1 << min(max(setup.n_tokens // BLOCK_TOKENS, 1), MOST_AUTO_BLOCKS).bit_length() - 1
        return self._schedule(setup, auto_blocks=n_blocks, auto_thin=1)

    def _read_features(self, X: object) -> tuple[Tokens, list[str]]:
        tokens, names = read_tokens(X, ids := dict[str, int]()).in_order(ids, self.min_count)
        if not len(tokens.ids):
            raise ValueError(
                f"X has no tokens to learn from: all of its {len(tokens.offsets) - 1} sequences are empty."
            )
        return tokens, names

    def _check_fits(self, tokens: Tokens, n_weights: float, n_states: int, workers: Workers) -> None:
        n_blocks = (
            self.n_blocks
            if is_integer(self.n_blocks)
            else min(len(tokens.ids) // BLOCK_TOKENS + 1, MOST_AUTO_BLOCKS)
        )
        of_entries = len(tokens.features) * (8 if tokens.values is None else 24) + 32 * len(tokens.ids)
        of_weights = n_weights * (8 * optimizer.MEMORY + 110 + 12 * int(n_blocks))
        of_names = 100 * (int(tokens.features.max(initial=0)) + 1)
        memory = (
            of_names + of_entries + of_weights + 2 * buffer_bytes(tokens.offsets, n_states, workers.n_threads)
        )
        job = f"A {type(self).__name__} with {n_weights:,.0f} weights and {n_states:,} states"
        self._check_needs(
            Needs(memory, 0, 40 * n_weights),
            None,
            job,
            "Raise min_count, or use fewer features or hidden states.",
        )

    # New sequences.

    def _read_new(self, X: object) -> Tokens:
        self._check_fitted()
        return read_tokens(X, self._fit.setup.index, self._fit.setup.n_columns)

    def _weights(self) -> Floats:
        self._check_fitted()
        return self._fit.shown.state["weights"]

    def _scored(self, tokens: Tokens, workers: Workers, answer_bytes: int) -> tuple[Batches, Any]:
        """The tokens' batches, and what writes their scores. An answer takes so many bytes for a token."""
        cells, weights = self._fit.setup.cells, self._weights()
        n_bytes = answer_bytes * len(tokens.ids) + 2 * buffer_bytes(
            tokens.offsets, cells.n_states, workers.n_threads
        )
        check_memory(
            n_bytes,
            f"A table of {len(tokens.ids):,} tokens by {cells.n_states:,} states",
            "Pass fewer or shorter sequences.",
        )

        def fill(batch: Batch) -> None:
            batch.table[:] = 0
            cells.add_scores(tokens, weights, batch)

        return Batches(tokens.offsets, cells.n_states, workers), fill

    def _strongest(
        self, n_features: int, weights: Floats, is_own: NDArray[np.bool_] | slice
    ) -> list[tuple[str, float]]:
        """`weights` has one for each cell."""
        setup, weights = self._fit.setup, weights[is_own]
        best = np.argsort(-weights, kind="stable")[: check_integer("n_features", n_features, 1)]
        pairs = zip(setup.cells.features[is_own][best].tolist(), weights[best].tolist(), strict=True)
        return [(setup.features[feature], weight) for feature, weight in pairs if weight > 0]


def _rereadable(X: object) -> object:
    return list(X) if isinstance(X, Iterator) else X
