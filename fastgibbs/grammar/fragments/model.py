"""The tree substitution grammar."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import ClassVar, NamedTuple

import numpy as np

from fastgibbs._checks import check_flag, check_integer, check_number, check_stored, is_auto
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet_process import (
    check_concentration,
)
from fastgibbs._inference.forests import Forests, Substates
from fastgibbs._inference.pitman_yor import FIRST_DISCOUNT, LARGEST_DISCOUNT, check_parameters
from fastgibbs._inference.rules import NONE, Integers
from fastgibbs._training.run import Chain
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.grammar._treebank.base import TreebankModel, TreebankSetup
from fastgibbs.grammar._treebank.treebank import INTERMEDIATE, TreebankGrammar
from fastgibbs.grammar.fragments.pieces import Pieces, symbols_of_rules
from fastgibbs.grammar.fragments.sampler import INSIDE, LEAST_STOP, FragmentSampler

MOST_NODES = 2**28


class Fragment(NamedTuple):
    text: str  # such as (PP (IN of) NP), in which a bare label is where another fragment goes
    uses: float  # in the training trees, on average over the samples


def _make(job: Job["FragmentSetup", Forests]) -> FragmentSampler:
    setup = job.setup
    return FragmentSampler(
        setup.lexicon, job.data, (setup.concentration, setup.discount), setup.learns_discount
    )


@dataclass(frozen=True, eq=False)
class FragmentSetup(TreebankSetup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "collapsed": Inference.named(
            "collapsed", _make, max_iter=600, prior_update="sample", prior_updates=("sample", "fixed")
        )
    }

    concentration: float
    discount: float
    learns_discount: bool

    def __post_init__(self) -> None:
        check_concentration("concentration", self.concentration)
        check_number("discount", self.discount, 0, LARGEST_DISCOUNT, "'auto'")
        check_flag("learns_discount", self.learns_discount)

    def fine_grammars(self, chain: Chain) -> Sequence[Substates]:
        return [
            Pieces.from_arrays(chain.estimates).substates(self.lexicon, chain.estimates["parameters"][:, 2])
        ]

    def kept_params(self) -> dict[str, object]:
        return {
            "concentration": self.concentration,
            "discount": "auto" if self.learns_discount else self.discount,
        }

    def check_chain(self, chain: Chain) -> None:
        n_nodes = int(self.grammar.rule_counts.sum() + self.grammar.pair_counts.sum())
        check_stored("assignments_", chain.state["assignments"], np.int32, (n_nodes,), INSIDE, n_nodes - 1)
        for arrays in (chain.state, chain.estimates):
            stops = check_parameters(arrays["parameters"], (len(self.grammar.symbols), 3))[:, 2]
            check_stored(
                "the probabilities of a cut",
                stops,
                np.float64,
                stops.shape,
                LEAST_STOP / 2,
                1 - LEAST_STOP / 2,
            )
        Pieces.from_arrays(chain.estimates).check(self.grammar)

    def attributes(self, chain: Chain) -> dict[str, object]:
        concentrations, discounts, _ = chain.estimates["parameters"][:-1].T
        own = {
            "concentration_": concentrations,
            "discount_": discounts,
            "assignments_": chain.state["assignments"],
        }
        return super().attributes(chain) | own


@dataclass(eq=False, repr=False, kw_only=True)
class TreeSubstitutionGrammar(TreebankModel[FragmentSetup]):
    """A grammar whose rules are fragments of trees, of any size (Cohn et al. 2009; Post and Gildea 2009).

        each symbol's fragments ~ Pitman-Yor(concentration, discount, base)
        base(fragment) = the product of its rules' probabilities in the treebank, and for each node below its
                         root, of the probability that a fragment ends at that symbol, or else goes on
        p(tree) = the sum, over the ways to cut it into fragments, of the product of theirs

    An exact Gibbs sampler draws the cuts, and the grammar is the mean over its samples. `X` has a list of
    words for each sentence, and `y` its tree as a bracketed string. `keep_function_tags` and `max_length` are
    as for `LatentPCFG`, and the parameters not listed here are those of `LDA`.

    Parameters
    ----------
    concentration : float, default=10.0
        Where each symbol's starts. A higher one gives more kinds of fragment.
    discount : float or "auto", default="auto"
        From 0, which is a Dirichlet process, to 0.99. "auto" starts each symbol's at 0.5, and learns it.
    use_context : bool, default=True
        Whether a label has other fragments under each parent's label (Johnson 1998). That is more accurate,
        but a very small treebank then leaves more sentences without a parse.
    temperature : float or pair, default=(3.0, 1.0)
        It falls during burn-in, after which the sampler is exact.
    prior_update : {"auto", "sample", "fixed"}, default="auto"
        "auto" samples the hyperparameters.
    max_iter : int or "auto", default="auto"
        "auto" is 600 sweeps.

    Attributes
    ----------
    symbols_ : list of str
        A label is there once for each of its contexts.
    concentration_, discount_ : arrays of shape (n_symbols,)
    assignments_ : array
        For each node of the binary trees, from the bottom up: -1 within a fragment, or else a number from 0.
    vocabulary_, n_iter_, converged_, history_
    """

    concentration: float = 10.0
    discount: float | str = "auto"
    use_context: bool = True
    prior_update: str = "auto"
    temperature: float | tuple[float, float] = (3.0, 1.0)
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type, _usual_decoding = "TreeSubstitutionGrammar", FragmentSetup, "marginal"

    def fragments(
        self, n_fragments: int = 20, *, symbol: str | None = None, min_rules: int = 2
    ) -> list[Fragment]:
        """The most used fragments with at least `min_rules` rules: of that root symbol, or else of any but
        those that make trees binary. A label with an @ stands for some of that label's children."""
        self._check_fitted()
        grammar, pieces = self._fit.setup.grammar, Pieces.from_arrays(self._fit.shown.estimates)
        n_listed = check_integer("n_fragments", n_fragments, 0)
        least = check_integer("min_rules", min_rules, 1)
        if symbol is not None and symbol not in grammar.names:
            raise ValueError(f"The grammar has no symbol {symbol!r:.60}. symbols_ lists them.")
        is_wanted = (
            grammar.symbols[:, 0] != INTERMEDIATE if symbol is None else np.array(grammar.names) == symbol
        )
        of_rules, uses, listed = symbols_of_rules(grammar), pieces.values[:, 0], dict[str, float]()
        wanted = np.flatnonzero(is_wanted[of_rules[pieces.rules, 0]] & (uses > 0))
        for piece in wanted.tolist():  # the same text may stand in several contexts
            if (text := _written(grammar, of_rules, pieces, piece)).count("(") >= least:
                listed[text] = listed.get(text, 0.0) + float(uses[piece])
        return sorted(starmap(Fragment, listed.items()), key=lambda one: (-one.uses, one.text))[:n_listed]

    def sample_posterior(
        self, X: object, n_samples: int, thin: int = 1, *, y: object = None
    ) -> Iterator[Integers]:
        """Further draws of `assignments_`, given the `X` and `y` that the model was fitted on."""
        return (state["assignments"] for state in self._sample_more(X, n_samples, thin, trees=y)[1])

    def _read_again(self, X: object, workers: Workers, trees: object) -> tuple[FragmentSetup, Forests]:
        return self._read_training(X, trees, workers)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[FragmentSetup, Forests]:
        grammar, trees, fingerprint = self._read_trees(X, y, check_flag("use_context", self.use_context))
        discount = FIRST_DISCOUNT if is_auto(self.discount) else self.discount
        setup = FragmentSetup(grammar, fingerprint, self.concentration, discount, is_auto(self.discount))  # type: ignore[arg-type]
        n_nodes = check_integer("The number of nodes in the trees", len(trees.edges), 1, MOST_NODES)
        self._check_needs(
            Needs(900.0 * n_nodes, saved=100.0 * n_nodes), None, "Sampling the fragments", "Use fewer trees."
        )
        return setup, trees

    def _plan(self, setup: FragmentSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=10)


def _written(grammar: TreebankGrammar, of_rules: Integers, pieces: Pieces, root: int) -> str:
    """The nodes that only make the fragment binary are left out."""
    parts, waiting = list[str](), list[int | str]([root])
    while waiting:
        if isinstance(piece := waiting.pop(), str):
            parts.append(piece)
            continue
        symbol, *children = of_rules[rule := int(pieces.rules[piece])].tolist()
        labels = [grammar.names[symbol]] * int(piece == root or grammar.symbols[symbol, 0] != INTERMEDIATE)
        if rule < len(grammar.rules):
            labels += filter(None, grammar.chains[int(grammar.rules[rule, 3])].split(" "))
            below = zip(children, pieces.children[piece].tolist(), strict=True)
            inner = [
                f" {grammar.names[child]}" if own == NONE else own for child, own in below if child != NONE
            ]
        else:
            inner = [f" {grammar.words[int(grammar.pairs[rule - len(grammar.rules), 0])]}"]
        parts += (f" ({label}" for label in labels)
        waiting += [")" * len(labels), *reversed(inner)]
    return "".join(parts).lstrip()
