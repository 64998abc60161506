"""Checks of a fit: residuals, the PIT histogram, proper scores, and tests of dispersion and zero inflation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derivations.errors import DataError, UnsupportedError
from derivations.markov.statistics import Mean
from derivations.model import Model
from numeric.chain.longrun import window_of
from numeric.estimation.equations import sample_means
from numeric.estimation.estimator import Estimator
from numeric.floats import Floats, Integers, fast
from numeric.likelihood import settled
from numeric.prediction import one_step_laws, predictive_moments, starts_from_data
from numeric.reports import Report, cell
from numeric.series import Series
from numeric.testing.frequencies import fluctuation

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


def _predictions(model: Model, theta: Floats, counts: Integers) -> tuple[Integers, Floats]:
    times, laws = one_step_laws(model, theta, counts)
    present = counts[times] >= 0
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
    values, laws = _predictions(model, theta, counts)
    skipped = max(len(values) - int((counts[model.lag :] >= 0).sum()), 0)
    values, laws = values[skipped:], laws[skipped:]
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
    """An index of the sample against its normal null law; the p-value is two-sided."""

    name: str
    statistic: float
    expected: float
    sd: float
    pvalue: float
    exported = ("name", "statistic", "expected", "sd", "pvalue")

    def columns(self) -> dict[str, Sequence[Any]]:
        return {name: [getattr(self, name)] for name in self.exported}

    def summary(self) -> str:
        return (
            f"Index of {self.name} ({INDICES[self.name][2]}): {cell(self.statistic)}; under the model "
            f"{cell(self.expected)} with s.d. {cell(self.sd, 4)}; two-sided p-value {cell(self.pvalue, 4)}"
        )


def index_test(name: str, estimator: Estimator, theta: Floats, directions: Floats | None, series: Series) -> IndexTest:
    """By the delta method, allowing for dependence and for what the estimator has already matched."""
    if series.has_gaps:
        raise DataError(f"the {name} test needs a series without missing values")
    index, other, _ = INDICES[name]
    means, symbols = [_MEAN, other], [_first, _second]
    sample = np.array(sample_means(means, series.counts))
    if not sample.all():
        raise DataError(f"the index of {name} needs a series with both zeros and other values")
    found = fluctuation(
        estimator.model, theta, lambda chain: [window_of(chain, m) for m in means], estimator, directions
    )
    terms = fast(symbols, [index, *(index.diff(s) for s in symbols), *sp.hessian(index, symbols)])
    value, *derivatives = terms(*found.means)
    gradient, curvature = np.array(derivatives[:2]), np.array(derivatives[2:]).reshape(2, 2)
    variance, unfitted = (gradient @ c @ gradient / len(series) for c in (found.covariance, found.specified))
    if variance < 1e-6 * unfitted:
        raise UnsupportedError(f"the estimator has matched the index of {name} already, so there is nothing to test")
    # The index's own bias applies only where estimation does not move its null value.
    bias = (curvature * found.specified).sum() / (2 * len(series)) if variance > (1 - 1e-6) * unfitted else 0.0
    statistic, sd = float(terms(*sample)[0]), math.sqrt(variance)
    return IndexTest(
        name, statistic, float(value + bias), sd, math.erfc(abs(statistic - value - bias) / (sd * math.sqrt(2)))
    )
