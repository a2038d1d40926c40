"""The grammars that come with the library, and how a user's rules are fitted to a corpus."""

import graphlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_stored
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, Floats
from fastgibbs._inference.rules import NONE, Integers
from fastgibbs.data.corpus import running_sum
from fastgibbs.grammar._shared.base import UNKNOWN
from fastgibbs.grammar._shared.notation import read_grammar
from fastgibbs.grammar._shared.rules import Rules

ANY, VOWEL, CONSONANT = "<any>", "<vowel>", "<consonant>"

DEEPEST = 10_000  # nodes within each other, as the kernel follows a tree by recursion

_WORDS = """
Word -> Letters
Letters -> Letter | Letter Letters
Letter -> '<any>'
"""

# After Johnson and Goldwater (2009). A word's first onset and its last coda have distributions of their own.
# Only a sentence without any vowel is left without words, or endings such as -s would become words.
_SYLLABLES = """
Sentence -> Phrases | Consonants
Phrases -> Phrase | Phrase Phrases
Phrase -> Groups
Groups -> Group | Group Groups
Group -> Collocations
Collocations -> Collocation | Collocation Collocations
Collocation -> Words
Words -> Word | Word Words
Word -> Only | First Last | First Syllable Last | First Syllable Syllables Last
Only -> FirstOnset LastRhyme | LastRhyme
First -> FirstOnset Rhyme | Rhyme
Last -> Onset LastRhyme | LastRhyme
Syllables -> Syllable | Syllable Syllables
Syllable -> Onset Rhyme | Rhyme
Rhyme -> Nucleus | Nucleus Coda
LastRhyme -> Nucleus | Nucleus LastCoda
FirstOnset -> Consonants
Onset -> Consonants
Coda -> Consonants
LastCoda -> Consonants
Nucleus -> Vowels
Consonants -> Consonant | Consonant Consonants
Vowels -> Vowel | Vowel Vowels
Consonant -> '<consonant>'
Vowel -> '<vowel>'
"""

# After Sirts and Goldwater (2013).
_MORPHS = """
Word -> Stem | Prefixes Stem | Stem Suffixes | Prefixes Stem Suffixes
Prefixes -> Prefix | Prefix Prefixes
Suffixes -> Suffix | Suffix Suffixes
Prefix -> Chunks
Stem -> Chunks
Suffix -> Chunks
Chunks -> Chunk | Chunk Chunks
Chunk -> Letters
Letters -> Letter | Letter Letters
Letter -> '<any>'
"""

# Each one's rules, and its adapted symbols.
SHIPPED = {
    "words": ("Sentence -> Word | Word Sentence" + _WORDS, "Word"),
    "collocations": (
        "Sentence -> Collocation | Collocation Sentence\nCollocation -> Words\nWords -> Word | Word Words"
        + _WORDS,
        "Collocation Word",
    ),
    "syllables": (_SYLLABLES, "Phrase Group Collocation Word FirstOnset Onset Coda LastCoda Nucleus"),
    "morphs": (_MORPHS, "Prefix Stem Suffix Chunk"),
}


