"""GaussianHMM, PoissonHMM and CategoricalHMM: what they recover, and their input."""

from contextlib import nullcontext

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from fastgibbs import BayesianHMM, CategoricalHMM, GaussianHMM, PoissonHMM, load, plots
from fastgibbs.sequences.gaussian.emissions import COVARIANCE_TYPES
from tests.cases import assert_same_fit
from tests.planted_series import planted_counts, planted_series

METHODS = pytest.mark.parametrize("inference", ["em", "variational", "uncollapsed"])
TYPES = pytest.mark.parametrize("kind", COVARIANCE_TYPES)
X = planted_series(0, n_steps=200).X


def order_of(model, planted):
    means = model.means_ if hasattr(model, "means_") else model.lambdas_
    return np.linalg.norm(planted.means[:, None] - means, axis=2).argmin(axis=1)


@METHODS
@TYPES
def test_planted_tables_are_recovered(kind, inference):
    planted = planted_series(1, 3, 3, 4000, kind=kind)
    model = GaussianHMM(3, covariance_type=kind, inference=inference, max_iter=40, random_state=0).fit(
        planted.X
    )
    order = order_of(model, planted)
    np.testing.assert_allclose(model.means_[order], planted.means, atol=0.55)  # a state may be rare
    np.testing.assert_allclose(model.covars_[order], planted.covariances, rtol=0.25, atol=0.3)
    np.testing.assert_allclose(model.transmat_[order][:, order], planted.transitions, atol=0.04)


@METHODS
def test_planted_counts_and_symbols_are_recovered(inference):
    planted = planted_counts(0, 3, 3, 3000)
    model = PoissonHMM(3, inference=inference, max_iter=60, random_state=0).fit(planted.X)
    np.testing.assert_allclose(model.lambdas_[order_of(model, planted)], planted.means, rtol=0.15)
    symbols = np.array(["few", "some", "many"])[np.digitize(planted.X, [2, 5])]
    (path,) = CategoricalHMM(3, inference=inference, max_iter=60, random_state=0).fit_predict(symbols)
    assert adjusted_rand_score(planted.states, path) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_states_that_differ_only_in_their_spread_are_found(seed):
    states = planted_series(seed, 2, n_steps=3000, stay=0.98).states
    returns = np.random.default_rng(seed).normal(0, np.array([0.005, 0.02])[states])
    assert adjusted_rand_score(states, GaussianHMM(2, random_state=seed).fit_predict(returns)[0]) > 0.8


def test_the_samplers_intervals_cover_planted_tables():
    covered = []
    for seed in range(24):
        planted = planted_series(seed, 2, 2, 400, 5, "full")
        model = GaussianHMM(
            2, covariance_type="full", inference="uncollapsed", max_iter=30, random_state=0
        ).fit(planted.X)
        draws, order = model.posterior(planted.X, 100, 1), order_of(model, planted)
        for name, truth in (("means_", planted.means), ("covars_", planted.covariances)):
            _, low, high = draws.interval(name, level=0.8)
            covered += [*((low[order] < truth) & (truth < high[order])).ravel()]
    assert 0.68 < np.mean(covered) < 0.92


@METHODS
@pytest.mark.parametrize("kind", ["diag", "tied", "full"])
def test_units_change_nothing(kind, inference):
    units, shifts = np.array([1e-9, 1e12]), np.array([5e-7, -3e14])
    plain, scaled = (
        GaussianHMM(4, covariance_type=kind, inference=inference, max_iter=12, random_state=0).fit(own)
        for own in (X, X * units + shifts)
    )
    np.testing.assert_allclose((scaled.means_ - shifts) / units, plain.means_, atol=1e-6)
    np.testing.assert_allclose(scaled.covars_ / np.outer(units, units), plain.covars_, atol=1e-6)
    np.testing.assert_allclose(scaled.history_["objective"], plain.history_["objective"], rtol=1e-8)


AWKWARD = {
    "constant": np.full((30, 2), 0.1),
    "one step": np.array([[1.0, 2]]),
    "two values": np.tile([[0.0, 5], [1, 5]], (15, 1)),
    "collinear": X[:, [0, 0]] * [1, 2],
    "stuck": np.where(np.arange(200)[:, None] < 120, 0, X),
    "outlier": np.vstack([X, [1e9, 0]]),
    "never seen": np.column_stack([X[:, 0], np.full(200, np.nan)]),
    "extreme": X * [1e-90, 1e90],
}


