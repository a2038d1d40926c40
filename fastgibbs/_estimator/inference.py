"""What differs between a model's methods. A model has a table from each value of `inference` to one of
these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from fastgibbs._checks import check_choice, is_auto
from fastgibbs._training.executor import Executor
from fastgibbs._training.loop import Method
from fastgibbs._training.run import Run
from fastgibbs._training.schedule import PRIOR_UPDATES, Schedule
from fastgibbs._training.stopping import LEVEL
from fastgibbs._training.workers import Workers

AnySetup = TypeVar("AnySetup")
Data = TypeVar("Data")


@dataclass(frozen=True)
class Job(Generic[AnySetup, Data]):
    """All that a method is built from."""

    setup: AnySetup  # what the first fit fixed
    data: Data  # the training data with any side data, in the model's own numbers
    schedule: Schedule
    workers: Workers  # this process's threads
    cluster: Executor | None = None  # given only to a method that shares out its own work
    resumed: Run | None = None  # the run that training goes on from


@dataclass(frozen=True)
class Inference:
    """One way to fit a model. A family of models may add fields of its own."""

    make: Callable[[Job[Any, Any]], Method[Any]]
    max_iter: int  # the length that "auto" plans; it runs longer while the objective is not level
    level: float | None = LEVEL  # what counts as level: see `Stopping`
    burn_in_share: float = 1 / 2  # of the length, where burn_in is "auto"
    is_sampler: bool = False  # its estimates are means over its states; otherwise it climbs, and can converge
    is_exact: bool = False  # it samples the posterior
    keeps_assignments: bool = False  # its state has a label for each token or item, and not expected counts
    is_point_estimate: bool = False  # it adds the priors to the counts, so they may be 0
    is_online: bool = False  # it takes the items in minibatches
    learns_more: bool = False  # it can go on with new data, by `partial_fit`
    prior_update: str = "fixed"  # what "auto" means
    prior_updates: tuple[str, ...] = ("optimize", "fixed")  # all that it can do
    # Whether it shares out its own work on a cluster: "in blocks" does so if n_blocks is 2 or more.
    distributes: Literal["never", "in blocks", "always"] = "never"

    @classmethod
    def named(cls, name: str, make: Callable[[Job[Any, Any]], Method[Any]], **fields: Any) -> Self:
        """With the fields that the name implies in every model, unless `fields` says otherwise."""
        return cls(make, **_IMPLIED[name] | fields)


_EXACT: dict[str, Any] = {"is_sampler": True, "is_exact": True, "keeps_assignments": True}
_EXACT |= {"prior_update": "optimize", "prior_updates": PRIOR_UPDATES}
_EM = {"is_point_estimate": True, "distributes": "in blocks"}
_IMPLIED: dict[str, dict[str, Any]] = {
    "collapsed": _EXACT,
    "uncollapsed": _EXACT | {"distributes": "in blocks"},
    "em": _EM,
    "viterbi": _EM | {"keeps_assignments": True},
    "stochastic_em": _EM | {"keeps_assignments": True, "is_sampler": True},
    "online": {"is_point_estimate": True, "is_online": True, "learns_more": True},
    "variational": {"distributes": "in blocks"},
}


def describe_need_for_more(inferences: Mapping[str, Inference]) -> str:
    able = " or ".join(repr(name) for name, one in inferences.items() if one.learns_more)
    return f"partial_fit needs a model with inference={able}"


def read_prior_update(prior_update: Any, name: str, inferences: Mapping[str, Inference]) -> str:
    """What the parameter asks of the method of that name, with "auto" settled."""
    own = inferences[name]
    if is_auto(prior_update):
        return own.prior_update
    offered = [
        update for update in PRIOR_UPDATES if any(update in one.prior_updates for one in inferences.values())
    ]
    if check_choice("prior_update", prior_update, ("auto", *offered)) not in own.prior_updates:
        able = {other: one for other, one in inferences.items() if prior_update in one.prior_updates}
        kind = "an exact sampler" if all(one.is_exact for one in able.values()) else "another method"
        raise ValueError(
            f"prior_update={prior_update!r} needs {kind}: {', '.join(map(repr, able))}. With "
            f"inference={name!r}, use {' or '.join(map(repr, own.prior_updates))}."
        )
    return str(prior_update)