@dataclass(frozen=True, eq=False)
class AdaptedRules:
    rules: Rules
    priors: Floats  # (rules)
    adapted: Integers  # the symbols, each after those that it can derive

    @classmethod
    def of(cls, text: str, adapted: Collection[str], prior: float, tokens: Mapping[str, list[str]]) -> Self:
        """`tokens` has those that each of the special words stands for. A symbol's rules have a prior of
        `prior` on average, in proportion to their probabilities."""
        rules, shares = read_grammar(text)
        if lacking := sorted(set(adapted) - set(rules.symbols)):
            raise ValueError(f"adapted has {lacking[0]!r:.60}, but the grammar has no rule for that symbol.")
        rules, priors = _expanded(rules, prior * shares * np.bincount(rules.parents)[rules.parents], tokens)
        return cls(rules, priors, _bottom_up(rules, [rules.symbols.index(name) for name in sorted(adapted)]))

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        rules, adapted = Rules.from_tree(tree["rules"]), tree["adapted"]
        priors = check_stored(
            "the rules' priors", tree["priors"], np.float64, (len(rules),), 0, 2**40 * LARGEST_PRIOR
        )
        check_stored(
            "the adapted symbols", adapted, np.int32, (max(len(adapted), 1),), 0, len(rules.symbols) - 1
        )
        if (
            not np.array_equal(adapted, _bottom_up(rules, sorted(set(adapted.tolist()))))
            or not np.bincount(rules.parents, priors, len(rules.symbols)).all()
        ):
            raise ValueError("its adapted symbols or its priors do not fit its rules.")
        return cls(rules, priors, adapted)

    @property
    def names(self) -> list[str]:
        """Of the adapted symbols."""
        return [self.rules.symbols[symbol] for symbol in self.adapted]

    @cached_property
    def adaptors(self) -> Integers:
        """(the chart's rules) the place of each one's parent among the adapted symbols, or NONE."""
        places = np.full(self.rules.layout.n_symbols, NONE, np.int32)
        places[self.adapted] = range(len(self.adapted))
        return places[self.rules.binary[:, 0]]

    @cached_property
    def unary_rules(self) -> tuple[NDArray[np.intp], int]:
        """Each after those of its child; and the most that can follow each other."""
        unary, heights = np.flatnonzero(self.rules.binary[:, 2] == NONE), dict[int, int]()
        below = _children(self.rules.binary[unary, :2])
        try:
            for symbol in graphlib.TopologicalSorter(below).static_order():
                heights[symbol] = 1 + max((heights[child] for child in below.get(symbol, ())), default=-1)
        except graphlib.CycleError as error:
            loop = " -> ".join(self.rules.symbols[symbol] for symbol in reversed(error.args[1]))
            raise ValueError(
                f"The grammar's unary rules go round in a circle: {loop:.200}. Take one of them out."
            ) from None
        order = np.argsort(
            [heights[parent] for parent in self.rules.binary[unary, 0].tolist()], kind="stable"
        )
        return unary[order], max(heights.values(), default=0)

    def check_depth(self, longest: int) -> None:
        if (longest + 1) * (self.unary_rules[1] + 1) > DEEPEST:
            raise ValueError(
                f"With {self.unary_rules[1]:,} unary rules in a row, a tree over {longest:,} tokens could be "
                f"over {DEEPEST:,} nodes deep. Lower max_length."
            )


def _children(pairs: Integers) -> dict[int, list[int]]:
    below: dict[int, list[int]] = {}
    for parent, child in pairs.tolist():
        below.setdefault(parent, []).append(child)
    return below


def _expanded(rules: Rules, priors: Floats, tokens: Mapping[str, list[str]]) -> tuple[Rules, Floats]:
    """With a rule for each token that a special word stands for, and for unseen ones."""
    named: dict[tuple[int, tuple[int | str, ...]], float] = {}
    for (parent, children), prior in zip(rules, priors.tolist(), strict=True):
        own = tuple(child if child >= 0 else rules.words[~child] for child in children)
        if len(own) > 1 and (special := [child for child in own if child in tokens]):
            raise ValueError(
                f"A rule of {rules.symbols[parent]} has '{special[0]}' beside other children. It needs a "
                f"rule of its own, such as Letter -> '{special[0]}'."
            )
        for rule in (
            [(token,) for token in (*tokens[own[0]], UNKNOWN)]
            if isinstance(own[0], str) and own[0] in tokens
            else [own]
        ):
            named.setdefault((parent, rule), prior)
    words = sorted({child for _, children in named for child in children if isinstance(child, str)})
    numbers: dict[int | str, int] = {word: ~number for number, word in enumerate(words)}
    parents = np.array([parent for parent, _ in named], np.int32)
    flat = np.array([numbers.get(child, child) for _, children in named for child in children], np.int32)
    offsets = running_sum(np.array([len(children) for _, children in named]))
    return Rules(rules.symbols, words, rules.start, parents, flat, offsets), np.array(list(named.values()))


def _bottom_up(rules: Rules, adapted: list[int]) -> Integers:
    """Refuses an adapted symbol that can derive itself, whose tables would have to hold each other."""
    owners = np.repeat(rules.parents, np.diff(rules.offsets))
    below, sizes = _children(np.stack([owners, rules.children], axis=1)[rules.children >= 0]), []
    for symbol in adapted:
        reached, waiting = set[int](), [symbol]
        while waiting:
            if symbol in below.get(parent := waiting.pop(), ()):
                name = rules.symbols[symbol]
                raise ValueError(
                    f"{name} is adapted, but can derive itself through a rule {rules.symbols[parent]} -> ... "
                    f"{name} .... Adapt a new symbol above it, as in Cached{name} -> {name}."
                )
            waiting += (new := set(below.get(parent, ())) - reached)
            reached |= new
        sizes.append(len(reached))
    return np.array(adapted, np.int32)[np.argsort(sizes, kind="stable")]
