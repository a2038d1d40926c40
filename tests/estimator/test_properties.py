"""Seeded trials of every model on what nobody planned for. A trial may be refused, but only by a ValueError
or a MemoryError; otherwise its answers are valid."""

import copy
import warnings
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

import fastgibbs
from fastgibbs._io import model_file
from tests.cases import (
    VERBS,
    assert_same_fit,
    fitted,
    small_pairs,
    small_questions,
    small_reviews,
    small_rows,
    small_series,
    small_stories,
    small_uses,
    small_utterances,
    small_words,
)
from tests.estimator.test_common import EACH_MODEL, answers

SHORT = {"max_iter": 4, "burn_in": 2, "thin": 1}


@contextmanager
def refusal_allowed(note):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            yield
        except (ValueError, MemoryError):
            pass
        except BaseException as error:
            error.add_note(f"in the trial {note!r:.600}")
            raise


def short(case, **params):
    return case.make(**{name: value for name, value in (SHORT | params).items() if case.has(name)})


def odd_items(case, rng):
    """Few or no items, words or tokens; constant items; one item far longer than the rest."""
    n_words = rng.choice([1, 2, 17])

    def tokens():
        return [f"w{word:04}" for word in rng.integers(n_words, size=rng.choice([0, 1, 1, 2, 3, 70]))]

    def steps():
        return [[int(word[1:]) % 5, int(word[1:]) % 3] for word in tokens()]

    def own_item():
        return (items := [*case.items(), case.empty_item])[rng.integers(len(items))]

    make = dict.fromkeys(
        [small_rows, small_uses, small_stories, small_reviews, small_questions], own_item
    ) | {
        small_series: steps,
        small_pairs: lambda: (tokens(), tokens()),
        small_utterances: lambda: "".join(tokens())[:40],
        small_words: lambda: "-".join(tokens())[:40],
    }
    return [make.get(case.items, tokens)() for _ in range(rng.choice([1, 2, 5]))]


def assert_valid(model, items):
    with warnings.catch_warnings(record=True) as said:  # the rules of a tiny treebank may allow no parse
        warnings.filterwarnings("always", ".* no parse")
        results = answers(model, items)
    if said:
        assert isinstance(model, fastgibbs.LatentPCFG | fastgibbs.TreeSubstitutionGrammar)
        results["score_samples"] = list(np.exp(results["score_samples"]))
    for verb, rows in results.items():
        assert len(rows) == len(items)
        assert all(row.dtype.kind != "f" or np.isfinite(row).all() for row in rows), verb
    for name in ("topic_word_", "doc_topic_", "emissionprob_", "transmat_", "startprob_"):
        if hasattr(model, name):
            n_features = len(getattr(model, "categories_", [0])) if name == "emissionprob_" else 1
            np.testing.assert_allclose(getattr(model, name).sum(axis=-1), n_features, rtol=1e-5, err_msg=name)
    assert not np.isnan(model.history_["objective"]).any()


def check_trial(case, items, params, path):
    """Returns whether it was fitted. A model that is must work, and load again."""
    model = None
    with refusal_allowed((params, items)):
        model = case.train(short(case, **params), items)
    if model is not None:
        try:
            assert_valid(model, [*items, case.empty_item, case.unseen_item])
            model.save(path)
            assert_same_fit(model, fastgibbs.load(path))
        except BaseException as error:
            error.add_note(f"in the trial {(params, items)!r:.600}")
            raise
    return model is not None


def test_odd_shapes(case, tmp_path):
    rng, n_fitted = np.random.default_rng(0), 0
    for _ in range(8):
        params = {"n_blocks": int(rng.choice([1, 2, 7])), "n_jobs": int(rng.choice([1, 3]))}
        if case.params.get("n_components"):
            params["n_components"] = int(rng.choice([1, 2, 17]))
        if "seed_words" in case.params:
            params["seed_words"] = {0: ["w0000"]}
        n_fitted += check_trial(case, odd_items(case, rng), params, tmp_path / "m")
    assert n_fitted


