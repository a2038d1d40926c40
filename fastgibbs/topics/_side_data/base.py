"""The base of LDA's variants: the models that extend its collapsed sampler, most of them with side data.

A variant names its side data in `_side_names`, reads it in `_read_side`, and refuses what it cannot learn
from in `_check_side`. Its setup has the table of methods, which find the side data in `job.data.side`.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import UNUSED, MetadataRequest

from fastgibbs._checks import check_number
from fastgibbs._diagnostics.chains import repeatable
from fastgibbs._estimator.hiding import hash_of
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.documents import BYTES_PER_TOKEN, rereadable
from fastgibbs.data.side import Side, read_lists
from fastgibbs.topics._collapsed.sampler import table_bytes
from fastgibbs.topics._shared.base import TopicModel
from fastgibbs.topics._shared.memory import Workload, passes_needs, sweep_needs
from fastgibbs.topics._shared.posterior import posterior, sample_posterior
from fastgibbs.topics._shared.setup import Data, TopicInference, TopicSetup


def variant_needs(work: Workload, per_share: int = 0, per_pair: int = 0, n_more_rows: int = 0) -> Needs:
    """LDA's needs, and a row of counts for each label of the side data and for `n_more_rows`.

    `per_share` is the bytes more for a cell of documents x topics, and `per_pair` for one of topics x topics.
    The second counts the copies that LAPACK makes, which tracemalloc does not see.
    """
    documents, n_topics, lists = work.documents, work.n_topics, work.side.lists.values()
    n_labels = sum(len(some.names) for some in lists)
    n_side_tokens, n_rows = sum(len(some.corpus.words) for some in lists), n_labels + n_more_rows
    more: float = documents.n_documents * (n_topics * per_share + 100 * max(len(lists), 1))
    more += n_topics**2 * per_pair + n_side_tokens * BYTES_PER_TOKEN + 200 * n_labels
    if work.inference.is_sampler:  # unlike LDA's, the documents' tables stay in memory
        needs, on_disk = sweep_needs(work), documents.n_tokens * BYTES_PER_TOKEN
        needs = Needs(needs.memory + needs.movable - on_disk, on_disk)
        more += table_bytes(0, n_rows, n_topics, work.n_copies)
    else:
        needs = passes_needs(work)
        more += int(n_rows * work.row_bytes / 2)
    n_cells = (documents.n_documents + documents.columns.count + n_rows) * (n_topics + 16)
    return Needs(needs.memory + more, needs.movable, 4 * (documents.n_tokens + n_side_tokens) + 16 * n_cells)


# Makes the entry for "collapsed" in a variant's table of methods.
variant_sampler = partial(TopicInference.sweep, needs=variant_needs, draws_mixtures=True)


@dataclass(frozen=True, eq=False)
class VariantSetup(TopicSetup):
    """It keeps the side data's labels and sizes, but like the words not the data."""

    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "fingerprint": ("assignments", "layers"),
        "side_fingerprint": (),
    }
    kinds: ClassVar[tuple[str, ...]] = ()  # the keys of `Side.lists`
    # The parameters of the side data's own priors, each with its lowest and highest value.
    prior_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}

    side_fingerprint: str = ""
    labels: dict[str, list[Hashable]] = field(default_factory=dict)  # by kind
    n_side_tokens: dict[str, int] = field(default_factory=dict)  # by kind
    side_priors: dict[str, float] = field(default_factory=dict)  # by parameter

    def with_side(self, data: Data) -> Self:
        """With the fields that describe the side data."""
        return replace(
            self,
            side_fingerprint=data.side.fingerprint(),
            labels={kind: some.names for kind, some in data.side.lists.items()},
            n_side_tokens={kind: len(some.corpus.words) for kind, some in data.side.lists.items()},
        )

    def has_side(self, side: Side) -> bool:
        """Whether that is the training documents' side data. A model from a file has only a hash of its
        own."""
        return self.side_fingerprint in (found := side.fingerprint(), hash_of(found))

    @classmethod
    def read_side_priors(cls, given: Mapping[str, object]) -> dict[str, float]:
        return {name: check_number(name, given[name], *bounds) for name, bounds in cls.prior_ranges.items()}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        cls.read_side_priors(setup.side_priors)
        for kind in cls.kinds:
            if read_lists(kind, [setup.labels[kind]], 1).names != setup.labels[kind]:
                raise ValueError(f"its {kind} are not distinct and in order.")
        return setup

    def describe_other_data(self, given: Self) -> str | None:
        ours, theirs = ((one.side_fingerprint, one.labels, one.n_side_tokens) for one in (self, given))
        if (problem := super().describe_other_data(given)) or ours == theirs:
            return problem
        return (
            "needs the same data that the model was fitted on, side data and responses included, and those "
            "are missing or different. Pass them as to fit"
        )

    def kept_params(self) -> dict[str, object]:
        return super().kept_params() | {name: self.side_priors[name] for name in self.prior_ranges}

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {f"{kind}_": list(self.labels[kind]) for kind in self.kinds}


