"""The cells of a frequency table, and the divergences between its observed and expected counts."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from derivations.errors import DataError, ParameterError
from numeric.floats import Floats, Integers

LEAST_EXPECTED = 5
_MOST_CHOSEN, _MOST_GIVEN = 50, 500
DIVERGENCES = {"pearson": 1.0, "likelihood-ratio": 0.0, "freeman-tukey": -0.5, "cressie-read": 2 / 3}


@dataclass(frozen=True)
class Cells:
    """`tops` holds the largest value of each cell but the last, which takes the whole upper tail."""

    tops: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.tops) + 1

    def of(self, values: Integers) -> Integers:
        return np.searchsorted(self.tops, values)

    def totals(self, masses: Floats) -> Floats:
        return np.asarray(np.bincount(self.of(np.arange(len(masses))), masses, len(self)), dtype=float)

    def counts(self, values: Integers) -> Integers:
        return np.bincount(self.of(values), minlength=len(self))

    def tables(self, paths: Integers) -> Integers:
        """The counts of each row."""
        places = self.of(paths) + len(self) * np.arange(len(paths))[:, None]
        return np.bincount(places.ravel(), minlength=len(paths) * len(self)).reshape(len(paths), len(self))

    @property
    def labels(self) -> list[str]:
        inner = (str(top) if top == below + 1 else f"{below + 1}-{top}" for below, top in zip(self.tops, self.tops[1:]))
        return [f"<={self.tops[0]}" if self.tops[0] else "0", *inner, f">={self.tops[-1] + 1}"]


def given_cells(cells: Any) -> Cells:
    """(low, high) gives <= low, low + 1, …, >= high. Three or more numbers are the tops of all cells but the last."""
    if isinstance(cells, Cells):
        return cells
    try:
        values = [int(value) for value in cells if value == int(value)]
        is_valid = len(values) == len(cells) >= 2 and values[0] >= 0 and min(np.diff(values)) > 0
    except (TypeError, ValueError, OverflowError):
        is_valid = False
    if not is_valid:
        raise ParameterError(
            f"cells must be (low, high) with 0 <= low < high, or three or more rising tops; got {cells!r}"
        )
    if (values[1] - values[0] if len(values) == 2 else len(values)) >= _MOST_GIVEN:
        raise ParameterError(f"a test may have up to {_MOST_GIVEN} cells")
    return Cells(tuple(range(*values) if len(values) == 2 else values))


def chosen_cells(masses: Floats, length: int, fewest: int) -> Cells:
    """Single values wherever they are expected often enough; rarer ones are pooled, and each tail is kept whole."""
    least, expected = float(LEAST_EXPECTED), (length * masses).tolist()
    while True:
        tops, gathered, left = [], 0.0, float(length)
        for value, count in enumerate(expected):
            gathered, left = gathered + count, left - count
            if left < least:
                break
            if gathered >= least:
                tops.append(value)
                gathered = 0.0
        if len(tops) < _MOST_CHOSEN:
            break
        least *= 1.25
    if len(tops) + 1 < fewest:
        raise DataError(
            f"too few cells remain for a test: {length} values give {len(tops) + 1} with an expected count of "
            f"{LEAST_EXPECTED} or more, and {fewest} are needed; use a longer series, or give the cells"
        )
    return Cells(tuple(tops))


def divergence_index(statistic: str | float) -> float:
    if isinstance(statistic, str) and statistic in DIVERGENCES:
        return DIVERGENCES[statistic]
    if isinstance(statistic, str | bool) or not isinstance(statistic, Real) or not abs(float(statistic)) <= 20:
        raise ParameterError(f"statistic must be {', '.join(DIVERGENCES)} or an index within ±20; got {statistic!r}")
    return float(statistic)


def divergence(observed: Any, expected: Floats, index: float) -> Any:
    """The Cressie–Read statistic, along the last axis."""
    if index == 1:
        return ((observed - expected) ** 2 / expected).sum(axis=-1)
    with np.errstate(all="ignore"):
        log_ratio = np.log(observed / expected)
        if index == -1:
            return -2 * (expected * log_ratio).sum(axis=-1)
        terms = observed * (np.expm1(index * log_ratio) / index if index else log_ratio)
    return 2 / (index + 1) * np.where(observed > 0, terms, 0.0 if index > -1 else -np.inf).sum(axis=-1)
