"""Mean field and EM for documents that mix topics, in slow NumPy. Tables are documents x topics and topics x
words."""

from itertools import product

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from tests.reference.lda import count_tables, log_dirichlet_multinomial, tokens_of


def normalize(table):
    return table / table.sum(axis=-1, keepdims=True)


def geometric_means(shapes):
    """exp(E log p) under a Dirichlet for each row."""
    return np.exp(digamma(shapes) - digamma(shapes.sum(axis=-1, keepdims=True)))


def divergence(shapes, prior):
    """KL(Dirichlet(shapes) || Dirichlet(prior)), summed over the rows."""

    def log_normalizer(table):
        return gammaln(table).sum() - gammaln(table.sum(axis=-1)).sum()

    prior = np.broadcast_to(prior, shapes.shape)
    cross = ((shapes - prior) * np.log(geometric_means(shapes))).sum()
    return log_normalizer(prior) - log_normalizer(shapes) + cross


def log_weight(counts, doc_weights, word_weights):
    return (counts * np.log(doc_weights @ word_weights + (counts == 0))).sum()


def expected_counts(counts, doc_weights, word_weights, temperature=1):
    doc_weights, word_weights = doc_weights ** (1 / temperature), word_weights ** (1 / temperature)
    ratios = counts / (doc_weights @ word_weights + (counts == 0))
    return doc_weights * (ratios @ word_weights.T), word_weights * (doc_weights.T @ ratios)


def settle(counts, word_weights, alpha, update=geometric_means, temperature=1):
    """The expected counts at each document's fixed point."""
    doc_weights = np.ones((len(counts), len(word_weights)))
    for _ in range(500):
        tables = expected_counts(counts, doc_weights, word_weights, temperature)
        doc_weights = update(tables[0] + alpha)
    return tables


def log_likelihood(counts, topic_word, alpha):
    """log p(words | topics), by summing over every assignment."""
    words, n_topics = tokens_of(counts)[1], len(topic_word)
    return logsumexp(
        [
            log_dirichlet_multinomial(count_tables(counts, topics, n_topics)[0], alpha)
            + np.log(topic_word[topics, words] + 1e-300).sum()
            for topics in map(np.array, product(range(n_topics), repeat=len(words)))
        ]
    )
