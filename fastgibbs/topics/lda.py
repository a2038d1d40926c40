"""Latent Dirichlet allocation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from fastgibbs._checks import check_choice, check_integer, check_memory
from fastgibbs._estimator import Callback
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.lda_collapsed import MAX_TOPICS, CollapsedLDA, auto_blocks, table_bytes
from fastgibbs._model_file import StrPath
from fastgibbs._training.schedule import Schedule, auto_thin, plan
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.documents import (
    BYTES_PER_ROW,
    BYTES_PER_TOKEN,
    TrainingDocuments,
    read_training_documents,
)
from fastgibbs.topics._base import TopicModel
from fastgibbs.topics._lda_setup import LDASetup, read_doc_prior, read_word_prior
from fastgibbs.topics._seed_words import seeded_prior


class LDA(TopicModel):
    """Latent Dirichlet allocation, by exact collapsed Gibbs sampling.

    `X` is a matrix of counts (any SciPy sparse format, an array or a DataFrame), or a list of string
    tokens for each document. New documents skip the words that training did not see.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics, at most 65,000.
    inference : {"collapsed"}, default="collapsed"
    doc_topic_prior : float or array of shape (n_components,), default=0.1
        The Dirichlet parameter of each topic in a document. If it is learnt, a number is the start for a
        value for each topic, and an array keeps its proportions.
    topic_word_prior : float or array, default=0.01
        The Dirichlet parameter of each word in a topic, broadcast to (n_components, n_words). Only its
        scale is learnt.
    seed_words : dict, default=None
        `{topic: words}`, by name or column number. Each word's prior in that topic is raised by half its
        count in `X`, or by 1 if that is more.
    prior_update : {"optimize", "sample", "fixed"}, default="optimize"
        Optimise the priors during burn-in, sample them throughout under a Gamma hyperprior, or keep
        them as given.
    inflate_priors : bool or "auto", default="auto"
        Start with wider priors and relax them during burn-in, which finds a good mode sooner.
        "auto" does so unless the priors are fixed.
    max_iter : int, default=600
        Sweeps in all, burn-in and earlier warm-started fits included.
    tol : float, default=0.0
        Samplers ignore it.
    burn_in : int or "auto", default="auto"
        Sweeps before averaging begins. "auto" is half of `max_iter`, or all but one when cooling below 1.
    thin : int or "auto", default="auto"
        Average every `thin`-th sweep after burn-in. "auto" is from 1 to 10, by the cost of averaging.
    temperature : float or (float, float), default=1.0
        A pair moves geometrically from start to end during burn-in. Only 1 samples the posterior; an end
        such as 0.02 searches for the most probable assignment.
    n_init : int, default=1
        Restarts. The one that ends with the highest objective is kept.
    n_blocks : int or "auto", default="auto"
        How many groups the documents and words are cut into, and so the most threads that can work.
        Every value samples the same posterior, with different random numbers.
    n_jobs : int, default=None
        Threads: None is one and -1 is all. It never changes a result.
    warm_start : bool, default=False
        Go on from the last fit, or else from `checkpoint`, up to `max_iter`, given the same data.
    checkpoint : path, default=None
        Where to save the model from time to time as it trains, and when it stops.
    random_state : int, RandomState or Generator, default=None
    verbose : bool or int, default=False
        Show a progress bar.
    callbacks : list of callables, default=None
        Each is called as `callback(model, iteration)` after every sweep, and returns true to stop.

    Attributes
    ----------
    topic_word_ : array of shape (n_components, n_words)
        The posterior mean of each topic, averaged over sweeps. Rows sum to 1.
    doc_topic_ : array of shape (n_documents, n_components)
        The same for each training document's mixture.
    components_ : array of shape (n_components, n_words)
        `topic_word_` in pseudo-counts, tokens plus prior, as in scikit-learn.
    assignments_ : array of shape (n_tokens,)
        Each token's topic in the last state. A matrix's tokens run row by row, columns ascending.
    doc_topic_prior_ : array of shape (n_components,)
    topic_word_prior_ : float or array
        In the shape given; a full matrix with `seed_words`.
    vocabulary_ : dict or None
        Token to column, in sorted order; None after fitting a matrix.
    n_iter_ : int
    history_ : dict of arrays
        At the first, every tenth and the last `iteration`: the `objective`, log p(words, topics) in nats,
        `doc_topic_prior_mean` and `topic_word_prior_mean`.
    n_features_in_ : int
    feature_names_in_ : array of shape (n_words,)
        Only after fitting a DataFrame whose columns have names.
    """

    _name_in_file = "LDA"
    _setup_type = LDASetup

    doc_topic_: Floats
    assignments_: NDArray[np.int32]
    topic_word_prior_: float | Floats
    vocabulary_: dict[str, int] | None

    def __init__(
        self,
        n_components: int = 10,
        *,
        inference: str = "collapsed",
        doc_topic_prior: ArrayLike = 0.1,
        topic_word_prior: ArrayLike = 0.01,
        seed_words: Mapping[int, Collection[str | int]] | None = None,
        prior_update: str = "optimize",
        inflate_priors: bool | str = "auto",
        max_iter: int = 600,
        tol: float = 0.0,
        burn_in: int | str = "auto",
        thin: int | str = "auto",
        temperature: float | tuple[float, float] = 1.0,
        n_init: int = 1,
        n_blocks: int | str = "auto",
        n_jobs: int | None = None,
        warm_start: bool = False,
        checkpoint: StrPath | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        verbose: bool | int = False,
        callbacks: Sequence[Callback] | Callback | None = None,
    ) -> None:
        self.n_components = n_components
        self.inference = inference
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.seed_words = seed_words
        self.prior_update = prior_update
        self.inflate_priors = inflate_priors
        self.max_iter = max_iter
        self.tol = tol
        self.burn_in = burn_in
        self.thin = thin
        self.temperature = temperature
        self.n_init = n_init
        self.n_blocks = n_blocks
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose
        self.callbacks = callbacks

    @cached_property
    def components_(self) -> Floats:
        """Made on first use, as it is a second table as large as `topic_word_`."""
        estimates = self._fit.shown.estimates
        table: Floats = (estimates["word_topic"] * estimates["topic_sizes"]).T
        return table

    def fit(self, X: Any, y: None = None) -> Self:
        """Learns the topics of `X`. `y` is ignored.

        Ctrl-C stops at the end of the sweep, leaves the model as trained so far, and raises.
        """
        self._check_params()
        with Workers(self.n_jobs) as workers:
            documents = read_training_documents(X)
            schedule = self._plan(documents)
            corpus = documents.corpus()
            setup, schedule, resumed = self._starting_point(self._read_setup(documents, corpus), schedule)
            # The list is the method's only owner, so that training can free it before it ends.
            methods = [_sampler(corpus, setup, schedule, workers)]
            del documents, corpus
            self._train(methods.pop, setup, schedule, resumed, max_iter=int(self.max_iter), tol=0)
        return self

    def sample_posterior(self, X: Any, n_samples: int, thin: int = 1) -> Iterator[NDArray[np.int32]]:
        """Yields `n_samples` more states like `assignments_`, `thin` sweeps apart. `X` is the training data.

        It continues a copy of the chain, at temperature 1, and leaves the model unchanged.
        """
        check_is_fitted(self)
        n_samples, thin = check_integer("n_samples", n_samples, 0), check_integer("thin", thin, 1)
        setup, schedule = self._fit.setup, self._fit.run.schedule.after_burn_in(self.n_iter_)
        documents, workers = read_training_documents(X), Workers(self.n_jobs)
        _check_fits_in_memory(documents, setup.n_topics, n_copies=0)
        corpus = documents.corpus()
        sizes = documents.n_documents, documents.n_tokens
        setup.check_same_corpus(documents.columns, *sizes, corpus.fingerprint(), "sample_posterior")
        sampler = partial(_sampler, corpus, setup, schedule, workers)
        return self._fit.samples(sampler, schedule, workers, n_samples, thin)

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("n_components", self.n_components, 1, MAX_TOPICS)
        check_choice("inference", self.inference, ["collapsed"])

    def _plan(self, documents: TrainingDocuments) -> Schedule:
        n_topics, n_words = int(self.n_components), documents.columns.count
        schedule = plan(
            self.get_params(),
            auto_blocks=auto_blocks(documents.n_tokens, n_topics),
            auto_thin=auto_thin(documents.n_tokens, (documents.n_documents + n_words) * n_topics),
        )
        _check_fits_in_memory(documents, n_topics, n_copies=min(schedule.n_init, 2))
        return schedule

    def _read_setup(self, documents: TrainingDocuments, corpus: Corpus) -> LDASetup:
        n_topics, columns, word_counts = int(self.n_components), documents.columns, corpus.word_counts()
        word_prior = read_word_prior(self.topic_word_prior, n_topics, columns.count)
        if self.seed_words is not None:
            word_prior = seeded_prior(word_prior, self.seed_words, n_topics, columns, word_counts)
        # A prior that favours a word says something of it, even if the corpus does not.
        by_topic = np.atleast_2d(word_prior)
        favoured = (by_topic > by_topic.min(axis=1, keepdims=True)).any(axis=0)
        return LDASetup(
            n_topics,
            documents.n_documents,
            documents.n_tokens,
            columns,
            corpus.fingerprint(),
            read_doc_prior(self.doc_topic_prior, n_topics),
            word_prior,
            known_words=(word_counts > 0) | favoured,
        )


def _sampler(corpus: Corpus, setup: LDASetup, schedule: Schedule, workers: Workers) -> CollapsedLDA:
    return CollapsedLDA(corpus, setup.n_topics, setup.doc_prior, setup.word_prior, schedule, workers)


def _check_fits_in_memory(documents: TrainingDocuments, n_topics: int, n_copies: int) -> None:
    n_documents, n_words, n_tokens = documents.n_documents, documents.columns.count, documents.n_tokens
    check_memory(
        n_tokens * BYTES_PER_TOKEN
        + (n_documents + n_words) * BYTES_PER_ROW
        + table_bytes(n_documents, n_words, n_topics, n_copies),
        f"Sampling {n_topics:,} topics for {n_documents:,} documents, {n_words:,} words and "
        f"{n_tokens:,} tokens",
        "Use fewer topics or documents, or drop rare words.",
    )
