"""How well predicted spans, such as phrases or names, match gold ones."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

_SPAN_TAG = re.compile(r"([BIESLU])(?:[-_](.+))?|O", re.DOTALL)


def chunk_f_score(labels_true: Iterable[Sequence[str]], labels_pred: Iterable[Sequence[str]]) -> float:
    """The F1 of chunks with the right type and both ends right, from a list of tags for each sentence.

    Tags are "O", or as in "B-NP" and "I-NP"; E or L may end a chunk, and S or U is a chunk of one token. As
    in conlleval, an I that continues nothing begins a chunk. Without any chunk, it is 0.
    """
    counts = Counter[str]()
    for number, (gold, guess) in enumerate(zip_longest(labels_true, labels_pred)):
        if gold is None or guess is None:
            raise ValueError(
                f"labels_true and labels_pred must have as many sentences, but one ends after {number:,}."
            )
        if isinstance(gold, str) or isinstance(guess, str) or len(gold) != len(guess):
            raise ValueError(
                f"Sentence {number} needs a list of tags in labels_true, and one as long in labels_pred."
            )
        for tag in (tag for tag in (*gold, *guess) if not is_span_tag(tag)):
            raise ValueError(f"Sentence {number} has the tag {tag!r:.40}, which is not like B-NP, I-NP or O.")
        counts += count_chunks(gold, guess)
    return chunk_scores(counts)["F1"]


def is_span_tag(tag: Any) -> bool:
    return isinstance(tag, str) and bool(_SPAN_TAG.fullmatch(tag))


def count_chunks(gold: Sequence[Any], guess: Sequence[Any]) -> Counter[str]:
    due, found = _chunks(gold), _chunks(guess)
    return Counter(due=len(due), found=len(found), right=len(due & found))


def chunk_scores(counts: Counter[str]) -> dict[str, float]:
    right, found, due = counts["right"], counts["found"], counts["due"]
    return {
        "precision": right / (found or 1),
        "recall": right / (due or 1),
        "F1": 2 * right / (found + due or 1),
    }


def _chunks(tags: Sequence[str]) -> set[tuple[str, int, int]]:
    chunks, start, kind = set(), None, ""
    for place, tag in enumerate([*tags, "O"]):
        if start is not None and (tag[0] not in "IEL" or tag[2:] != kind or tags[place - 1][0] in "ELSU"):
            chunks.add((kind, start, place))
            start = None
        if start is None and tag != "O":
            start, kind = place, tag[2:]
    return chunks
