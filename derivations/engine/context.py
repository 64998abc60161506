"""What the evaluation of one query or claim learns along the way."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import Ratio
from derivations.algebra.signs import Condition, Facts, hypotheses
from derivations.engine.moments import Moments, moments_of
from derivations.errors import LimitError, NoClosedFormError
from derivations.model import Model

Fixed = Mapping[sp.Symbol, sp.Expr]


class OrderError(NoClosedFormError):
    """Which of two times or indices is the later cannot be told."""


@dataclass
class Context:
    model: Model
    fixed: Fixed = field(default_factory=dict)  # symbols that stand for a number this time
    is_claim: bool = False  # then a symbol's range is given, and may not be narrowed to suit a formula
    lowest: dict[sp.Symbol, int] = field(default_factory=dict)  # each lag's least value
    holds_from: dict[sp.Symbol, int] = field(default_factory=dict)  # and the least at which the result is right
    values: set[sp.Symbol] = field(default_factory=set)  # values of processes
    real_values: set[sp.Symbol] = field(default_factory=set)  # those of them that need not be counts
    # In a claim, each count's least value. Its first few values can then be split off, as early lags are.
    least_values: dict[sp.Symbol, int] = field(default_factory=dict)
    arguments: set[sp.Symbol] = field(default_factory=set)  # of generating functions
    bases: set[sp.Symbol] = field(default_factory=set)  # those arguments that stand as z in z**X
    given: list[tuple[sp.Symbol, sp.Expr]] = field(default_factory=list)
    conditions: dict[Condition, None] = field(default_factory=dict)
    ranges: list[tuple[sp.Symbol, sp.Expr, sp.Expr]] = field(default_factory=list)  # of the enclosing sums
    law: object = None  # of the last generating function or probability, if it has a name
    memo: dict[Hashable, sp.Expr] = field(default_factory=dict)

    @property
    def moments(self) -> Moments:
        return moments_of(self.model)

    @property
    def whole(self) -> set[sp.Symbol]:
        counts = self.values - self.real_values
        return {*self.model.support.whole, *self.lowest, *counts, *(index for index, _, _ in self.ranges)}

    @property
    def least(self) -> dict[sp.Symbol, int]:
        """Of each lag and count, in the range that is asked about."""
        return {**dict.fromkeys(self.whole, 0), **self.least_values, **self.lowest}

    @property
    def hypotheses(self) -> list[Condition]:
        """What a proof may assume of the symbols."""
        return hypotheses([*self.model.constraints, *self.conditions])

    def need(self, value: sp.Expr, is_necessary: bool = True) -> None:
        condition = Condition(Ratio.of(value), is_necessary=is_necessary)
        if any(value.has(index) for index, _, _ in self.ranges):  # a condition is on the whole sum, not on one term
            if not self.is_count(value):
                raise NoClosedFormError(f"{condition.relation} must hold in every term, and that is not certain")
        elif (condition.value.number or 0) <= 0 and condition.value:
            self.conditions[condition] = None

    @contextmanager
    def ranging(self, index: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Iterator[None]:
        self.ranges.append((index, low, high))
        try:
            yield
        finally:
            self.ranges.pop()

    def remembered(self, key: Hashable, compute: Callable[[Context], sp.Expr]) -> sp.Expr:
        """Compute once for each model, in a context of its own; what that learns is passed on every time."""
        if self.ranges or any(low < 0 for low in self.least_values.values()):
            return compute(self)
        key = (key, frozenset(self.lowest.items()), frozenset(self.values), frozenset(self.real_values))
        if key not in self.model.cache:
            own = Context(self.model, lowest=dict(self.lowest), values=set(self.values), real_values=self.real_values)
            self.model.cache[key] = compute(own), own
        result, own = self.model.cache[key]
        self.conditions |= own.conditions
        self.given += own.given
        self.holds_from |= {lag: max(first, self.holds_from.get(lag, first)) for lag, first in own.holds_from.items()}
        self.law = own.law
        return result

    def _worst_case(self, expr: sp.Expr) -> sp.Expr:
        expr = sp.expand(expr)
        for index, low, high in reversed(self.ranges):
            if not expr.has(index):
                continue
            if not (slope := expr.coeff(index)).is_Rational or (expr - slope * index).has(index):
                return sp.nan  # only a line is certain to be least at an end
            end = low if slope > 0 else high
            ends = end.args if isinstance(end, sp.Max if slope > 0 else sp.Min) else [end]
            expr = sp.expand(expr.subs(index, min(ends, key=lambda e: bool(e.free_symbols - self.lowest.keys()))))
        return expr

    def eventually(self, expr: sp.Expr) -> bool:
        """Whether expr >= 0 once the lags are large enough; if so, the result is marked to hold only from there."""
        constant, rest = self._worst_case(expr).as_coeff_Add()
        slopes = {} if rest == 0 else rest.as_coefficients_dict()
        least = self.least | self.holds_from
        if not constant.is_Rational or not all(s in least and slope > 0 for s, slope in slopes.items()):
            return False
        shortfall = -constant - sum(slope * least[symbol] for symbol, slope in slopes.items())
        if shortfall <= 0:
            return True
        lag = min((symbol for symbol in slopes if symbol in self.lowest), key=str, default=None)
        if lag is None and len(slopes) == 1 and slopes.keys() <= self.least_values.keys():
            (lag,) = slopes
        if lag is None:
            return False
        self.holds_from[lag] = least[lag] + int(sp.ceiling(shortfall / slopes[lag]))
        if self.holds_from[lag] > limits.QUERY_LAG:
            raise LimitError(f"the general formula would hold only from a lag above the limit of {limits.QUERY_LAG:,}")
        return True

    def require(self, expr: sp.Expr) -> None:
        if not self.eventually(expr):
            raise OrderError(
                f"the order of the times is not clear, since {expr} may be negative; "
                "write symbolic times in order, as in X[t]*X[t-h]*X[t-h-k]"
            )

    def is_whole(self, expr: sp.Expr) -> bool:
        """Whether it is a whole number, of either sign, for every lag and value."""
        if expr.is_Add or expr.is_Mul or isinstance(expr, sp.Min | sp.Max | sp.Abs):
            return all(map(self.is_whole, expr.args))
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            return self.is_whole(expr.base)
        return bool(expr.is_Integer) or expr in self.whole

    def is_count(self, expr: sp.Expr) -> bool:
        """Whether it is a whole number >= 0 for every lag and value."""
        value = Ratio.of(expr)
        if not value.is_polynomial or not value.atoms <= self.whole or any(not c.is_Integer for _, c in value.terms()):
            return False
        own = (c for c in (*self.conditions, *self.model.constraints) if c.value.atoms <= self.whole)
        stated = [condition.value for condition in hypotheses(own)]
        for index, low, high in self.ranges:
            stated += [Ratio.of(index - end) for end in sp.Max.make_args(low)]
            stated += [Ratio.of(end - index) for end in sp.Min.make_args(high) if end is not sp.oo]
        least = self.least
        stated += [Ratio.atom(s) - least[s] for s in sorted(value.atoms - {r[0] for r in self.ranges}, key=str)]
        return Facts(stated).nonnegative(value, 100_000)
