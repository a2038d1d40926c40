"""`fastgibbs segment`."""

import argparse
from collections import Counter
from itertools import chain
from typing import Any

import fastgibbs
from fastgibbs._checks import warn
from fastgibbs._io.files import name_of
from fastgibbs._reading.formats import COUNT_FORMATS, TEXT_FORMATS, format_by_name
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.text_files import TextColumns, read_records
from fastgibbs.cli import _options, _saved, _table_flags
from fastgibbs.cli._options import adder, between
from fastgibbs.cli._output import say, say_unknown, table_lines, tell
from fastgibbs.cli._parts import morphs
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.data.coverage import Coverage
from fastgibbs.data.utterances import read_texts

PARAMS = ("order", "concentration", "pair_concentration", "max_word_length")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = adder(parser)
    add(
        "input INPUT",
        "an utterance on each line, or in each row of a table. A space in it is a known boundary, "
        "unless --gold. It may be compressed, and - is standard input",
    )
    add("-o --output FILE", "for the lines, with their words spaced (default: standard output)")
    add("--gold", "the spaces of INPUT are the answer: hide them, and score by them")
    add("--lexicon FILE", "write the model's words and their counts")
    _options.add_training_flags(parser)

    add = adder(parser, "morphs")
    add(
        "--morphs",
        "INPUT is a list of words, with or without counts: write each word, a tab and its morphs. With "
        "--gold, it has those too",
    )
    add("--examples FILE", "learn from these words too, each with a tab and its morphs")
    add(
        "--threshold P",
        "cut where that is more probable than this: less for finer morphs (default: 0.4)",
        type=between(float, 0, 0.999),
    )

    add = adder(parser, "reading")
    add("--text-column NAME", "of a table (default: text, or the one with such a name)")
    _table_flags.add_flags(add, TEXT_FORMATS)

    add = adder(parser, "training")
    add("--order", "2 lets a word depend on the one before (default: 2)", type=int, choices=(1, 2))
    add(
        "--concentration X",
        "more allows more distinct words (default: 3000; 20 in order 1)",
        type=between(float, 1e-3, 1e5),
    )
    add(
        "--pair-concentration X",
        "in order 2, more gives longer words (default: 100)",
        type=between(float, 1e-3, 1e5),
    )
    add("--max-word-length N", "in letters (default: 20)", type=between(int, 1, 32))
    _options.add_run_flags(add)
    _saved.add_flags(parser, "segment")


def run(args: argparse.Namespace) -> None:
    if args.morphs:
        _options.refuse_flags(
            args, [*PARAMS, "format", "text_column", *_table_flags.LAYOUT_FLAGS], "is not for --morphs"
        )
        return morphs.run(args)
    _options.refuse_flags(args, ["examples", "threshold"], "is for --morphs")
    files = _saved.outputs(args, "segment", [args.input, args.load])
    model = (
        _saved.load(args, ["WordSegmenter"], "a segmenter of words", PARAMS)
        if args.load
        else _new_model(args)
    )
    lines = _read_lines(args, notes := Notes())
    given = [line.split() for line in lines]
    if not (n_filled := sum(map(bool, given))):
        raise ValueError(f"{name_of(args.input)} has no text to segment.")
    n_spaced = sum(len(words) > 1 for words in given)
    if args.gold and not n_spaced:
        raise ValueError(f"--gold scores by the spaces of {name_of(args.input)}, and it has none.")
    if not args.gold and 2 * n_spaced > n_filled:
        warn("Most lines have spaces, which are taken as known boundaries. To test against them, add --gold.")
    texts = [("" if args.gold else " ").join(words) for words in given]
    say(args, f"Read {len(texts):,} lines ({notes}): {sum(map(len, texts)):,} characters.")
    model = _saved.ready(args, model)
    found = model.predict(texts) if args.load else model._learn_and_predict(texts, None, args.cluster)
    if args.load:
        words = Counter(filter(str.strip, chain.from_iterable(found)))
        say_unknown(args, Coverage.of(words, model.lexicon_), "words found")
    with _saved.saving(args, model, files):
        if args.lexicon:
            files.write(args.lexicon, table_lines(args.lexicon, ["word", "count"], model.lexicon_.items()))
        spaced = (" ".join(filter(str.strip, words)) for words in found)
        files.write(args.output, table_lines(args.output, ["text"], zip(spaced)))
    if args.gold:
        scores = {
            name: getattr(fastgibbs.metrics, f"{name}_f_score")(given, found)
            for name in ("token", "boundary", "lexicon")
        }
        tell(f"Against gold: {', '.join(f'{name} F {score:.4f}' for name, score in scores.items())}")


def _read_lines(args: argparse.Namespace, notes: Notes) -> list[str]:
    reading_flags = ["format", "text_column", *_table_flags.LAYOUT_FLAGS]
    corpus = prepared_input(args, args.input, ("tokens",), reading_flags)
    if corpus is not None:
        notes.add("prepared")
        return read_texts(corpus)
    # Any name but a table's is that of lines, such as the .dat that counts have too.
    format = args.format or ("lines" if format_by_name(args.input) in COUNT_FORMATS else "auto")
    columns = TextColumns(args.text_column, layout=_table_flags.layout(args))
    return [str(record.text) for record in read_records(args.input, format, columns, args.encoding, notes)]


def _new_model(args: argparse.Namespace) -> Any:
    if args.order == 1:
        _options.refuse_flags(args, ["pair_concentration"], "is for --order 2")
    given = {name: getattr(args, name) for name in PARAMS if getattr(args, name) is not None}
    return fastgibbs.WordSegmenter(**given, **_options.inference_params(args))
