"""The parameter region on numbers: membership, and a map onto it from a closed box."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derivations.algebra.signs import Condition
from derivations.engine.moments import stationarity
from derivations.errors import ParameterError
from derivations.evaluation.balls import exact
from derivations.evaluation.points import holds
from derivations.language.arithmetic import suggestion
from derivations.markov.box import Range, extreme, limit_laws, nested_ranges
from derivations.model import Model, per_model
from derivations.printing import text
from numeric.bytecode import NO_COLUMNS, tabulated
from numeric.floats import Floats, fast

_ROUNDING = 1e-13
EDGE = 1e-9  # the box stops this far from the boundary, where derivatives are infinite
_FARTHEST = 22.0  # in the logarithm of an unbounded parameter
_NEAREST_LIMIT = 15.0  # in minus the logarithm of the distance to a limiting law


def named_values(model: Model, values: Any, what: str = "params") -> dict[str, float]:
    """A mapping from some of the model's parameters to finite numbers."""
    if values is None:
        return {}
    if not hasattr(values, "items"):
        raise ParameterError(f"{what} must map names to values, as in {{{model.parameters[0]!r}: 0.5}}")
    result: dict[str, float] = {}
    for key, value in values.items():
        if (name := str(key)) not in model.parameters:
            hint = suggestion(name, model.parameters) or f"; it has {', '.join(model.parameters)}"
            raise ParameterError(f"the model has no parameter {name}{hint}")
        try:
            result[name] = math.nan if isinstance(value, str) else float(value)
        except (TypeError, ValueError, OverflowError):
            result[name] = math.nan
        if not math.isfinite(result[name]):
            raise ParameterError(f"{name} must be a finite number; got {value!r}")
        if name in model.whole and not result[name].is_integer():
            raise ParameterError(f"{name} must be a whole number; got {value}")
    return result


def as_params(model: Model, theta: Floats) -> dict[str, float]:
    return {name: int(value) if name in model.whole else value for name, value in zip(model.parameters, theta.tolist())}


class Region:
    """The model's constraints, and stationarity."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.conditions = list(dict.fromkeys([*model.constraints, *stationarity(model)]))
        self._margins = fast(model.symbols, [condition.value.expr() for condition in self.conditions])
        ceiling = model.support.ceiling(model.observed)
        self.is_bounded = ceiling is not None
        self._ceiling = None if ceiling is None else fast(model.symbols, [ceiling])

    def margins(self, theta: Floats) -> tuple[Any, ...]:
        with np.errstate(all="ignore"):
            return self._margins(*theta)

    def violated(self, theta: Floats) -> list[Condition]:
        """Rounding may take a point on a closed boundary just outside; an open boundary is tested exactly."""
        broken = []
        for condition, margin in zip(self.conditions, self.margins(theta)):
            if margin > _ROUNDING or (not condition.strict and margin >= -_ROUNDING):
                continue
            if not margin >= -_ROUNDING or not holds(condition, dict(zip(self.model.symbols, map(exact, theta)))):
                broken.append(condition)
        return broken

    def describe(self, conditions: Sequence[Condition]) -> str:
        return ", ".join(dict.fromkeys(text(condition.relation) for condition in conditions))

    def point(self, params: Any) -> Floats:
        """The values in the model's order, if they are complete and admissible."""
        values = named_values(self.model, params)
        if missing := [name for name in self.model.parameters if name not in values]:
            raise ParameterError(f"no value is given for {', '.join(missing)}")
        theta = np.array([values[name] for name in self.model.parameters])
        if broken := self.violated(theta):
            own = [condition for condition in broken if condition in self.model.constraints]
            what = "outside the model's region" if own else "not stationary"
            shown = ", ".join(f"{name} = {value:g}" for name, value in values.items())
            raise ParameterError(f"the parameters ({shown}) are {what}: {self.describe(own or broken)} must hold")
        return theta

    def ceiling(self, theta: Floats) -> float:
        """The largest value that the observed process can take."""
        return math.inf if self._ceiling is None else float(self._ceiling(*theta)[0])


@per_model
def region_of(model: Model) -> Region:
    return Region(model)


