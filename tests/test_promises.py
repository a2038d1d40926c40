"""What a release promises: its names and its files."""

import json

import numpy as np
import pytest

import fastgibbs
from fastgibbs._io.model_file import FORMAT_VERSION
from fastgibbs._loading import MODELS
from fastgibbs.sequences._shared.base import HiddenMarkovModel
from fastgibbs.sequences._shared.unseen import RESERVE
from tests.cases import CASES, answers
from tests.promises import ANSWERS, PAGE, SAVED, page, save_new_models, saved_items


def test_the_public_surface_is_the_one_listed():
    """A new name is a new row: `python -m tests.promises`. A row that changes or goes breaks programs."""
    assert page().splitlines() == PAGE.read_text("utf-8").splitlines()


def test_every_model_has_a_saved_file_and_every_file_its_answers():
    assert set(ANSWERS) == {path.name for path in SAVED.glob("*.fgm")}
    assert {type(fastgibbs.load(SAVED / name)) for name in ANSWERS} == set(MODELS)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_model_gives_the_answers_that_it_gave(name):
    assert_gives(SAVED / name, ANSWERS[name])


@pytest.mark.parametrize("name", [name for name in ANSWERS if "format-1" in name])
def test_a_file_of_format_1_gives_them_after_it_is_saved_again(name, tmp_path):
    fastgibbs.load(SAVED / name).save(tmp_path / name)
    assert_gives(tmp_path / name, ANSWERS[name])


def test_a_file_of_every_model_can_be_added_once_in_todays_format(tmp_path):
    (listing := tmp_path / "answers.json").write_text("{}")
    save_new_models(tmp_path)
    listed = json.loads(listing.read_text("utf-8"))
    assert {type(fastgibbs.load(tmp_path / name)) for name in listed} == set(MODELS)
    for name, expected in listed.items():
        assert name.endswith(f"-format-{FORMAT_VERSION}.fgm")
        assert_gives(tmp_path / name, expected)
    save_new_models(tmp_path)
    assert len(list(tmp_path.glob("*.fgm"))) == len(MODELS)


def has_unseen_symbol(model, item):
    is_of_symbols = isinstance(model, HiddenMarkovModel | fastgibbs.BrownClusters)
    return is_of_symbols and not set(item) <= model.vocabulary_.keys()


def assert_gives(path, expected):
    """And from format 2 on, that the corpus still opens what the file hides."""
    model, (name, _, version) = fastgibbs.load(path), path.stem.rpartition("-format-")
    assert model.n_iter_ == expected["n_iter_"]
    for verb, rows in answers(model, expected["X"]).items():
        for item, ours, theirs in zip(expected["X"], rows, expected[verb], strict=True):
            if (verb, version) == ("score_samples", "1") and has_unseen_symbol(model, item):
                # Release 0.1.0 scored it like a rare one, on top of tables that already summed to 1.
                assert -np.inf < ours < theirs + np.log(RESERVE)
            elif np.asarray(theirs).dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, atol=2e-3)
            else:
                np.testing.assert_array_equal(ours, theirs)
    if int(version) > 1 and name in CASES:
        CASES[name].train(model.set_params(warm_start=True), saved_items(CASES[name]))
        assert not model._fit.run.hidden
