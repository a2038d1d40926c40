"""The semantic parser."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fastgibbs._checks import warn
from fastgibbs._estimator.items import ItemModel, reusable
from fastgibbs._estimator.needs import Needs
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._system.memory import check_memory
from fastgibbs._training.workers import Workers
from fastgibbs._trees.words import without_last_marks
from fastgibbs.data.sequences import is_listing
from fastgibbs.data.weights import weighted_sum
from fastgibbs.meaning._shared.words import fold, read_words
from fastgibbs.meaning.parser.chart import Chart, Form, Language, Sentence, features_of
from fastgibbs.meaning.parser.forms import Term, read_form
from fastgibbs.meaning.parser.learning import Examples
from fastgibbs.meaning.parser.meanings import NONE
from fastgibbs.meaning.parser.names import Words, kind_of
from fastgibbs.meaning.parser.setup import ParserSetup, learn_language

Answer = TypeVar("Answer")

LONGEST_SENTENCE, N_DRAWS, N_BEST = 50, 200, 5
ANSWER_PASSES = 20
LEAST_LOG = -1000.0


class Entry(NamedTuple):
    """A lexical item. In its meaning, X is the argument that its category takes first, and Y the other."""

    phrase: str
    category: str
    meaning: str


@dataclass(eq=False, repr=False, kw_only=True)
class SemanticParser(ItemModel[ParserSetup, Examples]):
    r"""Learns to turn sentences into logical forms, by a categorial grammar whose derivations are hidden
    (after Zettlemoyer and Collins 2005; Kwiatkowski et al. 2010, 2011).

        a lexical item = any run of words, a category such as (T\T)/T, and a piece of a form that training has
        shown a derivation cuts the sentence into items, and combines them by application p(derivation |
        sentence) ~ exp(weights for each word with each symbol, each item, and each symbol in each argument)

    `X` has a list of words for each sentence, of up to 50. `y` has its form as a string: `f(a, g(b))`, or
    `(f a (lambda $0 (g $0)))`. Parameters not listed here are as for `LDA`.

    Parameters
    ----------
    max_iter : int or "auto", default="auto"
        "auto" is 12 passes, or 20 to learn from answers.

    Attributes
    ----------
    n_meanings_ : int
        The pieces of forms.
    n_reached_ : int
        The training sentences for which it has a derivation of the right form or answer.
    n_iter_, converged_, history_
    """

    _name_in_file, _setup_type = "SemanticParser", ParserSetup

    def fit(
        self,
        X: object,
        y: object = None,
        *,
        names: object = None,
        execute: Callable[[str], object] | None = None,
        forms: object = None,
    ) -> Self:
        """`names` may have (phrase, form) pairs, such as ("new york", "stateid(new york)"), or be a dict of
        those.

        With `execute`, `y` has answers instead, and a form is right if `execute(form) == answer`. For a form
        that makes no sense, `execute` may raise or return None. `forms` must then show each symbol in some
        form, with no sentence.
        """
        return self._learn(X, y, names=names, execute=execute, forms=forms)

    def predict(self, X: object) -> list[str | None]:
        """Each sentence's most probable form, or None if it has none."""
        return [best[0][0] if best else None for best in self.transform(X)]

    def transform(self, X: object) -> list[list[tuple[str, float]]]:
        """For each sentence, up to five forms with their probabilities, the best first. They are the
        commonest among 200 draws, and each one's probability is its exact sum over derivations."""
        return self._each(
            X,
            lambda _, chart: [
                (chart.sentence.text_of(form), float(np.exp(log))) for form, log in _best_forms(chart)
            ],
            list,
        )

    def derivations(self, X: object) -> list[list[Entry]]:
        """For each sentence, the items of its predicted form's best derivation, from left to right."""
        return self._each(X, lambda _, chart: _entries(chart), list)

    def lexicon(self, X: object = None) -> list[tuple[Entry, float]]:
        """The items of those sentences' derivations with their counts, the commonest first. Without `X`: each
        word with the item of one symbol that it speaks for most, and its weight for that."""
        if X is not None:
            return [*Counter(entry for own in self.derivations(X) for entry in own).most_common()]
        self._check_fitted()
        language, meanings = self._fit.setup.language, self._fit.setup.language.meanings
        weights = language.views(self._fit.shown.state["means"])
        singles = np.flatnonzero(meanings.items[:, 0] < len(meanings.atoms))
        singles = singles[
            np.argsort(-weights.of_items[singles], kind="stable")
        ]  # the likeliest category first
        contents, rows = meanings.contents[meanings.items[singles, 0]], []
        for word in (feature[1:] for feature in language.features if feature[0] == "=" and len(singles)):
            sums = contents @ weights.of_words[
                [language.rows[own] for own in features_of((word,))[0][:2]]
            ].sum(axis=(0, 1))
            item = meanings.items[singles[sums.argmax()]]
            rows.append((_entry(language, word, item, meanings.meanings[item[0]], []), float(sums.max())))
        return sorted(rows, key=lambda row: -row[1])

    def fit_predict(self, X: object, y: object = None, **fit_params: Any) -> Any:
        """The same as `fit(X, y, **fit_params).predict(X)`."""
        return self.fit(X := reusable(X), y, **fit_params).predict(X)

    def fit_transform(self, X: object, y: object = None, **fit_params: Any) -> Any:
        """The same as `fit(X, y, **fit_params).transform(X)`."""
        return self.fit(X := reusable(X), y, **fit_params).transform(X)

    def score_samples(self, X: object, y: object = None) -> Floats:
        """Each sentence's log p(form | sentence), down to -1,000; without `y`, that of the predicted form."""
        self._check_fitted()
        X = reusable(X)
        terms = (
            None
            if y is None
            else _read_forms("y", y, self._fit.setup.language.has_prefix_brackets, len(_read_sentences(X)))
        )

        def score(number: int, chart: Chart) -> float:
            if terms is None:
                return next((log for _, log in _best_forms(chart)), LEAST_LOG)
            return (
                _log_probability(chart, form)
                if (form := chart.sentence.form_of(terms[number]))
                else LEAST_LOG
            )

        return np.array(self._each(X, score, lambda: LEAST_LOG), np.float64).clip(LEAST_LOG, 0)

    def score(self, X: object, y: object = None, *, sample_weight: object = None) -> float:
        """The share of the sentences whose form is predicted exactly, but for spaces and the names of
        variables."""
        found, is_prefix = self.predict(X), self._fit.setup.language.has_prefix_brackets
        wanted = map(self._fit.setup.language.write, _read_forms("y", y, is_prefix, len(found)))
        are_right = np.array([own == text for own, text in zip(found, wanted, strict=True)], np.float64)
        return weighted_sum(are_right, sample_weight) / (
            weighted_sum(np.ones(len(found)), sample_weight) or np.nan
        )

    def _planned_length(self, setup: ParserSetup) -> int:
        return ANSWER_PASSES if setup.has_answers else setup.inference.max_iter

    def _read_training(
        self,
        X: object,
        y: object,
        workers: Workers,
        names: object = None,
        execute: Any = None,
        forms: object = None,
    ) -> tuple[ParserSetup, Examples]:
        sentences, given = _read_sentences(X), list(y) if is_listing(y) else []
        if (execute is None) != (forms is None) or not (execute is None or callable(execute)):
            raise ValueError(
                "To learn from answers, pass both execute, a function of a form, and forms that show the "
                "symbols."
            )
        if len(given) != len(sentences):
            raise ValueError(
                f"y must have {'an answer' if execute else 'a form'} for each of the {len(sentences):,} "
                f"sentences; it has {len(given):,}."
            )
        texts = (list(forms) if is_listing(forms) else [forms]) if execute else given
        is_prefix = any(str(text).lstrip().startswith("(") for text in texts)
        terms = _read_forms("forms" if execute else "y", texts, is_prefix, len(texts))
        named = _read_names(names, is_prefix)
        used = [number for number, own in enumerate(sentences) if 0 < len(own) <= LONGEST_SENTENCE]
        if not used or not terms:
            raise ValueError(
                f"There is nothing to learn from: no form, or no sentence of 1 to {LONGEST_SENTENCE} words."
            )
        sentences = [sentences[n] for n in used]
        given = [given[n] for n in used]
        terms = terms if execute else [terms[n] for n in used]
        language = learn_language(is_prefix, sentences, terms, named, not execute)
        needs = Needs(
            50.0 * language.bounds[-1]
            + _chart_bytes(language, sentences)
            + (8 * language.shapes[0][2] + 1500) * sum(map(len, sentences)),
            saved=24.0 * language.bounds[-1],
        )
        self._check_needs(
            needs,
            None,
            f"A parser of {len(language.meanings.meanings):,} meanings",
            "Pass the forms' constants in names.",
        )
        read = [Sentence(language, own) for own in sentences]
        setup = ParserSetup(
            language,
            bool(execute),
            len(used),
            hashlib.sha256(ascii([sentences, terms, named]).encode()).hexdigest(),
        )
        return setup, Examples(
            read, [] if execute else list(map(Sentence.form_of, read, terms)), given, execute
        )

    def _each(
        self, X: object, answer: Callable[[int, Chart], Answer], for_no_words: Callable[[], Answer]
    ) -> list[Answer]:
        self._check_fitted()
        sentences, language = _read_sentences(X), self._fit.setup.language
        weights = language.views(self._fit.shown.state["means"])

        def work(number: int, _: int) -> Answer:
            is_usable = 0 < len(sentences[number]) <= LONGEST_SENTENCE
            return (
                answer(number, Chart(Sentence(language, sentences[number]), weights))
                if is_usable
                else for_no_words()
            )

        with Workers(self.n_jobs) as workers:
            check_memory(
                workers.n_threads * _chart_bytes(language, sentences),
                "The charts of these sentences",
                "Use fewer threads.",
            )
            return workers.share(work, range(len(sentences) + 1))


