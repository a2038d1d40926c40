"""What the commands that read sentences share: their input, and scores against its tags."""

import argparse
from itertools import chain
from typing import Any

import fastgibbs
from fastgibbs.cli._output import say, tell
from fastgibbs.data.files import name_of
from fastgibbs.data.formats import SENTENCE_FORMATS
from fastgibbs.data.sentence_files import SentenceFile, read_sentence_file


def add_input(parser: argparse.ArgumentParser, use_of_tags: str) -> None:
    add = parser.add_argument
    add(
        "input", metavar="INPUT",
        help=f"a tokenised sentence on each line, word-and-tag columns, or CoNLL-U. {use_of_tags}. It may be "
        "gzipped, and - is standard input",
    )  # fmt: skip
    add(
        "--format",
        type=str.lower,
        choices=SENTENCE_FORMATS,
        help="(default: by the name and content of INPUT)",
    )
    add(
        "--tag-column",
        metavar="NAME",
        help="upos (the default) or xpos in CoNLL-U; otherwise a number from 2",
    )


def read(args: argparse.Namespace, verb: str) -> SentenceFile:
    file = read_sentence_file(args.input, args.format or "auto", args.tag_column, args.encoding)
    if not (n_tokens := sum(map(len, file.sentences.tokens))):
        raise ValueError(f"{name_of(args.input)} has no words to {verb}.")
    say(args, f"Read {len(file.sentences.tokens):,} sentences: {n_tokens:,} tokens.")
    return file


def tell_scores(gold: list[list[str | None]], tags: list[Any], states: list[Any]) -> None:
    from sklearn.metrics import v_measure_score  # slow, so only now

    if not (pairs := [pair for pair in zip(chain(*gold), chain(*tags), strict=True) if pair[0] is not None]):
        return
    true, predicted = zip(*pairs, strict=True)
    scores = {
        "many-to-one": fastgibbs.metrics.many_to_one_accuracy(true, predicted),
        "one-to-one": fastgibbs.metrics.one_to_one_accuracy(true, predicted),
        "V-measure": v_measure_score(true, predicted),
    }
    if set(true) & set(states):
        scores = {"accuracy": sum(first == second for first, second in pairs) / len(pairs)} | scores
    tell(f"{len(pairs):,} tokens against gold: {', '.join(f'{name} {x:.4f}' for name, x in scores.items())}")
