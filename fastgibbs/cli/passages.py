"""`fastgibbs passages`."""

import argparse
import json
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import fastgibbs
from fastgibbs._io.files import TextFile, name_of, suffix_of
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs._reading.formats import TABLES, format_by_name
from fastgibbs._reading.inputs import text_files_in
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.text_files import TextColumns, ids_of, read_records
from fastgibbs._system.extras import import_extra
from fastgibbs.cli import _options, _table_flags, _text_flags
from fastgibbs.cli._options import adder, between
from fastgibbs.cli._output import say
from fastgibbs.cli._output_files import OutputFiles

HEADER = ["id", "passage", "start", "end", "probability", "key_words", "text"]
PARAMS = ("segment_length", "min_sentences", "max_sentences", "min_characters", "max_characters", "language")
LONGEST_SENTENCE, MOST_PLOTTED = 400, 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, count = adder(parser), between(int, 1, 2**31 - 1)
    add(
        "input INPUT",
        "a text, a folder of texts, or a table with one in each row. It may be compressed, and - is standard "
        "input",
    )
    add(
        "-o --output FILE",
        "for the passages: a table if FILE ends in .csv, and else JSON lines (default: standard output)",
    )
    add("--plot FILE", f"draw the first {MOST_PLOTTED} texts' boundaries, as .png, .svg or .pdf")
    add(
        "-k --passages N",
        "so many in each text, or one for each sentence of a shorter one (default: inferred)",
        type=count,
    )
    add(
        "--segment-length N",
        "the sentences that a passage is expected to have (default: learnt)",
        type=between(float, 1, 1e9),
    )
    add("--min-sentences N", "(default: 1)", type=count)
    add("--max-sentences N", "(default: 500)", type=count)
    add("--min-characters N", type=count)
    add("--max-characters N", type=count)
    add("--language NAME", "a code or an English name (default: each text's own)")
    add("--stop-words LIST", _text_flags.STOP_WORDS_HELP, nargs="+")
    add(
        "--threads N",
        "it never changes the output (default: -1, one for each core)",
        type=between(int, -1, 1024),
        default=-1,
    )
    add("--quiet", "show only warnings and errors")
    _options.add_encoding(parser)
    _options.add_force(parser)
    add = adder(parser, "reading a table")
    add("--text-column NAME", "(default: text, or the one with such a name)")
    add("--id-column NAME", "(default: id, or the row's number)")
    _table_flags.add_flags(add, TABLES)


def run(args: argparse.Namespace) -> None:
    files = OutputFiles(
        "passages",
        [("--output", args.output), ("--plot", args.plot)],
        [args.input],
        args.force,
        quick_to_remake=True,
    )
    if args.plot:
        import_extra("matplotlib", "plots", "--plot").use("agg")
        if Path(args.plot).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot must name a .png, .svg or .pdf file; got {args.plot}.")
    ids, texts = _read(args, notes := Notes())
    sentences = [
        fastgibbs.split_sentences(text, min(args.max_characters or LONGEST_SENTENCE, LONGEST_SENTENCE))
        if text.strip()
        else []
        for text in texts
    ]
    if not any(sentences):
        raise ValueError(f"{name_of(args.input)} has no text to cut.")
    say(
        args,
        f"Read {len(texts):,} text{'s' * (len(texts) > 1)} ({notes}): {sum(map(len, sentences)):,} "
        "sentences.",
    )
    params = {name: getattr(args, name) for name in PARAMS if getattr(args, name) is not None}
    model = fastgibbs.DiscourseSegmenter(
        **params, **_text_flags.stop_word_params(args), n_jobs=_options.threads(args)
    )
    documents = model._read(sentences)
    counts = [args.passages and min(args.passages, len(own)) for own in sentences]
    lengths = model.fit_predict(documents, n_segments=counts)
    chances, key_words = model.transform(documents, n_segments=counts), model.key_words(documents, lengths)
    rows = (
        row for own in zip(ids, sentences, lengths, chances, key_words, strict=True) for row in _rows(*own)
    )
    with files:
        files.write(
            args.output,
            csv_pieces(HEADER, rows)
            if args.output and suffix_of(args.output) == ".csv"
            else _json_lines(rows),
        )
        if args.plot:
            some = slice(MOST_PLOTTED)
            figure = fastgibbs.plots.passages(chances[some], lengths[some], key_words[some], titles=ids[some])
            with files.draft(args.plot) as draft:
                figure.savefig(draft, format=Path(args.plot).suffix[1:].lower())
    say(args, f"Found {sum(map(len, lengths)):,} passages.")


def _read(args: argparse.Namespace, notes: Notes) -> tuple[list[str], list[str]]:
    """A plain file keeps its line ends, so that offsets count its own characters."""
    columns = TextColumns(args.text_column, args.id_column, layout=_table_flags.layout(args))
    path = Path(args.input)
    if (format := args.format or format_by_name(args.input)) in TABLES or columns != TextColumns():
        records = list(read_records(args.input, format or "auto", columns, args.encoding, notes))
        return ids_of(records), [str(record.text) for record in records]
    notes.add("folder" if format == "folder" else "plain text")
    names = (
        {name: path / name for name in text_files_in(path)} if format == "folder" else {path.name: args.input}
    )
    return list(names), ["".join(TextFile(own, args.encoding).decoded_blocks()) for own in names.values()]


def _rows(
    name: str, sentences: list[str], lengths: list[int], chances: Any, key_words: list[list[str]]
) -> Iterator[list[object]]:
    """A passage's probability is that of a boundary at its start. An empty text keeps a row."""
    places, bounds = [*accumulate(map(len, sentences), initial=0)], accumulate(lengths or [0], initial=0)
    for number, ((first, last), words) in enumerate(zip(pairwise(bounds), key_words or [[]], strict=True)):
        chance = round(float(chances[first - 1]), 3) if first else 1.0
        yield [
            name,
            number,
            places[first],
            places[last],
            chance,
            " ".join(words),
            "".join(sentences[first:last]),
        ]


def _json_lines(rows: Iterable[list[object]]) -> Iterator[bytes]:
    return (
        json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=False).encode(errors="replace") + b"\n"
        for row in rows
    )
