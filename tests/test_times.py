"""Times as people write them: each form is read, goes on rightly, and shows a gap, a repeat or a reversal."""

import numpy as np
import pandas as pd
import pytest

import symcount as sc

KNOWN = {"alpha": 0.5, "lam": 1}
LENGTH = 70
COUNTS = np.random.default_rng(1).poisson(3, LENGTH + 1)


def dates(step, start="2019-11-01", **options):
    return pd.date_range(start, periods=LENGTH + 1, freq=step, **options)


def written(template, times):
    def fields(row, d):
        week = d.isocalendar()
        return {"d": d, "row": row + 1, "y": week.year, "w": week.week, "next": d.year + 1, "late": (d.year + 1) % 100}

    return [template.format(decimal=d.year + (d.month - 1) / 12, **fields(row, d)) for row, d in enumerate(times)]


MONTHS, QUARTERS, WEEKS, DAYS = dates("MS"), dates("QS"), dates("W-MON"), dates("D", "2020-02-01")
YEARS, HOURS = dates("YS", "1960-01-01"), dates("h")
OLD = dates("MS", "1974-01-01")
LONDON = dates("D", "2021-03-01", tz="Europe/London")
FORMS = [
    *(
        ("when", template, MONTHS, MONTHS[-1])
        for template in (
            "{d:%Y-%m}",
            "{d:%YM%m}",
            "{d:%Y %b}",
            "{d:%m-%Y}",
            "{d:%m.%Y}",
            "{d:%b-%y}",
            "{d:%B %Y}",
            "{d:%Y%m}",
        )
    ),
    ("when", "{d:%Y.%m}", MONTHS, MONTHS[-1]),
    ("year,month", "{d.year},{d:%b}", MONTHS, MONTHS[-1]),
    ("Jahr,Monat", "{d.year},{d.month}", MONTHS, MONTHS[-1]),
    (",year,month", "{row},{d.year},{d.month}", MONTHS, MONTHS[-1]),
    ("when", "{decimal:.3f}", MONTHS, LENGTH),
    ("month", "{d:%b}", MONTHS, LENGTH),
    ("when", "Q{d.quarter} {d.year}", QUARTERS, QUARTERS[-1]),
    ("when", "{d.year}Q{d.quarter}", QUARTERS, QUARTERS[-1]),
    ("year,quarter", "{d.year},Q{d.quarter}", QUARTERS, QUARTERS[-1]),
    *(("week", template, WEEKS, LENGTH) for template in ("{y}-W{w:02}", "{y}{w:02}", "{y}-{w:02}", "{w}")),
    ("year,week", "{y},{w}", WEEKS, LENGTH),
    ("year,month,day", "{d.year},{d.month},{d.day}", DAYS, DAYS[-1]),
    ("when", "{d:%Y%m%d}", DAYS, DAYS[-1]),
    ("when", "{d:%d.%m.%Y}", DAYS, DAYS[-1]),
    ("when", "{d:%d-%b-%y}", DAYS, DAYS[-1]),
    ("when", "{d.day}-{d:%b}", DAYS, LENGTH),
    ("when", "{d.day}-{d:%b}", WEEKS, LENGTH),
    ("when", "{d:%b-%y}", OLD, OLD[-1]),
    ("when", "{d:%d-%b-%y}", OLD, OLD[-1]),
    ("when", "{d:%Y-%m-%d}/{d:%Y-%m-%d}", WEEKS, WEEKS[-1]),
    ("season,week", "{y}/{y},{w}", WEEKS, LENGTH),
    ("when", "{d:%d %b %Y %I:%M %p}", HOURS, HOURS[-1]),
    ("when", "{d:%Y-%m-%dT%H:%M:%S.%f%z}", LONDON, LONDON[-1].tz_localize(None)),
    ("date,time", "{d:%Y-%m-%d},{d:%H:%M}", HOURS, HOURS[-1]),
    ("date,hour", "{d:%Y-%m-%d},{d.hour}", HOURS, HOURS[-1]),
    ("when", "{d}", LONDON, LONDON[-1].tz_localize(None)),
    ("when", "{d}", dates("h", "2021-03-27", tz="Europe/London"), dates("h", "2021-03-27", tz="UTC")[-1]),
    ("when", "{d:%Y-%m-%d}", dates("BME"), dates("BME")[-1]),
    *(("when", template, YEARS, 2030) for template in ("{d.year}-{late:02}", "{d.year}/{late:02}", "{d.year}/{next}")),
]
each_form = pytest.mark.parametrize(("header", "template", "times", "following"), FORMS, ids=[f[1] for f in FORMS])
DAMAGED = {
    "gap": np.delete(np.arange(LENGTH), 40),
    "repeat": np.insert(np.arange(LENGTH), 40, 40),
    "order": np.arange(LENGTH)[::-1],
}


def read(tmp_path, header, template, times):
    lines = [f"{label},{count}" for label, count in zip(written(template, times), COUNTS)]
    (path := tmp_path / "counts.csv").write_text("\n".join([f"{header},cases", *lines]))
    return sc.read_counts(path, "cases")


@each_form
def test_times_are_read_and_go_on(tmp_path, header, template, times, following):
    found = read(tmp_path, header, template, times[:-1])
    assert found.tolist() == sc.read_counts(tmp_path / "counts.csv").tolist() == COUNTS[:-1].tolist()
    assert sc.forecast("inar1", KNOWN, found, 1).index[0] == following


@each_form
@pytest.mark.parametrize("damage", DAMAGED)
def test_uneven_times_are_reported(tmp_path, header, template, times, following, damage):
    with pytest.raises(sc.DataError, match=damage):
        read(tmp_path, header, template, times[DAMAGED[damage]])


INDICES = {
    "dates": DAYS,
    "date objects": pd.Index(DAYS.date),
    "text": DAYS.strftime("%Y-%m-%d"),
    "years": pd.RangeIndex(1950, 1951 + LENGTH),
    "years as text": pd.RangeIndex(1950, 1951 + LENGTH).astype(str),
    "digits": pd.Index(DAYS.strftime("%Y%m%d").astype(int), name="key"),
    "named numbers": pd.RangeIndex(LENGTH + 1, name="t"),
    "year and month": pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month], names=["onset", "onset"]),
}


@pytest.mark.parametrize("name", INDICES)
def test_a_pandas_index_is_checked_and_goes_on(name):
    series = pd.Series(COUNTS, INDICES[name])
    following = {"years": 2020, "years as text": 2020, "named numbers": LENGTH, "year and month": MONTHS[-1]}.get(
        name, DAYS[-1]
    )
    assert sc.forecast("inar1", KNOWN, series.iloc[:-1], 1).index[0] == following
    assert sc.fit("inar1", series).residuals.index.equals(series.index)
    for damage, damaged in {"order": series.iloc[::-1], "gap": series.iloc[DAMAGED["gap"]]}.items():
        with pytest.raises(sc.DataError, match=damage):
            sc.fit("inar1", damaged)


def test_the_row_numbers_of_a_sorted_table_are_no_times():
    series = pd.Series(COUNTS, np.random.default_rng(0).permutation(LENGTH + 1))
    assert sc.fit("inar1", series).params == sc.fit("inar1", COUNTS).params


def test_two_series_one_above_the_other_are_reported(tmp_path):
    with pytest.raises(sc.DataError, match="out of order"):
        read(tmp_path, "t", "{d.day}", DAYS[:20].append(DAYS[:20]))
