"""Dates as people type them, read as days since 1970."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from fastgibbs._checks import warn

EPOCH = datetime(1970, 1, 1)
LAST_SHORT_YEAR = 68  # as in POSIX, a year of two digits is from 1969 to 2068
FEWEST_HALF_READ = 8  # so many dates are rarely all early in their months by chance

# Such as 3/1/2020, in which either of the first two numbers may be the day.
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- /]?(\d{4})", re.IGNORECASE)
_IN_CHARACTERS = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월](?: ?(\d\d?) ?[日일])?")
_WEEK = re.compile(r"\d{4}-?W\d\d(-?\d)?")
_MONTH_AND_SHORT_YEAR = re.compile(r"([A-Za-z]{3,9})-(\d\d)")  # as Excel shows a month
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-(\d\d)")
_YEAR_AND_MONTH = re.compile(r"(\d{4})[-/.mM](\d\d?)|(\d\d?)[-/.](\d{4})")


class _Calendar(parser.parserinfo):
    """dateutil would choose the century by today's date, so a result would depend on the clock."""

    def __init__(self) -> None:
        super().__init__()
        self.has_met_short_year = False

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        if century_specified or year >= 100:
            return year
        self.has_met_short_year = True
        return year + (2000 if year <= LAST_SHORT_YEAR else 1900)


def looks_like_date(text: str) -> bool:
    """Whether the text is a date and could hardly be anything else, as "May" or "2020" could."""
    has_parts = len(re.findall(r"\d+|[^\W\d_]+", text)) > 1
    has_year = bool(re.search(r"\d{4}|\d\W+\w+\W+\d\d", text) or _MONTH_AND_SHORT_YEAR.fullmatch(text))
    return has_parts and has_year and any(_parse(text, first, _Calendar()) for first in (True, False))


def read_dates(
    name: str, cells: Iterable[object], day_first: bool | None = None, ids: Sequence[str] = ()
) -> NDArray[np.float64]:
    """The days of texts, dates or datetimes; NaN for None. The column's `name` and the documents' `ids` are
    for messages."""
    listed, calendar = list(cells), _Calendar()
    texts = list(dict.fromkeys(cell for cell in listed if isinstance(cell, str)))
    _check_not_half_read(name, listed)
    day_first = _is_day_first(name, texts) if day_first is None else day_first
    parsed = {text: _parse(text, day_first, calendar) for text in texts}
    if calendar.has_met_short_year:
        warn(f"{name} has years of two digits, which are taken to be from 1969 to 2068.")
    moments = [parsed[cell] if isinstance(cell, str) else cell for cell in listed]
    for number, (cell, moment) in enumerate(zip(listed, moments, strict=True)):
        if cell is not None and not isinstance(moment, date):
            raise ValueError(
                f"{name} has {cell!r:.60} for document {ids[number] if ids else number}, which is no date. "
                "Write it as in 2020-03-01, or leave it blank."
            )
    return np.array([days_of(moment) if isinstance(moment, date) else np.nan for moment in moments])


def days_of_digits(numbers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """None unless all that are known are dates written as 20200301, or all as 202003."""
    known = numbers[~np.isnan(numbers)]
    for day_digits in (100, 1):
        is_in_range = (known >= 1000_00 * day_digits) & (known < 3000_00 * day_digits)
        if len(known) and is_in_range.all() and not (known % 1).any():
            distinct, places = np.unique(known if day_digits > 1 else 100 * known + 1, return_inverse=True)
            with suppress(ValueError):
                days, own = numbers.copy(), [days_of(date.fromisoformat(f"{one:.0f}")) for one in distinct]
                days[~np.isnan(numbers)] = np.array(own)[places]
                return days
    return None


def days_of(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    plain = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return (datetime.combine(plain.date(), plain.time()) - EPOCH) / timedelta(days=1)


def as_dates(days: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return np.round(days * 86_400).astype("datetime64[s]")


def _check_not_half_read(name: str, cells: list[object]) -> None:
    """A spreadsheet that expects the other order makes wrong dates of all days up to 12, and leaves the rest
    as texts."""
    texts = {str(cell).strip() for cell in cells}
    days = [int(found[1]) for text in texts if (found := _YEAR_FIRST.match(text))]
    others = sorted(text for text in texts if _YEAR_LAST.match(text))
    are_left = all(max(map(int, re.findall(r"\d+", text)[:2])) > 12 for text in others)
    if others and are_left and len(days) >= FEWEST_HALF_READ and max(days) <= 12:
        raise ValueError(
            f"{name} has texts such as {others[0]!r:.40} among real dates, none of which is past the 12th. A "
            "spreadsheet has probably swapped their days and months. Import the column again, as text."
        )


def _is_day_first(name: str, texts: Collection[str]) -> bool:
    """One date such as 25/3/2020 settles it for the whole column."""
    parts = {
        text: (int(found[1]), int(found[3])) for text in texts if (found := _YEAR_LAST.match(text.strip()))
    }
    by_day = next((text for text, (first, second) in parts.items() if first > 12 >= second), None)
    by_month = next((text for text, (first, second) in parts.items() if second > 12 >= first), None)
    if by_day and by_month:
        raise ValueError(
            f"{name} has both {by_day!r:.40}, with the day first, and {by_month!r:.40}, with the month "
            "first. Write all dates in one way, such as 2020-03-01."
        )
    doubtful = next((text for text, (first, second) in parts.items() if first != second <= 12 >= first), None)
    if doubtful and not (by_day or by_month):
        raise ValueError(
            f"{name} has dates such as {doubtful!r:.40}, which could have the day first or the month first. "
            "Say which with --day-first or --month-first; in Python, convert them with pandas.to_datetime."
        )
    return bool(by_day)


def _parse(text: str, day_first: bool, calendar: _Calendar) -> datetime | None:
    """None unless the text is a date with a year. One without a day or a month takes the first."""
    text = text.strip()
    if found := _YEAR_LAST.match(text):
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        year = calendar.convertyear(int(found[4]), len(found[4]) == 4)
        text = f"{year:04}-{month}-{day}{text[found.end() :]}"
    elif found := _QUARTER.fullmatch(text):
        text = f"{found[1] or found[4]}-{3 * int(found[2] or found[3]) - 2}-1"
    elif found := _IN_CHARACTERS.fullmatch(text):
        text = f"{found[1]}-{found[2]}-{found[3] or 1}"
    elif found := _YEAR_AND_MONTH.fullmatch(text):
        text = f"{found[1] or found[4]}-{found[2] or found[3]}-1"
    elif found := _MONTH_AND_SHORT_YEAR.fullmatch(text):
        text = f"1 {found[1]} {calendar.convertyear(int(found[2]))}"
    # dateutil would swap a month above 12 with the day.
    if len(text) > 60 or re.match(r"\d{4}[-/.](1[3-9]|[2-9]\d)", text):
        return None
    try:
        text = date.fromisoformat(text).isoformat() if _WEEK.fullmatch(text) else text
        # The name of a zone, such as EST, is ambiguous, so only an offset in hours counts.
        moment = parser.parse(text, calendar, default=datetime.min, tzinfos=lambda _, offset: offset)
        days_of(moment)  # which fails for an offset that no zone has
    except (ValueError, OverflowError):
        return None
    return moment if moment.year > datetime.min.year else None
