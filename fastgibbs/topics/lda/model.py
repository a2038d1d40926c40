"""Latent Dirichlet allocation."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fastgibbs._checks import check_flag, check_integer, is_auto
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, SMALLEST_PRIOR, Floats
from fastgibbs._inference.passes import Uncollapsed
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays, Chain, Run
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.documents import BYTES_PER_TOKEN
from fastgibbs.data.prepared import in_chunks
from fastgibbs.topics._collapsed.distributed import ClusterLDA
from fastgibbs.topics._collapsed.sampler import CollapsedLDA
from fastgibbs.topics._shared import topic_table
from fastgibbs.topics._shared.base import TopicModel, partial_fit
from fastgibbs.topics._shared.fold_in import FoldIn
from fastgibbs.topics._shared.memory import Workload, passes_needs, plus
from fastgibbs.topics._shared.posterior import posterior, sample_posterior
from fastgibbs.topics._shared.setup import ONLINE_SWEEPS, Data, TopicInference, TopicOptions, TopicSetup
from fastgibbs.topics.lda import left_to_right
from fastgibbs.topics.lda.variational import OnlineLDA, UnsmoothedLDA, VariationalLDA

SWEEPS_OF_MORE = 200  # of the collapsed sampler, in `partial_fit`


def _make_sampler(job: Job[TopicSetup, Data]) -> CollapsedLDA:
    given = job.setup.sampler_input(job)
    return ClusterLDA(given, job.cluster) if job.cluster else CollapsedLDA(given)


def _make_online(job: Job[TopicSetup, Data]) -> OnlineLDA:
    setup, options = job.setup, job.setup.options
    steps = options.batch_size, options.learning_decay
    return OnlineLDA(setup.problem(job), *steps, setup.word_counts.sum(), options.inflates_online)


def _uncollapsed_needs(work: Workload) -> Needs:
    """Each token has an entry of the matrix, whose bytes cover the token too unless that is on disk."""
    n_tokens, is_on_disk = work.documents.n_tokens, bool(work.documents.scratch)
    return plus(passes_needs(work, n_tokens), movable=n_tokens * BYTES_PER_TOKEN * is_on_disk)


def _variational_needs(work: Workload) -> Needs:
    """Learning the priors lists every expected count that is not negligible."""
    return passes_needs(work, row_bytes=(1.2 * work.row_bytes, work.row_bytes))


def _online_needs(work: Workload) -> Needs:
    """Only a minibatch is ever held by word as well as by document."""
    return passes_needs(work, work.documents.n_entries * 3 // 4 + 1)


class LDASetup(TopicSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        # Twice the sweeps predict under 1% better, though the log joint rises by about this much.
        "collapsed": TopicInference.sweep(
            _make_sampler, distributes="always", level=0.008, online_sweeps=ONLINE_SWEEPS, learns_more=True
        ),
        "uncollapsed": TopicInference.passes(
            "uncollapsed", Uncollapsed, max_iter=1000, reads_tokens=True, needs=_uncollapsed_needs
        ),
        "variational": TopicInference.passes(
            "variational", VariationalLDA, needs=_variational_needs, max_iter=60, prior_update="optimize"
        ),
        # Its bound rises for as long as its inflation fades, while its predictions get worse.
        "online": TopicInference.named(
            "online", _make_online, needs=_online_needs, max_iter=10, level=None, is_point_estimate=False
        ),
        "em": TopicInference.passes("em", UnsmoothedLDA, max_iter=100),
    }


@dataclass(eq=False, repr=False)
class LDA(TopicModel[LDASetup]):
    """Latent Dirichlet allocation, by exact Gibbs sampling, mean field or EM.

        phi_k ~ Dirichlet(topic_word_prior)    for each topic k
        theta_d ~ Dirichlet(doc_topic_prior)   for each document d
        z_di ~ theta_d,  w_di ~ phi_(z_di)     for each of its tokens i

    `X` is a matrix of counts (any SciPy sparse format, an array or a DataFrame), a list of string
    tokens for each document, or a gensim corpus. New documents skip the words that training did not see.

    Parameters
    ----------
    n_components : int, default=10
        The number of topics, at most 65,000.
    inference : {"collapsed", "uncollapsed", "variational", "online", "em"}, default="collapsed"
        The first two sample the posterior. The others are mean field: in batch, in minibatches, and with
        point estimates of the topics. They take fractional weights too.
    doc_topic_prior : float or array of shape (n_components,), default=0.1
        The Dirichlet parameter of each topic in a document. If it is learnt, a number is the start for a
        value for each topic, and an array keeps its proportions.
    topic_word_prior : float or array, default=0.01
        The Dirichlet parameter of each word in a topic, broadcast to (n_components, n_words). Only its
        scale is learnt. To "em" it is a pseudo-count, which is never learnt and may be 0.
    seed_words : dict, default=None
        `{topic: words}`, by name or column number. Each word's prior in that topic is raised by half its
        count in `X`, or by 1 if that is more.
    prior_update : {"auto", "optimize", "sample", "fixed"}, default="auto"
        Optimise the priors during burn-in, sample them throughout under a Gamma hyperprior, or keep
        them as given. "auto" optimises them, except for "online" and "em".
    init : {"auto", "online", "random"}, default="auto"
        For "collapsed": start from a few passes of online EM, or from random topics. "auto" starts online,
        except with a temperature, with over 2,048 topics, or where the priors are fixed and `max_iter` is a
        number, which is the textbook sampler.
    inflate_priors : bool or "auto", default="auto"
        For "collapsed": start with wider priors and relax them during burn-in, which finds a good mode
        sooner. "auto" does so unless the priors are fixed. For "online": widen the word prior while the
        steps are large, which finds far better topics. "auto" does so; False is Hoffman's plain update.
    batch_size : int, default=512
        For "online": the most documents in a minibatch.
    learning_decay : float, default=0.6
        For "online": from 0.5 to 1. Update t, from 0, has a step size of (t + 2) ** -learning_decay.
    max_iter : int or "auto", default="auto"
        Sweeps or passes in all, burn-in and earlier warm-started fits included. "auto" plans from 260 to
        3,000 for "collapsed", by the size of the corpus; 1,000 for "uncollapsed", 60 for "variational", 10
        for "online" and 100 for "em". It goes on, to at most 8 times as many, until the fit has converged.
    tol : float, default=1e-4
        Stop when a pass changes the objective by less than this share of it. Samplers ignore it.
    burn_in : int or "auto", default="auto"
        Sweeps before averaging begins. "auto" is from an eighth to two fifths of the run after an online
        start, and half after a random one; or all but one when cooling below 1.
    thin : int or "auto", default="auto"
        Average every `thin`-th sweep after burn-in. "auto" is from 1 to 10, by the cost of averaging.
    temperature : float or (float, float), default=1.0
        A pair moves geometrically from start to end during burn-in. Only 1 samples the posterior; an end
        such as 0.02 searches for the most probable assignment.
    n_init : int, default=1
        Restarts. The one that ends with the highest objective is kept.
    n_blocks : int or "auto", default="auto"
        For "collapsed": how many groups the documents and words are cut into, and so the most threads or
        workers that can work. Every value samples the same posterior, with different random numbers. For the
        other methods but "online": how many runs the documents are cut into, for a cluster or the disk.
    n_jobs : int, default=None
        Threads: None is one and -1 is all. It never changes a result.
    warm_start : bool, default=False
        Go on from the last fit, or else from `checkpoint`, up to `max_iter`, given the same data. If
        you have set tables, train from those instead, for all of `max_iter`.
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
        The posterior mean of each topic, which a sampler averages over sweeps. Rows sum to 1.
    doc_topic_ : array of shape (n_documents, n_components)
        The same for each training document's mixture.
    components_ : array of shape (n_components, n_words)
        `topic_word_` in pseudo-counts, tokens plus prior, as in scikit-learn.
    assignments_ : array of shape (n_tokens,)
        Each token's topic in a sampler's last state. A matrix's tokens run row by row, columns ascending.
    doc_topic_prior_ : array of shape (n_components,)
    topic_word_prior_ : float or array
        In the shape given; a full matrix with `seed_words`, or once the sampler has gone on by `partial_fit`.
    vocabulary_ : dict or None
        Token to column, in sorted order; None after fitting a matrix without `feature_names`.
    topic_names_ : tuple
        Each topic's name from `name_topics`, or None.
    tokenizer_ : Tokenizer or None
        The one given to `fit`.
    n_iter_ : int
    converged_ : bool
        Whether the objective had levelled off by the end. If not, `fit` gives a ConvergenceWarning.
    history_ : dict of arrays
        `iteration`, `objective`, `doc_topic_prior_mean` and `topic_word_prior_mean`. A sampler's objective
        is log p(words, topics), at the first, every tenth and the last sweep; the others' is their bound.
    n_features_in_ : int
    feature_names_in_ : array of shape (n_words,)
        Only after fitting a DataFrame whose columns have names.
    """

    n_components: int = 10
    _: KW_ONLY
    inference: str = "collapsed"
    doc_topic_prior: ArrayLike = 0.1
    topic_word_prior: ArrayLike = 0.01
    seed_words: Mapping[int, Collection[str | int]] | None = None
    prior_update: str = "auto"
    init: str = "auto"
    inflate_priors: bool | str = "auto"
    batch_size: int = 512
    learning_decay: float = 0.6
    max_iter: int | str = "auto"
    tol: float = 1e-4
    burn_in: int | str = "auto"
    thin: int | str = "auto"
    temperature: float | tuple[float, float] = 1.0
    n_blocks: int | str = "auto"

    _name_in_file, _setup_type = "LDA", LDASetup

    partial_fit = partial_fit
    sample_posterior = sample_posterior
    posterior = posterior

    @in_chunks
    def transform_tokens(self, X: object) -> list[Floats]:
        """Each token's topic probabilities: a tokens x topics array for each document.

        Tokens are in the order of `assignments_`. An unseen word gets its document's mixture.
        """
        documents, n_topics = self._read_tokens(X, "transform_tokens"), self._fit.setup.n_topics
        lengths = documents.lengths if isinstance(documents, Corpus) else documents.sum(1, dtype=np.int64)
        n_tokens, counts = int(lengths.sum()), self._known_counts(documents)
        # The longest document's table is built beside a copy in float32, and each table is an array.
        of_tables = (8.0 * n_tokens + 4.0 * lengths.max(initial=0)) * (n_topics + 1) + 200 * len(lengths)
        check_memory(
            of_tables + self._bytes_to_fold_in(counts),
            f"A table of {n_tokens:,} tokens by {n_topics:,} topics",
            "Pass the documents in smaller batches.",
        )
        corpus = documents if isinstance(documents, Corpus) else Corpus.from_counts(documents)
        with Workers(None) as workers:
            fold_in = FoldIn(counts, self._word_topics(), self._doc_prior(), workers)
            merger = self._merger()
            return [
                merger.sum(fold_in.token_probabilities(document, corpus.words[start:end]))
                for document, (start, end) in enumerate(pairwise(corpus.offsets))
            ]

    @in_chunks
    def log_likelihood(self, X: object, *, n_samples: int = 20) -> Floats:
        """Each whole document's log-probability, in nats, with its mixture integrated out.

        It is an estimate by a sequential left-to-right sampler, which tends to the true value as `n_samples`
        grows. The time grows with the square of a document's length, so `score_samples` is far quicker. The
        draws are keyed by the model's seed and the document's content.
        """
        counts = self._known_counts(self._read_tokens(X, "log_likelihood"))
        n_samples, seed = check_integer("n_samples", n_samples, 1), self._fit.run.schedule.seed
        word_topics, prior = np.ascontiguousarray(self._topics().T), self._doc_prior()
        with Workers(self.n_jobs) as workers:
            return left_to_right.log_likelihoods(counts, word_topics, prior, n_samples, seed, workers)

    def _job_with_more(self, setup: LDASetup, data: Data, workers: Workers) -> Job[LDASetup, Data]:
        """The posterior so far is the sampler's prior: Dirichlet, with the expected counts added."""
        if setup.inference.is_online:
            return super()._job_with_more(setup, data, workers)
        counts, options = topic_table.pseudo_counts(self), replace(setup.options, learns_priors=False)
        word_prior = np.pad(counts, [(0, 0), (0, setup.columns.count - counts.shape[1])], "minimum")
        word_prior = word_prior.clip(SMALLEST_PRIOR, LARGEST_PRIOR, out=word_prior)
        setup = replace(setup, options=options, doc_prior=self._doc_prior(), word_prior=word_prior)
        word_topics = (word_prior / word_prior.sum(axis=1, keepdims=True)).T
        mixtures = FoldIn(data.corpus.to_counts(), word_topics, setup.doc_prior, workers).mixtures()
        state: Arrays = {
            "assignments": self._draw_topics(data.corpus, mixtures, np.ascontiguousarray(word_topics))
        }
        state |= {"doc_topic_scales": np.ones(1), "topic_word_scales": np.ones(1)}
        fixed = {"prior_update": "fixed", "n_init": 1, "random_state": self._fit.run.schedule.seed}
        schedule = replace(self._plan(setup, **fixed), inflate_until=0, starts_online=False)
        return Job(setup, data, schedule, workers, resumed=Run(schedule, Chain(0, state=state), None, 0))

    def _planned_length(self, setup: LDASetup) -> int:
        """New documents start under good topics, and cannot move them far."""
        is_continued = setup.inference.runs_sweep and setup.has_earlier_documents
        return SWEEPS_OF_MORE if is_continued else super()._planned_length(setup)

    def _read_tokens(self, X: object, job: str) -> csr_array | Corpus:
        documents = self._read_new(X, fractions=True)
        if not isinstance(documents, Corpus) and documents.dtype.kind == "f":
            raise ValueError(f"{job} goes token by token, so X must hold whole counts, not tf-idf weights.")
        return documents

    def _options(self) -> TopicOptions:
        inference, is_open = self._inference(), is_auto(self.inflate_priors)
        inflates = is_open or check_flag("inflate_priors", self.inflate_priors, "'auto'")
        if inflates and not (is_open or inference.inflates or inference.is_online):
            raise ValueError(
                f"inflate_priors=True needs inference='collapsed' or 'online', not {self.inference!r}."
            )
        return replace(super()._options(), inflates_online=inference.is_online and inflates)
