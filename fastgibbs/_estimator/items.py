"""The base of the models that need nothing but an answer for each item, and of their simplest methods."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic

from sklearn.base import BaseEstimator

from fastgibbs._estimator.inference import Data
from fastgibbs._estimator.model import AnySetup, Model
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.weights import weighted_sum


@dataclass(eq=False, repr=False, kw_only=True)
class ItemModel(Model[AnySetup, Data], BaseEstimator, Generic[AnySetup, Data]):
    max_iter: int | str = "auto"

    @abstractmethod
    def predict(self, X: object) -> Any: ...

    @abstractmethod
    def transform(self, X: object) -> Any: ...

    @abstractmethod
    def score_samples(self, X: object) -> Floats: ...

    def fit_predict(self, X: object, y: object = None) -> Any:
        """The same as `fit(X, y).predict(X)`."""
        X = reusable(X)
        return self.fit(X, y).predict(X)

    def fit_transform(self, X: object, y: object = None) -> Any:
        """The same as `fit(X, y).transform(X)`."""
        X = reusable(X)
        return self.fit(X, y).transform(X)

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The sum of `score_samples`, each times its `sample_weight` if there are any."""
        return weighted_sum(self.score_samples(X), sample_weight)


class ArrayMethod:
    """For a method whose state is a dict of arrays. As it stands, it keeps its priors and averages
    nothing."""

    def tune(self, state: Arrays, step: Step) -> None:
        """The priors are fixed."""

    def estimate(self, state: Arrays, means: Arrays, weight: float) -> None:
        """The state is the estimate."""

    def export(self, state: Arrays) -> Arrays:
        return {name: array.copy() for name, array in state.items()}

    def restore(self, arrays: Arrays) -> Arrays:
        return self.export(arrays)


def reusable(X: object) -> Any:
    """An iterator can be read only once."""
    return list(X) if isinstance(X, Iterator) else X
