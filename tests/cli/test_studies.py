"""`fastgibbs topics` with covariates, times, labels and embeddings, and the work after a fit."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastgibbs import embed, load, topic_effects
from tests.cli.test_topics_command import contents
from tests.texts import speeches

QUICK = "-k 4 --iterations 60 --seed 1"
STUDY = f"{QUICK} --covariates party --time date --group-column speech"
FRAME = speeches().assign(age=np.arange(60) % 7 + 0.5, tags=["space; law", "sport", "", "law"] * 15)


@pytest.fixture
def run(run):
    FRAME.to_csv("in.csv", index=False)
    return run


def read(path):
    return pd.read_csv(path, encoding="utf-8-sig")


def test_effects_csv_is_what_topic_effects_gives(run):
    said = run(f"topics in.csv {STUDY} --covariates age -o out")[1]
    assert "compare Republican with Democratic" in said
    assert "age has numbers from 0.5 to 6.5, and enters as a straight line" in said
    model, table = load("out/model.fgm"), read("out/effects.csv")
    expected = topic_effects(
        model, model.tokenizer_.transform(FRAME.text), FRAME[["party", "age", "date"]], groups=FRAME.speech
    )
    np.testing.assert_allclose(
        table[["estimate", "low", "high"]], expected[["estimate", "low", "high"]], rtol=1e-5
    )
    assert table.value[:3].fillna("").tolist() == ["Republican", "", "1970-01-25"]
    assert table.against[:2].fillna("").tolist() == ["Democratic", ""]
    assert ((table.low > 0) | (table.high < 0))[table.covariate == "party"].all()


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%Y%m%d", "%d.%m.%Y %H:%M"])
def test_columns_as_people_type_them_give_the_same_effects(run, form):
    run(f"topics in.csv {STUDY} --smooth age -o clean")
    party = [name.upper() + " " if n % 9 == 4 else name for n, name in enumerate(FRAME.party)]
    typed = FRAME.assign(date=pd.to_datetime(FRAME.date).dt.strftime(form), party=party)
    typed.rename(columns=str.title).to_csv("typed.csv", sep=";", decimal=",", index=False)
    run(f"topics typed.csv {STUDY} --smooth age -o typed")
    assert Path("typed/effects.csv").read_bytes() == Path("clean/effects.csv").read_bytes()


def test_dates_that_could_be_read_in_two_ways_need_a_flag(run, refuse):
    FRAME.assign(date=FRAME.date.str.replace(r"(\d+)-01-25", r"2/3/\1", regex=True)).to_csv("in.csv")
    assert "'date' has dates such as '2/3/1970'" in refuse(f"topics in.csv {STUDY} -o out")
    assert not Path("out").exists()
    for flag, first in (("--day-first", "1970-03-02"), ("--month-first", "1970-02-03")):
        run(f"topics in.csv {STUDY} {flag} -o out")
        assert read("out/effects.csv").value[1] == first


def test_a_run_without_covariates_leaves_no_effects_of_other_topics_behind(run):
    run(f"topics in.csv {STUDY} -o out")
    run(f"topics in.csv {QUICK} -o out")
    assert not Path("out/effects.csv").exists()
    Path("out/effects.csv").write_text("mine")
    assert "not from this run" in run(f"topics in.csv {QUICK} -o out")[1]
    assert Path("out/effects.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "kind", "column"),
    [
        ("--model structural", "StructuralTopics", "top_words"),
        ("--content party", "StructuralTopics", "wording"),
        ("--model dynamic", "DynamicTopics", "wording"),
        ("--embeddings points.npy", "EmbeddedTopics", "top_words"),
    ],
)
def test_each_model_trains_and_is_applied_with_its_side_data(run, flags, kind, column):
    np.save("points.npy", np.eye(4)[np.arange(60) % 4] + np.random.default_rng(0).normal(0, 0.1, (60, 4)))
    run(f"topics in.csv {STUDY} {flags} -o out")
    assert type(load("out/model.fgm")).__name__ == kind
    assert read("out/topics.csv")[column].str.len().min() > 20
    again = f"--load out --covariates party --time date --group-column speech {flags * ('npy' in flags)}"
    run(f"topics in.csv {again} -o again")
    assert Path("again/effects.csv").read_bytes() == Path("out/effects.csv").read_bytes()


def test_a_prepared_corpus_gives_the_same_effects(run):
    run("prepare in.csv --other-columns party date speech -o in.fgc")
    for name in ("csv", "fgc"):
        run(f"topics in.{name} {STUDY} -o {name}")
    assert Path("csv/effects.csv").read_bytes() == Path("fgc/effects.csv").read_bytes()


def test_labels_name_their_topics_and_blanks_are_predicted(run):
    assert "sport: " in run("topics in.csv --labels-column tags -o out")[0]
    assert read("out/topics.csv").name[:3].tolist() == ["law", "space", "sport"]
    assert read("out/documents.csv").likely_labels.notna().all()
    assert float(run("topics in.csv --load out --labels-column tags --quiet -o scored")[0].split()[1]) > 0.9


def test_names_and_mergers_go_into_the_model_and_every_file(run):
    run(f"topics in.csv {QUICK} -o out")
    out, said = run(
        "topics in.csv --load out --covariates party --name 3==Law --name 0=Tea --merge 1,3 --tree -o named"
    )
    assert "Merged topics 1 and 3 into the new topic 1, =Law" in said
    assert (out.count("\n"), "1 =Law: " in out, out[0]) == (3, True, "┬")
    assert load("named/model.fgm").topic_names_ == ("Tea", "=Law", None)
    before, after = read("out/documents.csv"), read("named/documents.csv")
    np.testing.assert_allclose(after["topic_1: =Law"], before.topic_1 + before.topic_3, atol=1e-5)
    for name, column in (("topics", "name"), ("effects", "name"), ("documents", "main_topic_name")):
        assert set(read(f"named/{name}.csv")[column].dropna()) == {"Tea", "'=Law"}
    assert "=Law: " in run("info named")[0]

    read("out/topics.csv").assign(name=["Tea", "'=Law", None, "'=law "]).to_csv(
        "names.csv", sep=";", index=False
    )
    run("topics in.csv --load out --covariates party --names names.csv -o from-file")
    assert contents("from-file") == contents("named")


def test_names_are_not_applied_to_topics_that_they_have_renumbered(run, refuse):
    run(f"topics in.csv {QUICK} -o out")
    Path("names.csv").write_text("topic,name\n0,Tea\n1,Tea\n2,Cars\n")
    run("topics in.csv --load out --names names.csv -o once")
    assert "before this model's mergers" in refuse("topics in.csv --load once --names names.csv -o twice")
    Path("names.csv").write_bytes("topic,name\n0,Café\n".encode("cp1252"))
    assert "--encoding" not in refuse("topics in.csv --load out --names names.csv -o garbled")


def test_cells_as_other_programs_write_them(run):
    dates, is_missing = pd.to_datetime(FRAME.date) + pd.DateOffset(years=10), np.arange(60) % 10 == 0
    clean = FRAME.assign(party=FRAME.party.mask(is_missing), date=dates, region=["NA", "EU", "EU"] * 20)
    clean.to_csv("clean.csv")
    stamps = (dates - pd.Timestamp(0)) // pd.Timedelta(milliseconds=1)
    clean.assign(date=stamps, age=FRAME.age.map("{}%".format)).to_csv("typed.csv", na_rep="NA")
    for name in ("clean", "typed"):
        said = run(f"topics {name}.csv {STUDY} --covariates age region -o {name}")[1]
        assert "6 lack 'party'" in said
        assert "compare NA with EU" in said
    assert Path("typed/effects.csv").read_bytes() == Path("clean/effects.csv").read_bytes()


def test_k_auto_writes_the_table_that_it_chose_from(run):
    run("topics in.csv -k auto --iterations 40 -o out")
    table = read("out/n_topics.csv")
    assert table.n_components[table.chosen].tolist() == [load("out/model.fgm").n_components]
    assert {1, 2, 4, 8} <= set(table.n_components)
    assert f"{table.perplexity[0]:.1f}" in Path("out/report.html").read_text("utf-8")


def test_update_goes_on_with_new_words(run):
    run(f"topics in.csv {QUICK} --name 0=First -o out")
    Path("more.txt").write_text("A quasar in the orbit of a moon\nThe telescope, a pulsar and a comet\n")
    assert "add 2 words" in run("topics more.txt --load out --update -o more")[1]
    model = load("more/model.fgm")
    assert model.topic_names_[0] == "First"
    assert len(set(model.predict(model.tokenizer_.transform(["quasar", "rocket"])))) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--covariates colour", "no column 'colour'"),
        ("--group-column speech", "--group-column is for the effects"),
        ("--covariates party speech", "'party' and 'speech' follows"),
        ("--time party", "'party' has 'Democratic' for document 1, which is no date"),
        ("--smooth age --categorical AGE", "both a curve and categories"),
        ("--model dynamic", "needs --time"),
        ("--model structural", "needs --covariates"),
        ("--content party --model lda", "--content is for --model structural"),
        ("--embed --labels-column tags", "no use for --labels-column"),
        ("--embeddings in.csv", "no array of numbers"),
        ("--embed-model .", "holds no embedding model"),
        ("--embed --language de", "knows English alone"),
        ("--update", "--load"),
        ("--load out --merge 1,9", "no topic 9"),
        ("--load out --embed", "no use to PLSI"),
        ("--load out --update", "this is PLSI"),
        ("--load out --names in.csv", "no column 'name'"),
    ],
)
def test_a_mistake_is_named_before_any_work(run, refuse, flags, message):
    if "--load out" in flags:
        run(f"topics in.csv {QUICK} --model plsi -o out")
    assert message in refuse(f"topics in.csv {flags} -o new")
    assert not Path("new").exists()


def test_edits_never_replace_the_model_that_they_start_from(run, refuse):
    run(f"topics in.csv {QUICK} -o out")
    before = contents("out")
    assert "model.fgm" in refuse("topics in.csv --load out --merge 0,1 --force -o out")
    assert contents("out") == before


def test_embeddings_tell_meaning_on_any_threads(embedding_folder, capsys):
    texts = [
        "A kitten sleeps.",
        "The cat is napping.",
        "Stocks fell sharply.",
        " ",
        None,
        "word " * 9000,
        "\ud83d",
    ]
    embeddings = embed(texts)
    assert "Embedding: 100%" in capsys.readouterr().err
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), [1, 1, 1, 0, 0, 1, 1], atol=1e-5)
    assert embeddings[0] @ embeddings[1] > 0.5 > 0.2 > embeddings[0] @ embeddings[2]
    np.testing.assert_array_equal(embeddings, embed(texts, folder=embedding_folder, n_jobs=3, verbose=False))
    assert embed([], verbose=False).shape == (0, 384)


def test_embed_finds_the_themes_and_a_loaded_model_embeds_alike(run, embedding_folder):
    run(f"topics in.csv {QUICK} --embed -o out")
    themes = read("out/documents.csv").main_topic
    assert themes.tolist() == themes[:4].tolist() * 15
    Path("new.txt").write_text("Chefs baking bread\nNASA visits Mars\n")
    run("topics new.txt --load out -o new")
    assert read("new/documents.csv").main_topic.tolist() == [themes[2], themes[0]]
    model = load("out/model.fgm")
    model._fit.setup.notes["probe"] = model._fit.setup.notes["probe"][::-1]
    model.save("other.fgm")
    assert "another network" in run("topics new.txt --load other.fgm -o other", 1)[1]


def test_a_model_that_cannot_be_downloaded_is_named(run, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-m", "fastgibbs", "topics", "in.csv", "--embed", "--quiet", "-o", "out"]
    result = subprocess.run(command, env=offline, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "Cannot download the embedding model" in result.stderr
    assert "--embed-model" in result.stderr
