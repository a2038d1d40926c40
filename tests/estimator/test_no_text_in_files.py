"""A model file gives no running text back, and still goes on exactly once it has the corpus."""

import gzip
from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pytest
from sklearn.manifold import TSNE

import fastgibbs
from fastgibbs import LDA, BayesianHMM, CommentLDA, WordSegmenter
from fastgibbs._estimator import hiding
from fastgibbs._io import model_file
from fastgibbs.grammar._shared.rules import Rules
from fastgibbs.interop import write_mallet_state
from fastgibbs.segmentation.words.word_counts import spellings
from fastgibbs.topics._shared import setup as topic_setup
from tests import SAVED
from tests.cases import (
    CASES,
    assert_same_fit,
    fitted,
    planted_pairs,
    planted_utterances,
    small_pairs,
    small_phrases,
    small_sentences,
    small_series,
    small_texts,
)

WORDS = [f"w{word:04}" for word in range(40)]


def leaves(tree, name=""):
    """Each array and each list of strings in a file's tree, with the key that leads to it."""
    if isinstance(tree, np.ndarray) or (tree and isinstance(tree, list) and isinstance(tree[0], str)):
        yield name, tree
    elif isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(value, key)


def saved_tree(model, path):
    model.save(path)
    return model_file.read(path)


