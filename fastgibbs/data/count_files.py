"""Documents as counts of numbered words: LDA-C, UCI bag-of-words and Matrix Market."""

import io
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.sparse import coo_array, csr_array

from fastgibbs._checks import check_choice, check_memory
from fastgibbs._drafts import StrPath
from fastgibbs.data.documents import read_documents
from fastgibbs.data.files import STANDARD_INPUT, name_of, read_text_lines
from fastgibbs.data.formats import COUNT_FORMATS, guess_format

_WHOLE, _NUMBER = "[0-9]{1,10}", r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_BAG = re.compile(rf"\s*({_WHOLE})((?:\s+{_WHOLE}:{_NUMBER})*+)\s*")
_TRIPLE = re.compile(rf"\s*{_WHOLE}\s+{_WHOLE}\s+{_NUMBER}\s*")
_NUMBERS = re.compile(rf"\s*(?:{_NUMBER}(?:\s+|$))*+|%.*")

Lines = list[tuple[int, str]]  # those that are not blank, with their numbers


class Counts(NamedTuple):
    """Documents x words, and the columns' words where a file lists them."""

    matrix: csr_array
    words: list[str] | None


def read_counts(
    path: StrPath, *, format: str = "auto", vocabulary: StrPath | None = None, encoding: str = "utf-8"
) -> Counts:
    """Returns `(matrix, words)`, for `fit(matrix, feature_names=words)`.

    `format` is "lda-c", "uci" or "matrix-market"; "auto" goes by the name. Any file may be gzipped.
    `vocabulary` is a file with each column's word on a line. By default it is the one beside `path` that has
    the usual name: NAME.vocab, vocab.NAME.txt for docword.NAME.txt, or vocab.txt.
    """
    source = name_of(path)
    if check_choice("format", format, ("auto", *COUNT_FORMATS)) == "auto":
        format = guess_format(path)
    if format not in COUNT_FORMATS:
        raise ValueError(f"The name of {source} does not tell its format. Name one of {COUNT_FORMATS}.")
    lines = [(n, line) for n, line in enumerate(read_text_lines(path, encoding), 1) if line.strip()]
    if not lines:
        raise ValueError(f"{source} is empty.")
    matrix = {"lda-c": _read_lda_c, "uci": _read_uci, "matrix-market": _read_matrix_market}[format](
        lines, source
    )
    vocabulary = vocabulary_beside(path) if vocabulary is None else vocabulary
    words = None if vocabulary is None else _read_vocabulary(vocabulary, encoding)
    if words is not None and len(words) != matrix.shape[1]:
        if format == "lda-c" and len(words) > matrix.shape[1]:  # the file does not say how many there are
            matrix.resize(matrix.shape[0], len(words))
        elif format == "matrix-market" and len(words) == matrix.shape[0]:  # words x documents, as from R
            matrix = matrix.T
        else:
            mismatch = f"{source} has {matrix.shape[1]:,} words, but {vocabulary} lists {len(words):,}."
            if format != "uci" or len(words) < matrix.shape[1]:
                raise ValueError(f"{mismatch} Name its own list with --vocabulary (vocabulary= in Python).")
            # gensim's header counts only as far as the last word in use.
            warnings.warn(f"{mismatch} Those at the end of the list are left out.", stacklevel=2)
            words = words[: matrix.shape[1]]
    try:
        return Counts(csr_array(read_documents(matrix, fractions=True)), words)
    except ValueError as error:
        raise ValueError(f"{source}, read as the matrix X, is not valid: {error}") from None


def vocabulary_beside(path: StrPath) -> Path | None:
    name = Path(path).name.removesuffix(".gz")
    names = [f"{name}.vocab", f"{Path(name).stem}.vocab", re.sub("(?i)^docword", "vocab", name), "vocab.txt"]
    beside = (Path(path).with_name(other + end) for other in names if other != name for end in ("", ".gz"))
    return None if path == STANDARD_INPUT else next(filter(Path.is_file, beside), None)


def _read_vocabulary(path: StrPath, encoding: str) -> list[str]:
    words = list(filter(None, map(str.strip, read_text_lines(path, encoding))))
    for word, count in Counter(words).most_common(1):
        if count > 1:
            raise ValueError(f"{name_of(path)} lists {word!r} {count} times. Each column needs its own word.")
    return words


def _read_lda_c(lines: Lines, source: str) -> Any:
    lengths, entries = [], []
    for number, line in lines:
        bag = _BAG.fullmatch(line)
        if not bag or int(bag[1]) != line.count(":"):
            raise ValueError(
                f"{source} is not LDA-C at line {number:,}: a line has the number of its entries and then "
                "each word:count, as in '2 0:1 7:3'. If it has another format, name that with --format."
            )
        lengths.append(int(bag[1]))
        entries.append(np.array(bag[2].replace(":", " ").split(), np.float64))
    words, counts = np.concatenate(entries).reshape(-1, 2).T
    documents = np.repeat(np.arange(len(lines)), lengths)
    return coo_array(
        (counts, (documents, words.astype(np.int64))), (len(lines), int(words.max(initial=0)) + 1)
    )


def _read_uci(lines: Lines, source: str) -> Any:
    for place, (number, line) in enumerate(lines):
        if not (_TRIPLE.fullmatch(line) if place > 2 else re.fullmatch(_WHOLE, line.strip())):
            raise ValueError(
                f"{source} is not UCI bag-of-words at line {number:,}: three lines give the numbers of "
                "documents, words and entries, and each other one a document, a word and a count."
            )
    sizes = [int(line) for _, line in lines[:3]]
    if len(sizes) < 3 or sizes[2] != len(lines) - 3 or not sizes[2]:
        raise ValueError(
            f"{source} has {max(len(lines) - 3, 0):,} entries, but its header says {sizes[-1]:,}."
        )
    entries = np.loadtxt([line for _, line in lines[3:]], ndmin=2)
    places = entries[:, :2].astype(np.int64) - 1
    if (outside := np.flatnonzero(((places < 0) | (places >= sizes[:2])).any(axis=1))).size:
        raise ValueError(
            f"{source} has an entry at line {lines[3 + outside[0]][0]:,} that is outside its {sizes[0]:,} "
            f"documents and {sizes[1]:,} words. Both count from 1."
        )
    return coo_array((entries[:, 2], (places[:, 0], places[:, 1])), (sizes[0], sizes[1]))


def _read_matrix_market(lines: Lines, source: str) -> Any:
    # SciPy's reader stops at a character that is no part of a number, and would take 1,5 for 1.
    if number := next((number for number, line in lines if not _NUMBERS.fullmatch(line)), None):
        raise ValueError(f"{source} is not Matrix Market at line {number:,}, which must hold only numbers.")
    data = "".join(f"{line.strip()}\n" for _, line in lines).encode()
    try:
        n_rows, n_columns, n_entries, _, field, _ = scipy.io.mminfo(io.BytesIO(data))
        if field == "complex" or not n_rows * n_columns:
            raise ValueError("it holds no counts")
        check_memory(32 * n_entries, f"{source}, with {n_entries:,} entries,", "Check its header.")
        return coo_array(scipy.io.mmread(io.BytesIO(data)))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{source} is not a valid Matrix Market file: {str(error).rstrip('.')}.") from None
