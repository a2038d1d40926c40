"""`fastgibbs tag`."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, starmap
from typing import Any

import fastgibbs
from fastgibbs._checks import check_choice
from fastgibbs._io.files import name_of, suffix_of
from fastgibbs._io.spreadsheet import csv_pieces
from fastgibbs._reading.sentence_files import SentenceBlock, joined, read_tag_dictionary
from fastgibbs.cli import _options, _saved, _sentences
from fastgibbs.cli._options import adder, between
from fastgibbs.cli._output import say, say_unknown, tell
from fastgibbs.cli._parts import crf
from fastgibbs.data.coverage import Coverage

DEFAULT_STATES = 20
MODELS = {"bayesian": "BayesianHMM", "infinite": "InfiniteHMM", "feature": "FeatureHMM", "crf": "CRF"}
TRAINING_FLAGS = (
    "model",
    "states",
    "dictionary",
    "supervised",
    "order",
    "inference",
    "blocks",
    *crf.TRAINING_FLAGS,
)

Tagger = Callable[[list[list[str]]], Iterable[Any]]  # from each block's sentences in turn, to their tags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _sentences.add_input(parser, "Its own tags are only scored against, unless --supervised or --model crf")
    adder(parser)("-o --output FILE", "for word<TAB>tag lines, or the CoNLL-U (default: standard output)")
    _options.add_training_flags(parser)

    add = adder(parser, "training")
    add(
        "--model",
        "crf learns from tagged text; infinite finds the number of states; feature emits words by their "
        "spelling (default: bayesian)",
        type=str.lower,
        choices=MODELS,
    )
    add(
        "-k --states N",
        f"how many (default: as many as the dictionary or INPUT has tags, or else {DEFAULT_STATES}); "
        "for infinite, how many to start from",
        type=between(int, 1, 4096),
    )
    add("--dictionary FILE", "a word and the tags that it may have on each line")
    add("--supervised", "learn from the tags of INPUT; _ is a word without one")
    add("--order", "how many earlier tags a tag depends on (default: 1)", type=int, choices=(1, 2))
    _options.add_inference_flags(
        add, "type for text without a dictionary or --supervised, else collapsed; em for feature"
    )
    crf.add_flags(adder(parser, "for a CRF"))
    _saved.add_flags(parser, "tag")


def run(args: argparse.Namespace) -> None:
    files = _saved.outputs(args, "tag", [args.input, args.dictionary, args.load])
    loaded = _load(args) if args.load else None
    if not (is_crf := args.model == "crf" or isinstance(loaded, fastgibbs.CRF)):
        _options.refuse_flags(args, ["feature_column", *crf.TRAINING_FLAGS], "is for --model crf")
    known = (
        ()
        if not loaded or args.feature_column
        else crf.words_of(loaded)
        if is_crf
        else set(loaded.vocabulary_)
    )
    given = _sentences.read(args, "tag", is_crf, known)
    model = _saved.ready(args, loaded or (crf.new_model if is_crf else _new_model)(args, given.n_tags))
    predict = _crf_tagger(args, model, given) if is_crf else _hmm_tagger(args, model, given)
    scored, chunks = Counter[tuple[str, Any]](), Counter[str]()

    def tagged() -> Iterator[tuple[SentenceBlock, list[list[str]]]]:
        for block in given.blocks():
            yield block, (tags := [list(map(str, sentence)) for sentence in predict(block.sentences.tokens)])
            scored.update(_sentences.with_gold(block, tags))
            chunks.update(_sentences.count_all_chunks(block, tags))

    with _saved.saving(args, model, files):
        files.write(args.output, _pieces(tagged(), args.output))
    if not args.supervised or is_crf:  # an HMM's tags would be its own answers
        if is_crf and not loaded:
            tell("These scores are on the training sentences. For a fair one, tag others with --load.")
        _sentences.tell_scores(scored, list(map(str, model.classes_)) if is_crf else model.states_)
        _sentences.tell_chunk_scores(chunks)


def _hmm_tagger(args: argparse.Namespace, model: Any, given: _sentences.Input) -> Tagger:
    """Trains the model, unless it was loaded."""
    if args.supervised:  # it keeps the tags that are given
        labelled = iter(model._learn_and_predict(given.X, joined(given.blocks()).tags, args.cluster))
        return lambda tokens: islice(labelled, len(tokens))
    if args.load:
        counts = Counter(token for block in given.blocks() for token in chain(*block.sentences.tokens))
        say_unknown(args, Coverage.of(counts, model.vocabulary_))
    else:
        model._learn(given.X, None, args.cluster)
    if args.model == "infinite":
        say(args, f"Found {model.n_components_:,} states.")
    return partial(model.predict, decoding="viterbi" if args.inference == "viterbi" else "marginal")


def _crf_tagger(args: argparse.Namespace, model: Any, given: _sentences.Input) -> Tagger:
    """Trains the model, unless it was loaded."""
    if args.load and not args.feature_column:  # so a prepared corpus need not fit in memory
        return lambda tokens: model.predict([[word.replace("\t", " ") for word in own] for own in tokens])
    sentences, tags = crf.sentences_of(args, given)
    if not args.load:
        model._learn(sentences, tags, args.cluster)
        say(args, f"Learnt {model.n_weights_:,} weights for {len(model.classes_):,} tags.")
    waiting = iter(sentences)
    return lambda tokens: model.predict(list(islice(waiting, len(tokens))))


def _load(args: argparse.Namespace) -> Any:
    # A CRF's user may well repeat --model crf, to say what kind of tagger it is.
    flags = [flag for flag in TRAINING_FLAGS if flag != "model" or args.model != "crf"]
    model = _saved.load(
        args,
        ["CRF"] if args.model == "crf" else MODELS.values(),
        "a CRF" if args.model else "a tagger",
        flags,
    )
    if isinstance(model, fastgibbs.CRF):
        crf.check_columns(args, model)
    elif model.vocabulary_ is None:
        raise ValueError(f"{args.load} was fitted on integers, not words, so it cannot read text.")
    return model


def _new_model(args: argparse.Namespace, n_tags: int) -> Any:
    params = _options.inference_params(args)
    if args.model in ("infinite", "feature"):
        flags = ["dictionary", "order", *["supervised", "inference", "blocks"] * (args.model == "infinite")]
        _options.refuse_flags(args, flags, f"cannot go with --model {args.model}")
    if args.model == "infinite":
        return fastgibbs.InfiniteHMM(args.states or DEFAULT_STATES, **params)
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
            tag_dictionary=read_tag_dictionary(args.dictionary, args.encoding) if args.dictionary else None,
            **params,
        )
    names = [*["auto"] * (args.model != "feature"), *model._setup_type.inferences]
    check_choice("--inference", model.inference, names)
    return model


def _pieces(tagged: Iterable[tuple[SentenceBlock, list[list[str]]]], output: str | None) -> Iterable[bytes]:
    def rows(block: SentenceBlock, tags: list[list[str]]) -> Iterator[tuple[str, ...]]:
        for sentence in zip(block.sentences.tokens, tags, strict=True):
            yield from zip(*sentence, strict=True)
            yield ()

    def text(block: SentenceBlock, tags: list[list[str]]) -> bytes:
        conllu = block.conllu
        lines = conllu.with_column(block.tag_place, tags) if conllu else map("\t".join, rows(block, tags))
        return "".join(f"{line}\n" for line in lines).encode(errors="replace")

    if output and suffix_of(output) == ".csv":
        return csv_pieces(["word", "tag"], chain.from_iterable(starmap(rows, tagged)))
    return starmap(text, tagged)
