"""Normal forms of sums and products: closed where the term obeys a recurrence, else one atom for each."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING

import sympy as sp

from derivations.algebra.elimination import solve_dense
from derivations.algebra.functions import Choose, Product, Recurrent, Total
from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.signs import is_nonzero

if TYPE_CHECKING:
    from derivations.algebra.normal import Indices, Normaliser

_LONGEST_RECURRENCE = 7
_WRITTEN_OUT = 200  # terms


def obeys_recurrence(expr: sp.Expr, index: sp.Symbol) -> bool:
    """Whether the index stands only in polynomials, exponents and recurrences."""
    if index not in expr.free_symbols or expr == index:
        return True
    if expr.is_Add or expr.is_Mul:
        return all(obeys_recurrence(part, index) for part in expr.args)
    if isinstance(expr, Recurrent):
        return expr.args[0].diff(index) == 1 and not any(weight.has(index) for weight in expr.args[1:])
    base, exponent = expr.as_base_exp()
    if exponent.is_Integer and exponent > 1:
        return obeys_recurrence(base, index)
    return not base.has(index) and exponent.is_polynomial(index) and not exponent.diff(index).has(index)


class Sums:
    def __init__(self, normaliser: Normaliser) -> None:
        self.normal = normaliser.inner
        self.indices, self.facts = normaliser.indices, normaliser.facts
        self._depth = 0
        self._totals: list[tuple[frozenset[sp.Expr], frozenset[sp.Expr], Ratio, sp.Expr]] = []
        self._products: list[Product] = []

    def _within(self, term: sp.Lambda, at: sp.Expr, index: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Ratio:
        self._depth += 1
        try:
            with self.indices.ranging(index, low, high):
                return self.normal(term(at))
        finally:
            self._depth -= 1

    def _index(self) -> sp.Symbol:
        return sp.Symbol(f"index {self._depth}")  # no name that a user can type

    def _limits(self, node: sp.Expr) -> tuple[sp.Lambda, sp.Expr, sp.Expr]:
        term, *ends = node.args
        low, high = (end if end is sp.oo else self.normal(end).expr() for end in ends)
        return term, low, high

    def total(self, node: Total) -> Ratio:
        term, low, high = self._limits(node)
        if (high - low).is_Integer and high - low < _WRITTEN_OUT:
            return total(self.normal(term(low + k)) for k in range(high - low + 1))
        if high is not sp.oo and self.indices.eventually(low - high - 1):
            return ZERO
        is_recurrent = obeys_recurrence(term.expr, term.variables[0])
        if is_recurrent and (high is sp.oo or self.indices.eventually(high - low + 1)):
            value = self._telescoped(term, low, high)
            if value is not None:
                return value
        value = self._power_series(term, high) if low == 0 else None
        return self._total_atom(term, low, high) if value is None else value

    def _power_series(self, term: sp.Lambda, high: sp.Expr) -> Ratio | None:
        """The binomial theorem and the exponential series, from 0: a weight times a geometric sequence."""
        (index,) = term.variables
        weight = 1 / sp.factorial(index) if high is sp.oo else Choose(high, index)
        rest = sp.Lambda(index, term.expr / weight)
        if not obeys_recurrence(rest.expr, index) or not (high is sp.oo or self.indices.is_count(high)):
            return None
        i = self._index()
        now, after = (self._within(rest, at, i, sp.S.Zero, high) for at in (i, i + 1))
        if not now or i in (ratio := after / now).symbols:
            return None
        return self.normal(rest(0)) * self.normal(sp.exp(ratio.expr()) if high is sp.oo else (1 + ratio).expr() ** high)

    def _telescoped(self, term: sp.Lambda, low: sp.Expr, high: sp.Expr) -> Ratio | None:
        """Find U with U(i + 1) - U(i) = term(i) among the shifts of the term and of i·term(i).

        If an infinite sum of this kind converges, its terms fall geometrically, and so does U.
        """
        i = self._index()
        shifts = [self._within(term, i, i, low, high)]
        for length in range(1, _LONGEST_RECURRENCE + 1):
            shifts.append(self._within(term, i + length, i, low, high))
            columns = [after - now for now, after in pairwise(shifts)]
            columns += [after * (i + 1) - now * i for now, after in pairwise(shifts)]
            if (weights := _combination(columns, shifts[0], i)) is None:
                continue

            def antidifference(at: sp.Expr, weights: list[Ratio] = weights, length: int = length) -> Ratio:
                scales = [weights[k] + weights[length + k] * at for k in range(length)]
                return total(scale * self.normal(term(at + k)) for k, scale in enumerate(scales) if scale)

            if high is not sp.oo:
                return antidifference(high + 1) - antidifference(low)
            return None if self._hides_pole(weights, shifts[0], value := -antidifference(low)) else value
        return None

    def _hides_pole(self, weights: list[Ratio], term: Ratio, value: Ratio) -> bool:
        """The sum of (1 - a)·a^i is 1, but 0 where a is 1, which the closed form no longer shows."""
        poles = {factor for weight in weights for factor, _ in weight.denominator.factors()[1]}
        hidden = poles - {factor for factor, _ in value.denominator.factors()[1]}
        hidden |= poles & {factor for factor, _ in term.numerator.factors()[1]}
        return not all(is_nonzero(factor, self.indices.hypotheses, self.facts) for factor in hidden)

    def _total_atom(self, term: sp.Lambda, low: sp.Expr, high: sp.Expr) -> Ratio:
        """A multiple of a sum met before, perhaps run backwards or shifted, or else a new atom."""
        i = self._index()
        lows, highs = _support(term, low, high, self.indices)
        ways = [(i, lows, highs)]
        ways += [(x - i, {x - h for h in highs}, {x - e for e in lows}) for x in sorted(highs, key=str)]
        ways += [(x + i, {e - x for e in lows}, {h - x for h in highs}) for x in sorted(lows, key=str) if x != 0]
        forms = []
        for at, starts, ends in ways:
            summand = self._within(term, at, i, sp.Max(*starts), sp.Min(*ends) if ends else sp.oo)
            forms.append((frozenset(starts), frozenset(ends), summand))
            for *limits, known, atom in self._totals:
                if limits == [starts, ends] and i not in (summand / known).symbols:
                    return summand / known * Ratio.atom(atom)
        if not forms[0][2]:
            return ZERO
        atom = Total(term, low, high)
        self._totals.append((*forms[0], atom))
        return Ratio.atom(atom)

    def product(self, node: Product) -> Ratio:
        term, low, high = self._limits(node)
        (index,) = term.variables
        if (high - low).is_Integer and high - low < _WRITTEN_OUT:
            return math.prod((self.normal(term(low + k)) for k in range(high - low + 1)), start=ONE)
        if high is not sp.oo and not self.indices.eventually(high - low + 1):
            return Ratio.atom(node)
        if term.expr.is_Mul:
            return math.prod((self.normal(Product.over(f, index, low, high)) for f in term.expr.args), start=ONE)
        base, exponent = term.expr.as_base_exp()
        if not base.has(index):
            return self.normal(base ** Total.over(exponent, index, low, high))
        i, length = self._index(), high - low + 1
        for own, theirs in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (3, 0), (0, 3)):
            # After `own` factors, this one runs as a known product does after `theirs`; the ends are put right.
            for known in self._products:
                other, first, last = self._limits(known)
                shared = last - first + 1 - theirs
                surplus = 0 if shared is length is sp.oo else sp.expand(length - own - shared)
                if surplus not in range(-3, 4):
                    continue
                pair = ((term, low + own), (other, first + theirs))
                if len({self._within(f, i + start, i, sp.S.Zero, shared - 1) for f, start in pair}) > 1:
                    continue
                if shared is sp.oo or all(map(self.indices.eventually, (shared, length - own))):
                    ends = self._run(term, low, own) * self._run(term, high + 1 - surplus, int(surplus))
                    return ends * Ratio.atom(known) / self._run(other, first, theirs)
        self._products.append(node)
        return Ratio.atom(node)

    def _run(self, term: sp.Lambda, first: sp.Expr, count: int) -> Ratio:
        """The product of `count` factors from `first` on; a negative count divides by those before it."""
        factors = [self.normal(term(first + k)) for k in range(min(count, 0), max(count, 0))]
        return math.prod(factors, start=ONE) ** (1 if count >= 0 else -1)


def _combination(columns: list[Ratio], target: Ratio, index: sp.Symbol) -> list[Ratio] | None:
    """Weights free of the index with which the columns add up to the target."""
    scale = ONE
    for value in (*columns, target):
        for factor, power in (value * scale).denominator.factors()[1]:
            scale *= factor**power if index in factor.symbols else ONE
    values = [value * scale for value in (*columns, target)]
    atoms = list({atom for value in values for atom in value.atoms if index in atom.free_symbols})
    parts = [value.collect(atoms) for value in values]
    rows = [[part.get(key, ZERO) for part in parts] for key in sorted({key for part in parts for key in part})]
    return solve_dense([row[:-1] for row in rows], [row[-1] for row in rows]) if rows else [ZERO] * len(columns)


def _support(term: sp.Lambda, low: sp.Expr, high: sp.Expr, indices: Indices) -> tuple[set[sp.Expr], set[sp.Expr]]:
    """All lower and upper limits: the stated ones, and those beyond which a factor of the term is 0."""
    (index,) = term.variables
    bounds = [index - end for end in sp.Max.make_args(low)]
    bounds += [end - index for end in sp.Min.make_args(high) if end is not sp.oo]
    for factor in sp.Mul.make_args(term.expr):
        if isinstance(factor, Choose):
            upper, lower = factor.args
            bounds += [lower, upper - lower] if not upper.has(index) and indices.is_count(upper) else [lower]
    bounds = [sp.expand(bound) for bound in bounds]
    lows = {index - bound for bound in bounds if bound.coeff(index) == 1}
    highs = {bound + index for bound in bounds if bound.coeff(index) == -1}
    return (
        {x for x in lows if not any((y - x).is_Integer and y - x > 0 for y in lows)},
        {x for x in highs if not any((x - y).is_Integer and x - y > 0 for y in highs)},
    )
