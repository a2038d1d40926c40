"""Where LDA's mean field starts.

Under a small prior, a word that loses a topic never gets it back, as exp(digamma) of a small count is all
but 0. From noise it so ends in a poor optimum, with a perplexity a tenth higher. Smoothed EM has no such
trap, and its passes are several times cheaper.
"""

from dataclasses import replace

import numpy as np

from fastgibbs._inference.dirichlet import Scaling
from fastgibbs._inference.passes import EM
from fastgibbs._inference.table_method import Pair
from fastgibbs._inference.topic_problem import TopicProblem
from fastgibbs._training.schedule import Step

START_PASSES = 40

# The pseudo-counts of a cell of each table, unless in all they would be more than this share of the tokens.
DOC_SMOOTHING, WORD_SMOOTHING, MOST_SMOOTHING = 0.2, 0.1, 0.25


def start_counts(problem: TopicProblem, step: Step) -> Pair:
    matrix, word_prior = problem.matrix, problem.priors[1]
    most = MOST_SMOOTHING * matrix.data.sum(dtype=np.float64) / problem.n_topics
    favour = word_prior - np.atleast_1d(word_prior).min(axis=-1, keepdims=True)  # as of seed words
    priors = [
        np.array(min(DOC_SMOOTHING, most / matrix.shape[0])),
        favour + min(WORD_SMOOTHING, most / matrix.shape[1]),
    ]
    em = EM(replace(problem, priors=priors, what_is_learnt=[Scaling.fixed()] * 2))
    state = em.init(step)
    for _ in range(START_PASSES):
        em.step(state, step)
    return state.counts
