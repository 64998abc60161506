"""Models whose generating function obeys G(z) = g(z)·G(f(z)): their orbits f^j(z) and stationary pgf."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from derivations.algebra.functions import Product
from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.sequences import SHIFT, general_term
from derivations.algebra.tidy import factored
from derivations.engine.lags import resolvent
from derivations.engine.moments import moments_of
from derivations.errors import NoClosedFormError
from derivations.language.generating import NUMERIC_ROUTE, Pusher, Term, Terms, powers
from derivations.language.variables import variable
from derivations.model import Model

Bases = list[sp.Expr]  # one for each carried value


def step_back(pusher: Pusher, term: Term) -> Terms:
    """The term one step later, given all up to time 0."""
    return pusher.push({term.shifted(1): ONE}, lambda order: order[0] <= 0)


@dataclass
class Branching:
    model: Model
    carried: list[sp.Symbol]
    meanings: list[sp.Expr]
    bases: list[sp.Symbol]
    factor: sp.Expr  # g
    images: list[Ratio]  # f

    @staticmethod
    def of(model: Model, pusher: Pusher, meanings: dict[str, sp.Expr]) -> Branching | None:
        carried = [variable(name) for name in meanings]
        bases = [sp.Dummy(f"z{i}") for i in range(len(carried))]
        try:
            terms = step_back(pusher, powers(dict(zip(carried, bases))))
        except NoClosedFormError:
            return None
        if len(terms) != 1:
            return None
        ((term, factor),) = terms.items()
        if term.known or not dict(term.bases).keys() <= set(carried):
            return None
        images = [dict(term.bases).get(symbol, ONE) for symbol in carried]
        return Branching(model, carried, list(meanings.values()), bases, factored(factor, collect=False), images)

    def dies_out(self) -> bool:
        """Whether the past is forgotten after finitely many steps, as in a moving average."""
        alive = set(self.bases)
        for _ in self.bases:
            alive = {z for z, image in zip(self.bases, self.images) if image.symbols & alive}
        return not alive

    def bases_of(self, term: Term) -> Bases:
        return [factored(dict(term.bases).get(symbol, ONE), collect=False) for symbol in self.carried]

    def at(self, expr: sp.Expr, bases: Bases) -> sp.Expr:
        return expr.xreplace(dict(zip(self.bases, bases)))

    def after(self, bases: Bases) -> Bases:
        return [factored(Ratio.of(self.at(image.expr(), bases)), collect=False) for image in self.images]

    @cached_property
    def matrix(self) -> dict[int, dict[int, Ratio]]:
        """f in homogeneous coordinates (z - 1, 1), if it is affine or Möbius; matrix[j][i] takes j to i."""
        offsets = [image.subs({z: Ratio.atom(z) + 1 for z in self.bases}) - 1 for image in self.images]
        below = max((o.denominator for o in offsets), key=lambda d: len(d.atoms & set(self.bases)), default=ONE)
        below = below / below.subs(dict.fromkeys(self.bases, 0))
        size = len(self.bases)
        matrix: dict[int, dict[int, Ratio]] = {j: {} for j in range(size + 1)}
        for i, row in enumerate([offset * below for offset in offsets] + [below]):
            parts = row.collect(self.bases) if row else {}
            if any(sum(p) > 1 or c.symbols & set(self.bases) for p, c in parts.items()):
                raise NoClosedFormError(
                    "the generating function has no closed form: its argument follows a map that is neither affine "
                    f"nor Möbius; {NUMERIC_ROUTE}"
                )
            for orders, coefficient in parts.items():
                matrix[orders.index(1) if any(orders) else size][i] = coefficient
        return matrix

    def orbit(self, bases: Bases, index: sp.Expr) -> tuple[Bases, int]:
        """f applied `index` times, and the index from which that formula holds."""
        start = {j: Ratio.of(base) - 1 for j, base in enumerate(bases)} | {len(bases): ONE}
        reached = resolvent(start, self.matrix.__getitem__, SHIFT)
        terms = [general_term(reached[j], index) for j in start]
        *offsets, scale = (term for term, _ in terms)
        return [1 + offset / scale for offset in offsets], max(first for _, first in terms)

    @cached_property
    def closed_form(self) -> sp.Expr | None:
        """G, if it is the exponential of a polynomial or matches Poisson, negative binomial or binomial laws."""
        if (found := self._exponential()) is not None:
            return found
        if not all(atom.is_Symbol for image in self.images for atom in image.atoms):
            return None
        candidate = sp.Mul(*(self._matched(meaning, z) for meaning, z in zip(self.meanings, self.bases)))
        # Both sides of the fixed-point equation are 1 at z = 1, so equal logarithmic derivatives prove it.
        moved = self.at(candidate, [image.expr() for image in self.images])
        slopes = [[_log_derivative(side, z) for side in (candidate, self.factor, moved)] for z in self.bases]
        return candidate if all(whole == first + second for whole, first, second in slopes) else None

    def _matched(self, meaning: sp.Expr, z: sp.Symbol) -> sp.Expr:
        moments = moments_of(self.model)
        mean, square = (moments.steps.exact(moments.of(meaning**k, {})) for k in (1, 2))
        if not mean or not (excess := (square - mean**2) / mean - 1):
            return sp.exp(factored(mean) * (z - 1))
        return (1 - factored(excess) * (z - 1)) ** factored(-mean / excess)

    def _exponential(self) -> sp.Expr | None:
        """Σ log g(f^j(z)) is one linear solve if log g is a polynomial and f is affine."""
        exponent = ZERO
        for part in sp.Mul.make_args(self.factor):
            if part != 1 and not isinstance(part, sp.exp):
                return None
            exponent += Ratio.of(part.args[0]) if part != 1 else 0
        recentred = {z: Ratio.atom(z) + 1 for z in self.bases}
        offsets = [image.subs(recentred) - 1 for image in self.images]

        def terms(value: Ratio) -> dict[tuple[int, ...], Ratio]:
            return value.collect(self.bases) if value else {}

        start = terms(exponent.subs(recentred))
        if any(c.symbols & set(self.bases) for c in start.values()):
            return None
        if any(sum(p) != 1 or c.symbols & set(self.bases) for o in offsets for p, c in terms(o).items()):
            return None

        def monomial(values: list[Ratio], orders: tuple[int, ...]) -> Ratio:
            return math.prod((value**order for value, order in zip(values, orders)), start=ONE)

        summed = resolvent(start, lambda orders: terms(monomial(offsets, orders)), ONE)
        centred = [Ratio.atom(z) - 1 for z in self.bases]
        return sp.exp(factored(total(c * monomial(centred, orders) for orders, c in summed.items()), collect=False))

    def product(self, bases: Bases, steps: sp.Expr) -> tuple[sp.Expr, int]:
        """Π g(f^j(z)) over j < steps, and the least number of steps for which that formula holds."""
        index = sp.Dummy("j")
        orbit, first = self.orbit(bases, index)
        head = sp.S.One
        for _ in range(first):
            head, bases = head * self.at(self.factor, bases), self.after(bases)
        return head * Product.over(self.at(self.factor, orbit), index, first, steps - 1), first

    def stationary(self, bases: Bases) -> sp.Expr:
        return self.product(bases, sp.oo)[0] if self.closed_form is None else self.at(self.closed_form, bases)

    def across(self, bases: Bases, gap: sp.Expr) -> tuple[sp.Expr, Bases, int]:
        """E(Π bases**carried at `gap` | time 0) as a factor and new bases, and the least gap for which it holds."""
        moved, first = self.orbit(bases, gap)
        if self.closed_form is None:
            return self.product(bases, gap)[0], moved, first
        return self.stationary(bases) / self.stationary(moved), moved, first


def _log_derivative(expr: sp.Expr, z: sp.Symbol) -> Ratio:
    result = ZERO
    for part in sp.Mul.make_args(expr):
        base, exponent = part.as_base_exp()
        if part.has(z):
            result += Ratio.of(exponent.diff(z) if base is sp.E else exponent * base.diff(z) / base)
    return result
