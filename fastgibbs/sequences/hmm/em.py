"""EM for an HMM, whose lattice reads the emissions' counts without their being normalised first."""

import numpy as np

from fastgibbs._inference import updates
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.passes import EM, PassState
from fastgibbs._inference.table_method import TableState
from fastgibbs._training.schedule import Step

# A transition that only skipped states would have used keeps this count, from which it can grow again.
KEPT_COUNT = 1e-20


class BaumWelch(EM):
    """The lattice then also skips a word's states whose counts are negligible, which soon are most.

    That is safe only for counts that a pass has found, so a start's own are normalised as usual.
    """

    _is_start = False
    _inverses: Floats | None = None  # (states) of the emissions' totals, if their weights lack that factor

    def step(self, state: PassState, step: Step) -> None:
        self._is_start, earlier = step.iteration == 1, np.minimum(state.counts["transition"], KEPT_COUNT)
        super().step(state, step)
        if self._inverses is not None:
            np.copyto(state.counts["transition"], earlier, where=state.counts["transition"] == 0)
        self._is_start = False

    def _load(self, state: TableState, temperature: float) -> None:
        table = self.problem.tables["emission"]
        counts = state.counts["emission"]
        scales = state.scales["emission"]
        totals = table.totals(counts) + table.prior_sums(scales)
        if self._is_start or temperature != 1 or totals.min() < updates.EMPTY_TOTAL:
            self._inverses = None
            super()._load(state, temperature)
            return
        if table.base_sums.any():
            given, counts = counts, self._weights["emission"]
            table.each(lambda rows: np.add(given[rows], table.prior(scales, rows), out=counts[rows]))
        self._weigh(state, "transition")
        self._inverses = 1 / totals
        self._latents.load(self._weights["transition"], counts, self._inverses, temperature=1.0)

    def _table_term(self, state: TableState, name: str) -> float:
        term = super()._table_term(state, name)
        if name == "transition" or self._inverses is None:
            return term
        return term + float(
            (self.problem.tables[name].prior_sums(state.scales[name]) * np.log(self._inverses)).sum()
        )
