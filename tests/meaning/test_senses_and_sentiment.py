import csv
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln, softmax
from sklearn.metrics import adjusted_rand_score

from fastgibbs import SentimentTopics, WordSenses, plots
from fastgibbs.cli import main
from fastgibbs.meaning._shared.words import read_tokens
from fastgibbs.meaning.senses import model as senses
from fastgibbs.meaning.sentiment import sampler
from fastgibbs.meaning.sentiment.sentences import NEGATIONS, Marked
from tests.misfit import misfit
from tests.planted_meaning import CUES, LEXICON, OPINIONS, SUBJECTS, planted_reviews, planted_uses


def log_polya(counts, priors):
    """Of rows of counts, each under a Dirichlet."""
    priors = np.broadcast_to(priors, counts.shape)
    return (gammaln(counts + priors) - gammaln(priors)).sum() - (
        gammaln((counts + priors).sum(axis=-1)) - gammaln(priors.sum(axis=-1))
    ).sum()


def as_partition(labels):
    return tuple(list(dict.fromkeys(labels)).index(own) for own in labels)


@pytest.mark.parametrize("n_components", [2, "auto"])
def test_senses_match_the_enumerated_posterior(n_components):
    X = [
        (words.split(), 1)
        for words in ("river bank mud", "river bank fish", "money bank fish", "money bank mud", "river bank")
    ]
    model = WordSenses(n_components, feature_prior=0.3, concentration=0.7, max_iter=5, random_state=0).fit(X)
    features = model._read_new(X).to_counts().toarray()

    def posterior(prior):
        weights = Counter()
        for labels in (
            product(range(2), repeat=5)
            if n_components == 2
            else set(map(as_partition, product(range(5), repeat=5)))
        ):
            sizes = np.bincount(labels, minlength=2 * (n_components == 2))
            of_sizes = (
                log_polya(sizes, senses.FINITE_PRIOR)
                if n_components == 2
                else (np.log(0.7) + gammaln(sizes)).sum()
            )
            weights[as_partition(labels)] += np.exp(
                of_sizes + log_polya(np.eye(5)[list(labels)].T @ features, prior)
            )
        return np.array([*weights]), np.array([*weights.values()]) / weights.total()

    samples = [np.array(as_partition(own.tolist()), np.int32) for own in model.sample_posterior(X, 6000, 3)]
    assert misfit(samples, *posterior(0.3)) < 1 < misfit(samples, *posterior(0.5))


@pytest.mark.parametrize("n_components", [3, "auto"])
def test_it_finds_planted_senses_with_their_words_and_examples(n_components):
    (X, truth), (new, new_truth) = planted_uses(300), planted_uses(100, 1)
    model = WordSenses(n_components, feature_prior=1, random_state=0)
    assert adjusted_rand_score(truth, model.fit_predict(X)) > 0.85
    assert adjusted_rand_score(new_truth, model.predict(new)) > 0.85
    panels = plots.top_words(model, 4).axes
    assert [own.get_text() for own in panels[1].get_yticklabels()] == model.top_words(4)[1]
    for words, examples in zip(model.top_words(4)[:3], model.examples(X), strict=False):
        assert {frozenset(SUBJECTS[truth[n]]) for n in examples} == {frozenset(words)}


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ((["a"], 1), "Use 1 of X has the position 1, outside"),
        ((["a"], -1), "outside"),
        (("a b", 0), "Use 1 of X is"),
    ],
)
def test_a_wrong_use_is_named(use, message):
    with pytest.raises(ValueError, match=message):
        WordSenses().fit([(["a"], 0), use])


