"""The treebank's plain grammar, which prunes each sentence's chart to a forest for the finer grammars."""

from functools import cached_property

import numpy as np

from fastgibbs._inference.chart import Chart, Sentences
from fastgibbs._inference.forests import COPY, Forests
from fastgibbs._inference.rules import NONE, Layout
from fastgibbs._training.workers import Workers
from fastgibbs.grammar._treebank.lexicon import Lexicon


class CoarseGrammar:
    """A span has at most one unary rule below the start's, as those rules are whole chains. So in the chart,
    a symbol with unary rules has a second number, for what it is after that rule or without one."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, grammar = lexicon, lexicon.grammar
        parents, lefts, rights = grammar.rules.T[:3]
        is_unary = rights == NONE
        raised = np.unique(parents[is_unary])  # the start is the last of them
        self._symbols = np.concatenate([np.arange(grammar.start), raised]).astype(np.int32)
        upper = np.append(np.arange(grammar.start + 1), [NONE])
        upper[raised] = grammar.start + np.arange(len(raised))
        is_chain = is_unary & (parents != grammar.start)
        own = [
            np.where(is_unary, upper[parents], parents),
            np.where(is_chain, lefts, upper[lefts]),
            upper[rights],
        ]
        entries, copied = lexicon.entries, raised[:-1]
        self._rules = np.concatenate(
            [
                own,
                [entries.tags, np.full(len(entries.tags), NONE), entries.types],
                [upper[copied], copied, np.full(len(copied), NONE)],
            ],
            axis=1,
        ).T.astype(np.int32)
        self._weights = np.concatenate(
            [grammar.rule_probabilities, entries.probabilities, np.ones(len(copied))]
        )
        self._first_copy = len(self._rules) - len(copied)

    @cached_property
    def _layout(self) -> Layout:
        n_symbols = len(self._symbols)
        return Layout.of(self._rules, n_symbols, len(self._lexicon.paths), n_symbols - 1, n_symbols)

    def forests(self, sentences: Sentences, threshold: float) -> Forests:
        """Past the grammar's rules, an edge's rule is one of the lexicon's entries."""
        with Workers(None) as alone:
            forests = Chart(self._layout, self._weights, sentences, alone).forests(threshold)
        forests.nodes[:, 0] = self._symbols[forests.nodes[:, 0]]
        forests.edges[forests.edges[:, 3] >= self._first_copy, 3] = COPY
        return forests
