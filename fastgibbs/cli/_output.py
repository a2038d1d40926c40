"""What the commands print: results to standard output, and all else to standard error."""

import argparse
import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from fastgibbs._checks import warn
from fastgibbs._io.files import suffix_of
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs.data.coverage import Coverage
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs

LINES_AT_A_TIME = 2**15


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def say(args: argparse.Namespace, message: str) -> None:
    """Prints a message on standard error, unless --quiet was given."""
    if not args.quiet:
        tell(message)


def say_unknown(args: argparse.Namespace, coverage: Coverage, noun: str = "tokens") -> None:
    """For --load. Where most is unknown, the text is not what the model was trained for."""
    if 2 * coverage.n_unknown > coverage.n_tokens:
        warn(coverage.describe(noun))
    else:
        say(args, coverage.describe(noun))


def say_pairs(args: argparse.Namespace, pairs: Pairs, format: str) -> None:
    n_tokens = len(pairs.source.ids), len(pairs.target.ids)
    say(args, f"Read {len(pairs):,} pairs ({format}): {n_tokens[0]:,} and {n_tokens[1]:,} tokens.")


def has_terminal(args: argparse.Namespace) -> bool:
    """Whether to draw progress bars, which would litter a log."""
    return not args.quiet and sys.stderr.isatty()


def has_tokens(pairs: Pairs) -> bool:
    """Whether any pair has tokens. If none has, a command must still write a line for each pair."""
    if not len(pairs.target.ids):
        warn("No line has tokens on both sides, so there are no links.")
    return bool(len(pairs.target.ids))


def show(pieces: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    except OSError as error:
        if os.name == "nt" and error.errno == errno.EINVAL:  # which is how Windows reports a closed pipe
            raise BrokenPipeError from error
        raise


def table_lines(path: str | None, header: list[str], rows: Iterable[Sequence[object]]) -> Iterable[bytes]:
    """For a spreadsheet, CSV, if the file's name says so. For programs, the exact words between tabs."""
    if path and suffix_of(path) == ".csv":
        return csv_pieces(header, rows)
    cells = ((f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row) for row in rows)
    return (("\t".join(row) + "\n").encode(errors="replace") for row in cells)


def link_lines(links: Links) -> Iterator[bytes]:
    for first in range(0, len(links), LINES_AT_A_TIME):
        yield links.part(first, first + LINES_AT_A_TIME).to_text()
