"""CorefUD files: CoNLL-U whose last column has brackets around the mentions, as in Entity=(e1-person-2."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from fastgibbs._io.drafts import StrPath
from fastgibbs._io.files import TextFile
from fastgibbs._io.writing import write_file
from fastgibbs.meaning.coreference.mentions import Mentions

Document = dict[str, Any]

FIELDS = "eid-etype-head-other"

_BRACKET = re.compile(r"\(([^()]+)(\))?|([^()]+)\)")
_PART = re.compile(r"(.*?)(?:\[(\d{1,4})/(\d{1,4})\])?")
_NEW_DOCUMENT, _FIELDS = (
    re.compile(r"#\s*newdoc\b(?:\s+id\s*=\s*(.*))?"),
    re.compile(r"#\s*global\.Entity\s*=\s*(\S+)"),
)
_OF_OLD_ENTITIES = ("Entity=", "Bridge=", "SplitAnte=", "Split=")


def read_corefud(path: StrPath, *, encoding: str = "utf-8") -> list[Document]:
    """A dict for each document, as `Coreference` takes it. Each mention also has its true "entity".

    Empty nodes count as tokens. A mention with gaps spans them, and lists its "parts". A document's "lines"
    keep the rest of the file for `write_corefud`.
    """
    file, documents, fields = TextFile(path, encoding), list[Document](), FIELDS.split("-")
    for is_filled, block in groupby(enumerate(file, 1), lambda row: bool(row[1].strip())):
        rows = [(number, line.strip()) for number, line in block if is_filled]
        for _, line in rows:
            fields = found[1].split("-") if (found := _FIELDS.match(line)) else fields
            if (found := _NEW_DOCUMENT.match(line)) or not documents:
                documents.append(
                    {
                        "id": (found and found[1]) or str(len(documents) + 1),
                        "sentences": [],
                        "mentions": [],
                        "lines": [],
                    }
                )
        if tokens := [
            (f"Line {number:,} of {file.name}", line.split("\t")) for number, line in rows if _is_token(line)
        ]:
            if wrong := next((where for where, cells in tokens if len(cells) != 10), None):
                raise ValueError(f"{wrong} must have CoNLL-U's ten columns, between tabs.")
            documents[-1]["mentions"] += [
                {"sentence": len(documents[-1]["sentences"])} | own for own in _mentions(tokens, fields)
            ]
            documents[-1]["sentences"].append([cells[1] for _, cells in tokens])
            documents[-1]["lines"].append([line for _, line in rows])
    if not any(document["mentions"] for document in documents):
        raise ValueError(
            f"{file.name} has no mention. In CorefUD, the last column marks each, as in Entity=(e1-person-1)."
        )
    return documents


def write_corefud(path: StrPath, documents: Any, entities: Any) -> None:
    """Writes the documents with each mention's entity, as `predict` gives them. The other columns and
    comments of a file that was read are kept; but not the entities' types and bridges, which were of the old
    entities."""
    mentions = Mentions.read(documents := list(documents))
    numbers = mentions.in_given_order(mentions.read_entities(entities))

    def lines() -> Iterator[str]:
        names = dict[tuple[int, int], str]()  # which must differ throughout a file
        for number, (document, own) in enumerate(zip(documents, numbers, strict=True)):
            by_sentence = defaultdict[int, list[Any]](list)
            for mention, entity in zip(document["mentions"], own.tolist(), strict=True):
                if entity < 0:
                    raise ValueError(f"entities has None for document {number}.")
                by_sentence[mention["sentence"]].append(
                    (mention, names.setdefault((number, entity), f"e{len(names) + 1}"))
                )
            title = " ".join(str(document.get("id", number + 1)).split())
            yield f"# newdoc id = {title}\n# global.Entity = {FIELDS}\n"
            for place, tokens in enumerate(document["sentences"]):
                words = (" ".join(token.split()) or "_" for token in tokens)
                bare = [f"{n}\t{word}\t_\t_\t_\t_\t{int(n > 1)}\t_\t_\t_" for n, word in enumerate(words, 1)]
                yield from _marked(
                    document["lines"][place] if "lines" in document else bare,
                    _brackets(by_sentence[place], len(tokens)),
                )

    write_file(path, (line.encode(errors="replace") for line in lines()))


def _is_token(line: str) -> bool:
    """Not a comment, nor a range of tokens that are written as one."""
    return not line.startswith("#") and not re.match(r"\d+-\d+\t", line)


def _mentions(tokens: list[tuple[str, list[str]]], fields: list[str]) -> list[dict[str, Any]]:
    found, waiting, unfinished = list[Any](), defaultdict[str, list[Any]](list), dict[str, Any]()
    for place, (where, cells) in enumerate(tokens):
        value = next(
            (own.removeprefix("Entity=") for own in cells[9].split("|") if own.startswith("Entity=")), ""
        )
        for opening, is_closed, name in _BRACKET.findall(value):
            if opening:
                given = dict(zip(fields, opening.split("-"), strict=False))
                entity, part, _ = _PART.fullmatch(
                    name := given.get("eid", given.get("GRP", opening))
                ).groups()  # type: ignore[union-attr]
                if part in (None, "1") or entity not in unfinished:
                    found.append((entity, given.get("head", ""), []))
                    unfinished |= {entity: found[-1]} if part else {}
                parts = (unfinished[entity] if part else found[-1])[2]
                parts.append([place, None])
                waiting[name].append((parts[-1], where))
            if is_closed or not opening:
                if not waiting[name]:
                    raise ValueError(
                        f"{where} closes the mention {name!r:.40}, which its sentence has not opened."
                    )
                waiting[name].pop()[0][1] = place + 1
    for name, own in waiting.items():
        if own:
            raise ValueError(
                f"{own[0][1]} opens the mention {name!r:.40}, which does not end in its sentence."
            )
    return [_mention([cells for _, cells in tokens], *own) for own in found]


def _mention(rows: list[list[str]], entity: str, given_head: str, parts: list[list[int]]) -> dict[str, Any]:
    """Without a head of its own, it takes the first of its words that depends on none of them."""
    places = sorted({place for start, end in parts for place in range(start, end)})
    ids = {rows[place][0] for place in places}
    head = next(
        (place for place in places if rows[place][6] not in ids and rows[place][3] != "PUNCT"), places[0]
    )
    head = (
        places[int(given_head) - 1]
        if re.fullmatch("[0-9]{1,6}", given_head) and 0 < int(given_head) <= len(places)
        else head
    )
    kind = {"PRON": "pronoun", "DET": "pronoun", "PROPN": "name"}.get(rows[head][3], "noun")
    mention = {
        "start": places[0],
        "end": places[-1] + 1,
        "head": head,
        "kind": kind,
        "features": rows[head][5],
        "entity": entity,
    }
    return mention | ({"parts": parts} if len(parts) > 1 else {})


def _brackets(mentions: list[tuple[Mapping[str, Any], str]], n_tokens: int) -> list[str]:
    """For each token. Those that close come first, the innermost first; and one of a single word lies inside
    all."""
    spans = []
    for mention, name in mentions:
        parts = mention.get("parts", [(mention["start"], mention["end"])])
        head = 1 + sum(max(min(end, mention["head"]) - start, 0) for start, end in parts)
        spans += [
            (start, -end, name + f"[{n}/{len(parts)}]" * (len(parts) > 1), head)
            for n, (start, end) in enumerate(parts, 1)
        ]
    closings, openings, singles = ([""] * n_tokens for _ in range(3))
    for start, minus_end, name, head in sorted(spans):
        if start == (last := -minus_end - 1):
            singles[start] += f"({name}--{head})"
        else:
            openings[start] += f"({name}--{head}"
            closings[last] = f"{name})" + closings[last]
    return [
        closing + opening + single if opening else single + closing
        for closing, opening, single in zip(closings, openings, singles, strict=True)
    ]


def _marked(lines: list[str], brackets: list[str]) -> Iterator[str]:
    marks = iter(brackets)
    for line in lines:
        if _is_token(line):
            start, _, last = line.rpartition("\t")
            kept = [own for own in last.split("|") if own != "_" and not own.startswith(_OF_OLD_ENTITIES)]
            line = f"{start}\t{'|'.join([f'Entity={mark}' for mark in [next(marks)] if mark] + kept) or '_'}"
        if not _NEW_DOCUMENT.match(line) and not _FIELDS.match(line):
            yield f"{line}\n"
    yield "\n"
