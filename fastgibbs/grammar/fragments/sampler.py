"""The sampler of a tree substitution grammar: sweeps over the cuts, and draws of the hyperparameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.forests import Forests
from fastgibbs._inference.pitman_yor import Restaurants
from fastgibbs._inference.rules import NONE, Integers
from fastgibbs._kernels.fragments import Fragments
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.grammar._treebank.lexicon import Lexicon
from fastgibbs.grammar.fragments.pieces import MOST_WORDS, Pieces

INSIDE = -1  # the seat of a node that is not cut

LEAST_STOP = 1e-6


@dataclass
class FragmentState:
    seats: Integers  # (nodes) the table of the fragment that starts at each, or INSIDE
    parameters: Floats  # (symbols, 3) the concentration, the discount, and the probability of a cut


@dataclass(frozen=True)
class _Seating:
    """What a state's seats come to."""

    nodes: Integers
    state: FragmentState
    hashes: NDArray[np.int64]
    n_words: Integers
    roots: Integers

    @cached_property
    def tables(self) -> tuple[NDArray[np.intp], Restaurants]:
        """Each one's first customer's node; and their restaurants."""
        cuts = np.flatnonzero(self.state.seats != INSIDE)
        _, firsts, sizes = np.unique(self.state.seats[cuts], return_index=True, return_counts=True)
        return cuts[firsts], Restaurants(self.nodes[cuts[firsts], 0], sizes, self.state.parameters)

    @cached_property
    def is_drawn(self) -> NDArray[np.bool_]:
        """(nodes) whether its rule came from the base distribution: a table's first fragment did."""
        is_first = np.zeros(len(self.nodes), bool)
        is_first[self.tables[0]] = True
        return is_first[self.roots]

    @cached_property
    def decisions(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """How often the base distribution has ended a fragment at each symbol, and how often gone on."""
        parents, is_cut = self.nodes[:, 4], self.state.seats != INSIDE
        is_decided, n_symbols = (parents != NONE) & self.is_drawn[parents], len(self.state.parameters)
        ends, others = (
            np.bincount(self.nodes[is_decided & own, 0], minlength=n_symbols) for own in (is_cut, ~is_cut)
        )
        return ends, others


class FragmentSampler:
    def __init__(
        self, lexicon: Lexicon, trees: Forests, first: tuple[float, float], learns_discount: bool
    ) -> None:
        """`first` has the concentration and the discount to start from."""
        firsts, (_, lefts, rights, rules) = trees.edge_offsets[trees.owners] - 1, trees.edges.T
        children = [np.where(own, firsts + own, NONE) for own in (lefts, rights)]
        parents = np.full(len(rules) + 1, NONE)
        for own in children:
            parents[own] = np.arange(len(rules))
        symbols = trees.nodes[trees.node_rows(), 0]
        self._nodes = np.stack([symbols, rules, *children, parents[:-1]], axis=1, dtype=np.int32)
        self._probabilities = np.concatenate(
            [lexicon.grammar.rule_probabilities, lexicon.training_entries.probabilities]
        )
        self._kernel, self._learns_discount = Fragments(self._nodes, self._probabilities), learns_discount
        self._first = np.tile([*first, 0.5], (len(lexicon.grammar.symbols), 1))

    def init(self, step: Step) -> FragmentState:
        """Every node is cut or not at random, and has a table of its own."""
        is_cut = np.random.default_rng(step.key("start")).random(len(self._nodes)) < 0.5
        seats = np.where(is_cut | (self._nodes[:, 4] == NONE), np.arange(len(is_cut)), INSIDE)
        return FragmentState(seats.astype(np.int32), self._first.copy())

    def step(self, state: FragmentState, step: Step) -> None:
        self._kernel.sweep(state.seats, state.parameters, step.key("cuts"), step.temperature)

    def tune(self, state: FragmentState, step: Step) -> None:
        seating, random = self._seating(state), np.random.default_rng(step.key("hyperparameters"))
        seating.tables[1].sample_parameters(random, self._learns_discount)
        n_ends, n_others = seating.decisions
        state.parameters[:, 2] = random.beta(1 + n_ends, 1 + n_others).clip(LEAST_STOP, 1 - LEAST_STOP)

    def objective(self, state: FragmentState) -> dict[str, float]:
        """log p(trees, cuts, seats | hyperparameters)."""
        seating, stops = self._seating(state), state.parameters[:, 2]
        (firsts, restaurants), (n_ends, n_others) = seating.tables, seating.decisions
        of_rules = np.log(self._probabilities[self._nodes[seating.is_drawn, 1]]).sum()
        of_base = float(of_rules + (n_ends * np.log(stops) + n_others * np.log1p(-stops)).sum())
        n_fragments = float(len(np.unique(seating.hashes[firsts])))
        return {"objective": restaurants.log_probability() + of_base, "fragments": n_fragments}

    def estimate(self, state: FragmentState, means: Arrays, weight: float) -> None:
        """A fragment that is used once is kept only if it has one word at most, so that a file cannot give a
        sentence away. The others' probability goes to the base distribution."""
        seating, is_cut = self._seating(state), state.seats != INSIDE
        firsts, restaurants = seating.tables
        _, places, dishes = np.unique(seating.hashes[firsts], return_index=True, return_inverse=True)
        roots, counts = firsts[places], np.bincount(dishes, restaurants.sizes)
        shares = np.bincount(dishes, restaurants.shares())
        is_kept = np.zeros(len(is_cut), bool)
        is_kept[roots] = seating.n_words[roots] <= np.where(counts > 1, MOST_WORDS, 1)
        values = np.zeros((len(is_cut), 2))
        values[roots] = np.stack([counts, shares], axis=1)
        own = np.flatnonzero(is_kept[seating.roots])
        below = np.append(np.where(is_cut, 0, seating.hashes), [0])
        pieces = Pieces(
            seating.hashes[own], self._nodes[own, 1], below[self._nodes[own, 2:4]], values[own] * weight
        )
        earlier = [Pieces.from_arrays(means).scaled(1 - weight)] if means else []
        parameters = weight * state.parameters + (1 - weight) * means.get("parameters", 0.0)
        means.update(Pieces.added([*earlier, pieces]).to_arrays(), parameters=parameters)

    def export(self, state: FragmentState) -> Arrays:
        """The tables are numbered as they are, which a sweep's draws depend on."""
        return {"assignments": state.seats.copy(), "parameters": state.parameters.copy()}

    def restore(self, arrays: Arrays) -> FragmentState:
        return FragmentState(arrays["assignments"].copy(), arrays["parameters"].copy())

    def _seating(self, state: FragmentState) -> _Seating:
        return _Seating(self._nodes, state, *self._kernel.describe(state.seats, state.parameters))
