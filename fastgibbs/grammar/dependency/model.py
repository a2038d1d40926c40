"""The dependency model with valence."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_integer, is_auto, warn
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_distributions, read_finite
from fastgibbs._inference.chart import count_blocks
from fastgibbs._inference.dirichlet import Floats, read_prior
from fastgibbs._inference.head_chart import HeadChart, HeadWeights, Tokens, best_heads
from fastgibbs._inference.parted_passes import auto_parts
from fastgibbs._inference.rules import Integers
from fastgibbs._io.storage import scratch_of
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Schedule, read_seed
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.sequences import Sequences
from fastgibbs.grammar._shared.base import UNKNOWN, Grammar, as_squares, numbered
from fastgibbs.grammar.dependency.logistic_normal import CELLS_AT_A_TIME, means_of, normal_shapes
from fastgibbs.grammar.dependency.problem import as_tables
from fastgibbs.grammar.dependency.setup import DependencySetup
from fastgibbs.grammar.dependency.start import TOKENS_AT_A_TIME

# The tags of the Universal Dependencies, whose guidelines give function words no dependents.
FUNCTION_TAGS = frozenset({"ADP", "AUX", "CCONJ", "CONJ", "DET", "PART", "PUNCT", "SCONJ"})
UNIVERSAL_TAGS = FUNCTION_TAGS | {
    "ADJ",
    "ADV",
    "INTJ",
    "NOUN",
    "NUM",
    "PRON",
    "PROPN",
    "SYM",
    "VERB",
    "X",
    "_",
}

LEAST_GOING_ON = 1e-20  # as a probability of stopping may have been rounded to 1

USUAL_PRIORS = {"em": 0.001, "variational": 0.25, "logistic_normal": 0.1}


@dataclass(eq=False, repr=False, kw_only=True)
class DependencyGrammar(Grammar[DependencySetup, Tokens]):
    """Learns which word depends on which from sentences alone (Klein and Manning 2004).

        the root's symbol ~ root_
        on each side of each word h, from the nearest outwards:
            stop with probability stop_[h, side, whether it has a dependent there already],
            or else draw a dependent's symbol from dependent_[h, side]

    `X` has a list of tags, or of words, for each sentence. Trees are projective, with one root. The
    parameters not listed here are those of `LDA`.

    Parameters
    ----------
    inference : {"variational", "em", "logistic_normal"}, default="variational"
        Mean field under Dirichlet priors; EM; or variational EM under a logistic normal prior (Cohen et al.
        2008). All start from the same guess, so the seed changes nothing.
    leaves : collection of str or "auto", default="auto"
        The symbols that take no dependents, unless a sentence has no others. "auto" is the function words
        and punctuation if all tokens are tags of the Universal Dependencies, and otherwise none.
    rule_prior : float or "auto", default="auto"
        "auto" is 0.25 for mean field, and 0.001 for EM, where it may be 0.
    max_symbols : int, default=200
        All but so many of the most frequent tokens are learnt as one, "<unk>", which also stands for unseen
        ones.
    max_length : int, default=200
        A longer sentence is left out of training, and gets a flat tree. It may be up to 1,000.

    Attributes
    ----------
    symbols_, leaves_ : list of str
    root_ : array of shape (n_symbols,)
    dependent_ : array of shape (n_symbols, 2, n_symbols)
        The left side comes first.
    stop_ : array of shape (n_symbols, 2, 2)
        You may set these three.
    n_iter_, converged_, history_
    """

    inference: str = "variational"
    leaves: Collection[str] | str | None = "auto"
    rule_prior: float | str = "auto"
    max_symbols: int = 200
    tol: float = 1e-5
    n_blocks: int | str = "auto"

    _name_in_file, _setup_type = "DependencyGrammar", DependencySetup

    @in_chunks
    def predict(self, X: object, *, decoding: str = "marginal") -> list[list[int]]:
        """For each sentence, its tokens' heads: from 1, with 0 for the root.

        "marginal" gives the tree with the most heads that are expected to be right, and "viterbi" the most
        probable one. In a flat tree, the first word is the head of all others.
        """
        tokens = self._tokens(read := self._read_new(X))
        decoding = check_choice("decoding", decoding, ("marginal", "viterbi"))
        with Workers(self.n_jobs) as workers:
            chart = HeadChart(self._weights(), tokens, workers)
            if decoding == "viterbi":
                return self._as_lists(read, *chart.trees())
            posteriors, log_weights = chart.posteriors()
            return self._as_lists(read, best_heads(tokens, posteriors, workers), log_weights)

    @in_chunks
    def transform(self, X: object) -> list[Floats]:
        """For each sentence of n tokens, n rows and n + 1 columns: each token's probability of each head."""
        tokens = self._tokens(read := self._read_new(X))
        with Workers(self.n_jobs) as workers:
            posteriors, log_weights = HeadChart(self._weights(), tokens, workers).posteriors()
        self._warn_of_unparsed(read, log_weights == -np.inf, "gets a table of zeros")
        return as_squares(posteriors, read, self.max_length, 0)

    @in_chunks
    def score_samples(self, X: object) -> Floats:
        """Each sentence's log-probability, summed over its trees."""
        tokens = self._tokens(read := self._read_new(X))
        with Workers(self.n_jobs) as workers:
            log_weights = HeadChart(self._weights(), tokens, workers).log_weights()
        self._warn_of_unparsed(read, log_weights == -np.inf, "scores -inf")
        return log_weights

    def sample_trees(self, X: object, *, random_state: Any = None) -> list[list[int]]:
        """An exact draw of each sentence's heads, given the fitted probabilities."""
        tokens = self._tokens(read := self._read_new(X))
        with Workers(self.n_jobs) as workers:
            return self._as_lists(
                read, *HeadChart(self._weights(), tokens, workers).trees(read_seed(random_state) % 2**64)
            )

    def _as_lists(self, read: Sequences, heads: Integers, log_weights: Floats) -> list[list[int]]:
        self._warn_of_unparsed(read, has_none := log_weights == -np.inf, "gets a flat tree")
        heads[np.repeat(has_none, np.diff(read.offsets))] = 1
        heads[read.offsets[:-1][has_none]] = 0
        return read.split(heads.tolist())

    def _tokens(self, read: Sequences, symbols: list[str] | None = None) -> Tokens:
        own = numbered(read, symbols or self._fit.setup.symbols)
        return Tokens(own, own, read.offsets, self._max_length())

    def _weights(self) -> HeadWeights:
        stops = self._table("stop_")[:, ::-1]
        decisions = np.stack([stops, np.maximum(1 - stops, LEAST_GOING_ON)], axis=-1)
        return HeadWeights(
            self._table("root_")[None], self._table("dependent_")[:, ::-1], decisions.reshape(-1, 8)
        )

    def _settable(self) -> dict[str, Check]:
        return {
            "root_": read_distributions,
            "dependent_": read_distributions,
            "stop_": partial(read_finite, low=0, high=1),
        }

    def _state_from_tables(self, data: Tokens | None) -> tuple[DependencySetup, Arrays]:
        assert data is not None
        setup = self._fit.setup
        with Workers(self.n_jobs) as workers:
            counts = as_tables(HeadChart(self._weights(), data, workers).expected_counts()[0])
        if setup.method == "logistic_normal":
            shapes = normal_shapes(len(setup.symbols))
            return setup, self._fit.shown.state | {
                f"{name}_means": means_of(own, setup.prior).reshape(shapes[name])
                for name, own in counts.items()
            }
        return setup, self._fit.shown.state | {f"{name}_counts": own for name, own in counts.items()}

    def _saved_params(self) -> dict[str, Any]:
        return super()._saved_params() | (
            {} if isinstance(self.leaves, str | None) else {"leaves": sorted(map(str, self.leaves))}
        )

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[DependencySetup, Tokens]:
        read, method = self._read_some(X), self._inference_name()
        ranked = sorted(zip((-read.symbol_counts()).tolist(), map(str, read.symbols), strict=True))
        symbols = sorted(
            {UNKNOWN, *(symbol for _, symbol in ranked[: check_integer("max_symbols", self.max_symbols, 1)])}
        )
        given = USUAL_PRIORS[method] if is_auto(self.rule_prior) else self.rule_prior
        prior = float(read_prior("rule_prior", given, (), "one number", self._inference().is_point_estimate))
        self._check_fits(read, len(symbols))
        tokens = self._tokens(read, symbols)
        self._warn_of_unparsed(read, np.zeros(len(tokens), bool), "is left out of training")
        fingerprint = Corpus(tokens.symbols, tokens.offsets, len(symbols)).fingerprint()
        return DependencySetup(
            method, symbols, self._are_leaves(symbols), prior, tokens.max_length, len(read.ids), fingerprint
        ), tokens

    def _check_fits(self, read: Sequences, n_symbols: int) -> None:
        size = 16.0 * n_symbols**2  # of the table of dependents
        memory = (8 + count_blocks(read.offsets, self.max_length)) * size + 100 * min(
            len(read.ids), TOKENS_AT_A_TIME
        )
        if self.inference == "logistic_normal":
            size *= n_symbols
            memory = 6 * size + 120 * min(2 * n_symbols * len(read.ids), CELLS_AT_A_TIME)
        needs = Needs(memory + 40 * len(read.offsets), 8 * len(read.ids), 2 * size)
        self._check_needs(
            needs, scratch_of(read.ids), f"A grammar of {n_symbols:,} symbols", "Lower max_symbols."
        )

    def _are_leaves(self, symbols: list[str]) -> NDArray[np.bool_]:
        leaves = () if self.leaves is None else self.leaves
        if is_auto(leaves):
            return np.isin(symbols, sorted(FUNCTION_TAGS)) & (set(symbols) <= UNIVERSAL_TAGS | {UNKNOWN})
        if isinstance(leaves, str | bytes) or not isinstance(leaves, Collection):
            raise ValueError(
                f"leaves must be a list of tags, such as ['DT', 'CC'], or 'auto'; got {leaves!r:.60}."
            )
        if len(names := set(map(str, leaves))) and names.isdisjoint(symbols):
            warn(
                f"None of the leaves, {sorted(names)!r:.80}, is among the symbols, which are like "
                f"{symbols[-5:]}."
            )
        return np.array([symbol in names for symbol in symbols])

    def _plan(self, setup: DependencySetup) -> Schedule:
        return self._schedule(setup, auto_blocks=auto_parts(setup.n_tokens, len(setup.symbols)), auto_thin=1)
