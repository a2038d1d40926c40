"""What a topic model makes of its data and parameters, good and bad."""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastgibbs import LDA, PLSI, UnigramMixture
from fastgibbs._system import memory
from tests.cases import as_tokens, assert_same_fit, small_counts

COUNTS = small_counts()


def fit(X, n_components=3, **params):
    return LDA(n_components, **({"max_iter": 14, "random_state": 0} | params)).fit(X)


def read_only(matrix):
    for array in (matrix.data, matrix.indices, matrix.indptr) if sparse.issparse(matrix) else (matrix,):
        array.flags.writeable = False
    return matrix


def one_entry_a_token(counts):
    """Repeated indices, in descending order, with a stored zero in each row."""
    rows = [[*np.repeat(np.arange(len(row)), row)[::-1], 0] for row in counts]
    data = np.concatenate([[1] * (len(row) - 1) + [0] for row in rows])
    offsets = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((data, np.concatenate(rows), offsets), shape=counts.shape)


def with_long_indices(counts):
    matrix = sparse.csr_array(counts)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    **{
        f"{name}_{kind}": getattr(sparse, f"{name}_{kind}")
        for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
        for kind in ("array", "matrix")
    },
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("uint8", "uint64", "float16", "float32", ">i4", "object")
    },
    "sparse floats": lambda X: sparse.csr_array(X.astype(float)),
    "lists": np.ndarray.tolist,
    "list of rows": list,
    "column-major": np.asfortranarray,
    "read-only": lambda X: read_only(X.copy()),
    "read-only sparse": lambda X: read_only(sparse.csr_array(X.astype(np.int32))),
    "repeated indices": lambda X: read_only(one_entry_a_token(X)),
    "repeated coordinates": lambda X: one_entry_a_token(X).tocoo(),
    "64-bit indices": with_long_indices,
    "todense": lambda X: sparse.csr_matrix(X).todense(),
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(int, 0)),
}


@pytest.mark.filterwarnings(
    "ignore::scipy.sparse.SparseEfficiencyWarning", "ignore::PendingDeprecationWarning"
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_matrix_gives_the_same_result(form):
    clean, X = fit(COUNTS), FORMS[form](COUNTS)
    model = fit(X)
    assert_same_fit(model, clean)
    np.testing.assert_array_equal(model.transform(X), clean.transform(COUNTS))
    assert model.score(X) == clean.score(COUNTS)


def test_the_callers_matrix_is_not_tidied():
    X = one_entry_a_token(COUNTS)
    before = copy.deepcopy((X.data, X.indices, X.indptr))
    fit(X).score(X)
    np.testing.assert_equal((X.data, X.indices, X.indptr), before)


def test_repeated_entries_of_a_narrow_type_do_not_wrap_around():
    X = sparse.coo_array((np.array([100, 100, 100], np.int8), ([0, 0, 0], [1, 1, 1])), shape=(1, 2))
    assert len(fit(X).assignments_) == 300


@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        iter,
        lambda docs: tuple(map(tuple, docs)),
        lambda docs: map(iter, docs),
        lambda docs: list(map(np.array, docs)),
    ],
)
def test_tokens_give_the_same_result_as_their_counts(form):
    clean, model = fit(COUNTS), fit(form(as_tokens(COUNTS)))
    assert model.vocabulary_ == {f"w{word:04}": word for word in range(40)}
    assert clean.vocabulary_ is None
    np.testing.assert_array_equal(model.topic_word_, clean.topic_word_)
    np.testing.assert_array_equal(model.transform(form(as_tokens(COUNTS))), clean.transform(COUNTS))
    np.testing.assert_array_equal(model.score_samples(COUNTS), clean.score_samples(COUNTS))


def test_assignments_follow_the_tokens_own_order():
    documents = [["b", "a", "b", "a"], ["a", "b"]]
    model = fit(
        documents,
        2,
        topic_word_prior=[[1, 1e-12], [1e-12, 1]],
        prior_update="fixed",
        doc_topic_prior=10,
        max_iter=60,
    )
    assert model.assignments_.tolist() == [1, 0, 1, 0, 0, 1]


def test_a_frame_names_its_words():
    frame = pd.DataFrame(COUNTS, columns=[f"w{word:04}" for word in range(40)])
    model = fit(frame)
    assert model.top_words() == fit(as_tokens(COUNTS)).top_words()
    np.testing.assert_array_equal(model.transform(as_tokens(COUNTS)), model.transform(frame))


def test_a_frame_is_not_misread_by_a_model_of_tokens():
    frame = pd.DataFrame(COUNTS, columns=[f"w{word:04}" for word in range(40)])
    model = fit(as_tokens(COUNTS))
    np.testing.assert_array_equal(model.transform(frame), model.transform(COUNTS))
    with pytest.raises(ValueError, match="columns"):
        model.transform(frame.iloc[:, ::-1])


