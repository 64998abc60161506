"""Reading times from the labels of a file's columns or of a pandas index."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from derivations.errors import DataError
from numeric.dates import check_dates, check_spacing

CALENDAR_NAME = (
    r"(?:epi|iso)?[ _.]?(?:year|week|month)(?:[ _.]?(?:no|num|number))?"
    r"|yr|jahr|monat|season|quarter|day|hour|date|time|period|t"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_PART = rf"(?P<unit>[mqw]?)(?P<part>\d{{1,2}}|{_MONTH})"
_PERIODS = (rf"{_YEAR}[-/._ ]?{_PART}", rf"{_PART}[-/., ]+{_YEAR}")
_SHORT_YEAR = (rf"(?P<part>{_MONTH})[- ](?P<year>\d\d?)", rf"(?P<year>\d\d?)[- ](?P<part>{_MONTH})")
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*|\d{4}[-/](?:\d\d?|\d{4})|\d\d?[-/]\d{4}|\d\d?\.(?:19|20)\d\d"
    rf"|\d{{4}}[-/._ ]?(?:[mqw]\d\d?|{_MONTH})|[mqw]\d\d?[-/., ]+\d{{4}}|\d\d?[- ]{_MONTH}"
    rf"|(?:\w+,? )?[\d. -]*{_MONTH}[\d.,: -]*\d(?: ?[ap]m)?",
    re.I,
)
_COMPACT = r"(?:19|20)\d\d(?:[0-5]\d|[01]\d[0-3]\d)"  # 202401 and 20240131
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?"
_OFFSET = r"(?:(?<=:\d\d)|(?<=\.\d{3})|(?<=\.\d{6})) ?(?:Z|UTC|[-+]\d\d:?\d\d)$"
_PER_YEAR = {"month": 12, "quarter": 4, "week": 52}
_SHORTEST_CYCLE = {4: 4, 7: 7, 12: 12, 24: 24, 30: 28, 31: 28, 52: 52, 53: 52, 365: 365, 366: 365}  # by the longest


class Column(NamedTuple):
    name: str
    cells: Any  # a pandas Series of text


def is_date(cell: str) -> bool:
    return len(cell) < 36 and _DATE.fullmatch(cell) is not None


def holds_dates(cells: Any) -> bool:
    first = cells.iloc[:200]
    if len(first) > 3 and first.str.fullmatch(_COMPACT).all():  # unlike large counts, these go on in one small step
        return len(first.iloc[0]) == 8 or bool(np.median(np.abs(np.diff(_values(first)))) == 1)
    return bool(first.map(is_date).mean() > 0.5)


def is_part_of_date(cell: str) -> bool:
    """The name of a month or a quarter, or a time of day."""
    return re.fullmatch(f"{_MONTH}|q[1-4]|{_CLOCK}", cell, re.I) is not None


def may_be_years(values: Any) -> bool:
    return bool(values.min() > 1500 and values.max() < 2200)


def _values(cells: Any) -> Any:
    """Numbers, with months and quarters as theirs; nan for anything else."""
    text = cells.str.lower().str.replace(r"(?<=\d) ?(?:\*+|\(?[epr]\)?)$", "", regex=True)  # a footnote's mark
    months = text.str[:3].map({name: number for number, name in enumerate(_MONTHS, 1)})
    return pd.to_numeric(text.str.lstrip("qw").str.replace(",", "."), errors="coerce").fillna(months).to_numpy(float)


def _even(readings: Iterable[Callable[[], Any]]) -> list[Any]:
    """The readings that are evenly spaced. If none is, a gap is a likelier cause than disorder."""
    found, problems = [], []
    for read in readings:
        try:
            found.append(read())
        except DataError as error:
            problems.append(error)
    if not found:
        raise min(problems, key=lambda error: ("be read" in error.message, "order" in error.message))
    return found


def _dates(cells: Any, day_first: bool = False, utc: bool = False) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            dates = pd.DatetimeIndex(pd.to_datetime(cells.to_numpy(), dayfirst=day_first, format="mixed", utc=utc))
    except (ValueError, OverflowError) as error:
        raise DataError(f"the dates cannot be read: {str(error).splitlines()[0]}") from None
    readings, latest = [dates], date.today().year + 1
    if dates.year.max() > latest and not re.search(r"\d{4}", cells.iloc[0]):  # the century is left out
        readings.insert(0, dates.where(dates.year <= latest, dates - pd.DateOffset(years=100)))
    return _even(partial(times_of, reading) for reading in readings)[0]


def _full_dates(cells: Any) -> Any:
    """None if they are evenly spaced both day first and month first, and differ."""
    if cells.str.contains(_OFFSET).any():  # days are even on the wall clock, and hours in universal time
        return _even(
            [partial(_full_dates, cells.str.replace(_OFFSET, "", regex=True)), partial(_dates, cells, utc=True)]
        )[0]
    orders = (False,) if cells.str.match(r"\d{4}").all() else (False, True)
    readings = _even(partial(_dates, cells, day_first) for day_first in orders)
    return readings[0] if readings[0].equals(readings[-1]) else None


def _within_years(years: Any, parts: Any, per_year: int, labels: Any) -> Any:
    """A year may have more parts than `per_year`, as some have 53 weeks. Months and quarters become dates."""
    since = (years - years.min()).astype(int)
    lengths = np.full(since.max() + 1, float(per_year))
    np.maximum.at(lengths, since, parts)
    check_spacing((lengths.cumsum() - lengths)[since] + parts, labels, None if per_year in (4, 12) else 1)
    if per_year not in (4, 12) or not may_be_years(years) or parts.min() < 1 or parts.max() > per_year:
        return None
    return pd.DatetimeIndex(_first_days(years, (parts - 1) * (12 // per_year) + 1).astype("datetime64[s]"))


def _first_days(years: Any, months: Any) -> Any:
    return ((years - 1970) * 12 + months - 1).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")


def _whole(values: Any, labels: Any) -> Any:
    check_spacing(values, labels)
    return pd.Index(values.astype(np.int64))


def _matched(cells: Any, patterns: Iterable[str]) -> Any:
    """The groups of the first pattern that all cells match, or None."""
    pattern = next((p for p in patterns if re.fullmatch(p, cells.iloc[0], re.I)), None)
    groups = None if pattern is None else cells.str.extract(f"^(?:{pattern})$", flags=re.I)
    return None if groups is None or groups["year"].isna().any() else groups


def _periods(cells: Any, groups: Any, name: str = "") -> Any:
    """Such as 2020-01, Q1 2020, 2020W53 and the fiscal 2001/02."""
    years, parts, labels = _values(groups["year"]), _values(groups["part"]), cells.to_numpy()
    if groups["unit"].iloc[0]:
        per_year = next(n for unit, n in _PER_YEAR.items() if unit[0] == groups["unit"].iloc[0].lower())
    elif ((years + 1) % 100 == parts).all():
        return _whole(years, labels)
    elif parts.max() > 12 or "week" in name.lower():
        per_year = 52
    else:
        per_year = 4 if groups["part"].str.fullmatch("[1-4]").all() and years.min() < years.max() else 12
    return _within_years(years, parts, per_year, labels)


def _short_years(cells: Any, groups: Any) -> Any:
    """Jan-20 is a month of 2020 if the months change from row to row; else it is a day of an unknown year."""
    numbers, months = _values(groups["year"]), _values(groups["part"])
    if (np.diff(months) == 0).mean() > 0.5:
        rounds = np.cumsum(np.diff(months, prepend=months[0]) < -6)
        _even(partial(_days, year + rounds, months, numbers, cells.to_numpy()) for year in range(2000, 2004))
        return None
    latest = date.today().year + 1
    return _within_years(latest - (latest - numbers) % 100, months, 12, cells.to_numpy())


def _days(years: Any, months: Any, days: Any, labels: Any) -> None:
    check_spacing(_first_days(years, months).astype(np.int64) + days, labels)


def _cyclic(values: Any, labels: Any, length: int) -> None:
    """Months, weeks or days with no year beside them."""
    rounds = np.cumsum(np.diff(values, prepend=values[0]) < -length / 2 + 1)
    _within_years(rounds, values + (values.min() == 0), length, labels)


def _decimal_years(values: Any, labels: Any) -> None:
    steps = np.diff(values)
    usual = np.median(np.abs(steps)) or 1.0
    check_spacing(np.cumsum([0, *(np.sign(steps) * (1 + (steps > 1.75 * usual)))]), labels, 1)


def _labelled(cells: Any, others: list[Column], heading: str = "") -> Any:
    if cells.str.fullmatch(r"\d{4}[-/]\d{4}").all():
        return _whole(_values(cells.str[:4]), cells.to_numpy())
    if (groups := _matched(cells, _PERIODS)) is not None:
        return _periods(cells, groups, heading)
    if (groups := _matched(cells, _SHORT_YEAR)) is not None:
        return _short_years(cells, groups)
    if cells.str.fullmatch(r"[^\W\d]+\.?[- ]\d\d(?:\d\d)?").all():  # months in another language
        return None
    cells = cells.str.replace(r"/\d{4}-\d\d-\d\d$", "", regex=True)  # pandas writes a week as its first and last day
    for name, other in others if cells.duplicated().any() else []:
        if other.str.fullmatch(_CLOCK).all():
            return _full_dates(cells + " " + other)
        if name.lower() == "hour" and np.isfinite(hours := _values(other)).all():
            return _full_dates(cells + [f" {hour - (hours.max() == 24):.0f}:00" for hour in hours])
    return _full_dates(cells)


def _cycle(name: str, values: Any) -> int | None:
    """The length of the round that a column counts through, where its name or its range shows one."""
    named = next((n for unit, n in _PER_YEAR.items() if unit in name.lower() and values.max() <= n + 1), None)
    wraps = (np.diff(values) < 0).any() and (values % 1 == 0).all() and values.min() >= 0
    return named or (_SHORTEST_CYCLE.get(int(values.max() + (values.min() == 0))) if wraps else None)


def _beside_years(years: Any, columns: list[tuple[Column, Any]], is_divided: bool) -> Any:
    """Years that repeat, with whatever divides them. If nothing does, the table holds several series."""
    named = {column.name.lower(): values for column, values in columns}
    if {"month", "day"} <= named.keys():
        days = pd.Series([f"{y:.0f}-{m:02.0f}-{d:02.0f}" for y, m, d in zip(years, named["month"], named["day"])])
        return _labelled(days, [Column(column.name, column.cells.set_axis(days.index)) for column, _ in columns])
    cycles = [(length, column, values) for column, values in columns if (length := _cycle(column.name, values))]
    if not cycles:
        changes = np.flatnonzero(np.diff(years, prepend=0)) if is_divided else slice(None)
        check_spacing(years[changes], years[changes].astype(int), 1)
        return None
    length, column, parts = max(cycles, key=lambda cycle: cycle[0])
    labels = [f"{year:.0f} {column.name.lower() or 'part'} {cell}" for year, cell in zip(years, column.cells)]
    return _within_years(years, parts, length, labels) if length in (4, 12, 52, 365) else _cyclic(parts, labels, length)


def _numbered(columns: list[Column]) -> Any:
    numeric = [(column, values) for column in columns if np.isfinite(values := _values(column.cells)).all()]
    yearly = [(column, values) for column, values in numeric if may_be_years(values)]
    others = [(column, values) for column, values in numeric if not may_be_years(values)]
    for column, values in yearly:
        if (values % 1).any():
            readings = [partial(_decimal_years, values, column.cells.to_numpy())]
            if (groups := _matched(column.cells, _PERIODS)) is not None:  # 2020.01 may be a month as well
                readings.append(partial(_periods, column.cells, groups))
            return _even(readings)[0]
        named = [other for other in columns if other is not column and re.fullmatch(CALENDAR_NAME, other.name, re.I)]
        is_divided = bool(named) or len(numeric) < len(columns) or values.min() == values.max()
        if len(set(values)) < len(values) / 1.5:
            return _beside_years(values, others, is_divided)
    index, has_names = None, any(re.fullmatch(CALENDAR_NAME, column.name, re.I) for column, _ in numeric)
    for column, values in [*others, *yearly]:
        is_coarse = len(numeric) > 1 and (np.diff(values) == 0).mean() > 0.5
        is_leftover = has_names and not may_be_years(values) and re.fullmatch("|unnamed.*", column.name, re.I)
        if is_coarse or is_leftover or (values % 1).any():
            continue
        if (length := _cycle(column.name, values)) and (np.diff(values) < 0).any():
            _cyclic(values, column.cells.to_numpy(), length)
        else:
            index = _whole(values, column.cells.to_numpy())
    return index


def time_index(columns: list[Column]) -> Any:
    """The times, checked for order, repeats and gaps; None where there are none that can be an index."""
    if not columns or len(columns[0].cells) < 2:
        return None
    dated, others = list[Column](), list[Column]()
    for column in columns:
        (dated if holds_dates(column.cells) else others).append(column)
    if others:  # the date of an update is the same in every row
        dated = [column for column in dated if column.cells.nunique() > 1]
    if not dated:
        return _numbered(others)
    name, cells = max(dated, key=lambda column: column.cells.nunique())
    if cells.duplicated().mean() > 0.5 and any(unit in other.name.lower() for other in others for unit in _PER_YEAR):
        return _numbered(others)  # a season, beside its weeks
    return _labelled(cells, columns, name)


def times_of(index: Any) -> Any:
    """The times that a pandas index stands for, checked; the index itself where it shows no others.

    Numbers are times only if they are years or have a time's name: sorting or filtering a table leaves its row numbers
    out of order.
    """
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        check_dates(index)
        return index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    timed = list(map(_stands_for_times, levels))
    # Beside times, other numbers are their parts, as after a groupby.
    levels = [level for level, is_time in zip(levels, timed) if is_time or (any(timed) and level.dtype.kind in "iu")]
    columns = [Column(str(level.name or ""), _text(level)) for level in levels]
    found = time_index(columns)
    return index if found is None else found.rename(index.name)


def _stands_for_times(level: Any) -> bool:
    first = _text(level[:200])
    values = level if level.dtype.kind in "iuf" else _values(first)
    return (
        bool(re.fullmatch(CALENDAR_NAME, str(level.name), re.I))
        or may_be_years(values)
        or (holds_dates(first) and not (level.name is None and level.dtype.kind in "iu"))
    )


def _text(labels: Any) -> Any:
    return pd.Series([str(label) for label in labels], dtype=object)
