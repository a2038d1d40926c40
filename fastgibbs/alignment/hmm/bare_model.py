"""The HMM word aligner, without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastgibbs._checks import check_number
from fastgibbs._estimator.set_tables import Check, read_weights
from fastgibbs._estimator.training import MaybeCluster
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Schedule, read_seed
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.base import Aligner, Translations, has_unknown_side, is_copy
from fastgibbs.alignment.hmm.agreement import AlignerPasses, HMMAlignerOptions, settled_jumps, stored_state
from fastgibbs.alignment.hmm.cells import CHUNK_CELLS
from fastgibbs.alignment.hmm.setup import FoldedText, HMMAlignerSetup
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs


@dataclass(eq=False, repr=False, kw_only=True)
class BareHMMAligner(Aligner[HMMAlignerSetup, FoldedText]):
    """All of `HMMAligner`, which documents it, but for scikit-learn's BaseEstimator.

    `fastgibbs align` trains this class, as importing scikit-learn takes longer than aligning ten thousand
    pairs. The files that it saves open as `HMMAligner`.
    """

    threshold: float = 0.5
    fold_case: bool = HMMAlignerOptions.fold_case
    prefixes: Sequence[int] = HMMAlignerOptions.prefixes
    translation_prior: float = HMMAlignerOptions.translation_prior
    spelling_prior: float = HMMAlignerOptions.spelling_prior
    null_probability: float = HMMAlignerOptions.null_probability
    ibm1_iter: int = HMMAlignerOptions.ibm1_iter
    max_iter: int = 6
    tol: float = 0.0

    _name_in_file, _setup_type = "HMMAligner", HMMAlignerSetup

    def _check_params(self) -> None:
        super()._check_params()
        self._threshold()
        HMMAlignerOptions.read(self._params())
        if self.random_state is not None:
            read_seed(self.random_state)

    def _threshold(self) -> float:
        return check_number("threshold", self.threshold, 0, 1)

    def _working_bytes(self, pairs: Pairs, n_entries: int, *, trains: bool) -> float:
        cells = np.diff(pairs.source.offsets) * np.diff(pairs.target.offsets)
        n_buffered = min(int(cells.sum()), max(CHUNK_CELLS, 4 * n_entries))
        # Each thread has the lattices of one pair, in both directions.
        of_lattices = 28 * int(np.sort(cells)[-Workers(self.n_jobs).n_threads :].sum())
        n_words = len(pairs.source.symbols) + len(pairs.target.symbols)
        of_tokens = 14 * (len(pairs.source.ids) + len(pairs.target.ids))
        return 4 * n_buffered + of_lattices + of_tokens + (28 if trains else 20) * n_entries + 300 * n_words

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[HMMAlignerSetup, FoldedText]:
        pairs, options = self._trainable_pairs(X, y), HMMAlignerOptions.read(self._params())
        text = FoldedText.read(pairs, options, workers)
        self._check_table(pairs, len(text.pattern), trains=True)
        return HMMAlignerSetup.of(options, text), text

    def _plan(self, setup: HMMAlignerSetup) -> Schedule:
        """Burn-in keeps `tol` from ending the run before the jumps are learnt."""
        return Schedule(0, 1, 1, setup.options.ibm1_iter, 1, 0, (1.0, 1.0), "fixed", is_sampler=False)

    def _fit_links(self, X: object, y: object, cluster: MaybeCluster) -> Links:
        """The index that training built serves again."""
        with self._learnt_job(X, y, cluster) as job:
            assert job.data.training_passes
            return self._load(job.data.training_passes).links(self._threshold())

    def _settable(self) -> dict[str, Check]:
        return {"jump_weights_": read_weights}

    def _state_from_tables(self, data: FoldedText | None) -> tuple[HMMAlignerSetup, Arrays]:
        jumps = settled_jumps(np.ascontiguousarray(self._table("jump_weights_")))
        return self._fit.setup, self._fit.shown.state | {"jumps": jumps}

    def _load(self, passes: AlignerPasses) -> AlignerPasses:
        passes.load(stored_state(self._fit_to_go_on().shown.state), self._fit.setup.options)
        return passes

    def _read(self, pairs: Pairs, workers: Workers) -> tuple[AlignerPasses, Floats]:
        text = FoldedText.read(pairs, self._fit.setup.options, workers)
        self._check_table(pairs, len(text.pattern), trains=False)
        passes, log_shares = self._fit.setup.passes(text)
        return self._load(passes), log_shares

    def _links(self, pairs: Pairs, workers: Workers) -> Links:
        return self._read(pairs, workers)[0].links(self._threshold())

    def _scores(self, pairs: Pairs, workers: Workers) -> Floats:
        """A copy's score is capped too, as the spelling prior finds any text likely beside itself."""
        passes, log_shares = self._read(pairs, workers)
        passes.cells.posteriors(passes.weights, lambda *_: None)
        scores, setup = passes.cells.log_weights.mean(axis=1) + log_shares, self._fit.setup
        words, fold = setup.vocabularies, setup.options.fold
        by_chance = -(pairs.shapes * np.log([words.source.count, words.target.count])).mean(axis=1)
        is_capped = has_unknown_side(pairs, words, fold) | is_copy(pairs, fold)
        return np.where(is_capped, np.minimum(scores, by_chance), scores)

    def _posteriors(self, pairs: Pairs, workers: Workers) -> Floats:
        passes, _ = self._read(pairs, workers)
        offsets = passes.text.cell_offsets
        result = np.empty(offsets[-1])
        passes.cells.posteriors(
            passes.weights,
            lambda cells, first, last: np.copyto(result[offsets[first] : offsets[last]], cells),
        )
        return result

    def _translations(self) -> Translations:
        """Each source word's expected links, as shares."""
        vocabularies, state = self._fit.setup.vocabularies, stored_state(self._fit.shown.state)
        totals = np.maximum(state.linked[0], 1e-300)
        return Translations(*vocabularies.words, vocabularies.pattern, state.counts, totals)

    def _source_row(self, word: str | None) -> int:
        setup = self._fit.setup
        return -1 if word is None else setup.vocabularies.source.index.get(setup.options.fold([word])[0], -1)
