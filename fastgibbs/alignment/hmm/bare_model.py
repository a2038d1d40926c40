"""The HMM word aligner, without scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_number
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.set_tables import Check, read_weights
from fastgibbs._estimator.training import MaybeCluster
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Schedule, read_seed
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.base import Aligner, Translations, has_unknown_side, is_copy
from fastgibbs.alignment.hmm.agreement import AlignerPasses, HMMAlignerOptions, settled_jumps, stored_state
from fastgibbs.alignment.hmm.cells import CHUNK_CELLS
from fastgibbs.alignment.hmm.knowledge import WordLinks
from fastgibbs.alignment.hmm.setup import FoldedText, HMMAlignerSetup
from fastgibbs.data.links import LinkLists, Links
from fastgibbs.data.pairs import Pairs, read_pairs
from fastgibbs.data.prepared import in_chunks

LEFT_OUT_PAIR_SCORE = -1000.0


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
    spelling_prior: float | str = HMMAlignerOptions.spelling_prior
    null_probability: float = HMMAlignerOptions.null_probability
    ibm1_iter: int = HMMAlignerOptions.ibm1_iter
    max_iter: int = 6
    tol: float = 0.0

    _name_in_file, _setup_type = "HMMAligner", HMMAlignerSetup

    def fit(self, X: object, y: object = None, *, links: object = None, dictionary: object = None) -> Self:
        """Learns from (source tokens, target tokens) pairs. Gold links in `y` are ignored.

        `links` has some known (i, j) links, or None, for each of the first pairs. `dictionary` has (source
        word, target word) pairs, or is a dict from words to their translations; an entry counts as half a
        link.
        """
        return self._learn(X, y, links=links, dictionary=dictionary)

    def partial_fit(
        self, X: object, y: object = None, *, links: object = None, dictionary: object = None
    ) -> Self:
        """Learns from more pairs, with their new words, in `max_iter` passes. The counts so far stay as they
        are."""
        return self._learn_more(X, y, links=links, dictionary=dictionary)

    def fit_predict(
        self, X: object, y: object = None, *, links: object = None, dictionary: object = None
    ) -> LinkLists:
        """The same as `fit(X, links=links, dictionary=dictionary).predict(X, links=links)`."""
        return self._fit_links(X, y, None, links=links, dictionary=dictionary).to_lists()

    def fit_transform(
        self, X: object, y: object = None, *, links: object = None, dictionary: object = None
    ) -> list[Floats]:
        """The same as `fit(X, links=links, dictionary=dictionary).transform(X)`."""
        return self._fit_posteriors(X, y, links=links, dictionary=dictionary)

    def predict(self, X: object, *, links: object = None) -> LinkLists:
        """For each pair, its sorted (source position, target position) links, counted from 0. They include
        the known `links`, and the others are chosen to suit those."""
        return super().predict(X) if links is None else self._predict_links(X, links).to_lists()

    def predict_directions(self, X: object) -> tuple[LinkLists, LinkLists]:
        """The links of the direction that gives each target token one at most, and those of the other. Both
        have the source position first."""
        forward, reverse = (
            self._predict_links(pairs, None, share).to_lists()
            for pairs in [read_pairs(X)]
            for share in (1, 0)
        )
        return forward, reverse

    @in_chunks
    def pair_scores(self, X: object) -> Floats:
        """Pairs x 3, in nats for a token: a score to filter by, and then the gains of the two directions.

        The forward gain is how much more probable a target token is given the source than alone. The score is
        the lesser gain less the gap between them, which is wide if a side is cut short. A pair that is left
        out has -1,000, and a copy or one with no known word on a side at most 0.
        """
        self._check_fitted()
        return self._answer(
            pairs := read_pairs(X), self._pair_scores, np.full((len(pairs), 3), LEFT_OUT_PAIR_SCORE)
        )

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

    def _read_training(
        self, X: object, y: object, workers: Workers, links: object = None, dictionary: object = None
    ) -> tuple[HMMAlignerSetup, FoldedText]:
        options = HMMAlignerOptions.read(self._params())
        return self._read_with(
            self._trainable_pairs(X, y),
            options,
            workers,
            links,
            WordLinks.of_dictionary(dictionary, options.fold),
        )

    def _read_more(
        self, X: object, y: object, workers: Workers, links: object = None, dictionary: object = None
    ) -> tuple[HMMAlignerSetup, FoldedText] | None:
        setup, state = self._fit.setup, stored_state(self._fit_to_go_on().shown.state)
        known = WordLinks(
            setup.vocabularies.words, setup.vocabularies.pattern, state.counts, setup.word_counts
        )
        if entries := WordLinks.of_dictionary(dictionary, setup.options.fold):
            known = known.joined(entries)[0]
        if not len((pairs := read_pairs(X)).target.ids):
            if entries:
                raise ValueError("partial_fit needs a pair with tokens, besides the dictionary.")
            return None
        grown, text = self._read_with(self._trainable_pairs(pairs, y), setup.options, workers, links, known)
        assert text.earlier
        text.earlier = replace(text.earlier, jumps=state.jumps, n_tokens=float(setup.word_counts[1].sum()))
        return replace(grown, spelling_priors=setup.spelling_priors), text

    def _read_with(
        self,
        pairs: Pairs,
        options: HMMAlignerOptions,
        workers: Workers,
        links: object,
        earlier: WordLinks | None,
    ) -> tuple[HMMAlignerSetup, FoldedText]:
        text = FoldedText.read(pairs, options, workers, links)
        self._check_table(
            pairs,
            3 * (len(text.pattern) + len(earlier.pattern)) if earlier else len(text.pattern),
            trains=True,
        )
        return HMMAlignerSetup.of(options, text, earlier), text

    def _job_with_more(
        self, setup: HMMAlignerSetup, data: FoldedText, workers: Workers
    ) -> Job[HMMAlignerSetup, FoldedText]:
        """The earlier fit is in the data's counts, so a new run begins."""
        return Job(setup, data, self._plan(setup), workers)

    def _plan(self, setup: HMMAlignerSetup) -> Schedule:
        """Burn-in keeps `tol` from ending the run before the jumps are learnt."""
        return Schedule(0, 1, 1, setup.options.ibm1_iter, 1, 0, (1.0, 1.0), "fixed", is_sampler=False)

    def _fit_links(self, X: object, y: object, cluster: MaybeCluster, **given: Any) -> Links:
        """The index that training built serves again."""
        with self._learnt_job(X, y, cluster, **given) as job:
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

    def _read(
        self, pairs: Pairs, workers: Workers, links: object = None
    ) -> tuple[AlignerPasses, FoldedText, list[Floats]]:
        """Also gives each side's log p(word | its forms)."""
        text = FoldedText.read(pairs, self._fit.setup.options, workers, links)
        self._check_table(pairs, len(text.pattern), trains=False)
        passes, log_shares = self._fit.setup.passes(text)
        return self._load(passes), text, log_shares

    def _predict_links(self, X: object, links: object = None, forward_share: float = 0.5) -> Links:
        self._check_fitted()
        pairs, threshold = read_pairs(X), self._threshold() if forward_share == 0.5 else 0.5
        return self._answer(
            pairs,
            lambda pairs, workers: self._read(pairs, workers, links)[0].links(threshold, forward_share),
            Links.none(len(pairs)),
        )

    def _log_probabilities(
        self, pairs: Pairs, workers: Workers
    ) -> tuple[Floats, FoldedText, NDArray[np.bool_]]:
        """(pairs, 2) in each direction; and which pairs must score no better than chance. A copy is one of
        those, as the spelling prior finds any text likely beside itself."""
        (passes, text, log_shares), setup = self._read(pairs, workers), self._fit.setup
        passes.cells.posteriors(passes.weights, lambda *_: None)
        is_capped = has_unknown_side(pairs, setup.vocabularies, setup.options.fold) | is_copy(
            pairs, setup.options.fold
        )
        return passes.cells.log_weights + text.sums_by_pair(log_shares), text, is_capped

    def _scores(self, pairs: Pairs, workers: Workers) -> Floats:
        (logs, _, is_capped), words = self._log_probabilities(pairs, workers), self._fit.setup.vocabularies
        by_chance = -(pairs.shapes * np.log([words.source.count, words.target.count])).mean(axis=1)
        return np.asarray(np.minimum(logs.mean(axis=1), np.where(is_capped, by_chance, np.inf)))

    def _pair_scores(self, pairs: Pairs, workers: Workers) -> Floats:
        logs, text, is_capped = self._log_probabilities(pairs, workers)
        gains = (logs - text.sums_by_pair(self._fit.setup.log_unigrams(text))) / np.maximum(
            pairs.shapes[:, ::-1], 1
        )
        gains[is_capped] = np.minimum(gains[is_capped], 0)
        gains[np.diff(pairs.target.offsets) == 0] = LEFT_OUT_PAIR_SCORE
        return np.column_stack([gains.min(axis=1) - np.ptp(gains, axis=1), gains])

    def _posteriors(self, pairs: Pairs, workers: Workers) -> Floats:
        passes = self._read(pairs, workers)[0]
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
