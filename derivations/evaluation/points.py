"""Seeded rational points of a region."""

import random
from collections.abc import Collection, Iterator, Sequence

import sympy as sp
from flint import arb, fmpq

from derivations.algebra.ratio import Ratio
from derivations.algebra.signs import Condition
from derivations.errors import LanguageError, Place
from derivations.evaluation.balls import BALLS, precision, series_of, value_of
from derivations.evaluation.program import Program
from derivations.language.laws import ARGUMENT, VALUE, Law

Point = dict[sp.Symbol, fmpq]
_MOVES = 400
_POINTS_CHECKED, _VALUES_CHECKED = 100, 24


def holds(condition: Condition, point: Point, strictly: bool = False) -> bool:
    if all(atom.is_Symbol for atom in condition.value.atoms):
        try:
            value = condition.value.at(point)
        except ZeroDivisionError:
            return False
    else:
        value = value_of(condition.expr, {symbol: point[symbol] for symbol in condition.value.symbols})
    return bool(value > 0 if condition.strict or strictly else value >= 0)


def _candidate(generator: random.Random, is_whole: bool, wildness: int) -> fmpq:
    """Wildness 0 gives tenths and small counts; 1, hundredths; 2, values near the usual bounds and far out."""
    if is_whole:
        return fmpq(generator.randint(*((1, 4), (0, 8), (0, 30))[wildness]))
    kind = generator.random()
    if wildness == 2 and kind < 0.6:
        tiny = fmpq(generator.randint(1, 9), 10 ** generator.choice((2, 3, 4, 6, 9)))
        return generator.choice((tiny, 1 - tiny, 1 / tiny, tiny - 1))
    scale = 10 if wildness == 0 else 100
    fraction = fmpq(generator.randint(1, scale - 1), scale)
    return (
        fraction * generator.choices((1, 1 if wildness == 0 else fmpq(1, 10), 10, -1, 100), (12, 3, 4, 1, wildness))[0]
    )


def sample_points(
    symbols: Sequence[sp.Symbol],
    conditions: Sequence[Condition],
    whole: Collection[sp.Symbol],
    wildness: int = 0,
    seed: int = 0,
    interior: bool = True,
) -> Iterator[Point]:
    """Admissible points for as long as any are found, by redrawing the symbols of a violated condition."""
    generator = random.Random(seed)
    involved = [sorted(condition.value.symbols, key=str) for condition in conditions]
    strictly = [interior and not set(names) <= set(whole) for names in involved]
    concerns = {symbol: [i for i, names in enumerate(involved) if symbol in names] for symbol in symbols}
    while True:
        point = {symbol: _candidate(generator, symbol in whole, wildness) for symbol in symbols}
        broken = {i for i, condition in enumerate(conditions) if not holds(condition, point, strictly[i])}
        for move in range(_MOVES + 40 * len(symbols)):
            if not broken:
                break
            if not (names := involved[generator.choice(sorted(broken))]):
                return
            symbol = generator.choice(names)
            wilder = min(2, wildness + move // (_MOVES // 2))
            trial = {**point, symbol: _candidate(generator, symbol in whole, wilder)}
            if move > _MOVES // 2 and symbol not in whole and generator.random() < 0.3:
                trial[symbol] = _towards_boundary(conditions[min(broken)], point, symbol, generator) or trial[symbol]
            now = (broken - set(concerns[symbol])) | {
                i for i in concerns[symbol] if not holds(conditions[i], trial, strictly[i])
            }
            if len(now) <= len(broken) or generator.random() < 0.02:
                point, broken = trial, now
        if broken:
            return
        yield point


def _towards_boundary(condition: Condition, point: Point, symbol: sp.Symbol, generator: random.Random) -> fmpq | None:
    """A value just inside a linear bound, which finds narrow regions such as 0.501 < a < 0.502."""
    value = condition.value
    if value.degree(symbol) != 1 or not value.is_polynomial or not all(atom.is_Symbol for atom in value.atoms):
        return None
    constant, slope = (part.at(point) for part in value.coefficients(symbol))
    return (fmpq(1, 10 ** generator.randint(0, 9)) - constant) / slope if slope else None


def check_probabilities(law: Law, place: Place, adds_up: bool, counts: Collection[sp.Symbol]) -> None:
    """Refuse a user's law that is none somewhere in its stated range.

    `adds_up` if its total is known to be 1; `counts` are the parameters for which the model passes whole numbers.
    """
    conditions = [Condition(Ratio.of(demand.value), demand.kind == "positive") for demand in law.demands]
    whole = {symbol for demand in law.demands if demand.kind == "count" for symbol in demand.value.free_symbols}
    whole.update(counts)
    formula = Program([*law.parameters, ARGUMENT, VALUE], [law.pgf if law.pmf is None else law.pmf]).on(BALLS)

    def masses(point: Point) -> list[arb]:
        count = (
            _VALUES_CHECKED if law.upper is None else min(_VALUES_CHECKED, int(float(value_of(law.upper, point))) + 1)
        )
        with precision(128):
            balls = [arb(point[symbol]) for symbol in law.parameters]
            if law.pmf is None:
                return series_of(lambda z: formula(*balls, z, None)[0], count)
            return [formula(*balls, None, arb(k))[0] for k in range(count)]

    def fault(point: Point, is_early: bool) -> str:
        if is_early and not adds_up and not abs((total := value_of(law.pgf, {**point, ARGUMENT: 1})) - 1) < 1e-12:
            return f"add up to {float(total):.6g}, not 1" if total.is_finite() else "have no sum that converges quickly"
        return next((f"are negative for the value {k}" for k, mass in enumerate(masses(point)) if mass < 0), "")

    for number, point in zip(range(_POINTS_CHECKED), sample_points(law.parameters, conditions, whole)):
        if found := fault(point, number < 3):
            at = ", ".join(f"{symbol.name} = {value}" for symbol, value in point.items())
            raise LanguageError(
                f"the probabilities of {law.name} {found}{f', at {at}' if at else ''}; "
                "check the formula, or state the parameters' range after it, as in ', 0 < p < 1'",
                place,
            )
