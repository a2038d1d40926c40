"""GeoQuery's questions, names and database, with an executor of FunQL."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from benchmarks.corpora import lines_of
from fastgibbs.meaning.parser.forms import Term, read_form

Things = frozenset[Any]
USA = ("country", "usa")
MEASURES = ("population_1", "area_1", "density_1", "elevation_1", "len", "size")
EXTREMES = {
    "largest": "size",
    "smallest": "size",
    "highest": "elevation_1",
    "lowest": "elevation_1",
    "longest": "len",
    "shortest": "len",
}
KINDS = ("state", "city", "river", "place", "lake", "mountain", "capital", "major")


def questions(notation: str, split: str) -> tuple[list[list[str]], list[str]]:
    rows = [line.split("\t") for line in lines_of(f"semantics/geo-{notation}.english.{split}.tsv")]
    return [row[1].split() for row in rows], [row[2] for row in rows]


class Database:
    def __init__(self) -> None:
        self.kinds, self.measures = defaultdict[str, set[Any]](set), defaultdict[str, dict[Any, float]](dict)
        self.relations = defaultdict[str, defaultdict[Any, set[Any]]](lambda: defaultdict(set))
        facts = list(map(json.loads, lines_of("semantics/geobase.jsonl")))
        self.codes = {fact[1]: fact[2] for fact in facts if fact[0] == "state"}
        for kind, name, *rest in facts:
            self._add(kind, name, rest)
        self.kinds["place"] |= self.kinds["mountain"] | self.kinds["lake"]
        for name, least in (("population_1", 150_000), ("len", 750), ("area_1", 5000)):
            self.kinds["major"] |= {
                own
                for own, n in self.measures[name].items()
                if n > least and own[0] not in ("state", "country")
            }
        self.measures["size"] = (
            self.measures["population_1"]
            | self.measures["area_1"]
            | self.measures["len"]
            | self.measures["elevation_1"]
        )

    def _add(self, kind: str, name: str, rest: list[Any]) -> None:
        state = ("state", name)
        if kind in ("state", "country"):
            people, area = rest[2:4] if kind == "state" else rest
            self._thing((kind, name), [], population_1=people, area_1=area, density_1=people / area)
        if kind == "state":
            self._thing(capital := ("city", rest[1], rest[0]), [name])
            self.kinds["capital"].add(capital)
            self._relate("capital", state, capital)
        elif kind == "city":
            self._thing(("city", rest[1], rest[0]), [name], population_1=rest[2])
        elif kind in ("river", "lake"):
            self._thing((kind, name), rest[1], **{"len" if kind == "river" else "area_1": rest[0]})
            for other in [USA, *(("state", own) for own in rest[1])] if kind == "river" else []:
                self._relate("traverse", (kind, name), other)
        elif kind == "border":
            for other in rest[1]:
                self._relate("next_to", state, ("state", other))
        elif kind == "highlow":
            for point, (place, height) in (("high_point", rest[1:3]), ("low_point", rest[3:5])):
                self._thing(("place", place), [name], elevation_1=height)
                self._relate(point, state, ("place", place))
        elif kind == "mountain":
            self._thing(("mountain", rest[1]), [name], elevation_1=rest[2])

    def _thing(self, thing: Any, states: list[str], **measures: float) -> None:
        self.kinds[thing[0]].add(thing)
        for name, value in measures.items():
            self.measures[name][thing] = value
        for place in [*(("state", name) for name in states), *[USA] * (thing != USA)]:
            self._relate("loc", thing, place)

    def _relate(self, name: str, first: Any, second: Any) -> None:
        self.relations[f"{name}_1"][first].add(second)
        self.relations[f"{name}_2"][second].add(first)

    def names(self) -> list[tuple[str, str]]:
        rows = [(name, "countryid(usa)") for name in ("usa", "us", "united states", "america", "country")]
        rows += [
            (name, f"{kind}id({name})")
            for kind in ("state", "river", "place")
            for _, name in self.kinds[kind]
        ]
        for _, name, code in self.kinds["city"]:
            state = next(state for state, own in self.codes.items() if own == code)
            rows += [
                (name, f"cityid({name}, _)"),
                *((f"{name} {own}", f"cityid({name}, {code})") for own in (state, code)),
            ]
        return sorted(set(rows))

    def forms(self) -> list[str]:
        """One for each function, in which it takes all states. Nothing here comes from the questions' own
        forms."""
        unary = [
            *KINDS,
            *MEASURES,
            *EXTREMES,
            *self.relations,
            "count",
            "sum",
            "most",
            "fewest",
            "largest_one",
            "smallest_one",
        ]
        forms = [f"{name}(state(all))" for name in unary] + [f"{name}(all)" for name in KINDS[:-1]]
        return [
            f"answer({own})"
            for own in (
                *forms,
                "stateid(texas)",
                "exclude(state(all), state(all))",
                "intersection(state(all), state(all))",
            )
        ]

    def execute(self, form: str) -> Things:
        return self._value(read_form(form, False, "A form"))

    @cache  # noqa: B019
    def _value(self, term: Term) -> Things:
        (head, *arguments), value = term, self._value
        if head.endswith("id"):
            kind, name, code = head[:-2], arguments[0][0], arguments[1][0] if arguments[1:] else "_"
            return frozenset(own for own in self.kinds[kind] if own[1] == name and code in ("_", own[-1]))
        if head in KINDS:
            return (
                frozenset(self.kinds[head])
                if arguments[0] == ("all",)
                else value(arguments[0]) & self.kinds[head]
            )
        if head in ("exclude", "intersection"):
            return (frozenset.difference if head == "exclude" else frozenset.intersection)(
                *map(value, arguments)
            )
        if head in ("largest_one", "smallest_one"):
            return _extreme(
                value(arguments[0][1]), dict(self.measures)[arguments[0][0]].get, head == "largest_one"
            )
        if head in ("most", "fewest"):
            inner = arguments[0]
            while inner[0] not in self.relations:
                inner = inner[1]
            related = partial(
                _count_related, self.relations[inner[0][:-1] + "21"[int(inner[0][-1]) - 1]], value(inner[1])
            )
            return _extreme(value(arguments[0]), related, head == "most")
        things = value(arguments[0])
        if head in EXTREMES:
            return _extreme(
                things, self.measures[EXTREMES[head]].get, head in ("largest", "highest", "longest")
            )
        if head in MEASURES:
            return frozenset(self.measures[head][own] for own in things if own in self.measures[head])
        if head in self.relations:
            return frozenset().union(*(self.relations[head].get(own, ()) for own in things))
        functions: dict[str, Callable[[Things], Things]] = {
            "answer": frozenset,
            "count": lambda own: frozenset([len(own)]),
            "sum": lambda own: frozenset([sum(own)]),
        }
        return functions[head](things)


def _count_related(relation: dict[Any, set[Any]], others: Things, thing: Any) -> int:
    return len(others.intersection(relation.get(thing, ())))


def _extreme(things: Things, measure: Callable[[Any], Any], is_greatest: bool) -> Things:
    values = {own: measure(own) for own in things if measure(own) is not None}
    best = (max if is_greatest else min)(values.values(), default=None)
    return frozenset(own for own, value in values.items() if value == best)


def names(notation: str) -> list[tuple[str, str]]:
    if notation == "funql":
        return Database().names()
    return [
        (row[0], row[2]) for row in (line.split("\t") for line in lines_of("semantics/geo-lambda.names.tsv"))
    ]
