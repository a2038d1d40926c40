"""Figures and pandas tables show the models' own numbers."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import leaves_list
from sklearn.feature_extraction.text import CountVectorizer

from fastgibbs import (
    IBM1,
    LDA,
    PLSI,
    BayesianHMM,
    Tokenizer,
    UnigramMixture,
    choose_n_topics,
    load,
    plots,
    run_chains,
    tables,
    topic_effects,
)
from tests.texts import speeches, tagged_sentences, themed_texts

NOT_TEX = r"$\nonsense$"
DOCUMENTS = [[*tokens, *[NOT_TEX] * 3] for tokens in Tokenizer().fit_transform(themed_texts())]


@pytest.fixture(autouse=True)
def no_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def lda():
    return LDA(6, max_iter=60, random_state=0).fit(DOCUMENTS)


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return figure.axes


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def test_top_words(lda):
    panels = drawn(plots.top_words(lda, 4))
    assert [labels(axes.get_yticklabels()) for axes in panels] == lda.top_words(4)
    (axes,) = drawn(plots.top_words(lda, 1, topics=[5]))
    assert (axes.get_title("left"), axes.patches[0].get_width()) == ("topic 5", lda.topic_word_[5].max())


def test_traces_and_convergence(lda):
    np.testing.assert_array_equal(drawn(plots.traces(lda))[0].lines[0].get_ydata(), lda.history_["objective"])
    chains = run_chains(lda, DOCUMENTS, n_chains=2)
    lines = drawn(plots.traces(chains))[0].lines
    np.testing.assert_array_equal([line.get_ydata() for line in lines], chains.traces["objective"])
    assert tables.convergence(chains).r_hat.to_dict() == chains.r_hat


def test_the_choice_of_topics(lda):
    choice = choose_n_topics(DOCUMENTS, [2, 4], estimator=lda)
    curve, mark = drawn(plots.n_topics(choice))[0].lines
    assert dict(curve.get_xydata()) == tables.n_topics(choice).perplexity.to_dict()
    assert mark.get_xdata()[0] == choice.recommended


@pytest.mark.parametrize("order", [1, 2])
def test_transitions(order):
    hmm = BayesianHMM(order=order, max_iter=2, prior_update="fixed").fit(*tagged_sentences())
    table, axes = tables.transitions(hmm), drawn(plots.transitions(hmm))[0]
    assert table.idxmax(axis=1)[["DET", "NOUN"]].tolist() == ["NOUN", "VERB"]
    np.testing.assert_allclose(table.sum(axis=1), 1)
    np.testing.assert_array_equal(axes.images[0].get_array(), table)
    assert labels(axes.get_xticklabels()) == hmm.states_
    assert drawn(plots.top_words(hmm))[0].get_title("left") == "state DET"


def test_an_alignment_and_its_lexicon():
    pairs = [([NOT_TEX, "b"], ["y", "z", "x"]), ([NOT_TEX], ["x"]), (["b"], ["y", "z"])]
    model = IBM1(inference="em").fit(pairs)
    axes = drawn(plots.alignment(model, pairs[0]))[0]
    assert (labels(axes.get_yticklabels()), labels(axes.get_xticklabels())) == pairs[0]
    assert [(i, j) for j, i in axes.collections[0].get_offsets().tolist()] == model.predict(pairs)[0]
    assert list(tables.lexicon(model).itertuples(index=False, name=None)) == model.lexicon()


def test_topics_and_documents(lda):
    topics = tables.topics(lda, DOCUMENTS)
    assert topics.top_words.str.split().tolist() == lda.top_words()
    np.testing.assert_array_equal(topics.coherence, lda.coherence(DOCUMENTS))
    documents = tables.documents(lda, pd.Series(DOCUMENTS[:2], ["a", "b"]))
    assert documents.main_topic.to_dict() == dict(zip("ab", lda.predict(DOCUMENTS[:2]), strict=True))
    np.testing.assert_array_equal(
        documents.drop(columns=["main_topic", "n_tokens"]), lda.transform(DOCUMENTS[:2])
    )


@pytest.mark.parametrize("kind", [LDA, PLSI, UnigramMixture])
def test_set_output(kind):
    counts = CountVectorizer().fit_transform(themed_texts())
    for X in (counts, DOCUMENTS, pd.Series(DOCUMENTS, range(100, 160))):
        model = kind(2, max_iter=5, random_state=0)
        plain, table = model.fit_transform(X), model.set_output(transform="pandas").fit_transform(X)
        assert list(table) == [f"{kind.__name__.lower()}{topic}" for topic in range(2)]
        np.testing.assert_array_equal(table, plain)
        np.testing.assert_array_equal(model.predict(X), plain.argmax(axis=1))
    assert model.transform(X).index[0] == 100
    frame = pd.DataFrame(counts.toarray(), range(100, 160))
    assert model.fit(frame).transform(frame).index[0] == 100


def test_a_document_without_words_has_no_main_topic():
    lda = LDA(2, max_iter=5).fit([["tea", "milk"], ["moon"]])
    documents = tables.documents(lda, [["tea", "unknown", "tea"], ["unknown"], []])
    assert documents.main_topic.isna().tolist() == [False, True, True]
    assert documents.n_tokens.tolist() == [2, 0, 0]


def test_effects_are_drawn_alike_from_the_table_and_from_the_commands_file(run):
    (frame := speeches().assign(age=np.arange(60) % 7)).to_csv("in.csv")
    run(f"topics in.csv -k 4 --iterations 60 --covariates party,age --time date --name '0={NOT_TEX}' -o out")
    model = load("out/model.fgm")
    table = topic_effects(model, model.tokenizer_.transform(frame.text), frame[["party", "age", "date"]])
    from_python = pd.read_csv(io.StringIO(table.to_csv()))
    for given in (table, pd.read_csv("out/effects.csv"), from_python):
        first = "the first category" if given is from_python else "Democratic"
        for name, title in (("party", f"Republican against {first}"), ("age", "one unit of age")):
            (axes,) = (figure := plots.effects(model, given, name)).axes
            rows = table[table.covariate == name].sort_values("estimate")
            np.testing.assert_allclose(
                axes.collections[1].get_offsets()[:, 0], 100 * rows.estimate, rtol=1e-4
            )
            assert [int(label.get_text()[0]) for label in axes.get_yticklabels()] == rows.topic.tolist()
            assert axes.get_title("left") == title
            figure.savefig(io.BytesIO())
        axes, _ = (figure := plots.effects(model, given[given.covariate == "date"], topics=[0, 2])).axes
        rows = table[(table.covariate == "date") & (table.topic == 0)]
        np.testing.assert_allclose(axes.lines[0].get_ydata(), 100 * rows.estimate, rtol=1e-4)
        assert (list(axes.lines[0].get_xdata()), axes.get_title("left")) == (
            rows.value.tolist(),
            f"0 {NOT_TEX}",
        )
        figure.savefig(io.BytesIO())
    for arguments, message in (
        ({}, "covariate must be"),
        ({"covariate": "party", "values": ["Whig"]}, "'Whig'"),
    ):
        with pytest.raises(ValueError, match=message):
            plots.effects(model, table, **arguments)


def test_the_tree_has_a_leaf_for_each_topic():
    model = LDA(5, max_iter=20, random_state=0).fit(DOCUMENTS).name_topics({2: NOT_TEX})
    figure = plots.topic_tree(model)
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert [int(label[0]) for label in labels] == leaves_list(model.topic_tree()).tolist()
    assert f"2 {NOT_TEX}" in labels
    assert plots.top_words(model).axes[2].get_title("left") == f"topic 2: {NOT_TEX}"
    figure.savefig(io.BytesIO())
