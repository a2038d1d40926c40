"""The corpora under FASTGIBBS_DATA, and the splits that every tool shares."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, load_npz

from fastgibbs._io.files import read_text_lines
from fastgibbs.alignment import read_bitext, read_links
from fastgibbs.readers import read_counts


def data_folder() -> Path:
    folder = Path(os.environ.get("FASTGIBBS_DATA", ""))
    if not (folder / "topics").is_dir():
        raise SystemExit("Set FASTGIBBS_DATA to the folder of corpora that docs/corpora.md describes.")
    return folder


def _read(path: str) -> csr_array:
    return csr_array(load_npz(data_folder() / "topics" / path))


def counts(name: str) -> csr_array:
    """The matrix that speeds are measured on."""
    return _read({"20news": "20news/train.npz", "blog": "blog/posts.npz"}.get(name, f"{name}/counts.npz"))


def posts(field: str = "text", splits: tuple[str, ...] = ("train", "test")) -> list[str]:
    """The text or the label of each post of 20news, in the order of the matrices' rows."""
    with gzip.open(data_folder() / "topics/20news/posts.jsonl.gz") as lines:
        return [post[field] for post in map(json.loads, lines) if post["split"] in splits]


def post_vocabulary() -> list[str]:
    return (data_folder() / "topics/20news/vocab.txt").read_text(encoding="utf-8").split()


def _lines(path: str) -> list[str]:
    return (data_folder() / "topics" / path).read_text(encoding="utf-8").splitlines()


def with_side_data(name: str) -> tuple[csr_array, dict[str, list]]:
    """A corpus, and the arguments of `fit` that have an entry for each of its documents."""
    if name.startswith("cora"):
        links = [list(map(int, line.split())) for line in _lines("cora/cites.txt")]
        if name == "cora-reversed":
            links = [[n for n, some in enumerate(links) if paper in some] for paper in range(len(links))]
        return read_counts(data_folder() / "topics/cora/cora.dat").matrix, {"links": links}
    X = counts(name)
    if name == "reviews":
        return X, {"y": list(map(float, _lines("reviews/ratings.txt")))}
    if name == "nips":
        return X, {"authors": [line.split("\t")[1].split(";") for line in _lines("nips/papers.tsv")[1:]]}
    if name == "blog":
        owners, writers = np.loadtxt(_lines("blog/comments.tsv")[1:], int).T
        comments, rows = _read("blog/comments.npz"), [np.flatnonzero(owners == n) for n in range(X.shape[0])]
        return X, {
            "comments": [comments[some] for some in rows],
            "commenters": [writers[some] for some in rows],
        }
    return X, {"y": posts("label", ("train",))}


def tagged_sentences(name: str) -> tuple[list[list[str]], list[list[str]]]:
    """The words and the gold tags of "wsj", "brown" or "ewt"."""
    files = {
        "wsj": ["wsj-sample.tsv.gz"],
        "brown": ["brown.tsv.gz"],
        "ewt": ["en_ewt-ud-dev.conllu.gz", "en_ewt-ud-test.conllu.gz"],
    }[name]
    text = "\n\n".join(
        gzip.decompress((data_folder() / "tagging" / file).read_bytes()).decode() for file in files
    )
    sentences = [[line.split("\t") for line in block.split("\n") if line] for block in text.split("\n\n")]
    if name == "ewt":  # comments, and the lines of contractions and empty nodes, have no plain number
        sentences = [[(row[1], row[3]) for row in rows if row[0].isdigit()] for rows in sentences]
    return tuple([[row[column] for row in rows] for rows in sentences if rows] for column in (0, 1))


def segmented_utterances(name: str) -> list[list[str]]:
    """The true words of "br-phono"; or of the first sentences of "wsj" or "czech", but for those with other
    characters than letters."""
    if name == "br-phono":
        return [line.split() for line in (data_folder() / "structure/br-phono.txt").read_text().splitlines()]
    sentences = tagged_sentences("wsj")[0] if name == "wsj" else [czech for _, czech in pairs("czech")]
    return [[word.lower() for word in words if word.isalpha()] for words in sentences[:2000]]


_SCORED = {"hansards": ("test", "en-fr"), "czech": ("dev", "en-cs")}


@cache
def pairs(name: str) -> list[tuple[list[str], list[str]]]:
    """The pairs that have gold links, and then the training pairs."""
    folder, (split, languages) = data_folder() / "alignment" / name, _SCORED[name]
    return read_bitext(folder / f"{split}.{languages}") + read_bitext(folder / f"train.{languages}.gz")


@cache
def gold_links(name: str) -> tuple[list, list]:
    return read_links(data_folder() / "alignment" / name / f"{_SCORED[name][0]}.gold")


def lines_of(name: str) -> list[str]:
    return read_text_lines(data_folder() / name, "utf-8")


def train_and_test(name: str) -> tuple[csr_array, csr_array]:
    """The test documents lose the words that training lacks, as some tools have no column for those."""
    if name == "20news":
        train, test = counts(name), _read("20news/test.npz")
    else:
        whole = counts(name)
        is_test = np.arange(whole.shape[0]) % 10 == 0
        train, test = whole[~is_test], whole[is_test]
    seen = train.sum(axis=0) > 0
    return train[:, seen], test[:, seen]


def halves(documents: csr_array) -> tuple[csr_array, csr_array]:
    """A random half of each document's tokens, and the other half."""
    rng = np.random.default_rng(0)
    observed = documents.copy()
    for start, end in zip(documents.indptr, documents.indptr[1:], strict=False):
        row = documents.data[start:end]
        if row.size:
            observed.data[start:end] = rng.multivariate_hypergeometric(row, row.sum() // 2)
    held_out = documents - observed
    observed.eliminate_zeros()
    return observed, held_out


def word_ids(documents: csr_array, row: int) -> np.ndarray:
    entries = slice(documents.indptr[row], documents.indptr[row + 1])
    return np.repeat(documents.indices[entries], documents.data[entries])


def made_up_texts(n_texts: int, length: int, n_words: int) -> list[list[str]]:
    """Every word has a token before any has two."""
    words = np.random.default_rng(0).permutation(n_texts * length) % n_words
    return words.reshape(n_texts, length).astype(str).tolist()
