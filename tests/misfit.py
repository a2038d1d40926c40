"""Whether a sampler's draws could have come from an enumerated distribution."""

import numpy as np
from scipy.stats import chi2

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
