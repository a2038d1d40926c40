"""`topic_effects`: its intervals against planted truth, its regression against plain formulas, and its
input."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from fastgibbs import LDA, DynamicTopics, LabeledLDA, StructuralTopics, UnigramMixture, load, topic_effects
from fastgibbs._training.workers import Workers
from fastgibbs.topics._results import calibration
from fastgibbs.topics._results.regression import Regression
from fastgibbs.topics._shared.base import TopicModel
from fastgibbs.topics.structural import cross_fitting
from tests.cases import CASES, small_documents
from tests.planted_effects import MEANS, Planted, are_covered, found_effects, planted_study

TOPIC_CASES = [
    name
    for name, case in CASES.items()
    if issubclass(case.model, TopicModel) and (case.params["n_components"] or 0) < 40
]
TRUTH = MEANS[1] - MEANS[0]


def knowing(study):
    """A model with the true topics, which spares the tests a fit."""
    model = LDA(len(study.topics), doc_topic_prior=0.6, max_iter=1, init="random", random_state=0).fit(
        study.X
    )
    model.topic_word_ = (study.topics + 1e-12) / (1 + 1e-12 * study.topics.shape[1])
    return model


def over_studies(length, n_studies=30, **params):
    studies = [planted_study(seed, length, **params) for seed in range(n_studies)]
    return [found_effects(study, knowing(study)) for study in studies]


@pytest.mark.parametrize(("length", "n_groups"), [(6, None), (6, 24), (200, 24)])
def test_intervals_cover_planted_effects_that_are_not_shrunk(length, n_groups):
    tables = over_studies(length, n_groups=n_groups, n_documents=500)
    # The standard errors over 30 studies are 0.02 for the coverage, and 0.03 to 0.05 for the size.
    assert 0.87 <= np.mean(list(map(are_covered, tables))) <= 0.995
    assert np.mean([table.estimate for table in tables], axis=0) @ TRUTH / (TRUTH @ TRUTH) == pytest.approx(
        1, abs=0.17 if n_groups else 0.12
    )


def test_the_check_notices_shares_that_are_not_calibrated(monkeypatch):
    monkeypatch.setattr(calibration, "calibrated_shares", lambda posterior, regression, counts, start: start)
    assert np.mean(list(map(are_covered, over_studies(6, n_documents=500)))) < 0.87


@pytest.mark.filterwarnings("ignore:Some values of 'treated' have under 10")  # as a group may be empty
def test_a_placebo_for_whole_groups_needs_the_groups():
    studies = [planted_study(seed, 30, n_groups=20, means=MEANS[[0, 0]]) for seed in range(20)]
    with_groups, without = (
        np.mean(
            [
                ~are_covered(found_effects(study._replace(groups=own(study)), knowing(study)), 0)
                for study in studies[:n_studies]
            ]
        )
        for own, n_studies in ((lambda study: study.groups, 20), (lambda study: None, 6))
    )
    assert with_groups <= 0.15 < 0.3 < without  # 0.05 of 100 related tests varies by 0.03


def test_groups_with_texts_of_other_lengths_show_no_false_effect():
    """Short texts lie nearer the prior, which a plain regression takes for an effect."""
    covered = []
    for seed in range(20):
        short, long = (
            planted_study(seed, length, 600, means=np.array([[0.6, 0.1, 0.1, 0.1, 0.1]] * 2))
            for length in (4, 100)
        )
        study = short._replace(X=np.where(short.is_treated[:, None], short.X, long.X))
        covered.append(are_covered(found_effects(study, knowing(study)), 0))
    assert np.mean(covered) >= 0.88


def test_the_bias_of_the_quick_posterior_is_taken_out(monkeypatch):
    """It shows where a document has few tokens and few topics, and those have much the same words."""
    rng, is_short = np.random.default_rng(0), np.arange(20_000) % 2 == 1
    topics, shares = rng.dirichlet(np.full(400, 0.5), 3), rng.dirichlet([0.3, 0.15, 0.05], 20_000)
    study = Planted(rng.multinomial(np.where(is_short, 4, 60), shares @ topics), is_short, None, topics)
    model, original = knowing(study), calibration.mixture_posterior
    assert found_effects(study, model).estimate.abs().max() < 0.016
    monkeypatch.setattr(
        calibration, "mixture_posterior", lambda *given: original(*given)._replace(sampled=None)
    )
    assert found_effects(study, model).estimate.abs().max() > 0.025


def test_a_covariate_that_the_topics_were_fitted_with_has_no_effect_by_that_alone(monkeypatch):
    """In so few tokens, the topics can follow a covariate that says nothing."""
    fits = []
    for seed in range(16):
        study = planted_study(seed, 6, 200, means=MEANS[[0, 0]])
        covariates = {"x": study.is_treated}
        model = StructuralTopics(8, max_iter=160, random_state=seed).fit(study.X, covariates=covariates)
        fits.append((model, study.X, covariates))

    def mean_squared_t():
        table = pd.concat([topic_effects(*fit) for fit in fits])
        return np.square(3.92 * table.estimate / (table.high - table.low)).mean()

    honest = mean_squared_t()
    monkeypatch.setattr(cross_fitting, "MOST_TOKENS_FOR_TOPIC", 0)
    assert honest < 1.3 < mean_squared_t()


@pytest.mark.parametrize("names", [["side"], ["time"], ["side", "time"]])
def test_a_loaded_structural_model_gives_the_same_effects(names, tmp_path):
    case = CASES["structural-content"]
    (model := case.trained()).save(tmp_path / "m")
    covariates = pd.DataFrame(case.side(case.items())["covariates"]).fillna(3)[names]
    tables = (topic_effects(one, case.items(), covariates) for one in (model, load(tmp_path / "m")))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_a_labelled_models_own_labels_are_no_covariate():
    documents, y = small_documents(), ["tea", "car"] * 30
    model = LabeledLDA(max_iter=10, random_state=0).fit(documents, y)
    with pytest.raises(ValueError, match="'kind' has the labels"):
        topic_effects(model, documents, {"kind": y})


def test_new_documents_need_their_embeddings():
    case, covariates = CASES["embedded"], {"x": np.arange(59) % 7}
    model, documents = case.trained(), case.items()[1:]
    with pytest.raises(ValueError, match="need embeddings="):
        topic_effects(model, documents, covariates)
    embeddings = case.side(documents)["embeddings"]
    one, other = (
        topic_effects(model, documents, covariates, embeddings=own) for own in (embeddings, -embeddings)
    )
    assert not np.allclose(one.estimate, other.estimate)


def test_a_curve_follows_a_sudden_rise():
    def truth(x):
        return 0.1 + 0.6 * np.exp(-(((x - 0.5) / 0.04) ** 2) / 2)

    covered = []
    for rng in map(np.random.default_rng, range(6)):
        x, topics = rng.random(1500), rng.dirichlet(np.full(200, 0.1), 2)
        shares = rng.beta(3 * truth(x), 3 * (1 - truth(x)))
        X = rng.multinomial(30, np.column_stack([shares, 1 - shares]) @ topics)
        curve = topic_effects(knowing(Planted(X, None, None, topics)), X, {"x": x}, smooth="x")[:50]
        covered.append(are_covered(curve, truth(curve.value.astype(float))))
    assert np.mean(covered) > 0.88


@pytest.mark.parametrize("kind", [LDA, StructuralTopics])
def test_fitted_topics_give_the_planted_effects(kind):
    study = planted_study(0, 20, 2000)
    side = {"covariates": {"treated": study.is_treated}} if kind is StructuralTopics else {}
    effects = found_effects(study, kind(5, max_iter=200, random_state=0).fit(study.X, **side))
    np.testing.assert_allclose(effects.estimate, TRUTH, atol=0.045)


def test_documents_with_one_topic_are_not_shrunk():
    rng = np.random.default_rng(0)
    topics, is_treated = np.array([[0.4, 0.3, 0.2, 0.1], [0.1, 0.2, 0.3, 0.4]]), np.arange(20_000) % 2 == 1
    X = rng.multinomial(3, topics[(rng.random(20_000) < np.where(is_treated, 0.7, 0.3)).astype(int)])
    model = UnigramMixture(2, max_iter=1, random_state=0).fit(X)
    model.topic_word_, model.weights_ = topics, [0.5, 0.5]
    effect = topic_effects(model, X, {"treated": is_treated}).iloc[1]
    assert effect.low < 0.4 < effect.high < effect.low + 0.06


def test_a_curve_and_a_slope_follow_the_truth_with_the_other_held_fixed():
    rng = np.random.default_rng(0)
    topics, days = rng.dirichlet(np.full(200, 0.1), 2), rng.integers(0, 1000, 4000)
    age = 40 + days / 100 + rng.normal(0, 5, 4000)

    def truth(days, age):
        return 0.5 + 0.2 * np.sin(days / 200) + 0.005 * (age - 45)

    shares = rng.beta(4 * truth(days, age), 4 * (1 - truth(days, age)))
    X = rng.multinomial(15, np.column_stack([shares, 1 - shares]) @ topics)
    dates = pd.to_datetime(days, unit="D")
    model = knowing(Planted(X, None, None, topics))
    table = topic_effects(model, X, pd.DataFrame({"date": dates, "age": age}))
    own = table[table.topic == 0]
    curve, (_, slope) = own[own.covariate == "date"], next(own[own.covariate == "age"].iterrows())
    assert (len(curve), curve.value.iloc[0], curve.value.iloc[-1]) == (50, dates.min(), dates.max())
    expected = truth(np.array([(value - pd.Timestamp(0)).days for value in curve.value]), age.mean())
    assert np.abs(curve.estimate - expected).mean() < 0.025
    assert slope.value is None
    assert slope.estimate == pytest.approx(0.005, abs=0.002)
    by_number = topic_effects(model, X, {"date": days, "age": age}, smooth=["date"])
    np.testing.assert_allclose(by_number.estimate, table.estimate, atol=1e-9)


def test_a_curve_does_not_take_a_category_to_before_its_time():
    years = np.arange(600) // 6
    is_old = years < 30
    X = np.random.default_rng(0).multinomial(50, np.where(is_old[:, None], [0.9, 0.1], [0.2, 0.8]))
    model = LDA(2, max_iter=1).fit(X)
    model.topic_word_ = [[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]]
    table = topic_effects(model, X, {"year": years, "party": np.where(is_old, "old", "new")}, smooth="year")
    curve = table[(table.topic == 0) & (table.covariate == "year")].set_index("value").estimate
    assert (curve.iloc[3], curve.iloc[-3]) == pytest.approx((0.9, 0.2), abs=0.04)


def test_the_regression_is_bell_and_mccaffreys():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(8), [1, 1, 2, 3, 3, 5, 7, 9])
    design = np.column_stack([np.ones(31), groups % 2, rng.normal(size=31)])
    outcomes, contrast = rng.normal(size=(31, 2)), np.array([0.5, 1, -2])
    weights = contrast @ np.linalg.pinv(design)
    residual_maker, columns = np.eye(31) - design @ np.linalg.pinv(design), []
    for own in (groups == group for group in range(8)):
        columns.append(
            residual_maker[:, own] @ np.linalg.inv(linalg.sqrtm(residual_maker[own][:, own])) @ weights[own]
        )
    columns = np.array(columns)
    values = np.linalg.eigvalsh(columns @ columns.T)
    margins = np.linalg.norm(columns @ outcomes, axis=0) * stats.t.ppf(
        0.95, values.sum() ** 2 / (values**2).sum()
    )
    found = Regression(design, groups).intervals(outcomes, contrast[None], 0.9)
    np.testing.assert_allclose(np.array(found)[:, 0], weights @ outcomes + np.outer([0, -1, 1], margins))


@pytest.mark.parametrize("name", TOPIC_CASES)
def test_every_topic_model_has_effects_that_add_up_on_any_threads(name):
    model, documents = CASES[name].fit(), CASES[name].items()
    covariates = {"side": ["ab"[n % 2] for n in range(60)], "size": np.arange(60) % 7}
    table = topic_effects(model, documents, covariates)
    assert list(table)[:6] == ["topic", "covariate", "value", "estimate", "low", "high"]
    assert table.topic.tolist() == np.repeat(np.arange(len(model.topic_word_)), 2).tolist()
    assert ((table.low <= table.estimate) & (table.estimate <= table.high)).all()
    np.testing.assert_allclose(table.groupby("covariate").estimate.sum(), 0, atol=1e-6)
    pd.testing.assert_frame_equal(
        table, topic_effects(model.set_params(n_jobs=3), documents, covariates), check_exact=True
    )


def test_drifting_topics_are_read_at_their_times_under_any_name(monkeypatch):
    documents, years, seen = small_documents(), np.arange(60) % 10, []
    model = DynamicTopics(3, max_iter=20, random_state=0).fit(documents, times=years)
    original = calibration.mixture_posterior
    monkeypatch.setattr(
        calibration, "mixture_posterior", lambda *given: seen.append(given[:2]) or original(*given)
    )
    topic_effects(model, documents, {"other": years[::-1] % 3, "year": years})
    ((counts, wording),) = seen
    np.testing.assert_array_equal(
        wording.mixtures(counts, model.doc_topic_prior_, Workers(1)), model.transform(documents, times=years)
    )


@pytest.fixture(scope="module")
def effects_of():
    documents = small_documents()
    model = LDA(3, max_iter=30, random_state=0).fit(documents)
    return lambda covariates, rows=slice(None), **params: topic_effects(
        model, documents[rows], covariates, **params
    )


PARTY, SIZE = np.array(["b", "a", "c"] * 20), np.arange(60.0) % 7


def test_a_columns_type_decides_its_rows(effects_of):
    columns = {
        "text": PARTY,
        "ordered": pd.Categorical(np.arange(60) // 20, [2, 9, 0, 1]),
        "flag": SIZE > 3,
        "wave": [datetime.date(2020, 1 + n % 2, 1) for n in range(60)],
        "typed": ["March 1, 2020"] * 7 + ["2 Mar 2020"] * 53,
        "import os": pd.array(SIZE.astype(int), "Int64"),
    }
    first = effects_of(pd.DataFrame(columns, index=np.arange(60)[::-1])).query("topic == 0")
    assert first.groupby("covariate", sort=False).value.agg(list).to_dict() == {
        "text": ["b", "c"],
        "ordered": [0, 1],
        "flag": [True],
        "wave": [pd.Timestamp("2020-01-01"), pd.Timestamp("2020-02-01")],
        "typed": [pd.Timestamp("2020-03-01"), pd.Timestamp("2020-03-02")],
        "import os": [None],
    }


def test_units_and_levels_change_the_rows_as_they_must(effects_of):
    plain, scaled = effects_of({"x": SIZE}), effects_of({"x": 1e9 + 1000 * SIZE})
    np.testing.assert_allclose(
        plain[["estimate", "low", "high"]], 1000 * scaled[["estimate", "low", "high"]], rtol=1e-4
    )
    narrow = effects_of(pd.Series(SIZE, name="x"), level=0.5)
    assert ((plain.low < narrow.low) & (narrow.high < plain.high)).all()
    pd.testing.assert_frame_equal(plain, effects_of({"x": SIZE}, groups=list(map(str, range(60)))))


def test_documents_with_a_missing_value_are_left_out_with_a_warning(effects_of):
    party, size = [None, " ", *PARTY[2:]], np.where(np.arange(60) == 2, np.nan, SIZE)
    with pytest.warns(UserWarning, match="leave out 3 documents.*2 lack 'party', 1 lack 'size'"):
        table = effects_of({"party": party, "size": size})
    expected = effects_of({"party": PARTY[3:], "size": SIZE[3:]}, slice(3, None))
    np.testing.assert_allclose(table.estimate, expected.estimate, atol=0.01)


def test_a_mistyped_year_does_not_stretch_a_curve(effects_of):
    years = np.append(2203, 1990 + SIZE[1:])
    with pytest.warns(UserWarning, match="lack 'year'"), pytest.warns(UserWarning, match="far from .* 2203"):
        assert effects_of({"year": years}, smooth="year").value.max() == 1996


def test_dates_that_are_stored_as_numbers_are_dates_on_a_curve(effects_of):
    dates = pd.date_range("1995-01-01", periods=60, freq="MS")
    for form in ("%Y%m%d", "%Y%m"):
        table = effects_of({"x": dates.strftime(form).astype(int)}, smooth="x")
        pd.testing.assert_frame_equal(table, effects_of({"x": dates}))


@pytest.mark.parametrize(
    ("covariates", "groups", "message"),
    [
        ({"x": ["Tory", "tory ", "Whig"] * 20}, None, "both 'Tory' and 'tory '"),
        (pd.Series(SIZE), pd.Series(range(60))[::-1], "index in different orders"),
        ({"x": np.arange(60) % 2}, np.arange(60) % 2, "no interval"),
    ],
)
def test_likely_mistakes_get_a_warning(effects_of, covariates, groups, message):
    with pytest.warns(UserWarning, match=message):
        effects_of(covariates, groups=groups)


def test_a_category_from_one_source_has_an_estimate_but_no_interval(effects_of):
    groups = np.arange(60) // 2
    party = np.where(groups == 0, "lone", np.where(groups % 2, "b", "a"))
    with pytest.warns(UserWarning, match=r"under 10 groups: 'lone' \(1\)"):
        table = effects_of({"party": party}, groups=groups)
    assert table.estimate.notna().all()
    assert (table.low.isna() == (table.value == "lone")).all()


@pytest.mark.filterwarnings("ignore:Some values")
@pytest.mark.parametrize(
    ("covariates", "params", "message"),
    [
        ({"x": SIZE, "y": 2 * SIZE + 1}, {}, "'x' and 'y' follows from"),
        ({"party": PARTY, "x": SIZE, "left": PARTY == "c"}, {}, "'party' and 'left' follows from"),
        ({"x": np.ones(60)}, {}, "'x' has one value"),
        ({"x": ["a"] * 60}, {}, "'x' has one value"),
        ({"x": SIZE[:-1]}, {}, "'x' has 59 values, but X has 60"),
        ({"x": [None] * 60}, {}, "60 lack 'x'"),
        ({"x": [1, "a"] * 30}, {}, "'x' must hold .* one kind"),
        ({"x": [[1]] * 60}, {}, "'x' must hold"),
        ({"x": [np.inf] * 60}, {}, "'x' has inf for document 0"),
        ({"x": list(map(str, range(60)))}, {}, "need more than 60 documents"),
        ({"x": ["1/2/2020", "3/4/2020"] * 30}, {}, "'x' has dates .* day first or the month first"),
        ({"x": ["2020-01-02", "2020-01-03", "soon"] * 20}, {}, "'soon' for document 2"),
        (pd.DataFrame([[1, 2]] * 60, columns=["x", "x"]), {}, "two columns named 'x'"),
        (SIZE, {}, "must be a DataFrame"),
        ({}, {}, "must be a DataFrame"),
        ({"x": SIZE}, {"smooth": ["y"]}, "smooth must be one of 'x'"),
        ({"x": PARTY}, {"smooth": ["x"]}, "'x', which has categories"),
        ({"x": SIZE}, {"groups": [1] * 60}, "one group"),
        ({"x": SIZE}, {"groups": "speech"}, "groups must be one column"),
        ({"x": SIZE}, {"groups": [1, 2]}, "groups has 2 values"),
        ({"x": SIZE}, {"level": 95}, "level"),
    ],
)
def test_wrong_covariates_are_named(effects_of, covariates, params, message):
    with pytest.raises(ValueError, match=message):
        effects_of(covariates, **params)


def test_one_topic_and_empty_documents_give_valid_rows():
    documents = [[], *small_documents()[1:]]
    table = topic_effects(LDA(1, max_iter=5).fit(documents), documents, {"x": [None, *SIZE[1:]]})
    np.testing.assert_allclose(table[["estimate", "low", "high"]], 0, atol=1e-12)
    assert table.attrs["basis"] == [0.95, 59, None]
