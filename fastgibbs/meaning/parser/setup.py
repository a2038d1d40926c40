"""What a semantic parser's first fit fixes, and how that is read from sentences and forms."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from fastgibbs._checks import check_flag, check_integer, check_stored
from fastgibbs._estimator.inference import Inference
from fastgibbs._estimator.setup import Identity, Setup
from fastgibbs._io.model_file import Tree
from fastgibbs._training.run import Chain
from fastgibbs.grammar._shared.base import check_words
from fastgibbs.meaning.parser.chart import Language, features_of
from fastgibbs.meaning.parser.forms import HOLE, Term, chained_symbols, checked_term, in_pairs, subterms
from fastgibbs.meaning.parser.learning import AdaGrad
from fastgibbs.meaning.parser.meanings import NAME, Meanings, atoms_of
from fastgibbs.meaning.parser.names import Names, Words

LEAST_COMMON = 3  # sentences that have a word outside any name, so that it cannot be a new name


def learn_language(
    has_prefix_brackets: bool,
    sentences: list[Words],
    terms: list[Term],
    given: list[tuple[Words, Term]],
    are_paired: bool,
) -> Language:
    """A pair of words must recur to be a feature, as one sentence's own would give its text away."""
    chained, owners = chained_symbols(terms), sentences if are_paired else [Words()] * len(terms)
    names = Names.learn(owners, terms := [in_pairs(term, chained) for term in terms], given)
    forms = [[atom for atom, _ in atoms_of(term, names.kinds)] for term in terms]
    counts = Counter(feature for own in sentences for feature in set(chain.from_iterable(features_of(own))))
    features = sorted(feature for feature, n in counts.items() if n > 1 or feature[0] in "=^")
    in_names = Counter(
        word
        for own in sentences
        for word in {word for start, end, _, _ in names.candidates(own, own) for word in own[start:end]}
    )
    common = [
        feature[1:]
        for feature in features
        if feature[0] == "=" and counts[feature] - in_names[feature[1:]] >= LEAST_COMMON
    ]
    return Language(
        has_prefix_brackets,
        chained,
        Meanings.learn(forms, list(map(len, owners)), names.kinds),
        names,
        features,
        common,
    )


@dataclass(frozen=True, eq=False)
class ParserSetup(Setup):
    inferences: ClassVar[Mapping[str, Inference]] = {"online": Inference(AdaGrad, 12, level=None)}
    token_arrays: ClassVar[Mapping[str, tuple[str, ...]]] = {"fingerprint": ("found",)}

    language: Language
    has_answers: bool
    n_sentences: int
    fingerprint: str

    def to_tree(self) -> Tree:
        """Terms are nested lists, in JSON."""
        own, meanings, names = self.language, self.language.meanings, self.language.names
        terms = {"atoms": meanings.atoms, "meanings": meanings.meanings} | vars(
            Names(names.phrases, names.terms, names.are_sure, names.templates, names.spaces)
        )
        lists = {
            name: getattr(own, name)
            for name in ("has_prefix_brackets", "chained", "features", "common_words")
        }
        return lists | {
            "terms": json.dumps(terms),
            "types": meanings.types,
            "has_answers": self.has_answers,
            "n_sentences": self.n_sentences,
            "fingerprint": self.fingerprint,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        given: dict[str, Any] = json.loads(tree["terms"])
        types = check_stored("the types", tree["types"], np.int64, (len(tree["types"]),), 0, 2**31)
        atoms = [(checked_term(term), tuple(map(int, holes))) for term, holes in given["atoms"]]
        (meanings := Meanings(atoms, [tuple(map(int, own)) for own in given["meanings"]], types)).check()
        terms, templates = (list(map(checked_term, given[name])) for name in ("terms", "templates"))
        names = Names(
            list(map(str, given["phrases"])),
            terms,
            list(map(bool, given["are_sure"])),
            templates,
            [str(own) or " " for own in given["spaces"]],
        )
        holes = [sum(own == HOLE for own in subterms(term)) for term in (*terms, *templates)]
        if holes != [0] * len(terms) + [1] * len(templates) or not all(
            ((NAME + kind,), ()) in meanings.places for kind in names.kinds
        ):
            raise ValueError("its names do not fit its atoms.")
        for name in ("chained", "features", "common_words"):
            check_words(tree[name], name)
        language = Language(
            check_flag("the notation", tree["has_prefix_brackets"]),
            tree["chained"],
            meanings,
            names,
            tree["features"],
            tree["common_words"],
        )
        return cls(
            language,
            check_flag("has_answers", tree["has_answers"]),
            check_integer("n_sentences", tree["n_sentences"], 1),
            str(tree["fingerprint"]),
        )

    def identity(self) -> Identity:
        return Identity({"sentences": self.n_sentences}, self.fingerprint)

    def check_chain(self, chain: Chain) -> None:
        state = chain.state
        for name, least in (("weights", -1e6), ("means", -1e6), ("squares", 1e-6)):
            check_stored(f"the {name}", state[name], np.float64, (self.language.bounds[-1],), least, 1e15)
        check_stored("the scores", state["scores"], np.float64, (2,), -np.inf, np.inf)
        check_stored(
            "the found forms' sentences",
            state["owners"],
            np.int32,
            (len(state["lengths"]),),
            0,
            self.n_sentences - 1,
        )
        check_stored("the found forms' lengths", state["lengths"], np.int32, state["owners"].shape, 1, 2**16)
        check_stored("the found forms", state["found"], np.int32, (state["lengths"].sum(),), 0, 2**20)

    def attributes(self, chain: Chain) -> dict[str, object]:
        return {
            "n_meanings_": len(self.language.meanings.meanings),
            "n_reached_": int(chain.state["scores"][1]),
        }
