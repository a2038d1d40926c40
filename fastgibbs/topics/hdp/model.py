"""A topic model that finds its number of topics."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, astuple, dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastgibbs._checks import warn
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference import dirichlet_process
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import FREE, Process, Sticks
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Schedule
from fastgibbs.data.documents import TrainingDocuments
from fastgibbs.data.side import Side
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS, auto_blocks
from fastgibbs.topics._shared.base import TopicModel
from fastgibbs.topics._shared.memory import Workload, plus, sweep_needs
from fastgibbs.topics._shared.posterior import posterior, sample_posterior
from fastgibbs.topics._shared.setup import Data, TopicInference, TopicSetup, check_scales
from fastgibbs.topics.hdp.sampler import CollapsedHDP, sum_shapes

USUAL_TOPICS = 200  # to choose the blocks by, before the number is known


def _make_sampler(job: Job["HDPSetup", Data]) -> CollapsedHDP:
    return CollapsedHDP(job.setup.process, job.setup.sampler_input(job))


def _needs(work: Workload) -> Needs:
    """It keeps sums beside the estimates, and makes its tables anew as they grow."""
    needs = sweep_needs(replace(work, n_copies=work.n_copies + 1))
    return plus(needs, needs.movable / 2)


@dataclass(frozen=True, eq=False)
class HDPSetup(TopicSetup):
    """`n_topics` is that of the chain that is shown, which reads like LDA's."""

    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": TopicInference.sweep(_make_sampler, needs=_needs, inflates=False, burn_in_share=5 / 12)
    }
    has_later_topics, word_prior_params = True, "topic_word_prior"

    process: Process = field(default_factory=Process)

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        check_shared_prior(setup.word_prior)
        return replace(setup, process=Process(**tree["process"]).checked(MAX_TOPICS))

    def check_chain(self, chain: Chain) -> None:
        state, shapes = chain.state, sum_shapes(self.n_documents, self.columns.count)
        Sticks.check(state, self.n_tokens, self.process.max_components)
        dirichlet_process.check_concentrations(state["doc_concentration"], 1)
        check_scales("topic_word", state, self.scalings()[1])
        if "ids" in chain.estimates:
            dirichlet_process.check_sums(chain.estimates, state, shapes)

    def kept_params(self) -> dict[str, object]:
        names = "n_components", "max_components", "concentration", "doc_concentration"
        return super().kept_params() | dict(zip(names, astuple(self.process), strict=True))

    def warn_after_training(self, chain: Chain, schedule: Schedule) -> None:
        dirichlet_process.warn_if_refused(chain.state, self.process, "topics")

    def shown(self, chain: Chain) -> tuple[Self, Chain]:
        """With the topics in use alone, and estimates in place of sums."""
        sums = chain.estimates
        order, n_sweeps = dirichlet_process.by_size(sums, "doc_topic")
        state = dirichlet_process.renumbered(chain.state, order)
        doc_topic, topic_word, weights = (
            sums[name].take(order, axis=-1) / n_sweeps for name in ("doc_topic", "topic_word", "weights")
        )
        doc_topic += state["doc_concentration"] * weights
        doc_topic /= doc_topic.sum(axis=1, keepdims=True)
        topic_word += np.reshape(self.word_prior * state["topic_word_scales"], (-1, 1))
        topic_word /= (sizes := topic_word.sum(axis=0))
        means = {"doc_topic": doc_topic, "topic_word": topic_word, "topic_sizes": sizes, "weights": weights}
        first = chain.first and chain.first | {"shown_ids": sums["ids"][order]}
        return replace(self, n_topics=len(order)), replace(chain, state=state, estimates=means, first=first)

    def priors(self, state: Arrays) -> tuple[Floats, Floats]:
        ids, doc_prior = state["ids"], np.zeros(self.n_topics)
        is_shown = (ids >= 0) & (ids < self.n_topics)
        doc_prior[ids[is_shown]] = state["doc_concentration"] * state["weights"][is_shown]
        rest = max(state["doc_concentration"][0] - doc_prior.sum(), 0)
        return np.append(doc_prior, rest), self.word_prior * state["topic_word_scales"][0]

    def attributes(self, chain: Chain) -> dict[str, object]:
        weights, doc_concentration = chain.estimates["weights"], float(chain.state["doc_concentration"][0])
        return super().attributes(chain) | {
            "n_components_": self.n_topics,
            "weights_": weights / weights.sum(),
            "doc_topic_prior_": np.maximum(doc_concentration * weights, 1e-16),
            "concentration_": float(chain.state["concentration"][0]),
            "doc_concentration_": doc_concentration,
        }


def check_shared_prior(prior: Floats) -> None:
    if prior.ndim > 1:
        raise ValueError("topic_word_prior must be a number, or one for each word, as all topics share it.")


