"""The Bayesian hidden Markov model."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgibbs._checks import INT32_MAX, check_choice, check_flag, check_stored, is_auto
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.model import labels_of
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.online import Online
from fastgibbs._inference.passes import StochasticEM, Uncollapsed, Variational, Viterbi
from fastgibbs._training.loop import Method
from fastgibbs._training.run import Arrays, Chain, Run
from fastgibbs._training.schedule import Schedule, auto_thin
from fastgibbs._training.workers import Workers
from fastgibbs.data.alphabet import Alphabet
from fastgibbs.data.labels import read_labels
from fastgibbs.data.sequences import Observations, Symbol
from fastgibbs.sequences._shared.answers import count_states
from fastgibbs.sequences._shared.base import HiddenMarkovModel
from fastgibbs.sequences._shared.problem import TABLES, as_attribute, read_priors, scalings
from fastgibbs.sequences._shared.setup import HMMData, HMMInference, HMMOptions, HMMSetup
from fastgibbs.sequences._shared.tags import Tags
from fastgibbs.sequences._shared.training import LatticeProblem, make_problem
from fastgibbs.sequences.hmm.collapsed import TokenSampler, TypeSampler
from fastgibbs.sequences.hmm.defaults import best_options
from fastgibbs.sequences.hmm.em import BaumWelch

MOST_COUNTS = float(INT32_MAX) ** 2  # in a cell, after any number of calls of partial_fit

BayesianJob = Job["BayesianSetup", HMMData]
MethodType = Callable[[LatticeProblem], Method[Any]]


def _inference(like: str, method: MethodType, **fields: object) -> HMMInference:
    """An entry of the table, with the fields that the name `like` implies in every model."""
    return HMMInference.named(like, partial(_make, method), max_iter=300, has_trials=True, **fields)


def _make(method: MethodType, job: BayesianJob) -> Method[Any]:
    return method(make_problem(job))


def _make_online(job: BayesianJob) -> Online:
    options, problem = job.setup.options, make_problem(job)
    return Online(problem, int(options.batch_size), float(options.learning_decay), job.setup.n_steps)


_WITH_PATH = {"bytes_per_token": 80, "bytes_per_cell": 44}

# "viterbi" is too greedy to leave a random start, and "online" too slow. So both start from word classes even
# where there are few words.
INFERENCES = {
    "collapsed": _inference("collapsed", TokenSampler, bytes_per_token=80, bytes_per_cell=32),
    "uncollapsed": _inference("uncollapsed", Uncollapsed, **_WITH_PATH),
    "type": _inference("collapsed", TypeSampler, has_word_classes=True, bytes_per_cell=32),
    "em": _inference("em", BaumWelch),
    "viterbi": _inference("viterbi", Viterbi, decoding="viterbi", words_for_each_class=1, **_WITH_PATH),
    "stochastic_em": _inference("stochastic_em", StochasticEM, **_WITH_PATH),
    "online": HMMInference.named(
        "online", _make_online, max_iter=300, has_trials=True, words_for_each_class=1
    ),
    "variational": _inference("variational", Variational),
}


@dataclass(frozen=True, eq=False)
class BayesianSetup(HMMSetup):
    """A chain's state has the scales of both priors, and either a path or expected counts."""

    inferences: ClassVar[Mapping[str, HMMInference]] = INFERENCES

    @property
    def n_steps(self) -> int:
        """The observed and the missing tokens, over all calls of partial_fit."""
        return int(self.word_counts.sum()) + self.n_missing

    def fixed_given_data(self) -> dict[str, object]:
        return self.tags.fixed_params(self.labelled_states)

    def check_chain(self, chain: Chain) -> None:
        state, has_path, last_state = chain.state, self.inference.keeps_assignments, self.n_states - 1
        if has_path:
            check_stored("assignments_", state["assignments"], np.int32, (self.n_tokens,), 0, last_state)
        if self.inference.is_online:
            check_stored("the number of updates", state["n_updates"], np.int64, (1,), 0, 2**62)
        by_table = scalings(self.priors, self.n_states, self.learns_priors)
        for (name, scaling), shape in zip(by_table.items(), self.table_shapes, strict=True):
            scales, bounds = state[f"{name}_scales"], (scaling.lowest, scaling.highest)
            check_stored(f"the {name} prior", scales, np.float64, scaling.rates.shape, *bounds)
            check_stored(f"the {name} table", chain.estimates[name], np.float64, shape, 0, 1 + 1e-6)
            if not has_path:
                check_stored(f"the {name} counts", state[f"{name}_counts"], np.float64, shape, 0, MOST_COUNTS)

    def grown_run(self, run: Run, earlier: Self) -> Run:
        """An online run whose counts stand for all tokens so far, and have rows for the new words."""
        chain, growth = run.leader, self.n_steps / earlier.n_steps
        state = chain.state | {f"{name}_counts": chain.state[f"{name}_counts"] * growth for name in TABLES}
        new_rows = self.columns.count - earlier.columns.count
        state["emission_counts"] = np.pad(state["emission_counts"], ((0, new_rows), (0, 0)))
        return Run(run.schedule, replace(chain, state=state, estimates={}), None, 0)

    def tables(self, estimates: Arrays) -> tuple[Floats, Floats]:
        transitions, emissions = super().tables(estimates)
        if not self.inference.has_word_classes:
            return transitions, emissions
        # The estimate is each word's share of the sweeps in each class, and the word goes to the largest.
        classes, emissions = emissions.argmax(axis=1), np.zeros(emissions.shape)
        emissions[np.arange(len(classes)), classes] = self.word_counts
        # A class with no word needs a row that sums to 1, but nothing may lead there.
        is_used = emissions.any(axis=0)
        emissions[:, ~is_used] = (self.word_counts > 0)[:, None]
        transitions = np.maximum(transitions, 1e-300) * is_used
        return transitions / transitions.sum(axis=1, keepdims=True), emissions / emissions.sum(axis=0)

    def attributes(self, chain: Chain) -> dict[str, object]:
        scales = chain.state["emission_scales"]
        scales = scales[:, None] if len(scales) > 1 else scales[0]
        return super().attributes(chain) | {
            "inference_": self.inference_name,
            "transition_prior_": as_attribute(self.priors[0] * chain.state["transition_scales"][0]),
            "emission_prior_": as_attribute(self.priors[1] * scales),
        }


