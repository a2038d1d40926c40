"""The models inside scikit-learn's pipelines and searches."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fastgibbs import (
    HDP,
    LDA,
    PLSI,
    AuthorTopic,
    CommentLDA,
    CorrelatedTopics,
    LinkLDA,
    SupervisedLDA,
    SupervisedLDAClassifier,
    Tokenizer,
    UnigramMixture,
)
from tests.cases import CASES, assert_same_fit, side_data, small_documents
from tests.planted_meaning import LEXICON

WITH_LISTS = [AuthorTopic, LinkLDA, CommentLDA]
WITH_SIDE = [*WITH_LISTS, SupervisedLDA, SupervisedLDAClassifier]
TOPIC_MODELS = [*WITH_SIDE, LDA, PLSI, HDP, UnigramMixture, CorrelatedTopics]
DOCUMENTS = small_documents()
TEXTS = list(map(" ".join, DOCUMENTS))


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def quick(model):
    return model(3, max_iter=8, random_state=0)


def split(texts):
    return [text.split() for text in texts]


def on_texts(model, *later):
    return Pipeline([("split", FunctionTransformer(split)), ("topics", model), *later])


def without_routing(side):
    return {name if name == "y" else f"topics__{name}": entries for name, entries in side.items()}


@pytest.mark.parametrize("first", [Tokenizer, CountVectorizer])
@pytest.mark.parametrize("model", TOPIC_MODELS)
def test_a_pipeline_names_the_topics(model, first):
    texts = ["apple pear plum", "rocket orbit moon pear", "plum moon"] * 4
    pipeline = Pipeline([("words", first()), ("topics", quick(model))])
    shares = pipeline.fit_transform(texts, **without_routing(side_data(model, split(texts))))
    names = [f"{model.__name__.lower()}{topic}" for topic in range(shares.shape[1])]
    assert pipeline.get_feature_names_out().tolist() == names


def test_a_tokenizer_may_know_more_words_than_the_model():
    texts = ["apple pear plum", "rocket orbit moon"] * 3
    tokenizer = Tokenizer().fit(texts)
    pipeline = make_pipeline(tokenizer, quick(LDA).fit(tokenizer.transform(texts[:1])))
    assert pipeline.get_feature_names_out().tolist() == ["lda0", "lda1", "lda2"]


@pytest.mark.parametrize("model", TOPIC_MODELS)
def test_pandas_output_keeps_the_documents_index(model):
    X, side = pd.Series(DOCUMENTS, index=range(160, 100, -1)), side_data(model, DOCUMENTS)
    plain, framed = quick(model).fit(X, **side), quick(model).set_output(transform="pandas")
    expected = pd.DataFrame(plain.transform(X), X.index, plain.get_feature_names_out())
    for table in (framed.fit_transform(X, **side), framed.transform(X)):
        pd.testing.assert_frame_equal(table, expected)
    np.testing.assert_array_equal(framed.predict(X), plain.predict(X))


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize("model", WITH_SIDE)
def test_side_data_reaches_every_fit_of_a_pipeline(model, routes):
    side = side_data(model, DOCUMENTS)
    alone, given = quick(model).fit(DOCUMENTS, **side), side if routes else without_routing(side)
    with sklearn.config_context(enable_metadata_routing=routes):
        for verb in ("fit", "fit_transform", "fit_predict"):
            getattr(pipeline := on_texts(quick(model)), verb)(TEXTS, **given)
            assert_same_fit(pipeline["topics"], alone)


@pytest.mark.parametrize("routes", [False, True])
@pytest.mark.parametrize("model", WITH_SIDE)
def test_each_fold_of_a_pipeline_gets_its_own_side_data(model, routes):
    side, folds = side_data(model, DOCUMENTS), KFold(2, shuffle=True, random_state=0)
    y = side.pop("y", None)
    params = side if routes else without_routing(side)
    with sklearn.config_context(enable_metadata_routing=routes):
        pipeline = on_texts(quick(model))
        result = cross_validate(pipeline, TEXTS, y, cv=folds, params=params, return_estimator=True)
        search = GridSearchCV(pipeline, {"topics__n_components": [3]}, cv=folds).fit(TEXTS, y, **params)
    for n, rows in enumerate(folds.split(DOCUMENTS)):
        train, test = ([DOCUMENTS[row] for row in part] for part in rows)
        alone = quick(model).fit(train, **side_data(model, train))
        assert_same_fit(alone, result["estimator"][n]["topics"])
        expected = alone.score(test, **side_data(model, test) if routes or y else {})
        assert result["test_score"][n] == search.cv_results_[f"split{n}_test_score"][0] == expected


@pytest.mark.parametrize("model", WITH_LISTS)
def test_transform_gets_side_data_on_request_in_training_as_later(model, routing):
    side, y = side_data(model, DOCUMENTS), np.arange(60)
    alone = quick(model).fit(DOCUMENTS, **side)
    asking = quick(model).set_transform_request(**dict.fromkeys(side, True))
    for step, evidence in ((quick(model), {}), (asking, side)):
        shares = alone.transform(DOCUMENTS, **evidence)
        pipeline = on_texts(clone(step), ("ridge", Ridge())).fit(TEXTS, y, **side)
        np.testing.assert_array_equal(pipeline[:-1].transform(TEXTS, **evidence), shares)
        np.testing.assert_array_equal(pipeline["ridge"].coef_, Ridge().fit(shares, y).coef_)
    streams = {name: iter(entries) for name, entries in side.items()}
    np.testing.assert_array_equal(asking.fit_transform(DOCUMENTS, **streams), shares)
    unasked = on_texts(quick(model)).fit(TEXTS, **side)
    with pytest.raises(TypeError, match="not routed"):
        unasked.transform(TEXTS, **side)
    np.testing.assert_array_equal(unasked.predict(TEXTS, **side), shares.argmax(axis=1))


def test_side_data_may_be_routed_under_another_name(routing):
    links = side_data(LinkLDA, DOCUMENTS)["links"]
    pipeline = on_texts(quick(LinkLDA).set_fit_request(links="cited"), ("ridge", Ridge()))
    pipeline.fit(TEXTS, np.arange(60), cited=links)
    assert_same_fit(pipeline["topics"], quick(LinkLDA).fit(DOCUMENTS, links=links))


def test_a_later_steps_rows_of_targets_are_not_taken_for_side_data():
    links, y = side_data(LinkLDA, DOCUMENTS)["links"], [[n, n % 2] for n in range(60)]
    pipeline = on_texts(quick(LinkLDA), ("ridge", Ridge())).fit(TEXTS, y, topics__links=links)
    assert pipeline.predict(TEXTS).shape == (60, 2)


@pytest.mark.parametrize(
    "case",
    {case.model: name for name, case in CASES.items() if "y" not in case.side([])}.values(),
    indirect=True,
)
def test_a_routing_pipeline_scores_with_and_without_weights(case, routing):
    X, weights = case.items()[:60], np.arange(60) % 3
    estimator = case.model(
        max_iter=4, random_state=0, **{"lexicon": LEXICON} if case.has("lexicon") else {}
    ).set_score_request(sample_weight=True)
    pipeline = make_pipeline(estimator).fit(X, **case.side(X))
    scores = estimator.score_samples(X)
    assert pipeline.score(X) == scores.sum()
    assert pipeline.score(X, sample_weight=weights) == pytest.approx(scores @ weights)
    for wrong in (weights[1:], -weights, ["heavy"] * 60):
        with pytest.raises(ValueError, match=r"sample_weight .* each of the 60 items"):
            estimator.score(X, sample_weight=wrong)


def test_fit_predict_gives_the_runs_own_estimate():
    model = quick(LDA)
    np.testing.assert_array_equal(model.fit_predict(iter(DOCUMENTS)), model.doc_topic_.argmax(axis=1))
    labels = ["a", "b", "c", None] * 15
    filled = quick(UnigramMixture).fit_predict(DOCUMENTS, labels)
    assert all(label in (None, guess) for label, guess in zip(labels, filled, strict=True))
    model = quick(SupervisedLDA)
    np.testing.assert_allclose(model.fit_predict(DOCUMENTS, np.arange(60)), model.doc_topic_ @ model.coef_)
