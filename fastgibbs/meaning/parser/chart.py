"""One sentence under some weights: its derivations, those of one form, and the gradient between them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgibbs._inference.dirichlet import Floats
from fastgibbs._kernels.categories import Derivations
from fastgibbs.meaning.parser.forms import Term, filled, in_pairs, write_form
from fastgibbs.meaning.parser.meanings import NAME, NONE, OPEN, Atoms, Meanings, atoms_of
from fastgibbs.meaning.parser.names import Names, Words, kind_of

# A sentence's form: its atoms from the top down, in which its k-th distinct name is the number of atoms + k.
Form = tuple[int, ...]

FIRST_LETTERS, LARGEST_LOG = 4, 60.0


def features_of(words: Words) -> list[tuple[str, ...]]:
    """Of each token: its word, its first letters, and the word with the one before it and with the one
    after."""
    padded = ("", *words, "")
    return [
        (f"={word}", f"^{word[:FIRST_LETTERS]}", f"<{before} {word}", f">{word} {after}")
        for before, word, after in zip(padded, words, padded[2:], strict=False)
    ]


class Weights(NamedTuple):
    """Views of one flat array."""

    # (features + 1, 2, atoms + symbols) for a word in an item's phrase, and anywhere in the sentence
    of_words: Floats
    of_items: Floats
    of_transitions: Floats  # (slots, atoms)
    # for a word spelt like a symbol, in both places; for a sure name and a guess; and for any atom
    others: Floats


@dataclass(frozen=True, eq=False)
class Language:
    """All that a parser knows, but for its weights."""

    has_prefix_brackets: bool
    chained: list[str]
    meanings: Meanings
    names: Names
    features: list[str]
    common_words: list[str]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {feature: row for row, feature in enumerate(self.features)}

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        return [
            (len(self.features) + 1, 2, self.meanings.contents.shape[1]),
            (len(self.meanings.items),),
            self.meanings.fits.shape,
            (5,),
        ]

    @cached_property
    def bounds(self) -> list[int]:
        return np.cumsum([0, *map(np.prod, self.shapes)]).tolist()  # type: ignore[no-any-return]

    def views(self, flat: Floats) -> Weights:
        return Weights(
            *(
                flat[start:end].reshape(shape)
                for (start, end), shape in zip(pairwise(self.bounds), self.shapes, strict=True)
            )
        )

    def write(self, term: Term) -> str:
        return write_form(term, self.has_prefix_brackets, self.chained)

    def term_of(self, atoms: Atoms, names: list[Term], holes: Iterator[Term]) -> Term:
        def terms(numbers: Iterator[int]) -> Iterator[Term]:
            for number in numbers:
                n = len(self.meanings.atoms)
                yield (
                    next(holes)
                    if number == OPEN
                    else names[number - n]
                    if number >= n
                    else filled(self.meanings.atoms[number][0], terms(numbers))
                )

        return next(terms(iter(atoms)))


class Sentence:
    """Its *candidates* are the names that it may have. They follow the language's own items."""

    def __init__(self, language: Language, words: Words) -> None:
        self.language, self.words, meanings = language, words, language.meanings
        self.rows = np.array(
            [
                [language.rows.get(own, len(language.features)) for own in token]
                for token in features_of(words)
            ],
            np.intp,
        ).reshape(-1, 4)
        beginnings = [
            symbol.lower()[:FIRST_LETTERS].partition(":")[0].partition("_")[0] for symbol in meanings.symbols
        ]
        self.are_alike = np.array(
            [
                [0] * len(meanings.atoms) + [own == word[:FIRST_LETTERS] for own in beginnings]
                for word in words
            ],
            np.float64,
        )
        found = language.names.candidates(words, language.common_words)
        # A guessed name takes in the unseen words beside it.
        spans = {own[:2] for own in found}
        unseen = set(np.flatnonzero(self.rows[:, 0] == len(language.features)))
        found = [
            (start, end, term, is_sure)
            for start, end, term, is_sure in found
            if is_sure
            or not (
                (start - 1 in unseen and (start - 1, end) in spans)
                or (end in unseen and (start, end + 1) in spans)
            )
        ]
        self.names = list(dict.fromkeys(term for _, _, term, _ in found))
        self.name_atoms = [meanings.places[(NAME + str(kind_of(term)),), ()] for term in self.names]
        self.candidates = [self.names.index(term) for _, _, term, _ in found]
        self.are_guesses = np.array([not is_sure for *_, is_sure in found], np.intp)
        rows = [
            [self.name_atoms[own]] * 2 + [NONE, NONE, start, end, 0]
            for own, (start, end, _, _) in zip(self.candidates, found, strict=True)
        ]
        self._own_items = np.array(rows, np.int32).reshape(-1, 7)

    @property
    def items(self) -> NDArray[np.int32]:
        return np.vstack([self.language.meanings.items, self._own_items])

    def form_of(self, term: Term) -> Form | None:
        """None if the term has a symbol or a name that the sentence cannot give."""
        meanings, numbers = self.language.meanings, list[int]()
        for atom, own in atoms_of(in_pairs(term, self.language.chained), self.language.names.kinds):
            if (number := meanings.places.get(atom)) is None or (
                meanings.is_name(number) and own not in self.names
            ):
                return None
            numbers.append(
                len(meanings.atoms) + self.names.index(own) if meanings.is_name(number) else number
            )
        return tuple(numbers)

    def text_of(self, form: Form) -> str:
        return self.language.write(self.language.term_of(form, self.names, iter(())))

    def restricted(self, form: Form) -> "Restriction":
        """The items of one form, in which each node is a symbol, and node k alone fills slot k."""
        meanings, n = self.language.meanings, len(self.language.meanings.atoms)
        atoms = tuple(self.name_atoms[own - n] if own >= n else own for own in form)
        rows: list[tuple[int, ...]] = [
            (len(meanings.items) + number, node, NONE, NONE)
            for node, own in enumerate(form)
            for number, name in enumerate(self.candidates)
            if name == own - n
        ]
        for node, meaning, holes in meanings.pieces(atoms):
            for number in meanings.items_by_meaning.get(meaning, ()):
                rows.append(
                    (number, node, *(*holes[:: -1 if meanings.items[number, 6] else 1], NONE, NONE)[:2])
                )
        table = np.array(sorted(rows, key=lambda row: row[1]), np.int32).reshape(-1, 4)
        items = self.items[table[:, 0], :6].copy()
        items[:, 1:4] = table[:, 1:]
        return Restriction(items, table[:, 0], np.array(meanings.tree(atoms)[1]), np.array(atoms))


