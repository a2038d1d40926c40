"""Topics that are shaped to predict a response: a number, or a class."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags

from fastgibbs._checks import check_number, check_stored
from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.needs import Needs
from fastgibbs._estimator.set_tables import Check, read_finite
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import product_by_row
from fastgibbs._training.run import Array, Arrays, Chain
from fastgibbs.data.side import LARGEST_RESPONSE, Side, entries_of, read_classes, read_numbers
from fastgibbs.text.tokenizer import Tokenizer
from fastgibbs.topics._collapsed.sampler import MAX_TOPICS_WITH_MATRIX
from fastgibbs.topics._shared.memory import Workload, plus
from fastgibbs.topics._shared.merging import Merger
from fastgibbs.topics._shared.ranking import Panel, extremes, topic_rows
from fastgibbs.topics._shared.setup import ONLINE_SWEEPS, Data, TopicInference
from fastgibbs.topics._side_data.base import LDAVariant, VariantSetup, variant_needs, variant_sampler
from fastgibbs.topics.correlated.logistic_normal import softmax
from fastgibbs.topics.supervised.sampler import STEP_SIZE_RANGE, Classes, CollapsedSupervised, Numbers

AnySetup = TypeVar("AnySetup", bound=VariantSetup)

MAX_CLASSES = 1000
LARGEST_COEF = 1e9
PRIOR_RANGES = {"coef_scale": (1e-3, 1e3)}

# The classifier's default. On news, bills and questions, accuracy levels off at about four topics a class.
TOPICS_FOR_CLASS, FEWEST_TOPICS = 4, 10


def _responses(data: Data) -> tuple[NDArray[np.intp], Floats]:
    """The documents that have both a word and a response; and their numbers, or their classes' places."""
    if (responses := data.side.responses) is None:
        classes = data.side.lists["classes"].corpus
        responses = np.full(len(classes.lengths), np.nan)
        responses[classes.lengths > 0] = classes.words
    labelled = np.flatnonzero(~np.isnan(responses) & (data.lengths > 0))
    return labelled, responses[labelled]


def _make_regressor(job: Job["RegressorSetup", Data]) -> CollapsedSupervised:
    setup, (labelled, numbers) = job.setup, _responses(job.data)
    family = Numbers((numbers - setup.response_mean) / setup.response_scale, setup.side_priors["coef_scale"])
    return CollapsedSupervised(family, labelled, setup.sampler_input(job))


def _make_classifier(job: Job["ClassifierSetup", Data]) -> CollapsedSupervised:
    setup, (labelled, places) = job.setup, _responses(job.data)
    family = Classes(places.astype(np.int32), len(setup.labels["classes"]), setup.side_priors["coef_scale"])
    return CollapsedSupervised(family, labelled, setup.sampler_input(job))


def _classifier_needs(work: Workload) -> Needs:
    n_scores = work.documents.n_documents * len(work.side.lists["classes"].names)
    return plus(variant_needs(work, per_share=18), 48 * n_scores, saved=16 * n_scores)


@dataclass(frozen=True, eq=False)
class RegressorSetup(VariantSetup):
    # It starts at random, as topics that have formed without the responses hardly adapt to them.
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(_make_regressor, needs=partial(variant_needs, per_share=18, per_pair=32))
    }
    prior_ranges = PRIOR_RANGES

    response_mean: float = 0.0  # the sampler has (y - mean) / scale
    response_scale: float = 1.0

    def with_side(self, data: Data) -> Self:
        known = _responses(data)[1]
        mean, scale = (float(known.mean()), float(known.std())) if len(known) else (0.0, 0.0)
        scale = max(scale, 1e-9 * abs(mean), 1e-100)  # responses that are all the same are predicted as that
        return replace(super().with_side(data), response_mean=mean, response_scale=scale)

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        check_number("the responses' mean", self.response_mean, -LARGEST_RESPONSE, LARGEST_RESPONSE)
        check_number("the responses' scale", self.response_scale, 1e-300, 2 * LARGEST_RESPONSE)
        shape = self.n_topics, 1
        for arrays in (chain.state, chain.estimates):
            check_stored("coef_", arrays["coefs"], np.float64, shape, -LARGEST_COEF, LARGEST_COEF)
            check_stored("noise_variance_", arrays["noise"], np.float64, (1,), 1e-30, 1e30)

    def attributes(self, chain: Chain) -> dict[str, object]:
        return super().attributes(chain) | {
            "coef_": self.response_mean + self.response_scale * chain.estimates["coefs"][:, 0],
            "noise_variance_": float(self.response_scale**2 * chain.estimates["noise"][0]),
        }


