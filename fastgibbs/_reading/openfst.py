"""OpenFst's text format: a line for each arc, and one for each final state.

    source target label [cost]             an acceptor's arc
    source target input output [cost]      a transducer's
    state [cost]                           a final state

The first line's state is the start. A cost is minus the log of a weight, and is 0 where it is left out.
"""

import math
import re
from collections.abc import Iterable
from typing import Any


def read_openfst(lines: Iterable[str], name: str, is_acceptor: bool | None) -> dict[str, Any]:
    """The arguments of `Lattice`. `name` is the file's, for messages."""
    rows = [(n, fields) for n, line in enumerate(lines, 1) if (fields := re.findall(r"[^ \t\r\n]+", line))]
    if not rows:
        raise ValueError(f"{name} has no arc and no final state.")
    arcs = [(number, fields) for number, fields in rows if len(fields) > 2]
    n_needed = 3 if (_is_acceptor(arcs, name) if is_acceptor is None else is_acceptor) else 4

    def state(number: int, field: str) -> int:
        if not (field.isascii() and field.isdigit() and len(field) <= 18):
            raise ValueError(f"Line {number} of {name} has {field!r:.40} where a state's number is due.")
        return int(field)

    def log_weight(number: int, rest: list[str]) -> float:
        if rest and not (_is_number(rest[0]) and float(rest[0]) > -math.inf):
            raise ValueError(f"Line {number} of {name} has {rest[0]!r:.40} where a cost is due.")
        return -float(rest[0]) if rest else 0.0

    start = state(rows[0][0], rows[0][1][0])
    for number, fields in arcs:
        if len(fields) - n_needed not in (0, 1):
            kind = "an acceptor" if n_needed == 3 else "a transducer"
            raise ValueError(
                f"Line {number} of {name} has {len(fields)} fields, but an arc of {kind} has {n_needed}, and "
                "then perhaps a cost."
            )
    return {
        "sources": [state(number, fields[0]) for number, fields in arcs],
        "targets": [state(number, fields[1]) for number, fields in arcs],
        "log_weights": [log_weight(number, fields[n_needed:]) for number, fields in arcs],
        "labels": [fields[2] if n_needed == 3 else (fields[2], fields[3]) for _, fields in arcs],
        "start": start,
        "finals": {state(n, fields[0]): log_weight(n, fields[1:]) for n, fields in rows if len(fields) <= 2},
    }


def _is_acceptor(arcs: list[tuple[int, list[str]]], name: str) -> bool:
    """A fourth field is an acceptor's cost or a transducer's output. Labels are words or whole numbers."""
    if (sizes := {len(fields) for _, fields in arcs}) != {4}:
        return 5 not in sizes
    fourths = [fields[3] for _, fields in arcs]
    if all(map(str.isdigit, fourths)):
        raise ValueError(
            f"The fourth field of {name}'s arcs could be a cost or an output label. Pass acceptor=True for "
            "the first, or acceptor=False for the second."
        )
    return 2 * sum(map(_is_number, fourths)) > len(fourths)


def _is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)", field, re.I))
