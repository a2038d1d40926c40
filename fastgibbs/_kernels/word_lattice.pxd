"""The forward pass over all ways to cut some letters into words, under counts that stand still.

A cell is a word, by where it ends and its length. Its weight is that of all ways up to its end, or of the
best. Each place has its own scale, so that no length underflows.
"""

from libc.math cimport INFINITY, log, pow
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from .lexicon cimport FIRST_LETTER, UNKNOWN, Lexicon, alone, backoff, chance, longer, pair_tokens


cdef struct Place:
    double scale  # its cells were multiplied by this
    double onward  # its cells' weights times their backoffs
    int32_t n_cells  # the longest word that ends here
    int32_t depth  # longer words are unknown


cdef struct Cell:
    double weight
    int32_t word


cdef struct Lattice:
    const Lexicon* lexicon
    const int32_t* text
    const double* heated_letters  # the lexicon's, to the power
    double power  # 1 / temperature
    bint maximizes
    Place* places  # (letters + 1)
    Cell* cells  # (letters + 1, longest)
    double* choices  # (longest)


cdef inline double heated(const Lattice* lattice, double x) noexcept nogil:
    """A double's bits are nearly its logarithm: within a tenth, which serves for a hot start."""
    cdef int64_t bits, one = 0x3ff0000000000000
    if lattice.power >= 1:
        return x if lattice.power == 1 else pow(x, lattice.power)
    memcpy(&bits, &x, sizeof(x))
    bits = one + <int64_t>((bits - one) * lattice.power)
    memcpy(&x, &bits, sizeof(x))
    return x


cdef inline double combine(const Lattice* lattice, double a, double b) noexcept nogil:
    return max(a, b) if lattice.maximizes else a + b


cdef inline Cell* cells_at(const Lattice* lattice, int64_t place) noexcept nogil:
    return lattice.cells + place * lattice.lexicon.longest


cdef inline double arriving(const Lattice* lattice, int64_t start, int32_t word) noexcept nogil:
    """The weight of a known word from there, in that place's scale."""
    cdef const Lexicon* lexicon = lattice.lexicon
    cdef const Cell* cells = cells_at(lattice, start)
    cdef double single = alone(lexicon, word), weight = lattice.places[start].onward * heated(lattice, single)
    cdef double tokens, least, share
    cdef int32_t n
    for n in range(lattice.places[start].depth if lexicon.order == 2 else 0):
        tokens = pair_tokens(lexicon, cells[n].word, word)
        if tokens:
            share = 1 / (lexicon.nodes[cells[n].word].followed + lexicon.pair_concentration)
            least = lexicon.pair_concentration * single * share
            if lattice.maximizes:
                weight = max(weight, cells[n].weight * (least + tokens * share))
            elif lattice.power == 1:
                weight += cells[n].weight * tokens * share
            else:
                weight += cells[n].weight * (heated(lattice, least + tokens * share) - heated(lattice, least))
    return weight


cdef inline bint forward(
    Lattice* lattice, int32_t before, int64_t n_letters, int64_t first_cut, int64_t last_cut
) noexcept nogil:
    """Words may end at the last letter, and at places from `first_cut` to `last_cut`. False if the weights
    leave the range of a double, as a low temperature can make them."""
    cdef const Lexicon* lexicon = lattice.lexicon
    cdef Place* places = lattice.places
    cdef Cell* cells
    cdef double unit = heated(
        lattice, lexicon.concentration * lexicon.unit / (lexicon.n_served + lexicon.concentration)
    )
    cdef double unknown_backoff = heated(lattice, backoff(lexicon, UNKNOWN))
    cdef double spelling, scales, total, onward, weight, scale
    cdef int64_t end, start
    cdef int32_t n, n_cells, node, depth
    places[0] = Place(1, heated(lattice, backoff(lexicon, before)), 1, 1)
    lattice.cells[0] = Cell(1, before)
    for end in range(1, n_letters + 1):
        if end < n_letters and not first_cut <= end <= last_cut:
            places[end] = Place(1, 0, 0, 0)
            continue
        cells, n_cells = cells_at(lattice, end), <int32_t>min(end, lexicon.longest)
        node, spelling, scales = FIRST_LETTER + lattice.text[end - 1], unit, 1
        total = onward = n = depth = 0
        while node != UNKNOWN:
            start = end - 1 - n
            spelling *= lattice.heated_letters[lattice.text[start]]
            if lexicon.nodes[node].served or lexicon.nodes[node].followed:
                weight, depth = scales * arriving(lattice, start, node), n + 1
                cells[n] = Cell(weight, node)
                scale = heated(lattice, backoff(lexicon, node)) if lexicon.order == 2 else unknown_backoff
            else:
                weight, scale = scales * spelling * places[start].onward, unknown_backoff
                cells[n] = Cell(weight, UNKNOWN)
            total, onward = combine(lattice, total, weight), combine(lattice, onward, weight * scale)
            scales *= places[start].scale
            n += 1
            node = longer(lexicon, node, lattice.text[start - 1]) if n < n_cells else UNKNOWN
        spelling, weight = spelling * scales, 0
        for n in range(n, n_cells):
            start = end - 1 - n
            spelling *= lattice.heated_letters[lattice.text[start]]
            cells[n] = Cell(spelling * places[start].onward, UNKNOWN)
            weight = combine(lattice, weight, cells[n].weight)
            spelling *= places[start].scale
        total, onward = combine(lattice, total, weight), combine(lattice, onward, weight * unknown_backoff)
        if not 1e-300 < total < INFINITY:
            return False
        scale = 1 / total
        for n in range(n_cells):
            cells[n].weight *= scale
        places[end] = Place(scale, onward * scale, n_cells, depth)
    return True


cdef inline double weigh_choices(const Lattice* lattice, int64_t place, int32_t following) noexcept nogil:
    """Writes the weight of each word that ends there, given the one that follows, and returns their sum."""
    cdef const Lexicon* lexicon = lattice.lexicon
    cdef const Cell* cells = cells_at(lattice, place)
    cdef bint is_known = following != UNKNOWN  # or else its own probability is the same for all choices
    cdef double usual = heated(
        lattice, chance(lexicon, UNKNOWN, following) if is_known else backoff(lexicon, UNKNOWN)
    )
    cdef double total = 0, factor
    cdef int32_t n, word
    for n in range(lattice.places[place].n_cells):
        word, factor = cells[n].word, usual
        if word != UNKNOWN and lexicon.order == 2:
            factor = heated(lattice, chance(lexicon, word, following) if is_known else backoff(lexicon, word))
        lattice.choices[n] = cells[n].weight * factor
        total += lattice.choices[n]
    return total


cdef inline double log_scales(const Lattice* lattice, int64_t n_letters) noexcept nogil:
    cdef double total = 0
    cdef int64_t place
    for place in range(1, n_letters + 1):
        total += log(lattice.places[place].scale)
    return total
