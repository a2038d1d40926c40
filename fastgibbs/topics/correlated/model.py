"""Topics that may come together, or avoid each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from fastgibbs._checks import check_stored
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.set_tables import Check, read_finite
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._training.run import Arrays, Chain
from fastgibbs._training.workers import Workers
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS_WITH_MATRIX
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.ranking import Panel, as_cells, extremes, topic_rows
from fastgibbs.topics._shared.setup import ONLINE_SWEEPS, Data, TopicInference, TopicSetup
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup, variant_needs, variant_sampler
from fastgibbs.topics.correlated.inference import CollapsedCorrelated, VariationalCorrelated
from fastgibbs.topics.correlated.logistic_normal import Normal, fold_in, start_logits

LARGEST_LOGIT = 1e6

_read_logits = partial(read_finite, low=-LARGEST_LOGIT, high=LARGEST_LOGIT)


def _read_covariance(name: str, value: object, learnt: Floats) -> Floats:
    covariance: Floats = _read_logits(name, value, learnt)
    if not np.allclose(covariance, covariance.T):
        raise ValueError(f"{name} must be symmetric.")
    try:
        Normal.with_covariance(np.zeros(len(covariance)), covariance)
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} must be positive definite, for logits that sum to 0.") from None
    return covariance


def _correlation(covariance: Floats) -> Floats:
    deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-100))
    correlation: Floats = np.clip(covariance / np.outer(deviations, deviations), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


_needs = partial(variant_needs, per_share=52, per_pair=72)
_passes = partial(TopicInference.passes, needs=_needs, prior_update="optimize", distributes="never")


def _make_sampler(job: Job[TopicSetup, Data]) -> CollapsedCorrelated:
    return CollapsedCorrelated(job.setup.sampler_input(job))


# The logits' density creeps upwards for many hundreds of sweeps, as their covariance narrows in the
# directions that matter least. It does so by about 1% while the topics and their correlations change little.
LEVEL = 0.02


class CorrelatedSetup(VariantSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(
            _make_sampler, needs=_needs, inflates=True, online_sweeps=ONLINE_SWEEPS, level=LEVEL
        ),
        "variational": _passes("variational", VariationalCorrelated, max_iter=100),
    }
    has_doc_prior = False

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        n_topics, shape, most = self.n_topics, (self.n_documents, self.n_topics), LARGEST_LOGIT
        check_stored("the logits", chain.state["logits"], np.float64, shape, -most, most)
        if not self.inference.is_sampler:
            check_stored("the variances", chain.state["variances"], np.float64, shape, 1e-30, most)
        for name, n_axes in ("mean", 1), ("covariance", 2):
            check_stored(f"{name}_", chain.estimates[name], np.float64, (n_topics,) * n_axes, -most, most)

    def attributes(self, chain: Chain) -> dict[str, object]:
        covariance = chain.estimates["covariance"]
        return super().attributes(chain) | {
            "mean_": chain.estimates["mean"],
            "covariance_": covariance,
            "correlation_": _correlation(covariance),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class CorrelatedTopics(LDAVariant[CorrelatedSetup]):
    """The correlated topic model, in which one topic can suggest another (Blei and Lafferty 2006).

        phi_k ~ Dirichlet(topic_word_prior)            for each topic k
        eta_d ~ Normal(mean, covariance)               for each document d; there is no `doc_topic_prior`
        z_di ~ softmax(eta_d),  w_di ~ phi_(z_di)      for each of its tokens i

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Parameters
    ----------
    inference : {"collapsed", "variational"}, default="collapsed"
        Sample the posterior, with the topics integrated out; or mean field, which takes fractional weights
        too. By default they plan as many sweeps as `LDA`, and 100 passes.

    Attributes
    ----------
    mean_ : array of shape (n_components,)
    covariance_, correlation_ : array of shape (n_components, n_components)
        Of the documents' logits, which sum to 0, as adding a number to them all changes no mixture. So
        unrelated topics have a correlation of -1 / (n_components - 1), not 0.
    """

    init: str = "auto"

    doc_topic_prior: ClassVar[float] = 0.1  # of the LDA that it starts from
    _name_in_file, _setup_type, _most_topics = "CorrelatedTopics", CorrelatedSetup, MAX_TOPICS_WITH_MATRIX
    _fold_in_bytes = 52, 12

    def __setattr__(self, name: str, value: object) -> None:
        if name == "covariance_" and self._learnt() and not self._has_merged():
            self.__dict__["correlation_"] = _correlation(_read_covariance(name, value, self._learnt()[name]))
        super().__setattr__(name, value)

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"mean_": _read_logits, "covariance_": _read_covariance}

    def _merged_attribute(self, name: str, merger: Merger) -> object:
        """A merged topic's logit is taken as the mean of its parts'."""
        if name == "mean_":
            return merger.mean(self._learnt()[name])
        if name not in ("covariance_", "correlation_"):
            return super()._merged_attribute(name, merger)
        covariance = merger.mean(merger.mean(self._learnt()["covariance_"]), 1)
        return covariance if name == "covariance_" else _correlation(covariance)

    def _mixtures(self, counts: csr_array, workers: Workers) -> Floats:
        prior = Normal.with_covariance(np.ascontiguousarray(self._table("mean_")), self._table("covariance_"))
        return fold_in(counts, self._word_topics(), prior, workers)

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        logits = start_logits(mixtures * data.lengths[:, None])
        return super()._documents_state(data, mixtures) | {"logits": logits}

    def _panels(self) -> list[Panel]:
        rows = [topic_rows(extremes(row, own), row) for own, row in enumerate(self.correlation_)]
        cells = as_cells([[other for other, value in row if value > 0] for row in rows])
        note = "Above 0, documents with more of this topic have more of that one; below 0, less."
        return [Panel("Correlated topics", note, "topics", rows, "correlated_topics", cells)]
