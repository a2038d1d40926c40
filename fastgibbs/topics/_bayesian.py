"""The verbs that belong to one kind of inference: streaming, and drawing from the posterior."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastgibbs._checks import check_integer
from fastgibbs._inference.names import check_online
from fastgibbs._training.run import Arrays
from fastgibbs._training.workers import Workers
from fastgibbs.data.bags import Bags
from fastgibbs.data.documents import fingerprint, read_documents, read_training_documents
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.topics._base import TopicModel
from fastgibbs.topics._fitting import Data
from fastgibbs.topics._posterior import DrawMixtures, Posterior
from fastgibbs.topics._setup import INFERENCES


class NotOnlineError(ValueError, AttributeError):
    """scikit-learn asks `hasattr` whether a model can stream."""


class BayesianTopicModel(TopicModel):
    @available_if(lambda self: self.inference == "online")  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One online pass over more documents. It needs inference="online", and memory for these alone.

        Lists of tokens may have new words. The first call fixes the topics, the priors and the schedule.
        """
        self._check_params()
        earlier = self._fit.setup if hasattr(self, "_fit") else None
        check_online(self.inference, earlier.options.inference if earlier else None)
        if earlier and isinstance(X, PreparedCorpus):
            if not X.n_tokens:
                return self
        elif earlier:
            documents = read_documents(X, fractions=True)
            self._check_columns(X, documents)
            if not (any(map(len, documents)) if isinstance(documents, list) else documents.data.any()):
                return self
            X = documents
        self._take_pass(read_training_documents(X, True, earlier.columns if earlier else None), y)
        return self

    def sample_posterior(
        self, X: Any, n_samples: int, thin: int = 1, **side: Any
    ) -> Iterator[NDArray[np.int32]]:
        """Yields `n_samples` more states like `assignments_`, `thin` sweeps apart. `X` is the training data.

        It continues a copy of an exact sampler's chain, at temperature 1, and leaves the model unchanged. One
        of LDA's relatives needs its side data again too, by name, as in `y=y` or `links=links`.
        """
        n_samples = check_integer("n_samples", n_samples, 0)
        states = self._more_states(X, n_samples, thin, "sample_posterior", **side)[1]
        return (state["assignments"] for state in states)

    def posterior(self, X: Any, n_samples: int = 200, thin: int = 5, **side: Any) -> Posterior:
        """Draws states as `sample_posterior` does, and returns what gives credible intervals from them."""
        n_samples = check_integer("n_samples", n_samples, 10)
        data, states = self._more_states(X, n_samples, thin, "posterior", **side)
        seed = self._fit.run.schedule.seed
        return Posterior(self._fit.setup, data, states, n_samples, seed, self._draw_mixtures(data))

    def __getattr__(self, name: str) -> Any:
        if name == "partial_fit":
            raise NotOnlineError("partial_fit needs a model with inference='online'.")
        return super().__getattr__(name)

    def _draw_mixtures(self, data: Data) -> DrawMixtures | None:
        """None where the mixtures depend on the words' assignments alone."""
        return None

    def _more_states(
        self, X: Any, n_samples: int, thin: int, job: str, **side: Any
    ) -> tuple[Data, Iterator[Arrays]]:
        check_is_fitted(self)
        setup, schedule = self._fit.setup, self._fit.run.schedule.after_burn_in(self.n_iter_)
        thin, data, workers = (
            check_integer("thin", thin, 1),
            self._training_data(X, job, **side),
            Workers(self.n_jobs),
        )
        sampler = partial(self._method, setup, schedule, data, workers)
        return data, self._fit.states(sampler, schedule, workers, n_samples, thin)

    def _training_data(self, X: Any, job: str, **side: Any) -> Data:
        """Refuses other data, and a model that is no exact sampler."""
        if side:
            raise TypeError(f"{type(self).__name__} takes no side data, and {job} got {min(side)}=.")
        setup = self._fit.setup
        INFERENCES.check_samples_posterior(setup.options.inference, job)
        documents = read_training_documents(X)
        if isinstance(documents.source, Bags):
            documents = read_training_documents(documents.source, earlier=setup.columns)
        data = self._data(documents, setup.options.inference, setup.n_topics, 0)
        sizes = documents.n_documents, documents.n_tokens
        setup.check_same_corpus(documents.columns, *sizes, fingerprint(data), job)
        return data
