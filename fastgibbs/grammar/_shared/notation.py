"""Grammars, and their trees, as NLTK writes them:

%start S                      optional; otherwise the first rule's symbol is the start
S -> NP VP [1.0]
NP -> 'I' [0.3] | Det N [0.7]     # a comment
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastgibbs._inference.chart import Trees
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._trees.tree import Tree
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.sequences import Sequences
from fastgibbs.grammar._shared.rules import Rules

SUM_TOLERANCE = 0.01  # as in NLTK

# NLTK's names, and a treebank's too, such as PRP$ and a comma.
_PIECE = re.compile(
    r"""\s*(?: (?P<word>"[^"]+"|'[^']+') | \[(?P<weight>[^\]]*)\] | (?P<mark>->|\|) | (?P<comment>\#.*)
    | (?P<symbol>(?:(?!->)[^\s"'\[\]|\#()])+) | (?P<stray>\S) )""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"\s*([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")

Child = tuple[bool, str]  # whether it is a word, and its name
Rule = tuple[str, tuple[Child, ...]]


def read_grammar(text: str) -> tuple[Rules, Floats]:
    """With the rules' probabilities. A symbol whose rules have none shares evenly."""
    weights, lines, start = dict[Rule, float | None](), dict[Rule, int](), None
    for number, line in _whole_lines(text):
        if directive := re.fullmatch(r"%\s*start\s+(\S+)\s*(#.*)?", line):
            start = directive[1]
            continue
        for rule, weight in _rules_in(line, number):
            if rule in weights:
                raise _fault(number, f"repeats the rule {_written(rule):.80} from line {lines[rule]:,}")
            weights[rule], lines[rule] = weight, number
    if not weights:
        raise ValueError("The grammar has no rule, such as S -> NP VP [1.0].")
    symbols = {name: n for n, name in enumerate(sorted({parent for parent, _ in weights}))}
    if (start := start or next(iter(weights))[0]) not in symbols:
        raise ValueError(f"The grammar has no rule for its start symbol, {start:.40}.")
    for rule, number in lines.items():
        if lacking := [name for is_word, name in rule[1] if not is_word and name not in symbols]:
            raise _fault(
                number, f"uses {lacking[0]:.40}, which has no rule. If it is a word, put it in quotes"
            )
    words = sorted({name for _, children in weights for is_word, name in children if is_word})
    numbers = {(False, name): n for name, n in symbols.items()} | {
        (True, word): ~n for n, word in enumerate(words)
    }
    rules = Rules(
        list(symbols),
        words,
        symbols[start],
        np.array([symbols[parent] for parent, _ in weights], np.int32),
        np.array([numbers[child] for _, children in weights for child in children], np.int32),
        running_sum(np.array([len(children) for _, children in weights])),
    )
    if not words:
        raise ValueError("The grammar has no word. Words stand in quotes, as in N -> 'dog'.")
    return rules, rules.normalized(_probabilities(weights, lines))


def write_grammar(rules: Rules, probabilities: Floats, least: float) -> str:
    """The start symbol's rules come first, and each symbol's likeliest first. A symbol keeps its
    likeliest."""
    peaks = np.zeros(len(rules.symbols))
    np.maximum.at(peaks, rules.parents, probabilities)
    is_kept = probabilities >= np.minimum(least, peaks[rules.parents])
    shares, listed = rules.normalized(probabilities * is_kept), list(rules)
    order = np.lexsort(np.array([-shares, rules.parents, rules.parents != rules.start]))
    lines = []
    for rule in order[is_kept[order]]:
        parent, children = listed[rule]
        named = tuple(
            (child < 0, rules.words[~child] if child < 0 else rules.symbols[child]) for child in children
        )
        # NLTK reads no exponent.
        lines.append(
            f"{_written((rules.symbols[parent], named))} "
            f"[{np.format_float_positional(shares[rule], trim='0')}]\n"
        )
    return "".join(lines)


def as_text(grammar: object) -> str:
    """NLTK's own grammars are taken too."""
    if hasattr(grammar, "productions") and hasattr(grammar, "start"):
        return "\n".join([f"%start {grammar.start()}", *map(str, grammar.productions())])
    if not isinstance(grammar, str):
        raise ValueError(
            f"grammar must be the text of some rules, such as \"S -> 'a' S | 'a'\"; got {grammar!r:.60}."
        )
    return grammar


def write_trees(trees: Trees, read: Sequences, rules: Rules) -> list[str]:
    """Their nodes have symbols in place of rules. Hidden symbols are left out. In a flat tree, each word
    stands under an X."""
    names, texts = rules.symbols, []
    for words, (first, last) in zip(read.to_lists(), pairwise(trees.offsets.tolist()), strict=True):
        brackets = [(names[own], i, j) for own, i, j in trees.nodes[first:last].tolist() if own < len(names)]
        if words and not brackets:
            brackets = [(names[rules.start], 0, len(words)), *(("X", i, i + 1) for i in range(len(words)))]
        texts.append(str(Tree(words, brackets)))
    return texts


def _whole_lines(text: str) -> Iterator[tuple[int, str]]:
    """A backslash at the end joins a line to the next."""
    begun = list[str]()
    for number, line in enumerate([*re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), ""], 1):
        if (line := line.strip()).startswith("#"):
            continue
        begun.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := " ".join(begun).strip():
                yield number + 1 - len(begun), whole
            begun = []


def _rules_in(line: str, number: int) -> Iterator[tuple[Rule, float | None]]:
    pieces = [(str(found.lastgroup), found[str(found.lastgroup)]) for found in _PIECE.finditer(line)]
    if pieces[0][0] != "symbol" or pieces[1:2] != [("mark", "->")]:
        raise _fault(number, f"is {line!r:.60}, but a rule starts with a symbol and ->")
    children, weight = list[Child](), None
    for kind, piece in [*pieces[2:], ("mark", "|")]:
        if (kind, piece) == ("mark", "|"):
            if not children:
                raise _fault(number, "has a rule with nothing on its right. Every symbol must cover a word")
            yield (pieces[0][1], tuple(children)), weight
            children, weight = [], None
        elif kind == "weight" and weight is None:
            if not _NUMBER.fullmatch(piece) or (weight := float(piece)) > 1:
                raise _fault(number, f"has [{piece:.40}] where a probability from 0 to 1 is due")
        elif kind in ("word", "symbol") and weight is None:
            children.append((kind == "word", piece[1:-1] if kind == "word" else piece))
        elif kind != "comment":
            raise _fault(
                number, f"has {piece!r:.40} out of place. A rule is like S -> NP 'and' NP [0.2] | VP [0.8]"
            )


def _probabilities(weights: dict[Rule, float | None], lines: dict[Rule, int]) -> Floats:
    totals = defaultdict[str, float](float)
    for (parent, _), weight in weights.items():
        if weight is not None:
            totals[parent] += weight
    for rule, weight in weights.items():
        if weight is None and rule[0] in totals:
            raise _fault(
                lines[rule],
                f"gives {_written(rule):.80} no probability, though other rules of {rule[0]:.40} have one",
            )
    for rule in weights:
        if rule[0] in totals and abs(totals[rule[0]] - 1) > SUM_TOLERANCE:
            raise _fault(
                lines[rule],
                f"starts the rules of {rule[0]:.40}, whose probabilities sum to {totals[rule[0]]:.4g}, not 1",
            )
    return np.array([1.0 if weight is None else weight for weight in weights.values()])


def _written(rule: Rule) -> str:
    return " ".join([rule[0], "->", *(_quoted(name) if is_word else name for is_word, name in rule[1])])


def _quoted(word: str) -> str:
    if not word or "\n" in word or "\r" in word or ("'" in word and '"' in word):
        raise ValueError(
            f"NLTK's notation cannot hold the word {word!r:.60}. Change it in the text, or use save."
        )
    return f'"{word}"' if "'" in word else f"'{word}'"


def _fault(number: int, problem: str) -> ValueError:
    return ValueError(f"Line {number:,} of the grammar {problem}.")
