"""Values in ball arithmetic: each number carries a rigorous bound on its own error.

Only an infinite sum or product is cut off without such a bound.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import reduce
from typing import Any

import mpmath
import sympy as sp
from flint import arb, arb_series, ctx, fmpq

from derivations.errors import LimitError
from derivations.evaluation.nested import Nested, level_of
from derivations.evaluation.program import Program

NAN = arb("nan")
_MOST_TERMS = 2**17
_LONGEST_GAP = 1024  # terms that are taken, at the least, before exactly neutral ones end a sum
_MOST_BITS = 2**14
_ZERO_BITS = 1200  # a ball this close to 0 is below the smallest float
_SERIES_ORDER = 20_000
_NESTED_ORDER = 500


@contextmanager
def precision(bits: int) -> Iterator[None]:
    saved, ctx.prec = ctx.prec, bits
    try:
        yield
    finally:
        ctx.prec = saved


def exact(value: Any) -> fmpq:
    """A float stands for the decimal that it prints as, so that 0.7 + 0.3 is 1."""
    if isinstance(value, fmpq):
        return value
    if isinstance(value, mpmath.mpf | sp.Float):
        value = sp.Rational(sp.Float(value, precision=max(53, getattr(value, "_prec", mpmath.mp.prec))))
    return fmpq(*Fraction(str(value)).as_integer_ratio())


def to_mpf(ball: arb) -> mpmath.mpf:
    if not ball.is_finite():
        return mpmath.nan
    mantissa, exponent = ball.mid().man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))


def _whole(ball: arb) -> int | None:
    return int(ball.unique_fmpz()) if ball.is_exact() and ball.is_integer() else None


def _size(value: Any) -> arb:
    if isinstance(value, arb_series | Nested):
        return sum(map(_size, value.coeffs()), arb(0))
    return abs(value.mid()) if value.is_finite() else NAN


def _next_rise(term: Callable[[arb], Any], index: int, horizon: int) -> int | None:
    """An index further out at which the terms have begun to grow again, as between the two humps of a mixture."""
    last = max(abs(term(arb(index - back))).upper() for back in range(4))
    while (index := index + abs(index) // 3 + 1) <= horizon:
        if (size := abs(term(arb(index)))) > last:
            return index
        last = size.upper() if size.upper() > 0 else last
    return None


def _accumulate(
    term: Callable[[arb], Any], low: arb, high: arb | None, neutral: int, most: int = _MOST_TERMS, horizon: int = 0
) -> Any:
    """A sum (neutral 0) or a product (neutral 1); nan for an infinite one that is not done by index `most`."""
    first, last = _whole(low), most if high is None else _whole(high)
    if first is None or last is None:
        return NAN
    if high is not None and last - first > _MOST_TERMS:
        raise LimitError(f"a sum or product may have up to {_MOST_TERMS:,} terms")
    result: Any = arb(neutral)
    recent, checked, rise = arb(0), 0, first
    for done, index in enumerate(range(first, last + 1), 1):
        value = term(arb(index))
        result = result * value if neutral else result + value
        if high is None:
            recent += _size(value - neutral)
            if done - checked >= max(32, checked // 4, 2 * _longest_recurrence()):
                scale = 1 if neutral else _size(result)
                if not recent.is_finite():
                    return NAN
                is_quiet = recent <= scale * arb(2) ** (16 - ctx.prec) and (recent > 0 or done >= _LONGEST_GAP)
                if is_quiet and index >= rise:
                    if not (horizon and isinstance(value, arb) and (rise := _next_rise(term, index, horizon) or 0)):
                        return result
                    if rise > last:
                        return NAN
                recent, checked = arb(0), done
    return result if high is not None else NAN


_sequences: dict[tuple[int, ...], tuple[Sequence[arb], list[arb]]] = {}


def _longest_recurrence() -> int:
    """Terms that follow a seasonal recurrence can lie dormant for as long as its order."""
    return max((len(weights) for weights, _ in _sequences.values()), default=0)


def _recurrent(index: arb, *weights: arb) -> arb:
    if (position := _whole(index)) is None:
        return NAN
    if position > _MOST_TERMS * 8:
        raise LimitError(f"a recurrence is evaluated up to index {_MOST_TERMS * 8:,}")
    if len(_sequences) > 16:
        _sequences.clear()
    # Holding on to the weights keeps their identities from being reused.
    values = _sequences.setdefault((ctx.prec, *map(id, weights)), (weights, [arb(1)]))[1]
    used = [(lag, weight) for lag, weight in enumerate(weights, 1) if not weight.is_zero()]
    while len(values) <= position:
        values.append(sum((weight * values[-lag] for lag, weight in used if lag <= len(values)), arb(0)))
    return values[position] if position >= 0 else arb(0)


_expanding: list[bool] = []


def series_of(function: Callable[[Any], Any], length: int) -> list[arb]:
    """The first coefficients of a power series."""
    if length > _SERIES_ORDER:
        raise LimitError(f"power series are expanded up to order {_SERIES_ORDER:,}")
    saved, ctx.cap = ctx.cap, length
    _expanding.append(True)
    try:
        series = function(arb_series([0, 1], prec=length))
    except (ValueError, ZeroDivisionError):  # a pole at 0
        return [NAN] * length
    finally:
        ctx.cap = saved
        _expanding.pop()
    known = series.coeffs() if isinstance(series, arb_series) else [series]
    return known + [arb(0)] * (length - len(known))


def _coefficient(function: Callable[[Any], Any], order: arb) -> Any:
    if (n := _whole(order)) is None or n < 0:
        return NAN if n is None else arb(0)
    if not _expanding:  # a sum asks for one coefficient after another, of a function that lives as long as it does
        known = vars(function).setdefault("series", [])
        if n >= len(known):
            known[:] = series_of(function, max(n + 1, min(2 * len(known), _SERIES_ORDER)))
        return known[n]
    if n > _NESTED_ORDER:
        raise LimitError(f"power series in several variables are expanded up to order {_NESTED_ORDER:,}")
    level = len(_expanding)
    _expanding.append(True)
    try:
        series = function(Nested([arb(int(k == 1)) for k in range(n + 1)], level))
    finally:
        _expanding.pop()
    return series.terms[n] if level_of(series) == level else arb(0) if n else series


def _whole_power(base: Any, power: int) -> Any:
    """Arb's own power is nan for a ball around 0, also as a constant series, so those are multiplied out."""
    if power < 2 or (isinstance(base, arb) and not base.contains(0)):
        return base if power == 1 else arb(1) if power == 0 else base**power
    half = _whole_power(base, power // 2)
    return half * half * base if power % 2 else half * half


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, arb) and (n := _whole(exponent)) is not None:
        return _whole_power(base, n)
    if isinstance(exponent, Nested):
        return (exponent * base.log()).exp()
    return base**exponent


