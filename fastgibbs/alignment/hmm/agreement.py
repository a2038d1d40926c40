"""Trains both directions of an HMM aligner on the links that they agree on (Liang et al. 2006).

docs/alignment.md gives the formulas.
"""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_flag, check_integer, check_number, is_auto
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._kernels import agreement
from fastgibbs._kernels import links as link_kernels
from fastgibbs._kernels.agreement import LONGEST_JUMP
from fastgibbs._training.executor import Executor
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.alignment._shared.cooccurrence import Occurrences, Pattern, sum_by_row
from fastgibbs.alignment.hmm.cells import Cells, Direction, Singles, Weights, count_part
from fastgibbs.alignment.hmm.forms import FormMatch, FormPair, Letters
from fastgibbs.alignment.hmm.knowledge import Earlier
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.links import Links

SIDES = ("source", "target")
MOST_PREFIXES = 8

# Within these, no step of the float32 kernel overflows or vanishes.
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-9, 1e6
LARGEST_NULL_PROBABILITY = 0.99


# Before there are any counts, the usual prior would leave only words that are spelt alike with a chance.
FIRST_PASS_PRIOR = 0.05

# Each kind of jump keeps this many counts at its old weight, in case the corpus offers it no chance.
JUMP_INERTIA = 1.0

# As a share of all jumps' weights. With the limits on the priors, it keeps each step within float32.
SMALLEST_JUMP = 1e-5


@dataclass
class AlignerState:
    """What is learnt. Of the two sides or directions, the source's comes first."""

    counts: Singles  # (entries) the expected links of each pair of words, which both directions share
    linked: list[Floats]  # (words) those counts, summed
    unlinked: list[Floats]  # (words) the null word's counts
    jumps: Floats  # (2, JUMP_KINDS) the weight of each jump between the links of neighbouring tokens
    log_likelihood: float = 0.0  # of the training pairs, found by the last pass and so before its update


@dataclass(frozen=True)
class HMMAlignerOptions:
    fold_case: bool = True
    prefixes: tuple[int, ...] = (3, 5)
    translation_prior: float = 1e-4
    spelling_prior: float | str = "auto"
    null_probability: float = 0.1
    ibm1_iter: int = 3

    @classmethod
    def read(cls, params: Tree) -> "HMMAlignerOptions":
        prefixes = params["prefixes"]
        prefixes = () if prefixes is None else prefixes if isinstance(prefixes, Collection) else (prefixes,)
        lengths = {check_integer("Each of prefixes", length, 1) for length in prefixes}
        if len(lengths) > MOST_PREFIXES:
            raise ValueError(f"prefixes may list {MOST_PREFIXES} lengths at most; got {len(lengths)}.")
        return cls(
            check_flag("fold_case", params["fold_case"]),
            tuple(sorted(lengths)),
            check_number("translation_prior", params["translation_prior"], SMALLEST_PRIOR, LARGEST_PRIOR),
            "auto"
            if is_auto(own := params["spelling_prior"])
            else check_number("spelling_prior", own, 0, LARGEST_PRIOR, "'auto'"),
            check_number("null_probability", params["null_probability"], 0, LARGEST_NULL_PROBABILITY),
            check_integer("ibm1_iter", params["ibm1_iter"], 0),
        )

    def fold(self, words: list[str]) -> list[str]:
        """The model's spelling of the words. A letter counts once in a prefix, however its accent is stored.
        So does Turkish İ, which lowers to an i and a dot. `casefold` would misspell the lexicon's ß and ς."""

        def spell(text: str) -> str:
            text = text.lower().replace("i\u0307", "i") if self.fold_case else text
            return unicodedata.normalize("NFC", text)

        # All at once is far quicker, and a line feed changes nothing of the letters beside it.
        if (spelt := spell(lines := "\n".join(words))) == lines:
            return words
        return spelt.split("\n") if lines.count("\n") < len(words) else list(map(spell, words))

    def forms(self, words: tuple[list[str], ...]) -> list[FormPair]:
        letters = Letters(words)
        return [FormPair(letters, len(words[0]), length) for length in (*self.prefixes, None)]


