"""Exact forecast distributions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from derivations.errors import LimitError, ParameterError
from derivations.markov.step import markov_step
from derivations.source import Source, as_model
from numeric.floats import Floats, Integers
from numeric.marginals import trimmed
from numeric.prediction import future_laws
from numeric.region import region_of
from numeric.reports import Report, text_table
from numeric.series import Series, as_series
from numeric.simulation import whole_number

MOST_STEPS = 1000


def check_level(level: float, name: str = "level") -> float:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ParameterError(f"{name} must be between 0 and 1; got {level!r}")
    return float(level)


class Forecast(Report):
    """The laws of the next values, given the series and the parameters.

    Attributes:
        pmf: `pmf[k - 1, x]` is the probability of the count x, k steps ahead.
        mean: The mean at each step.
        median: The median at each step.
        lower: The lower end of the central interval at `level`.
        upper: Its upper end.
    """

    exported = ("index", "mean", "median", "level", "lower", "upper", "pmf")

    def __init__(self, pmf: Floats, series: Series, level: float) -> None:
        self.pmf, self.series, self.level = pmf, series, check_level(level)
        self.mean = pmf @ np.arange(pmf.shape[1])
        self.median = self.quantile(0.5)
        self.lower, self.upper = self.interval(level)

    @cached_property
    def index(self) -> Any:
        """The dates or numbers that follow the series' index."""
        from numeric.dates import future

        return future(self.series.times, len(self.series), len(self.pmf))

    def quantile(self, p: float) -> Integers:
        """At each step, the least count whose distribution function reaches p."""
        return (self.pmf.cumsum(axis=1) < check_level(p, "p") - 1e-12).sum(axis=1)

    def interval(self, level: float = 0.95) -> tuple[Integers, Integers]:
        """Central intervals that cover with probability `level` or more."""
        return self.quantile((1 - check_level(level)) / 2), self.quantile((1 + level) / 2)

    def to_dict(self) -> dict[str, Any]:
        labels = [
            label if isinstance(label, int) else str(label).removesuffix(" 00:00:00") for label in self.index.tolist()
        ]
        return super().to_dict() | {"index": labels}

    def columns(self) -> dict[str, Sequence[Any]]:
        return {
            "time": self.index,
            **{name: list(getattr(self, name)) for name in ("mean", "median", "lower", "upper")},
        }

    def summary(self) -> str:
        table = text_table(self.columns() | {"time": self.to_dict()["index"]})
        return f"Forecast, with central {100 * self.level:g}% intervals\n{table}"


def forecast(model: Source, params: Any, x: Any, horizon: int = 1, *, level: float = 0.95) -> Forecast:
    """The exact laws of the next `horizon` values, given the observed series `x`."""
    model = as_model(model)
    markov_step(model)
    theta, series = region_of(model).point(params), as_series(x)
    series.check_bound(region_of(model).ceiling(theta))
    if whole_number(horizon, "horizon") > MOST_STEPS:
        raise LimitError(f"forecasts go up to {MOST_STEPS:,} steps ahead; beyond that, use stationary_law")
    return Forecast(trimmed(future_laws(model, theta, series.counts, int(horizon)), 10), series, level)
