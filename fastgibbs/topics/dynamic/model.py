"""Topics whose words drift over time."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fastgibbs._checks import check_choice, check_stored, integer_or_auto
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats, Scaling
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Chain
from fastgibbs._training.workers import Workers
from fastgibbs.data.covariates import LARGEST_NUMBER, Covariate, Kind, read_times
from fastgibbs.data.side import Side
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._collapsed.layers import Places
from fastgibbs.topics._collapsed.sampler import CollapsedLDA
from fastgibbs.topics._shared.memory import Workload
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.ranking import Panel
from fastgibbs.topics._shared.setup import ONLINE_SWEEPS, Data, TopicInference
from fastgibbs.topics._shared.wording import Wording
from fastgibbs.topics._side_data import knots
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup, variant_needs, variant_sampler

# "auto" has sqrt(a topic's tokens / this) knots. With too many, a knot has too little data to hold a wording.
KNOT_COST, FEWEST_AUTO, MOST_AUTO = 500, 3, 24


def choose_knots(times: Covariate, n_knots: object, n_tokens: int, n_topics: int) -> Floats:
    """Equally many distinct times lie between each two, so none is without documents."""
    distinct = np.unique(times.values[times.is_known & ~times.is_stray()])
    auto = min(max(round((n_tokens / n_topics / KNOT_COST) ** 0.5), FEWEST_AUTO), MOST_AUTO)
    n_wanted = min(integer_or_auto("n_knots", n_knots, auto, 2, knots.MOST_KNOTS), len(distinct))
    chosen: Floats = distinct[np.linspace(0, len(distinct) - 1, n_wanted).round().astype(int)]
    return chosen


def _needs(work: Workload) -> Needs:
    given = work.side.covariates[0], work.params["n_knots"], work.documents.n_tokens, work.n_topics
    return knots.local_needs(variant_needs(work), work, len(choose_knots(*given)))


def _make_sampler(job: Job["DynamicSetup", Data]) -> CollapsedLDA:
    return CollapsedLDA(job.setup.sampler_input(job), places=job.setup.places(job.data.side.covariates[0]))


@dataclass(frozen=True, eq=False)
class DynamicSetup(VariantSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(
            _make_sampler, needs=_needs, online_sweeps=ONLINE_SWEEPS, online_burn_in_share=1 / 3, level=0.008
        )
    }

    time_kind: Kind = "number"
    knots: Floats = field(default_factory=lambda: np.empty(0))  # numbers, or days since 1970

    def places(self, times: Covariate) -> Places:
        times = times.as_time() if self.time_kind == "date" else times
        if times.kind != self.time_kind and times.is_known.any():
            example = "a date, such as '1990-01-01'" if self.time_kind == "date" else "a number"
            raise ValueError(f"The model was fitted on {self.time_kind}s, so a time must be {example}.")
        return Places.between(times.values, self.knots)

    def scalings(self) -> list[Scaling]:
        return knots.local_scalings(self, super().scalings())

    def fixed_given_data(self) -> dict[str, object]:
        return {"n_knots": len(self.knots)}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = super().from_tree(tree)
        check_choice("the kind of times", setup.time_kind, ("number", "date"))
        check_stored("knots_", setup.knots, np.float64, (len(setup.knots),), -LARGEST_NUMBER, LARGEST_NUMBER)
        if len(setup.knots) < 2 or np.diff(setup.knots).min() <= 0:
            raise ValueError("its knots are not in order.")
        return setup

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        knots.check_local(self, chain, len(self.knots))

    def attributes(self, chain: Chain) -> dict[str, object]:
        shown = Covariate("times", self.time_kind, self.knots).shown(self.knots)
        return super().attributes(chain) | {"knots_": shown, "drift_": knots.local_shares(chain)}


@dataclass(eq=False, repr=False, kw_only=True)
class DynamicTopics(LDAVariant[DynamicSetup]):
    """Topics whose words drift over time, as in Blei and Lafferty (2006).

        psi_k, psi_kj ~ Dirichlet(topic_word_prior)     for each topic k, and each of some knots j in time
        drift_k ~ Uniform(0, 1)
        phi_k(t) = (1 - drift_k) psi_k + drift_k ((1 - f) psi_kj + f psi_k(j+1))
                                                        at a time t, a fraction f of the way from knot j
        theta_d ~ Dirichlet(doc_topic_prior)            for each document d, of time t_d
        z_di ~ theta_d,  w_di ~ phi_(z_di)(t_d)         for each of its tokens i

    So a topic moves in straight lines from knot to knot, where theirs takes a random walk in its logits. That
    lets the sampler integrate the topics out, and be exact.

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Given `times=`, `transform`, `predict` and the scores read each document under the topics of its time.
    Without one, they use `topic_word_`, which is each topic's mean over all times.

    Parameters
    ----------
    n_knots : int or "auto", default="auto"
        How many knots, at most 200. "auto" is from 3 to 24, by the tokens that a topic has. There are never
        more than there are distinct times.

    Attributes
    ----------
    knots_ : array of shape (n_knots,)
        Their times, as numbers or dates.
    drift_ : array of shape (n_components,)
        The share of each topic's words that depends on the time.
    """

    doc_topic_prior: ArrayLike = 0.1
    n_knots: int | str = "auto"
    init: str = "auto"

    _name_in_file, _setup_type, _side_names = "DynamicTopics", DynamicSetup, ("times",)

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        times: object = None,
        feature_names: object = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """`times` has a number or a date for each document, in any order, or None. Dates may be texts. The
        documents without a time have a wording of their own."""
        return self._learn(X, y, times=times, feature_names=feature_names, tokenizer=tokenizer)

    def topic_word_at(self, time: object) -> Floats:
        """Topics x words at that time. Before the first knot and after the last, the topics stand still."""
        return knots.topics_at(self, self._place_of(time))

    def top_words_at(
        self,
        time: object,
        n_words: int = 10,
        *,
        feature_names: Collection[object] | None = None,
        relevance: float = 1.0,
    ) -> list[list[Any]]:
        """Each topic's most probable words at that time. A `relevance` below 1 favours those that set the
        time apart from the topic's others. Try 0.5."""
        return knots.top_words_at(self, self._place_of(time), n_words, feature_names, relevance)

    def _place_of(self, time: object) -> Places:
        setup, times = self._setup(), read_times([time], 1, "time")
        if not times.is_known.all():
            raise ValueError(f"time must be a number or a date; got {time!r}.")
        return setup.places(times)

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        if given.get("times") is None:
            raise ValueError("DynamicTopics needs each document's time. Write fit(X, times=times).")
        return Side(covariates=[replace(read_times(given["times"], n_documents), name="times")])

    def _may_be_side(self, y: object) -> bool:
        return np.asarray(y).dtype.kind == "M" if hasattr(y, "dtype") else False

    def _check_side(self, data: Data) -> None:
        times = data.side.covariates[0][data.lengths > 0]
        if len(np.unique(times.values[times.is_known])) < 2:
            raise ValueError("The documents with words need two different times or more. With one, use LDA.")

    def _complete_setup(self, setup: DynamicSetup, data: Data) -> DynamicSetup:
        setup = super()._complete_setup(setup, data)
        times = data.side.covariates[0].as_time()[data.lengths > 0]
        chosen = choose_knots(times, self.n_knots, setup.n_tokens, setup.n_topics)
        return replace(setup, time_kind=times.kind, knots=chosen)

    def _wording(self, side: Side) -> Wording:
        if side.is_empty:
            return super()._wording(side)
        return knots.LocalWording.of(self, self._fit.setup.places(side.covariates[0]))

    def _wording_for_effects(
        self, covariates: list[Covariate], training_counts: csr_array | None, workers: Workers
    ) -> Wording:
        """That of the training documents' times, under whatever name."""
        sides = (Side(covariates=[replace(one, name="times")]) for one in covariates)
        return self._wording(next(filter(self._fit.setup.has_side, sides), Side()))

    def _merged_attribute(self, name: str, merger: Merger) -> object:
        return (
            merger.mean(self._learnt()[name]) if name == "drift_" else super()._merged_attribute(name, merger)
        )

    def _panels(self) -> list[Panel]:
        setup = self._fit.setup
        names = Covariate("times", setup.time_kind, setup.knots).texts(setup.knots)
        return knots.wording_panel(
            self, "Words over time", "The words that mark each time out in this topic.", names
        )
