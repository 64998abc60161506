"""Joint and conditional generating functions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product

import sympy as sp

from derivations import limits
from derivations.algebra.elimination import solve
from derivations.algebra.functions import Choose
from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.sequences import SHIFT
from derivations.algebra.tidy import factored
from derivations.engine.branching import Branching, step_back
from derivations.engine.context import Context
from derivations.engine.lags import expectation, latest_time, resolvent, split_latest, term_at
from derivations.engine.moments import moments_of, stationarity_of
from derivations.errors import NoClosedFormError
from derivations.language.draws import first_order, fold_mixtures, needed_for
from derivations.language.expect import indicator
from derivations.language.generating import NUMERIC_ROUTE, Pusher, Term, Terms, powers, times
from derivations.language.variables import offset_of, process_of, shifted, variables_in
from derivations.model import Model, per_model

_DIRECT_GAP = 12  # a wider fixed gap is crossed by the general formula
_LARGEST_TERM = 400  # size of a base, past which the terms are taken not to close
_CLOSING_WORK = 20_000_000  # and likewise the work of finding them


class Generating:
    """The generating functions of some processes of a model."""

    def __init__(self, model: Model, processes: frozenset[str]) -> None:
        self.model = model
        draws, self.meanings = first_order(fold_mixtures(needed_for(processes, model.draws), keep=processes))
        self.pusher = Pusher(draws, model.support.largest)
        self.stationarity = stationarity_of(model, sorted(processes))
        self._steps: dict[Term, Terms] = {}

    @cached_property
    def branching(self) -> Branching | None:
        return Branching.of(self.model, self.pusher, self.meanings)

    def step(self, term: Term) -> Terms:
        if term not in self._steps:
            if any(base.size > _LARGEST_TERM for _, base in term.bases):
                raise NoClosedFormError("the terms that the recursion reaches do not close")
            self._steps[term] = step_back(self.pusher, term)
        return self._steps[term]

    def _reached(self, start: Terms) -> list[Term] | None:
        """All the terms that steps lead to, if they are finitely many: then their bases cannot keep changing."""
        reached, newest = dict.fromkeys(start), list(start)
        for _ in range(2 * len(self.meanings) + 3):
            newest = [new for new in dict.fromkeys(t for term in newest for t in self.step(term)) if new not in reached]
            if not newest:
                return list(reached)
            reached.update(dict.fromkeys(newest))
        return None

    def _route(self, terms: Terms) -> Branching | list[Term]:
        """The branching form if it applies, or else the finitely many terms that steps lead to."""
        branching = self.branching
        if branching and not any(term.known for term in terms) and not branching.dies_out():
            return branching
        try:
            with limits.allowance(_CLOSING_WORK):
                reached = self._reached(terms)
        except limits.WorkLimitError:
            reached = None
        except NoClosedFormError as error:
            if NUMERIC_ROUTE in error.message:
                raise
            reached = None
        if reached is None:
            raise NoClosedFormError(f"the generating function has no closed form; {NUMERIC_ROUTE}")
        return reached

    def to_boundary(self, terms: Terms) -> tuple[Terms, int]:
        """Terms at times up to 0, pushed back to the carried values of one time, and how many steps back that is."""
        back = 1 - min((int(offset_of(symbol)) for term in terms for symbol in term.variables), default=1)
        pushed = self.pusher.push(terms, lambda order: order[0] <= -back)
        return {term.shifted(back): weight for term, weight in pushed.items()}, back

    def stationary(self, terms: Terms) -> Ratio:
        """The expectation of terms at times up to 0."""
        terms, _ = self.to_boundary(terms)
        route = self._route(terms)
        if isinstance(route, Branching):
            return total(weight * route.stationary(route.bases_of(term)) for term, weight in terms.items())
        matrix = {term: self.step(term) if term.bases else {} for term in route}
        values = solve(matrix, {term: ZERO if term.bases else self._chance(term) for term in route})
        return total(weight * values[term] for term, weight in terms.items())

    def _chance(self, term: Term) -> Ratio:
        """The probability that the carried values are those known, from the moments of its indicator."""
        factors = (indicator(s, value, self.pusher.values[process_of(s)]) for s, value in term.known)
        moments = moments_of(self.model)
        return moments.steps.exact(moments.of(self.named(math.prod(factors, start=ONE).expr()), {}))

    def named(self, expr: sp.Expr) -> sp.Expr:
        """With the model's own processes for the carried values."""
        carried = [symbol for symbol in variables_in(expr) if process_of(symbol) in self.meanings]
        return expr.xreplace({s: shifted(self.meanings[process_of(s)], offset_of(s)) for s in carried})

    def across(self, context: Context, terms: Terms, gap: sp.Expr) -> Terms:
        """Terms in the carried values, given the carried values `gap` steps earlier."""
        route = self._route(terms)
        if not isinstance(route, Branching):
            series = resolvent(terms, self.step, SHIFT)
            return {term: Ratio.of(term_at(context, weight, gap, named=False)) for term, weight in series.items()}
        result: Terms = {}
        for term, weight in terms.items():
            factor, bases, least = route.across(route.bases_of(term), gap)
            context.require(gap - least)
            moved = powers(dict(zip(route.carried, bases)))
            result[moved] = result.get(moved, ZERO) + weight * factor
        return result

    def back_to(self, context: Context, bases: Mapping[sp.Symbol, sp.Expr], time: sp.Expr) -> Terms:
        """E(Π base**variable | all up to `time`), with times counted from there."""
        waiting = dict(bases)
        now = latest_time(context, waiting) if waiting else time
        terms: Terms = {Term(): ONE}
        while True:
            near = split_latest(context, list(waiting))[1] if waiting and latest_time(context, waiting) == now else []
            terms = times(terms, powers({shifted(symbol, -now): waiting.pop(symbol) for symbol in near}))
            following = latest_time(context, waiting) if waiting else time
            following = following if context.eventually(following - time) else time
            gap = now - following
            if gap.is_Integer and (gap <= _DIRECT_GAP or any(offset_of(s) - now <= -gap for s in near)):
                pushed = self.pusher.push(terms, lambda order, gap=gap: order[0] <= -gap)  # type: ignore[misc]
                terms = {term.shifted(gap): weight for term, weight in pushed.items()}
            else:
                terms, back = self.to_boundary(terms)
                terms = self.across(context, terms, gap - back)
            now = following
            if now == time:
                if not all((offset_of(symbol) - time).is_Integer for symbol in waiting):
                    raise NoClosedFormError(
                        "a generating function given time t cannot also hold a symbolic earlier time"
                    )
                return times(terms, powers({shifted(symbol, -time): base for symbol, base in waiting.items()}))


