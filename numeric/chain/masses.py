"""A draw's log-probabilities and their derivatives, compiled from its law."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from derivations.errors import ParameterError
from derivations.evaluation.balls import BALLS, evaluate, exact, precision, series_of
from derivations.evaluation.program import Program
from derivations.language.draws import Draw
from derivations.language.laws import ARGUMENT, VALUE
from derivations.markov.logarithms import logarithm
from numeric.floats import Floats, fast


class Masses:
    """`keys` are whole-number inputs that stay the same from call to call; derivatives are taken in `varying`."""

    varying: list[int]  # positions of the symbols that matter

    def constant(self, keys: Sequence[Floats], values: Floats) -> Any:
        """The part of the log-probabilities that no parameter changes."""
        return 0.0

    def logs(self, point: Any, keys: Sequence[Floats], values: Floats, slopes: bool) -> Sequence[Any]:
        """The rest of them, then with `slopes` its derivatives. Values run upwards within each key."""
        raise NotImplementedError


class LogFormula(Masses):
    def __init__(self, log: sp.Expr, symbols: Sequence[sp.Symbol], keys: Sequence[sp.Symbol]) -> None:
        steady, moving = log.as_independent(*symbols, as_Add=True)
        self.varying = [i for i, symbol in enumerate(symbols) if moving.has(symbol)]
        self._constant = fast([*keys, VALUE], [steady])
        self._logs = fast([*symbols, *keys, VALUE], [moving])
        self._both = fast([*symbols, *keys, VALUE], [moving, *(moving.diff(symbols[i]) for i in self.varying)])

    def constant(self, keys: Sequence[Floats], values: Floats) -> Any:
        return self._constant(*keys, values)[0]

    def logs(self, point: Any, keys: Sequence[Floats], values: Floats, slopes: bool) -> Sequence[Any]:
        return (self._both if slopes else self._logs)(*point, *keys, values)


class _InBalls(Masses):
    """For a law with no plain logarithm, or with a pgf only. Ball arithmetic keeps the far tail's digits."""

    def __init__(self, draw: Draw, symbols: Sequence[sp.Symbol], keys: Sequence[sp.Symbol]) -> None:
        assert draw.law is not None
        self.name, self.by_series = draw.law.name, draw.law.pmf is None
        formula = draw.law.bind(draw.law.pgf if self.by_series else draw.law.pmf, draw.arguments)
        self.varying = [i for i, symbol in enumerate(symbols) if formula.has(symbol)]
        inputs = [*symbols, *keys, ARGUMENT if self.by_series else VALUE]
        outputs = [formula, *(formula.diff(symbols[i]) for i in self.varying)]
        self._programs = [Program(inputs, [output]).on(BALLS) for output in outputs]

    def logs(self, point: Any, keys: Sequence[Floats], values: Floats, slopes: bool) -> Sequence[Any]:
        programs = self._programs if slopes else self._programs[:1]
        inputs = np.column_stack(np.broadcast_arrays(*point, *keys, values)[:-1] or [np.zeros((len(values), 0))])
        breaks = [0, *np.flatnonzero((np.diff(inputs, axis=0) != 0).any(axis=1)) + 1, len(values)]
        result = np.empty((len(programs), len(values)))
        for first, last in pairwise(breaks) if len(values) else ():
            wanted = values[first:last].astype(int).tolist()
            masses, *derivatives = (self._row(program, inputs[first], wanted) for program in programs)
            if any(mass < 0 or not mass.is_finite() for mass in masses):
                raise ParameterError(f"the formula of {self.name} gives no probability at these parameters")
            with precision(64):
                result[0, first:last] = [float(mass.log()) if mass > 0 else -np.inf for mass in masses]
                for i, row in enumerate(derivatives, 1):
                    result[i, first:last] = [float(d / mass) if mass > 0 else 0.0 for d, mass in zip(row, masses)]
        return list(result)

    def _row(self, program: Any, inputs: Floats, wanted: list[int]) -> list[arb]:
        def row(*point: arb) -> tuple[arb, ...]:
            if not self.by_series:
                return tuple(program(*point, arb(k))[0] for k in wanted)
            series = series_of(lambda z: program(*point, z)[0], max(wanted) + 1)
            return tuple(series[k] for k in wanted)

        return evaluate(row, [exact(x) for x in inputs], 53)


def masses_of(draw: Draw, symbols: Sequence[sp.Symbol], keys: Sequence[sp.Symbol]) -> Masses:
    assert draw.law is not None
    log = None if draw.law.pmf is None else logarithm(draw.law.pmf)
    return (
        _InBalls(draw, symbols, keys) if log is None else LogFormula(draw.law.bind(log, draw.arguments), symbols, keys)
    )