class ClassifierSetup(VariantSetup):
    # Its burn-in is longer than LDA's, for the coefficients' step size to adapt.
    inferences: ClassVar[Mapping[str, TopicInference]] = {
        "collapsed": variant_sampler(
            _make_classifier, needs=_classifier_needs, online_sweeps=ONLINE_SWEEPS, online_burn_in_share=1 / 4
        )
    }
    kinds, prior_ranges = ("classes",), PRIOR_RANGES

    def check_chain(self, chain: Chain) -> None:
        super().check_chain(chain)
        shape, size = (self.n_topics, len(self.labels["classes"])), chain.state["step_size"]
        for arrays in (chain.state, chain.estimates):
            check_stored("coef_", arrays["coefs"], np.float64, shape, -LARGEST_COEF, LARGEST_COEF)
        check_stored("the step size", size, np.float64, (1,), *STEP_SIZE_RANGE)

    def attributes(self, chain: Chain) -> dict[str, object]:
        coefs = chain.estimates["coefs"].T
        return super().attributes(chain) | {
            "n_components_": self.n_topics,
            "classes_": np.array(self.labels["classes"]),
            "coef_": coefs - coefs.mean(axis=0),
        }


@dataclass(eq=False, repr=False, kw_only=True)
class Supervised(LDAVariant[AnySetup]):
    """What the regressor and the classifier share."""

    doc_topic_prior: ArrayLike = 0.1
    coef_scale: float = 5.0

    _side_names, _most_topics = ("y",), MAX_TOPICS_WITH_MATRIX

    def fit(
        self, X: object, y: object = None, *, feature_names: object = None, tokenizer: Tokenizer | None = None
    ) -> Self:
        """`y` has each document's response, or None or NaN. A document without one counts by its words alone,
        and one without words not at all."""
        return self._learn(X, y, feature_names=feature_names, tokenizer=tokenizer)

    def _settable(self) -> dict[str, Check]:
        return super()._settable() | {"coef_": read_finite}

    def _merged_attribute(self, name: str, merger: Merger) -> object:
        if name == "coef_":
            return merger.mean(self._learnt()[name], -1)
        return super()._merged_attribute(name, merger)

    def _documents_state(self, data: Data, mixtures: Floats) -> Arrays:
        coefs = np.clip(self._sampler_coefs(), -LARGEST_COEF, LARGEST_COEF)
        return super()._documents_state(data, mixtures) | {"coefs": np.ascontiguousarray(coefs)}

    @abstractmethod
    def _sampler_coefs(self) -> Floats:
        """`coef_` as a state holds it."""

    def _check_side(self, data: Data) -> None:
        if not len(_responses(data)[0]):
            raise ValueError(
                "No document has both a word and a response in y, so there is nothing to predict by."
            )

    def _score(self, metric: Callable[..., float], X: object, y: object, sample_weight: object) -> float:
        predicted = self.predict(X)
        known, truth = self._truth(y, len(predicted))
        if not known.any():
            raise ValueError("y has no response, so there is nothing to score.")
        if sample_weight is not None:
            sample_weight = np.array(entries_of("sample_weight", sample_weight, len(known)))[known]
        return float(metric(truth, predicted[known], sample_weight=sample_weight))

    @abstractmethod
    def _truth(self, y: object, n_documents: int) -> tuple[NDArray[np.bool_], Array]:
        """Which documents have a response, and those responses."""


