"""The base of the grammars that learn from a treebank, and parse coarse to fine."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from fastgibbs._checks import check_choice, check_flag, refuse_path
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.chart import Sentences
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.forests import Forests, Substates
from fastgibbs._training.run import Chain
from fastgibbs._training.workers import Workers
from fastgibbs._trees.tree import Tree, each_item, read_given
from fastgibbs.data.corpus import even_bounds, running_sum
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.sequences import Sequences
from fastgibbs.grammar._shared.base import Grammar, as_squares, read_sentences
from fastgibbs.grammar._treebank.lexicon import Lexicon
from fastgibbs.grammar._treebank.parser import Parser, Parses
from fastgibbs.grammar._treebank.treebank import TreebankGrammar, number_trees
from fastgibbs.metrics._trees import bracket_f_score

Result = TypeVar("Result")

SPANS_AT_A_TIME = 40_000  # which bounds the forests that are in memory

# Each fit's parser is built on first use, and is no part of a copy or a pickle.
_PARSERS: WeakKeyDictionary[Any, Parser] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class TreebankSetup(Setup):
    grammar: TreebankGrammar
    fingerprint: str

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        checked: dict[str, Any] = {"grammar": TreebankGrammar.from_tree(tree["grammar"])}
        checked["fingerprint"] = str(tree["fingerprint"])
        return cls(**tree | checked)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.grammar)

    @abstractmethod
    def fine_grammars(self, chain: Chain) -> Sequence[Substates]:
        """For `Parser`."""

    def identity(self) -> Identity:
        grammar = self.grammar
        sizes = {"tokens": int(grammar.pair_counts.sum()), "rules": len(grammar.rules)}
        return Identity(sizes, (grammar.words, grammar.labels, grammar.chains, self.fingerprint))

    def attributes(self, chain: Chain) -> dict[str, object]:
        words = self.grammar.words
        return {
            "symbols_": self.grammar.names[:-1],
            "vocabulary_": dict(zip(words, range(len(words)), strict=True)),
        }


AnyTreebankSetup = TypeVar("AnyTreebankSetup", bound=TreebankSetup)


@dataclass(eq=False, repr=False, kw_only=True)
class TreebankModel(Grammar[AnyTreebankSetup, Forests]):
    keep_function_tags: bool = False

    _usual_decoding: ClassVar[str]

    @in_chunks
    def predict(self, X: object, *, decoding: str = "auto") -> list[str]:
        """A bracketed string for each sentence, with the treebank's root label.

        "max-rule" gives the tree whose rules have the greatest product of posteriors (Petrov and Klein 2007),
        and "marginal" the one whose labelled brackets are expected to score best.
        """
        if check_choice("decoding", decoding, ("auto", "max-rule", "marginal")) == "auto":
            decoding = self._usual_decoding

        def answer(parser: Parser, parses: Parses, some: Sentences) -> list[Any]:
            spans = zip(parser.brackets(parses, decoding), pairwise(some.offsets.tolist()), strict=True)
            return [
                own or (start < end and parser.flat_brackets(some.words[start:end])) or []
                for own, (start, end) in spans
            ]

        parts = self._parsed(read := self._read_new(X), answer, "gets a flat tree")
        return [str(Tree(*own)) for own in zip(read.to_lists(), chain(*parts), strict=True)]

    @in_chunks
    def transform(self, X: object) -> list[Floats]:
        """For each sentence of n words, n + 1 rows and columns: at [start, end], the probability that
        `words[start:end]` is a constituent."""
        parts = self._parsed(read := self._read_new(X), Parser.span_posteriors, "gets a table of zeros")
        return as_squares(np.concatenate([np.empty(0), *parts]), read, self.max_length, 1)

    @in_chunks
    def score_samples(self, X: object) -> Floats:
        """Each sentence's log-probability, summed over the trees that pruning leaves. An unseen word has the
        probability of all words that are spelt like it."""

        def answer(_: Parser, parses: Parses, some: Sentences) -> Floats:
            return np.where(np.diff(some.offsets), parses.log_likelihoods, 0.0)

        return np.concatenate([np.empty(0), *self._parsed(self._read_new(X), answer, "scores -inf")])

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The labelled bracket F1 of the parses against the trees of `y`, from 0 to 1. Without `y`, the
        log-likelihood of the sentences."""
        if y is None:
            return super().score(X, sample_weight=sample_weight)
        if sample_weight is not None:
            raise ValueError("Bracket F1 takes no sample_weight.")
        return bracket_f_score(y, self.predict(X))  # type: ignore[arg-type]

    def _read_trees(self, X: object, y: object, has_contexts: bool) -> tuple[TreebankGrammar, Forests, str]:
        if y is None:
            refuse_path(X)
            raise ValueError(
                f"{type(self).__name__} learns from trees: pass them as y, as in fit(tokens, trees). "
                "fastgibbs.readers.read_trees reads both."
            )
        sentences = read_sentences(X).to_lists()
        if len(items := list(each_item(y, "y"))) != len(sentences):
            raise ValueError(f"X has {len(sentences):,} sentences, but y has {len(items):,} trees.")
        keeps, trees = check_flag("keep_function_tags", self.keep_function_tags), []
        for words, (name, given) in zip(sentences, items, strict=True):
            tree = read_given(given, name, keeps, must_be_whole=True)
            if len(words) != len(tree.words):
                raise ValueError(
                    f"{name} has {len(tree.words):,} words, not counting empty elements, but its sentence "
                    f"has {len(words):,}."
                )
            if words:  # X may be in another form than the trees' own words, such as lower case
                trees.append(tree._replace(words=words))
        if not trees:
            raise ValueError(f"X has no sentence to learn from: all {len(sentences):,} are empty.")
        return number_trees(trees, has_contexts)

    def _parser(self) -> Parser:
        if (fit := self._fit) not in _PARSERS:
            _PARSERS[fit] = Parser(fit.setup.lexicon, fit.setup.fine_grammars(fit.shown))
        return _PARSERS[fit]

    def _parsed(
        self, read: Sequences, answer: Callable[[Parser, Parses, Sentences], Result], fate: str
    ) -> list[Result]:
        """The answers for runs of the sentences, which threads share."""
        parser, lengths = self._parser(), np.diff(read.offsets)
        sentences = Sentences(parser.lexicon.types_of(read), read.offsets, self._max_length())
        has_none = np.empty(len(lengths), bool)
        spans = running_sum(np.minimum(lengths, self.max_length) ** 2 // 2 + 1)

        def work(first: int, last: int) -> Result:
            parses = parser.parse(some := sentences.part(first, last))
            has_none[first:last] = np.diff(parses.forests.edge_offsets) == 0
            return answer(parser, parses, some)

        with Workers(self.n_jobs) as workers:
            results = workers.share(work, even_bounds(spans, int(spans[-1]) // SPANS_AT_A_TIME + 1))
        self._warn_of_unparsed(read, has_none, fate)
        return results
