"""Where a table's titles and header end, and its data begin."""

from __future__ import annotations

import re
from typing import Any

from derivations.errors import DataError
from numeric.times import is_date, is_part_of_date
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
    """The first row with no words above numbers or times. A mistyped number is no word, so it is not lost."""
    is_number, is_gap, is_time = top.map(_is_number), top.map(is_missing), top.map(is_date) | top.map(is_part_of_date)
    is_mark = top.map(lambda cell: bool(_NO_HEADING.fullmatch(cell))) | top.apply(lambda c: c.duplicated(keep=False))
    is_word, filled = ~is_number & ~is_gap & ~is_mark & ~is_time, (top != "").sum(axis=1)
    numeric, timed = is_number.any() & (2 * is_number.sum() >= (~is_number & ~is_gap).sum()), is_time.mean() > 0.5
    has_number, is_wide = is_number.loc[:, numeric].any(axis=1), filled.median() > 1
    # Beside other columns, marks alone are a rule or a row of units, and a lone value is a subtitle.
    is_value = (top != "") & (is_number | is_gap if is_wide else ~is_word)
    has_value = (is_value.loc[:, numeric].any(axis=1) | is_time.loc[:, timed].any(axis=1)) & (filled > is_wide)
    names_time = (is_word & top.map(lambda cell: bool(TIME_NAME.fullmatch(cell)))).any(axis=1)
    is_header = names_time | _has_numbers_as_headings(top, is_word, numeric | timed)
    is_data = (has_value & ~is_word.loc[:, numeric | timed].any(axis=1) & ~is_header).to_numpy()
    if not numeric.any() or not is_data.any():
        raise DataError("the file holds no column of numbers")
    first = int(is_data.argmax())
    # A first row with a bad value must not pass for a header: it has a time or a label like the next row's.
    shape = top.iloc[:, 0].str.replace(r"\d+", "0", regex=True)
    belongs = (has_number | is_time.any(axis=1) | ((shape == shape.shift(-1)) & shape.str.contains("0"))) & is_wide
    while first and belongs.iloc[first - 1] and not is_header.iloc[first - 1]:
        first -= 1
    if first > 1 and (top.iloc[first - 2][numeric] != "").all() and not is_header.iloc[first - 1] and not is_wide:
        first -= bool(top.iloc[first - 1][numeric].str.fullmatch(_BAD_VALUE).any())
    return first


def _has_numbers_as_headings(top: Any, is_word: Any, holds_values: Any) -> Any:
    """Such as `onset,0`, which pandas writes for a series without a name, and `,2020`."""
    lacks_time = (is_word.iloc[:, 0] | (top.iloc[:, 0] == "")) & holds_values.iloc[0] & (top.shape[1] > 1)
    are_names = top.iloc[:, 1:].map(lambda cell: bool(re.fullmatch(r"0|(19|20)\d\d", cell))).all(axis=1)
    return lacks_time & are_names & (top.iloc[:, 0].shift(-1) != "") & (top.map(_is_number).any(axis=1).cumsum() == 1)


def _lacks_first_heading(header: list[str], body: Any, is_spaced: bool) -> bool:
    """R's write.table and a printed table have none above the row names."""
    if not header[0] or header[-1] or (body.iloc[:, -1] == "").mean() > 0.5:
        return False
    is_numbered = body.iloc[:, 0].tolist() == [str(k + 1) for k in range(len(body))]
    return is_spaced or (is_numbered and (header[0].lower() in ("year", "date") or not TIME_NAME.fullmatch(header[0])))


def header_and_body(table: Any, is_spaced: bool) -> tuple[dict[int, str], Any]:
    """Titles and blank lines may come before the header. The body keeps the file's line numbers, from 0."""
    table = _trimmed(table)
    first = _first_data_row(table.drop(table.index[LOOKED_AT:-LOOKED_AT]))
    body = table.iloc[first:]
    used = (body != "").any(axis=0)
    above = [row for row in table.iloc[:first].loc[:, : used[used].index[-1]].to_numpy().tolist() if any(row)]
    header = max(above[:-3:-1], key=lambda row: sum(map(bool, row)), default=[""] * table.shape[1])
    body = body.loc[:, used]
    if len(above) > 1 and not any(header[1:]) and not above[-2][0]:  # pandas puts the index's name on a line of its own
        header = [header[0], *above[-2][1:]]
    elif _lacks_first_heading(header, body, is_spaced):
        header = ["", *header[:-1]]
    return dict(zip(table.columns, header)), body
