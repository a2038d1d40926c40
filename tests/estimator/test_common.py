"""What every model and method promises, run on each row of tests/cases.py."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastgibbs
from fastgibbs import PhraseAligner
from fastgibbs._estimator.items import ItemModel
from fastgibbs._kernels import dispatch
from fastgibbs.grammar._treebank.base import TreebankModel
from tests.cases import CASES, EACH_MODEL, VERBS, answers, assert_same_fit, fitted, small_rows


def stop_at(last):
    return [lambda model, iteration: iteration == last]


def test_threads_change_no_bit(case):
    shares_each_item = isinstance(alone := case.trained(), ItemModel | PhraseAligner | TreebankModel)
    many_items = case.items() * (6 if shares_each_item else 50)  # enough to be shared out
    for n_jobs in (2, 5):
        assert_same_fit(alone, threaded := case.fit(n_jobs=n_jobs))
    for ours, theirs in zip(
        *(answers(model, many_items).values() for model in (alone, threaded)), strict=True
    ):
        assert all(map(np.array_equal, ours, theirs))


def test_instruction_sets_change_no_bit(case, monkeypatch):
    model = case.trained()
    results = answers(model, case.items())
    for name in set(dispatch.available()) - {dispatch.chosen()}:
        with monkeypatch.context() as patch:
            patch.setenv("FASTGIBBS_ISA", name)
            assert_same_fit(model, case.fit())
            np.testing.assert_equal(results, answers(model, case.items()))


def test_seeds_differ_where_the_method_is_random(case):
    histories = [model.history_["objective"] for model in (case.trained(), case.fit(random_state=1))]
    assert np.array_equal(*histories) != case.is_random


@EACH_MODEL
def test_a_generator_seeds_repeatably_and_is_saved_as_its_seed(case, tmp_path):
    generator = np.random.RandomState if len(case.model.__name__) % 2 else np.random.default_rng
    model = case.fit(random_state=generator(3))
    assert_same_fit(model, case.fit(random_state=generator(3)))
    model.save(tmp_path / "model.fgm")
    assert_same_fit(model, case.train(fastgibbs.load(tmp_path / "model.fgm")))


def test_save_load_and_resume_equal_an_unbroken_run(case, tmp_path):
    unbroken = case.trained()
    for stop in (1, 10, 15):  # at the start, in burn-in, and between two sweeps that are averaged
        stopped = case.fit(callbacks=stop_at(stop))
        assert stopped.n_iter_ == stop
        stopped.save(tmp_path / "model.fgm")
        assert_same_fit(unbroken, case.train(fastgibbs.load(tmp_path / "model.fgm", warm_start=True)))


def test_a_warm_start_goes_on_to_a_higher_max_iter(case):
    model = case.fit(max_iter=17, warm_start=True)
    earlier, earlier_copy = fitted(model), copy.deepcopy(fitted(model))
    assert_same_fit(case.trained(), case.train(model.set_params(max_iter=27)))
    np.testing.assert_equal(earlier, earlier_copy)


def test_a_copy_is_the_same_model(case, tmp_path):
    model = case.fit()
    model.save(path := tmp_path / "model.fgm")
    expected = answers(model, case.items())
    for other in (fastgibbs.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_same_fit(model, other)
        np.testing.assert_equal(model.get_params(), other.get_params())
        np.testing.assert_equal(expected, answers(other, case.items()))


@EACH_MODEL
def test_a_clone_is_unfitted_and_fits_alike(case):
    model = case.trained()
    other = clone(model)
    assert not fitted(other)
    assert_same_fit(model, case.train(other))


@pytest.mark.parametrize("case", [name for name in CASES if CASES[name].recount], indirect=True)
def test_estimates_and_objective_equal_a_recount(case):
    model = case.fit(burn_in=26, **{"thin": 1} if case.has("thin") else {})
    tables, objective = case.recount(model, case.items())
    for name, table in tables.items():
        np.testing.assert_allclose(name(model) if callable(name) else getattr(model, name), table, rtol=1e-10)
    assert model.history_["objective"][-1] == pytest.approx(
        objective, rel=1e-10 if case.samples_posterior else 1e-6
    )
    assert model.history_["iteration"][-1] == model.n_iter_ == 27


def test_answers_depend_on_the_item_alone_and_leave_the_model_unchanged(case):
    model, items = case.trained(), [*case.items(), case.empty_item, case.unseen_item]
    whole = answers(model, items)
    for rows in (range(len(items)), range(len(items))[::-1], [7], [3, 3, -1, 20]):
        expected = {verb: [result[row] for row in rows] for verb, result in whole.items()}
        np.testing.assert_equal(answers(model, [items[row] for row in rows]), expected)
    assert_same_fit(model, case.trained())


@pytest.mark.parametrize("case", [name for name in CASES if "y" not in CASES[name].side([])], indirect=True)
def test_scores_add_up(case):
    model, items = case.trained(), case.items()
    assert model.score(items) == pytest.approx(model.score(items[:25]) + model.score(items[25:]))
    assert model.score(items) == pytest.approx(model.score_samples(items).sum())
    assert model.score(items) < 0 or case.model.__name__ == "GaussianHMM"  # a density may pass 1


def test_empty_items_and_unseen_words_get_finite_answers_in_their_own_rows(case):
    items = [case.empty_item, *case.items(), case.empty_item]
    model = case.train(case.make(), items)
    for result in answers(model, [*items, case.unseen_item]).values():
        assert len(result) == len(items) + 1
        assert all(row.dtype.kind == "U" or np.isfinite(row).all() for row in result)  # tags are strings
    assert all(len(result) == 0 for result in answers(model, []).values())


@EACH_MODEL
def test_use_before_fit(case, tmp_path):
    model, items = case.make(), case.items()
    calls = [
        (verb, items) for verb in (*VERBS, "score") if hasattr(model, verb) and case.items is not small_rows
    ] + [("predict", items)]
    others = [("lexicon",), ("top_words",), ("sample_posterior", items, 1), ("translations", "a")]
    calls += [call for call in others if callable(getattr(model, call[0], None))]
    for name, *arguments in [*calls, ("save", tmp_path / "m")]:
        with pytest.raises(NotFittedError):
            getattr(model, name)(*arguments)


@pytest.mark.parametrize(
    "case",
    [name for name in CASES if CASES[name].empty_item != "" and not name.startswith(("adaptor", "network"))],
    indirect=True,
)
def test_raw_strings_are_never_split_into_letters(case):
    advice = (
        r"split\w*\(|learns from trees" if case.reads_text else "X is a str|no number|1 features|has shape"
    )
    for call in (case.make().fit, case.trained().transform):
        for texts in ("one text", ["a text", "another"], np.array(["a text", "another"]), [["a"], "b c"]):
            with pytest.raises(ValueError, match=advice):
                call(texts)


@EACH_MODEL
def test_a_path_is_told_how_to_become_a_corpus(case, tmp_path):
    for path in (tmp_path / "posts.csv", "posts.fgc"):
        with pytest.raises(ValueError, match="load_corpus"):
            case.make().fit(path)


@EACH_MODEL
def test_fit_transform_has_the_shapes_of_transform(case):
    if not hasattr(case.model, "transform"):
        pytest.skip("A network has no transform.")
    items = case.items()
    at_once = case.make().fit_transform(items, **case.side(items))
    assert list(map(np.shape, at_once)) == list(map(np.shape, case.trained().transform(items)))


@pytest.mark.parametrize("case", [name for name in CASES if CASES[name].samples_posterior], indirect=True)
def test_sample_posterior_is_repeatable_and_leaves_the_model_unchanged(case):
    model = case.trained()
    side = case.side(case.items())
    every = list(model.sample_posterior(case.items(), 10, **side))
    assert [sample.shape for sample in every] == [model.assignments_.shape] * 10
    assert len(np.unique(every, axis=0)) > 1
    np.testing.assert_equal(list(model.sample_posterior(case.items(), 5, thin=2, **side)), every[1::2])
    assert_same_fit(model, case.trained())
    with pytest.raises(ValueError, match="same data"):
        model.sample_posterior(case.items()[::-1], 1, **case.side(case.items()[::-1]))


def _fit_on_threads(case):
    return case.fit(n_jobs=-1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@EACH_MODEL
def test_use_after_fork(case):
    model = _fit_on_threads(case)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_same_fit(model, _fit_on_threads(case)), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_use_inside_joblib():
    cases = {case.model: case for case in CASES.values()}.values()
    for case, model in zip(
        cases, joblib.Parallel(2)(map(joblib.delayed(_fit_on_threads), cases)), strict=True
    ):
        assert_same_fit(model, case.trained())


@EACH_MODEL
def test_use_from_several_threads(case):
    model = case.trained()
    with ThreadPoolExecutor(4) as pool:
        fits = pool.map(_fit_on_threads, [case] * 3)
        results = pool.map(answers, [model] * 3, [case.items()] * 3)
    for other in fits:
        assert_same_fit(model, other)
    np.testing.assert_equal(list(results), [answers(model, case.items())] * 3)
