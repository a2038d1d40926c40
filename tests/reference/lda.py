"""LDA in slow NumPy: the readable statement of the mathematics."""

from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, softmax


def tokens_of(counts):
    """Each token's document and word, in the order of `assignments_`."""
    docs, words = np.nonzero(counts)
    return np.repeat(docs, counts[docs, words]), np.repeat(words, counts[docs, words])


def count_tables(counts, topics, n_topics):
    """Documents x topics, and topics x words."""
    docs, words = tokens_of(counts)
    doc_topic, topic_word = np.zeros((len(counts), n_topics)), np.zeros((n_topics, counts.shape[1]))
    np.add.at(doc_topic, (docs, topics), 1)
    np.add.at(topic_word, (topics, words), 1)
    return doc_topic, topic_word


def log_dirichlet_multinomial(table, prior):
    """The log-probability of each row's draws, in order, summed over the rows."""
    prior = np.broadcast_to(prior, table.shape)
    cells = gammaln(table + prior) - gammaln(prior)
    rows = gammaln((table + prior).sum(axis=1)) - gammaln(prior.sum(axis=1))
    return cells.sum() - rows.sum()


def log_joint(counts, topics, n_topics, alpha, beta):
    doc_topic, topic_word = count_tables(counts, topics, n_topics)
    return log_dirichlet_multinomial(doc_topic, alpha) + log_dirichlet_multinomial(topic_word, beta)


def posterior_means(counts, topics, n_topics, alpha, beta):
    """E[doc_topic | topics] and E[topic_word | topics]."""
    tables = count_tables(counts, topics, n_topics)
    smoothed = tables[0] + alpha, tables[1] + beta
    return [table / table.sum(axis=1, keepdims=True) for table in smoothed]


def enumerate_posterior(counts, n_topics, alpha, beta, *, among=None, temperature=1):
    """Every assignment of the tokens to the topics `among`, and its probability."""
    states = np.array(list(product(among or range(n_topics), repeat=counts.sum())))
    log_joints = np.array([log_joint(counts, state, n_topics, alpha, beta) for state in states])
    return states, softmax(log_joints / temperature)


def sweep(counts, topics, alpha, beta, n_blocks, rng, bug=None):
    """One sweep of the blocked sampler, in place. Document d is in group d mod P, word w in block w mod P."""
    docs, words = tokens_of(counts)
    doc_topic, topic_word = count_tables(counts, topics, len(alpha))
    in_block = np.arange(counts.shape[1])[:, None] % n_blocks == np.arange(n_blocks)  # words x blocks

    def count(token, change):
        doc_topic[docs[token], topics[token]] += change
        topic_word[topics[token], words[token]] += change

    masses = rng.gamma((topic_word + beta) @ in_block)
    masses /= masses.sum(axis=1, keepdims=True)
    for round_number in range(n_blocks):
        at_start = (topic_word + beta) @ in_block
        for token in np.flatnonzero((docs + round_number - words) % n_blocks == 0):
            doc, word, block = docs[token], words[token], words[token] % n_blocks
            count(token, 0 if bug == "own count left in" else -1)
            in_own_block = (topic_word + beta) @ in_block[:, block]
            rates = masses[:, block] / in_own_block
            if bug == "stale totals":  # the other blocks' totals as they were when the round began
                rates = 1 / (in_own_block + at_start.sum(axis=1) - at_start[:, block])
            sums = np.cumsum((doc_topic[doc] + alpha) * (topic_word[:, word] + beta[:, word]) * rates)
            count(token, -1 if bug == "own count left in" else 0)
            topics[token] = np.searchsorted(sums, rng.random() * sums[-1])
            count(token, 1)


def fold_in(words, topic_word, alpha, n_passes=500):
    """Each token's topic probabilities in a new document, by the zero-order collapsed update."""
    shares = topic_word[:, words].T * alpha
    shares /= shares.sum(axis=1, keepdims=True)
    for _, token in product(range(n_passes), range(len(words))):
        weights = topic_word[:, words[token]] * (shares.sum(axis=0) - shares[token] + alpha)
        shares[token] = weights / weights.sum()
    return shares


def one_row_moments(n_tokens, alpha, beta, n_words):
    """Each topic's mean and variance of tokens, where one document repeats one word. The posterior is a
    product over topics, given that their counts add up; with many topics they are all but independent."""
    alpha, beta = np.broadcast_arrays(np.ravel(alpha), np.ravel(beta))
    n = np.arange(200)[:, None]

    def rise(prior):
        return np.log(prior + n).cumsum(axis=0) - np.log(prior + n)

    log_weights = rise(alpha) + rise(beta) - rise(n_words * beta) - gammaln(n + 1)

    def moments(log_tilt):
        shares = softmax(log_weights + n * log_tilt, axis=0)
        mean = (shares * n).sum(axis=0)
        return mean, (shares * (n - mean) ** 2).sum(axis=0)

    return moments(brentq(lambda log_tilt: moments(log_tilt)[0].sum() - n_tokens, -60, 60))
