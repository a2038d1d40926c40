"""The phrase aligner."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from fastgibbs._checks import check_number, is_auto
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.drafts import StrPath
from fastgibbs._io.writing import write_file
from fastgibbs._kernels.phrases import Phrases
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.base import Aligner, Translations
from fastgibbs.alignment.hmm.bare_model import BareHMMAligner
from fastgibbs.alignment.phrases.sampler import PhraseOptions, PhraseSetup
from fastgibbs.alignment.phrases.table import PhraseCounts
from fastgibbs.alignment.phrases.text import Blocks, Codes, PhraseText
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs, read_pairs
from fastgibbs.data.prepared import in_chunks

PhrasePairs = list[list[tuple[tuple[int, int], tuple[int, int]]]]

BURN_IN, N_DRAWS = 4, 15  # for a new pair


@dataclass(eq=False, repr=False, kw_only=True)
class PhraseAligner(Aligner[PhraseSetup, PhraseText], BaseEstimator):
    """Aligns phrases with phrases, by an exact sampler that starts from `HMMAligner` (DeNero et al. 2008).

        phrase pairs ~ DirichletProcess(concentration, base)
        base(e, f) = sqrt(p(e) IBM1(f | e) p(f) IBM1(e | f) growth^(their words - 2)), by the word aligner's
        tables an alignment's weight = its phrase pairs' probability * distortion^(each one's distance from
        the diagonal)
                                * adjacency^(those that go on from another) * null_weight p(w) for each word
                                left

    `X` is as for `HMMAligner`, whose scores and lexicon it gives too. Parameters not listed here are as for
    `LDA`.

    Parameters
    ----------
    max_phrase_length : int, default=4
        In tokens, up to 15.
    concentration : float or "auto", default="auto"
        "auto" is three times the sources' tokens.
    null_weight, growth, distortion, adjacency : float
        As above. More `growth` gives longer phrases.
    threshold : float, default=0.6
        `predict` links two words that are in one phrase pair in more than this share of the draws.
    fold_case : bool, default=False
        A table for a decoder must spell its words as the text does.
    max_iter : int or "auto", default="auto"
        "auto" is 30 sweeps.

    Attributes
    ----------
    n_phrase_pairs_ : int
    source_vocabulary_, target_vocabulary_, n_iter_, converged_, history_
    """

    max_phrase_length: int = 4
    concentration: float | str = "auto"
    null_weight: float = 2.0
    growth: float = 0.03
    distortion: float = 0.85
    adjacency: float = 8.0
    threshold: float = 0.6
    fold_case: bool = False
    max_iter: int | str = "auto"
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "PhraseAligner", PhraseSetup

    @in_chunks
    def phrase_pairs(self, X: object) -> PhrasePairs:
        """For each pair, those of its phrase pairs that are in most draws, as ((start, end), (start, end)) in
        the source and the target. An end is the position after the phrase."""
        self._check_fitted()
        return self._answer(pairs := read_pairs(X), self._phrase_pairs, [[] for _ in range(len(pairs))])

    def phrase_table(self, path: StrPath | None = None, *, min_count: float = 0.2) -> list[str]:
        """The sorted lines of a phrase table for Moses, which it also writes to any `path`. They have the
        phrase pairs whose mean count over the samples is at least `min_count`."""
        self._check_fitted()
        counts = PhraseCounts.from_arrays(self._fit.shown.estimates)
        lines = counts.moses_lines(self._translations(), check_number("min_count", min_count, 0, np.inf))
        if path is not None:
            write_file(path, (f"{line}\n".encode(errors="replace") for line in lines))
        return lines

    def sample_posterior(self, X: object, n_samples: int, thin: int = 1) -> Iterator[PhrasePairs]:
        """Further draws of all training pairs' phrase pairs. `X` is the training data."""
        job, states = self._sample_more(X, n_samples, thin)
        return (_listed(job.data.blocks(state["assignments"]), job.data) for state in states)

    def _check_params(self) -> None:
        super()._check_params()
        self._threshold()
        self._options(1)

    def _threshold(self) -> float:
        return check_number("threshold", self.threshold, 0, 1)

    def _options(self, n_tokens: int) -> PhraseOptions:
        params: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(PhraseOptions)}
        if is_auto(self.concentration):
            params["concentration"] = 3.0 * n_tokens
        return PhraseOptions(**params)

    def _plan(self, setup: PhraseSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=3)

    def _working_bytes(self, pairs: Pairs, n_entries: int, *, trains: bool) -> float:
        """The word aligner and the text check their own."""
        return 0

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[PhraseSetup, PhraseText]:
        pairs = self._trainable_pairs(X, y)
        words = BareHMMAligner(fold_case=self.fold_case, n_jobs=self.n_jobs).fit(pairs)._fit
        n_tokens, key = len(pairs.source.ids), words.setup.vocabularies.fingerprint
        # The fingerprint is the key that hides the phrases in a file, so the word aligner must not keep it.
        word_setup, word_run = words.setup.in_sorted_order(words.run)
        word_setup = replace(word_setup, vocabularies=replace(word_setup.vocabularies, fingerprint=""))
        setup = PhraseSetup(self._options(n_tokens), word_setup, word_run, n_tokens, key)
        return setup, PhraseText.read(setup.word_aligner, pairs, workers)

    def _draws(self, pairs: Pairs, workers: Workers) -> tuple[PhraseText, Codes]:
        """(draws, source tokens). Each pair has a chain of its own, given the model's mean counts."""
        setup, means = self._fit.setup, self._fit.shown.estimates
        text = PhraseText.read(setup.word_aligner, pairs, workers)
        draws = np.tile(text.start, (N_DRAWS, 1))

        def sample(first: int, last: int) -> None:
            kernel = Phrases(text, setup.options)
            kernel.freeze(means["keys"].view(np.uint64), means["counts"], means["n_blocks"][0])
            kernel.sample(first, last, draws, BURN_IN, 0)

        workers.split(sample, len(pairs))
        return text, draws

    def _phrase_pairs(self, pairs: Pairs, workers: Workers) -> PhrasePairs:
        """Two that are each in over half of the draws are together in one, and so cannot overlap."""
        text, draws = self._draws(pairs, workers)
        middles = np.sort(draws, axis=0)[N_DRAWS // 2]
        return _listed(text.blocks(middles * (2 * (draws == middles).sum(axis=0) > N_DRAWS)), text)

    def _link_counts(self, pairs: Pairs, workers: Workers) -> tuple[PhraseText, NDArray[np.uint8]]:
        """Each pair's sources x targets: the draws in which both words are in one block."""
        text, draws = self._draws(pairs, workers)
        counts, n_targets = np.zeros(len(text.cells), np.uint8), np.diff(text.offsets[1])
        for blocks in map(text.blocks, draws):
            owners, i, j = blocks.links()
            counts[text.cell_offsets[own := blocks.pairs[owners]] + i * n_targets[own] + j] += 1
        return text, counts

    def _posteriors(self, pairs: Pairs, workers: Workers) -> Floats:
        return self._link_counts(pairs, workers)[1] / N_DRAWS

    def _predict_links(self, X: object) -> Links:
        def links(pairs: Pairs, workers: Workers) -> Links:
            text, counts = self._link_counts(pairs, workers)
            cells = np.flatnonzero(counts > N_DRAWS * self._threshold())
            owners = np.searchsorted(text.cell_offsets, cells, "right") - 1
            positions = np.divmod(cells - text.cell_offsets[owners], np.diff(text.offsets[1])[owners])
            return Links.from_positions(
                *positions, np.searchsorted(cells, text.cell_offsets).astype(np.int64)
            )

        self._check_fitted()
        return self._answer(pairs := read_pairs(X), links, Links.none(len(pairs)))

    def _scores(self, pairs: Pairs, workers: Workers) -> Floats:
        return self._fit.setup.word_aligner._scores(pairs, workers)

    def _translations(self) -> Translations:
        return self._fit.setup.word_aligner._translations()

    def _source_row(self, word: str | None) -> int:
        return self._fit.setup.word_aligner._source_row(word)


def _listed(blocks: Blocks, text: PhraseText) -> PhrasePairs:
    listed: PhrasePairs = [[] for _ in text.cell_offsets[1:]]
    for pair, (i, j), (n, m) in zip(
        blocks.pairs.tolist(), blocks.starts.tolist(), blocks.lengths.tolist(), strict=True
    ):
        listed[pair].append(((i, i + n), (j, j + m)))
    return listed
