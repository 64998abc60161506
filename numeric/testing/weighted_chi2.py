"""The law of Σ w·χ²₁, accurate relative to the probability in both tails.

The tail is a Laplace inversion along a ray from the saddlepoint, at an angle of 3π/8, by the trapezoid rule in the
logarithm of the distance. The integrand is then smooth and of one scale however small the probability is.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import njit

from derivations.errors import ParameterError
from numeric.floats import Floats

_DIRECTION = complex(math.cos(3 * math.pi / 8), math.sin(3 * math.pi / 8))
_STEP = 0.065  # the rule's error is about exp(-2π·(π/8)/step)


@njit(cache=True, error_model="numpy")
def _saddlepoint(weights: Floats, q: float, upper: bool) -> tuple[float, Floats]:
    """s with K'(s) = q + 1/s, and each 1 - 2·w·s, for a largest weight of 1. Any nearby s would do as well."""
    low, high = (
        (math.log(0.25 / (q + len(weights) + 4)), 0.0) if upper else (-math.log(q), math.log((len(weights) + 2) / q))
    )
    s, gaps = 0.0, np.empty(len(weights))
    for _ in range(40):
        middle = (low + high) / 2
        size = math.exp(middle)  # above the mean it is 1 - 2s, which keeps its digits near the pole; below, -s
        s = (1 - size) / 2 if upper else -size
        slope = -q - 1 / s
        for j in range(len(weights)):
            gaps[j] = 1 - weights[j] + weights[j] * size if upper else 1 + 2 * weights[j] * size
            slope += weights[j] / gaps[j]
        low, high = (middle, high) if slope > 0 else (low, middle)
        if high - low < 0.02 / math.sqrt(len(weights)):
            break
    return s, gaps


@njit(cache=True, error_model="numpy")
def _log_tail(weights: Floats, q: float, upper: bool, density: bool) -> float:
    s, gaps = _saddlepoint(weights, q, upper)
    rates = 2 * weights / gaps
    unit = max(rates.max(), 1 / abs(s))
    scale = 1 / (unit * math.sqrt(((rates / unit) ** 2).sum() / 2 + (1 / (s * unit)) ** 2))
    total = 0.0
    for node in range(-66, 20_000):
        u = node * _STEP
        squeeze = math.exp(-u - 0.7)  # hurries through the distances near 0
        move = scale * math.exp(u - squeeze - 1.5) * _DIRECTION
        product, log_size, turns = 1.0 + 0.0j, 0.0, 0
        for rate in rates:  # each factor turns the product clockwise by less than π
            following = product * (1 - rate * move)
            turns += (product.imag < 0) and (following.imag >= 0)
            product = following
            size = abs(product.real) + abs(product.imag)
            if size > 1e100 or size < 1e-100:
                product, log_size = product / size, log_size + math.log(size)
        logarithm = np.log(product) + log_size - 2j * math.pi * turns
        term = np.exp(-logarithm / 2 - move * q) * (move / scale) * (1 + squeeze)
        term = term if density else term / (1 + move / s)
        total += term.imag
        if u > 2 and abs(term) < 1e-18 * abs(total):
            break
    log_factor = math.log(scale) - (0.0 if density else math.log(abs(s)))
    return -np.log(gaps).sum() / 2 - s * q + log_factor + math.log(total * _STEP / math.pi)


@njit(cache=True, error_model="numpy")
def _logs(weights: Floats, points: Floats, upper: bool, density: bool) -> Floats:
    result = np.empty(len(points))
    for i, q in enumerate(points):
        if np.isnan(q):
            result[i] = np.nan
        elif q <= 0 or q == np.inf:
            result[i] = 0.0 if upper == (q <= 0) and not density else -np.inf
        else:
            is_above = q > weights.sum()
            near = _log_tail(weights, max(q, 1e-300), is_above, density)
            result[i] = near if density or is_above == upper else math.log1p(-math.exp(near))
    return result


class WeightedChi2:
    """The law of Σ weights[j]·χ²₁, with the methods of a frozen `scipy.stats` distribution."""

    def __init__(self, weights: Any) -> None:
        try:
            values = np.atleast_1d(np.asarray(weights, dtype=float))
        except (TypeError, ValueError):
            raise ParameterError(f"the weights must be numbers; got {weights!r}") from None
        if values.ndim != 1 or not np.isfinite(values).all() or (values < 0).any() or not values.any():
            raise ParameterError(
                "the weights must be a list of finite numbers, none negative and at least one positive"
            )
        self.weights: Floats = np.sort(values)[::-1]
        self._unit = self.weights[self.weights > 0] / self.weights[0]

    def __repr__(self) -> str:
        return f"WeightedChi2([{', '.join(f'{weight:.6g}' for weight in self.weights)}])"

    def _log(self, q: Any, upper: bool, density: bool = False) -> Any:
        with np.errstate(over="ignore"):
            points = np.asarray(q, dtype=float) / self.weights[0]
        return _logs(self._unit, np.ravel(points), upper, density).reshape(np.shape(points))[()]

    def logsf(self, q: Any) -> Any:
        return self._log(q, True)

    def logcdf(self, q: Any) -> Any:
        return self._log(q, False)

    def sf(self, q: Any) -> Any:
        return np.exp(self._log(q, True))

    def cdf(self, q: Any) -> Any:
        return np.exp(self._log(q, False))

    def pdf(self, q: Any) -> Any:
        return np.exp(self._log(q, True, density=True)) / self.weights[0]

    def _quantile(self, p: float, upper: bool) -> float:
        from scipy.optimize import brentq  # slow to import

        if math.isnan(p) or not 0 < p < 1:
            return (math.inf if upper == (p == 0) else 0.0) if p in (0, 1) else math.nan
        p, upper = (p, upper) if p <= 0.5 else (1 - p, not upper)

        def gap(log_q: float) -> float:
            return float(self._log(self.weights[0] * math.exp(log_q), upper)) - math.log(p)

        low, high = -690.0, math.log(4 * self._unit.sum() + 4 * len(self._unit) + 3000)
        return 0.0 if gap(low) * gap(high) > 0 else self.weights[0] * math.exp(brentq(gap, low, high, xtol=1e-15))

    def isf(self, p: Any) -> Any:
        return np.vectorize(self._quantile, otypes=[float])(p, True)[()]

    def ppf(self, p: Any) -> Any:
        return np.vectorize(self._quantile, otypes=[float])(p, False)[()]

    def mean(self) -> float:
        return float(self.weights.sum())

    def var(self) -> float:
        return float(2 * self.weights @ self.weights)

    def rvs(self, size: int | tuple[int, ...] = (), random_state: Any = None) -> Any:
        return (
            np.random.default_rng(random_state).chisquare(1, (*np.atleast_1d(size).astype(int), len(self.weights)))
            @ self.weights
        )
