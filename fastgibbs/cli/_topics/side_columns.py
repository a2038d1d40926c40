"""Reads the columns of side data that a topic model declares, such as its authors or responses."""

import argparse
import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

from sklearn.base import clone

from fastgibbs._checks import warn
from fastgibbs._reading.cells import as_list, cell_text
from fastgibbs.cli._options import refuse_flags
from fastgibbs.cli._output import say
from fastgibbs.cli._topics.cells import (
    Cells,
    are_numbers,
    has_value,
    one_spelling,
    read_categories,
    read_numbers,
    tidy,
)
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._commands import Column, Command, columns, commands


def named_columns(args: argparse.Namespace) -> dict[str, str]:
    """The table's heading for each column of side data that the run needs, by its declared name."""
    given = {name: heading for name in columns() if (heading := getattr(args, f"{name}_column")) is not None}
    fitting = [command.name for command in _taking(given)]
    flags = " and ".join(f"--{name}-column" for name in given)
    if not fitting:
        raise ValueError(f"No model takes {flags} together. Name one kind of side data.")
    if given and args.model not in (None, *fitting):
        raise ValueError(f"--model {args.model} has no use for {flags}. Write --model {fitting[0]}.")
    headings = given or {column.name: column.name for column in commands()[args.model or "lda"].columns}
    lists = [name for name, column in columns().items() if column.has_separator]
    if not headings.keys() & lists:
        refuse_flags(args, ["separator"], f"is for a column of {', '.join(lists[:-1])} or {lists[-1]}")
    if args.separator == "":
        raise ValueError("--separator cannot be empty.")
    return headings


def command_for(args: argparse.Namespace, cells: Cells) -> Command:
    """The model that --model names, or else the one for the side data. A response is a number if most are."""
    cells = {name: own for name, own in cells.items() if name in columns()}
    if args.model or not cells:
        return commands()[args.model or "lda"]
    by_cell = {command.columns[0].holds: command for command in _taking(cells)}
    if "response" not in cells:
        return _taking(cells)[0]
    values = [cell.strip() for cell in cells["response"] if has_value(cell)]
    for_classes = f"add --model {by_cell['class'].name}"
    if not are_numbers(values):
        if (n_classes := len(set(values))) > max(len(values) / 2, 10):
            raise ValueError(
                f"Responses such as {values[0]!r:.40} are no plain numbers, and {n_classes:,} differ. Save "
                f"them without units; or, if they are classes, {for_classes}."
            )
        return by_cell["class"]
    say(args, f"The responses are taken as numbers. If they are classes, {for_classes}.")
    return by_cell["number"]


def side_data(
    args: argparse.Namespace,
    command: Command,
    trained_classes: list[Any],
    cells: Cells,
    ids: list[str],
    tokenizer: Tokenizer | None,
) -> dict[str, Any]:
    """The keyword arguments of the model's `fit`."""

    def read(column: Column, own: list[str]) -> list[Any]:
        heading = named_columns(args)[column.name]
        if not any(map(has_value, own)):
            raise ValueError(f"The column {heading!r} is empty in every row.")
        if column.holds == "number":
            return read_numbers(own, ids, "response", "; or, for classes, add --model classifier")
        if column.holds == "class":
            return _classes(own, trained_classes)
        are_texts = column.holds == "texts"
        lists = _texts(own, ids, tokenizer) if are_texts else _names(own, column, ids, args.separator)
        if not any(chain.from_iterable(lists)):
            raise ValueError(f"The column {heading!r} has no {'word to go by' if are_texts else 'name'}.")
        if column.holds != "labels":
            return lists
        labels = iter(_classes(list(chain.from_iterable(lists)), trained_classes))
        return [list(islice(labels, len(some))) or None for some in lists]

    given = [column for column in command.columns if column.name in cells]
    side = {"y" if column.is_response else column.name: read(column, cells[column.name]) for column in given}
    command.reconcile(side)
    return side


def _taking(names: Iterable[str]) -> list[Command]:
    """The models that take all of these columns."""
    return [one for one in commands().values() if set(names) <= {column.name for column in one.columns}]


def _texts(cells: list[str], ids: list[str], tokenizer: Tokenizer | None) -> list[list[Any]]:
    """The tokens of each text in each cell."""
    lists = [
        cell.splitlines() if (listed := as_list(cell, f"Document {name:.40}")) is None else listed
        for cell, name in zip(cells, ids, strict=True)
    ]
    tokens = iter(clone(tokenizer).fit_transform(list(chain.from_iterable(lists))))
    return [list(islice(tokens, len(texts))) for texts in lists]


def _classes(cells: list[str], trained: list[Any]) -> list[Any]:
    """A saved model's classes keep their spelling."""
    names = read_categories(cells)
    own = {tidy(cell_text(label)).casefold(): label for label in trained}
    unknown = sorted({name for name in names if name and name.casefold() not in own})
    if trained and unknown:
        warn(f"The model does not know {len(unknown):,} of the classes, such as {unknown[0]!r:.40}.")
    if trained and not isinstance(trained[0], str):  # it was fitted in Python, on numbers
        return [name and own.get(name.casefold(), max(trained) + 2) for name in names]
    return [name and own.get(name.casefold(), name) for name in names]


def _names(cells: list[str], column: Column, ids: list[str], separator: str | None) -> list[list[Any]]:
    pattern, lists = re.escape(separator) if separator else r"[;|\r\n]", []
    has_lists = False
    for cell, name in zip(cells, ids, strict=True):
        listed = as_list(cell, f"The cell of {column.name} of document {name:.40}")
        has_lists |= listed is not None
        lists.append(re.split(pattern, cell) * has_value(cell) if listed is None else listed)
    if not separator and max(map(len, lists)) == 1 and not has_lists:
        for example in islice((some[0] for some in lists if some and "," in some[0]), 1):
            raise ValueError(
                f"{example!r:.60} could be one of the {column.name} or several. Add --separator , if commas "
                "part them, and --separator ';' if not."
            )
    return one_spelling(lists, matches_case=column.holds == "ids")
