"""The compiled loop that runs a simulation tape. It knows laws, but no model.

A row of the program is a draw's kind, then where the terms of its key and of three arguments begin and end, each a
numerator followed by a denominator. Values live in a ring, `width` to a time step.
"""

import numpy as np
from numba import njit

from numeric.floats import Floats, Integers

FORMULA, BINOMIAL, POISSON, NEGATIVE_BINOMIAL, BETA, GAMMA, BETA_BINOMIAL, TABLE, SUM = range(9)
DONE, OVERFLOW, TABLE_TOO_SHORT = range(3)
LARGEST = 1e15


@njit(cache=True)
def alias_tables(layout: Integers, masses: Floats) -> tuple[Floats, Integers]:
    """Walker's tables, by Vose's method: one uniform number then gives a draw, with no search."""
    keep, alias = np.ones(len(masses)), np.zeros(len(masses), np.int64)
    for draw in range(len(layout)):
        width = layout[draw, 2]
        for first in range(layout[draw, 0], layout[draw, 0] + layout[draw, 1] * width, width):
            scaled = masses[first : first + width] * (width / masses[first : first + width].sum())
            alias[first : first + width] = np.argmax(scaled)
            small, large = list(np.flatnonzero(scaled < 1)), list(np.flatnonzero(scaled >= 1))
            while small and large:
                poor, rich = small.pop(), large[-1]
                keep[first + poor], alias[first + poor] = scaled[poor], rich
                scaled[rich] -= 1 - scaled[poor]
                if scaled[rich] < 1:
                    small.append(large.pop())
            for poor in small:
                keep[first + poor] = scaled[poor]
    return keep, alias


@njit(cache=True, inline="always")
def _drawn(first: int, width: int, keep: Floats, alias: Integers, generator: np.random.Generator) -> int:
    spot = generator.random() * width
    cell = int(spot)
    other = alias[np.uint64(first + cell)]
    return cell if spot - cell < keep[np.uint64(first + cell)] else other


@njit(cache=True)
def walk(
    keep: Floats,
    alias: Integers,
    following: Integers,
    shown: Integers,
    result: Integers,
    generator: np.random.Generator,
) -> None:
    """Paths of a chain that has a table row for each state, and a last one for the first step."""
    for path in range(len(result)):
        first = len(keep) - len(shown)
        for t in range(result.shape[1]):
            outcome = np.uint64(_drawn(first, len(shown), keep, alias, generator))
            result[path, t], first = shown[outcome], following[outcome] * len(shown)


@njit(cache=True, inline="always")
def _polynomial(first: int, last: int, coefficients: Floats, factors: Integers, ring: Floats, now: int) -> float:
    total = 0.0
    for term in range(first, last):
        i = np.uint64(term)
        value = coefficients[i]
        for k in range(factors[i, 0]):
            value *= ring[np.uint64((now + factors[i, np.uint64(k + 1)]) & (len(ring) - 1))]
        total += value
    return total


@njit(cache=True, error_model="numpy")
def _sample(kind: int, a: float, b: float, c: float, generator: np.random.Generator) -> float:
    if kind in (BINOMIAL, BETA_BINOMIAL):
        if a < 0.5:
            return 0.0
        chance = generator.beta(b, c) if kind == BETA_BINOMIAL else min(max(b, 0.0), 1.0)
        return float(generator.binomial(np.int64(a + 0.5), chance))
    if kind == BETA:
        return generator.beta(a, b)
    if kind == GAMMA:
        return generator.gamma(a, b)
    if kind == NEGATIVE_BINOMIAL and a > 0:
        a = generator.gamma(a, (1 - b) / b) if b < 1 else 0.0
    return 0.0 if a <= 0 else float(generator.poisson(a)) if a < LARGEST else np.inf


@njit(cache=True, error_model="numpy")
def run(
    program: Integers, coefficients: Floats, factors: Integers, layout: Integers, keep: Floats, alias: Integers,
    width: int, size: int, observed: int, burn_in: int, result: Integers, generator: np.random.Generator,
) -> int:  # fmt: skip
    ring, arguments = np.zeros(size), np.zeros(3)
    for path in range(len(result)):
        ring[:] = 0.0
        now = 0
        for t in range(-burn_in, result.shape[1]):
            for draw in range(len(program)):
                d = np.uint64(draw)
                kind, rows = program[d, 0], layout[d, 1]
                key = np.int64(_polynomial(program[d, 1], program[d, 2], coefficients, factors, ring, now) + 0.5)
                value = 0.0
                if key < rows or kind == SUM:
                    while True:  # a sum of more copies than the table holds is drawn in parts
                        row = max(min(key, rows - 1), 0)
                        value += _drawn(layout[d, 0] + row * layout[d, 2], layout[d, 2], keep, alias, generator)
                        key -= row
                        if key <= 0:
                            break
                elif kind == TABLE:
                    return TABLE_TOO_SHORT
                else:
                    for i in range(1 if kind == FORMULA else 3):
                        first, middle, last = program[d, 3 + 2 * i], program[d, 4 + 2 * i], program[d, 5 + 2 * i]
                        value = _polynomial(first, middle, coefficients, factors, ring, now)
                        if last > middle:
                            value /= _polynomial(middle, last, coefficients, factors, ring, now)
                        arguments[i] = value
                    if kind != FORMULA:
                        if arguments[0] > LARGEST:
                            return OVERFLOW
                        value = _sample(kind, arguments[0], arguments[1], arguments[2], generator)
                    if not abs(value) < LARGEST:
                        return OVERFLOW
                ring[np.uint64(now + draw)] = value
            if t >= 0:
                result[path, t] = np.int64(ring[np.uint64(now + observed)] + 0.5)
            now = (now + width) & (size - 1)
    return DONE
