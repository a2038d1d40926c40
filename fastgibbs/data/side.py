"""What documents come with besides their words: an entry for each, which may be missing."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from fastgibbs._checks import warn
from fastgibbs._system.memory import check_memory
from fastgibbs.data.corpus import UNSEEN, Corpus, running_sum
from fastgibbs.data.covariates import Covariate
from fastgibbs.data.documents import BYTES_PER_TOKEN, read_documents, read_training_documents
from fastgibbs.data.labels import is_missing

LARGEST_RESPONSE = 1e100

Label = str | int | float | tuple["Label", ...]


@dataclass(frozen=True)
class Lists:
    """Some labels for each document, such as its authors."""

    names: list[Any]  # distinct and sorted
    corpus: Corpus  # of places among those

    def numbered_by(self, names: Sequence[object]) -> Corpus:
        """The labels as places among those names. A label that they lack is UNSEEN."""
        places = {name: place for place, name in enumerate(names)}
        renumbered = np.array([places.get(name, UNSEEN) for name in self.names], np.int32)
        return Corpus(renumbered[self.corpus.words], self.corpus.offsets, len(names))


@dataclass(frozen=True)
class Side:
    """All the side data of some documents."""

    lists: dict[str, Lists] = field(default_factory=dict)
    responses: NDArray[np.float64] | None = None  # (documents) NaN where there is none
    covariates: list[Covariate] = field(default_factory=list)
    embeddings: NDArray[np.float32] | None = None  # (documents, dimensions) zeros where there is none

    @property
    def is_empty(self) -> bool:
        return not self.lists and not self.covariates and self.responses is None and self.embeddings is None

    def fingerprint(self) -> str:
        parts = [(name, some.names, some.corpus.fingerprint()) for name, some in self.lists.items()]
        digest = hashlib.sha256(ascii(parts).encode())
        for covariate in self.covariates:
            digest.update(ascii((covariate.name, covariate.kind, covariate.levels)).encode())
        for numbers in (self.responses, self.embeddings, *(one.values for one in self.covariates)):
            if numbers is not None:
                portable = np.nan_to_num(numbers, nan=np.inf).astype(numbers.dtype.newbyteorder("<"), "C")
                digest.update(portable.data)
        return digest.hexdigest()


def entries_of(name: str, entries: Any, n_documents: int) -> list[Any]:
    """A list with an entry for each document, in order, whatever the index of a pandas object."""
    if entries is None:
        return [None] * n_documents
    if hasattr(entries, "__array__") and not sparse.issparse(entries):
        entries = (entries if hasattr(entries, "tolist") else np.asarray(entries)).tolist()
    if not _is_list(entries) or isinstance(entries, Set):
        raise ValueError(
            f"{name} must be a list with an entry for each document, in the order of X; got a "
            f"{type(entries).__name__}."
        )
    listed = list(entries)
    if len(listed) != n_documents:
        raise ValueError(
            f"{name} has {len(listed):,} entries, but X has {n_documents:,} documents. Pass one for each "
            "document, with None where it has none."
        )
    return listed


def read_lists(name: str, entries: object, n_documents: int, *, distinct: bool = False) -> Lists:
    """A label is a string, a number or a tuple of those. The order within a document does not matter."""
    lists = [
        [_plain(label, name, number) for label in some if not _is_blank(label)]
        for number, some in enumerate(lists_of(name, entries, n_documents))
    ]
    names = sorted(set(chain.from_iterable(lists)), key=_in_order)
    places = {label: place for place, label in enumerate(names)}
    ids = [sorted(places[label] for label in (set(some) if distinct else some)) for some in lists]
    offsets = running_sum(np.array(list(map(len, ids)), np.int64))
    return Lists(names, Corpus(np.fromiter(chain.from_iterable(ids), np.int32), offsets, len(names)))


def lists_of(name: str, entries: Any, n_documents: int) -> list[list[object]]:
    if getattr(entries, "ndim", 0) == 2 and (
        sparse.issparse(entries) or (entries.shape[1] > 1 and np.isin(np.asarray(entries), (0, 1)).all())
    ):
        raise _matrix_error(name)
    lists = entries_of(name, entries, n_documents)
    for number, entry in enumerate(lists):
        if not _is_blank(entry) and not _is_list(entry):
            fix = "[part.strip() for part in cell.split(';')]" if isinstance(entry, str) else "[cell]"
            raise ValueError(
                f"{name} must have a list for each document, but has {entry!r:.60} for document {number}. "
                f"Write [{fix} for cell in {name}]."
            )
    lists = [[] if _is_blank(entry) else list(entry) for entry in lists]
    if _is_indicator_matrix(lists):
        raise _matrix_error(name)
    return lists


def read_comments(comments: object, n_posts: int) -> tuple[Lists, list[int]]:
    """Each post's comments' tokens, and its number of comments. A matrix's words are its column numbers."""
    posts = entries_of("comments", comments, n_posts)
    for number, post in enumerate(posts):
        posts[number] = post = list(post) if _is_list(post) else [] if _is_blank(post) else post
        is_nested = isinstance(post, list) and not any(isinstance(comment, str) for comment in post)
        if not (is_nested or sparse.issparse(post)):
            raise ValueError(
                "comments must have, for each post, a list of tokens for each comment, or a matrix of "
                f"counts with a row for each. Post {number} has {post!r:.60}. From texts, write "
                "[[text.split() for text in post] for post in comments]."
            )
    sizes = [len(post) if isinstance(post, list) else post.shape[0] for post in posts]
    parts = [part for post in posts for part in ([post] if sparse.issparse(post) else post)]
    parts = [[] if is_missing(part) else part for part in parts]
    try:
        is_sparse = any(map(sparse.issparse, parts))
        every = read_documents(sparse.vstack([*map(_as_rows, parts)]) if is_sparse else parts)
        if not (any(map(len, every)) if isinstance(every, list) else every.data.any()):
            return read_lists("comments", None, n_posts), sizes
        documents = read_training_documents(every)
    except (ValueError, TypeError) as error:
        raise ValueError(f"comments, read as one list of documents X, are not valid: {error}") from None
    if documents.n_documents != sum(sizes):
        raise ValueError("comments must have one matrix for a post, or one row for each of its comments.")
    job = f"Sampling {documents.n_tokens:,} tokens of comments"
    check_memory(documents.n_tokens * BYTES_PER_TOKEN, job, "Check that they are word counts.")
    corpus, columns = documents.corpus(), documents.columns
    by_post = replace(corpus, offsets=corpus.offsets[running_sum(np.array(sizes))])
    return Lists(columns.names or list(range(columns.count)), by_post), sizes


