"""Dates as people type them."""

import datetime

import numpy as np
import pandas as pd
import pytest

from fastgibbs.data.covariates import read_column, read_times
from fastgibbs.data.dates import as_dates, read_dates


def read(*cells, **params):
    return np.datetime_as_string(as_dates(read_dates("when", cells, **params)), "m").tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2020-03-01", " 2020/3/1 ", "2020.03.01", "20200301", "1 March 2020", "1st of MARCH 2020", "2020m3",
        "March 1, 2020", "2020-W09-7", "Sun, 1 Mar 2020", "01-Mar-2020", "Mar 2020", "2020-03", "3/2020",
        "2020年3月1日", "2020-03-01 00:00:00",
        "2020-03-01T01:00:00+01:00", "2020-03-01T00:00Z", "2020-03-01 12:00 AM EST",
    ],
)  # fmt: skip
def test_the_ways_to_write_a_date_agree(text):
    assert read(text) == ["2020-03-01T00:00"]


def test_years_quarters_and_old_dates():
    assert read("1492", "2020Q2", "Q4 1999", "July 4, 1776", None) == [
        "1492-01-01T00:00", "2020-04-01T00:00", "1999-10-01T00:00", "1776-07-04T00:00", "NaT",
    ]  # fmt: skip


@pytest.mark.parametrize("mark", "/.-")
def test_one_date_settles_the_order_for_all(mark):
    doubtful, by_day, by_month = (
        text.replace("/", mark) for text in ("1/3/2020 9:30", "25/3/2020", "3/25/2020")
    )
    assert read(doubtful, by_day, "2020-01-03")[::2] == ["2020-03-01T09:30", "2020-01-03T00:00"]
    assert read(doubtful, by_month)[0] == read(doubtful, day_first=False)[0] == "2020-01-03T09:30"
    with pytest.raises(ValueError, match=r"when has dates .* --day-first or --month-first"):
        read(doubtful, "4/4/2020", "2020-03-25")
    with pytest.raises(ValueError, match="has both"):
        read(by_day, by_month)
    with pytest.raises(ValueError, match="for document 0, which is no date"):
        read(by_day, day_first=False)


def test_a_year_of_two_digits_does_not_depend_on_today():
    with pytest.warns(UserWarning, match="1969 to 2068"):
        assert read("25/3/68", "25/3/69", "1-Mar-21") == [
            "2068-03-25T00:00",
            "1969-03-25T00:00",
            "2021-03-01T00:00",
        ]


@pytest.mark.parametrize(
    "text", ["2020-02-30", "2020-25-03", "March 3", "soon", "12:30", "9" * 40, "1 März 2020"]
)
def test_what_is_no_date_is_named(text):
    with pytest.raises(ValueError, match=r"when has .* for document 1"):
        read("2020-03-01", text)


def test_every_type_of_date_gives_the_same_days():
    texts = ["2020-03-01", None, "1790-01-08"]
    moments = pd.Series(pd.to_datetime(texts))
    dates = [text and datetime.date.fromisoformat(text) for text in texts]
    for column in (
        texts,
        dates,
        moments,
        moments.to_numpy("datetime64[D]"),
        moments.dt.tz_localize("UTC"),
        moments.dt.to_period("D"),
    ):
        for read_one in (read_times(column, 3), read_column("when", column, 3)):
            assert read_one.kind == "date"
            np.testing.assert_array_equal(read_one.values, [18322, np.nan, -65736])


@pytest.mark.parametrize(
    "texts",
    [
        ["May", "June"],
        ["2019", "2020"],
        ["1-2", "3-4"],
        ["18-24", "25-34"],
        ["2019-2020", "2020-2021"],
        ["Obama 2012", "Trump 2016"],
    ],
)
def test_texts_that_are_not_plainly_dates_stay_categories(texts):
    assert read_column("x", texts, 2).kind == "category"


def test_times_may_be_numbers_that_are_written_as_text():
    assert read_times(["1990", " 2000.5"], 2).values.tolist() == [1990, 2000.5]
    with pytest.raises(ValueError, match="times must hold numbers or dates"):
        read_times([True, False], 2)


def test_a_month_as_excel_shows_it():
    with pytest.warns(UserWarning, match="two digits"):
        assert read("Jan-96", "Jan-01") == ["1996-01-01T00:00", "2001-01-01T00:00"]


def test_dates_that_a_spreadsheet_has_half_read_are_refused():
    early = [datetime.date(2020, month, 3) for month in range(1, 11)]
    with pytest.raises(ValueError, match="swapped their days and months"):
        read(*early, "3/25/2020")
    assert len(read(*early, datetime.date(2020, 1, 20), "3/25/2020")) == 12
