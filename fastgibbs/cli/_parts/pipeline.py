"""What `fastgibbs align` reads and writes for people who clean bitext, or project annotations over it."""

import argparse
from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from fastgibbs._io.files import name_of
from fastgibbs._reading.link_files import read_link_file
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.word_lists import read_word_rows
from fastgibbs.alignment.hmm.bare_model import BareHMMAligner
from fastgibbs.cli import _options
from fastgibbs.cli._output import say, table_lines
from fastgibbs.cli._output_files import OutputFiles
from fastgibbs.data.pairs import Pairs

OUTPUTS = ("scores", "kept", "forward", "reverse")


def add_flags(add: Callable[..., None]) -> None:
    add(
        "--scores FILE",
        "write each pair's score for filtering, and its two directions' gains, in nats for a token",
    )
    add("--kept FILE", "write the pairs that score above --min-score, as 'source ||| target' lines")
    add(
        "--min-score X",
        "(default: 0, which is no better than chance)",
        type=_options.between(float, -100, 100),
    )
    add("--forward FILE", "write the links of the direction that gives each target token one at most")
    add("--reverse FILE", "and those of the other, with the source position first too")
    add("--links FILE", "known links of the first lines, which are kept and learnt from")
    add("--dictionary FILE", "a source word and its translation on each line")
    add("--update", "with --load, go on learning from these pairs; keep the result with --save")


def check_flags(args: argparse.Namespace, model: object) -> None:
    if not isinstance(model, BareHMMAligner):
        _options.refuse_flags(
            args,
            [*OUTPUTS, "links", "dictionary", "update"],
            f"is for an HMMAligner, and this one is of another kind, {type(model).__name__}",
        )
    _options.refuse_flags(args, [] if args.load else ["update"], "goes on from the model of --load")
    _options.refuse_flags(args, [] if args.kept else ["min_score"], "is for --kept")


def read_evidence(args: argparse.Namespace, pairs: Pairs) -> dict[str, Any]:
    """As arguments of `fit`."""
    given: dict[str, Any] = {}
    if args.links:
        given["links"] = pairs.read_links(
            read_link_file(args.links, args.encoding, args.gold_one_based, pairs.shapes)[0]
        )
    if args.dictionary:
        rows = read_word_rows(
            args.dictionary, args.encoding, notes := Notes(), 2, "a source word and a target word"
        )
        given["dictionary"] = entries = [(row.cells[0], row.cells[1]) for row in rows]
        words = [set(map(str.lower, map(str, side.symbols))) for side in (pairs.source, pairs.target)]
        n_met, n_swapped = (
            sum(e.lower() in words[side] and f.lower() in words[1 - side] for e, f in entries)
            for side in (0, 1)
        )
        if n_swapped > 2 * n_met + 2:
            raise ValueError(
                f"{name_of(args.dictionary)} seems to have the target's words first. Swap its columns."
            )
        say(args, f"Read {len(entries):,} entries ({notes}), of which the text has both words of {n_met:,}.")
    return given


def write(args: argparse.Namespace, model: BareHMMAligner, pairs: Pairs, files: OutputFiles) -> None:
    runs = pairs.runs()
    for name, share in ((args.forward, 1), (args.reverse, 0)):
        if name:
            files.write(name, (model._predict_links(pairs.part(*run), None, share).to_text() for run in runs))
    if not args.scores and not args.kept:
        return
    scores = np.vstack([np.zeros((0, 3)), *(model.pair_scores(pairs.part(*run)) for run in runs)])
    if args.scores:
        files.write(
            args.scores,
            table_lines(args.scores, ["score", "forward", "reverse"], map(np.ndarray.tolist, scores)),
        )
    if args.kept:
        is_kept = scores[:, 0] > (args.min_score or 0)

        def kept_lines(first: int, last: int) -> bytes:
            part = pairs.part(first, last)
            rows = compress(
                zip(part.source.to_lists(), part.target.to_lists(), strict=True), is_kept[first:last]
            )
            return "".join(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in rows).encode(
                errors="replace"
            )

        files.write(args.kept, (kept_lines(*run) for run in runs))
        say(args, f"Kept {is_kept.sum():,} of {len(pairs):,} pairs.")
