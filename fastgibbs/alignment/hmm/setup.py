"""What an HMM aligner's first fit fixes, and how a text is read against it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import ne
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import INT32_MAX, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._kernels.agreement import JUMP_KINDS
from fastgibbs._training.run import Chain
from fastgibbs._training.workers import Workers
from fastgibbs.alignment._shared.cooccurrence import Occurrences, Pattern
from fastgibbs.alignment._shared.setup import AlignerSetup, Vocabularies
from fastgibbs.alignment.hmm.agreement import (
    LARGEST_PRIOR,
    SIDES,
    SMALLEST_JUMP,
    Agreement,
    AlignerPasses,
    HMMAlignerOptions,
)
from fastgibbs.alignment.hmm.forms import FormMatch, FormPair
from fastgibbs.alignment.hmm.knowledge import Earlier, WordLinks, spelling_priors
from fastgibbs.data.columns import Columns
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.links import Links
from fastgibbs.data.pairs import Pairs
from fastgibbs.data.sequences import Sequences


@dataclass
class FoldedText:
    """Pairs in numbers of their own: each side's folded words, sorted."""

    words: tuple[list[str], ...]
    occurrences: Occurrences
    pattern: Pattern
    known: Links | None
    earlier: Earlier | None = None  # for training
    training_passes: AlignerPasses | None = None  # training leaves its index here, for `fit_predict`

    @classmethod
    def read(
        cls, pairs: Pairs, options: HMMAlignerOptions, workers: Workers, links: object = None
    ) -> "FoldedText":
        def number(side: Sequences) -> tuple[list[str], Corpus]:
            folded = options.fold(list(map(str, side.symbols)))
            order = sorted(range(len(folded)), key=folded.__getitem__)
            in_order = [folded[place] for place in order]
            is_new = list(map(ne, in_order, [None, *in_order]))
            words, numbers = list(compress(in_order, is_new)), np.empty(len(order), np.int32)
            numbers[order] = np.cumsum(is_new) - 1
            return words, side.relabelled(numbers, len(words))

        words, (source, target) = zip(*map(number, (pairs.source, pairs.target)), strict=True)
        occurrences = Occurrences(source, target, False, workers)
        return cls(
            words, occurrences, occurrences.pattern(), None if links is None else pairs.read_links(links)
        )

    @property
    def corpora(self) -> tuple[Corpus, Corpus]:
        return self.occurrences.source, self.occurrences.target

    @cached_property
    def word_counts(self) -> list[Floats]:
        return [np.asarray(counts, np.float64) for counts in self.occurrences.word_counts()]

    def sums_by_pair(self, by_word: list[Floats]) -> Floats:
        """(pairs, 2) over the tokens that each direction emits: first the target's."""
        sums = np.empty((len(self.occurrences.cell_offsets) - 1, 2))

        def add(first: int, last: int) -> None:
            for side, corpus in enumerate(self.corpora):
                part = corpus.part(first, last)
                sums[first:last, 1 - side] = part.sum_by_item(by_word[side][part.words])

        self.occurrences.workers.split(add, len(sums))
        return sums


def _make_method(job: Job["HMMAlignerSetup", FoldedText]) -> Agreement:
    setup, text = job.setup, job.data
    text.training_passes, by_word = setup.passes(text)
    log_share = float(text.sums_by_pair(by_word).mean(axis=1).sum())
    return Agreement(
        text.training_passes, setup.word_counts, setup.options, log_share, job.cluster, text.earlier
    )


