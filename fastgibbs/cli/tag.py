"""`fastgibbs tag`."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import fastgibbs
from fastgibbs._checks import check_choice
from fastgibbs.cli import _options
from fastgibbs.cli._options import between
from fastgibbs.cli._output import check_outputs, has_terminal, say, tell, write
from fastgibbs.cli._spreadsheet import csv_pieces
from fastgibbs.data.files import name_of, suffix_of
from fastgibbs.data.formats import SENTENCE_FORMATS
from fastgibbs.data.sentence_files import SentenceFile, Sentences, read_sentence_file, read_tag_dictionary

DEFAULT_STATES = 20
TRAINING_FLAGS = (
    "states",
    "dictionary",
    "supervised",
    "order",
    "inference",
    "iterations",
    "seed",
    "checkpoint",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "input", metavar="INPUT",
        help="a tokenised sentence on each line, word-and-tag columns, or CoNLL-U. Its own tags are only "
        "scored against, unless --supervised. It may be gzipped, and - is standard input",
    )  # fmt: skip
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="for word<TAB>tag lines, or the CoNLL-U (default: standard output)",
    )
    add("--save", metavar="FILE", help="save the trained model")
    add("--load", metavar="FILE", help="tag by a saved model, without training")
    add(
        "--format",
        type=str.lower,
        choices=SENTENCE_FORMATS,
        help="(default: by the name and content of INPUT)",
    )
    add(
        "--tag-column",
        metavar="NAME",
        help="upos (the default) or xpos in CoNLL-U; otherwise a number from 2",
    )
    _options.add_training_flags(parser)

    add = parser.add_argument_group("training").add_argument
    add(
        "-k", "--states", type=between(int, 1, 4096), metavar="N",
        help=f"how many (default: as many as the dictionary or INPUT has tags, or else {DEFAULT_STATES})",
    )  # fmt: skip
    add("--dictionary", metavar="FILE", help="a word and the tags that it may have on each line")
    add("--supervised", action="store_true", help="learn from the tags of INPUT; _ is a word without one")
    add("--order", type=int, choices=(1, 2), help="how many earlier tags a tag depends on (default: 1)")
    _options.add_inference_flags(add, "type, or collapsed with --dictionary or --supervised")
    add("--checkpoint", metavar="FILE", help="save there as it trains, and go on from it if it exists")


def run(args: argparse.Namespace) -> None:
    outputs = {"--output": args.output, "--save": args.save, "--checkpoint": args.checkpoint}
    check_outputs(outputs, [args.input, args.dictionary, args.load])
    file = read_sentence_file(args.input, args.format or "auto", args.tag_column, args.encoding)
    tokens, gold = file.sentences
    if not (n_tokens := sum(map(len, tokens))):
        raise ValueError(f"{name_of(args.input)} has no words to tag.")
    model = _load(args) if args.load else _new_model(args, file.sentences)
    model.set_params(n_jobs=_options.threads(args), verbose=has_terminal(args))
    say(args, f"Read {len(tokens):,} sentences: {n_tokens:,} tokens.")
    if args.load:
        predicted = model.predict(tokens, decoding="marginal")
    else:
        predicted = model.fit_predict(tokens, gold if args.supervised else None)
    tags = [list(map(str, sentence)) for sentence in predicted]
    try:
        write(args.output, _tagged(file, tags, args.output))
    finally:  # training is not lost to a closed pipe
        if args.save:
            model.set_params(n_jobs=None, verbose=False, warm_start=False, checkpoint=None).save(args.save)
    if not args.supervised:  # its tags would be its own answers
        _tell_scores(gold, tags, model.states_)


def _load(args: argparse.Namespace) -> Any:
    _options.refuse_flags(args, TRAINING_FLAGS, "is for training, and a model from --load keeps its own")
    if not isinstance(model := fastgibbs.load(args.load), fastgibbs.BayesianHMM):
        raise ValueError(f"{args.load} holds a model of another kind, {type(model).__name__}, not a tagger.")
    if model.vocabulary_ is None:
        raise ValueError(f"{args.load} was fitted on integers, not words, so it cannot read text.")
    return model


def _new_model(args: argparse.Namespace, sentences: Sentences) -> Any:
    n_tags = len(set(chain(*sentences.tags)) - {None})
    if args.supervised and not n_tags:
        raise ValueError(f"--supervised needs tags, and {name_of(args.input)} has none. Check --tag-column.")
    if args.dictionary:
        _options.refuse_flags(args, ["states"], "cannot go with --dictionary, whose tags are the states")
    knows_tags = args.supervised or args.dictionary
    model = fastgibbs.BayesianHMM(
        args.states or (None if knows_tags else n_tags or DEFAULT_STATES),
        order=args.order or 1,
        inference="collapsed" if knows_tags else "type",
        tag_dictionary=read_tag_dictionary(args.dictionary, args.encoding) if args.dictionary else None,
        features=True,
        warm_start=args.checkpoint is not None,
        checkpoint=args.checkpoint,
    ).set_params(**_options.inference_params(args))
    from fastgibbs.sequences._hmm_setup import INFERENCES  # slow, so only now

    check_choice("--inference", model.inference, INFERENCES.names)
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


def _tell_scores(gold: list[list[str | None]], tags: list[list[str]], states: list[Any]) -> None:
    from sklearn.metrics import v_measure_score  # slow, so only now

    if not (pairs := [pair for pair in zip(chain(*gold), chain(*tags), strict=True) if pair[0] is not None]):
        return
    true, predicted = zip(*pairs, strict=True)
    scores = {
        "many-to-one": fastgibbs.metrics.many_to_one_accuracy(true, predicted),
        "one-to-one": fastgibbs.metrics.one_to_one_accuracy(true, predicted),
        "V-measure": v_measure_score(true, predicted),
    }
    if set(true) & set(states):
        scores = {"accuracy": sum(first == second for first, second in pairs) / len(pairs)} | scores
    tell(f"{len(pairs):,} tokens against gold: {', '.join(f'{name} {x:.4f}' for name, x in scores.items())}")
