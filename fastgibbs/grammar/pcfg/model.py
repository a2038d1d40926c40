"""The probabilistic context-free grammar."""

import hashlib
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np

from fastgibbs._checks import check_choice, check_integer, check_number, is_auto
from fastgibbs._estimator.model import Fit
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference import updates
from fastgibbs._inference.chart import Chart, Sentences, Trees, best_bracketings, chart_bytes, count_blocks
from fastgibbs._inference.dirichlet import Floats, read_prior
from fastgibbs._inference.parted_passes import auto_parts
from fastgibbs._io.storage import scratch_of
from fastgibbs._training.run import Chain, Run
from fastgibbs._training.schedule import Schedule, read_seed
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.prepared import in_chunks
from fastgibbs.data.sequences import Sequences
from fastgibbs.data.weights import weighted_sum
from fastgibbs.grammar._shared.base import UNKNOWN, Grammar, as_squares, numbered, read_sentences
from fastgibbs.grammar._shared.notation import as_text, read_grammar, write_grammar, write_trees
from fastgibbs.grammar._shared.rules import Rules
from fastgibbs.grammar.pcfg.brackets import read_brackets
from fastgibbs.grammar.pcfg.setup import MOST_TRIALS, START_WEIGHT, PCFGProblem, PCFGSetup

MOST_SYMBOLS = 256
USUAL_PRIORS = {"em": 1e-4, "variational": 0.1, "uncollapsed": 0.1}


