"""Sentences as people type them, given to models that learnt from tokens."""

from pathlib import Path

import pytest

from fastgibbs import CRF, BayesianHMM, DependencyGrammar, LatentPCFG, SemanticParser, split_words
from tests.cases import CASES

TOKENS = [["Mr.", "Li", "does", "n't", "run", "."], ["Dogs", "run", ",", "Li", "runs", "."]] * 5
TAGS = [list("NNVRVP"), list("NVPNVP")] * 5
RAW = "Mr. Li doesn't run.\nDogs run, Li runs.\n"


def test_words_are_split_as_a_vocabulary_has_them():
    assert split_words('"Mr. Li doesn\'t run."') == ['"', "Mr", ".", "Li", "doesn't", "run", ".", '"']
    assert split_words("Mr. Li doesn't run.", TOKENS[0]) == TOKENS[0]
    with pytest.raises(ValueError, match="one string"):
        split_words(["a b"])


@pytest.mark.parametrize("model", [CRF(), BayesianHMM(random_state=0)], ids=["crf", "hmm"])
def test_a_saved_tagger_splits_raw_text(model, run):
    model.fit(TOKENS, TAGS).save("m")
    Path("raw.txt").write_text(RAW)
    out, err = run("tag raw.txt --load m")
    assert (out.split()[::2], out.split()[1::2]) == (TOKENS[0] + TOKENS[1], TAGS[0] + TAGS[1])
    assert "punctuation split off" in err
    assert run("tag raw.txt --load m --format text")[0].split()[::2] == RAW.split()


def test_a_grammar_of_tags_refuses_words(refuse):
    DependencyGrammar(max_iter=2).fit(TAGS).save("m")
    Path("raw.txt").write_text(RAW)
    assert "run fastgibbs tag" in refuse("parse raw.txt --load m")


def test_a_grammar_warns_of_clinging_punctuation():
    trees = [f"(S {' '.join(map('({} {})'.format, *own))})" for own in zip(TAGS, TOKENS, strict=True)]
    model = LatentPCFG(2, n_grammars=1, max_iter=2).fit(TOKENS, trees)
    with pytest.warns(UserWarning, match="split_words"):
        model.predict(map(str.split, RAW.splitlines()))


def test_models_of_meaning_take_clinging_punctuation_off():
    X = [["rivers", "in", name, "?"] for name in ("ohio", "utah", "texas")]
    parser = SemanticParser(random_state=0).fit(
        X,
        [f"river({own[2]})" for own in X],
        names={"st. louis": "stl", "ohio": "ohio", "utah": "utah", "texas": "texas"},
    )
    assert parser.predict([["Rivers", "in", "Texas?"]]) == ["river(texas)"]
    assert "river(stl)" in str(parser.transform([["rivers", "in", "St.", "Louis?"]]))
    model = CASES["sentiment"].trained()
    words = [word for word in max(CASES["sentiment"].items(), key=len) if word in model.vocabulary_][:5]
    clinging, apart = model.score_samples([[*words[:-1], f"{words[-1]}!"], [*words, "!"]])
    assert clinging == apart != model.score_samples([[*words[:-1], "!"]])[0]
