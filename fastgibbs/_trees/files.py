"""Files of trees: the Penn Treebank's brackets, and the heads of CoNLL-U."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fastgibbs._checks import check_choice
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import TextFile, first_lines
from fastgibbs._reading.conllu import FORM, TAG_COLUMNS, Conllu, conllu_blocks
from fastgibbs._trees.tree import DEEPEST, PIECES, BrokenTree, Tree

HEAD = 6  # its column in CoNLL-U

# Between trees: the Penn Treebank's notice of copyright, comments, and the Chinese Treebank's markup.
_NOTE = re.compile(r"\s*(\*|#|;|%|//|<)")
_OPENS_TREE = re.compile(r"\s*\(\s*(\(|[^()\s]+\s*(\(|$)|$)|\s*\([^()\s]+\s+[^()\s]+\)\s*$")
_TAGGED_WORD = re.compile(r"\([^()\s]+\s+[^()\s]+\)")


class Treebank(NamedTuple):
    """For each sentence: its words, their tags, and its tree as a bracketed string."""

    tokens: list[list[str]]
    tags: list[list[str]]
    trees: list[str]


class Dependencies(NamedTuple):
    """For each sentence: its words, their tags, and their heads from 1, with 0 for the root."""

    tokens: list[list[str]]
    tags: list[list[str]]
    heads: list[list[int]]


def read_trees(path: StrPath, *, keep_function_tags: bool = False, encoding: str = "utf-8") -> Treebank:
    """Returns `(tokens, tags, trees)`, for `LatentPCFG().fit(tokens, trees)`.

    `path` is a file of bracketed trees, or a folder of such files. A tree may take any number of lines. Empty
    elements are dropped, `NP-SBJ-1` becomes `NP`, and a root without a label becomes `TOP`.
    """
    trees = [
        tree for file in files_in(path) for tree in trees_in(TextFile(file, encoding), keep_function_tags)
    ]
    if not trees:
        raise ValueError(f"{path} has no tree.")
    return as_treebank(trees)


def read_dependencies(path: StrPath, *, tag_column: str = "upos", encoding: str = "utf-8") -> Dependencies:
    """Returns `(tokens, tags, heads)` from CoNLL-U. `tag_column` is "upos" or "xpos"."""
    place = TAG_COLUMNS[check_choice("tag_column", tag_column, TAG_COLUMNS)]
    whole, file, n_before = Dependencies([], [], []), TextFile(path, encoding), 0
    for block in conllu_blocks(file):
        whole.tokens.extend(block.column(FORM))
        whole.tags.extend(block.column(place))
        whole.heads.extend(heads_in(block, file.name, n_before))
        n_before += len(block.lines)
    return whole


def as_treebank(trees: list[Tree]) -> Treebank:
    return Treebank(
        [tree.words for tree in trees], [[*map(str, tree.tags())] for tree in trees], [*map(str, trees)]
    )


def files_in(path: StrPath) -> list[StrPath]:
    """The file itself; or those in and below a folder, but for hidden ones and any README."""
    if not Path(path).is_dir():
        return [path]
    return [
        file
        for file in sorted(Path(path).rglob("*"))
        if file.is_file()
        and not any(part.upper().startswith((".", "README")) for part in file.relative_to(path).parts)
    ]


def has_trees(file: TextFile) -> bool:
    """A sentence of text may begin with a bracket too, but hardly goes on as a tree does."""
    lines = [line for line in first_lines(file) if line.strip() and not _NOTE.match(line)]
    return any(map(_OPENS_TREE.match, lines[:3])) and any(map(_TAGGED_WORD.search, lines))


def trees_in(file: TextFile, keep_function_tags: bool) -> Iterator[Tree]:
    for line, pieces in _pieces_of_trees(file):
        try:
            tree = Tree.of_pieces(pieces).cleaned(keep_function_tags)
            tree.check_is_whole()
        except BrokenTree as problem:
            raise ValueError(f"The tree that starts at line {line:,} of {file.name} {problem}.") from None
        yield tree


def heads_in(block: Conllu, name: str, n_before: int) -> list[list[int]]:
    columns = block.column(HEAD)
    for lines, cells in zip(block.sentences, columns, strict=True):
        for line, cell in zip(lines, cells, strict=True):
            if not (cell.isascii() and cell.isdigit() and len(cell) < 10 and int(cell) <= len(cells)):
                raise ValueError(
                    f"Line {n_before + line + 1:,} of {name} has the head {cell!r:.20}, where a number from "
                    f"0 to {len(cells):,} is due."
                )
    return [list(map(int, cells)) for cells in columns]


def _pieces_of_trees(file: TextFile) -> Iterator[tuple[int, list[str]]]:
    """Each tree's first line, and its brackets and words. The last may be unfinished."""
    pieces, depth, first = list[str](), 0, 0
    for number, line in enumerate(file, 1):
        if not depth and _NOTE.match(line):
            continue
        for found in PIECES.finditer(line):
            piece = found[0]
            if not depth and piece != "(":
                cause = (
                    f"The tree that starts at line {first:,} may close too many."
                    if first
                    else "A tree starts with (."
                )
                raise ValueError(
                    f"Line {number:,} of {file.name} has {piece!r:.40} outside any bracket. {cause}"
                )
            first = first if depth else number
            pieces.append(piece)
            depth += (piece == "(") - (piece == ")")
            if not depth or depth > DEEPEST:
                yield first, pieces
                pieces = []
    if pieces:
        yield first, pieces
