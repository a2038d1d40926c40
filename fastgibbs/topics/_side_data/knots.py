"""What the models whose topics differ from document to document share, once they are fitted.
_collapsed/layers.py has their sampler."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from fastgibbs._checks import check_integer, check_number, check_stored
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats, Scaling
from fastgibbs._training.run import Arrays, Chain
from fastgibbs.topics._collapsed.layers import LATER, NOWHERE, Places
from fastgibbs.topics._collapsed.sampler import EXPECTED_WORD_PRIOR, table_bytes
from fastgibbs.topics._shared import topic_table
from fastgibbs.topics._shared.base import TopicModel
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.ranking import Panel, as_cells, best_places
from fastgibbs.topics._shared.setup import TopicSetup, check_probabilities
from fastgibbs.topics._shared.wording import VaryingWording

MOST_KNOTS = 200

# A panel shows this many words for each of this many knots at most.
N_PANEL_WORDS, N_PANEL_KNOTS = 7, 12
FEWEST_PANEL_TOKENS = 400  # of a topic at a knot; with fewer, its words there are mostly chance


@dataclass(frozen=True, eq=False)
class LocalWording(VaryingWording):
    """`word_topics` serves the documents that are nowhere."""

    shared: Floats  # (words, topics)
    local: Floats  # (knots, words, topics)
    places: Places

    @classmethod
    def of(cls, model: TopicModel[Any], places: Places) -> Self:
        model._topics()  # which notices a change to components_
        if model._is_set("topic_word_"):
            raise ValueError(
                "topic_word_ has been set, and says nothing of how topics differ from document to document. "
                "Leave out the side data, or bring the learnt table back with del model.topic_word_."
            )
        return cls.of_estimates(model._fit.shown.estimates, places)

    @classmethod
    def of_estimates(cls, means: Arrays, places: Places) -> Self:
        return cls(means["topic_word"], means["shared_words"], means["local_words"], places)

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, places=self.places[rows])

    def rows_of(self, documents: NDArray[np.intp], words: NDArray[np.integer]) -> Floats:
        """Entries x topics: each word's probabilities, in its document's topics."""
        knots, fractions = self.places.knots[documents], self.places.fractions[documents, None].astype(float)
        table: Floats = self.shared[words] + (1 - fractions) * self.local[knots, words]
        table += fractions * self.local[np.minimum(knots + 1, len(self.local) - 1), words]
        table[knots == NOWHERE] = self.word_topics[words[knots == NOWHERE]]
        return table

    def topics_of(self, document: int) -> Floats:
        """Topics x words."""
        words = np.arange(len(self.shared))
        return self.rows_of(np.full(len(words), document), words).T


def local_needs(needs: Needs, work: Workload, n_knots: int) -> Needs:
    """Adds the tables of the knots, of which one more may be for documents that are nowhere."""
    n_rows, n_tokens = (n_knots + 2) * work.documents.columns.count, work.documents.n_tokens
    in_memory = 0.62 * table_bytes(0, n_rows, work.n_topics, work.n_copies) + 24 * n_rows + 10 * n_tokens
    return plus(needs, in_memory, saved=8 * n_rows * work.n_topics + 5 * n_tokens)


def local_scalings(setup: TopicSetup, usual: list[Scaling]) -> list[Scaling]:
    """The local layers' prior is learnt apart from the shared one's."""
    return usual if usual[1].is_fixed else [usual[0], Scaling.of(setup.word_prior, EXPECTED_WORD_PRIOR, 2)]


def check_local(setup: TopicSetup, chain: Chain, n_knots: int) -> None:
    means, shape = chain.estimates, (setup.columns.count, setup.n_topics)
    n_kept = check_integer("The number of knots", len(means["local_words"]), n_knots, n_knots + 1)
    check_stored("the tokens' layers", chain.state["layers"], np.int32, (setup.n_tokens,), 0, LATER)
    check_probabilities("the shared words", means["shared_words"], *shape)
    check_probabilities("the local words", means["local_words"], n_kept, *shape)
    check_probabilities("the knots' shares", means["knot_shares"], n_kept, setup.n_topics)


def local_shares(chain: Chain) -> Floats:
    """Each topic's chance of a local word."""
    shares: Floats = chain.estimates["local_words"][0].sum(axis=0)
    return shares


def topics_at(model: TopicModel[Any], place: Places) -> Floats:
    return model._merger().mean(LocalWording.of(model, place).topics_of(0))


def top_words_at(
    model: TopicModel[Any], place: Places, n_words: int, names: Collection[object] | None, relevance: float
) -> list[list[Any]]:
    """As `top_words` ranks, but against each topic's own mean in place of the corpus."""
    usual = np.maximum(model._shown_topics(), 1e-300) ** (1 - check_number("relevance", relevance, 0, 1))
    scores = topics_at(model, place) * topic_table.known_words(model) / usual
    ranked: list[list[Any]] = model._fit.setup.columns.top_words(scores, n_words, names)
    return ranked


def wording_panel(model: TopicModel[Any], title: str, note: str, knot_names: list[str]) -> list[Panel]:
    """For each topic, the words that mark some knots out. There is none once the user has set the topics."""
    if model._is_set("topic_word_"):
        return []
    n_knots, words = len(knot_names), model._word_names() or range(model._fit.setup.columns.count)
    knots = np.unique(np.linspace(0, n_knots - 1, N_PANEL_KNOTS).round())
    means = model._fit.shown.estimates
    tokens = model._merger().sum(means["knot_shares"] * means["topic_sizes"])
    is_used = tokens >= np.minimum(FEWEST_PANEL_TOKENS, tokens.mean(axis=0) / 4)
    rows: list[list[tuple[Any, Any]]] = [[] for _ in model.topic_names_]
    usual = np.maximum(model._shown_topics(), 1e-300)
    for knot in knots:
        own = topics_at(model, Places.between(knot[None], np.arange(n_knots, dtype=float)))
        # Each word's part of the divergence from the topic's mean: it must be both common here and commoner.
        scores = scipy.special.rel_entr(own, usual)
        for topic in np.flatnonzero(is_used[int(knot)]):
            listed = " ".join(str(words[word]) for word in best_places(scores[topic], N_PANEL_WORDS))
            rows[topic].append((knot_names[int(knot)], listed))
    cells = as_cells([[f"{name}: {listed}" for name, listed in row] for row in rows])
    return [Panel(title, note, "words", rows, "wording", cells)]
