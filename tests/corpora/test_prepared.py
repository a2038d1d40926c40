"""Corpora on disk: making them, their file, and every model on them."""

import gzip
import io
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tracemalloc
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.sparse import coo_array, csr_array

import fastgibbs
from fastgibbs import LDA, BayesianHMM, HMMAligner, Tokenizer, load_corpus, prepare
from fastgibbs._io import files, model_file, storage
from fastgibbs._system import memory
from fastgibbs.alignment import read_bitext
from fastgibbs.readers import read_counts, read_sentences, read_texts
from tests import SAVED
from tests.cases import (
    CASES,
    TEXT_CASES,
    assert_same_fit,
    small_counts,
    small_documents,
    small_pairs,
    small_sentences,
)
from tests.estimator.test_common import answers
from tests.texts import as_columns, as_conllu, as_table, tagged_sentences, themed_texts

TEXTS = [f"{text}\nNew York, {'New York City' * (n % 2)}" for n, text in enumerate(themed_texts())] + [""]
ROWS = [["id", "text", "stars"], *([f"é{n}", text, n % 5] for n, text in enumerate(TEXTS))]
ON_ONE_LINE = [text.replace("\n", " ") for text in TEXTS]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shrink(monkeypatch):
    """From the call on, these small corpora take many blocks and runs."""

    def shrink(run_tokens=97):
        monkeypatch.setattr(files, "BLOCK_BYTES", 61)
        monkeypatch.setattr(storage, "RUN_TOKENS", run_tokens)

    return shrink


def file_names():
    return sorted(path.name for path in Path().iterdir())


def is_on_disk(array):
    return storage.scratch_of(array) is not None


@pytest.mark.parametrize("case", TEXT_CASES, indirect=True)
def test_every_model_fits_and_answers_as_from_memory(case, shrink):
    items = [case.empty_item, *case.items()]
    new = [*items[:20], case.unseen_item]
    expected = case.train(case.make(max_iter=15), items)
    expected_answers = answers(expected, new)
    shrink(300)
    corpus, new = (
        prepare(some, name, kind=case.model._kind_of_items) for some, name in ((items, "a"), (new, "b"))
    )
    model = case.make(max_iter=13, warm_start=True).fit(corpus, **case.side(items))
    assert_same_fit(expected, model.set_params(max_iter=15).fit(corpus, **case.side(items)))
    np.testing.assert_equal(answers(model, new), expected_answers)
    assert file_names() == ["a", "b"]  # scratch files have no names


@pytest.mark.parametrize("name", ["lda", "hmm-viterbi", "brown-clusters", "hmm-aligner"])
def test_the_other_verbs_take_it_too(name, shrink):
    case, items = CASES[name], CASES[name].items()
    model = case.fit()
    expected = {
        verb: getattr(case.make(), verb)(items)
        for verb in ("fit_transform", "fit_predict")
        if hasattr(model, verb)
    }
    shrink()
    corpus = prepare(items, "a", kind=case.model._kind_of_items)
    np.testing.assert_equal({verb: getattr(case.make(), verb)(corpus) for verb in expected}, expected)
    assert model.score(corpus) == model.score(items)
    assert len(model.predict(corpus[:0])) == 0


def test_what_grows_with_the_corpus_is_on_disk(shrink):
    shrink()
    corpus = prepare(small_documents(), "a")
    model = CASES["lda"].make().fit(corpus)
    tables = BayesianHMM(3, inference="uncollapsed", n_blocks=2, max_iter=2).fit(corpus)
    assert all(map(is_on_disk, [model.assignments_, model.doc_topic_, model.transform(corpus)]))
    assert all(map(is_on_disk, [tables.assignments_, tables.transform(corpus)[0]]))
    assert not is_on_disk(CASES["lda"].fit().assignments_)


