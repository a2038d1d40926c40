"""Which mentions name one entity."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from fastgibbs._checks import check_flag, check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference, Job
from fastgibbs._estimator.items import ArrayMethod, ItemModel
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels.entities import N_TYPES, Entities
from fastgibbs._training.run import Arrays, Chain, average
from fastgibbs._training.schedule import Schedule, Step
from fastgibbs._training.workers import Workers
from fastgibbs.grammar._shared.base import check_words
from fastgibbs.meaning._shared.words import places_in
from fastgibbs.meaning.coreference.agreement import TYPES
from fastgibbs.meaning.coreference.links import USUAL_WEIGHTS, Links
from fastgibbs.meaning.coreference.mentions import Mentions

TYPE_PRIOR = np.array([0.2, 0.15, 0.4, 0.25])
MISFIT = 0.05  # the weight of a mention under a type that its words rule out
SIGN_PRIOR = 30.0  # a weaker one lets a rare head follow the chance links of its own mentions
BURN_IN, N_SWEEPS = 20, 100  # for a new document


@dataclass(frozen=True)
class Documents:
    mentions: Mentions
    links: Links
    chances: Floats  # (candidates) their prior
    fits: Floats  # (mentions, types) the log weight of what its words allow
    signs: NDArray[np.int32]  # (mentions, 2) among the model's, or -1

    @classmethod
    def of(cls, mentions: Mentions, links: Links, setup: "CoreferenceSetup") -> Self:
        is_ruled_out = mentions.column("types")[:, None] >> np.arange(N_TYPES) & 1 == 0
        chances = links.chances(setup.weights) * np.where(
            links.owners == links.candidates, setup.concentration, 1
        )
        signs = places_in(setup.signs * setup.use_types, chain.from_iterable(mentions.signs())).reshape(-1, 2)
        return cls(mentions, links, chances, np.log(MISFIT) * is_ruled_out * setup.use_types, signs)

    def evidence(self, table: Floats) -> Floats:
        """Mentions x types, given the signs x types of log-probabilities."""
        return np.asarray(self.fits + np.vstack([table, np.zeros(N_TYPES)])[self.signs].sum(axis=1))

    def kernel(self, table: Floats) -> Entities:
        return Entities(
            self.links.starts, self.links.candidates, self.chances, self.evidence(table), TYPE_PRIOR
        )


def entities_of(links: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each mention's entity, by its first mention."""
    while not np.array_equal(further := links[links], links):
        links = further
    return links


def log_table(weights: Floats, signs: list[str]) -> Floats:
    """Heads are one distribution for each type, and endings another."""
    is_head = np.array([sign.startswith("head ") for sign in signs], bool)[:, None]
    return np.asarray(
        np.log(weights / np.where(is_head, (weights * is_head).sum(axis=0), (weights * ~is_head).sum(axis=0)))
    )


class EntitySampler(ArrayMethod):
    """Its state has how far back each mention's antecedent is, and each mention's entity's type."""

    def __init__(self, job: Job["CoreferenceSetup", Documents]) -> None:
        self._signs = job.setup.signs
        self._documents = job.data
        self._places = np.arange(job.setup.n_mentions, dtype=np.int32)

    def init(self, step: Step) -> Arrays:
        state, table = {"assignments": np.zeros_like(self._places)}, np.zeros((len(self._signs), N_TYPES))
        self._sample(state, table, step)
        return state

    def step(self, state: Arrays, step: Step) -> None:
        drawn = np.random.default_rng(step.key("signs")).gamma(self._counts(state) + SIGN_PRIOR)
        self._sample(state, log_table(drawn, self._signs), step)

    def objective(self, state: Arrays) -> dict[str, float]:
        """The log weight of the links, under the table that the state implies."""
        links, documents = self._places - state["assignments"], self._documents
        logs = self._by_entity(links, log_table(self._counts(state) + SIGN_PRIOR, self._signs))[
            links == self._places
        ]
        of_links = np.log(
            documents.chances[documents.links.candidates == links[documents.links.owners]]
        ).sum()
        return {"objective": float(of_links + logsumexp(logs, axis=1).sum()), "entities": float(len(logs))}

    def estimate(self, state: Arrays, means: Arrays, weight: float) -> None:
        average(means, "counts", self._counts(state), weight)

    def restore(self, arrays: Arrays) -> Arrays:
        if (self._places - arrays["assignments"] < self._documents.mentions.firsts).any():
            raise ValueError("The model's links do not fit these documents.")
        return super().restore(arrays)

    def _sample(self, state: Arrays, table: Floats, step: Step) -> None:
        self._documents.kernel(table).sweep(
            links := self._places - state["assignments"], 0, len(links), step.key("links"), 1
        )
        sums = softmax(self._by_entity(links, table), axis=1).cumsum(axis=1)[:, :-1]
        types = (sums < np.random.default_rng(step.key("types")).random((len(links), 1))).sum(axis=1)
        state.update(assignments=self._places - links, types=types[entities_of(links)].astype(np.int32))

    def _by_entity(self, links: NDArray[np.int32], table: Floats) -> Floats:
        """At each entity's first mention, its log weight under each type."""
        entities = entities_of(links)
        return np.asarray(
            np.column_stack(
                [np.bincount(entities, own, len(links)) for own in self._documents.evidence(table).T]
            )
            + np.log(TYPE_PRIOR)
        )

    def _counts(self, state: Arrays) -> Floats:
        cells = ((self._documents.signs + 1) * N_TYPES + state["types"][:, None]).ravel()
        return (
            np.bincount(cells, minlength=(len(self._signs) + 1) * N_TYPES)
            .reshape(-1, N_TYPES)[1:]
            .astype(np.float64)
        )


