"""Coherence, diversity, exclusivity, relevance and the left-to-right likelihood."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.special import gammaln
from sklearn.exceptions import NotFittedError

from fastgibbs import LDA
from fastgibbs.metrics import topic_coherence
from fastgibbs.topics.lda import left_to_right
from tests.cases import as_tokens, planted_corpus, small_counts

TOPICS = [["w0003", "w0001", "w0007", "w0020"], ["w0005", "w0003"]]


def shuffled_documents():
    """Of every length around the windows', with an empty one."""
    rng = np.random.default_rng(0)
    return [
        [],
        *(rng.permutation(tokens)[:n].tolist() for n, tokens in enumerate(as_tokens(small_counts()), 1)),
    ]


def plain_coherence(topic, documents, measure, window):
    windows = [
        set(tokens[start:][:window])
        for tokens in documents
        for start in range(max(len(tokens) - (window or len(tokens)), 0) + 1)
    ]

    def chance(*words):
        return np.mean([set(words) <= seen for seen in windows])

    scores = []
    for earlier, later in combinations(topic, 2):
        joint = chance(earlier, later) + 1e-12
        npmi = np.log(joint / chance(earlier) / chance(later)) / -np.log(joint)
        scores.append(npmi if measure == "npmi" else np.log(joint / chance(earlier)))
    return np.mean(scores)


@pytest.mark.parametrize(
    ("measure", "window", "width"),
    [("npmi", "auto", 10), ("npmi", 2, 2), ("npmi", None, None), ("umass", "auto", None), ("umass", 5, 5)],
)
def test_coherence_follows_its_definition(measure, window, width):
    expected = [plain_coherence(topic, shuffled_documents(), measure, width) for topic in TOPICS]
    np.testing.assert_allclose(
        topic_coherence(TOPICS, shuffled_documents(), measure=measure, window=window), expected
    )


@pytest.mark.parametrize("measure", ["npmi", "umass"])
def test_a_matrix_counts_whole_documents(measure):
    counts = small_counts()
    expected = topic_coherence(TOPICS, as_tokens(counts), measure=measure, window=None)
    frame = pd.DataFrame(counts, columns=[f"w{word:04}" for word in range(40)]).iloc[:, ::-1]
    numbers = [[int(word[1:]) for word in topic] for topic in TOPICS]
    for topics, X in [(TOPICS, frame), (numbers, counts), (numbers, coo_array(counts))]:
        np.testing.assert_allclose(topic_coherence(topics, X, measure=measure), expected)


def test_a_models_coherence_is_that_of_its_top_words_and_unseen_words_keep_their_places():
    documents = shuffled_documents()
    model = LDA(4, max_iter=30, random_state=0).fit(documents)
    padded = [[word for token in tokens for word in (token, "unseen")] for tokens in documents]
    np.testing.assert_allclose(
        model.coherence(padded, n_words=5), topic_coherence(model.top_words(5), padded)
    )
    assert not np.allclose(model.coherence(padded), model.coherence(documents))


def test_learnt_topics_are_more_coherent_diverse_and_exclusive_than_random_ones():
    counts = planted_corpus(300, 200, [0.1] * 5, 0.05, 40)[0]
    learnt, random = (LDA(5, max_iter=n, prior_update="fixed", random_state=0).fit(counts) for n in (100, 1))
    for measure in ("npmi", "umass"):
        assert (
            learnt.coherence(counts, measure=measure).mean()
            > random.coherence(counts, measure=measure).mean()
        )
    assert learnt.diversity(10) > random.diversity(10)
    assert learnt.exclusivity().mean() > random.exclusivity().mean()


def test_npmi_at_its_extremes():
    documents = [["a", "b", "all", "every"], ["c", "all", "every"]] * 5
    scores = topic_coherence([["a", "b"], ["a", "c"], ["a", "all"], ["all", "every"]], documents)
    np.testing.assert_allclose(scores, [1, -0.95, 0, 0], atol=0.01)
    for X in (documents, pd.DataFrame({"a": [1, 0, 2]})):
        with pytest.warns(UserWarning, match="lacks 1 .*'z'"):
            assert -1 < topic_coherence([["a", "z"]], X)[0] < -0.8