def test_training_from_disk_takes_little_memory_for_each_token(monkeypatch):
    monkeypatch.setattr(storage, "RUN_TOKENS", 2**13)
    monkeypatch.setattr("fastgibbs._estimator.hiding.SHUFFLED_TOGETHER", 2**13)
    rng, peaks = np.random.default_rng(0), []
    for n_documents in (400, 4000):
        corpus = prepare(rng.multinomial(250, np.full(50, 0.02), n_documents), "a")
        tracemalloc.start()
        LDA(20, max_iter=2, n_blocks=4, checkpoint="model.fgm").fit(corpus).transform(corpus)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / (3600 * 250) < 4  # in memory it is over 15


def test_a_topic_models_other_uses(shrink):
    documents, model = small_documents(), CASES["lda"].fit()
    coherence, samples = model.coherence(documents), list(model.sample_posterior(documents, 2))
    online = (
        LDA(3, inference="online", random_state=0).partial_fit(documents[30:]).partial_fit(documents[:30])
    )
    choice = fastgibbs.choose_n_topics(documents, [2, 3], estimator=LDA(max_iter=5), random_state=0)
    shrink()
    corpus = prepare(documents, "a")
    np.testing.assert_equal(model.coherence(corpus), coherence)
    np.testing.assert_equal(fastgibbs.metrics.topic_coherence(model.top_words(), corpus), coherence)
    np.testing.assert_equal(list(model.sample_posterior(corpus, 2)), samples)
    assert model.perplexity(corpus) == model.perplexity(documents)
    assert_same_fit(
        online, LDA(3, inference="online", random_state=0).partial_fit(corpus[30:]).partial_fit(corpus[:30])
    )
    again = fastgibbs.choose_n_topics(corpus, [2, 3], estimator=LDA(max_iter=5), random_state=0)
    np.testing.assert_equal(vars(again), vars(choice))


@pytest.mark.parametrize("inference", ["collapsed", "variational"])
def test_counts_train_as_the_matrix_does(inference, shrink):
    counts = small_counts() / (1 if inference == "collapsed" else 3)
    expected = LDA(3, inference=inference, max_iter=5, n_blocks=2, random_state=0).fit(counts)
    shrink()
    for source in (counts, csr_array(counts), iter(counts.tolist())):
        corpus = prepare(source, "a")
        model = LDA(3, inference=inference, max_iter=5, n_blocks=2, random_state=0).fit(corpus)
        np.testing.assert_allclose(
            model.topic_word_, expected.topic_word_, rtol=0 if inference == "collapsed" else 1e-9
        )
        np.testing.assert_equal(model.transform(corpus[5:9]), model.transform(counts[5:9]))
    assert corpus[3] == [(word, count) for word, count in enumerate(counts[3]) if count]


def test_named_counts_meet_a_model_by_name():
    model = CASES["lda"].fit()
    frame = pd.DataFrame(small_counts(), columns=list(model.vocabulary_))
    corpus = prepare(frame.iloc[:, ::-1].assign(unseen=1), "a")
    np.testing.assert_equal(model.transform(corpus), model.transform(frame))
    assert (
        list(LDA(2, max_iter=1).fit(corpus).vocabulary_) == corpus.words == [*frame.columns[::-1], "unseen"]
    )


def write_json_lines(path):
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_json(path, orient="records", lines=True)


def write_folder(path):
    path.mkdir()
    for number, text in enumerate(TEXTS):
        (path / f"{number}.txt").write_text(text, "utf-8")


WRITERS = {
    "a.txt": lambda path: path.write_text("\r\n".join(ON_ONE_LINE) + "\r\n", "utf-8", newline=""),
    "a.csv.gz": lambda path: path.write_bytes(
        gzip.compress(f"sep=;\n{as_table(ROWS, delimiter=';')}".encode())
    ),
    "a.tsv": lambda path: path.write_text(as_table([["Title"], [], *ROWS], delimiter="\t"), "utf-8-sig"),
    "a.jsonl": write_json_lines,
    "a.xlsx": lambda path: pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(path),
    "a.conllu": lambda path: path.write_text(as_conllu(*tagged_sentences()), "utf-8"),
    "folder": write_folder,
}


