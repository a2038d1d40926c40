"""Names and merges a model's topics, as --name, --names and --merge ask."""

import argparse
from typing import Any

from fastgibbs._io.files import WrongEncoding
from fastgibbs._io.spreadsheet import unguarded
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.text_files import TextColumns, read_records
from fastgibbs.cli._output import say
from fastgibbs.topics._shared.merging import Edits

EDITING_FLAGS = ("name", "names", "merge")


def asks_for_edits(args: argparse.Namespace) -> bool:
    return any(getattr(args, flag) is not None for flag in EDITING_FLAGS)


def edit(args: argparse.Namespace, model: Any) -> None:
    """Every number is one that the model had before. Topics that get one name are merged."""
    names = dict(enumerate(model.topic_names_))
    from_file = _read_names(args) if args.names is not None else {}
    _check_numbering(args, from_file, model._fit.setup.shown_edits)
    given = from_file | dict(args.name or ())
    for topic in [*given, *(topic for group in args.merge or () for topic in group)]:
        if topic not in names:
            raise ValueError(
                f"There is no topic {topic}: the model's are numbered from 0 to {len(names) - 1}."
            )
    by_name: dict[str, list[int]] = {}
    for topic, name in (names | given).items():
        by_name.setdefault(" ".join((name or "").split()).casefold(), []).append(topic)
    namesakes = [topics for name, topics in by_name.items() if name and len(topics) > 1]
    repeats = {topic: None for topics in namesakes for topic in topics[1:]}
    before = model.name_topics(names | given | repeats)._fit.setup.shown_edits.into
    after = model.merge_topics([*namesakes, *(args.merge or ())])._fit.setup.shown_edits.into
    for topic, name in enumerate(model.topic_names_):
        if len(parts := sorted(set(before[after == topic].tolist()))) > 1:
            listed = f"{', '.join(map(str, parts[:-1]))} and {parts[-1]}"
            say(args, f"Merged topics {listed} into the new topic {topic}{f', {name}' * bool(name)}.")


def _check_numbering(args: argparse.Namespace, given: dict[int, str], edits: Edits) -> None:
    """Refuses a file of names that has already been applied, and whose mergers have renumbered the topics."""

    def n_agreeing(names: list[str | None]) -> int:
        own = [(name or "").casefold() for name in names]
        return sum(
            name.casefold() == own[topic] for topic, name in given.items() if name and topic < len(own)
        )

    if n_agreeing([edits.names[shown] for shown in edits.into]) > n_agreeing(edits.names):
        raise ValueError(
            f"{args.names} numbers the topics as they were before this model's mergers. Load the model from "
            "before those; or edit the names in this model's topics.csv, and pass a copy of that."
        )


def _read_names(args: argparse.Namespace) -> dict[int, str]:
    """From a table with the columns `topic` and `name`, such as a copy of topics.csv."""
    names: dict[int, str] = {}
    try:
        records = list(
            read_records(args.names, "auto", TextColumns("name", others=("topic",)), args.encoding, Notes())
        )
    except WrongEncoding as error:  # another --encoding would garble the documents
        raise ValueError(f"{error.args[0]}. Save it as CSV UTF-8, or as XLSX.") from None
    for record in records:
        number, name = record.others[0].strip().removesuffix(".0"), unguarded(str(record.text))
        if not number.isdecimal() or names.setdefault(int(number), name) != name:
            raise ValueError(
                f"{args.names} must have each topic's number once, but has {number!r:.40} beside "
                f"{name!r:.40}."
            )
    return names
