"""Files of links, with a line for each sentence pair."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import TextFile, name_of
from fastgibbs._reading.lines import line_blocks
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.links import LAST_POSITION, LinkLists, Links
from fastgibbs.data.pairs import read_pairs
from fastgibbs.data.sequences import Sequences

_LINK = re.compile(r"([0-9]{1,9})([-sSpP?])([0-9]{1,9})")
_SCORE = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?|inf|nan)", re.IGNORECASE)


def read_links(
    path: StrPath, *, pairs: Any = None, one_based: bool = False, encoding: str = "utf-8"
) -> tuple[LinkLists, LinkLists]:
    """The sure links of each line, and the possible ones, which include the sure. Both count from 0.

    `i-j` is sure; `ipj` and `i?j` are possible. Given the `pairs` that the lines belong to, or a longer
    list that begins with them, it checks that no link passes the end of its sentence, and drops empty lines
    at the end of the file. In a line with `|||`, the links follow the last, or precede a score there.
    """
    shapes = None if pairs is None else read_pairs(pairs).shapes
    sure, possible = read_link_file(path, encoding, one_based, shapes)
    return sure.sorted().to_lists(), possible.sorted().to_lists()


def read_link_file(
    path: StrPath, encoding: str, one_based: bool = False, shapes: NDArray[np.int64] | None = None
) -> tuple[Links, Links]:
    with Workers(None) as workers:
        (lines,) = line_blocks(TextFile(path, encoding), workers, math.inf)
    lines, name, origin = _after_last_bars(lines), name_of(path), int(bool(one_based))
    parsed = np.empty((3, len(lines.symbols)), np.int32)  # source, target, whether it is sure
    for number, word in enumerate(lines.symbols):
        match = _LINK.fullmatch(str(word))
        if not match or not all(0 <= int(match[n]) - origin <= LAST_POSITION for n in (1, 3)):
            line = np.searchsorted(lines.offsets, np.argmax(lines.ids == number), side="right")
            raise ValueError(
                f"Line {line} of {name} has {word!r:.80}, which is not a link: i-j, or ipj for a possible "
                f"one, with positions from {origin} to {LAST_POSITION:,} and a space between links."
            )
        parsed[:, number] = int(match[1]) - origin, int(match[3]) - origin, match[2] in "-sS"
    sources, targets, is_sure = parsed[:, lines.ids]
    offsets = lines.offsets
    if shapes is not None:  # the file may stop short of the pairs, so empty lines at its end stand for none
        offsets = offsets[: np.searchsorted(offsets, offsets[-1]) + 1]
    possible = Links.from_positions(sources, targets, offsets)
    if shapes is not None:
        _check_within(possible, shapes, name, origin)
    return Links(possible.codes[is_sure > 0], running_sum(is_sure)[offsets]), possible


def _after_last_bars(lines: Sequences) -> Sequences:
    """As atools reads them. It stops at the score that `fast_align -s` puts last, which is dropped here."""
    symbols = list(map(str, lines.symbols))
    if "|||" not in symbols:
        return lines
    bars = np.flatnonzero(lines.ids == symbols.index("|||"))
    starts, ends = lines.offsets[:-1], lines.offsets[1:]
    is_score = np.array([bool(_SCORE.fullmatch(symbol)) for symbol in symbols])
    ends = ends - 2 * ((ends - starts >= 2) & np.isin(ends - 2, bars) & is_score[lines.ids[ends - 1]])
    starts = np.maximum(starts, np.append([0], bars + 1)[np.searchsorted(bars, ends)])
    return lines.runs(starts, ends - starts)


def _check_within(links: Links, shapes: NDArray[np.int64], name: str, origin: int) -> None:
    if len(links) > len(shapes):
        raise ValueError(
            f"{name} has {len(links):,} lines, but there are only {len(shapes):,} sentence pairs."
        )
    pairs = np.repeat(np.arange(len(links)), np.diff(links.offsets))
    positions = np.column_stack(links.positions)
    if (outside := np.flatnonzero((positions >= shapes[pairs]).any(axis=1))).size:
        pair, (i, j) = pairs[outside[0]], positions[outside[0]] + origin
        from_one = "" if origin else " If it counts from 1, pass --gold-one-based (one_based=True in Python)."
        raise ValueError(
            f"Line {pair + 1} of {name} has the link {i}-{j}, past the end of a pair of {shapes[pair, 0]} "
            f"and {shapes[pair, 1]} tokens.{from_one} Its lines must match the first pairs, and give the "
            "source position first."
        )
