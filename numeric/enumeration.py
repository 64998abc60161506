"""Joint laws by brute force: every draw's values are listed, row by row. It shares no algebra with the engine."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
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


@lru_cache(maxsize=2000)
def _compiled(symbols: tuple[sp.Symbol, ...], expr: sp.Expr) -> Callable[..., tuple[Any, ...]]:
    return fast(symbols, [expr])


@dataclass
class Table:
    symbols: list[sp.Symbol]
    rows: Integers
    chances: Floats

    def values(self, expr: sp.Expr) -> Floats:
        with np.errstate(all="ignore"):
            return _compiled(tuple(self.symbols), expr)(*self.rows.T.astype(float))[0] + np.zeros(len(self.rows))

    def keeping(self, wanted: Iterable[sp.Symbol]) -> Table:
        columns = [i for i, symbol in enumerate(self.symbols) if symbol in wanted]
        rows, kinds = distinct(self.rows[:, columns])
        return Table([self.symbols[i] for i in columns], rows, np.bincount(kinds, self.chances).astype(float))

    def where(self, values: Mapping[sp.Symbol, Any]) -> Table:
        fits = np.ones(len(self.rows), bool)
        for symbol, value in values.items():
            fits &= self.rows[:, self.symbols.index(symbol)] == float(value)
        return Table(self.symbols, self.rows[fits], self.chances[fits])


def _worth_listing(table: Table, chances: Floats, which: Integers) -> tuple[Integers, Integers]:
    """The pairs of a row and a value that are not negligible, found without forming all pairs."""
    sizes = np.abs(table.rows).max(axis=1, initial=1).astype(float)
    least = np.full(len(chances), np.inf)
    np.minimum.at(least, which, sizes)
    weights = chances * np.maximum(1, np.arange(chances.shape[1]) / least[:, None]) ** 4
    order = np.argsort(-weights, axis=1)
    # Each law's values, heaviest first, get a stretch of one sorted array, so that one search serves all rows.
    costs = -np.log(np.take_along_axis(weights, order, axis=1) + 1e-300) + 1000 * np.arange(len(chances))[:, None]
    means = np.log(table.chances * sizes**4 / _NEGLIGIBLE + 1e-100) + 1000 * which
    counts = np.searchsorted(costs.ravel(), means) - chances.shape[1] * which
    if counts.sum() > _MOST_ROWS:
        raise LimitError("there are too many cases to enumerate")
    row = np.repeat(np.arange(len(which)), counts)
    return row, order[which[row], np.arange(len(row)) - (np.cumsum(counts) - counts)[row]]


class Enumeration:
    def __init__(
        self,
        model: Model,
        values: Mapping[sp.Symbol, sp.Expr],
        laws: Mapping[str, Mapping[int, Any]],
        processes: Collection[str] = (),
    ) -> None:
        """`values` gives the parameters, and `laws` the probabilities of each IID; `processes` are those wanted."""
        processes = [name for name in model.processes if name in processes or not processes]
        draws = fold_mixtures(needed_for(processes, model.draws), keep=model.processes)
        if not {target for draw in draws for target in draw.targets} <= model.support.integer:
            raise UnsupportedError("a real-valued process cannot be enumerated")
        self.draws = [single.substituted(values) for draw in draws for single in binomials(draw)]
        self.laws = laws
        used = [symbol for draw in self.draws for symbol in draw.inputs]
        self.past = sorted({moved(s, k) for s in used for k in range(-int(offset_of(s)))}, key=str)  # before time 0
        self._masses: dict[Draw, Any] = {}
        self._stationary: Table | None = None
        self._failure: LimitError | None = None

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
            chances = np.nan_to_num(np.exp(self._masses[draw].at([], *inputs))).reshape(len(arguments), width)
            if draw.law.upper is not None:
                upper = _compiled(tuple(draw.law.parameters), draw.law.upper)(*arguments.T)[0]
                chances = np.where(np.arange(width) > np.reshape(upper, (-1, 1)), 0, chances)
            if chances[:, -2:].max() < 1e-20 and chances.sum(axis=1).min() > 1 - 1e-9:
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
        row, value = _worth_listing(table, chances, which)
        joint = table.chances[row] * chances[which[row], value]
        return Table(symbols, np.column_stack([table.rows[row], value]), joint)

    def run(self, table: Table, times: range, wanted: Iterable[sp.Symbol]) -> Table:
        for time in times:
            later = {*wanted, *(moved(symbol, time + 1) for symbol in self.past if time + 1 in times)}
            for i, draw in enumerate(self.draws):
                pending = variables_in(*(shifted(a, time) for other in self.draws[i + 1 :] for a in other.arguments))
                table = self._draw(table, draw, time).keeping({*later, *pending})
        return table

    def stationary(self, time: int) -> Table:
        """The law of the past that matters just before `time`."""
        if self._failure is not None:
            raise self._failure
        try:
            table = self._stationary = self._stationary or self._settled()
        except LimitError as error:
            self._failure = error
            raise
        return Table([moved(symbol, time) for symbol in table.symbols], table.rows, table.chances)

    def _settled(self) -> Table:
        table = Table(self.past, np.zeros((1, len(self.past)), np.int64), np.ones(1))
        history: list[Floats] = []
        span = len(self.past) + 2  # a seasonal law stands still between seasons
        for _ in range(_MOST_STEPS):
            table = self.run(table, range(1), [moved(symbol, 1) for symbol in self.past])
            table.symbols = [moved(symbol, -1) for symbol in table.symbols]
            sizes = 1.0 + np.abs(table.rows).sum(axis=1)
            history.append(np.array([table.chances @ sizes**k for k in (-1, 1, 4)]))
            if len(history) >= span and np.allclose(history[-1], history[-span], 1e-10, 0):
                return table
        raise LimitError("the enumeration does not settle")
