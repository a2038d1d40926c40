"""The `fastgibbs` command."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from fastgibbs import __version__
from fastgibbs.cli import align, demo, fast_align, symmetrize
from fastgibbs.cli._output import tell

COMMANDS = {"align": align, "fast-align": fast_align, "symmetrize": symmetrize, "demo": demo}

INTERRUPTED, BROKEN_PIPE = 130, 141  # the shell's statuses for those signals


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fastgibbs", description="Fast, exact Bayesian models for text.")
    parser.add_argument("--version", action="version", version=f"fastgibbs {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        # An abbreviation that works today would break when a later release adds a flag.
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("always", category=UserWarning)
            warnings.showwarning = lambda message, *_, **__: tell(f"fastgibbs: warning: {message}")
            args.run(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or flushing it at exit fails again
        return BROKEN_PIPE
    except (ValueError, OSError, MemoryError) as error:
        tell(f"fastgibbs: {error}")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
