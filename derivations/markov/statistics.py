"""Sample statistics as functions of sample means, and the equations that match them to a model."""

from __future__ import annotations

from typing import NamedTuple

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import Ratio
from derivations.engine.context import Context
from derivations.engine.distributions import has_powers
from derivations.engine.lags import monomials
from derivations.engine.queries import Evaluator
from derivations.errors import LanguageError, NoClosedFormError
from derivations.language.syntax import Node
from derivations.language.variables import offset_of, process_of, variable, variables_in
from derivations.model import Model

_ELIMINATION_WORK = 12_000_000
_LARGEST_EQUATION = 2500


class Mean(NamedTuple):
    """The mean of Π X[t - lag]**k, or for an event, of Π 1{X[t - lag] = k}."""

    factors: tuple[tuple[int, int], ...]  # (lag, k), from lag 0 up
    is_event: bool = False

    def expr(self, model: Model) -> sp.Expr:
        return sp.Mul(*(variable(model.observed, -lag) ** k for lag, k in self.factors))


class SampleReader(Evaluator):
    """Reads a query such as Corr(X[t], X[t-1]) with a symbol for each sample mean."""

    def __init__(self, model: Model) -> None:
        super().__init__(Context(model))
        self.symbols: dict[Mean, sp.Symbol] = {}

    def mean_of(self, powers: dict[sp.Symbol, sp.Expr], node: Node | None = None, is_event: bool = False) -> sp.Symbol:
        usable = all(process_of(s) == self.model.observed and k.is_Integer for s, k in powers.items())
        if not usable or (node and node.given):
            message = f"a moment condition is an unconditional moment or probability of {self.model.observed} alone"
            raise LanguageError(message, node.place if node else None)
        latest = max(map(offset_of, powers))
        mean = Mean(tuple(sorted((int(latest - offset_of(s)), int(k)) for s, k in powers.items())), is_event)
        return self.symbols.setdefault(mean, sp.Dummy("mean"))

    def average(self, expr: sp.Expr, node: Node | None = None) -> sp.Expr:
        terms = (
            (c.expr(), {s: sp.S(k) for s, k in m.as_powers_dict().items() if m != 1})
            for m, c in monomials(Ratio.of(expr))
        )
        return sp.Add(*(c * self.mean_of(powers, node) if powers else c for c, powers in terms))

    def _expect(self, expr: sp.Expr, node: Node) -> sp.Expr:
        if has_powers(expr) or not expr.is_polynomial(*variables_in(expr)):
            raise LanguageError("a moment condition is the mean of a polynomial, or a probability", node.place)
        return self.average(expr, node)

    def _p(self, node: Node) -> sp.Expr:
        return self.mean_of(self._event(node.children), node, is_event=True)

    def statistic(self, node: Node) -> sp.Expr:
        value = self.value(node)
        book = self.context.moments.steps
        for name in reversed(book.needed_for([value])):
            value = value.xreplace({name: book.definitions[name]})
        if not value.free_symbols or not value.free_symbols <= set(self.symbols.values()):
            raise LanguageError(
                "a moment condition is a statistic of the data, such as Var(X[t]) or P(X[t] = 0)", node.place
            )
        return value


def candidates(model: Model, method: str) -> list[str]:
    """The statistics that "yw" and "mom" go through, in order."""
    x = model.observed
    mean, variance = f"E({x}[t])", f"Var({x}[t])"
    lags = [f"Corr({x}[t], {x}[t-{lag}])" for lag in range(1, model.lag + len(model.parameters) + 1)]
    third = [f"E({x}[t]*{x}[t+1]^2)", f"E({x}[t]^3)", f"E({x}[t]^2*{x}[t+1])"]
    return [mean, *lags, variance, *third] if method == "yw" else [mean, variance, *lags, *third]


def triangular(
    values: list[Ratio], samples: list[sp.Symbol], unknowns: list[sp.Symbol]
) -> list[tuple[sp.Symbol, list[Ratio]]] | None:
    """For each unknown in turn, a polynomial in it and those before it that vanishes at every solution.

    None if elimination is too costly. It may bring in roots that solve nothing, so each must be checked.
    """
    if not all(atom.is_Symbol or not atom.free_symbols.intersection(unknowns) for v in values for atom in v.atoms):
        return None
    equations = [(value - sample).numerator for value, sample in zip(values, samples)]
    left, solved = list(unknowns), []

    def informative(equation: Ratio) -> Ratio:
        result = Ratio.of(1)
        for factor, _ in equation.numerator.factors()[1]:
            if factor.atoms.intersection(samples) and factor.atoms.intersection(left):
                result *= factor
        if result == 1 or result.size > _LARGEST_EQUATION:
            raise NoClosedFormError("the elimination degenerates")
        return result

    try:
        with limits.allowance(_ELIMINATION_WORK):
            while left:
                pairs = ((e, x) for e in equations for x in left if e.degree(x))
                pivot, unknown = min(
                    pairs, key=lambda p: (p[0].degree(p[1]), p[0].size, p[0].coefficients(p[1])[-1].size)
                )
                equations.remove(pivot)
                left.remove(unknown)
                parts = pivot.coefficients(unknown)
                solved.append((unknown, parts))
                for i, equation in enumerate(equations):
                    if equation.degree(unknown) and len(parts) == 2:
                        equations[i] = informative(equation.subs({unknown: -parts[0] / parts[1]}))
                    elif equation.degree(unknown):
                        equations[i] = informative(equation.resultant(pivot, unknown))
    except (ValueError, ZeroDivisionError):
        return None
    return solved[::-1]
