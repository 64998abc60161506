"""Expectations of polynomials in the processes, taken one draw at a time, last to first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import sympy as sp

from derivations.algebra.ratio import ONE, Ratio, total
from derivations.algebra.tidy import falling
from derivations.errors import LanguageError
from derivations.language.draws import Draw
from derivations.language.variables import is_variable, offset_of, process_of, variable

Monomial = tuple[tuple[int, int, int], ...]  # (time, position in the step, power), the latest first
Polynomial = dict[Monomial, Ratio]


def moved(monomial: Monomial, steps: int) -> Monomial:
    return tuple((time + steps, position, power) for time, position, power in monomial) if steps else monomial


def add_to(polynomial: Polynomial, monomial: Monomial, coefficient: Ratio) -> None:
    updated = polynomial[monomial] + coefficient if monomial in polynomial else coefficient
    if updated:
        polynomial[monomial] = updated
    else:
        polynomial.pop(monomial, None)


def indicator(symbol: sp.Symbol, value: sp.Expr, values: Iterable[sp.Expr]) -> Ratio:
    """The polynomial that is 1 at `value` and 0 at the symbol's other values."""
    return math.prod((Ratio.of((symbol - other) / (value - other)) for other in values if other != value), start=ONE)


@cache
def _reduced_power(power: int, largest: int) -> list[Ratio]:
    x = sp.Dummy()
    return (Ratio.atom(x) ** power).divided(falling(Ratio.atom(x), largest + 1))[1].coefficients(x)


class Stepper:
    def __init__(self, draws: Sequence[Draw], largest: Mapping[str, int], parameters: Sequence[sp.Symbol]) -> None:
        self.processes = [target for draw in draws for target in draw.targets]
        self.draws = [draw for draw in draws for _ in draw.targets]
        self.position = {process: i for i, process in enumerate(self.processes)}
        self.largest = [largest.get(process) for process in self.processes]
        # Cells of one trial exclude one another.
        self.trial = [self.position[d.targets[0]] if len(d.targets) > 1 and d.upper == 1 else None for d in self.draws]
        self.room = total(map(Ratio.atom, parameters))
        self._moments: dict[tuple[int, tuple[int, ...]], Polynomial] = {}

    def polynomial(self, value: Ratio) -> Polynomial | None:
        """None if the value is no polynomial in the variables, even on the values that they take."""
        awkward = value.denominator.symbols.union(*(a.free_symbols for a in value.atoms if not a.is_Symbol))
        for symbol in sorted(filter(is_variable, awkward), key=str):
            if (largest := self.largest[self.position[process_of(symbol)]]) is not None:
                values = [sp.Integer(k) for k in range(largest + 1)]
                cases = [value.expr().xreplace({symbol: k}) for k in values]
                if any(case.has(sp.zoo, sp.nan) for case in cases):
                    return None
                return self.polynomial(total(indicator(symbol, k, values) * case for k, case in zip(values, cases)))
        if any(map(is_variable, awkward)):
            return None
        symbols = sorted(filter(is_variable, value.atoms), key=self.order, reverse=True)
        result: Polynomial = {}
        for powers, coefficient in value.collect(symbols).items():
            monomial = tuple((*self.order(symbol), power) for symbol, power in zip(symbols, powers) if power)
            for reduced, factor in self.product(monomial, ()):
                add_to(result, reduced, coefficient.beside(self.room) * factor)
        return result

    def order(self, symbol: sp.Symbol) -> tuple[int, int]:
        return int(offset_of(symbol)), self.position[process_of(symbol)]

    def expr(self, monomial: Monomial) -> sp.Expr:
        return sp.Mul(*(variable(self.processes[position], time) ** power for time, position, power in monomial))

    def product(self, first: Monomial, second: Monomial) -> list[tuple[Monomial, Ratio | int]]:
        """The product, with S² = S for an indicator, likewise for other finite counts, and A·B = 0 within a trial."""
        powers = {(time, position): power for time, position, power in first}
        for time, position, power in second:
            powers[time, position] = powers.get((time, position), 0) + power
        trials = [(time, self.trial[position]) for time, position in powers if self.trial[position] is not None]
        if len(trials) > len(set(trials)):
            return []
        result: list[tuple[Monomial, Ratio | int]] = [((), 1)]
        for (time, position), power in sorted(powers.items(), reverse=True):
            largest = self.largest[position]
            if largest is None or power <= largest or largest == 1:
                entry = (time, position, 1 if largest == 1 else power)
                result = [((*monomial, entry), c) for monomial, c in result]
            else:
                lower = [(k, c) for k, c in enumerate(_reduced_power(power, largest)) if c]
                result = [((*monomial, (time, position, k)), c * d) for monomial, d in result for k, c in lower]
        return result

    def multiply(self, first: Polynomial, second: Polynomial) -> Polynomial:
        result: Polynomial = {}
        for left, x in first.items():
            for right, y in second.items():
                for monomial, factor in self.product(left, right):
                    add_to(result, monomial, x * y if isinstance(factor, int) else x * y * factor)
        return result

    def moment(self, position: int, orders: tuple[int, ...]) -> Polynomial:
        """The conditional moment of the draw at time 0 whose first target is at `position`."""
        if (position, orders) not in self._moments:
            draw = self.draws[position]
            if draw.law is None and orders[0] > 1:
                found = self.multiply(self.moment(position, (orders[0] - 1,)), self.moment(position, (1,)))
            else:
                arguments = [Ratio.of(argument) for argument in draw.arguments]
                value = draw.law.moment(orders, arguments) if draw.law else arguments[0]
                if (converted := self.polynomial(value)) is None:
                    raise LanguageError(
                        f"the moments do not close: this has the conditional moment {value}, "
                        "which is no polynomial in the processes",
                        draw.place,
                    )
                found = converted
            self._moments[position, orders] = found
        return self._moments[position, orders]

    def remove(self, monomial: Monomial) -> Polynomial:
        """The expectation over the latest draw in the monomial."""
        time, position, _ = monomial[0]
        draw = self.draws[position]
        start = self.position[draw.targets[0]]
        own = {at: power for when, at, power in monomial if when == time and at >= start}
        moment = self.moment(start, tuple(own.get(start + i, 0) for i in range(len(draw.targets))))
        result: Polynomial = {}
        for earlier, coefficient in moment.items():
            for joined, factor in self.product(monomial[len(own) :], moved(earlier, time)):
                add_to(result, joined, coefficient if isinstance(factor, int) else coefficient * factor)
        return result

    def push(self, polynomial: Polynomial, goes_on: Callable[[int, int], bool]) -> Polynomial:
        """Remove latest draws for as long as `goes_on(time, position)` says so."""
        done: Polynomial = {}
        waiting: dict[tuple[int, int], Polynomial] = {}

        def file(monomial: Monomial, coefficient: Ratio) -> None:
            is_open = bool(monomial) and goes_on(*monomial[0][:2])
            add_to(waiting.setdefault(monomial[0][:2], {}) if is_open else done, monomial, coefficient)

        for monomial, coefficient in polynomial.items():
            file(monomial, coefficient)
        while waiting:
            for monomial, coefficient in waiting.pop(max(waiting)).items():
                for earlier, factor in self.remove(monomial).items():
                    file(earlier, coefficient * factor)
        return done

    def step_back(self, monomial: Monomial) -> Polynomial:
        """E(monomial one step later | all up to time 0), for a monomial at times up to 0."""
        return self.push({moved(monomial, 1): ONE}, lambda time, _: time > 0)

    def ratio(self, polynomial: Polynomial) -> Ratio:
        return total(c * self.expr(monomial) for monomial, c in polynomial.items())
