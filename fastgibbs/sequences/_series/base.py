"""The base of the HMMs of measurements: how they read their data and train."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastgibbs._checks import check_choice, check_integer, check_number, is_auto, is_integer
from fastgibbs._estimator.errors import CannotResume
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.model import labels_of
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._inference.chains import MOST_BLOCKS, Chains, States, buffer_bytes
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.intervals import Interval, ends_of, tail_of
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._kernels import hmm
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step, read_seed
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.labels import read_labels
from fastgibbs.data.sequence_input import read_lengths
from fastgibbs.data.series import Series, Steps, read_series
from fastgibbs.sequences._series.emissions import Emissions
from fastgibbs.sequences._series.methods import Gibbs
from fastgibbs.sequences._series.problem import Problem
from fastgibbs.sequences._series.setup import SeriesData, SeriesSetup
from fastgibbs.sequences._series.transitions import Rules
from fastgibbs.sequences._shared.answers import MarkovModel, count_states
from fastgibbs.sequences._shared.problem import MAX_STATES
from fastgibbs.sequences._shared.tags import Tags

# "auto" for EM is all but maximum likelihood, yet rules nothing out. The others have Jeffreys's prior.
EM_TRANSITION_PRIOR, TRANSITION_PRIOR = 0.001, 0.5
USUAL_STATES = 2


class Forecast(NamedTuple):
    """For each sequence, the next step: a mixture of the states' distributions."""

    states: Floats  # (sequences, states) the mixture's weights
    mean: Floats  # (sequences, features)
    covariance: Floats  # (sequences, features, features)

    @classmethod
    def of(cls, states: Floats, means: Floats, covariances: Floats) -> "Forecast":
        """From each state's mean and covariance."""
        mean = np.einsum("sk,kd->sd", states, means)
        gaps = means - mean[:, None]
        return cls(
            states,
            mean,
            np.einsum("sk,kde->sde", states, covariances) + np.einsum("sk,skd,ske->sde", states, gaps, gaps),
        )


@dataclass(frozen=True)
class Draws:
    """Made by a model's `posterior`."""

    samples: Arrays  # by a fitted table's name: samples x its shape

    def interval(self, name: str, *, level: float = 0.9) -> Interval:
        """For a fitted table, such as "transmat_". Each of the three arrays has the table's shape."""
        draws = self.samples[check_choice("name", name, self.samples)]
        return Interval(draws.mean(axis=0), *ends_of(draws, tail_of(level)))


@dataclass(frozen=True)
class SeriesDecoder:
    tags: Tags
    emissions: Emissions
    tables: Arrays
    workers: Workers

    def scores(self, sequences: Series, labels: NDArray[np.int32] | None = None) -> Floats:
        return self._chains(sequences, labels, 0).log_weights()

    def marginals(self, sequences: Series) -> Floats:
        return self._chains(sequences, None, 8 * self.tags.n_states).marginals()

    def decode(self, sequences: Series, decoding: str, labels: NDArray[np.int32] | None = None) -> States:
        chains = self._chains(sequences, labels, 10)
        return chains.best_path()[0] if decoding == "viterbi" else chains.likeliest_states()

    def _chains(self, series: Series, labels: NDArray[np.int32] | None, answer_bytes: int) -> Chains:
        n_states, n_steps = self.tags.n_states, len(series.values)
        n_bytes = n_steps * (answer_bytes + self.emissions.step_bytes(series.values))
        n_bytes += buffer_bytes(series.offsets, n_states, self.workers.n_threads)
        check_memory(
            n_bytes,
            f"A table of {n_steps:,} steps by {n_states:,} states",
            "Pass fewer or shorter sequences.",
        )
        with one_blas_thread():
            return Problem(
                self.emissions, series.values, series.offsets, labels, n_states, self.workers
            ).chains(self.tables)


