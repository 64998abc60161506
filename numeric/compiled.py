"""Formulas as broadcasting functions that are right to the last digits, or nan."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from derivations.errors import ParameterError
from derivations.evaluation.balls import exact
from derivations.formula import Evaluation, Formula
from numeric.floats import TRACKED, Floats, Tracked

_TOLERANCE = 1e-13  # a point whose relative error may be larger is redone in ball arithmetic
_FEW = 4  # points, up to which ball arithmetic is faster than NumPy


class Compiled:
    """Call it with a keyword for each symbol, or with one mapping. Arrays broadcast.

    It gives nan outside the model's region and wherever the quantity does not exist.
    """

    def __init__(self, formula: Formula) -> None:
        self.formula = formula
        self.symbols = tuple(symbol.name for symbol in formula.symbols)
        self._evaluations: dict[tuple[str, ...], Evaluation] = {}
        self._evaluation(tuple(sorted({*self.symbols, *formula.model.parameters})))

    def __repr__(self) -> str:
        return f"<compiled {self.formula.query} of {', '.join(self.symbols) or 'nothing'}>"

    def _evaluation(self, names: tuple[str, ...]) -> Evaluation:
        if names not in self._evaluations:
            self._evaluations[names] = Evaluation(self.formula, self.formula.arguments(names))
        return self._evaluations[names]

    def __call__(self, values: Mapping[Any, Any] | None = None, /, *surplus: Any, **named: Any) -> Any:
        if surplus or not (values is None or hasattr(values, "items")):
            raise ParameterError(f"pass the values by name: {', '.join(f'{name}=...' for name in self.symbols)}")
        given = {str(name): value for name, value in ({} if values is None else values).items()} | named
        names = tuple(sorted(given))
        evaluation = self._evaluation(names)
        try:
            arrays = np.broadcast_arrays(*(_real(given[name]) for name in names), 0.0)[:-1]
        except (TypeError, ValueError, OverflowError) as error:
            raise ParameterError(f"the values must be real numbers, or arrays that broadcast: {error}") from None
        shape = arrays[0].shape if arrays else ()
        columns = [array.ravel() for array in arrays]
        result = np.full(int(np.prod(shape)), np.nan)
        doubtful = np.logical_and.reduce([np.isfinite(column) for column in columns] + [np.ones(result.size, bool)])
        if result.size > _FEW and evaluation.value.calls | evaluation.margins.calls <= TRACKED.keys():
            unsettled = _in_floats(evaluation, columns, result)
            result[~doubtful] = np.nan
            doubtful &= unsettled
        for i in np.flatnonzero(doubtful):
            result[i] = float(evaluation.at([exact(column[i]) for column in columns]))
        return result.reshape(shape)[()]


def _real(value: Any) -> Floats:
    if value is None or np.iscomplexobj(value) or np.asarray(value).dtype.kind in "US":
        raise TypeError(f"got {value!r}")
    return np.asarray(value, dtype=float)


def _in_floats(evaluation: Evaluation, columns: list[Floats], result: Floats) -> Any:
    """Fill in the points that floats settle, and return which they do not."""
    with np.errstate(all="ignore"):
        inputs = [Tracked.given(column) for column in columns]
        inside, outside = np.ones(result.size, bool), np.zeros(result.size, bool)
        for column, is_whole in zip(columns, evaluation.is_whole):
            outside |= is_whole and column != np.rint(column)
        for margin, guard in zip(evaluation.margins.on(TRACKED)(*inputs), evaluation.guards):
            slack = margin.value - 2 * margin.error
            inside &= slack > 0 if guard.strict else slack >= 0
            outside |= margin.value + 2 * margin.error < 0
        (found,) = evaluation.value.on(TRACKED)(*inputs)
        settled = inside & ~outside & np.isfinite(found.value) & (found.error <= _TOLERANCE * np.abs(found.value))
    np.copyto(result, found.value, where=settled)
    return ~(settled | outside)


def lambdify(formula: Formula) -> Compiled:
    """Compile a formula from `derive` into a function of its symbols."""
    if not isinstance(formula, Formula):
        raise ParameterError(f"lambdify takes the result of derive(model, query); got {type(formula).__name__}")
    return Compiled(formula)
