"""What a dependency grammar's first fit fixes, and how a chain reads as fitted attributes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_integer, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import read_prior
from fastgibbs._inference.head_chart import STOP, Tokens
from fastgibbs._inference.passes import EM, Variational
from fastgibbs._io.model_file import Tree
from fastgibbs._io.storage import scratch_of
from fastgibbs._training.run import Chain
from fastgibbs.grammar._shared.base import UNKNOWN, check_words
from fastgibbs.grammar._shared.counting import check_tables
from fastgibbs.grammar.dependency.logistic_normal import LogisticNormal, normal_shapes
from fastgibbs.grammar.dependency.problem import DependencyProblem, head_weights, table_shapes


def _make(method: Callable[[DependencyProblem], Any], job: Job["DependencySetup", Tokens]) -> Any:
    problem = DependencyProblem(job.data, job.setup.are_leaves, job.setup.prior, job.workers)
    scratch = scratch_of(job.data.symbols)
    return method(problem._cut(job.data.offsets, job.schedule.n_blocks, scratch, job.cluster, job.workers))


@dataclass(frozen=True, eq=False)
class DependencySetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "variational": Inference.named(
            "variational", partial(_make, Variational), max_iter=100, prior_updates=("fixed",)
        ),
        "em": Inference.named("em", partial(_make, EM), max_iter=100, prior_updates=("fixed",)),
        "logistic_normal": Inference(
            partial(_make, LogisticNormal), max_iter=50, level=None, prior_updates=("fixed",)
        ),
    }

    method: str
    symbols: list[str]
    are_leaves: NDArray[np.bool_]
    prior: float
    max_length: int
    n_tokens: int
    fingerprint: str

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        method, symbols = check_choice("inference", tree["method"], cls.inferences), tree["symbols"]
        check_words(symbols, "symbols")
        check_choice("the symbol for unseen words", UNKNOWN, symbols)
        are_leaves = check_stored("the leaves", tree["are_leaves"], np.bool_, (len(symbols),), 0, 1)
        prior = float(read_prior("rule_prior", tree["prior"], (), "one number", method == "em"))
        sizes = (check_integer(name, tree[name], 1, 2**62) for name in ("max_length", "n_tokens"))
        return cls(method, symbols, are_leaves, prior, next(sizes), next(sizes), str(tree["fingerprint"]))

    @property
    def inference_name(self) -> str:
        return self.method

    def identity(self) -> Identity:
        return Identity(
            {"tokens": self.n_tokens, "symbols": len(self.symbols)}, (self.symbols, self.fingerprint)
        )

    def fixed_params(self) -> dict[str, object]:
        return {"max_length": self.max_length}

    def kept_params(self) -> dict[str, object]:
        return {"rule_prior": self.prior, "leaves": self.are_leaves}

    def check_chain(self, chain: Chain) -> None:
        if self.method != "logistic_normal":
            check_tables(chain, table_shapes(len(self.symbols)))
            return
        for name, shape in normal_shapes(len(self.symbols)).items():
            check_stored(
                f"the table {name!r}",
                chain.estimates[name],
                np.float64,
                (shape[0] * shape[1], shape[2]),
                0,
                1,
            )
            check_stored(f"the means of {name!r}", chain.state[f"{name}_means"], np.float64, shape, -1e4, 1e4)
            covariances = check_stored(
                f"the covariances of {name!r}",
                chain.state[f"{name}_covariances"],
                np.float64,
                (*shape, shape[2]),
                -1e4,
                1e4,
            )
            if not np.linalg.eigvalsh(covariances).min() > 0:
                raise ValueError(f"the covariances of {name!r} must be positive definite.")

    def attributes(self, chain: Chain) -> dict[str, object]:
        """The chart has the right before the left, and users the left first."""
        roots, arcs, decisions = head_weights(chain.estimates, self.are_leaves)
        decisions = decisions.reshape(-1, 2, 2, 2)[:, ::-1]
        return {
            "symbols_": list(self.symbols),
            "leaves_": [
                symbol for symbol, is_leaf in zip(self.symbols, self.are_leaves, strict=True) if is_leaf
            ],
            "root_": roots[0],
            "dependent_": arcs[:, ::-1].copy(),
            "stop_": decisions[..., STOP] / np.maximum(decisions.sum(axis=-1), 1e-300),
        }
