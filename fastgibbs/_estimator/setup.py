"""What a model's first fit fixes about its data and parameters, and how a chain then reads as attributes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastgibbs._estimator.errors import CannotResume
from fastgibbs._estimator.inference import Inference
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Chain, Run, shallow_dict
from fastgibbs._training.schedule import Schedule


class Identity(NamedTuple):
    """Tells one corpus from another."""

    sizes: dict[str, int]  # by a plural noun, such as "documents"
    content: object  # a fingerprint, and whatever else must be equal


class Setup(ABC):
    """A subclass is a frozen dataclass, whose fields are part of the file format. It holds no data."""

    inferences: ClassVar[Mapping[str, Inference]]  # by the value of the parameter `inference`

    # For each field that holds a fingerprint: the arrays with an entry for each token of the data that it
    # stands for. They could spell the text, so a file holds them shuffled: see hiding.py.
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {"fingerprint": ("assignments",)}

    @property
    def inference_name(self) -> str:
        """A model with several methods keeps the name in a field, and gives that here."""
        return next(iter(self.inferences))

    @property
    def inference(self) -> Inference:
        return self.inferences[self.inference_name]

    @abstractmethod
    def attributes(self, chain: Chain) -> dict[str, Any]:
        """The model's own fitted attributes, by name."""

    @abstractmethod
    def identity(self) -> Identity:
        """What tells the training data from any other."""

    def fixed_params(self) -> dict[str, object]:
        """The parameters that a warm start refuses to change, by name."""
        return {}

    def fixed_given_data(self) -> dict[str, object]:
        """More of those, whose values also depend on the data. They are compared after the data is, so that
        other data is not blamed on a parameter."""
        return {}

    def kept_params(self) -> dict[str, object]:
        """The parameters of which a warm start keeps the first fit's value, with a warning if that
        differs."""
        return {}

    def check_chain(self, chain: Chain) -> None:  # noqa: B027
        """Raises ValueError unless a kernel can rely on the chain's arrays, which may come from a file."""

    def shown(self, chain: Chain) -> tuple[Self, Chain]:
        """What the attributes describe. A model whose components come and go leaves out the unused ones."""
        return self, chain

    def warn_after_training(self, chain: Chain, schedule: Schedule) -> None:  # noqa: B027
        """Warns of anything in the finished chain that the user should know."""

    def grown_run(self, run: Run, earlier: Self) -> Run:
        """For `partial_fit`: the `earlier` setup's run, with room for what the new data has added."""
        raise NotImplementedError

    def tells_text(self, name: str, chain: Chain) -> bool:
        """Whether one of the `token_arrays` could give the text back."""
        return True

    def in_sorted_order(self, run: Run) -> tuple[Self, Run]:
        """For a file: copies in which every list that training fills in the text's order is sorted."""
        return self, run

    def in_order_of(self, given: Self, run: Run) -> tuple[Self, Run]:
        """Undoes `in_sorted_order` where the order matters, if `given` was read from the training data."""
        return self, run

    def to_tree(self) -> Tree:
        return {name: _as_tree(value) for name, value in shallow_dict(self).items()}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        """A subclass whose fields reach a kernel checks them here."""
        return cls(**tree)

    def describe_other_data(self, given: Self) -> str | None:
        """Says how the data that `given` was read from differs from the training data; None if it does
        not."""
        if (ours := self.identity()) == (theirs := given.identity()):
            return None
        sizes = [_listed([f"{n:,} {noun}" for noun, n in one.sizes.items()]) for one in (ours, theirs)]
        return (
            "needs the same data that the model was fitted on, in the same order, and X is different. The "
            f"model had {sizes[0]}; X has {sizes[1]}"
        )

    def check_resumable(self, wanted: Self) -> list[str]:
        """Refuses a `wanted` setup that is another problem. Returns the `kept_params` that differ."""
        _refuse_changes(*(one.fixed_params() | {"inference": one.inference_name} for one in (self, wanted)))
        if problem := self.describe_other_data(wanted):
            raise CannotResume(problem)
        _refuse_changes(self.fixed_given_data(), wanted.fixed_given_data())
        return _differing(self.kept_params(), wanted.kept_params())


def _as_tree(value: Any) -> object:
    if hasattr(value, "to_tree"):
        return value.to_tree()
    if is_dataclass(value):
        return {name: _as_tree(own) for name, own in shallow_dict(value).items()}
    return value


def _refuse_changes(fixed: dict[str, object], asked: dict[str, object]) -> None:
    for name in _differing(fixed, asked):
        is_plain = isinstance(fixed[name], int | str)
        raise CannotResume(f"cannot change {name}" + f" from {fixed[name]!r} to {asked[name]!r}" * is_plain)


def _differing(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    def is_same(first: Any, second: Any) -> bool:
        has_array = isinstance(first, np.ndarray) or isinstance(second, np.ndarray)
        return bool(np.array_equal(first, second) if has_array else first == second)

    return [name for name in ours if not is_same(ours[name], theirs[name])]


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
