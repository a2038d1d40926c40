"""Names: the constants, such as `stateid(texas)` or `texas:s`, that sentences spell out."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from fastgibbs.meaning._shared.words import fold
from fastgibbs.meaning.parser.forms import HOLE, Term, filled, free_variables, subterms

Words = tuple[str, ...]

LONGEST_COPY = 3  # words


def kind_of(term: Term) -> str | None:
    """A symbol's type; or a function of symbols alone, with how many of those are words. None if it cannot be
    a name."""
    if len(term) > 3 or not all(
        isinstance(own[0], str) and "(" not in own[0] and (own is term or len(own) == 1)
        for own in (term, *term[1:])
    ):
        return None
    return (
        f"{term[0]}/{sum(bool(_words_of(own)) for own in term[1:])}"
        if len(term) > 1
        else ":" + str(term[0]).partition(":")[2]
    )


def _words_of(leaf: Term) -> Words:
    return tuple(re.findall(r"[^\W_]+", fold(leaf[0].partition(":")[0])))


def _spelling(term: Term, sentence: Words) -> Words:
    """The longest beginning of its words that the sentence has."""
    words = tuple(word for leaf in term[1:] or [term] for word in _words_of(leaf))
    beginnings = (words[:n] for n in range(len(words), 0, -1))
    return next(
        (own for own in beginnings if any(sentence[i : i + len(own)] == own for i in range(len(sentence)))),
        (),
    )


def names_in(term: Term, kinds: Collection[str]) -> Iterator[Term]:
    if kind_of(term) in kinds:
        yield term
    else:
        for argument in term[1:]:
            yield from names_in(argument, kinds)


@dataclass(frozen=True)
class Names:
    phrases: list[str]  # sorted, with spaces between their words
    terms: list[Term]
    are_sure: list[bool]  # whether the user gave it, or several sentences have it
    templates: list[Term]  # for each kind whose new names can be copied: a name, with a hole for the words
    spaces: list[str]  # what stands between those words, and then any type

    @classmethod
    def learn(cls, sentences: list[Words], terms: list[Term], given: list[tuple[Words, Term]]) -> Self:
        """A kind is one of names if the user gave some, or if it has several and most of their uses are spelt
        out. One that is not spelt out goes with its sentence's rarest word. A function of a name that the
        user gave, such as `river(ohio)`, is no name itself."""
        uses, listed = defaultdict[str | None, list[tuple[Term, Words]]](list), {term for _, term in given}
        for sentence, term in zip(sentences, terms, strict=True):
            for own in subterms(term):
                is_typed = len(own) > 1 and all(
                    isinstance(leaf[0], str) and ":" in leaf[0] for leaf in own[1:]
                )
                is_built = is_typed or not listed.isdisjoint(own[1:])
                if not is_built and not free_variables(own) and (kind := kind_of(own)):
                    uses[kind].append((own, _spelling(own, sentence)))
        kinds = {str(kind_of(term)) for _, term in given}
        kinds |= {
            str(kind)
            for kind, own in uses.items()
            if len(dict(own)) > 1 and 2 * sum(bool(words) for _, words in own) > len(own)
        } - {":"}
        counts = Counter(given * 2)
        word_counts = Counter(word for own in sentences for word in set(own))
        copies = Counter[tuple[Term, str]]()
        for sentence, term in zip(sentences, terms, strict=True):
            for name in names_in(term, kinds) if sentence else ():
                is_listed = any(
                    own == name and f" {' '.join(words)} " in f" {' '.join(sentence)} "
                    for words, own in given
                )
                if not is_listed:
                    counts[
                        _spelling(name, sentence) or (min(sentence, key=word_counts.__getitem__),), name
                    ] += 1
        for words, name in counts:
            leaf = (name[1:] or [name])[0][0]
            for space in (" ", "_"):
                if leaf.partition(":")[0] == space.join(words) and not any(map(_words_of, name[2:])):
                    copies[
                        (name[0], HOLE, *name[2:]) if name[1:] else HOLE,
                        space + leaf[len(space.join(words)) :],
                    ] += len(words) ** 2
        best = {
            (kind_of(filled(template, iter([("x" + space[1:],)])))): (template, space)
            for (template, space), _ in copies.most_common()[::-1]
        }
        rows = sorted((" ".join(words), name, n > 1) for (words, name), n in counts.items())
        copied = [best[kind] for kind in sorted(map(str, best))]
        return cls(
            [row[0] for row in rows],
            [row[1] for row in rows],
            [row[2] for row in rows],
            [own[0] for own in copied],
            [own[1] for own in copied],
        )

    @cached_property
    def kinds(self) -> list[str]:
        return sorted({str(kind_of(term)) for term in self.terms})

    @cached_property
    def _by_phrase(self) -> dict[Words, list[tuple[Term, bool]]]:
        table = defaultdict(list)
        for phrase, term, is_sure in zip(self.phrases, self.terms, self.are_sure, strict=True):
            table[tuple(phrase.split(" "))].append((term, is_sure))
        return dict(table)

    @cached_property
    def _longest(self) -> int:
        return max([LONGEST_COPY, *map(len, self._by_phrase)])

    def candidates(self, sentence: Words, common_words: Collection[str]) -> list[tuple[int, int, Term, bool]]:
        """The start, end and term of each name that the sentence may have, and whether it is sure. Any run of
        uncommon words may be a new name."""
        found: dict[tuple[int, int, Term], bool] = {}
        for start in range(len(sentence)):
            for end in range(start + 1, min(start + self._longest, len(sentence)) + 1):
                listed = self._by_phrase.get(words := sentence[start:end], [])
                if (
                    len(words) <= LONGEST_COPY
                    and not any(own for _, own in listed)
                    and all(word not in common_words and word.isalnum() for word in words)
                ):
                    copies = (
                        filled(template, iter([(space[0].join(words) + space[1:],)]))
                        for template, space in zip(self.templates, self.spaces, strict=True)
                    )
                    listed = [*((own, False) for own in copies if kind_of(own) in self.kinds), *listed]
                found |= {(start, end, term): is_sure for term, is_sure in listed}
        return [(*key, is_sure) for key, is_sure in found.items()]
