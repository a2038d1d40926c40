"""Names, mergers, the tree, FREX words, typical documents, c_v, and more training."""

import pickle

import numpy as np
import pytest
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from scipy.cluster.hierarchy import fcluster

import fastgibbs
from fastgibbs import LDA, Tokenizer, tables, topic_effects, write_report
from fastgibbs.metrics import match_topics, topic_coherence
from fastgibbs.topics._shared.base import TopicModel
from tests.cases import CASES, as_tokens, assert_same_fit, fitted, planted_corpus, small_documents
from tests.planted_effects import planted_study
from tests.texts import THEMES, themed_texts

EACH_MODEL = pytest.mark.parametrize(
    "case",
    {
        case.model: name
        for name, case in reversed(CASES.items())
        if issubclass(case.model, TopicModel) and name != "labeled"  # whose first topics cannot be merged
    }.values(),
    indirect=True,
)


def summed(table):
    """With topic 2 added to topic 0."""
    return np.delete(table + np.outer(table[:, 2], np.arange(table.shape[1]) == 0), 2, axis=1)


@EACH_MODEL
def test_a_merger_adds_shares_up_in_every_answer_and_is_saved(case, tmp_path):
    trained, items, covariates = case.trained(), case.items(), {"x": np.arange(60) % 5}
    n_topics, model = len(trained.topic_word_), case.trained()
    assert model.components_.shape == model.topic_word_.shape  # so that both are copied before the merger
    model.name_topics({2: "Tea", 3: "Cars"}).merge_topics([2, 0]).save(tmp_path / "model.fgm")
    for merged in (model, fastgibbs.load(tmp_path / "model.fgm"), pickle.loads(pickle.dumps(model))):
        assert merged.topic_names_[:3:2] == ("Tea", "Cars")
        np.testing.assert_allclose(merged.transform(items), summed(trained.transform(items)))
        np.testing.assert_allclose(merged.doc_topic_, summed(trained.doc_topic_))
        np.testing.assert_allclose(merged.components_.T, summed(trained.components_.T))
        np.testing.assert_allclose(merged.topic_word_.sum(axis=1), 1)
        np.testing.assert_array_equal(merged.score_samples(items), trained.score_samples(items))
        assert merged.top_words()[1:] == [trained.top_words()[1], *trained.top_words()[3:]]
        assert merged.get_feature_names_out()[0] == "Tea"
    for name, value in fitted(model).items():
        before = np.shape(getattr(trained, name)) if isinstance(value, np.ndarray) else ()
        if n_topics in before and name not in ("classes_", "knots_"):
            assert n_topics - 1 in value.shape, name
    for rows in (
        model.frex_words(),
        model.coherence(items),
        model.exclusivity(),
        tables.topics(model, items),
    ):
        assert len(rows) == len(model.topic_tree()) + 1 == n_topics - 1
    assert "topic_0: Tea" in tables.documents(model, items)
    effects = topic_effects(model, items, covariates)
    np.testing.assert_allclose(
        effects.estimate,
        summed(topic_effects(trained, items, covariates).estimate.to_numpy()[None])[0],
        atol=1e-12,
    )
    write_report(model, items, tmp_path / "report.html", effects=effects)
    if case.samples_posterior:
        ours, theirs = (one.posterior(items, 10, **case.side(items)) for one in (model, trained))
        np.testing.assert_allclose(
            ours.prevalence().mean, summed(theirs.prevalence().mean[None])[0], atol=1e-6
        )
        assert ours.topic_word([0]).mean.shape == (n_topics - 1, 1)
    assert_same_fit(trained, model.merge_topics(None).name_topics(trained.topic_names_))


@pytest.mark.parametrize(
    ("name", "verb"),
    [
        ("supervised", "predict"),
        ("classifier", "predict_proba"),
        ("links", "predict_links"),
        ("labeled", "predict"),
    ],
)
def test_a_merger_changes_no_prediction_of_side_data(name, verb):
    items = CASES[name].items()
    np.testing.assert_equal(
        getattr((model := CASES[name].fit()).merge_topics([0, len(model.topic_names_) - 1]), verb)(items),
        getattr(CASES[name].fit(), verb)(items),
    )


