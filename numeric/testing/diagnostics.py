"""Checks of a fit: residuals, the PIT histogram, proper scores, and tests of dispersion and zero inflation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from derivations.errors import DataError, SymcountError, UnsupportedError
from derivations.language.variables import variable
from derivations.markov.statistics import Mean
from derivations.model import Model
from numeric.chain.longrun import window_of
from numeric.estimation.equations import sample_means
from numeric.estimation.estimate import Start
from numeric.estimation.estimator import Estimator
from numeric.floats import Floats, Integers, fast
from numeric.likelihood import settled
from numeric.marginals import marginal
from numeric.moments import mean_and_variance
from numeric.prediction import one_step_laws, predictive_moments, starts_from_data
from numeric.reports import Report, cell
from numeric.series import Series
from numeric.testing.calibration import simulated_like
from numeric.testing.frequencies import fluctuation

_NEARLY_MATCHED = 0.1  # share of the index's variance that the fit leaves
_REFITS = 199
_RAREST_ZERO = 1e-11
_first, _second = sp.symbols("first second")
_MEAN = Mean(((0, 1),))
INDICES = {
    "dispersion": (_second / _first - _first, Mean(((0, 2),)), "variance / mean"),
    "zero-inflation": (1 + sp.log(_second) / _first, Mean(((0, 0),), is_event=True), "1 + log P(X = 0) / mean"),
}


def pearson_residuals(model: Model, theta: Floats, counts: Integers) -> Floats:
    likelihood = settled(model, counts, theta, starts_from_data(model, counts))[0][1]
    mean, variance = predictive_moments(likelihood, theta, len(counts))
    with np.errstate(all="ignore"):
        return np.where(counts >= 0, (counts - mean) / np.sqrt(variance), np.nan)


def autocorrelations(values: Floats, lags: int) -> Floats:
    """At lags 1, …, `lags`, from the pairs that are present."""
    centred = np.nan_to_num(values - np.nanmean(values))
    return np.array([centred[lag:] @ centred[: max(len(centred) - lag, 0)] for lag in range(1, lags + 1)]) / (
        centred @ centred
    )


def _predictions(model: Model, theta: Floats, counts: Integers, first: int = 0) -> tuple[Integers, Floats]:
    times, laws = one_step_laws(model, theta, counts)
    present = (counts[times] >= 0) & (times >= first)
    return counts[times[present]], np.pad(laws[present], [(0, 0), (0, max(int(counts.max()) + 1 - laws.shape[1], 0))])


def pit(model: Model, theta: Floats, counts: Integers, bins: int) -> Floats:
    """The non-randomised probability integral transform of Czado, Gneiting and Held: each bin's share."""
    values, laws = _predictions(model, theta, counts)
    rows = np.arange(len(values))
    mass = np.maximum(laws[rows, values], 1e-15)[:, None]
    below = np.minimum(laws.cumsum(axis=1)[rows, values][:, None] - mass, 1 - mass)
    inner = np.clip((np.arange(1, bins) / bins - below) / mass, 0, 1).mean(axis=0)
    return np.diff(np.concatenate([[0.0], inner, [1.0]]))


def scores(model: Model, theta: Floats, counts: Integers) -> dict[str, float]:
    """Mean scores of the one-step forecasts after the first p values; lower is better."""
    counts = counts[np.argmax(counts >= 0) :]  # so that all four scores begin at the same value
    values, laws = _predictions(model, theta, counts, model.lag)
    mass, norm = laws[np.arange(len(values)), values], np.square(laws).sum(axis=1)
    misses = laws.cumsum(axis=1) - (np.arange(laws.shape[1]) >= values[:, None])
    return {
        "logarithmic": -settled(model, counts, theta, conditional=True)[0][0] / int((counts[model.lag :] >= 0).sum()),
        "quadratic": float((norm - 2 * mass).mean()),
        "spherical": float(-(mass / np.sqrt(norm)).mean()),
        "ranked_probability": float(np.square(misses).sum(axis=1).mean()),
    }


