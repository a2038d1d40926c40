"""The `fastgibbs` command."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import NoReturn

from fastgibbs._version import __version__

# Each has a module with `add_arguments` and `run`, which is imported only if it is the one asked for.
COMMANDS = {
    "topics": "Find the topics of some texts, and write two tables and a report.",
    "tag": "Tag each word of some sentences, by a hidden Markov model or a CRF.",
    "cluster": "Sort words into Brown classes, and write each one's path in the tree over them.",
    "segment": "Find the words in text that has no spaces, or the morphs in words.",
    "passages": "Cut long texts where they change their subject, into passages with offsets and key words.",
    "parse": "Learn a grammar from a treebank or from sentences, and give each sentence its tree.",
    "align": "Align the words of parallel text: one line of i-j links out for each line in.",
    "fast-align": "Stand in for fast_align, with its flags and output. `align` is far more accurate.",
    "symmetrize": "Combine the links of two directions, as fast_align's atools does.",
    "prepare": "Stream a corpus too large for memory into a file that the other commands read.",
    "info": "Describe a saved model, checkpoint or prepared corpus.",
    "demo": "Learn topics from the docstrings of Python's standard library, and write their report.",
}

INTERRUPTED, BROKEN_PIPE = 130, 141  # the shell's statuses for those signals


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastgibbs: {_one_line(message).rstrip('.')}. See {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    shortfalls: list[str] = []

    def show_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        if category.__name__ == "ConvergenceWarning":  # scikit-learn's, which is slow to import
            shortfalls.append(str(message))
        else:
            _complain(f"warning: {_in_flags(message)}")

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", category=UserWarning)
            warnings.showwarning = show_warning
            try:
                args = _parse(list(sys.argv[1:] if argv is None else argv))
                _run(args)
                # It comes last, where it is seen. --quiet hides it only from a user who chose the length.
                if shortfalls and not (args.quiet and getattr(args, "iterations", None)):
                    _complain(f"warning: {shortfalls[-1]}")
            finally:
                if not isinstance(sys.exception(), BrokenPipeError):
                    sys.stdout.flush()
    except BrokenPipeError:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or flushing it at exit fails again
        return BROKEN_PIPE
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
        return 1
    except (ValueError, MemoryError, ImportError) as error:
        _complain(_in_flags(error) or "There is not enough memory.")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _run(args: argparse.Namespace) -> None:
    with ExitStack() as stack:
        if not getattr(args, "quiet", True) and not sys.stderr.isatty():  # on a terminal, models are verbose
            stack.enter_context(_showing_the_log())
        args.cluster = None
        if getattr(args, "scheduler", None) is not None:
            if getattr(args, "load", None):
                raise ValueError("--scheduler is for training, and a model from --load needs none.")
            connected = import_module("fastgibbs.cli._cluster").connected
            args.cluster = stack.enter_context(connected(args.scheduler))
        args.run(args)


@contextmanager
def _showing_the_log() -> Iterator[None]:
    log, handler = logging.getLogger("fastgibbs"), logging.StreamHandler(sys.stderr)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="fastgibbs", description="Fast, exact Bayesian models for text.")
    parser.add_argument("--version", action="version", version=f"fastgibbs {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = import_module(f"fastgibbs.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            return command.parse_args(argv[1:])
    return parser.parse_args(argv)


def _in_flags(error: Warning | Exception | str) -> str:
    """Words an error with the command's flags. A command's only warm start is from its checkpoint."""
    from fastgibbs._estimator.errors import CannotResume, KeptParameters, NotDistributed
    from fastgibbs._system.memory import NotEnoughMemory  # which --help need not wait for

    match error:
        case CannotResume():
            return f"Going on from a checkpoint {error.problem}. Delete the checkpoint to start again."
        case KeptParameters():
            return (
                f"Going on from a checkpoint keeps the first fit's {', '.join(error.names)}. Delete the "
                "checkpoint to start again with the new values."
            )
        case NotDistributed():
            return f"{error.reason('--blocks')}. The other workers are idle."
        case NotEnoughMemory():
            return error.describe("`fastgibbs prepare`")
    return str(error)


def _complain(message: str) -> None:
    print(f"fastgibbs: {_one_line(message)}", file=sys.stderr, flush=True)


def _one_line(message: str) -> str:
    return " ".join(message.splitlines())
