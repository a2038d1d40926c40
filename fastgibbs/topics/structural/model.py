"""Topics whose shares, and wording, depend on what is known of each document."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_choice, check_stored
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_finite
from fastgibbs._inference.dirichlet import LARGEST_PRIOR, SMALLEST_PRIOR, Floats, Scaling
from fastgibbs._inference.linear import product_by_row
from fastgibbs._io.model_file import Tree
from fastgibbs._system.memory import check_memory
from fastgibbs._training.run import Arrays, Chain, shallow_dict
from fastgibbs._training.workers import Workers
from fastgibbs.data.corpus import Corpus
from fastgibbs.data.covariates import Covariate, read_covariates
from fastgibbs.data.side import Side
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._collapsed.layers import LOCAL_ONE_IN, Places
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS_WITH_MATRIX
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.ranking import Panel
from fastgibbs.topics._shared.setup import ONLINE_SWEEPS, Data, TopicInference
from fastgibbs.topics._shared.wording import Wording
from fastgibbs.topics._side_data import design, knots
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup, variant_needs, variant_sampler
from fastgibbs.topics._side_data.design import Term
from fastgibbs.topics.structural import cross_fitting
from fastgibbs.topics.structural.sampler import CollapsedStructural, priors_of

LARGEST_COEF = 1e6

_read_coefs = partial(read_finite, low=-LARGEST_COEF, high=LARGEST_COEF)


def _content_of(covariates: Sequence[Covariate], content: object) -> Covariate | None:
    """The covariate that `content` names, with numbers such as 0 and 1 as categories."""
    if content is None:
        return None
    by_name = {one.name: one for one in covariates}
    column = by_name[check_choice("content", content, by_name)].as_category()
    if not 2 <= len(column.levels) <= knots.MOST_KNOTS:
        raise ValueError(
            f"content names {content!r}, which has {len(column.levels):,} distinct values, but it needs "
            f"from 2 to {knots.MOST_KNOTS}. For a wording that drifts with time, use DynamicTopics."
        )
    return column


def _needs(work: Workload) -> Needs:
    covariates = work.side.covariates
    n_columns = 1 + sum(len(one.levels) or design.MOST_SPLINES for one in covariates)
    of_regressions = 32 * work.n_topics * min(n_columns, design.MOST_COLUMNS) ** 2
    n_cells = min(work.documents.n_tokens, work.documents.n_documents * work.n_topics)
    needs = plus(variant_needs(work, per_share=16), of_regressions + 80 * n_cells)
    content = _content_of(covariates, work.params["content"])
    return knots.local_needs(needs, work, len(content.levels)) if content else needs


def _make_sampler(
    job: Job["StructuralSetup", Data], values: list[Floats] | None = None
) -> CollapsedStructural:
    """`values` replaces those of the covariates in the documents' priors."""
    setup, covariates = job.setup, job.data.side.covariates
    rows, kinds = design.distinct_rows(setup.terms, values or design.matching(setup.terms, covariates))
    widths = [len(term.means) for term in setup.terms]
    return CollapsedStructural(setup.sampler_input(job), rows, kinds, widths, setup.places(covariates))


