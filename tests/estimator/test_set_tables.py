"""A table that the user sets on a model stays with it, and is checked by whatever uses it."""

import copy
import pickle

import numpy as np
import pytest

import fastgibbs
from fastgibbs._estimator import set_tables
from fastgibbs._io import model_file
from tests.cases import CASES, assert_same_fit, fitted
from tests.estimator.test_common import EACH_MODEL, answers


def copies(model, path):
    model.save(path)
    fastgibbs.load(path).save(again := path.with_suffix(".again"))
    assert again.read_bytes() == path.read_bytes()
    return fastgibbs.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)


def tables_of(model):
    """Those that stay valid when they are turned round, by name."""
    arrays = {name: value for name, value in fitted(model).items() if isinstance(value, np.ndarray)}
    return {
        name: table
        for name, table in arrays.items()
        if table.dtype.kind == "f" and not np.array_equal(table, turned(model, table))
    }


def turned(model, table):
    """The columns of a `CategoricalHMM` belong to features of several sizes, and must stay in place."""
    return np.flip(table, 0 if hasattr(model, "categories_") else None).copy()


@pytest.mark.filterwarnings("ignore:.* only describes the training run")
@pytest.mark.parametrize("in_place", [False, True])
@EACH_MODEL
def test_every_table_that_is_set_survives_every_copy(case, in_place, tmp_path):
    learnt = case.trained()
    for name, table in tables_of(learnt).items():
        model, wanted = case.trained(), turned(learnt, table)
        if in_place:
            getattr(model, name)[...] = wanted
        else:
            setattr(model, name, wanted)
        for other in copies(model, tmp_path / "model.fgm"):
            np.testing.assert_array_equal(getattr(other, name), wanted, name)
            np.testing.assert_equal(answers(other, case.items()[:3]), answers(model, case.items()[:3]))
            assert other._set_tables()
    assert_same_fit(learnt, case.trained())


@pytest.mark.filterwarnings("ignore:.* only describes the training run")
@EACH_MODEL
def test_tables_that_fill_the_memory_are_read_without_a_copy(case, monkeypatch):
    model, tables = case.trained(), tables_of(case.trained())
    monkeypatch.setattr(set_tables, "machine_memory", lambda: 1)
    for name in tables.keys() & model._learnt().keys():
        assert np.shares_memory(getattr(model, name), model._learnt()[name])
        with pytest.raises(ValueError, match="read-only"):
            getattr(model, name)[...] = 0
    np.testing.assert_equal(answers(model, case.items()[:3]), answers(case.trained(), case.items()[:3]))
    for name in tables.keys() & model._learnt().keys():
        setattr(model, name, turned(model, tables[name]))
        np.testing.assert_array_equal(getattr(model, name), turned(model, tables[name]))


@EACH_MODEL
def test_an_untouched_model_saves_no_table_twice(case, tmp_path):
    model = case.trained()
    model.save(before := tmp_path / "before.fgm")
    fitted(model)  # which makes the tables that wait for their first use
    for other in copies(model, path := tmp_path / "model.fgm"):
        other.save(path)
        assert path.read_bytes() == before.read_bytes()
    assert model_file.read(path)["set_tables"] == {}


@pytest.mark.filterwarnings("ignore:.* only describes the training run")
def test_lists_numbers_and_dicts_are_saved_too(tmp_path):
    hmm, supervised, brown = (CASES[name].fit() for name in ("hmm-em", "supervised", "brown-clusters"))
    hmm.startprob_, supervised.noise_variance_, supervised.doc_topic_prior_ = [1] + [0] * 17, 3, 0.5
    brown.word_classes_["w0001"] = wanted = (brown.word_classes_["w0001"] + 1) % 6
    hmm, supervised, brown = (copies(model, tmp_path / "m.fgm")[0] for model in (hmm, supervised, brown))
    assert hmm.startprob_.tolist() == [1] + [0] * 17
    assert (supervised.noise_variance_, supervised.doc_topic_prior_) == (3, 0.5)
    assert brown.word_classes_["w0001"] == wanted


