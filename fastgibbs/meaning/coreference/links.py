"""The prior over each mention's antecedent: how salient each earlier mention is, and how well it matches."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fastgibbs._inference import optimizer
from fastgibbs._inference.dirichlet import Floats
from fastgibbs._inference.linear import one_blas_thread
from fastgibbs._system.memory import check_memory
from fastgibbs.data.corpus import running_sum
from fastgibbs.data.sequences import number_items
from fastgibbs.meaning.coreference.agreement import ANY
from fastgibbs.meaning.coreference.mentions import NAME, NOUN, PRONOUN, SPEAKER, Mention, Mentions

N_RECENT, N_ALIKE = 30, 3  # candidates: the latest mentions, and the latest with each telling word
PENALTY, BYTES_PER_MENTION = 1.0, 28_000

# Each feature's weight for a name, a noun, a pronoun, and one of the first or second person. `make bench
# ARGS="meaning link_weights"` finds them from the development documents of LitBank and GUM.
USUAL = {
    "new": (4.3, 3.85, -0.88, 2.08),
    "new, definite": (0.35, -0.29, 0.63, 0.0),
    "new, indefinite": (0.48, 0.48, 0.76, 0.0),
    "new, log length": (0.15, 0.1, 2.17, 0.0),
    "new, head is new": (0.34, -0.03, 0.8, 0.97),
    "to a name": (-0.29, 0.8, 0.45, 0.04),
    "to a pronoun": (-0.91, -0.13, 0.32, 0.48),
    "to a speaker": (-1.04, -0.62, -3.19, 0.73),
    "log mentions back": (-0.49, -0.73, -1.01, -0.44),
    "log sentences back": (0.41, 0.3, -0.81, -0.49),
    "same sentence": (0.4, 0.13, 0.74, 0.26),
    "opens its sentence": (0.77, 0.47, 1.07, 0.6),
    "within another": (0.28, 0.46, -0.81, 0.22),
    "log earlier heads": (-0.19, -0.19, 0.41, 0.48),
    "contains it": (-4.37, -1.16, -1.15, 0.22),
    "apposition": (3.93, 2.17, -0.02, -0.29),
    "just before": (1.77, 0.36, 0.28, 0.36),
    "same words": (1.15, 1.28, 0.13, -0.06),
    "same but for articles": (0.63, 0.68, 0.13, -0.07),
    "same head": (2.08, 1.98, 0.04, -0.08),
    "no more words": (3.33, 0.77, 0.05, -0.08),
    "only more words": (1.1, 0.38, 0.0, 0.0),
    "shares a word": (1.75, 1.98, 0.04, -0.08),
    "same kind of pronoun": (0.9, 0.99, 1.51, 2.73),
    "types clash": (-0.67, -1.47, -3.82, -1.85),
    "types agree": (0.64, 0.52, 1.4, 1.1),
    "one is quoted": (0.27, -0.01, -2.14, 1.25),
    "same pronoun, one is quoted": (-0.27, 0.28, 0.13, -2.75),
    "same pronoun and quotation": (0.0, 0.04, 0.52, 1.88),
    "same pronoun, last quotation": (-0.04, -0.12, 0.44, -1.37),
    "same pronoun, not quoted": (1.17, 0.24, 0.29, 1.41),
    "other person, last quotation": (-0.06, -0.14, -0.18, 1.94),
    "other person, same quotation": (-0.24, 0.19, 0.65, -0.42),
    "speaks this quotation": (0.0, 0.0, 0.0, 1.91),
    "speaks this quotation to another": (-0.26, -0.14, -1.54, -0.85),
    "spoke the last quotation": (0.0, 0.0, 0.0, 0.71),
    "spoke the last quotation, and hears this": (0.0, 0.0, 0.0, -0.5),
    "spoke the one before": (0.0, 0.0, 0.0, -0.19),
    "same pronoun, the quotation before": (0.0, 0.32, 0.2, 1.21),
    "both speak": (0.04, 0.26, 1.11, -0.01),
    "latest of its kind": (0.64, 0.41, -0.01, 0.74),
}
USUAL_WEIGHTS = np.array(list(USUAL.values()), np.float64).ravel()


@dataclass(frozen=True)
class Links:
    """A mention's candidates begin at its start. The last is itself, for a new entity."""

    starts: NDArray[np.int64]
    candidates: NDArray[np.int32]
    features: "csr_array[np.float64]"  # (candidates, weights)

    @classmethod
    def of(cls, mentions: Mentions) -> Self:
        check_memory(
            float(BYTES_PER_MENTION * len(mentions.rows)),
            f"Linking {len(mentions.rows):,} mentions",
            "Pass fewer documents at a time.",
        )
        rows, n_earlier = _candidates(mentions)
        starts = running_sum(np.array(list(map(len, rows)), np.int64))
        i = np.repeat(np.arange(len(rows)), np.diff(starts))
        j = np.array([own for row in rows for own in row], np.int32)
        of_new, of_link = _features(mentions, i, j, n_earlier)
        named = {name: own * (i == j) for name, own in of_new.items()} | {
            name: own * (i != j) for name, own in of_link.items()
        }
        table = csr_array(np.column_stack([named[name] for name in USUAL]).astype(np.float64))
        columns = 4 * table.indices + np.repeat(mentions.column("kind")[i], np.diff(table.indptr))
        return cls(starts, j, csr_array((table.data, columns, table.indptr), (len(i), 4 * table.shape[1])))

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def chances(self, weights: Floats) -> Floats:
        return self._shares(np.exp(np.asarray(self.features @ weights).clip(-100, 100)))

    def learn_weights(self, entities: NDArray[np.int64], usual: Floats) -> Floats:
        """Any earlier mention of its entity is a right antecedent, and those are summed over. `entities` is
        -1 where it is not known."""
        owners, is_new = self.owners, self.owners == self.candidates
        is_right = (entities[owners] == entities[self.candidates]) & ~is_new
        is_right |= (is_new & (np.bincount(owners, is_right) == 0)[owners]) | (entities[owners] < 0)

        def loss(weights: Floats) -> tuple[float, Floats]:
            chances, pulls = self.chances(weights), PENALTY * (weights - usual)
            value = pulls @ (weights - usual) / 2 - np.log(np.bincount(owners, chances * is_right)).sum()
            return float(value), self.features.T @ (chances - self._shares(chances * is_right)) + pulls

        with one_blas_thread():
            return optimizer.minimize(
                loss, optimizer.point_at(loss, usual, 0), np.ones(len(usual)), 0, 300, 1e-5
            ).weights

    def _shares(self, weights: Floats) -> Floats:
        return np.asarray(weights / np.bincount(self.owners, weights)[self.owners])


