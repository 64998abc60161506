"""Minimisation on a box, by projected quasi-Newton steps from a measured Hessian.

SciPy's L-BFGS-B opens with a step across the whole box, where a stationary law can cost minutes, and takes several
times the evaluations on these small, badly scaled problems.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv

from numeric.floats import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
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
    if not np.isfinite(matrix).all():
        return np.eye(len(matrix))
    if dposv(matrix, matrix[0])[2] == 0:
        return matrix
    scale = np.sqrt(np.abs(np.diag(matrix)) + 1e-3)
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    return (vectors * np.maximum(np.abs(values), 1e-6)) @ vectors.T * np.outer(scale, scale)


def _direction(matrix: Floats, gradient: Floats, at_low: NDArray[np.bool_], at_high: NDArray[np.bool_]) -> Floats:
    if not (at_low.any() or at_high.any()):
        return dposv(matrix, -gradient)[1]
    free = ~((at_low & (gradient >= 0)) | (at_high & (gradient <= 0)))
    direction = np.zeros(len(gradient))
    while free.any():
        direction[free] = dposv(matrix[free][:, free], -gradient[free])[1]
        blocked = (at_low & (direction < 0)) | (at_high & (direction > 0))
        if not blocked.any():
            break
        free, direction[:] = free & ~blocked, 0.0
    return direction


def minimise(
    objective: Objective, u: Floats, low: Floats, high: Floats, tolerance: float = 1e-11, start: Floats | None = None
) -> Minimum:
    """Stops once the predicted gain is below `tolerance`; after a long way, only if a fresh Hessian agrees."""
    value, gradient = objective(u)
    if not value < np.inf:
        return Minimum(u, np.inf, np.eye(len(u)), False)
    matrix = _positive(hessian(objective, u, low, high, gradient)) if start is None else start
    age, measured_at = int(start is not None), value
    for _ in range(_MOST_STEPS):
        direction = _direction(matrix, gradient, u <= low + 1e-11, u >= high - 1e-11)
        gain = -float(gradient @ direction)
        found = None
        if gain > tolerance:
            length = min(1.0, _LONGEST_STEP / np.abs(direction).max())
            for _ in range(30):
                trial = np.minimum(np.maximum(u + length * direction, low), high)
                new_value, new_gradient = objective(trial)
                slope = float(gradient @ (trial - u))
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
        step, change = found - u, new_gradient - gradient
        expected = matrix @ step
        curvature, seen = float(step @ expected), float(step @ change)
        if seen < 0.2 * curvature:  # Powell's damping keeps the matrix positive
            share = 0.8 * curvature / (curvature - seen)
            change, seen = share * change + (1 - share) * expected, 0.2 * curvature
        if curvature > 0:
            matrix = _positive(matrix + change[:, None] * (change / seen) - expected[:, None] * (expected / curvature))
        u, value, gradient, age = found, new_value, new_gradient, age + 1
    return Minimum(u, value, matrix, False)
