"""StructuralTopics, DynamicTopics, LabeledLDA and EmbeddedTopics: what they recover, and their input."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

import fastgibbs
from fastgibbs import (
    LDA,
    DynamicTopics,
    EmbeddedTopics,
    LabeledLDA,
    StructuralTopics,
    choose_n_topics,
    tables,
)
from fastgibbs.metrics import match_topics
from tests.cases import CASES, as_tokens, small_documents
from tests.planted_effects import planted_study

SEEDS = pytest.mark.parametrize("seed", range(2))
WITH_EVIDENCE = pytest.mark.parametrize(
    "case", ["structural", "structural-content", "dynamic", "embedded"], indirect=True
)


@SEEDS
def test_covariates_shape_the_prior_and_predict_better(seed):
    means = np.array([[0.5, 0.3, 0.1, 0.1], [0.1, 0.1, 0.3, 0.5]])
    X, is_treated, _, topics = planted_study(seed, 12, 2400, means=means)
    table = pd.DataFrame({"treated": is_treated, "noise": np.random.default_rng(seed).normal(size=2400)})
    model = StructuralTopics(4, max_iter=200, random_state=seed).fit(X[:2000], covariates=table[:2000])
    assert model.coef_names_ == ["intercept", "treated: False", "treated: True", "noise"]
    assert np.abs(model.coef_[3]).max() < 0.15
    new = {"treated": [False, True, None], "noise": [0, 0, 0], "ignored": [[1], [2], [3]]}
    priors = model.transform(np.zeros((3, 400), int), covariates=new)[
        :, match_topics(topics, model.topic_word_)[0]
    ]
    np.testing.assert_allclose(priors[:2], means, atol=0.06)
    assert (np.diff(priors[[0, 2, 1], 0]) < 0).all()
    plain = LDA(4, max_iter=200, random_state=seed).fit(X[:2000])
    assert model.perplexity(X[2000:], covariates=table[2000:]) < 0.99 * plain.perplexity(X[2000:])


def changing_topics(seed, fractions):
    """Three topics of 20 words. A quarter of each goes from its first 5 words to its last 5, by
    `fractions`."""
    rng, blocks = np.random.default_rng(seed), np.eye(3)
    early, late = (
        np.kron(blocks, np.repeat(weights, 5) / 5) for weights in ([0.25, 0.4, 0.35, 0], [0, 0.4, 0.35, 0.25])
    )
    shares = rng.dirichlet([0.2] * 3, len(fractions))
    return (
        rng.multinomial(
            40, (1 - fractions[:, None]) * (shares @ early) + fractions[:, None] * (shares @ late)
        ),
        early,
        late,
    )


@SEEDS
def test_topics_drift_as_planted(seed):
    days = np.random.default_rng(seed).integers(0, 3653, 1200)
    (X, early, late), dates = changing_topics(seed, days / 3652), np.datetime64("2000-01-01") + days
    model = DynamicTopics(3, max_iter=200, random_state=seed).fit(X[:1000], times=dates[:1000])
    order = match_topics(early + late, model.topic_word_)[0]
    for time, truth in [
        ("1990-01-01", early),
        ("1 January 2005", (early + late) / 2),
        (np.datetime64("2010"), late),
    ]:
        assert np.abs(model.topic_word_at(time)[order] - truth).sum(axis=1).max() < 0.2
        np.testing.assert_allclose(model.topic_word_at(time).sum(axis=1), 1)
    assert len(set(model.top_words_at("2010-01-01", 5, relevance=0.3)[order[0]]) & set(range(15, 20))) >= 3
    assert model.knots_.dtype.kind == "M"
    plain = LDA(3, max_iter=200, random_state=seed).fit(X[:1000])
    assert model.perplexity(X[1000:], times=dates[1000:]) < 0.98 * plain.perplexity(X[1000:])
    np.testing.assert_allclose(model.transform(X[:3], times=[None] * 3), model.transform(X[:3]), atol=1e-6)


@SEEDS
def test_content_shifts_the_wording(seed):
    sides = np.arange(800) % 2
    X, early, late = changing_topics(seed, sides.astype(float))
    model = StructuralTopics(3, content="side", max_iter=200, random_state=seed).fit(
        X, covariates={"side": sides}
    )
    order = match_topics(early + late, model.topic_word_)[0]
    for side, truth in enumerate([early, late]):
        assert np.abs(model.topic_word_at(side)[order] - truth).sum(axis=1).max() < 0.15
    assert (
        model.score(X, covariates={"side": sides})
        > model.score(X)
        > model.score(X, covariates={"side": 1 - sides})
    )


def labeled_corpus(seed, n_documents=600):
    """Label i has the words from 10 i, and every document has the last ten words too."""
    rng = np.random.default_rng(seed)
    has = rng.random((n_documents, 4)) < 0.35
    weights = np.repeat(np.column_stack([has, np.ones(n_documents)]), 10, axis=1)
    X = rng.multinomial(60, weights / weights.sum(axis=1, keepdims=True))
    return as_tokens(X), [{"abcd"[label] for label in np.flatnonzero(row)} for row in has]


@SEEDS
def test_sets_of_labels_are_predicted_with_the_words_that_earned_them(seed):
    documents, y = labeled_corpus(seed)
    model = LabeledLDA(random_state=seed).fit(documents[:500], [*y[:300], *[None] * 200])
    assert model.topic_names_ == ("a", "b", "c", "d", None, None)
    assert model.score(documents[500:], y[500:]) > 0.95
    assert {len(labels) for labels in model.predict(documents[500:])} >= {0, 1, 2, 3}
    pairs = [pair for some in model.label_tokens(documents[500:]) for pair in some]
    assert [word for word, _ in pairs] == [word for words in documents[500:] for word in words]
    earned = [label == "abcd"[int(word[1:]) // 10] for word, label in pairs if word < "w0040"]
    assert np.mean(earned) > 0.97
    assert np.mean([label is None for word, label in pairs if word >= "w0040"]) > 0.5
    assert model.label_tokens([["w0001", "new", "w0011"]], [["b", "new"]])[0][1] == ("w0011", "b")
    assert "a" not in dict(model.label_tokens([["w0001"]], [["b"]])[0]).values()
    for shares, labels in zip(model.doc_topic_, y[:300], strict=False):
        assert set(model.classes_[shares[:4] > 0]) == labels


def test_one_label_for_each_document_gives_an_array_and_fills_in_the_others():
    documents = [["tea", "milk"], ["bus", "car"], ["tea"], ["car"], []]
    y = ["drink", "drive", None, np.nan, "drive"]
    assert LabeledLDA(2, random_state=0).fit_predict(documents, pd.Series(y)).tolist() == [
        "drink",
        "drive",
    ] * 2 + ["drive"]
    with pytest.warns(UserWarning, match="n_components=1 is raised to 4"):
        assert LabeledLDA(1).fit(documents, y).n_components_ == 4


def clustered(seed, n_dimensions, n_documents=400):
    """Four topics. The words tell only the first two from the last two, and the embeddings odd from even."""
    rng, topics = np.random.default_rng(seed), np.arange(n_documents) % 4
    X = rng.multinomial(6, np.kron(np.eye(2), np.full(10, 0.1))[topics // 2])
    centres = rng.normal(size=n_dimensions) * np.array([[1], [-1]])
    centres *= 6 / np.linalg.norm(centres[0])
    return X, 5 + centres[topics % 2] + rng.normal(size=(n_documents, n_dimensions)), topics


@pytest.mark.parametrize("n_dimensions", [2, 64, 600])
def test_words_and_embeddings_each_tell_what_the_other_cannot(n_dimensions):
    X, embeddings, topics = clustered(0, n_dimensions)
    model = EmbeddedTopics(4, n_init=3, random_state=0)
    assert adjusted_rand_score(topics[:300], model.fit_predict(X[:300], embeddings=embeddings[:300])) > 0.95
    assert adjusted_rand_score(topics[300:], model.predict(X[300:], embeddings=embeddings[300:])) > 0.9
    np.testing.assert_array_equal(
        model.transform(X[:2], embeddings=np.full((2, n_dimensions), np.nan)), model.transform(X[:2])
    )


def test_the_embeddings_unit_does_not_matter_and_they_stay_out_of_the_file(tmp_path):
    X, embeddings, _ = clustered(0, 8)
    fits = [
        EmbeddedTopics(4, max_iter=20, random_state=0).fit(X, embeddings=embeddings * unit)
        for unit in (1, 2.0**-20)
    ]
    np.testing.assert_allclose(fits[0].doc_topic_, fits[1].doc_topic_)
    chain = fits[0]._fit.shown
    assert {name for name, array in (chain.state | chain.estimates).items() if len(array) == 400} == {
        "assignments",
        "memberships",
    }


def test_a_document_with_an_embedding_and_no_word_has_a_main_topic():
    X, embeddings, _ = clustered(0, 8)
    X[:2], embeddings[1] = 0, 0
    model = EmbeddedTopics(4, max_iter=20, random_state=0)
    at_once = model.fit_transform(X, embeddings=embeddings)
    np.testing.assert_array_equal(at_once, model.transform(X, embeddings=embeddings))
    assert tables.documents(model, X, embeddings=embeddings).main_topic.isna().tolist()[:3] == [
        False,
        True,
        False,
    ]


def rows_of(side, rows):
    return {
        name: rows_of(own, rows) if isinstance(own, dict) else np.asarray(own)[rows]
        for name, own in side.items()
    }


@WITH_EVIDENCE
def test_answers_with_side_data_depend_on_the_document_alone(case, tmp_path):
    model, items = case.fit(), [*case.items(), [], ["never", "seen"]]
    model.save(tmp_path / "model.fgm")
    side, loaded = case.side(items), fastgibbs.load(tmp_path / "model.fgm", n_jobs=3)
    for verb in ("transform", "score_samples"):
        whole = getattr(model, verb)(items, **side)
        assert np.isfinite(whole).all()
        assert not np.array_equal(whole, getattr(model, verb)(items))
        for rows in (np.arange(62)[::-1], np.array([7]), np.array([60, 61]), np.array([], int)):
            np.testing.assert_array_equal(
                getattr(loaded, verb)([items[n] for n in rows], **rows_of(side, rows)), whole[rows]
            )


@WITH_EVIDENCE
def test_the_number_of_topics_is_chosen_with_side_data(case):
    choice = choose_n_topics(case.items(), [2, 3], estimator=case.make(), **case.side(case.items()))
    assert np.isfinite(choice.perplexity).all()


ONE_WORD = [["tea"]] * 4


@pytest.mark.parametrize(
    ("model", "side"),
    [
        (StructuralTopics(7), {"covariates": {"constant": [1] * 4, "lone": ["a", None, None, None]}}),
        (
            StructuralTopics(1, content="c"),
            {"covariates": {"c": ["a", "b", None, "a"], "x": [1e90, 0, 0, -1e90]}},
        ),
        (DynamicTopics(7), {"times": [1e-9, 2e-9, None, 1e50]}),
        (LabeledLDA(1), {"y": [["a"], ["a"], None, ["a"]]}),
        (EmbeddedTopics(7), {"embeddings": np.ones((4, 20))}),
        (EmbeddedTopics(1), {"embeddings": [[1], [0], [0], [0]]}),
    ],
)
def test_degenerate_data_gives_a_valid_model(model, side):
    model.set_params(max_iter=20, random_state=0).fit(ONE_WORD, **side)
    for table in (
        model.topic_word_,
        model.doc_topic_,
        model.transform(ONE_WORD, **({} if "y" in side else side)),
    ):
        np.testing.assert_allclose(table.sum(axis=1), 1)


NUMBERS, POINTS = np.arange(60.0), np.random.default_rng(0).normal(size=(60, 5))


@pytest.mark.parametrize(
    ("model", "side", "message"),
    [
        (StructuralTopics(), {}, "needs covariates"),
        (StructuralTopics(), {"y": pd.DataFrame({"x": NUMBERS})}, "covariates=covariates"),
        (StructuralTopics(), {"covariates": {"age": NUMBERS[1:]}}, "'age' has 59 values"),
        (StructuralTopics(), {"covariates": {"age": [None] * 60}}, "'age' has no value"),
        (StructuralTopics(content="party"), {"covariates": {"age": NUMBERS}}, "content must be one of 'age'"),
        (StructuralTopics(content="x"), {"covariates": {"x": ["a"] * 60}}, "'x', which has 1 distinct"),
        (StructuralTopics(smooth=3), {"covariates": {"x": NUMBERS}}, "smooth must list"),
        (DynamicTopics(), {}, "times=times"),
        (DynamicTopics(), {"times": NUMBERS[1:]}, "times has 59 values"),
        (DynamicTopics(), {"times": ["early", "late"] * 30}, "times has 'early' for document 0"),
        (DynamicTopics(), {"times": [1] * 60}, "two different times"),
        (DynamicTopics(n_knots=1), {"times": NUMBERS}, "n_knots"),
        (LabeledLDA(), {}, "requires y"),
        (LabeledLDA(), {"y": [["a"]]}, "y has 1 entries"),
        (LabeledLDA(), {"y": [[]] * 60}, "No document has both"),
        (LabeledLDA(), {"y": np.eye(60, 3)}, "matrix of zeros and ones"),
        (LabeledLDA(), {"y": [[{}]] * 60}, "y has {} for document 0"),
        (LabeledLDA(1), {"y": [["a"], []] * 30}, "no free topic"),
        (EmbeddedTopics(), {}, "needs embeddings"),
        (EmbeddedTopics(), {"y": POINTS}, "embeddings=embeddings"),
        (EmbeddedTopics(), {"embeddings": POINTS[1:]}, "embeddings has 59 rows"),
        (EmbeddedTopics(), {"embeddings": ["a text"] * 60}, "embeddings must be an array of numbers"),
        (EmbeddedTopics(), {"embeddings": [[1], [1, 2]] * 30}, "one length"),
        (EmbeddedTopics(), {"embeddings": csr_array(POINTS)}, "sparse"),
        (EmbeddedTopics(), {"embeddings": np.where(np.eye(60, 5), np.nan, POINTS)}, "in row 0"),
        (EmbeddedTopics(), {"embeddings": 0 * POINTS}, "no document has an embedding"),
        (EmbeddedTopics(embedding_weight=0), {"embeddings": POINTS}, "embedding_weight"),
    ],
)
def test_wrong_side_data_is_named(model, side, message):
    with pytest.raises(ValueError, match=message):
        model.fit(small_documents(), **side)


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("structural", lambda m: m.transform([[]], covariates={"side": ["a"]}), "no column 'time'"),
        (
            "structural",
            lambda m: m.transform([[]], covariates={"side": [1], "time": [1]}),
            "'side' has numbers",
        ),
        ("structural", lambda m: m.topic_word_at("a"), "without content"),
        ("structural-content", lambda m: m.topic_word_at("c"), "side has no value 'c'"),
        ("dynamic", lambda m: m.topic_word_at("2020-01-01"), "must be a number"),
        ("dynamic", lambda m: m.topic_word_at(None), "time must be"),
        (
            "dynamic",
            lambda m: [setattr(m, "topic_word_", m.topic_word_[::-1]), m.topic_word_at(3)],
            "has been set",
        ),
        ("embedded", lambda m: m.transform([[]], embeddings=[[1, 2]]), "2 columns.* 20"),
    ],
)
def test_side_data_unlike_trainings_is_named(name, call, message):
    with pytest.raises(ValueError, match=message):
        call(CASES[name].fit())


def test_numbers_that_hardly_differ_count_as_one():
    documents, tiny = small_documents(), np.arange(60) * 1e-320
    with pytest.raises(ValueError, match="two different times"):
        DynamicTopics(2, max_iter=5).fit(documents, times=tiny)
    for constant in (tiny, np.full(60, 0.1)):
        model = StructuralTopics(3, max_iter=20, random_state=0).fit(documents, covariates={"x": constant})
        near, same = (model.transform(documents, covariates={"x": constant + gap}) for gap in (0.01, 0))
        np.testing.assert_allclose(near, same, atol=0.02)


def test_knots_are_dates_for_dates_in_digits_and_ignore_a_mistyped_year():
    times = [22030105, *(19900301 + 10_000 * (n % 5) for n in range(59))]
    model = DynamicTopics(2, max_iter=5).fit(small_documents(), times=times)
    assert model.knots_[-1] == np.datetime64("1994-03-01")
    np.testing.assert_array_equal(model.topic_word_at(19920301), model.topic_word_at("1992-03-01"))
