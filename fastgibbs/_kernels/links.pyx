"""Finding, growing and printing word links. A link is its source position * 2^16 + its target position."""

from libc.stdint cimport int64_t, uint8_t, uint32_t

cdef enum:
    _FORWARD = 1
    _REVERSE = 2

FORWARD, REVERSE = _FORWARD, _REVERSE


def above(
    const float[::1] cells,  # sources x targets for each pair in turn
    const int64_t[::1] n_sources,  # (pairs)
    const int64_t[::1] n_targets,  # (pairs)
    double threshold,
    uint32_t[::1] links,  # written, with room for one more than there are
    int64_t[::1] sizes,  # (pairs), written
):
    """The cells above the threshold. Returns how many."""
    cdef Py_ssize_t pair, i, j, cell = 0, start, end = 0
    with nogil:
        for pair in range(sizes.shape[0]):
            start = end
            for i in range(n_sources[pair]):
                for j in range(n_targets[pair]):
                    links[end] = i << 16 | j
                    end += cells[cell] > threshold
                    cell += 1
            sizes[pair] = end - start
    return end


cdef struct Growth:
    const uint32_t* links
    uint8_t* chosen
    Py_ssize_t n_links
    uint8_t* source_is_linked
    uint8_t* target_is_linked


cdef inline void mark(Growth* growth, Py_ssize_t n, uint8_t is_linked) noexcept nogil:
    growth.source_is_linked[growth.links[n] >> 16] = is_linked
    growth.target_is_linked[growth.links[n] & 0xffff] = is_linked


cdef inline void choose(Growth* growth, Py_ssize_t n) noexcept nogil:
    growth.chosen[n] = True
    mark(growth, n, True)


cdef inline int free_words(const Growth* growth, Py_ssize_t n) noexcept nogil:
    cdef uint32_t link = growth.links[n]
    return 2 - growth.source_is_linked[link >> 16] - growth.target_is_linked[link & 0xffff]


cdef bint touches_chosen(const Growth* growth, Py_ssize_t n) noexcept nogil:
    cdef int64_t i = growth.links[n] >> 16, j = growth.links[n] & 0xffff, row, lowest
    cdef Py_ssize_t low, high, middle
    for row in range(max(i - 1, 0), i + 2):
        lowest, low, high = (row << 16) + max(j - 1, 0), 0, growth.n_links
        while low < high:
            middle = (low + high) // 2
            if growth.links[middle] < lowest:
                low = middle + 1
            else:
                high = middle
        while low < growth.n_links and growth.links[low] <= (row << 16) + min(j + 1, 0xffff):
            if growth.chosen[low]:
                return True
            low += 1
    return False


def grow(
    const uint32_t[::1] links,  # each pair's union, sorted
    const int64_t[::1] offsets,  # (pairs + 1)
    const uint8_t[::1] origins,  # (links) FORWARD, REVERSE or both
    int final_free_words,  # what the final step asks of a link; 3 leaves that step out
    uint8_t[:, ::1] is_linked,  # (2, 2^16), zero on entry and on return
    uint8_t[::1] chosen,  # (links), zero on entry; written
):
    cdef Py_ssize_t pair, n, start
    cdef Growth growth
    cdef bint has_grown
    cdef int origin
    with nogil:
        for pair in range(offsets.shape[0] - 1):
            start = offsets[pair]
            if start == offsets[pair + 1]:
                continue
            growth = Growth(
                &links[start], &chosen[start], offsets[pair + 1] - start, &is_linked[0, 0], &is_linked[1, 0]
            )
            for n in range(growth.n_links):
                if origins[start + n] == _FORWARD | _REVERSE:
                    choose(&growth, n)
            has_grown = True
            while has_grown:
                has_grown = False
                for n in range(growth.n_links):
                    if free_words(&growth, n) and touches_chosen(&growth, n):
                        choose(&growth, n)
                        has_grown = True
            for origin in range(_FORWARD, _REVERSE + 1):
                for n in range(growth.n_links):
                    if origins[start + n] & origin and free_words(&growth, n) >= final_free_words:
                        choose(&growth, n)
            for n in range(growth.n_links):
                mark(&growth, n, False)


cdef inline Py_ssize_t put_number(uint8_t* text, Py_ssize_t at, uint32_t number) noexcept nogil:
    cdef Py_ssize_t end = at + 1 + (number > 9) + (number > 99) + (number > 999) + (number > 9999), digit
    for digit in range(end - 1, at - 1, -1):
        text[digit] = c"0" + number % 10
        number //= 10
    return end


def print_lines(const uint32_t[::1] links, const int64_t[::1] offsets, uint8_t[::1] text):
    """Writes a line of i-j for each pair, in at most 12 bytes a link and 1 a pair. Returns its length."""
    cdef Py_ssize_t pair, n, at = 0
    with nogil:
        for pair in range(offsets.shape[0] - 1):
            for n in range(offsets[pair], offsets[pair + 1]):
                at = put_number(&text[0], at, links[n] >> 16)
                text[at] = c"-"
                at = put_number(&text[0], at + 1, links[n] & 0xffff)
                text[at] = c" "
                at += n + 1 < offsets[pair + 1]
            text[at] = c"\n"
            at += 1
    return at
