"""The HMM aligner, slowly and plainly."""

import unicodedata
from collections import Counter
from itertools import product

import numpy as np

LONGEST_JUMP, FAR = 7, 15


def jump_kinds(n_given):
    """From the start and each position, to each position."""
    jumps = np.arange(n_given) - np.arange(-1, n_given)[:, None]
    return np.where(np.abs(jumps) <= LONGEST_JUMP, jumps + LONGEST_JUMP, FAR)


def transitions(n_given, jumps):
    weights = jumps[jump_kinds(n_given)]
    return weights / weights.sum(axis=1, keepdims=True)


def brute_force(emissions, nulls, jumps, null_probability):
    """Each link's posterior, as given x emitted like `emissions`, and the sentence's weight."""
    moves, posteriors, total = transitions(len(emissions), jumps), np.zeros(emissions.shape), 0
    for links in product([None, *range(len(emissions))], repeat=len(nulls)):
        weight, last = 1, -1
        for j, i in enumerate(links):
            if i is None:
                weight *= null_probability * nulls[j]
            else:
                weight *= (1 - null_probability) * moves[last + 1, i] * emissions[i, j]
                last = i
        total += weight
        for j, i in enumerate(links):
            if i is not None:
                posteriors[i, j] += weight
    return posteriors / total, np.log(total), None


def forward_backward(emissions, nulls, jumps, null_probability):
    """The same, and the expected jumps from each slot to each position."""
    (n_given, n_emitted), moves = emissions.shape, (1 - null_probability) * transitions(len(emissions), jumps)
    masses, scales = [np.eye(n_given + 1)[0]], []
    for j in range(n_emitted):
        mass = masses[-1] * null_probability * nulls[j] + np.append(0, masses[-1] @ moves * emissions[:, j])
        scales.append(mass.sum())
        masses.append(mass / scales[-1])
    future, posteriors, taken = np.ones(n_given + 1), np.zeros(emissions.shape), np.zeros(moves.shape)
    for j in reversed(range(n_emitted)):
        steps = moves * emissions[:, j] * future[1:] / scales[j]
        posteriors[:, j] = masses[j] @ steps
        taken += masses[j][:, None] * steps
        future = steps.sum(axis=1) + future * null_probability * nulls[j] / scales[j]
    return posteriors, np.log(scales).sum(), taken


def spelling(form):
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", form) if not unicodedata.combining(letter)
    )


class Aligner:
    """Index 0 of a pair is the source, and direction 0 is given the source."""

    def __init__(self, pairs, prefixes, prior, twin_prior, null_probability):
        self.pairs, self.lengths = pairs, [*prefixes, None]
        self.prior, self.twin_prior, self.null_probability = prior, twin_prior, null_probability
        self.words = [Counter(word for pair in pairs for word in pair[side]) for side in (0, 1)]
        self.counts, self.unlinked = Counter(), [Counter(), Counter()]
        distances = np.append(np.abs(np.arange(-LONGEST_JUMP, LONGEST_JUMP + 1) - 1), LONGEST_JUMP)
        self.jumps = [settle(np.exp(-0.5 * distances))] * 2

    def tables(self, way, prior):
        """Functions for a word's emission of another, and for the null word's."""
        levels = []
        for n in self.lengths:
            counts, totals = Counter(), Counter()
            for words, count in self.counts.items():
                counts[words[way][:n], words[1 - way][:n]] += count
                totals[words[way][:n]] += count
            levels.append(
                (n, counts, totals, pooled(self.words[1 - way], n), pooled(self.unlinked[1 - way], n))
            )
        twins = {n: Counter(map(spelling, forms)) for n, _, _, forms, _ in levels}

        def share(word, n, forms):
            seen = self.words[1 - way][word]
            return max(seen, 1) / (forms[word[:n]] + (not seen))

        def emission(given, word):
            return geometric_mean(
                (
                    counts[given[:n], word[:n]]
                    + prior
                    + self.twin_prior * (spelling(given[:n]) == spelling(word[:n]))
                )
                / (
                    totals[given[:n]]
                    + prior * len(forms)
                    + self.twin_prior * max(twins[n][spelling(given[:n])], 1)
                )
                * share(word, n, forms)
                for n, counts, totals, forms, _ in levels
            )

        def null(word):
            return geometric_mean(
                (unlinked[word[:n]] + prior) / (unlinked.total() + prior * len(forms)) * share(word, n, forms)
                for n, _, _, forms, unlinked in levels
            )

        return emission, null

    def run(self, pairs, way, solve=forward_backward, prior=None, jumps=None):
        emission, null = self.tables(way, prior or self.prior)
        for pair in pairs:
            emissions = np.array([[emission(given, word) for word in pair[1 - way]] for given in pair[way]])
            nulls = [null(word) for word in pair[1 - way]]
            yield solve(emissions, nulls, self.jumps[way] if jumps is None else jumps, self.null_probability)

    def answers(self, pairs, solve=forward_backward):
        """Each pair's posteriors, and each one's score."""
        both = list(zip(self.run(pairs, 0, solve), self.run(pairs, 1, solve), strict=True))
        return [(a[0] + b[0].T) / 2 for a, b in both], [(a[1] + b[1]) / 2 for a, b in both]

    def train(self, ibm1_passes, n_passes):
        for n in range(n_passes):
            prior = max(self.prior, 0.05) if n == 0 else None
            jumps = np.ones(FAR + 1) if n < ibm1_passes else None
            results = [list(self.run(self.pairs, way, prior=prior, jumps=jumps)) for way in (0, 1)]
            self.counts, linked = Counter(), [Counter(), Counter()]
            for (source, target), forward, reverse in zip(self.pairs, *results, strict=True):
                for (i, j), count in np.ndenumerate(forward[0] * reverse[0].T):
                    self.counts[source[i], target[j]] += count
                    linked[0][source[i]] += count
                    linked[1][target[j]] += count
            self.unlinked = [words - some for words, some in zip(self.words, linked, strict=True)]
            if jumps is None:
                self.jumps = [new_jumps(self.jumps[way], [r[2] for r in results[way]]) for way in (0, 1)]
        return self


def new_jumps(jumps, all_taken):
    counts, chances = jumps.copy(), np.ones(FAR + 1)
    for taken in all_taken:
        kinds = jump_kinds(taken.shape[1])
        np.add.at(counts, kinds, taken)
        np.add.at(chances, kinds, (taken.sum(axis=1) / jumps[kinds].sum(axis=1))[:, None])
    return settle(counts / chances)


def settle(jumps):
    jumps = np.maximum(jumps / jumps.sum(), 1e-5)
    return np.maximum(jumps, jumps[FAR])


def pooled(counts, length):
    result = Counter()
    for word, count in counts.items():
        result[word[:length]] += count
    return result


def geometric_mean(values):
    values = list(values)
    return np.prod(values) ** (1 / len(values))