class Box:
    """Coordinates for the free parameters. They are linear in a bounded range, and logarithmic in an unbounded one."""

    def __init__(self, model: Model, free: tuple[str, ...]) -> None:
        ranges = nested_ranges(model, free)
        self.model = model
        self.is_exact = not any(found.awkward for found in ranges)  # else it holds points outside the region too
        self.positions = [model.symbols.index(r.symbol) for r in ranges]
        coordinates = [sp.Dummy() for _ in ranges]
        values: dict[sp.Symbol, sp.Expr] = {}
        self._inverses: list[Callable[..., tuple[Any, ...]]] = []
        ends, self.is_wide = [], np.zeros(len(ranges), bool)
        for i, (found, u) in enumerate(zip(ranges, coordinates)):
            forward, backward, end = self._coordinate(found, u)
            values[found.symbol] = forward.xreplace(values)
            self._inverses.append(fast(model.symbols, [backward]))
            ends.append(end)
            self.is_wide[i] = end[1] == _FARTHEST
        self.low, self.high = np.array(ends).reshape(-1, 2).T
        theta = [values.get(symbol, symbol) for symbol in model.symbols]
        slopes = [value.diff(u) for value in theta for u in coordinates]
        self._map = tabulated([*model.symbols, *coordinates], theta + slopes)

    def _coordinate(self, found: Range, u: sp.Symbol) -> tuple[sp.Expr, sp.Expr, tuple[float, float]]:
        x = found.symbol
        if not found.lows and not found.highs:
            return (sp.exp(u) - sp.exp(-u)) / 2, sp.log(x + sp.sqrt(x**2 + 1)), (-_FARTHEST, _FARTHEST)
        if not found.lows or not found.highs:
            end, sign = (extreme(found.lows, 1), 1) if found.lows else (extreme(found.highs, -1), -1)
            return end + sign * (sp.exp(u) - 1), sp.log(1 + sign * (x - end)), (EDGE, _FARTHEST)
        low, high = extreme(found.lows, 1), extreme(found.highs, -1)
        if not any(bound.is_polynomial for bound in found.highs) and len(found.lows) == 1:
            # The upper bound has a pole, so the range may be of any width.
            room = 1 / (high - low)
            return low + 1 / (1 / (sp.exp(u) - 1) + room), sp.log(1 + 1 / (1 / (x - low) - room)), (EDGE, _FARTHEST)
        if any(not vanishing.subs({x: found.highs[0]}) for vanishing, *_ in limit_laws(self.model)):
            # On the way to a limiting law another parameter grows as this gap shrinks; in logarithms that is a line.
            return high - (high - low) * sp.exp(-u), sp.log((high - low) / (high - x)), (EDGE, _NEAREST_LIMIT)
        return low + (high - low) * u, (x - low) / (high - low), (EDGE, 1 - EDGE)

    def at(self, u: Floats, fixed: Floats) -> tuple[Floats, Floats]:
        """All parameters, and their derivatives in the coordinates. `fixed` has the others' values in their places."""
        values = self._map(np.concatenate((fixed, u)), NO_COLUMNS)[:, 0]
        return values[: len(fixed)], values[len(fixed) :].reshape(len(fixed), len(u))

    def points(self, us: Floats, fixed: Floats) -> Floats:
        """The parameters at many rows of coordinates, as columns."""
        return self._map(fixed, us.T.copy())[: len(fixed)]

    def coordinates(self, theta: Floats, fixed: Floats, margin: float = 0.0) -> Floats:
        """Of the point, or with a margin, of a point near it that is that far inside."""
        u, current = (self.low + self.high) / 2, theta.copy()
        with np.errstate(all="ignore"):
            for i, (position, inverse) in enumerate(zip(self.positions, self._inverses)):
                wanted = float(inverse(*current)[0])
                u[i] = min(max(wanted, self.low[i] + margin), self.high[i] - margin) if wanted == wanted else 0.5
                if u[i] != wanted:
                    current[position] = self.at(u, fixed)[0][position]
        return u

    def spread(self, count: int, scale: float) -> Floats:
        """Evenly spread points, the same on every run, with unbounded parameters up to about `scale`."""
        size = len(self.low)
        root = 2.0
        for _ in range(40):  # the generalised golden ratio, whose powers give a low-discrepancy sequence
            root = (1 + root) ** (1 / (size + 1))
        unit = (0.5 + np.outer(np.arange(count), root ** -np.arange(1.0, size + 1))) % 1
        top = np.where(self.is_wide, math.log1p(scale), np.minimum(self.high, 3.0))
        bottom = np.where(self.low < 0, -top, 0.0)
        return bottom + (top - bottom) * (0.02 + 0.96 * unit)


@per_model
def box_of(model: Model, free: tuple[str, ...]) -> Box:
    return Box(model, free)


def split(model: Model, fixed: Mapping[str, float]) -> tuple[tuple[str, ...], Floats]:
    """The free parameters, and a vector with the fixed ones in their places."""
    if missing := [name for name in model.whole if name not in fixed]:
        raise ParameterError(
            f"{', '.join(missing)} is a whole number and is never estimated: "
            f"give it as fixed={{{missing[0]!r}: ...}} (on the command line, --fix {missing[0]}=...)"
        )
    values = np.array([fixed.get(name, 0.5) for name in model.parameters])
    if fixed:
        region, given = region_of(model), {sp.Symbol(name) for name in fixed}
        if broken := [c for c in region.violated(values) if c.value.symbols <= given]:
            raise ParameterError(f"the fixed values are not admissible: {region.describe(broken)} must hold")
    return tuple(name for name in model.parameters if name not in fixed), values
