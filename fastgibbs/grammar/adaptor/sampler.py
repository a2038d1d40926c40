"""An adaptor grammar's sampler as a method for the training loop, and what its first fit fixes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import gammaln

from fastgibbs._checks import check_flag, check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference import pitman_yor
from fastgibbs._inference.chart import LONGEST, Sentences, chart_bytes
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.dirichlet_process import check_concentration
from fastgibbs._inference.pitman_yor import LARGEST_DISCOUNT, Restaurants
from fastgibbs._inference.rules import Integers
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Arrays, Chain, average
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import running_sum
from fastgibbs.grammar.adaptor.cache import Cache, Derivations, new_kernel
from fastgibbs.grammar.adaptor.grammars import DEEPEST, AdaptedRules

MOST_TOKENS = 2**24  # so that an int32 numbers the nodes of their trees


@dataclass
class AdaptorState:
    trees: Integers  # as _kernels/adaptors.pyx describes them
    parameters: Floats  # (adapted symbols, 2) the concentration and the discount


class AdaptorSampler:
    """Besides a `Cache`, its estimates have "ends", the share of samples in which each adapted symbol ends
    with each token, and for each sentence the tree that has agreed best with those."""

    def __init__(self, job: Job["AdaptorSetup", Sentences]) -> None:
        self._setup, self._grammar, self._offsets = job.setup, job.setup.grammar, job.data.offsets
        self._kernel, self._layout = new_kernel(self._grammar, job.data), self._grammar.rules.layout

    def init(self, step: Step) -> AdaptorState:
        parameters = np.tile(
            [self._setup.concentration, self._setup.discount], (len(self._grammar.adapted), 1)
        ).astype(np.float64)
        self._kernel.start_afresh(parameters, step.key("start"))
        return AdaptorState(self._kernel.export(), parameters)

    def step(self, state: AdaptorState, step: Step) -> None:
        self._kernel.restore(state.trees, state.parameters, DEEPEST)
        self._kernel.sweep(step.key("trees"), step.key("reseated") % len(self._grammar.adapted))
        state.trees = self._kernel.export()

    def tune(self, state: AdaptorState, step: Step) -> None:
        random = np.random.default_rng(step.key("hyperparameters"))
        self._describe(state)[0].sample_parameters(random, self._setup.learns_discount)

    def objective(self, state: AdaptorState) -> dict[str, float]:
        """log p(sentences, trees, seats | hyperparameters)."""
        restaurants, _, counts = self._describe(state)
        rules, priors = self._grammar.rules, self._grammar.priors
        is_used, counts = counts[: len(rules)] > 0, counts[: len(rules)]
        sums, totals = (np.bincount(rules.parents, own) for own in (priors, counts))
        of_rules = (gammaln((counts + priors)[is_used]) - gammaln(priors[is_used])).sum() - (
            gammaln(totals + sums) - gammaln(sums)
        ).sum()
        return {
            "objective": restaurants.log_probability() + float(of_rules),
            "tables": float(len(restaurants.sizes)),
        }

    def estimate(self, state: AdaptorState, means: Arrays, weight: float) -> None:
        cache = self._cache(state).averaged(
            Cache.from_arrays(self._grammar, means) if means else None, weight
        )
        trees = Derivations.from_slots(self._grammar, *self._kernel.whole_trees())
        average(means, "ends", (ends := trees.ends()).ravel(), weight)
        average(means, "parameters", state.parameters, weight)
        if "best_rules" in means:
            best = stored_trees(self._grammar, means)
            gains = ((ends.astype(np.int8) - best.ends()) * (means["ends"].reshape(ends.shape) - 0.5)).sum(
                axis=1
            )
            is_worse = np.add.reduceat(gains, self._offsets[:-1]) < 0
            trees = Derivations.joined(self._grammar, [trees, best]).take(
                np.arange(len(is_worse)) + len(is_worse) * is_worse
            )
        means.update(cache.to_arrays(), best_rules=trees.rules, best_sizes=np.diff(trees.offsets))

    def export(self, state: AdaptorState) -> Arrays:
        """With the rules' own numbers, as their slots are no part of the file format."""
        trees = np.where(state.trees < 0, state.trees, self._layout.given_rules[state.trees.clip(0)])
        return {"trees": trees.astype(np.int32), "parameters": state.parameters.copy()}

    def restore(self, arrays: Arrays) -> AdaptorState:
        trees = np.where(arrays["trees"] < 0, arrays["trees"], self._layout.slots[arrays["trees"].clip(0)])
        return AdaptorState(trees.astype(np.int32), arrays["parameters"].copy())

    def trees_of(self, arrays: Arrays) -> Derivations:
        self._describe(self.restore(arrays))
        return Derivations.from_slots(self._grammar, *self._kernel.whole_trees())

    def _describe(self, state: AdaptorState) -> tuple[Restaurants, Integers, Integers]:
        """The restaurants; each table's node in the trie; and each of the chart's rules' count."""
        self._kernel.restore(state.trees, state.parameters, DEEPEST)
        tables, counts = self._kernel.describe()
        return (
            Restaurants(tables[:, 0], tables[:, 2], state.parameters),
            tables[:, 1],
            counts[self._layout.slots],
        )

    def _cache(self, state: AdaptorState) -> Cache:
        """Of this sample alone, with each dish's largest table."""
        restaurants, nodes, counts = self._describe(state)
        order = np.argsort(-restaurants.sizes, kind="stable")
        keys = nodes.astype(np.int64) * len(state.parameters) + restaurants.owners
        _, firsts, places = np.unique(keys[order], return_index=True, return_inverse=True)
        values = np.stack(
            [np.bincount(places, own[order]) for own in (restaurants.sizes, restaurants.shares())],
            axis=1,
            dtype=np.float64,
        )
        is_kept = values[:, 0] >= self._setup.least_uses
        dishes = Derivations.from_slots(
            self._grammar, *self._kernel.whole_trees(order[firsts[is_kept]].astype(np.int64))
        )
        weights = counts + self._grammar.rules.with_hidden(self._grammar.priors)
        parents = self._grammar.rules.binary[:, 0]
        return Cache(dishes, values[is_kept], weights / np.bincount(parents, weights)[parents])