@METHODS
@TYPES
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_gives_a_valid_model(name, kind, inference, tmp_path):
    model = GaussianHMM(5, covariance_type=kind, inference=inference, max_iter=10, random_state=0)
    with pytest.warns(UserWarning, match="Feature 1.* missing") if name == "never seen" else nullcontext():
        model.fit(AWKWARD[name])
    model.save(tmp_path / "m")  # loading checks that the covariances are positive definite
    np.testing.assert_allclose(load(tmp_path / "m").transmat_.sum(axis=1), 1)
    assert np.isfinite(model.score(np.nan_to_num(AWKWARD[name]) * 1.5))
    assert np.isfinite(model.sample(20)[0]).all()


@TYPES
def test_a_constant_feature_changes_no_state(kind):
    plain, wider = (
        GaussianHMM(3, covariance_type=kind, random_state=0).fit(own)
        for own in (X, np.insert(X, 1, 7.0, axis=1))
    )
    np.testing.assert_array_equal(wider.means_, np.insert(plain.means_, 1, 7.0, axis=1))
    np.testing.assert_allclose(
        wider.transform(np.insert(X, 1, 7.01, axis=1))[0], plain.transform(X)[0], atol=1e-9
    )


@METHODS
def test_a_left_to_right_model_never_goes_back(inference):
    rng = np.random.default_rng(0)
    states = [np.repeat(range(4), rng.integers(3, 20, 4)) for _ in range(15)]
    series = [rng.normal(np.array([2.0, -1, 2, 5])[own], 0.5) for own in states]  # two states look alike
    model = GaussianHMM(4, inference=inference, transitions="left-to-right", max_iter=20, random_state=0)
    assert np.mean(np.concatenate(model.fit_predict(series)) == np.concatenate(states)) > 0.98
    assert (np.count_nonzero(model.transmat_), np.flatnonzero(model.startprob_).tolist()) == (7, [0])
    assert model.aic(series) == pytest.approx(2 * (3 + 8) - 2 * model.score(series))
    assert set(np.diff(model.predict(np.array([5, 2, -1, 2] * 5) * 100.0)[0])) <= {0, 1}


def test_fixed_transitions_decide_which_state_is_which():
    transitions = [[0.9, 0.1, 0], [0, 0.5, 0.5], [0.2, 0, 0.8]]
    values, _ = GaussianHMM.from_tables([1, 0, 0], transitions, [3, -3, 0], [0.3] * 3).sample(
        1000, random_state=0
    )
    for seed in range(3):
        model = GaussianHMM(transitions=transitions, random_state=seed).fit(values)
        assert (model.transmat_.tolist(), model.means_.round().ravel().tolist()) == (transitions, [3, -3, 0])


@METHODS
def test_a_few_known_states_name_the_rest(inference):
    planted, names = planted_series(1), np.array(["calm", "storm", "wind"], object)
    y = np.where(np.arange(1000) % 40 == 0, names[planted.states], None)
    (path,) = GaussianHMM(inference=inference, max_iter=20, random_state=0).fit_predict(planted.X, y)
    assert path[::40] == y[::40].tolist()
    assert np.mean(path == names[planted.states]) > 0.95


def test_bic_finds_the_number_of_states():
    planted = planted_series(1, n_steps=2000)
    assert np.argmin([GaussianHMM(n, random_state=0).fit(planted.X).bic(planted.X) for n in range(1, 6)]) == 2


@pytest.mark.parametrize(
    ("model", "n_parameters"),
    [
        *(
            (GaussianHMM(3, covariance_type=kind), 8 + 6 + n)
            for kind, n in zip(COVARIANCE_TYPES, (3, 6, 3, 9), strict=True)
        ),
        (PoissonHMM(3), 8 + 6),
        (CategoricalHMM(3), 8 + 3 * 6),
        (BayesianHMM(3), 8 + 3 * 3),
        (BayesianHMM(3, order=2), 26 + 3 * 3),
    ],
)
def test_the_criteria_count_the_free_parameters_and_the_observed_steps(model, n_parameters):
    values = np.vstack([np.random.default_rng(0).integers(4, size=(50, 2)), [np.nan] * 2])
    values = values[:, 0] if isinstance(model, BayesianHMM) else values
    model.set_params(max_iter=2).fit(values)
    assert model.bic(values) - model.aic(values) == pytest.approx(n_parameters * (np.log(50) - 2))