@dataclass(eq=False, repr=False, kw_only=True)
class SupervisedLDA(RegressorMixin, Supervised[RegressorSetup]):
    """Supervised LDA, a regressor in which the responses shape the topics (Blei and McAuliffe 2007).

        theta_d, phi_k, z_di and w_di                 as in LDA
        coef_k ~ Normal(0, coef_scale^2)              for each topic k, with y standardised
        y_d ~ Normal(mean_i coef_(z_di), noise)       for each document d, over its tokens i

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering, `init`,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Parameters
    ----------
    coef_scale : float, default=5.0
        The standard deviation of each coefficient's normal prior, in standard deviations of `y`.

    Attributes
    ----------
    coef_ : array of shape (n_components,)
        The response of a document that is all of one topic. There is no intercept, as shares sum to 1.
    noise_variance_ : float
        Of the training responses around their tokens' topics, which were drawn to suit them. The error on new
        documents is larger.
    """

    _name_in_file, _setup_type = "SupervisedLDA", RegressorSetup

    def predict(self, X: object, **side: object) -> Floats:
        """Each document's response, from its words: `transform(X) @ coef_`."""
        return super().predict(X, **side)

    def score(self, X: object, y: object = None, sample_weight: object = None) -> float:  # type: ignore[override]
        """R², on the documents that have a response. `score_samples` and `perplexity` are of the words."""
        return self._score(r2_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on scikit-learn's test data, which are not words
        return tags

    def _predict_from(self, mixtures: Floats) -> Floats:
        return product_by_row(mixtures, self._table("coef_")[:, None])[:, 0]

    def _sampler_coefs(self) -> Floats:
        setup = self._setup()
        return np.asarray((self._table("coef_")[:, None] - setup.response_mean) / setup.response_scale)

    def _truth(self, y: object, n_documents: int) -> tuple[NDArray[np.bool_], Array]:
        responses = read_numbers(y, n_documents)
        return (known := ~np.isnan(responses)), responses[known]

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        return Side(responses=read_numbers(given.get("y"), n_documents))

    def _panels(self) -> list[Panel]:
        effects, ends = self.coef_ - self._setup().response_mean, extremes(self.coef_)
        rows = [topic_rows({*ends, topic}, effects) for topic in range(len(effects))]
        note = "How far a document all of one topic is from the mean response, beside the extremes."
        return [Panel("Effect on the response", note, "topics", rows, "response", self.coef_)]

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        return {"prediction": self._predict_from(mixtures)}


@dataclass(eq=False, repr=False)
class SupervisedLDAClassifier(ClassifierMixin, Supervised[ClassifierSetup]):
    """Supervised LDA for two or more classes, which shape the topics (Wang, Blei and Fei-Fei 2009).

        theta_d, phi_k, z_di and w_di             as in LDA
        coef_ck ~ Normal(0, coef_scale^2)         for each class c and topic k
        y_d ~ softmax(mean_i coef_(z_di))         for each document d, over its tokens i

    Classes are strings or whole numbers. -1 marks a document without one too, unless `y` has just one
    other, or a lower one. Beside 0 and 1 alone it could be either, and is refused.

    It has the parameters, attributes and methods of `LDA`'s collapsed sampler, but for tempering,
    `inflate_priors`, `transform_tokens` and `log_likelihood`; and these.

    Parameters
    ----------
    n_components : int, default=None
        The number of topics. None is four for each class, from 10 to 1,000, or as many as `seed_words` or
        an array of priors calls for.
    coef_scale : float, default=5.0
        The standard deviation of each coefficient's normal prior.

    Attributes
    ----------
    n_components_ : int
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_classes, n_components)
        The logits of a document that is all of one topic. Columns sum to 0, even for two classes.
    """

    n_components: int | None = None  # type: ignore[assignment]
    _: KW_ONLY
    init: str = "auto"

    _name_in_file, _setup_type = "SupervisedLDAClassifier", ClassifierSetup

    def predict(self, X: object, **side: object) -> Array:
        """Each document's likeliest class, from its words."""
        return super().predict(X, **side)

    def predict_proba(self, X: object) -> Floats:
        """Documents x classes: the softmax of `transform(X) @ coef_.T`."""
        return self._chances(self._trained_shares(X))

    def score(self, X: object, y: object = None, sample_weight: object = None) -> float:  # type: ignore[override]
        """Accuracy, on the documents that have a class. `score_samples` and `perplexity` are of the words."""
        return self._score(accuracy_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's test data, which are not words
        return tags

    def _chances(self, mixtures: Floats) -> Floats:
        """Documents x classes: their probabilities."""
        return softmax(product_by_row(mixtures, self._sampler_coefs()))

    def _sampler_coefs(self) -> Floats:
        return np.asarray(self._table("coef_").T)

    def _predict_from(self, mixtures: Floats) -> Array:
        likeliest: NDArray[np.intp] = self._chances(mixtures).argmax(axis=1)
        return np.array(self._labels("classes"))[likeliest]

    def _truth(self, y: object, n_documents: int) -> tuple[NDArray[np.bool_], Array]:
        classes = read_classes(y, n_documents, self._labels("classes"))
        return classes.corpus.lengths > 0, np.array(classes.names)[classes.corpus.words]

    def _read_side(self, n_documents: int, given: Mapping[str, object]) -> Side:
        return Side({"classes": read_classes(given.get("y"), n_documents)})

    def _n_topics(self, side: Side) -> int:
        if self.n_components is not None:
            return super()._n_topics(side)
        n_classes = len(side.lists["classes"].names) if side.lists else 0
        return self._default_topics(max(TOPICS_FOR_CLASS * n_classes, FEWEST_TOPICS))

    def _check_side(self, data: Data) -> None:
        super()._check_side(data)
        if not 2 <= (n_classes := len(data.side.lists["classes"].names)) <= MAX_CLASSES:
            raise ValueError(
                f"A classifier needs from 2 to {MAX_CLASSES:,} classes, and y has "
                + ("only one class." if n_classes == 1 else f"{n_classes:,}. For numbers, use SupervisedLDA.")
            )

    def _panels(self) -> list[Panel]:
        note = "The log-odds that a document all of this topic gives each class, against the average one."
        return [Panel.top("Classes that it favours", note, self.coef_.T, self.classes_, "classes", "signed")]

    def _predictions(self, counts: csr_array, mixtures: Floats) -> dict[str, object]:
        chances = self._chances(mixtures)
        classes = self.classes_[chances.argmax(axis=1)].tolist()
        return {"prediction": classes, "probability": chances.max(axis=1)}
