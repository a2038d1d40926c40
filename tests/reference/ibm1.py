"""IBM Model 1 on dense tables of (source words + the null word) x target words, slowly and plainly."""

from itertools import product

import numpy as np
from scipy.special import digamma, gammaln

NULL = -1


def numbered(pairs):
    """Sorted words as numbers, with the null word added to each source; and the table's shape."""
    sources, targets = (sorted({word for pair in pairs for word in pair[side]}) for side in (0, 1))
    numbers = [
        ([*map(sources.index, source), len(sources)], [*map(targets.index, target)])
        for source, target in pairs
    ]
    return numbers, (len(sources) + 1, len(targets))


def position_prior(n_sources, n_targets, tension=0, null_probability=None, null_weight=1):
    """(Sources + the null word) x targets; each column sums to 1."""
    x, y = np.arange(1, n_sources + 1) / n_sources, np.arange(1, n_targets + 1) / n_targets
    nearness = np.exp(-tension * np.abs(x[:, None] - y))
    null = 1 / (n_sources + 1) if null_probability is None else null_probability
    weights = np.vstack(
        [(1 - null) * nearness / nearness.sum(axis=0), np.full(n_targets, null * null_weight)]
    )
    return weights / weights.sum(axis=0)


def joint(pair, table, **positions):
    source, target = pair
    return table[np.ix_(source, target)] * position_prior(len(source) - 1, len(target), **positions)


def expected_counts(pairs, table, power=1, **positions):
    counts = np.zeros(table.shape)
    for pair in pairs:
        weights = joint(pair, table, **positions) ** power
        np.add.at(counts, np.ix_(*pair), weights / weights.sum(axis=0))
    return counts


def log_likelihoods(pairs, table, **positions):
    return np.array([np.log(joint(pair, table, **positions).sum(axis=0)).sum() for pair in pairs])


def normalize(counts):
    return counts / counts.sum(axis=1, keepdims=True)


def mean_field(counts):
    return np.exp(digamma(counts) - digamma(counts.sum(axis=1, keepdims=True)))


def train(pairs, start, prior, n_passes, update=normalize, **positions):
    table = start
    for _ in range(n_passes):
        counts = expected_counts(pairs, table, **positions) + prior
        table = update(counts)
    return normalize(counts)


def association(pairs, shape):
    """Moore's (2004) start, before its floor."""
    table = np.zeros(shape)
    for e, f in product(range(shape[0] - 1), range(shape[1])):
        cells = np.zeros((2, 2))
        for source, target in pairs:
            cells[int(e in source), int(f in target)] += 1
        by_chance = np.outer(cells.sum(axis=1), cells.sum(axis=0)) / len(pairs)
        if cells[1, 1] > by_chance[1, 1]:
            table[e, f] = (cells[cells > 0] * np.log(cells[cells > 0] / by_chance[cells > 0])).sum()
    table /= table.sum(axis=1).max()
    tokens = [word for _, target in pairs for word in target]
    table[-1] = np.bincount(tokens) / len(tokens)
    return table


def count_links(pairs, links, shape, **positions):
    """The counts, and the log-probability of the positions. NULL indexes the last row."""
    counts, log_probability, links = np.zeros(shape), 0, iter(links)
    for source, target in pairs:
        prior = position_prior(len(source) - 1, len(target), **positions)
        for j, word in enumerate(target):
            link = next(links)
            counts[source[link], word] += 1
            log_probability += np.log(prior[link, j])
    return counts, log_probability


def log_joint(pairs, links, prior, **positions):
    """With the table integrated out. `prior` has its shape, and is 0 where a word cannot be emitted."""
    counts, log_probability = count_links(pairs, links, prior.shape, **positions)
    cells = gammaln((counts + prior)[prior > 0]) - gammaln(prior[prior > 0])
    rows = gammaln((counts + prior).sum(axis=1)) - gammaln(prior.sum(axis=1))
    return log_probability + cells.sum() - rows.sum()


def all_links(pairs):
    return np.array(
        list(product(*(range(NULL, len(source) - 1) for source, target in pairs for _ in target)))
    )


def enumerate_posterior(pairs, prior, **positions):
    states = all_links(pairs)
    weights = np.exp([log_joint(pairs, links, prior, **positions) for links in states])
    return states, weights / weights.sum()