@dataclass(frozen=True, eq=False)
class CoreferenceSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {
        "uncollapsed": Inference.named(
            "uncollapsed",
            EntitySampler,
            max_iter=100,
            level=None,
            prior_update="fixed",
            prior_updates=("fixed",),
            distributes="never",
        )
    }
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {"fingerprint": ("assignments", "types")}

    concentration: float
    use_types: bool
    weights: Floats
    signs: list[str]
    n_mentions: int
    fingerprint: str

    def __post_init__(self) -> None:
        check_number("concentration", self.concentration, 1e-3, 1e3)
        check_flag("use_types", self.use_types)
        check_stored("the weights", self.weights, np.float64, USUAL_WEIGHTS.shape, -1e3, 1e3)
        check_words(self.signs, "signs")
        check_integer("The number of mentions", self.n_mentions, 1)

    def identity(self) -> Identity:
        return Identity({"mentions": self.n_mentions}, (self.fingerprint, self.signs))

    def kept_params(self) -> dict[str, object]:
        return {"concentration": self.concentration, "use_types": self.use_types}

    def check_chain(self, chain: Chain) -> None:
        for name, n_values in (("assignments", self.n_mentions), ("types", N_TYPES)):
            check_stored(f"the {name}", chain.state[name], np.int32, (self.n_mentions,), 0, n_values - 1)
        check_stored(
            "the counts", chain.estimates["counts"], np.float64, (len(self.signs), N_TYPES), 0, 2**32
        )

    def attributes(self, chain: Chain) -> dict[str, object]:
        counts = zip(self.signs, chain.estimates["counts"], strict=True)
        return {
            "head_types_": {
                sign[5:]: TYPES[own.argmax()]
                for sign, own in counts
                if sign.startswith("head ") and own.any()
            }
        }


