"""Stationary moments: the linear system of the monomials reached, solved block by block into named steps."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import sympy as sp

from derivations import limits
from derivations.algebra.elimination import eliminate
from derivations.algebra.graphs import components
from derivations.algebra.ratio import ONE, Ratio
from derivations.algebra.signs import Condition
from derivations.algebra.tidy import compact
from derivations.engine.stability import existence_conditions
from derivations.engine.steps import Steps
from derivations.errors import LimitError, NoClosedFormError
from derivations.language.draws import is_anonymous, needed_for
from derivations.language.expect import Monomial, Polynomial, moved
from derivations.language.variables import variable
from derivations.model import Model, per_model

Equation = list[tuple[Monomial, int, Ratio]]  # terms: unknown, steps back, coefficient


def aligned(monomial: Monomial) -> Monomial:
    """Shifted so that its latest variable is at time 0."""
    return moved(monomial, -monomial[0][0]) if monomial else monomial


class Moments:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.stepper = model.stepper
        self.steps = Steps()
        self.values: dict[Monomial, sp.Expr] = {(): sp.S.One}
        self.needs: dict[Monomial, tuple[Condition, ...]] = {(): ()}
        self.nonnegative: set[sp.Symbol] = set()  # the steps that are moments of products of counts
        self._equations: dict[Monomial, Equation] = {}
        self._passing = [is_anonymous(d.targets[0]) or (d.law is not None and not d.inputs) for d in self.stepper.draws]
        self._signed = {i for i, p in enumerate(self.stepper.processes) if not self._is_nonnegative(p)}

    def _is_nonnegative(self, process: str) -> bool:
        support = self.model.support
        return support.source[process].law is not None or support.is_nonnegative(variable(process))

    def expectation(self, polynomial: Polynomial, conditions: dict[Condition, None]) -> sp.Expr:
        """In terms of steps. The conditions under which it exists are added to `conditions`."""
        unknowns = [aligned(monomial) for monomial in polynomial]
        for block in components((u for u in unknowns if u not in self.values), self._open_terms):
            self._solve(block)
        conditions.update(dict.fromkeys(need for unknown in unknowns for need in self.needs[unknown]))
        return sp.Add(*(compact(c) * self.values[unknown] for unknown, c in zip(unknowns, polynomial.values())))

    def _open_terms(self, unknown: Monomial) -> list[Monomial]:
        if unknown not in self._equations:
            if max(power for _, _, power in unknown) > 4 * limits.MOMENT_ORDER:
                raise LimitError(f"the moment equations reach {self._name(unknown)}, past the limit on their order")
            limits.spend(6000)
            earlier = self.stepper.push(self.stepper.remove(unknown), lambda _, position: self._passing[position])
            self._equations[unknown] = [(aligned(m), -m[0][0] if m else 0, c) for m, c in earlier.items()]
        return [other for other, _, _ in self._equations[unknown] if other not in self.values]

    def _name(self, monomial: Monomial) -> sp.Symbol:
        latest_first = sorted(monomial, key=lambda entry: (-entry[0], self.stepper.processes[entry[1]].islower()))
        factors = ((variable(self.stepper.processes[position], time), power) for time, position, power in latest_first)
        body = "*".join(f"{s}^{power}" if power > 1 else str(s) for s, power in factors)
        return sp.Symbol(f"E{body}" if len(monomial) == 1 and body.endswith(")") else f"E({body})")

    def _solve(self, block: list[Monomial]) -> None:
        inside = set(block)
        matrix: dict[Monomial, dict[Monomial, Ratio]] = {unknown: {} for unknown in block}
        rests: dict[Monomial, list[sp.Expr]] = {}
        needs: dict[Condition, None] = {}
        for unknown in block:
            outside: dict[Monomial, Ratio] = {}
            for other, _, coefficient in self._equations[unknown]:
                row = matrix[unknown] if other in inside else outside
                row[other] = row[other] + coefficient if other in row else coefficient
            rests[unknown] = [compact(coefficient) * self.values[other] for other, coefficient in outside.items()]
            needs.update(dict.fromkeys(need for other in outside for need in self.needs[other]))
        try:
            pivots = list(eliminate(matrix))
            if not all(pivot.divisor for pivot in pivots):
                raise ZeroDivisionError
        except ZeroDivisionError:
            raise NoClosedFormError(
                f"the model has no unique stationary law: the equation for {self._name(block[0])} has a unit root"
            ) from None
        if divisors := [pivot.divisor for pivot in pivots if pivot.divisor != ONE]:
            needs.update(dict.fromkeys(self._conditions(block, divisors)))
        totals: dict[Monomial, sp.Expr] = {}
        for pivot in pivots:
            rest = sp.Add(*rests[pivot.unknown])
            if pivot.feeds and len(rests[pivot.unknown]) > len(self._equations[pivot.unknown]) + 1:
                rest = self.steps.define(rest)
            totals[pivot.unknown] = rest
            for user, factor in pivot.feeds.items():
                rests[user].append(compact(factor) * rest)
        for pivot in reversed(pivots):
            later = (compact(entry) * self.values[other] for other, entry in pivot.row.items())
            self._record(pivot.unknown, sp.Add(totals[pivot.unknown], *later), pivot.divisor)
            self.needs[pivot.unknown] = tuple(needs)

    def _conditions(self, block: list[Monomial], divisors: list[Ratio]) -> list[Condition]:
        timed: dict[Hashable, list[tuple[Hashable, int, Ratio]]] = {
            unknown: [term for term in self._equations[unknown] if term[0] in block] for unknown in block
        }
        is_finite = all(self.stepper.largest[position] is not None for m in block for _, position, _ in m)
        conditions = existence_conditions(timed, divisors, self.model.facts, is_finite)
        return [condition for condition in conditions if (condition.value.number or 0) <= 0]

    def _record(self, unknown: Monomial, value: sp.Expr, divisor: Ratio) -> None:
        name = self._name(unknown)
        if value != name:  # a higher moment of an IID law is its own name
            self.steps.define(value / compact(divisor), name)
        if divisor != ONE:
            self.steps.solved.add(name)
        if all(power % 2 == 0 or position not in self._signed for _, position, power in unknown):
            self.nonnegative.add(name)
        self.values[unknown] = name

    def polynomial(self, expr: sp.Expr) -> Polynomial:
        polynomial = self.stepper.polynomial(Ratio.of(expr))
        if polynomial is None:
            raise NoClosedFormError(f"{expr} is no polynomial in the processes; symcount.stationary_law gives the law")
        return polynomial

    def of(self, expr: sp.Expr, conditions: dict[Condition, None]) -> sp.Expr:
        """E(expr), for a polynomial in variables at fixed times."""
        return self.expectation(self.polynomial(expr), conditions)

    def covariance(self, first: Monomial, second: Polynomial, conditions: dict[Condition, None]) -> sp.Expr:
        if not first:
            return sp.S.Zero
        joint = self.expectation(self.stepper.multiply({first: ONE}, second), conditions)
        return joint - self.expectation({first: ONE}, conditions) * self.expectation(second, conditions)


@per_model
def moments_of(model: Model) -> Moments:
    return Moments(model)


def stationarity_of(model: Model, processes: Iterable[str]) -> list[Condition]:
    """That the means of these processes, and of all behind them, settle. It is sufficient for stationarity."""
    conditions: dict[Condition, None] = {}
    for draw in needed_for(processes, model.draws):
        for target in draw.targets:
            if not is_anonymous(target):
                moments_of(model).of(variable(target), conditions)
    return list(conditions)


@per_model
def stationarity(model: Model) -> list[Condition]:
    return stationarity_of(model, [model.observed])
