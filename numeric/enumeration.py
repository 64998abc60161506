"""Joint laws by brute force: every draw's values are listed, row by row. It shares no algebra with the engine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derivations.errors import LimitError, UnsupportedError
from derivations.language.draws import Draw, fold_mixtures, needed_for
from derivations.language.variables import moved, offset_of, shifted, variable, variables_in
from derivations.markov.step import binomials
from derivations.model import Model
from numeric.chain.layout import distinct
from numeric.chain.masses import masses_of
from numeric.floats import Floats, Integers, fast

_NEGLIGIBLE = 1e-17  # of a row's probability times the fourth power of its largest value
_MOST_ROWS = 4_000_000
_MOST_STEPS = 400


@dataclass
class Table:
    symbols: list[sp.Symbol]
    rows: Integers
    chances: Floats

    def values(self, expr: sp.Expr) -> Floats:
        with np.errstate(all="ignore"):
            return fast(self.symbols, [expr])(*self.rows.T.astype(float))[0] + np.zeros(len(self.rows))

    def keeping(self, wanted: Iterable[sp.Symbol]) -> Table:
        columns = [i for i, symbol in enumerate(self.symbols) if symbol in wanted]
        rows, kinds = distinct(self.rows[:, columns])
        return Table([self.symbols[i] for i in columns], rows, np.bincount(kinds, self.chances))

    def where(self, values: Mapping[sp.Symbol, Any]) -> Table:
        fits = np.ones(len(self.rows), bool)
        for symbol, value in values.items():
            fits &= self.rows[:, self.symbols.index(symbol)] == float(value)
        return Table(self.symbols, self.rows[fits], self.chances[fits])


class Enumeration:
    def __init__(
        self, model: Model, values: Mapping[sp.Symbol, sp.Expr], laws: Mapping[str, Mapping[int, Any]]
    ) -> None:
        """`values` gives the parameters, and `laws` the probabilities of each IID."""
        draws = fold_mixtures(needed_for(model.processes, model.draws), keep=model.processes)
        if not {target for draw in draws for target in draw.targets} <= model.support.integer:
            raise UnsupportedError("a real-valued process cannot be enumerated")
        self.draws = [single.substituted(values) for draw in draws for single in binomials(draw)]
        self.laws = laws
        used = [symbol for draw in self.draws for symbol in draw.inputs]
        self.past = sorted({moved(s, k) for s in used for k in range(-int(offset_of(s)))}, key=str)  # before time 0
        self._masses: dict[Draw, Any] = {}
        self._stationary: Table | None = None

    def _chances(self, draw: Draw, arguments: Floats) -> Floats:
        """For each row of arguments, the probabilities of 0, 1, …."""
        assert draw.law is not None
        if draw.law.unspecified:
            law = self.laws[draw.law.unspecified]
            return np.array([[float(law.get(k, 0)) for k in range(max(law) + 1)]] * len(arguments))
        if draw not in self._masses:
            keys = [sp.Dummy() for _ in draw.arguments]
            self._masses[draw] = masses_of(Draw(draw.targets, draw.law, tuple(keys), draw.place), [], keys)
        for width in 2 ** np.arange(4, 13):
            inputs = list(np.repeat(arguments, width, axis=0).T), np.tile(np.arange(width * 1.0), len(arguments))
            with np.errstate(all="ignore"):
                logs = self._masses[draw].constant(*inputs) + self._masses[draw].logs([], *inputs, False)[0]
            chances = np.nan_to_num(np.exp(logs + np.zeros(len(inputs[1])))).reshape(len(arguments), width)
            if draw.law.upper is not None:
                chances[
                    np.arange(width)
                    > fast(draw.law.parameters, [draw.law.upper])(*arguments.T)[0][..., None] + 0 * chances
                ] = 0
            if chances[:, -2:].max() < 1e-20 and chances.sum(axis=1).min() > 0.5:
                return chances
        raise LimitError("the counts are too large to enumerate")

    def _draw(self, table: Table, draw: Draw, time: int) -> Table:
        symbols = [*table.symbols, variable(draw.targets[0], time)]
        arguments = np.column_stack([table.values(shifted(argument, time)) for argument in draw.arguments])
        if draw.law is None:
            return Table(symbols, np.column_stack([table.rows, np.rint(arguments).astype(np.int64)]), table.chances)
        kinds, which = distinct(arguments.view(np.int64))
        chances = self._chances(draw, kinds.view(float))
        chances = chances[:, : np.flatnonzero(chances.max(axis=0) > 0)[-1] + 1]
        if len(which) * chances.shape[1] > 10 * _MOST_ROWS:
            raise LimitError("there are too many cases to enumerate")
        joint = table.chances[:, None] * chances[which]
        size = np.maximum(np.abs(table.rows).max(axis=1, initial=1)[:, None], np.arange(chances.shape[1]))
        row, value = np.nonzero(joint * size**4.0 > _NEGLIGIBLE)
        return Table(symbols, np.column_stack([table.rows[row], value]), joint[row, value])

    def run(self, table: Table, times: range, wanted: Iterable[sp.Symbol]) -> Table:
        for time in times:
            later = {*wanted, *(moved(symbol, time + 1) for symbol in self.past if time + 1 in times)}
            for i, draw in enumerate(self.draws):
                pending = variables_in(*(shifted(a, time) for other in self.draws[i + 1 :] for a in other.arguments))
                table = self._draw(table, draw, time).keeping({*later, *pending})
        return table

    def stationary(self, time: int) -> Table:
        """The law of the past that matters just before `time`."""
        if self._stationary is None:
            table = Table(self.past, np.zeros((1, len(self.past)), np.int64), np.ones(1))
            history: list[Floats] = []
            for _ in range(_MOST_STEPS):
                table = self.run(table, range(1), [moved(symbol, 1) for symbol in self.past])
                table.symbols = [moved(symbol, -1) for symbol in table.symbols]
                history.append(
                    np.array([table.chances @ (1.0 + np.abs(table.rows).sum(axis=1)) ** k for k in (-1, 1, 4)])
                )
                if len(history) > len(self.past) + 1 and np.allclose(
                    history[-1], history[-2 - len(self.past)], 1e-10, 0
                ):
                    break
            else:
                raise LimitError("the enumeration does not settle")
            self._stationary = table
        return Table(
            [moved(symbol, time) for symbol in self._stationary.symbols],
            self._stationary.rows,
            self._stationary.chances,
        )
