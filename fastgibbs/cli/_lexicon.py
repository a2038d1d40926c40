"""A lexicon as a file."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@", "\r")


def lexicon_text(rows: Iterable[tuple[str, str, float]], for_spreadsheet: bool) -> bytes:
    """For programs, the exact words between tabs, which no token holds. For a spreadsheet, CSV."""
    if not for_spreadsheet:
        return "".join(f"{source}\t{target}\t{chance:.6g}\n" for source, target, chance in rows).encode()
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["source", "target", "probability"])
    writer.writerows((_as_text(source), _as_text(target), f"{chance:.6g}") for source, target, chance in rows)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a local encoding


def _as_text(word: str) -> str:
    return f"'{word}" if word.startswith(_FORMULA_STARTS) else word