def with_bad_index(form, index):
    matrix = form(COUNTS)
    (matrix.col if matrix.format == "coo" else matrix.indices)[3] = index
    return matrix


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (COUNTS / 7, "tf-idf.*"),
        (sparse.csr_array(COUNTS / 7), "CountVectorizer"),
        (-COUNTS, "X.*negative"),
        (np.where(COUNTS == 2, np.nan, COUNTS), "X contains NaN"),
        (np.where(COUNTS == 2, np.inf, COUNTS), "X contains infinity"),
        (COUNTS.astype(np.uint64) - np.uint64(1), "past the limit"),
        (COUNTS[0], "2D"),
        (COUNTS[0].tolist(), "single row"),
        ([[1, 2, 3], [4]], "convert word ids"),
        ([[(0, 2), (1, 1)], [("a", 3), (2, 1)]], "sparse matrix"),
        ([["a"], ["b", 3]], "document 1 of X holds 3"),
        ([["a"], ["b", ["c"]]], "document 1"),
        ([[b"a"]], "must be strings"),
        ([["a"], None], "Document 1"),
        ([{"a": 2}], "Document 0"),
        ({"first": ["a"]}, "mapping"),
        (pd.DataFrame({"text": ["one text", "another"]}), "CountVectorizer"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "(?i)same|unique"),
        (with_bad_index(sparse.csr_array, 10**8), "not a valid sparse"),
        (with_bad_index(sparse.csc_array, -(10**8)), "not a valid sparse"),
        (with_bad_index(sparse.coo_array, 10**8), "not a valid sparse"),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_bad_data_is_named_and_loses_nothing(X, message):
    model = fit(COUNTS)
    for call in (model.fit, model.transform):
        with pytest.raises(ValueError, match=message):
            call(X)
    assert_same_fit(model, fit(COUNTS))


@pytest.mark.parametrize("X", [[], [[], []], np.zeros((3, 4))])
def test_a_corpus_without_tokens_is_refused(X):
    with pytest.raises(ValueError, match="no tokens"):
        fit(X)


def test_another_width_is_refused_with_both_widths():
    with pytest.raises(ValueError, match=r"39.*40"):
        fit(COUNTS).transform(COUNTS[:, 1:])


def test_tokens_need_a_vocabulary():
    with pytest.raises(ValueError, match="no vocabulary"):
        fit(COUNTS).transform([["a"]])


BAD_PRIORS = [0, -1, np.nan, np.inf, 1e-300, 1e300, "auto", True, [1, 2], [[1], [2, 3]], np.ones((2, 2, 2))]
BAD_PARAMETERS = {
    "n_components": [0, -1, 65_001, 2**32 + 2, 2.5, "3", None, True],
    "inference": ["gibbs", None],
    "doc_topic_prior": [*BAD_PRIORS, [1, 0, 1], np.ones((60, 3))],
    "topic_word_prior": [*BAD_PRIORS, np.ones(3), np.ones((40, 3))],
    "seed_words": [["a"], {3: [0]}, {-1: [0]}, {0: [40]}, {0: "word"}, {0: ["word"]}, {0: 1}],
    "prior_update": ["optimise", None],
    "init": ["warm", None],
    "inflate_priors": ["yes", 3.0],
    "batch_size": [0, 1.5, None],
    "learning_decay": [0.4, 1.1, np.nan, None],
    "max_iter": [0, 1.5, None],
    "tol": [-1, np.nan, None],
    "burn_in": [-1, 0.5, "half"],
    "thin": [0, None],
    "temperature": [0, -1, np.nan, np.inf, (1, 0), (1, 2, 3), "cold", None],
    "n_init": [0],
    "n_blocks": [0, 10**6],
    "n_jobs": [0, 1.5],
    "warm_start": ["no"],
    "checkpoint": [3],
    "random_state": [-1, "seed", 0.5],
    "verbose": ["yes"],
    "callbacks": [3, [3]],
}


def bad_parameters(model, good=()):
    return [
        (model, name, value)
        for name in model().get_params()
        for value in BAD_PARAMETERS[name]
        if (name, repr(value)) not in good
    ]


PSEUDO_COUNTS = [("doc_topic_prior", "0"), ("doc_topic_prior", "[1, 0, 1]"), ("topic_word_prior", "0")]


@pytest.mark.parametrize(
    ("model", "name", "value"),
    bad_parameters(LDA)
    + bad_parameters(UnigramMixture, [("n_components", "None")])
    + bad_parameters(PLSI, PSEUDO_COUNTS),
)
def test_a_bad_parameter_is_named(model, name, value):
    with pytest.raises(ValueError, match=name):
        model(**{"n_components": 3, "max_iter": 10, name: value}).fit(COUNTS)


@pytest.mark.parametrize(
    ("X", "n_topics", "error"),
    [
        (np.array([[3e9, 1]]), 2, ValueError),
        (sparse.csr_array(np.array([[2 * 10**9], [2 * 10**9]])), 2, ValueError),
        (sparse.csr_array(np.eye(50) * 2e9), 2, MemoryError),
        (sparse.csr_array(([1], ([0], [0])), shape=(10, 10**8)), 10_000, MemoryError),
        (sparse.coo_array(([1], ([0], [0])), shape=(2 * 10**9, 10)), 10_000, MemoryError),
    ],
)
def test_too_large_a_job_is_refused_with_its_size_before_allocating(X, n_topics, error, monkeypatch):
    monkeypatch.setattr(memory, "machine_memory", lambda: 16e9)
    tracemalloc.start()
    try:
        with pytest.raises(error, match=r"\d GB"):
            fit(X, n_topics)
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()


def test_fitted_attributes_changed_by_the_user_cannot_reach_a_kernel():
    for name, value in [
        ("topic_word_", np.ones((2, 2))),
        ("topic_word_", np.full((3, 40), np.nan)),
        ("doc_topic_prior_", np.ones(99)),
    ]:
        model = fit(COUNTS)
        setattr(model, name, value)
        with pytest.raises(ValueError, match=name[:-1]):
            model.transform(COUNTS)
    model = fit(COUNTS, warm_start=True)
    model.assignments_[0] = 1000
    for call in (lambda: model.fit(COUNTS), lambda: next(model.sample_posterior(COUNTS, 1))):
        with pytest.raises(ValueError, match="assignments_"):
            call()


def test_a_table_of_token_lists_is_told_to_pass_the_column():
    with pytest.raises(ValueError, match=r"Pass the column, X\['tokens'\]"):
        LDA().fit(pd.DataFrame({"id": ["a"], "tokens": [["tea", "milk"]]}))
