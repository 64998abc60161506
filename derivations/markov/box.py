"""The parameter region as nested ranges: each parameter lies between functions of the earlier ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import sympy as sp

from derivations.algebra.ratio import Ratio
from derivations.algebra.signs import Condition, Facts, essential
from derivations.algebra.tidy import factored
from derivations.engine.moments import stationarity, stationarity_of
from derivations.model import Model, per_model


@dataclass(frozen=True)
class Range:
    symbol: sp.Symbol
    lows: list[Ratio]
    highs: list[Ratio]
    awkward: list[Ratio]  # conditions that are not linear in the symbol, and so have no place in the box


def _bounds(symbol: sp.Symbol, conditions: list[Ratio], facts: Facts) -> Range:
    found = Range(symbol, [], [], [])
    for value in (value for value in conditions if symbol in value.symbols):
        parts = value.coefficients(symbol)
        is_linear = len(parts) == 2 and not any(symbol in part.symbols for part in parts)
        if sign := facts.sign(parts[1]) if is_linear else 0:
            (found.lows if sign > 0 else found.highs).append(-parts[0] / parts[1])
        else:
            found.awkward.append(value)
    return found


def _simple(values: list[Ratio]) -> list[Ratio]:
    facts = Facts(values)
    return [c.value for c in essential(Condition(value) for value in (*facts.known, *facts.unresolved))]


@per_model
def nested_ranges(model: Model, free: tuple[str, ...]) -> list[Range]:
    """By Fourier–Motzkin elimination, taking first the parameters with the fewest and plainest bounds."""
    # Finite counts cannot explode, so their conditions fail only on the boundary, which the box never reaches.
    idle = stationarity_of(model, [process for process in model.processes if process in model.support.largest])
    conditions = [c.value for c in (*model.constraints, *(c for c in stationarity(model) if c not in idle))]
    facts = Facts(conditions)
    conditions = _simple(conditions)
    ranges: list[Range] = []
    left = [sp.Symbol(name) for name in free]
    while left:
        found = min(
            (_bounds(symbol, conditions, facts) for symbol in reversed(left)),
            key=lambda option: (len(option.awkward), max(len(option.lows), 1) * max(len(option.highs), 1)),
        )
        left.remove(found.symbol)
        ranges.insert(0, found)
        conditions = [value for value in conditions if found.symbol not in value.symbols]
        widths = [high - low for low in found.lows for high in found.highs]
        if any(width.symbols for width in widths):
            signed = [w.numerator * facts.sign(w.denominator) for w in widths if w.symbols]
            conditions = _simple(conditions + [value for value in signed if value])
    return ranges


class _AtMost(sp.Function):
    """1 or 0. As a Piecewise it would nest into conditions that SymPy rewrites."""

    backend_name = "at_most"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class _Larger(sp.Function):
    backend_name = "maximum"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 - _AtMost(*self.args) if argindex == 1 else _AtMost(*self.args)


def extreme(bounds: list[Ratio], sign: int) -> sp.Expr:
    """The largest (sign 1) or smallest (sign -1), in a form that can be differentiated."""
    return sign * reduce(_Larger, (sign * factored(bound, collect=False) for bound in bounds))


def limit_laws(model: Model) -> list[tuple[Ratio, set[str], str, str]]:
    """For each law with a limiting case: what vanishes there, its parameters, its name, and the limit."""
    return [
        (gap, set(map(str, gap.symbols | draw.arguments[0].free_symbols)), draw.law.name, draw.law.limit[1])
        for draw in model.draws
        if draw.law and draw.law.limit and draw.arguments[0].free_symbols and not draw.inputs
        for gap in [Ratio.of(draw.law.bind(draw.law.limit[0], draw.arguments))]
    ]
