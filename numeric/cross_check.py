"""A second route to a verdict: both sides again by enumeration, at the point where the verifier evaluated them."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from derivations.algebra.functions import Product, Total
from derivations.engine.context import Context
from derivations.errors import SymcountError, UnsupportedError
from derivations.language.syntax import Node
from derivations.language.variables import moved, offset_of, variables_in
from derivations.model import Model
from derivations.verifier.claim import Claim
from derivations.verifier.sides import ClaimEvaluator
from derivations.verifier.verdict import Verdict
from derivations.verifier.witnesses import Witness
from numeric.enumeration import Enumeration, Table

AGREES, DISAGREES, NOT_RUN = "agrees", "disagrees", "not run"
_TOLERANCE = 1e-6
_MOST_TERMS = 300


@lru_cache(maxsize=16)
def _enumeration(model: Model, values: tuple[sp.Expr, ...], laws: tuple[Any, ...]) -> Enumeration:
    return Enumeration(model, dict(zip(model.symbols, values)), {name: dict(law) for name, law in laws})


class _Enumerated(ClaimEvaluator):
    def __init__(self, claim: Claim, witness: Witness) -> None:
        super().__init__(claim, Context(claim.model, witness.values))
        laws = tuple((name, tuple(law.items())) for name, law in witness.laws.items())
        self.enumeration = _enumeration(claim.model, tuple(witness.values[s] for s in claim.model.symbols), laws)
        self.witness = witness
        self._tables: dict[Any, Table] = {}

    def name(self, node: Node) -> sp.Expr:
        return super().name(node).xreplace({symbol: self.witness.values[symbol] for symbol in self.model.symbols})

    def _joint(self, symbols: list[sp.Symbol], node: Node) -> Table:
        time, given = self._condition(node)
        given = {symbol: self.witness.path[symbol] if symbol == value else value for symbol, value in given.items()}
        key = (*symbols, time, *given.items())
        if key not in self._tables:
            table = self._given_values(symbols, given) if time is None else self._given_past(symbols, int(time))
            self._tables[key] = Table(table.symbols, table.rows, table.chances / table.chances.sum())
        return self._tables[key]

    def _given_past(self, symbols: list[sp.Symbol], time: int) -> Table:
        known = [*{moved(s, time + 1) for s in self.enumeration.past} | {s for s in symbols if offset_of(s) <= time}]
        start = Table(known, np.array([[int(self.witness.path.get(s, 0)) for s in known]], np.int64), np.ones(1))
        return self.enumeration.run(start, range(time + 1, int(max(map(offset_of, symbols))) + 1), symbols)

    def _given_values(self, symbols: list[sp.Symbol], given: dict[sp.Symbol, sp.Expr]) -> Table:
        times, run = [int(offset_of(symbol)) for symbol in (*symbols, *given)], self.enumeration.run
        cut = max((int(offset_of(symbol)) + 1 for symbol in given), default=min(times))
        table = self.enumeration.stationary(min(times))
        wanted = {*symbols, *given, *(moved(symbol, cut) for symbol in self.enumeration.past)}
        table = run(table, range(min(times), cut), wanted)
        if not len((fitting := table.where(given)).rows):  # a start that the stationary process never reaches
            fitting = Table(table.symbols, table.rows.copy(), table.chances)
            fitting.rows[:, [table.symbols.index(symbol) for symbol in given]] = list(map(int, given.values()))
        fitting.chances = fitting.chances / fitting.chances.sum()
        return run(fitting, range(cut, max(times) + 1), symbols)

    def _expect(self, expr: sp.Expr, node: Node) -> sp.Expr:
        if not (symbols := variables_in(expr)):
            return expr
        table = self._joint(symbols, node)
        return sp.Rational(float(table.chances @ table.values(expr)))

    def _p(self, node: Node) -> sp.Expr:
        if any(item.value != ("=",) for item in node.children):
            return super()._p(node)
        event = self._event(node.children)
        return sp.Rational(float(self._joint(list(event), node).where(event).chances.sum()))

    def _statistics(self, node: Node, count: int) -> Any:
        raise UnsupportedError("asymptotic quantities cannot be enumerated")

    def _over(self, kind: type[Total | Product], term: Node, name: str, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        if high is not sp.oo:
            return super()._over(kind, term, name, low, high)
        terms: list[sp.Expr] = []
        while len(terms) < 8 or any(abs(value - kind.combine()) > 1e-12 for value in terms[-8:]):
            if len(terms) > _MOST_TERMS:
                raise UnsupportedError("an infinite sum or product converges too slowly")
            terms.append(self._term(term, name, low + len(terms)))
        return sp.Rational(float(kind.combine(*terms)))


def cross_check(verdict: Verdict) -> str:
    """ "agrees", "disagrees" or "not run", with the figures or the reason."""
    if not verdict.checked:
        return f"{NOT_RUN}: the claim was not evaluated anywhere"
    worst = 0.0
    for claim, witness in verdict.checked:
        try:
            evaluator = _Enumerated(claim, witness)
            sides = [evaluator.value(side) for side in claim.definitions.expand(claim.node).children]
            left, right = (float(side.xreplace(witness.path)) for side in sides)
        except SymcountError as error:
            return f"{NOT_RUN}: {error.message}"
        derived = float(witness.left), float(witness.right)
        error_seen = max(abs(left - derived[0]), abs(right - derived[1])) / max(*map(abs, derived), 1e-3)
        if not error_seen < _TOLERANCE:
            return f"{DISAGREES}: enumeration gives {left:.9g} and {right:.9g}, the engine {derived[0]:.9g} and {derived[1]:.9g}"
        worst = max(worst, error_seen)
    return f"{AGREES}: enumeration gives both sides to a relative {max(worst, 1e-16):.0e}"
