"""The subtrees that an adaptor grammar has cached, and how it parses new sentences by them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_stored
from fastgibbs._inference.chart import Sentences, chart_bytes
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.rules import NONE, Integers
from fastgibbs._kernels import adaptors as kernel
from fastgibbs._kernels import dispatch
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, even_bounds, running_sum
from fastgibbs.grammar.adaptor.grammars import AdaptedRules

N_DRAWS = 100  # of a new sentence's tree, for its posteriors
TOKENS_AT_A_TIME = 2**17  # in all draws


@dataclass(frozen=True, eq=False)
class Derivations:
    """Whole trees, as the chart's rules from the top down and from left to right. One may be empty."""

    grammar: AdaptedRules
    rules: Integers
    offsets: NDArray[np.int64]

    @classmethod
    def from_slots(cls, grammar: AdaptedRules, slots: Integers, offsets: NDArray[np.int64]) -> Self:
        return cls(grammar, grammar.rules.layout.given_rules[slots].astype(np.int32), offsets)

    @classmethod
    def joined(cls, grammar: AdaptedRules, parts: list[Self]) -> Self:
        sizes = np.concatenate([np.empty(0, np.int64), *(np.diff(own.offsets) for own in parts)])
        return cls(
            grammar,
            np.concatenate([np.empty(0, np.int32), *(own.rules for own in parts)]),
            running_sum(sizes),
        )

    @cached_property
    def spans(self) -> Integers:
        """(nodes, 2) the tokens of all trees before each, and its own."""
        return kernel.spans_of(self.grammar.rules.binary, self.rules, self.offsets)

    def take(self, trees: NDArray[np.intp]) -> Self:
        taken = Corpus(self.rules, self.offsets, 0).take(trees)
        return type(self)(self.grammar, taken.words, taken.offsets)

    def tokens(self) -> Corpus:
        """Of each tree."""
        _, lefts, words = self.grammar.rules.binary[self.rules].T
        return Corpus(
            words[lefts == NONE], running_sum(lefts == NONE)[self.offsets], len(self.grammar.rules.words)
        )

    def ends(self) -> NDArray[np.bool_]:
        """(the trees' tokens, adapted symbols) whether one of that symbol ends with each."""
        adaptors, lasts = self.grammar.adaptors[self.rules], self.spans.sum(axis=1) - 1
        ends = np.zeros((lasts.max(initial=-1) + 1, len(self.grammar.adapted)), bool)
        ends[lasts[adaptors != NONE], adaptors[adaptors != NONE]] = True
        return ends

    def keys(self) -> NDArray[np.int64]:
        """A hash of each tree's symbol and tokens."""
        tokens = self.tokens()
        places = np.arange(len(tokens.words)) - np.repeat(tokens.offsets[:-1], tokens.lengths)
        sums = np.append(
            np.uint64(0),
            _mixed(places.astype(np.uint64) << np.uint64(32) | tokens.words.astype(np.uint64)).cumsum(),
        )
        symbols = self.grammar.adaptors[self.rules[self.offsets[:-1]]].astype(np.uint64)
        return _mixed(np.diff(sums[tokens.offsets]) + symbols).view(np.int64)


def _mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's last step."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys


def new_kernel(grammar: AdaptedRules, sentences: Sentences) -> kernel.Adaptors:
    layout, lengths = grammar.rules.layout, np.diff(sentences.offsets)
    longest = int(lengths[lengths <= sentences.max_length].max(initial=1))
    grammar.check_depth(longest)
    check_memory(
        chart_bytes(layout.n_symbols, longest), f"A chart over {longest:,} tokens", "Lower max_length."
    )
    unary_slots = layout.slots[grammar.unary_rules[0]].astype(np.int32)
    priors = layout.in_slots(grammar.rules.with_hidden(grammar.priors))
    return kernel.Adaptors(
        dispatch.chosen(), layout, sentences, longest, grammar.adapted, unary_slots, priors
    )


