"""Reading a series from a file as people really save it."""

from __future__ import annotations

import io
import os
import re
import sys
import zipfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from derivations import limits
from derivations.errors import DataError, LimitError
from symcount.columns import NUMBER, check_no_totals, counts_in, pick_column, time_columns, times_in
from symcount.headers import LOOKED_AT, header_and_body

_MOST_BYTES = 200 * 10**6
_REMARK = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A|##+\s*$|[,;\t])|sep=|```|(?=.*[|+])[|:+ ]*---[-|:+ ]*$)")
_ONE_COLUMN = "\x1f"  # a separator that no line holds


def read_counts(path: str | os.PathLike[str], column: str | int | None = None, *, sheet: str | None = None) -> Any:
    """The counts in a CSV, TSV, text or xlsx file, as a pandas Series indexed by its times. "-" is standard input.

    `column` is a name, or a position from 1; it is needed only if several columns hold counts.
    """
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MOST_BYTES:
        raise LimitError(f"{path} is larger than the limit of {_MOST_BYTES // 10**6} MB")
    is_workbook = zipfile.is_zipfile(io.BytesIO(content))
    table, separator = (_workbook(content, sheet), None) if is_workbook else _delimited(content, path)
    names, body = header_and_body(table, is_spaced=separator == " ")
    if body.shape[1] > 1:
        _check_aligned(names, body, separator)
    times = time_columns(names, body)
    chosen = pick_column(names, body, times, column)
    times = [other for other in times if other != chosen]
    if times:  # the times then show whether a blank line stands for one of them
        body = body[(body != "").any(axis=1)]
    elif len(body) > 6 and (body.iloc[1::2] == "").all(axis=None):
        raise DataError(
            "every second line is blank: these may be missing values or only spacing; write NA, or remove them"
        )
    counts = counts_in(body[chosen])
    check_no_totals(body, chosen, counts, bool(times))
    return pd.Series(counts, times_in(names, body, times), name=names[chosen] or None)


def _check_aligned(names: dict[int, str], body: Any, separator: str | None) -> None:
    """A blank between spaces, or a separator inside a number, moves the values after it to other columns."""
    last, filled = body.iloc[:, -1], (body != "").sum(axis=1)
    if separator == " " and (is_short := (filled > 1) & (filled < filled.max())).any():
        raise DataError(
            f"line {is_short.idxmax() + 1} has fewer values than line {filled.idxmax() + 1}, and spaces do not show "
            "which are absent; write NA for a missing value, and quote text that has spaces"
        )
    is_extra = last.str.fullmatch(r"\d+" if any(names.values()) else r"\d{3}")
    is_stray = any(names.values()) or (last != "").mean() < 0.5
    if separator and not names[body.columns[-1]] and is_stray and is_extra.any():
        raise DataError(
            f"line {is_extra.idxmax() + 1} has a value past the last column; give each column a heading, "
            "and write numbers without separators"
        )


def _workbook(content: bytes, sheet: str | None) -> Any:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
        )
    except Exception as error:  # a damaged workbook fails in many ways
        raise DataError(f"the file is not a readable xlsx workbook: {error}") from None
    # Empty cells are read as "", and cells such as #DIV/0! as nan.
    filled = {name: table.fillna("#ERROR!") for name, table in sheets.items() if _has_numbers(table)}
    if sheet not in filled and (sheet is not None or len(filled) != 1):
        raise DataError(f"name the sheet (--sheet); those with data are: {', '.join(filled) or 'none'}")
    return filled[sheet or next(iter(filled))].map(str.strip)


def _has_numbers(table: Any) -> bool:
    return sum(bool(NUMBER.fullmatch(str(cell).strip())) for cell in table.iloc[:LOOKED_AT].to_numpy().ravel()) > 2


def _delimited(content: bytes, path: str | os.PathLike[str]) -> tuple[Any, str]:
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text (it may be UTF-16, or an old xls workbook); save it as CSV in UTF-8")
    lines = [line.rstrip("\x1a") for line in text.splitlines()]
    numbers = [number for number, line in enumerate(lines) if not _REMARK.match(line)]
    if len(numbers) > limits.SERIES_LENGTH + LOOKED_AT:
        raise LimitError(f"a series may have up to {limits.SERIES_LENGTH:,} values")
    lines = ["NA" if lines[number] == '""' else lines[number] for number in numbers]  # as pandas writes a lone nan
    if not any(line.strip() for line in lines):
        raise DataError(f"{path} is empty")
    separator = _separator([line for line in lines if line.strip()][:LOOKED_AT])
    try:
        lines = [re.sub(r"[ \t]+", " ", line.strip()) for line in lines] if separator == " " else lines
        names = range(1 + max(line.count(separator) for line in lines))
        options = {"dtype": str, "keep_default_na": False, "skip_blank_lines": False, "skipinitialspace": True}
        table = pd.read_csv(io.StringIO("\n".join([*lines, ""])), sep=separator, names=names, **options)
    except pd.errors.ParserError as error:
        raise DataError(f"{path} is not a readable table: {error}") from None
    table.index = numbers if len(table) == len(numbers) else table.index
    return table.fillna("").map(str.strip), separator


def _separator(lines: list[str]) -> str:
    data = [line for line in lines if re.search(r"\d", line)][-max(len(lines) // 2, 1) :] or lines
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in data]
    for mark in "\t;|,":
        padding = " \t" if mark == "\t" else " "
        if sum(mark in line.strip(padding) for line in unquoted) > len(data) / 2:
            # One column of values such as 3,0, under no header or a header of one name.
            pairs = [*data, *(line for line in lines if re.fullmatch(r"\s*\d{4},\d+\s*", line))]  # a year and a count
            is_decimal = mark == "," and all(re.fullmatch(r"\s*\d+,0+\s*", line) for line in pairs)
            has_several_names = any("," in line and not line.strip()[0].isdigit() for line in lines)
            return _ONE_COLUMN if is_decimal and not has_several_names else mark
    return " " if sum(len(line.split()) > 1 for line in data) > len(data) / 2 else _ONE_COLUMN
