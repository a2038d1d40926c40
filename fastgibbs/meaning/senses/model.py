"""Induces a word's senses."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp, softmax

from fastgibbs._checks import check_integer, check_number, check_stored, is_auto
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod, ItemModel, reusable
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, SMALLEST_PRIOR, Floats
from fastgibbs._inference.dirichlet_process import check_concentration
from fastgibbs._kernels import senses as kernel
from fastgibbs._training.run import Arrays, Chain, average
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.grammar._shared.base import check_words
from fastgibbs.meaning.senses.contexts import ANYWHERE, Uses, numbered, recurring

MOST_SENSES, MOST_INFERRED, FIRST_INFERRED = 1000, 40, 20
FINITE_PRIOR = 50.0  # for each sense's share, where their number is given
LEAST_SHARE = 0.005  # of an inferred sense that is shown


class SenseSampler(ArrayMethod):
    def __init__(self, job: Job["SenseSetup", Corpus]) -> None:
        self._setup, self._uses, self._n_slots = job.setup, job.data, job.setup.n_slots

    def init(self, step: Step) -> Arrays:
        senses = np.random.default_rng(step.key("start")).integers(
            self._setup.n_senses or FIRST_INFERRED, size=self._setup.n_uses, dtype=np.int32
        )
        return {"assignments": senses}

    def step(self, state: Arrays, step: Step) -> None:
        uses, setup, senses = self._uses, self._setup, state["assignments"]
        concentration = FINITE_PRIOR if setup.n_senses else setup.concentration
        kernel.sweep(
            uses.words, uses.offsets, senses, self._counts(senses), setup.prior, concentration,
            bool(setup.n_senses), step.key("senses"),
        )  # fmt: skip

    def objective(self, state: Arrays) -> dict[str, float]:
        """log p(features, senses), but for a constant."""
        counts = self._counts(state["assignments"])
        setup = self._setup
        sizes = np.bincount(state["assignments"])
        total, sizes = float(setup.prior) * max(len(counts), 1), sizes[sizes > 0]
        of_features = (gammaln(counts[counts > 0] + float(setup.prior)) - gammaln(setup.prior)).sum() - (
            gammaln(counts.sum(axis=0) + total) - gammaln(total)
        ).sum()
        of_sizes = (
            gammaln(sizes + FINITE_PRIOR) - gammaln(FINITE_PRIOR)
            if setup.n_senses
            else gammaln(sizes) + np.log(setup.concentration)
        )
        return {"objective": float(of_features + of_sizes.sum()), "senses": float(len(sizes))}

    def estimate(self, state: Arrays, means: Arrays, weight: float) -> None:
        average(means, "counts", self._counts(state["assignments"]), weight)
        average(means, "shares", np.eye(self._n_slots)[state["assignments"]], weight)

    def _counts(self, senses: NDArray[np.int32]) -> NDArray[np.int32]:
        cells = self._uses.words.astype(np.int64) * self._n_slots + np.repeat(senses, self._uses.lengths)
        return (
            np.bincount(cells, minlength=self._uses.n_words * self._n_slots)
            .astype(np.int32)
            .reshape(-1, self._n_slots)
        )


@dataclass(frozen=True, eq=False)
class SenseSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "collapsed": Inference.named(
            "collapsed", SenseSampler, max_iter=400, prior_update="fixed", prior_updates=("fixed",)
        )
    }

    n_senses: int  # 0 if it is inferred
    prior: float
    concentration: float
    window: int
    features: list[str]
    n_uses: int
    fingerprint: str

    def __post_init__(self) -> None:
        check_integer("n_components", self.n_senses, 0, MOST_SENSES)
        check_number("feature_prior", self.prior, SMALLEST_PRIOR, LARGEST_PRIOR)
        check_concentration("concentration", self.concentration)
        check_integer("window", self.window, 1)
        check_integer("The number of uses", self.n_uses, 1)
        check_words(self.features, "features")

    @property
    def n_slots(self) -> int:
        return self.n_senses or MOST_INFERRED

    def identity(self) -> Identity:
        return Identity(
            {"uses": self.n_uses, "features": len(self.features)}, (self.fingerprint, self.features)
        )

    def fixed_params(self) -> dict[str, object]:
        return {"n_components": self.n_senses or "auto", "window": self.window}

    def kept_params(self) -> dict[str, object]:
        return {"feature_prior": self.prior, "concentration": self.concentration}

    def check_chain(self, chain: Chain) -> None:
        check_stored("the senses", chain.state["assignments"], np.int32, (self.n_uses,), 0, self.n_slots - 1)
        check_stored(
            "the counts", chain.estimates["counts"], np.float64, (len(self.features), self.n_slots), 0, 2**32
        )
        if (
            not check_stored(
                "the shares", chain.estimates["shares"], np.float64, (self.n_uses, self.n_slots), 0, 1 + 1e-9
            )
            .any(axis=1)
            .all()
        ):
            raise ValueError("each use must have a sense.")

    def attributes(self, chain: Chain) -> dict[str, object]:
        sizes = chain.estimates["shares"].sum(axis=0)
        shown = np.argsort(-sizes, kind="stable")[
            : self.n_senses or (sizes >= LEAST_SHARE * sizes.sum()).sum()
        ]
        counts = chain.estimates["counts"].T[shown] + self.prior
        weights = sizes[shown] + FINITE_PRIOR * bool(self.n_senses)
        shares = chain.estimates["shares"][:, shown] + 1e-12 * weights / weights.sum()
        tables = {"weights_": weights, "sense_feature_": counts, "use_sense_": shares}
        return {"n_components_": len(shown), "features_": list(self.features)} | {
            name: own / own.sum(axis=-1, keepdims=True) for name, own in tables.items()
        }


@dataclass(eq=False, repr=False)
class WordSenses(ItemModel[SenseSetup, Corpus]):
    """Sorts the uses of one word into senses, by an exact sampler (after Brody and Lapata 2009).

        the senses' shares ~ Dirichlet, or DirichletProcess(concentration)
        a use's features ~ its sense's distribution ~ Dirichlet(feature_prior)

    `X` has `(tokens, position)` for each use. Its features are the content words within the window, those
    within five tokens once more, and the tokens at -2 to 2. Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of senses. "auto" infers it, up to 40, and shows those with 0.5% of the uses or more.
    feature_prior : float, default=0.4
        More gives fewer and broader senses.
    concentration : float, default=1.0
    window : int, default=50
        Tokens to either side.
    max_iter : int or "auto", default="auto"
        "auto" is 400 sweeps.

    Attributes
    ----------
    n_components_ : int
    weights_ : array of shape (n_components_,)
        The senses' shares, the largest first.
    use_sense_ : array of shape (n_uses, n_components_)
        The training uses' posteriors.
    sense_feature_ : array of shape (n_components_, len(features_))
    features_ : list of str
        Such as "in phone", "near phone" and "-1 phone".
    n_iter_, converged_, history_
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    feature_prior: float = 0.4
    concentration: float = 1.0
    window: int = 50
    n_init: int = 1
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "WordSenses", SenseSetup

    def fit_predict(self, X: object, y: object = None) -> NDArray[np.intp]:
        """Each training use's most frequent sense in the samples."""
        return np.asarray(self.fit(X)._fit.learnt["use_sense_"].argmax(axis=1))

    def predict(self, X: object) -> NDArray[np.intp]:
        """Each use's most probable sense."""
        return np.asarray(self._log_joints(X).argmax(axis=1))

    def transform(self, X: object) -> Floats:
        """Uses x senses: the posterior."""
        logs = self._log_joints(X)
        return np.asarray(softmax(logs, axis=1)) if len(logs) else logs

    def score_samples(self, X: object) -> Floats:
        """The log-probability of those of each use's features that the model knows, given their number."""
        logs = self._log_joints(X)
        return np.asarray(logsumexp(logs, axis=1)) if len(logs) else np.zeros(0)

    def top_words(self, n_words: int = 10) -> list[list[str]]:
        """For each sense, the context words that are both frequent in it and particular to it."""
        return [words for words, _ in self._telling_words(n_words)]

    def _telling_words(self, n_words: int) -> list[tuple[list[str], Floats]]:
        """With their probabilities in the sense."""
        self._check_fitted()
        names = self._fit.setup.features
        table, weights = (self._fit.learnt[own] for own in ("sense_feature_", "weights_"))
        places = np.array(
            [place for place, name in enumerate(names) if name.startswith(f"{ANYWHERE} ")], np.intp
        )
        gains = (table * (np.log(table / (weights @ table)) + 1e-9))[:, places]
        best = places[np.argsort(-gains, axis=1, kind="stable")[:, : check_integer("n_words", n_words, 0)]]
        return [
            ([names[place].partition(" ")[2] for place in own], table[k, own]) for k, own in enumerate(best)
        ]

    def examples(self, X: object, n_examples: int = 3) -> list[list[int]]:
        """For each sense, the places in `X` of its most typical uses: those that prefer it most, for their
        length."""
        logs, sizes = self._log_joints(X := reusable(X)), self._read_new(X).lengths
        margins = (logs - logs.mean(axis=1, keepdims=True)) / (sizes[:, None] + 10)
        ranked = (
            own[logs[own].argmax(axis=1) == sense]
            for sense, own in enumerate(np.argsort(-margins.T, kind="stable"))
        )
        return [own[: check_integer("n_examples", n_examples, 0)].tolist() for own in ranked]

    def sample_posterior(self, X: object, n_samples: int, thin: int = 1) -> Iterator[NDArray[np.int32]]:
        """Further draws of the training uses' senses, in the sampler's own numbers. `X` is the training
        data."""
        return (state["assignments"] for state in self._sample_more(X, n_samples, thin)[1])

    def _plan(self, setup: SenseSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=4)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[SenseSetup, Corpus]:
        n_senses: Any = (
            0
            if is_auto(self.n_components)
            else check_integer("n_components", self.n_components, 1, MOST_SENSES, "'auto'")
        )
        uses = Uses.read(X, check_integer("window", self.window, 1))
        corpus = numbered(features := uses.features(uses.content_words()), known := recurring(features))
        setup = SenseSetup(
            n_senses,
            self.feature_prior,
            self.concentration,
            self.window,
            known,
            len(features),
            corpus.fingerprint(),
        )
        n_cells = setup.n_slots * (len(known) + len(features))
        self._check_needs(
            Needs(40.0 * n_cells + 150 * len(corpus.words), saved=8 * n_cells),
            None,
            f"Finding the senses of {len(features):,} uses",
            "Use fewer uses or senses.",
        )
        return setup, corpus

    def _read_new(self, X: object) -> Corpus:
        self._check_fitted()
        setup = self._fit.setup
        words = {name.partition(" ")[2] for name in setup.features if name.startswith(f"{ANYWHERE} ")}
        return numbered(Uses.read(X, setup.window).features(words), setup.features)

    def _log_joints(self, X: object) -> Floats:
        uses, learnt = self._read_new(X), self._fit.learnt
        return np.asarray(
            uses.to_counts() @ np.log(learnt["sense_feature_"].T.copy()) + np.log(learnt["weights_"])
        )