def test_mergers_chain_and_number_the_topics_anew():
    model, documents = CASES["lda"].fit(), small_documents()
    shares, topics = model.transform(documents), model.assignments_
    model.topic_names_ = ["a", "b", None, "d", "e"]
    assert model.merge_topics([[4, 1], [2, 4]]).topic_names_ == ("a", "e", "d")
    assert model.merge_topics([2, 0]).topic_names_ == ("d", "e")
    assert (model.assignments_ == np.isin(topics, [1, 2, 4])).all()
    assert (model.predict(documents) == (shares[:, [1, 2, 4]].sum(axis=1) > 0.5)).all()
    assert model.transform_tokens(documents[:1])[0].shape[1] == 2
    assert next(model.sample_posterior(documents, 1)).max() == 1
    with pytest.raises(ValueError, match="read-only"):
        model.topic_word_[0] = 0
    with pytest.raises(ValueError, match=r"merge_topics\(None\)"):
        model.topic_word_ = model.topic_word_


def test_names_outlast_more_training_but_not_a_new_fit():
    case = CASES["lda"]
    model = case.fit(warm_start=True).name_topics({1: "Tea"}).merge_topics([3, 4])
    assert case.train(model.set_params(max_iter=30)).topic_names_ == (None, "Tea", None, None)
    assert model.partial_fit([["new"]]).topic_word_.shape == (4, 41)
    assert case.train(model.set_params(warm_start=False)).topic_names_ == (None,) * 5
    growing = CASES["hdp"].fit(warm_start=True).name_topics({0: "Tea"})
    with pytest.warns(UserWarning, match="names and mergers are dropped"):
        assert not any(CASES["hdp"].train(growing.set_params(max_iter=30)).topic_names_)


@pytest.mark.parametrize(
    ("verb", "given", "message"),
    [
        ("name_topics", {5: "a"}, "from 0 to 4"),
        ("name_topics", ["a"], "each of the 5 topics"),
        ("name_topics", "abcde", "each of the 5 topics"),
        ("name_topics", {0: 3}, "must be a text"),
        ("name_topics", {0: "a", 3: " a"}, "0 and 3 would both be named"),
        ("merge_topics", [1], "two topics or more"),
        ("merge_topics", [1, 5], "from 0 to 4"),
        ("merge_topics", 3, "must be a list"),
        ("merge_topics", ["a", "b"], "must be a list"),
    ],
)
def test_a_wrong_edit_is_named_and_changes_nothing(verb, given, message):
    model = CASES["lda"].fit()
    with pytest.raises(ValueError, match=message):
        getattr(model, verb)(given)
    assert_same_fit(model, CASES["lda"].fit())


def with_topics(table, counts=1000):
    model = LDA(len(table), max_iter=1, init="random").fit(np.broadcast_to(counts, np.shape(table)))
    model.topic_word_ = table / np.sum(table, axis=1, keepdims=True)
    return model


def test_the_tree_joins_topics_with_like_words_first():
    model = with_topics([[9, 8, 1, 1], [1, 1, 9, 8], [8, 9, 1, 1], [1, 1, 5, 9]])
    assert model.topic_tree()[0, :2].tolist() == [0, 2]
    assert fcluster(model.topic_tree(), 2, "maxclust").tolist() == [1, 2, 1, 2]


def test_frex_words_are_both_frequent_and_exclusive():
    model = with_topics([[50, 30, 15, 4, 1], [50, 3, 20, 27, 0.001]])
    assert [model.frex_words(1, weight=weight)[0] for weight in (0, 0.5, 1)] == [[0], [1], [4]]
    assert with_topics([[50, 30, 15, 4, 1], [50, 3, 20, 27, 0.001]], [999] * 4 + [1]).frex_words(1, weight=1)[
        0
    ] == [1]


@pytest.mark.parametrize("kind", [LDA, fastgibbs.UnigramMixture])
def test_typical_documents_are_of_their_topics_theme(kind):
    documents = Tokenizer().fit_transform(themed_texts())
    model = kind(4, n_init=3, max_iter=100, random_state=0).fit(documents)
    table = tables.typical_documents(model, documents, 3, ids=[f"d{n}" for n in range(60)])
    assert table.topic.tolist() == np.repeat(range(4), 3).tolist()
    for row in table.itertuples():
        assert model.top_words(1)[row.topic][0] in THEMES[row.row % 4]
        assert (row.id, row.share) == (f"d{row.row}", model.doc_topic_[row.row, row.topic])


@pytest.mark.parametrize("window", ["auto", 7])
def test_c_v_is_gensims(window):
    """With words that repeat within a window, which gensim counts in its own way."""
    rng = np.random.default_rng(0)
    documents = [
        rng.permutation(words).tolist()
        for words in as_tokens(planted_corpus(30, 150, [0.3] * 3, 0.2, 130)[0])
    ]
    documents += [[], documents[0][:3]]
    model = LDA(3, max_iter=30, random_state=0).fit(documents)
    given = {
        "texts": documents,
        "dictionary": Dictionary(documents),
        "window_size": None if window == "auto" else window,
    }
    expected = CoherenceModel(
        topics=model.top_words(), coherence="c_v", processes=1, **given
    ).get_coherence_per_topic()
    np.testing.assert_allclose(model.coherence(documents, measure="c_v", window=window), expected, rtol=1e-9)
    np.testing.assert_allclose(
        topic_coherence(model.top_words(), documents, measure="c_v", window=window), expected, rtol=1e-9
    )


