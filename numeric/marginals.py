"""Stationary and lagged laws of the observed process, on numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from derivations.engine.derive import derive
from derivations.errors import LimitError, NoClosedFormError, ParameterError
from derivations.language.variables import variable
from derivations.markov.step import markov_step
from derivations.model import Model, per_model
from derivations.source import Source, as_model
from numeric.chain.chain import Chain, converged, shape_of
from numeric.chain.layout import Truncation
from numeric.chain.start import named_marginal
from numeric.chain.transform import transform_of
from numeric.floats import Floats, fast
from numeric.moments import mean_and_variance
from numeric.region import region_of
from numeric.simulation import whole_number

TAIL = 1e-13
LARGE = 400  # counts from which Fourier inversion beats a chain
_LARGEST_TABLE = 3000


def trimmed(laws: Floats, least: int = 1) -> Floats:
    """Without the last columns, whose mass is negligible in every row."""
    laws = np.maximum(laws, 0.0)
    tails = np.atleast_2d(laws)[:, ::-1].cumsum(axis=1).max(axis=0)
    width = max(int((tails > TAIL).sum()), least)
    return np.pad(laws[..., :width], [(0, 0)] * (laws.ndim - 1) + [(0, max(width - laws.shape[-1], 0))])


def extent(model: Model, theta: Floats) -> float:
    mean, variance = mean_and_variance(model, variable(model.observed))(theta)
    return mean + 10 * math.sqrt(variance if variance < math.inf else mean**2 + 1)


def marginal(model: Model, theta: Floats, tolerance: float = 1e-11) -> Floats:
    if (named := named_marginal(model)) is not None:
        size = 2 * int(extent(model, theta)) + 32
        while size < 10**7:
            values = np.arange(min(size, region_of(model).ceiling(theta) + 1))
            masses = np.exp(named.at(theta, [], values * 1.0))
            if masses[size * 3 // 4 :].sum() < 1e-17:
                return masses
            size *= 2
    if (extent(model, theta) > LARGE or len(markov_step(model).meanings) > 2) and (transform := transform_of(model)):
        return transform.law(theta)

    def compute(cut: Truncation) -> Floats:
        chain = Chain(shape_of(model, theta, cut), theta)
        return chain.marginal(chain.stationary[None])[0]

    return converged(model, theta, compute, tolerance=tolerance)[0]


def stationary_law(model: Source, params: Any) -> Floats:
    """P(X[t] = 0), P(X[t] = 1), …, up to a negligible tail."""
    model = as_model(model)
    markov_step(model)
    return trimmed(marginal(model, region_of(model).point(params)))


@per_model
def _lagged_pgf(model: Model) -> Callable[..., tuple[Any, ...]]:
    names = [name for k in range(len(model.text) + 3) if (name := f"free{k}") not in model.text][:3]
    z, y, lag = names
    formula = derive(model, f"E({z}^{model.observed}[t] * {y}^{model.observed}[t-{lag}])")
    if formula.expr.has(sp.Lambda):
        raise NoClosedFormError("the lagged law is an infinite product; use route='chain'")
    arguments = sp.symbols(names[:2])
    # The parts that are free of the pgf's arguments are real, and may hold recurrences.
    parts = {node: sp.Dummy() for node in _largest_free_parts(formula.expr, arguments)}
    constants = fast([*model.symbols, sp.Symbol(lag)], list(parts))
    cases = formula.expr.args if isinstance(formula.expr, sp.Piecewise) else [(formula.expr, sp.true)]
    applies = fast([sp.Symbol(lag)], [sp.S.One if case is sp.true else case for _, case in cases])
    values = fast([*arguments, *parts.values()], [value.xreplace(parts) for value, _ in cases])

    def pgf(theta: Floats, lag: int, *points: Any) -> Any:
        with np.errstate(all="ignore"):
            return values(*points, *constants(*theta, np.float64(lag)))[int(np.argmax(applies(np.float64(lag))))]

    return pgf


def _largest_free_parts(expr: sp.Basic, arguments: list[sp.Symbol]) -> list[sp.Expr]:
    if isinstance(expr, sp.Expr) and not expr.has(*arguments):
        return [] if expr.is_Number else [expr]
    return [] if expr.is_Relational else [part for arg in expr.args for part in _largest_free_parts(arg, arguments)]


def lagged_by_formula(model: Model, theta: Floats, lag: int, size: int) -> Floats:
    """The lambdified bivariate pgf, inverted on the unit torus."""
    circle = np.exp(-2j * np.pi * np.arange(size) / size)
    values = _lagged_pgf(model)(theta, lag, circle[:, None], circle[None, : size // 2 + 1])
    if not np.isfinite(values).all():
        raise NoClosedFormError("the closed form has a removable singularity at these parameters; use route='chain'")
    return np.fft.irfft2(np.broadcast_to(values, (size, size // 2 + 1)), (size, size))


def lagged_law(model: Source, params: Any, lag: int = 1, *, route: str = "auto") -> Floats:
    """The matrix of P(X[t] = i, X[t - lag] = j).

    `route` is "closed-form", "chain", or "auto", which takes the closed form where there is one.
    """
    model, lag = as_model(model), whole_number(lag, "lag")
    period, theta = markov_step(model).period, region_of(model).point(params)
    if route not in ("auto", "closed-form", "chain"):
        raise ParameterError(f"route must be auto, closed-form or chain; got {route!r}")
    masses = trimmed(marginal(model, theta))
    if len(masses) > _LARGEST_TABLE or lag > 10**5:
        raise LimitError(f"a lagged law is tabulated for counts up to {_LARGEST_TABLE:,} and lags up to 100,000")
    if route != "chain":
        try:
            return np.maximum(lagged_by_formula(model, theta, lag, len(masses) + 8), 0.0)[: len(masses), : len(masses)]
        except (NoClosedFormError, LimitError):
            if route == "closed-form":
                raise
    if lag % period:
        return np.outer(masses, masses)

    def compute(cut: Truncation) -> Floats:
        chain = Chain(shape_of(model, theta, cut), theta)
        measures = chain.stationary * (chain.observed == np.arange(len(masses))[:, None])
        for _ in range(lag // period):
            measures = chain.advance(measures)
        return trimmed(chain.marginal(measures), len(masses))[:, : len(masses)].T

    return converged(model, theta, compute, least=len(masses) // 2)[0]
