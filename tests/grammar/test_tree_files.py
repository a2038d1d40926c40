"""Files of trees, the scores of trees, their plots, and `fastgibbs parse`."""

import gzip
from pathlib import Path

import matplotlib.pyplot as plt
import nltk
import pytest

import fastgibbs
from fastgibbs import PCFG, DependencyGrammar, plots
from fastgibbs._trees.tree import Tree
from fastgibbs._trees.words import WordSplitter, is_raw
from fastgibbs.metrics import attachment_accuracy, bracket_f_score, bracketing_accuracy
from fastgibbs.readers import read_dependencies, read_trees
from tests.planted_trees import planted_grammar, planted_treebank

RAW = """*x*x*x*x*x*x*x*x*x*x*x*x*x*
*x*   Copyright (C) 1995

( (S
    (NP-SBJ-1 (NNP Ann) )
    (VP (VBD tried)
      (S
        (NP-SBJ (-NONE- *-1) )
        (ADVP|PRT=2 (-LRB- -LRB-) (NN-TL # ))))
    (. .) ))
<S ID=2>
((FRAG (NN Tea)))(ROOT (UH Oh))
"""
CLEAN = [
    "(TOP (S (NP (NNP Ann)) (VP (VBD tried) (S (ADVP (-LRB- -LRB-) (NN-TL #)))) (. .)))",
    "(TOP (FRAG (NN Tea)))",
    "(ROOT (UH Oh))",
]
CONLLU = """# text = The dog's out
1\tThe\tthe\tDET\tDT\t_\t2\tdet\t2:det\t_
2-3\tdog's\t_\t_\t_\t_\t_\t_\t_\t_
2\tdog\tdog\tNOUN\tNN\t_\t4\tnsubj\t_\tSpaceAfter=No
3\t's\tbe\tAUX\tVBZ\t_\t4\tcop\t_\t_
4\tout\tout\tADV\tRB\t_\t0\troot\t_\t_

"""


