"""Parses coarse to fine (Charniak et al. 2006), by one grammar with substates or by several together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.chart import Sentences
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.forests import COPY, Forests, Singles, Substates
from fastgibbs._inference.rules import Integers
from fastgibbs._trees.tree import Bracket
from fastgibbs.grammar._treebank.coarse import CoarseGrammar
from fastgibbs.grammar._treebank.lexicon import Lexicon
from fastgibbs.grammar._treebank.treebank import PHRASE, TAG

# The posterior that an edge needs under the plain grammar, and then on average under the grammars so far.
COARSE_THRESHOLD, FINE_THRESHOLD = 1e-5, 1e-4

LEAST_POSTERIOR = 1e-12  # so that no one grammar of a product can rule a tree out

# A bracket is worth guessing for F1 where its posterior passes half the best F1 (Lipton et al. 2014).
BRACKET_THRESHOLD = 0.42


class Parses(NamedTuple):
    forests: Forests
    posteriors: Singles  # (grammars, edges)
    log_likelihoods: Floats  # (sentences) under the grammars' mean, over the forests' trees


@dataclass(frozen=True, eq=False)
class Parser:
    lexicon: Lexicon
    grammars: Sequence[Substates]  # whose rules are the treebank's, and then the lexicon's entries

    @cached_property
    def coarse(self) -> CoarseGrammar:
        return CoarseGrammar(self.lexicon)

    def parse(self, sentences: Sentences) -> Parses:
        forests = self.coarse.forests(sentences, COARSE_THRESHOLD)
        posteriors, logs = np.empty((0, len(forests.edges)), np.float32), []
        for number, grammar in enumerate(self.grammars):
            if number in (1, 3):
                means = posteriors.mean(axis=0)
                is_kept = means >= FINE_THRESHOLD * number**2
                is_kept[forests.best_edges(_logs(means))[0]] = True  # so that a tree is left
                forests, posteriors = forests.with_edges(is_kept), posteriors[:, is_kept]
            own, log_weights = forests.posteriors(grammar)
            posteriors = np.vstack([posteriors, own])
            logs.append(log_weights)
        return Parses(forests, posteriors, np.logaddexp.reduce(logs, axis=0) - np.log(len(logs)))

    def brackets(self, parses: Parses, decoding: str) -> list[list[Bracket]]:
        """Each sentence's, which are none if it has no parse."""
        forests, grammar = parses.forests, self.lexicon.grammar
        if decoding == "max-rule":
            gains = _logs(parses.posteriors).sum(axis=0) * (forests.edges[:, 3] != COPY)
        else:
            gains = self._bracket_gains(forests, parses.posteriors.mean(axis=0))
        chosen, offsets = forests.best_edges(gains)
        rules, nodes = forests.edges[chosen, 3].tolist(), forests.nodes[forests.node_rows()[chosen]].tolist()
        results = []
        for first, last in pairwise(offsets.tolist()):
            own = [
                (label, start, end)
                for rule, (symbol, start, end) in zip(rules[first:last], nodes[first:last], strict=True)
                if rule != COPY
                for label in (self._labels[rule] if rule < len(grammar.rules) else [grammar.names[symbol]])
            ]
            if own and grammar.is_wrapper and own[0][0] != grammar.root:
                own.insert(0, (grammar.root, *own[0][1:]))
            results.append(own)
        return results

    def flat_brackets(self, types: Integers) -> list[Bracket]:
        names, tags = self.lexicon.grammar.names, self._likeliest_tags[types].tolist()
        return [
            (self.lexicon.grammar.root, 0, len(tags)),
            *((names[tag], i, i + 1) for i, tag in enumerate(tags)),
        ]

    def span_posteriors(self, parses: Parses, sentences: Sentences) -> Floats:
        """The squares of the probabilities that a phrase or a tag covers each span."""
        forests, rules = parses.forests, self.lexicon.grammar.rules
        symbols, starts, ends = forests.nodes[forests.node_rows()].T
        is_lowest = (forests.edges[:, 2] > 0) | (forests.edges[:, 3] >= len(rules))
        is_shown = is_lowest & (self.lexicon.grammar.symbols[symbols, 0] <= PHRASE)
        sizes, squares = np.diff(sentences.offsets) + 1, sentences.square_offsets
        cells = squares[forests.owners] + starts * sizes[forests.owners] + ends
        return np.minimum(np.bincount(cells, parses.posteriors.mean(axis=0) * is_shown, squares[-1]), 1.0)

    def _bracket_gains(self, forests: Forests, posteriors: Singles) -> Floats:
        """What each edge's brackets add to the expected F1; and for a tag, its posterior."""
        grammar, (starts, ends) = self.lexicon.grammar, forests.nodes[forests.node_rows()].T[1:]
        rules = np.where(forests.edges[:, 3] < len(grammar.rules), forests.edges[:, 3], COPY)
        edges, places = np.nonzero(self._label_numbers[rules] >= 0)
        size = int(ends.max(initial=0)) + 1
        spans = (forests.owners[edges] * size + starts[edges]) * size + ends[edges]
        keys = spans * (self._label_numbers.max() + 1) + self._label_numbers[rules[edges], places]
        same = np.unique(keys, return_inverse=True)[1]
        of_brackets = np.bincount(same, posteriors[edges])[same] - BRACKET_THRESHOLD
        of_tags = 0.1 * posteriors * (forests.edges[:, 3] >= len(grammar.rules))
        return np.asarray(np.bincount(edges, of_brackets, len(rules)) + of_tags + 1e-4 * _logs(posteriors))

    @cached_property
    def _labels(self) -> list[list[str]]:
        """Of each rule's brackets, from the top down."""
        grammar = self.lexicon.grammar
        return [
            [grammar.names[parent], *filter(None, grammar.chains[chain].split(" "))]
            * int(grammar.symbols[parent, 0] == PHRASE)
            for parent, _, _, chain in grammar.rules.tolist()
        ]

    @cached_property
    def _label_numbers(self) -> NDArray[np.int64]:
        """(rules + 1, most labels) padded with -1. A label above itself in one span is another bracket."""
        numbers: dict[tuple[str, int], int] = {}
        table = np.full((len(self._labels) + 1, max(map(len, self._labels)) + 1), -1)
        for row, labels, (_, child, right, _) in zip(
            table, self._labels, self.lexicon.grammar.rules.tolist(), strict=False
        ):
            below = [self.lexicon.grammar.names[child]] * int(
                right < 0 and self.lexicon.grammar.symbols[child, 0] != TAG
            )
            for place, label in enumerate(labels):
                row[place] = numbers.setdefault(
                    (label, [*labels[place + 1 :], *below].count(label)), len(numbers)
                )
        return table

    @cached_property
    def _likeliest_tags(self) -> NDArray[np.intp]:
        entries, grammar = self.lexicon.entries, self.lexicon.grammar
        joint = entries.probabilities * np.bincount(grammar.pairs[:, 1], grammar.pair_counts)[entries.tags]
        order = np.lexsort([-joint, entries.types])
        return entries.tags[order[np.unique(entries.types, return_index=True)[1]]]


def _logs(posteriors: Singles) -> Floats:
    return np.log(np.maximum(posteriors, LEAST_POSTERIOR, dtype=np.float64))
