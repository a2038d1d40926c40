"""Scores of trees against gold ones, over a whole corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fastgibbs._trees.tree import Tree, each_item, read_given

# As in evalb's COLLINS.prm, with the tag of the Universal Dependencies.
PUNCTUATION = frozenset({",", ":", "``", "''", ".", "PUNCT"})
ROOTS = ("TOP", "ROOT", "S1", "VROOT")

# Work on grammar induction drops these too.
NO_WORDS = PUNCTUATION | {"-LRB-", "-RRB-", "#", "$"}


def bracket_f_score(gold: Iterable[object], predicted: Iterable[object], *, labelled: bool = True) -> float:
    """The F1 of brackets, from 0 to 1. Both arguments have a bracketed string for each sentence.

    With `labelled`, it is evalb's with Collins' settings: tags, punctuation, function tags and a root such as
    TOP do not count, and PRT is ADVP. Unlike evalb, it skips no sentence. Otherwise it is that of grammar
    induction: spans alone count, once each, and neither single words nor the whole sentence; and a prediction
    may lack the punctuation.
    """
    return bracket_scores(count_brackets(gold, predicted, labelled))["F1"]


def bracketing_accuracy(gold: Iterable[object], predicted: Iterable[object]) -> float:
    """The share of predicted brackets that cross no gold one (Pereira and Schabes 1992). It suits binary
    predictions, and counts spans as the unlabelled `bracket_f_score` does."""
    fits = [
        not any(i < start < j < end or start < i < end < j for start, end in due)
        for due, found in (map(_spans, pair) for pair in _pairs(gold, predicted, NO_WORDS))
        for i, j in found
    ]
    return sum(fits) / len(fits) if fits else 1.0


def attachment_accuracy(
    gold: Iterable[Sequence[int]], predicted: Iterable[Sequence[int]], *, directed: bool = True
) -> float:
    """The share of words that have the right head. Both arguments have a list of heads for each sentence,
    from 1, with 0 for the root. Unless `directed`, an arc is right whichever way it points."""
    (gold, predicted), n_right, n_words = _of_one_length(gold, predicted), 0, 0
    for number, pair in enumerate(zip(gold, predicted, strict=True)):
        due, found = (np.asarray(heads) for heads in pair)
        if due.ndim != 1 or due.shape != found.shape:
            raise ValueError(
                f"Sentence {number} has {due.size:,} gold heads and {found.size:,} predicted ones, in a flat "
                "list each."
            )
        if not due.size:
            continue
        if any(own.dtype.kind not in "iu" or own.min() < 0 or own.max() > len(own) for own in (due, found)):
            raise ValueError(f"The heads of sentence {number} must be whole numbers from 0 to {len(due):,}.")
        is_reversed = np.append([-1], due)[found] == np.arange(1, len(due) + 1)
        n_right = n_right + int(((due == found) | is_reversed & (not directed)).sum())
        n_words = n_words + len(due)
    if not n_words:
        raise ValueError("There is no word to score.")
    return n_right / n_words


def count_brackets(gold: Iterable[object], predicted: Iterable[object], labelled: bool) -> Counter[str]:
    counts = Counter[str]()
    for pair in _pairs(gold, predicted, PUNCTUATION if labelled else NO_WORDS):
        due, found = (Counter(_labelled(tree) if labelled else _spans(tree)) for tree in pair)
        counts.update(due=due.total(), found=found.total(), right=(due & found).total())
    return counts


def bracket_scores(counts: Counter[str]) -> dict[str, float]:
    """Where there is no bracket to get wrong, a score is 1."""
    right, due, found = counts["right"], counts["due"], counts["found"]
    shares = {"precision": (right, found), "recall": (right, due), "F1": (2 * right, due + found)}
    return {name: part / whole if whole else 1.0 for name, (part, whole) in shares.items()}


def _of_one_length(gold: Iterable[Any], predicted: Iterable[Any]) -> tuple[list[Any], list[Any]]:
    if len(gold := list(gold)) != len(predicted := list(predicted)):
        raise ValueError(f"gold has {len(gold):,} sentences, but predicted has {len(predicted):,}.")
    if not gold:
        raise ValueError("There is no sentence to score.")
    return gold, predicted


def _pairs(gold: object, predicted: object, dropped: frozenset[str]) -> Iterator[tuple[Tree, Tree]]:
    """Each sentence's two trees, with their phrases alone, and without the words whose gold tag is
    dropped."""
    for items in zip(
        *_of_one_length(each_item(gold, "gold"), each_item(predicted, "predicted")), strict=True
    ):
        due, found = (read_given(tree, name) for name, tree in items)
        are_kept = [tag not in dropped for tag in due.tags()]
        due, found = (tree._replace(brackets=tree.phrases()) for tree in (due, found))
        if len(found.words) == len(due.words):
            found = found.with_words(are_kept)
        elif len(found.words) not in (0, sum(are_kept)):
            raise ValueError(
                f"{items[1][0]} has {len(found.words):,} words, but the gold tree has {len(due.words):,}."
            )
        yield due.with_words(are_kept), found


def _labelled(tree: Tree) -> list[object]:
    return [
        ("ADVP" if label == "PRT" else label, i, j) for label, i, j in tree.brackets if label not in ROOTS
    ]


def _spans(tree: Tree) -> set[tuple[int, int]]:
    return {(i, j) for _, i, j in tree.brackets if 1 < j - i < len(tree.words)}
