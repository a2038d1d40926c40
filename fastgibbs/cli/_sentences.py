"""What the commands that read sentences share: their input, and scores against its tags."""

import argparse
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NoReturn

from fastgibbs._io.files import TextFile, name_of
from fastgibbs._reading.formats import SENTENCE_FORMATS
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.sentence_files import SentenceBlock, Sentences, joined, sentence_blocks
from fastgibbs._reading.word_columns import SentenceColumns
from fastgibbs._trees.files import has_trees
from fastgibbs._trees.words import WordSplitter, is_raw
from fastgibbs.cli import _table_flags
from fastgibbs.cli._options import adder, threads
from fastgibbs.cli._output import say, tell
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.data.sequence_input import WholeSequences
from fastgibbs.metrics._chunks import chunk_scores, count_chunks, is_span_tag
from fastgibbs.metrics._tagging import scores_of_counts

READING_FLAGS = ("format", "text_column", "tag_column", "sentence_column", *_table_flags.LAYOUT_FLAGS)
SPLIT_NOTE = "with punctuation split off; --format text would keep the tokens"


def add_input(parser: argparse.ArgumentParser, use_of_tags: str) -> None:
    add = adder(parser)
    add(
        "input INPUT",
        "a tokenised sentence on each line, a table of words or sentences, CoNLL-U, or a prepared "
        f"corpus. {use_of_tags}. It may be compressed, and - is standard input",
    )
    add = adder(parser, "reading")
    add("--text-column NAME", "of a table: its words or sentences, by name or number")
    add("--tag-column NAME", "of a table, by name or number; in CoNLL-U, upos or xpos")
    add("--sentence-column NAME", "of a table of words: the ids of their sentences")
    _table_flags.add_flags(add, SENTENCE_FORMATS)


@dataclass
class Input:
    X: Any  # lists of tokens, or a prepared corpus
    n_tags: int
    blocks: Callable[[], Iterator[SentenceBlock]]  # in bounded memory, from a prepared corpus
    column: Callable[[str], list[list[str | None]]]  # another column's cells, by its name or number


def read(args: argparse.Namespace, verb: str, takes_last: bool = False, known: Collection[str] = ()) -> Input:
    """`known` is a saved model's vocabulary, by which raw text is split."""
    notes = Notes()

    def no_column(name: str) -> NoReturn:
        raise ValueError(f"A prepared corpus has only words and tags, and no column {name!r}.")

    def blocks_with(tag: str | None, notes: Notes) -> list[SentenceBlock]:
        columns = SentenceColumns(
            args.text_column, tag, args.sentence_column, _table_flags.layout(args), takes_last
        )
        return list(sentence_blocks(file, args.format or "auto", columns, notes, threads(args)))

    if (corpus := prepared_input(args, args.input, ("tokens",), READING_FLAGS)) is not None:
        notes.add("prepared")
        tags, n_tokens = corpus._content.tags, corpus.n_tokens
        n_tags = sum(map(bool, tags.symbols)) if tags else 0
        given = Input(corpus, n_tags, lambda: map(_as_block, corpus.chunks()), no_column)
    else:
        file = TextFile(args.input, args.encoding)
        if not args.format and has_trees(file):
            raise ValueError(
                f"{file.name} holds bracketed trees, which `fastgibbs parse` reads. To take its lines for "
                "sentences all the same, add --format text."
            )
        tokens, gold = joined(blocks := blocks_with(args.tag_column, notes))
        n_tags = len(set(chain(*gold)) - {None})
        is_plain = not (n_tags or args.format or any(block.conllu for block in blocks))
        if known and is_plain and is_raw(tokens, known):
            notes.add(SPLIT_NOTE)
            tokens = list(map(WordSplitter(known).split, tokens))
            blocks = [SentenceBlock(Sentences(tokens, [[None] * len(own) for own in tokens]))]
        given = Input(
            WholeSequences(tokens),
            n_tags,
            blocks.__iter__,
            lambda name: joined(blocks_with(name, Notes())).tags,
        )
        n_tokens = sum(map(len, tokens))
    if not n_tokens:
        raise ValueError(f"{name_of(args.input)} has no words to {verb}.")
    say(args, f"Read {len(given.X):,} sentences ({notes}): {n_tokens:,} tokens.")
    return given


def with_gold(block: SentenceBlock, tags: list[Any]) -> Iterator[tuple[str, Any]]:
    """The gold tag and the predicted one, for each token that has a gold tag."""
    pairs = zip(chain(*block.sentences.tags), chain(*tags), strict=True)
    return ((gold, tag) for gold, tag in pairs if gold is not None)


def _as_block(chunk: Any) -> SentenceBlock:
    tokens = list(chunk)
    return SentenceBlock(Sentences(tokens, chunk.tags or [[None] * len(some) for some in tokens]))


def tell_scores(counts: Counter[tuple[str, Any]], states: list[Any]) -> None:
    if not counts:
        return
    scores, n_tokens = scores_of_counts(counts), counts.total()
    if {gold for gold, _ in counts} & set(states):
        scores = {"accuracy": sum(counts[state, state] for state in states) / n_tokens} | scores
    tell(f"{n_tokens:,} tokens against gold: {', '.join(f'{name} {x:.4f}' for name, x in scores.items())}")


def count_all_chunks(block: SentenceBlock, tags: list[list[str]]) -> Counter[str]:
    """In the sentences whose every token has a gold tag and a predicted one such as B-NP."""
    counts = Counter[str]()
    for gold, guess in zip(block.sentences.tags, tags, strict=True):
        if all(map(is_span_tag, {*gold, *guess})):
            counts += count_chunks(gold, guess)
    return counts


def tell_chunk_scores(counts: Counter[str]) -> None:
    if counts["due"]:
        scores = ", ".join(f"{name} {x:.4f}" for name, x in chunk_scores(counts).items())
        tell(f"{counts['due']:,} chunks against gold: {scores}")