class Restriction(NamedTuple):
    items: NDArray[np.int32]
    numbers: NDArray[np.int32]  # of those among the sentence's
    slots: NDArray[np.int64]  # (nodes)
    atoms: NDArray[np.int64]


class Chart:
    def __init__(self, sentence: Sentence, weights: Weights) -> None:
        self.sentence, meanings, self._items = sentence, sentence.language.meanings, sentence.items
        by_word = (
            weights.of_words[sentence.rows].sum(axis=1)
            + weights.others[:2, None] * sentence.are_alike[:, None]
        )
        logs = (meanings.contents @ by_word[:, 0].T).T
        self._words = np.exp(np.ascontiguousarray(logs - logs.max(axis=1, keepdims=True)).clip(-LARGEST_LOG))
        by_meaning = (
            meanings.contents @ (by_word[:, 1].sum(axis=0) + weights.others[4] / 2)
            + meanings.inner_transitions @ weights.of_transitions.ravel()
        )
        logs = by_meaning[self._items[:, 0]] + np.append(
            weights.of_items, weights.others[2 + sentence.are_guesses]
        )
        self._weights = np.exp(logs.clip(-LARGEST_LOG, LARGEST_LOG))
        self._transitions = np.exp(weights.of_transitions.clip(-LARGEST_LOG, LARGEST_LOG)) * meanings.fits
        self._order = np.argsort(self._items[:, 1], kind="stable")
        self.all = Derivations(
            self._items[self._order, :6].copy(), self._weights[self._order], self._words, self._transitions
        )

    def of_form(self, own: Restriction, maximize: bool = False) -> Derivations:
        return Derivations(
            own.items,
            self._weights[own.numbers],
            self._words,
            np.diag(self._transitions[own.slots, own.atoms]),
            maximize,
        )

    def draw_forms(self, n_draws: int, key: int) -> Counter[Form]:
        if self.all.log_weight == -np.inf:
            return Counter()
        rows, offsets = self.all.draw(n_draws, key)
        numbers, forms = self._order[rows[:, 0]].tolist(), Counter[Form]()
        for items, count in Counter(
            tuple(numbers[start:end]) for start, end in pairwise(offsets.tolist())
        ).items():
            forms[self._form(iter(items))] += count
        return forms

    def atoms_of_item(self, number: int) -> Atoms:
        meanings = self.sentence.language.meanings
        if number >= len(meanings.items):
            return (len(meanings.atoms) + self.sentence.candidates[number - len(meanings.items)],)
        return meanings.meanings[int(self._items[number, 0])]

    def _form(self, items: Iterator[int]) -> Form:
        atoms = self.atoms_of_item(number := next(items))
        fillers = [self._form(items) for _ in range(atoms.count(OPEN))][
            :: 1 if self._items[number, 6] else -1
        ]
        return tuple(own for atom in atoms for own in (fillers.pop() if atom == OPEN else (atom,)))

    def gradient(self, forms: list[Restriction]) -> tuple[float, NDArray[np.intp], Floats]:
        """log p(any of the forms | the sentence); and some places in the flat weights, with its slopes
        there."""
        charts, sentence, language = list(map(self.of_form, forms)), self.sentence, self.sentence.language
        if (
            min(log_weight := np.logaddexp.reduce([own.log_weight for own in charts]), self.all.log_weight)
            == -np.inf
        ):
            return -np.inf, np.zeros(0, np.intp), np.zeros(0)
        of_items = np.empty(len(self._items))
        counts, of_words, of_transitions = (-own for own in self.all.counts())
        of_items[self._order] = counts
        for own, chart in zip(forms, charts, strict=True):
            if share := np.exp(chart.log_weight - log_weight):
                items, words, transitions = chart.counts()
                np.add.at(of_items, own.numbers, share * items)
                np.add.at(of_transitions, (own.slots, own.atoms), share * transitions.diagonal())
                of_words += share * words
        meanings, n_items = language.meanings, len(language.meanings.items)
        of_meanings = np.bincount(self._items[:, 0], of_items, len(meanings.meanings))
        of_contents = np.asarray(of_meanings @ meanings.contents)
        by_word = np.stack(
            [np.asarray(of_words @ meanings.contents), np.tile(of_contents, (len(of_words), 1))], axis=1
        )
        rows, places = np.unique(sentence.rows, return_inverse=True)
        by_row = np.zeros((len(rows), by_word[0].size))
        np.add.at(by_row, places.reshape(sentence.rows.shape), by_word.reshape(len(by_word), 1, -1))
        others = [
            *(by_word * sentence.are_alike[:, None]).sum(axis=(0, 2)),
            *np.bincount(sentence.are_guesses, of_items[n_items:], 2),
            of_contents.sum() / 2,
        ]
        slopes: list[Any] = [
            by_row.ravel(),
            of_items[:n_items],
            of_transitions.ravel() + of_meanings @ meanings.inner_transitions,
            others,
        ]
        indices = np.append(
            rows[:, None] * by_row.shape[1] + np.arange(by_row.shape[1]),
            np.arange(language.bounds[1], language.bounds[-1]),
        )
        return float(log_weight - self.all.log_weight), indices, np.concatenate(slopes)