@dataclass(repr=False)
class IndexTest(Report):
    """An index of the sample against its null law, which `calibration` names; the p-value is two-sided."""

    name: str
    statistic: float
    expected: float
    sd: float
    pvalue: float
    calibration: str = "normal limit"
    exported = ("name", "statistic", "expected", "sd", "pvalue", "calibration")

    def columns(self) -> dict[str, Sequence[Any]]:
        return {name: [getattr(self, name)] for name in self.exported}

    def summary(self) -> str:
        return (
            f"Index of {self.name} ({INDICES[self.name][2]}): {cell(self.statistic)}; under the model "
            f"{cell(self.expected)} with s.d. {cell(self.sd, 4)}; two-sided p-value {cell(self.pvalue, 4)} "
            f"({self.calibration})"
        )


@cache
def _terms(name: str) -> Callable[..., tuple[Any, ...]]:
    """The index, its gradient and its Hessian in the two means."""
    index, symbols = INDICES[name][0], [_first, _second]
    return fast(symbols, [index, *(index.diff(s) for s in symbols), *sp.hessian(index, symbols)])


def _sample_index(name: str, counts: Integers) -> float:
    sample = np.array(sample_means([_MEAN, INDICES[name][1]], counts))
    if not sample.all():
        raise DataError(f"the index of {name} needs a series with both zeros and other values")
    return float(_terms(name)(*sample)[0])


def _model_index(name: str, model: Model, theta: Floats) -> float:
    mean, variance = np.array(mean_and_variance(model, variable(model.observed))(theta))
    other = marginal(model, theta)[0] if INDICES[name][1].is_event else variance + mean**2
    if not _RAREST_ZERO < other < math.inf:
        lack = "all but rules out a zero" if other < math.inf else "has no variance"
        raise UnsupportedError(f"the fitted model {lack}, so the index of {name} has no null law")
    return float(_terms(name)(mean, other)[0])


def index_test(name: str, estimator: Estimator, theta: Floats, directions: Floats | None, series: Series) -> IndexTest:
    """By the delta method, allowing for dependence and for what the estimator has already matched."""
    if series.has_gaps:
        raise DataError(f"the {name} test needs a series without missing values")
    statistic, value = _sample_index(name, series.counts), _model_index(name, estimator.model, theta)
    means = [_MEAN, INDICES[name][1]]
    found = fluctuation(
        estimator.model, theta, lambda chain: [window_of(chain, m) for m in means], estimator, directions
    )
    derivatives = _terms(name)(*found.means)[1:]
    gradient, curvature = np.array(derivatives[:2]), np.array(derivatives[2:]).reshape(2, 2)
    variance, unfitted = (gradient @ c @ gradient / len(series) for c in (found.covariance, found.specified))
    if variance < _NEARLY_MATCHED * unfitted:
        if abs(statistic - value) < 1e-7 * (1 + abs(value)):
            raise UnsupportedError(f"the estimator has matched the index of {name} already, so nothing is left to test")
        return _bootstrapped(name, estimator, theta, series, statistic, value)
    # The index's own bias applies only where estimation does not move its null value.
    bias = (curvature * found.specified).sum() / (2 * len(series)) if variance > (1 - 1e-6) * unfitted else 0.0
    sd = math.sqrt(variance)
    return IndexTest(name, statistic, float(value + bias), sd, math.erfc(abs(statistic - value - bias) / (sd * 2**0.5)))


def _bootstrapped(
    name: str, estimator: Estimator, theta: Floats, series: Series, statistic: float, value: float
) -> IndexTest:
    """Where the fit nearly matches the index, the terms that the limit law leaves out outweigh those it keeps."""
    found = []
    for batch in simulated_like(estimator.model, theta, series, _REFITS, np.random.default_rng(0)):
        for path in map(Series, batch):
            with suppress(SymcountError):  # counted below
                refit = estimator.admissible(path, estimator.estimate(path, Start(theta)))
                found.append(_sample_index(name, path.counts) - _model_index(name, estimator.model, refit))
    if len(found) < _REFITS / 2:
        raise UnsupportedError(f"the index of {name} needs a bootstrap here, and most of its refits fail")
    gaps = np.array(found)
    beyond = min(int((gaps <= statistic - value).sum()), int((gaps >= statistic - value).sum()))
    how = f"bootstrap of {_REFITS} refits" + (f", {_REFITS - len(gaps)} failed" if len(gaps) < _REFITS else "")
    pvalue = min(2 * (1 + beyond) / (1 + len(gaps)), 1.0)
    return IndexTest(name, statistic, value + float(gaps.mean()), float(gaps.std(ddof=1)), pvalue, how)
