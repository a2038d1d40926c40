"""The hidden conditional random field."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_integer
from fastgibbs._estimator.inference import Inference
from fastgibbs._inference.chains import Batch, Transitions
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.labels import UNKNOWN, read_document_labels
from fastgibbs.data.weights import weighted_sum
from fastgibbs.sequences._features.base import FeatureModel, FeatureSetup, Labelled, descent
from fastgibbs.sequences._features.sums import Cells
from fastgibbs.sequences._features.tokens import MOST_LABELS, Tokens
from fastgibbs.sequences._shared.problem import MAX_STATES
from fastgibbs.sequences.hidden_crf.loss import (
    HiddenLoss,
    class_logs,
    class_tables,
    class_transitions,
    mix_marginals,
)

MORE_STATES = 2  # than classes, by default


@dataclass(frozen=True, eq=False)
class HiddenSetup(FeatureSetup):
    """A feature has one cell, with a weight for each state. The classes' tables follow those."""

    inferences: ClassVar[Mapping[str, Inference]] = descent(HiddenLoss)

    @property
    def n_weights(self) -> int:
        return self.cells.n_weights + len(self.classes) * (self.cells.n_states + 2) * self.cells.n_states

    def fixed_given_data(self) -> dict[str, object]:
        return {"n_components": self.cells.n_states}

    def attributes(self, chain: Chain) -> dict[str, object]:
        tables = class_tables(chain.state["weights"], self.cells)
        return super().attributes(chain) | {"transitions_": tables[:, :-2], "class_weights_": tables[:, -1]}


