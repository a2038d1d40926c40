"""What `fastgibbs tag --model crf` adds: a CRF's flags, and the columns that give it more features."""

import argparse
from collections.abc import Callable
from typing import Any

import fastgibbs
from fastgibbs._io.files import name_of
from fastgibbs._reading.sentence_files import joined
from fastgibbs.cli import _options, _sentences
from fastgibbs.cli._options import between

TRAINING_FLAGS = ("l1", "l2", "hidden")


def add_flags(add: Callable[..., object]) -> None:
    add(
        "--feature-column NAME",
        "one more column to go by, such as the parts of speech; may be repeated",
        action="append",
    )
    add("--l1 X", "the penalty that makes most weights 0 (default: 0)", type=between(float, 0, 1e15))
    add("--l2 X", "the penalty on the weights' squares (default: 1)", type=between(float, 0, 1e15))
    add("--hidden N", "hidden states for each tag (default: 1)", type=between(int, 1, 4096))


def new_model(args: argparse.Namespace, n_tags: int) -> Any:
    _options.refuse_flags(args, ["states", "dictionary", "order", "inference"], "cannot go with --model crf")
    if not n_tags:
        raise ValueError(f"A CRF learns from tags, and {name_of(args.input)} has none. Check --tag-column.")
    given = {"l1_penalty": args.l1, "l2_penalty": args.l2, "n_hidden": args.hidden}
    return fastgibbs.CRF(
        **_options.inference_params(args),
        **{name: value for name, value in given.items() if value is not None},
    )


def check_columns(args: argparse.Namespace, model: Any) -> None:
    if not (n_columns := model._fit.setup.n_columns):
        raise ValueError(f"{args.load} was fitted in Python on features of your own, so it cannot read text.")
    if n_columns - 1 != len(args.feature_column or ()):
        raise ValueError(
            f"{args.load} was trained with {n_columns - 1} feature columns. Give --feature-column as often, "
            "in the same order."
        )


def words_of(model: Any) -> set[str]:
    """The features have them in lower case."""
    names = (name.partition("=") for name in model._fit.setup.features)
    words = [word for kind, _, word in names if kind == "word[0]"]
    return {*words, *map(str.title, words), *map(str.upper, words)}


def sentences_of(
    args: argparse.Namespace, given: _sentences.Input
) -> tuple[list[list[str]], list[list[Any]]]:
    """The tokens, each with its feature columns after tabs; and their tags."""
    tokens, tags = joined(given.blocks())
    columns = [given.column(name) for name in args.feature_column or ()]
    for name, column in zip(args.feature_column or (), columns, strict=True):
        if column == tags:
            raise ValueError(
                f"--feature-column {name} has the tags themselves. Name theirs with --tag-column."
            )
    rows = (zip(*own, strict=True) for own in zip(tokens, *columns, strict=True))
    return [
        ["\t".join((cell or "").replace("\t", " ") for cell in cells) for cells in own] for own in rows
    ], tags
