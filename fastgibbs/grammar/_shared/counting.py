"""What the grammars that the shared updates train have in common."""

from typing import Any

import numpy as np

from fastgibbs._checks import check_stored
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.parted_passes import PartedProblem
from fastgibbs._inference.passes import Latents, PassProblem
from fastgibbs._inference.table_method import Path
from fastgibbs._training.run import Arrays, Chain

# Under a small prior, mean field gives weights so far below this that no tree would have a weight.
LEAST_WEIGHT = 1e-100


class TreeProblem(PartedProblem):
    """Its passes are plain functions of the weights, and its trees are no path of a fixed length."""

    @property
    def path_offsets(self) -> None:
        return None

    def whole_latents(self) -> Latents:
        return PassProblem.latents(self)

    def count(self, path: Path) -> Arrays:
        raise NotImplementedError


def floored(weights: Floats) -> Floats:
    return np.where(weights > 0, np.maximum(weights, LEAST_WEIGHT), 0.0)


def total_of(log_weights: Floats) -> float:
    """Without the sentences that have no parse, which training leaves out."""
    return float(log_weights[log_weights > -np.inf].sum())


def check_tables(chain: Chain, shapes: dict[str, Any]) -> None:
    """Of a chain of one of the shared methods, with fixed priors."""
    for name, shape in shapes.items():
        check_stored(f"the table {name!r}", chain.estimates[name], np.float64, shape, 0, 1 + 1e-9)
        check_stored(f"the counts of {name!r}", chain.state[f"{name}_counts"], np.float64, shape, 0, 1e100)
        check_stored(f"the scale of {name!r}", chain.state[f"{name}_scales"], np.float64, (1,), 1, 1)
