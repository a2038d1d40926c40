"""Default topics of raw texts in other languages than English, and the speed of the tokenizer and readers."""

import csv
import gzip
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import scipy.io
import stopwordsiso
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score

from benchmarks import corpora
from benchmarks.table import Row
from benchmarks.timing import medians, timed
from fastgibbs import LDA, Tokenizer, prepare

LEAST_NMI = {"german_news": 0.42, "chinese_headlines": 0.52, "japanese_wikipedia": 0.66}
MOST_FUNCTION_WORDS = 0.05


def _column(name: str, column: str) -> list[str]:
    if name == "20news":
        return corpora.posts(column)
    csv.field_size_limit(2**30)
    with gzip.open(
        corpora.data_folder() / f"texts/{name}.csv.gz", "rt", encoding="utf-8", newline=""
    ) as file:
        return [row[column] for row in csv.DictReader(file)]


def default_topics(name: str, repeats: int) -> Iterator[Row]:
    """With as many topics as the texts have labels, and a seed for each repeat."""
    texts, labels = _column(name, "text"), _column(name, "label")
    tokens = (tokenizer := Tokenizer()).fit_transform(texts)
    models = [LDA(len(set(labels)), random_state=seed).fit(tokens) for seed in range(repeats)]
    nmi = mean(normalized_mutual_info_score(labels, model.predict(tokens)) for model in models)
    yield Row.at_least("NMI of main topic and label", nmi, LEAST_NMI[name])
    listed = stopwordsiso.stopwords(tokenizer.language_.split("+"))
    share = mean(word in listed for model in models for words in model.top_words(10) for word in words)
    measure, target = "Top words that are in the Stopwords ISO list", f"≤ {MOST_FUNCTION_WORDS:.0%}"
    yield Row(measure, f"{share:.1%}", "", f"{share:.1%}", target, share <= MOST_FUNCTION_WORDS)


def tokenizer_speed(name: str, repeats: int) -> Iterator[Row]:
    texts = _column(name, "text")
    tools = (Tokenizer(), CountVectorizer(stop_words="english", min_df=5, max_df=0.6))
    Tokenizer().fit(texts[:100])  # which loads the lists of words, and the detector of languages
    times = medians(repeats, *(lambda tool=tool: timed(tool.fit_transform, texts)[0] for tool in tools))
    yield Row.speedup("`Tokenizer`, against scikit-learn's `CountVectorizer`", *times, "s", None)


def tokenizer_threads(name: str, repeats: int) -> Iterator[Row]:
    texts = _column(name, "text")
    yield from _thread_rows(
        "`Tokenizer`", lambda n_jobs: Tokenizer(n_jobs=n_jobs).fit_transform(texts), repeats
    )


def reader_threads(name: str, repeats: int) -> Iterator[Row]:
    """From the posts as a file of each kind to a prepared corpus."""
    with TemporaryDirectory() as folder:
        lines, counts, corpus = (Path(folder, file) for file in ("posts.txt", "posts.mtx", "posts.fgc"))
        texts = _column(name, "text")
        lines.write_text("".join(" ".join(text.split()) + "\n" for text in texts), "utf-8")
        scipy.io.mmwrite(counts, CountVectorizer().fit_transform(texts))

        def prepared(source: Path, kind: str, format: str, n_jobs: int) -> bytes:
            prepare(source, corpus, kind=kind, format=format, n_jobs=n_jobs)
            return corpus.read_bytes()

        for what, *how in (
            ("texts", lines, "documents", "lines"),
            ("sentences", lines, "sentences", "text"),
            ("counts", counts, "documents", "matrix-market"),
        ):
            yield from _thread_rows(f"`prepare` of {what}", partial(prepared, *how), repeats)


def _thread_rows(label: str, job: Callable[[int], object], repeats: int) -> Iterator[Row]:
    is_same = job(1) == job(2) == job(5)
    two, one = medians(repeats, lambda: timed(job, 2)[0], lambda: timed(job, 1)[0])
    yield Row.speedup(f"Two threads against one, {label}", two, one, "s", 1.8)
    yield Row(
        "Results on 1, 2 and 5 threads", "", "", "the same" if is_same else "different", "the same", is_same
    )


MEASURES = {
    default_topics: tuple(LEAST_NMI),
    tokenizer_speed: ("20news", "sotu_1790_1945", "german_news"),
    tokenizer_threads: ("20news", "sotu_1790_1945"),
    reader_threads: ("20news",),
}
