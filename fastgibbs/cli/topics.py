"""`fastgibbs topics`: its flags. The work is in _topics/, whose imports --help need not wait for."""

import argparse
import re
from typing import Any

from fastgibbs._reading.formats import COUNT_FORMATS, TEXT_FORMATS
from fastgibbs.cli import _options, _text_flags
from fastgibbs.cli._options import adder, between
from fastgibbs.topics._commands import DEFAULT_TOPICS, columns, commands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = adder(parser)
    add(
        "input INPUT",
        "a folder of .txt files; a CSV, TSV, XLSX, JSON or Parquet table; a file with a document on "
        "each line; counts; or a prepared corpus. Any file may be compressed, and - is standard input",
    )
    add(
        "-o --output DIR",
        "the folder for report.html, topics.csv, documents.csv and model.fgm",
        required=True,
    )
    add("--load MODEL", "apply a saved model, or the one in that folder, without training")
    add("--show-addresses", "do not mask mail addresses in the report's excerpts")
    _options.add_force(parser)
    _options.add_training_flags(parser)

    _text_flags.add_flags(parser, TEXT_FORMATS + COUNT_FORMATS)

    add = adder(parser, "training")
    notes = [command.help for command in commands().values() if command.help]
    add(
        "-k --topics N",
        f"how many, or auto to choose by held-out documents (default: {DEFAULT_TOPICS}; for a "
        "classifier, four for each class; with labels, two more than those)",
        type=_number_of_topics,
    )
    add(
        "--model NAME",
        f"%(choices)s (default: lda, or the one for the side data). {' '.join(notes)}",
        type=str.lower,
        choices=[*commands(), "sentiment"],
    )
    _options.add_inference_flags(add, "collapsed, or em for plsi and author; online is the quickest")

    add = adder(parser, "side data, from a table's columns")
    for column in columns().values():
        add(f"--{column.name}-column NAME", column.help)
    add("--separator TEXT", "between the names in a cell (default: ; or | or a new line)")

    add = adder(parser, "effects on the topics' shares, for effects.csv and the report")
    lists = {"nargs": "+", "action": _Names}
    add("--covariates NAME", "columns of categories, numbers or dates", **lists)
    add("--time NAME", "a column of dates or numbers, which enters as a curve")
    add("--group-column NAME", "each document's source, such as its speech, if one has several")
    add("--smooth NAME", "more columns of numbers that enter as curves", **lists)
    add("--categorical NAME", "more columns whose numbers or dates are categories", **lists)
    add("--content NAME", "a column of categories that also shifts the topics' wording (--model structural)")
    add = adder(parser.add_mutually_exclusive_group())
    add("--day-first", "read 1/3/2020 as 1 March (default: as the other dates show)")
    add("--month-first", "read 1/3/2020 as January 3")

    add = adder(parser, "short texts, by their sentence embeddings (--model embedded)")
    add("--embed", "compute them by all-MiniLM-L6-v2, for English, which is downloaded once")
    add("--embed-model DIR", "compute them by the model.onnx and tokenizer.json in this folder")
    add("--embeddings FILE", "read them from a .npy file with a row for each document")

    add = adder(parser, "what people like and dislike about each subject (--model sentiment)")
    add("--lexicon FILE", "a word and its label, such as pos or neg, on each line")
    add("--negations WORD", "those of the texts' language (default: the English ones)", **lists)

    add = adder(parser, "after a fit, mostly with --load; the changed model is written too")
    add("--name N=TEXT", "name topic N; may be repeated", type=_named_topic, action="append")
    add("--names FILE", "a table with the columns topic and name; topics with one name are merged")
    add("--merge N,N", "merge these topics; may be repeated", type=_topic_numbers, action="append")
    add("--update", "go on training with these documents, and their new words")
    add("--tree", "print the topics as a tree")
    parser.set_defaults(defaults={action.dest: action.default for action in parser._actions})


def run(args: argparse.Namespace) -> None:
    from fastgibbs.cli._topics.run import run as run_topics

    run_topics(args)


class _Names(argparse.Action):
    """Takes names between spaces or commas, and may be repeated."""

    def __call__(self, parser: object, args: argparse.Namespace, values: Any, flag: object = None) -> None:
        names = [name.strip() for value in values for name in value.split(",") if name.strip()]
        setattr(args, self.dest, [*(getattr(args, self.dest) or ()), *names])


def _named_topic(text: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*=(.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a topic's number and its name, as in 3=Trade")
    return int(found[1]), found[2]


def _topic_numbers(text: str) -> list[int]:
    if not re.fullmatch(r"\s*[0-9]{1,9}(\s*[,+ ]\s*[0-9]{1,9})+\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not the numbers of two topics or more, as in 3,7")
    return list(map(int, re.findall("[0-9]+", text)))


def _number_of_topics(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else between(int, 1, 65_000, " or auto")(text)
