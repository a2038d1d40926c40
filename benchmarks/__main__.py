"""Prints the machine, the versions and the tables: python -m benchmarks [MODEL [MEASURE ...]]."""

import argparse
import re
import warnings
from importlib.metadata import version
from pathlib import Path

import tomotopy

import fastgibbs
from benchmarks import (
    alignment,
    chains,
    corpora,
    extensions,
    grammars,
    hmm,
    languages,
    lda,
    limits,
    meaning,
    peers,
    scale,
    segments,
    structure,
    studies,
    table,
    topic_methods,
    topic_quality,
    topics_command,
)

MODELS = {
    "lda": lda.MEASURES,
    "topic-methods": topic_methods.MEASURES,
    "topic-quality": topic_quality.MEASURES,
    "extensions": extensions.MEASURES,
    "studies": studies.MEASURES,
    "topics-command": topics_command.MEASURES,
    "languages": languages.MEASURES,
    "hmm": hmm.MEASURES,
    "chains": chains.MEASURES,
    "grammars": grammars.MEASURES,
    "structure": structure.MEASURES,
    "segments": segments.MEASURES,
    "meaning": meaning.MEASURES,
    "alignment": alignment.MEASURES,
    "scale": scale.MEASURES,
    "limits": limits.MEASURES,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("model", nargs="?", choices=MODELS, help="all by default")
    parser.add_argument("measures", nargs="*", help="functions of that model's file; all by default")
    parser.add_argument("--corpus", help="all by default")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median")
    args = parser.parse_args()
    offered = [pair for model in ([args.model] if args.model else MODELS) for pair in MODELS[model].items()]
    jobs = [
        (measure, corpus)
        for measure, names in offered
        for corpus in names
        if (not args.measures or measure.__name__ in args.measures) and args.corpus in (None, corpus)
    ]
    if not jobs or set(args.measures) - {measure.__name__ for measure, _ in jobs}:
        choices = "; ".join(f"{measure.__name__} on {', '.join(names)}" for measure, names in offered)
        parser.error(f"the measures are {choices}")
    corpora.data_folder()
    warnings.filterwarnings("ignore", "The fit has not converged")  # many runs are short on purpose

    processor = re.findall(r"(?:cpu family|model name)\s*: (.*)", Path("/proc/cpuinfo").read_text())[:2]
    print(f"processor: family {', '.join(processor)}")
    fastgibbs.show_config()
    print(f"tomotopy: {tomotopy.__version__}, {tomotopy.isa}")
    for peer in ("gensim", "hmmlearn", "python-crfsuite", "pynini", "torch-struct", "eflomal", "sil-thot"):
        print(f"{peer}: {version(peer)}")
    print(f"MALLET: {peers.mallet_version()}\n\n{table.HEADER}")
    for measure, corpus in jobs:
        for row in measure(corpus, args.repeats):
            print(row.markdown(corpus), flush=True)


if __name__ == "__main__":
    main()
