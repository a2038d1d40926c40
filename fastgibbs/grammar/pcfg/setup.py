"""A PCFG and its sentences, as the shared methods see them; and what its first fit fixes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from fastgibbs._checks import check_choice, check_integer, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference import updates
from fastgibbs._inference.chart import LONGEST, Chart, Sentences
from fastgibbs._inference.dirichlet import Floats, read_prior
from fastgibbs._inference.passes import EM, CountSampler, Variational
from fastgibbs._inference.table import SparseTable
from fastgibbs._io.model_file import Tree
from fastgibbs._io.storage import scratch_of
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Step
from fastgibbs._training.workers import Workers
from fastgibbs.grammar._shared.base import UNKNOWN
from fastgibbs.grammar._shared.counting import TreeProblem, check_tables, floored, total_of
from fastgibbs.grammar._shared.rules import Rules

# The first probabilities count as this many trees, so that the prior leaves them as they are.
START_WEIGHT = 1e12

MOST_TRIALS = 1024
TRIAL_TOKENS, TRIAL_LENGTH, TRIAL_PASSES, TRIAL_PRIOR = 2500, 12, 15, 1e-4
FRESH_SHARE = 0.1  # of the start is random, for the words and rules that the trials' sentences lack

LEAST_UNKNOWN_PRIOR = 1e-3  # so that a word that training never saw has a parse


@dataclass(frozen=True, eq=False)
class PCFGProblem(TreeProblem):
    setup: "PCFGSetup"
    sentences: Sentences
    workers: Workers
    prior_update = "fixed"

    @cached_property
    def tables(self) -> dict[str, SparseTable]:
        rules = self.setup.rules
        priors = np.full(len(rules), self.setup.prior)
        if self.setup.start is None:
            priors[rules.children[rules.offsets[:-1]] == ~rules.words.index(UNKNOWN)] = max(
                self.setup.prior, LEAST_UNKNOWN_PRIOR
            )
        return {"rule": SparseTable(rules.parents, priors, self.workers)}

    def part(self, first: int, last: int, workers: Workers) -> Self:
        return replace(self, sentences=self.sentences.part(first, last), workers=workers, parts=None)

    def start_counts(self, step: Step) -> Arrays:
        if (start := self.setup.start) is None:
            start = self._best_trial(np.random.default_rng(step.key("start")))
        return {"rule": START_WEIGHT * start}

    def chart(self, weights: Floats) -> Chart:
        rules = self.setup.rules
        return Chart(rules.layout, rules.with_hidden(floored(weights)), self.sentences, self.workers)

    def expected_counts(self, weights: Arrays) -> tuple[Arrays, float]:
        counts, log_weights = self.chart(weights["rule"]).expected_counts()
        return {"rule": counts[: len(self.setup.rules)]}, total_of(log_weights)

    def sampled_counts(self, weights: Arrays, key: int) -> Arrays:
        n_rules, used = len(self.setup.rules), self.chart(weights["rule"]).trees(key).nodes[:, 0]
        return {"rule": np.bincount(used, minlength=n_rules)[:n_rules]}

    def _best_trial(self, random: np.random.Generator) -> Floats:
        """EM ends in many local optima. So several random grammars each make some passes over a sample of the
        shorter sentences, and again and again the better half go on."""
        rules, table, lengths = self.setup.rules, self.tables["rule"], np.diff(self.sentences.offsets)
        sizes = np.where(rules.children[rules.offsets[:-1]] < 0, len(rules.words), rules.start**2)
        trials = [
            rules.normalized(random.exponential(size=len(rules)) / sizes) for _ in range(self.setup.n_trials)
        ]
        longest = max(TRIAL_LENGTH, np.quantile(lengths[lengths > 0], 0.2))
        short = random.permutation(np.flatnonzero((lengths > 0) & (lengths <= longest)))
        sample = replace(
            self,
            sentences=self.sentences.take(short[: lengths[short].cumsum().searchsorted(TRIAL_TOKENS) + 1]),
        )
        fresh = trials[0].copy()
        while len(trials) > 1:
            log_weights = []
            for weights in trials:
                for _ in range(TRIAL_PASSES):
                    counts, log_weight = sample.expected_counts({"rule": weights})
                    updates.normalize(table, counts["rule"] + TRIAL_PRIOR, np.zeros(1), weights)
                log_weights.append(-log_weight)
            trials = [trials[place] for place in np.argsort(log_weights, kind="stable")[: len(trials) // 2]]
        return (1 - FRESH_SHARE) * trials[0] + FRESH_SHARE * fresh


def _make(method: Callable[[PCFGProblem], Any], job: Job["PCFGSetup", Sentences]) -> Any:
    problem, offsets = PCFGProblem(job.setup, job.data, job.workers), job.data.offsets
    return method(
        problem._cut(offsets, job.schedule.n_blocks, scratch_of(job.data.words), job.cluster, job.workers)
    )


_FIXED: dict[str, Any] = {"prior_update": "fixed", "prior_updates": ("fixed",)}


@dataclass(frozen=True, eq=False)
class PCFGSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "em": Inference.named("em", partial(_make, EM), max_iter=100, **_FIXED),
        "variational": Inference.named("variational", partial(_make, Variational), max_iter=100, **_FIXED),
        "uncollapsed": Inference.named("uncollapsed", partial(_make, CountSampler), max_iter=500, **_FIXED),
    }

    method: str
    rules: Rules
    start: Floats | None  # the probabilities of a written grammar
    prior: float
    n_trials: int
    max_length: int
    n_tokens: int
    fingerprint: str  # of the sentences and their brackets

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        method = check_choice("inference", tree["method"], cls.inferences)
        rules = Rules.from_tree(tree["rules"])
        if (start := tree["start"]) is not None:
            check_stored("the first probabilities", start, np.float64, (len(rules),), 0, 1)
        prior = float(read_prior("rule_prior", tree["prior"], (), "one number", method == "em"))
        limits = {"n_trials": (1, MOST_TRIALS), "max_length": (1, LONGEST), "n_tokens": (0, 2**62)}
        n_trials, max_length, n_tokens = (
            check_integer(name, tree[name], *own) for name, own in limits.items()
        )
        return cls(method, rules, start, prior, n_trials, max_length, n_tokens, str(tree["fingerprint"]))

    @property
    def inference_name(self) -> str:
        return self.method

    def identity(self) -> Identity:
        return Identity(
            {"tokens": self.n_tokens, "words": len(self.rules.words)}, (self.rules.words, self.fingerprint)
        )

    def fixed_params(self) -> dict[str, object]:
        written = None if self.start is None else [self.rules.symbols, self.rules.words, *self.rules]
        return {
            "grammar": written,
            "n_components": len(self.rules.symbols) - 1,
            "max_length": self.max_length,
        }

    def kept_params(self) -> dict[str, object]:
        return {"rule_prior": self.prior}

    def check_chain(self, chain: Chain) -> None:
        check_tables(chain, {"rule": (len(self.rules),)})

    def attributes(self, chain: Chain) -> dict[str, object]:
        return {
            "symbols_": list(self.rules.symbols),
            "vocabulary_": {word: number for number, word in enumerate(self.rules.words)},
            "n_rules_": len(self.rules),
        }