def _chart_bytes(language: Language, sentences: list[Words]) -> float:
    return (
        8.0
        * (len(language.meanings.items) + 100)
        * (min(max(map(len, sentences), default=0), LONGEST_SENTENCE) + 4) ** 2
    )


def _log_probability(chart: Chart, form: Form) -> float:
    log_weight = chart.of_form(chart.sentence.restricted(form)).log_weight
    return min(log_weight - chart.all.log_weight, 0) if chart.all.log_weight > -np.inf else -np.inf


def _best_forms(chart: Chart) -> list[tuple[Form, float]]:
    scored = [
        (form, _log_probability(chart, form)) for form, _ in chart.draw_forms(N_DRAWS, 0).most_common(N_BEST)
    ]
    return sorted((own for own in scored if own[1] > -np.inf), key=lambda own: -own[1])


def _entries(chart: Chart) -> list[Entry]:
    sentence, entries = chart.sentence, []
    for form, _ in _best_forms(chart)[:1]:
        restriction = sentence.restricted(form)
        rows = chart.of_form(restriction, maximize=True).draw(1, 0)[0]
        for place, start, end in rows[np.argsort(rows[:, 1])].tolist():
            number, phrase = int(restriction.numbers[place]), " ".join(sentence.words[start:end])
            entries.append(
                _entry(
                    sentence.language,
                    phrase,
                    sentence.items[number],
                    chart.atoms_of_item(number),
                    sentence.names,
                )
            )
    return entries