def test_the_next_step_has_the_distribution_that_the_scores_imply():
    past, counts = [np.array([[1], [4], [0]]), np.empty((0, 1))], np.arange(60)
    tables = [0.3, 0.7], [[0.8, 0.2], [0.4, 0.6]]
    emissions = np.random.default_rng(0).dirichlet(np.ones(60), 2)
    for model in (
        PoissonHMM.from_tables(*tables, [1, 6]),
        CategoricalHMM.from_tables(*tables, emissions),
        BayesianHMM.from_tables(*tables, emissions),
    ):
        chances = np.exp(
            [
                model.score_samples([np.vstack([own, [n]]) for n in counts]) - model.score([own])
                for own in past[:1]
            ]
        )
        found = model.predict_next(past)
        if isinstance(model, PoissonHMM):
            mean = chances[0] @ counts
            np.testing.assert_allclose(
                [found.mean[0, 0], found.covariance[0, 0, 0]], [mean, chances[0] @ (counts - mean) ** 2]
            )
            np.testing.assert_allclose(found.states[1], tables[0])
        else:
            np.testing.assert_allclose(np.reshape(found, (2, 60)), [chances[0], tables[0] @ emissions])


def test_samples_have_the_tables_moments():
    planted = planted_series(0, kind="full")
    model = GaussianHMM.from_tables([1, 0, 0], planted.transitions, planted.means, planted.covariances)
    values, states = model.sample(60_000, random_state=0)
    np.testing.assert_allclose(
        [np.cov(values[states == k].T) for k in range(3)], planted.covariances, rtol=0.08, atol=0.05
    )
    assert list(map(np.shape, model.sample([2, 0])[0])) == [(2, 2), (0, 2)]
    symbols = CategoricalHMM.from_tables(
        [1], [[1]], [[[0.2, 0, 0.8]], [[1]]], categories=[list("abc"), [7]]
    ).sample(5000, 0)[0]
    assert (np.mean(symbols[:, 0] == "c"), set(symbols.ravel())) == (
        pytest.approx(0.8, abs=0.03),
        {"a", "c", 7},
    )


@pytest.mark.parametrize("kind", [GaussianHMM, PoissonHMM, CategoricalHMM, BayesianHMM])
def test_a_model_from_tables_is_saved_and_trains_from_them(kind, tmp_path):
    own = {GaussianHMM: ([2, 0], [1, 1]), PoissonHMM: ([2, 0.1],)}.get(
        kind, ([[0.1, 0.2, 0.7], [0.8, 0.1, 0.1]],)
    )
    values = np.tile(np.repeat([0, 0, 1, 0, 2, 2, 1, 2], 3), 5)
    (model := kind.from_tables([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], *own, random_state=0)).save(
        tmp_path / "m"
    )
    assert load(tmp_path / "m").score(values) == model.score(values)
    assert model.get_params()["max_iter"] == "auto"
    before = model.score(values)
    assert model.set_params(warm_start=True, inference="em").fit(values).score(values) > before
    assert model.predict(values)[0][[0, 15]].tolist() == [1, 0]


@pytest.mark.parametrize(
    "model",
    [
        PoissonHMM.from_tables([1, 0], [[0, 1], [0, 1]], [1, 0]),
        BayesianHMM.from_tables([1, 0], [[0, 1], [0, 1]], [[0, 1], [1, 0]]),
    ],
)
def test_an_impossible_sequence_is_named(model):
    for verb in (model.score, model.predict, model.transform):
        with pytest.raises(ValueError, match="Sequence 1 is impossible at step 2"):
            verb([1, 0, 1, 0, 1], lengths=[2, 3])


def test_every_form_of_input_gives_the_same_model():
    values, lengths = np.where(np.arange(200)[:, None] % 7 == [0, 3], np.nan, X), [100, 100]
    frame, model = pd.DataFrame(values, columns=["a", "b"]), GaussianHMM(3, max_iter=5, random_state=0)
    expected = GaussianHMM(**model.get_params()).fit(values, lengths=lengths)
    stacked = [
        np.ma.masked_invalid(values),
        np.where(np.isnan(values), None, values).tolist(),
        np.asfortranarray(values),
        list(values),
    ]
    for given in stacked:
        assert_same_fit(expected, model.fit(given, lengths=lengths))
    for given in (
        np.split(values, 2),
        values.reshape(2, 100, 2),
        iter(np.split(values, 2)),
        values.reshape(2, 100, 2).tolist(),
    ):
        assert_same_fit(expected, model.fit(given))
    model.fit([frame[:100], frame[100:][["b", "a"]].convert_dtypes()])
    np.testing.assert_array_equal(model.means_, expected.means_)
    assert model.score(frame.assign(c="text")[["c", "b", "a"]]) == expected.score(values)


