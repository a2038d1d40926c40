"""Samples a network's weights by Hamiltonian Monte Carlo, their precisions by Gibbs steps, and its width by
births and deaths of units (Neal 1996; Green 1995)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._kernels import dispatch
from fastgibbs._kernels.networks import TILE, Network
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Step

Singles = NDArray[np.float32]

MOST_UNITS, MOST_INPUTS, MOST_CLASSES = 1000, 10_000, 100

# The gamma priors of the precisions have this shape, and these means.
SHAPE, WEIGHT_PRECISION, NOISE_PRECISION = 1.0, 2.0, 100.0
BIAS_PRECISION = 0.1  # of an output's bias

MEAN_STEPS, WIDTH_MOVES = 200, 4  # in an iteration
FIRST_STEP, WANTED_ACCEPTANCE = 0.1, 0.8


def network_over(inputs: Floats, targets: Floats | None, n_outputs: int, most_units: int) -> Network:
    n_rows, n_padded = len(inputs), (len(inputs) // TILE + 1) * TILE
    table, padded = np.ones((n_padded, inputs.shape[1] + 1), np.float32), np.zeros(n_padded, np.float32)
    table[:n_rows, :-1], padded[:n_rows] = inputs, 0 if targets is None else targets
    tiles = np.ascontiguousarray(table.reshape(-1, TILE, table.shape[1]).swapaxes(1, 2))
    return Network(dispatch.chosen(), tiles, padded, n_rows, n_outputs, most_units)


class NetworkSampler(ArrayMethod):
    """Its state has the "weights"; the "precisions" of those from each input, of the units' biases, of those
    to the outputs, and of the noise; and the "step". Its estimates are the draws themselves."""

    def __init__(self, job: Job["NetworkSetup", tuple[Floats, Floats]]) -> None:
        self._setup, self._burn_in = job.setup, job.schedule.burn_in
        self._n_inputs, self._n_outputs = len(job.setup.means) + 1, job.setup.n_outputs
        self._network = network_over(*job.data, self._n_outputs, job.setup.most_units)

    def init(self, step: Step) -> Arrays:
        precisions = np.array(
            [*[self._n_inputs] * (self._n_inputs - 1), 1, self._setup.most_units, 1], np.float64
        )
        scales = self._by_weight(precisions[:-1] ** -0.5, 0, self._setup.most_units)
        weights = scales * np.random.default_rng(step.key("start")).standard_normal(len(scales))
        return {
            "weights": weights.astype(np.float32),
            "precisions": precisions,
            "step": np.array([FIRST_STEP]),
        }

    def step(self, state: Arrays, step: Step) -> None:
        random = np.random.default_rng(step.key("network"))
        loss, acceptance = self._move_weights(state, random)
        if step.iteration <= self._burn_in:
            state["step"] = (
                state["step"] * math.exp((acceptance - WANTED_ACCEPTANCE) / (2 + step.iteration / 20))
            ).clip(1e-6, 2)
        for _ in range(WIDTH_MOVES):
            loss = self._move_width(state, loss, random)
        squares = self._units(state["weights"]).astype(np.float64) ** 2
        sums = np.array(
            [*squares[:, : self._n_inputs].sum(axis=0), squares[:, self._n_inputs :].sum(), 2 * loss]
        )
        counts = np.array(
            [*[len(squares)] * self._n_inputs, len(squares) * self._n_outputs, self._setup.n_rows]
        )
        means = np.append(np.full(self._n_inputs + 1, WEIGHT_PRECISION), [NOISE_PRECISION])
        state["precisions"] = random.gamma(SHAPE + counts / 2) / (SHAPE / means + sums / 2)
        if self._n_outputs > 1:  # classes have no noise
            state["precisions"][-1] = 1

    def objective(self, state: Arrays) -> dict[str, float]:
        """The log-likelihood of the scaled targets."""
        noise = float(state["precisions"][-1])
        of_noise = self._setup.n_rows / 2 * math.log(noise / (2 * math.pi)) * (self._n_outputs == 1)
        return {
            "objective": of_noise - noise * self._network.loss(state["weights"]),
            "width": float(len(self._units(state["weights"]))),
        }

    def estimate(self, state: Arrays, means: Arrays, weight: float) -> None:
        drawn = {
            "weights": state["weights"],
            "widths": np.array([len(self._units(state["weights"]))], np.int64),
            "precisions": state["precisions"][None],
        }
        means.update({name: np.concatenate([means.get(name, own[:0]), own]) for name, own in drawn.items()})

    def _units(self, weights: Singles) -> Singles:
        return weights[: -self._n_outputs].reshape(-1, self._n_inputs + self._n_outputs)

    def _by_weight(self, by_group: Floats, of_biases: float, n_units: int) -> Floats:
        row = np.append(by_group[:-1], np.full(self._n_outputs, by_group[-1]))
        return np.append(np.tile(row, n_units), np.full(self._n_outputs, of_biases))

    def _curvature(self, state: Arrays) -> float:
        """Of the log-likelihood, in an output's bias."""
        return self._setup.n_rows * float(state["precisions"][-1]) / (1 if self._n_outputs == 1 else 4)

    def _move_weights(self, state: Arrays, random: np.random.Generator) -> tuple[float, float]:
        """Returns the loss, and the chance of acceptance. A weight's step goes by the energy's curvature in
        it, which must be guessed from the precisions alone."""
        groups, noise = (state["precisions"][:-1], state["precisions"][-1])
        old = state["weights"]
        curvature = self._curvature(state)
        n_units = len(self._units(old))
        shares = np.append(np.full(self._n_inputs, 0.3 * self._n_outputs / groups[-1]), [0.5])
        precisions = self._by_weight(groups, BIAS_PRECISION, n_units).astype(np.float32)
        steps = (
            state["step"]
            * random.uniform(0.8, 1.2)
            / np.sqrt(precisions + curvature * self._by_weight(shares, 1, n_units))
        )

        def energy(weights: Singles, momenta: Singles, loss: float) -> float:
            return float(
                noise * loss
                + (precisions * weights.astype(np.float64) ** 2 + momenta.astype(np.float64) ** 2).sum() / 2
            )

        new = old.copy()
        momenta = random.standard_normal(len(old), np.float32)
        old_loss = self._network.loss(old)
        before = energy(old, momenta, old_loss)
        n_steps = int(random.integers(MEAN_STEPS // 2, 3 * MEAN_STEPS // 2 + 1))
        loss = self._network.leapfrog(new, momenta, steps.astype(np.float32), precisions, noise, n_steps)
        gain = before - energy(new, momenta, loss)
        if random.random() < (acceptance := 0 if math.isnan(gain) else math.exp(min(gain, 0))):
            state["weights"] = new
            return loss, acceptance
        return old_loss, acceptance

    def _move_width(self, state: Arrays, loss: float, random: np.random.Generator) -> float:
        """A new unit has its inputs' weights from the prior, and such small ones to the outputs as the data
        allow."""
        units = self._units(state["weights"])
        precisions = state["precisions"]
        is_birth = random.random() < 0.5
        if len(units) == (self._setup.most_units if is_birth else 1):
            return loss
        place = int(random.integers(len(units) + is_birth))
        proposed = precisions[-2] + self._curvature(state) / 2
        scales = np.append(precisions[:-2], np.full(self._n_outputs, proposed)) ** -0.5
        unit = scales * random.standard_normal(len(scales)) if is_birth else units[place]
        changed = np.insert(units, place, unit, axis=0) if is_birth else np.delete(units, place, axis=0)
        new_loss = self._network.loss(weights := np.append(changed, state["weights"][-self._n_outputs :]))
        log_prior_by_proposal = (
            np.log(precisions[-2] / proposed) + (proposed - precisions[-2]) * unit[self._n_inputs :] ** 2
        ).sum() / 2
        if (
            -random.exponential()
            < precisions[-1] * (loss - new_loss) + (1 if is_birth else -1) * log_prior_by_proposal
        ):
            state["weights"] = weights
            return new_loss
        return loss


@dataclass(frozen=True, eq=False)
class NetworkSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "hmc": Inference(NetworkSampler, 500, level=None, burn_in_share=0.4, is_sampler=True, is_exact=True)
    }

    most_units: int
    means: Floats  # (inputs)
    scales: Floats
    target_scale: Floats  # its mean and its standard deviation
    classes: list[object]  # none for a regression
    feature_names: list[str]  # none unless X had any
    n_rows: int
    fingerprint: str

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup, largest = cls(**tree), np.finfo(np.float64).max
        check_integer("n_components", setup.most_units, 1, MOST_UNITS)
        check_integer("n_rows", setup.n_rows, 1, 2**62)
        check_stored("the means", setup.means, np.float64, (max(len(setup.means), 1),), -largest, largest)
        check_stored("the scales", setup.scales, np.float64, setup.means.shape, 5e-324, largest)
        check_stored("the targets' scale", setup.target_scale, np.float64, (2,), -largest, largest)
        if (
            not isinstance(setup.classes, list)
            or len(setup.classes) == 1
            or len(setup.feature_names) not in (0, len(setup.means))
        ):
            raise ValueError("its classes or its features' names are not whole.")
        return setup

    @property
    def n_outputs(self) -> int:
        return max(len(self.classes), 1)

    def sizes(self, widths: NDArray[np.int64]) -> NDArray[np.int64]:
        """The weights of networks of those widths."""
        return widths * (len(self.means) + 1 + self.n_outputs) + self.n_outputs

    def identity(self) -> Identity:
        return Identity(
            {"rows": self.n_rows, "features": len(self.means), "outputs": self.n_outputs}, self.fingerprint
        )

    def fixed_params(self) -> dict[str, object]:
        return {"n_components": self.most_units}

    def check_chain(self, chain: Chain) -> None:
        (state, drawn), n_groups = (chain.state, chain.estimates), len(self.means) + 3
        widths = check_stored(
            "the widths", drawn["widths"], np.int64, (max(len(drawn["widths"]), 1),), 1, self.most_units
        )
        check_stored(
            "the drawn weights", drawn["weights"], np.float32, (self.sizes(widths).sum(),), -1e15, 1e15
        )
        check_stored(
            "the drawn precisions", drawn["precisions"], np.float64, (len(widths), n_groups), 1e-30, 1e30
        )
        width = np.array(len(state["weights"]) // (len(self.means) + 1 + self.n_outputs)).clip(
            1, self.most_units
        )
        check_stored("the weights", state["weights"], np.float32, (int(self.sizes(width)),), -1e15, 1e15)
        check_stored("the precisions", state["precisions"], np.float64, (n_groups,), 1e-30, 1e30)
        check_stored("the step", state["step"], np.float64, (1,), 1e-6, 2)

    def attributes(self, chain: Chain) -> dict[str, object]:
        scales = chain.estimates["precisions"] ** -0.5
        names = {"feature_names_in_": np.array(self.feature_names, object)} if self.feature_names else {}
        own = (
            {"classes_": np.array(self.classes)}
            if self.classes
            else {"noise_": float(scales[:, -1].mean() * self.target_scale[1])}
        )
        return (
            names
            | own
            | {
                "n_features_in_": len(self.means),
                "widths_": chain.estimates["widths"].copy(),
                "relevance_": scales[:, :-3].mean(axis=0),
            }
        )
