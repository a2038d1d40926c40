"""How well found entities match the true ones."""

from collections import Counter
from collections.abc import Hashable, Iterable


def b_cubed_f_score(
    entities_true: Iterable[Iterable[Hashable]], entities_pred: Iterable[Iterable[Hashable]]
) -> float:
    """Each argument has the mentions' entities for each document. A mention's precision is the share of its
    found entity that is in its true one, and its recall the reverse; both are averaged over all mentions
    (Bagga and Baldwin 1998)."""
    true, found = ([list(own) for own in side] for side in (entities_true, entities_pred))
    if list(map(len, true)) != list(map(len, found)) or not any(true):
        raise ValueError(
            "entities_true and entities_pred must have as many mentions in each document, and some."
        )
    precision = recall = 0.0
    for first, second in zip(true, found, strict=True):
        of_true, of_found = Counter(first), Counter(second)
        for (one, other), n in Counter(zip(first, second, strict=True)).items():
            precision, recall = precision + n * n / of_found[other], recall + n * n / of_true[one]
    return 2 * precision * recall / (precision + recall) / sum(map(len, true))