def test_one_feature_may_be_flat():
    flat, model = X[:, 0], GaussianHMM(2, max_iter=5, random_state=0).fit(X[:, :1])
    for given in (flat, flat.tolist(), pd.Series(flat), X[:, :1].tolist(), [flat]):
        assert_same_fit(model, GaussianHMM(**model.get_params()).fit(given))
    assert list(map(len, model.predict([flat[:5], flat[5:10]]))) == [5, 5]


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (
            GaussianHMM(),
            [X, np.insert(X, 4, [0, np.inf], axis=0)],
            "inf for feature 1 at step 4 of sequence 1",
        ),
        (GaussianHMM(), pd.DataFrame({"day": ["Mon"], "x": [1]}), "'Mon' for feature 'day' at step 0"),
        (GaussianHMM(), pd.DataFrame({"day": pd.to_datetime([0]), "x": [1]}), "feature 'day' .* no number"),
        (GaussianHMM(), [X, X[:, :1]], "Sequence 1 of X has 1 features, but the first has 2"),
        (GaussianHMM(), list(X.T), "ambiguous"),
        (GaussianHMM(), np.full((3, 2), np.nan), "nothing to learn"),
        (GaussianHMM(), [], "nothing to learn"),
        (GaussianHMM(), "prices", "no steps x features"),
        (GaussianHMM(4097), X, "n_components"),
        (GaussianHMM(covariance_type="round"), X, "covariance_type"),
        (GaussianHMM(2, transitions=[[0.5, 0.2], [0, 1]]), X, r"transitions\[0\] must sum to 1"),
        (GaussianHMM(2, transitions=[[True, True], [False, False]]), X, r"transitions\[1\] must sum to 1"),
        (GaussianHMM(3, start=[1, 0]), X, r"start must be an array of shape \(3,\)"),
        (PoissonHMM(), [3, 2.5], "2.5 for feature 0 at step 1 .* whole number"),
        (PoissonHMM(), [3, -1], "-1.0 for feature 0 at step 1"),
        (CategoricalHMM(), [3, 2.5], "2.5 for feature 0 at step 1 .* a symbol is"),
        (CategoricalHMM(categories=[["a"]]), ["a", "b"], "'b' for feature 0 at step 1 .* not among"),
    ],
)
def test_wrong_input_is_named(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.fit(given)


def test_hmmlearns_place_for_lengths_is_told_apart():
    with pytest.raises(ValueError, match="lengths=lengths"):
        GaussianHMM().fit(X, [150, 50])


@pytest.mark.parametrize(
    ("covars", "message"),
    [
        ([[1, 0]], "variances above 0"),
        ([[[1, 2], [2, 1]]], "positive definite"),
        ([[[1, 0.5], [0, 1]]], "symmetric"),
        ([[1, 1, 1]], "shape"),
    ],
)
def test_wrong_covariances_are_named(covars, message):
    with pytest.raises(ValueError, match=message):
        GaussianHMM.from_tables([1], [[1]], [[0, 0]], covars)


@pytest.mark.parametrize("kind", [GaussianHMM, CategoricalHMM, BayesianHMM])
def test_a_series_is_plotted_with_its_states(kind):
    plt.switch_backend("agg")
    frame = pd.DataFrame(X, pd.date_range("2020", periods=200), ["$a$", "b"])
    given = (
        frame
        if kind is GaussianHMM
        else (frame > 0).astype(int)
        if kind is CategoricalHMM
        else ["up" if x > 0 else "down" for x in X[:, 0]]
    )
    model = kind(3, max_iter=5, random_state=0).fit(given, lengths=[200])
    *values, chances = (figure := plots.series(model, given)).axes
    figure.canvas.draw()
    assert [axes.get_title("left") for axes in values] == (
        ["symbol"] if kind is BayesianHMM else ["$a$", "b"]
    )
    colours = np.unique(values[0].collections[0].get_facecolors(), axis=0, return_inverse=True)[1]
    assert adjusted_rand_score(colours.ravel(), model.predict(given, lengths=[200])[0]) == 1
    assert len(chances.collections) == 3
    plots.transitions(model)
    plt.close("all")
