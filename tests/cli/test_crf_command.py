"""`fastgibbs tag --model crf`."""

from pathlib import Path

import pytest

from fastgibbs import CRF, load
from tests.texts import as_conllu, tagged_sentences

SENTENCES, TAGS = tagged_sentences()
SENTENCES = [[word.replace('"', "!") for word in own] for own in SENTENCES]  # which a CSV file would quote
CHUNKS = [[{"DET": "B-NP", "NOUN": "I-NP"}.get(tag, "O") for tag in own] for own in TAGS]


def as_columns(*columns, separator="\t"):
    return "".join(
        "".join(f"{separator.join(row)}\n" for row in zip(*own, strict=True)) + "\n"
        for own in zip(*columns, strict=True)
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.txt", as_columns(SENTENCES, TAGS, CHUNKS, separator=" ")),
        ("in.tsv", as_columns(SENTENCES, TAGS, CHUNKS)),
        ("in.csv", "Word;POS;Chunk\n" + as_columns(SENTENCES, TAGS, CHUNKS, separator=";")),
    ],
)
def test_it_learns_the_last_column_and_tags_new_text(run, name, text):
    Path(name).write_text(text, "utf-8")
    assert "on the training sentences" in run(f"tag {name} --model crf --save m.fgm")[1]
    out, said = run(f"tag {name} --load m.fgm")
    assert out == as_columns(SENTENCES, CHUNKS)
    assert "chunks against gold: precision 1.0000, recall 1.0000, F1 1.0000" in said
    Path("new.txt").write_text("\n".join(map(" ".join, SENTENCES)), "utf-8")
    assert run("tag new.txt --load m.fgm")[0] == out
    assert "weights" in run("info m.fgm")[0]


def test_conllu_keeps_its_form_and_has_no_chunks(run):
    Path("in.conllu").write_text(as_conllu(SENTENCES, TAGS), "utf-8")
    out, said = run("tag in.conllu --model crf --l1 0.01 --l2 0.1 --hidden 2 --save m.fgm")
    assert out == Path("in.conllu").read_text("utf-8")
    assert "accuracy 1.0000" in said
    assert "chunks" not in said
    assert (load("m.fgm").l1_penalty, load("m.fgm").n_hidden) == (0.01, 2)


def test_a_feature_column_counts_and_is_needed_again(run, refuse):
    Path("in.tsv").write_text(as_columns([["x"] * len(own) for own in TAGS], TAGS, CHUNKS), "utf-8")
    columns = "--text-column 1 --feature-column 2"
    run(f"tag in.tsv --model crf {columns} --save m.fgm")
    assert "F1 1.0000" in run(f"tag in.tsv --load m.fgm {columns}")[1]
    assert "trained with 1 feature columns" in refuse("tag in.tsv --load m.fgm")
    assert "the tags themselves" in refuse("tag in.tsv --model crf --text-column 1 --feature-column 3")


def test_mistakes_are_named(run, refuse):
    Path("in.txt").write_text("\n".join(map(" ".join, SENTENCES)), "utf-8")
    assert "learns from tags" in refuse("tag in.txt --model crf")
    assert "--states cannot go with" in refuse("tag in.txt --model crf -k 3")
    assert "--l1 is for --model crf" in refuse("tag in.txt --l1 1")
    CRF().fit([[["f"]]], [["A"]]).save("m.fgm")
    assert "features of your own" in refuse("tag in.txt --load m.fgm")
