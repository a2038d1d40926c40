"""The morph segmenter."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_number, check_stored, warn
from fastgibbs._estimator.inference import Inference
from fastgibbs._estimator.items import ItemModel
from fastgibbs._inference.chart import Sentences
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.pitman_yor import FIRST_DISCOUNT
from fastgibbs._io.model_file import Tree
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Chain
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.grammar._shared.base import numbered
from fastgibbs.grammar.adaptor.cache import Cache
from fastgibbs.grammar.adaptor.grammars import ANY, SHIPPED, AdaptedRules
from fastgibbs.grammar.adaptor.sampler import AdaptorSampler, AdaptorSetup, training_needs
from fastgibbs.segmentation.morphs.evidence import Evidence, Gaps
from fastgibbs.segmentation.morphs.weights import USUAL_WEIGHTS, Weights, learn_weights
from fastgibbs.segmentation.morphs.words import Words, read_morphs, read_words

LONGEST_PART = 100  # letters
N_DRAWS = 24  # of a word's tree
BYTES_PER_LETTER = 700  # of its evidence


@dataclass(frozen=True, eq=False)
class MorphSetup(AdaptorSetup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "collapsed": Inference.named(
            "collapsed",
            AdaptorSampler,
            max_iter=40,
            level=None,
            prior_update="sample",
            prior_updates=("sample",),
        )
    }
    least_uses: ClassVar[int] = 1  # the file has the list of words anyway

    letters: NDArray[np.int32]  # of the distinct parts, which are sorted
    lengths: NDArray[np.int64]
    known_ends: NDArray[np.int8]  # (letters) as `Words.known_ends` gives them
    usual_weights: Floats

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        check_stored("the words' lengths", setup.lengths, np.int64, (len(setup.lengths),), 1, LONGEST_PART)
        check_stored(
            "the words",
            setup.letters,
            np.int32,
            (setup.lengths.sum(),),
            0,
            len(setup.grammar.rules.words) - 1,
        )
        check_stored("the known morphs", setup.known_ends, np.int8, setup.letters.shape, -1, 1)
        check_stored("the weights", setup.usual_weights, np.float64, USUAL_WEIGHTS.shape, -1e3, 1e3)
        if len(setup.grammar.adapted) != 4 or setup.max_length != LONGEST_PART:
            raise ValueError("its grammar is not one of morphs.")
        return setup

    @cached_property
    def parts(self) -> Corpus:
        return Corpus(self.letters, running_sum(self.lengths), len(self.grammar.rules.words))

    @cached_property
    def statistics(self) -> Evidence:
        return Evidence(self.parts)

    def fixed_given_data(self) -> dict[str, object]:
        return {"y": self.known_ends}

    def attributes(self, chain: Chain) -> dict[str, object]:
        return {"n_words_": len(self.lengths)}

    def evidence(self, chain: Chain, parts: Corpus, workers: Workers) -> Floats:
        """(letters, weights) for the gap after each."""
        check_memory(
            BYTES_PER_LETTER * (len(parts.words) + len(self.letters) / 2),
            f"Segmenting {len(parts.words):,} letters",
            "Pass fewer words at a time.",
        )
        cache = Cache.from_arrays(self.grammar, chain.estimates)
        sentences = Sentences(parts.words, parts.offsets, LONGEST_PART)
        return np.column_stack(
            [
                np.ones(len(parts.words)),
                cache.ends(sentences, workers, N_DRAWS)[0],
                *self.statistics(Gaps(parts)),
            ]
        )

    def weights(self, chain: Chain, workers: Workers) -> Weights:
        known = np.flatnonzero(self.known_ends[self.parts.offsets[:-1]] >= 0)
        parts, ends = self.parts.take(known), self.known_ends[self.parts.tokens_of(known)[0]]
        return learn_weights(self.usual_weights, self.evidence(chain, parts, workers), Gaps(parts), ends)


@dataclass(eq=False, repr=False, kw_only=True)
class MorphSegmenter(ItemModel[MorphSetup, Sentences]):
    """Cuts words into morphs, in any script. It learns from a word list, and from any segmented words.

        the list's distinct words ~ the adaptor grammar "morphs": prefixes, a stem and suffixes, made of
        chunks p(a cut) = logistic(weights . (the grammar's posteriors there, how the list's words go on
        there))

    `X` is a list of words, or a dict from words to counts. Each distinct word counts once, in lower case, as
    rare words say as much about morphs as common ones. `y` may have each word's morphs or None, or be a dict
    from some words to their morphs. Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    threshold : float, default=0.4
        A word is cut where that is more probable than this. Less gives finer morphs. It needs no new fit.
    max_iter : int or "auto", default="auto"
        "auto" is 40 sweeps.

    Attributes
    ----------
    n_words_ : int
        The distinct runs of letters that it has learnt from.
    n_iter_, converged_, history_
    """

    threshold: float = 0.4
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "MorphSegmenter", MorphSetup

    def predict(self, X: object) -> list[list[str]]:
        """Each word's morphs, which spell it. A hyphen or another mark is a morph by itself."""
        threshold, words = self._threshold(), read_words(X)
        cuts = (
            [0, *(np.flatnonzero(gaps > threshold) + 1).tolist(), len(gaps) + 1]
            for gaps in self.transform(words)
        )
        return [
            [word[start:end] for start, end in pairwise(own) if word]
            for word, own in zip(words, cuts, strict=True)
        ]

    def transform(self, X: object) -> list[Floats]:
        """For each word, the probability of a cut between each two characters. A word of `y` keeps its own
        cuts."""
        words, parts = self._read_new(X)
        setup, chain, gaps = self._fit.setup, self._fit.shown, Gaps(parts)
        with Workers(self.n_jobs) as workers:
            ends = setup.weights(chain, workers).probabilities(setup.evidence(chain, parts, workers), gaps)
        known = setup.statistics.places(gaps)
        given = np.where(known >= 0, setup.known_ends[known], -1)
        ends = np.where(given >= 0, given, ends * (gaps.before + gaps.after <= LONGEST_PART))
        return words.between_characters(ends)

    def score_samples(self, X: object) -> Floats:
        """Each word's log-probability under the grammar, summed over its trees."""
        words, parts = self._read_new(X)
        with Workers(self.n_jobs) as workers:
            cache = Cache.from_arrays(self._fit.setup.grammar, self._fit.shown.estimates)
            return words.utterances.sum_by_text(
                cache.log_weights(Sentences(parts.words, parts.offsets, LONGEST_PART), workers)
            )

    def _check_params(self) -> None:
        super()._check_params()
        self._threshold()

    def _threshold(self) -> float:
        return check_number("threshold", self.threshold, 0, 0.999)

    def _plan(self, setup: MorphSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=2)

    def _read_new(self, X: object) -> tuple[Words, Corpus]:
        self._check_fitted()
        words, alphabet = Words.read(X), self._fit.setup.grammar.rules.words
        if (is_long := np.diff(words.parts.offsets) > LONGEST_PART).any():
            first = np.flatnonzero(words.utterances.sum_by_text(is_long.astype(np.float64)))[0]
            warn(
                f"A run of over {LONGEST_PART} letters is left whole, and scores -inf. The first is in word "
                f"{first:,} of X."
            )
        return words, Corpus(numbered(words.parts, alphabet), words.parts.offsets, len(alphabet))

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[MorphSetup, Sentences]:
        texts, morphs = read_morphs(y, read_words(X))
        words, (rules, adapted) = Words.read(texts), SHIPPED["morphs"]
        grammar = AdaptedRules.of(rules, adapted.split(), 1.0, {ANY: sorted(map(str, words.parts.symbols))})
        read = Corpus(
            numbered(words.parts, grammar.rules.words), words.parts.offsets, len(grammar.rules.words)
        )
        ends = words.known_ends(morphs)

        # Of the uses of a part, the first that is segmented stands for it.
        firsts: dict[bytes, int] = {}
        for part in np.argsort(ends[read.offsets[:-1]] < 0, kind="stable").tolist():
            if (end := read.offsets[part + 1]) - read.offsets[part] <= LONGEST_PART:
                firsts.setdefault(read.words[read.offsets[part] : end].astype(">i4").tobytes(), part)
        if not firsts:
            raise ValueError(
                f"X has no word to learn from: all {len(texts):,} are empty, or over {LONGEST_PART} letters "
                "long."
            )
        parts = read.take(chosen := np.array([firsts[key] for key in sorted(firsts)]))

        # In the alphabet's order, a sweep would meet all words with one beginning at once.
        shuffled = parts.take(np.random.RandomState(0).permutation(len(chosen)))
        needs = training_needs(
            grammar, sentences := Sentences(shuffled.words, shuffled.offsets, LONGEST_PART)
        )
        self._check_needs(
            needs, None, f"Learning the morphs of {len(chosen):,} words", "Leave out the rarest words."
        )
        setup = MorphSetup(
            grammar, 10.0, FIRST_DISCOUNT, True, LONGEST_PART, len(parts.words), parts.fingerprint(),
            parts.words, parts.lengths, ends[read.tokens_of(chosen)[0]], USUAL_WEIGHTS,
        )  # fmt: skip
        return setup, sentences
