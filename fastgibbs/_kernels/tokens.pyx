"""Counting, sorting and splitting the tokens of a corpus."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from .stream cimport fg_mix, fg_uniform

ctypedef fused position:
    int32_t
    int64_t


def count_words(const int32_t[::1] words, int64_t[::1] counts):
    """Adds each token to its word's count. Unlike np.bincount, it makes no 64-bit copy of `words`."""
    cdef Py_ssize_t token
    with nogil:
        for token in range(words.shape[0]):
            counts[words[token]] += 1


def expand(const int32_t[::1] words, const int32_t[::1] counts, int32_t[::1] out):
    """Writes each word as often as its count. Unlike np.repeat, it makes no 64-bit copy of `counts`."""
    cdef Py_ssize_t entry, token = 0
    cdef int32_t _
    with nogil:
        for entry in range(words.shape[0]):
            for _ in range(counts[entry]):
                out[token] = words[entry]
                token += 1


def number(items, int32_t[::1] ids):
    """Numbers the items in the order that they first occur, and returns the distinct ones."""
    cdef dict places = {}
    cdef Py_ssize_t n = 0
    for item in items:
        if n == ids.shape[0]:
            break
        place = places.get(item)
        if place is None:
            place = places[item] = len(places)
        ids[n] = place
        n += 1
    if n < ids.shape[0]:
        raise ValueError("A sequence has fewer tokens than its length says.")
    return list(places)


def relabel(const int32_t[::1] words, const int32_t[::1] labels, int32_t[::1] out):
    """Writes each word's label. Unlike np.take, it makes no 64-bit copy of `words`, which may be `out`."""
    cdef Py_ssize_t token
    with nogil:
        for token in range(words.shape[0]):
            out[token] = labels[words[token]]


def copy_runs(
    const int32_t[::1] words, const int64_t[::1] starts, const int64_t[::1] offsets, int32_t[::1] out
):
    """Fills item i of `out` with the words from starts[i] on."""
    cdef Py_ssize_t item, token
    with nogil:
        for item in range(starts.shape[0]):
            for token in range(offsets[item], offsets[item + 1]):
                out[token] = words[starts[item] + token - offsets[item]]


def deal(const int64_t[::1] sizes, int64_t[::1] loads, int32_t[::1] groups):
    """Gives each item in turn to the lightest group so far, and writes that group's number."""
    cdef Py_ssize_t item, group, lightest
    with nogil:
        for item in range(sizes.shape[0]):
            lightest = 0
            for group in range(1, loads.shape[0]):
                if loads[group] < loads[lightest]:
                    lightest = group
            loads[lightest] += sizes[item]
            groups[item] = lightest


def sort_by_word(
    const int32_t[::1] words,  # (tokens)
    const int64_t[::1] offsets,  # (documents + 1)
    const int32_t[::1] doc_order,  # (documents) new number to old
    const int32_t[::1] word_ranks,  # (words) old number to new
    Py_ssize_t first,
    Py_ssize_t last,
    int64_t[::1] ends,  # (words) zero on entry; written: where each word's tokens end
    int32_t[::1] docs,  # (the documents' tokens), written: new number of the token's document
    position[::1] positions,  # (the documents' tokens), written: the token's index in `words`
):
    """Sorts the tokens of the documents from `first` up to `last` by word, then by document."""
    cdef Py_ssize_t doc, word
    cdef int64_t token, count, start = 0
    with nogil:
        for doc in range(first, last):
            for token in range(offsets[doc_order[doc]], offsets[doc_order[doc] + 1]):
                ends[word_ranks[words[token]]] += 1
        for word in range(ends.shape[0]):
            count = ends[word]
            ends[word] = start
            start += count
        for doc in range(first, last):
            for token in range(offsets[doc_order[doc]], offsets[doc_order[doc] + 1]):
                word = word_ranks[words[token]]
                docs[ends[word]] = doc
                positions[ends[word]] = token
                ends[word] += 1


def hold_out_half(
    const int64_t[::1] offsets,  # (documents + 1)
    const int32_t[::1] words,  # (entries) ascending within a document
    const int32_t[::1] counts,  # (entries)
    int32_t[::1] held_out,  # (entries), written
):
    """Chooses half of each document's tokens, rounded up, by a stream keyed with its content.

    Taking each token with probability wanted / left makes every such half equally likely,
    as a shuffle would, without listing the tokens.
    """
    cdef Py_ssize_t doc
    cdef int64_t entry, left, wanted
    cdef int32_t taken, _
    cdef uint64_t stream
    with nogil:
        for doc in range(offsets.shape[0] - 1):
            left = stream = 0
            for entry in range(offsets[doc], offsets[doc + 1]):
                left += counts[entry]
                stream = fg_mix(stream + (<uint64_t>words[entry] << 32) + <uint64_t>counts[entry])
            wanted = (left + 1) // 2
            for entry in range(offsets[doc], offsets[doc + 1]):
                taken = 0
                for _ in range(counts[entry]):
                    taken += fg_uniform(&stream) * left < wanted - taken
                    left -= 1
                held_out[entry] = taken
                wanted -= taken
