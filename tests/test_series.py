"""What counts as a series, and how its index goes on."""

import numpy as np
import pandas as pd
import pytest

import symcount as sc
from numeric.dates import future
from numeric.series import MISSING, as_series


@pytest.mark.parametrize(
    "data",
    [
        [1, None, 3],
        (1.0, np.nan, 3.0),
        np.ma.array([1, 9, 3], mask=[0, 1, 0]),
        np.array([[1], [np.nan], [3]]),
        pd.Series([1, pd.NA, 3], dtype="Int64"),
        pd.DataFrame({"count": [1, None, 3]}),
        [1, pd.NA, 3],
        pd.array([1, None, 3], dtype="Int64"),
    ],
    ids=lambda data: type(data).__name__,
)
def test_containers_and_missing_values(data):
    assert as_series(data).counts.tolist() == [1, MISSING, 3]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([1, -1, 2], "-1 at position 2 is negative"),
        ([1, 2, 2.5], "2.5 at position 3 is not a whole number"),
        ([1, np.inf], "position 2 is above the limit"),
        ([1, 10**400], "position 2 is above the limit"),
        ([1, "x"], "'x' at position 2 is not a number"),
        (pd.Series([1, -2], ["a", "b"]), r"position 2 \(b\)"),
        ([], "one series"),
        ([[1, 2], [3, 4]], "pick one column"),
        ([[1, 2], [3]], "different lengths"),
        ([None, None], "every value"),
        ("counts.csv", "read a file"),
    ],
)
def test_bad_values_are_named(data, cause):
    with pytest.raises(sc.SymcountError, match=cause):
        as_series(data)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (["2020-01-01", "2020-03-01", "2020-02-01"], "out of order"),
        (["2020-01-01", "2020-01-02", "2020-01-02"], "repeat"),
        (["2020-01-01", "2020-02-01", "2020-04-01"], "gap between 2020-02-01 and 2020-04-01"),
        (["2020-01-01", None, "2020-01-03"], "position 2 is missing"),
    ],
)
def test_uneven_dates(dates, cause):
    with pytest.raises(sc.SymcountError, match=cause):
        as_series(pd.Series([1, 2, 3], pd.to_datetime(dates)))


@pytest.mark.parametrize(
    "index",
    [
        *(pd.date_range("2020-01-01", periods=12, freq=step) for step in ("D", "W", "B", "MS", "ME", "QE", "YS", "6h")),
        pd.date_range("2021-03-24", periods=12, freq="D", tz="Europe/Berlin"),
        pd.date_range("2020-01-15", periods=12, freq=pd.DateOffset(months=1)),
        pd.date_range("2020-01-01", periods=12, freq="28D"),
        pd.period_range("2020-01", periods=12, freq="Q"),
        pd.Index(range(1990, 2050, 5)),
    ],
    ids=lambda index: str(getattr(index, "freq", None)),
)
def test_the_index_goes_on(index):
    past = pd.Index(index[:9].tolist())  # as read from a file, with no stated frequency
    assert future(as_series(pd.Series(range(9), past)).index, 9, 3).tolist() == index[9:].tolist()


def test_without_times_the_positions_go_on():
    assert future(None, 3, 2).tolist() == future(pd.Index(["a", "b", "c"]), 3, 2).tolist() == [3, 4]
