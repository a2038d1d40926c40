"""The base of every model, with the only bodies of `fit`, `partial_fit` and `sample_posterior`."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import (
    INT32_MAX,
    check_choice,
    check_flag,
    check_integer,
    integer_or_auto,
    is_auto,
    is_integer,
    warn,
)
from fastgibbs._estimator import hiding, set_tables
from fastgibbs._estimator.errors import CannotResume, KeptParameters
from fastgibbs._estimator.inference import Data, Inference, Job, describe_need_for_more, read_prior_update
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.setup import Setup
from fastgibbs._estimator.training import MaybeCluster, make_loop, run_loop
from fastgibbs._io import model_file
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.storage import Scratch, scratch_of
from fastgibbs._training.checkpoint import Checkpoints
from fastgibbs._training.loop import Loop, Validator, Watcher, continue_chain, from_first_state
from fastgibbs._training.run import Arrays, Chain, Run
from fastgibbs._training.schedule import Schedule, plan
from fastgibbs._training.stopping import CAP, Stopping, describe_shortfall
from fastgibbs._training.workers import Workers
from fastgibbs._version import __version__

AnySetup = TypeVar("AnySetup", bound=Setup)
Callback = Callable[[Any, int], object]  # of the model and the iteration; true stops training


@dataclass(eq=False)
class Fit(Generic[AnySetup]):
    """All that a fitted model has learnt."""

    setup: AnySetup
    run: Run
    shown: Chain  # the chain that the fitted attributes describe
    learnt: dict[str, Any] = field(default_factory=dict)  # those attributes, as training left them


@dataclass(eq=False, repr=False, kw_only=True)
class Model(ABC, Generic[AnySetup, Data]):
    """A model is a dataclass whose fields are its parameters. `LDA` describes these, which all have.

    A subclass says how to read its data, and names a `Setup` with a table of its methods. It also inherits
    scikit-learn's BaseEstimator. This module does not import that, so that `fastgibbs align` starts quickly.
    """

    n_jobs: int | None = None
    warm_start: bool = False
    checkpoint: StrPath | None = None
    random_state: "int | np.random.RandomState | np.random.Generator | None" = None  # not imported till used
    verbose: bool | int = False
    callbacks: Sequence[Callback] | Callback | None = None

    _name_in_file: ClassVar[str]
    _setup_type: ClassVar[type[Any]]
    _kind_of_items: ClassVar[str] = "sentences"  # as `prepare` names them

    if TYPE_CHECKING:  # which keeps them from being fields
        _fit: Fit[AnySetup] = field(init=False)
        n_iter_: int = field(init=False)
        converged_: bool = field(init=False)
        history_: Arrays = field(init=False)

    # What a model supplies. Its own `_read_` methods name their further arguments, which come by keyword.

    @abstractmethod
    def _read_training(
        self, X: Any, y: Any, workers: Workers, *args: Any, **given: Any
    ) -> tuple[AnySetup, Data]:
        """Reads and checks what `fit` was given, and refuses a job that would not fit in memory."""

    def _read_more(
        self, X: Any, y: Any, workers: Workers, *args: Any, **given: Any
    ) -> tuple[AnySetup, Data] | None:
        """For `partial_fit`: adds new data to the fitted setup. None if the data has no token."""
        raise NotImplementedError

    def _read_again(self, X: Any, workers: Workers, *args: Any, **given: Any) -> tuple[AnySetup, Data]:
        """For `sample_posterior`: the data, and a setup whose `identity` and fingerprints are the data's."""
        return self._read_training(X, None, workers, **given)

    def _plan(self, setup: AnySetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=1)

    def _validator(self, job: Job[AnySetup, Data]) -> Validator | None:
        """Scores a chain on held-out data, to choose among restarts. None chooses by the objective."""
        return None

    def _settable(self) -> dict[str, set_tables.Check]:
        """The fitted tables that the model's methods read, and so a user may set, each with its check."""
        return {}

    def _state_from_tables(self, data: Data | None) -> tuple[AnySetup, Arrays]:
        """The setup and the shown chain's state, changed to suit the tables that the user has set. `data` is
        the training data, or None for `partial_fit`."""
        raise NotImplementedError

    # Training.

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns from `X`. Ctrl-C stops at the end of the sweep, leaves the model as trained so far, and
        raises."""
        return self._learn(X, y)

    def _learn(self, X: Any, y: Any, cluster: MaybeCluster = None, **given: Any) -> Self:
        """The body of every `fit`. `given` has its other arguments, such as side data."""
        with Workers(self.n_jobs) as workers:
            # Only the list holds the job, so that data which the method copies is freed during training.
            self._train([self._new_job(X, y, workers, **given)], cluster)
        return self

    @contextmanager
    def _learnt_job(
        self, X: Any, y: Any, cluster: MaybeCluster, **given: Any
    ) -> Iterator[Job[AnySetup, Data]]:
        """`_learn`, for a `fit_predict` that has a use for the data as training read it."""
        with Workers(self.n_jobs) as workers:
            self._train([job := self._new_job(X, y, workers, **given)], cluster)
            yield job

    def _learn_more(self, X: Any, y: Any, **given: Any) -> Self:
        """The body of every `partial_fit`. An online method makes one pass over the new data."""
        self._check_params()
        inference = self._inference()
        if not inference.learns_more or (self._is_fitted() and self._fit.setup.inference is not inference):
            raise ValueError(f"{describe_need_for_more(self._setup_type.inferences)}, unfitted or fitted so.")
        with Workers(self.n_jobs) as workers:
            if not self._is_fitted():
                setup, data = self._read_training(X, y, workers, **given)
                job = Job(setup, data, replace(self._plan(setup), n_init=1), workers)
            elif more := self._read_more(X, y, workers, **given):
                job = self._job_with_more(*more, workers)
            else:
                return self
            n_done = job.resumed.chain.iteration if job.resumed else 0
            self._train([job], None, n_done + 1 if inference.is_online else None)
        return self

    def _job_with_more(self, setup: AnySetup, data: Data, workers: Workers) -> Job[AnySetup, Data]:
        """The job that goes on from the fit with what `_read_more` gave."""
        earlier = self._fit_to_go_on()
        earlier.setup.check_chain(earlier.run.leader)
        run = setup.grown_run(earlier.run, earlier.setup)
        return Job(setup, data, run.schedule, workers, resumed=run)

    def _sample_more(
        self,
        X: Any,
        n_samples: int,
        thin: int,
        verb: str = "sample_posterior",
        replays: bool = False,
        **given: Any,
    ) -> tuple[Job[AnySetup, Data], Iterator[Arrays]]:
        """The body of every `sample_posterior`: further states of a copy of the chain, at temperature 1.

        If it `replays`, they begin where averaging began, provided that the chain has kept that state.
        """
        self._check_fitted()
        n_samples, thin = check_integer("n_samples", n_samples, 0), check_integer("thin", thin, 1)
        if not (setup := self._fit.setup).inference.is_exact:
            exact = ", ".join(repr(name) for name, one in setup.inferences.items() if one.is_exact)
            raise ValueError(
                f"{verb} needs a model fitted by one of {exact}; inference={setup.inference_name!r} does not "
                "sample the posterior."
            )
        with Workers(None) as alone:  # threads would outlive an error, or a result that is never read
            as_read, data = self._read_again(X, alone, **given)
        self._reveal(as_read)
        if problem := self._fit.setup.describe_other_data(as_read):
            raise ValueError(f"{verb} {problem}.")
        schedule = self._own_schedule().after_burn_in(self.n_iter_)
        job = Job(self._fit.setup, data, schedule, Workers(self.n_jobs))
        return self._further_states(job, n_samples, thin, replays)

    def _further_states(
        self, job: Job[AnySetup, Data], n_samples: int, thin: int, replays: bool
    ) -> tuple[Job[AnySetup, Data], Iterator[Arrays]]:
        fit = self._fit_to_go_on(job.data)
        job, schedule = replace(job, setup=fit.setup), job.schedule
        chain = from_first_state(fit.shown, schedule) if replays and fit.shown.first else fit.shown

        def states() -> Iterator[Arrays]:
            fit.setup.check_chain(chain)
            with job.workers:
                yield from continue_chain(fit.setup.inference.make(job), schedule, chain, n_samples, thin)

        return job, states()

    def _new_job(self, X: Any, y: Any, workers: Workers, **given: Any) -> Job[AnySetup, Data]:
        self._check_params()
        setup, data = self._read_training(X, y, workers, **given)
        job, earlier = Job(setup, data, self._plan(setup), workers), self._earlier()
        return job if earlier is None else earlier._resuming(job)

    def _earlier(self) -> Self | None:
        """With `warm_start`, the model that training goes on from: this one, or else its checkpoint."""
        if self.warm_start and self._is_fitted():
            return self
        if not self.warm_start or self.checkpoint is None or not Path(self.checkpoint).exists():
            return None
        earlier: Self = read_model(self.checkpoint, [type(self)])
        vars(earlier).update(self._params())
        return earlier

    def _resuming(self, job: Job[AnySetup, Data]) -> Job[AnySetup, Data]:
        """The job that goes on from this model's fit, which overrules what the parameters ask for."""
        self._reveal(job.setup)
        setup, run = self._fit.setup, self._fit.run
        changed = setup.check_resumable(job.setup)
        for chain in run.chains:
            setup.check_chain(chain)
        if self._has_set_tables():  # the sweeps so far led elsewhere, so a new run begins
            setup, state = self._state_from_tables(job.data)
            schedule = replace(job.schedule, prior_update=run.schedule.prior_update)
            run = Run(schedule, Chain(0, state=state), None, 0)
        if (max_iter := self._stopping(setup).max_iter) < run.chain.iteration:
            raise CannotResume(
                f"counts all sweeps towards max_iter={max_iter}, and this model has had "
                f"{run.chain.iteration}. Raise max_iter to go on"
            )
        if changed := changed + run.schedule.overruled(job.schedule, self._params()):
            warn(KeptParameters(changed))
        return replace(job, setup=setup, schedule=run.schedule, resumed=run)

    def _train(
        self, jobs: list[Job[AnySetup, Data]], cluster: MaybeCluster, until: int | None = None
    ) -> None:
        """Takes the one job out of the list. `until` overrules `max_iter` as the last iteration."""
        setup, schedule, validator = jobs[0].setup, jobs[0].schedule, self._validator(jobs[0])
        name = self._name_in_file.removeprefix("custom.")
        callbacks, checkpoints, stops = self._callbacks(), Checkpoints(), list[object]()
        method = f"{name} with inference={setup.inference_name!r}" if hasattr(self, "inference") else name

        def after_iteration(loop: Loop[Any]) -> bool:
            if (path := self.checkpoint) is not None:
                checkpoints.save_if_due(lambda: self._write(path, setup, loop.snapshot(copy=False), {}))
            if not callbacks:
                return False
            with self._showing_later(lambda: Fit(setup, run := loop.snapshot(copy=True), run.chain)):
                stops[:] = [
                    callback(loop) if isinstance(callback, Watcher) else callback(self, loop.iteration)
                    for callback in callbacks
                ]
            return any(stops)

        def keep(run: Run) -> None:
            self._show(Fit(setup, run, run.leader))
            if self.checkpoint is not None:
                self.save(self.checkpoint)

        stopping = Stopping(until, until) if until else self._stopping(setup)
        run_loop(
            lambda: make_loop(jobs.pop(), validator, cluster, method, bool(callbacks)),
            stopping, after_iteration, keep, name if self.verbose else None,
        )  # fmt: skip
        self._fit.setup.warn_after_training(self._fit.shown, schedule)
        # No warning is due where the caller chose the end: by a callback, partial_fit or an optimiser's
        # tol=0.
        chose_end = any(stops) or until or (not schedule.is_sampler and self._params().get("tol") == 0)
        if not self.converged_ and not chose_end and not any(isinstance(one, Watcher) for one in callbacks):
            from sklearn.exceptions import ConvergenceWarning

            warn(self._shortfall(), ConvergenceWarning)

    def _shortfall(self) -> str:
        """Why the fit does not count as converged."""
        chain, schedule = self._fit.shown, self._own_schedule()
        return describe_shortfall(schedule, chain.iteration, chain.history, self._stopping(self._fit.setup))

    def _own_schedule(self) -> Schedule:
        """The fit's schedule, with the burn-in that its chain had."""
        return self._fit.shown.own(self._fit.run.schedule)

    def _fit_to_go_on(self, data: Data | None = None) -> Fit[AnySetup]:
        """The fit, whose chain has taken up any tables that the user has set."""
        if not self._has_set_tables():
            return self._fit
        setup, state = self._state_from_tables(data)
        chain = replace(self._fit.shown, state=state, first={})
        return Fit(setup, replace(self._fit.run, chain=chain, best=None), chain)

    # Parameters.

    def _params(self) -> dict[str, Any]:
        """A user's subclass may have an `__init__` with more, or fewer, which scikit-learn then reports."""
        if hasattr(self, "get_params"):
            return dict(self.get_params(deep=False))
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def _check_params(self) -> None:
        """Checks the parameters that neither the schedule nor the setup reads."""
        check_flag("warm_start", self.warm_start)
        if not isinstance(tol := self._params().get("tol", 0), Real) or not float(tol) >= 0:
            raise ValueError(f"tol must be a number of at least 0; got {tol!r}.")
        if not is_integer(self.verbose):
            check_flag("verbose", self.verbose, alternative="an integer")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise ValueError(f"checkpoint must be a path or None; got {self.checkpoint!r}.")
        if self.checkpoint is not None and _holds_other_data(Path(self.checkpoint)):
            raise ValueError(
                f"checkpoint names {os.fspath(self.checkpoint)}, which is not a model file, and training "
                "would replace it. Name another file, or delete this one."
            )
        if not all(map(callable, self._callbacks())):
            wanted = "a list of functions of (model, iteration)"
            raise ValueError(f"callbacks must be {wanted}; got {self.callbacks!r}.")
        self._prior_update()
        integer_or_auto("max_iter", self._params()["max_iter"], 1, 1)

    def _inference_name(self) -> str:
        """A model with one method need have no parameter for it."""
        names = self._setup_type.inferences
        return check_choice("inference", getattr(self, "inference", next(iter(names))), names)

    def _inference(self) -> Inference:
        inference: Inference = self._setup_type.inferences[self._inference_name()]
        return inference

    def _prior_update(self) -> str:
        given = getattr(self, "prior_update", "auto")
        return read_prior_update(given, self._inference_name(), self._setup_type.inferences)

    def _planned_length(self, setup: AnySetup) -> int:
        """The iterations that max_iter="auto" starts with. A model may let that depend on its data."""
        return setup.inference.max_iter

    def _stopping(self, setup: AnySetup) -> Stopping:
        params, inference, planned = self._params(), setup.inference, self._planned_length(setup)
        if is_integer(burn_in := params.get("burn_in", "auto")):
            planned = max(planned, min(2 * burn_in, INT32_MAX // CAP))
        max_iter = integer_or_auto("max_iter", params["max_iter"], planned, 1)
        # A sampler runs longer by extending its burn-in, which it must not do to one that the user gave.
        may_extend = inference.level is not None and not (inference.is_sampler and is_integer(burn_in))
        is_open = is_auto(params["max_iter"]) and may_extend
        cap = max(CAP * planned, inference.max_iter)  # a resumed run may have had the method's usual plan
        return Stopping(
            cap if is_open else max_iter, planned, is_open, float(params.get("tol", 0)), inference.level
        )

    def _callbacks(self) -> list[Callback]:
        if self.callbacks is None:
            return []
        return [self.callbacks] if not isinstance(self.callbacks, list | tuple) else list(self.callbacks)  # type: ignore[list-item]

    def _schedule(self, setup: AnySetup, *, auto_blocks: int, auto_thin: int, **overrides: Any) -> Schedule:
        """What the parameters ask for, given the model's choices for "auto" and any `overrides`."""
        length, inference = self._stopping(setup).length, setup.inference
        params = self._params() | {"max_iter": length, "prior_update": self._prior_update()} | overrides
        share = overrides.get("burn_in_share", inference.burn_in_share)
        return plan(params, auto_blocks, auto_thin, inference.is_sampler, share)

    def _check_needs(self, needs: Needs, scratch: Scratch, job: str, advice: str) -> None:
        needs.check(job, advice, scratch, self.checkpoint, bool(self.verbose))

    # The fitted attributes. All derive from `_fit`, and are replaced together.

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted()

    def _is_fitted(self) -> bool:
        return hasattr(self, "_fit")

    def _check_fitted(self) -> None:
        if not self._is_fitted():
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self)

    def _show(self, fit: Fit[AnySetup]) -> None:
        setup, chain = fit.setup.shown(fit.shown)
        history = {name: values.copy() for name, values in chain.history.items()}
        learnt = setup.attributes(chain) | {"n_iter_": chain.iteration, "history_": history}
        own_schedule, stopping = chain.own(fit.run.schedule), self._stopping(fit.setup)
        learnt["converged_"] = stopping.has_converged(own_schedule, chain.iteration, history)
        if "assignments" in fit.run.shuffled:
            learnt.pop("assignments_", None)
        self._take_fitted()
        self._fit = Fit(setup, fit.run, chain, learnt)
        vars(self).update({name: value for name, value in learnt.items() if not self._is_table(name)})

    def _take_fitted(self) -> dict[str, Any]:
        return {name: vars(self).pop(name) for name in list(vars(self)) if _is_fitted_name(name)}

    @contextmanager
    def _showing_later(self, make_fit: Callable[[], Fit[AnySetup]]) -> Iterator[None]:
        """Fitted attributes can cost more than a sweep, so a callback gets them only when it first asks."""
        earlier = self._take_fitted()
        self._pending = make_fit
        try:
            yield
        finally:
            vars(self).pop("_pending", None)
            self._take_fitted()
            vars(self).update(earlier)

    def _show_pending(self) -> bool:
        if make_fit := vars(self).pop("_pending", None):
            self._show(make_fit())
        return make_fit is not None

    def __getstate__(self) -> object:
        self._show_pending()
        return super().__getstate__()

    # The user gets a copy of a fitted table, on first use. So nothing that they do reaches the chain, a table
    # is set exactly if it differs from the learnt one, and `del` brings that one back.

    def __getattr__(self, name: str) -> Any:
        if _is_fitted_name(name) and self._show_pending():
            return getattr(self, name)
        if name in (learnt := self._learnt()):
            # A table on disk is too large to copy. A change in place is then saved with the chain.
            if not self._is_table(name) or scratch_of(learnt[name]):
                return vars(self).setdefault(name, learnt[name])
            if isinstance(learnt[name], np.ndarray) and not set_tables.has_room_for_copies(learnt.values()):
                return np.broadcast_to(learnt[name], learnt[name].shape)  # a view that cannot be written
            return vars(self).setdefault(name, copy.copy(learnt[name]))
        problem = f"{type(self).__name__!r} object has no attribute {name!r}"
        if name == "assignments_" and learnt and "assignments" in self._fit.run.shuffled:
            problem += (
                " until it has its training data again, as in a file they would give the text away. Unless "
                "you have set tables, model.set_params(warm_start=True, max_iter=model.n_iter_).fit(X) "
                "brings them back."
            )
        raise AttributeError(problem)

    def __setattr__(self, name: str, value: Any) -> None:
        """A table is checked when it is used, as it can be changed in place too."""
        if name in self._learnt():
            if name not in self._settable():
                warn(
                    f"{name} only describes the training run, so {type(self).__name__} does not answer by "
                    f"it. The tables that you can set are {', '.join(self._settable()) or 'none'}.",
                    RuntimeWarning,
                )
            value = set_tables.like(value, self._learnt()[name])
        super().__setattr__(name, value)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self._learnt()}

    def _learnt(self) -> dict[str, Any]:
        return self._fit.learnt if "_fit" in vars(self) else {}

    def _is_table(self, name: str) -> bool:
        """Any attribute of floats counts as a table, so that a file keeps all in step if topics are
        reordered."""
        learnt = self._learnt()
        return name in learnt and (name in self._settable() or set_tables.is_floats(learnt[name]))

    def _is_set(self, name: str) -> bool:
        is_copied = name in vars(self) and self._is_table(name)
        return is_copied and set_tables.differs(vars(self)[name], self._learnt()[name])

    def _table(self, name: str) -> Any:
        """What a method must read: the user's table, checked, or else the learnt one."""
        self._check_fitted()
        if not self._is_set(name):
            return self._fit.learnt[name]
        check = self._settable().get(name, set_tables.read_finite)
        return check(name, vars(self)[name], self._fit.learnt[name])

    def _set_tables(self) -> dict[str, Any]:
        """Every table that the user has set, checked."""
        return {name: self._table(name) for name in self._learnt() if self._is_set(name)}

    def _has_set_tables(self) -> bool:
        """Whether the user has set any table that the methods read."""
        return bool(self._set_tables().keys() & self._settable().keys())

    def _restore_tables(self, tables: dict[str, Any]) -> None:
        """Sets the tables that a file holds. A file must not be able to set any other attribute."""
        for name, table in tables.items():
            if not self._is_table(name):
                raise ValueError(f"{type(self).__name__} has no table named {name!r}.")
            vars(self)[name] = table
        vars(self).update(self._set_tables())

    # Files.

    def save(self, path: StrPath) -> None:
        """Writes the model to a file that `fastgibbs.load` opens, and that training can go on from.

        It holds the words and the tables, with any that you have set, but no running text. If the save fails
        or is killed, a file already at `path` stays whole. Callbacks are not saved.
        """
        self._check_fitted()
        self._write(path, self._fit.setup, self._fit.run, self._set_tables())

    def _saved_params(self) -> dict[str, Any]:
        """The parameters that go into a file. Callbacks are code, which is never saved."""
        return {name: value for name, value in sorted(self._params().items()) if name != "callbacks"}

    def _write(self, path: StrPath, setup: AnySetup, run: Run, tables: dict[str, Any]) -> None:
        params, (setup, run) = self._saved_params(), hiding.hide(setup, run)
        if params["checkpoint"] is not None:
            params["checkpoint"] = os.fspath(params["checkpoint"])
        if params["random_state"] is not None and not is_integer(params["random_state"]):
            params["random_state"] = run.schedule.seed  # what the generator gave
        tree = {"model": self._name_in_file, "release": __version__, "params": params}
        model_file.write(path, tree | {"setup": setup.to_tree(), "run": run.to_tree(), "set_tables": tables})

    def _reveal(self, as_read: AnySetup) -> None:
        """Puts back what a model file hid, if `as_read` was read from the training data."""
        setup, run = hiding.reveal(self._fit.setup, self._fit.run, as_read)
        if run is not self._fit.run:
            other = copy.copy(self)  # so that the tables stay in place, whoever set them or is using them
            other._show(Fit(setup, run, run.leader))
            self._fit = other._fit


