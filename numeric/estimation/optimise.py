"""Minimisation on a box, by projected quasi-Newton steps from a measured Hessian.

SciPy's L-BFGS-B opens with a step across the whole box, where a stationary law can cost minutes, and takes several
times the evaluations on these small, badly scaled problems.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from numeric.floats import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
SAME = 0.01  # values closer than this count as one minimum
_MOST_STEPS = 400
_LONGEST_STEP = 1.0


@dataclass
class Minimum:
    u: Floats
    value: float
    hessian: Floats
    converged: bool


def hessian(objective: Objective, u: Floats, low: Floats, high: Floats, gradient: Floats | None = None) -> Floats:
    """By differences of the gradient: one-sided if the gradient at `u` is given, else central."""
    columns = np.empty((len(u), len(u)))
    for i, (below, above) in enumerate(zip((u - low).tolist(), (high - u).tolist())):
        move = np.zeros(len(u))
        if gradient is None:
            move[i] = step = min(2e-5, max(min(below, above), 1e-12) / 20)
            columns[i] = (objective(u + move)[1] - objective(u - move)[1]) / (2 * step)
        else:
            move[i] = step = 1e-6 if above > below else -1e-6
            columns[i] = (objective(u + move)[1] - gradient) / step
    return (columns + columns.T) / 2


def _positive(matrix: Floats) -> Floats:
    if _is_positive(matrix):
        return matrix
    if not np.isfinite(matrix).all():
        return np.eye(len(matrix))
    scale = np.sqrt(np.abs(np.diag(matrix)) + 1e-3)
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return (vectors * np.maximum(np.abs(values), 1e-6)) @ vectors.T * np.outer(scale, scale)


@njit(cache=True, error_model="numpy")
def _solved(matrix: Floats, right: Floats, free: NDArray[np.bool_]) -> Floats:
    """The solution in the free coordinates, and 0 in the others; nan unless their block is positive definite."""
    work, x = matrix.copy(), np.zeros(len(right))
    for i in range(len(x)):
        x[i] = right[i] if free[i] else 0.0
    for i in range(len(x)):
        for j in range(len(x) if free[i] else 0):
            if j != i and free[j]:
                share = work[j, i] / work[i, i]
                x[j] -= share * x[i]
                for k in range(i, len(x)):
                    work[j, k] -= share * work[i, k]
    for i in range(len(x)):
        if free[i]:
            x[i] = x[i] / work[i, i] if 0 < work[i, i] < np.inf else np.nan
    return x


@njit(cache=True)
def _is_positive(matrix: Floats) -> bool:
    return bool(np.isfinite(_solved(matrix, matrix[0], np.ones(len(matrix), np.bool_)).sum()))


@njit(cache=True)
def _direction(matrix: Floats, gradient: Floats, u: Floats, low: Floats, high: Floats) -> tuple[Floats, float, float]:
    """Newton's step in the coordinates that no bound blocks, the gain that its slope promises, and its length."""
    direction, free = -gradient, np.ones(len(u), np.bool_)
    for turn in range(len(u) + 2):
        is_blocked = False
        for i in range(len(u)):
            if (u[i] <= low[i] + 1e-11 and direction[i] <= 0) or (u[i] >= high[i] - 1e-11 and direction[i] >= 0):
                is_blocked, free[i] = is_blocked or free[i], False
        if turn and not is_blocked:
            break
        direction = _solved(matrix, -gradient, free)
    gain = length = 0.0
    for i in range(len(u)):
        gain, length = gain - gradient[i] * direction[i], max(length, abs(direction[i]))
    return direction, gain, length


@njit(cache=True)
def _moved(
    u: Floats, direction: Floats, share: float, gradient: Floats, low: Floats, high: Floats
) -> tuple[Floats, float]:
    """The point so far along, kept in the box, and the change that the gradient predicts."""
    trial, change = u.copy(), 0.0
    for i in range(len(u)):
        trial[i] = min(max(u[i] + share * direction[i], low[i]), high[i])
        change += gradient[i] * (trial[i] - u[i])
    return trial, change


@njit(cache=True, error_model="numpy")
def _updated(matrix: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update, with Powell's damping to keep the matrix positive."""
    result, expected, curvature, seen = matrix.copy(), np.zeros(len(step)), 0.0, 0.0
    for i in range(len(step)):
        for j in range(len(step)):
            expected[i] += matrix[i, j] * step[j]
        curvature, seen = curvature + step[i] * expected[i], seen + step[i] * change[i]
    share = 0.8 * curvature / (curvature - seen) if seen < 0.2 * curvature else 1.0
    change, seen = share * change + (1 - share) * expected, max(seen, 0.2 * curvature)
    for i in range(len(step) if curvature > 0 else 0):
        for j in range(len(step)):
            result[i, j] += change[i] * change[j] / seen - expected[i] * expected[j] / curvature
    return result


def minimise(
    objective: Objective, u: Floats, low: Floats, high: Floats, tolerance: float = 1e-11, start: Floats | None = None,
    known: Sequence[float] = (),
) -> Minimum:  # fmt: skip
    """Stops once the predicted gain is below `tolerance`; after a long way, only if a fresh Hessian agrees.

    It gives up, unconverged, when it is about to find one of the `known` minimum values again.
    """
    value, gradient = objective(u)
    if not value < np.inf:
        return Minimum(u, np.inf, np.eye(len(u)), False)
    matrix = _positive(hessian(objective, u, low, high, gradient)) if start is None else start
    age, measured_at = int(start is not None), value
    for _ in range(_MOST_STEPS):
        direction, gain, longest = _direction(matrix, gradient, u, low, high)
        found = None
        if gain < SAME and any(abs(value - gain / 2 - other) < SAME / 3 for other in known):
            break
        if gain > tolerance:
            length = min(1.0, _LONGEST_STEP / longest)
            for _ in range(30):
                trial, slope = _moved(u, direction, length, gradient, low, high)
                new_value, new_gradient = objective(trial)
                # Near the end the gain is below the value's rounding, and the gradient alone guides.
                if new_value <= value + 1e-4 * min(slope, 0.0) + 4e-15 * abs(value) * (gain < 1e-6):
                    found = trial
                    break
                length *= 0.3
                if length * gain < 1e-14 * abs(value):
                    break
        if found is None or (value - new_value < 1e-3 * tolerance and age > 8):
            if age <= 6 * (found is None and gain <= tolerance) or measured_at - value < max(tolerance, 1e-9):
                return Minimum(u, value, matrix, gain < 1e-3)
            matrix, age, measured_at = _positive(hessian(objective, u, low, high, gradient)), 0, value
            continue
        matrix = _positive(_updated(matrix, found - u, new_gradient - gradient))
        u, value, gradient, age = found, new_value, new_gradient, age + 1
    return Minimum(u, value, matrix, False)
