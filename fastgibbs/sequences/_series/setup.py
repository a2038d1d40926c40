"""What the first fit of an HMM of measurements fixes, and how a chain reads as fitted attributes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_integer, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Arrays, Chain
from fastgibbs.data.series import Series
from fastgibbs.sequences._series.emissions import Emissions
from fastgibbs.sequences._series.methods import EM, Gibbs, MeanField
from fastgibbs.sequences._series.problem import Problem
from fastgibbs.sequences._series.start import start_statistics
from fastgibbs.sequences._series.transitions import Rules
from fastgibbs.sequences._shared.tags import Tags


@dataclass(frozen=True)
class SeriesData:
    series: Series
    labels: NDArray[np.int32] | None
    start_tables: Arrays | None = None  # those that the user has set


def _make(method: type[EM], job: Job["SeriesSetup", SeriesData]) -> EM:
    setup, data, emissions = job.setup, job.data, job.setup.emissions
    values, n_states = emissions.learnt_part(data.series.values), setup.tags.n_states
    problem = Problem(emissions, values, data.series.offsets, data.labels, n_states, job.workers)
    if (tables := data.start_tables) is None:
        return method(problem, setup.rules, partial(start_statistics, problem, setup.rules))
    return method(
        problem, setup.rules, lambda _: problem.expected_statistics(emissions.for_training(tables))[0]
    )


def _inference(name: str, method: type[EM], **fields: Any) -> Inference:
    always: dict[str, Any] = {"distributes": "never", "prior_update": "fixed", "prior_updates": ("fixed",)}
    return Inference.named(name, partial(_make, method), **always | fields)


@dataclass(frozen=True, eq=False)
class SeriesSetup(Setup):
    """A chain's state has the statistics, and a sampler's also its path."""

    inferences: ClassVar[Mapping[str, Inference]] = {
        "em": _inference("em", EM, max_iter=300),
        "variational": _inference("variational", MeanField, max_iter=300),
        "uncollapsed": _inference("uncollapsed", Gibbs, max_iter=400, burn_in_share=1 / 4),
    }
    emissions_type: ClassVar[type[Emissions]]

    method: str
    tags: Tags
    rules: Rules
    emissions: Emissions
    names: list[str] | None  # of the features
    n_steps: int
    fingerprint: str  # of the values and the labels

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        tags, rules = Tags(**tree["tags"]), Rules(**tree["rules"])
        tags.check()
        rules.check(tags.n_states)
        emissions, names = cls.emissions_type.from_tree(tree["emissions"]), tree["names"]
        if names is not None and [*map(type, names)] != [str] * emissions.n_features:
            raise ValueError("its features need a name each.")
        method = check_choice("inference", tree["method"], cls.inferences)
        n_steps = check_integer("n_steps", tree["n_steps"], 1)
        return cls(method, tags, rules, emissions, names, n_steps, str(tree["fingerprint"]))

    @property
    def inference_name(self) -> str:
        return self.method

    def identity(self) -> Identity:
        return Identity({"steps": self.n_steps, "features": self.emissions.n_features}, self.fingerprint)

    def describe_other_data(self, given: Self) -> str | None:
        problem = super().describe_other_data(given)
        return problem and f"{problem}. Any labels in y must be the same too"

    def fixed_params(self) -> dict[str, object]:
        form = {"covariance_type": getattr(self.emissions, "covariance_type", None)}
        return {
            "n_components": self.tags.n_states,
            "transitions or start": self.rules.fixed - self.rules.is_learnt,
            **form,
        }

    def kept_params(self) -> dict[str, object]:
        return {"transition_prior": self.rules.prior, "emission_prior": self.emissions.weight}

    def check_chain(self, chain: Chain) -> None:
        n_states, state = self.tags.n_states, dict(chain.state)
        if self.inference.is_sampler:
            check_stored("assignments_", state.pop("assignments"), np.int32, (self.n_steps,), 0, n_states - 1)
            check_stored("the objective", state.pop("objective"), np.float64, (1,), -1e300, 1e300)
        statistics, transitions = self.emissions.no_statistics(n_states), {"transition": self.rules.fixed}
        for arrays, like in ((state, statistics), (chain.estimates, self.emissions.estimates(statistics))):
            for name in arrays.keys() | (like := like | transitions).keys():
                lowest = 0 if name == "transition" else -1e300
                check_stored(f"the array {name!r}", arrays[name], np.float64, like[name].shape, lowest, 1e300)
        self.emissions.check(state, chain.estimates)

    def attributes(self, chain: Chain) -> dict[str, object]:
        path = {"assignments_": chain.state["assignments"]} if self.inference.is_sampler else {}
        names = {"feature_names_in_": np.array(self.names, object)} if self.names else {}
        states = list(self.tags.names or range(self.tags.n_states))
        return {
            **self.shown_tables(chain.estimates),
            "states_": states,
            "n_features_in_": self.emissions.n_features,
            **names,
            **path,
        }

    def shown_tables(self, tables: Arrays) -> Arrays:
        transitions = tables["transition"]
        return {
            "startprob_": transitions[-1],
            "transmat_": transitions[:-1],
            **self.emissions.attributes(tables),
        }
