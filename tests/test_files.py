import io
import sys

import numpy as np
import pandas as pd
import pytest

import symcount as sc

COUNTS = [5, 3, 0, 2, 0, 3, 12, 3, 6, 1, 2, 1, 4, 7]
MONTHS = pd.date_range("2020-01-01", periods=len(COUNTS), freq="MS")


def rows(template, header=None, end="\n"):
    lines = [template.format(n=n, t=t + 1, year=1990 + t, date=MONTHS[t]) for t, n in enumerate(COUNTS)]
    return end.join([header] * (header is not None) + lines) + end


def read(tmp_path, text, column=None):
    path = tmp_path / "counts.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return sc.read_counts(path, column)


SAME = {
    "plain column": rows("{n}"),
    "header": rows("{n}", "cases"),
    "row": ",".join(map(str, COUNTS)),
    "row with spaces": " ".join(map(str, COUNTS)) + "\n",
    "row with a label": "cases;" + ";".join(map(str, COUNTS)),
    "semicolons, mark and CRLF": "\ufeff" + rows("{year};{n}", "Jahr;Fälle", "\r\n"),
    "Windows code page": rows("{year};{n}", "Jahr;Fälle").encode("cp1252"),
    "tabs": rows("{t}\t{n}", "t\tcases"),
    "title": "Reported cases, 1990 on\n\n" + rows("{year},{n}", "year,cases"),
    "title over one column": "Reported cases\n" + rows("{n}", "Area_11"),
    "no header": rows("{year},{n}"),
    "decimal point": rows("{t},{n}.0", "t,y"),
    "decimal comma": rows("{t};{n},0", "t;y"),
    "decimal comma alone": rows("{n},0", "y"),
    "three decimals": rows("{n}.000"),
    "row numbers from R": rows('"{t}",{n}', '"","x"'),
    "write.table": rows('"{t}" {n}', '"x"'),
    "dates": rows("{date:%Y-%m-%d},{n}", "date,n"),
    "day first": rows("{date:%d/%m/%Y},{n}", "date,n"),
    "month first": rows("{date:%m/%d/%Y},{n}", "date,n"),
    "month names": rows("{date:%b %Y},{n}", "when,n"),
    "year and month": rows("{date.year},{date.month},{n}", "Year,Month,n"),
    "a rate and a label": rows("north,{n},0.{t}7", "region,n,rate"),
    "blank lines at the end": rows("{t},{n}", "t,n") + "\n\n,\n",
    "a series from pandas": pd.Series(COUNTS).to_csv(),
    "an age group above dates": rows("{date:%Y-%m-%d},{n}", "date,65+"),
    "an age range above dates": rows("{date:%Y-%m-%d},{n}", "when,0-4"),
    "a year as a heading": rows("{t},{n}", "week,2020"),
    "a mean that begins late": rows("{t},{n},{t}.5", "t,n,mean").replace(",1.5", ",-").replace(",2.5", ",n.d."),
    "write.table with years": rows('"{t}" {year} {n}', '"year" "y"'),
    "write.table with commas": rows('"{t}",{year},{n}', '"year","y"'),
    "a printed table": pd.DataFrame({"year": range(1990, 2004), "y": COUNTS}).to_string(),
    "a year above months": rows("{date:%b},{n}", "Month,2020"),
    "a year alone above months": rows("{date:%b},{n}", ",2020"),
    "sizes of groups": rows("{date:%Y-%m-%d},{n}", "onset,0"),
    "sums of groups": rows("{date:%Y-%m-%d},{n}", ",n\n,sum\nonset,"),
    "a period as a subtitle": "Measles\n1990-2003\n" + rows("{year},{n}", "year,n"),
    "a year as a subtitle": "Measles\n2004\n" + rows("{year},{n}", "year,n"),
    "the date of an update": rows("2024-03-01,{year},{n}", "updated,year,n"),
    "row numbers left by a filter": rows("{n}{t},{year},{n}", "Unnamed: 0,year,n"),
    "German months": rows("{date:%b %Y},{n}", "Monat,n").replace("Mar", "Mrz"),
    "Markdown": rows("| {year} | {n} |", "| year | n |\n|---:|---:|"),
    "a row of units": rows("{year},{n}", "year,n\n-,-"),
    "comment": "# source: a register\n" + rows("{n}", "n"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_same_counts(tmp_path, name):
    assert read(tmp_path, SAME[name]).tolist() == COUNTS


def test_times_become_the_index(tmp_path):
    assert read(tmp_path, SAME["day first"]).index.equals(MONTHS)
    assert read(tmp_path, SAME["year and month"]).index.tolist() == MONTHS.tolist()
    assert read(tmp_path, SAME["title"]).index[0] == 1990


@pytest.mark.parametrize("text", ["n\n1\n\n3\n2\n", "t,n\n1,1\n2,\n3,3\n4,2\n", "1\nNA\n3\n2", "n\n1\n#N/A\n3\n2"])
def test_an_empty_cell_is_missing_and_shifts_nothing(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text), [1, np.nan, 3, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (rows("{t},{n},{n}", "t,north,south"), "several columns.*north, south"),
        (rows("{year}", "year"), "no column holds counts"),
        (rows("{t}"), "no column holds counts"),
        ("t,n\n1,4\n2,2\n4,3\n5,1\n", "gap between 2 and 4"),
        ("date,n\n2020-01-01,4\n2020-03-01,2\n2020-02-01,3\n", "out of order"),
        ("date,n\n2020-01-01,4\n2020-01-02,2\n2020-01-02,3\n2020-01-03,3\n", "repeat"),
        ("year,month,n\n2020,11,4\n2020,12,2\n2021,2,3\n2021,3,0\n", "gap"),
        ("n\n4\n2\nmany\n3\n", "line 4: 'many' is not a number"),
        ("n\nabout 5\n2\n1\n3\n", "line 2: 'about 5'"),
        ("n\n4\n#DIV/0!\n1\n3\n", "line 3"),
        ("month,n\n2020-01,x\n2020-02,2\n2020-03,3\n2020-04,3\n", "line 2"),
        ("n\n4\n2.5\n3\n", "line 3.*whole number"),
        ("n\n4\n-1\n3\n", "line 3.*negative"),
        ("t;n\n1;4\n2;1.200\n3;3\n", "thousands separator"),
        ("n\n4\n1e12\n3\n", "limit"),
        (rows("{year},{n}", "year,n") + "Total,49\n", "summary"),
        (rows("{n}", "n").encode("utf-16"), "UTF-8"),
        ("n\n-\n-\n3\n1\n2\n", "line 2: '-'"),
        ("n\nclosed\nclosed\n3\n1\n2\n", "line 2: 'closed'"),
        (rows("{n}", "n") + "49\n", "line 16 is the sum"),
        ("5 3 0 2 0 3\n12 3\n", "go on in line 2"),
        ("t,n,m\n1,4,5\n2,1,200,6\n3,3,1\n4,0,2\n", "line 3 has a value past the last column"),
        ("t n m\n1 4 5\n2   6\n3 3 1\n4 0 2\n", "line 3 has fewer values"),
        (rows("{date:%b},{n}", "month,n") + ",49\n", "line 16 has no time"),
        (rows("{date:%b},{n}", "month,n\nTotal,49"), "line 2 is a summary"),
        (rows("{date:%b},{n}", "month,n\n2020,49"), "line 2 has no time"),
        (rows("{date:%b},{n}", "month,n") + "Source: police\n", "line 16 has no time"),
        (rows("{year},M,{n}\n{year},F,1", "year,sex,n"), "repeat"),
        (rows("{date:%b},{n}", "month,n\nNov,-\nDec,n.a."), "line 2: '-'"),
        (rows("Week {t},{n}", "when,n\nWeek 0,suppressed"), "line 2: 'suppressed'"),
        ("date,deaths,tests\n2020-01-01,1,3\n2020-01-02,2,0\n2020-01-03,3,7\n2020-01-04,5,2\n", "several columns"),
        ("year,n\n2015,3\n2016,0\n2018,2\n2019,5\n2020*,1\n", "gap between 2016 and 2018"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_or_bad_file_gets_a_message(tmp_path, text, message):
    with pytest.raises(sc.SymcountError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("last", ["Total,15", "Total cases,49"])
def test_a_line_of_totals_is_refused_in_a_named_column_too(tmp_path, last):
    with pytest.raises(sc.DataError, match="line 16 is a summary"):
        read(tmp_path, rows("north,{n}", "area,n") + last, "n")


def test_missing_values_keep_their_place_in_a_row_and_at_the_ends(tmp_path):
    np.testing.assert_array_equal(read(tmp_path, "3,2,,4,5,2,1"), [3, 2, np.nan, 4, 5, 2, 1])
    values = [np.nan, 3, 1, 2, np.nan]
    np.testing.assert_array_equal(read(tmp_path, pd.Series(values, name="n").to_csv(index=False)), values)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("n\n200112\n201534\n199045\n202317\n", [200112, 201534, 199045, 202317]),
        ("1980,2\n1981,1\n1982,3\n1983,0\n1984,0\n1985,0\n", [2, 1, 3, 0, 0, 0]),
        ("year,n,rate\n1980,0,0\n1981,0,0\n1982,3,0.7\n1983,0,0\n", [0, 0, 3, 0]),
        ("year,deaths\n1980,2100\n1981,2050\n1982,1990\n1983,1900\n", [2100, 2050, 1990, 1900]),
        ("Year,Jan,Feb,Mar,Apr,May\n2000,5,4,0,2,1\n", [5, 4, 0, 2, 1]),
    ],
)
def test_counts_that_resemble_something_else(tmp_path, text, counts):
    assert read(tmp_path, text).tolist() == counts


def test_an_error_in_a_workbook_is_no_missing_value(tmp_path):
    pd.DataFrame({"n": [4, None, 1, "#DIV/0!", 3, 0]}).to_excel(path := tmp_path / "counts.xlsx", index=False)
    with pytest.raises(sc.DataError, match="line 5"):
        sc.read_counts(path)


def test_a_column_is_chosen_by_name_or_position(tmp_path):
    text = rows("{t},{n},7", "t,north,south")
    assert read(tmp_path, text, "North").tolist() == read(tmp_path, text, 2).tolist() == COUNTS
    with pytest.raises(sc.DataError, match="no column east"):
        read(tmp_path, text, "east")


def test_workbook(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "counts.xlsx") as book:
        pd.DataFrame({"note": ["Read me"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"month": MONTHS, "n": COUNTS}).to_excel(book, sheet_name="Data", index=False, startrow=2)
    found = sc.read_counts(path)
    assert found.tolist() == COUNTS
    assert found.index.equals(MONTHS)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rows("{n}").encode())))
    assert sc.read_counts("-").tolist() == COUNTS


def test_shipped_series():
    assert (len(sc.dataset("discoveries")), sc.dataset("discoveries").sum()) == (100, 310)
    assert str(sc.dataset("strikes").index[-1].date()) == "1976-12-01"