@per_model
def generating(model: Model, processes: frozenset[str]) -> Generating:
    return Generating(model, processes)


def _engine(context: Context, symbols: Sequence[sp.Symbol]) -> Generating:
    return generating(context.model, frozenset(map(process_of, symbols)))


def joint_pgf(context: Context, bases: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """The stationary E(Π base**variable)."""
    engine = _engine(context, list(bases))
    context.conditions.update(dict.fromkeys(engine.stationarity))
    earliest = list(bases)
    while far := split_latest(context, earliest)[2]:
        earliest = far
    try:
        return _expression(engine.stationary(engine.back_to(context, bases, latest_time(context, earliest))))
    except NoClosedFormError:
        largest = context.model.support.largest
        if not all(process_of(symbol) in largest for symbol in bases):
            raise
        return _from_moments(context, bases, largest)


def _from_moments(context: Context, bases: Mapping[sp.Symbol, sp.Expr], largest: Mapping[str, int]) -> sp.Expr:
    """For counts of few values, z**X is the polynomial Σ binomial(X, k)·(z - 1)**k."""
    terms = []
    for orders in product(*(range(largest[process_of(symbol)] + 1) for symbol in bases)):
        limits.spend(100_000)
        moment = expectation(context, sp.Mul(*(Choose(symbol, k) for symbol, k in zip(bases, orders))))
        weight = sp.Mul(*((base - 1) ** k for base, k in zip(bases.values(), orders)))
        terms.append(weight * (context.moments.steps.define(moment) if _is_constant(context, moment) else moment))
    return sp.Add(*terms)


def _is_constant(context: Context, moment: sp.Expr) -> bool:
    return not moment.is_Atom and not moment.free_symbols & context.whole - context.model.support.whole


def pgf_given(
    context: Context, bases: Mapping[sp.Symbol, sp.Expr], time: sp.Expr, given: Sequence[sp.Symbol] = ()
) -> sp.Expr:
    """E(Π base**variable | all up to `time`), or up to the latest draw of the `given` variables at that time."""
    engine = _engine(context, [*bases, *given])
    terms = engine.back_to(context, bases, time)
    if given:
        last = max(engine.pusher.position[process_of(s)] for s in given if offset_of(s) == time)
        terms = engine.pusher.push(terms, lambda order: order <= (0, last))
    result = []
    for term, weight in terms.items():
        events = (indicator(s, value, engine.pusher.values[process_of(s)]).expr() for s, value in term.known)
        factors = (factored(base, collect=False) ** exponent for exponent, base in term.bases)
        result.append(shifted(engine.named(sp.Mul(*events, *factors)), time) * _expression(weight))
    return sp.Add(*result)


def _expression(value: Ratio) -> sp.Expr:
    """Collected by the atoms that are not symbols, which is how a mixture of laws reads."""
    special = sorted((atom for atom in value.atoms if isinstance(atom, sp.Function) or _is_power(atom)), key=str)
    below = factored(value.denominator, collect=False)
    parts = value.numerator.collect(special).items()
    return sp.Add(
        *(factored(c, collect=False) / below * sp.Mul(*(a**k for a, k in zip(special, ks))) for ks, c in parts)
    )


def _is_power(atom: sp.Expr) -> bool:
    return atom.is_Pow and atom.base.is_Add and any(isinstance(s, sp.Dummy) for s in atom.base.free_symbols)
