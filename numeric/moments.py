"""Derived moments as functions of a parameter vector, for use inside algorithms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derivations import limits
from derivations.algebra.signs import Condition
from derivations.engine.context import Context
from derivations.engine.moments import moments_of
from derivations.errors import UnsupportedError
from derivations.model import Model, per_model
from numeric.floats import Floats, fast

_STEP = 1e-30  # of complex-step differentiation


class Vector:
    """Expressions in a model's steps. They are evaluated raw, also where the conditions fail."""

    def __init__(self, model: Model, exprs: Sequence[sp.Expr], conditions: Sequence[Condition]) -> None:
        book = moments_of(model).steps
        self.exprs = [expr if (short := book.short(expr)) is None else short for expr in exprs]
        steps = {name: book.definitions[name] for name in book.needed_for(self.exprs)}
        used = set().union(*(expr.free_symbols for expr in (*self.exprs, *steps.values())))
        if unknown := used - {*model.symbols, *steps}:
            raise UnsupportedError(f"this needs {', '.join(sorted(map(str, unknown)))}, which an IID law leaves open")
        self.conditions = list(conditions)
        self._values = fast(model.symbols, self.exprs, steps)
        self._margins = fast(model.symbols, [condition.value.expr() for condition in conditions])
        self._is_analytic = not any(expr.has(sp.Lambda, sp.Piecewise) for expr in self.exprs)

    def __call__(self, theta: Any) -> Any:
        with np.errstate(all="ignore"):
            values = self._values(*theta)
        return np.array(values if np.ndim(theta) == 1 else np.broadcast_arrays(*values, theta[0])[:-1])

    def failing(self, theta: Floats) -> list[Condition]:
        with np.errstate(all="ignore"):
            margins = self._margins(*theta)
        return [c for c, margin in zip(self.conditions, margins) if not (margin > 0 if c.strict else margin >= 0)]

    def jacobian(self, theta: Floats) -> Floats:
        if self._is_analytic:
            return self(theta[:, None] + 1j * _STEP * np.eye(len(theta))).imag / _STEP
        steps = np.diag(1e-6 * np.maximum(np.abs(theta), 1e-3))
        return (self(theta[:, None] + steps) - self(theta[:, None] - steps)) / (2 * np.diag(steps))


def vector(model: Model, build: Callable[[Context], Sequence[sp.Expr]]) -> Vector:
    context = Context(model)
    with limits.allowance():
        return Vector(model, build(context), list(context.conditions))


@per_model
def mean_and_variance(model: Model, symbol: sp.Symbol) -> Callable[[Floats], tuple[float, float]]:
    """The variance is inf where it does not exist."""

    def build(context: Context) -> list[sp.Expr]:
        mean, square = (context.moments.of(symbol**k, context.conditions) for k in (1, 2))
        return [mean, square - mean**2]

    both = vector(model, build)

    def function(theta: Floats) -> tuple[float, float]:
        mean, variance = both(theta).tolist()
        return mean, np.inf if both.failing(theta) or variance != variance else max(variance, 0.0)

    return function