@dataclass(eq=False, repr=False)
class PCFG(Grammar[PCFGSetup, Sentences]):
    """A context-free grammar, learnt from sentences alone or with some of their brackets.

        each symbol's rules ~ Dirichlet(rule_prior)
        p(tree) = the product of the probabilities of its rules

    `X` has a list of tokens for each sentence. `y` is optional, and binds the parses: no span may cross one
    of its brackets (Pereira and Schabes 1992). For each sentence it has a whole or partial tree, with or
    without labels, such as "(the dog) barks"; a list of `(start, end)`; or None. The parameters not listed
    here are those of `LDA`.

    Parameters
    ----------
    n_components : int, default=24
        The number of symbols. Each may become any two symbols, or any word. Time grows with its cube.
    grammar : str, default=None
        Rules in NLTK's notation, to use instead. Training starts from their probabilities.
    inference : {"em", "variational", "uncollapsed"}, default="em"
        Inside-outside with the prior added to the counts (Lari and Young 1990); mean field; or an exact
        Gibbs sampler (Johnson et al. 2007).
    rule_prior : float or "auto", default="auto"
        "auto" is 0.0001 for EM, where it may be 0, and otherwise 0.1.
    min_count : int, default=2
        Without a `grammar`, rarer words are learnt as one, "<unk>", which also stands for unseen words.
    n_trials : int, default=8
        Without a `grammar`, so many random ones compete in short runs on a sample, and training starts from
        the best.
    max_length : int, default=200
        A longer sentence is left out of training, and gets a flat tree. It may be up to 1,000.

    Attributes
    ----------
    symbols_ : list of str
    vocabulary_ : dict
    n_rules_, n_iter_, converged_, history_
    """

    n_components: int = 24
    _: KW_ONLY
    grammar: str | None = None
    inference: str = "em"
    rule_prior: float | str = "auto"
    min_count: int = 2
    tol: float = 1e-5
    n_trials: int = 8
    n_init: int = 1
    n_blocks: int | str = "auto"
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "PCFG", PCFGSetup

    @classmethod
    def from_string(cls, grammar: object, **params: Any) -> Self:
        """A model that parses by a grammar in NLTK's notation, without training. `fit` would start from
        it."""
        model = cls(grammar=as_text(grammar), **params)
        model._check_params()
        setup = model._setup(*read_grammar(as_text(grammar)), 0, "")
        assert setup.start is not None
        state = {"rule_counts": START_WEIGHT * setup.start, "rule_scales": np.ones(1)}
        history = {"iteration": np.ones(1, np.int64), "objective": np.zeros(1)}
        chain = Chain(0, 1, state=state, estimates={"rule": setup.start}, history=history)
        model._show(Fit(setup, Run(replace(model._plan(setup), n_init=1), chain, None, 0), chain))
        return model

    def to_string(self, min_probability: float = 0.0) -> str:
        """The grammar in NLTK's notation, for `from_string` or `nltk.PCFG.fromstring`. Rules below
        `min_probability` are left out, and the others then share their probability."""
        self._check_fitted()
        least = check_number("min_probability", min_probability, 0, 1)
        return write_grammar(self._fit.setup.rules, self._fit.shown.estimates["rule"], least)

    def fit_predict(self, X: object, y: object = None) -> list[str]:
        """Fits the grammar, and parses the same sentences within the brackets of `y`."""
        X, y = (list(given) if isinstance(given, Iterator) else given for given in (X, y))
        return self.fit(X, y).predict(X, y)

    @in_chunks
    def predict(self, X: object, y: object = None, *, decoding: str = "auto") -> list[str]:
        """A bracketed string for each sentence, within any brackets of `y`.

        "viterbi" gives the most probable tree. "marginal" gives the binary tree with the most brackets that
        are expected to be right, each under its likeliest symbol; the grammar need not be able to derive it.
        "auto" is "viterbi" for a written grammar, and "marginal" for an induced one.
        """
        read, rules = self._read_new(X), self._fit.setup.rules
        if check_choice("decoding", decoding, ("auto", "viterbi", "marginal")) == "auto":
            decoding = "marginal" if self._fit.setup.start is None else "viterbi"
        with Workers(self.n_jobs) as workers:
            chart = self._chart(sentences := self._sentences(rules, read, y), workers)
            if decoding == "viterbi":
                trees = _with_symbols(chart.trees(), rules)
            else:
                trees = _likeliest_brackets(chart, sentences, rules, workers)
        self._warn_of_unparsed(read, trees.log_weights == -np.inf, "gets a flat tree")
        return write_trees(trees, read, rules)

    @in_chunks
    def transform(self, X: object, y: object = None) -> list[Floats]:
        """For each sentence of n words, n + 1 rows and columns: at [start, end], the probability that
        `words[start:end]` is a constituent."""
        read = self._read_new(X)
        with Workers(self.n_jobs) as workers:
            spans, _, log_weights = self._chart(
                self._sentences(self._fit.setup.rules, read, y), workers
            ).posteriors()
        self._warn_of_unparsed(read, log_weights == -np.inf, "gets a table of zeros")
        return as_squares(np.minimum(spans, 1), read, self.max_length, 1)

    @in_chunks
    def score_samples(self, X: object, y: object = None) -> Floats:
        """Each sentence's log-probability, summed over its trees that cross no bracket of `y`."""
        read = self._read_new(X)
        with Workers(self.n_jobs) as workers:
            log_weights = self._chart(self._sentences(self._fit.setup.rules, read, y), workers).log_weights()
        self._warn_of_unparsed(read, log_weights == -np.inf, "scores -inf")
        return log_weights

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The sum of `score_samples`, which is -inf if a sentence has no parse."""
        return weighted_sum(self.score_samples(X, y), sample_weight)

    def sample_trees(self, X: object, y: object = None, *, random_state: Any = None) -> list[str]:
        """An exact draw of each sentence's tree, given the fitted probabilities."""
        read, rules = self._read_new(X), self._fit.setup.rules
        with Workers(self.n_jobs) as workers:
            trees = self._chart(self._sentences(rules, read, y), workers).trees(
                read_seed(random_state) % 2**64
            )
        self._warn_of_unparsed(read, trees.log_weights == -np.inf, "gets a flat tree")
        return write_trees(_with_symbols(trees, rules), read, rules)

    def sample_posterior(
        self, X: object, n_samples: int, thin: int = 1, *, y: object = None
    ) -> Iterator[list[str]]:
        """Further draws of all training sentences' trees, with the probabilities summed out. It needs a
        model of inference="uncollapsed", and the `X` and `y` that it was fitted on."""
        X = list(X) if isinstance(X, Iterator) else X
        job, states = self._sample_more(X, n_samples, thin, brackets=y)
        problem = PCFGProblem(job.setup, job.data, job.workers)
        read = read_sentences(X)
        chain = self._fit.shown

        def draws() -> Iterator[list[str]]:
            """Each is the chain's next sweep, of which the state keeps only the counts."""
            for number, state in enumerate(states, 1):
                step = job.schedule.step(chain.restart, chain.iteration + number * thin + 1)
                weights = np.empty(len(job.setup.rules))
                updates.draw(problem.tables["rule"], state["rule_counts"], np.ones(1), weights, step, "rule")
                trees = problem.chart(weights).trees(problem.path_key(step))
                yield write_trees(_with_symbols(trees, job.setup.rules), read, job.setup.rules)

        return draws()

    def _earlier(self) -> Self | None:
        """A model from `from_string` has no run to go on with."""
        earlier = super()._earlier()
        return earlier if earlier and earlier._fit.setup.n_tokens else None

    def _saved_params(self) -> dict[str, Any]:
        return super()._saved_params() | {"grammar": None if self.grammar is None else as_text(self.grammar)}

    def _read_again(self, X: object, workers: Workers, brackets: object) -> tuple[PCFGSetup, Sentences]:
        return self._read_training(X, brackets, workers)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[PCFGSetup, Sentences]:
        read = self._read_some(X)
        rules, start = self._rules_for(read, workers)
        sentences, digest = self._sentences(rules, read, y), hashlib.sha256()
        digest.update(Corpus(sentences.words, sentences.offsets, len(rules.words)).fingerprint().encode())
        if sentences.brackets is not None and sentences.bracket_offsets is not None:
            digest.update(
                sentences.brackets.astype("<i4").tobytes() + sentences.bracket_offsets.astype("<i8").tobytes()
            )
        setup = self._setup(rules, start, len(read.ids), digest.hexdigest())
        if setup.inference.is_sampler and rules.layout.has_loop:
            raise ValueError(
                "The grammar's unary rules lead from a symbol back to itself, so the sampler's trees could "
                "grow without end. Take one of those rules out, or use inference='em'."
            )
        has_none = np.zeros(len(sentences), bool)
        if start is not None or y is not None:
            weights = rules.with_hidden(rules.normalized(np.ones(len(rules))))
            has_none = Chart(rules.layout, weights, sentences, workers).log_weights() == -np.inf
            if (has_none | (np.diff(read.offsets) == 0)).all():
                unknown = sorted(set(map(str, read.symbols)) - set(rules.words))[
                    : 5 * (UNKNOWN not in rules.words)
                ]
                raise ValueError(
                    "The grammar can parse no sentence of X."
                    + f" It lacks words such as {unknown}." * bool(unknown)
                )
        self._warn_of_unparsed(read, has_none, "is left out of training")
        return setup, sentences

    def _rules_for(self, read: Sequences, workers: Workers) -> tuple[Rules, Floats | None]:
        if self.grammar is not None:
            return read_grammar(as_text(self.grammar))
        n_symbols = check_integer("n_components", self.n_components, 1, MOST_SYMBOLS)
        is_frequent = read.symbol_counts() >= check_integer("min_count", self.min_count, 1)
        words = sorted(
            {
                UNKNOWN,
                *(str(word) for word, is_kept in zip(read.symbols, is_frequent, strict=True) if is_kept),
            }
        )
        n_rules, longest = n_symbols * (n_symbols**2 + len(words)), np.diff(read.offsets).max()
        n_copies = (
            18 + count_blocks(read.offsets, self.max_length) + check_integer("n_trials", self.n_trials, 1)
        )
        memory = 8.0 * n_copies * n_rules + 40 * len(read.offsets)
        memory += workers.n_threads * chart_bytes(n_symbols, min(longest, self.max_length))
        job = f"A grammar of {n_symbols:,} symbols and {len(words):,} words"
        self._check_needs(
            Needs(memory, 8 * len(read.ids), 40 * n_rules), scratch_of(read.ids), job, "Lower n_components."
        )
        return Rules.complete(n_symbols, words), None

    def _setup(self, rules: Rules, start: Floats | None, n_tokens: int, fingerprint: str) -> PCFGSetup:
        method = self._inference_name()
        given = USUAL_PRIORS[method] if is_auto(self.rule_prior) else self.rule_prior
        prior = float(read_prior("rule_prior", given, (), "one number", self._inference().is_point_estimate))
        return PCFGSetup(
            method,
            rules,
            start,
            prior,
            check_integer("n_trials", self.n_trials, 1, MOST_TRIALS),
            self._max_length(),
            n_tokens,
            fingerprint,
        )

    def _plan(self, setup: PCFGSetup) -> Schedule:
        return self._schedule(
            setup, auto_blocks=auto_parts(max(setup.n_tokens, 1), len(setup.rules.words)), auto_thin=1
        )

    def _sentences(self, rules: Rules, read: Sequences, y: object) -> Sentences:
        brackets = (None, None) if y is None else read_brackets(y, np.diff(read.offsets))
        return Sentences(numbered(read, rules.words), read.offsets, self._max_length(), *brackets)

    def _chart(self, sentences: Sentences, workers: Workers) -> Chart:
        return PCFGProblem(self._fit.setup, sentences, workers).chart(self._fit.shown.estimates["rule"])


def _with_symbols(trees: Trees, rules: Rules) -> Trees:
    """With each node's symbol in place of its rule."""
    trees.nodes[:, 0] = rules.binary[trees.nodes[:, 0], 0]
    return trees


def _likeliest_brackets(chart: Chart, sentences: Sentences, rules: Rules, workers: Workers) -> Trees:
    """Where rules are longer than two, trees differ in their number of brackets, and only those that are more
    likely right than wrong are kept."""
    spans, labels, log_weights = chart.posteriors()
    least = 0.5 * (len(rules.binary) > len(rules))
    nodes, offsets, _ = best_bracketings(sentences, np.maximum(spans - least, 0), workers)
    owners = np.repeat(np.arange(len(sentences)), np.diff(offsets))
    cells = (
        sentences.square_offsets[owners]
        + nodes[:, 1] * (np.diff(sentences.offsets)[owners] + 1)
        + nodes[:, 2]
    )
    nodes[:, 0] = np.where(
        (spans[cells] >= least) & (log_weights[owners] > -np.inf), labels[cells], len(rules.symbols)
    )
    return Trees(nodes, offsets, log_weights)
