"""P-values for when the limit law cannot be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

from derivations.engine.context import Context
from derivations.engine.lags import long_run_covariance
from derivations.language.variables import variable
from derivations.model import Model, per_model
from numeric.floats import Floats, Integers
from numeric.moments import Vector, mean_and_variance, vector
from numeric.region import region_of
from numeric.series import MISSING, Series
from numeric.simulation import simulator_of

TRUSTED_FROM = 30.0  # effective sample size
REACH = 1.645  # standard errors, by which the estimate is moved towards greater persistence: a one-sided 95% bound


@per_model
def _inflation(model: Model) -> Vector:
    x = variable(model.observed)

    def build(context: Context) -> list[sp.Expr]:
        mean, square = (context.moments.of(x**k, context.conditions) for k in (1, 2))
        return [long_run_covariance(context, x, x) / (square - mean**2)]

    return vector(model, build)


def effective_size(model: Model, theta: Floats, length: int) -> float:
    """The number of independent values whose mean is as precise: T(1 - α)/(1 + α) for an INAR(1).

    It is nan where there is no variance.
    """
    inflation = _inflation(model)
    return np.nan if inflation.failing(theta) else length / max(float(inflation(theta)[0]), 1e-12)


def surprise(model: Model, theta: Floats, statistic: float, cells: int) -> float:
    """A normal score that ranks bootstrap replications, and depends far less on the parameters than the statistic.

    It needs no chain. Once the mean is fitted, the weights average about (3 + the mean's variance inflation)/4.
    """
    weight = (3 + np.fmax(1 / effective_size(model, theta, 1), 1.0)) / 4
    spread = 2 / (9 * (cells - 1))  # Wilson and Hilferty's cube root
    return float((np.cbrt(statistic / weight / (cells - 1)) - 1 + spread) / np.sqrt(spread))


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
    model: Model, theta: Floats, series: Series, count: int, generator: np.random.Generator, batch: int = 1000
) -> Iterator[Integers]:
    """Batches of series from the model, with the missing values of this one."""
    batch = max(1, min(batch, 10**6 // len(series)))
    for done in range(0, count, batch):
        paths = simulator_of(model).run(theta, len(series), min(batch, count - done), generator)
        paths[:, series.counts < 0] = MISSING
        yield paths


@dataclass
class Simulated:
    pvalue: float
    replications: int
    failed: int


def bootstrap_pvalue(outcomes: Iterable[bool | None], enough: int) -> Simulated:
    """Besag and Clifford's sequential test, which stops once `enough` replications were as extreme as the data.

    None stands for one that could not be fitted or tested. It is counted and left out, as the data could have been.
    """
    done = failed = exceeding = 0
    for outcome in outcomes:
        if outcome is None:
            failed += 1
            continue
        done, exceeding = done + 1, exceeding + outcome
        if exceeding == enough:
            return Simulated(exceeding / done, done, failed)
    return Simulated((exceeding + 1) / (done + 1), done, failed)
