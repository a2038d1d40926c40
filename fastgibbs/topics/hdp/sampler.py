"""The hierarchical Dirichlet process, on LDA's sweep. docs/hdp.md says why it is exact."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference import dirichlet
from fastgibbs._inference.dirichlet import Floats, Scaling
from fastgibbs._inference.dirichlet_process import (
    Process,
    Sticks,
    concentration_scaling,
    sample_concentrations,
)
from fastgibbs._io import storage
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.documents import BYTES_PER_TOKEN
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, SamplerInput, SweepState, table_bytes
from fastgibbs.topics.hdp.search import find_merges, merges_now, topics_at_start

# A topic is open for a sweep if its weight is over this share of one token's.
OPEN_SHARE = 0.5


def sum_shapes(n_documents: int, n_words: int) -> dict[str, tuple[int, ...]]:
    return {"doc_topic": (n_documents, 0), "topic_word": (n_words, 0)}


@dataclass(kw_only=True)
class HDPState(SweepState):
    sticks: Sticks  # the topics' weights and ids, by slot
    doc_concentration: Floats  # (1) the document prior is this times the weights


class CollapsedHDP(CollapsedLDA):
    """Given the topics' weights it is LDA, whose document prior is those times a concentration."""

    has_doc_prior = False

    def __init__(self, process: Process, given: SamplerInput) -> None:
        """`_set_slots` builds LDA's sampler, anew whenever the tables change their width."""
        self._corpus, self._process, self._n_topics = given.corpus, process, 0
        self._given = given._replace(scalings=[Scaling.fixed(), given.scalings[1]])

    def init(self, step: Step) -> HDPState:
        process = self._process
        n_topics = max(process.n_start, min(topics_at_start(len(self._corpus.words)), process.max_components))
        self._set_slots(n_topics)
        sticks = Sticks.even(n_topics, process.concentration)
        concentration = np.array([process.group_concentration])
        return HDPState(**vars(super().init(step)), sticks=sticks, doc_concentration=concentration)

    def step(self, state: SweepState, step: Step) -> None:
        assert isinstance(state, HDPState)
        sticks, limit = state.sticks, self._process.max_components
        smallest = OPEN_SHARE / (len(self._corpus.words) + sticks.concentration[0])
        new_weights = sticks.new_weights(smallest, limit, self._schedule, step)
        if (n_slots := sticks.slots_for(len(new_weights), limit)) != self._n_topics:
            self._relabel(state, sticks.move_to(n_slots)[self._assignments(state)])
        sticks.offer(new_weights)
        state.doc_scales = state.doc_concentration * sticks.weights * (sticks.weights > smallest)
        self._sweep(state, step)
        if merges_now(self._schedule.burn_in, step.iteration):
            self._merge_copies(state)
        self._redraw(state, step)

    def tune(self, state: SweepState, step: Step) -> None:
        assert isinstance(state, HDPState)
        super().tune(state, step)
        if self._schedule.prior_update == "optimize":
            scaling = concentration_scaling(np.array([self._process.group_concentration]))
            state.doc_concentration = dirichlet.optimize_scales(
                self._restaurants(state), state.doc_concentration, scaling, self._workers
            )

    def objective(self, state: SweepState) -> dict[str, float]:
        """log p(words, topics | weights, concentrations, prior)."""
        assert isinstance(state, HDPState)
        return super().objective(state) | {
            "n_components": float(len(state.sticks.in_use)),
            "concentration": float(state.sticks.concentration[0]),
            "doc_concentration": float(state.doc_concentration[0]),
        }

    def estimate(self, state: SweepState, means: Arrays, weight: float) -> None:
        """Adds to sums of counts in place of means, as each topic has lived through its own number of
        sweeps."""
        assert isinstance(state, HDPState)
        if len(means.get("ids", ())) != self._n_topics:
            self._check_memory(self._n_topics, 2)
        state.sticks.add_to(means, sum_shapes(len(self._lengths), self._corpus.n_words))
        self._views[0].add_counts(state.views[0], self._documents, means["doc_topic"], means["topic_word"])

    def export(self, state: SweepState) -> Arrays:
        assert isinstance(state, HDPState)
        return state.sticks.export() | {
            "assignments": self._assignments(state),
            "topic_word_scales": state.views[0].scales.copy(),
            "doc_concentration": state.doc_concentration.copy(),
        }

    def restore(self, arrays: Arrays) -> HDPState:
        self._set_slots(len(arrays["ids"]))
        counted = super().restore(arrays | {"doc_topic_scales": np.ones(1)})
        concentration = arrays["doc_concentration"].copy()
        return HDPState(**vars(counted), sticks=Sticks.restore(arrays), doc_concentration=concentration)

    def _set_slots(self, n_slots: int) -> None:
        if n_slots != self._n_topics:
            self._check_memory(n_slots, 0)
            vars(self).pop("_views", None)  # which are cached, and have the old width
            super().__init__(self._given._replace(n_topics=n_slots))

    def _check_memory(self, n_slots: int, n_copies: int) -> None:
        """The fitted tables count only once they are made, as the search begins with far more slots."""
        check_memory(
            table_bytes(len(self._corpus.lengths), self._corpus.n_words, n_slots, n_copies)
            + len(self._corpus.words) * BYTES_PER_TOKEN * (not self._corpus.scratch),
            f"Growing to {n_slots:,} topics",
            "Lower max_components, or drop rare words.",
        )

    def _assignments(self, state: SweepState) -> NDArray[np.int32]:
        return storage.put(state.views[0].topics, self._views[0].positions, np.int32)

    def _relabel(self, state: HDPState, assignments: NDArray[np.integer]) -> None:
        counted = self.restore(self.export(state) | {"assignments": assignments})
        state.views, state.doc_rows = counted.views, counted.doc_rows
        state.doc_scales, state.doc_tally = counted.doc_scales, None

    def _merge_copies(self, state: HDPState) -> None:
        topics, word_prior = self._assignments(state), self._given.word_prior * state.views[0].scales
        moves = find_merges(self._corpus, topics, state.doc_concentration * state.sticks.weights, word_prior)
        if len(np.unique(moves)) < len(moves):
            state.sticks.merge(moves)
            self._relabel(state, moves[topics])

    def _redraw(self, state: HDPState, step: Step) -> None:
        """Draws the tables that the documents' restaurants open, and then all that depends on those."""
        process, sticks, cells = self._process, state.sticks, self._doc_tally(state)
        topics = cells.groups
        priors = state.doc_concentration * sticks.weights[topics]
        tables = dirichlet.draw_tables(priors, cells.counts, cells.repeats, step.key("tables"))
        samples = self._schedule.prior_update == "sample"
        if samples:
            state.doc_concentration = sample_concentrations(
                state.doc_concentration, np.array([process.group_concentration]), tables.sum(keepdims=True),
                self._lengths, step, "doc concentration",
            )  # fmt: skip
        by_topic = np.bincount(topics, tables, self._n_topics)
        sticks.redraw(by_topic, process.concentration if samples else None, step)

    def _tally_of(self, *histograms: NDArray[np.int64]) -> dirichlet.Counts:
        topics, counts, repeats, *totals = histograms
        return dirichlet.Counts(topics, np.ones(len(topics)), counts, repeats, np.ones((1, 1)), *totals)

    def _documents_log_likelihood(self, state: SweepState) -> float:
        assert isinstance(state, HDPState)
        return self._restaurants(state).log_likelihood(state.doc_concentration)

    def _restaurants(self, state: HDPState) -> dirichlet.Counts:
        """The documents' counts, under a prior whose one scale is their concentration."""
        cells = self._doc_tally(state)
        return replace(cells, groups=np.zeros_like(cells.groups), bases=state.sticks.weights[cells.groups])
