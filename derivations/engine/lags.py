"""Moments at symbolic lags, conditional moments and sums over all lags: powers of the one-step map."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

import sympy as sp

from derivations import limits
from derivations.algebra.elimination import solve
from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.sequences import SHIFT, general_term
from derivations.algebra.tidy import compact
from derivations.engine.context import Context, OrderError
from derivations.engine.moments import moments_of
from derivations.errors import LimitError, NoClosedFormError
from derivations.language.expect import Monomial, Polynomial
from derivations.language.generating import NUMERIC_ROUTE
from derivations.language.variables import is_variable, offset_of, process_of, shifted, variables_in
from derivations.model import Model, per_model

Key = TypeVar("Key", bound=Hashable)
_MOST_KEYS = 5000  # past which a recursion is taken not to close
_GAP = sp.Dummy("gap")
_DIRECT_GAP = 30  # beyond the model's lag; a wider fixed gap is crossed by the general formula


def resolvent(
    start: Mapping[Key, Ratio], step: Callable[[Key], Mapping[Key, Ratio]], weight: Ratio
) -> dict[Key, Ratio]:
    """Σ weight**n · (`start` after n steps), by one solve with I - weight·A."""
    matrix: dict[Key, dict[Key, Ratio]] = {key: {} for key in start}
    waiting = list(start)
    while waiting:
        if len(matrix) > _MOST_KEYS:
            raise NoClosedFormError("the terms that the recursion reaches do not close")
        limits.spend(5000)
        for following, coefficient in step(key := waiting.pop(0)).items():
            if following not in matrix:
                matrix[following] = {}
                waiting.append(following)
            matrix[following][key] = weight * coefficient
    return solve(matrix, {key: start.get(key, ZERO) for key in matrix})


def term_at(context: Context, generating: Ratio, gap: sp.Expr, named: bool = True) -> sp.Expr:
    """The coefficient of Z**gap, in a form that holds for every gap that the lags allow.

    Long constants become steps if `named`. That hides their symbols from derivatives and substitutions.
    """
    least = gap.subs(context.lowest)
    lowest = min(max(int(least), 0), 1) if least.is_Integer else 0
    term, start = _general_term(context.model, generating, lowest, named)
    context.require(gap - start)
    return term.subs(_GAP, gap)


@per_model
def _general_term(model: Model, generating: Ratio, lowest: int, named: bool) -> tuple[sp.Expr, int]:
    return general_term(generating, _GAP, lowest, moments_of(model).steps.constant if named else compact)


@per_model
def _reached(model: Model, start: tuple[tuple[Monomial, Ratio], ...]) -> dict[Monomial, Ratio]:
    return resolvent(dict(start), model.stepper.step_back, SHIFT)


def latest_time(context: Context, symbols: Iterable[sp.Symbol]) -> sp.Expr:
    """The latest of the variables' times, for lags that are large enough."""
    times = {offset_of(symbol) for symbol in symbols}
    drifts = {time - time.as_coeff_Add()[0] for time in times}
    for drift in sorted(drifts, key=str):
        slopes = [slope for other in drifts - {drift} for slope in (drift - other).as_coefficients_dict().values()]
        if all(slope > 0 for slope in slopes) or context.ranges:
            latest = max((time for time in times if (time - drift).is_Integer), key=lambda time: time - drift)
            if all(context.eventually(latest - time) for time in times):
                return latest
    raise OrderError(
        f"which of {', '.join(sorted(map(str, symbols)))} is the latest depends on the lags; "
        "write symbolic times in order, as in X[t]*X[t-h]*X[t-h-k]"
    )


def split_latest(context: Context, symbols: list[sp.Symbol]) -> tuple[sp.Expr, list[sp.Symbol], list[sp.Symbol]]:
    """The latest time, the variables at a short fixed distance from it, and the others."""
    latest = latest_time(context, symbols)
    distances = {symbol: latest - offset_of(symbol) for symbol in symbols}
    reach = 0
    for distance in sorted(d for d in distances.values() if d.is_Integer):
        if distance > limits.QUERY_LAG:
            raise LimitError(f"fixed lags go up to {limits.QUERY_LAG:,}; use a symbolic lag and give it a value")
        if distance <= reach + _DIRECT_GAP + 2 * context.model.lag:
            reach = distance
    near = [symbol for symbol, distance in distances.items() if distance.is_Integer and distance <= reach]
    return latest, near, [symbol for symbol in symbols if symbol not in near]


def as_polynomial(context: Context, expr: sp.Expr, origin: sp.Expr) -> Polynomial:
    """With times counted from `origin`."""
    return context.moments.polynomial(shifted(expr, -origin))