@pytest.mark.parametrize("seed", range(2))
def test_the_default_sampler_goes_on_with_new_documents_and_new_words(seed, tmp_path):
    counts, topics, _ = planted_corpus(900, 200, [0.2] * 4, 0.05, 40, seed)
    documents, renamed = as_tokens(counts), f"w{topics[0].argmax():04}"
    first = LDA(4, max_iter=100, random_state=seed).fit(documents[:60])
    first.save(tmp_path / "model.fgm")
    more = [["new" if word == renamed else word for word in words] for words in documents[60:800]]
    model = fastgibbs.load(tmp_path / "model.fgm").partial_fit(more[:400]).partial_fit(more[400:])
    assert list(model.vocabulary_)[: len(first.vocabulary_)] == list(first.vocabulary_)
    assert match_topics(first.topic_word_, model.topic_word_[:, : len(first.vocabulary_)])[0].tolist() == [
        0,
        1,
        2,
        3,
    ]
    assert model.predict([["new"]]) == first.predict([[renamed]])
    assert model.components_.sum() == pytest.approx(counts[:800].sum(), rel=0.01)
    held_out = [["new" if word == renamed else word for word in words] for words in documents[800:]]
    at_once = LDA(4, max_iter=100, random_state=seed).fit([*documents[:60], *more])
    assert model.perplexity(held_out) < 1.06 * at_once.perplexity(held_out)
    assert_same_fit(
        model, first.set_params(n_jobs=2).partial_fit(more[:400]).partial_fit([[]]).partial_fit(more[400:])
    )
    assert model.posterior(more[400:], 10).prevalence().mean.shape == (4,)
    with pytest.raises(ValueError, match="whole tokens"):
        model.partial_fit(np.full((1, len(model.vocabulary_)), 0.5))


def test_a_tokenizer_adds_new_words_after_its_own_and_is_saved_with_the_model(tmp_path):
    tokenizer = Tokenizer()
    model = LDA(4, max_iter=30).fit(tokenizer.fit_transform(themed_texts()), tokenizer=tokenizer)
    texts = ["The zebra and the rocket", "An aardvark of the zebra"]
    model.partial_fit(tokenizer.partial_fit(texts).transform(texts), tokenizer=tokenizer).save(
        tmp_path / "model.fgm"
    )
    loaded = fastgibbs.load(tmp_path / "model.fgm")
    assert loaded.tokenizer_.vocabulary_ == loaded.vocabulary_
    assert list(loaded.vocabulary_)[-2:] == ["aardvark", "zebra"]


def test_only_a_labelled_models_free_topics_can_be_merged():
    model = fastgibbs.LabeledLDA(max_iter=10, random_state=0).fit(small_documents(), ["tea", "car"] * 30)
    with pytest.raises(ValueError, match="only free topics"):
        model.merge_topics([0, 1])
    assert model.merge_topics([[1, 3]]).topic_names_ == ("car", "tea", None)


def test_a_merged_topics_prior_is_the_sum_of_its_parts():
    model = CASES["structural"].fit()
    before = np.exp(model.coef_[:1])
    np.testing.assert_allclose(np.exp(model.merge_topics([0, 2]).coef_[:1]), summed(before))


@pytest.mark.parametrize("seed", range(3))
def test_names_stay_with_their_topics_when_restarts_were_left(seed):
    X = planted_study(seed, 60, 200).X
    model = LDA(5, n_init=4, max_iter=40, random_state=seed, callbacks=lambda _, n: n == 30).fit(X)
    before = model.topic_word_
    model.name_topics(list("abcde")).set_params(callbacks=None, warm_start=True).fit(X)
    assert (model.n_iter_, match_topics(before, model.topic_word_)[0].tolist()) == (40, [0, 1, 2, 3, 4])


def test_a_name_cannot_be_another_topics_column():
    with pytest.raises(ValueError, match="'lda1' already stands for"):
        CASES["lda"].fit().name_topics({0: "lda1"})


def test_a_warm_start_after_partial_fit_says_how_to_go_on():
    model = LDA(3, max_iter=20).fit(documents := small_documents()).partial_fit(documents[:3])
    with pytest.raises(ValueError, match="go on with partial_fit"):
        model.set_params(warm_start=True, max_iter=40).fit(documents)
