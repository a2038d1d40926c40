"""The logistic regression that turns the evidence at a gap into the probability of a cut."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from fastgibbs._inference import optimizer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs.segmentation.morphs.evidence import Gaps, Keys, Table

# An intercept; the grammar's posteriors; and the statistics of evidence.py. `make bench ARGS="segments
# morph_weights"` finds them from segmented words of English, Turkish and Georgian.
USUAL_WEIGHTS = np.array([
    -2.31, 1.04, 1.99, 0.77, 2.24,
    0.16, 0.57, 0.38, -0.45, 0.04, 0.49, -0.45, -1.01, -0.58,
    0.02, 0.05, 0.61, -0.04, -0.06, 0.15, 2.29, -0.25, 0.12,
    0.43, 0.19, 0.09, 0.14, -0.05,
])  # fmt: skip

# Segmented words also teach a weight for each string of up to 4 letters on one side of a gap, or 2 on both.
STRINGS = (*((n, 0) for n in range(1, 5)), *((0, n) for n in range(1, 5)), (1, 1), (2, 2), (1, 2), (2, 1))
USUAL_PENALTY, STRING_PENALTY = 4.0, 1.0


@dataclass(frozen=True)
class Weights:
    of_evidence: Floats
    of_strings: Table

    def probabilities(self, evidence: Floats, gaps: Gaps) -> Floats:
        sums = np.zeros(len(evidence))
        for column, weight in zip(
            evidence.T, self.of_evidence, strict=True
        ):  # BLAS would round a row by its place
            sums += weight * column
        for keys in _strings(gaps) if len(self.of_strings.keys) else ():
            sums += self.of_strings[keys][0]
        return np.asarray(expit(sums))


def learn_weights(usual: Floats, evidence: Floats, gaps: Gaps, ends: NDArray[np.int8]) -> Weights:
    """The posterior mode under a normal prior around the usual weights. `ends` is -1 where it is not
    known."""
    is_known = (ends >= 0) & (gaps.after > 0)
    keys, columns = np.unique(np.stack(_strings(gaps), axis=1)[is_known], return_inverse=True)
    rows = np.arange(columns.size) // len(STRINGS)
    strings = csr_array((np.ones(columns.size), (rows, columns.ravel())), (is_known.sum(), len(keys)))
    design, cuts = hstack([csr_array(evidence[is_known]), strings], "csr"), ends[is_known]
    means = np.append(usual, np.zeros(len(keys)))
    penalties = np.repeat([USUAL_PENALTY, STRING_PENALTY], [len(usual), len(keys)])

    def loss(weights: Floats) -> tuple[float, Floats]:
        sums, pulls = design @ weights, penalties * (weights - means)
        value = (np.logaddexp(0, sums) - cuts * sums).sum() + pulls @ (weights - means) / 2
        return float(value), design.T @ (expit(sums) - cuts) + pulls

    with one_blas_thread():
        best = optimizer.minimize(
            loss, optimizer.point_at(loss, means, 0), np.ones(len(means)), 0, 300, 1e-6
        ).weights
    return Weights(best[: len(usual)], Table(keys, np.append(best[len(usual) :], [0])[:, None]))


def _strings(gaps: Gaps) -> list[Keys]:
    """Each with whether it reaches an end of the word."""
    return [
        gaps.context(before, after) * np.uint64(2**6 + 1)
        + (4 * kind + 2 * (gaps.before <= before) + (gaps.after <= after)).astype(np.uint64)
        * np.uint64(0xBF58476D1CE4E5B9)
        for kind, (before, after) in enumerate(STRINGS)
    ]
