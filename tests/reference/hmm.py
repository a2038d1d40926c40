"""Hidden Markov models in slow NumPy: the readable statement of the mathematics.

Sequences hold integers. `transitions` has an axis for each earlier state, on which the index K is the start,
and then one for the next state. `emissions` is states x words. In counts and in enumerated posteriors, the
word MISSING has a state and no emission.
"""

from itertools import product

import numpy as np
from scipy.special import gammaln, softmax

from tests.reference.lda import log_dirichlet_multinomial

MISSING = -1


def parameters_of(model):
    if model.order == 2:
        return model.transmat_, model.emissionprob_
    return np.vstack([model.transmat_, model.startprob_]), model.emissionprob_


def ngrams(path, n_states, order):
    padded = [n_states] * order + list(path)
    return [tuple(padded[t : t + order + 1]) for t in range(len(path))]


def split_like(states, sequences):
    return np.split(np.asarray(states), np.cumsum([len(words) for words in sequences])[:-1])


def count_tables(sequences, states, n_states, n_words, order):
    transitions, emissions = np.zeros((n_states + 1,) * order + (n_states,)), np.zeros((n_states, n_words))
    for words, path in zip(sequences, split_like(states, sequences), strict=True):
        for ngram, word in zip(ngrams(path, n_states, order), words, strict=True):
            transitions[ngram] += 1
            emissions[ngram[-1], word] += word != MISSING
    return transitions, emissions


def with_start_row(alpha, n_states):
    """The prior of a transition goes by the last state before it; the start takes the states' mean."""
    alpha = np.broadcast_to(alpha, (n_states, n_states))
    return np.vstack([alpha, alpha.mean(axis=0)])


def posterior_means(counts, alpha, beta):
    """`beta` is states x words, and 0 where the dictionary rules a word out."""
    smoothed = counts[0] + with_start_row(alpha, len(beta)), counts[1] + beta
    return [table / table.sum(axis=-1, keepdims=True) for table in smoothed]


def log_joint(counts, alpha, beta):
    """log p(words, states), with the parameters integrated out."""
    total = 0.0
    for table, prior in zip(counts, (with_start_row(alpha, len(beta)), beta), strict=True):
        prior = np.broadcast_to(prior, table.shape)
        used = table > 0
        total += (gammaln(table[used] + prior[used]) - gammaln(prior[used])).sum()
        total -= (gammaln((table + prior).sum(axis=-1)) - gammaln(prior.sum(axis=-1))).sum()
    return total


def spelling_log_likelihood(spelling, classes, n_states):
    """Each class draws each word's traits, given their parents."""
    total = 0.0
    for traits in spelling.traits.T:
        for parent in np.unique(spelling.parents[traits]):
            children = np.unique(traits[spelling.parents[traits] == parent])
            table = np.array(
                [np.bincount(classes[traits == child], minlength=n_states) for child in children]
            )
            total += log_dirichlet_multinomial(table.T, spelling.trait_priors[children])
    return total


def enumerate_posterior(
    sequences, order, alpha, beta, *, by_type=False, spelling=None, labels=None, temperature=1
):
    """Every allowed assignment of states to the tokens, or to the words, and its probability."""
    words, (n_states, n_words) = np.concatenate(sequences).astype(int), beta.shape
    allowed = [*(np.flatnonzero(column) for column in beta.T), range(n_states)]  # MISSING indexes the last
    if by_type:  # each missing observation has a state of its own
        is_missing = words == MISSING
        classes = np.array(list(product(*allowed[:-1], *allowed[-1:] * is_missing.sum())))
        states = classes[:, np.where(is_missing, n_words + is_missing.cumsum() - 1, words)]
    else:
        labels = labels or [None] * len(words)
        choices = [
            allowed[word] if label is None else [label] for word, label in zip(words, labels, strict=True)
        ]
        states = np.array(list(product(*choices)))
    logs = np.array(
        [log_joint(count_tables(sequences, z, n_states, n_words, order), alpha, beta) for z in states]
    )
    if spelling:
        logs += [spelling_log_likelihood(spelling, row[:n_words], n_states) for row in classes]
    return states, softmax(logs / temperature)


