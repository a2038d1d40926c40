"""Prints the machine, the versions and the table: python -m benchmarks [MEASURE ...]."""

import argparse
import re
from pathlib import Path

import tomotopy

import fastgibbs
from benchmarks import corpora, lda, peers, table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(lda.MEASURES)}; all by default")
    parser.add_argument("--corpus", choices=corpora.NAMES, help="both by default")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median")
    args = parser.parse_args()
    if unknown := set(args.measures) - set(lda.MEASURES):
        parser.error(f"no such measure: {', '.join(sorted(unknown))}")
    corpora.data_folder()

    processor = re.findall(r"(?:cpu family|model name)\s*: (.*)", Path("/proc/cpuinfo").read_text())[:2]
    print(f"processor: family {', '.join(processor)}")
    fastgibbs.show_config()
    print(f"tomotopy: {tomotopy.__version__}, {tomotopy.isa}")
    print(f"MALLET: {peers.mallet_version()}\n\n{table.HEADER}")
    for measure in args.measures or lda.MEASURES:
        for corpus in [args.corpus] if args.corpus else corpora.NAMES:
            for row in lda.MEASURES[measure](corpus, args.repeats):
                print(row.markdown(corpus), flush=True)


if __name__ == "__main__":
    main()
