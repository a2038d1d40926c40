"""What `fastgibbs parse` reads: trees, CoNLL-U, or sentences in any form that `tag` reads."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from fastgibbs._io.files import STANDARD_INPUT, TextFile, name_of
from fastgibbs._reading.conllu import Conllu
from fastgibbs._reading.notes import Notes
from fastgibbs._reading.sentence_files import joined, sentence_blocks
from fastgibbs._reading.word_columns import SentenceColumns
from fastgibbs._trees.files import HEAD, as_treebank, files_in, has_trees, heads_in, trees_in
from fastgibbs._trees.words import WordSplitter, is_raw
from fastgibbs.cli import _options, _table_flags
from fastgibbs.cli._output import say
from fastgibbs.cli._prepared import prepared_input
from fastgibbs.cli._sentences import SPLIT_NOTE

TABLE_FLAGS = ("text_column", "tag_column", "sentence_column", *_table_flags.LAYOUT_FLAGS)


@dataclass
class Input:
    tokens: list[list[str]]
    tags: list[list[str]] | None = None  # if every word has one
    trees: list[str] | None = None
    heads: list[list[int]] | None = None
    conllu: list[Conllu] = field(default_factory=list)


def read(args: argparse.Namespace, vocabulary: Collection[str]) -> Input:
    """`vocabulary` is a saved model's, by which raw text is split."""
    given = _read(args, notes := Notes())
    is_plain = not (given.tags or given.conllu)
    if args.format == "raw" or (args.format is None and is_plain and is_raw(given.tokens, vocabulary)):
        notes.add(SPLIT_NOTE)
        given.tokens = list(map(WordSplitter(vocabulary).split, given.tokens))
    if not (n_tokens := sum(map(len, given.tokens))):
        raise ValueError(f"{name_of(args.input)} has no words to parse.")
    say(args, f"Read {len(given.tokens):,} sentences ({notes}): {n_tokens:,} tokens.")
    return given


def _read(args: argparse.Namespace, notes: Notes) -> Input:
    is_folder = args.input != STANDARD_INPUT and Path(args.input).is_dir()
    if not is_folder and (corpus := prepared_input(args, args.input, ("tokens",), ["format", *TABLE_FLAGS])):
        notes.add("prepared")
        return Input([list(map(str, own)) for own in corpus], _whole(corpus.tags))
    files = [TextFile(path, args.encoding) for path in files_in(args.input)]
    if is_folder or args.format == "trees" or (args.format is None and has_trees(files[0])):
        _options.refuse_flags(args, TABLE_FLAGS, "does not apply to bracketed trees")
        notes.add("trees")
        return Input(
            *as_treebank([tree for file in files for tree in trees_in(file, args.keep_function_tags)])
        )
    format = "text" if args.format == "raw" else args.format or "auto"
    columns = SentenceColumns(
        args.text_column, args.tag_column, args.sentence_column, _table_flags.layout(args)
    )
    blocks = list(sentence_blocks(files[0], format, columns, notes, _options.threads(args)))
    tokens, tags = joined(blocks)
    conllu = [block.conllu for block in blocks if block.conllu]
    return Input(tokens, _whole(tags), None, _gold_heads(conllu, files[0].name), conllu)


def _whole(tags: list[list[str | None]] | None) -> list[list[str]] | None:
    """Where most words have a tag, the others get _."""
    if not tags or 2 * sum(own.count(None) for own in tags) >= sum(map(len, tags)):
        return None
    return [[tag or "_" for tag in own] for own in tags]


def _gold_heads(blocks: list[Conllu], name: str) -> list[list[int]] | None:
    if not blocks or any("_" in own for block in blocks for own in block.column(HEAD)):
        return None
    heads, n_before = [], 0
    for block in blocks:
        heads += heads_in(block, name, n_before)
        n_before += len(block.lines)
    return heads
