"""Whether a sampler's draws could have come from an enumerated distribution."""

from itertools import islice

import numpy as np
import pytest
from scipy.stats import chi2

from fastgibbs._kernels import dispatch
from fastgibbs._training.schedule import Schedule

# A chi-square with this tail is a bug, not chance. Successive samples are slightly correlated, so the
# statistic is allowed some spread on top.
FALSE_ALARM, CORRELATION_ALLOWANCE = 1e-6, 1.2


def misfit(samples, states, probabilities):
    """Pearson's chi-square, as a multiple of the most that a right sampler gives."""
    numbers = {state.tobytes(): number for number, state in enumerate(states.astype(np.int32))}
    observed = np.bincount([numbers[sample.tobytes()] for sample in samples], minlength=len(states))
    expected = probabilities * observed.sum()
    rare = expected < 5
    if rare.any():
        observed, expected = (np.append(cells[~rare], cells[rare].sum()) for cells in (observed, expected))
    statistic = ((observed - expected) ** 2 / expected).sum()
    return statistic / (CORRELATION_ALLOWANCE * chi2.isf(FALSE_ALARM, len(expected) - 1))


def on_every_set(draw):
    """The samples of draw(). Each other instruction set begins with the very same ones, and one wrong weight
    would soon part the chains."""
    samples = list(draw())
    for name in set(dispatch.available()) - {dispatch.chosen()}:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FASTGIBBS_ISA", name)
            assert np.array_equal(list(islice(draw(), 200)), samples[:200])
    return samples


def tempered_samples(model, X, n_samples, thin):
    """At the model's own temperature, where `sample_posterior` would go to 1."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Schedule, "after_burn_in", lambda schedule, _: schedule)
        return model.sample_posterior(X, n_samples, thin)
