"""Correlated topics, by sampling and by mean field. Both keep each document's logits in the state."""

from dataclasses import dataclass

import numpy as np

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.padding import aligned_zeros
from fastgibbs._inference.passes import PassState, Variational
from fastgibbs._inference.table_method import TableState
from fastgibbs._training.run import Arrays, average
from fastgibbs._training.schedule import Step
from fastgibbs.topics._collapsed.sampler import CollapsedLDA, SamplerInput, SweepState
from fastgibbs.topics._shared.problem import TopicProblem, start_counts
from fastgibbs.topics.correlated.logistic_normal import NormalPosterior, softmax, start_logits


class CollapsedCorrelated(CollapsedLDA):
    """The prior's mean and covariance are drawn afresh in each sweep, so they are no part of the state.

    From a random start the logits of all documents are alike, and stay so for long. So while the priors are
    inflated the tokens follow plain LDA, and the logits follow them.
    """

    variables, has_own_weights, has_doc_prior = ("logits",), True, False

    def __init__(self, given: SamplerInput) -> None:
        super().__init__(given)
        self._places = np.argsort(self._documents.order).astype(np.int32)
        self._mixtures = aligned_zeros((len(self._places), self._kernel.width), np.float32)
        self._mixtures[:, 0] = 1  # which stays so if there is one topic

    def init(self, step: Step) -> SweepState:
        state = super().init(step)
        state.more["logits"] = start_logits(self._doc_counts(state))
        return state

    def step(self, state: SweepState, step: Step) -> None:
        logits = state.more["logits"]
        prior = NormalPosterior(logits).draw(np.random.default_rng(step.key("prior")))
        prior.sample(state.doc_rows, self._places, step.key("logits"), logits, self._mixtures, self._workers)
        self._sweep(state, step, None if step.inflation else self._mixtures)

    def invariants(self, state: SweepState) -> dict[str, float]:
        return super().invariants(state) | {"logit_spread": float(state.more["logits"].std())}

    def estimate(self, state: SweepState, means: Arrays, weight: float) -> None:
        super().estimate(state, means, weight)
        _estimate_prior(NormalPosterior(state.more["logits"]), means, weight)

    def draw_mixtures(self, state: SweepState, step: Step) -> Floats:
        return softmax(state.more["logits"])

    def _estimate_mixtures(self, state: SweepState, mean: Floats, weight: float) -> None:
        mean *= 1 - weight
        mean += weight * softmax(state.more["logits"])

    def _documents_log_likelihood(self, state: SweepState) -> float:
        logits = state.more["logits"]
        peaks = logits.max(axis=1)
        log_sums = peaks + np.log(np.exp(logits - peaks[:, None]).sum(axis=1))
        tokens = np.einsum("dk,dk->", self._doc_counts(state), logits) - (self._lengths * log_sums).sum()
        return float(tokens) + NormalPosterior(logits).log_evidence()


@dataclass(kw_only=True)
class MeanFieldState(PassState):
    logits: Floats  # (documents, topics) their means under mean field
    variances: Floats  # (documents, topics) of the logits


class VariationalCorrelated(Variational):
    """Blei and Lafferty (2006), with the topics, the mean and the covariance under mean field too."""

    def init(self, step: Step) -> MeanFieldState:
        assert isinstance(self.problem, TopicProblem)
        counts = start_counts(self.problem, step)
        logits, variances = start_logits(counts["doc_topic"]), 1 / (counts["doc_topic"] + 1)
        return MeanFieldState(counts, self._unit_scales(), logits=logits, variances=variances)

    def step(self, state: PassState, step: Step) -> None:
        assert isinstance(state, MeanFieldState)
        super().step(state, step)
        prior = NormalPosterior(state.logits, state.variances).expected()
        workers = self.problem.tables["doc_topic"].workers
        prior.ascend(state.counts["doc_topic"], state.logits, state.variances, workers)

    def objective(self, state: TableState) -> dict[str, float]:
        """The documents' table only holds counts here, so its prior is not reported."""
        history = super().objective(state)
        return {name: value for name, value in history.items() if name != "doc_topic_prior_mean"}

    def estimate(self, state: TableState, means: Arrays, weight: float) -> None:
        assert isinstance(state, MeanFieldState)
        super().estimate(state, means, weight)
        means["doc_topic"] = softmax(state.logits + state.variances / 2)
        _estimate_prior(NormalPosterior(state.logits, state.variances), means, weight)

    def export(self, state: TableState) -> Arrays:
        assert isinstance(state, MeanFieldState)
        return super().export(state) | {"logits": state.logits.copy(), "variances": state.variances.copy()}

    def restore(self, arrays: Arrays) -> MeanFieldState:
        state, logits, variances = super().restore(arrays), arrays["logits"], arrays["variances"]
        return MeanFieldState(state.counts, state.scales, logits=logits.copy(), variances=variances.copy())

    def _weigh(self, state: TableState, name: str) -> None:
        """E log(share) is at least the logit's mean less log(sum of exp(mean + variance / 2))."""
        assert isinstance(state, MeanFieldState)
        if name != "doc_topic":
            return super()._weigh(state, name)
        logits, variances = state.logits, state.variances
        np.multiply(softmax(logits + variances / 2), np.exp(-variances / 2), out=self._weights["doc_topic"])
        entropy = np.log(variances).sum() + np.log((1 / variances).mean(axis=1)).sum()
        self._minus_divergences["doc_topic"] = NormalPosterior(logits, variances).log_evidence() + entropy / 2


def _estimate_prior(posterior: NormalPosterior, means: Arrays, weight: float) -> None:
    average(means, "mean", posterior.mean, weight)
    average(means, "covariance", posterior.covariance(), weight)
