"""Admissible points of a claim, with a real law for each IID and a possible path for the processes."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

import sympy as sp
from flint import arb, fmpq

from derivations import limits
from derivations.algebra.functions import Coefficient, Mass, Pgf
from derivations.algebra.normal import Normaliser
from derivations.algebra.ratio import ZERO, Ratio, rational
from derivations.algebra.signs import Condition
from derivations.algebra.tidy import node_count
from derivations.engine.moments import moments_of
from derivations.engine.queries import free_moments
from derivations.errors import SymcountError
from derivations.evaluation import balls
from derivations.evaluation.points import Point, holds, sample_points
from derivations.evaluation.program import Program
from derivations.language.draws import Draw
from derivations.language.laws import ARGUMENT, VALUE, Law
from derivations.language.variables import is_variable, offset_of, shifted, variable
from derivations.markov.step import binomials
from derivations.model import Model, per_model
from derivations.verifier.sides import Sides

CountLaw = dict[int, sp.Rational]
Compiled = Callable[..., tuple[arb, ...]]
Values = dict[sp.Symbol, sp.Expr]
_LARGEST_DRAWN = 3
_LEAD_IN = 4  # steps of a path before the first time that matters


@dataclass
class Witness:
    values: Values  # of parameters, lags, values, arguments and the claim's own variables
    laws: dict[str, CountLaw]
    path: Values = field(default_factory=dict)
    # A dataclass refuses an unhashable default, which a ball is in python-flint 0.8.
    left: arb = field(default_factory=lambda: balls.NAN)
    right: arb = field(default_factory=lambda: balls.NAN)
    margin: arb = field(default_factory=lambda: balls.NAN)
    is_certified: bool = True  # no infinite sum or product was cut off

    def moment(self, process: str, order: int) -> sp.Expr:
        """Of the law that stands in for an IID process."""
        return sum(chance * value**order for value, chance in self.laws[process].items())

    def fails(self, operator: str) -> bool:
        return bool(self.margin != 0 if operator == "=" else self.margin <= 0 if operator in "<>" else self.margin < 0)


def count_law(mean: sp.Expr, variance: sp.Expr, reach: int = 1) -> CountLaw | None:
    """A mixture of the least and a more dispersed law of this mean, or None if no count law has these moments."""
    if not (mean.is_Rational and variance.is_Rational) or mean <= 0:
        return {0: sp.S.One} if mean == variance == 0 else None
    low = int(mean)
    share = mean - low
    if variance < share * (1 - share):
        return None
    far = int(variance / mean + mean) + reach
    weight = (variance - share * (1 - share)) / ((mean * (far - mean) - share * (1 - share)) or 1)
    law: CountLaw = {}
    parts = (
        (low, (1 - weight) * (1 - share)),
        (low + 1, (1 - weight) * share),
        (0, weight * (1 - mean / far)),
        (far, weight * mean / far),
    )
    for value, chance in sorted(parts):
        law |= {value: law.get(value, 0) + chance} if chance else {}
    return law


def with_laws(expr: sp.Expr, laws: dict[str, CountLaw]) -> sp.Expr:
    def pgf(label: sp.Symbol, z: sp.Expr, order: sp.Integer) -> sp.Expr:
        return sp.Add(*(p * sp.ff(k, order) * z ** (k - order) for k, p in laws[label.name].items() if k >= order))

    def mass(label: sp.Symbol, value: sp.Expr) -> sp.Expr:
        return sp.Add(*(p * sp.KroneckerDelta(value, k) for k, p in laws[label.name].items()))

    return expr.replace(Pgf, pgf).replace(Mass, mass)


def _pmf(law: Law) -> sp.Expr:
    return Coefficient(sp.Lambda(ARGUMENT, law.pgf), VALUE) if law.pmf is None else law.pmf


@lru_cache(maxsize=100)
def _compiled(parameters: tuple[sp.Symbol, ...], pmf: sp.Expr) -> Compiled:
    return Program([*parameters, VALUE], [pmf]).on(balls.BALLS)


def _chance(law: Law, arguments: tuple[sp.Expr, ...], value: int, laws: dict[str, CountLaw]) -> arb:
    if _pmf(law).has(Pgf, Mass) or not all(argument.is_Rational for argument in arguments):
        return balls.value_of(with_laws(law.bind(_pmf(law), arguments), laws), {VALUE: value}, 4)
    point = [*(fmpq(argument.p, argument.q) for argument in arguments), fmpq(value)]
    return balls.evaluate(_compiled(tuple(law.parameters), _pmf(law)), point, 4)[0]


def _possible(draw: Draw, laws: dict[str, CountLaw]) -> dict[sp.Expr, float]:
    """Some values that the draw can take, given numeric arguments, and about how likely each is."""
    law = draw.law
    if law is None or not law.is_count:
        return dict.fromkeys(draw.arguments[:1] if law is None else (sp.Rational(1, 2), sp.Rational(1, 3)), 1.0)
    if law.unspecified:
        return {sp.Integer(k): float(chance) for k, chance in laws[law.unspecified].items()}
    found: dict[sp.Expr, float] = {}
    for k in range(30 if draw.upper is None else int(draw.upper) + 1):
        if (chance := _chance(law, draw.arguments, k, laws)) > 0:
            found[sp.Integer(k)] = float(chance) + 1e-300
        if len(found) > _LARGEST_DRAWN or (found and k > 6):
            break
    return found


def possible_path(model: Model, witness: Witness, times: range, generator: random.Random, wildness: int) -> Values:
    """Values of all processes that the model can produce, starting from zeros; at wildness 0, fairly likely ones."""
    draws = [single for draw in model.draws for single in binomials(draw)]
    path: Values = {}
    for time in range(times.start - _LEAD_IN - model.lag, times.stop):
        for draw in draws:
            known = {s: path.get(shifted(s, time), sp.S.Zero) for s in draw.inputs}
            options = _possible(draw.substituted({**witness.values, **known}), witness.laws)
            if not options:
                return {}
            weights = None if wildness else [chance**0.5 for chance in options.values()]
            (path[variable(draw.targets[0], time)],) = generator.choices(list(options), weights)
    return path


@lru_cache(maxsize=200)
def _points(
    symbols: tuple[sp.Symbol, ...],
    conditions: tuple[Condition, ...],
    whole: frozenset[sp.Symbol],
    wildness: int,
    seed: int,
    count: int,
) -> tuple[Point, ...]:
    """A paper's claims share a few regions."""
    return tuple(islice(sample_points(symbols, conditions, whole, wildness, seed), count))


