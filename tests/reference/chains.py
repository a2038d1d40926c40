"""Chains by brute force: every path, one by one."""

from itertools import product

import numpy as np
from scipy.special import logsumexp


def all_paths(logs, table):
    """Paths x steps, and their log weights. `logs` is (states + 1) x states, with the start last, and `table`
    is steps x states."""
    n_steps, n_states = table.shape
    paths = np.array(list(product(range(n_states), repeat=n_steps)), int).reshape(n_states**n_steps, n_steps)
    before = np.column_stack([np.full(len(paths), n_states), paths])[:, :-1]
    return paths, (logs[before, paths] + table[np.arange(n_steps), paths]).sum(axis=1)


def expectations(logs, table):
    """The log of the total weight, the marginals, and the expected transitions and starts."""
    paths, weights = all_paths(logs, table)
    chances = np.exp(weights - logsumexp(weights))
    marginals = np.zeros(table.shape)
    counts = np.zeros(logs.shape)
    for step, states in enumerate(paths.T):
        np.add.at(marginals[step], states, chances)
        np.add.at(counts, (paths[:, step - 1] if step else 0 * states - 1, states), chances)
    return logsumexp(weights), marginals, counts


def by_recursion(logs, table):
    """The log of the total weight and the marginals, for sequences too long to enumerate."""
    forward, backward = table.copy(), np.zeros(table.shape)
    forward[0] += logs[-1]
    for step in range(1, len(table)):
        forward[step] += logsumexp(forward[step - 1, :, None] + logs[:-1], axis=0)
        backward[-1 - step] = logsumexp(logs[:-1] + table[-step] + backward[-step], axis=1)
    return logsumexp(forward[-1]), np.exp(forward + backward - logsumexp(forward[-1]))
