"""The weights of one document's possible segments, and the dynamic program over them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels.passages import Cuts, score_segments
from fastgibbs._system.memory import check_memory
from fastgibbs.segmentation.discourse.text import Document

SHAPE = 2  # of the lengths' prior. At 1, the likeliest segment would be a single sentence
USUAL_MAX_LENGTH = 500  # sentences
TOO_SHORT = -1e6  # the log weight of a segment under a least length, so that one comes only if it must
NARROWEST_BAND = 32  # segments to either side


@dataclass(frozen=True)
class Limits:
    min_sentences: int
    max_sentences: int | None
    min_characters: int
    max_characters: int


class Segments:
    """Its tables have a log weight for each segment, at [first sentence, length - 1]."""

    def __init__(
        self, document: Document, word_prior: float, limits: Limits, n_segments: int | None = None
    ) -> None:
        (n, stems, places), self._n_segments = (len(document), document.stems, document.places), n_segments
        longest = limits.max_sentences or max(
            USUAL_MAX_LENGTH, 2 * limits.min_sentences, 4 * n // (n_segments or n)
        )
        reach = np.searchsorted(places, places[:-1] + limits.max_characters, "right") - np.arange(1, n + 1)
        self.lengths = np.arange(1, min(longest, max(reach.max(), 1)) + 1)
        n_cells = n * (len(self.lengths) + ((n_segments and 2 * _band(n_segments)) or 0))
        check_memory(
            42.0 * n_cells,
            f"Cutting {n:,} sentences into segments of up to {len(self.lengths):,}",
            "Lower max_sentences.",
        )
        self.of_words = np.empty((n, len(self.lengths)))
        priors = np.full(max(stems.n_words, 1), float(word_prior))
        score_segments(stems.words, stems.offsets, priors, word_prior * len(priors), self.of_words)
        needed = np.searchsorted(places, places[:-1] + limits.min_characters) - np.arange(n)
        self._of_limits = TOO_SHORT * (self.lengths < np.maximum(needed, limits.min_sentences)[:, None])
        is_allowed = (self.lengths <= np.maximum(reach, 1)[:, None]) & (
            self.lengths <= n - np.arange(n)[:, None]
        )
        self._of_limits[~is_allowed] = -np.inf

    def prior(self, mean_length: float) -> Floats:
        """A length less 1 is negative binomial. The factor that it has for each sentence is left out, as that
        is the same for all ways to cut."""
        log_goes_on = log_chance_to_go_on(mean_length)
        log_ways = gammaln(self.lengths + SHAPE - 1) - gammaln(self.lengths) - gammaln(SHAPE)
        return np.asarray(
            self._of_limits + (log_ways + SHAPE * math.log(-math.expm1(log_goes_on)) - log_goes_on)
        )

    def cuts(self, mean_length: float) -> Cuts:
        """With a count, a state also has the segments so far. Of many, it keeps a band around those of a
        model without the count, whose mean length makes that come out on average."""
        table, n, count = self.of_words + self.prior(mean_length), len(self.of_words), self._n_segments
        if count is None:
            return Cuts(table)
        if count <= 2 * (band := _band(count)):
            return Cuts(table, np.zeros(n + 1, np.int64), count + 1, count)
        low, high = -21.0, 21.0  # the inverse hyperbolic sine of the penalty
        for _ in range(24):
            starts = Cuts(table - math.sinh(middle := (low + high) / 2)).posteriors()[0].sum(axis=1)
            if abs(starts.sum() - count) < band / 8:
                break
            low, high = (middle, high) if starts.sum() > count else (low, middle)
        # Sentences without words can make many ways tie, so what is still missing is spread evenly.
        centres = np.append([0], starts.cumsum()) + np.linspace(0, count - starts.sum(), n + 1)
        return Cuts(table, np.maximum(centres.round().astype(np.int64) - band, 0), 2 * band + 1, count)


def log_chance_to_go_on(mean_length: float) -> float:
    return -math.log1p(SHAPE / max(mean_length - 1, 1e-3))


def _band(n_segments: int) -> int:
    """Six standard deviations of the count halfway through, if the segments' lengths were exponential."""
    return max(NARROWEST_BAND, int(3 * math.sqrt(n_segments)))