@per_model
def _small_points(model: Model) -> list[Point]:
    """The least of many points, among those that have a count law for each IID; unequal values hide fewer errors."""

    def has_laws(point: Point) -> bool:
        values = {symbol: rational(value) for symbol, value in point.items()}
        moments = ([x.xreplace(values) for x in draw.arguments] for draw in model.unspecified)
        return all(count_law(*pair) for pair in moments)

    def size(point: Point) -> fmpq:
        level = abs(mean.at(point)) if mean.denominator.at(point) else fmpq(100)
        return sum(map(abs, point.values()), level / 10) - fmpq(len(set(point.values())), 4)

    try:
        known = moments_of(model)
        exact = known.steps.small(known.of(variable(model.observed), {}))
    except SymcountError:
        exact = None
    mean = exact if exact is not None and exact.atoms <= set(model.symbols) else ZERO
    points = islice(sample_points(model.symbols, model.constraints, model.support.whole), 16)
    found = list(islice(filter(has_laws, sorted(points, key=size)), 2))
    for symbol in [s for s in model.symbols if s not in model.support.whole] * 2 if found else ():
        trials = (found[0] | {symbol: fmpq(k, 20)} for k in range(1, 7))
        inside = (point for point in trials if all(holds(c, point, strictly=True) for c in model.constraints))
        found[0] = min([found[0], *filter(has_laws, inside)], key=size)
    return found


