"""Files as users really save them."""

import csv
import gzip
import json
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import scipy.io
from scipy.sparse import csr_array

from fastgibbs.readers import read_counts, read_sentences, read_texts
from tests.texts import as_columns, as_conllu, as_table, tagged_sentences

IDS = ["a1", "a2", "7", "a4"]
TEXTS = ['Café, "crème"; tea | milk', "", "two\nlines\twith a tab", "text"]
ROWS = [["id", "year", "text"], *([name, "1999", text] for name, text in zip(IDS, TEXTS, strict=True))]
CLEAN = as_table(ROWS)


@pytest.fixture
def saved(tmp_path):
    def saved(name, content):
        data = content.encode() if isinstance(content, str) else content
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return saved


TABLES = {
    "clean.csv": CLEAN,
    "zipped.CSV.gz": CLEAN,
    "semicolons.csv": as_table(ROWS, delimiter=";"),
    "bars.csv": as_table(ROWS, delimiter="|"),
    "tabs.tsv": as_table(ROWS, delimiter="\t"),
    "tabs.csv": as_table(ROWS, delimiter="\t"),
    "commas.tsv": CLEAN,
    "named.csv": "sep=;\n" + as_table(ROWS, delimiter=";"),
    "quoted.csv": "\ufeff" + as_table(ROWS, quoting=csv.QUOTE_ALL),
    "windows.csv": CLEAN.replace("\n", "\r\n"),
    "doubled.csv": as_table(ROWS, lineterminator="\r\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "empty-rows.csv": as_table([[], ["", "", ""], *ROWS[:2], [], [" ", "", ""], *ROWS[2:], ["", "", ""]]),
    "title.csv": "Survey, autumn 1999, all regions, final\n\n" + as_table(ROWS, delimiter=";"),
    "titles.csv": as_table([["Text", "", ""], ["Exported:", "today", ""], [], *ROWS]),
    "names.csv": as_table([[" ID", "Year", "TEXT\xa0"], *ROWS[1:]]),
    "spaced.csv": CLEAN.replace(",1999,", ", 1999, "),
    "padded.csv": as_table(["", *row, "", ""] for row in ROWS),
    "joined.csv": as_table([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "short-row.csv": CLEAN.replace("a2,1999,", "a2"),
    "records.jsonl": "\n\n".join(json.dumps(dict(zip(ROWS[0], row, strict=True))) for row in ROWS[1:]),
    "loose.jsonl.gz": "\ufeff"
    + "\r\n".join(
        map(
            json.dumps,
            [
                {"ID": "a1", "Text": TEXTS[0]},
                {"id": "a2"},
                {"id": 7.0, "text": TEXTS[2]},
                {"id": "a4", "text": ["text"]},
            ],
        )
    ),
}


@pytest.mark.parametrize("columns", [{}, {"text_column": "Text ", "id_column": "id"}])
@pytest.mark.parametrize("name", TABLES)
def test_a_table_reads_as_the_clean_one(saved, name, columns):
    assert read_texts(saved(name, TABLES[name]), **columns) == (IDS, TEXTS)


def test_a_cell_may_be_very_long(saved):
    long = "word, and; more\n" * 150_000
    path = saved("long.csv", as_table([["id", "text"], [1, long], [2, "short"]], delimiter=";"))
    assert read_texts(path).texts == [long, "short"]


@pytest.mark.parametrize(
    "texts", [['"Open quote', "plain", 'closed"'], ['"Well," she said', "plain"], ['"never closed', "plain"]]
)
def test_quotation_marks_in_a_plain_tsv_are_text(saved, texts):
    content = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert read_texts(saved("plain.tsv", content)).texts == texts


def test_a_lone_column_keeps_its_commas(saved):
    texts = ["one, two, three", "four", "five, six"]
    assert read_texts(saved("one.csv", "\n".join(["text", *texts]))) == (["1", "2", "3"], texts)


def test_a_table_without_a_header_has_numbered_columns(saved):
    path = saved("mallet.txt", "n1\tX\tfirst, of two\nn2\tX\tsecond, last\n")
    assert read_texts(path, header=False, text_column=3, id_column=1) == (
        ["n1", "n2"],
        ["first, of two", "second, last"],
    )


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", CLEAN, {"text_column": "body"}, "no column 'body'. Its columns are 'id', 'year', 'text'"),
        ("a.csv", CLEAN, {"id_column": "key"}, "no column 'key'"),
        ("a.csv", "Title\nid;a;b\n1;x, y;z\n", {}, "--text-column.*'id', 'a', 'b'"),
        ("a.csv", "abstract,body\nx,y\n", {}, "--text-column"),
        ("a.csv", "kind,words\nnote,x\nnote,y\ncomment,z\n", {}, "'kind', 'words'"),
        ("a.csv", "1,there is no header in this file\n2,more\n", {}, "--no-header"),
        ("a.csv", "Text,TEXT\nx,y\n", {"text_column": "text"}, "2 columns named"),
        ("a.csv", "id,text\n1,fine\n2,not, quoted\n", {}, "3 cells at line 3"),
        ("a.csv", 'id,text\n1,fine\n2,"open\n3,lost\n', {}, "quotation mark.*line 3"),
        ("a.csv", CLEAN.encode("cp1252"), {}, "a.csv.*line 2.*--encoding"),
        ("a.csv", CLEAN, {"sheet": "one"}, "no sheets"),
        ("a.xlsx", CLEAN, {}, "not an XLSX workbook"),
        ("a.xls", CLEAN, {}, "Save it as CSV or XLSX"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', {}, "line 2"),
        ("a.json", '[{"text": "a"}]', {}, "it is a list"),
        ("a.jsonl", "[" * 100_000, {}, "too deep"),
        ("a.jsonl", '{"text": {"en": "a"}}', {}, "nested value at line 1"),
        ("a.conllu", "1\tword\n", {}, "not CoNLL-U at line 1"),
        ("a.txt", "x", {"format": "lines", "text_column": "text"}, "no columns"),
        ("a.mtx", "x", {}, "read_counts"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unclear_file_is_refused_with_its_cause(saved, name, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_texts(saved(name, content), **options)


def test_a_workbook(tmp_path, monkeypatch):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Answers")
    for row in (["A title"], [], *([None, 7 if name == "7" else name, *rest] for name, *rest in ROWS)):
        sheet.append(row)
    sheet["H5"] = "a note"
    book.save(path)
    assert read_texts(path) == (IDS, TEXTS)
    book.create_sheet("Old").append(["text"])
    book.save(path)
    assert read_texts(path, sheet="answers ") == (IDS, TEXTS)
    for sheet, message in ((None, "--sheet.*'Answers', 'Old'"), ("New", "no sheet 'New'")):
        with pytest.raises(ValueError, match=message):
            read_texts(path, sheet=sheet)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match="pip install openpyxl"):
        read_texts(path)


def test_every_line_is_a_document(saved):
    path = saved("lines.txt.gz", "\ufeffone\r\n\r\nthree\x0c\u2028still\r\n".encode("utf-16"))
    assert read_texts(path, encoding="utf-16") == (["1", "2", "3"], ["one", "", "three\x0c\u2028still"])


def test_a_folder_is_read_in_natural_order(saved, tmp_path):
    for name in ("10.txt", "2.TXT", "sub/1.txt.gz", "empty.txt", ".DS_Store", ".git/x", "scan.pdf"):
        saved(name, "" if "empty" in name else name)
    with pytest.warns(UserWarning, match=r"scan\.pdf"):
        ids, texts = read_texts(tmp_path)
    assert ids == ["2.TXT", "10.txt", "empty.txt", "sub/1.txt.gz"]
    assert texts == [*ids[:2], "", ids[3]]


COUNTS = np.array([[2, 0, 1, 0], [0, 0, 0, 0], [0, 5, 3, 0]])
WORDS = ["tea", "crème", "=milk", "unused"]
BAGS = [[(word, int(count)) for word, count in enumerate(row) if count] for row in COUNTS]


@pytest.mark.parametrize(
    ("writer", "name", "width"), [("Blei", "c.lda-c", 4), ("Uci", "c.uci", 3), ("Mm", "c.mm", 4)]
)
def test_counts_as_gensim_writes_them_and_as_windows_saves_them(saved, tmp_path, writer, name, width):
    writer = getattr(pytest.importorskip("gensim.corpora"), f"{writer}Corpus")  # which is late to new Pythons
    writer.serialize(str(tmp_path / name), BAGS, dict(enumerate(WORDS)))
    saved(f"{name}.vocab", "\ufeff" + "\r\n".join(WORDS) + "\r\n\r\n")
    saved(f"{name}.gz", "\ufeff" + (tmp_path / name).read_text().replace("\n", " \r\n\r\n"))
    for path in (name, f"{name}.gz"):
        with pytest.warns(UserWarning, match="3 words, but .* lists 4") if width == 3 else nullcontext():
            matrix, words = read_counts(tmp_path / path)
        assert matrix.toarray().tolist() == COUNTS[:, :width].tolist()
        assert (words, matrix.dtype) == (WORDS[:width], np.int32)


@pytest.mark.parametrize("matrix", [COUNTS, csr_array(COUNTS.T)])
def test_matrix_market_may_be_dense_or_have_words_for_rows(saved, tmp_path, matrix):
    scipy.io.mmwrite(tmp_path / "c.mtx", matrix)
    found = read_counts(tmp_path / "c.mtx", vocabulary=saved("words", "\n".join(WORDS))).matrix
    np.testing.assert_array_equal(found.toarray(), COUNTS)


BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dat", "1 0:1\n3 0:1 1:2\n", "LDA-C at line 2"),
        ("a.dat", "1 0:-1\n", "a.dat.*negative"),
        ("a.dat", "1 5:1\n", "6 words, but .*vocab.txt lists 2"),
        ("a.dat", "\n", "is empty"),
        ("docword.a.txt", "1\n2\n2\n1 1 1\n", "1 entries, but its header says 2"),
        ("docword.a.txt", "1\n2\n1\n1 0 1\n", "line 4.*count from 1"),
        ("docword.a.txt", "1\n2\n1\n1 1\n", "UCI bag-of-words at line 4"),
        ("a.mtx", BANNER + "1 2 1\n1 1 1,5\n", "line 3"),
        ("a.mtx", BANNER + "1 2 2\n1 1 1\n", "not a valid Matrix Market"),
        ("a.mtx", BANNER + "1 2 1\n1 3 1\n", "not a valid Matrix Market"),
        ("a.mtx", BANNER + "1 2 99999999999999\n1 1 1\n", "header says"),
        ("a.mtx", "%%MatrixMarket matrix array integer symmetric\n1 2\n1\n4\n0\n", "cannot be symmetric"),
        ("a.mtx", "1 2 1\n1 1 1\n", "not a valid Matrix Market"),
        ("a.txt", "1 0:1\n", "does not tell its format"),
    ],
)
def test_wrong_counts_are_refused(saved, name, content, message):
    saved("vocab.txt", "a\nb\n")
    with pytest.raises((ValueError, MemoryError), match=message):
        read_counts(saved(name, content))


TOKENS, TAGS = tagged_sentences(8)
COLUMNS = as_columns(TOKENS, TAGS)
COLUMN_ROWS = [line.split("\t") if line else [] for line in COLUMNS.splitlines()]
SENTENCE_FILES = {
    "commas.tsv": as_table(COLUMN_ROWS),
    "quoted.tsv": as_table(COLUMN_ROWS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.tsv": COLUMNS,
    "a.txt.gz": "\ufeff\n" + COLUMNS.replace("\n\n", "\n\t\n\n").replace("\n", " \r\n").rstrip(),
    "spaces.txt": COLUMNS.replace("\t", "  "),
    "header.tsv": f"A title\nWord\tPOS\n{COLUMNS}",
    "a.csv": as_table((line.split("\t") for line in COLUMNS.splitlines()), delimiter=";"),
    "a.conllu": as_conllu(TOKENS, TAGS),
    "conllu.txt": as_conllu(TOKENS, TAGS).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", SENTENCE_FILES)
def test_tagged_sentences(saved, name):
    assert read_sentences(saved(name, SENTENCE_FILES[name])) == (TOKENS, TAGS)


@pytest.mark.parametrize("title", ["Corpus", "Tagged corpus\t\n\t", "# Exported: May\n# By: us"])
def test_a_title_with_no_header_below_it_is_named(saved, title):
    with pytest.warns(UserWarning, match="Line 1 of .*a.tsv.* If it is a title"):
        read_sentences(saved("a.tsv", f"{title}\n{COLUMNS}"))


def test_other_columns_and_missing_tags(saved):
    assert read_sentences(saved("a.conllu", as_conllu(TOKENS, TAGS)), tag_column="XPOS").tags[0][0] == "xDET"
    path = saved("a.tsv", "New York\t1\tNAME\nis\t2\t_\nbig\n")
    assert read_sentences(path, tag_column=3) == ([["New York", "is", "big"]], [["NAME", None, None]])
    with pytest.raises(ValueError, match="3 columns"):
        read_sentences(path, tag_column=4)
    with pytest.warns(UserWarning, match="first column"):
        read_sentences(saved("a.tsv", "NOUN\tcats\nNOUN\tdogs\nNOUN\tbirds\n"))


def test_plain_sentences_split_on_ascii_blanks_alone(saved):
    assert read_sentences(saved("a.txt", "a 10\xa0000  c\n\nd\n")).tokens == [
        ["a", "10\xa0000", "c"],
        [],
        ["d"],
    ]
    with pytest.raises(ValueError, match="--format text or --format columns"):
        read_sentences(saved("a.txt", "dogs bark\ncats mew\n"))


def test_conllu_holds_documents(saved):
    ids, texts = read_texts(saved("a.conllu", as_conllu(TOKENS, TAGS)))
    assert ids == ["d0", "d4"]
    assert texts[1].split() == [word for sentence in TOKENS[4:] for word in sentence]


@pytest.mark.filterwarnings("ignore:.*lists 6,907")
def test_the_real_corpora(data_folder):
    for name, shape in (("ap/ap.dat.gz", (2246, 10473)), ("kos/docword.kos.txt.gz", (3430, 6906))):
        matrix, words = read_counts(Path(data_folder, "topics", name))
        assert (matrix.shape, len(words)) == (shape, shape[1])
    assert sum(map(len, read_sentences(Path(data_folder, "tagging/wsj-sample.tsv.gz")).tokens)) == 94_084
