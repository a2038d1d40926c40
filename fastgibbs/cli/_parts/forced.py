"""fast_align's files of translation probabilities: `fast-align -p` writes one, and `-f` aligns by one."""

import argparse
import math
from collections.abc import Iterator

import numpy as np

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.files import TextFile
from fastgibbs._reading.cells import split_at_blanks
from fastgibbs.alignment._shared.base import Translations
from fastgibbs.data.pairs import Pairs

NULL_WORD, UNSEEN = "<eps>", 1e-9

Table = dict[str, dict[str, float]]  # by source word, and then by target word


def table_lines(table: Translations, beam: float) -> Iterator[bytes]:
    """As in fast_align, a word keeps the translations with log p >= -beam * its greatest log p."""
    chances, best = table.probabilities(slice(None)), np.zeros(len(table.source_words))
    np.maximum.at(best, table.pattern.sources, chances)
    is_kept = (chances > 0) & (
        chances >= (np.minimum(best, best**-beam) * (beam > -1000))[table.pattern.sources]
    )
    for source, target, chance in table.rows(np.flatnonzero(is_kept)):
        yield f"{source or NULL_WORD}\t{target}\t{math.log(chance):g}\n".encode(errors="replace")


def read_table(path: str, encoding: str) -> Table:
    file, table = TextFile(path, encoding), Table()
    for number, cells in enumerate(map(split_at_blanks, file), 1):
        try:
            if cells:
                source, target, log = cells
                if not float(log) <= 1e-3:
                    raise ValueError
                table.setdefault(source, {})[target] = math.exp(float(log))
        except ValueError:
            raise ValueError(
                f"Line {number:,} of {file.name} is not a source word, a target word and a log-probability, "
                "as -p writes them."
            ) from None
    if not table:
        raise ValueError(f"{file.name} is empty. -f needs a file that -p has written.")
    return table


def forced_lines(
    args: argparse.Namespace, table: Table, tension: float | None, pairs: Pairs
) -> Iterator[bytes]:
    """source ||| target ||| links ||| log-probability. A pair that is left out has its separators alone."""
    for sides in zip(pairs.source.to_lists(), pairs.target.to_lists(), strict=True):
        (given, emitted), links, score = sides[:: -1 if args.reverse else 1], "", -math.inf
        if emitted:
            rows = (table.get(word, {}) for word in (NULL_WORD, *given))
            weights = np.array([[row.get(word, UNSEEN) for word in emitted] for row in rows])
            weights *= _positions(args, tension, len(given), len(emitted))
            best = [(i - 1, j) for j, i in enumerate(weights.argmax(axis=0).tolist()) if i]
            links = "".join(f" {j}-{i}" if args.reverse else f" {i}-{j}" for i, j in best)
            mean = 0.05 + args.mean_srclen_multiplier * len(given)
            score = (
                np.log(weights.sum(axis=0).clip(1e-300)).sum()
                + len(emitted) * math.log(mean)
                - mean
                - math.lgamma(len(emitted) + 1)
            )
        yield f"{' '.join(sides[0])} ||| {' '.join(sides[1])} |||{links} ||| {score:g}\n".encode(
            errors="replace"
        )


def _positions(args: argparse.Namespace, tension: float | None, n_given: int, n_emitted: int) -> Floats:
    """(given + 1, emitted) the prior of each link, with the null word's first."""
    null = 0 if args.no_null_word else 1 / (n_given + 1) if tension is None else args.p0
    gaps = np.subtract.outer(np.arange(1, n_given + 1) / n_given, np.arange(1, n_emitted + 1) / n_emitted)
    weights = np.exp(-(tension or 0) * np.abs(gaps))
    return np.vstack([np.full(n_emitted, null), (1 - null) * weights / weights.sum(axis=0)])