AnySetup = TypeVar("AnySetup", bound=VariantSetup)


@dataclass(eq=False, repr=False)
class LDAVariant(TopicModel[AnySetup]):
    """The fields are the parameters, as `LDA` describes them."""

    n_components: int = 10
    _: KW_ONLY
    inference: str = "collapsed"
    topic_word_prior: ArrayLike = 0.01
    seed_words: Mapping[int, Collection[str | int]] | None = None
    prior_update: str = "auto"
    max_iter: int | str = "auto"
    tol: float = 1e-4
    burn_in: int | str = "auto"
    thin: int | str = "auto"
    n_blocks: int | str = "auto"

    _transforms_with_side: ClassVar[bool | None] = None  # True if `transform` requests side data by default

    sample_posterior = sample_posterior
    posterior = posterior

    def __init_subclass__(cls, **options: object) -> None:
        """scikit-learn cannot see the names in `**side`, and reads them from these attributes."""
        if names := [name for name in vars(cls).get("_side_names", ()) if name != "y"]:
            requests = {"fit": True, "predict": True, "score": True, "transform": cls._transforms_with_side}
            for method, is_routed in requests.items():
                setattr(cls, f"__metadata_request__{method}", dict.fromkeys(names, is_routed))
        super().__init_subclass__(**options)

    def fit_transform(self, X: object, y: object = None, **fit_params: Any) -> Floats:
        """The same as `fit(X, ...).transform(X)`, whose shares are from the words alone, as a Pipeline's will
        be for new documents. Embeddings go to `transform` too, as does side data that `set_transform_request`
        asks for."""
        wanted = self.get_metadata_routing().transform.requests
        side = {name: repeatable(fit_params.get(name)) for name, alias in wanted.items() if alias}
        documents = rereadable(X)
        return np.asanyarray(self.fit(documents, y, **fit_params | side).transform(documents, **side))

    def get_metadata_routing(self) -> MetadataRequest:
        """What scikit-learn is to route here: side data to `fit`, `predict` and `score`, unless the user says
        otherwise, and to `transform` on request."""
        routing = super().get_metadata_routing()
        for name, alias in list(routing.transform.requests.items()):
            if alias is None:  # which would conflict with fit's request, in fit_transform
                routing.transform.add_request(param=name, alias=UNUSED)
        return routing

    def _refuse_side_as_y(self, y: object, given: Mapping[str, object], verb: str) -> None:
        """Beside side data that has its name, y is for a later step of a pipeline."""
        is_named = any(given.get(name) is not None for name in self._side_names)
        if not is_named and self._may_be_side(y):
            keywords = ", ".join(f"{name}={name}" for name in self._side_names)
            raise ValueError(f"The second argument of {verb} is the unused y. Write {verb}(X, {keywords}).")

    def _may_be_side(self, y: object) -> bool:
        """Whether `y` looks like the side data that goes by keyword."""
        return False

    def _check_side(self, data: Data) -> None:
        """Refuses training data from which the model could learn nothing of its own."""

    def _complete_setup(self, setup: AnySetup, data: Data) -> AnySetup:
        self._check_side(data)
        return replace(setup.with_side(data), side_priors=setup.read_side_priors(vars(self)))

    def _read_again(self, X: object, workers: Workers, **given: object) -> tuple[AnySetup, Data]:
        if "y" not in self._side_names:
            given.pop("y", None)  # as `fit` ignores it
        setup, data = super()._read_again(X, workers, **given)
        return setup.with_side(data), data

    def _labels(self, kind: str) -> list[Hashable]:
        return self._setup().labels[kind]
