"""Exact Taylor coefficients, by arithmetic on truncated series."""

import math

import sympy as sp

from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.tidy import factored, falling
from derivations.errors import NoClosedFormError

Series = list[Ratio]
_CANCELLED = 3  # orders of a removable singularity, as in (1 - z**n)/(1 - z)


def taylor(expr: sp.Expr, z: sp.Symbol, centre: int, order: int) -> Series:
    """The coefficients of (z - centre)**0, …, (z - centre)**order."""
    try:
        return _expand(expr, z, centre, order + 1)
    except ZeroDivisionError:
        above, below = (_expand(part, z, centre, order + 1 + _CANCELLED) for part in expr.as_numer_denom())
    shift = next((k for k, c in enumerate(below[: _CANCELLED + 1]) if c), None)
    if shift is None or any(above[:shift]):
        raise NoClosedFormError(f"{expr} has no power series at {z} = {centre}")
    return _times(above[shift:], _power(below[shift:], sp.S.NegativeOne))[: order + 1]


def _times(first: Series, second: Series) -> Series:
    return [
        total(first[i] * second[k - i] for i in range(k + 1) if first[i] and second[k - i]) for k in range(len(first))
    ]


def _compose(outer: Series, inner: Series) -> Series:
    """Σ outer[k]·(inner - inner[0])**k."""
    result = [ZERO] * len(inner)
    for coefficient in reversed(outer):
        result = _times(result, [ZERO, *inner[1:]])
        result[0] = coefficient
    return result


def _power(base: Series, exponent: sp.Expr) -> Series:
    if exponent.is_Integer and exponent >= 0:
        outer = [math.comb(exponent, k) * base[0] ** int(exponent - k) for k in range(min(exponent + 1, len(base)))]
        return _compose(outer, base)
    lead = base[0] ** int(exponent) if exponent.is_Integer else Ratio.of(factored(base[0]) ** exponent)
    outer = [lead * falling(Ratio.of(exponent), k) / (base[0] ** k * math.factorial(k)) for k in range(len(base))]
    return _compose(outer, base)


def _expand(expr: sp.Expr, z: sp.Symbol, centre: int, length: int) -> Series:
    def inner(part: sp.Expr) -> Series:
        return _expand(part, z, centre, length)

    if z not in expr.free_symbols:
        return [Ratio.of(expr)] + [ZERO] * (length - 1)
    if expr == z:
        return ([Ratio.of(centre), ONE] + [ZERO] * length)[:length]
    if expr.is_Add:
        return [total(column) for column in zip(*map(inner, expr.args))]
    if expr.is_Mul:
        return _times(inner(expr.args[0]), inner(sp.Mul(*expr.args[1:])))
    if expr.is_Pow and z not in expr.exp.free_symbols:
        return _power(inner(expr.base), expr.exp)
    if isinstance(expr, sp.exp):
        argument = inner(expr.args[0])
        lead = Ratio.of(sp.exp(factored(argument[0])))
        return _compose([lead / math.factorial(k) for k in range(length)], argument)
    derivatives = [expr]
    for _ in range(length - 1):
        derivatives.append(derivatives[-1].diff(z))
    values = [derivative.subs(z, centre) for derivative in derivatives]
    if any(value.has(sp.nan, sp.zoo, sp.oo * sp.I, sp.Derivative) for value in values):
        raise NoClosedFormError(f"{expr} has no power series at {z} = {centre}")
    return [Ratio.of(value) / math.factorial(k) for k, value in enumerate(values)]
