"""The base of every HMM: what a fitted one says of new sequences, whatever it emits."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from fastgibbs._checks import check_choice
from fastgibbs._estimator.inference import Data
from fastgibbs._estimator.model import AnySetup, Model
from fastgibbs._inference.chains import States
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.workers import Workers
from fastgibbs.data.labels import refuse_lengths_as_y
from fastgibbs.data.prepared import PreparedCorpus, in_chunks
from fastgibbs.data.weights import weighted_sum
from fastgibbs.sequences._shared.tags import Tags


class Decoder(Protocol):
    """An HMM with fixed parameters. `sequences` are what the model's `_read_new` gives."""

    @property
    def tags(self) -> Tags: ...

    def scores(self, sequences: Any, labels: NDArray[np.int32] | None = None) -> Floats:
        """Each sequence's log-probability, together with its `labels` if there are any."""

    def marginals(self, sequences: Any) -> Floats: ...

    def decode(self, sequences: Any, decoding: str, labels: NDArray[np.int32] | None = None) -> States: ...


@dataclass(eq=False, repr=False, kw_only=True)
class MarkovModel(Model[AnySetup, Data], BaseEstimator):
    """Results have an entry for each sequence."""

    n_init: int = 1

    if TYPE_CHECKING:  # which keeps them from being fields
        startprob_: Floats = field(init=False)
        transmat_: Floats = field(init=False)

    @in_chunks
    def transform(self, X: object, *, lengths: ArrayLike | None = None) -> list[Floats]:
        """Each token's posterior over the states: a tokens x states array for each sequence."""
        with Workers(self.n_jobs) as workers:
            tagger, sequences = self._tagger(workers), self._read_new(X, lengths)
            return list(sequences.split(tagger.marginals(sequences)))

    @in_chunks
    def predict(self, X: object, *, lengths: ArrayLike | None = None, decoding: str = "viterbi") -> list[Any]:
        """For each sequence, a list of its tokens' tags; an array of numbers if the states have no names.

        `decoding="viterbi"` gives the most probable path. `"marginal"` gives each token its most probable
        state, which gets more tokens right on average.
        """
        check_choice("decoding", decoding, ("viterbi", "marginal"))
        with Workers(self.n_jobs) as workers:
            tagger, sequences = self._tagger(workers), self._read_new(X, lengths)
            return list(sequences.split(tagger.tags.name(tagger.decode(sequences, decoding))))

    def decode(self, X: object, *, lengths: ArrayLike | None = None) -> tuple[Floats, list[Any]]:
        """Returns `(log_probabilities, paths)`: each sequence's most probable path, as `predict` gives it,
        and the log-probability of the sequence together with that path."""
        with Workers(self.n_jobs) as workers:
            tagger, sequences = self._tagger(workers), self._read_new(X, lengths)
            states = tagger.decode(sequences, "viterbi")
            return tagger.scores(sequences, states.astype(np.int32)), sequences.split(
                tagger.tags.name(states)
            )

    def next_states(self, X: object, *, lengths: ArrayLike | None = None) -> Floats:
        """Sequences x states: the distribution of the state at the step after each sequence."""
        with Workers(self.n_jobs) as workers:
            tagger, longer = self._tagger(workers), self._read_new(X, lengths).with_next_step()
            return np.asarray(tagger.marginals(longer)[longer.offsets[1:] - 1])

    @in_chunks
    def score_samples(self, X: object, *, lengths: ArrayLike | None = None) -> Floats:
        """Each sequence's log-probability given its length, in nats. A missing observation is summed out.

        Of symbols, the probabilities of all sequences of one length sum to 1: over the declared `alphabet`,
        or else over all integers or all strings. Of real values, it is a density.
        """
        with Workers(self.n_jobs) as workers:
            return self._tagger(workers).scores(self._read_new(X, lengths))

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
        if isinstance(X, PreparedCorpus):
            return weighted_sum(self.score_samples(X, lengths=lengths), sample_weight)
        with Workers(self.n_jobs) as workers:
            tagger, sequences = self._tagger(workers), self._read_new(X, lengths)
            refuse_lengths_as_y(y, sequences, "score")
            return weighted_sum(tagger.scores(sequences), sample_weight)

    def aic(self, X: object, *, lengths: ArrayLike | None = None) -> float:
        """Akaike's criterion on the training data: 2 * free parameters - 2 * `score`. Lower is better."""
        return 2 * (-self._score_and_size(X, lengths)[0] + self._n_parameters())

    def bic(self, X: object, *, lengths: ArrayLike | None = None) -> float:
        """The Bayesian information criterion on the training data: free parameters * log(steps) - 2 *
        `score`. Lower is better. Steps that are wholly missing do not count."""
        score, n_observed = self._score_and_size(X, lengths)
        return self._n_parameters() * math.log(max(n_observed, 1)) - 2 * score

    def _score_and_size(self, X: object, lengths: ArrayLike | None) -> tuple[float, int]:
        with Workers(self.n_jobs) as workers:
            tagger, sequences = self._tagger(workers), self._read_new(X, lengths)
            return float(tagger.scores(sequences).sum()), sequences.n_observed

    @abstractmethod
    def _tagger(self, workers: Workers) -> Decoder: ...

    @abstractmethod
    def _read_new(self, X: object, lengths: ArrayLike | None) -> Any:
        """`Sequences`, which also have `n_observed` and `with_next_step`."""

    @abstractmethod
    def _n_parameters(self) -> int:
        """Those that training is free to choose."""

    @abstractmethod
    def _columns_of(self, sequences: Any) -> dict[str, Any]:
        """For a plot: each feature's name, and its values as the user knows them."""

    def _take_tables(self, X: object, params: dict[str, object], tables: dict[str, object]) -> None:
        """For `from_tables`. One pass over stand-in data with the right columns gives the tables their
        shapes."""
        wanted = self._params()
        quiet = {"max_iter": 1, "n_init": 1, "warm_start": False, "checkpoint": None, "verbose": False}
        self.set_params(**quiet | params, random_state=0, callbacks=lambda *_: True)
        self._learn(X, None).set_params(**wanted)
        for name, table in tables.items():
            setattr(self, name, table)
        self._restore_tables({})  # which checks them


def count_states(startprob: Any) -> int:
    if np.ndim(startprob) != 1 or not len(startprob):
        raise ValueError(f"startprob must list each state's probability; got {startprob!r:.80}.")
    return len(startprob)