def sweep(sequences, states, order, alpha, beta, rng, shares_counts=True):
    """One collapsed sweep, in place. A token's n-grams go back into the counts one after another; the planted
    bug weighs each as if the others were not there."""
    n_states, n_words = beta.shape
    transitions, emissions = count_tables(sequences, states, n_states, n_words, order)
    transitions, emissions = transitions + with_start_row(alpha, n_states), emissions + beta
    for words, path in zip(sequences, split_like(states, sequences), strict=True):
        for t, word in enumerate(words):
            own = slice(t, t + order + 1)
            for ngram in ngrams(path, n_states, order)[own]:
                transitions[ngram] -= 1
            emissions[path[t], word] -= 1
            weights = emissions[:, word] / emissions.sum(axis=1)
            for state in range(n_states):
                path[t], table = state, transitions.copy()
                for ngram in ngrams(path, n_states, order)[own]:
                    weights[state] *= table[ngram] / table[ngram[:-1]].sum()
                    table[ngram] += shares_counts
            path[t] = np.searchsorted(weights.cumsum(), rng.random() * weights.sum())
            for ngram in ngrams(path, n_states, order)[own]:
                transitions[ngram] += 1
            emissions[path[t], word] += 1


def all_paths(words, transitions, emissions):
    """Every path of one sequence, and its joint probability with the words."""
    n_states, order = len(emissions), transitions.ndim - 1
    paths = np.array(list(product(range(n_states), repeat=len(words))), int)
    padded = np.column_stack([np.full((len(paths), order), n_states), paths])
    steps = transitions[tuple(padded[:, lag : lag + len(words)] for lag in range(order + 1))]
    return paths, (steps * emissions[paths, np.asarray(words, int)]).prod(axis=1)


def forward_backward(words, transitions, emissions):
    """log p(words), each token's marginals, and the expected transition counts."""
    n_states, order = len(emissions), transitions.ndim - 1
    forward = np.zeros((len(words) + 1, *transitions.shape[:-1]))
    forward[0][(n_states,) * order] = 1
    scales = np.empty(len(words))
    for t, word in enumerate(words):
        weights = (forward[t][..., None] * transitions).sum(axis=0) * emissions[:, word]
        scales[t] = weights.sum()
        forward[t + 1][..., :n_states] = weights / scales[t]
    backward = np.ones(forward.shape[1:])
    marginals = np.empty((len(words), n_states))
    counts = 0 * transitions
    for t in reversed(range(len(words))):
        onward = transitions * (emissions[:, words[t]] * backward[..., :n_states] / scales[t])
        posterior = forward[t][..., None] * onward
        marginals[t], counts, backward = (
            posterior.reshape(-1, n_states).sum(axis=0),
            counts + posterior,
            onward.sum(axis=-1),
        )
    return np.log(scales).sum(), marginals, counts


def best_log_weight(words, transitions, emissions):
    n_states, order = len(emissions), transitions.ndim - 1
    best = np.full(transitions.shape[:-1], -np.inf)
    best[(n_states,) * order] = 0
    with np.errstate(divide="ignore"):
        log_transitions, log_emissions = np.log(transitions), np.log(emissions)
    for word in words:
        best[..., :n_states] = (best[..., None] + log_transitions).max(axis=0) + log_emissions[:, word]
        best[..., n_states] = -np.inf
    return best.max()


def log_weight_of(path, words, transitions, emissions):
    steps = [transitions[ngram] for ngram in ngrams(path, len(emissions), transitions.ndim - 1)]
    return np.log(steps).sum() + np.log(emissions[path, words]).sum()


def expected_counts(sequences, transitions, emissions):
    transition_counts, emission_counts = 0 * transitions, 0 * emissions
    for words in sequences:
        _, marginals, counts = forward_backward(words, transitions, emissions)
        transition_counts += counts
        np.add.at(emission_counts.T, np.asarray(words, int), marginals)
    return transition_counts, emission_counts
