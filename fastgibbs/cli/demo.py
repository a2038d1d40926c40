"""`fastgibbs demo`."""

import argparse
import ast
import gc
import os
import sysconfig
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastgibbs
from fastgibbs._kernels import dispatch
from fastgibbs.cli import _options
from fastgibbs.cli._output_files import OutputFiles

N_TOPICS = 20
SKIPPED_FOLDERS = {"site-packages", "dist-packages", "test", "tests"}  # not the library's own
SKIPPED_FOLDERS |= {"idlelib", "lib2to3", "encodings", "pydoc_data"}  # tools and tables

# Words of nearly every docstring, which would head every topic.
BOILERPLATE = """argument arguments called default does function given method methods module new object
objects optional return returned returns self specified true false use used using value values"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _options.adder(parser)("-o --output DIR", "the folder for report.html (default: a new temporary one)")
    _options.add_force(parser)


def run(args: argparse.Namespace) -> None:
    instruction_set = dispatch.chosen()
    library = Path(sysconfig.get_path("stdlib"))
    report = Path(args.output or tempfile.mkdtemp(prefix="fastgibbs-demo-"), "report.html")
    report.parent.mkdir(parents=True, exist_ok=True)
    files = OutputFiles("demo", [("--output", str(report))], [], args.force, quick_to_remake=True)

    print("Reading the docstrings of Python's standard library.", flush=True)
    gc.freeze()  # or each collection during parsing walks all that the imports made
    texts = {
        f"{source.relative_to(library).as_posix()} {name}".strip(): text
        for source in _sources(library)
        for name, text in _docstrings(source).items()
    }
    if not texts:
        raise ValueError(f"The demo reads the standard library's source, but {library} has none.")
    tokenizer = fastgibbs.Tokenizer(language="en", extra_stop_words=BOILERPLATE.split())
    documents = tokenizer.fit_transform(list(texts.values()))
    n_tokens = sum(map(len, documents))
    print(
        f"Learning {N_TOPICS} topics from {len(texts):,} classes and modules, of {n_tokens:,} tokens.\n",
        flush=True,
    )

    start = time.perf_counter()
    model = fastgibbs.LDA(N_TOPICS, random_state=0).fit(documents)
    seconds = time.perf_counter() - start

    shares = model.components_.sum(axis=1) / model.components_.sum()
    words = model.top_words(8)
    print("topic  share  top words")
    for topic in np.argsort(-shares):
        print(f"{topic:5}  {shares[topic]:5.1%}  {' '.join(words[topic])}")
    print(
        f"\n{model.n_iter_} sweeps in {seconds:.1f} s: {model.n_iter_ * n_tokens / seconds / 1e6:.0f} "
        f"million tokens a second on one thread, with the {instruction_set} instruction set."
    )

    with files, files.draft(str(report)) as draft:
        title = "Python's standard library"
        fastgibbs.write_report(model, documents, draft, texts=texts.values(), ids=texts, title=title)
    print(f"\nOpen the report in a browser: {report.resolve().as_uri()}")
    print("For your own texts, run: fastgibbs topics FILE -o results")


def _sources(library: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(library):
        subfolders[:] = sorted(set(subfolders) - SKIPPED_FOLDERS)
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".py"))


def _docstrings(source: Path) -> dict[str, str]:
    """One text for each class with its methods, and one for the rest of the module. Nothing is imported."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source.read_bytes())
    except (SyntaxError, ValueError, OSError):  # some distributions ship templates and examples as .py
        return {}
    texts = {}
    owners: list[ast.Module | ast.ClassDef] = [module]
    owners += [node for node in module.body if isinstance(node, ast.ClassDef)]
    for owner in owners:
        functions = [node for node in owner.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
        docstrings = [ast.get_docstring(owner, False), *(ast.get_docstring(f, False) for f in functions)]
        texts[getattr(owner, "name", "")] = " ".join(filter(None, docstrings))
    return {name: text for name, text in texts.items() if text}
