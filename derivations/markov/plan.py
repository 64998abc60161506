"""The step as stages. Each makes one draw and keeps only the values still needed, partial sums included."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from derivations.algebra.ratio import Ratio
from derivations.language.draws import Draw
from derivations.language.variables import process_of, variable, variables_in
from derivations.markov.step import MarkovStep, binomials, markov_step
from derivations.model import Model, per_model

Values = dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Stage:
    """Takes a row of `slots` to the row (*kept, offset + slope·k), where k is drawn.

    A stage without a law places a real value, its one argument, on a grid.
    """

    slots: list[sp.Symbol]
    draw: Draw
    kept: list[sp.Expr]
    offset: sp.Expr
    slope: sp.Expr
    base: sp.Expr  # the observation is at least base + gain·k
    gain: sp.Expr
    is_last: bool  # and exactly that


@dataclass(frozen=True)
class Plan:
    step: MarkovStep
    state: list[sp.Symbol]
    stages: list[Stage]
    slots: list[sp.Symbol]  # after the last stage
    outputs: list[sp.Expr]  # the next state, then the observation
    grids: dict[sp.Symbol, str]  # the slots that hold a grid index, and the process whose grid it is
    seen: list[int]  # the carried values that are functions of the observations alone
    window: int  # and how many observations those involve


@per_model
def plan_of(model: Model, real_as_given: bool = False) -> Plan:
    return _Planner(markov_step(model, real_as_given), model.observed).run()


class _Planner:
    def __init__(self, step: MarkovStep, observed: str) -> None:
        self.step, self.observed = step, variable(observed)
        self.state = [variable(name, -1) for name in step.meanings]
        self.slots = list(self.state)
        self.grids = {
            s: process_of(variables_in(step.meanings[process_of(s)])[0]) for s in self.state if self._is_real(s)
        }
        self.known: Values = {symbol: symbol for symbol in self.state}  # in terms of the slots
        draws = [single for draw in step.draws for single in binomials(draw)]
        self.waiting = [
            d for d in draws if d.law or (self._is_real(variable(d.targets[0])) and d.targets[0] not in step.meanings)
        ]
        formulas = [draw for draw in draws if draw not in self.waiting]
        self.terms = {variable(d.targets[0]): list(sp.Add.make_args(d.arguments[0])) for d in formulas}
        self.sums: Values = dict.fromkeys(self.terms, sp.S.Zero)  # of the terms that are complete
        self.wanted = [*(variable(name) for name in step.meanings), self.observed]

    def _is_real(self, symbol: sp.Symbol) -> bool:
        return process_of(symbol) in self.step.real

    def run(self) -> Plan:
        stages = []
        self._fold()
        while self.waiting:
            stages.append(self._stage(self._next()))
            self._fold()
        meanings = [variables_in(meaning) for meaning in self.step.meanings.values()]
        seen = [i for i, used in enumerate(meanings) if {process_of(s) for s in used} == {process_of(self.observed)}]
        window = len({symbol for i in seen for symbol in meanings[i]})
        outputs = [self.known[symbol] for symbol in self.wanted]
        return Plan(self.step, self.state, stages, self.slots, outputs, self.grids, seen, window)

    def _fold(self) -> None:
        for target, terms in list(self.terms.items()):
            complete = [term for term in terms if self.known.keys() >= set(variables_in(term))]
            self.sums[target] += sp.Add(*complete).xreplace(self.known)
            self.terms[target] = [term for term in terms if term not in complete]
            if not self.terms[target]:
                self.known[target] = self.sums.pop(target)
                del self.terms[target]

    def _needed(self, without: list[Draw]) -> set[sp.Symbol]:
        drawn = {variable(draw.targets[0]) for draw in without}
        open_terms = [
            t for terms in self.terms.values() for t in terms if set(variables_in(t)) - drawn - self.known.keys()
        ]
        arguments = [a for draw in self.waiting if draw not in without for a in draw.arguments]
        return {*variables_in(*open_terms, *arguments), *self.wanted}

    def _next(self) -> Draw:
        """The draw after which the fewest wide values are left, or first the finite draws that multiply it."""
        ready = [draw for draw in self.waiting if self.known.keys() >= set(draw.inputs)]
        narrow = [draw for draw in ready if draw.targets[0] in self.step.few]

        def partners(draw: Draw) -> list[Draw]:
            beside = [t for terms in self.terms.values() for t in terms if t.has(variable(draw.targets[0]))]
            return [other for other in narrow if variable(other.targets[0]) in variables_in(*beside)]

        def cost(draw: Draw) -> tuple[bool, int]:
            live = self._needed([draw, *partners(draw)]) & {*self.known, variable(draw.targets[0])}
            return not draw.inputs, sum(process_of(symbol) not in self.step.few for symbol in live)

        wide = [draw for draw in ready if draw not in narrow]
        if not wide or (narrow and not any(draw.inputs for draw in wide)):
            return narrow[0]
        best = min(wide, key=cost)
        return (partners(best) or [best])[0]

    def _coefficient(self, terms: list[sp.Expr], symbol: sp.Symbol) -> sp.Expr | None:
        """c, if the terms add up to c·symbol with c known."""
        parts = Ratio.of(sp.Add(*terms)).coefficients(symbol)
        if len(parts) != 2 or parts[0] or not self.known.keys() >= set(variables_in(parts[1].expr())):
            return None
        return parts[1].expr().xreplace(self.known)

    def _stage(self, draw: Draw) -> Stage:
        self.waiting.remove(draw)
        symbol = variable(draw.targets[0])
        holders = {target: own for target, terms in self.terms.items() if (own := [t for t in terms if t.has(symbol)])}
        base, gain, is_last = sp.S.Zero, sp.S(int(symbol == self.observed)), symbol == self.observed
        if self.observed in holders and (found := self._coefficient(holders[self.observed], symbol)) is not None:
            is_last = len(holders[self.observed]) == len(self.terms[self.observed])
            base, gain = (self.sums[self.observed], found) if is_last or self.step.is_monotone else (base, gain)
        bound = draw.substituted(self.known)
        target, offset, slope = symbol, sp.S.Zero, sp.S.One
        is_private = symbol not in self.wanted and not any(symbol in other.inputs for other in self.waiting)
        if draw.law and is_private and len(holders) == 1:
            ((holder, own),) = holders.items()
            if (found := self._coefficient(own, symbol)) is not None:
                target, offset, slope = holder, self.sums.pop(holder), found
                self.terms[holder] = [term for term in self.terms[holder] if term not in own]
        slots, kept = self.slots, self._relabel(self._needed([]))
        self.slots.append(sp.Dummy(target.name))
        (self.known if target == symbol else self.sums)[target] = self.slots[-1]
        if self._is_real(symbol):
            self.grids[self.slots[-1]] = process_of(symbol)
        return Stage(slots, bound, kept, offset, slope, base, gain, is_last)

    def _relabel(self, needed: set[sp.Symbol]) -> list[sp.Expr]:
        """One new slot for each distinct value that is still needed."""
        self.known = {symbol: value for symbol, value in self.known.items() if symbol in needed}
        values = [v for v in dict.fromkeys([*self.known.values(), *self.sums.values()]) if not v.is_Number]
        names = {value: sp.Dummy("slot") for value in values}
        self.grids |= {name: self.grids[value] for value, name in names.items() if value in self.grids}
        self.known = {symbol: names.get(value, value) for symbol, value in self.known.items()}
        self.sums = {symbol: names.get(value, value) for symbol, value in self.sums.items()}
        self.slots = list(names.values())
        return values
