"""Which column of a table holds the counts, and which the times."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from derivations.errors import DataError, LimitError
from derivations.limits import COUNT
from numeric.times import CALENDAR_NAME, Column, holds_dates, is_part_of_date, may_be_years, time_index

_GROUPING = "'’ \u00a0\u202f"
NUMBER = re.compile(rf"[-+−]?(?:[0-9][0-9.,{_GROUPING}]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a", ".", "?"}
TIME_NAME = re.compile(rf"{CALENDAR_NAME}|unnamed.*|row[ _.]?(?:names?|n[or]|number)?|index|idx|id|obs|#", re.I)
_TOTAL = r"(?:grand |sub-?|ins)?(?:total|sum|mean|average|gesamt|summe)s?\b|all$"


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def _numbers(cells: Any) -> Any:
    """nan for what is no plain number; a decimal comma is allowed."""
    which, cells = cells.factorize()  # counts take few distinct values
    plain = cells.str.replace(rf"[{_GROUPING}](\d{{3}})", r"\1", regex=True).str.replace(",", ".").str.replace("−", "-")
    return pd.to_numeric(plain.where(cells.str.fullmatch(NUMBER.pattern)), errors="coerce").to_numpy(float)[which]


def _looks_like_time(values: Any, is_alone: bool, is_needed: bool) -> bool:
    """Counts can rise or fall too, so that is taken for time only in a table that has no other."""
    if len(values) < 4 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    if is_alone:
        return bool((steps == 1).all())
    goes_on = (steps == 1) | ((values[1:] == 1) & (steps < -2))
    is_cyclic = (~goes_on).sum() <= len(steps) // 10  # a few breaks are gaps, which must be reported
    is_yearly = may_be_years(values) and ((steps >= 0).all() or (steps <= 0).all())
    is_rising = (steps > 0).all() and np.median(steps) == steps.min()
    return bool(
        is_cyclic
        or (steps == -1).all()
        or (is_yearly and abs(steps).max() <= 1)
        or (is_needed and (is_yearly or is_rising))
    )


def time_columns(names: dict[int, str], body: Any) -> list[int]:
    filled = {column: body[column][body[column] != ""] for column in body.columns}
    is_alone = body.shape[1] == 1
    named = [c for c in filled if TIME_NAME.fullmatch(names[c]) and (not is_alone or names[c].lower() == "year")]
    dated = [
        c for c, cells in filled.items() if holds_dates(cells) or cells.iloc[:200].map(is_part_of_date).mean() > 0.5
    ]
    is_needed = not dated and not any(re.fullmatch(CALENDAR_NAME, names[c], re.I) for c in named)

    def counts_time(column: int) -> bool:
        is_counted = re.search("count|cases|value", names[column], re.I)
        return not is_counted and _looks_like_time(_numbers(filled[column]), is_alone, is_needed or not names[column])

    return [column for column in filled if column in named or column in dated or counts_time(column)]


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
    counted = [
        c for c, values in numeric.items() if (values == np.rint(values))[values != 0].sum() >= (values != 0).sum() / 2
    ] or list(numeric)
    if len(counted) > 1:
        raise DataError(
            f"several columns hold counts; choose one with --column: {', '.join(labels[c] for c in counted)}"
        )
    if not counted:
        raise DataError(
            f"no column holds counts: {', '.join(labels.values())} look(s) like times, row numbers or text; "
            "to use one, name it with --column"
        )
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


def check_no_totals(body: Any, chosen: int, counts: Any, has_times: bool) -> None:
    for column in body.columns.drop(chosen):
        is_total = body[column].str.match(_TOTAL, case=False)
        if 0 < is_total.mean() < 0.5 and (
            (body[column] != "").mean() > 0.5 or (is_total & (body[chosen] != "")).iloc[-1]
        ):
            line = is_total.idxmax()
            raise DataError(f"line {line + 1} is a summary ({body[column][line][:40]}), not a count; remove it")
    others = np.nan_to_num(counts[:-1])
    if not has_times and len(others) > 5 and counts[-1] == others.sum() > 4 * max(others.max(), 2):
        raise DataError(f"line {body.index[-1] + 1} is the sum of the counts above it, and seems a summary; remove it")


def times_in(names: dict[int, str], body: Any, times: list[int]) -> Any:
    for column in times:
        for form in (r".*\d.*", r"[^\W\d]+\.?"):  # a word may be a month in any language
            if 0.5 < (has_time := body[column].str.fullmatch(form)).mean() < 1:
                raise DataError(f"line {has_time.idxmin() + 1} has no time; remove it, or give it one")
    return time_index([Column(names[column], body[column]) for column in times])