@dataclass(eq=False, repr=False)
class SeriesHMM(MarkovModel[SeriesSetup, SeriesData]):
    """A subclass supplies its emissions. `GaussianHMM` describes the parameters."""

    n_components: int | None = None
    _: KW_ONLY
    inference: str = "em"
    transitions: ArrayLike | str | None = None
    start: ArrayLike | None = None
    transition_prior: ArrayLike | str = "auto"
    emission_prior: float = 0.01
    max_iter: int | str = "auto"
    tol: float = 1e-8
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _setup_type: ClassVar[type[SeriesSetup]]

    def fit(self, X: object, y: object = None, *, lengths: ArrayLike | None = None) -> Self:
        """Learns the states of `X`. `y` may give some or all steps' states, with None or NaN where unknown.

        Ctrl-C stops at the end of the pass, leaves the model as trained so far, and raises.
        """
        return self._learn(X, y, lengths=lengths)

    def fit_predict(self, X: object, y: object = None, *, lengths: ArrayLike | None = None) -> list[Any]:
        """Fits, and gives each sequence's most probable path. The states in `y` are kept."""
        with self._learnt_job(X, y, None, lengths=lengths) as job:
            tagger, series = self._tagger(job.workers), job.data.series
            return series.split(tagger.tags.name(tagger.decode(series, "viterbi", job.data.labels)))

    def fit_transform(self, X: object, y: object = None, *, lengths: ArrayLike | None = None) -> list[Floats]:
        """The same as `fit(X, y).transform(X)`."""
        with self._learnt_job(X, y, None, lengths=lengths) as job:
            return job.data.series.split(self._tagger(job.workers).marginals(job.data.series))

    def sample(self, lengths: ArrayLike = 1, random_state: object = None) -> tuple[Any, Any]:
        """Draws new data from the model, and returns `(values, states)`.

        A number gives one sequence of that length, and a list of numbers gives a list of sequences.
        `random_state` defaults to the model's.
        """
        tables, setup = self._tables(), self._fit.setup
        offsets = running_sum(read_lengths([lengths] if is_integer(lengths) else lengths))
        n_bytes = 32.0 * offsets[-1] * (setup.emissions.n_features + 1) + 300 * len(offsets)
        check_memory(n_bytes, f"A sample of {offsets[-1]:,} steps", "Draw fewer at a time.")
        step = Step(read_seed(self.random_state if random_state is None else random_state), 0, 0)
        (states, unused), one_symbol = np.empty((2, offsets[-1]), np.int32), np.ones((setup.tags.n_states, 1))
        hmm.generate(
            offsets, tables["transition"].cumsum(axis=1)[None], one_symbol, step.key("states"), states, unused
        )
        with one_blas_thread():
            values = setup.emissions.generate(
                tables, states.astype(np.uint16), np.random.default_rng(step.key("values"))
            )
        drawn, names = Steps(*Steps.fields_for(offsets)), setup.tags.name(states)
        return (values, names) if is_integer(lengths) else (drawn.split(values), drawn.split(names))

    def sample_posterior(
        self, X: object, n_samples: int, thin: int = 1, *, y: object = None, lengths: ArrayLike | None = None
    ) -> Iterator[NDArray[np.int32]]:
        """Yields `n_samples` more paths like `assignments_`, `thin` sweeps apart. `X` and `y` are training's.

        It needs inference="uncollapsed". It continues a copy of the chain, and leaves the model unchanged.
        """
        return map(labels_of, self._sample_more(X, n_samples, thin, y=y, lengths=lengths)[1])

    def posterior(
        self,
        X: object,
        n_samples: int = 400,
        thin: int = 2,
        *,
        y: object = None,
        lengths: ArrayLike | None = None,
    ) -> Draws:
        """Draws the fitted tables from their posterior, as `sample_posterior` draws paths. The result's
        `interval(name, level=0.9)` gives credible intervals, and its `samples[name]` the draws."""
        n_samples = check_integer("n_samples", n_samples, 10)
        job, states = self._sample_more(X, n_samples, thin, "posterior", y=y, lengths=lengths)
        n_bytes = 24.0 * n_samples * sum(table.size for table in self._tables().values())
        check_memory(n_bytes, f"Keeping {n_samples:,} draws", "Lower n_samples, and raise thin instead.")
        sampler, seed = job.setup.inference.make(replace(job, workers=Workers(None))), job.schedule.seed
        assert isinstance(sampler, Gibbs)
        with one_blas_thread():
            draws = [
                job.setup.shown_tables(sampler.draw(state, Step(seed, 0, -n)))
                for n, state in enumerate(states, 1)
            ]
        return Draws({name: np.array([one[name] for one in draws]) for name in draws[0]})

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        return tags

    # What a model supplies.

    @abstractmethod
    def _emissions_for(self, series: Series, weight: float, n_states: int) -> Emissions:
        """With a prior that suits the series, and is worth `weight` steps."""

    @abstractmethod
    def _emission_tables(self) -> Arrays:
        """As the user now has them."""

    # Training.

    def _check_params(self) -> None:
        super()._check_params()
        check_number("emission_prior", self.emission_prior, 1e-6, 1e9)
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1, MAX_STATES)

    def _read_training(
        self, X: object, y: object, workers: Workers, lengths: ArrayLike | None = None
    ) -> tuple[SeriesSetup, SeriesData]:
        series, inference = read_series(X, lengths), self._inference()
        labels = read_labels(y, series)
        shaped = next((one for one in (self.transitions, self.start) if not isinstance(one, str | None)), ())
        n_states = self.n_components or (len(shaped) if hasattr(shaped, "__len__") else 0) or None  # type: ignore[arg-type]
        tags = Tags.read(n_states or (None if labels else USUAL_STATES), None, labels, series)
        emissions = self._emissions_for(series, float(self.emission_prior), tags.n_states)
        if not (series := emissions.read(series)).n_observed:
            raise ValueError(f"X has nothing to learn from: its {len(series.values):,} steps have no value.")
        self._check_fits(series, emissions, tags.n_states, workers)
        auto = EM_TRANSITION_PRIOR if inference.is_point_estimate else TRANSITION_PRIOR
        prior = auto if is_auto(self.transition_prior) else self.transition_prior
        rules = Rules.read(self.transitions, self.start, prior, tags.n_states, inference.is_point_estimate)
        states = tags.states_of(labels, series)
        setup = self._setup_type(
            self._inference_name(),
            tags,
            rules,
            emissions,
            series.names,
            len(series.values),
            series.fingerprint(states),
        )
        return setup, SeriesData(series, states)

    def _read_again(
        self, X: object, workers: Workers, y: object = None, lengths: ArrayLike | None = None
    ) -> tuple[SeriesSetup, SeriesData]:
        if self._has_set_tables():
            raise ValueError(
                "The chain knows nothing of the tables that you have set. Fit with warm_start=True first."
            )
        setup, series = self._fit.setup, self._read_new(X, lengths)
        states = setup.tags.states_of(read_labels(y, series), series)
        return replace(setup, n_steps=len(series.values), fingerprint=series.fingerprint(states)), SeriesData(
            series, states
        )

    def _check_fits(self, series: Series, emissions: Emissions, n_states: int, workers: Workers) -> None:
        (n_steps, n_features), offsets = series.values.shape, series.offsets
        n_cells = n_states * (n_states + emissions.state_cells)
        of_start = 56 * emissions.n_coordinates + 68
        memory = n_steps * (of_start + emissions.step_bytes(series.values)) + 8 * (MOST_BLOCKS + 20) * n_cells
        needs = Needs(
            memory + buffer_bytes(offsets, n_states, workers.n_threads), 0, 16 * n_cells + 4 * n_steps
        )
        job = f"An HMM with {n_states:,} states, of {n_steps:,} steps and {n_features:,} features,"
        self._check_needs(needs, None, job, "Use fewer states or features, or cut long sequences up.")

    def _resuming(self, job: Job[SeriesSetup, SeriesData]) -> Job[SeriesSetup, SeriesData]:
        """Every method can start from tables alone, so set tables can be trained on other data too."""
        if not self._has_set_tables():
            return super()._resuming(job)
        ours, theirs = (
            (one.tags.n_states, one.emissions.layout, one.names) for one in (self._fit.setup, job.setup)
        )
        if ours[:2] != theirs[:2] or (ours[2] and theirs[2] and ours[2] != theirs[2]):
            raise CannotResume(
                "would train from the tables that were set on the model, and so needs the same features "
                "and n_components"
            )
        return replace(job, data=replace(job.data, start_tables=self._tables()))

    # The fitted tables.

    def _tagger(self, workers: Workers) -> SeriesDecoder:
        tables = self._tables()
        return SeriesDecoder(self._fit.setup.tags, self._fit.setup.emissions, tables, workers)

    def _read_new(self, X: object, lengths: ArrayLike | None) -> Series:
        self._check_fitted()
        setup = self._fit.setup
        return setup.emissions.read(read_series(X, lengths, setup.emissions.n_features, setup.names))

    def _tables(self) -> Arrays:
        return {
            "transition": np.vstack([self._table("transmat_"), self._table("startprob_")]),
            **self._emission_tables(),
        }

    def _settable(self) -> dict[str, Check]:
        return {"startprob_": read_distributions, "transmat_": read_distributions}

    def _columns_of(self, sequences: Series) -> dict[str, Any]:
        names = self._fit.setup.names or [f"feature {number}" for number in range(sequences.values.shape[1])]
        return dict(zip(names, sequences.values.T, strict=False))

    def _n_parameters(self) -> int:
        setup = self._fit.setup
        return setup.rules.n_parameters + setup.emissions.n_parameters(setup.tags.n_states)


def stand_in(name: str, table: Any, startprob: Any) -> tuple[Floats, Floats]:
    """For `from_tables`: data with as many features as the table has, and that as states x features."""
    n_states, array = count_states(startprob), np.asarray(table)
    if array.ndim not in (1, 2) or len(array) != n_states or not array.size:
        raise ValueError(
            f"{name} must have a row for each of the {n_states} states; got shape {array.shape}."
        )
    array = array.reshape(n_states, -1)
    return np.arange(2.0)[:, None].repeat(array.shape[1], axis=1), array
