from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import fastgibbs
from fastgibbs import FeatureHMM, metrics
from fastgibbs._training.workers import Workers
from fastgibbs.sequences.feature_hmm.inference import FeatureState
from tests.cases import as_numbers, assert_same_fit, planted_sequences, small_sentences
from tests.reference import hmm as reference
from tests.texts import as_conllu, tagged_sentences

SENTENCES = small_sentences()[:12]
BOTH = pytest.mark.parametrize("inference", ["em", "lbfgs"])


def digits(word):
    return {"last": word[-1], "size": int(word[1:]) / 20, "odd": int(word[-1]) % 2 == 1}


def inflected(n_sentences, seed):
    """Stems are new in each draw, and an ending tells the state."""
    transitions = np.vstack([0.05 + 0.85 * np.roll(np.eye(3), 1, axis=1), [1 / 3] * 3])
    states = planted_sequences(n_sentences, transitions, np.ones((3, 1)), 8, seed)[1]
    rng = np.random.default_rng(seed)
    endings = ["ing", "ed", "ly"]
    return [["".join(rng.choice(list("bcdfghk"), 4)) + endings[k] for k in path] for path in states], states


def test_the_objective_and_its_gradient_agree_with_the_definition_and_its_finite_differences():
    model = FeatureHMM(3, features=digits, l2_penalty=0.3, transition_prior=0.2, max_iter=1).fit(SENTENCES)
    job = model._new_job(SENTENCES, None, Workers(None))
    method = job.setup.inference.make(job)
    rng, sequences = np.random.default_rng(0), as_numbers(model, SENTENCES)
    point = rng.normal(size=(4 + len(model.features_), 3))

    def objective(point):
        transitions, emissions = softmax(point[:4], axis=1), softmax(job.data.features @ point[4:], axis=0).T
        likelihood = sum(reference.forward_backward(words, transitions, emissions)[0] for words in sequences)
        return likelihood + 0.2 * np.log(transitions).sum() - 0.3 * (point[4:] ** 2).sum()

    state = FeatureState(point[:4], point[4:])
    moves = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(objective(point + move) - objective(point - move)) / 2e-5 for move in moves]
    np.testing.assert_allclose(np.vstack(method.gradients(state)).ravel(), slopes, atol=1e-4)
    assert method.objective(state)["objective"] == pytest.approx(objective(point), rel=1e-6)


def test_both_methods_climb_to_the_same_top():
    sentences, tops = inflected(40, 0)[0], []
    for inference in ("em", "lbfgs"):
        values = (
            FeatureHMM(3, inference=inference, tol=0, random_state=0).fit(sentences).history_["objective"]
        )
        assert np.diff(values).min() > -1e-6 * abs(values[-1])
        tops.append(values[-1])
    assert tops[0] == pytest.approx(tops[1], rel=1e-4)


@BOTH
def test_unseen_words_are_tagged_through_their_features(inference):
    model = FeatureHMM(3, inference=inference, max_iter=5, random_state=0).fit(inflected(60, 0)[0])
    alone = [[f"zzz{ending}"] for ending in ("ing", "ed", "ly")]  # with no neighbours to go by
    assert sorted(np.concatenate(model.predict(alone))) == [0, 1, 2]
    sentences, states = inflected(30, 1)
    assert metrics.one_to_one_accuracy(states, model.predict(sentences)) > 0.95
    assert model.coef_[:, model.features_.index("ending=ing")].argmax() == model.predict(alone)[0][0]


def test_a_few_labels_name_the_states():
    sentences, states = inflected(60, 0)
    tags = [["ABC"[k] for k in path] for path in states]
    found = FeatureHMM(max_iter=5, random_state=0).fit_predict(sentences, tags[:3] + [None] * 57)
    assert found[:3] == tags[:3]
    assert np.mean(np.concatenate(found) == np.concatenate(tags)) > 0.95


def test_a_function_is_not_saved_and_load_supplies_it_again(tmp_path):
    model = FeatureHMM(3, features=digits, max_iter=4, random_state=0).fit(SENTENCES)
    path = tmp_path / "m.fgm"
    model.save(path)
    without = fastgibbs.load(path)
    assert without.score(SENTENCES) == model.score(SENTENCES)
    for call in (without.predict, without.fit):
        with pytest.raises(ValueError, match=r"load\(path, features="):
            call([["w0999"]])
    with_it = fastgibbs.load(path, features=digits)
    np.testing.assert_equal(with_it.transform([["w0999"]]), model.transform([["w0999"]]))
    with pytest.raises(ValueError, match="not the function"):
        fastgibbs.load(path, features="spelling").predict([["w0999"]])
    resumed = fastgibbs.load(path, features=digits, warm_start=True, max_iter=7)
    assert_same_fit(resumed.fit(SENTENCES), model.set_params(max_iter=7).fit(SENTENCES))
    with pytest.raises(ValueError, match="cannot change features"):
        resumed.set_params(features="spelling").fit(SENTENCES)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"features": str.upper}, "features must return .* for 'w0000'"),
        ({"features": lambda word: {"size": np.nan}}, "features must return"),
        ({"features": lambda word: []}, "no word any feature"),
        ({"features": ["suffix"]}, "function of a word"),
        ({"l2_penalty": 0}, "l2_penalty"),
        ({"transition_prior": 0}, "transition_prior"),
        ({"inference": "collapsed"}, "'em', 'lbfgs'"),
    ],
)
def test_a_mistake_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        FeatureHMM(**params).fit(SENTENCES)


@BOTH
@pytest.mark.parametrize(("n_states", "X"), [(1, [["a"]]), (5, [[3, 3, 0], []])])
def test_tiny_inputs_and_huge_features_give_valid_models(inference, n_states, X):
    for features in ("spelling", lambda word: {"big": 1e6 * (word != 0), "small": -1e-9}):
        model = FeatureHMM(n_states, inference=inference, features=features, l2_penalty=1e-6, max_iter=4).fit(
            X
        )
        np.testing.assert_allclose(model.emissionprob_.sum(axis=1), 1)
        assert np.isfinite(model.score(X))


@pytest.mark.parametrize("name", ["feature", "infinite"])
def test_the_tag_command_trains_and_loads_the_other_hmms(name, run, refuse):
    Path("in.conllu").write_text(as_conllu(*tagged_sentences()))
    out, err = run(f"tag in.conllu --model {name} --iterations 20 --save m.fgm")
    assert "many-to-one" in err
    assert run("tag in.conllu --load m.fgm")[0] == out
    assert f"{name.title()}HMM" in run("info m.fgm")[0]
    assert "--order cannot go with" in refuse(f"tag in.conllu --model {name} --order 2")
