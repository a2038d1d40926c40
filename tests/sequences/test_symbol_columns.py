"""A column of symbols is one sequence, and a batch of one-token sequences is not mistaken for one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastgibbs import prepare
from fastgibbs.data.collecting import SequenceSpool
from fastgibbs.data.sequence_input import WholeSequences, read_batch, settle_column
from tests.cases import assert_same_fit
from tests.sequences.models import EACH_CLASS, HMMS, WEATHER

COLUMN, WORDS = WEATHER[:, None], np.array(["rain", "sun"])[WEATHER]
FORMS = {
    "lists": COLUMN.tolist(),
    "tuples": tuple(map(tuple, COLUMN)),
    "arrays": list(COLUMN),
    "floats": (COLUMN * 1.0).tolist(),
    "booleans": list(WEATHER == 1),
    "objects": COLUMN.astype(object),
    "frame": pd.DataFrame(COLUMN),
    "nullable frame": pd.DataFrame(COLUMN, dtype="Int8"),
    "categorical frame": pd.DataFrame(COLUMN).astype("category"),
    "series of lists": pd.Series(COLUMN.tolist()),
    "a list of one nested column": [COLUMN.tolist()],
    "a frame of one sequence": pd.DataFrame({"days": [WEATHER.tolist()]}),
}
WORD_FORMS = {
    "array": WORDS[:, None],
    "frame": pd.DataFrame(WORDS),
    "string frame": pd.DataFrame(WORDS, dtype="string"),
    "categories": pd.Series(WORDS, dtype="category"),
}


@pytest.mark.parametrize(
    ("X", "plain"),
    [*((X, [WEATHER]) for X in FORMS.values()), *((X, [WORDS]) for X in WORD_FORMS.values())],
    ids=[*FORMS, *WORD_FORMS],
)
@EACH_CLASS
def test_a_column_is_one_sequence_in_any_container(make, X, plain):
    model, clean = make().fit(X), make().fit(plain)
    assert_same_fit(model, clean)
    for verb in ("predict", "transform", "score_samples"):
        np.testing.assert_equal(getattr(model, verb)(X), getattr(clean, verb)(plain))


def test_a_nested_column_is_one_sequence_in_a_stream_in_samples_and_held_out():
    X, online, sampler = COLUMN.tolist(), HMMS["online-1"], HMMS["collapsed-1"]
    assert_same_fit(online().partial_fit(X).partial_fit(X), online().partial_fit(COLUMN).partial_fit(COLUMN))
    model = sampler(n_init=2).fit(COLUMN, X_val=X)
    assert model._fit.shown.validation == model.score(WEATHER)
    np.testing.assert_equal(list(model.sample_posterior(X, 2)), list(model.sample_posterior(COLUMN, 2)))
    assert sampler().fit(COLUMN, lengths=[150, 250]).score_samples(X).shape == (1,)


@pytest.mark.parametrize("symbols", [WEATHER, WORDS])
@EACH_CLASS
def test_a_model_of_a_list_of_sequences_answers_each_one_token_sequence(make, symbols):
    model, batch = make().fit([symbols]), symbols[[0, 20, 0], None].tolist()
    for verb in (model.predict, model.transform, model.score_samples):
        np.testing.assert_equal(list(verb(batch)), [verb([one])[0] for one in batch])
        np.testing.assert_equal(verb(batch), verb([*batch, symbols])[:3])


@EACH_CLASS
def test_what_is_ambiguous_is_refused_with_both_readings(make):
    message, model = r"lengths=\[400\] .* lengths=\[1\] \* 400", make().fit([WEATHER])
    for call, X in [(make().fit, WORDS[:, None].tolist()), (model.score_samples, COLUMN.tolist())]:
        with pytest.raises(ValueError, match=message):
            call(X)
        call(X, lengths=[400])
    assert len(model.score_samples(COLUMN.tolist(), lengths=[1] * 400)) == 400
    for X in (WORDS, pd.Series(WORDS), pd.DataFrame({"text": ["one", "a raw text"]})):
        with pytest.raises(ValueError, match=r"split_words\(.*pass \[X\]"):
            make().fit(X)


@EACH_CLASS
def test_sentences_that_are_known_to_be_whole_stay_apart(make):
    sentences = WholeSequences(WORDS[:, None].tolist())
    assert len(make().fit_predict(sentences)) == len(make().fit(WORDS[:, None]).predict(sentences)) == 400


def gathered(*batches):
    spool = SequenceSpool(None)
    for batch in batches:
        spool.add(read_batch(batch))
    return settle_column(spool.sequences()).to_lists()


@pytest.mark.parametrize("X", [WEATHER.tolist(), COLUMN, COLUMN.tolist(), pd.DataFrame(COLUMN)])
def test_a_column_that_is_prepared_in_batches_is_one_sequence(X):
    assert gathered(X[:150], X[150:]) == [WEATHER.tolist()]


def test_prepare_reads_a_column_as_fit_does(tmp_path):
    assert list(prepare(COLUMN, tmp_path / "column.fgc", kind="sentences")) == [WEATHER.tolist()]


def test_a_file_of_one_word_sentences_is_tagged(run):
    Path("words.txt").write_text("a\nb\nc\n")
    assert run("tag words.txt -k 1 --format text")[0] == "a\t0\n\nb\t0\n\nc\t0\n\n"


def test_prepared_sequences_stay_apart_and_a_column_of_words_is_refused():
    assert gathered([[0], [1]], pd.DataFrame([[2, 3]])) == [[0], [1], [2, 3]]
    assert gathered(["a b"], [["c"], ["d"]]) == [["a", "b"], ["c"], ["d"]]
    assert gathered(pd.DataFrame({"text": ["a b", "c"]})) == [["a", "b"], ["c"]]
    with pytest.raises(ValueError, match="ambiguous"):
        gathered(pd.DataFrame(WORDS))