def telling_text(case):
    """Items, and their tokens in one row. Each half has words of its own, and the last of the alphabet come
    first, so that whatever follows the text's order shows it."""
    rng = np.random.default_rng(0)
    rows = [rng.choice(WORDS[:3] if n >= 20 else WORDS[3:6], 9 + n % 7).tolist() for n in range(40)]
    if case.model is WordSegmenter:
        return ["".join(words) for words in planted_utterances(150)], None
    if not case.spreads and case.items not in (
        small_pairs,
        small_phrases,
        small_texts,
    ):  # which take other items
        return case.items()[::-1], None
    if case.model._kind_of_items == "pairs":
        return planted_pairs(80, 9, n_words=200)[0], None
    if case.items is small_series:
        return [[[int(word[1:]) % 5, int(word[1:]) // 3] for word in row] for row in rows], np.array(
            [*chain(*rows)]
        )
    return rows, np.array([*chain(*rows)])


def share_guessed(labels, tokens):
    """By the best rule from a label to a token, beyond what the most frequent token alone would get."""
    best = {
        label: n for (label, _), n in Counter(zip(labels.tolist(), tokens, strict=True)).most_common()[::-1]
    }
    return (sum(best.values()) - max(Counter(tokens).values())) / len(tokens)


def test_nothing_in_any_models_file_follows_the_text(case, tmp_path):
    items, tokens = telling_text(case)
    params = {"seed_words": None} if "seed_words" in case.params else {}
    model = case.train(case.make(**params), items)
    tree = saved_tree(model, tmp_path / "model.fgm")
    if case.model is WordSegmenter:
        tokens = model.assignments_.tolist()  # the words' lengths are enough to start from
    for name, value in leaves([tree["setup"], tree["run"]["chains"]]):
        if isinstance(value, list):
            assert value == sorted(value), name
        elif name == "sources":
            words = tree["setup"].get("word_setup", tree["setup"])["vocabularies"]
            columns = np.split(value, words["pattern"]["starts"][1:-1])
            assert all((np.diff(column) > 0).all() for column in columns)
        elif name in ("parents", "children", "offsets") and case.has("n_components"):
            # An induced grammar has every rule, in one order.
            assert np.array_equal(
                value, getattr(Rules.complete(model.n_components, [*model.vocabulary_]), name)
            )
        elif tokens is not None and value.ndim == 1 and len(value) >= len(tokens):
            # A shuffle gives a baseline, as many different labels fit any tokens.
            value = value[: len(tokens)]
            by_chance = share_guessed(np.random.default_rng(0).permutation(value), tokens)
            assert share_guessed(value, tokens) < by_chance + 0.07, name
    if hasattr(setup := model._fit.setup, "fingerprint"):
        assert setup.fingerprint.encode() not in (tmp_path / "model.fgm").read_bytes()


@pytest.mark.parametrize("case", ["segmenter-order-1", "segmenter-order-2"], indirect=True)
def test_a_segmenters_words_pairs_and_tables_are_not_numbered_as_they_came(case, tmp_path):
    state = saved_tree(case.trained(), tmp_path / "model.fgm")["run"]["chains"][0]["state"]
    assert spellings(state) == sorted(spellings(state))
    assert state["lexicon_pairs"].tolist() == sorted(state["lexicon_pairs"].tolist())
    assert (np.diff(np.bincount(state["seats"])) <= 0).all()


def test_the_labels_and_the_dictionary_that_an_hmm_was_given_are_hidden_too(tmp_path):
    sentences, path = small_sentences()[::-1], tmp_path / "model.fgm"
    dictionary = {word: [word] for word in chain(*sentences)}
    model = BayesianHMM(inference="em", max_iter=2, tol=0, tag_dictionary=dictionary, random_state=0)
    tree = saved_tree(model.fit(sentences, sentences), path)
    assert np.mean(tree["setup"]["labelled_states"] == model._fit.setup.labelled_states) < 0.3
    assert list(tree["params"]["tag_dictionary"]) == tree["setup"]["tags"]["words"] == WORDS
    model.set_params(warm_start=True, max_iter=4).fit(sentences, sentences)
    assert_same_fit(model, fastgibbs.load(path, warm_start=True, max_iter=4).fit(sentences, sentences))


def test_topics_stay_readable_where_they_cannot_spell_the_text(tmp_path):
    documents = np.random.default_rng(0).integers(500, size=(60, 50)).astype(str).tolist()
    for n_topics, is_readable in ((5, True), (2000, False)):
        (model := LDA(n_topics, max_iter=10, prior_update="fixed", random_state=0).fit(documents)).save(
            tmp_path / "m"
        )
        assert (
            np.array_equal(getattr(fastgibbs.load(tmp_path / "m"), "assignments_", None), model.assignments_)
            == is_readable
        )


def test_comments_stay_hidden_from_one_who_has_only_the_posts(tmp_path):
    model, name = CASES["comments"].fit(), "topic_comment_word_assignments"
    assert isinstance(model, CommentLDA)
    model.save(tmp_path / "m")
    loaded = fastgibbs.load(tmp_path / "m")
    loaded._reveal(replace(model._fit.setup, side_fingerprint="unknown"))
    np.testing.assert_array_equal(loaded.assignments_, model.assignments_)
    assert np.mean(loaded._fit.shown.state[name] == model._fit.shown.state[name]) < 0.6


@pytest.mark.parametrize(
    "case", ["lda", "hdp", "hmm-type", "infinite-hmm", "segmenter-order-2"], indirect=True
)
def test_the_way_to_the_assignments_is_said_and_takes_only_the_same_data(case, tmp_path, monkeypatch):
    monkeypatch.setattr(hiding, "SHUFFLED_TOGETHER", 100)
    (model := case.trained()).save(tmp_path / "m")
    loaded = fastgibbs.load(tmp_path / "m")
    with pytest.raises(
        AttributeError, match=r"set_params\(warm_start=True, max_iter=model.n_iter_\).fit\(X\)"
    ):
        _ = loaded.assignments_
    loaded.set_params(warm_start=True, max_iter=loaded.n_iter_)
    with pytest.raises(ValueError, match="same data"):
        loaded.fit(case.items()[::-1])
    assert_same_fit(model, loaded.fit(case.items()))
    np.testing.assert_array_equal(loaded.assignments_, model.assignments_)


@pytest.mark.parametrize("case", [name for name in CASES if CASES[name].samples_posterior], indirect=True)
def test_a_loaded_model_draws_the_samples_that_it_would_have(case, tmp_path, monkeypatch):
    monkeypatch.setattr(topic_setup, "MOST_GUESSED", 0)
    (model := case.trained()).save(tmp_path / "m")
    loaded, items = fastgibbs.load(tmp_path / "m"), case.items()
    with pytest.raises(ValueError, match="same data"):
        loaded.sample_posterior(items[::-1], 1, **case.side(items[::-1]))
    np.testing.assert_equal(
        *(list(m.sample_posterior(items, 3, **case.side(items))) for m in (model, loaded))
    )
    assert_same_fit(model, loaded)
    np.testing.assert_array_equal(loaded.assignments_, model.assignments_)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


def uses_of_the_chain(case, model, folder):
    """Each of the model's other ways to go on from its chain or to show it, as a function of a model."""
    items, side = case.items(), case.side(case.items())

    def chains(model):
        return [fitted(each) for each in fastgibbs.run_chains(model, items, n_chains=2, **side).models]

    def mallet_state(model):
        write_mallet_state(model, items, folder / "state.gz")
        return gzip.decompress((folder / "state.gz").read_bytes())

    def report(model):
        fastgibbs.write_report(model, items, folder / "report.html")
        return (folder / "report.html").read_bytes()

    yield chains
    if hasattr(model, "coherence"):
        yield report
    if case.items is small_series and case.samples_posterior:
        yield lambda model: tuple(model.posterior(items, 10, 1).interval("transmat_"))
    elif case.samples_posterior and hasattr(model, "posterior"):
        yield lambda model: tuple(model.posterior(items, 10, 1, **side).doc_topic())
    if case.samples_posterior and case.model is LDA and "seed_words" not in case.params:
        yield mallet_state
    if getattr(model, "inference", None) == "online":
        yield lambda model: model.partial_fit(items[:30]).score_samples(items)


@pytest.mark.parametrize(
    "case", [name for name, own in CASES.items() if own.samples_posterior or "online" in name], indirect=True
)
def test_all_else_that_uses_the_chain_gives_the_same_after_loading(case, tmp_path, monkeypatch):
    monkeypatch.setattr(topic_setup, "MOST_GUESSED", 0)  # so that every model of tokens' topics hides them
    monkeypatch.setattr(TSNE, "fit_transform", lambda self, gaps: np.c_[gaps[0], gaps[-1]])  # which is slow
    (model := case.fit(max_iter=16)).save(tmp_path / "m")
    for use in uses_of_the_chain(case, model, tmp_path):
        np.testing.assert_equal(use(fastgibbs.load(tmp_path / "m")), use(model))


@pytest.mark.parametrize("case", ["ibm1-uncollapsed", "ibm1-variational", "hmm-aligner"], indirect=True)
def test_an_aligners_large_table_gives_the_same_bits_in_sorted_order(case, tmp_path):
    pairs = planted_pairs(2500, 25, n_words=670)[0]
    new = planted_pairs(50, 25, n_words=670, seed=1)[0]
    (
        model := case.train(
            case.make(max_iter=3, warm_start=True, **{"burn_in": 1} if case.has("burn_in") else {}), pairs
        )
    ).save(tmp_path / "m")
    loaded = fastgibbs.load(tmp_path / "m")
    assert loaded.predict(new) == model.predict(new)
    assert_same_fit(*(each.set_params(max_iter=4).fit(pairs) for each in (model, loaded)))


@pytest.mark.parametrize(
    ("name", "X"),
    [
        ("segmenter-2", ["teamilk", "milktea", "", "tea", "cafémilk"] * 3),
        (
            "infinite-hmm",
            [["tea", "milk", "tea"], ["car", "road", "car", "fuel"], [], ["café", "milk", "tea"]],
        ),
    ],
)
def test_a_file_of_format_1_is_hidden_when_saved_again_and_goes_on_alike(name, X, tmp_path):
    old = fastgibbs.load(SAVED / f"{name}-format-1.fgm", warm_start=True, max_iter=24)
    state = saved_tree(old, tmp_path / "m")["run"]["chains"][0]["state"]
    assert not np.array_equal(state["assignments"], old._fit.run.chain.state["assignments"])
    assert old._fit.setup.fingerprint.encode() not in (tmp_path / "m").read_bytes()
    assert_same_fit(fastgibbs.load(tmp_path / "m").fit(X), old.fit(X))


@pytest.mark.parametrize("name", ["ibm1", "hmm-aligner"])
def test_an_aligners_file_of_format_1_is_sorted_when_saved_again(name, tmp_path):
    old = fastgibbs.load(SAVED / f"{name}-format-1.fgm")
    pattern = saved_tree(old, tmp_path / "m")["setup"]["vocabularies"]["pattern"]
    assert all((np.diff(pattern["sources"][a:b]) > 0).all() for a, b in pairwise(pattern["starts"]))
    assert fastgibbs.load(tmp_path / "m").lexicon(0) == old.lexicon(0)


def test_the_shuffle_is_the_one_that_the_format_specifies(tmp_path):
    """A change here would leave every saved chain in the wrong order."""
    tree = saved_tree(fastgibbs.load(SAVED / "segmenter-2-format-1.fgm"), tmp_path / "m")
    assert tree["setup"]["fingerprint"][:16] == "946bf3317fd14307"
    assert np.flatnonzero(tree["run"]["chains"][0]["state"]["assignments"]).tolist() == [
        7,
        13,
        15,
        23,
        28,
        30,
        32,
        42,
        43,
        47,
        53,
        56,
        57,
        63,
        66,
    ]


@pytest.mark.parametrize(
    "hidden",
    [None, {"columns": []}, {"fingerprint": ["emission"]}, {"fingerprint": "ends"}, {"side_fingerprint": []}],
)
def test_a_false_list_of_what_is_hidden_is_refused(hidden, tmp_path):
    tree = saved_tree(CASES["hmm-collapsed"].fit(), path := tmp_path / "model.fgm")
    tree["run"]["hidden"] = hidden
    model_file.write(path, tree)
    with pytest.raises(ValueError, match=r"model\.fgm"):
        fastgibbs.load(path)
