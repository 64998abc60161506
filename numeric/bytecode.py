"""Formulas as instructions for one compiled loop. On a small table, NumPy's cost per call would dwarf the work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy as sp
from numba import njit

from derivations.evaluation.program import Program
from numeric.floats import FLOATS, Floats, Integers, fast

Tabulated = Callable[[Floats, Floats], Floats]
NO_COLUMNS = np.zeros((0, 1))
_NUMBER, _ADD, _TIMES, _INVERSE, _COUNT_TIMES, _POWER, _EXP, _LOG, _EQUAL, _LEAST, _GREATEST = range(11)
_BLOCK = 256


@njit(cache=True, inline="always")
def _rare(operation: int, x: float, y: float) -> float:
    if operation == _POWER:
        return x**y
    if operation == _EXP:
        return np.exp(x)
    if operation == _EQUAL:
        return 1.0 if x == y else 0.0
    return np.minimum(x, y) if operation == _LEAST else np.maximum(x, y)


@njit(cache=True, error_model="numpy")
def _run(code: Integers, numbers: Floats, results: Integers, scalars: Floats, columns: Floats) -> Floats:
    """Registers hold the inputs and then each instruction's result. What no column affects is computed once."""
    inputs, length = len(scalars) + len(columns), columns.shape[1]
    table, registers = np.empty((len(results), length)), np.empty((inputs + len(code), min(length, _BLOCK)))
    varies = np.zeros(len(registers), np.bool_)
    varies[len(scalars) : inputs] = True
    for first in range(0, length, _BLOCK):
        width = min(_BLOCK, length - first)
        for i in range(inputs):
            for k in range(width):
                registers[i, k] = columns[i - len(scalars), first + k] if varies[i] else scalars[i]
        for i in range(len(code)):
            operation, r, x, y = code[i, 0], np.uint64(inputs + i), np.uint64(code[i, 1]), np.uint64(code[i, 2])
            varies[r] = operation != _NUMBER and (varies[x] or varies[y])
            size = width if varies[r] else 1
            if operation == _ADD:
                for k in range(size):
                    registers[r, k] = registers[x, k] + registers[y, k]
            elif operation == _TIMES:
                for k in range(size):
                    registers[r, k] = registers[x, k] * registers[y, k]
            elif operation == _COUNT_TIMES:
                for k in range(size):
                    registers[r, k] = registers[x, k] * registers[y, k] if registers[x, k] != 0 else 0.0
            elif operation == _INVERSE:
                for k in range(size):
                    registers[r, k] = 1 / registers[x, k]
            elif operation == _LOG:
                for k in range(size):
                    is_repeat = k > 0 and registers[x, k] == registers[x, k - 1]
                    registers[r, k] = registers[r, k - 1] if is_repeat else np.log(registers[x, k])
            elif operation == _NUMBER:
                registers[r, 0] = numbers[x]
            else:
                for k in range(size):
                    registers[r, k] = _rare(operation, registers[x, k], registers[y, k])
            for k in range(size, width):
                registers[r, k] = registers[r, 0]
        for i in range(len(results)):
            for k in range(width):
                table[i, first + k] = registers[results[i], k]
    return table


class _Register:
    """Arithmetic on it writes instructions."""

    def __init__(self, code: list[tuple[int, int, int]], inputs: int, index: int) -> None:
        self.code, self.inputs, self.index = code, inputs, index

    def then(self, operation: int, other: _Register | None = None) -> _Register:
        self.code.append((operation, self.index, (other or self).index))
        return _Register(self.code, self.inputs, self.inputs + len(self.code) - 1)

    def __add__(self, other: _Register) -> _Register:
        return self.then(_ADD, other)

    def __mul__(self, other: _Register) -> _Register:
        return self.then(_TIMES, other)

    def __rtruediv__(self, one: int) -> _Register:
        return self.then(_INVERSE)

    def __pow__(self, power: int) -> _Register:
        if power < 2:
            return self if power == 1 else 1 / self**-power
        square = (self * self) ** (power // 2)
        return square * self if power % 2 else square


_WRITERS: dict[str, Any] = {
    "lift": lambda x: x,
    "exp": lambda x: x.then(_EXP),
    "log": lambda x: x.then(_LOG),
    "power": lambda x, y: x.then(_POWER, y),
    "equal": lambda x, y: x.then(_EQUAL, y),
    "minimum": lambda *values: reduce(lambda x, y: x.then(_LEAST, y), values),
    "maximum": lambda *values: reduce(lambda x, y: x.then(_GREATEST, y), values),
    "times_log": lambda count, x: count.then(_COUNT_TIMES, x.then(_LOG)),
    "share": lambda count, x: count.then(_COUNT_TIMES, 1 / x),
}


def tabulated(inputs: Sequence[sp.Symbol], outputs: Sequence[sp.Expr]) -> Tabulated:
    """As `fast`, with a row for each output. It takes the first inputs as a vector, and the others as rows."""
    program = Program(inputs, outputs)
    if not program.calls <= _WRITERS.keys():
        return partial(_in_numpy, fast(inputs, outputs))
    code: list[tuple[int, int, int]] = []
    numbers: list[float] = []

    def register(index: int) -> _Register:
        return _Register(code, len(inputs), index)

    def number(value: float) -> _Register:
        numbers.append(value)
        return register(len(numbers) - 1).then(_NUMBER)

    writers = _WRITERS | {"number": lambda p, q: number(FLOATS["number"](p, q)), "nan": number(np.nan)}
    results = [result.index for result in program.on(writers)(*map(register, range(len(inputs))))]
    return partial(_run, np.array(code, np.int64), np.array(numbers), np.array(results, np.int64))


def _in_numpy(function: Callable[..., tuple[Any, ...]], scalars: Floats, columns: Floats) -> Floats:
    with np.errstate(all="ignore"):
        values = function(*scalars, *columns)
    table = np.empty((len(values), columns.shape[1]))
    for row, value in zip(table, values):
        row[:] = value
    return table
