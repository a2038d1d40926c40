"""What an HMM's first fit fixes about its data and priors, and how a chain reads as fitted attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fastgibbs._checks import check_choice, check_flag, check_integer, check_number, check_stored
from fastgibbs._estimator.inference import Inference
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.parted_passes import auto_parts
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Arrays, Chain, Run, shallow_dict
from fastgibbs.data.alphabet import Alphabet
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.labels import UNKNOWN, Labels
from fastgibbs.data.sequences import Observations
from fastgibbs.sequences._shared.problem import TABLES, Pair, read_priors
from fastgibbs.sequences._shared.tags import Tags
from fastgibbs.sequences._shared.unseen import Reserve, UnseenRule


@dataclass(frozen=True)
class HMMInference(Inference):
    """One way to fit an HMM."""

    has_word_classes: bool = False  # it gives all tokens of a word one state
    decoding: str = "marginal"  # how `fit_predict` tags
    # The words for each state that init="auto" needs to start from word classes. Those are a good start for
    # text, but not for a small alphabet whose symbols all states share.
    words_for_each_class: int = 10
    has_trials: bool = False  # whether init="auto" may take the best of many short runs of EM
    # About the most that training holds at once, for a token and for a cell of the emissions. A cell of the
    # transitions takes twice as much. tests/estimator/test_memory_estimates.py measures these.
    bytes_per_token: int = 56
    bytes_per_cell: int = 72


@dataclass(frozen=True)
class HMMOptions:
    """The parameters that say how to train, besides the schedule's. Every HMM's file has all of them."""

    inference: str
    order: int = 1
    features: bool = False  # whether word classes and unseen words go by spelling
    init: str = "auto"
    batch_size: int = 1
    learning_decay: float = 1.0

    def __post_init__(self) -> None:
        check_integer("order", self.order, 1, 2)
        check_flag("features", self.features)
        check_choice("init", self.init, ("auto", "types", "random"))
        check_integer("batch_size", self.batch_size, 1)
        check_number("learning_decay", self.learning_decay, 0.5, 1)


@dataclass(frozen=True)
class HMMData:
    """What an HMM is trained on. The labels are in its setup, which keeps them for a warm start."""

    sequences: Observations  # as they were read
    corpus: Corpus  # the same tokens, as columns of the emissions
    held_out: Observations | None = None  # whose score chooses among restarts
    start_tables: Pair | None = None  # the transitions and emissions that the user has set


@dataclass(frozen=True, eq=False)
class HMMSetup(Setup):
    """The part of the setup that all HMMs have."""

    inferences: ClassVar[Mapping[str, HMMInference]]
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "fingerprint": ("assignments", "labelled_states")
    }

    options: HMMOptions
    tags: Tags
    columns: Alphabet
    word_counts: NDArray[np.int64]  # (words) over all calls of partial_fit
    n_missing: int  # observations, over those calls too
    expects_columns: bool  # whether the first data were flat or a column; see `read_new_sequences`
    priors: Pair  # of the transitions and emissions, as given; a chain holds the scales that it has learnt
    learns_priors: bool
    # Of the last data alone:
    n_tokens: int
    fingerprint: str
    labelled_states: NDArray[np.int32] | None  # (tokens) or UNKNOWN
    is_from_tables: bool = field(default=False, kw_only=True)  # and so its data was only a stand-in

    @classmethod
    def of(
        cls, sequences: Observations, labels: Labels | None, columns: Alphabet, tags: Tags, **fields: Any
    ) -> tuple[Self, HMMData]:
        """Works out the fields that describe the data. `fields` has all others."""
        corpus = columns.corpus(sequences)
        word_counts, of_missing = np.split(corpus.word_counts(), [columns.count])
        setup = cls(
            tags=tags, columns=columns, word_counts=word_counts, n_missing=int(of_missing.sum()),
            expects_columns=sequences.is_column, n_tokens=len(corpus.words), fingerprint=corpus.fingerprint(),
            labelled_states=tags.states_of(labels, sequences), **fields,
        )  # fmt: skip
        return setup, HMMData(sequences, corpus)

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        options, tags = HMMOptions(**tree["options"]), Tags(**tree["tags"])
        inference = cls.inferences[check_choice("inference", options.inference, cls.inferences)]
        tags.check()
        columns = Alphabet(**tree["columns"])
        n_words = check_integer("the number of words", columns.count, 1)
        n_tokens = check_integer("n_tokens", tree["n_tokens"], 1)
        word_counts = check_stored("the words' counts", tree["word_counts"], np.int64, (n_words,), 0, 2**62)
        check_integer("the largest count of a word", word_counts.max(), 1, 2**62)
        learns_priors = check_flag("learns_priors", tree["learns_priors"])
        may_be_zero = inference.is_point_estimate and not learns_priors
        if (states := tree["labelled_states"]) is not None:
            check_stored("the labels", states, np.int32, (n_tokens,), UNKNOWN, tags.n_states - 1)
        checked: Tree = {
            "options": options,
            "tags": tags,
            "columns": columns,
            "n_missing": check_integer("n_missing", tree.get("n_missing", 0), 0, 2**62),
            "expects_columns": check_flag("expects_columns", tree.get("expects_columns", False)),
            "is_from_tables": check_flag("is_from_tables", tree.get("is_from_tables", False)),
            "priors": read_priors(tree["priors"][0], tree["priors"][1], tags.n_states, n_words, may_be_zero),
            "fingerprint": str(tree["fingerprint"]),
        }
        return cls(**tree | checked)

    @property
    def inference_name(self) -> str:
        return self.options.inference

    @property
    def inference(self) -> HMMInference:
        return self.inferences[self.inference_name]

    @property
    def n_states(self) -> int:
        return self.tags.n_states

    @property
    def table_shapes(self) -> list[tuple[int, int]]:
        """Contexts x states, and words x states."""
        n_contexts = (self.n_states + 1) ** self.options.order
        return [(n_contexts, self.n_states), (self.columns.count, self.n_states)]

    @property
    def auto_blocks(self) -> int:
        return auto_parts(self.n_tokens, self.columns.count)

    @property
    def word_sets(self) -> NDArray[np.int32]:
        """For each word, the set of states that can emit it. A word with no tag has no token, and gets 0."""
        return np.maximum(self.tags.sets_of(self.columns.symbols), np.int32(0))

    @cached_property
    def unseen_rule(self) -> UnseenRule:
        return UnseenRule(self.word_counts, self.columns.tokens if self.options.features else None)

    @cached_property
    def reserve(self) -> Reserve:
        return Reserve(self.columns)

    def identity(self) -> Identity:
        sizes = {"tokens": self.n_tokens, "words": self.columns.count}
        return Identity(sizes, (self.columns, self.fingerprint))

    def fixed_params(self) -> dict[str, object]:
        return {"alphabet": self.columns if self.columns.is_declared else None, "order": self.options.order}

    def kept_params(self) -> dict[str, object]:
        priors = {f"{name}_prior": prior for name, prior in zip(TABLES, self.priors, strict=True)}
        return shallow_dict(self.options) | priors

    def can_start_from(self, earlier: Self) -> bool:
        """Whether training can start from tables with the rows and columns of the `earlier` setup."""
        return (earlier.columns, earlier.table_shapes) == (self.columns, self.table_shapes)

    def in_sorted_order(self, run: Run) -> tuple[Self, Run]:
        """A tag dictionary is often filled in the order of a text."""
        return replace(self, tags=self.tags.with_sorted_words()), run

    def in_use(self, estimates: Arrays) -> tuple[Self, Arrays]:
        """A running chain's estimates for the states that it uses, and a setup with those states."""
        return self, estimates

    def tables(self, estimates: Arrays) -> tuple[Floats, Floats]:
        """The transitions, contexts x states, and the emissions, words x states."""
        return estimates["transition"], estimates["emission"]

    def attributes(self, chain: Chain) -> dict[str, object]:
        transitions, emissions = self.tables(chain.estimates)
        by_two_states = transitions.reshape(-1, self.n_states + 1, self.n_states)
        return {
            "startprob_": transitions[-1],
            "transmat_": transitions[:-1] if self.options.order == 1 else by_two_states,
            "emissionprob_": emissions.T,
            "states_": list(self.tags.names or range(self.n_states)),
            "vocabulary_": dict(self.columns.index) if self.columns.names else None,
        } | ({"assignments_": chain.state["assignments"]} if "assignments" in chain.state else {})