def test_extreme_priors(case, tmp_path):
    rng, items = np.random.default_rng(0), case.items()[:12]
    names = [name for name in case.make().get_params() if name.endswith(("_prior", "concentration"))]

    def extreme(name):
        if name.endswith("concentration"):
            return rng.choice([1e-3, 300])
        return rng.choice([1e-9, 1e6] if case.model is fastgibbs.HMMAligner else [1e-16, 1e16, 1e-16, 1.0])

    trials = [{name: float(extreme(name)) for name in names} for _ in range(4)]
    assert sum(check_trial(case, items, params, tmp_path / "m") for params in trials)


def damaged(value, rng):
    if isinstance(value, np.ndarray) and value.ndim and value.size and value.dtype.kind in "iuf":
        odd = value.astype(np.float64)
        odd.flat[rng.integers(odd.size)] = rng.choice([np.nan, -1, 1e300])
        large = (value + np.int64(30_000)).astype(value.dtype)
        return [value[:-1], value.T.ravel(), odd, value * 0, large, None][rng.integers(6)]
    return [None, -1, {}, 2**40, "text", np.nan][rng.integers(6)]


@EACH_MODEL
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:HDP's topics come and go")
def test_fitted_attributes_that_the_user_has_changed(case):
    rng, items = np.random.default_rng(0), case.items()[:12]
    model = case.train(short(case), items)
    for name, value in list(fitted(model).items()) * 2:
        changed = copy.deepcopy(model)
        with refusal_allowed((name, wrong := damaged(value, rng))):
            setattr(changed, name, wrong)
        for verb in filter(partial(hasattr, model), VERBS):
            with refusal_allowed((name, wrong, verb)):
                assert len(getattr(changed, verb)(items)) == len(items)
        try:
            case.train(changed.set_params(warm_start=True, max_iter=5), items)
        except ValueError as error:  # a warm start trains from a set table, so it refuses a broken one
            if name not in str(error) and "is impossible" not in str(error):
                raise
            delattr(changed, name)
            case.train(changed, items)
        assert_valid(changed, items)


@EACH_MODEL
def test_calls_in_any_order(case, tmp_path):
    rng, corpora = np.random.default_rng(0), [case.items()[:9], case.items()[9:16]]
    model, n_checked = short(case), 0
    calls = [
        lambda items: case.train(model, items),
        lambda items: case.train(model.set_params(max_iter=model.max_iter + 1), items),
        lambda items: model.set_params(warm_start=not model.warm_start),
        lambda items: case.has("n_components") and model.set_params(n_components=int(rng.integers(1, 20))),
        lambda items: case.has("n_blocks") and model.set_params(n_blocks=int(rng.integers(1, 4))),
        lambda items: case.samples_posterior and list(model.sample_posterior(items, 2, **case.side(items))),
        lambda items: model.save(tmp_path / "m"),
        lambda items: answers(model, items),
    ]
    for number in rng.integers(len(calls), size=40):
        with refusal_allowed(number):
            calls[number](corpora[rng.integers(2)])
        if hasattr(model, "n_iter_"):
            assert_valid(model, corpora[0][:2])
            n_checked += 1
    assert n_checked > 10


def leaves(tree):
    """Each container and key of a file's tree that leads to a value."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree[:3]):
        yield tree, key
        if isinstance(value, dict | list):
            yield from leaves(value)


@EACH_MODEL
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_file_with_a_right_checksum_and_any_wrong_value(case, tmp_path):
    rng, items, path = np.random.default_rng(0), case.items()[:8], tmp_path / "m"
    case.train(short(case), items).save(path)
    tree = model_file.read(path)
    for branch, key in [*leaves(tree["setup"]), *leaves(tree["run"])]:
        right, branch[key] = branch[key], damaged(branch[key], rng)
        model_file.write(path, tree)
        with refusal_allowed((key, branch[key])):
            model = fastgibbs.load(path, warm_start=True, max_iter=5)
            answers(model, items)
            case.train(model, items)
        branch[key] = right
