"""A draw's log-probabilities and their derivatives, compiled from its law."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, fmpq

from derivations.errors import ParameterError
from derivations.evaluation.balls import BALLS, evaluate, exact, precision, series_of
from derivations.evaluation.program import Program
from derivations.language.draws import Draw
from derivations.language.laws import ARGUMENT, VALUE
from derivations.markov.logarithms import logarithm
from numeric.bytecode import tabulated
from numeric.floats import Floats, Integers, fast

_BITS, _STEP = 120, fmpq(1, 2**70)


class Masses:
    """Its inputs are symbols, whole-number keys and the value. The first symbols are shared; the rest are columns."""

    varying: Integers  # positions of the symbols that matter

    def constant(self, keys: Sequence[Floats], values: Floats) -> Any:
        """The part of the log-probabilities that no parameter changes."""
        return 0.0

    def logs(self, shared: Floats, columns: Floats, slopes: bool) -> Floats:
        """The rest of them, then with `slopes` its derivatives. Values run upwards within each key."""
        raise NotImplementedError

    def at(self, shared: Any, keys: Sequence[Floats], values: Floats) -> Floats:
        """The whole log-probabilities."""
        moving = self.logs(np.asarray(shared, float), np.array([*keys, values], float), False)[0]
        with np.errstate(all="ignore"):
            return moving + self.constant(keys, values)


class LogFormula(Masses):
    def __init__(self, log: sp.Expr, symbols: Sequence[sp.Symbol], keys: Sequence[sp.Symbol]) -> None:
        steady, moving = log.as_independent(*symbols, as_Add=True)
        self.varying = np.flatnonzero([moving.has(symbol) for symbol in symbols])
        self._constant = fast([*keys, VALUE], [steady])
        self._logs = tabulated([*symbols, *keys, VALUE], [moving])
        derivatives = [moving.diff(symbol) for symbol in symbols if moving.has(symbol)]
        self._both = tabulated([*symbols, *keys, VALUE], [moving, *derivatives])

    def constant(self, keys: Sequence[Floats], values: Floats) -> Any:
        return self._constant(*keys, values)[0]

    def logs(self, shared: Floats, columns: Floats, slopes: bool) -> Floats:
        return (self._both if slopes else self._logs)(shared, columns)


class _InBalls(Masses):
    """For a law with no plain logarithm, or with a pgf only. Ball arithmetic keeps the far tail's digits."""

    def __init__(self, draw: Draw, symbols: Sequence[sp.Symbol], keys: Sequence[sp.Symbol]) -> None:
        assert draw.law is not None
        self.name, self.by_series = draw.law.name, draw.law.pmf is None
        formula = draw.law.bind(draw.law.pgf if self.by_series else draw.law.pmf, draw.arguments)
        self.varying = np.flatnonzero([formula.has(symbol) for symbol in symbols])
        self._program = Program([*symbols, *keys, ARGUMENT if self.by_series else VALUE], [formula]).on(BALLS)

    def logs(self, shared: Floats, columns: Floats, slopes: bool) -> Floats:
        inputs, values = columns[:-1].T, columns[-1]
        breaks = [0, *np.flatnonzero((np.diff(inputs, axis=0) != 0).any(axis=1)) + 1, len(values)]
        result = np.zeros((1 + slopes * len(self.varying), len(values)))
        for first, last in pairwise(breaks) if len(values) else ():
            point, wanted = [exact(x) for x in (*shared, *inputs[first])], values[first:last].astype(int).tolist()
            masses = self._row(point, wanted)
            if any(mass < 0 or not mass.is_finite() for mass in masses):
                raise ParameterError(f"the formula of {self.name} gives no probability at these parameters")
            with precision(_BITS):
                result[0, first:last] = [float(mass.log()) if mass > 0 else -np.inf for mass in masses]
                # Differences, since the derivative of a pgf's power has a false pole if the law has no mass at 0.
                for row, i in zip(result[1:], self.varying.tolist()):
                    moved = self._row([x + _STEP * (j == i) for j, x in enumerate(point)], wanted)
                    row[first:last] = [float((b / a - 1) / _STEP) if a > 0 else 0.0 for a, b in zip(masses, moved)]
        return result

    def _row(self, point: list[fmpq], wanted: list[int]) -> list[arb]:
        def row(*balls: arb) -> tuple[arb, ...]:
            if not self.by_series:
                return tuple(self._program(*balls, arb(k))[0] for k in wanted)
            series = series_of(lambda z: self._program(*balls, z)[0], max(wanted) + 1)
            return tuple(series[k] for k in wanted)

        return evaluate(row, point, _BITS)


def masses_of(draw: Draw, symbols: Sequence[sp.Symbol], keys: Sequence[sp.Symbol]) -> Masses:
    assert draw.law is not None
    log = None if draw.law.pmf is None else logarithm(draw.law.pmf)
    return (
        _InBalls(draw, symbols, keys) if log is None else LogFormula(draw.law.bind(log, draw.arguments), symbols, keys)
    )
