"""How often a topic's top words keep company in a reference corpus."""

from collections.abc import Iterable, Mapping, Set
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._checks import check_choice, check_integer, is_auto, is_integer, warn
from fastgibbs._kernels import windows
from fastgibbs._system.memory import check_memory
from fastgibbs.data.corpus import UNSEEN, Corpus, item_runs, running_sum
from fastgibbs.data.documents import distinct_tokens, frame_names, read_documents, read_prepared
from fastgibbs.data.prepared import PreparedCorpus
from fastgibbs.data.sequences import Sequences

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Documents = csr_array | Corpus

AUTO_WINDOWS = {"npmi": 10, "c_v": 110, "umass": None}  # by measure

# Added to each joint probability, as by Röder et al. (2015) and gensim, so that its log is finite.
EPSILON = 1e-12


def score_word_lists(lists: object, X: Any, measure: str, window: object) -> Floats:
    topics, is_prepared = _read_topics(lists), isinstance(X, PreparedCorpus)
    documents: Any = read_prepared(X, fractions=True) if is_prepared else read_documents(X, 1, fractions=True)
    words = list(dict.fromkeys(chain.from_iterable(topics)))
    known = X.words if is_prepared else frame_names(X)
    if not isinstance(words[0], str):
        if not isinstance(documents, csr_array):
            raise ValueError(
                "X holds tokens, but the topics' words are numbers. Pass counts, or name the words."
            )
        if not 0 <= min(words) <= max(words) < documents.shape[1]:
            raise ValueError(
                f"The topics name columns from {min(words)} to {max(words)}, but X has {documents.shape[1]}."
            )
        return score_topics(topics, documents, measure, window, None)

    if isinstance(documents, csr_array) and not known:
        raise ValueError("The topics' words are strings, but X's columns have no names. Pass their numbers.")
    names = list(dict.fromkeys([*(known or []), *words]))
    index = dict(zip(names, count()))
    if isinstance(documents, list):
        offsets = running_sum(np.fromiter(map(len, documents), np.int64, len(documents)))
        if not windows.look_up(documents, index, numbers := np.empty(offsets[-1], np.int32)):
            distinct_tokens(documents)  # which names the token that is no string
        documents = Corpus(numbers, offsets, len(names))
    elif isinstance(documents, Sequences):
        documents = Corpus(documents.ids, documents.offsets, len(names))
    numbered = [[index[word] for word in topic] for topic in topics]
    return score_topics(numbered, documents, measure, window, names)


def score_topics(
    topics: list[list[int]], documents: Documents, measure: str, window: object, names: list[str] | None
) -> Floats:
    """The topics' words are the documents' numbers; one past a matrix's last column is simply absent."""
    check_choice("measure", measure, AUTO_WINDOWS)
    width = AUTO_WINDOWS[measure] if is_auto(window) and isinstance(documents, Corpus) else None
    if not is_auto(window) and window is not None:
        width = check_integer("window", window, 2, alternative="'auto' or None")
    if is_integer(window) and not isinstance(documents, Corpus):
        raise ValueError(
            "A matrix has no word order, so it has no window. Pass lists of tokens, or no window."
        )
    words = np.unique(np.concatenate(topics))
    ranks = [np.searchsorted(words, topic).tolist() for topic in topics]
    n_pairs = sum(len(topic) ** 2 for topic in topics) // 2
    check_memory(
        100.0 * n_pairs, f"Coherence over {n_pairs:,} pairs of words", "Score fewer words of each topic."
    )
    pairs = [np.take(topic, np.triu_indices(len(topic), 1)) for topic in ranks]
    counts, in_pairs, n_windows = _count_windows(documents, words, np.hstack(pairs), width, measure == "c_v")
    shared = np.split(in_pairs, np.cumsum([some.shape[1] for some in pairs[:-1]], dtype=np.intp))

    if (absent := words[counts == 0]).size:
        example = names[absent[0]] if names else int(absent[0])
        if len(absent) == len(words):
            raise ValueError(
                f"X has none of the topics' words, such as {example!r}. Tokenise it as theirs was."
            )
        warn(
            f"X lacks {len(absent):,} of the topics' words, such as {example!r}. "
            "Each counts as seen once, alone."
        )
    chances = np.maximum(counts, 1) / n_windows

    def coherence(words: list[int], shared: Ints) -> float:
        earlier, later = np.take(words, np.triu_indices(len(words), 1))
        joint = shared / n_windows + EPSILON
        if measure == "umass":
            return float(np.log(joint / chances[earlier]).mean())
        npmi = np.log(joint / (chances[earlier] * chances[later])) / -np.log(joint)
        if measure == "c_v":
            return _c_v(npmi, chances[words])
        return float(np.where(joint > 1, 0, npmi).mean())  # words in every window say nothing of each other

    return np.array(list(map(coherence, ranks, shared)))


