"""What the commands that read sentences share: their input, and scores against its tags."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import fastgibbs
from fastgibbs.cli._output import say, tell
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.data.files import TextFile, name_of
from fastgibbs.data.formats import SENTENCE_FORMATS
from fastgibbs.data.sentence_files import SentenceBlock, Sentences, joined, sentence_blocks


def add_input(parser: argparse.ArgumentParser, use_of_tags: str) -> None:
    add = parser.add_argument
    add(
        "input", metavar="INPUT",
        help="a tokenised sentence on each line, word-and-tag columns, CoNLL-U, or a prepared corpus. "
        f"{use_of_tags}. It may be gzipped, and - is standard input",
    )  # fmt: skip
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


@dataclass
class Input:
    X: Any  # lists of tokens, or a prepared corpus
    n_tags: int
    blocks: Callable[[], Iterator[SentenceBlock]]  # in bounded memory, from a prepared corpus


def read(args: argparse.Namespace, verb: str) -> Input:
    if (corpus := prepared_input(args, args.input, ("tokens",), ["format", "tag_column"])) is not None:
        tags, n_tokens = corpus._content.tags, corpus.n_tokens
        given = Input(
            corpus, sum(map(bool, tags.symbols)) if tags else 0, lambda: map(_as_block, corpus.chunks())
        )
    else:
        blocks = list(
            sentence_blocks(TextFile(args.input, args.encoding), args.format or "auto", args.tag_column)
        )
        tokens, gold = joined(blocks)
        given, n_tokens = (
            Input(tokens, len(set(chain(*gold)) - {None}), blocks.__iter__),
            sum(map(len, tokens)),
        )
    if not n_tokens:
        raise ValueError(f"{name_of(args.input)} has no words to {verb}.")
    say(args, f"Read {len(given.X):,} sentences: {n_tokens:,} tokens.")
    return given


def with_gold(block: SentenceBlock, tags: list[Any]) -> list[tuple[str, Any]]:
    """The tokens that have a tag of their own: that one, and the one found."""
    pairs = zip(chain(*block.sentences.tags), chain(*tags), strict=True)
    return [(gold, tag) for gold, tag in pairs if gold is not None]


def _as_block(chunk: Any) -> SentenceBlock:
    tokens = list(chunk)
    return SentenceBlock(Sentences(tokens, chunk.tags or [[None] * len(some) for some in tokens]))


def tell_scores(pairs: list[tuple[str, Any]], states: list[Any]) -> None:
    from sklearn.metrics import v_measure_score  # slow, so only now

    if not pairs:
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
