"""The parametric bootstrap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from derivations.errors import SymcountError
from numeric.estimation.estimate import Start
from numeric.estimation.estimator import Estimator
from numeric.forecasts import check_level
from numeric.reports import Report, text_table
from numeric.series import Series
from numeric.simulation import generator_of, whole_number
from numeric.testing.calibration import simulated_like


class Bootstrap(Report):
    """Refits of series simulated at an estimate; a search starts from that estimate.

    Attributes:
        estimates: One row for each replication, flagged ones raw, and nan for one that failed.
        se: The standard deviation of each parameter's estimates.
        intervals: Percentile intervals.
        flagged: How many replications had each flag, or each error.
    """

    exported = ("level", "se", "intervals", "flagged")

    def __init__(
        self, estimator: Estimator, series: Series, start: Start, replications: int, level: float, seed: Any
    ) -> None:
        count, self.level, self.names = (
            whole_number(replications, "replications", 2),
            check_level(level),
            estimator.free,
        )
        positions = [estimator.model.parameters.index(name) for name in self.names]
        self.estimates, flagged = np.full((count, len(positions)), np.nan), Counter[str]()
        batches = simulated_like(estimator.model, start.theta, series, count, generator_of(seed))
        for row, path in zip(self.estimates, (path for batch in batches for path in batch)):
            try:
                estimate = estimator.estimate(Series(path), start)
            except SymcountError as error:
                flagged[f"failed: {error.message}"] += 1
                continue
            row[:] = estimate.theta[positions]
            flagged.update(estimate.flags.keys())
        self.flagged = dict(flagged)
        good = self.estimates[~np.isnan(self.estimates).any(axis=1)]
        if len(good) < 2:
            raise SymcountError(f"the bootstrap failed: {self.flagged}")
        self.se = dict(zip(self.names, good.std(axis=0, ddof=1).tolist()))
        ends = np.quantile(good, [(1 - level) / 2, (1 + level) / 2], axis=0).T.tolist()
        self.intervals = dict(zip(self.names, map(tuple, ends)))

    def columns(self) -> dict[str, Sequence[Any]]:
        lower, upper = ([ends[i] for ends in self.intervals.values()] for i in (0, 1))
        return {"parameter": self.names, "se": list(self.se.values()), "lower": lower, "upper": upper}

    def summary(self) -> str:
        title = f"Parametric bootstrap of {len(self.estimates)} series, with {100 * self.level:g}% percentile intervals"
        return "\n".join([title, text_table(self.columns()), *(f"  ! {n} {flag}" for flag, n in self.flagged.items())])