def _entry(language: Language, phrase: str, item: Any, atoms: Form, names: list[Term]) -> Entry:
    """`item` is a row of `Meanings.items`."""
    (_, atom, *slots, first_side, second_side, is_swapped), types = item.tolist(), language.meanings.types
    category = f"T{types[atom]}"
    for slot, is_right in ((slots[1], second_side), (slots[0], first_side)):
        if slot != NONE:
            result, slash = category if category[1:].isdigit() else f"({category})", "/" if is_right else "\\"
            category = f"{result}{slash}T{types[len(language.meanings.atoms) + slot]}"
    term = language.term_of(atoms, names, iter([("X",), ("Y",)][:: -1 if is_swapped else 1]))
    return Entry(phrase, category, language.write(term))


def _read_sentences(X: object) -> list[Words]:
    sentences = list(map(tuple, read_words(X).to_lists()))
    if long := [number for number, own in enumerate(sentences) if len(own) > LONGEST_SENTENCE]:
        warn(
            f"{len(long):,} of the sentences have over {LONGEST_SENTENCE} words, and are left out. The first "
            f"is number {long[0]:,}, counting from 0."
        )
    return sentences


def _read_forms(name: str, texts: object, is_prefix: bool, n_forms: int) -> list[Term]:
    if len(listed := list(texts) if is_listing(texts) else []) != n_forms:
        raise ValueError(
            f"{name} must have a form for each of the {n_forms:,} sentences; it has {len(listed):,}."
        )
    # In hundreds of forms that people have typed, a rare bracket too many at an end is a slip with one
    # reading.
    slips = [
        number
        for number, text in enumerate(listed)
        if isinstance(text, str) and text.count(")") == text.count("(") + 1 and text.rstrip().endswith("))")
    ]
    for number in slips if 0 < len(slips) <= len(listed) // 200 else ():
        warn(f"Form {number} of {name} has a closing bracket too many, and is read without its last.")
        listed[number] = str(listed[number]).rstrip()[:-1]
    return [read_form(text, is_prefix, f"Form {number} of {name}") for number, text in enumerate(listed)]


def _read_names(names: Any, is_prefix: bool) -> list[tuple[Words, Term]]:
    rows = set()
    for row in (
        names.items()
        if isinstance(names, Mapping)
        else ()
        if names is None
        else names
        if is_listing(names)
        else [names]
    ):
        both: list[Any] = list(row) if is_listing(row) else []
        if len(both) != 2 or not isinstance(both[0], str) or not both[0].split():
            raise ValueError(f"names must have (phrase, form) pairs of strings; it has {row!r:.60}.")
        if kind_of(term := read_form(both[1], is_prefix, f"The form of the name {both[0]!r:.40}")) is None:
            raise ValueError(
                f"The form of the name {both[0]!r:.40} must be a symbol, or a function of one or two "
                f"symbols; got {both[1]!r:.60}."
            )
        words = (part for word in fold(both[0]).split() for part in without_last_marks(word))
        rows.add((tuple(words), term))
    return sorted(rows)
