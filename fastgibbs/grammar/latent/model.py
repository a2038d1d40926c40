"""The treebank grammar with latent annotations."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from fastgibbs._checks import check_integer
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.forests import Forests
from fastgibbs._inference.padding import round_up
from fastgibbs._inference.rules import NONE
from fastgibbs._training.workers import Workers
from fastgibbs.grammar._treebank.base import TreebankModel
from fastgibbs.grammar.latent.refining import Refined
from fastgibbs.grammar.latent.setup import LatentSetup


class Substate(NamedTuple):
    name: str  # such as NP_3
    share: float  # of its symbol's nodes
    expansions: list[tuple[str, float]]  # its likeliest words or children, with their shares of its nodes


@dataclass(eq=False, repr=False)
class LatentPCFG(TreebankModel[LatentSetup]):
    """A treebank's grammar in which each symbol has hidden substates (Matsuzaki et al. 2005).

        p(tree) = the sum, over a substate for each node, of the product of p(A_a -> B_b C_c) and p(A_a ->
        word)

    Each round splits every substate in two, learns them by EM with smoothing, and merges back the splits that
    gain least (Petrov et al. 2006). `X` has a list of words for each sentence, and `y` its tree as a
    bracketed string. The parameters not listed here are those of `LDA`.

    Parameters
    ----------
    n_components : int, default=16
        The most substates of a symbol. With 1, nothing is hidden.
    n_grammars : int, default=6
        How many are trained from different starts, to parse together (Petrov 2010). Threads share them.
    merge_share : float, default=0.25
        The share of each round's splits that are undone.
    keep_function_tags : bool, default=False
        Whether NP-SBJ is another label than NP.
    max_length : int, default=200
        A longer sentence gets a flat tree. It may be up to 1,000. Training takes trees of any length.
    max_iter : int or "auto", default="auto"
        Passes of EM. "auto" is as many as the rounds take; with fewer, the last rounds are left out.

    Attributes
    ----------
    symbols_ : list of str
        The tags, the labels of phrases, and with an @ before them the labels that make trees binary.
    n_substates_ : array of shape (n_grammars, n_symbols)
    vocabulary_, n_iter_, converged_, history_
    """

    n_components: int = 16
    _: KW_ONLY
    n_grammars: int = 6
    merge_share: float = 0.25

    _name_in_file, _setup_type, _usual_decoding = "LatentPCFG", LatentSetup, "max-rule"

    def substates(self, symbol: str, n_expansions: int = 5, *, grammar: int = 0) -> list[Substate]:
        """What each substate of a symbol has learnt, in one of the grammars: the most frequent first."""
        self._check_fitted()
        setup, n_listed = self._fit.setup, check_integer("n_expansions", n_expansions, 0)
        refined = setup.refined(self._fit.shown.state)[
            check_integer("grammar", grammar, 0, setup.n_grammars - 1)
        ]
        if not (symbols := [n for n, name in enumerate(setup.grammar.names[:-1]) if name == symbol]):
            raise ValueError(f"The grammar has no symbol {symbol!r:.60}. symbols_ lists them.")
        totals, listed = refined.totals(), []
        for own in symbols:  # a tag and a phrase may share a label
            rows = np.flatnonzero(refined.parents == own)
            for substate in range(refined.sizes[own]):
                shares = refined.counts[rows, substate] / max(totals[own, substate], 1e-30)
                best = [row for row in np.argsort(-shares, kind="stable")[:n_listed] if shares[row]]
                expansions = [(_expansion(refined, rows[row]), float(shares[row])) for row in best]
                listed.append(
                    Substate(
                        f"{symbol}_{substate}",
                        float(totals[own, substate] / totals[symbols].sum()),
                        expansions,
                    )
                )
        return sorted(listed, key=lambda one: -one.share)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[LatentSetup, Forests]:
        grammar, trees, fingerprint = self._read_trees(X, y, has_contexts=False)
        setup = LatentSetup(grammar, fingerprint, self.n_components, self.n_grammars, self.merge_share)
        # A rule has a row for each pair of its children's substates, but a rare one needs few of them.
        of_rules = np.minimum(20 * grammar.rule_counts, setup.most_substates**2 // 2 + 1).sum()
        each = 4.0 * round_up(setup.most_substates, 16) * (of_rules + len(grammar.pairs))
        n_copies = setup.n_grammars + 5 * min(workers.n_threads, setup.n_grammars)
        memory = each * n_copies + 400 * len(trees.edges)
        job = f"Training {setup.n_grammars} grammars with {setup.most_substates} substates"
        self._check_needs(
            Needs(memory, saved=each * setup.n_grammars), None, job, "Lower n_components or n_grammars."
        )
        return setup, trees

    def _planned_length(self, setup: LatentSetup) -> int:
        return setup.n_passes


def _expansion(refined: Refined, row: int) -> str:
    grammar = refined.grammar
    if row >= len(refined.rows):
        return grammar.words[int(grammar.pairs[row - len(refined.rows), 0])]
    rule, *substates = refined.rows[row].tolist()
    _, *children, chain = grammar.rules[rule].tolist()
    named = [
        f"{grammar.names[child]}_{own}"
        for child, own in zip(children, substates, strict=True)
        if child != NONE
    ]
    return " > ".join([*filter(None, grammar.chains[chain].split(" ")), " ".join(named)])