def _candidates(mentions: Mentions) -> tuple[list[list[int]], NDArray[np.int64]]:
    """Also gives how many earlier mentions have each one's head."""
    rows, n_earlier, latest = [], [], defaultdict[object, list[int]](list)
    for number, (row, first) in enumerate(zip(mentions.rows, mentions.firsts.tolist(), strict=True)):
        if number == first:
            latest.clear()
        keys = {
            row.head,
            row.words,
            *(row.words if row.kind == NAME else ()),
            *[(row.person, row.types, row.is_quoted)] * (row.kind >= PRONOUN),
        }
        rows.append(
            sorted(
                {
                    *range(max(number - N_RECENT, first), number + 1),
                    *(own for key in keys for own in latest[key][-N_ALIKE:]),
                }
            )
        )
        n_earlier.append(len(latest[row.head]))
        for key in keys:
            latest[key].append(number)
    return rows, np.array(n_earlier, np.int64)


def _features(
    mentions: Mentions, i: NDArray[np.intp], j: NDArray[np.int32], n_earlier: NDArray[np.int64]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of a new entity, and those of a link from mention i to mention j."""
    sentence, start, end, kind, person, types, quotation, is_quoted, article, is_after_comma, speaks = map(
        mentions.column, Mention._fields[1:12]
    )
    rows, firsts = mentions.rows, mentions.firsts
    heads, texts, cores = (
        number_items(own, len(rows))[1]
        for own in (
            (row.head for row in rows),
            (row.words for row in rows),
            (row.words[abs(row.article) :] for row in rows),
        )
    )
    is_inner = np.append(
        False, (start[:-1] <= start[1:]) & (end[:-1] >= end[1:]) & (firsts[:-1] == firsts[1:])
    )[: len(rows)]
    opens = np.append(True, (sentence[:-1] != sentence[1:]) | (firsts[:-1] != firsts[1:]))[: len(rows)]
    same_head = heads[i] == heads[j]
    n_sentences = np.abs(sentence[i] - sentence[j])
    gap = start[i] - end[j]
    n_quotations = quotation[i] - quotation[j]
    both_quoted, same_person = is_quoted[i] & is_quoted[j], (kind[j] >= PRONOUN) & (person[i] == person[j])
    same_kind, is_spoken = same_person & (types[i] == types[j]), (is_quoted[i] > 0) & (speaks[j] > 0)
    latest = np.full(len(rows), -1)
    np.maximum.at(latest, i[same_kind & (i != j)], j[same_kind & (i != j)])

    sets = [set(row.words[abs(row.article) :]) for row in rows]
    compared = np.flatnonzero((same_head | (kind[i] == NAME) & (kind[j] <= NOUN)) & (i != j))
    words = np.zeros((3, len(i)), bool)
    words[:, compared] = (
        np.array(
            [
                (sets[a] <= sets[b], sets[a] > sets[b], not sets[a].isdisjoint(sets[b]))
                for a, b in zip(i[compared].tolist(), j[compared].tolist(), strict=True)
            ],
            bool,
        )
        .reshape(-1, 3)
        .T
    )
    of_new = {
        "new": np.ones(len(i)),
        "new, definite": article[i] > 0,
        "new, indefinite": article[i] < 0,
        "new, log length": np.log(end - start)[i],
        "new, head is new": n_earlier[i] == 0,
    }
    of_link = {
        "to a name": kind[j] == NAME,
        "to a pronoun": kind[j] == PRONOUN,
        "to a speaker": kind[j] == SPEAKER,
        "log mentions back": np.log(np.maximum(i - j, 1)),
        "log sentences back": np.log1p(n_sentences),
        "same sentence": n_sentences == 0,
        "opens its sentence": opens[j],
        "within another": is_inner[j],
        "log earlier heads": np.log1p(n_earlier)[j] * (kind[j] <= NOUN),
        "contains it": (start[j] <= start[i]) & (gap < 0),
        "apposition": (gap == 1) & (is_after_comma[i] > 0),
        "just before": (gap >= 0) & (gap <= 2) & (is_after_comma[i] == 0),
        "same words": texts[i] == texts[j],
        "same but for articles": cores[i] == cores[j],
        "same head": same_head,
        "no more words": words[0],
        "only more words": words[1],
        "shares a word": words[2],
        "same kind of pronoun": same_kind,
        "types clash": types[i] & types[j] == 0,
        "types agree": (types[i] & types[j] > 0) & (types[i] != ANY) & (types[j] != ANY),
        "one is quoted": is_quoted[i] != is_quoted[j],
        "same pronoun, one is quoted": same_kind & (is_quoted[i] != is_quoted[j]),
        "same pronoun and quotation": same_kind & both_quoted & (n_quotations == 0),
        "same pronoun, last quotation": same_kind & both_quoted & (n_quotations == 1),
        "same pronoun, not quoted": same_kind & (is_quoted[i] + is_quoted[j] == 0),
        "other person, last quotation": (kind[j] == SPEAKER)
        & ~same_person
        & both_quoted
        & (n_quotations == 1),
        "other person, same quotation": (kind[j] != SPEAKER) & both_quoted & (n_quotations == 0),
        "speaks this quotation": is_spoken & (speaks[j] == quotation[i]) & (person[i] == 1),
        "speaks this quotation to another": is_spoken & (speaks[j] == quotation[i]) & (person[i] != 1),
        "spoke the last quotation": is_spoken & (speaks[j] == quotation[i] - 1) & (person[i] == 1),
        "spoke the last quotation, and hears this": is_spoken
        & (speaks[j] == quotation[i] - 1)
        & (person[i] == 2),
        "spoke the one before": is_spoken & (speaks[j] == quotation[i] - 2) & (person[i] == 1),
        "same pronoun, the quotation before": same_kind & both_quoted & (n_quotations == 2),
        "both speak": (speaks[i] > 0) & (speaks[j] > 0) & (speaks[i] - speaks[j] == 1),
        "latest of its kind": same_kind & (latest[i] == j),
    }
    return of_new, of_link
