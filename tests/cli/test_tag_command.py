"""`fastgibbs tag`."""

import re
from pathlib import Path

import pytest

from fastgibbs import LDA, load
from fastgibbs.metrics import many_to_one_accuracy
from fastgibbs.readers import read_sentences
from tests.texts import GRAMMAR, as_columns, as_conllu, tagged_sentences

TOKENS, TAGS = tagged_sentences()
FILES = {
    "in.tsv": as_columns(TOKENS, TAGS),
    "in.conllu": as_conllu(TOKENS, TAGS),
    "in.txt": "\n".join(map(" ".join, TOKENS)),
    "words": "".join(f"{word} {tag}\n" for tag, words in GRAMMAR.items() for word in words),
}


@pytest.fixture
def run(run):
    for name, text in FILES.items():
        Path(name).write_bytes(text.encode())
    return run


def scores(err):
    return {name: float(value) for name, value in re.findall(r"([\w-]+) (\d\.\d{4})", err)}


def test_gold_tags_are_only_scored_against(run):
    out, err = run("tag in.tsv --iterations 40")
    assert run("tag in.txt --iterations 40 -k 4 -o out.tsv --quiet") == ("", "")
    assert out.encode() == Path("out.tsv").read_bytes()
    tokens, states = read_sentences("out.tsv")
    assert tokens == TOKENS
    assert scores(err)["many-to-one"] == round(many_to_one_accuracy(TAGS, states), 4) > 0.8
    assert "accuracy" not in scores(err)


def test_a_dictionary_names_the_tags_and_conllu_keeps_all_else(run):
    untagged = as_conllu(TOKENS, TAGS)
    for tag in GRAMMAR:
        untagged = untagged.replace(f"\t{tag}\tx", "\t_\tx")
    Path("untagged.conllu").write_bytes(untagged.encode())
    out, err = run("tag untagged.conllu --dictionary words --iterations 40 --save m")
    assert (out, scores(err)) == (FILES["in.conllu"], {})
    out, err = run("tag in.conllu --load m --tag-column xpos")
    assert out == FILES["in.conllu"].replace("\tx", "\t")


def test_a_supervised_model_tags_new_text(run):
    Path("part.tsv").write_bytes(FILES["in.tsv"].replace("the\tDET", "the\t_", 9).encode())
    assert run("tag part.tsv --supervised --order 2 --iterations 10 --save m")[0] == FILES["in.tsv"]
    Path("new.tsv").write_text("the\tDET\nzebra\tNOUN\nrun\tVERB\n.\tNOUN\n")
    assert scores(run("tag new.tsv --load m -o new.csv")[1])["accuracy"] == 0.75
    Path("new.txt").write_text("the =cmd run .\n")
    run("tag new.txt --load m -o new.csv")
    assert Path("new.csv").read_text("utf-8-sig").splitlines()[:3] == ["word,tag", "the,DET", "'=cmd,NOUN"]


def test_it_goes_on_from_a_checkpoint(run):
    run("tag in.tsv --iterations 4 --checkpoint c")
    run("tag in.tsv --iterations 30 --checkpoint c")
    assert (load("c").n_iter_, load("c")._fit.run.schedule.burn_in) == (30, 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("in.txt --supervised", "needs tags"),
        ("in.tsv --dictionary words -k 3", "cannot go with"),
        ("in.tsv --dictionary lone", "no tag at line 2"),
        ("in.tsv -o in.tsv", "would overwrite"),
        ("in.tsv --inference gibbs", "--inference must be one of"),
        ("in.conllu --tag-column 4", "'upos', 'xpos'"),
        ("in.tsv --format conllu", "not CoNLL-U at line 1"),
        ("in.tsv --load lda", "not a tagger"),
        ("in.tsv --load lda --order 2", "--order is for training"),
        ("empty", "no words"),
        ("trees --model crf", "holds bracketed trees"),
    ],
)
def test_a_mistake_gets_one_line(refuse, flags, message):
    Path("empty").touch()
    Path("trees").write_text("( (S\n  (NP (DT the) (NN dog))\n  (VP (VBZ runs))))\n")
    Path("lone").write_text("the DET\ndog\n")
    LDA(1, max_iter=1).fit([["a"]]).save("lda")
    assert message in refuse(f"tag {flags}")
