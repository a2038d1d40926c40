"""Saving, loading and checkpoints, for the commands that take sentences or pairs."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fastgibbs
from fastgibbs._io.drafts import StrPath
from fastgibbs.cli._options import add_force, adder, refuse_flags, threads
from fastgibbs.cli._output import has_terminal
from fastgibbs.cli._output_files import OutputFiles


def add_flags(parser: argparse.ArgumentParser, verb: str | None) -> None:
    add_force(parser)
    add = adder(parser, "model files")
    add("--save FILE", "save the trained model")
    if verb:
        add("--load FILE", f"{verb} by a saved model, without training")
    add("--checkpoint FILE", "save there as it trains, and go on from it if it exists")


def outputs(args: argparse.Namespace, command: str, inputs: list[str | None]) -> OutputFiles:
    flags = (
        "output",
        "save",
        "checkpoint",
        "lexicon",
        "write_grammar",
        "scores",
        "kept",
        "forward",
        "reverse",
        "phrase_table",
    )
    named = [(f"--{flag.replace('_', '-')}", getattr(args, flag, None)) for flag in flags]
    return OutputFiles(command, named, inputs, args.force)


def refuse_training_flags(args: argparse.Namespace, names: Iterable[str]) -> None:
    refuse_flags(args, [*names, "checkpoint"], "is for training, and a model from --load keeps its own")


def load(args: argparse.Namespace, kinds: Iterable[str], noun: str, training_flags: Iterable[str]) -> Any:
    refuse_training_flags(args, [*training_flags, "iterations", "seed"])
    return load_kind(args.load, noun, lambda model: type(model).__name__ in kinds)


def load_kind(path: StrPath, noun: str, is_right: Callable[[object], bool]) -> Any:
    if not is_right(model := fastgibbs.load(path)):
        raise ValueError(f"{path} holds a model of another kind, {type(model).__name__}, not {noun}.")
    return model


def load_topic_model(args: argparse.Namespace) -> Any:
    return load_kind(topic_model_path(args), "a topic model", lambda model: hasattr(model, "topic_word_"))


def topic_model_path(args: argparse.Namespace) -> Path:
    """The file that --load names, or the model in the folder of results that it names."""
    return Path(args.load, "model.fgm") if Path(args.load).is_dir() else Path(args.load)


def ready(args: argparse.Namespace, model: Any) -> Any:
    """Not by `set_params`, as the model of `align` has no scikit-learn behind it."""
    vars(model).update(n_jobs=threads(args), verbose=has_terminal(args))
    vars(model).update(warm_start=args.checkpoint is not None, checkpoint=args.checkpoint)
    return model


@contextmanager
def saving(args: argparse.Namespace, model: Any, files: OutputFiles) -> Iterator[None]:
    """Around the writing of the other files. The model is written even if they fail, to be kept."""
    with files:
        try:
            yield
        finally:
            if args.save:
                save(model, files, args.save)


def save(model: Any, files: OutputFiles, name: str) -> None:
    """How it ran is no part of the file, which then has the same bytes on any threads."""
    with files.draft(name) as draft:
        vars(model).update(n_jobs=None, verbose=False, warm_start=False, checkpoint=None)
        model.save(draft)
