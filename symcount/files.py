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
from symcount.columns import NUMBER, TIME_NAME, counts_in, is_date, is_missing, pick_column, time_columns, time_index

_MOST_BYTES = 200 * 10**6
_REMARK = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A|##+\s*$|[,;\t])|sep=|```)")
_BAD_VALUE = r"(?i)#.*|[-+]?inf(?:inity)?|\W*\d.*|.* \d{1,3}\W*"
_ONE_COLUMN = "\x1f"  # a separator that no line holds
_LOOKED_AT = 200  # lines, to find the separator and the header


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
    table = _workbook(content, sheet) if zipfile.is_zipfile(io.BytesIO(content)) else _delimited(content, path)
    names, body = _header_and_body(table)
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
    return pd.Series(counts, time_index(names, body, times), name=names[chosen] or None)


def _workbook(content: bytes, sheet: str | None) -> Any:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
        )
    except Exception as error:  # a damaged workbook fails in many ways
        raise DataError(f"the file is not a readable xlsx workbook: {error}") from None
    filled = {name: table.fillna("") for name, table in sheets.items() if _has_numbers(table)}
    if sheet not in filled and (sheet is not None or len(filled) != 1):
        raise DataError(f"name the sheet (--sheet); those with data are: {', '.join(filled) or 'none'}")
    return filled[sheet or next(iter(filled))].map(str.strip)


def _has_numbers(table: Any) -> bool:
    return sum(bool(NUMBER.fullmatch(str(cell).strip())) for cell in table.iloc[:_LOOKED_AT].to_numpy().ravel()) > 2


def _delimited(content: bytes, path: str | os.PathLike[str]) -> Any:
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise DataError(f"{path} is not UTF-8 text (it may be UTF-16, or an old xls workbook); save it as CSV in UTF-8")
    lines = [line.rstrip("\x1a") for line in text.splitlines()]
    numbers = [number for number, line in enumerate(lines) if not _REMARK.match(line)]
    if len(numbers) > limits.SERIES_LENGTH + _LOOKED_AT:
        raise LimitError(f"a series may have up to {limits.SERIES_LENGTH:,} values")
    lines = [lines[number] for number in numbers]
    if not any(line.strip() for line in lines):
        raise DataError(f"{path} is empty")
    separator = _separator([line for line in lines if line.strip()][:_LOOKED_AT])
    try:
        lines = [re.sub(r"[ \t]+", " ", line.strip()) for line in lines] if separator == " " else lines
        names = range(1 + max(line.count(separator) for line in lines))
        options = {"dtype": str, "keep_default_na": False, "skip_blank_lines": False, "skipinitialspace": True}
        table = pd.read_csv(io.StringIO("\n".join([*lines, ""])), sep=separator, names=names, **options)
    except pd.errors.ParserError as error:
        raise DataError(f"{path} is not a readable table: {error}") from None
    table.index = numbers if len(table) == len(numbers) else table.index
    return table.fillna("").map(str.strip)


def _separator(lines: list[str]) -> str:
    data = [line for line in lines if re.search(r"\d", line)][-max(len(lines) // 2, 1) :] or lines
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in data]
    for mark in "\t;|,":
        padding = " \t" if mark == "\t" else " "
        if sum(mark in line.strip(padding) for line in unquoted) > len(data) / 2:
            # One column of values such as 3,0, under no header or a header of one name.
            is_decimal = mark == "," and all(re.fullmatch(r"\s*\d+,0+\s*", line) for line in data)
            has_several_names = any("," in line and not line.strip()[0].isdigit() for line in lines)
            return _ONE_COLUMN if is_decimal and not has_several_names else mark
    return " " if sum(len(line.split()) > 1 for line in data) > len(data) / 2 else _ONE_COLUMN


def _trimmed(table: Any) -> Any:
    """Without empty columns and the blank lines at either end; a series written along a row is turned."""
    filled = table != ""
    if not filled.any(axis=None):
        raise DataError("the file holds no values")
    lines = table.index[filled.any(axis=1)]
    table = table.loc[lines[0] : lines[-1], filled.any(axis=0)]
    if table.shape[1] > 4 and len(rows := table[(table != "").sum(axis=1) > 2]) in (1, 2):
        return rows.T.reset_index(drop=True).set_axis(range(len(rows)), axis=1)
    return table


def _first_data_row(top: Any) -> int:
    """The first row in which the columns of numbers hold no words. A mistyped number is no word, so it is not lost."""
    is_number, is_gap = top.map(lambda cell: bool(NUMBER.fullmatch(cell))), top.map(is_missing)
    numeric = is_number.any() & (2 * is_number.sum() >= (~is_number & ~is_gap).sum())
    is_word = ~is_number & ~is_gap & ~top.map(lambda cell: bool(re.fullmatch(r"\W?[0-9]+\W*\w?", cell)))
    has_value = ((top != "") & ~is_word).loc[:, numeric].any(axis=1) | top.map(is_date).any(axis=1)
    is_data = (has_value & ~is_word.loc[:, numeric].any(axis=1)).to_numpy()
    if not numeric.any() or not is_data.any():
        raise DataError("the file holds no column of numbers")
    first = int(is_data.argmax())
    if first == 0:
        return 0
    # A first row with a bad count must not pass for a header: it has a time, or stands under the real header.
    before = top.iloc[first - 1]
    has_time = top.shape[1] > 1 and (is_number.iloc[first - 1][numeric].any() or before.map(is_date).any())
    is_under_header = first > 1 and (top.iloc[first - 2][numeric] != "").all()
    return first - bool(
        (has_time and (before[numeric] != "").all())
        or (is_under_header and before[numeric].str.fullmatch(_BAD_VALUE).any())
    )


def _header_and_body(table: Any) -> tuple[dict[int, str], Any]:
    """Titles and blank lines may come before the header. The body keeps the file's line numbers, from 0."""
    table = _trimmed(table)
    first = _first_data_row(table.iloc[:_LOOKED_AT])
    above = [row for row in table.iloc[:first].to_numpy().tolist() if any(row)]
    header = (
        max(above[-2:], key=lambda row: (sum(map(bool, row)), row is above[-1])) if above else [""] * table.shape[1]
    )
    body = table.iloc[first:]
    is_numbered = body.iloc[:, 0].tolist() == [str(k + 1) for k in range(len(body))]
    if above and is_numbered and header[0] and not header[-1] and not TIME_NAME.fullmatch(header[0]):
        header = ["", *header[:-1]]  # R's write.table leaves out the row names' heading
    return dict(zip(table.columns, header)), body.loc[:, (body != "").any(axis=0)]
