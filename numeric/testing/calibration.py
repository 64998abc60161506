"""P-values for when the limit law cannot be trusted."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

from derivations.engine.context import Context
from derivations.engine.lags import long_run_covariance
from derivations.errors import SymcountError
from derivations.language.variables import variable
from derivations.model import Model, per_model
from numeric.floats import Floats, Integers
from numeric.moments import Vector, mean_and_variance, vector
from numeric.region import region_of
from numeric.series import MISSING, Series
from numeric.simulation import simulator_of

TRUSTED_FROM = 25.0  # effective sample size
REACH = 1.2  # standard errors, by which the estimate is moved towards greater persistence
_ENOUGH_EXCEEDANCES = 30


@per_model
def _inflation(model: Model) -> Vector:
    x = variable(model.observed)

    def build(context: Context) -> list[sp.Expr]:
        mean, square = (context.moments.of(x**k, context.conditions) for k in (1, 2))
        return [long_run_covariance(context, x, x) / (square - mean**2)]

    return vector(model, build)


def effective_size(model: Model, theta: Floats, length: int) -> float:
    """The number of independent values whose mean is as precise: T(1 - α)/(1 + α) for an INAR(1). nan without a variance."""
    inflation = _inflation(model)
    return np.nan if inflation.failing(theta) else float(length / inflation(theta)[0])


def more_persistent(model: Model, theta: Floats, covariance: Floats) -> Floats:
    """The point at the edge of a confidence ellipsoid where dependence is strongest, with the mean kept."""
    inflation, mean = _inflation(model), mean_and_variance(model, variable(model.observed))
    covariance, gradient = np.nan_to_num(covariance), inflation.jacobian(theta)[0]
    if not (variance := gradient @ covariance @ gradient) > 0:
        return theta
    move, centre = REACH * covariance @ gradient / np.sqrt(variance), mean(theta)[0]
    for _ in range(40):
        trial = theta + move
        is_inside = not region_of(model).violated(trial) and not inflation.failing(trial)
        if is_inside and inflation(trial)[0] < 6 * inflation(theta)[0] and 0.8 < mean(trial)[0] / centre < 1.25:
            return trial
        move *= 0.9
    return theta


def simulated_like(
    model: Model, theta: Floats, series: Series, count: int, generator: np.random.Generator
) -> Iterator[Integers]:
    """Batches of series from the model, with the missing values of this one."""
    batch = max(1, min(250, 10**6 // len(series)))
    for done in range(0, count, batch):
        paths = simulator_of(model).run(theta, len(series), min(batch, count - done), generator)
        paths[:, series.counts < 0] = MISSING
        yield paths


@dataclass
class Simulated:
    pvalue: float
    replications: int
    failed: int


def bootstrap_pvalue(paths: Iterator[Integers], is_as_extreme: Callable[[Integers], bool]) -> Simulated:
    """Besag and Clifford's sequential test, which stops once the p-value is clearly large.

    A replication that cannot be fitted or tested is counted and left out, as the data themselves could be.
    """
    done = failed = exceeding = 0
    for path in (path for batch in paths for path in batch):
        try:
            exceeding += is_as_extreme(path)
            done += 1
        except SymcountError:
            failed += 1
        if exceeding == _ENOUGH_EXCEEDANCES:
            return Simulated(exceeding / done, done, failed)
    return Simulated((exceeding + 1) / (done + 1), done, failed)
