"""Time indices: that they are in order and evenly spaced, and how they go on."""

from typing import Any

import numpy as np
import pandas as pd

from derivations.errors import DataError


def _ticks(index: Any) -> Any:
    """The times as whole numbers, in the calendar unit in which they are spaced."""
    if isinstance(index, pd.PeriodIndex):
        return index.asi8
    if not isinstance(index, pd.DatetimeIndex):
        return np.asarray(index)
    local = index.tz_localize(None)
    months, days = np.asarray(local.year * 12 + local.month), local.to_numpy().astype("datetime64[D]")
    if len(set(months)) == len(set(local)) and (local.day.nunique() == 1 or local.is_month_end.all()):
        return months
    if len(set(days)) < len(set(local)):
        return index.asi8
    on_workdays = np.is_busday(days).all() and np.median(np.abs(np.diff(days).astype(int))) == 1
    return np.busday_count(days[0], days) if on_workdays else days.astype(np.int64)


def check_spacing(ticks: Any, labels: Any) -> None:
    steps = np.diff(ticks)
    if not len(steps):
        return
    for is_bad, problem in (
        (steps < 0, "are out of order: {} is followed by {}; sort the series"),
        (steps == 0, "repeat: {} is followed by {}; keep one count for each time"),
        (steps > steps.min(), "have a gap between {} and {}; add the times between, with their counts left empty"),
    ):
        if is_bad.any():
            first = int(np.argmax(is_bad))
            shown = (str(labels[k]).removesuffix(" 00:00:00") for k in (first, first + 1))
            raise DataError("the times " + problem.format(*shown))


def check_dates(index: Any) -> None:
    if (isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and len(index) > 1 and index.freq is None) or isinstance(
        index, pd.PeriodIndex
    ):
        if index.hasnans:
            raise DataError(f"the time at position {int(np.argmax(index.isna())) + 1} is missing")
        check_spacing(_ticks(index), index)


def future(index: Any, length: int, horizon: int) -> Any:
    """The next `horizon` labels: dates or numbers where the index has a step, else positions."""
    ahead = range(1, horizon + 1)
    if isinstance(index, pd.DatetimeIndex) and len(index) > 2:
        step = index.freq or pd.DatetimeIndex(index, freq="infer").freq
        if step is None:
            return pd.DatetimeIndex(
                [index[-1] + pd.DateOffset(months=k * int(np.diff(_ticks(index))[0])) for k in ahead]
            )
        return pd.date_range(index[-1], periods=horizon + 1, freq=step, name=index.name)[1:]
    if isinstance(index, pd.PeriodIndex) or (index is not None and index.dtype.kind in "iu"):
        steps = set(np.diff(_ticks(index)).tolist())
        if len(steps) == 1:
            size = steps.pop() // (index.freq.n if isinstance(index, pd.PeriodIndex) else 1)
            return pd.Index([index[-1] + k * size for k in ahead], name=index.name)
    return pd.RangeIndex(length, length + horizon)