def read_model(path: StrPath, models: Iterable[type[Model[Any, Any]]]) -> Any:
    """The model in a file, which must be one of `models`, with every array checked."""
    with model_file.refusing_damage(path, "model"):
        tree = model_file.read(path)
        model_type = next((model for model in models if model._name_in_file == tree["model"]), None)
        if model_type is None:
            advice = ". Define or import its class first" * str(tree["model"]).startswith("custom.")
            raise ValueError(f"it holds a model of another kind, {tree['model']!r}{advice}")
        model = model_type(**tree["params"])
        # A file must not choose where a later fit writes, so only a checkpoint stays its own checkpoint.
        if model.checkpoint is not None and Path(model.checkpoint).resolve() != Path(path).resolve():
            model.checkpoint = None
        setup, run = model._setup_type.from_tree(tree["setup"]), Run.from_tree(tree["run"])
        for chain in run.chains:
            setup.check_chain(chain)
        hiding.check_hidden(setup, run)
        model._show(Fit(setup, run, run.leader))
        model._restore_tables(tree["set_tables"])
    return model


def labels_of(state: Arrays) -> NDArray[np.int32]:
    """A state's assignments. Where components come and go, they have ids, which outlast their places."""
    assignments: NDArray[np.int32] = state["assignments"]
    return state["ids"].astype(np.int32)[assignments] if "ids" in state else assignments


def _holds_other_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and model_file.kind_of(path) != "model"


def _is_fitted_name(name: str) -> bool:
    return name == "_fit" or (name.endswith("_") and not name.startswith("_"))
