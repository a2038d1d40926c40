"""Turns `seed_words` into a matrix of priors."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fastgibbs._checks import check_integer
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, Floats
from fastgibbs.data.columns import Columns

# A seed's extra prior is this share of its count in the corpus, and at least 1. A fixed weight would
# be lost among the tokens of a common word.
SEED_WEIGHT = 0.5


def seeded_prior(
    word_prior: Floats, seed_words: Any, n_topics: int, columns: Columns, word_counts: Floats
) -> Floats:
    if not isinstance(seed_words, Mapping):
        raise ValueError(
            f"seed_words must map topics to words, as in {{0: ['ball', 'team']}}; got {seed_words!r}."
        )
    prior = np.broadcast_to(word_prior, (n_topics, columns.count)).copy()
    for topic, words in seed_words.items():
        check_integer("Each topic in seed_words", topic, 0, n_topics - 1)
        if isinstance(words, str | bytes | Mapping) or not isinstance(words, Collection):
            raise ValueError(f"seed_words[{topic}] must be a list of words; got {words!r}.")
        seeds = [columns.find(word, "seed_words") for word in words]
        boosted = prior[topic, seeds] + np.maximum(SEED_WEIGHT * word_counts[seeds], 1)
        prior[topic, seeds] = np.minimum(boosted, LARGEST_PRIOR)
    return prior
