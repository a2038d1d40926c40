"""Flags that several commands share, and the kinds of their values."""

import argparse
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def between(kind: type[Number], low: float, high: float) -> Callable[[str], Number]:
    def read(text: str) -> Number:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} from {low:g} to {high:g}")

    return read


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of the files that are read (default: utf-8)")


def add_training_flags(parser: argparse.ArgumentParser) -> None:
    add_encoding(parser)
    parser.add_argument(
        "--threads", type=between(int, -1, 1024), default=-1, metavar="N",
        help="it never changes the output (default: -1, one for each core)",
    )  # fmt: skip
    parser.add_argument("--quiet", action="store_true", help="show no progress on standard error")


def threads(args: argparse.Namespace) -> int:
    return int(args.threads) or -1
