"""`fastgibbs align`."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import Any

import fastgibbs
from fastgibbs._io.files import STANDARD_INPUT, name_of
from fastgibbs._reading.bitext import arriving_pairs, read_file_pairs
from fastgibbs._reading.link_files import read_link_file
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.base import Aligner
from fastgibbs.alignment.hmm.bare_model import BareHMMAligner
from fastgibbs.cli import _options, _saved
from fastgibbs.cli._options import adder
from fastgibbs.cli._output import has_tokens, say_pairs, say_unknown, show, table_lines, tell
from fastgibbs.cli._parts import pipeline
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.data.coverage import Coverage
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs, read_pairs

AnyAligner = Aligner[Any, Any]

NEED_MODEL = ("save", "checkpoint", "lexicon", "phrase_table", *pipeline.OUTPUTS)
NEED_ALL_PAIRS = (*NEED_MODEL, "output", "gold", "update", "links")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = adder(parser)
    either = adder(parser.add_mutually_exclusive_group())
    either(
        "file INPUT", "'source ||| target' lines, or a prepared corpus (default: standard input)", nargs="?"
    )
    either("-i --input FILE", "the same, as fast_align takes it")
    add("-s --source FILE", "with --target, a file for each side. Any file may be compressed")
    add("-t --target FILE")
    add("-o --output FILE", "for the links (default: standard output)")
    add(
        "--lexicon FILE",
        "write each word's translations: between tabs, or for a spreadsheet if FILE ends in .csv",
    )
    add("--gold FILE", "score the first lines against these links: i-j sure, ipj possible")
    add("--gold-one-based", "the gold links count from 1")
    add(
        "--threshold P",
        "keep links more probable than this: higher for precision (default: 0.5)",
        type=_options.between(float, 0, 1),
    )
    add("--keep-case", "do not treat words that differ in case as one")
    add(
        "--prefixes N",
        "words with the same first N letters share evidence; no N for whole words (default: 3 5)",
        type=_options.between(int, 1, 1000),
        nargs="*",
    )
    add("--phrase-table FILE", "align phrases, which takes far longer, and write their table for Moses")
    _options.add_training_flags(parser)
    pipeline.add_flags(adder(parser, "in a pipeline"))
    _saved.add_flags(parser, "align")


def run(args: argparse.Namespace) -> None:
    args.input = args.input or args.file
    paths = _input_paths(args)
    if args.load:
        _saved.refuse_training_flags(
            args, ["keep_case", "prefixes", *([] if args.update else ["dictionary"])]
        )
    files = _saved.outputs(args, "align", [*paths, args.gold, args.load, args.links, args.dictionary])
    model = _make_model(args)
    pipeline.check_flags(args, model)
    if (
        args.load
        and paths == (STANDARD_INPUT, None)
        and not any(getattr(args, name) for name in NEED_ALL_PAIRS)
    ):
        return _answer_as_lines_come(args, model)
    corpus = prepared_input(args, paths[0], ("pairs",), ["target"])
    with Workers(_options.threads(args)) as workers:
        pairs = read_file_pairs(*paths, args.encoding, workers) if corpus is None else read_pairs(corpus)
    gold = _read_gold(args, pairs) if args.gold else None
    say_pairs(args, pairs, "prepared" if corpus else "two files" if paths[1] else "||| lines")
    runs = _links(args, model, pairs, pairs.runs() if corpus else None)
    if args.load and not args.update:
        say_unknown(args, _coverage(_word_counts(model, pairs)))
    scored: list[Links] = []

    def lines() -> Iterator[bytes]:
        for links in runs:
            scored.extend([links] if gold and sum(map(len, scored)) < len(gold[0]) else [])
            with Workers(_options.threads(args)) as workers:
                pieces = links.to_texts(workers)
            yield from pieces

    with _saved.saving(args, model, files):
        if args.lexicon:
            header = ["source", "target", "probability"]
            files.write(args.lexicon, table_lines(args.lexicon, header, model.lexicon()))
        if args.phrase_table:
            files.write(
                args.phrase_table, (f"{line}\n".encode(errors="replace") for line in model.phrase_table())
            )
        pipeline.write(args, model, pairs, files)
        files.write(args.output, lines())
    if gold:
        _tell_scores(Links.joined(scored), *gold)


def _links(
    args: argparse.Namespace, model: Any, pairs: Pairs, runs: list[tuple[int, int]] | None
) -> Iterable[Links]:
    """Trains where that is due. The links of a prepared corpus's `runs` are found only as they are
    written."""
    given = pipeline.read_evidence(args, pairs)
    if not args.load and runs is None:
        needs_model = any(getattr(args, name) for name in NEED_MODEL)  # which needs some tokens
        return [
            model._fit_links(pairs, None, args.cluster, **given)
            if needs_model or has_tokens(pairs)
            else Links.none(len(pairs))
        ]
    if args.update:
        model.partial_fit(pairs, **given)
    elif not args.load:
        model._learn(pairs, None, args.cluster, **given)

    def of_run(first: int, last: int) -> Links:
        known = [given["links"].part(first, last)] if args.links else []
        return model._predict_links(pairs if runs is None else pairs.part(first, last), *known)  # type: ignore[no-any-return]

    return starmap(of_run, runs or [(0, len(pairs))])


def _answer_as_lines_come(args: argparse.Namespace, model: AnyAligner) -> None:
    """An answer does not depend on the batch, so the output is that of a file."""
    counts = Counter[tuple[str, bool]]()
    with Workers(_options.threads(args)) as workers:
        for pairs in arriving_pairs(args.encoding, workers):
            show(model._predict_links(pairs).to_texts(workers))
            counts.update(_word_counts(model, pairs))
    say_unknown(args, _coverage(counts))


def _word_counts(model: AnyAligner, pairs: Pairs) -> Counter[tuple[str, bool]]:
    """Of both sides together, by the word and whether the model knows it."""
    spelt, counts = str.lower if getattr(model, "fold_case", False) else str, Counter[tuple[str, bool]]()
    vocabularies = model.source_vocabulary_, model.target_vocabulary_
    for side, vocabulary in zip((pairs.source, pairs.target), vocabularies, strict=True):
        for word, n_tokens in zip(map(str, side.symbols), side.symbol_counts().tolist(), strict=True):
            counts[word, word in vocabulary or spelt(word) in vocabulary] += n_tokens
    return counts


def _coverage(counts: Counter[tuple[str, bool]]) -> Coverage:
    totals = Counter[str]()
    for (word, _), n_tokens in counts.items():
        totals[word] += n_tokens
    return Coverage.of(totals, {word for word, is_known in counts if is_known})


def _input_paths(args: argparse.Namespace) -> tuple[str, str | None]:
    if (args.source is None) != (args.target is None) or (args.source is not None and args.input is not None):
        raise ValueError("Give either -i with 'source ||| target' lines, or both -s and -t.")
    if args.source is None and args.input is None and sys.stdin.isatty():
        raise ValueError("Name the text with -i, or with -s and -t, or pipe it in.")
    path = next(path for path in (args.input, args.source, STANDARD_INPUT) if path is not None)
    if [path, args.target, args.gold].count(STANDARD_INPUT) > 1:
        raise ValueError("Only one file can come from standard input.")
    return path, args.target


def _read_gold(args: argparse.Namespace, pairs: Pairs) -> tuple[Links, Links]:
    sure, possible = read_link_file(args.gold, args.encoding, args.gold_one_based, pairs.shapes)
    if not len(possible):
        raise ValueError(f"{name_of(args.gold)} has no links to score against.")
    return sure, possible


def _make_model(args: argparse.Namespace) -> Any:
    """The saved aligner or a new one. Only a saved one, or one of phrases, needs scikit-learn to be
    imported."""
    model: Any = BareHMMAligner()
    if args.load:
        model = _saved.load_kind(args.load, "an aligner", lambda saved: isinstance(saved, Aligner))
    elif args.phrase_table:
        _options.refuse_flags(args, ["prefixes"], "is not for --phrase-table")
        model = fastgibbs.PhraseAligner(random_state=0)
    if args.phrase_table and not hasattr(model, "phrase_table"):
        raise ValueError(f"{args.load} holds an aligner of words, which has no --phrase-table.")
    if args.threshold is not None and not hasattr(model, "threshold"):
        raise ValueError(
            f"{args.load} holds an IBM1, which gives each token its best link and has no --threshold."
        )
    fold_case = False if args.keep_case else None
    chosen = {"threshold": args.threshold, "prefixes": args.prefixes, "fold_case": fold_case}
    vars(model).update({name: value for name, value in chosen.items() if value is not None})
    _saved.ready(args, model)
    return model


def _tell_scores(links: Links, sure: Links, possible: Links) -> None:
    from fastgibbs.metrics._alignment import score_links  # which most runs need not wait for

    scores = score_links(sure, links.part(0, len(sure)), possible)
    tell(
        f"First {len(sure):,} pairs against gold: precision {scores.precision:.4f}, "
        f"recall {scores.recall:.4f}, alignment error rate {scores.error_rate:.4f}"
    )
