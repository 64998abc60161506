"""A second route to a verdict: both sides again by enumeration, at the point where the verifier evaluated them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from derivations.algebra.functions import Product, Total
from derivations.engine.context import Context
from derivations.engine.queries import QUERIES
from derivations.errors import SymcountError, UnsupportedError
from derivations.language.draws import needed_for
from derivations.language.syntax import Node
from derivations.language.variables import moved, offset_of, process_of, variables_in
from derivations.model import Model
from derivations.verifier.claim import Claim
from derivations.verifier.sides import ClaimEvaluator
from derivations.verifier.verdict import Verdict
from derivations.verifier.witnesses import Witness
from numeric.enumeration import Enumeration, Table

AGREES, DISAGREES, NOT_RUN = "agrees", "disagrees", "not run"
_TOLERANCE = 1e-6
_MOST_TERMS = 300
_RAREST = 1e-9  # below this, what the enumeration neglects could matter


@lru_cache(maxsize=64)
def _enumeration(
    model: Model, values: tuple[sp.Expr, ...], laws: tuple[Any, ...], needed: frozenset[str]
) -> Enumeration:
    return Enumeration(model, dict(zip(model.symbols, values)), {name: dict(law) for name, law in laws}, needed)


class _Enumerated(ClaimEvaluator):
    def __init__(self, claim: Claim, witness: Witness) -> None:
        super().__init__(claim, Context(claim.model, witness.values))
        self.witness = witness
        self._tables: dict[Any, Table] = {}

    def name(self, node: Node) -> sp.Expr:
        return super().name(node).xreplace({symbol: self.witness.values[symbol] for symbol in self.model.symbols})

    def call(self, node: Node) -> sp.Expr:
        inner = (item for child in node.children for part in child.walk() for item in part.given)
        if node.value in QUERIES and any(item.kind != "compare" for item in inner):
            raise UnsupportedError("a conditional mean inside another query is not enumerated")
        return super().call(node)

    def _enumeration(self, symbols: Iterable[sp.Symbol]) -> Enumeration:
        draws = needed_for(sorted(set(map(process_of, symbols))), self.model.draws)
        needed = frozenset(target for draw in draws for target in draw.targets)
        laws = tuple((name, tuple(law.items())) for name, law in self.witness.laws.items())
        return _enumeration(self.model, tuple(self.witness.values[s] for s in self.model.symbols), laws, needed)

    def _joint(self, symbols: list[sp.Symbol], node: Node) -> Table:
        time, given = self._condition(node)
        given = {symbol: self.witness.path[symbol] if symbol == value else value for symbol, value in given.items()}
        key = (*symbols, time, *given.items())
        if key not in self._tables:
            if time is not None:
                table = self._given_past(symbols, int(time), self.witness.path)
            elif given and not node.given:  # a start, which the stationary process may never reach
                table = self._given_past(symbols, int(max(map(offset_of, given))), given)
            else:
                table = self._given_values(symbols, given)
            self._tables[key] = Table(table.symbols, table.rows, table.chances / table.chances.sum())
        return self._tables[key]

    def _given_past(self, symbols: list[sp.Symbol], time: int, path: Mapping[sp.Symbol, sp.Expr]) -> Table:
        enumeration = self._enumeration(symbols)
        known = [*{moved(s, time + 1) for s in enumeration.past} | {s for s in symbols if offset_of(s) <= time}]
        start = Table(known, np.array([[int(path.get(s, 0)) for s in known]], np.int64), np.ones(1))
        return enumeration.run(start, range(time + 1, int(max(map(offset_of, symbols))) + 1), symbols)

    def _given_values(self, symbols: list[sp.Symbol], given: dict[sp.Symbol, sp.Expr]) -> Table:
        enumeration = self._enumeration([*symbols, *given])
        times, run = [int(offset_of(symbol)) for symbol in (*symbols, *given)], enumeration.run
        cut = max((int(offset_of(symbol)) + 1 for symbol in given), default=min(times))
        table = enumeration.stationary(min(times))
        wanted = {*symbols, *given, *(moved(symbol, cut) for symbol in enumeration.past)}
        table = run(table, range(min(times), cut), wanted)
        if (fitting := table.where(given)).chances.sum() < _RAREST:
            raise UnsupportedError("the condition is too improbable to enumerate")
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

    def _cumulant(self, node: Node) -> sp.Expr:
        return self.context.moments.steps.inlined(super()._cumulant(node))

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
    """One of "agrees", "disagrees" or "not run", with the figures or the reason."""
    if not verdict.checked:
        return f"{NOT_RUN}: the claim was not evaluated anywhere"
    worst = 0.0
    for claim, witness in verdict.checked:
        try:
            evaluator = _Enumerated(claim, witness)
            sides = [evaluator.value(side) for side in claim.expanded.children]
            left, right = (float(side.xreplace(witness.path)) for side in sides)
        except SymcountError as error:
            return f"{NOT_RUN}: {error.message}"
        derived = float(witness.left), float(witness.right)
        error_seen = max(abs(left - derived[0]), abs(right - derived[1])) / max(*map(abs, derived), 1e-3)
        if not error_seen < _TOLERANCE:
            engine = f"{derived[0]:.9g} and {derived[1]:.9g}"
            return f"{DISAGREES}: enumeration gives {left:.9g} and {right:.9g}, the engine {engine}"
        worst = max(worst, error_seen)
    return f"{AGREES}: enumeration gives both sides to a relative {max(worst, 1e-16):.0e}"
