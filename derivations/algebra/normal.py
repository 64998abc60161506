"""A normal form in which equal expressions become equal rational functions.

Powers, exponentials, factorials, recurrences, sums and products are rewritten over canonical atoms. Every rewriting
is an identity, so a normal form of 0 is a proof; a form that is not 0 proves nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

import sympy as sp

from derivations.algebra.functions import Choose, Coefficient, Product, Recurrent, Total
from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.signs import Condition, Facts
from derivations.algebra.sums import Sums
from derivations.algebra.tidy import oriented, rising
from derivations.errors import NoClosedFormError

_TRIAL_DIVISION = 10**4  # a constant is split into the primes up to this, and a rest


class Indices(Protocol):
    """What is known of the whole-number symbols."""

    @property
    def whole(self) -> set[sp.Symbol]: ...
    @property
    def hypotheses(self) -> list[Condition]: ...
    def eventually(self, expr: sp.Expr) -> bool: ...
    def is_count(self, expr: sp.Expr) -> bool: ...
    def ranging(self, index: sp.Symbol, low: sp.Expr, high: sp.Expr) -> AbstractContextManager[None]: ...


class _FinerUnit(Exception):
    """An exponent has come up that is no whole multiple of the units chosen so far."""


class Normaliser:
    def __init__(self, indices: Indices, facts: Facts, symbol: Callable[[sp.Symbol], Ratio] = Ratio.atom) -> None:
        self.indices, self.facts, self.symbol = indices, facts, symbol
        self.sums = Sums(self)
        self._units: dict[Ratio | None, tuple[Ratio, int]] = {}  # by base: the exponents' common denominators
        self._roots: dict[sp.Expr, tuple[int, Ratio]] = {}

    def __call__(self, expr: sp.Expr) -> Ratio:
        while True:
            try:
                return self.inner(expr)
            except _FinerUnit:
                self.sums = Sums(self)

    def inner(self, expr: sp.Expr) -> Ratio:
        value = Ratio.of(expr, self._leaf)
        for root, (degree, power) in self._roots.items():
            if max(value.degree(root), value.denominator.degree(root)) >= degree:
                above, below = (
                    total(c * power ** (k // degree) * Ratio.atom(root) ** (k % degree) for k, c in enumerate(cs))
                    for cs in (value.numerator.coefficients(root), value.denominator.coefficients(root))
                )
                value = above / below
        return value

    def _leaf(self, node: sp.Expr) -> Ratio:
        if node.is_Symbol:
            return self.symbol(node)
        if node.is_Pow or node is sp.E or isinstance(node, sp.exp):
            base, exponent = (node.base, node.exp) if node.is_Pow else node.as_base_exp()
            return self._power(None if base is sp.E else self.inner(base), self.inner(exponent))
        if isinstance(node, Total | Product):
            return self.sums.total(node) if isinstance(node, Total) else self.sums.product(node)
        if isinstance(node, Recurrent):
            return self._recurrent(node.args[0], [self.inner(weight) for weight in node.args[1:]])
        if isinstance(node, sp.factorial):
            return self._factorial(node.args[0])
        if isinstance(node, Choose) and self._has_factorials(node.args[0]):
            upper, lower = node.args
            return self._factorial(upper) / (self._factorial(lower) * self._factorial(upper - lower))
        if (chosen := self._branch(node)) is not None:
            return self.inner(chosen)
        if isinstance(node, sp.Abs):
            return self._power(self.inner(node.args[0]) ** 2, ONE / 2)
        if isinstance(node, sp.log) and (logarithm := self._logarithm(self.inner(node.args[0]))) is not None:
            return logarithm
        if isinstance(node, sp.KroneckerDelta):
            gap = self.inner(node.args[0] - node.args[1])
            if gap.number is not None or any(self.indices.eventually(s * gap.expr() - 1) for s in (1, -1)):
                return ZERO if gap else ONE
            return Ratio.atom(sp.KroneckerDelta(oriented(gap)[1].expr(), 0))
        if isinstance(node, sp.Piecewise | Coefficient) or not node.args:
            return Ratio.atom(node)
        return Ratio.of(node.func(*(self.inner(argument).expr() for argument in node.args)))

    def _logarithm(self, value: Ratio) -> Ratio | None:
        """A sum over the factors, if the sign of each is known."""
        constant, factors = value.factors()
        terms = []
        for factor, power in factors:
            base, exponent = factor.expr().as_base_exp()
            if _is_exponential(factor):
                terms.append(self.inner(exponent) * power)
            elif exponent != 1 and self.facts.nonnegative(self.inner(base)):
                terms.append(self.inner(exponent * sp.log(base)) * power)
            elif sign := self.facts.sign(factor):
                constant *= sign ** abs(power)
                terms.append(Ratio.of(sp.log((factor * sign).expr())) * power)
            else:
                return None
        if constant <= 0:
            return None
        return total(
            [*terms, *(Ratio.of(k * sp.log(p)) for p, k in sp.factorrat(constant, limit=_TRIAL_DIVISION).items())]
        )

    def _has_factorials(self, upper: sp.Expr) -> bool:
        """A binomial coefficient is a ratio of factorials unless its upper index can be a negative whole number."""
        return self.indices.is_count(upper) or not upper.free_symbols <= self.indices.whole

    def _is_nonnegative(self, expr: sp.Expr) -> bool:
        return self.indices.eventually(expr) or self.facts.nonnegative(self.inner(expr))

    def _branch(self, node: sp.Expr) -> sp.Expr | None:
        """The one branch of an absolute value, extreme or case distinction that applies."""
        if isinstance(node, sp.Abs | sp.Max | sp.Min):
            options = [node.args[0], -node.args[0]] if isinstance(node, sp.Abs) else node.args
            sign = -1 if isinstance(node, sp.Min) else 1
            return next((x for x in options if all(self._is_nonnegative(sign * (x - y)) for y in options)), None)
        if isinstance(node, sp.Piecewise):
            for value, condition in node.args:
                if (truth := self._truth(condition)) is not False:
                    return value if truth else None
        return None

    def _truth(self, condition: sp.Basic) -> bool | None:
        if isinstance(condition, sp.And):
            parts = [self._truth(part) for part in condition.args]
            return False if False in parts else None if None in parts else True
        if not isinstance(condition, sp.Rel):
            return True if condition is sp.true else None
        if isinstance(condition, sp.Eq):
            return {ZERO: False, ONE: True}.get(self.inner(sp.KroneckerDelta(*condition.args)))
        gap, strict = condition.gts - condition.lts, int(condition.rel_op in "<>")
        if self.indices.eventually(gap - strict):
            return True
        return False if self.indices.eventually(strict - 1 - gap) else None

    def _power(self, base: Ratio | None, exponent: Ratio) -> Ratio:
        """A base of None is Euler's number."""
        if base is None:
            return self._atomic_power(None, exponent)
        if exponent.number is not None and exponent.number.is_Integer:
            return base ** int(exponent.number)
        if not base:
            return Ratio.atom(sp.Pow(0, exponent.expr()))
        constant, factors = base.factors()
        is_whole = exponent.is_polynomial and exponent.atoms <= self.indices.whole
        is_whole = is_whole and all(c.is_Integer for _, c in exponent.terms())
        signs = [oriented(f)[0] if is_whole else self.facts.sign(f) or int(_is_exponential(f)) for f, _ in factors]
        constant *= math.prod(sign ** abs(power) for sign, (_, power) in zip(signs, factors))
        if not is_whole and constant <= 0:  # a root does not distribute over factors of unknown sign
            return self._atomic_power(base, exponent)
        primes = sp.factorrat(constant, limit=_TRIAL_DIVISION)
        result = math.prod((self._atomic_power(Ratio.of(p), exponent * int(k)) for p, k in primes.items()), start=ONE)
        for sign, (factor, power) in zip(signs, factors):
            if _is_exponential(factor):
                result *= self._atomic_power(None, self.inner(factor.expr().as_base_exp()[1]) * exponent * power)
            elif len(factor.num) == 1 and (atom := factor.expr()).is_Pow:
                result *= self._power(self.inner(atom.base), self.inner(atom.exp) * exponent * power)
            else:
                result *= self._atomic_power(factor * sign, exponent * power)
        return result

    def _atomic_power(self, base: Ratio | None, exponent: Ratio) -> Ratio:
        """One atom for each term of the exponent, over a denominator common to all exponents of this base."""
        below, parts = self._units.get(base, (ONE, 1))
        scaled = exponent * below
        quotient, remainder = scaled.divided(below)
        terms = [(powers, c, ONE) for powers, c in quotient.terms()] + [(p, c, below) for p, c in remainder.terms()]
        finer = math.lcm(parts, *(c.q for _, c, _ in terms))
        if not scaled.is_polynomial or finer != parts:
            self._units[base] = (below * scaled.denominator, finer if scaled.is_polynomial else parts)
            raise _FinerUnit
        result = ONE
        for powers, c, divisor in terms:
            if abs(c * parts) > 10**5:
                raise NoClosedFormError("an exponent is too large for the normal form")
            unit = sp.Mul(*(atom**k for atom, k in powers.items())) / (parts * divisor.expr())
            if base is not None and unit == 1:
                result *= base ** int(c)
                continue
            atom = sp.exp(unit, evaluate=False) if base is None else sp.Pow(base.expr(), unit, evaluate=False)
            if base is not None and unit.is_Rational:
                self._roots[atom] = (parts, base)
            elif base == -1 and parts == 1 and unit.is_Symbol and unit in self.indices.whole:
                self._roots[atom] = (2, ONE)
            result *= Ratio.atom(atom) ** int(c * parts)
        return result

    def _factorial(self, argument: sp.Expr) -> Ratio:
        offset, rest = self.inner(argument).expr().as_coeff_Add()
        steps = int(sp.floor(offset))
        if (rest == 0 and offset < 0) or abs(steps) > 1000:
            return Ratio.atom(sp.Function("factorial")(argument))
        anchor = rest + offset - steps
        shift = rising(Ratio.of(anchor + min(steps, 0) + 1), abs(steps))
        return Ratio.of(sp.factorial(anchor)) * (shift if steps >= 0 else 1 / shift)

    def _recurrent(self, index: sp.Expr, weights: list[Ratio]) -> Ratio:
        """In the basis w(n), …, w(n - p + 1), where n is the index without its constant."""
        offset, anchor = sp.expand(index).as_coeff_Add()
        order, arguments = len(weights), [weight.expr() for weight in weights]
        if anchor == 0:
            window = [ONE if offset >= 0 else ZERO] + [ZERO] * (order - 1)
            offset = max(offset, 0)
        elif (
            weights[-1]
            and self.indices.eventually(anchor + min(offset, 0) + order - 1)
            and self.indices.eventually(anchor)
        ):
            window = [Ratio.atom(Recurrent(anchor - k, *arguments)) for k in range(order)]
        else:
            return Ratio.atom(Recurrent(anchor + offset, *arguments))
        for _ in range(offset):
            window = [total(a * w for a, w in zip(weights, window) if a), *window[:-1]]
        for _ in range(-offset):
            window = [*window[1:], (window[0] - total(a * w for a, w in zip(weights, window[1:]))) / weights[-1]]
        return window[0]


def _is_exponential(factor: Ratio) -> bool:
    return len(factor.num) == 1 and isinstance(factor.expr(), sp.exp)
