import numpy as np
import pytest

import fastgibbs
from fastgibbs import AdaptorGrammar
from fastgibbs._kernels import adaptors
from fastgibbs.grammar.adaptor.model import read_strings
from fastgibbs.grammar.adaptor.vowels import guess_vowels
from fastgibbs.metrics import token_f_score
from tests.cases import planted_utterances
from tests.misfit import misfit
from tests.reference import adaptors as reference

RULES = {
    "S": [("C",), ("C", "S")],
    "C": [("W",), ("W", "W")],
    "W": [("L",), ("L", "L")],
    "L": [("a",), ("b",)],
}
TEXT = "\n".join(
    f"{parent} -> {' '.join(own if own in RULES else repr(own) for own in children)}"
    for parent in RULES
    for children in RULES[parent]
)


@pytest.mark.parametrize(
    ("sentences", "adapted", "thin"),
    [(["aaa"], "C W", 120), (["aba", "ab"], "C W", 25), (["aaa", "a"], "W", 25)],
)
@pytest.mark.parametrize("most_walked", [64, 1], ids=["walks", "tickets"])
def test_the_sampler_matches_the_enumerated_posterior(sentences, adapted, thin, most_walked, monkeypatch):
    """In "aaa", customers of one sentence share a table, which the proposal cannot do. Such a state lasts
    for some 60 sweeps."""
    monkeypatch.setattr(adaptors, "MOST_WALKED", most_walked)
    params = {
        "concentration": 0.7,
        "discount": 0.3,
        "prior_update": "fixed",
        "max_iter": 20,
        "random_state": 0,
    }
    model = AdaptorGrammar(rules=TEXT, adapted=adapted, **params).fit(sentences)
    exact, wrong = (reference.posterior(RULES, adapted.split(), sentences, own, 0.3) for own in (0.7, 3))
    numbers = {trees: number for number, trees in enumerate(exact)}
    samples = [
        np.array([numbers[tuple(trees)]], np.int32) for trees in model.sample_posterior(sentences, 1500, thin)
    ]
    states = np.arange(len(exact))[:, None]
    assert misfit(samples, states, np.array([*exact.values()])) < 1
    assert misfit(samples, states, np.array([*wrong.values()])) > 1


@pytest.mark.parametrize("rules", ["words", "collocations", "syllables"])
def test_it_finds_planted_words_in_new_text_too(rules):
    gold, new = planted_utterances(400), planted_utterances(50, 1)
    model = AdaptorGrammar(rules=rules, max_iter=60)
    assert token_f_score(gold, model.set_params(random_state=0).fit_segment(map("".join, gold))) > 0.8
    assert token_f_score(new, model.segment(list(map("".join, new)))) > 0.8
    assert tuple("kiro") in dict(model.cached("Word", 12))


def test_vowels_are_guessed_in_running_text_and_in_a_word_list():
    words = [
        "stamp",
        "lift",
        "trust",
        "kitten",
        "banana",
        "stop",
        "pile",
        "moment",
        "blunt",
        "fatal",
        "bus",
        "remote",
        "unfit",
        "of",
        "future",
        "music",
        "lunar",
        "basin",
        "resolute",
    ]
    for X in (words, ["".join(words[n:] + words[:n]) for n in range(5)]):
        assert guess_vowels(read_strings(X)) == list("aeiou")


def test_scores_of_all_strings_sum_to_at_most_one():
    model = AdaptorGrammar(rules=TEXT, adapted="C W", max_iter=30, random_state=0).fit(
        ["ab", "abab", "ab", "b"]
    )
    strings = ["".join("ab"[bit] for bit in bits) for n in range(1, 13) for bits in np.ndindex((2,) * n)]
    assert 0.9 < np.exp(model.score_samples(strings)).sum() <= 1 + 1e-9


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rules": "S -> 'a' | S 'a'", "adapted": ["S"]}, r"derive itself through a rule S -> "),
        ({"rules": "S -> A\nA -> B | 'a'\nB -> A", "adapted": ["S"]}, "circle: "),
        ({"rules": "S -> A B\nA -> 'a'", "adapted": ["A"]}, "B"),
        ({"rules": "S -> 'a'", "adapted": ["Word"]}, "no rule for that symbol"),
        ({"rules": "S -> 'a'"}, "adapted must list"),
        ({"rules": "S -> '<any>' 'a'", "adapted": "S"}, "rule of its own"),
        ({"rules": "S -> 'b'", "adapted": "S"}, r"lacks tokens such as \['a'\]"),
        ({"rules": "sylables"}, "'syllables'"),
    ],
)
def test_a_faulty_grammar_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        AdaptorGrammar(**params).fit(["a"])


def test_a_sentence_that_it_cannot_use_keeps_its_row():
    model = AdaptorGrammar(rules=TEXT, adapted="W", max_length=4, max_iter=4, random_state=0)
    with pytest.warns(UserWarning, match="left out of training"):
        found = model.fit_segment(["ab", "", "abc", "ababa"], "W")
    assert list(map("".join, found)) == ["ab", "", "abc", "ababa"]


def test_a_subtree_that_is_used_once_stays_out_of_the_file(tmp_path):
    AdaptorGrammar(max_iter=10, random_state=0).fit(["tea"] * 9 + ["secret"]).save(tmp_path / "m")
    assert all(len(tokens) < 4 for tokens, _ in fastgibbs.load(tmp_path / "m").cached("Word", 99))