class AlignerPasses:
    """A model applied to a text, whose own pattern is `pattern`; `table` is that of the model's counts.
    Call `load` before a pass."""

    def __init__(
        self,
        text: Occurrences,
        pattern: Pattern,
        table: Pattern,
        matches: list[FormMatch],
        spelling_priors: Floats,
        known: Links | None,
    ) -> None:
        self.text, self.pattern, self.table = text, pattern, table
        self._matches = list(zip(matches, spelling_priors.tolist(), strict=True))
        self._workers, self.cells = text.workers, Cells(text, pattern, known)
        self._weights = np.empty(len(pattern), np.float32)

    def load(self, state: AlignerState, options: HMMAlignerOptions) -> None:
        """An emission is the geometric mean of one for each length of form."""
        self._workers.share(partial(self._weigh_words, state.counts, options), self.pattern.tasks())
        directions = self._workers.share(partial(self._direction, state, options), range(3))
        self.weights = Weights(self._weights, directions, options.null_probability)

    def expected_counts(
        self, uses_jumps: bool, counts: Singles, cluster: Executor | None
    ) -> tuple[Floats, float]:
        """Writes the counts that both directions agree on. Returns each direction's jumps, taken and offered,
        and the log weight of the pairs' forms."""
        if cluster:
            parts = cluster.keep("parts", partial(self.cells.in_parts, cluster, cluster.n_workers))
            units, by_task = parts.run(partial(count_part, uses_jumps), cluster.send(self.weights))
        else:
            units, by_task = self.cells.count(self.weights, uses_jumps)

        def convert(first: int, last: int) -> None:
            np.multiply(units[first:last], agreement.COUNT_UNIT, out=counts[first:last], dtype=np.float32)

        self._workers.split(convert, len(counts))
        jump_counts, log_weights = zip(*by_task, strict=True)
        return np.sum(jump_counts, axis=0), sum(log_weights)

    def links(self, threshold: float, forward_share: float = 0.5) -> Links:
        """The links whose posterior, averaged over both directions with that share, is above the
        threshold."""

        def find_links(cells: Singles, first: int, last: int) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
            codes, sizes = np.empty(len(cells) + 1, np.uint32), np.empty(last - first, np.int64)
            n_sources, n_targets = (lengths[first:last] for lengths in self.cells.lengths)
            n_links = link_kernels.above(cells, n_sources, n_targets, threshold, codes, sizes)
            return codes[:n_links].copy(), sizes

        codes, sizes = map(
            np.concatenate, zip(*self.cells.posteriors(self.weights, find_links, forward_share), strict=True)
        )
        return Links(codes, running_sum(sizes))

    def _weigh_words(self, counts: Singles, options: HMMAlignerOptions, first: int, last: int) -> None:
        weights = self._weights[self.pattern.starts[first] : self.pattern.starts[last]]
        products = np.ones(len(weights))
        for match, spelling_prior in self._matches:
            agreement.multiply_by_pooled(
                self.table, counts, self.pattern, match, options.translation_prior, spelling_prior,
                first, last, np.zeros(len(match.known[0]) + 1), products,
            )  # fmt: skip
        np.power(products, 1 / len(self._matches), out=weights, casting="same_kind")

    def _direction(self, state: AlignerState, options: HMMAlignerOptions, given: int, _: int) -> Direction:
        """The weights of the direction in which the side `given` emits the other."""
        emitted, power = 1 - given, 1 / len(self._matches)
        totals = nulls = np.ones(1)
        for match, spelling_prior in self._matches:
            prior_sum = options.translation_prior * len(match.known[emitted])
            linked = match.known[given].pool(state.linked[given])[match.forms[given]]
            totals = totals * (linked + prior_sum + spelling_prior * match.n_twins[given])
            unlinked = match.known[emitted].pool(state.unlinked[emitted])
            null_total = unlinked.sum() + prior_sum
            nulls = nulls * (unlinked[match.forms[emitted]] + options.translation_prior) / null_total
        arrays = totals**-power, nulls**power, state.jumps[given]
        return Direction(*(array.astype(np.float32) for array in arrays))


