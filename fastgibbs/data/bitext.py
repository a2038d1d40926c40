"""Parallel text in files: `source ||| target` lines, or a file for each side."""

import numpy as np

from fastgibbs._drafts import StrPath
from fastgibbs._training.workers import Workers
from fastgibbs.data.files import name_of
from fastgibbs.data.lines import check_same_length, read_lines
from fastgibbs.data.pairs import Pairs
from fastgibbs.data.sequences import Sequences

SEPARATOR = "|||"


def read_bitext(
    path: StrPath, target_path: StrPath | None = None, *, encoding: str = "utf-8"
) -> list[tuple[list[str], list[str]]]:
    """A (source tokens, target tokens) pair for each line of a file of `source ||| target` lines, or of
    two parallel files. They may be gzipped. A blank line gives an empty pair."""
    with Workers(None) as workers:
        sides = _read_sides(path, target_path, encoding, workers)
    sources, targets = (side.split(np.array(side.symbols, object)[side.ids].tolist()) for side in sides)
    return list(zip(sources, targets, strict=True))


def read_file_pairs(path: StrPath, target_path: StrPath | None, encoding: str, workers: Workers) -> Pairs:
    return Pairs.of(
        *_read_sides(path, target_path, encoding, workers),
        lambda numbers: f"line {', '.join(str(number + 1) for number in numbers)} of {name_of(path)}",
    )


def _read_sides(
    path: StrPath, target_path: StrPath | None, encoding: str, workers: Workers
) -> tuple[Sequences, Sequences]:
    lines = read_lines(path, encoding, workers)
    if target_path is None:
        return _split_at_separator(lines, name_of(path), workers)
    targets = read_lines(target_path, encoding, workers)
    check_same_length(path, len(lines.offsets) - 1, target_path, len(targets.offsets) - 1)
    return lines, targets


def _split_at_separator(lines: Sequences, name: str, workers: Workers) -> tuple[Sequences, Sequences]:
    words: list[object] = list(lines.symbols)
    separators = np.flatnonzero(lines.ids == (words.index(SEPARATOR) if SEPARATOR in words else -1))
    lengths = np.diff(lines.offsets)
    n_separators = np.diff(np.searchsorted(separators, lines.offsets))
    if (wrong := np.flatnonzero(n_separators != (lengths > 0))).size:
        raise ValueError(
            f"Line {wrong[0] + 1} of {name} has {n_separators[wrong[0]] or 'no'} {SEPARATOR!r} separators, "
            f"and needs one with a space on either side: source {SEPARATOR} target. For text that is split "
            "another way or holds that token, give each side in a file of its own."
        )
    starts, middles = lines.offsets[:-1], lines.offsets[:-1].copy()
    middles[lengths > 0] = separators
    runs = (starts, middles - starts), (middles + 1, lines.offsets[1:] - middles - n_separators)
    source, target = workers.share(lambda side, _: lines.runs(*runs[side]), range(3))
    return source, target
