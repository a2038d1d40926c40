"""The joint distributions of LDA's extensions, in slow NumPy."""

from itertools import product

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal

from tests.reference.lda import count_tables, log_dirichlet_multinomial, tokens_of


def enumerate_views(views, n_topics, alpha):
    """Each view is counts and their prior. A state is the topics of one view's tokens after another's."""
    ends = np.cumsum([counts.sum() for counts, _ in views])

    def log_joint(state):
        parts = zip(views, np.split(state, ends[:-1]), strict=True)
        tables = [(*count_tables(counts, topics, n_topics), prior) for (counts, prior), topics in parts]
        own = sum(log_dirichlet_multinomial(table, prior) for _, table, prior in tables)
        return own + log_dirichlet_multinomial(sum(table for table, _, _ in tables), alpha)

    states = np.array(list(product(range(n_topics), repeat=ends[-1])))
    return states, softmax([log_joint(state) for state in states])


def enumerate_authors(counts, authors, n_topics, alpha, beta):
    """`authors` has numbers for each document. A state is the tokens' topics, then author 0's counts."""
    docs, n_authors = tokens_of(counts)[0], max(map(max, authors)) + 1
    weights = {}
    for topics in product(range(n_topics), repeat=len(docs)):
        words = log_dirichlet_multinomial(count_tables(counts, np.array(topics), n_topics)[1], beta)
        for writers in product(*(authors[doc] for doc in docs)):
            table = np.zeros((n_authors, n_topics), int)
            np.add.at(table, (writers, topics), 1)
            state = (*topics, *table[0])
            weights[state] = weights.get(state, 0) + np.exp(words + log_dirichlet_multinomial(table, alpha))
    return np.array(list(weights)), np.array(list(weights.values())) / sum(weights.values())


def enumerate_labeled(counts, priors, beta):
    """`priors` is documents x topics, with 0 for a topic that a document may not use."""
    docs, n_topics = tokens_of(counts)[0], priors.shape[1]

    def log_joint(state):
        doc_topic, topic_word = count_tables(counts, state, n_topics)
        rows = zip(doc_topic, priors, strict=True)
        of_documents = sum(log_dirichlet_multinomial(row[None, own > 0], own[own > 0]) for row, own in rows)
        return of_documents + log_dirichlet_multinomial(topic_word, beta)

    states = np.array(list(product(*(np.flatnonzero(priors[doc]) for doc in docs))))
    return states, softmax(list(map(log_joint, states)))


def layered_log_joint(counts, places, topics, layers, alpha, beta):
    """`places` has each document's knot plus its fraction of the way to the next. A token's layer is 0 if it
    is shared, and 1 or 2 for the knot before or after."""
    (docs, words), knots, n_topics = tokens_of(counts), np.floor(places).astype(int), len(alpha)
    tables = np.zeros((knots.max() + 3, n_topics, counts.shape[1]))
    np.add.at(tables, (np.where(layers, knots[docs] + layers, 0), topics, words), 1)
    nearness = np.choose(layers, [1, 1 - places[docs] % 1, places[docs] % 1])
    shared_or_local = np.column_stack([tables[0].sum(axis=1), tables[1:].sum(axis=(0, 2))])
    return (
        log_dirichlet_multinomial(count_tables(counts, topics, n_topics)[0], alpha)
        + log_dirichlet_multinomial(shared_or_local, 1.0)
        + np.log(nearness).sum()
        + log_dirichlet_multinomial(tables.reshape(-1, counts.shape[1]), beta)
    )


def enumerate_layers(counts, places, alpha, beta):
    """A state is the tokens' topics, and then their layers."""
    docs = tokens_of(counts)[0]
    choices = [range(len(alpha))] * len(docs) + [range(2 + (places[doc] % 1 > 0)) for doc in docs]
    states = np.array(list(product(*choices)))
    return states, softmax(
        [layered_log_joint(counts, places, *np.split(state, 2), alpha, beta) for state in states]
    )


def enumerate_embedded(counts, points, variance, alpha, beta):
    """A state is the documents' topics. A topic's points are jointly normal, as they share a normal
    centre."""

    def log_joint(state):
        members = np.eye(len(alpha))[state].T
        covariance = variance * (np.eye(len(state)) + members.T @ members)
        of_points = multivariate_normal(cov=covariance).logpdf(points.T).sum()
        of_topics = log_dirichlet_multinomial(members.sum(axis=1)[None], alpha)
        return of_points + of_topics + log_dirichlet_multinomial(members @ counts, beta)

    states = np.array(list(product(range(len(alpha)), repeat=len(counts))))
    return states, softmax(list(map(log_joint, states)))
