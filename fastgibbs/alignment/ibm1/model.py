"""IBM Model 1."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from fastgibbs._checks import check_flag, check_integer, check_number, integer_or_auto, is_auto
from fastgibbs._estimator.model import labels_of
from fastgibbs._estimator.set_tables import Check, read_finite
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels import ibm1
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import MAX_BLOCKS, Schedule, auto_thin
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.base import Aligner, Translations, has_unknown_side, refuse_targets_as_y
from fastgibbs.alignment._shared.cooccurrence import TASK_CELLS
from fastgibbs.alignment.ibm1.collapsed import auto_blocks
from fastgibbs.alignment.ibm1.inference import AUTO_PRIOR, TABLE
from fastgibbs.alignment.ibm1.passes import LARGEST_TENSION, NULL_LINK, IBM1Passes
from fastgibbs.alignment.ibm1.setup import INFERENCES, IBM1Options, IBM1Setup, IBM1Text
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs, read_pairs

DIAGONAL_NULL_PROBABILITY = 0.08  # Dyer et al. (2013)


@dataclass(eq=False, repr=False, kw_only=True)
class IBM1(Aligner[IBM1Setup, IBM1Text], BaseEstimator):
    """IBM Model 1: each target token translates one source token, or the null word.

        t_e ~ Dirichlet(translation_prior)   for each source word e, and for the null word
        a_j = 0, the null word               with null_probability, for target token j of J; or else
        a_j = i, source token i of I         in proportion to exp(-tension |i / I - j / J|), or evenly
        f_j ~ t_(e_(a_j))                    the target word

    X is a list of (source tokens, target tokens). `HMMAligner` gives far better links.

    Parameters
    ----------
    inference : str, default="collapsed"
        "collapsed" and "uncollapsed" are exact Gibbs samplers. "em", "viterbi", "stochastic_em" and "online"
        give point estimates, and "variational" is mean field.
    translation_prior : float, array or "auto", default="auto"
        The Dirichlet prior of each target word, broadcast to (source words + 1, target words), where the
        words are in sorted order and the last row is the null word's. Point estimates add it to the counts,
        which is Moore's (2004) smoothing; 0 gives maximum likelihood. "auto" is 0 for "em", the classic
        model, and 0.003 for the others. 0.01 makes EM's links much better.
    smooth_unmet : bool, default=True
        False gives a source word's prior only to the target words that it meets in training, as fast_align
        does.
    prior_update : {"auto", "optimize", "sample", "fixed"}, default="auto"
        Keep the prior as given, optimise its scale during burn-in, or sample that (exact samplers only).
        Fitted to expected counts, it comes out too large for good links, so "auto" keeps it.
    diagonal : bool, default=False
        Prefer links near the diagonal, as fast_align does (Dyer et al. 2013).
    tension : float, default=4.0
        The strength of that preference, from 0 to 100.
    learn_tension : bool, default=True
        Learn it, starting from `tension`, within 0.1 to 14. Samplers do so during burn-in.
    null_probability : float, None or "auto", default="auto"
        The prior chance of the null word. None makes it as likely as any one source token. "auto" is 0.08
        with the diagonal, and None without.
    null_weight : float, default=1.0
        Multiplies the odds of the null word, as if there were that many (Moore 2004). 0 leaves it out.
    init : {"auto", "association", "uniform"}, default="auto"
        Start from log-likelihood ratios of the words' co-occurrence (Moore 2004), or from a uniform table.
        "auto" takes association, except for "em", "online" and "variational".
    max_iter : int or "auto", default="auto"
        Sweeps or passes in all, burn-in and earlier warm-started fits included. "auto" is 100 for samplers,
        and 5 for the others, whose links get no better as the likelihood rises further.
    tol : float, default=1e-6
        An optimiser stops when a pass changes the objective by less than this share of it. 0 runs all
        passes. Samplers ignore it.
    burn_in : int or "auto", default="auto"
        Sweeps before averaging begins. "auto" is half of `max_iter`, or all but one when cooling below 1.
    thin : int or "auto", default="auto"
        Average every `thin`-th sweep after burn-in. "auto" is from 1 to 10, by the cost of averaging.
    temperature : float or (float, float), default=1.0
        A pair moves geometrically from start to end during burn-in. It anneals the samplers and EM.
    batch_size : int, default=1000
        Pairs in each minibatch of "online".
    learning_decay : float, default=0.7
        From 0.5 to 1. Minibatch t of "online" has the step size (t + 2) ** -learning_decay.
    n_init : int, default=1
        Restarts. The one with the highest objective is kept.
    n_blocks : int or "auto", default="auto"
        The blocks of target words that "collapsed" samples at once, and so the most threads that it can use.
    n_jobs : int, default=None
        Threads: None is one and -1 is all. It never changes a result.
    warm_start : bool, default=False
        Go on from the last fit, or else from `checkpoint`, up to `max_iter`, given the same data. If
        you have set `tension_`, train on with that for all of `max_iter`.
    checkpoint : path, default=None
        Where to save the model from time to time as it trains, and when it stops.
    random_state : int, RandomState or Generator, default=None
    verbose : bool or int, default=False
        Show a progress bar.
    callbacks : list of callables, default=None
        Each is called as `callback(model, iteration)` after every sweep, and returns true to stop.

    Attributes
    ----------
    source_vocabulary_, target_vocabulary_ : dict
        Word to number.
    assignments_ : array of shape (n_target_tokens,)
        Each target token's source position in the last sweep, or -1 for the null word and in pairs that were
        left out. For the samplers and "viterbi".
    translation_prior_ : float or array
    tension_ : float
        0 without the diagonal. Set it to align with another.
    n_iter_ : int
    history_ : dict of arrays
        `iteration`, `objective`, `translation_prior_mean` and `tension`.
    """

    n_init: int = 1
    inference: str = "collapsed"
    translation_prior: ArrayLike = "auto"
    smooth_unmet: bool = True
    prior_update: str = "auto"
    diagonal: bool = False
    tension: float = 4.0
    learn_tension: bool = True
    null_probability: float | str | None = "auto"
    null_weight: float = 1.0
    init: str = "auto"
    max_iter: int | str = "auto"
    tol: float = 1e-6
    burn_in: int | str = "auto"
    thin: int | str = "auto"
    temperature: float | tuple[float, float] = 1.0
    batch_size: int = 1000
    learning_decay: float = 0.7
    n_blocks: int | str = "auto"

    _name_in_file, _setup_type = "IBM1", IBM1Setup
    _cell_order = "F"

    def partial_fit(self, X: object, y: object = None) -> Self:
        """One pass of online EM over more pairs, which may have new words. It needs inference="online".

        The first call fixes the prior, which must be a number, and the schedule.
        """
        return self._learn_more(X, y, will_grow=True)

    def sample_posterior(self, X: object, n_samples: int, thin: int = 1) -> Iterator[NDArray[np.int32]]:
        """Yields `n_samples` more states like `assignments_`, `thin` sweeps apart. `X` is the training data.

        It continues a copy of an exact sampler's chain, at temperature 1, and leaves the model unchanged.
        """
        return map(labels_of, self._sample_more(X, n_samples, thin)[1])

    def _check_params(self) -> None:
        super()._check_params()
        self._options()

    def _read_training(
        self, X: object, y: object, workers: Workers, will_grow: bool = False
    ) -> tuple[IBM1Setup, IBM1Text]:
        if will_grow:
            _refuse_array_prior(self.translation_prior)
        text = IBM1Text.read(pairs := self._trainable_pairs(X, y), workers)
        options, words, is_learnt = self._options(), text.vocabularies, self._prior_update() != "fixed"
        inference, prior = INFERENCES[options.inference], self.translation_prior
        if is_auto(prior):
            prior = AUTO_PRIOR if is_learnt else inference.auto_prior
        prior = options.read_prior(prior, words.source.count, words.target.count, is_learnt)
        setup = IBM1Setup(options, words, prior, len(text.occurrences.records), len(text.is_aligned))

        n_sources, n_targets = setup.shape
        by_default = auto_blocks(setup.n_aligned, n_sources)
        n_blocks = min(integer_or_auto("n_blocks", self.n_blocks, by_default, 1, MAX_BLOCKS), n_targets)
        of_blocks = 36 * n_blocks * n_sources if inference.has_blocks and n_blocks > 1 else 0
        self._check_table(pairs, len(words.pattern), trains=True, more=of_blocks)
        return setup, text

    def _read_more(
        self, X: object, y: object, workers: Workers, will_grow: bool
    ) -> tuple[IBM1Setup, IBM1Text] | None:
        refuse_targets_as_y(y)
        _refuse_array_prior((earlier := self._fit.setup).prior)
        if not len((pairs := read_pairs(X)).target.ids):
            return None
        text = IBM1Text.read(self._trainable_pairs(pairs, None), workers, earlier.vocabularies)
        self._check_table(pairs, len(text.vocabularies.pattern), trains=True)
        return replace(earlier.with_text(text), n_aligned=earlier.n_aligned + len(pairs.target.ids)), text

    def _read_again(self, X: object, workers: Workers) -> tuple[IBM1Setup, IBM1Text]:
        (pairs := read_pairs(X)).check_trainable()
        text = IBM1Text.read(pairs, workers)
        return self._fit.setup.with_text(text), text

    def _working_bytes(self, pairs: Pairs, n_entries: int, *, trains: bool) -> float:
        options = self._options() if trains else self._fit.setup.options
        longest = max(int(np.diff(side.offsets).max(initial=0)) for side in (pairs.source, pairs.target))
        # The diagonal has two slopes for each position in each length, and a copy while they are made.
        n_bytes = 18 * longest**2 * bool(options.tension or options.learn_tension)
        n_words = len(pairs.source.symbols) + len(pairs.target.symbols)
        n_sources, n_targets = len(pairs.source.ids), len(pairs.target.ids)
        if not trains:
            return n_bytes + 30 * n_entries + 16 * n_targets + 6 * n_sources + 60 * n_words
        per_entry = INFERENCES[options.inference].bytes_per_entry
        per_entry += 18 * (check_integer("n_init", self.n_init, 1) > 1)
        per_entry += 32 * (self._prior_update() != "fixed")
        n_bytes += 8 * n_sources
        if options.starts_from_association:  # which counts who holds each word, and weighs a task at a time
            n_bytes += 16 * n_sources + 56 * min(n_entries, TASK_CELLS)
        return n_bytes + per_entry * n_entries + (16 + 32 * options.learn_tension) * n_targets + 170 * n_words

    def _options(self) -> IBM1Options:
        diagonal, null_probability = check_flag("diagonal", self.diagonal), self.null_probability
        tension = check_number("tension", self.tension, 0, LARGEST_TENSION)
        if is_auto(null_probability):
            null_probability = DIAGONAL_NULL_PROBABILITY if diagonal else None
        return IBM1Options(
            self.inference, self.init, self.smooth_unmet, self.null_weight, null_probability,  # type: ignore[arg-type]
            tension if diagonal else 0.0, check_flag("learn_tension", self.learn_tension) and diagonal,
            self.batch_size, self.learning_decay,
        )  # fmt: skip

    def _plan(self, setup: IBM1Setup) -> Schedule:
        thin = auto_thin(setup.n_aligned, len(setup.vocabularies.pattern) // 6 + 1)
        return self._schedule(setup, auto_blocks=auto_blocks(setup.n_aligned, setup.shape[0]), auto_thin=thin)

    def _settable(self) -> dict[str, Check]:
        return {"tension_": partial(read_finite, low=0, high=LARGEST_TENSION)}

    def _state_from_tables(self, data: IBM1Text | None) -> tuple[IBM1Setup, Arrays]:
        return self._fit.setup, self._fit.shown.state | {"tension": np.array([self._table("tension_")])}

    def _read(self, pairs: Pairs, workers: Workers) -> tuple[IBM1Passes, Callable[..., object]]:
        """Passes over new pairs, and a function that runs a job of theirs under this model."""
        fit, tension = self._fit, self._table("tension_")
        passes, weights = fit.setup.read(pairs, fit.shown.estimates, workers)
        self._check_table(pairs, len(weights), trains=False)
        return passes, partial(passes.run, weights=weights, tension=tension)

    def _predict_links(self, X: object) -> Links:
        self._check_fitted()
        return self._answer(pairs := read_pairs(X), self._links, Links.none(len(pairs)))

    def _links(self, pairs: Pairs, workers: Workers) -> Links:
        passes, run = self._read(pairs, workers)
        run(ibm1.BEST, path=(path := np.empty(len(pairs.target.ids), np.uint16)))
        sources, offsets = passes.links_of(path.astype(np.int32)), pairs.target.offsets
        del passes, run, path  # to lower the peak of memory
        targets = np.arange(len(sources)) - np.repeat(offsets[:-1], np.diff(offsets))
        is_linked = sources != NULL_LINK
        link_offsets = running_sum(is_linked)[offsets]
        return Links.from_positions(sources[is_linked], targets[is_linked], link_offsets).sorted()

    def _scores(self, pairs: Pairs, workers: Workers) -> Floats:
        """A pair with an unknown side is capped, as the null word alone can explain a short target well."""
        passes, run = self._read(pairs, workers)
        run(ibm1.SCORE, out=(by_token := np.empty(len(pairs.target.ids))), offsets=pairs.target.offsets)
        scores, vocabularies = passes.text.target.sum_by_item(by_token), self._fit.setup.vocabularies
        del passes, run, by_token  # to lower the peak of memory
        by_chance = -pairs.shapes[:, 1] * np.log(vocabularies.target.count)
        return np.where(has_unknown_side(pairs, vocabularies, list), np.minimum(scores, by_chance), scores)

    def _posteriors(self, pairs: Pairs, workers: Workers) -> Floats:
        passes, run = self._read(pairs, workers)
        offsets = passes.text.cell_offsets
        run(ibm1.POSTERIORS, out=(cells := np.empty(offsets[-1])), offsets=offsets)
        return cells

    def _translations(self) -> Translations:
        vocabularies = self._fit.setup.vocabularies
        (sources, targets), pattern = vocabularies.words, vocabularies.pattern
        weights = self._fit.shown.estimates[TABLE][: len(pattern)]
        # The last source word is the null word, whose name no result shows.
        return Translations([*sources, ""], targets, pattern, weights, np.ones(len(sources) + 1))

    def _source_row(self, word: str | None) -> int:
        source = self._fit.setup.vocabularies.source
        return source.count if word is None else source.index.get(word, -1)


def _refuse_array_prior(prior: ArrayLike) -> None:
    if np.size(prior) != 1:
        raise ValueError("partial_fit adds words to the table, so translation_prior must be one number.")
