"""Time indices: that they are in order and evenly spaced, and how they go on."""

from typing import Any

import numpy as np
import pandas as pd

from derivations.errors import DataError


def _ticks(index: Any) -> tuple[Any, Any]:
    """The dates as whole numbers, and the calendar unit that they count."""
    local = index.tz_localize(None)
    months, days = np.asarray(local.year * 12 + local.month), local.to_numpy().astype("datetime64[D]")
    if len(set(months)) == len(set(local)) and local.is_month_end.all():
        return months, pd.offsets.MonthEnd()
    if len(set(months)) == len(set(local)) and local.day.nunique() == 1:
        return months, pd.DateOffset(months=1)
    if len(set(days)) < len(set(local)):
        return index.asi8, pd.Timedelta(1, index.unit)
    if np.is_busday(days).all() and np.median(np.abs(np.diff(days).astype(int))) == 1:
        return np.busday_count(days[0], days), pd.offsets.BusinessDay()
    return days.astype(np.int64), pd.DateOffset(days=1)


def _frequency(index: Any) -> Any:
    return index.freq or pd.DatetimeIndex(index, freq="infer").freq


def check_spacing(ticks: Any, labels: Any, step: int | None = None) -> None:
    """The step is by default the smallest one."""
    steps = np.diff(ticks)
    if not len(steps):
        return
    for is_bad, problem in (
        (steps < 0, "are out of order: {} is followed by {}; sort the series"),
        (steps == 0, "repeat: {} is followed by {}; keep one count for each time"),
        (
            steps > (step or steps.min()),
            "have a gap between {} and {}; add the times between, with their counts left empty",
        ),
    ):
        if is_bad.any():
            first = int(np.argmax(is_bad))
            shown = (str(labels[k]).removesuffix(" 00:00:00") for k in (first, first + 1))
            raise DataError("the times " + problem.format(*shown))


def check_dates(index: Any) -> None:
    """For a DatetimeIndex or a PeriodIndex."""
    if index.hasnans:
        raise DataError(f"the time at position {int(np.argmax(index.isna())) + 1} is missing")
    if isinstance(index, pd.PeriodIndex):
        check_spacing(index.asi8, index)
    elif len(index) > 1 and not (index.is_monotonic_increasing and _frequency(index)):
        check_spacing(_ticks(index)[0], index)


def future(index: Any, length: int, horizon: int) -> Any:
    """The next `horizon` labels: dates or numbers where the index has a step, else positions."""
    ahead = range(1, horizon + 1)
    if isinstance(index, pd.DatetimeIndex) and len(index) > 2:
        if step := _frequency(index):
            return pd.date_range(index[-1], periods=horizon + 1, freq=step, name=index.name)[1:]
        ticks, unit = _ticks(index)
        return pd.DatetimeIndex([index[-1] + k * int(ticks[1] - ticks[0]) * unit for k in ahead], name=index.name)
    if (is_period := isinstance(index, pd.PeriodIndex)) or (index is not None and index.dtype.kind in "iu"):
        steps = set(np.diff(index.asi8 if is_period else index.astype(np.int64)).tolist())
        if len(steps) == 1 and min(steps) > 0:
            size = steps.pop() // (index.freq.n if is_period else 1)
            return pd.Index([index[-1] + k * size for k in ahead], name=index.name)
    return pd.RangeIndex(length, length + horizon)
