"""Series from known HMMs, and sequences whose class only their order tells. The benchmarks use them too."""

from typing import NamedTuple

import numpy as np


class Planted(NamedTuple):
    X: np.ndarray
    states: np.ndarray
    transitions: np.ndarray
    means: np.ndarray
    covariances: np.ndarray | None  # None for counts


def planted_states(rng, n_states, n_steps, stay=0.9):
    transitions = stay * np.eye(n_states) + (1 - stay) * rng.dirichlet(np.full(n_states, 2.0), n_states)
    sums, states = transitions.cumsum(axis=1), [0]
    for point in rng.random(n_steps):
        states.append(int(sums[states[-1], :-1].searchsorted(point)))
    return np.array(states[1:]), transitions


def planted_series(seed, n_states=3, n_features=2, n_steps=1000, spread=3.0, kind="diag", stay=0.9):
    """`spread` is that of the means, against noise of about 1."""
    rng = np.random.default_rng(seed)
    states, transitions = planted_states(rng, n_states, n_steps, stay)
    means = spread * rng.standard_normal((n_states, n_features))
    sizes = np.exp(0.4 * rng.standard_normal((n_states, 1 if kind == "spherical" else n_features, 1)))
    roots = sizes * (
        np.eye(n_features)
        + 0.5
        * (kind in ("tied", "full"))
        * np.tril(rng.standard_normal((n_states, n_features, n_features)), -1)
    )
    roots = roots[[0] * n_states] if kind == "tied" else roots
    X = means[states] + np.einsum("tde,te->td", roots[states], rng.standard_normal((n_steps, n_features)))
    return Planted(X, states, transitions, means, roots @ roots.swapaxes(1, 2))


def planted_counts(seed, n_states=3, n_features=2, n_steps=1000):
    rng = np.random.default_rng(seed)
    states, transitions = planted_states(rng, n_states, n_steps)
    rates = np.column_stack([rng.permutation(2.5 ** np.arange(n_states)) for _ in range(n_features)])
    return Planted(rng.poisson(rates[states]), states, transitions, rates, None)


def ordered_sequences(seed, n_sequences):
    """Each has the same tokens: one "a" and one "b", far apart among others. Its class is which comes first.
    A token has itself as its one feature, so no window of them tells the class."""
    rng, X = np.random.default_rng(seed), []
    y = rng.choice(["ab", "ba"], n_sequences)
    for label in y:
        tokens = rng.permutation([f"x{n % 4}" for n in range(12)]).tolist()
        tokens.insert(rng.integers(8, 13), label[1])
        tokens.insert(rng.integers(0, 5), label[0])
        X.append([[token] for token in tokens])
    return X, y
