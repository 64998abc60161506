"""Admissible points of a claim, with a real law for each IID and a possible path for the processes."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import sympy as sp
from flint import arb, fmpq

from derivations import limits
from derivations.algebra.functions import Coefficient, Mass, Pgf
from derivations.algebra.normal import Normaliser
from derivations.algebra.ratio import Ratio, rational
from derivations.algebra.signs import Condition
from derivations.algebra.tidy import node_count
from derivations.engine.queries import free_moments
from derivations.errors import SymcountError
from derivations.evaluation import balls
from derivations.evaluation.points import Point, holds, sample_points
from derivations.evaluation.program import Program
from derivations.language.draws import Draw
from derivations.language.laws import ARGUMENT, VALUE
from derivations.language.variables import is_variable, offset_of, shifted, variable, variables_in
from derivations.markov.step import binomials
from derivations.model import Model
from derivations.verifier.sides import Sides

CountLaw = dict[int, sp.Rational]
Values = dict[sp.Symbol, sp.Expr]
_LARGEST_DRAWN = 3
_LEAD_IN = 4  # steps of a path before the first time that matters


@dataclass
class Witness:
    values: Values  # of parameters, lags, values, arguments and the claim's own variables
    laws: dict[str, CountLaw]
    path: Values = field(default_factory=dict)
    left: arb = balls.NAN
    right: arb = balls.NAN
    margin: arb = balls.NAN
    is_certified: bool = True  # no infinite sum or product was cut off

    def fails(self, operator: str) -> bool:
        return bool(self.margin != 0 if operator == "=" else self.margin <= 0 if operator in "<>" else self.margin < 0)


def count_law(mean: sp.Expr, variance: sp.Expr, generator: random.Random) -> CountLaw | None:
    """A mixture of the least and a more dispersed law of this mean, or None if no count law has these moments."""
    if not (mean.is_Rational and variance.is_Rational) or mean <= 0:
        return {0: sp.S.One} if mean == variance == 0 else None
    low = int(mean)
    share = mean - low
    if variance < share * (1 - share):
        return None
    far = int(variance / mean + mean) + generator.choice((1, 1, 2, 4))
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


def _possible(draw: Draw, laws: dict[str, CountLaw]) -> list[sp.Expr]:
    """Some values that the draw takes with positive probability or density, given numeric arguments."""
    law = draw.law
    if law is None or not law.is_count:
        return [draw.arguments[0]] if law is None else [sp.Rational(1, 2), sp.Rational(1, 3)]
    if law.unspecified:
        return list(map(sp.Integer, laws[law.unspecified]))
    found: list[sp.Expr] = []
    for k in range(30 if draw.upper is None else int(draw.upper) + 1):
        formula = (
            Coefficient(sp.Lambda(ARGUMENT, law.pgf), k) if law.pmf is None else law.pmf.xreplace({VALUE: sp.S(k)})
        )
        chance = with_laws(law.bind(formula, draw.arguments), laws)
        if (balls.value_of(chance, {}, 4) if law.pmf is None or not chance.is_comparable else chance) > 0:
            found.append(sp.Integer(k))
        if len(found) > _LARGEST_DRAWN or (found and k > 6):
            break
    return found


def possible_path(model: Model, witness: Witness, times: range, generator: random.Random) -> Values | None:
    """Values of all processes that the model can produce, starting from zeros."""
    draws = [single for draw in model.draws for single in binomials(draw)]
    path: Values = {}
    for time in range(times.start - _LEAD_IN - model.lag, times.stop):
        for draw in draws:
            known = {s: path.get(shifted(s, time), sp.S.Zero) for s in draw.inputs}
            options = _possible(draw.substituted({**witness.values, **known}), witness.laws)
            if not options:
                return None
            path[variable(draw.targets[0], time)] = generator.choice(options)
    return path


class Sampler:
    """Values of the two sides at admissible points, for a claim whose lags are numbers."""

    def __init__(self, sides: Sides) -> None:
        self.sides, self.context, self.model = sides, sides.context, sides.context.model
        book, exprs = self.context.moments.steps, [sides.left, sides.right]
        self.steps = {name: book.definitions[name] for name in book.needed_for(exprs)}
        self.conditions = [*self.model.constraints, *self.context.conditions]
        used = set().union(*(e.free_symbols for e in (*exprs, *self.steps.values()))) - self.steps.keys()
        used = used.union(self.model.symbols, *(condition.value.symbols for condition in self.conditions))
        self.moments = free_moments(self.model, used)
        self.tied = {v: s for s, v in self.context.given if v.is_Symbol and offset_of(s).is_Integer}
        self.tied |= {symbol: symbol for symbol in used if is_variable(symbol)}
        self.inputs = [*self.model.symbols, *sorted(used - set(self.model.symbols), key=str)]
        self.drawn = [symbol for symbol in self.inputs if symbol not in self.moments and symbol not in self.tied]
        self.conditions += [Condition(Ratio.of(e)) for z in self.context.bases & used for e in (z, 1 - z)]
        self.exprs = [*exprs, sides.margin]
        self.is_certified = not sides.margin.has(sp.oo) and not _has_nested_series(sides.margin)
        if not self.is_certified:  # an infinite sum with a closed form is certified through that form
            closed = Normaliser(self.context, self.model.facts)(sides.margin).expr()
            self.is_certified = not closed.has(sp.oo) and not _has_nested_series(closed)
            self.exprs[2] = closed if self.is_certified else sides.margin
        self._program = (
            None if sides.margin.has(Pgf, Mass) or any(e.has(Pgf, Mass) for e in exprs) else self._compile(self.exprs)
        )

    def _compile(self, exprs: list[sp.Expr]) -> object:
        limits.spend(3000 * sum(map(node_count, exprs)))
        return Program(self.inputs, exprs, self.steps).on(balls.BALLS)

    def witnesses(self, wildness: int, count: int, seed: int) -> Iterator[Witness]:
        generator = random.Random(seed)
        early = [condition for condition in self.conditions if condition.value.symbols <= set(self.drawn)]
        points = list(islice(sample_points(self.drawn, early, self.context.whole, wildness, seed), max(4 * count, 16)))
        if wildness == 0:  # small values make a counterexample that is easy to check
            points.sort(key=lambda point: sum(abs(point[symbol]) for symbol in self.model.symbols))
        elif wildness == 2:
            points = [_towards_edges(point, generator) if i % 3 == 2 else point for i, point in enumerate(points)]
        found = (witness for point in points if (witness := self._complete(point, generator)) is not None)
        yield from islice(found, count)

    def _complete(self, point: Point, generator: random.Random) -> Witness | None:
        witness = Witness(
            {symbol: rational(value) for symbol, value in point.items()}, {}, is_certified=self.is_certified
        )
        if not all(holds(c, point) for c in self.conditions if c.value.symbols <= point.keys()):
            return None
        for draw in self.model.unspecified:
            mean, variance = (argument.xreplace(witness.values) for argument in draw.arguments)
            if (law := count_law(mean, variance, generator)) is None or not (draw.law and draw.law.unspecified):
                return None
            witness.laws[draw.law.unspecified] = law
        if self.tied:
            times = [int(offset_of(symbol)) for symbol in self.tied.values()]
            witness.path = possible_path(self.model, witness, range(min(times), max(times) + 1), generator) or {}
            if not witness.path or not all(witness.path[symbol].is_Rational for symbol in self.tied.values()):
                return None
            witness.values |= {name: witness.path[symbol] for name, symbol in self.tied.items()}
        moments = {
            s: sum(p * k**order for k, p in witness.laws[name].items()) for s, (name, order) in self.moments.items()
        }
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

    def _values(self, program: object, point: Point) -> list[arb]:
        """Rational expressions are computed exactly, so that no difference is too small to see."""
        inputs = [point[symbol] for symbol in self.inputs]
        if self.is_certified:
            found = balls.evaluate(program, inputs, 60)  # type: ignore[arg-type]
            if found[2] != 0 or not found[2].is_finite():
                return found
            book = self.context.moments.steps
            margin = book.small(self.exprs[2])
            if margin is not None and all(atom.is_Symbol for atom in margin.atoms):
                return [*found[:2], arb(margin.at(point))]
            return [*found[:2], found[2] if self.sides.operator not in "<>" else arb(0, 1e-300)]
        with balls.precision(200):
            left, right, margin = program(*map(arb, inputs))  # type: ignore[operator]
            return [left, right, margin if abs(margin) > 1e-30 * (abs(left) + abs(right)) else arb(0, 1e-30)]


def _has_nested_series(expr: sp.Expr) -> bool:
    return any(series.args[0].has(Coefficient) for series in expr.atoms(Coefficient))


def _towards_edges(point: Point, generator: random.Random) -> Point:
    return {**point, generator.choice(list(point)): fmpq(generator.randint(0, 1))} if point else point