@dataclass(frozen=True, eq=False)
class Cache:
    """The mean over samples of the PCFG that predicts a sentence. A *dish* is an adapted symbol with some
    tokens, and has one tree that stands for all of its tables. They are in the order of their hashes."""

    dishes: Derivations
    values: Floats  # (dishes, 2) their customers, and their probability
    rule_probabilities: Floats  # (the chart's rules) given that the parent is not cached

    @classmethod
    def from_arrays(cls, grammar: AdaptedRules, arrays: Arrays) -> Self:
        dishes = Derivations(grammar, arrays["dish_rules"], arrays["dish_offsets"])
        return cls(dishes, arrays["dish_values"], arrays["rule_probabilities"])

    def to_arrays(self) -> Arrays:
        of_dishes: Arrays = {
            "dish_rules": self.dishes.rules,
            "dish_offsets": self.dishes.offsets,
            "dish_values": self.values,
        }
        return of_dishes | {"rule_probabilities": self.rule_probabilities}

    def check(self) -> None:
        dishes, n_rules = self.dishes, len(self.dishes.grammar.adaptors)
        check_stored("the rules' probabilities", self.rule_probabilities, np.float64, (n_rules,), 0, 1 + 1e-9)
        check_stored("the cached trees' counts", self.values, np.float64, (len(self.values), 2), 0, 2**40)
        check_stored("the cached trees' offsets", dishes.offsets, np.int64, (len(self.values) + 1,), 0, 2**31)
        check_stored("the cached trees", dishes.rules, np.int32, (dishes.offsets[-1],), 0, n_rules - 1)
        if (
            dishes.offsets[0]
            or (np.diff(dishes.offsets) <= 0).any()
            or (self.adaptors == NONE).any()
            or not dishes.spans[:, 1].all()
        ):
            raise ValueError("each of its cached trees must have an adapted symbol at its top.")

    @property
    def adaptors(self) -> Integers:
        return self.dishes.grammar.adaptors[self.dishes.rules[self.dishes.offsets[:-1]]]

    def averaged(self, earlier: Self | None, weight: float) -> Self:
        """A dish keeps its latest tree."""
        parts, shares = ([self, earlier], [weight, 1 - weight]) if earlier else ([self], [1.0])
        dishes = Derivations.joined(self.dishes.grammar, [own.dishes for own in parts])
        _, firsts, places = np.unique(dishes.keys(), return_index=True, return_inverse=True)
        values = np.zeros((len(firsts), 2))
        np.add.at(
            values,
            places,
            np.concatenate([share * own.values for own, share in zip(parts, shares, strict=True)]),
        )
        probabilities = np.sum(
            [share * own.rule_probabilities for own, share in zip(parts, shares, strict=True)], axis=0
        )
        return type(self)(dishes.take(firsts), values, probabilities)

    def best_trees(self, sentences: Sentences, workers: Workers) -> Derivations:
        def work(first: int, last: int) -> Derivations:
            found = self._kernel(sentences).answer(first, last, np.empty(len(sentences)))
            return Derivations.from_slots(self.dishes.grammar, *found)

        return Derivations.joined(self.dishes.grammar, workers.split(work, len(sentences)))

    def log_weights(self, sentences: Sentences, workers: Workers) -> Floats:
        logs, no_keys = np.empty(len(sentences)), np.zeros(len(sentences), np.uint64)
        workers.split(
            lambda first, last: self._kernel(sentences).answer(first, last, logs, no_keys), len(sentences)
        )
        return logs

    def ends(self, sentences: Sentences, workers: Workers, n_draws: int = N_DRAWS) -> tuple[Floats, Floats]:
        """(tokens, adapted symbols) the share of draws in which one of that symbol ends with each; and the
        log weights. A sentence's draws depend on its tokens alone."""
        offsets, grammar, logs = sentences.offsets, self.dishes.grammar, np.empty(len(sentences))
        digests = (
            hashlib.blake2b(sentences.words[a:b].astype("<i4").data, digest_size=8)
            for a, b in pairwise(offsets.tolist())
        )
        keys = np.array([int.from_bytes(digest.digest(), "little") for digest in digests], np.uint64)
        shares = np.zeros((len(sentences.words), len(grammar.adapted)))

        def work(first: int, last: int) -> None:
            own = self._kernel(sentences)
            n_runs = int(offsets[last] - offsets[first]) * n_draws // TOKENS_AT_A_TIME + 1
            for start, end in pairwise(
                first + bound for bound in even_bounds(offsets[first : last + 1] - offsets[first], n_runs)
            ):
                draws = Derivations.from_slots(grammar, *own.answer(start, end, logs, keys, n_draws))
                drawn = np.repeat(np.arange(start, end), n_draws)[np.diff(draws.offsets) > 0]
                places = Corpus(sentences.words, offsets, 0).tokens_of(drawn)[0]
                tokens, symbols = draws.ends().nonzero()
                np.add.at(shares, (places[tokens], symbols), 1)

        workers.split(work, len(sentences))
        return shares / n_draws, logs

    def _kernel(self, sentences: Sentences) -> kernel.Adaptors:
        """What the dishes leave of an adapted symbol's probability goes to its rules."""
        grammar, masses = self.dishes.grammar, np.ascontiguousarray(self.values[:, 1])
        left = np.append(np.maximum(1 - np.bincount(self.adaptors, masses, len(grammar.adapted)), 1e-12), [1])
        layout, own = grammar.rules.layout, new_kernel(grammar, sentences)
        weights = layout.in_slots(self.rule_probabilities * left[grammar.adaptors])
        own.freeze(weights, layout.slots[self.dishes.rules].astype(np.int32), self.dishes.offsets, masses)
        return own