def _choose(upper: arb, lower: arb) -> arb:
    if (k := _whole(lower)) is None:
        return (upper + 1).gamma() * (lower + 1).rgamma() * (upper - lower + 1).rgamma()
    return arb(0) if k < 0 else (upper - k + 1).rising(k) / arb.fac_ui(k)


def _truth(yes: bool, no: bool) -> arb:
    return arb(1) if yes else arb(0) if no else NAN


BALLS: dict[str, Any] = {
    "number": fmpq,
    "lift": arb,
    "nan": NAN,
    "exp": lambda x: x.exp(),
    "log": lambda x: x.log(),
    "absolute": abs,
    "power": _power,
    "whole_power": _whole_power,
    "over_factorial": lambda x: (x + 1).rgamma(),
    "factorial": lambda x: (x + 1).gamma(),
    "choose": _choose,
    "minimum": lambda *values: reduce(arb.min, values),
    "maximum": lambda *values: reduce(arb.max, values),
    "equal": lambda x, y: _truth(x == y, x != y),
    "at_most": lambda x, y: _truth(x <= y, x > y),
    "below": lambda x, y: _truth(x < y, x >= y),
    "where": lambda condition, yes, no: yes if condition == 1 else no if condition == 0 else NAN,
    "recurrent": _recurrent,
    "total": lambda term, low, high, horizon: _accumulate(term, low, high, 0, horizon=int(horizon.unique_fmpz())),
    "product": lambda term, low, high: _accumulate(term, low, high, 1),
    "coefficient": _coefficient,
}
# For a search among many points, which need not wait at one where a series converges slowly or never.
HASTY_BALLS = BALLS | {
    "total": lambda term, low, high, _: _accumulate(term, low, high, 0, 2 * _LONGEST_GAP),
    "product": lambda term, low, high: _accumulate(term, low, high, 1, 2 * _LONGEST_GAP),
}


def _settled(ball: arb, bits: int) -> arb | None:
    if not ball.is_finite():
        return None
    if ball.rel_accuracy_bits() >= bits:
        return ball
    return arb(0) if ball.contains(0) and ball.rad() < arb(2) ** -(_ZERO_BITS + bits) else None


def evaluate(function: Callable[..., tuple[arb, ...]], point: Sequence[fmpq], bits: int) -> list[arb]:
    """Every output to `bits` correct bits, by raising the precision; nan for one that has no value."""
    working = bits + 75
    found: list[arb | None] = []
    while True:
        with precision(working):
            balls = function(*map(arb, point))
        found = [
            old if old is not None else _settled(ball, bits) for ball, old in zip(balls, found or [None] * len(balls))
        ]
        still_open = [ball for ball, value in zip(balls, found) if value is None]
        hopeless = working > 3 * bits + 1000 and not any(ball.is_finite() for ball in still_open)
        if not still_open or hopeless or working > _MOST_BITS + 8 * bits:
            return [NAN if value is None else value for value in found]
        working *= 4


def with_limits(
    function: Callable[..., tuple[arb, ...]], point: Sequence[fmpq], movable: Sequence[bool], bits: int
) -> list[arb]:
    """As `evaluate`, with each removable singularity replaced by its limit. Only `movable` inputs are varied."""
    values = evaluate(function, point, bits)
    if all(value.is_finite() for value in values):
        return values
    nearby = []
    for step, twist in ((fmpq(1, 2 ** (bits + 60)), 7), (fmpq(1, 2 ** (bits + 90)), 11)):
        # Two distances in two directions: a pole or a jump gives two different values.
        moved = [
            x + (step * fmpq(twist + i * i, twist + 2 * i + 3) * (-x if x > 0 else 1) if is_free else 0)
            for i, (x, is_free) in enumerate(zip(point, movable))
        ]
        nearby.append(evaluate(function, moved, bits + 10))
    with precision(bits + 30):
        return [value if value.is_finite() else _limit(far, near, bits) for value, far, near in zip(values, *nearby)]


def _limit(far: arb, near: arb, bits: int) -> arb:
    if abs(far - near) <= abs(near) * arb(2) ** -bits:
        return near
    return arb(0) if abs(near) * 2**20 < abs(far) else NAN


def value_of(expr: sp.Expr, values: Mapping[sp.Symbol, Any], bits: int = 53) -> arb:
    return evaluate(Program(list(values), [expr]).on(BALLS), [exact(value) for value in values.values()], bits)[0]
