"""Learns a parser's weights by AdaGrad (Duchi et al. 2011), from forms or from answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from fastgibbs._estimator.inference import Job
from fastgibbs._estimator.items import ArrayMethod
from fastgibbs._training.run import Arrays
from fastgibbs._training.schedule import Step
from fastgibbs.data.corpus import running_sum
from fastgibbs.meaning.parser.chart import Chart, Form, Sentence

RATE, SHRINKING, KEPT_OF_MEAN = 0.1, 0.1, 0.6
UNSEEN_TRANSITION = -2.0  # the first weight of an atom in a slot where no form has it
FIRST_OTHERS = 2.0, 1.0, 2.0, -1.0, -1.0  # as `Weights.others` lists them
FIRST_SQUARE = 0.1
MOST_EXTRA = 2  # atoms, beyond the shortest form that gives an answer
N_TRIED, N_REMEMBERED = 400, 4  # in each pass over a sentence with an answer: draws, and forms that gave it


@dataclass(frozen=True)
class Examples:
    sentences: list[Sentence]
    forms: list[Form | None]  # None where it is hidden, or out of the sentence's reach
    answers: list[Any]
    execute: Callable[[str], object] | None


class AdaGrad(ArrayMethod):
    """Its state has the "weights", their running "means", and the sums of their slopes' "squares". With
    answers, it also has the forms that it has "found" to give each, with each one's sentence and length."""

    def __init__(self, job: Job[Any, Examples]) -> None:
        self._language, self._examples = job.setup.language, job.data
        self._answer = lru_cache(2**18)(self._execute)
        self._restricted = lru_cache(2**14)(lambda number, form: job.data.sentences[number].restricted(form))
        self._failure: Exception | None = None
        self._has_executed = False

    def init(self, step: Step) -> Arrays:
        self._language.views(weights := np.zeros(self._language.bounds[-1])).others[:] = FIRST_OTHERS
        transitions = self._language.views(weights).of_transitions
        transitions[:] = UNSEEN_TRANSITION * bool(self._examples.forms)
        for own in (
            self._restricted(number, form) for number, form in enumerate(self._examples.forms) if form
        ):
            transitions[own.slots, own.atoms] = 0
        found = {
            "found": np.zeros(0, np.int32),
            "owners": np.zeros(0, np.int32),
            "lengths": np.zeros(0, np.int32),
        }
        return {
            "weights": weights,
            "means": weights.copy(),
            "squares": np.full(len(weights), FIRST_SQUARE),
            "scores": np.zeros(2),
        } | found

    def step(self, state: Arrays, step: Step) -> None:
        examples, (weights, squares), logs = self._examples, (state["weights"], state["squares"]), []
        found, views = self._found(state), self._language.views(weights)
        for number in np.random.default_rng(step.key("order")).permutation(len(found)).tolist():
            chart = Chart(examples.sentences[number], views)
            if examples.execute:
                found[number] = self._search(chart, number, found[number], step.key("forms", number))
            forms = found[number] if examples.execute else list(filter(None, [examples.forms[number]]))
            if (
                forms
                and (result := chart.gradient([self._restricted(number, own) for own in forms]))[0] > -np.inf
            ):
                log, places, slopes = result
                squares[places] += slopes**2
                weights[places] += RATE * slopes / np.sqrt(squares[places])
                views.of_words[-1] = 0  # of the features that it lacks
                logs.append(log)
        if self._failure and not self._has_executed:
            raise ValueError(
                f"execute failed on every form that was tried, the first time with {self._failure!r:.200}."
            ) from self._failure
        weights[: self._language.bounds[2]] *= 1 - SHRINKING
        state["means"] += (1 - KEPT_OF_MEAN * (step.iteration > 1)) * (weights - state["means"])
        rows = [(number, form) for number, forms in enumerate(found) for form in forms]
        columns = {
            "found": [atom for _, form in rows for atom in form],
            "owners": [number for number, _ in rows],
            "lengths": [len(form) for _, form in rows],
        }
        state.update(
            {name: np.array(own, np.int32) for name, own in columns.items()},
            scores=np.array([sum(logs), len(logs)], np.float64),
        )

    def objective(self, state: Arrays) -> dict[str, float]:
        """The last pass's log-likelihood of the sentences that it "reached": those with a derivation that is
        right."""
        return {"objective": float(state["scores"][0]), "reached": float(state["scores"][1])}

    def restore(self, arrays: Arrays) -> Arrays:
        try:
            for number, forms in enumerate(self._found(arrays)):
                for form in forms:
                    self._restricted(number, form)
        except IndexError:
            raise ValueError("The model's forms do not fit these sentences.") from None
        return super().restore(arrays)

    def _found(self, state: Arrays) -> list[list[Form]]:
        found: list[list[Form]] = [[] for _ in self._examples.sentences]
        for number, (start, end) in zip(
            state["owners"].tolist(), pairwise(running_sum(state["lengths"]).tolist()), strict=True
        ):
            found[number].append(tuple(state["found"][start:end].tolist()))
        return found

    def _search(self, chart: Chart, number: int, earlier: list[Form], key: int) -> list[Form]:
        """The likeliest forms that give the sentence's answer, among some draws and the earlier ones."""
        drawn = (own for own, _ in chart.draw_forms(N_TRIED, key).most_common() if own not in earlier)
        right = [
            own
            for own in drawn
            if _are_equal(self._answer(chart.sentence.text_of(own)), self._examples.answers[number])
        ]
        shortest = min(
            map(len, earlier + right), default=0
        )  # a longer form mostly has parts that change nothing
        forms = [own for own in earlier + right if len(own) <= shortest + MOST_EXTRA][: 3 * N_REMEMBERED]
        return sorted(forms, key=lambda own: -chart.of_form(self._restricted(number, own)).log_weight)[
            :N_REMEMBERED
        ]

    def _execute(self, text: str) -> object:
        assert self._examples.execute
        try:
            answer = self._examples.execute(text)
        except Exception as error:  # most forms that are tried make no sense
            self._failure = self._failure or error
            return None
        self._has_executed = True
        return answer


def _are_equal(found: Any, wanted: Any) -> bool:
    has_array = isinstance(found, np.ndarray) or isinstance(wanted, np.ndarray)
    return found is not None and bool(np.array_equal(found, wanted) if has_array else found == wanted)
