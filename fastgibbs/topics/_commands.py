"""How a topic model appears in `fastgibbs topics`.

A model's package lists its `COMMANDS` in its `__init__.py`, so that `--help` need not import the model.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

DEFAULT_TOPICS = 20


@dataclass(frozen=True)
class Column:
    """A column of side data. Its flag is --NAME-column, and `name` is also its heading by default."""

    name: str
    # What a cell holds: a number, a class or a list of labels to predict; or a list of names, of ids (whose
    # case matters) or of texts.
    holds: Literal["number", "class", "labels", "names", "ids", "texts"]
    help: str

    @property
    def is_response(self) -> bool:
        """A response goes to `fit` as `y`; any other column goes by its own name."""
        return self.holds in ("number", "class", "labels")

    @property
    def has_separator(self) -> bool:
        return self.holds in ("labels", "names", "ids")


@dataclass(frozen=True)
class Command:
    name: str  # the value of --model
    model: str  # the class
    columns: tuple[Column, ...] = ()
    help: str = ""  # a sentence for --help, if the name does not say enough
    default_topics: int | None = DEFAULT_TOPICS  # None leaves the number to the class's own default
    score_name: str = ""  # of what `score` gives for a response
    takes: Literal["covariates", "times", "embeddings"] | None = None  # side data that has flags of its own
    # Makes the lists of several columns agree, in place, if `fit` needs that.
    reconcile: Callable[[dict[str, Any]], None] = lambda side: None


def commands() -> dict[str, Command]:
    """Those of every package of a model in this folder, by name."""
    packages = (one.name for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.name[0] != "_")
    return {one.name: one for name in packages for one in import_module(f"fastgibbs.topics.{name}").COMMANDS}


def columns() -> dict[str, Column]:
    """Every column that a model takes, by name."""
    return {column.name: column for command in commands().values() for column in command.columns}