@dataclass(frozen=True, eq=False)
class HMMAlignerSetup(AlignerSetup):
    options: HMMAlignerOptions
    word_counts: list[Floats]  # (words) for each side
    spelling_priors: Floats  # for each of the prefixes, and for whole words

    inferences: ClassVar[Mapping[str, Inference]] = {
        "agreement": Inference(_make_method, 6, level=None, learns_more=True, distributes="always")
    }

    @classmethod
    def of(cls, options: HMMAlignerOptions, text: FoldedText, earlier: WordLinks | None = None) -> Self:
        """With `earlier` counts, its table has their entries too, and the text is told of them."""
        table = WordLinks(
            text.words,
            text.pattern,
            np.zeros(len(text.pattern) * bool(earlier), np.float32),
            text.word_counts,
        )
        fingerprint, forms = text.occurrences.fingerprint(), options.forms(text.words)
        priors = (
            spelling_priors(forms, text.corpora)
            if isinstance(options.spelling_prior, str)
            else np.full(len(forms), options.spelling_prior)
        )
        if text.known or earlier:
            known = text.known.keys().astype("<i8").tobytes() if text.known else b""
            fingerprint = hashlib.sha256(
                f"{fingerprint} {earlier and earlier.fingerprint()}".encode() + known
            ).hexdigest()
        if earlier:
            table, places = earlier.joined(table)
            text.earlier = Earlier(table.counts, places, None, 0)
        source, target = (Columns(len(words), words) for words in table.words)
        setup = cls(
            options, Vocabularies(source, target, table.pattern, fingerprint), table.word_counts, priors
        )
        vars(setup).update({} if earlier else {"_forms": forms})  # which spares making them again
        return setup

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        vocabularies = Vocabularies.from_tree(tree["vocabularies"], n_null_words=0)
        if any(words != sorted(words) for words in vocabularies.words):
            raise ValueError("its words must be sorted.")
        word_counts = [
            check_stored("the words' counts", counts, np.float64, (len(words),), 1, INT32_MAX)
            for counts, words in zip(tree["word_counts"], vocabularies.words, strict=True)
        ]
        options = HMMAlignerOptions.read(tree["options"])
        shape = (len(options.prefixes) + 1,)
        priors = tree.get("spelling_priors", np.full(shape, options.spelling_prior))  # format 1 has none
        return cls(
            options,
            vocabularies,
            word_counts,
            check_stored("the spelling's priors", priors, np.float64, shape, 0, LARGEST_PRIOR),
        )

    def check_chain(self, chain: Chain) -> None:
        state, most = chain.state, 2.0 * INT32_MAX
        if not isinstance(chain.estimates, dict) or chain.estimates:
            raise ValueError("an HMM aligner's chain has no estimates besides its state.")
        check_stored("the counts", state["counts"], np.float32, (len(self.vocabularies.pattern),), 0, most)
        check_stored("the jumps", state["jumps"], np.float64, (2, JUMP_KINDS), SMALLEST_JUMP, 1)
        check_stored("the log-likelihood", state["log_likelihood"], np.float64, (1,), -np.inf, np.inf)
        for side, counts in zip(SIDES, self.word_counts, strict=True):
            for name in (f"{side}_linked", f"{side}_unlinked"):
                check_stored(name, state[name], np.float64, counts.shape, 0, most)

    def fixed_params(self) -> dict[str, object]:
        return {"fold_case": self.options.fold_case}

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {
            "jump_weights_": chain.state["jumps"].copy(),
            "spelling_prior_": tuple(self.spelling_priors.tolist()),
        }

    def passes(self, text: FoldedText) -> tuple[AlignerPasses, list[Floats]]:
        """The passes over a text; and for each side's words, log p(word | its forms), a term of a pair's
        score."""
        is_own = text.words == self.vocabularies.words
        wanted = self._forms if is_own else self.options.forms(text.words)
        matches, by_word = list(map(FormMatch.of, self._forms, wanted)), []
        for side, known_counts in enumerate(self.word_counts):
            counts = np.append(known_counts, [0])[matches[-1].forms[side]]
            by_word.append(
                np.mean([match.log_shares(side, known_counts, counts) for match in matches], axis=0)
            )
        table = self.vocabularies.pattern
        return AlignerPasses(
            text.occurrences, text.pattern, table, matches, self.spelling_priors, text.known
        ), by_word

    def numbers(self, text: FoldedText) -> list[NDArray[np.int64]]:
        """Of each side's words among the model's; one past the last for an unseen one."""
        sides = zip(text.words, (self.vocabularies.source, self.vocabularies.target), strict=True)
        return [
            np.array([known.index.get(word, known.count) for word in words], np.int64)
            for words, known in sides
        ]

    def log_unigrams(self, text: FoldedText) -> list[Floats]:
        """Of each side's words. An unseen one counts as seen once."""
        return [
            np.log(np.append(counts, [1])[own] / counts.sum())
            for counts, own in zip(self.word_counts, self.numbers(text), strict=True)
        ]

    @cached_property
    def _forms(self) -> list[FormPair]:
        return self.options.forms(self.vocabularies.words)
