"""The topics that some new documents are read under. In most models, all documents have the same."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.workers import Workers
from fastgibbs.topics._shared import fold_in


@dataclass(frozen=True, eq=False)
class Wording:
    """A subclass has topics that differ from document to document."""

    word_topics: Floats  # (words, topics)

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        """For some of the documents."""
        return self

    def mixtures(self, counts: csr_array, priors: Floats, workers: Workers) -> Floats:
        """Documents x topics. `priors` has an entry for each topic, or a row of those for each document."""
        return fold_in.FoldIn(counts, self.word_topics, priors, workers).mixtures()

    def log_probabilities(self, counts: csr_array, mixtures: Floats, workers: Workers) -> Floats:
        return fold_in.log_probabilities(counts, mixtures, self.word_topics, workers)
