"""The base of a model of your own. The manual's page "Write your own model" builds one."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import joblib
import numpy as np
from sklearn.base import BaseEstimator

from fastgibbs._checks import check_choice, check_stored, warn
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.model import Model
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.passes import EM, CountSampler, PassProblem, PassState, Variational
from fastgibbs._inference.table import DenseTable
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.workers import Workers

__all__ = ["TableModel"]

# Each block of items makes its own counts, so more blocks feed more threads but take more memory.
ITEMS_IN_BLOCK, MOST_BLOCKS = 2000, 16
LEAST_PRIOR, GREATEST_PRIOR = 1e-10, 1e10

# The latest subclass of each name, for `load`. A notebook may define one many times.
DEFINED: dict[str, type["TableModel"]] = {}


class _Items(NamedTuple):
    model: "TableModel"
    encoded: Any  # what the model's `encode` gave


class _UsersProblem(PassProblem):
    """Calls the user's functions on fixed blocks of items, and adds their counts in the blocks' order, so
    that threads change no bit. The shared methods see each table as rows of multinomials."""

    def __init__(self, job: Job["_TableSetup", _Items]) -> None:
        (self._model, self._items), self._priors, self._workers = job.data, job.setup.priors, job.workers
        n_blocks = min(job.schedule.n_blocks, len(self._items))
        self._bounds = [len(self._items) * block // n_blocks for block in range(n_blocks + 1)]
        self._tables = {
            name: DenseTable(rows, rows > 0, np.arange(len(rows), dtype=np.int32), 1, job.workers)
            for name, rows in _as_rows(self._priors).items()
        }

    @property
    def tables(self) -> dict[str, DenseTable]:
        return self._tables

    def start_weights(self, step: Step) -> Arrays:
        """Each multinomial is drawn evenly from those that its prior allows."""
        random = np.random.default_rng(step.key("start"))
        draws = {name: random.exponential(size=one.shape) * (one > 0) for name, one in self._priors.items()}
        return {name: draw / draw.sum(axis=-1, keepdims=True) for name, draw in draws.items()}

    def start_counts(self, step: Step) -> Arrays:
        return self.expected_counts(self.start_weights(step))[0]

    def expected_counts(self, weights: Arrays) -> tuple[Arrays, float]:
        def of_block(first: int, last: int) -> tuple[Arrays, float]:
            answer = self._model.expected_counts(self._items[first:last], shaped)
            if not isinstance(answer, tuple) or len(answer) != 2 or np.size(answer[1]) != last - first:
                raise ValueError(
                    "expected_counts must return a pair: a dict of counts, and an array with a "
                    f"log-likelihood for each of the {last - first:,} items that it was given."
                )
            return answer[0], float(np.sum(answer[1]))

        shaped = self._shaped(weights)
        results = self._workers.share(of_block, self._bounds)
        log_weight = sum(log_weight for _, log_weight in results)
        if not np.isfinite(log_weight):
            raise ValueError(
                f"expected_counts gave a log-likelihood of {log_weight}. Do the priors of 0 rule out an item?"
            )
        return self._total("expected_counts", [counts for counts, _ in results]), log_weight

    def sampled_counts(self, weights: Arrays, key: int) -> Arrays:
        def of_block(first: int, last: int) -> Arrays:
            random = np.random.default_rng([key, first])
            return self._model.sampled_counts(self._items[first:last], shaped, random)

        shaped = self._shaped(weights)
        return self._total("sampled_counts", self._workers.share(of_block, self._bounds))

    def _shaped(self, weights: Arrays) -> Arrays:
        """Read-only, since all threads share them."""
        shapes = {name: prior.shape for name, prior in self._priors.items()}
        return {name: np.broadcast_to(weights[name].reshape(shape), shape) for name, shape in shapes.items()}

    def _total(self, source: str, of_blocks: list[Arrays]) -> Arrays:
        shapes, totals = {name: prior.shape for name, prior in self._priors.items()}, {}
        for counts in of_blocks:
            found = isinstance(counts, dict) and {name: np.shape(one) for name, one in counts.items()}
            if found != shapes:
                raise ValueError(
                    f"{source} must give a dict of counts with the priors' names and shapes, {shapes}; got "
                    f"{found or type(counts).__name__}."
                )
        for name, prior in self._priors.items():
            totals[name] = total = sum((counts[name] for counts in of_blocks), np.zeros(prior.shape))
            if not (np.isfinite(total) & (total >= 0)).all() or total[prior == 0].any():
                raise ValueError(
                    f"{source} must give counts that are finite and at least 0, and 0 where the prior is. "
                    f"Those of {name!r} are not."
                )
        return _as_rows(totals)


class _SampledCounts(CountSampler):
    problem: _UsersProblem

    def init(self, step: Step) -> PassState:
        self.problem.expected_counts(weights := self.problem.start_weights(step))  # refuses impossible items
        return PassState(self.problem.sampled_counts(weights, step.key("states")), self._unit_scales())


def _build(method: Any, job: Job["_TableSetup", _Items]) -> Any:
    return method(_UsersProblem(job))


_METHODS = [("em", EM, 200), ("variational", Variational, 200), ("uncollapsed", _SampledCounts, 1000)]
_FIXED_PRIORS: dict[str, Any] = {"prior_update": "fixed", "prior_updates": ("fixed",), "distributes": "never"}


@dataclass(frozen=True)
class _TableSetup(Setup):
    method: str
    facts: dict[str, Any]  # what the model's `describe` gave
    priors: Arrays
    n_items: int
    fingerprint: str

    inferences: ClassVar[dict[str, Inference]] = {
        name: Inference.named(name, partial(_build, method), max_iter=max_iter, **_FIXED_PRIORS)
        for name, method, max_iter in _METHODS
    }

    @property
    def inference_name(self) -> str:
        return self.method

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        check_choice("inference", tree["method"], cls.inferences)
        return replace(cls(**tree), priors=_read_priors(tree["priors"]))

    def attributes(self, chain: Chain) -> dict[str, Any]:
        tables = {f"{name}_": chain.estimates[name].reshape(one.shape) for name, one in self.priors.items()}
        return tables | {"facts_": self.facts}

    def identity(self) -> Identity:
        return Identity({"items": self.n_items}, self.fingerprint)

    def fixed_params(self) -> dict[str, object]:
        return {"the tables' shapes": {name: prior.shape for name, prior in self.priors.items()}}

    def kept_params(self) -> dict[str, object]:
        return {f"prior of {name}": prior for name, prior in self.priors.items()}

    def warn_after_training(self, chain: Chain, schedule: Schedule) -> None:
        values = chain.history["objective"]
        falls = np.flatnonzero(np.diff(values) < -1e-8 * np.abs(values[1:]))
        if falls.size and not schedule.is_sampler and not schedule.is_tempered:
            warn(
                f"The objective fell in pass {falls[0] + 2}, which a right expected_counts never lets it do. "
                "Check that its counts and its log-likelihoods come from the same weights."
            )

    def check_chain(self, chain: Chain) -> None:
        for name, rows in _as_rows(self.priors).items():
            check_stored(name, chain.estimates[name], np.float64, rows.shape, 0, 1 + 1e-9)
            check_stored(f"{name}'s counts", chain.state[f"{name}_counts"], np.float64, rows.shape, 0, 1e300)
            check_stored(f"{name}'s scales", chain.state[f"{name}_scales"], np.float64, (1,), 1, 1)


@dataclass_transform(eq_default=False)
@dataclass(eq=False, repr=False, kw_only=True)
class TableModel(Model[_TableSetup, _Items], BaseEstimator):
    """A model whose parameters are tables of probabilities, and whose items are independent given those.

        each row of each table ~ Dirichlet(that row of its prior)
        p(item, hidden values | tables) = the product of the tables' cells that they use

    A subclass lists its parameters as a dataclass does, and needs no decorator. It writes `priors` and
    `expected_counts`, and `sampled_counts` for the sampler. The parameters not listed here are those of
    `LDA`.

    Parameters
    ----------
    inference : {"em", "variational", "uncollapsed"}, default="em"
        EM with the priors added to the counts, mean field, or an exact Gibbs sampler.
    max_iter : int or "auto", default="auto"
        "auto" is 1,000 for the sampler, and 200 otherwise.

    Attributes
    ----------
    facts_ : dict
        What `describe` gave. Each table is an attribute too: its name, followed by an underscore.
    """

    inference: str = "em"
    max_iter: int | str = "auto"
    tol: float = 1e-6
    n_init: int = 1
    burn_in: int | str = "auto"
    thin: int | str = "auto"
    temperature: float | tuple[float, float] = 1.0

    _setup_type = _TableSetup

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(cls, eq=False, repr=False)
        cls._name_in_file = f"custom.{cls.__name__}"
        DEFINED[cls._name_in_file] = cls

    def describe(self, X: Any) -> dict[str, Any]:
        """Facts about the training data that the model keeps and saves, such as its vocabulary. They may be
        numbers, strings and arrays of numbers, and lists and dicts of those."""
        return {}

    def encode(self, X: Any, facts: dict[str, Any]) -> Any:
        """The items of `X`, as a list or an array that can be cut into blocks. By default, `X` itself."""
        return X

    @abstractmethod
    def priors(self, facts: dict[str, Any]) -> Arrays:
        """Each table's Dirichlet prior, by name. It has the table's shape, and the table sums to 1 along its
        last axis. A prior of 0 rules that cell out."""

    @abstractmethod
    def expected_counts(self, items: Any, weights: Arrays) -> tuple[Arrays, Any]:
        """How often these items are expected to use each cell of each table, and the log of each item's total
        weight over its hidden values. Use the `weights` as they come: they need not sum to 1."""

    def sampled_counts(self, items: Any, weights: Arrays, random: np.random.Generator) -> Arrays:
        """How often these items use each cell, once their hidden values have been drawn with `random` in
        proportion to their weight."""
        raise ValueError(f"inference='uncollapsed' needs a method sampled_counts in {type(self).__name__}.")

    def score(self, X: Any, y: Any = None) -> float:
        """The log-likelihood of the items of `X` under the fitted tables."""
        tables = self.tables()
        return float(np.sum(self.expected_counts(self.encode(X, self._fit.setup.facts), tables)[1]))

    def tables(self) -> Arrays:
        """The fitted tables by name, in the form of the `weights` that the counting methods get."""
        self._check_fitted()
        return {name: self._table(f"{name}_") for name in self._fit.setup.priors}

    def _read_training(self, X: Any, y: Any, workers: Workers) -> tuple[_TableSetup, _Items]:
        X = list(X) if isinstance(X, Iterator) else X
        _check_facts(facts := self.describe(X))
        if isinstance(items := self.encode(X, facts), tuple | Mapping):
            raise ValueError(
                f"The items must be a list or an array with an entry for each, not a {type(items).__name__}. "
                "Make encode join any parallel arrays, with np.stack or list(zip(...))."
            )
        if not len(items):
            raise ValueError("X has no items to learn from.")
        priors = _read_priors(self.priors(facts))
        n_bytes = sum(prior.nbytes for prior in priors.values())
        needs = Needs((10 + _n_blocks(len(items))) * n_bytes, saved=3 * n_bytes)
        self._check_needs(needs, None, f"Training {type(self).__name__}", "Make its tables smaller.")
        setup = _TableSetup(self._inference_name(), facts, priors, len(items), joblib.hash(items, "sha1"))
        return setup, _Items(self, items)

    def _plan(self, setup: _TableSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=_n_blocks(setup.n_items), auto_thin=1)

    def _settable(self) -> dict[str, Check]:
        return {f"{name}_": read_distributions for name in self._fit.setup.priors}

    def _state_from_tables(self, data: _Items | None) -> tuple[_TableSetup, Arrays]:
        assert data is not None
        setup, schedule = self._fit.setup, self._fit.run.schedule
        with Workers(self.n_jobs) as workers:
            problem = _UsersProblem(Job(setup, data, schedule, workers))
            if setup.inference.is_sampler:
                counts = problem.sampled_counts(self.tables(), schedule.step(0, 0).key("states"))
            else:
                counts = problem.expected_counts(self.tables())[0]
        return setup, self._fit.shown.state | {f"{name}_counts": rows for name, rows in counts.items()}


def _check_facts(value: object) -> None:
    """Refuses before training what a model file would not give back as it is."""
    if isinstance(value, Mapping | list | tuple | set):
        for part in value.items() if isinstance(value, Mapping) else value:
            _check_facts(part)
    elif not isinstance(value, str | None) and not (
        isinstance(value, np.ndarray | np.generic | int | float) and np.asarray(value).dtype.kind in "biuf"
    ):
        raise ValueError(
            f"describe gave {value!r:.60}, which a model file cannot hold. Give numbers, strings, arrays of "
            "numbers, and lists and dicts of those: .tolist() makes a list of an array of strings."
        )


def _n_blocks(n_items: int) -> int:
    return min(-(-n_items // ITEMS_IN_BLOCK), MOST_BLOCKS)


def _as_rows(tables: Arrays) -> Arrays:
    return {name: table.reshape(-1, table.shape[-1]) for name, table in tables.items()}


def _read_priors(given: object) -> Arrays:
    if not isinstance(given, dict) or not given:
        raise ValueError(f"priors must give a dict from each table's name to an array; got {given!r:.80}.")
    priors = {name: np.array(prior, np.float64, order="C") for name, prior in given.items()}
    for name, prior in priors.items():
        if not str(name).isidentifier() or name[0] == "_" or name in ("facts", "history", "n_iter"):
            raise ValueError(f"A table cannot be named {name!r}, as its name becomes an attribute.")
        is_sound = (prior == 0) | ((prior >= LEAST_PRIOR) & (prior <= GREATEST_PRIOR))
        if not prior.ndim or not prior.size or not is_sound.all() or not prior.any(axis=-1).all():
            raise ValueError(
                f"The prior of {name!r} must be an array of numbers that are 0, or from {LEAST_PRIOR:g} to "
                f"{GREATEST_PRIOR:g}, with one above 0 in each row; got {prior!r:.80}."
            )
    return priors
