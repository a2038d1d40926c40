"""`fastgibbs segment --morphs`."""

import argparse
from collections import Counter
from itertools import chain

import fastgibbs
from fastgibbs._io.files import name_of
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.word_lists import read_word_rows
from fastgibbs.cli import _options, _saved
from fastgibbs.cli._output import say, table_lines, tell


def run(args: argparse.Namespace) -> None:
    files = _saved.outputs(args, "segment", [args.input, args.load, args.examples])
    model = (
        _saved.load(args, ["MorphSegmenter"], "a segmenter of morphs", ["examples"])
        if args.load
        else fastgibbs.MorphSegmenter(**_options.inference_params(args))
    )
    model = _saved.ready(
        args, model if args.threshold is None else model.set_params(threshold=args.threshold)
    )
    gold = _read_morphs(args, args.input) if args.gold else {}
    words = list(gold) or _read_words(args)
    if not args.load:
        model._learn(words, _read_morphs(args, args.examples) if args.examples else None, args.cluster)
    found = model.predict(words)
    with _saved.saving(args, model, files):
        if args.lexicon:
            counts = Counter(map(str.lower, chain.from_iterable(found))).most_common()
            files.write(args.lexicon, table_lines(args.lexicon, ["morph", "count"], counts))
        files.write(
            args.output,
            table_lines(args.output, ["word", "morphs"], zip(words, map(" ".join, found), strict=True)),
        )
    if gold:
        tell(f"Against gold: boundary F {fastgibbs.metrics.boundary_f_score(list(gold.values()), found):.4f}")


def _read_words(args: argparse.Namespace) -> list[str]:
    """A further cell that spells the first has its morphs. Any other has more words."""
    rows = read_word_rows(args.input, args.encoding, notes := Notes(), 1, "a word")
    cells = (
        cell
        for row in rows
        for cell in row.cells[
            : 1 if "".join("".join(row.cells[1:]).split()).startswith(row.cells[0]) else None
        ]
    )
    words = [word for cell in cells for word in cell.split()]
    say(args, f"Read {len(words):,} words ({notes}).")
    return words


def _read_morphs(args: argparse.Namespace, path: str) -> dict[str, list[str]]:
    """Of several analyses, the first is taken."""
    known = {}
    for line, (word, *cells), _ in read_word_rows(
        path, args.encoding, notes := Notes(), 2, "a word and its morphs"
    ):
        morphs = next(
            (own for own in (cells[0].split(), " ".join(cells).split()) if "".join(own) == word), None
        )
        if morphs is None:
            raise ValueError(
                f"Line {line:,} of {name_of(path)} has {cells[0]!r:.60}, which does not spell {word!r:.60}. "
                "Put spaces between the morphs."
            )
        known[word] = morphs
    say(args, f"Read {len(known):,} segmented words ({notes}).")
    return known