class Sampler:
    """Values of the two sides at admissible points, for a claim whose lags are numbers."""

    def __init__(self, sides: Sides) -> None:
        self.sides, self.context, self.model = sides, sides.context, sides.context.model
        book, exprs = self.context.moments.steps, [sides.left, sides.right]
        self.steps = {name: book.definitions[name] for name in book.needed_for(exprs)}
        self.conditions = [*self.model.constraints, *self.context.conditions]
        used = set().union(*(e.free_symbols for e in (*exprs, *self.steps.values()))) - self.steps.keys()
        used = used.union(
            self.model.symbols, self.context.holds_from, *(condition.value.symbols for condition in self.conditions)
        )
        self.moments = free_moments(self.model, used)
        self.tied = {v: s for s, v in self.context.given if v.is_Symbol and offset_of(s).is_Integer}
        self.tied |= {symbol: symbol for symbol in sorted(used, key=str) if is_variable(symbol)}
        self.inputs = [*self.model.symbols, *sorted(used - set(self.model.symbols), key=str)]
        self.drawn = [symbol for symbol in self.inputs if symbol not in self.moments and symbol not in self.tied]
        self.conditions += [Condition(Ratio.of(e)) for z in self.context.bases & used for e in (z, 1 - z)]
        self.exprs = [*exprs, sides.margin]
        has_finite_steps = all(map(_is_finite, self.steps.values()))
        self.is_certified = has_finite_steps and _is_finite(sides.margin)
        if has_finite_steps and not self.is_certified:  # an infinite sum is certified through its closed form
            closed = Normaliser(self.context, self.model.facts)(sides.margin).expr()
            self.is_certified = _is_finite(closed)
            self.exprs[2] = closed if self.is_certified else sides.margin
        self.conditions += [Condition(Ratio.of(s - first)) for s, first in self.context.holds_from.items() if s in used]
        needs_laws = any(expr.has(Pgf, Mass) for expr in (*exprs, sides.margin))  # then it is compiled for each point
        self._program = None if needs_laws else self._compile(self.exprs)

    def _compile(self, exprs: list[sp.Expr]) -> Compiled:
        limits.spend(3000 * sum(map(node_count, exprs)))
        return Program(self.inputs, exprs, self.steps).on(balls.HASTY_BALLS)

    def witnesses(self, wildness: int, count: int, seed: int) -> Iterator[Witness]:
        generator = random.Random(seed)
        early = [condition for condition in self.conditions if condition.value.symbols <= set(self.drawn)]
        whole = frozenset(self.context.whole.intersection(self.drawn))
        points = list(_points(tuple(self.drawn), tuple(early), whole, wildness, seed, max(4 * count, 16)))
        if wildness == 0:  # small values make a point that is easy to check, by hand or by enumeration
            points.sort(key=lambda point: sum(abs(point[symbol]) for symbol in self.model.symbols))
            points[:0] = [point | small for small, point in zip(_small_points(self.model), points[:2])]
        elif wildness == 2:
            points = [_towards_edges(point, generator) if i % 3 == 2 else point for i, point in enumerate(points)]
        found = (witness for point in points if (witness := self._complete(point, generator, wildness)) is not None)
        yield from islice(found, count)

    def _complete(self, point: Point, generator: random.Random, wildness: int) -> Witness | None:
        witness = Witness(
            {symbol: rational(value) for symbol, value in point.items()}, {}, is_certified=self.is_certified
        )
        if not all(holds(c, point) for c in self.conditions if c.value.symbols <= point.keys()):
            return None
        for draw in self.model.unspecified:
            mean, variance = (argument.xreplace(witness.values) for argument in draw.arguments)
            law = count_law(mean, variance, generator.choice((1, 1, 2, 4)) if wildness else 1)
            if law is None or not (draw.law and draw.law.unspecified):
                return None
            witness.laws[draw.law.unspecified] = law
        if self.tied:
            times = [int(offset_of(symbol)) for symbol in self.tied.values()]
            span = range(min(times), max(times) + 1)
            for _ in range(1 if wildness else 6):  # zeros would hide most of a formula
                witness.path = possible_path(self.model, witness, span, generator, wildness)
                if any(witness.path.get(symbol, 1) for symbol in self.tied.values()):
                    break
            if not witness.path or not all(witness.path[symbol].is_Rational for symbol in self.tied.values()):
                return None
            witness.values |= {name: witness.path[symbol] for name, symbol in self.tied.items()}
            if len(set(self.tied.values())) == 1:  # P(i | j) beside P(j | i): two values of one variable may differ
                for name, symbol in list(self.tied.items())[1:]:
                    other = possible_path(self.model, witness, span, generator, wildness).get(symbol, sp.nan)
                    witness.values |= {name: other} if other.is_Rational and name != symbol else {}
        moments = {symbol: witness.moment(*which) for symbol, which in self.moments.items()}
        full = {symbol: balls.exact(value) for symbol, value in (witness.values | moments).items()}
        if not all(holds(condition, full) for condition in self.conditions):
            return None
        program = self._program or self._compile([with_laws(expr, witness.laws) for expr in self.exprs])
        try:
            witness.left, witness.right, witness.margin = self._values(program, full)
        except SymcountError:
            return None
        witness.values |= self.context.fixed
        return witness if all(x.is_finite() for x in (witness.left, witness.right, witness.margin)) else None

    def _values(self, program: Compiled, point: Point) -> list[arb]:
        """Rational expressions are computed exactly, so that no difference is too small to see."""
        inputs = [point[symbol] for symbol in self.inputs]
        if self.is_certified:
            found = balls.evaluate(program, inputs, 60)
            if found[2] != 0 or not found[2].is_finite():
                return found
            book = self.context.moments.steps
            margin = book.small(self.exprs[2])
            if margin is not None and all(atom.is_Symbol for atom in margin.atoms):
                return [*found[:2], arb(margin.at(point))]
            # Only a ball of radius 0 shows that the sides are equal, and not just very close.
            is_open = self.sides.operator in "<>" and not program(*map(arb, inputs))[2].is_zero()
            return [*found[:2], arb(0, 1e-300) if is_open else found[2]]
        with balls.precision(200):
            left, right, margin = program(*map(arb, inputs))
            return [left, right, margin if abs(margin) > 1e-30 * (abs(left) + abs(right)) else arb(0, 1e-30)]


def _is_finite(expr: sp.Expr) -> bool:
    """Whether ball arithmetic bounds its error: nothing is cut off."""
    return not expr.has(sp.oo) and not any(series.args[0].has(Coefficient) for series in expr.atoms(Coefficient))


def _towards_edges(point: Point, generator: random.Random) -> Point:
    return {**point, generator.choice(list(point)): fmpq(generator.randint(0, 1))} if point else point