@dataclass(frozen=True, eq=False)
class StructuralSetup(VariantSetup):
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(
            _make_sampler, needs=_needs, online_sweeps=ONLINE_SWEEPS, online_burn_in_share=1 / 4, level=0.008
        )
    }
    has_doc_prior = False

    terms: list[Term] = field(default_factory=list)
    content: str | None = None
    content_levels: list[Any] = field(default_factory=list)

    def places(self, covariates: Sequence[Covariate]) -> Places | None:
        """None unless the model has a content covariate, and it is among these."""
        if (column := next((one for one in covariates if one.name == self.content), None)) is None:
            return None
        values = column.as_category().with_levels(self.content_levels).values
        return Places.between(values, np.arange(len(self.content_levels), dtype=float))

    def scalings(self) -> list[Scaling]:
        return super().scalings() if self.content is None else knots.local_scalings(self, super().scalings())

    def fixed_given_data(self) -> dict[str, object]:
        return {"content": self.content, "smooth": [term.name for term in self.terms if term.is_curve]}

    def to_tree(self) -> Tree:
        return super().to_tree() | {"terms": list(map(shallow_dict, self.terms))}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        setup = replace(super().from_tree(tree), terms=list(map(Term.from_tree, tree["terms"])))
        if not setup.terms or (setup.content is None) != (len(set(setup.content_levels)) < 2):
            raise ValueError("its covariates are not whole.")
        return setup

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        shape, means = (1 + sum(len(term.means) for term in self.terms), self.n_topics), chain.estimates
        for arrays in (chain.state, means):
            check_stored("coef_", arrays["coefs"], np.float64, shape, -LARGEST_COEF, LARGEST_COEF)
        check_stored("the variances", chain.state["variances"], np.float64, (len(self.terms),), 1e-30, 1e30)
        check_stored(
            "the mean prior", means["mean_prior"], np.float64, shape[1:], SMALLEST_PRIOR, LARGEST_PRIOR
        )
        if self.content is not None:
            knots.check_local(self, chain, len(self.content_levels))

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {
            "coef_": chain.estimates["coefs"],
            "coef_names_": ["intercept", *(name for term in self.terms for name in term.column_names())],
            "doc_topic_prior_": chain.estimates["mean_prior"],
            "content_values_": list(self.content_levels),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class StructuralTopics(LDAVariant[StructuralSetup]):
    """Covariates shape each document's prior (Mimno and McCallum 2008), and one may shift the wording of the
    topics, as in the structural topic model (Roberts et al. 2016).

        coef_k ~ Normal                                  for each topic k, with a variance for each covariate
        theta_d ~ Dirichlet(exp(x_d @ coef))             for each document d, whose covariates are x_d
        z_di ~ theta_d,  w_di ~ phi_(z_di)               for each of its tokens i

    With `content`, a topic in a document whose value is c has phi_k = (1 - s_k) psi_k + s_k psi_kc. Each psi
    is Dirichlet(topic_word_prior), and s_k is uniform.

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering,
    `doc_topic_prior`, `inflate_priors`, `transform_tokens` and `log_likelihood`; and these. For effects with
    intervals, pass the fitted model to `fastgibbs.topic_effects`.

    Given `covariates=`, `transform`, `predict` and the scores use each document's own prior and wording. A
    value that is missing, or that training did not see, counts as the training documents' mean.

    Parameters
    ----------
    content : str, default=None
        The name of a covariate, with at most 200 values, that also shifts the wording within each topic.
    smooth : list of str, default=()
        The numbers among the covariates that enter as curves, as every date does.

    Attributes
    ----------
    coef_ : array of shape (n_columns, n_components)
        Their effects on the log of the prior. Columns are centred, and a number is in standard deviations.
    coef_names_ : list of str
        The columns: an intercept, and one for each category, number and spline.
    content_values_ : list
        Those of the content covariate.
    doc_topic_prior_ : array of shape (n_components,)
        The training documents' mean prior, which serves documents without covariates.
    """

    content: str | None = None
    smooth: Collection[str] = ()
    init: str = "auto"

    doc_topic_prior: ClassVar[float] = 0.1  # which the coefficients replace
    _name_in_file, _setup_type, _side_names = "StructuralTopics", StructuralSetup, ("covariates",)
    _most_topics = MAX_TOPICS_WITH_MATRIX

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        covariates: object = None,
        feature_names: object = None,
        tokenizer: Tokenizer | None = None,
    ) -> Self:
        """`covariates` is a DataFrame, or a dict of columns, with a row for each document. Each column enters
        by its type: as categories, as a number, or as a curve if it holds dates."""
        return self._learn(X, y, covariates=covariates, feature_names=feature_names, tokenizer=tokenizer)

    def topic_word_at(self, value: object) -> Floats:
        """Topics x words, in the documents with that value of the content covariate."""
        return knots.topics_at(self, self._place_of(value))

    def top_words_at(
        self,
        value: object,
        n_words: int = 10,
        *,
        feature_names: Collection[object] | None = None,
        relevance: float = 1.0,
    ) -> list[list[Any]]:
        """Each topic's most probable words in the documents with that value of the content covariate. A
        `relevance` below 1 favours those that set these documents apart from the others. Try 0.5."""
        return knots.top_words_at(self, self._place_of(value), n_words, feature_names, relevance)

    def _place_of(self, value: object) -> Places:
        if not (levels := self._setup().content_levels):
            raise ValueError("The topics have one wording, as the model was fitted without content=.")
        if value not in levels:
            raise ValueError(f"{self._fit.setup.content} has no value {value!r:.60}; it has {levels!r:.200}.")
        return Places.between(np.array([levels.index(value)], float), np.arange(len(levels), dtype=float))

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        if given.get("covariates") is None:
            raise ValueError("StructuralTopics needs covariates. Write fit(X, covariates=frame[['party']]).")
        return Side(covariates=read_covariates(given["covariates"], n_documents))

    def _read_evidence(self, n_documents: int, given: Mapping[str, object]) -> Side:
        """The table may have more columns than training's, of any type."""
        table, names = given.get("covariates"), [term.name for term in self._fit.setup.terms]
        return super()._read_evidence(n_documents, {**given, "covariates": design.only_columns(table, names)})

    def _may_be_side(self, y: object) -> bool:
        return hasattr(y, "columns") or isinstance(y, Mapping)

    def _complete_setup(self, setup: StructuralSetup, data: Data) -> StructuralSetup:
        covariates = [one[data.lengths > 0] for one in data.side.covariates]
        terms = design.terms_of(covariates, self.smooth, len(covariates[0].values))
        levels = content.levels if (content := _content_of(covariates, self.content)) else []
        setup = replace(setup, terms=terms, content=self.content, content_levels=levels)
        return super()._complete_setup(setup, data)

    def _planned_length(self, setup: StructuralSetup) -> int:
        """With `content`, a sweep costs three of LDA's, and twice as many would predict under 1% better."""
        return super()._planned_length(setup) // (1 if setup.content is None else 2)

    def _doc_priors(self, side: Side) -> Floats:
        terms = self._fit.setup.terms
        rows, kinds = design.distinct_rows(terms, design.matching(terms, side.covariates))
        priors: Floats = priors_of(product_by_row(rows, self._table("coef_")))[kinds]
        return priors

    def _wording(self, side: Side) -> Wording:
        places = self._fit.setup.places(side.covariates)
        return super()._wording(side) if places is None else knots.LocalWording.of(self, places)

    def _wording_for_effects(
        self, covariates: list[Covariate], training_counts: csr_array | None, workers: Workers
    ) -> Wording:
        setup, side = self._fit.setup, Side(covariates=covariates)
        is_small = setup.n_tokens <= cross_fitting.MOST_TOKENS_FOR_TOPIC * setup.n_topics
        has_own = {term.name for term in setup.terms} & {one.name for one in covariates}
        if training_counts is None or not is_small or not has_own:
            return self._wording(side)
        n_bytes = 8.0 * self._learnt()["topic_word_"].size * (2 + len(setup.content_levels))
        check_memory(cross_fitting.N_FOLDS * n_bytes, "The topics of each fold", "Pass other documents.")
        return self._cross_fitted(Data(Corpus.from_counts(training_counts), side), workers)

    def _cross_fitted(self, data: Data, workers: Workers) -> Wording:
        """Any covariate of training's that `data` lacks is hidden in all documents."""
        setup, by_name = self._fit.setup, {one.name: one for one in data.side.covariates}
        values = [
            term.values_of(by_name[term.name]) if term.name in by_name else np.full(setup.n_documents, np.nan)
            for term in setup.terms
        ]
        # A model from a file has its tokens' topics shuffled, so they are drawn anew.
        start = self._fit.shown.state | self._documents_state(data, self._table("doc_topic_"))
        start["layers"] = (np.arange(setup.n_tokens) % LOCAL_ONE_IN == 0).astype(np.int32)
        if (places := setup.places(data.side.covariates)) is None:
            setup, start["topic_word_scales"] = replace(setup, content=None), start["topic_word_scales"][:1]
        job = Job(setup, data, self._own_schedule().after_burn_in(self.n_iter_), workers)

        def sampler_without(is_hidden: NDArray[np.bool_]) -> CollapsedStructural:
            return _make_sampler(job, [np.where(is_hidden, np.nan, own) for own in values])

        def wording_of(means: Arrays) -> Wording:
            return knots.LocalWording.of_estimates(means, places) if places else Wording(means["topic_word"])

        return cross_fitting.cross_fitted(
            sampler_without, wording_of, setup.n_documents, start, job.schedule, self.n_iter_
        )

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"coef_": _read_coefs, "doc_topic_prior_": self._read_doc_prior}

    def _with_set_doc_prior(self) -> tuple[StructuralSetup, Arrays]:
        """The chain's prior is that of the coefficients."""
        return self._fit.setup, self._fit.shown.state | {"coefs": np.array(self._table("coef_"))}

    def _merged_attribute(self, name: str, merger: Merger) -> object:
        if name == "coef_":
            coefs = merger.mean(learnt := self._learnt()[name], -1)
            coefs[0] = np.log(merger.sum(priors_of(learnt[0])))  # the parts' priors add up
            return coefs
        return super()._merged_attribute(name, merger)

    def _panels(self) -> list[Panel]:
        if (content := self._fit.setup.content) is None:
            return []
        note = "The words that mark each group out in this topic."
        names = list(map(str, self.content_values_))
        return knots.wording_panel(self, f"Wording by {content}", note, names)