def monomials(value: Ratio, is_known: Callable[[sp.Symbol], bool] = lambda _: False) -> list[tuple[sp.Expr, Ratio]]:
    """With their coefficients, in which only variables that are known may stand, as in X[t]/(1 + X[t-1])."""
    inside = variables_in(*(atom for atom in value.atoms if not atom.is_Symbol), *value.denominator.atoms)
    if unknown := [symbol for symbol in inside if not is_known(symbol)]:
        raise NoClosedFormError(f"this is no polynomial in {unknown[0]}; {NUMERIC_ROUTE}")
    symbols = [atom for atom in value.atoms if is_variable(atom)]
    return [(sp.Mul(*(s**k for s, k in zip(symbols, powers))), c) for powers, c in value.collect(symbols).items()]


def expectation(context: Context, expr: sp.Expr) -> sp.Expr:
    """The stationary mean of a polynomial in variables whose times may be symbolic."""
    if not (symbols := variables_in(expr)):
        return expr
    latest, _, far = split_latest(context, symbols)
    if not far:
        return context.moments.expectation(as_polynomial(context, expr, latest), context.conditions)
    if len(terms := monomials(Ratio.of(expr))) > 1 or terms[0][0] != expr:
        return sp.Add(*(compact(c) * expectation(context, monomial) for monomial, c in terms))
    early, late = expr.as_independent(*(set(symbols) - set(far)), as_Add=False)
    origin = latest_time(context, far)
    stepper, steps = context.model.stepper, context.moments.steps

    def covariance(monomial: Monomial) -> Ratio:
        factor = shifted(stepper.expr(monomial), origin)
        joint = expectation(context, factor * early)
        return steps.resolved(joint - expectation(context, factor) * expectation(context, early))

    reached = _reached(context.model, tuple(as_polynomial(context, late, latest).items()))
    generating = total(weight * covariance(monomial) for monomial, weight in reached.items() if monomial)
    return expectation(context, late) * expectation(context, early) + term_at(context, generating, latest - origin)


def given_past(context: Context, expr: sp.Expr, time: sp.Expr, position: int | None = None) -> sp.Expr:
    """E(expr | all drawn up to `time`); with a `position`, up to that draw of the step."""
    stepper = context.model.stepper
    last = len(stepper.processes) if position is None else position

    def is_known(symbol: sp.Symbol) -> bool:
        return context.eventually(time - offset_of(symbol) - int(stepper.position[process_of(symbol)] > last))

    result = []
    for monomial, coefficient in monomials(Ratio.of(expr), is_known):
        symbols = variables_in(monomial)
        known = [
            s for s in symbols if not (offset_of(s) - time).is_Integer and context.eventually(time - offset_of(s) - 1)
        ]
        past, late = monomial.as_independent(*(set(symbols) - set(known)), as_Add=False) if symbols else (1, monomial)
        if late != 1:
            latest, near, far = split_latest(context, variables_in(late))
            gap = latest - time
            if not gap.is_Integer or gap > _DIRECT_GAP + 2 * context.model.lag or far:
                late = _across_gap(context, late, latest, near, far, time)
        pushed = sp.S.Zero
        for part, weight in monomials(Ratio.of(late)):
            earlier = stepper.push(as_polynomial(context, part, time), lambda *order: order > (0, last))
            pushed += weight.expr() * shifted(stepper.ratio(earlier).expr(), time)
        result.append(compact(coefficient) * past * pushed)
    return sp.Add(*result)


def _across_gap(
    context: Context, monomial: sp.Expr, latest: sp.Expr, near: list[sp.Symbol], far: list[sp.Symbol], time: sp.Expr
) -> sp.Expr:
    """Condition the latest variables on the next earlier ones, or on `time`, and go on from there."""
    early, late = monomial.as_independent(*near, as_Add=False)
    origin = latest_time(context, far) if far else time
    origin = origin if context.eventually(origin - time) else time
    stepper = context.model.stepper
    reached = _reached(context.model, tuple(as_polynomial(context, late, latest).items()))
    terms = (
        shifted(stepper.expr(m), origin) * term_at(context, weight, latest - origin) for m, weight in reached.items()
    )
    result = early * sp.Add(*terms)
    return result if origin == time else given_past(context, result, time)


def long_run_covariance(context: Context, first: sp.Expr, second: sp.Expr) -> sp.Expr:
    """Σ over all lags h of Cov(first at t, second at t - h)."""
    moments, stepper = context.moments, context.model.stepper
    sides = [as_polynomial(context, side, latest_time(context, variables_in(side))) for side in (first, second)]

    def step(monomial: Monomial) -> Polynomial:
        return {earlier: c for earlier, c in stepper.step_back(monomial).items() if earlier}

    def covariance(late: Polynomial, early: Polynomial) -> sp.Expr:
        return sp.Add(*(compact(c) * moments.covariance(m, early, context.conditions) for m, c in late.items()))

    for side in sides:  # the central limit theorem needs each square's mean
        moments.expectation(stepper.multiply(side, side), context.conditions)
    sums = [resolvent({m: c for m, c in side.items() if m}, step, ONE) for side in sides]
    return covariance(sums[0], sides[1]) + covariance(sums[1], sides[0]) - covariance(*sides)