def _c_v(npmi: Floats, chances: Floats) -> float:
    """Each word has a vector of its NPMI with every word of the topic, itself too. The score is the mean
    cosine of those vectors with their sum. `npmi` has the pairs of different words."""
    vectors = np.zeros((len(chances), len(chances)))
    vectors[np.triu_indices(len(chances), 1)] = npmi
    vectors += vectors.T + np.diag(np.log((chances + EPSILON) / chances**2) / -np.log(chances + EPSILON))
    total = vectors.sum(axis=0)
    return float(
        ((vectors * total).sum(axis=1) / (np.linalg.norm(vectors, axis=1) * np.linalg.norm(total))).mean()
    )


def _read_topics(topics: object) -> list[list[Any]]:
    def in_order(items: object) -> list[Any]:
        return [] if isinstance(items, str | Mapping | Set) or not isinstance(items, Iterable) else [*items]

    lists = list(map(in_order, in_order(topics)))
    words = list(chain.from_iterable(lists))
    is_one_kind = all(isinstance(word, str) for word in words) or all(map(is_integer, words))
    if not lists or not is_one_kind or any(len(set(topic)) < max(len(topic), 2) for topic in lists):
        raise ValueError(
            "Each topic needs a list of two or more different words, all strings or all column numbers, as "
            f"top_words gives; got {topics!r:.120}."
        )
    return lists


def _count_windows(
    documents: Documents, words: Ints, pairs: Ints, width: int | None, forgets: bool
) -> tuple[Ints, Ints, int]:
    """The windows that hold each of the words, those that hold each pair of places among them, and all.

    A window that `forgets` loses a word as soon as any of its tokens leaves, though another may be inside.
    That is how gensim counts, whose c_v is the one that papers report.
    """
    owners, order = pairs.ravel(), np.argsort(pairs.ravel(), kind="stable")
    word_starts = running_sum(np.bincount(owners, minlength=len(words)))
    by_word = (
        word_starts,
        pairs[::-1].ravel()[order].astype(np.int32),
        (order % pairs.shape[1]).astype(np.int64),
    )
    # The last entry serves every later word, and the unseen ones.
    places = np.full(int(words[-1]) + 2, UNSEEN, np.int32)
    places[words] = np.arange(len(words))
    counts, shared, n_windows = np.zeros(len(words), np.int64), np.zeros(pairs.shape[1], np.int64), 0
    for first, last in item_runs(documents.offsets if isinstance(documents, Corpus) else documents.indptr):
        offsets: Ints
        if isinstance(documents, Corpus):
            offsets, tokens = (part := documents.part(first, last)).offsets, part.words
        else:
            offsets = (rows := documents[first:last]).indptr
            tokens = np.where(rows.data > 0, rows.indices, UNSEEN)
        own = offsets.astype(np.int64), places[np.minimum(tokens, len(places) - 1)], width or 2**62, forgets
        n_windows += windows.count(*own, *by_word, counts, shared)
    return counts, shared, n_windows