@pytest.mark.parametrize("name", WRITERS)
def test_texts_in_any_format_give_what_the_reader_and_the_tokenizer_do(name, shrink):
    WRITERS[name](Path(name))
    (ids, texts), tokenizer = read_texts(name), Tokenizer(phrases=True, max_df=1)
    expected = tokenizer.fit_transform(texts)
    assert "conllu" in name or "new_york" in tokenizer.vocabulary_
    shrink()
    corpus = prepare(name, "corpus.fgc", tokenizer=Tokenizer(phrases=True, max_df=1))
    assert (list(corpus), corpus.ids, corpus.words) == (expected, ids, list(tokenizer.vocabulary_))
    assert LDA(2, max_iter=1).fit(corpus).tokenizer_.dropped_ == tokenizer.dropped_


def test_a_fitted_tokenizer_is_only_applied_and_other_columns_are_kept(shrink, monkeypatch):
    tokenizer = Tokenizer().fit(TEXTS[::4])
    shrink()
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(as_table(ROWS).encode("utf-16"))))
    )
    corpus = prepare("-", "a", format="csv", encoding="utf-16", tokenizer=tokenizer, other_columns="Stars")
    assert list(corpus) == Tokenizer().fit(TEXTS[::4]).transform(TEXTS)
    assert (corpus[3:5].ids, corpus[[4, 1]].other_columns) == (["é3", "é4"], {"Stars": ["4", "1"]})


@pytest.mark.parametrize("name", ["a.mtx", "transposed.mtx", "a.uci", "a.dat"])
def test_counts_in_any_format_and_order(name, shrink):
    counts, words = small_counts(), [f"w{n}" for n in range(40)]
    Path("vocab.txt").write_text("\n".join(words))
    entries = np.random.default_rng(0).permutation(np.argwhere(counts))
    if name == "a.dat":
        bags = ([f"{word}:{row[word]}" for word in np.flatnonzero(row)] for row in counts)
        Path(name).write_text("".join(f"{len(bag)} {' '.join(bag)}\n" for bag in bags))
    elif name == "a.uci":
        lines = [60, 40, len(entries), *(f"{d + 1} {w + 1} {counts[d, w]}" for d, w in entries)]
        Path(name).write_text("\n".join(map(str, lines)))
    else:
        matrix = coo_array((counts[*entries.T], entries.T))
        scipy.io.mmwrite(name, matrix.T if name == "transposed.mtx" else matrix)
    shrink()
    corpus = prepare(name, "corpus.fgc")
    for matrix, names in (read_counts(name), (corpus._counts(), corpus.words)):
        assert (matrix.toarray().tolist(), matrix.dtype, names) == (counts.tolist(), np.int32, words)


@pytest.mark.parametrize("text", [as_columns, as_conllu, lambda tokens, _: "\n".join(map(" ".join, tokens))])
def test_sentences_keep_their_tags(text, shrink):
    Path("a.txt").write_text(text(*tagged_sentences()), "utf-8")
    tokens, tags = read_sentences("a.txt")
    shrink()
    corpus = prepare("a.txt", "a", kind="sentences")
    assert (list(corpus), corpus.tags) == (tokens, tags if tags[0][0] else None)


def test_pairs_from_one_file_or_two(shrink):
    pairs = [*small_pairs(), ([], []), (["alone"], [])]
    Path("both").write_text("".join(f"{' '.join(s)} ||| {' '.join(t)}\n" for s, t in pairs))
    for name, side in zip("st", zip(*pairs, strict=True), strict=True):
        Path(name).write_text("".join(f"{' '.join(tokens)}\n" for tokens in side))
    shrink()
    assert list(prepare("both", "a", kind="pairs")) == list(prepare("s", "b", kind="pairs", target_path="t"))
    assert list(load_corpus("a")) == read_bitext("both") == pairs


