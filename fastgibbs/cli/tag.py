"""`fastgibbs tag`."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import fastgibbs
from fastgibbs._checks import check_choice
from fastgibbs.cli import _options, _saved, _sentences
from fastgibbs.cli._options import between
from fastgibbs.cli._output import check_outputs, say, write
from fastgibbs.cli._spreadsheet import csv_pieces
from fastgibbs.data.files import name_of, suffix_of
from fastgibbs.data.sentence_files import SentenceFile, Sentences, read_tag_dictionary

DEFAULT_STATES = 20
MODELS = {"bayesian": "BayesianHMM", "infinite": "InfiniteHMM", "feature": "FeatureHMM"}
TRAINING_FLAGS = ("model", "states", "dictionary", "supervised", "order", "inference")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _sentences.add_input(parser, "Its own tags are only scored against, unless --supervised")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="for word<TAB>tag lines, or the CoNLL-U (default: standard output)",
    )
    _options.add_training_flags(parser)

    add = parser.add_argument_group("training").add_argument
    add(
        "--model", type=str.lower, choices=MODELS,
        help="infinite finds the number of states; feature emits words by their spelling (default: bayesian)",
    )  # fmt: skip
    add(
        "-k", "--states", type=between(int, 1, 4096), metavar="N",
        help=f"how many (default: as many as the dictionary or INPUT has tags, or else {DEFAULT_STATES}); "
        "for infinite, how many to start from",
    )  # fmt: skip
    add("--dictionary", metavar="FILE", help="a word and the tags that it may have on each line")
    add("--supervised", action="store_true", help="learn from the tags of INPUT; _ is a word without one")
    add("--order", type=int, choices=(1, 2), help="how many earlier tags a tag depends on (default: 1)")
    _options.add_inference_flags(add, "type, or collapsed with --dictionary or --supervised; em for feature")
    _saved.add_flags(parser, "tag")


def run(args: argparse.Namespace) -> None:
    check_outputs(_saved.outputs(args), [args.input, args.dictionary, args.load])
    file = _sentences.read(args, "tag")
    tokens, gold = file.sentences
    model = _saved.ready(args, _load(args) if args.load else _new_model(args, file.sentences))
    if args.load:
        predicted = model.predict(tokens, decoding="marginal")
    else:
        predicted = model.fit_predict(tokens, gold if args.supervised else None)
    if args.model == "infinite":
        say(args, f"Found {model.n_components_:,} states.")
    tags = [list(map(str, sentence)) for sentence in predicted]
    with _saved.saving(args, model):
        write(args.output, _tagged(file, tags, args.output))
    if not args.supervised:  # its tags would be its own answers
        _sentences.tell_scores(gold, tags, model.states_)


def _load(args: argparse.Namespace) -> Any:
    model = _saved.load(args, MODELS.values(), "tagger", TRAINING_FLAGS)
    if model.vocabulary_ is None:
        raise ValueError(f"{args.load} was fitted on integers, not words, so it cannot read text.")
    return model


def _new_model(args: argparse.Namespace, sentences: Sentences) -> Any:
    params = _options.inference_params(args)
    if args.model in ("infinite", "feature"):
        flags = ["dictionary", "order", *["supervised", "inference"] * (args.model == "infinite")]
        _options.refuse_flags(args, flags, f"cannot go with --model {args.model}")
    if args.model == "infinite":
        return fastgibbs.InfiniteHMM(args.states or DEFAULT_STATES, **params)
    n_tags = len(set(chain(*sentences.tags)) - {None})
    if args.supervised and not n_tags:
        raise ValueError(f"--supervised needs tags, and {name_of(args.input)} has none. Check --tag-column.")
    if args.dictionary:
        _options.refuse_flags(args, ["states"], "cannot go with --dictionary, whose tags are the states")
    knows_tags = args.supervised or args.dictionary
    n_states = args.states or (None if knows_tags else n_tags or DEFAULT_STATES)
    model: Any
    if args.model == "feature":
        model = fastgibbs.FeatureHMM(n_states, **params)
    else:
        model = fastgibbs.BayesianHMM(
            n_states,
            order=args.order or 1,
            inference="collapsed" if knows_tags else "type",
            tag_dictionary=read_tag_dictionary(args.dictionary, args.encoding) if args.dictionary else None,
            features=True,
        ).set_params(**params)
    check_choice("--inference", model.inference, model._setup_type.options_type.inferences)
    return model


def _tagged(file: SentenceFile, tags: list[list[str]], output: str | None) -> Iterable[bytes]:
    def rows() -> Iterator[tuple[str, ...]]:
        for sentence in zip(file.sentences.tokens, tags, strict=True):
            yield from zip(*sentence, strict=True)
            yield ()

    if output and suffix_of(output) == ".csv":
        return csv_pieces(["word", "tag"], rows())
    lines = file.conllu.with_column(file.tag_place, tags) if file.conllu else map("\t".join, rows())
    return (f"{line}\n".encode(errors="replace") for line in lines)