@dataclass
class Agreement:
    """The first passes have no jumps, and so train IBM Model 1."""

    passes: AlignerPasses
    word_counts: list[Floats]  # (words) for each side
    options: HMMAlignerOptions
    log_shares: float  # log p(words | their forms), which training does not change
    cluster: Executor | None
    earlier: Earlier | None

    def init(self, step: Step) -> AlignerState:
        distances = np.append(np.abs(np.arange(-LONGEST_JUMP, LONGEST_JUMP + 1) - 1), [LONGEST_JUMP])
        linked, unlinked = ([np.zeros_like(counts) for counts in self.word_counts] for _ in range(2))
        jumps = settled_jumps(np.tile(np.exp(-0.5 * distances), (2, 1)))
        state = AlignerState(np.zeros(len(self.passes.table), np.float32), linked, unlinked, jumps)
        if self.earlier and self.earlier.jumps is not None:
            state.counts[:], state.jumps = self.earlier.counts, self.earlier.jumps
            self._add_up(state)
        return state

    def step(self, state: AlignerState, step: Step) -> None:
        options, earlier = self.options, self.earlier
        is_new = not earlier or earlier.jumps is None
        if step.iteration == 1 and is_new:
            options = replace(options, translation_prior=max(options.translation_prior, FIRST_PASS_PRIOR))
        uses_jumps = step.iteration > self.options.ibm1_iter or not is_new
        self.passes.load(state, options)
        counts = np.empty(len(earlier.places), np.float32) if earlier else state.counts
        jump_counts, log_weight = self.passes.expected_counts(uses_jumps, counts, self.cluster)
        (taken, offered), state.log_likelihood = jump_counts.swapaxes(0, 1), log_weight + self.log_shares
        if earlier:
            state.counts[:] = earlier.counts
            state.counts[earlier.places] += counts

        self._add_up(state)
        if uses_jumps:
            # Sentence ends cut jumps off, so a weight is a count over the chances that it had.
            kept, chances = JUMP_INERTIA * state.jumps, np.maximum(offered, 0) + JUMP_INERTIA
            if earlier and earlier.jumps is not None:
                kept, chances = kept + earlier.n_tokens * earlier.jumps, chances + earlier.n_tokens
            state.jumps = settled_jumps((np.maximum(taken, 0) + kept) / chances)

    def _add_up(self, state: AlignerState) -> None:
        """What the directions do not agree on is the null word's."""
        table, workers = self.passes.table, self.passes.text.workers
        by_source = sum_by_row(table.sources, state.counts, len(self.word_counts[0]), workers)
        state.linked = [by_source, table.sum_by_column(state.counts, workers)]
        sides = zip(self.word_counts, state.linked, strict=True)
        state.unlinked = [np.maximum(total - linked, 0) for total, linked in sides]

    def tune(self, state: AlignerState, step: Step) -> None:
        """The priors are fixed."""

    def objective(self, state: AlignerState) -> dict[str, float]:
        return {"objective": state.log_likelihood}

    def estimate(self, state: AlignerState, means: Arrays, weight: float) -> None:
        """The state is the estimate, and is not kept twice."""

    def export(self, state: AlignerState) -> Arrays:
        arrays: Arrays = {"counts": state.counts, "jumps": state.jumps}
        for side, linked, unlinked in zip(SIDES, state.linked, state.unlinked, strict=True):
            arrays |= {f"{side}_linked": linked, f"{side}_unlinked": unlinked}
        arrays["log_likelihood"] = np.array([state.log_likelihood])
        return {name: array.copy() for name, array in arrays.items()}

    def restore(self, arrays: Arrays) -> AlignerState:
        return stored_state({name: array.copy() for name, array in arrays.items()})


def stored_state(arrays: Arrays) -> AlignerState:
    linked, unlinked = ([arrays[f"{side}_{kind}"] for side in SIDES] for kind in ("linked", "unlinked"))
    log_likelihood = float(arrays["log_likelihood"][0])
    return AlignerState(arrays["counts"], linked, unlinked, arrays["jumps"], log_likelihood)


def settled_jumps(jumps: Floats) -> Floats:
    """Scales the weights to shares. No near jump may weigh less than a far one, as the kernel adds the
    difference."""
    shares = jumps / jumps.sum(axis=1, keepdims=True)
    settled: Floats = np.maximum(shares, np.maximum(shares[:, -1:], SMALLEST_JUMP))
    return settled