@dataclass(eq=False, repr=False)
class HiddenCRF(FeatureModel[HiddenSetup]):
    """One label for a whole sequence, through a chain of hidden states (Quattoni et al. 2007).

        p(y, h | x) ~ exp(sum over tokens t of
                          the weights for h_t of t's features + class_weight[y, h_t] + transition[y, h_(t-1),
                          h_t])
        p(y | x) = the sum of p(y, h | x) over all paths h

    `X` is as for `CRF`; a sequence may also be an array of steps x numeric features. `y` has a label for each
    sequence. It has `CRF`'s penalties, `min_count` and parameters of training, and these.

    Parameters
    ----------
    n_components : int, default=None
        The number of hidden states. None is two more than the classes. Training starts with state k leaning
        to `classes_[k]`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    class_weights_ : array of shape (n_classes, n_components)
        How much a token in each state speaks for each class.
    transitions_ : array of shape (n_classes, n_components, n_components)
    loss_, n_weights_, n_iter_, converged_, history_
    """

    n_components: int | None = None
    _: KW_ONLY

    _name_in_file, _setup_type = "HiddenCRF", HiddenSetup

    def predict(self, X: object) -> NDArray[Any]:
        """Each sequence's most probable class."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self._fit.learnt["classes_"][best])

    def predict_proba(self, X: object) -> Floats:
        """Sequences x `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: object) -> Floats:
        return self._class_logs(self._read_new(X))

    def transform(self, X: object, y: object = None) -> list[Floats]:
        """Each token's posterior over the hidden states: tokens x states for each sequence. It is given the
        sequence's class where `y` has one, and otherwise summed over the classes."""
        tokens, n_states = self._read_new(X), self._fit.setup.cells.n_states
        given = self._class_numbers(y, tokens, must_be_known=True)
        marginals = np.empty((len(tokens.ids), n_states))

        def use(batch: Batch, by_class: list[Transitions]) -> None:
            own = given[batch.sequences, None]
            mix_marginals(
                batch,
                by_class,
                np.where(
                    own == UNKNOWN, np.exp(class_logs(batch, by_class)), own == np.arange(len(by_class))
                ),
            )
            marginals[batch.steps] = batch.table[:, :n_states]

        self._each_batch(tokens, use)
        return tokens.split(marginals)

    def predict_states(self, X: object, y: object = None) -> list[NDArray[np.intp]]:
        """For each sequence, its tokens' most probable states under `transform`."""
        return [table.argmax(axis=1) for table in self.transform(X, y)]

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The share of the labelled sequences whose class is predicted right."""
        given = self._class_numbers(y, tokens := self._read_new(X), must_be_known=False)
        if (given == UNKNOWN).all():
            raise ValueError("y has no label, so there is nothing to score.")
        are_right = self._class_logs(tokens).argmax(axis=1) == given
        return weighted_sum(1.0 * are_right, sample_weight) / weighted_sum(
            1.0 * (given != UNKNOWN), sample_weight
        )

    def score_samples(self, X: object, y: object = None) -> Floats:
        """Each sequence's log p(y | x); where `y` has no label, that of the predicted class."""
        given = self._class_numbers(y, tokens := self._read_new(X), must_be_known=True)
        logs = self._class_logs(tokens)
        return np.where(given == UNKNOWN, logs.max(axis=1), logs[np.arange(len(logs)), given])

    def top_features(self, n_features: int = 10) -> list[list[tuple[str, float]]]:
        """For each state, the features that speak most for it, as `(name, weight)`."""
        weights, cells = self._weights(), self._fit.setup.cells
        return [
            self._strongest(n_features, own, slice(None))
            for own in weights[: cells.n_weights].reshape(-1, cells.n_states).T
        ]

    def __sklearn_tags__(self) -> object:
        (tags := super().__sklearn_tags__()).estimator_type = "classifier"  # type: ignore[attr-defined]
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1, MAX_STATES)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[HiddenSetup, Labelled]:
        tokens, names = self._read_features(X)
        if (labels := read_document_labels(y, len(tokens.offsets) - 1)) is None or len(labels.names) < 2:
            raise ValueError("y must hold a label for each sequence, of two classes or more.")
        n_classes = check_integer("The number of classes", len(labels.names), 2, MOST_LABELS - MORE_STATES)
        n_states = int(self.n_components or n_classes + MORE_STATES)
        is_cell = csr_array(np.ones((len(names), 1), bool))
        self._check_fits(tokens, (is_cell.nnz + 2 * n_classes * (n_states + 2)) * n_states, n_states, workers)
        setup = HiddenSetup(
            names, tokens.n_columns, list(labels.names), Cells.of(is_cell, n_states), float(self.l1_penalty),
            float(self.l2_penalty), len(tokens.ids), tokens.fingerprint(labels.ids),
        )  # fmt: skip
        return setup, Labelled(
            tokens, np.eye(n_classes + 1, n_classes, dtype=bool), labels.ids, float(self.tol)
        )

    def _class_numbers(self, y: object, tokens: Tokens, must_be_known: bool) -> NDArray[np.intp]:
        """Each sequence's place in `classes_`; UNKNOWN without a label; and past the last for another
        class."""
        if (labels := read_document_labels(y, len(tokens.offsets) - 1)) is None:
            return np.full(len(tokens.offsets) - 1, UNKNOWN)
        places = {name: place for place, name in enumerate(self._fit.setup.classes)}
        if must_be_known and (others := [name for name in labels.names if name not in places]):
            raise ValueError(f"y has the label {others[0]!r:.60}, which is not among classes_.")
        return np.array([*(places.get(name, len(places)) for name in labels.names), UNKNOWN])[labels.ids]

    def _class_logs(self, tokens: Tokens) -> Floats:
        shape = len(tokens.offsets) - 1, len(self._fit.setup.classes)
        check_memory(
            16.0 * shape[0] * shape[1],
            f"A table of {shape[0]:,} sequences by {shape[1]:,} classes",
            "Pass fewer.",
        )
        logs = np.empty(shape)
        self._each_batch(
            tokens, lambda batch, by_class: np.copyto(logs[batch.sequences], class_logs(batch, by_class))
        )
        return logs

    def _each_batch(self, tokens: Tokens, use: Callable[[Batch, list[Transitions]], None]) -> None:
        """With its tokens' scores in its table."""
        cells = self._fit.setup.cells
        by_class = class_transitions(self._weights(), cells)

        def work(some: Iterator[Batch]) -> None:
            for batch in some:
                fill(batch)
                use(batch, by_class)

        with Workers(self.n_jobs) as workers:
            batches, fill = self._scored(tokens, workers, 8 * cells.n_states)
            batches.in_blocks(work)
