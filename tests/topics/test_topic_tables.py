"""Tables that the user sets on a topic model or an aligner are used, or else are objected to."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import fastgibbs
from fastgibbs import LDA, Tokenizer
from tests.cases import CASES, fitted, small_counts, small_documents, small_pairs

TOPIC_CASES = [
    *("lda", "plsi-annealed", "mixture-em", "hdp", "supervised", "classifier"),
    *("authors-em", "links", "comments", "correlated-variational"),
]
DOCUMENTS = small_documents()


def fit(name):
    return CASES[name].fit(**{"n_components": 4} if name in TOPIC_CASES else {})


def answers(model):
    if hasattr(model, "lexicon"):
        X = small_pairs()
        return [np.concatenate(model.transform(X), axis=None), model.score_samples(X)]
    X, side = DOCUMENTS, CASES["comments"].side(DOCUMENTS) | CASES["links"].side(DOCUMENTS)
    side |= CASES["authors-em"].side(X)
    given = {name: side[name] for name in getattr(model, "_side_names", ()) if name in side}
    predict = getattr(model, "predict_proba", model.predict)
    return [model.transform(X, **given), model.score_samples(X, **given), predict(X)]


def random_topics(model):
    n_topics, n_words = model.topic_word_.shape
    return np.random.default_rng().dirichlet(np.ones(n_words), n_topics)


@pytest.mark.parametrize("name", [*TOPIC_CASES, "ibm1-em", "hmm-aligner"])
def test_every_fitted_attribute_is_used_or_objects_to_being_set(name):
    learnt = fit(name)
    for attribute, value in fitted(learnt).items():
        model = pickle.loads(pickle.dumps(learnt))
        is_apart = attribute in ("tokenizer_", "classes_", "topic_names_")
        if is_apart or (name, attribute) == ("mixture-em", "doc_topic_prior_"):
            continue  # these have tests of their own
        if attribute not in (*model._settable(), "components_"):
            with pytest.warns(RuntimeWarning, match=f"{attribute} only describes"):
                setattr(model, attribute, value)
        else:
            setattr(model, attribute, np.asarray(value).tolist())
            np.testing.assert_equal(answers(model), answers(learnt))
            is_prior = attribute in ("doc_topic_prior_", "tension_")
            setattr(model, attribute, value / 2 if is_prior else np.flip(value))
            assert not all(map(np.array_equal, answers(model), answers(learnt))), attribute
    learnt.titles_ = learnt.titles_ = ["one's own attribute draws no warning"]


@pytest.mark.parametrize("way", ["assigned", "in place"])
@pytest.mark.parametrize("name", TOPIC_CASES)
def test_components_and_topic_word_are_one_table(name, way):
    expected, model = fit(name), fit(name)
    sizes, topics = expected.components_.sum(axis=1, keepdims=True), random_topics(model)
    expected.topic_word_ = topics
    np.testing.assert_allclose(expected.components_, topics * sizes)
    if way == "assigned":
        model.components_ = 7 * topics
    else:
        model.components_[:] = 7 * topics
    assert model.top_words(5) == expected.top_words(5)
    np.testing.assert_allclose(model.topic_word_, topics)
    np.testing.assert_allclose(model.score_samples(DOCUMENTS), expected.score_samples(DOCUMENTS), rtol=1e-4)


def test_normalising_components_changes_no_answer():
    model = fit("lda")
    model.components_ /= model.components_.sum(axis=1, keepdims=True)
    np.testing.assert_equal(answers(model), answers(fit("lda")))


def test_set_topics_may_favour_a_word_that_training_lacked():
    counts, new = np.pad(small_counts(), ((0, 0), (0, 2))), 9 * np.eye(42, dtype=int)[40:]
    model = LDA(3, max_iter=10).fit(counts)
    model.topic_word_ = model.topic_word_[::-1]
    assert not model.score_samples(new).any()
    model.components_[2, 40] = 500
    assert model.predict(new[:1]) == [2]
    assert model.score_samples(new)[0] < model.score_samples(new)[1] == 0


@pytest.mark.parametrize(
    ("name", "attribute", "change", "message"),
    [
        ("lda", "topic_word_", lambda table: table.T, r"shape \(4, 40\); got shape \(40, 4\)"),
        ("lda", "topic_word_", lambda table: table / 2, "sums to 0.5"),
        ("lda", "topic_word_", lambda table: table - 0.01, "from 0 .* but has -"),
        ("lda", "topic_word_", lambda table: "topics", "array of numbers"),
        ("lda", "topic_word_", lambda table: pd.DataFrame(table).rename(columns=str), "model's words"),
        ("lda", "components_", lambda table: table * 0, "no row of zeros"),
        ("lda", "components_", lambda table: table * np.inf, "finite"),
        ("mixture-em", "weights_", lambda table: table / 2, "it sums to 0.5"),
        ("mixture-em", "classes_", lambda labels: ["a"] * 4, "different label"),
        ("supervised", "coef_", lambda table: table[1:], "shape"),
        ("classifier", "coef_", lambda table: table * np.nan, "finite"),
        ("authors-em", "author_topic_", lambda table: table / 2, "sum to 1"),
        ("links", "topic_link_", lambda table: -table, "from 0"),
        ("comments", "topic_commenter_", lambda table: table * 3, "sum to 1"),
        ("correlated-variational", "covariance_", lambda table: -table, "positive definite"),
        ("correlated-variational", "covariance_", np.triu, "symmetric"),
        ("correlated-variational", "mean_", lambda table: table + 1e9, "finite"),
        ("ibm1-em", "tension_", lambda tension: -1, "from 0 to 100"),
        ("hmm-aligner", "jump_weights_", lambda table: table[:1], "shape"),
        ("hmm-aligner", "jump_weights_", lambda table: -table, "from 0"),
    ],
)
def test_a_wrong_table_is_refused_by_name(name, attribute, change, message):
    def set_and_use(model):
        setattr(model, attribute, change(getattr(model, attribute)))
        answers(model)

    with pytest.raises(ValueError, match=f"{attribute}.*{message}"):
        set_and_use(fit(name))


def test_topics_that_were_changed_in_place_are_checked_before_they_are_scored():
    model = fit("lda")
    model.topic_word_[1] /= 2
    for verb in (model.score, model.log_likelihood, model.coherence):
        with pytest.raises(ValueError, match=r"topic_word_\[1\] .* sums to 0\.5"):
            verb(DOCUMENTS)


def test_correlations_follow_a_set_covariance():
    model = fit("correlated-variational")
    model.covariance_ = 4 * np.eye(4)
    np.testing.assert_array_equal(model.correlation_, np.eye(4))


def test_names_of_clusters_and_a_tokenizer_are_saved(tmp_path):
    model, names = fit("mixture-em"), np.array(["w", "z", "x", "y"])
    expected = names[model.predict(DOCUMENTS)]
    model.classes_, model.tokenizer_ = list(names), Tokenizer().fit(["apple pear", "plum"])
    model.save(tmp_path / "model.fgm")
    loaded = fastgibbs.load(tmp_path / "model.fgm")
    np.testing.assert_array_equal(loaded.predict(DOCUMENTS), expected)
    assert loaded.tokenizer_.vocabulary_ == model.tokenizer_.vocabulary_
    assert CASES["mixture-em"].train(loaded.set_params(warm_start=True)).classes_.tolist() == list(names)


def distinct_topics(name):
    """A model whose three topics have words of their own, and the documents and side data that it had."""
    rng, case = np.random.default_rng(0), CASES[name]
    topics = [n % 3 for n in range(45)]
    documents = [[f"w{3 * word + k:04}" for word in rng.integers(8, size=20 + 4 * k)] for k in topics]
    lists = [[f"n{k}"] for k in topics]
    side = {"y": [10.0 * k for k in topics] if name == "supervised" else topics, "authors": lists}
    side |= {"links": lists, "commenters": lists, "comments": [[words[:5]] for words in documents]}
    alike = np.arange(45) // 3  # side data that says nothing of the topics
    side |= {
        "covariates": {"side": alike % 2 == 0, "time": alike},
        "times": alike,
        "embeddings": np.ones((45, 2)),
    }
    side |= {"y": [k if n < 3 else None for n, k in enumerate(topics)]} if name == "labeled" else {}
    side = {key: side[key] for key in case.side([])}
    sharp = {"seed_words": None, "temperature": 1.0, "n_components": 3}
    model = case.make(**{key: value for key, value in sharp.items() if case.has(key)}, warm_start=True)
    return model.fit(documents, **side), documents, side


def set_planted_tables(model, order):
    """Topic k gets the words, authors, links and responses of planted topic order[k]."""
    planted = np.eye(3)[order][np.arange(len(model.topic_word_)) % 3] + 1e-3

    def rows(table):
        return table / table.sum(axis=1, keepdims=True)

    for name in ("topic_word_", "topic_comment_word_", "topic_link_", "topic_commenter_"):
        if hasattr(model, name):
            labels = model.comment_words_ if "word" in name[10:] else range(getattr(model, name).shape[1])
            setattr(model, name, rows(planted[:, [int(str(label).lstrip("w")) % 3 for label in labels]]))
    if hasattr(model, "author_topic_"):
        model.author_topic_ = rows(planted.T)
    if hasattr(model, "coef_") and not hasattr(model, "coef_names_"):
        model.coef_ = 5 * planted.T if model.coef_.ndim == 2 else 10.0 * np.array(order)


def planted_topic_of_each(model):
    return [int(words[0][1:]) % 3 for words in model.top_words(1)]


FINITE_CASES = [
    name
    for name, case in CASES.items()
    if hasattr(case.model, "coherence") and case.model is not fastgibbs.HDP
]


@pytest.mark.parametrize("order", [[1, 2, 0], [2, 1, 0]])
@pytest.mark.parametrize("name", FINITE_CASES)
def test_training_and_sampling_start_from_set_topics(name, order):
    """Any order of the planted topics is a mode, which a chain that starts there does not leave."""
    model, documents, side = distinct_topics(name)
    set_planted_tables(model, order)
    main_topics = np.argsort(order)[np.arange(45) % 3]
    if name == "labeled":
        main_topics[:3] = range(3)  # their labels allow no other
    if CASES[name].samples_posterior:
        shares = model.posterior(documents, 10, 1, **side).doc_topic().mean
        np.testing.assert_array_equal(shares.argmax(axis=1), main_topics)
    if hasattr(model, "partial_fit"):
        assert planted_topic_of_each(copy.deepcopy(model).partial_fit(documents[:9])) == order
    assert planted_topic_of_each(model.fit(documents, **side)) == order
    np.testing.assert_array_equal(model.doc_topic_.argmax(axis=1), main_topics)


def test_an_hdp_starts_from_set_topics_and_drops_those_that_draw_no_token(tmp_path):
    model = fit("hdp")
    model.topic_word_ = np.vstack([np.full(40, 1 / 40), np.eye(40)[[39] * (model.n_components_ - 1)]])
    model.doc_topic_prior_ = [1e6] + [1e-9] * (model.n_components_ - 1)
    assert np.mean(next(model.sample_posterior(DOCUMENTS, 1)) == 0) > 0.9
    model.set_params(warm_start=True, max_iter=1, burn_in=0).fit(DOCUMENTS).save(tmp_path / "m")
    assert fastgibbs.load(tmp_path / "m").weights_[0] > 0.5


@pytest.mark.parametrize("name", ["lda-fixed-priors", "plsi", "mixture-em", "lda-variational"])
def test_training_keeps_a_set_prior_that_it_does_not_learn(name, tmp_path):
    case = CASES[name]
    model = case.fit(n_components=3, warm_start=True, burn_in=0)
    model.doc_topic_prior_ = [0.5, 1, 2]
    case.train(model).save(tmp_path / "m")
    np.testing.assert_allclose(fastgibbs.load(tmp_path / "m").doc_topic_prior_, [0.5, 1, 2])


def test_labelled_documents_keep_their_labels_under_set_topics():
    y = [n % 2 if n < 10 else None for n in range(60)]
    model = fastgibbs.UnigramMixture(max_iter=4, random_state=0, warm_start=True).fit(DOCUMENTS, y)
    model.topic_word_ = model.topic_word_[::-1]
    assert model.fit(DOCUMENTS, y).assignments_[:10].tolist() == y[:10]


@pytest.mark.parametrize("name", ["ibm1-collapsed", "ibm1-online"])
def test_an_aligner_trains_and_samples_with_a_set_tension(name):
    model, X = CASES[name].fit(learn_tension=False, warm_start=True), small_pairs()
    model.tension_ = 100
    if name == "ibm1-online":
        assert copy.deepcopy(model).partial_fit(X).tension_ == 100
    else:
        tense, usual = (next(m.sample_posterior(X, 1)) for m in (model, fit(name)))
        diagonal = np.concatenate([np.arange(1, len(t) + 1) * len(s) / len(t) - 1 for s, t in X])
        assert abs(tense - diagonal)[tense >= 0].mean() < 0.8 * abs(usual - diagonal)[usual >= 0].mean()
    assert model.fit(X).tension_ == 100


def test_an_hmm_aligner_trains_from_set_jumps():
    model = CASES["hmm-aligner"].fit(max_iter=3, ibm1_iter=3, warm_start=True)  # which learns no jumps
    model.jump_weights_ = np.ones((2, 16))
    np.testing.assert_allclose(model.fit(small_pairs()).jump_weights_, 1 / 16)
