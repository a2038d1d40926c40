"""What a lexical item can mean: the pieces that forms fall into.

An *atom* is one symbol with its variables and lambdas, and a hole for each other argument; or it stands for
the names of one kind. A *meaning* is a few atoms that hang together, with two holes at most. Both a form and
a meaning are kept as a tuple of atoms from the top down, in which OPEN is a hole.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from fastgibbs.data.corpus import running_sum
from fastgibbs.meaning.parser.forms import HOLE, Term, free_variables, is_lambda, subterms
from fastgibbs.meaning.parser.names import kind_of

Atom = tuple[Term, tuple[int, ...]]  # with the free variables of each hole's filler
Atoms = tuple[int, ...]

OPEN = NONE = -1
NAME = "name("  # and a kind: the symbol of an atom of names
LARGEST_MEANING, MOST_ATOMS, MOST_MEANINGS = 4, 1000, 20_000

# The order in which a meaning takes its holes, and whether each argument is to the right; by the number of
# holes.
PATTERNS: list[list[tuple[tuple[int, ...], tuple[int, int]]]] = [
    [((), (0, 0))],
    [((0,), (side, 0)) for side in (0, 1)],
    [(order, (1, side)) for order in ((0, 1), (1, 0)) for side in (0, 1)],
]


def atoms_of(term: Term, kinds: Sequence[str]) -> Iterator[tuple[Atom, Term]]:
    """From the top down, each with the subterm that it heads."""
    if (kind := kind_of(term)) in kinds:
        yield ((NAME + str(kind),), ()), term
        return
    fillers: list[Term] = []

    def cut(argument: Term) -> Term:
        if is_lambda(argument[0]):
            return argument[0], cut(argument[1])
        if isinstance(argument[0], int) and len(argument) == 1:
            return argument
        fillers.append(argument)
        return HOLE

    yield ((term[0], *map(cut, term[1:])), tuple(map(free_variables, fillers))), term
    for filler in fillers:
        yield from atoms_of(filler, kinds)


@dataclass(frozen=True, eq=False)
class Meanings:
    """A *slot* is a hole of an atom. Slot 0 is for a whole form, and the atoms' follow in turn."""

    atoms: list[Atom]
    meanings: list[Atoms]  # each atom by itself, in turn, and then the larger ones
    types: NDArray[np.int64]  # (atoms + slots) an atom fits the slots of its own type

    @classmethod
    def learn(cls, forms: list[list[Atom]], n_words: list[int], kinds: list[str]) -> Self:
        """A larger meaning must recur, unless its sentence has fewer words than its form has atoms. Slots
        that have held the same atom have one type."""
        atoms = sorted(
            {atom for form in forms for atom in form} | {((NAME + kind,), ()) for kind in kinds}, key=repr
        )
        if len(atoms) > MOST_ATOMS:
            raise ValueError(
                f"The forms have {len(atoms):,} distinct symbols that are not names, past the limit of "
                f"{MOST_ATOMS:,}. Pass their constants in names."
            )
        bare, counts, pairs = cls(atoms, [], np.zeros(0, np.int64)), Counter[Atoms](), set[tuple[int, int]]()
        for form, n in zip(forms, n_words, strict=True):
            numbers = tuple(map(bare.places.__getitem__, form))
            pairs |= set(zip(bare.tree(numbers)[1], numbers, strict=True))
            for meaning in {
                own for _, own, _ in bare.pieces(numbers) if sum(atom != OPEN for atom in own) > 1
            }:
                counts[meaning] += 2 if n < len(form) or sum(atom != OPEN for atom in meaning) == 2 else 1
        are_names = [bare.is_name(number) for number in range(len(atoms))]
        slots, fillers = np.array(sorted(pairs)).T
        edges = [(len(atoms) + slot, atom) for slot, atom in zip(slots, fillers, strict=True)]
        if any(are_names):  # names that the forms lack go wherever the others do
            edges += [(are_names.index(True), atom) for atom in np.flatnonzero(are_names)]
        graph = coo_array(
            (np.ones(len(edges)), np.array(edges).T), (len(atoms) + int(bare.slot_starts[-1]),) * 2
        )
        larger = [
            own
            for own, n in sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MOST_MEANINGS]
            if n > 1
        ]
        singles = [(number, *[OPEN] * len(atom[1])) for number, atom in enumerate(atoms)]
        return cls(
            atoms, singles + sorted(larger), connected_components(graph, directed=False)[1].astype(np.int64)
        )

    @cached_property
    def places(self) -> dict[Atom, int]:
        return {atom: number for number, atom in enumerate(self.atoms)}

    @cached_property
    def slot_starts(self) -> list[int]:
        return list(map(int, 1 + running_sum(np.array([len(holes) for _, holes in self.atoms], np.int64))))

    @cached_property
    def fits(self) -> NDArray[np.bool_]:
        """Slots x atoms."""
        return np.asarray(self.types[len(self.atoms) :, None] == self.types[: len(self.atoms)])

    def is_name(self, atom: int) -> bool:
        return str(self.atoms[atom][0][0]).startswith(NAME)

    def tree(self, atoms: Atoms) -> tuple[list[list[int]], list[int]]:
        """Each node's children, and the slot that it fills."""
        children, slots, waiting = [list[int]() for _ in atoms], [], [(NONE, 0)]
        for node, atom in enumerate(atoms):
            parent, slot = waiting.pop()
            slots.append(slot)
            children[parent] += [node] * (parent != NONE)
            waiting += (
                [(node, own) for own in range(self.slot_starts[atom], self.slot_starts[atom + 1])][::-1]
                if atom != OPEN
                else []
            )
        if waiting:
            raise ValueError("one of its forms lacks an argument.")
        return children, slots

    def pieces(self, atoms: Atoms) -> Iterator[tuple[int, Atoms, tuple[int, ...]]]:
        """Each meaning within a form, but for its names: its top node, its atoms, and the nodes that fill its
        holes."""
        children, tops = self.tree(atoms)[0], dict[int, list[tuple[Atoms, tuple[int, ...]]]]()
        for node in reversed(range(len(atoms))):
            options = product(*([((OPEN,), (child,)), *tops[child]] for child in children[node]))
            joined = (
                (
                    (atoms[node], *(atom for own, _ in parts for atom in own)),
                    tuple(hole for _, own in parts for hole in own),
                )
                for parts in options
            )
            tops[node] = [
                (own, holes)
                for own, holes in joined
                if len(holes) <= 2
                and len(own) - len(holes) <= LARGEST_MEANING
                and not self.is_name(atoms[node])
            ]
            yield from ((node, own, holes) for own, holes in tops[node])

    @cached_property
    def items(self) -> NDArray[np.int32]:
        """As _kernels/categories.pyx reads them, with a last column for whether the second hole comes
        first."""
        rows = []
        for number, meaning in enumerate(self.meanings):
            slots = [slot for slot, atom in zip(self.tree(meaning)[1], meaning, strict=True) if atom == OPEN]
            for order, sides in PATTERNS[len(slots)] if not self.is_name(meaning[0]) else ():
                rows.append(
                    [
                        number,
                        meaning[0],
                        *[*(slots[own] for own in order), NONE, NONE][:2],
                        *(sides if slots else (2**20, 0)),
                        order == (1, 0),
                    ]
                )
        return np.array(rows, np.int32).reshape(-1, 7)

    @cached_property
    def items_by_meaning(self) -> dict[Atoms, list[int]]:
        table: dict[Atoms, list[int]] = {}
        for number, meaning in enumerate(self.items[:, 0].tolist()):
            table.setdefault(self.meanings[meaning], []).append(number)
        return table

    @cached_property
    def symbols(self) -> list[str]:
        return sorted({str(atom[0][0]) for atom in self.atoms})

    @cached_property
    def contents(self) -> "csr_array[np.float64]":
        """Meanings x (atoms + symbols): what each has. Words have their weights for those, so meanings share
        them."""
        symbols = [len(self.atoms) + self.symbols.index(str(atom[0][0])) for atom in self.atoms]
        cells = [
            (row, column)
            for row, own in enumerate(self.meanings)
            for atom in own
            if atom != OPEN
            for column in (atom, symbols[atom])
        ]
        return _table(cells, (len(self.meanings), len(self.atoms) + len(self.symbols)))

    @cached_property
    def inner_transitions(self) -> "csr_array[np.float64]":
        """Meanings x (slots x atoms): those within each."""
        cells = [
            (row, slot * len(self.atoms) + atom)
            for row, own in enumerate(self.meanings)
            for slot, atom in zip(self.tree(own)[1][1:], own[1:], strict=True)
            if atom != OPEN
        ]
        return _table(cells, (len(self.meanings), self.fits.size))

    def check(self) -> None:
        """Of one from a model file."""
        for term, holes in self.atoms:
            if not len(holes) == sum(own == HOLE for own in subterms(term)) <= 2:
                raise ValueError("one of its atoms has the wrong holes.")
        singles = [(number, *[OPEN] * len(atom[1])) for number, atom in enumerate(self.atoms)]
        is_sound = self.meanings[: len(singles)] == singles and self.types.shape == (
            len(singles) + self.slot_starts[-1],
        )
        if not is_sound or not all(
            own
            and own[0] != OPEN
            and own.count(OPEN) <= 2
            and min(own) >= OPEN
            and max(own) < len(singles)
            and self.tree(own)
            for own in self.meanings
        ):
            raise ValueError("its meanings do not fit its atoms.")


def _table(cells: list[Any], shape: tuple[int, int]) -> "csr_array[np.float64]":
    rows, columns = np.array(cells, np.intp).reshape(-1, 2).T
    return csr_array((np.ones(len(cells)), (rows, columns)), shape)
