"""How grammars with substates are trained, round by round, and what their first fit fixes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fastgibbs._checks import check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._inference.forests import Forests, Substates
from fastgibbs._inference.padding import round_up
from fastgibbs._inference.rules import Integers
from fastgibbs._kernels.dispatch import LANES
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.schedule import Step
from fastgibbs.grammar._shared.counting import total_of
from fastgibbs.grammar._treebank.base import TreebankSetup
from fastgibbs.grammar.latent.emissions import Emissions
from fastgibbs.grammar.latent.refining import Refined

MOST_SUBSTATES, MOST_GRAMMARS = 128, 64

# A round splits, makes so many passes of EM, merges, and makes so many more.
AFTER_SPLIT, AFTER_MERGE = 20, 8


@dataclass
class LatentState:
    grammars: list[Refined]
    n_pairs: list[Integers]  # of each grammar: how many of each symbol's substates its last split halved
    log_likelihood: float = 0.0  # the grammars' mean, under the weights that gave their counts


class SplitMerge:
    """EM with smoothing for each grammar, and threads over the grammars."""

    def __init__(self, job: Job["LatentSetup", Forests]) -> None:
        self._setup, self._trees, self._workers = job.setup, job.data, job.workers
        self._emissions = Emissions(job.setup.lexicon, job.setup.lexicon.training_entries)

    def init(self, step: Step) -> LatentState:
        plain, n = Refined.plain(self._setup.grammar, self._setup.most_substates), self._setup.n_grammars
        return LatentState([plain] * n, [np.zeros_like(plain.sizes)] * n)

    def step(self, state: LatentState, step: Step) -> None:
        setup, (round_number, place) = self._setup, divmod(step.iteration - 1, AFTER_SPLIT + AFTER_MERGE)

        def of_grammar(number: int, _: int) -> float:
            refined = state.grammars[number]
            if round_number < setup.n_rounds and place == 0:
                random = np.random.default_rng(step.key("split", number))
                refined, state.n_pairs[number] = refined.split(setup.most_substates, random)
            elif round_number < setup.n_rounds and place == AFTER_SPLIT:
                refined = refined.merged(
                    self._trees, self._emissions, state.n_pairs[number], setup.merge_share
                )
            counts, log_weights = self._trees.expected_counts(refined.substates(self._emissions))
            refined = refined.with_counts(counts)
            state.grammars[number] = refined.pruned() if place % 4 == 3 else refined
            return total_of(log_weights)

        state.log_likelihood = float(np.mean(self._workers.share(of_grammar, range(setup.n_grammars + 1))))

    def tune(self, state: LatentState, step: Step) -> None:
        """The smoothing is fixed."""

    def objective(self, state: LatentState) -> dict[str, float]:
        n_substates = float(np.mean([own.sizes[:-1].sum() for own in state.grammars]))
        return {"objective": state.log_likelihood, "substates": n_substates}

    def estimate(self, state: LatentState, means: Arrays, weight: float) -> None:
        """The weights follow from the state's counts."""

    def export(self, state: LatentState) -> Arrays:
        arrays: Arrays = {
            "sizes": np.stack([own.sizes for own in state.grammars]),
            "n_pairs": np.stack(state.n_pairs),
        }
        for number, own in enumerate(state.grammars):
            arrays |= {f"rows_{number}": own.rows, f"counts_{number}": own.counts}  # which no step changes
        return arrays

    def restore(self, arrays: Arrays) -> LatentState:
        return LatentState(self._setup.refined(arrays), list(arrays["n_pairs"]))


@dataclass(frozen=True, eq=False)
class LatentSetup(TreebankSetup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "em": Inference(SplitMerge, max_iter=1, level=None, prior_updates=("fixed",))
    }

    most_substates: int
    n_grammars: int
    merge_share: float

    def __post_init__(self) -> None:
        check_integer("n_components", self.most_substates, 1, MOST_SUBSTATES)
        check_integer("n_grammars", self.n_grammars, 1, MOST_GRAMMARS)
        check_number("merge_share", self.merge_share, 0, 1)

    @property
    def n_rounds(self) -> int:
        return int(self.most_substates - 1).bit_length()

    @property
    def n_passes(self) -> int:
        return max(self.n_rounds * (AFTER_SPLIT + AFTER_MERGE), 1)

    def refined(self, state: Arrays) -> list[Refined]:
        return [
            Refined(self.grammar, sizes, state[f"rows_{n}"], state[f"counts_{n}"])
            for n, sizes in enumerate(state["sizes"])
        ]

    def fine_grammars(self, chain: Chain) -> Sequence[Substates]:
        emissions = Emissions(self.lexicon, self.lexicon.entries)
        return [own.substates(emissions) for own in self.refined(chain.state)]

    def fixed_params(self) -> dict[str, object]:
        return {"n_components": int(self.most_substates), "n_grammars": int(self.n_grammars)}

    def kept_params(self) -> dict[str, object]:
        return {"merge_share": self.merge_share}

    def check_chain(self, chain: Chain) -> None:
        grammar, shape = self.grammar, (self.n_grammars, len(self.grammar.symbols))
        sizes = check_stored("the substates", chain.state["sizes"], np.int32, shape, 1, self.most_substates)
        check_stored("the last splits", chain.state["n_pairs"], np.int32, shape, 0, self.most_substates // 2)
        for own in self.refined(chain.state):
            rules, *children = check_stored("the rows", own.rows, np.int32, (len(own.rows), 3), 0, 2**31).T
            shape = len(rules) + len(grammar.pairs), round_up(self.most_substates, LANES)
            check_stored("the counts", own.counts, np.float32, shape, 0, 1e15)
            is_in_order = (
                np.array_equal(np.unique(rules), range(len(grammar.rules))) and (np.diff(rules) >= 0).all()
            )
            if (
                not is_in_order
                or (children >= own.sizes[grammar.rules[rules, 1:3].T]).any()
                or not own.totals().any(axis=1).all()
            ):
                raise ValueError("its rows do not fit its rules and substates.")
        if sizes[:, -1].max() > 1 or chain.state["n_pairs"][:, -1].any():
            raise ValueError("its start symbol must have one substate.")

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {"n_substates_": chain.state["sizes"][:, :-1].copy()}