def training_needs(grammar: AdaptedRules, sentences: Sentences) -> Needs:
    """A token has a few nodes, and at the start a table for each adapted symbol above it."""
    for_token, longest = 250.0 + 130 * len(grammar.adapted), int(np.diff(sentences.offsets).max())
    memory = for_token * len(sentences.words) + chart_bytes(grammar.rules.layout.n_symbols, longest)
    return Needs(memory + 300 * len(grammar.rules), saved=for_token / 5 * len(sentences.words))


def stored_trees(grammar: AdaptedRules, estimates: Arrays) -> Derivations:
    return Derivations(grammar, estimates["best_rules"], running_sum(estimates["best_sizes"]))


@dataclass(frozen=True, eq=False)
class AdaptorSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "collapsed": Inference.named(
            "collapsed",
            AdaptorSampler,
            max_iter=300,
            prior_update="sample",
            prior_updates=("sample", "fixed"),
        )
    }
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "fingerprint": ("trees", "ends", "best_rules", "best_sizes")
    }

    # A subtree that is used once could be a sentence, which a model file must not give away.
    least_uses: ClassVar[int] = 2

    grammar: AdaptedRules
    concentration: float
    discount: float
    learns_discount: bool
    max_length: int
    n_tokens: int
    fingerprint: str

    def __post_init__(self) -> None:
        check_concentration("concentration", self.concentration)
        check_number("discount", self.discount, 0, LARGEST_DISCOUNT, "'auto'")
        check_flag("learns_discount", self.learns_discount)
        check_integer("max_length", self.max_length, 1, LONGEST)
        check_integer("The number of tokens", self.n_tokens, 1, MOST_TOKENS)

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        checked: Tree = {
            "grammar": AdaptedRules.from_tree(tree["grammar"]),
            "fingerprint": str(tree["fingerprint"]),
        }
        return cls(**tree | checked)

    def identity(self) -> Identity:
        return Identity({"tokens": self.n_tokens}, self.fingerprint)

    def fixed_given_data(self) -> dict[str, object]:
        rules = self.grammar.rules
        return {"rules": [rules.symbols, rules.words, rules.start, *rules], "adapted": self.grammar.names}

    def kept_params(self) -> dict[str, object]:
        discount = "auto" if self.learns_discount else self.discount
        return {"rule_prior": self.grammar.priors, "concentration": self.concentration, "discount": discount}

    def check_chain(self, chain: Chain) -> None:
        state, means = (chain.state, chain.estimates)
        n_adapted = len(self.grammar.adapted)
        last = len(self.grammar.adaptors) - 1
        for arrays in (state, means):
            pitman_yor.check_parameters(arrays["parameters"], (n_adapted, 2))
        check_stored("the trees", state["trees"], np.int32, (len(state["trees"]),), -(2**31) + 2, last)
        check_stored("the boundaries", means["ends"], np.float64, (self.n_tokens * n_adapted,), 0, 1 + 1e-9)
        sizes = check_stored(
            "the best trees' sizes", means["best_sizes"], np.int64, (len(means["best_sizes"]),), 1, 2**31
        )
        check_stored("the best trees", means["best_rules"], np.int32, (sizes.sum(),), 0, last)
        Cache.from_arrays(self.grammar, means).check()

    def attributes(self, chain: Chain) -> dict[str, object]:
        concentrations, discounts = chain.estimates["parameters"].T
        return {
            "symbols_": list(self.grammar.rules.symbols),
            "adapted_": self.grammar.names,
            "vocabulary_": {word: number for number, word in enumerate(self.grammar.rules.words)},
            "concentration_": concentrations,
            "discount_": discounts,
        }
