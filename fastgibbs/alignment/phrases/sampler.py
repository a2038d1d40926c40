"""A phrase aligner's sampler as a method for the training loop, and what its first fit fixes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fastgibbs._checks import INT32_MAX, check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod
from fastgibbs._estimator.model import Fit
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._io.model_file import Tree
from fastgibbs._kernels.phrases import Phrases
from fastgibbs._training.run import Arrays, Chain, Run, average
from fastgibbs._training.schedule import Step
from fastgibbs.alignment.hmm.bare_model import BareHMMAligner
from fastgibbs.alignment.hmm.setup import HMMAlignerSetup
from fastgibbs.alignment.phrases.table import LONGEST_PHRASE, PhraseCounts
from fastgibbs.alignment.phrases.text import PhraseText


@dataclass(frozen=True)
class PhraseOptions:
    max_phrase_length: int
    concentration: float
    null_weight: float
    growth: float
    distortion: float
    adjacency: float

    def __post_init__(self) -> None:
        check_integer("max_phrase_length", self.max_phrase_length, 1, LONGEST_PHRASE)
        check_number("concentration", self.concentration, 1e-3, 1e10, "'auto'")
        for name, (low, high) in {
            "null_weight": (1e-3, 1e3),
            "growth": (1e-3, 1),
            "distortion": (0.01, 1),
            "adjacency": (1, 1e3),
        }.items():
            check_number(name, getattr(self, name), low, high)


class PhraseSampler(ArrayMethod):
    def __init__(self, job: Job["PhraseSetup", PhraseText]) -> None:
        self._text, self._kernel = job.data, Phrases(job.data, job.setup.options)

    def init(self, step: Step) -> Arrays:
        return {"assignments": self._text.start.copy()}

    def step(self, state: Arrays, step: Step) -> None:
        self._kernel.count(state["assignments"])
        self._kernel.sweep(state["assignments"], step.key("phrases"))

    def objective(self, state: Arrays) -> dict[str, float]:
        """The log of the alignments' weight, against leaving every word unaligned."""
        keys, log_weight = self._kernel.count(state["assignments"])
        return {"objective": log_weight, "phrase_pairs": float(len(keys))}

    def estimate(self, state: Arrays, means: Arrays, weight: float) -> None:
        keys = self._kernel.count(state["assignments"])[0]
        counts = PhraseCounts.of_sample(self._text, self._text.blocks(state["assignments"]), keys)
        means.update(vars(counts.averaged(PhraseCounts.from_arrays(means), weight) if means else counts))
        average(means, "n_blocks", np.array([len(keys)]), weight)


@dataclass(frozen=True, eq=False)
class PhraseSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "collapsed": Inference.named(
            "collapsed",
            PhraseSampler,
            max_iter=30,
            level=None,
            prior_update="fixed",
            prior_updates=("fixed",),
        )
    }

    options: PhraseOptions
    word_setup: HMMAlignerSetup  # of the word aligner, as a file would have it
    word_run: Run
    n_tokens: int  # of the sources
    fingerprint: str

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup, run = HMMAlignerSetup.from_tree(tree["word_setup"]), Run.from_tree(tree["word_run"])
        setup.check_chain(run.chain)
        n_tokens = check_integer("n_tokens", tree["n_tokens"], 1)
        return cls(PhraseOptions(**tree["options"]), setup, run, n_tokens, str(tree["fingerprint"]))

    @cached_property
    def word_aligner(self) -> BareHMMAligner:
        (aligner := BareHMMAligner())._show(Fit(self.word_setup, self.word_run, self.word_run.chain))
        return aligner

    def identity(self) -> Identity:
        return Identity(
            {"source tokens": self.n_tokens}, (self.fingerprint, self.word_setup.vocabularies.words)
        )

    def fixed_params(self) -> dict[str, object]:
        return {
            "max_phrase_length": self.options.max_phrase_length,
            "fold_case": self.word_setup.options.fold_case,
        }

    def kept_params(self) -> dict[str, object]:
        return dict(vars(self.options))

    def check_chain(self, chain: Chain) -> None:
        check_stored("the phrases", chain.state["assignments"], np.int32, (self.n_tokens,), 0, 2**19)
        check_stored("the number of phrases", chain.estimates["n_blocks"], np.float64, (1,), 0, INT32_MAX)
        words = self.word_setup.vocabularies
        PhraseCounts.from_arrays(chain.estimates).check((words.source.count, words.target.count))

    def attributes(self, chain: Chain) -> dict[str, object]:
        words = self.word_aligner
        return {
            "source_vocabulary_": words.source_vocabulary_,
            "target_vocabulary_": words.target_vocabulary_,
            "n_phrase_pairs_": len(chain.estimates["keys"]),
        }
