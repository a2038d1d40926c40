"""A tree as its words and a flat list of brackets, so that nothing here recurses; and its bracketed text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress
from typing import NamedTuple, Self

DEEPEST = 2500  # brackets within each other
ROOT = "TOP"  # the label of a root that has none
EMPTY_ELEMENT = "-NONE-"

PIECES = re.compile(r"[()]|[^() \t\r\n]+")
_FUNCTION_TAGS = re.compile(r"(?<=[^-=|])[-=|].*")  # as in NP-SBJ-1, NP=2 and ADVP|PRT
_ESCAPES = str.maketrans({"(": "-LRB-", ")": "-RRB-"} | dict.fromkeys(" \t\r\n", "_"))

Bracket = tuple[str, int, int]  # a label, its first word, and the word after its last


class BrokenTree(ValueError):
    """Its message lacks the place, which the caller knows."""


class Tree(NamedTuple):
    """The brackets go from the top down and from left to right, and each has a word at least."""

    words: list[str]
    brackets: list[Bracket]

    @classmethod
    def read(cls, text: str) -> Self:
        """Text of one tree, or of part of one: words may stand outside every bracket."""
        return cls.of_pieces(PIECES.findall(text))

    @classmethod
    def of_pieces(cls, pieces: Iterable[str], has_labels: bool = True) -> Self:
        words, labels, starts, ends, opened = list[str](), list[str](), list[int](), list[int](), list[int]()
        follows_opening = False
        for piece in pieces:
            if piece == "(":
                opened.append(len(labels))
                labels.append("")
                starts.append(len(words))
                ends.append(0)
                if len(opened) > DEEPEST:
                    raise BrokenTree(f"has more than {DEEPEST:,} brackets within each other")
            elif piece == ")":
                if not opened:
                    raise BrokenTree("closes a bracket that it has not opened")
                ends[opened.pop()] = len(words)
            elif follows_opening and has_labels:
                labels[-1] = piece
            else:
                words.append(piece)
            follows_opening = piece == "("
        if opened:
            raise BrokenTree(f"leaves {len(opened):,} bracket{'s' * (len(opened) > 1)} open")
        return cls(words, [one for one in zip(labels, starts, ends, strict=True) if one[1] < one[2]])

    def __str__(self) -> str:
        before, after = [""] * len(self.words), [""] * len(self.words)
        for label, start, end in self.brackets:
            before[start] += f"({label} "
            after[end - 1] += ")"
        return " ".join(map("".join, zip(before, map(escaped, self.words), after, strict=True)))

    def are_tags(self) -> list[bool]:
        """For each bracket: whether it holds one word and no other bracket."""
        next_starts = [start for _, start, _ in self.brackets[1:]] + [-1]
        return [
            end - start == 1 and later != start
            for (_, start, end), later in zip(self.brackets, next_starts, strict=False)
        ]

    def tags(self) -> list[str | None]:
        tags: list[str | None] = [None] * len(self.words)
        for label, start, _ in compress(self.brackets, self.are_tags()):
            tags[start] = label
        return tags

    def phrases(self) -> list[Bracket]:
        return [one for one, is_tag in zip(self.brackets, self.are_tags(), strict=True) if not is_tag]

    def with_words(self, are_kept: Sequence[bool]) -> Self:
        """Without the other words, and the brackets that held only those."""
        places = [0, *accumulate(are_kept)]
        brackets = [(label, places[i], places[j]) for label, i, j in self.brackets if places[i] < places[j]]
        return type(self)(list(compress(self.words, are_kept)), brackets)

    def cleaned(self, keep_function_tags: bool = False) -> Self:
        """As parsers learn from the Penn Treebank: with no empty elements, and a label for the root."""
        tree = self.with_words([tag != EMPTY_ELEMENT for tag in self.tags()])
        brackets = [
            (label if is_tag or keep_function_tags else _FUNCTION_TAGS.sub("", label), start, end)
            for (label, start, end), is_tag in zip(tree.brackets, tree.are_tags(), strict=True)
        ]
        if brackets and brackets[0] == ("", 0, len(tree.words)):
            brackets[0] = ROOT, 0, len(tree.words)
        return tree._replace(brackets=brackets)

    def check_is_whole(self) -> None:
        """Raises unless it has one root, a label on each bracket, and a tag for each word."""
        if self.words and (not self.brackets or self.brackets[0][1:] != (0, len(self.words))):
            raise BrokenTree("has no bracket around all of its words")
        if bare := [word for word, tag in zip(self.words, self.tags(), strict=True) if not tag]:
            raise BrokenTree(f"has the word {bare[0]!r:.40} without a tag of its own, as in (TAG word)")
        if unlabelled := [start for label, start, _ in self.brackets if not label]:
            raise BrokenTree(f"has a bracket without a label before {self.words[unlabelled[0]]!r:.40}")


def escaped(word: str) -> str:
    """As the Penn Treebank writes it, so that a tree has one word for each token."""
    return word.translate(_ESCAPES) or "_"


def each_item(trees: object, name: str) -> Iterator[tuple[str, object]]:
    """A user's trees, each with its name for a message."""
    if isinstance(trees, str | bytes | dict | set) or not isinstance(trees, Iterable):
        raise ValueError(f"{name} must be a list with a bracketed tree for each sentence; got {trees!r:.60}.")
    return ((f"Tree {number} of {name}", tree) for number, tree in enumerate(trees))


def text_of(tree: object, name: str) -> str:
    """NLTK's trees are taken too."""
    if not isinstance(tree, str) and not hasattr(tree, "pformat"):
        raise ValueError(
            f"{name} must be a bracketed string, such as '(S (NN dogs) (VB bark))'; got {tree!r:.60}."
        )
    return str(tree)


def read_given(
    tree: object, name: str, keep_function_tags: bool = False, must_be_whole: bool = False
) -> Tree:
    """A user's tree, cleaned."""
    try:
        cleaned = Tree.read(text_of(tree, name)).cleaned(keep_function_tags)
        if must_be_whole:
            cleaned.check_is_whole()
    except BrokenTree as problem:
        raise ValueError(f"{name} {problem}.") from None
    return cleaned
