"""Documents' shares that a regression on their covariates can trust. docs/effects.md has the reasoning.

A short document's posterior mean lies near the prior's, which knows nothing of the covariates, so a
regression on it understates every effect. Here each document's prior has the mean m that the regression gives
it, and the posterior's step away from m is lengthened by as much as a prior holds it back:

    share = m + (posterior mean - m) (I + drag / tokens)

Such a share hardly depends on m. It is noisy, and may be below 0, but its mean is right, and its scatter has
the uncertainty of the document's topics as well as the differences between documents.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import row_sums
from fastgibbs.topics._results.regression import Regression
from fastgibbs.topics._shared import fold_in
from fastgibbs.topics._shared.wording import Wording


class Posterior(NamedTuple):
    """Documents' posterior means. `quick` takes some documents' numbers and their priors' means. It is smooth
    in those, but may be biased; then `sampled` takes the same and the quick answers, and is not."""

    quick: Callable[[NDArray[np.intp], Floats], Floats]
    sampled: Callable[[NDArray[np.intp], Floats, Floats], Floats] | None = None


LEAST_MEAN = 0.02  # a prior's mean is at least this share of the corpus's

# The drag is measured on so many documents, or so many for each topic, whose priors move by this share.
N_PROBES, PROBES_FOR_TOPIC, PROBE_STEP = 3000, 30, 0.2
# A longer document follows its prior too little for sampling to tell, so its quick answer serves as a probe.
LONGEST_SHORT, MOST_RESCALED = 50, 4
MOST_SAMPLED_CELLS = 100_000  # of probes x topics
# The drag lengthens a step at most about this much. Topics that no word tells apart would need no end of it.
MOST_LENGTHENED = 30

# The regression has settled when no coefficient moves by more than this share of its standard error.
SETTLED, MOST_ROUNDS = 0.2, 30

LOG_CONCENTRATIONS = -4.0, 8.0


def one_topic_posterior(chances: Floats, weights: Floats) -> Posterior:
    """For documents with one topic each, whose `chances` were inferred under the topics' `weights`."""
    likelihoods = chances / np.maximum(weights, 1e-100)

    def posterior(rows: NDArray[np.intp], means: Floats) -> Floats:
        return _normalised(likelihoods[rows] * means)

    return Posterior(posterior)


def mixture_posterior(counts: csr_array, wording: Wording, means: Floats, workers: Workers) -> Posterior:
    """For documents that mix topics, under a Dirichlet around their `means`. Its concentration is the one
    that best predicts half of each document from the other half, as not every model has one of its own."""
    sample = np.arange(0, counts.shape[0], -(-counts.shape[0] // N_PROBES))
    (observed, held_out), own = fold_in.halves(counts[sample], workers), wording[sample]

    def loss(log_concentration: Any) -> float:
        mixtures = own.mixtures(observed, np.exp(log_concentration) * means[sample], workers)
        return -float(own.log_probabilities(held_out, mixtures, workers).sum())

    best = scipy.optimize.minimize_scalar(
        loss, None, LOG_CONCENTRATIONS, method="bounded", options={"xatol": 0.1}
    )
    # Without two tokens in any document, the halves say nothing.
    concentration = float(np.exp(best.x)) if observed.nnz else 1.0

    return Posterior(
        lambda rows, means: wording[rows].mixtures(counts[rows], concentration * means, workers),
        lambda rows, means, quick: wording[rows].sampled_mixtures(
            counts[rows], concentration * means, quick, workers
        ),
    )


def valid_means(fitted: Floats, overall: Floats) -> Floats:
    """A straight line can leave the shares' range, and a prior's mean must not."""
    return _normalised(np.maximum(fitted, np.maximum(LEAST_MEAN * overall, 1e-9)))


def calibrated_shares(
    posterior: Posterior, regression: Regression, counts: csr_array, start: Floats
) -> Floats:
    """Documents x topics. `start` has the model's own shares."""
    overall, everyone = start.mean(axis=0), np.arange(len(start))
    fitted, lengths = regression.fitted(start), np.maximum(row_sums(counts), 1)[:, None]
    drag = _drag(posterior, valid_means(fitted, overall), lengths)
    corrections = np.zeros_like(start)

    def settle(fitted: Floats) -> tuple[Floats, Floats, Floats]:
        """The shares, and the priors' means and the quick posterior means that gave them."""
        step, last_move = 1.0, np.inf
        for _ in range(MOST_ROUNDS):
            means = valid_means(fitted, overall)
            shares = (quick := posterior.quick(everyone, means)) + corrections
            shares += (shares - means) @ drag / lengths
            moves = regression.basis.T @ (shares - fitted)
            if (move := np.max(np.abs(moves) / np.maximum((shares - fitted).std(axis=0), 1e-9))) < SETTLED:
                break
            step, last_move = step / 2 if move > last_move else step, move
            fitted = fitted + step * regression.basis @ moves
        return shares, means, quick

    shares, means, quick = settle(fitted)
    # The quick means' bias changes little with the priors, and only that of short documents needs a second
    # look.
    for rows in (everyone, np.flatnonzero(lengths <= LONGEST_SHORT)):
        if posterior.sampled and len(rows):
            corrections[rows] = posterior.sampled(rows, means[rows], quick[rows]) - quick[rows]
            shares, means, quick = settle(regression.fitted(shares))
    return shares


def _drag(posterior: Posterior, means: Floats, lengths: Floats) -> Floats:
    """Topics x topics. If a prior's mean moves by a, and the posterior's follows by b, then on average
    b = (a - b) drag / tokens. This solves that equation for random moves."""
    n_documents, n_topics = means.shape
    rows = np.linspace(0, n_documents, max(N_PROBES, PROBES_FOR_TOPIC * n_topics), False).astype(np.intp)
    steps = np.random.default_rng(0).choice([-PROBE_STEP, PROBE_STEP], (len(rows), n_topics))
    higher, lower = (_normalised(means[rows] * (1 + sign * steps)) for sign in (1, -1))
    moves, above, below = higher - lower, posterior.quick(rows, higher), posterior.quick(rows, lower)
    # So that a small topic counts as much as a large.
    units = np.maximum(np.linalg.norm(moves, axis=0), 1e-100)

    def resisted() -> Floats:
        return np.asarray((moves - (1 - 1 / MOST_LENGTHENED) * (above - below)) / lengths[rows] / units)

    solved = np.linalg.lstsq((moves / units).T @ resisted(), (moves / units).T @ (above - below), 1e-9)[0]
    some = np.arange(0, len(rows), -(-len(rows) * n_topics // MOST_SAMPLED_CELLS))

    def scale() -> float:
        """The drag of some probes, as one number."""
        followed, held = ((moves / units * own)[some].sum() for own in ((above - below) / units, resisted()))
        return float(max(followed, 1e-100) / max(held, 1e-100))

    if posterior.sampled and len(short := some[lengths[rows[some], 0] <= LONGEST_SHORT]):
        quick_scale = scale()  # sampled answers are too noisy to give the whole table, but they tell this
        for found, moved in ((above, higher), (below, lower)):
            found[short] = posterior.sampled(rows[short], moved[short], found[short])
        solved *= min(max(scale() / quick_scale, 1), MOST_RESCALED)
    drag: Floats = solved / units[:, None]
    return drag


def _normalised(table: Floats) -> Floats:
    rows: Floats = table / table.sum(axis=1, keepdims=True)
    return rows