def test_a_table_that_is_changed_in_place_and_then_put_back_is_saved_as_put_back(tmp_path):
    model = CASES["hmm-collapsed"].fit()
    earlier = model.transmat_.copy()
    model.transmat_[:] = 0.25
    model.transmat_ = earlier
    np.testing.assert_array_equal(copies(model, tmp_path / "m.fgm")[0].transmat_, earlier)


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("transmat_", np.eye(3), r"transmat_ must .* shape \(4, 4\)"),
        ("transmat_", np.full((4, 4), np.nan), "transmat_ must hold finite numbers"),
        ("transmat_", [[1.0], [0.5, 0.5]], "transmat_ must be an array of numbers"),
        ("startprob_", None, "startprob_ must be an array of numbers"),
        ("startprob_", np.array([2.0, -1, 0, 0]), "startprob_ must hold finite numbers from 0"),
        ("startprob_", np.full(4, 0.5), "startprob_ must sum to 1"),
    ],
)
def test_a_wrong_table_is_refused_on_saving_and_on_loading(name, table, message, tmp_path):
    (model := CASES["hmm-collapsed"].fit()).save(path := tmp_path / "model.fgm")
    whole = path.read_bytes()
    setattr(model, name, table)
    with pytest.raises(ValueError, match=message):
        model.save(path)
    assert path.read_bytes() == whole
    model_file.write(path, model_file.read(path) | {"set_tables": {name: table}})
    with pytest.raises(ValueError, match=rf"model\.fgm.*{message}"):
        fastgibbs.load(path)


@pytest.mark.parametrize(
    "name", ["_fit", "checkpoint", "predict", "assignments_", "vocabulary_", "other_", 3]
)
def test_a_file_can_set_nothing_but_tables(name, tmp_path):
    CASES["lda"].fit().save(path := tmp_path / "model.fgm")
    model_file.write(path, model_file.read(path) | {"set_tables": {name: 1.0}})
    with pytest.raises(ValueError, match=r"model\.fgm"):
        fastgibbs.load(path)


def changed(model, table):
    """Another valid table."""
    if isinstance(table, dict):
        return dict(zip(table, reversed(table.values()), strict=True))
    return turned(model, table) if np.ndim(table) else table / 2 + 1


def set_every_table(model):
    """But for order 2's transitions, which turned round would have other rows unread."""
    for name in model._settable():
        if np.ndim(table := getattr(model, name)) < 3:
            setattr(model, name, changed(model, table))
    return model


def test_a_warm_start_is_a_new_run_from_them_in_every_copy_and_from_a_checkpoint(case, tmp_path):
    model = set_every_table(case.fit(max_iter=20)).set_params(max_iter=14, warm_start=True)
    if not model._settable():
        pytest.skip("It has no table that can be set.")
    others = copies(model, path := tmp_path / "model.fgm")
    assert case.train(model).n_iter_ == 14
    for other in (*others, case.make(max_iter=14, warm_start=True, checkpoint=path)):
        assert_same_fit(case.train(other), model)
    assert not fastgibbs.load(path)._set_tables()
    assert not np.array_equal(model.history_["objective"], case.fit(max_iter=14).history_["objective"])
    assert case.train(model.set_params(max_iter=16)).n_iter_ == 16


@EACH_MODEL
def test_a_change_in_place_never_reaches_the_chain_and_del_undoes_it(case):
    model = case.fit(max_iter=20)
    for name in tables_of(model).keys() - {"components_"}:
        getattr(model, name)[...] = np.nan
        delattr(model, name)
    assert_same_fit(case.train(model.set_params(max_iter=27, warm_start=True)), case.trained())


@EACH_MODEL
def test_a_broken_table_is_named_before_it_is_saved_sampled_or_trained_from(case, tmp_path):
    learnt, items = case.fit(warm_start=True), case.items()
    calls = [case.train, lambda model: model.save(tmp_path / "model.fgm")]
    if case.samples_posterior:
        calls.append(lambda model: model.sample_posterior(items, 1, **case.side(items)))
    for name in learnt._settable():
        for call in calls:
            model = copy.deepcopy(learnt)
            model.__dict__[name] = "broken"  # as some are refused as soon as they are assigned
            with pytest.raises(ValueError, match=name):
                call(model)


@EACH_MODEL
def test_a_new_fit_forgets_them(case):
    assert_same_fit(
        case.train(set_every_table(case.fit(max_iter=14)).set_params(max_iter=27)), case.trained()
    )


def test_a_dict_that_was_filled_in_the_order_of_a_text_is_saved_in_another(tmp_path):
    for name, attribute in (("brown-clusters", "word_classes_"), ("segmenter-order-1", "lexicon_")):
        model, files = CASES[name].fit(), []
        entries = list(changed(model, getattr(model, attribute)).items())
        for order in (entries, entries[::-1]):
            setattr(model, attribute, dict(order))
            model.save(tmp_path / "model.fgm")
            files.append((tmp_path / "model.fgm").read_bytes())
        assert files[0] == files[1]
