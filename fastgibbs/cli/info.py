"""`fastgibbs info`."""

import argparse
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastgibbs
from fastgibbs._io import model_file
from fastgibbs.cli._options import adder
from fastgibbs.cli._output import show
from fastgibbs.data.corpus_file import is_corpus_file

N_WORDS, MOST_LISTED = 8, 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    adder(parser)("model MODEL", "a model file, a prepared corpus, or a folder that `fastgibbs topics` wrote")


def run(args: argparse.Namespace) -> None:
    path = Path(args.model, "model.fgm") if Path(args.model).is_dir() else Path(args.model)
    if is_corpus_file(path):
        show((f"{name:<16}{value}\n".encode() for name, value in _facts_of_corpus(path)))
        return
    model = fastgibbs.load(path)
    lines = [f"{name:<16}{value}" for name, value in _facts(model, path)]
    if hasattr(model, "top_words"):
        is_mixture = isinstance(model, fastgibbs.UnigramMixture)  # whose classes are its topics
        names = getattr(model, "classes_" if is_mixture else "states_", None)
        ranked = model.top_words(N_WORDS)
        rows = (range(len(ranked)) if names is None else names)[:MOST_LISTED]
        given = getattr(model, "topic_names_", [None] * len(ranked))
        listed = (
            f"{own}: " * bool(own) + " ".join(map(str, words))
            for own, words in zip(given, ranked, strict=True)
        )
        lines += ["", *(f"{name!s:>6}  {words}" for name, words in zip(rows, listed, strict=False))]
        lines += [f"and {len(ranked) - MOST_LISTED:,} more"] * (len(ranked) > MOST_LISTED)
    if hasattr(model, "lexicon_"):
        lines += ["", " ".join(list(model.lexicon_)[:MOST_LISTED])]
    show(f"{line}\n".encode(errors="replace") for line in lines)


def _facts_of_corpus(path: Path) -> Iterator[tuple[str, object]]:
    corpus = fastgibbs.load_corpus(path)
    content = corpus._content
    yield from (("corpus of", corpus.holds), ("file", f"{path.stat().st_size:,} bytes"))
    yield from (("items", f"{len(corpus):,}"), ("tokens", f"{corpus.n_tokens:,}"))
    of_sides = [len(side.symbols) for side in content.sides]
    sizes = of_sides if content.counts is None else content.counts.shape[1:]
    yield "words", " and ".join(f"{size:,}" for size in sizes)
    if content.tags:
        yield "tags", sum(map(bool, content.tags.symbols))
    if content.other_columns:
        yield "other columns", ", ".join(content.other_columns)
    if content.tokenizer:
        yield "tokenizer", _own_params(fastgibbs.Tokenizer._from_tree(content.tokenizer))


def _facts(model: Any, path: Path) -> Iterator[tuple[str, object]]:
    setup, run = model._fit.setup, model._fit.run
    yield "model", type(model).__name__
    yield "file", f"{path.stat().st_size:,} bytes, written by fastgibbs {model_file.read(path)['release']}"
    if hasattr(model, "inference"):
        yield "inference", setup.inference_name
    if hasattr(model, "topic_word_"):
        yield from (("topics", f"{len(model.topic_names_):,}"), ("documents", f"{setup.n_documents:,}"))
    for kind in getattr(setup, "kinds", ()):
        yield kind.replace("_", " "), f"{len(setup.labels[kind]):,}"
    if hasattr(model, "states_"):
        yield "states", f"{len(model.states_):,}"
    if hasattr(model, "paths_"):
        yield "classes", f"{model.n_components_:,}"
    if hasattr(model, "lexicon_"):
        yield "order", setup.options.order
        yield from (("words", f"{len(model.lexicon_):,}"), ("letters", f"{setup.n_tokens:,}"))
    elif hasattr(model, "source_vocabulary_"):
        n_source, n_target = len(model.source_vocabulary_), len(model.target_vocabulary_)
        yield "words", f"{n_source:,} source and {n_target:,} target"
    elif hasattr(model, "n_weights_"):
        yield from (("labels", f"{len(model.classes_):,}"), ("features", f"{len(setup.features):,}"))
        yield from (("weights", f"{model.n_weights_:,}"), ("tokens", f"{setup.n_tokens:,}"))
    elif hasattr(model, "symbols_"):
        yield "symbols", f"{len(model.symbols_):,}"
        if hasattr(model, "vocabulary_"):
            yield "words", f"{len(model.vocabulary_):,}"
    elif hasattr(setup, "emissions"):
        yield from (("features", f"{model.n_features_in_:,}"), ("steps", f"{setup.n_steps:,}"))
    elif not hasattr(setup, "columns"):
        yield from ((noun, f"{size:,}") for noun, size in setup.identity().sizes.items())
    else:
        yield from (("words", f"{setup.columns.count:,}"), ("tokens", f"{setup.n_tokens:,}"))
    yield "iterations", f"{model.n_iter_:,} of at most {model._stopping(setup).max_iter:,}"
    yield "converged", "yes" if model.converged_ else "no"
    if run.restarts_left:
        yield "restarts left", run.restarts_left
    yield "objective", f"{model.history_['objective'][-1]:,.1f}"
    if hasattr(model, "random_state"):
        yield "seed", run.schedule.seed
    yield "parameters", _own_params(model)
    if getattr(model, "tokenizer_", None):
        yield "tokenizer", _own_params(model.tokenizer_)


def _own_params(estimator: Any) -> str:
    usual = type(estimator)().get_params()
    own = {name: value for name, value in estimator.get_params().items() if repr(value) != repr(usual[name])}
    listed = ", ".join(f"{name}={' '.join(reprlib.repr(value).split())}" for name, value in own.items())
    return listed or "the defaults"
