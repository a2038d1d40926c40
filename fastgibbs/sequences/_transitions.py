"""An HMM's transitions as one square table, whatever its order."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastgibbs._inference.dirichlet import Floats
from fastgibbs.sequences._base import SequenceModel

N_STEPS = 50


def transitions_between_states(model: Any) -> Floats:
    """In order 2, the state before is averaged out, as it falls in a sequence of `N_STEPS` tokens."""
    if not isinstance(model, SequenceModel):
        raise ValueError(f"model must be a fitted HMM, such as BayesianHMM; got {model!r:.80}.")
    check_is_fitted(model)
    table = np.array(model.transmat_, np.float64)
    if table.ndim == 2:
        return table
    table = table[:, :-1]  # the start comes before any state, but is never the last
    pairs, flows = np.zeros(table.shape[:2]), 1e-100 * table.sum(axis=0)  # for a state that is never reached
    pairs[-1] = model.startprob_
    for _ in range(N_STEPS):
        pairs[:-1], pairs[-1] = np.einsum("ij,ijk->jk", pairs, table), 0
        flows += pairs[:-1]
    shares: Floats = flows / flows.sum(axis=1, keepdims=True)
    return shares