@pytest.mark.parametrize(
    ("name", "good", "bad", "options", "message"),
    [
        ("a.txt", b"tea milk\n", b"caf\xe9\n", {}, "not utf-8 text, at line 201"),
        ("a.txt", b"tea milk\n", b"a\0b\n", {}, "zero byte at line 201"),
        ("a.txt", b"tea ||| milk\n", b"tea\n", {"kind": "pairs"}, "Line 201 of"),
        ("a.dat", b"1 3:1\n", b"2 3:1\n", {}, "not LDA-C at line 201"),
        ("a.jsonl", b'{"text": "tea"}\n', b"[\n", {}, "at line 201"),
        ("a.tsv", b"tea\tN\n\n", b"\tN\tx\n", {"kind": "sentences"}, "of line 401"),
        ("a.conllu", b"1\ttea" + b"\t_" * 8 + b"\n\n", b"2\n", {"kind": "sentences"}, "at line 401"),
    ],
)
def test_an_error_far_into_a_file_has_its_true_line_and_leaves_nothing(
    name, good, bad, options, message, shrink
):
    Path(name).write_bytes(good * 200 + bad + good)
    shrink()
    with pytest.raises(ValueError, match=message):
        prepare(name, "corpus.fgc", **options)
    assert file_names() == [name]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([["a"]] * 50 + [[1]] * 50, {}, "Counting item .* (tokens|strings)"),
        ([["a"]] * 50 + [[1]] * 50, {"kind": "sentences"}, "strings"),
        ([[1, 2]] * 30 + [[1]] * 50, {}, "same columns|one length"),
        ([["a"]], {"kind": "pairs"}, "not two lists"),
        ([["a"]], {"kind": "texts"}, "kind must be"),
        ([["a"]], {"tokenizer": Tokenizer()}, "raw text"),
        ([["a"]], {"text_column": "a"}, "text_column does not apply"),
        ([["a"]], {"scratch": "nowhere"}, "scratch must be a folder"),
        ({"a": 1}, {}, "got a dict"),
    ],
)
def test_bad_input_is_named(source, options, message, shrink):
    shrink()
    with pytest.raises(ValueError, match=message):
        prepare(source, "a", **options)
    assert not file_names()


def test_a_model_of_another_family_says_what_the_corpus_holds():
    tokens, pairs = prepare(small_sentences(), "a"), prepare(small_pairs(), "b", kind="pairs")
    numbers, weights = prepare([[0, 1], [2]], "c", kind="sentences"), prepare(small_counts() / 3, "d")
    for model, corpus, message in (
        (HMMAligner(), tokens, "holds tokens.*--kind pairs"),
        (LDA(), pairs, "holds pairs"),
        (BayesianHMM(2), weights, "holds counts"),
        (LDA(), numbers, "integer symbols"),
        (LDA(), weights, "tf-idf"),
        (LDA(), prepare([], "e"), "no tokens"),
    ):
        with pytest.raises(ValueError, match=message):
            model.fit(corpus)
    with pytest.raises(ValueError, match=r"but a corpus, which fastgibbs\.load_corpus opens"):
        fastgibbs.load("a")
    with pytest.raises(ValueError, match="already a prepared corpus"):
        prepare("a", "again")


