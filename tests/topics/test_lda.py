"""What LDA learns, and what it says of new documents."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from fastgibbs import LDA
from fastgibbs._kernels import tokens
from tests.cases import CASES, as_tokens, assert_same_fit, planted_corpus, small_counts
from tests.reference import lda as reference


@pytest.fixture(scope="module")
def model():
    return CASES["lda"].fit()


def assert_valid(model, X):
    for table in (model.topic_word_, model.doc_topic_, model.transform(X), *model.transform_tokens(X)):
        assert (table >= 0).all()
        np.testing.assert_allclose(table.sum(axis=1), 1)
    assert np.isfinite([model.score(X), model.perplexity(X), *model.history_["objective"]]).all()


def test_planted_topics_and_priors_are_recovered():
    alpha = np.array([0.05, 0.1, 0.15, 0.25, 0.4, 0.6])
    counts, topics, mixtures = planted_corpus(1500, 600, alpha, 0.05, 100)
    model = LDA(6, max_iter=400, n_init=2, random_state=0).fit(counts)
    distances = cdist(topics, model.topic_word_, "cityblock") / 2
    _, match = linear_sum_assignment(distances)
    # A topic is known only as well as its tokens tell: allow twice the error of counting them outright.
    n_tokens = (counts.sum(axis=1) @ mixtures).astype(int)
    counted = np.random.default_rng(0).multinomial(n_tokens, topics) / n_tokens[:, None]
    assert (distances[range(6), match] < 2 * np.abs(counted - topics).sum(axis=1) / 2).all()
    assert np.abs(model.doc_topic_[:, match] - mixtures).mean() < 0.03
    np.testing.assert_allclose(model.doc_topic_prior_[match], alpha, rtol=0.2)
    assert model.topic_word_prior_ == pytest.approx(0.05, rel=0.2)


def test_grid_search_prefers_the_planted_number_of_topics():
    counts = planted_corpus(400, 300, [0.2] * 10, 0.05, 80)[0]
    search = GridSearchCV(LDA(max_iter=150, random_state=0), {"n_components": [2, 5, 10]}, cv=3).fit(counts)
    assert search.best_params_ == {"n_components": 10}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    results = check_estimator(LDA(3, max_iter=20))
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("seed", range(5))
def test_the_defaults_separate_a_handful_of_documents(seed):
    pets = ["cat dog pet fur", "dog pet bark", "cat fur purr pet"]
    money = ["stock bond market", "market trade stock price", "bond price trade"]
    mixtures = LDA(2, random_state=seed).fit_transform([text.split() for text in pets + money])
    assert mixtures.argmax(axis=1).tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


def test_a_pipeline_after_count_vectorizer():
    texts = ["cats purr and cats nap", "dogs bark and dogs dig"] * 20
    lda = LDA(2, max_iter=100, random_state=0)
    pipeline = make_pipeline(CountVectorizer(stop_words="english"), lda).fit(texts)
    cats, dogs = pipeline.predict(["purr nap", "bark dig"])
    words = lda.top_words(1, feature_names=pipeline[0].get_feature_names_out())
    assert (words[cats], words[dogs]) == (["cats"], ["dogs"])
    assert pipeline.get_feature_names_out().tolist() == ["lda0", "lda1"]
    lda.set_output(transform="pandas")
    assert pipeline.transform(texts).columns.tolist() == ["lda0", "lda1"]
    assert pipeline.predict(["purr"]).tolist() == [cats]


def test_fit_transform_is_fit_then_transform(model):
    documents = CASES["lda"].items()
    for X in (documents, iter(documents), map(iter, documents)):
        np.testing.assert_array_equal(CASES["lda"].make().fit_transform(X), model.transform(documents))


def test_top_words_are_the_most_probable_first(model):
    columns = [[model.vocabulary_[word] for word in words] for words in model.top_words(6)]
    np.testing.assert_array_equal(
        np.take_along_axis(model.topic_word_, np.array(columns), 1), -np.sort(-model.topic_word_)[:, :6]
    )
    assert len(model.top_words(1000)[0]) == 40
    for names in (["too", "few"], model.vocabulary_):
        with pytest.raises(ValueError, match="feature_names"):
            model.top_words(feature_names=names)


def test_new_documents_follow_the_reference_update(instruction_set):
    model = CASES["lda"].fit(n_components=20, doc_topic_prior=0.5, prior_update="fixed")
    words = [7, 3, 7, 20, 7, 31, 3]
    document = [f"w{word:04}" for word in words]
    shares = reference.fold_in(words, model.topic_word_, model.doc_topic_prior_)
    np.testing.assert_allclose(model.transform_tokens([document])[0], shares, atol=2e-3)
    np.testing.assert_allclose(model.transform([document])[0], (shares.sum(axis=0) + 0.5) / 17, atol=1e-3)


def test_a_matrix_lists_its_tokens_by_column(model):
    counts = small_counts()[:5]
    np.testing.assert_equal(model.transform_tokens(counts), model.transform_tokens(as_tokens(counts)))


def test_an_empty_document_gets_the_prior_mean():
    documents = [[], *CASES["lda"].items()]
    model = CASES["lda"].make().fit(documents)
    mean = model.doc_topic_prior_ / model.doc_topic_prior_.sum()
    np.testing.assert_allclose([model.doc_topic_[0], *model.transform([[], ["unseen"]])], [mean] * 3)
    assert model.score_samples([[], ["unseen"]]).tolist() == [0, 0]
    with pytest.raises(ValueError, match="no perplexity"):
        model.perplexity([[], ["unseen"]])


def test_unseen_words_are_skipped_and_order_does_not_matter(model):
    document = CASES["lda"].items()[1]
    variant = ["unseen", *document[::-1]]
    np.testing.assert_array_equal(model.transform([variant]), model.transform([document]))
    assert model.score([variant]) == model.score([document])
    np.testing.assert_allclose(model.transform_tokens([variant])[0][0], model.transform([variant])[0])


def test_a_column_without_training_tokens_is_skipped_unless_a_prior_favours_it():
    counts, new = np.pad(small_counts(), ((0, 0), (0, 1))), np.eye(1, 41, 40) * 4
    assert LDA(3, max_iter=10).fit(counts).score(new) == 0
    assert LDA(3, max_iter=10, seed_words={2: [40]}).fit(counts).predict(new) == [2]


def test_a_uniform_model_has_the_perplexity_of_its_vocabulary():
    model = LDA(3, topic_word_prior=1e12, prior_update="fixed", max_iter=5).fit(small_counts())
    assert model.perplexity(small_counts()) == pytest.approx(40)


def test_a_score_is_one_half_given_the_other(model):
    one_given_the_other = [
        np.log(model.transform([[seen]])[0] @ model.topic_word_[:, model.vocabulary_[scored]])
        for seen, scored in (("w0001", "w0002"), ("w0002", "w0001"))
    ]
    assert np.isclose(model.score([["w0001", "w0002"]]), one_given_the_other).sum() == 1
    assert model.perplexity([["w0001"] * 5]) == pytest.approx(np.exp(-model.score([["w0001"] * 5]) / 3))


def test_every_token_is_as_likely_to_be_held_out():
    counts = np.tile(np.array([1, 4, 2], np.int32), 4000)
    held_out = np.empty_like(counts)
    tokens.hold_out_half(np.arange(0, 12_001, 3), np.arange(12_000, dtype=np.int32), counts, held_out)
    assert (held_out.reshape(-1, 3).sum(axis=1) == 4).all()
    np.testing.assert_allclose(held_out.reshape(-1, 3).mean(axis=0), np.array([1, 4, 2]) * 4 / 7, atol=0.04)


@pytest.mark.parametrize("prior_update", ["optimize", "fixed"])
def test_seed_words_steer_the_topics(prior_update):
    counts, topics, _ = planted_corpus(400, 300, [0.2] * 6, 0.03, 80)
    seeds = dict(enumerate(np.argsort(-topics)[:, :3]))
    model = LDA(6, seed_words=seeds, prior_update=prior_update, max_iter=150, random_state=0).fit(counts)
    assert cdist(topics, model.topic_word_, "cityblock").argmin(axis=1).tolist() == list(range(6))
    raised = model.topic_word_prior_ > model.topic_word_prior_.min()
    assert [set(np.flatnonzero(row)) for row in raised] == [set(words) for words in seeds.values()]


def test_an_unknown_seed_word_is_named():
    with pytest.raises(ValueError, match="'W0001', which is not in the vocabulary"):
        CASES["lda"].fit(seed_words={0: ["W0001"]})


@pytest.mark.parametrize("shape", [(40,), (5, 1), (1, 40), (5, 40)])
@pytest.mark.parametrize("prior_update", ["optimize", "sample"])
def test_array_priors_broadcast_and_are_only_scaled(shape, prior_update):
    rng = np.random.default_rng(0)
    alpha, beta = rng.uniform(0.1, 1, 5), rng.uniform(0.1, 1, shape)
    model = CASES["lda"].fit(doc_topic_prior=alpha, topic_word_prior=beta, prior_update=prior_update)
    for scales in (model.doc_topic_prior_ / alpha, model.topic_word_prior_ / beta):
        np.testing.assert_allclose(scales, scales.flat[0])
        assert scales.flat[0] != 1
    priors = model.doc_topic_prior_, model.topic_word_prior_
    assert model.history_["objective"][-1] == pytest.approx(
        reference.log_joint(small_counts(), model.assignments_, 5, *priors)
    )


@pytest.mark.parametrize("prior_update", ["optimize", "sample", "fixed"])
@pytest.mark.parametrize(
    ("X", "n_topics"),
    [
        (small_counts(), 1),
        (small_counts()[:3], 50),
        (small_counts()[:1], 3),
        ([[1]], 1),
        ([["a"]], 500),
        ([["a"] * 30] * 5, 4),
        (small_counts()[:5], 10_000),
    ],
)
def test_degenerate_problems_give_valid_models(X, n_topics, prior_update):
    assert_valid(LDA(n_topics, prior_update=prior_update, n_blocks=4, max_iter=30, random_state=0).fit(X), X)


def test_the_most_topics_allowed():
    assert_valid(LDA(65_000, max_iter=4).fit([["a", "b"] * 50]), [["a"]])


@pytest.mark.parametrize("alpha", [1e-16, 1e16])
@pytest.mark.parametrize("beta", [1e-16, 1e16])
@pytest.mark.parametrize(
    "name", ["lda", "lda-fixed-priors", "lda-sampled-priors", "lda-many-topics", "lda-annealed"]
)
def test_priors_at_their_limits(name, alpha, beta):
    assert_valid(CASES[name].fit(doc_topic_prior=alpha, topic_word_prior=beta), CASES[name].items())


def test_rows_too_long_for_sixteen_bits_equal_a_recount(kernel):
    counts = np.array([[70_000, 65_535, 3], [66_000, 0, 5], [2, 0, 1], [0, 0, 65_535], [1, 0, 65_535]])
    model = LDA(
        3, doc_topic_prior=[1e9, 1, 1], prior_update="fixed", max_iter=10, burn_in=9, n_blocks=2, thin=1
    ).fit(counts)
    topic_word = reference.count_tables(counts, model.assignments_, 3)[1]
    assert topic_word.max() > 65_535
    np.testing.assert_allclose(model.components_, topic_word + 0.01)
    np.testing.assert_allclose(
        model.doc_topic_,
        reference.posterior_means(counts, model.assignments_, 3, model.doc_topic_prior_, 0.01)[0],
    )


def test_counts_go_past_where_float32_stops():
    model = LDA(1, prior_update="fixed", max_iter=1).fit([[2**24 + 5, 1]])
    np.testing.assert_allclose(model.components_, [[2**24 + 5.01, 1.01]], rtol=1e-12)


def test_a_document_of_a_million_tokens(model):
    counts = small_counts()[:1] * 15_000
    assert counts.sum() > 1_000_000
    assert 1 < model.perplexity(counts) < 100


@pytest.mark.skipif("FASTGIBBS_DATA" not in os.environ, reason="needs the benchmark corpora")
def test_real_text_on_any_number_of_threads():
    folder = Path(os.environ["FASTGIBBS_DATA"], "topics", "20news")
    train, test = (sparse.load_npz(folder / f"{split}.npz") for split in ("train", "test"))
    train, test = train[:4000], test[:1000]
    for n_topics in (500, 20):
        one, five = (LDA(n_topics, max_iter=40, n_jobs=n, random_state=0).fit(train) for n in (1, 5))
        assert_same_fit(one, five)
        assert one.perplexity(test) < 0.8 * LDA(1, max_iter=10).fit(train).perplexity(test)
