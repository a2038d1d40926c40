"""One grammar with substates: its expected counts, the weights that follow, and how it splits and merges."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.forests import Forests, Singles, Substates
from fastgibbs._inference.padding import aligned_zeros, round_up
from fastgibbs._inference.rules import Integers
from fastgibbs._kernels.dispatch import LANES
from fastgibbs.grammar._treebank.lexicon import sums_by
from fastgibbs.grammar._treebank.treebank import TreebankGrammar, distinct_rows
from fastgibbs.grammar.latent.emissions import Emissions

# A substate takes this share of its rules from its symbol as a whole, and as many more nodes' worth.
SHARED, SHARED_NODES = 0.01, 1.0

NOISE = 0.3  # the most by which a split sets two halves apart, as a share of their count
LEAST_COUNT = 1e-3  # a row with less is dropped, unless it is its rule's best


@dataclass(frozen=True, eq=False)
class Refined:
    """A row is a rule with one substate of each child. Counts have a column for each substate of the
    parent."""

    grammar: TreebankGrammar
    sizes: Integers  # (symbols) their substates
    rows: Integers  # rows of (rule, left, right), in the order of their rules
    counts: Singles  # (rows + pairs, width)

    @classmethod
    def plain(cls, grammar: TreebankGrammar, most_substates: int) -> Self:
        rows = np.zeros((len(grammar.rules), 3), np.int32)
        counts = np.zeros((len(rows) + len(grammar.pairs), round_up(most_substates, LANES)), np.float32)
        rows[:, 0], counts[:, 0] = (
            range(len(rows)),
            np.concatenate([grammar.rule_counts, grammar.pair_counts]),
        )
        return cls(grammar, np.ones(len(grammar.symbols), np.int32), rows, counts)

    @property
    def width(self) -> int:
        return int(self.counts.shape[1])

    @cached_property
    def parents(self) -> Integers:
        """(rows + pairs)"""
        return np.concatenate([self.grammar.rules[self.rows[:, 0], 0], self.grammar.pairs[:, 1]])

    @cached_property
    def _of_parents(self) -> csr_array:
        return sums_by(self.parents, len(self.sizes))

    def totals(self) -> Singles:
        """Symbols x substates."""
        return np.asarray(self._of_parents @ self.counts)

    def with_counts(self, counts: Singles) -> Self:
        other = replace(self, counts=counts)
        vars(other).update(parents=self.parents, _of_parents=self._of_parents)
        return other

    def substates(self, emissions: Emissions) -> Substates:
        """The weights, for the treebank's rules and then for the entries of `emissions`."""
        n_rows, totals = len(self.rows), self.totals()
        is_substate, parents = np.arange(self.width) < self.sizes[:, None], self.parents[:n_rows]
        of_words = emissions.weights(self.counts[n_rows:], is_substate[: self.grammar.n_tags])
        own = (1 - SHARED) / (totals + SHARED_NODES)
        shared = (1 - own * totals) * is_substate / totals.sum(axis=1, keepdims=True)
        weights = aligned_zeros((n_rows + len(of_words), self.width), np.float32)
        np.multiply(self.counts[:n_rows], own.take(parents, axis=0), out=weights[:n_rows])
        weights[:n_rows] += np.einsum("ij->i", self.counts[:n_rows])[:, None] * shared.take(parents, axis=0)
        weights[n_rows:], rows = of_words, np.zeros((len(weights), 3), np.int32)
        rows[:n_rows, 1:] = self.rows[:, 1:]
        of_rules = self.rows[:, 0].searchsorted(np.arange(len(self.grammar.rules)))
        return Substates(
            self.sizes, np.append(of_rules, n_rows + np.arange(len(of_words) + 1)), rows, weights
        )

    def pruned(self) -> Self:
        sums, rules = self.counts[: len(self.rows)].sum(axis=1), self.rows[:, 0]
        peaks = np.maximum.reduceat(sums, rules.searchsorted(np.arange(len(self.grammar.rules))))
        if (is_kept := sums >= np.minimum(LEAST_COUNT, peaks[rules])).all():
            return self
        counts = self.counts[np.append(is_kept, np.ones(len(self.grammar.pairs), bool))]
        return replace(self, rows=self.rows[is_kept], counts=counts)

    def split(self, most_substates: int, random: np.random.Generator) -> tuple[Self, Integers]:
        """Halves each substate; or where there is no room for that, the most frequent. The halves become the
        substates 2k and 2k + 1. Also gives each symbol's number of such pairs."""
        n_pairs = np.minimum(self.sizes, most_substates - self.sizes)
        n_pairs[-1] = 0  # the start
        ranks = np.argsort(np.argsort(-self.totals(), axis=1, kind="stable"), axis=1)
        is_split = ranks < n_pairs[:, None]
        firsts = np.minimum(ranks + np.minimum(ranks, n_pairs[:, None]), self.width - 1)
        halves = np.stack([firsts, firsts + is_split])
        refined = self._moved(self.sizes + n_pairs, halves)
        refined.counts[:] *= 1 + NOISE * (2 * random.random(refined.counts.shape, np.float32) - 1)
        return refined, n_pairs

    def merged(self, trees: Forests, emissions: Emissions, n_pairs: Integers, share: float) -> Self:
        """Undoes that share of the last splits: those that the likelihood gains least from."""
        totals = self.totals().astype(np.float64).reshape(len(self.sizes), -1, 2) + 1e-10
        is_pair = np.arange(self.width // 2) < n_pairs[:, None]
        shares: Floats = (totals / totals.sum(axis=2, keepdims=True) * is_pair[..., None]).reshape(
            len(totals), -1
        )
        losses = trees.merging_losses(self.substates(emissions), shares)
        is_dropped = np.zeros(shares.shape, bool)
        symbols, pairs = np.nonzero(is_pair)
        least = np.argsort(losses[is_pair], kind="stable")[: int(share * len(pairs))]
        is_dropped[symbols[least], 2 * pairs[least] + 1] = True
        places = np.cumsum(~is_dropped, axis=1) - 1
        return self._moved(self.sizes - is_dropped.sum(axis=1, dtype=np.int32), places[None])

    def _moved(self, sizes: Integers, places: NDArray[np.intp]) -> Self:
        """Each substate's counts go in equal shares to its new `places`, which are (shares, symbols,
        width)."""
        n_rows, (rules, lefts, rights) = len(self.rows), self.rows.T
        counts = np.zeros_like(self.counts)
        for own in places:
            cells = self.width * np.arange(len(counts))[:, None] + own[self.parents]
            counts += np.bincount(cells.ravel(), self.counts.ravel(), counts.size).reshape(counts.shape)
        counts /= len(places)
        # A unary rule's right child is NONE, which indexes the start, whose one substate stays in place.
        of_lefts, of_rights = (
            places[:, self.grammar.rules[rules, side], own] for side, own in ((1, lefts), (2, rights))
        )
        moved = np.concatenate(
            [np.stack([rules, left, right], axis=1) for left in of_lefts for right in of_rights]
        )
        # Neighbouring rows share no substate of a child, so that the kernel's sums need not wait for each
        # other.
        moved[:, 2] = (moved[:, 2] - moved[:, 1]) % self.width
        rows, targets, _ = distinct_rows(moved[:, [0, 2, 1]].astype(np.int32))
        rows = np.stack([rows[:, 0], rows[:, 2], (rows[:, 1] + rows[:, 2]) % self.width], axis=1)
        shares = np.full(len(targets), 1 / len(places) ** 2, np.float32)
        spread = csr_array((shares, (targets, np.arange(len(targets)) % n_rows)), (len(rows), n_rows))
        return replace(
            self, sizes=sizes, rows=rows, counts=np.vstack([spread @ counts[:n_rows], counts[n_rows:]])
        )