@dataclass(eq=False, repr=False)
class HDP(TopicModel[HDPSetup]):
    """The hierarchical Dirichlet process (Teh et al. 2006): a topic model that finds its number of topics.

        beta ~ GEM(concentration)                 the corpus's weights for infinitely many topics
        phi_k ~ Dirichlet(topic_word_prior)       for each topic k
        theta_d ~ DP(doc_concentration, beta)     for each document d
        z_di ~ theta_d,  w_di ~ phi_(z_di)        for each of its tokens i

    It takes the same `X` as `LDA`'s samplers, and has that model's methods for new documents, `top_words`,
    quality scores and `posterior`. Its sampler is exact after burn-in, in which it starts with too many
    topics and merges those that are alike.

    Parameters
    ----------
    n_components : int, default=10
        The fewest topics to start from, unless `max_components` is less. By the corpus's size it starts from
        up to 220, so raise this only if you expect over a hundred. It finds `n_components_`.
    max_components : int, default=4096
        The most topics that the tables grow to, at most 65,000. It warns if that turns a topic away.
    concentration : float, default=0.1
        Of the corpus: more allows more small topics. It stays as given, unless prior_update="sample" makes
        it the start and the mean of an exponential hyperprior.
    doc_concentration : float, default=1.0
        Of a document, which has more topics if it is larger. It is learnt, under such a hyperprior.
    topic_word_prior : float or array of shape (n_words,), default=0.01
        The Dirichlet parameter of each word in a topic. A fixed, larger one gives fewer and broader topics.
    inference : {"collapsed"}, default="collapsed"
    prior_update : {"auto", "optimize", "sample", "fixed"}, default="auto"
        Optimise `doc_concentration` and the word prior's scale during burn-in, as "auto" does; sample those
        and `concentration` throughout, so that real text gains topics for thousands of sweeps; or keep all
        three as given.
    max_iter : int or "auto", default="auto"
        Sweeps in all. "auto" plans 600, and goes on until the fit has converged.
    burn_in : int or "auto", default="auto"
        Every sweep after these is averaged. "auto" is five twelfths of the run.
    tol, n_init, n_blocks, n_jobs, warm_start, checkpoint, random_state, verbose, callbacks
        As for `LDA`.

    Attributes
    ----------
    n_components_ : int
        The topics in use in the last sweep. They are numbered by size, the largest first.
    topic_word_ : array of shape (n_components_, n_words)
    doc_topic_ : array of shape (n_documents, n_components_)
        From each topic's counts, averaged over the sweeps after burn-in that it has lived through.
    weights_ : array of shape (n_components_,)
        The mixture of an empty document.
    concentration_, doc_concentration_ : float
    history_ : dict of arrays
        `iteration`, `objective`, `n_components`, both concentrations and `topic_word_prior_mean`.
    components_, assignments_, doc_topic_prior_, topic_word_prior_, vocabulary_, tokenizer_, n_iter_
        As for `LDA`. In `sample_posterior`, a topic that is born later has a new number.
    """

    n_components: int = 10
    _: KW_ONLY
    max_components: int = 4096
    concentration: float = 0.1
    doc_concentration: float = 1.0
    topic_word_prior: ArrayLike = 0.01
    inference: str = "collapsed"
    prior_update: str = "auto"
    max_iter: int | str = "auto"
    tol: float = 1e-4
    burn_in: int | str = "auto"
    n_blocks: int | str = "auto"

    _name_in_file, _setup_type = "HDP", HDPSetup

    sample_posterior = sample_posterior
    posterior = posterior

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        """A topic weighs as much as its tokens, and one that draws none is gone."""
        state, earlier = super()._documents_state(data, mixtures), self._fit.shown.state
        sizes = np.bincount(state["assignments"], minlength=mixtures.shape[1])
        weights = sizes * (earlier["weights"].sum() / sizes.sum())
        return state | {"weights": weights, "ids": np.where(sizes > 0, earlier["ids"], FREE)}

    def _resuming(self, job: Job[HDPSetup, Data]) -> Job[HDPSetup, Data]:
        job = super()._resuming(job)
        if job.setup.edits:
            warn("HDP's topics come and go as it trains, so their names and mergers are dropped.")
        return replace(job, setup=replace(job.setup, edits=None))

    def _process(self) -> Process:
        given = self.n_components, self.max_components, self.concentration, self.doc_concentration
        return Process(*given).checked(MAX_TOPICS, "doc_concentration")

    def _n_topics(self, side: Side) -> int:
        return self._process().n_start

    def _given_priors(self, documents: TrainingDocuments, side: Side, n_topics: int) -> tuple[object, object]:
        """The sampler scales a document prior of 1 by each topic's weight."""
        check_shared_prior(np.asarray(self.topic_word_prior, object))
        return 1.0, self.topic_word_prior

    def _complete_setup(self, setup: HDPSetup, data: Data) -> HDPSetup:
        return replace(setup, process=self._process())

    def _planned_length(self, setup: HDPSetup) -> int:
        return setup.inference.max_iter

    def _plan(self, setup: HDPSetup, **overrides: object) -> Schedule:
        n_blocks = auto_blocks(setup.n_tokens, max(setup.n_topics, USUAL_TOPICS))
        return replace(self._schedule(setup, auto_blocks=n_blocks, auto_thin=1), keeps_first=True)

    def _further_states(
        self, job: Job[HDPSetup, Data], n_samples: int, thin: int, replays: bool
    ) -> tuple[Job[HDPSetup, Data], Iterator[Arrays]]:
        """Sweeps repeat only with the topics in their old slots, so those get their numbers afterwards."""
        job, states = super()._further_states(job, n_samples, thin, replays)
        if replays and (first := self._fit.shown.first) and not self._has_set_tables():
            states = (dirichlet_process.renamed(state, first["shown_ids"]) for state in states)
        return job, states
