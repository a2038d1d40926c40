"""Parallel text in files: `source ||| target` lines, or a file for each side."""

import math
import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import STANDARD_INPUT, TextFile, arriving_lines, name_of
from fastgibbs._reading.lines import check_same_length, line_blocks
from fastgibbs._training.run import Array
from fastgibbs._training.workers import Workers
from fastgibbs.data.pairs import Pairs
from fastgibbs.data.sequences import Sequences
from fastgibbs.data.tokenizer import tokenize

SEPARATOR = "|||"

# What `line_blocks` would change or refuse; the last stands for bytes that are not UTF-8.
_NOT_PLAIN = re.compile("[\0\r\ufeff\ufffd]")


def read_bitext(
    path: StrPath, target_path: StrPath | None = None, *, encoding: str = "utf-8"
) -> list[tuple[list[str], list[str]]]:
    """A (source tokens, target tokens) pair for each line of a file of `source ||| target` lines, or of
    two parallel files. They may be gzipped. A blank line gives an empty pair."""
    with Workers(None) as workers:
        sides = _read_sides(path, target_path, encoding, workers)
    return list(zip(*(side.to_lists() for side in sides), strict=True))


def read_file_pairs(path: StrPath, target_path: StrPath | None, encoding: str, workers: Workers) -> Pairs:
    return _as_pairs(_read_sides(path, target_path, encoding, workers), path, 0)


def arriving_pairs(encoding: str, workers: Workers) -> Iterator[Pairs]:
    """Runs of the lines of standard input, each as soon as it has come."""
    n_lines = 0
    for file in arriving_lines(encoding):
        (lines,) = line_blocks(file, workers, math.inf)
        yield _as_pairs(_split_at_separator(lines, file.name, n_lines, workers), STANDARD_INPUT, n_lines)
        n_lines += len(lines.offsets) - 1


def _as_pairs(sides: tuple[Sequences, Sequences], path: StrPath, n_before: int) -> Pairs:
    return Pairs.of(
        *sides,
        lambda numbers: (
            f"line {', '.join(str(n_before + number + 1) for number in numbers)} of {name_of(path)}"
        ),
    )


def side_blocks(
    file: TextFile, target_file: TextFile | None, workers: Workers, n_bytes: float
) -> Iterator[tuple[int, Sequences]]:
    """Runs of one side's sentences, after the side's number: 0 for the source. Each side has at least one."""
    n_lines = [0, 0]
    for side, text in enumerate([file, target_file] if target_file else [file]):
        for lines in line_blocks(text, workers, n_bytes):
            if target_file:
                yield side, lines
            else:
                yield from enumerate(_split_at_separator(lines, file.name, n_lines[0], workers))
            n_lines[side] += len(lines.offsets) - 1
    if target_file:
        check_same_length(file.path, n_lines[0], target_file.path, n_lines[1])


def _read_sides(
    path: StrPath, target_path: StrPath | None, encoding: str, workers: Workers
) -> tuple[Sequences, Sequences]:
    if target_path is None:
        return _split_at_separator(_read_lines(path, encoding, workers), name_of(path), 0, workers)
    source, target = (_read_lines(one, encoding, workers) for one in (path, target_path))
    check_same_length(path, len(source.offsets) - 1, target_path, len(target.offsets) - 1)
    return source, target


def _read_lines(path: StrPath, encoding: str, workers: Workers) -> Sequences:
    if encoding == "utf-8" and path != STANDARD_INPUT and Path(path).is_file():
        with suppress(UnicodeDecodeError):
            if lines := _plain_lines(path, workers):
                return lines
    (lines,) = line_blocks(TextFile(path, encoding), workers, math.inf)
    return lines


def _plain_lines(path: StrPath, workers: Workers) -> Sequences | None:
    """A file that needs no unpacking or cleaning is read on threads, and only its distinct words are decoded.
    Those tell afterwards whether it was such a file. Its start spares most others the attempt."""
    size = Path(path).stat().st_size
    with Path(path).open("rb") as file:
        if not size or _NOT_PLAIN.search(file.read(4096).decode(errors="replace")[:-1]):
            return None
        file.seek(size - 1)
        data = mmap.mmap(-1, size + (file.read(1) != b"\n"), access=mmap.ACCESS_COPY)

    def read_part(first: int, last: int) -> None:
        with Path(path).open("rb") as file:
            file.seek(first)
            file.readinto(memoryview(data)[first:last])

    workers.split(read_part, size)
    data[-1:] = b"\n"
    lines = tokenize(data, name_of(path), workers)  # type: ignore[arg-type]
    return None if _NOT_PLAIN.search("".join(map(str, lines.symbols))) else lines


def _split_at_separator(
    lines: Sequences, name: str, n_before: int, workers: Workers
) -> tuple[Sequences, Sequences]:
    words: list[object] = list(lines.symbols)
    separator, lengths = words.index(SEPARATOR) if SEPARATOR in words else -1, np.diff(lines.offsets)

    def find(first: int, last: int) -> tuple[Array, Array]:
        ends = lines.offsets[first : last + 1]
        places = ends[0] + np.flatnonzero(lines.ids[ends[0] : ends[-1]] == separator)
        return places, np.diff(np.searchsorted(places, ends))

    separators, n_separators = map(np.concatenate, zip(*workers.split(find, len(lengths)), strict=True))
    if (wrong := np.flatnonzero(n_separators != (lengths > 0))).size:
        raise ValueError(
            f"Line {n_before + wrong[0] + 1} of {name} has {n_separators[wrong[0]] or 'no'} {SEPARATOR!r} "
            f"separators, and needs one with a space on either side: source {SEPARATOR} target. For text "
            "that is split another way or holds that token, give each side in a file of its own."
        )
    starts, middles = lines.offsets[:-1], lines.offsets[:-1].copy()
    middles[lengths > 0] = separators
    runs = (starts, middles - starts), (middles + 1, lines.offsets[1:] - middles - n_separators)
    source, target = workers.share(lambda side, _: lines.runs(*runs[side]), range(3))
    return source, target