def read_numbers(y: object, n_documents: int) -> NDArray[np.float64]:
    responses = _responses(y, n_documents)
    for number, value in enumerate(responses):
        if value is not None and not (isinstance(value, int | float) and abs(value) <= LARGEST_RESPONSE):
            advice = " For classes, use SupervisedLDAClassifier." * isinstance(value, str)
            raise ValueError(
                f"y must hold finite numbers, with None or NaN where a document has no response, but has "
                f"{value!r:.60} for document {number}.{advice}"
            )
    return np.array([math.nan if value is None else value for value in responses], np.float64)


def read_classes(y: object, n_documents: int, trained: Sequence[object] | None = None) -> Lists:
    """A document has one class or none. As for UnigramMixture, -1 is none, unless it must be a class."""
    labels = _responses(y, n_documents)
    for number, label in enumerate(labels):
        is_whole = isinstance(label, int | float) and abs(label) < 2**63 and label == math.floor(label)
        if label is not None and not isinstance(label, str) and not is_whole:
            advice = " For a continuous response, use SupervisedLDA." * isinstance(label, int | float)
            raise ValueError(
                f"Unknown label type: y has {label!r:.60} for document {number}, but a class is a string or "
                f"a whole number.{advice}"
            )
    distinct = set(labels) - {None}
    if distinct == {-1, 0, 1} and not trained:
        raise ValueError(
            "y has -1, 0 and 1, so -1 may be one of three classes, or mark a document without a class. For "
            "three classes, pass them as strings, or as y + 1. For two, write None in place of -1."
        )
    has_lower = any(not isinstance(label, str) and label < -1 for label in distinct)
    if not (-1 in trained if trained else has_lower or len(distinct) <= 2):
        distinct.discard(-1)
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise ValueError("y has both strings and numbers for classes. Write None where a document has none.")
    return read_lists("y", [[label] * (label in distinct) for label in labels], n_documents)


def _responses(y: object, n_documents: int) -> list[Any]:
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None. Pass it as y=y.")
    cells = entries_of("y", y, n_documents)
    if cells and all(isinstance(cell, list) and len(cell) == 1 for cell in cells):
        warn("A column-vector y was passed when a 1d array was expected. Use ravel().", DataConversionWarning)
        cells = [cell for (cell,) in cells]
    return [
        None if _is_blank(cell) else cell.item() if isinstance(cell, np.generic) else cell for cell in cells
    ]


def _is_indicator_matrix(lists: list[list[object]]) -> bool:
    """Rows of zeros and ones, all of one length. A few short rows may well list the labels 0 and 1."""
    if len(lists) < 3 or len(lists[0]) < 3 or len(set(map(len, lists))) > 1:
        return False
    return all(isinstance(cell, Real | np.bool_) and cell in (0, 1) for cell in chain.from_iterable(lists))


def _matrix_error(name: str) -> ValueError:
    return ValueError(
        f"{name} looks like a matrix of zeros and ones, but must have a list of labels for each "
        "document. From a dense one, write [np.flatnonzero(row) for row in np.asarray(matrix)]."
    )


def _as_rows(part: Any) -> sparse.csr_array:
    return sparse.csr_array(part.reshape(1, -1) if getattr(part, "ndim", 0) == 1 else part)


def _plain(label: object, name: str, number: int) -> Label:
    """The label in a form that a model file can hold."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, tuple):
        return tuple(_plain(part, name, number) for part in label)
    if not isinstance(label, str | int | float):
        raise ValueError(
            f"{name} has {label!r:.60} for document {number}, but a label is a string, a number or a tuple "
            "of those. Convert it with str."
        )
    return label


def _in_order(label: Label) -> tuple[int, object]:
    """A key that sorts numbers, then strings, then tuples."""
    if isinstance(label, tuple):
        return 2, tuple(map(_in_order, label))
    return isinstance(label, str), label


def _is_list(value: object) -> bool:
    is_iterable = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return is_iterable and not sparse.issparse(value)


def _is_blank(value: object) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value.strip())
