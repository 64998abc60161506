"""Programs on NumPy arrays: plainly, or with a running bound on the rounding error."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derivations.evaluation.balls import BALLS, evaluate, exact
from derivations.evaluation.program import Program
from derivations.markov.logarithms import in_floats

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_UNIT = 2.0**-53
_TINY = 2.0**-1074  # what underflow can lose
_MOST_TERMS = 2**16


@cache
def _special(name: str) -> Callable[..., Any]:
    from scipy import special  # only likelihoods need it, and it is slow to import

    return getattr(special, name)


def _float(p: int, q: int) -> np.float64:
    return np.float64(p / q if abs(p) < q * 10**308 else np.inf if p > 0 else -np.inf)


def _unless_zero(count: Any, value: Any) -> Any:
    """`value`, but 0 where the count is 0; the test is skipped in the usual case, in which nothing is infinite."""
    return value if math.isfinite(value.sum().real) else np.where(count == 0, 0.0, value)


def _times_log(count: Any, value: Any) -> Any:
    is_safe = isinstance(value, float) and 0 < value < math.inf
    return count * math.log(value) if is_safe else _unless_zero(count, count * np.log(value))


def _share(count: Any, value: Any) -> Any:
    return count / value if isinstance(value, float) and value > 0 else _unless_zero(count, count / value)


def _log_choose(upper: Any, lower: Any) -> Any:
    # The beta function keeps its digits for a huge upper index, as a difference of log-gammas does not.
    return _unless_zero(lower, -np.log1p(upper) - _special("betaln")(upper - lower + 1, lower + 1))


def _log_choose_slope(upper: Any, lower: Any) -> Any:
    return _unless_zero(lower, _special("digamma")(upper + 1) - _special("digamma")(upper - lower + 1))


def _series(term: Callable[[Any], Any], first: Any) -> Any:
    """Terms are added in ever longer stretches until one changes nothing; nan where that does not happen."""
    total, done = term(first), 1
    while True:
        indices = first + np.arange(done, max(64, 2 * done)).reshape(-1, *[1] * np.ndim(total))
        terms = term(indices)
        total, done = total + terms.sum(axis=0), done + len(indices)
        is_open = (np.abs(terms).sum(axis=0) > 1e-17 * np.abs(total)) | (total == 0)  # the hump may lie further out
        if not is_open.any() or done >= _MOST_TERMS:
            return np.where(is_open, np.nan, total)[()]


FLOATS: dict[str, Any] = {
    "number": _float,
    "lift": lambda x: x,
    "nan": np.nan,
    "exp": np.exp,
    "log": np.log,
    "absolute": np.abs,
    "power": np.power,
    "factorial": lambda x: _special("gamma")(x + 1),
    "loggamma": lambda x: _special("gammaln")(x),
    "minimum": lambda *values: reduce(np.minimum, values),
    "maximum": lambda *values: reduce(np.maximum, values),
    "equal": lambda x, y: (x == y) * 1.0,
    "at_most": lambda x, y: (x <= y) * 1.0,
    "below": lambda x, y: (x < y) * 1.0,
    "where": lambda condition, yes, no: np.asarray(np.where(condition, yes, no))[()],
    "times_log": _times_log,
    "share": _share,
    "series": _series,
    "log_choose": _log_choose,
    "log_choose_slope": _log_choose_slope,
}


def fast(
    inputs: Sequence[sp.Symbol], outputs: Sequence[sp.Expr], steps: Mapping[sp.Symbol, sp.Expr] | None = None
) -> Callable[..., tuple[Any, ...]]:
    """A function for inner loops: no guard and no error bound. Its arguments must be NumPy floats or arrays."""
    program = Program(inputs, outputs, steps)
    if "total" in program.calls:
        summable = {name: in_floats(step) for name, step in (steps or {}).items()}
        if (other := Program(inputs, [in_floats(sp.S(output)) for output in outputs], summable)).calls <= FLOATS.keys():
            program = other
    if program.calls <= FLOATS.keys():
        return program.on(FLOATS)
    in_balls = program.on(BALLS)

    def pointwise(*point: float) -> tuple[float, ...]:
        if not np.isfinite(point).all():
            return (np.nan,) * len(outputs)
        return tuple(map(float, evaluate(in_balls, [exact(x) for x in point], 53)))

    def function(*arguments: Any) -> tuple[Any, ...]:
        points = np.broadcast(*arguments, 0.0)
        values = np.array([pointwise(*point[:-1]) for point in points]).reshape(*points.shape, len(outputs))
        return tuple(np.moveaxis(values, -1, 0))

    return function


class Tracked:
    """A value and a first-order bound on its absolute error."""

    __slots__ = ("error", "value")

    def __init__(self, value: Any, error: Any) -> None:
        self.value, self.error = value, error

    @staticmethod
    def rounded(value: Any, inherited: Any = 0.0) -> Tracked:
        return Tracked(value, inherited + _UNIT * np.abs(value) + _TINY)

    @staticmethod
    def given(value: Any) -> Tracked:
        """An input: exact if it is a small whole number, else the float nearest to a decimal."""
        return Tracked(value, np.where(value == np.rint(value), 0.0, _UNIT * np.abs(value)))

    def __add__(self, other: Tracked) -> Tracked:
        value = self.value + other.value
        return Tracked(value, self.error + other.error + _UNIT * np.abs(value))

    def __mul__(self, other: Tracked) -> Tracked:
        inherited = (np.abs(self.value) + self.error) * other.error + np.abs(other.value) * self.error
        return Tracked.rounded(self.value * other.value, inherited)

    def __rtruediv__(self, one: int) -> Tracked:
        return self**-1

    def __pow__(self, power: int) -> Tracked:
        value, size = self.value**power, np.abs(self.value)
        steepest = size + self.error if power > 0 else np.maximum(size - self.error, 0.0)
        return Tracked.rounded(
            value, np.where(np.isinf(size), np.inf, abs(power) * steepest ** (power - 1) * self.error)
        )


def _exp(x: Tracked) -> Tracked:
    value = np.exp(x.value)
    return Tracked.rounded(value, value * (np.expm1(x.error) + _UNIT))


def _power(base: Tracked, exponent: Tracked) -> Tracked:
    value, size = np.power(base.value, exponent.value), np.abs(base.value)
    spread = (
        np.abs(exponent.value) * base.error / np.maximum(size - base.error, 0.0) + np.abs(np.log(size)) * exponent.error
    )
    return Tracked.rounded(value, np.abs(value) * (np.expm1(spread) + _UNIT))


def _truth(holds: Any, x: Tracked, y: Tracked) -> Tracked:
    return Tracked(holds * 1.0, np.where(np.abs(x.value - y.value) < x.error + y.error, np.inf, 0.0))


def _where(condition: Tracked, yes: Tracked, no: Tracked) -> Tracked:
    error = np.where(condition.value, yes.error, no.error) + condition.error
    return Tracked(np.where(condition.value, yes.value, no.value), error)


TRACKED: dict[str, Any] = {
    "number": lambda p, q: Tracked(_float(p, q), 0.0) if q == 1 and abs(p) < 2**53 else Tracked.rounded(_float(p, q)),
    "lift": lambda x: x,
    "nan": Tracked(np.nan, np.nan),
    "exp": _exp,
    "log": lambda x: Tracked.rounded(np.log(x.value), x.error / np.maximum(x.value - x.error, 0.0)),
    "absolute": lambda x: Tracked(np.abs(x.value), x.error),
    "power": _power,
    "maximum": lambda *xs: Tracked(reduce(np.maximum, (x.value for x in xs)), sum(x.error for x in xs)),
    "equal": lambda x, y: _truth(x.value == y.value, x, y),
    "where": _where,
}