@pytest.mark.parametrize(
    ("topics", "X", "params", "message"),
    [
        (["a", "b"], [["a"]], {}, "two or more different"),
        ([["a", "a"]], [["a"]], {}, "two or more different"),
        ([["a", 1]], [["a"]], {}, "all strings"),
        ([[("a", 0.5), ("b", 0.1)]], [["a"]], {}, "all strings"),
        ([[0, 1]], [["a"]], {}, "numbers"),
        ([[0, 2]], np.ones((2, 2)), {}, "0 to 2, but X has 2"),
        ([["a", "b"]], np.ones((2, 2)), {}, "no names"),
        ([[0, 1]], np.ones((2, 2)), {"window": 10}, "no word order"),
        ([["a", "b"]], [["a"]], {"window": 1}, "window"),
        ([["a", "b"]], [["a"]], {"measure": "c_uci"}, "measure"),
        ([["a", "b"]], [["A"]], {}, "none of the topics' words"),
        ([["a", "b"]], [], {}, "none of the topics' words"),
        ([["a", "b"]], ["a b"], {}, r"split\(\)"),
    ],
)
def test_wrong_input_to_coherence_is_named(topics, X, params, message):
    with pytest.raises(ValueError, match=message):
        topic_coherence(topics, X, **params)


def model_with(topic_word, doc_prior=0.5):
    n_topics, n_words = np.shape(topic_word)
    model = LDA(n_topics, max_iter=2, random_state=0).fit(np.ones((1, n_words), int))
    model.topic_word_, model.doc_topic_prior_ = np.array(topic_word), np.array(doc_prior)
    return model


def test_diversity_exclusivity_and_relevance():
    model = model_with([[0.6, 0.3, 0.1, 0], [0.6, 0, 0.1, 0.3]])
    assert model.diversity(2) == 3 / 4
    assert model.diversity(100) == 1 / 2
    np.testing.assert_allclose(model.exclusivity(2), [0.75, 0.75])
    assert model.top_words(1) == [[0], [0]]
    assert model.top_words(1, relevance=0) == [[1], [3]]
    with pytest.raises(ValueError, match="relevance"):
        model.top_words(relevance=2)


def test_a_word_that_training_lacked_is_never_relevant():
    counts = np.pad(small_counts(), ((0, 0), (0, 1)))
    model = LDA(30, max_iter=30, random_state=0).fit(counts)
    assert all(40 not in words for words in model.top_words(40, relevance=0))


def enumerated_log_likelihood(row, topic_word, alpha):
    words, total = np.repeat(np.arange(len(row)), row), 0
    for topics in product(range(len(alpha)), repeat=len(words)):
        counts = np.bincount(topics, minlength=len(alpha))
        log_prior = (gammaln(counts + alpha) - gammaln(alpha)).sum() - gammaln(len(words) + alpha.sum())
        total += np.exp(log_prior + gammaln(alpha.sum())) * topic_word[topics, words].prod()
    return np.log(total)


@pytest.mark.parametrize("draws_at_a_time", [1, 2**22])
def test_left_to_right_converges_to_the_enumerated_likelihood(draws_at_a_time, monkeypatch):
    monkeypatch.setattr(left_to_right, "DRAWS_AT_A_TIME", draws_at_a_time)
    topic_word, alpha = np.random.default_rng(0).dirichlet([0.5] * 4, 3), np.array([0.1, 0.6, 0.3])
    rows = np.array([[3, 1, 2, 1], [0, 2, 0, 4], [1, 1, 1, 1], [0, 0, 1, 0]])
    exact = [enumerated_log_likelihood(row, topic_word, alpha) for row in rows]
    few, many = (
        np.abs(model_with(topic_word, alpha).log_likelihood(rows, n_samples=n) - exact) for n in (10, 200_000)
    )
    assert many.max() < 0.02 < few.max()  # the former's standard deviation is up to 0.005


def test_left_to_right_depends_on_the_document_alone():
    documents = shuffled_documents()
    model = LDA(4, max_iter=30, random_state=0).fit(documents)
    scores = model.log_likelihood(documents)
    others = [["unseen", *tokens[::-1]] for tokens in documents[::-1]]
    np.testing.assert_equal(model.set_params(n_jobs=3).log_likelihood(others)[::-1], scores)
    assert scores[0] == 0 > scores[1:].max()
    assert model.log_likelihood([]).shape == (0,)


def test_left_to_right_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match=r"Document 1 .*10,001 .*score_samples"):
        model_with([[0.5, 0.5]]).log_likelihood([[1, 1], [10_000, 1]])
    with pytest.raises(ValueError, match="topic_word_"):
        model_with([[np.nan, 0.5]]).log_likelihood([[1, 1]])


@pytest.mark.parametrize("name", ["coherence", "log_likelihood", "diversity", "exclusivity"])
def test_use_before_fit(name):
    with pytest.raises(NotFittedError):
        getattr(LDA(), name)(*([[["a"]]] if name in ("coherence", "log_likelihood") else []))
