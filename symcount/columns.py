"""Which column of a table holds the counts, and which the times."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from derivations.errors import DataError, LimitError, SymcountError
from derivations.limits import COUNT
from numeric.dates import check_dates, check_spacing

_GROUPING = "'’ \u00a0\u202f"
NUMBER = re.compile(rf"[-+−]?(?:[0-9][0-9.,{_GROUPING}]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", ".", "?"}
TIME_NAME = re.compile(
    r"unnamed.*|row[ _.]?(?:names?|n[or]|number)?|(?:epi|iso)?[ _.]?(?:year|week)"
    r"|month|quarter|day|date|time|period|index|idx|id|obs|t|yr|#",
    re.I,
)
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*|\d{4}[-/]\d{1,2}|\d{1,2}/\d{4}|\d{4}[- ]?Q[1-4]"
    r"|(?:\w+,? )?[\d. -]*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d.,: -]*\d\d",
    re.I,
)
_LONGEST_CYCLE = {"month": (12,), "quarter": (4,), "week": (52, 53)}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_date(cell: str) -> bool:
    return len(cell) < 36 and _DATE.fullmatch(cell) is not None


def _numbers(cells: Any) -> Any:
    """nan for what is no plain number; a decimal comma is allowed."""
    plain = cells.str.replace(rf"[{_GROUPING}](\d{{3}})", r"\1", regex=True).str.replace(",", ".").str.replace("−", "-")
    return pd.to_numeric(plain.where(cells.str.fullmatch(NUMBER.pattern)), errors="coerce").to_numpy(float)


def _mostly_dates(cells: Any) -> bool:
    return bool(cells.iloc[:200].map(is_date).mean() > 0.5)


def _may_be_years(values: Any) -> bool:
    return bool(values.min() > 1500 and values.max() < 2200)


def _looks_like_time(values: Any, is_alone: bool) -> bool:
    if len(values) < 4 or np.isnan(values).any():
        return False
    steps = np.diff(values)
    if is_alone:
        return bool((steps == 1).all())
    is_yearly = _may_be_years(values) and (steps >= 0).all()
    is_cyclic = ((steps == 1) | ((values[1:] == 1) & (steps < -2))).all()
    is_rising = (steps > 0).all() and np.median(steps) == steps.min()
    return bool(is_yearly or is_cyclic or is_rising or (steps == -1).all())


def time_columns(names: dict[int, str], body: Any) -> list[int]:
    found = []
    for column in body.columns:
        cells = body[column][body[column] != ""]
        is_named = bool(TIME_NAME.fullmatch(names[column])) and (body.shape[1] > 1 or names[column].lower() == "year")
        is_dated = _mostly_dates(cells)
        is_counted = re.search("count|cases|value", names[column], re.I)
        if is_named or is_dated or (not is_counted and _looks_like_time(_numbers(cells), body.shape[1] == 1)):
            found.append(column)
    return found


def pick_column(names: dict[int, str], body: Any, times: list[int], wanted: str | int | None) -> int:
    columns = list(body.columns)
    labels = {column: names[column] or f"column {position}" for position, column in enumerate(columns, 1)}
    if wanted is not None:
        matches = [c for c in columns if names[c] == str(wanted)] or [
            c for c in columns if names[c].lower() == str(wanted).strip().lower()
        ]
        if not matches and str(wanted).isdecimal() and 1 <= int(wanted) <= len(columns):
            matches = [columns[int(wanted) - 1]]
        if len(matches) != 1:
            problem = "several columns are called" if matches else "there is no column"
            raise DataError(f"{problem} {wanted}; the columns are {', '.join(labels.values())}")
        return matches[0]
    numeric = {
        c: values
        for c in columns
        if c not in times and np.isfinite(values := _numbers(body[c][~body[c].map(is_missing)])).sum() > len(values) / 2
    }
    counted = [c for c, values in numeric.items() if (values % 1 == 0).sum() > len(values) / 2] or list(numeric)
    if len(counted) > 1:
        raise DataError(
            f"several columns hold counts; choose one with --column: {', '.join(labels[c] for c in counted)}"
        )
    if not counted:
        raise DataError(
            f"no column holds counts: {', '.join(labels.values())} look(s) like times, row numbers or text; "
            "to use one, name it with --column"
        )
    for column in columns:
        if column not in numeric and re.fullmatch(
            r"(grand )?(total|sum|mean|average)s?:?", body[column].iloc[-1], re.I
        ):
            raise DataError(f"line {body.index[-1] + 1} is a summary ({body[column].iloc[-1]}), not a count; remove it")
    return counted[0]


def counts_in(cells: Any) -> Any:
    values, is_gap = _numbers(cells), cells.map(is_missing).to_numpy(bool)
    is_grouped = cells.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}").to_numpy(bool)
    has_three_decimals = cells[~is_gap].str.fullmatch(r"\d+[.,]000").all()
    for is_bad, error, problem in (
        (
            is_grouped & ~has_three_decimals,
            DataError,
            "may be a decimal or have a thousands separator; write whole numbers without one",
        ),
        (np.isnan(values) & ~is_gap, DataError, "is not a number; a missing value is left empty or written NA"),
        (values < 0, DataError, "is negative; a missing value is left empty or written NA"),
        (values > COUNT, LimitError, f"is above the limit of {COUNT:,} on a count"),
        (np.isfinite(values) & (values != np.rint(values)), DataError, "is not a whole number"),
    ):
        if is_bad.any():
            raise error(f"line {cells.index[is_bad.argmax()] + 1}: {cells.iloc[is_bad.argmax()][:40]!r} {problem}")
    return values if is_gap.any() else values.astype(np.int64)


def _dates(cells: Any) -> Any:
    """Of day first and month first, the reading in which the dates are evenly spaced; None if both are."""
    readings, problem = [], None
    is_iso = cells.str.match(r"\d{4}").all()
    for day_first in (False,) if is_iso else (False, True):
        try:
            with warnings.catch_warnings(action="ignore"):
                dates = pd.DatetimeIndex(
                    pd.to_datetime(
                        cells.str.replace(r"[- ]Q", "Q", regex=True),
                        dayfirst=day_first,
                        format="mixed",
                        utc=cells.str.contains(r":.*[-+Z]").any(),
                    )
                )
            check_dates(dates)
            readings.append(dates)
        except SymcountError as error:
            problem = problem if problem and "order" not in problem.message else error
        except (ValueError, OverflowError) as error:
            problem = problem or DataError(f"the dates cannot be read: {str(error).splitlines()[0]}")
    if not readings and problem:
        raise problem
    return readings[0] if readings[0].equals(readings[-1]) else None


def _within_years(years: Any, parts: Any, unit: str) -> Any:
    """Years beside months, quarters or weeks."""
    labels, lengths = [f"{year:.0f}, {unit} {part:.0f}" for year, part in zip(years, parts)], _LONGEST_CYCLE[unit]
    last = {year: max(parts[years == year].max(), lengths[0]) for year in set(years)}
    begins = np.cumsum([0, *(last.get(year, lengths[0]) for year in range(int(years.min()), int(years.max())))])
    ticks = begins[(years - years.min()).astype(int)] + parts
    check_spacing(np.append(ticks, ticks[-1] + 1), [*labels, ""])
    if unit == "week":
        return None
    return pd.period_range(
        f"{years[0]:.0f}-{parts[0] * (1 if unit == 'month' else 3):02.0f}", periods=len(years), freq=unit[0].upper()
    )


def time_index(names: dict[int, str], body: Any, times: list[int]) -> Any:
    """The times, checked for order, repeats and gaps; None where the file has none that can be an index."""
    for column in times:
        has_digits = body[column].str.contains(r"\d")
        if 0.5 < has_digits.mean() < 1:
            raise DataError(f"line {has_digits.idxmin() + 1} has no time; remove it, or give it one")
    for column in times:
        cells = body[column]
        if _mostly_dates(cells):
            return _dates(cells)
        if cells.str.fullmatch(r"(19|20)\d\d[01]\d([0-3]\d)?").all() and not (np.diff(_numbers(cells)) == 1).all():
            return _dates(cells.map(_with_dashes))
    return _numbered_times(names, {c: values for c in times if np.isfinite(values := _numbers(body[c])).all()})


def _with_dashes(digits: str) -> str:
    """20240131 as 2024-01-31, and 202401 as 2024-01."""
    return "-".join(filter(None, (digits[:4], digits[4:6], digits[6:])))


def _numbered_times(names: dict[int, str], numbers: dict[int, Any]) -> Any:
    years = next((v for v in numbers.values() if _may_be_years(v) and (v % 1 == 0).all()), None)
    if years is not None and len(set(years)) < len(years) / 1.5:
        for column, parts in numbers.items():
            unit = next(
                (u for u, most in _LONGEST_CYCLE.items() if u in names[column].lower() or parts.max() in most), None
            )
            if unit and parts.min() >= 1 and parts.max() <= _LONGEST_CYCLE[unit][-1] and len(numbers) == 2:
                return _within_years(years, parts, unit)
        if (np.diff(years) < 0).any():
            check_spacing(
                np.diff(years, prepend=years[0]).clip(max=0).cumsum() * 2 + np.arange(len(years)), years.astype(int)
            )
        return None
    whole = [
        v
        for v in numbers.values()
        if (v % 1 == 0).all() and not ((np.diff(v) < 0).any() and _looks_like_time(v, False) and v[1] > v[0])
    ]
    for values in whole:
        check_spacing(values, values.astype(np.int64))
    return pd.Index((whole[-1] if years is None else years).astype(np.int64)) if whole else None
