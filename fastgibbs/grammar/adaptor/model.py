"""The adaptor grammar."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_integer, is_auto, refuse_path
from fastgibbs._estimator.items import reusable
from fastgibbs._inference.chart import Chart, Sentences, Trees
from fastgibbs._inference.dirichlet import Floats, read_prior
from fastgibbs._inference.pitman_yor import FIRST_DISCOUNT
from fastgibbs._training.schedule import Schedule
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus, running_sum
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequence_input import WholeSequences
from fastgibbs.data.sequences import Sequences, is_listing
from fastgibbs.data.utterances import letters_of
from fastgibbs.grammar._shared.base import UNKNOWN, Grammar, numbered, read_sentences
from fastgibbs.grammar._shared.notation import as_text, write_trees
from fastgibbs.grammar.adaptor.cache import Cache, Derivations
from fastgibbs.grammar.adaptor.grammars import ANY, CONSONANT, SHIPPED, VOWEL, AdaptedRules
from fastgibbs.grammar.adaptor.sampler import AdaptorSampler, AdaptorSetup, stored_trees, training_needs
from fastgibbs.grammar.adaptor.vowels import guess_vowels


def read_strings(X: object) -> Sequences:
    """A string stands for its letters."""
    if isinstance(X, Sequences):
        return X
    refuse_path(X)
    if isinstance(X, PreparedCorpus) or not is_listing(X):
        return read_sentences(X)
    return read_sentences(WholeSequences(letters_of(item) if isinstance(item, str) else item for item in X))


@dataclass(eq=False, repr=False, kw_only=True)
class AdaptorGrammar(Grammar[AdaptorSetup, Sentences]):
    """A grammar that remembers whole subtrees of some symbols, and uses them again (Johnson et al. 2007).

        each symbol's rules ~ Dirichlet(rule_prior)
        an adapted symbol's subtrees ~ Pitman-Yor(concentration, discount, the subtrees that its rules build)

    `X` has a string for each sentence, whose tokens are its letters, or a list of tokens. The sampler is
    exact. `concentration`, `discount` and `prior_update` are as for `TreeSubstitutionGrammar`, `max_length`
    as for `PCFG`, and the other parameters not listed here as for `LDA`.

    Parameters
    ----------
    rules : str, default="words"
        "words", "collocations", "syllables" or "morphs"; or rules in NLTK's notation. In a rule such as
        `Letter -> '<any>'`, the word stands for every token. So do '<vowel>' and '<consonant>' for some.
    adapted : collection of str or "auto", default="auto"
        The symbols that are cached. None may derive itself. "auto" is those of a named grammar.
    vowels : str, collection of str or "auto", default="auto"
        "auto" guesses them from which tokens stand side by side.
    rule_prior : float, default=1.0
        For a rule on average. Probabilities in the rules share it out.
    max_iter : int or "auto", default="auto"
        "auto" is 300 sweeps.

    Attributes
    ----------
    symbols_, adapted_ : list of str
    concentration_, discount_ : arrays with an entry for each of `adapted_`
    vocabulary_, n_iter_, converged_, history_
    """

    rules: str = "words"
    adapted: Collection[str] | str = "auto"
    vowels: Collection[str] | str = "auto"
    rule_prior: float = 1.0
    concentration: float = 10.0
    discount: float | str = "auto"
    prior_update: str = "auto"
    n_init: int = 1
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "AdaptorGrammar", AdaptorSetup

    def fit_predict(self, X: object, y: object = None) -> list[str]:
        """Each sentence's own sampled tree that agrees best with the others. That is more accurate than
        `predict`."""
        read, is_used = self._fit_to(X)
        trees = stored_trees(self._fit.setup.grammar, self._fit.shown.estimates)
        return self._written(_spread(trees, is_used), read)

    def fit_segment(self, X: object, symbol: str = "Word") -> list[list[Any]]:
        """Fits the grammar, and cuts each sentence wherever that adapted symbol ends in most samples."""
        X = reusable(X)
        (read, is_used), setup = self._fit_to(X), self._fit.setup
        ends = np.zeros((len(read.ids), len(setup.grammar.adapted)))
        ends[np.repeat(is_used, np.diff(read.offsets))] = self._fit.shown.estimates["ends"].reshape(
            setup.n_tokens, -1
        )
        return self._cut(X, read.split(ends), symbol)

    def predict(self, X: object) -> list[str]:
        """The most probable tree of each sentence, as a bracketed string."""
        sentences = self._sentences(read := self._read_new(X))
        with Workers(self.n_jobs) as workers:
            trees = self._cache().best_trees(sentences, workers)
        self._warn_of_unparsed(read, np.diff(trees.offsets) == 0, "gets a flat tree")
        return self._written(trees, read)

    def segment(self, X: object, symbol: str = "Word") -> list[list[Any]]:
        """Cuts each sentence wherever that adapted symbol is more likely than not to end. The pieces of a
        string are strings, and otherwise lists."""
        X = reusable(X)
        return self._cut(X, self.transform(X), symbol)

    def transform(self, X: object) -> list[Floats]:
        """For each sentence, tokens x `adapted_`: the probability that the symbol ends with the token, as the
        share of 100 exact draws."""
        sentences = self._sentences(read := self._read_new(X))
        with Workers(self.n_jobs) as workers:
            ends, log_weights = self._cache().ends(sentences, workers)
        self._warn_of_unparsed(read, log_weights == -np.inf, "gets a table of zeros")
        return read.split(ends)

    def score_samples(self, X: object) -> Floats:
        """Each sentence's log-probability, summed over its trees."""
        sentences = self._sentences(read := self._read_new(X))
        with Workers(self.n_jobs) as workers:
            log_weights = self._cache().log_weights(sentences, workers)
        self._warn_of_unparsed(read, log_weights == -np.inf, "scores -inf")
        return log_weights

    def cached(self, symbol: str, n_subtrees: int = 20) -> list[tuple[tuple[str, ...], float]]:
        """The tokens of that adapted symbol's most used subtrees, with their mean uses. All uses within one
        cached subtree of another symbol count as one."""
        cache, words = self._cache(), self._fit.setup.grammar.rules.words
        own = np.flatnonzero(cache.adaptors == self._place_of(symbol))
        best = own[
            np.argsort(-cache.values[own, 0], kind="stable")[: check_integer("n_subtrees", n_subtrees, 0)]
        ]
        tokens = cache.dishes.take(best).tokens()
        runs = (tokens.words[start:end] for start, end in pairwise(tokens.offsets.tolist()))
        return [
            (tuple(words[word] for word in run), float(uses))
            for run, uses in zip(runs, cache.values[best, 0], strict=True)
        ]

    def sample_posterior(self, X: object, n_samples: int, thin: int = 1) -> Iterator[list[str]]:
        """Further draws of all training sentences' trees. `X` is the training data."""
        job, states = self._sample_more(read := read_strings(X), n_samples, thin)
        sampler, is_used = AdaptorSampler(job), self._are_trainable(job.setup.grammar, read, job.workers)
        return (self._written(_spread(sampler.trees_of(state), is_used), read) for state in states)

    def _fit_to(self, X: object) -> tuple[Sequences, NDArray[np.bool_]]:
        """Also gives which sentences training has used."""
        self.fit(read := read_strings(X))
        with Workers(self.n_jobs) as workers:
            return read, self._are_trainable(self._fit.setup.grammar, read, workers)

    def _read_new(self, X: object) -> Sequences:
        self._check_fitted()
        return read_strings(X)

    def _saved_params(self) -> dict[str, Any]:
        listed = {
            name: sorted(map(str, own))
            for name in ("adapted", "vowels")
            if not isinstance(own := getattr(self, name), str)
        }
        return super()._saved_params() | listed | {"rules": as_text(self.rules)}

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[AdaptorSetup, Sentences]:
        self._check_has_some(read := read_strings(X))
        is_used = self._are_trainable(grammar := self._grammar_for(read), read, workers)
        if not is_used.any():
            unknown = sorted(set(map(str, read.symbols)) - set(grammar.rules.words))[
                : 5 * (UNKNOWN not in grammar.rules.words)
            ]
            raise ValueError(
                "The grammar can parse no sentence of X."
                + f" It lacks tokens such as {unknown}." * bool(unknown)
            )
        self._warn_of_unparsed(read, ~is_used, "is left out of training")
        sentences = self._sentences(read, grammar).take(np.flatnonzero(is_used))
        self._check_needs(
            training_needs(grammar, sentences),
            None,
            f"Sampling the trees of {len(sentences.words):,} tokens",
            "Use fewer sentences.",
        )
        discount: Any = FIRST_DISCOUNT if is_auto(self.discount) else self.discount
        fingerprint = Corpus(sentences.words, sentences.offsets, len(grammar.rules.words)).fingerprint()
        setup = AdaptorSetup(
            grammar,
            self.concentration,
            discount,
            is_auto(self.discount),
            sentences.max_length,
            len(sentences.words),
            fingerprint,
        )
        return setup, sentences

    def _grammar_for(self, read: Sequences) -> AdaptedRules:
        text, adapted = as_text(self.rules), self.adapted
        if "->" not in text:
            text, usual = SHIPPED[check_choice("rules, if it has no rule,", text, SHIPPED)]
            adapted = usual if is_auto(adapted) else adapted
        if is_auto(adapted) or not isinstance(adapted, Collection) or not len(adapted):
            raise ValueError(
                f"adapted must list the symbols that are cached, such as ['Word']; got {adapted!r:.60}."
            )
        if not isinstance(self.vowels, Collection):
            raise ValueError(
                f"vowels must be a string of letters, a list of tokens, or 'auto'; got {self.vowels!r:.60}."
            )
        tokens, vowels = sorted(map(str, read.symbols)), set[str]()
        if VOWEL in text or CONSONANT in text:
            vowels = set(
                guess_vowels(read)
                if is_auto(self.vowels)
                else letters_of(self.vowels)
                if isinstance(self.vowels, str)
                else map(str, self.vowels)
            )
        special = {
            ANY: tokens,
            VOWEL: sorted(vowels),
            CONSONANT: [token for token in tokens if token not in vowels],
        }
        prior = float(read_prior("rule_prior", self.rule_prior, (), "one number"))
        grammar = AdaptedRules.of(
            text, set(adapted.split() if isinstance(adapted, str) else map(str, adapted)), prior, special
        )
        grammar.check_depth(min(int(np.diff(read.offsets).max()), self.max_length))
        return grammar

    def _are_trainable(self, grammar: AdaptedRules, read: Sequences, workers: Workers) -> NDArray[np.bool_]:
        rules = grammar.rules
        chart = Chart(
            rules.layout,
            rules.with_hidden(rules.normalized(grammar.priors)),
            self._sentences(read, grammar),
            workers,
        )
        return np.asarray((chart.log_weights() > -np.inf) & (np.diff(read.offsets) > 0))

    def _plan(self, setup: AdaptorSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=5)

    def _sentences(self, read: Sequences, grammar: AdaptedRules | None = None) -> Sentences:
        return Sentences(
            numbered(read, (grammar or self._fit.setup.grammar).rules.words), read.offsets, self._max_length()
        )

    def _cache(self) -> Cache:
        self._check_fitted()
        return Cache.from_arrays(self._fit.setup.grammar, self._fit.shown.estimates)

    def _place_of(self, symbol: str) -> int:
        names = self._fit.setup.grammar.names
        return names.index(check_choice("symbol", symbol, names))

    def _cut(self, X: Any, ends: list[Floats], symbol: str) -> list[list[Any]]:
        place, results = self._place_of(symbol), []
        for item, own in zip(X, ends, strict=True):
            tokens = letters_of(item) if isinstance(item, str) else list(item)
            bounds = sorted({0, *(np.flatnonzero(own[:, place] > 0.5) + 1).tolist(), len(tokens)})
            results.append(
                [("".join if isinstance(item, str) else list)(tokens[a:b]) for a, b in pairwise(bounds)]
            )
        return results

    def _written(self, trees: Derivations, read: Sequences) -> list[str]:
        rules, (before, sizes) = trees.grammar.rules, trees.spans.T
        starts = before - np.repeat(trees.tokens().offsets[:-1], np.diff(trees.offsets))
        nodes = np.stack([rules.binary[trees.rules, 0], starts, starts + sizes], axis=1)
        return write_trees(Trees(nodes, trees.offsets, np.empty(0)), read, rules)


def _spread(trees: Derivations, is_used: NDArray[np.bool_]) -> Derivations:
    """With an empty tree for each sentence that training left out."""
    return Derivations(trees.grammar, trees.rules, trees.offsets[running_sum(is_used)])