def test_it_reads_like_a_list_and_pickles_as_its_path():
    items = small_sentences()
    corpus = prepare(items, "a")
    assert (len(corpus), corpus[-1], list(corpus[9:2:-3][1:])) == (60, items[-1], items[9:2:-3][1:])
    assert list(corpus[np.arange(60) < 2]) == items[:2]
    assert [item for chunk in corpus.chunks(100) for item in chunk] == items
    assert len(list(corpus.chunks(100))) > 7
    assert list(pickle.loads(sent := pickle.dumps(corpus[:3]))) == items[:3]
    assert len(sent) < 1000
    with pytest.raises(IndexError):
        corpus[60]


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_opens_whole(version):
    texts, counts, sentences, pairs = (
        load_corpus(SAVED / f"{name}-format-{version}.fgc")
        for name in ("texts", "counts", "sentences", "pairs")
    )
    assert (list(texts), texts.ids, texts.other_columns) == (
        [["tea", "milk"], [], ["café"]],
        ["a", "b", "c"],
        {"stars": ["1", "2", ""]},
    )
    assert LDA(2, max_iter=1).fit(texts).tokenizer_.transform(["The CAFÉ"]) == [["café"]]
    assert (list(counts), counts.words) == ([[(0, 2), (1, 1)], [(1, 3)]], ["tea", "milk"])
    assert (list(sentences), sentences.tags) == ([["dogs", "run"], ["run"]], [["N", None], ["V"]])
    assert list(pairs) == [(["the", "dog"], ["le", "chien"]), ([], [])]


@pytest.mark.parametrize("name", ["texts", "counts", "sentences", "pairs"])
def test_a_damaged_file_is_refused_and_so_is_any_wrong_array_under_a_right_checksum(name):
    whole = (SAVED / f"{name}-format-1.fgc").read_bytes()
    for place in range(0, len(whole), 41):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            Path("a.fgc").unlink(missing_ok=True)
            Path("a.fgc").write_bytes(damaged)
            with pytest.raises(ValueError, match=r"Cannot load a\.fgc"):
                load_corpus("a.fgc")
    tree = model_file.read(SAVED / f"{name}-format-1.fgc", "corpus")
    for branch in filter(None, [*tree["sides"], tree["counts"], tree["tags"], tree["ids"]]):
        for key, value in list(branch.items()):
            wrong = (
                [value[:-1], value.astype(np.int64) - 9, value[None]]
                if isinstance(value, np.ndarray)
                else [[None], 0]
            )
            for branch[key] in wrong:
                model_file.write("a.fgc", tree, "corpus")
                with pytest.raises(ValueError, match=r"Cannot load a\.fgc"):
                    load_corpus("a.fgc")
            branch[key] = value


def test_a_large_model_file_is_mapped(monkeypatch):
    (model := CASES["lda"].fit(max_iter=20)).save("model.fgm")
    monkeypatch.setattr(model_file, "machine_memory", lambda: 1000)
    loaded = fastgibbs.load("model.fgm", warm_start=True, max_iter=27)
    assert is_on_disk(loaded._fit.run.chain.state["assignments"])
    assert is_on_disk(loaded.topic_word_)
    assert_same_fit(model, loaded)
    assert_same_fit(CASES["lda"].fit(), loaded.fit(small_documents()))


