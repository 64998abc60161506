"""Where a table's titles and header end, and its data begin."""

from __future__ import annotations

import re
from typing import Any

from derivations.errors import DataError
from numeric.times import is_date
from symcount.columns import NUMBER, TIME_NAME, is_missing

LOOKED_AT = 200  # lines, to find the separator and the header
_NO_HEADING = re.compile(r"\W?[0-9]+\W*\w?|[-–—*.:]+|missing|unknown|nil", re.I)
_BAD_VALUE = r"(?i)#.*|[-+]?inf(?:inity)?|\W*\d.*|.* \d{1,3}\W*"


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _trimmed(table: Any) -> Any:
    """Without empty columns and the blank lines at either end; a series written along a row is turned."""
    filled = table != ""
    if not filled.any(axis=None):
        raise DataError("the file holds no values")
    lines, columns = table.index[filled.any(axis=1)], table.columns[filled.any(axis=0)]
    is_long = filled.sum(axis=1) > 2
    if len(columns) <= 4 or is_long.sum() not in (1, 2):
        return table.loc[lines[0] : lines[-1], columns]
    below = table[~is_long].loc[is_long.idxmax() :].map(_is_number).any(axis=1)
    if below.any():
        raise DataError(f"the row of counts seems to go on in line {below.idxmax() + 1}; put it on one line")
    rows = table.loc[is_long, columns[0] : columns[-1]]
    return rows.T.reset_index(drop=True).set_axis(range(len(rows)), axis=1)


def _first_data_row(top: Any) -> int:
    """The first row with no words above numbers or dates. A mistyped number is no word, so it is not lost."""
    is_number, is_gap, has_date = top.map(_is_number), top.map(is_missing), top.map(is_date)
    is_mark = top.map(lambda cell: bool(_NO_HEADING.fullmatch(cell))) | top.apply(lambda c: c.duplicated(keep=False))
    numeric = is_number.any() & (2 * is_number.sum() >= (~is_number & ~is_gap).sum())
    is_word = ~is_number & ~is_gap & ~is_mark & ~has_date
    names_time = (is_word & top.map(lambda cell: bool(TIME_NAME.fullmatch(cell)))).any(axis=1)
    # Beside other columns, marks alone are a rule or a row of units.
    is_value = (top != "") & (~is_word if top.shape[1] == 1 else is_number | is_gap)
    has_value = is_value.loc[:, numeric].any(axis=1) | has_date.any(axis=1)
    is_data = (has_value & ~is_word.loc[:, numeric | (has_date.mean() > 0.5)].any(axis=1)).to_numpy()
    if not numeric.any() or not is_data.any():
        raise DataError("the file holds no column of numbers")
    first = int(is_data.argmax())
    if top.iloc[first].tolist() == ["", "0"]:  # the header that pandas gives a series without a name
        return first + 1
    # A first row with a bad value must not pass for a header: it has a time, or stands under the real header.
    has_time = (is_number.loc[:, numeric].any(axis=1) | has_date.any(axis=1)) & ((top != "").sum(axis=1) > 1)
    while first and has_time.iloc[first - 1] and not names_time.iloc[first - 1]:
        first -= 1
    if first > 1 and (top.iloc[first - 2][numeric] != "").all() and not names_time.iloc[first - 1]:
        first -= bool(top.iloc[first - 1][numeric].str.fullmatch(_BAD_VALUE).any())
    return first


def header_and_body(table: Any) -> tuple[dict[int, str], Any]:
    """Titles and blank lines may come before the header. The body keeps the file's line numbers, from 0."""
    table = _trimmed(table)
    first = _first_data_row(table.iloc[:LOOKED_AT])
    above = [row for row in table.iloc[:first].to_numpy().tolist() if any(row)]
    header = (
        max(above[-2:], key=lambda row: (sum(map(bool, row)), row is above[-1])) if above else [""] * table.shape[1]
    )
    body = table.iloc[first:]
    is_numbered = body.iloc[:, 0].tolist() == [str(k + 1) for k in range(len(body))]
    if above and is_numbered and header[0] and not header[-1] and not TIME_NAME.fullmatch(header[0]):
        header = ["", *header[:-1]]  # R's write.table leaves out the row names' heading
    return dict(zip(table.columns, header)), body.loc[:, (body != "").any(axis=0)]