def test_sentiment_matches_the_enumerated_posterior():
    X = [["sharp", "glass", ".", "glass"], ["weak", "glass"]]
    params = {
        "lexicon_weight": 0.8,
        "doc_topic_prior": 0.5,
        "topic_word_prior": 0.4,
        "max_iter": 4,
        "random_state": 0,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampler, "LISTED_IN_SUBJECT", 0.5)
        model = SentimentTopics(2, lexicon=LEXICON, **params).fit(X)
        states = model._sample_more(X, 5000, 4)[1]
        samples = [np.append(own["labels"], own["assignments"] // 2).astype(np.int32) for own in states]
    words, sentences, owners = [1, 0, 0, 2, 0], [0, 0, 1, 2, 2], [0, 0, 1]
    priors = np.vstack([[[0.4, 0.2, 0.2]] * 2, np.full((6, 3), 0.4)])
    of_words = np.zeros((2, 2, 2))
    for labels, subjects, roles in product(
        product(range(2), repeat=3), product(range(2), repeat=3), product(range(3), repeat=5)
    ):
        counts, shares = np.zeros((8, 3)), np.zeros((2, 2))
        for word, n, role in zip(words, sentences, roles, strict=True):
            counts[(subjects[n], 2 + labels[n], 4 + 2 * labels[n] + subjects[n])[role], word] += 1
        np.add.at(shares, (owners, subjects), 1)
        of_words[labels] += (
            np.exp(log_polya(counts, priors) + log_polya(shares, 0.5)) * sampler.ROLES[list(roles)].prod()
        )
    every = np.array(list(product(range(2), repeat=5)))
    logs = np.log(of_words[tuple(every[:, 2:].T)]) + np.log(
        0.2 + 0.6 * (every[:, owners] == every[:, 2:])
    ).sum(axis=1)
    right, wrong = (softmax(logs + weight * (every[:, 2] + 1 - every[:, 4])) for weight in (0.8, 1.2))
    assert misfit(samples, every, right) < 1 < misfit(samples, every, wrong)


def test_a_negation_reaches_three_tokens_and_stops_at_punctuation():
    X = [
        ["it", "isn't", "a", "very", "rich", "sound", "not"],
        ["rich", ".", "no", ",", "weak", "do", "n't", "buy"],
    ]
    marked = Marked.of(read_tokens(X), NEGATIONS)
    assert [word for word, form in zip([*X[0], *X[1]], marked.forms, strict=True) if form % 2] == [
        "a",
        "very",
        "rich",
        ",",
        "buy",
    ]
    assert marked.sentences.tolist() == [1] * 7 + [2] * 2 + [3] * 6


def test_it_learns_labels_cues_beyond_the_lexicon_and_each_subjects_opinions():
    (X, y), (new, new_y) = planted_reviews(400), planted_reviews(100, 1)
    model = SentimentTopics(3, lexicon=LEXICON, n_init=3, max_iter=100, random_state=0)
    assert np.mean(model.fit_predict(X) == y) > 0.95
    assert np.mean(model.predict(new) == new_y) > 0.95
    assert model.predict([[cue] * 2 for cue in CUES.values()]).tolist() == list(CUES)
    found = zip(
        model.top_words(4), model.top_words(2, label="pos"), model.top_words(1, label="neg"), strict=True
    )
    planted = zip(SUBJECTS, *OPINIONS.values(), strict=True)
    assert sorted((sorted(words), *liked, *disliked) for words, liked, disliked in found) == sorted(
        (sorted(words), good, f"not_{bad}", bad) for words, good, bad in planted
    )


def test_uneven_classes_stay_uneven():
    X, y = planted_reviews(900)
    kept = [n for n, label in enumerate(y) if label == "pos" or n % 9 == 0]
    assert (
        np.mean(
            SentimentTopics(3, lexicon=LEXICON, max_iter=100, random_state=0).fit_predict(
                [X[n] for n in kept]
            )
            == np.array(y)[kept]
        )
        > 0.93
    )


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [
        (None, "lexicon must be"),
        ({"a": "pos"}, "two labels"),
        ({"gut": 1, "mies": 0}, "no word of the lexicon"),
    ],
)
def test_a_useless_lexicon_is_refused(lexicon, message):
    with pytest.raises(ValueError, match=message):
        SentimentTopics(lexicon=lexicon).fit(planted_reviews(3)[0])


def test_the_command_reports_likes_and_dislikes_and_applies_its_model(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = planted_reviews(200)
    (tmp_path / "reviews.csv").write_text(
        "id,text\n=1,\n" + "".join(f"r{n},{' '.join(own).replace(' .', '.')}\n" for n, own in enumerate(X))
    )
    (tmp_path / "words.csv").write_text(
        "Word;Polarity\n" + "".join(f"{word};{'<b>' + label}\n" for word, label in LEXICON.items())
    )
    command = "topics reviews.csv --model sentiment --lexicon words.csv -k 3 --iterations 60 -o results"
    assert (
        main(command.split())
        == main(command.split())
        == main(["topics", "reviews.csv", "--load", "results", "-o", "again"])
        == 0
    )
    assert "not_blurry" in capsys.readouterr().out
    assert (tmp_path / "results/documents.csv").read_bytes() == (
        tmp_path / "again/documents.csv"
    ).read_bytes()
    with (tmp_path / "results/documents.csv").open(encoding="utf-8-sig") as file:
        blank, *rows = csv.DictReader(file)
    assert (blank["label"], blank["id"].startswith("=")) == ("", False)
    assert np.mean([row["label"] == f"<b>{label}" for row, label in zip(rows, y, strict=True)]) > 0.9
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert "&lt;b&gt;pos" in page
    assert "<b>" not in page
    for wrong, said in (
        (f"{command} --stem", "--stem is not for"),
        (command.replace("--model sentiment", ""), "--lexicon is for"),
    ):
        assert main(wrong.split()) == 1
        assert said in capsys.readouterr().err