@pytest.mark.parametrize(
    "text", [RAW, "\ufeff" + RAW.replace("\n", "\r\n"), RAW.replace("  ", "\t"), "\n\n".join(CLEAN)]
)
def test_a_treebank_as_it_comes(text, tmp_path):
    (path := tmp_path / "wsj.mrg.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "README").write_text("Some trees.")
    tokens, tags, trees = read_trees(path)
    assert trees == read_trees(tmp_path).trees == CLEAN
    assert (tokens[0], tags[0]) == (
        ["Ann", "tried", "-LRB-", "#", "."],
        ["NNP", "VBD", "-LRB-", "NN-TL", "."],
    )
    assert [nltk.Tree.fromstring(tree).leaves() for tree in trees] == tokens
    assert ("NP-SBJ-1" in read_trees(path, keep_function_tags=True).trees[0]) == ("NP-SBJ-1" in text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(S (N a))\n\n(S\n (N a)\n(S (N b))", "starts at line 3 of .*a.mrg leaves 1 bracket open"),
        (
            "(S (N a))\n(S\n (N a)))",
            r"Line 3 of .*a.mrg has '\)' outside any bracket. The tree that starts at line 2",
        ),
        ("My trees\n(S (N a))", "Line 1 of .*a.mrg has 'My' outside"),
        ("(S (N a))\n(S (N a b))", "line 2 of .*a.mrg has the word 'a' without a tag"),
        ("(S " * 10**6, "line 1 of .*a.mrg has more than 2,500 brackets within each other"),
        ("\n", "a.mrg has no tree"),
    ],
    ids=range(6),
)
def test_a_broken_tree_is_refused_with_its_file_and_line(text, message, tmp_path):
    (tmp_path / "a.mrg").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_trees(tmp_path / "a.mrg")


def test_heads_are_read_from_conllu(tmp_path):
    (path := tmp_path / "a.conllu").write_text(CONLLU)
    assert read_dependencies(path, tag_column="xpos") == (
        [["The", "dog", "'s", "out"]],
        [["DT", "NN", "VBZ", "RB"]],
        [[2, 4, 4, 0]],
    )
    path.write_text(CONLLU + CONLLU.replace("\t0\t", "\t5\t"))
    with pytest.raises(ValueError, match=r"Line 13 of .*a\.conllu has the head '5'"):
        read_dependencies(path)


def test_bracket_scores():
    gold = ["(TOP (S (NP-SBJ (D a) (N b)) (VP (V c) (PRT (R d)) (NP (N e))) (. .)))"]
    found = ["(ROOT (S (NP (NP (D a) (N b))) (VP (X (V c) (ADVP (R d))) (N e) (N .))))"]
    assert bracket_f_score(gold, found) == pytest.approx(2 * 4 / (5 + 6))
    assert bracket_f_score(gold, found, labelled=False) == pytest.approx(2 * 2 / (2 + 3))
    assert bracket_f_score(gold * 2, [*gold, ""]) == pytest.approx(2 / 3)
    assert bracketing_accuracy(gold, ["(X (T a) (X (T b) (X (T c) (X (T d) (T e)))))"]) == pytest.approx(
        2 / 3
    )
    for wrong, message in (
        (["(S (N a))"], "has 1 words"),
        (gold * 2, "predicted has 2"),
        (gold[0], "must be a list"),
    ):
        with pytest.raises(ValueError, match=message):
            bracket_f_score(gold, wrong)


def test_attachment_accuracy():
    assert attachment_accuracy([[2, 0, 2], []], [[0, 1, 2], []]) == pytest.approx(1 / 3)
    assert attachment_accuracy([[2, 0, 2]], [[0, 1, 2]], directed=False) == pytest.approx(2 / 3)
    for wrong, message in (
        ([[0, 1]], "3 gold heads and 2"),
        ([[-1, 0, 1]], "from 0 to 3"),
        ([], "predicted has 0"),
    ):
        with pytest.raises(ValueError, match=message):
            attachment_accuracy([[2, 0, 2]], wrong)


def test_raw_text_is_split_as_the_treebank_is():
    known = {"Mr.", "n't", "'s", "l'", "``", "''", "--", "U.S."}
    text = "Mr. J. Li\u2019s dog can't say \"l'eau (fresh),\" for $3.50\u2014or 5% in the U.S. today."
    expected = "Mr. J. Li 's dog ca n't say `` l' eau ( fresh ) , '' for $ 3.50 -- or 5 % in the U.S. today ."
    assert WordSplitter(known).split(text.split()) == expected.split()
    assert is_raw([text.split()], known)
    assert not is_raw([expected.split(), ["in", "the", "U.S."]], known)


def test_plots_draw_each_word_and_label():
    X, y = planted_treebank(20)
    words, dependencies = X[0], DependencyGrammar().fit(X)
    assert {text.get_text() for text in plots.tree(y[0]).axes[0].texts} == {
        *words,
        *(own[0] for own in Tree.read(y[0]).brackets),
    }
    assert len(plots.tree(dependencies.predict(X)[0], words).axes[0].lines) == 2 * len(words)
    assert plots.spans(PCFG.from_string(planted_grammar()), words).axes[0].images[0].get_array()[
        0, -1
    ] == pytest.approx(1)
    assert plots.spans(dependencies, words).axes[0].images[0].get_array().sum() == pytest.approx(len(words))
    plots.tree(r"(S ($ $\bad) ($ $))").canvas.draw()
    with pytest.raises(ValueError, match="a head for each"):
        plots.tree([0, 1])
    plt.close("all")


@pytest.fixture
def treebank(run):
    X, y = planted_treebank(150)
    raw = (
        nltk.Tree.fromstring(
            tree.replace("(TOP", "(").replace("(S (NP", "(S (NP-SBJ")[:-2] + " (. .)))"
        ).pformat(30)
        for tree in y
    )
    Path("train.mrg").write_text("\n".join(raw))
    return X


@pytest.mark.parametrize("flags", ["-k 4 --grammars 2", "--model fragments --iterations 60"])
def test_one_command_trains_a_parser_and_another_parses_raw_text(run, treebank, flags):
    assert not run(f"parse train.mrg --save m.fgm {flags}")[0]
    Path("new.txt").write_text("She sees a zebra.\n\nwe like dogs.\n")
    out, err = run("parse new.txt --load m.fgm")
    assert out.split("\n")[1:] == ["", "(TOP (S (NP (P we)) (VP (V like) (NP (N dogs))) (. .)))", ""]
    assert Tree.read(out.split("\n")[0]).tags() == [*"PVDN."]
    assert "punctuation split off" in err
    assert "dogs.)" in run("parse new.txt --load m.fgm --format text")[0]
    out, err = run("parse train.mrg --load m.fgm")
    assert len(out.splitlines()) == len(treebank)
    assert float(err.split("labelled F1 ")[1]) > 0.95
    assert "symbols" in run("info m.fgm")[0]


def test_a_pcfg_is_induced_written_and_read_again(run, treebank):
    out, err = run(
        "parse train.mrg --brackets --tokens tags -k 6 --iterations 30 --write-grammar g.txt --save m.fgm"
    )
    assert "cross none 1.0000" in err
    assert Tree.read(out.splitlines()[0]).words == [*treebank[0], "."]
    assert Path("g.txt").read_text() == fastgibbs.load("m.fgm").to_string()
    assert len(run("parse train.mrg --grammar g.txt")[0].splitlines()) == len(treebank)
    assert "Learnt a PCFG of 7" in run("parse train.mrg --grammar g.txt --iterations 2")[1]


def test_conllu_keeps_all_but_its_heads_and_relations(run):
    Path("a.conllu").write_text(CONLLU * 3)
    out, err = run("parse a.conllu --save m.fgm")
    assert [line.split("\t")[:6] + line.split("\t")[9:] for line in out.split("\n")] == [
        line.split("\t")[:6] + line.split("\t")[9:] for line in (CONLLU * 3).split("\n")
    ]
    assert "det" not in out
    assert "directed accuracy" in err
    assert run("parse a.conllu --load m.fgm")[0] == out
    Path("tags.txt").write_text("DET NOUN AUX ADV\n\nNOUN\n")
    run("parse tags.txt --load m.fgm --format text -o b.conllu")
    assert read_dependencies("b.conllu").heads == [
        fastgibbs.load("m.fgm").predict([["DET", "NOUN", "AUX", "ADV"]])[0],
        [0],
    ]
    run("parse a.conllu --leaves DET,ADV --save m.fgm")
    assert fastgibbs.load("m.fgm").leaves_ == ["ADV", "DET"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.txt --model latent", "needs bracketed trees, and a.txt has none"),
        ("a.txt --brackets", "--brackets needs bracketed trees"),
        ("train.mrg --leaves D", "--leaves is for --model dependency, not latent"),
        ("a.txt --tokens tags", "--tokens tags needs tags"),
        ("a.txt --grammar a.txt", "a.txt: Line 1 of the grammar"),
        ("a.txt --inference gibbs", "--inference must be one of"),
        ("a.txt --format trees", "Line 1 of a.txt has 'we' outside any bracket"),
        ("train.mrg -o train.mrg", "which is an input"),
    ],
)
def test_mistakes(refuse, treebank, line, message):
    Path("a.txt").write_text("we see dogs\n")
    assert message in refuse(f"parse {line}")