@dataclass(eq=False, repr=False, kw_only=True)
class Coreference(ItemModel[CoreferenceSetup, Documents]):
    """Sorts a document's mentions into entities, by an exact sampler (after Haghighi and Klein 2007).

        a mention starts a new entity, or follows an earlier mention, as in a Dirichlet process; but the
        earlier one
            weighs by its salience and by how well its words match (Blei and Frazier 2011)
        an entity is masculine, feminine, neuter or plural, and its pronouns agree with that
        its heads, and their last letters ~ its type's distributions ~ Dirichlet

    `X` has a dict for each document. Its "sentences" are lists of tokens. Each of its "mentions" has a
    "sentence", a "start", an "end" and a "head", which count from 0 in that sentence; a "kind", which is
    "name", "noun" or "pronoun"; and maybe its head's "features" from Universal Dependencies. `fit` learns the
    heads' types from the text. `y` may have some documents' true entities, which adjust the links' weights.
    Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    concentration : float, default=1.5
        A factor on each mention's weight for a new entity.
    use_types : bool, default=True
        False links each mention by itself, without the entities' types.
    max_iter : int or "auto", default="auto"
        "auto" is 100 sweeps.

    Attributes
    ----------
    head_types_ : dict
        Each head's most frequent type.
    n_iter_, converged_, history_
    """

    concentration: float = 1.5
    use_types: bool = True
    burn_in: int | str = "auto"
    thin: int | str = "auto"

    _name_in_file, _setup_type = "Coreference", CoreferenceSetup

    def predict(self, X: object) -> list[list[int]]:
        """For each document, its mentions' entities, which count from 0 in the order of the text."""
        documents, kernel, posteriors = self._posteriors(X)
        return _numbered(documents.mentions, kernel.decode(posteriors))

    def transform(self, X: object) -> list["csr_array[np.float64]"]:
        """For each document, a sparse mentions x mentions: the posterior of each one's antecedent. On the
        diagonal is that of its being an entity's first."""
        documents, _, posteriors = self._posteriors(X)
        links, places, tables = documents.links, documents.mentions.column("place"), []
        for first, last in pairwise(documents.mentions.offsets.tolist()):
            own = slice(links.starts[first], links.starts[last])
            tables.append(
                csr_array(
                    (posteriors[own], (places[links.owners[own]], places[links.candidates[own]])),
                    (last - first,) * 2,
                )
            )
        return tables

    def score_samples(self, X: object) -> Floats:
        """For each document, the sum over its mentions of the log-probability of the decision that `predict`
        makes."""
        documents, kernel, posteriors = self._posteriors(X)
        links, entities, offsets = documents.links, kernel.decode(posteriors), documents.mentions.offsets
        is_chosen = (entities[links.candidates] == entities[links.owners]) & (
            (links.candidates == links.owners) == (entities[links.owners] == links.owners)
        )
        logs = np.log(np.bincount(links.owners, posteriors * is_chosen).clip(max=1))
        return np.array([logs[first:last].sum() for first, last in pairwise(offsets.tolist())], np.float64)

    def sample_posterior(self, X: object, n_samples: int, thin: int = 1) -> Iterator[list[list[int]]]:
        """Further draws of the training mentions' entities. `X` is the training data."""
        job, states = self._sample_more(X, n_samples, thin)
        places = np.arange(job.setup.n_mentions, dtype=np.int32)
        return (_numbered(job.data.mentions, entities_of(places - state["assignments"])) for state in states)

    def _plan(self, setup: CoreferenceSetup) -> Schedule:
        return self._schedule(setup, auto_blocks=1, auto_thin=1)

    def _read_training(self, X: object, y: object, workers: Workers) -> tuple[CoreferenceSetup, Documents]:
        if not (mentions := Mentions.read(X)).rows:
            raise ValueError(
                f"X has no mention to learn from, in its {len(mentions.offsets) - 1:,} documents."
            )
        links = Links.of(mentions)
        weights = (
            links.learn_weights(mentions.read_entities(y), USUAL_WEIGHTS) if y is not None else USUAL_WEIGHTS
        )
        setup = CoreferenceSetup(
            self.concentration,
            self.use_types,
            weights,
            mentions.recurring_signs(),
            len(mentions.rows),
            _digest(mentions.rows).hex(),
        )
        return setup, Documents.of(mentions, links, setup)

    def _read_again(self, X: Any, workers: Workers) -> tuple[CoreferenceSetup, Documents]:
        setup, documents = self._read_training(X, None, workers)
        return setup, Documents.of(documents.mentions, documents.links, self._fit.setup)

    def _posteriors(self, X: object) -> tuple[Documents, Entities, Floats]:
        """Of the candidates. Each document has a chain of its own, whose draws depend on its mentions
        alone."""
        self._check_fitted()
        mentions, setup = Mentions.read(X), self._fit.setup
        documents = Documents.of(mentions, Links.of(mentions), setup)
        table = log_table(self._fit.shown.estimates["counts"] + SIGN_PRIOR, setup.signs)
        links, sums = np.arange(len(mentions.rows), dtype=np.int32), np.zeros(len(documents.chances))

        def sample(first: int, last: int) -> Entities:
            kernel = documents.kernel(table)
            for start, end in pairwise(mentions.offsets[first : last + 1].tolist()):
                key = int.from_bytes(_digest([row[1:] for row in mentions.rows[start:end]])[:7], "little")
                kernel.sweep(links, start, end, key, BURN_IN)
                kernel.sweep(
                    links, start, end, key + 1, N_SWEEPS * (start < end), sums if start < end else None
                )
            return kernel

        with Workers(self.n_jobs) as workers:
            return documents, workers.split(sample, len(mentions.offsets) - 1)[0], sums / N_SWEEPS


def _digest(rows: list[Any]) -> bytes:
    return hashlib.sha256(
        ascii([[int(own) if isinstance(own, int) else own for own in row] for row in rows]).encode()
    ).digest()


def _numbered(mentions: Mentions, entities: NDArray[np.int32]) -> list[list[int]]:
    ranks = (entities == np.arange(len(entities))).cumsum()
    return [own.tolist() for own in mentions.in_given_order(ranks[entities] - ranks[mentions.firsts])]