@dataclass(eq=False, repr=False)
class BayesianHMM(HiddenMarkovModel[BayesianSetup]):
    """A hidden Markov model of symbols with Dirichlet priors, by sampling, mean field or EM.

        pi_j ~ Dirichlet(transition_prior)   for the start and each state j; in order 2, for each pair of them
        phi_k ~ Dirichlet(emission_prior)    for each state k
        z_t ~ Categorical(pi_(z_(t-1)))      the state of token t
        w_t ~ Categorical(phi_(z_t))         its symbol

    `X` holds a list of string tokens, or of integers from 0, for each sequence. It may also be one flat
    array or column, cut up by `lengths=`. None, NaN and masked values are missing observations, which keep
    their places and get states. Results always have an entry for each sequence.

    Parameters
    ----------
    n_components : int, default=None
        The number of states, at most 4,096. None takes it from `tag_dictionary` or `y`, or else is 10.
    alphabet : int or list, default=None
        All symbols that can occur: the number of integers, which count from 0, or a list of strings or
        integers. They are the columns of `emissionprob_`, in that order, and any other symbol is refused.
        None takes the columns from `X`, and keeps a little probability for every other symbol.
    order : {1, 2}, default=1
        How many earlier states a state depends on.
    inference : str, default="auto"
        The exact samplers are "collapsed", token by token; "uncollapsed", a sequence at a time; and "type",
        with one state for each word, which is the most accurate for parts of speech. The point estimates are
        "em", "viterbi", "stochastic_em" and "online". "variational" is mean field. "auto" takes "type" for
        natural text with no dictionary or labels, and "collapsed" for all else.
    tag_dictionary : dict, default=None
        `{word: tags}`. Its tags, sorted, are the states. A word that it leaves out may have any of them.
    features : bool or "auto", default="auto"
        Use a word's shape and endings as evidence: in "type", in a start from types, and for unseen words.
        "auto" does so for natural text.
    transition_prior : float or array, default=0.1
        The Dirichlet parameter of each next state, broadcast to (n_components, n_components). Only its
        scale is learnt. Point estimates add the priors to the counts, and 0 gives maximum likelihood.
    emission_prior : float or array, default=0.01
        The Dirichlet parameter of each word, broadcast to (n_components, n_words). If it is learnt, a number
        is the start for a value for each state, and an array keeps its proportions.
    prior_update : {"auto", "optimize", "sample", "fixed"}, default="auto"
        Optimise the priors during burn-in, sample them throughout (exact samplers only), or keep them as
        given. "auto" optimises them for the exact samplers, and fixes them for the others.
    init : {"auto", "types", "random"}, default="auto"
        Start from a quick clustering of the words, or at random. For a small alphabet, "auto" takes the best
        of many short runs of EM. Otherwise it takes types, given ten words or more for each state (one for
        "viterbi" and "online"). It starts at random if `tag_dictionary` or `y` narrows most tokens down.
    max_iter : int, default=300
        Sweeps or passes in all, burn-in and earlier warm-started fits included.
    tol : float, default=1e-6
        An optimiser stops when a pass changes the objective by less than this share of it. 0 runs all
        passes. Samplers ignore it.
    burn_in : int or "auto", default="auto"
        Sweeps before averaging begins. The temperature moves and the priors are optimised during them.
        "auto" is half of `max_iter`, or all but one when cooling below 1.
    thin : int or "auto", default="auto"
        Average every `thin`-th sweep after burn-in. "auto" is from 1 to 10, by the cost of averaging.
    temperature : float or (float, float), default=1.0
        A pair moves geometrically from start to end during burn-in. It anneals the samplers and EM.
    batch_size : int, default=128
        Sequences in each minibatch of "online".
    learning_decay : float, default=0.7
        From 0.5 to 1. Minibatch t of "online" has the step size (t + 2) ** -learning_decay.
    n_init : int, default=1
        Restarts. The one with the highest score on `X_val`, or else the highest objective, is kept.
    n_blocks : int or "auto", default="auto"
        How many runs the sequences are cut into, for a cluster or the disk. "collapsed", "type" and "online"
        ignore it.
    n_jobs : int, default=None
        Threads: None is one and -1 is all. It never changes a result. "collapsed" sweeps on one, and "type"
        on up to four.
    warm_start : bool, default=False
        Go on from the last fit, or else from `checkpoint`, up to `max_iter`, given the same data. If
        you have set the tables, train from those instead, for all of `max_iter`.
    checkpoint : path, default=None
        Where to save the model from time to time as it trains, and when it stops.
    random_state : int, RandomState or Generator, default=None
    verbose : bool or int, default=False
        Show a progress bar.
    callbacks : list of callables, default=None
        Each is called as `callback(model, iteration)` after every sweep, and returns true to stop.

    Attributes
    ----------
    startprob_ : array of shape (n_components,)
    transmat_ : array of shape (n_components, n_components)
        In order 2 it is (n_components + 1, n_components + 1, n_components), and the index n_components
        stands for the start.
    emissionprob_ : array of shape (n_components, n_words)
        You may set any of these three tables, with rows that sum to 1.
    inference_ : str
        The method that was used.
    states_ : list
        Each state's tag, or else its number.
    assignments_ : array of shape (n_tokens,)
        Each token's state number in the last sweep, for the samplers and "viterbi".
    transition_prior_, emission_prior_ : float or array
        In the shape given; (n_components, 1) for an emission prior learnt from a number.
    vocabulary_ : dict or None
        Token to column; None where integers are their own columns.
    n_iter_ : int
    history_ : dict of arrays
        `iteration`, `objective`, `transition_prior_mean` and `emission_prior_mean`.
    """

    n_components: int | None = None
    _: KW_ONLY
    order: int = 1
    inference: str = "auto"
    tag_dictionary: Mapping[Any, Collection[Symbol]] | None = None
    features: bool | str = "auto"
    transition_prior: ArrayLike = 0.1
    emission_prior: ArrayLike = 0.01
    prior_update: str = "auto"
    init: str = "auto"
    max_iter: int | str = "auto"
    tol: float = 1e-6
    burn_in: int | str = "auto"
    thin: int | str = "auto"
    temperature: float | tuple[float, float] = 1.0
    batch_size: int = 128
    learning_decay: float = 0.7
    n_blocks: int | str = "auto"

    _name_in_file, _setup_type = "BayesianHMM", BayesianSetup

    @classmethod
    def from_tables(
        cls, startprob: ArrayLike, transmat: ArrayLike, emissionprob: ArrayLike, **params: Any
    ) -> Self:
        """A model with known tables, which can decode, score and sample without a fit.

        `emissionprob` is states x symbols. The symbols count from 0, unless `alphabet` names them. In order
        1, zeros are exact, and a sequence that they rule out is an error. With `warm_start=True`, `fit`
        trains from the tables.
        """
        n_states, shape = count_states(startprob), np.shape(emissionprob)
        if len(shape) != 2 or shape[0] != n_states:
            raise ValueError(
                f"emissionprob must have a row for each of the {n_states} states; got shape {shape}."
            )
        model = cls(
            **{"n_components": n_states, "alphabet": shape[1], "order": max(np.ndim(transmat) - 1, 1)}
            | params
        )
        symbols = list(Alphabet._declared(model.alphabet).symbols)
        quick = {
            "inference": "em",
            "init": "random",
            "prior_update": "fixed",
            "features": False,
            "n_blocks": 1,
        }
        model._take_tables(
            [symbols * 2],
            quick,
            {"startprob_": startprob, "transmat_": transmat, "emissionprob_": emissionprob},
        )
        model._fit = replace(model._fit, setup=replace(model._fit.setup, is_from_tables=True))
        return model

    def partial_fit(self, X: object, y: object = None, *, lengths: ArrayLike | None = None) -> Self:
        """One pass of online EM over more sequences, which may have new words. It needs inference="online".

        The first call fixes the states, any `alphabet`, the priors and the schedule.
        """
        return self._learn_more(X, y, lengths=lengths)

    def sample_posterior(
        self, X: object, n_samples: int, thin: int = 1, *, lengths: ArrayLike | None = None
    ) -> Iterator[NDArray[np.int32]]:
        """Yields `n_samples` more states like `assignments_`, `thin` sweeps apart. `X` is the training data.

        It continues a copy of an exact sampler's chain, at temperature 1, and leaves the model unchanged.
        If you have set the tables, the states are drawn given those, each independently of the last.
        """
        return map(labels_of, self._sample_more(X, n_samples, thin, lengths=lengths)[1])

    def _check_params(self) -> None:
        super()._check_params()
        self._options(HMMOptions("collapsed"))

    def _inference_name(self) -> str:
        """Both methods that "auto" may choose allow the same parameters."""
        name = check_choice("inference", self.inference, ("auto", *INFERENCES))
        return "collapsed" if name == "auto" else name

    def _options(self, auto: HMMOptions) -> HMMOptions:
        """The parameters, with the inference and the features of `auto` where those are left open."""
        given = {field.name: getattr(self, field.name) for field in fields(HMMOptions)}
        if not is_auto(self.features):
            check_flag("features", self.features, "'auto'")
        chosen = {name: getattr(auto, name) for name in ("inference", "features") if is_auto(given[name])}
        return HMMOptions(**given | chosen)

    def _resuming(self, job: BayesianJob) -> BayesianJob:
        """A warm start keeps what "auto" chose. Tables that were set may let states share a word, which word
        classes would undo."""
        auto = self._fit.setup.options
        if auto.inference != "type" or self._has_set_tables():
            auto = replace(auto, inference="collapsed")
        if self._has_set_tables():  # the data may be other
            auto = replace(auto, features=job.setup.options.features)
        return super()._resuming(replace(job, setup=replace(job.setup, options=self._options(auto))))

    def _saved_params(self) -> dict[str, object]:
        """A tag dictionary is sorted, as it is often filled in the order of a text."""
        params = super()._saved_params()
        if isinstance(self.tag_dictionary, Mapping):
            entries = sorted(self.tag_dictionary.items(), key=lambda entry: str(entry[0]))
            params["tag_dictionary"] = dict(entries)
        return params

    def _plan(self, setup: BayesianSetup) -> Schedule:
        n_cells = sum(n_rows * n_states for n_rows, n_states in setup.table_shapes)
        return self._schedule(
            setup, auto_blocks=setup.auto_blocks, auto_thin=auto_thin(setup.n_tokens, n_cells)
        )

    def _read_setup(
        self, sequences: Observations, y: object, workers: Workers, earlier: BayesianSetup | None = None
    ) -> tuple[BayesianSetup, HMMData]:
        """An `earlier` setup overrules the parameters."""
        labels = read_labels(y, sequences)
        columns = Alphabet.of(self.alphabet, sequences, earlier.columns if earlier else None)
        tags = (
            earlier.tags if earlier else Tags.read(self.n_components, self.tag_dictionary, labels, sequences)
        )
        is_guided = labels is not None or self.tag_dictionary is not None
        options = (
            earlier.options
            if earlier
            else self._options(best_options(sequences, columns, tags.n_states, is_guided))
        )
        if options.features and not columns.tokens:
            raise ValueError("features=True reads the words' spelling, so X must hold strings, not integers.")
        self._check_fits(options, tags.n_states, columns.count, sequences, workers)

        learns_priors = earlier.learns_priors if earlier else self._prior_update() != "fixed"
        transition, emission = earlier.priors if earlier else (self.transition_prior, self.emission_prior)
        may_be_zero = self._inference().is_point_estimate and not learns_priors
        priors = read_priors(transition, emission, tags.n_states, columns.count, may_be_zero)
        return BayesianSetup.of(
            sequences, labels, columns, tags, options=options, priors=priors, learns_priors=learns_priors
        )

    def _read_more(
        self, X: object, y: object, workers: Workers, lengths: ArrayLike | None = None
    ) -> tuple[BayesianSetup, HMMData] | None:
        earlier, sequences = self._fit.setup, self._read_new(X, lengths)
        if not len(sequences.ids):
            return None
        setup, data = self._read_setup(sequences, y, workers, earlier)
        setup.word_counts[: earlier.columns.count] += earlier.word_counts
        n_missing = earlier.n_missing + setup.n_missing
        return replace(setup, n_missing=n_missing, expects_columns=earlier.expects_columns), data

    def _state_from_tables(self, data: HMMData | None) -> tuple[BayesianSetup, Arrays]:
        """For `partial_fit`. The tables give each multinomial's running counts their proportions."""
        setup, state = self._fit.setup, dict(self._fit.shown.state)
        (transitions, emissions), allowed = self._parameters(), setup.tags.masks[setup.word_sets]
        for name, table, axis in zip(TABLES, (transitions, emissions * allowed), (1, 0), strict=True):
            totals = np.maximum(state[f"{name}_counts"].sum(axis, keepdims=True), 1)
            state[f"{name}_counts"] = np.ascontiguousarray(table * totals)
        return setup, state
