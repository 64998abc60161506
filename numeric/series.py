"""A user's series, checked."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from derivations import limits
from derivations.errors import DataError, LimitError
from numeric.floats import Integers

MISSING = -1


@dataclass(frozen=True)
class Series:
    counts: Integers  # MISSING where there is no value
    index: Any = None  # a pandas index, if the data had one
    times: Any = None  # the same, with labels such as "2020-01" read as dates

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def present(self) -> Integers:
        return self.counts if self.counts.min() >= 0 else self.counts[self.counts >= 0]

    @property
    def has_gaps(self) -> bool:
        return len(self.present) < len(self.counts)

    def where(self, position: int) -> str:
        label = "" if self.index is None or self.index[position] == position else f" ({self.index[position]})"
        return f"position {position + 1}{label}"

    def check_bound(self, bound: float) -> None:
        if self.counts.max() > bound:
            first = int(np.argmax(self.counts > bound))
            raise DataError(
                f"the value {self.counts[first]} at {self.where(first)} is above the model's bound of {bound:g}"
            )

    def check_variation(self, least: int) -> None:
        if len(self.present) < least:
            raise DataError(f"the series is too short: it has {len(self.present)} value(s), and this needs {least}")
        if self.present[0] == self.present[-1] and self.present.min() == self.present.max():
            raise DataError(f"the series is constant (every value is {self.present[0]}), so nothing can be estimated")


def as_series(data: Any) -> Series:
    """From a list, or a NumPy, pandas or polars series or one-column table. None and nan are missing values."""
    if isinstance(data, Series):
        return data
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise DataError("expected the counts themselves; read a file with symcount.read_counts(path)")
    index = getattr(data, "index", None)
    index = None if callable(index) else index
    values = _as_array(data)
    if values.ndim == 2 and 1 in values.shape and (index is None or values.shape[1] == 1):
        values = values.ravel()
    if values.ndim != 1 or not len(values):
        got = f"an array of shape {values.shape}" if values.ndim else type(data).__name__
        raise DataError(f"expected one series of counts, got {got}; pick one column")
    if len(values) > limits.SERIES_LENGTH:
        raise LimitError(f"the series has {len(values):,} values; the limit is {limits.SERIES_LENGTH:,}")
    times = index
    if index is not None and getattr(index, "step", 0) != 1:
        from numeric.times import times_of  # pandas is already loaded if there is an index

        times = times_of(index)
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() <= limits.COUNT:
        return Series(values.astype(np.int64), index, times)
    return Series(_counts(values, Series(values, index)), index, times)


def _as_array(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float), np.nan)
    if hasattr(data, "isna") and np.asarray(data.isna()).any():
        return np.where(data.isna(), np.array(None), np.asarray(data, dtype=object))
    try:
        values = np.asarray(data.to_numpy() if hasattr(data, "to_numpy") else data)
        # One text among numbers would turn them all into text, and the error would name the wrong one.
        return np.asarray(data, dtype=object) if values.dtype.kind in "US" else values
    except ValueError:
        raise DataError("expected one series of counts, got rows of different lengths") from None


def _counts(values: Any, places: Series) -> Integers:
    if values.dtype.kind not in "iufb":
        dtype, values = values.dtype, [None if type(value).__name__ == "NAType" else value for value in values]
        for position, value in enumerate(values):
            if value is not None and (isinstance(value, str | bytes | complex) or not hasattr(value, "__float__")):
                raise DataError(f"the value {str(value)!r} at {places.where(position)} is not a number")
        if dtype.kind != "O":
            raise DataError(f"expected counts, got values of type {dtype}")
        values = [np.nan if value is None else min(max(value, -1e300), 1e300) for value in values]
    numbers = np.asarray(values, dtype=float)
    is_missing = np.isnan(numbers)
    for is_bad, error, problem in (
        (numbers < 0, DataError, "is negative; counts are 0 or more, and a missing value is left empty or nan"),
        (numbers > limits.COUNT, LimitError, f"is above the limit of {limits.COUNT:,} on a count"),
        ((numbers != np.rint(numbers)) & ~is_missing, DataError, "is not a whole number"),
    ):
        if is_bad.any():
            first = int(np.argmax(is_bad))
            raise error(f"the value {numbers[first]:.15g} at {places.where(first)} {problem}")
    if is_missing.all():
        raise DataError("every value of the series is missing")
    return np.where(is_missing, MISSING, numbers).astype(np.int64)
