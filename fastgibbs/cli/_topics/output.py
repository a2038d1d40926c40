"""The files that `fastgibbs topics` writes, and what it prints."""

import argparse
import os
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastgibbs._checks import warn
from fastgibbs._io.files import STANDARD_INPUT
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs._reading.inputs import with_vocabulary
from fastgibbs.cli import _saved
from fastgibbs.cli._output_files import OutputFiles
from fastgibbs.cli._own_files import digest_of, sealed, vouched_for
from fastgibbs.cli._topics.covariates import covariate_headings
from fastgibbs.cli._topics.editing import asks_for_edits
from fastgibbs.report._page import render
from fastgibbs.topics._results.effect_tables import AGAINST
from fastgibbs.topics._results.selection import choice_of
from fastgibbs.topics._results.tables import Table, TopicResults

MODEL, TOPICS, DOCUMENTS, REPORT = "model.fgm", "topics.csv", "documents.csv", "report.html"
EFFECTS, N_TOPICS = "effects.csv", "n_topics.csv"


def writes_model(args: argparse.Namespace) -> bool:
    return not args.load or args.update or asks_for_edits(args)


def check_folder(args: argparse.Namespace, folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not args.output or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(
            f"--output cannot write in {args.output!r}. Name a folder that is writable, or a new one."
        )
    if folder.is_dir():
        loaded = _saved.topic_model_path(args) if args.load and writes_model(args) else args.load
        others = loaded, args.names, args.embeddings, *(args.stop_words or ())
        _output_files(
            args, folder, [*with_vocabulary(args.input, args.vocabulary), *others]
        )  # which checks them


def write(
    args: argparse.Namespace,
    folder: Path,
    results: TopicResults,
    texts: list[str] | None,
    effects: pd.DataFrame | None,
) -> list[str]:
    """Returns the names of the files beside the report."""
    title = "Topics" if args.input == STANDARD_INPUT else f"Topics of {Path(args.input).resolve().name}"
    tables = {TOPICS: iter([results.topic_table()]), DOCUMENTS: results.document_tables()}
    if effects is not None:
        tables[EFFECTS] = iter([_effect_columns(effects)])
    if args.topics == "auto" and (choice := choice_of(results.model)):
        tables[N_TOPICS] = iter([choice._columns() | {"chosen": choice.n_components == choice.recommended}])
    folder.mkdir(parents=True, exist_ok=True)
    earlier = vouched_for(folder / REPORT)
    with _output_files(args, folder, []) as files:
        for name, pieces in tables.items():
            files.write(str(folder / name), _csv(pieces))
        page, digests = render(results, texts, title, not args.show_addresses, effects=effects), set[str]()
        if writes_model(args):
            _saved.save(results.model, files, str(folder / MODEL))
        elif (path := _saved.topic_model_path(args)).is_file():
            # So the command's own model gives the same report on its own documents, to the byte.
            digests = {digest_of(path)} & vouched_for(path.with_name(REPORT))
        files.write(str(folder / REPORT), [sealed(page, [*digests, *map(digest_of, files.drafts.values())])])
    for name in (EFFECTS, N_TOPICS):
        if name not in tables and (stale := folder / name).is_file():
            if digest_of(stale) in earlier:  # it went with the results that these replace
                stale.unlink()
            else:
                warn(f"{stale} is not from this run, so it may not go with these results.")
    return [*tables, *[MODEL] * writes_model(args)]


def summary(results: TopicResults) -> str:
    largest_first = np.argsort(-results.shares, kind="stable")
    lines = (f"{k:5}  {results.shares[k]:6.1%}  {results.describe(k)}\n" for k in largest_first)
    return "".join(["topic   share  top words\n", *lines])


def tree_text(results: TopicResults) -> str:
    """The topics as a tree that grows to the right."""
    joins, n_topics = results.model.topic_tree()[:, :2].astype(int), len(results.shares)
    lines, waiting = (
        [],
        [(2 * n_topics - 2, "", "")],
    )  # a node, and what its first line and its others begin with
    while waiting:
        node, first, rest = waiting.pop()
        if node < n_topics:
            lines.append(f"{first} {node} {results.describe(node, 6)}\n")
        else:
            upper, lower = joins[node - n_topics]
            waiting += [(lower, f"{rest}└─", f"{rest}  "), (upper, f"{first}┬─", f"{rest}│ ")]
    return "".join(lines)


def _output_files(args: argparse.Namespace, folder: Path, inputs: list[Any]) -> OutputFiles:
    wanted = {MODEL: writes_model(args), EFFECTS: covariate_headings(args), N_TOPICS: args.topics == "auto"}
    names = [TOPICS, DOCUMENTS, REPORT, *filter(wanted.get, wanted)]
    return OutputFiles(
        "topics", [("--output", str(folder / name)) for name in names], inputs, args.force,
        known=vouched_for(folder / REPORT), quick_to_remake=True,
    )  # fmt: skip


def _effect_columns(effects: pd.DataFrame) -> Table:
    """A date at midnight goes without its hour, and a value keeps all its digits. A file has no `attrs`, so a
    last column has the category that each is compared with."""

    def written(value: object) -> object:
        if isinstance(value, float):
            return int(value) if value.is_integer() else Decimal(repr(value))
        return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else value

    firsts = {name: first for name, (_, first, _) in effects.attrs["covariates"].items()}
    columns = {str(name): effects[name].tolist() for name in effects}
    return columns | {
        "value": list(map(written, columns["value"])),
        AGAINST: list(map(firsts.get, columns["covariate"])),
    }


def _csv(tables: Iterator[Table]) -> Iterator[bytes]:
    first = next(tables)
    rows = (row for table in chain([first], tables) for row in zip(*table.values(), strict=True))
    return csv_pieces(first, rows)
