"""The base of LDA's variants whose side data is lists of labels, which new documents may come with too.

A kind of list is a *view* if its labels are more tokens of the document, as links are: each has a topic, and
each topic has a distribution over them. A model with other lists says how they bear on new documents, in
`_mixtures_given` and `_scores_given`.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, hstack

from fastgibbs._checks import check_stored, warn
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.set_tables import Check, read_distributions
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, SMALLEST_PRIOR, Floats, Scaling
from fastgibbs._inference.linear import product_by_row
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.side import Lists, Side
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, assignments_name, word_scaling
from fastgibbs.topics._collapsed.view import Tokens
from fastgibbs.topics._shared import fold_in
from fastgibbs.topics._shared.ranking import ranked
from fastgibbs.topics._shared.setup import Data, TopicInference, check_probabilities, check_scales
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup, variant_sampler

ByKind = dict[str, Corpus]  # in the model's own numbers
PRIOR_RANGE = SMALLEST_PRIOR, LARGEST_PRIOR  # of a view's Dirichlet parameter


def make_sampler(job: Job["ListSetup", Data]) -> CollapsedLDA:
    setup, lists = job.setup, job.data.side.lists
    views = [
        Tokens(table, lists[kind].corpus, np.array(setup.view_prior(table)), setup.view_scaling(table))
        for kind, table in setup.filled_views().items()
    ]
    return CollapsedLDA(setup.sampler_input(job), views)


class ListSetup(VariantSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {"collapsed": variant_sampler(make_sampler)}
    # For each kind that is a view, the name of its table, such as "topic_link". That with "_prior" is the
    # name of its parameter.
    views: ClassVar[Mapping[str, str]] = {}

    def filled_views(self) -> dict[str, str]:
        """The views that have a token, and so a part in the chain."""
        return {kind: table for kind, table in self.views.items() if self.labels[kind]}

    @property
    def n_swept_tokens(self) -> int:
        return self.n_tokens + sum(self.n_side_tokens[kind] for kind in self.views)

    def view_prior(self, table: str) -> float:
        return self.side_priors[f"{table}_prior"]

    def view_scaling(self, table: str) -> Scaling:
        prior = np.array(self.view_prior(table))
        return word_scaling(prior) if self.options.learns_priors else Scaling.fixed()

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        for kind, table in self.filled_views().items():
            name = assignments_name(table)
            check_stored(name, chain.state[name], np.int32, (self.n_side_tokens[kind],), 0, self.n_topics - 1)
            check_scales(table, chain.state, self.view_scaling(table))
            check_probabilities(f"{table}_", chain.estimates[table], len(self.labels[kind]), self.n_topics)

    def attributes(self, chain: Chain) -> dict[str, object]:
        attributes = super().attributes(chain)
        for table in self.views.values():
            scale = float(chain.state.get(f"{table}_scales", [1])[0])
            attributes[f"{table}_"] = chain.estimates.get(table, np.empty((0, self.n_topics))).T
            attributes[f"{table}_prior_"] = self.view_prior(table) * scale
        return attributes


AnySetup = TypeVar("AnySetup", bound=ListSetup)


@dataclass(eq=False, repr=False, kw_only=True)
class ListVariant(LDAVariant[AnySetup]):
    doc_topic_prior: ArrayLike = 0.1

    def _may_be_side(self, y: object) -> bool:
        is_table = getattr(y, "ndim", 1) != 1  # of some pipeline's targets
        entries = y if isinstance(y, Collection) and not is_table else ()
        return any(isinstance(entry, list | tuple | set | np.ndarray) for entry in entries)

    def _check_side(self, data: Data) -> None:
        if not any(some.names for some in data.side.lists.values()):
            name = self._side_names[0]
            warn(f"No document has {name}, so this is plain LDA. Write fit(X, {name}={name}).")

    def _by_kind(self, side: Side) -> ByKind:
        return {kind: self._numbered(kind, some) for kind, some in side.lists.items()}

    def _numbered(self, kind: str, lists: Lists) -> Corpus:
        return lists.numbered_by(self._labels(kind))

    def _mixtures_given(self, counts: csr_array, side: Side, workers: Workers) -> Floats:
        lists = self._by_kind(side)
        tables = np.vstack([self._word_topics(), *(self._view(kind).T for kind in lists)])
        tokens = csr_array(hstack([counts, *(corpus.to_counts() for corpus in lists.values())], format="csr"))
        return fold_in.FoldIn(tokens, tables, self._doc_prior(), workers).mixtures()

    def _scores_given(self, counts: csr_array, side: Side, workers: Workers) -> tuple[Floats, float]:
        """Each document's score, and the number of tokens scored. Views are predicted from the words
        alone."""
        (scores, n_scored), mixtures = self._complete_counts(counts, workers), self._mixtures(counts, workers)
        for kind, corpus in self._by_kind(side).items():
            tokens, table = corpus.to_counts().astype(np.float64), np.ascontiguousarray(self._view(kind).T)
            scores += fold_in.log_probabilities(tokens, mixtures, table, workers)
            n_scored += float(tokens.data.sum())
        return scores, n_scored

    def _view(self, kind: str) -> Floats:
        """Topics x labels."""
        table: Floats = self._table(f"{self._setup_type.views[kind]}_")
        return table

    def _top(self, kind: str, n: int) -> list[list[Hashable]]:
        """Each topic's most probable labels in a view."""
        table = self._merger().mean(self._view(kind))
        return ranked(table.__getitem__, len(table), self._labels(kind), n)

    def _likeliest(self, kind: str, mixtures: ArrayLike, n: int) -> list[list[Hashable]]:
        """Each document's most probable labels in a view. `mixtures` has the trained topics."""
        table, shares = self._view(kind), np.asarray(mixtures)
        return ranked(lambda rows: product_by_row(shares[rows], table), len(shares), self._labels(kind), n)

    def _settable(self) -> dict[str, Check]:
        tables = self._setup_type.views.values()
        return super()._settable() | {f"{table}_": read_distributions for table in tables}

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        state = super()._documents_state(data, mixtures)
        for kind, table in self._fit.setup.filled_views().items():
            tokens = data.side.lists[kind].corpus
            state[assignments_name(table)] = self._draw_topics(tokens, mixtures, self._view(kind).T.copy())
        return state