def test_needs_are_said_before_a_run_and_it_is_refused_without_them(capsys, monkeypatch):
    Path("scratch").mkdir()
    prepare(np.full((100, 20), 500), "a")
    corpus, model = load_corpus("a", scratch="scratch"), LDA(2, max_iter=1, verbose=True)
    model.fit(corpus)
    assert f"1 MB of memory, and 20 MB of disk in {Path('scratch').resolve()}." in capsys.readouterr().err
    monkeypatch.setattr(memory, "machine_memory", lambda: 1e7)
    with pytest.raises(MemoryError, match=r"20 MB of memory.*fastgibbs\.prepare"):
        model.fit(np.full((100, 20), 500))
    model.fit(corpus)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(2.5e7))
    with pytest.raises(OSError, match="32 MB of disk, and this folder has 25 MB free"):
        model.set_params(checkpoint="model.fgm").fit(corpus)


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_disk_that_fills_gives_a_clear_error_and_keeps_what_was_there():
    import resource

    documents, limits = small_documents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    corpus, whole = prepare(documents, "a.fgc"), Path("a.fgc").read_bytes()

    def fill(model, iteration):
        if iteration == 4:
            resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))

    try:
        with pytest.raises(OSError, match=r"Cannot save.*model\.fgm"):
            CASES["lda"].make(checkpoint="model.fgm", callbacks=fill).fit(corpus)
        for n_copies, message in ((1, r"Cannot save.*a\.fgc"), (2, "Cannot write a scratch file.*--scratch")):
            with pytest.raises(OSError, match=message):
                prepare(documents * n_copies, "a.fgc")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (file_names(), Path("a.fgc").read_bytes()) == (["a.fgc", "model.fgm"], whole)
    assert_same_fit(CASES["lda"].fit(), fastgibbs.load("model.fgm", warm_start=True).fit(corpus))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_preparation_leaves_nothing_that_looks_whole():
    script = (
        "import fastgibbs, os\n"
        "items = (['tea'] if n < 4 * 10**5 else os.kill(os.getpid(), 9) for n in range(10**7))\n"
        "fastgibbs.prepare(items, 'a.fgc')"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    (draft,) = Path().iterdir()
    assert (draft.name[:7], draft.stat().st_size) == (".a.fgc.", 0)


def test_the_commands_give_the_same_from_a_prepared_corpus(run, shrink):
    Path("posts.csv").write_text(as_table(ROWS), "utf-8")
    Path("tagged.tsv").write_text(as_columns(*tagged_sentences()), "utf-8")
    Path("bitext").write_text("\n".join(" ||| ".join(map(" ".join, pair)) for pair in small_pairs()))
    Path("gold").write_text("0-0 1-1\n" * 40)
    Path("unspaced").write_text("\n".join(map("".join, tagged_sentences()[0])), "utf-8")

    def outputs(posts, tagged, bitext, unspaced, words):
        shutil.rmtree("out", ignore_errors=True)
        results = [
            run(line)
            for line in (
                f"topics {posts} {words} -o out -k 4 --iterations 20 --response-column stars --quiet",
                f"topics {posts} -o applied --load out --quiet",
                f"tag {tagged} --iterations 5 --quiet",
                f"tag {tagged} --iterations 5 --supervised --quiet",
                f"cluster {tagged} -k 3 --quiet",
                f"segment {unspaced} --iterations 5 --quiet",
                f"align -i {bitext} --quiet",
                f"fast-align -i {bitext} -d -o -v --quiet",
            )
        ]
        tables = [
            Path(folder, name).read_bytes()
            for folder in ("out", "applied")
            for name in ("topics.csv", "documents.csv")
        ]
        return results, tables, Path("out/model.fgm").read_bytes()

    expected = outputs("posts.csv", "tagged.tsv", "bitext", "unspaced", "--phrases")
    shrink()
    assert "Wrote 61 documents to p" in run("prepare posts.csv -o p --phrases --other-columns stars")[1]
    for line in (
        "tagged.tsv -o t --kind sentences",
        "bitext -o b --kind pairs",
        "unspaced -o u --kind Sentences --format text",
    ):
        run(f"prepare {line}")
    assert outputs("p", "t", "b", "u", "") == expected
    assert "of memory, and 1 MB of disk in" in run("topics p -o again --iterations 2")[1]
    assert "corpus of       pairs" in run("info b")[0]
    run("prepare posts.csv -o new --load out")
    assert list(load_corpus("new")) == list(load_corpus("p"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("prepare a.txt -o a.txt", "would overwrite"),
        ("prepare a.txt -o -", "must name one"),
        ("prepare a.txt -o b --kind pairs --phrases", "--phrases does not apply"),
        ("prepare a.txt -o b --target a.txt", "--target does not apply"),
        ("topics a -o out --min-df 1", "already prepared"),
        ("topics a -o out --authors-column by", "--other-columns by"),
        ("topics a.txt -o out --scratch .", "--scratch is for a corpus"),
        ("align -i a", "holds tokens, and this command takes pairs"),
    ],
)
def test_the_commands_name_mistakes(line, message, refuse):
    Path("a.txt").write_text("tea milk\n")
    prepare("a.txt", "a")
    assert message in refuse(line)
