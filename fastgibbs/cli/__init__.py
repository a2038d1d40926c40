"""The `fastgibbs` command."""

import argparse
import sys
from collections.abc import Sequence

from fastgibbs import __version__
from fastgibbs.cli import demo

INTERRUPTED = 130  # the shell's status for Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fastgibbs", description="Fast, exact Bayesian models for text.")
    parser.add_argument("--version", action="version", version=f"fastgibbs {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    commands.add_parser("demo", help=demo.__doc__, description=demo.__doc__).set_defaults(run=demo.run)
    args = parser.parse_args(argv)
    try:
        args.run()
    except (ValueError, OSError, MemoryError) as error:
        print(f"fastgibbs: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
