"""Topics for the effects in a structural model's own training documents.

Topics that were fitted with a covariate follow its chance agreements with the words too, so in those
documents its effects come out too large. Here each fold of them is read under topics that have been sampled
further with that fold's covariates hidden.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Array, Arrays
from fastgibbs._training.schedule import Schedule
from fastgibbs.topics._shared.wording import VaryingWording, Wording
from fastgibbs.topics.structural.sampler import CollapsedStructural

N_FOLDS, FEWEST_SWEEPS, MOST_SWEEPS, THIN = 5, 40, 200, 5

# With more tokens for a topic, its words settle it, and chance agreements hardly move it.
MOST_TOKENS_FOR_TOPIC = 20_000


@dataclass(frozen=True, eq=False)
class FoldWording(VaryingWording):
    parts: list[Wording]  # by fold; each is of all documents
    folds: NDArray[np.intp]  # (documents)

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, parts=[part[rows] for part in self.parts], folds=self.folds[rows])

    def rows_of(self, documents: NDArray[np.intp], words: NDArray[np.integer]) -> Floats:
        table = np.empty((len(words), self.word_topics.shape[1]))
        for fold, part in enumerate(self.parts):
            is_own = self.folds[documents] == fold
            table[is_own] = part.rows_of(documents[is_own], words[is_own])
        return table


def cross_fitted(
    sampler_without: Callable[[NDArray[np.bool_]], CollapsedStructural],
    wording_of: Callable[[Arrays], Wording],
    n_documents: int,
    start: Arrays,
    schedule: Schedule,
    n_trained: int,
) -> FoldWording:
    """`sampler_without` hides the covariates of the documents in a mask, and `wording_of` takes a chain's
    estimates. Each chain goes on from the state `start`, after `n_trained` sweeps."""
    n_sweeps = min(max(n_trained // 4, FEWEST_SWEEPS), MOST_SWEEPS)
    folds, parts = np.random.default_rng(0).permutation(n_documents) % N_FOLDS, []
    for fold in range(N_FOLDS):
        sampler, means = sampler_without(folds == fold), dict[str, Array]()
        state, kept = sampler.restore(start), range(n_sweeps // 4, n_sweeps + 1, THIN)
        for sweep in range(1, n_sweeps + 1):
            sampler.step(state, schedule.step(fold, n_trained + sweep))
            if sweep in kept:
                sampler.estimate(state, means, 1 / (kept.index(sweep) + 1))
        parts.append(wording_of(means))
    return FoldWording(parts[0].word_topics, parts, folds)
