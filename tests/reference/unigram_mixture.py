"""The mixture of unigrams in slow NumPy. `alpha` has an entry for each topic."""

from itertools import product

import numpy as np
from scipy.special import softmax

from tests.reference.lda import log_dirichlet_multinomial


def count_tables(counts, topics, n_topics):
    """Each topic's documents, and topics x words."""
    memberships = np.eye(n_topics)[topics]
    return memberships.sum(axis=0), memberships.T @ counts


def log_joint(counts, topics, alpha, beta):
    """log p(words, topics), with the parameters integrated out."""
    sizes, topic_word = count_tables(counts, topics, len(alpha))
    return log_dirichlet_multinomial(sizes[None], alpha) + log_dirichlet_multinomial(topic_word, beta)


def log_joints(counts, weights, topic_word):
    """Documents x topics: log p(words, topic) under given parameters."""
    return np.log(weights) + counts @ np.log(topic_word).T


def posterior_means(counts, topics, alpha, beta):
    sizes, topic_word = count_tables(counts, topics, len(alpha))
    return [table / table.sum(axis=-1, keepdims=True) for table in (sizes + alpha, topic_word + beta)]


def enumerate_joint(counts, alpha, beta, labels=None):
    """Every assignment that keeps to the labels, where -1 is none, and its log joint."""
    options = [range(len(alpha)) if label < 0 else [label] for label in labels or [-1] * len(counts)]
    states = np.array(list(product(*options)))
    return states, np.array([log_joint(counts, state, alpha, beta) for state in states])


def enumerate_posterior(counts, alpha, beta, labels=None, temperature=1):
    states, logs = enumerate_joint(counts, alpha, beta, labels)
    return states, softmax(logs / temperature)
