"""Laws from generating functions by Fourier inversion, which copes with counts far too large for a chain."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from derivations.engine.pgf import generating
from derivations.errors import LimitError, NoClosedFormError
from derivations.language.variables import variable
from derivations.markov.logarithms import logarithm
from derivations.model import Model, per_model
from numeric.floats import Floats, fast
from numeric.moments import mean_and_variance

_MOST_STEPS = 50_000
_MOST_POINTS = 2**22


class Transform:
    """For a model in which G(z) = g(z)·G(f(z)) and the state is X[t], X[t-1], …."""

    def __init__(self, model: Model, bases: list[sp.Symbol], log_factor: sp.Expr, images: list[sp.Expr]) -> None:
        self.model, self.order = model, len(bases)
        self._step = fast([*model.symbols, *bases], [log_factor, *images])

    def _back(self, theta: Any, points: list[Any]) -> tuple[Any, list[Any]]:
        log_factor, *images = self._step(*theta, *points)
        return log_factor, images

    def log_pgf(self, theta: Any, points: list[Any], mean: Any) -> Any:
        """Of the stationary state. Once the points are near 1, the mean gives the rest of the product."""
        total: Any = 0.0
        scale = 1 + np.max(mean)
        for step in range(_MOST_STEPS):
            log_factor, points = self._back(theta, points)
            total = total + log_factor
            if step % 8 == 0 and not max(np.abs(z - 1).max() for z in points) * scale > 1e-7:
                return total + mean * sum(z - 1 for z in points)
        raise LimitError("the model is too close to non-stationarity for its stationary law to be found")

    def log_mass(self, thetas: Floats, state: Floats) -> Floats:
        """log P(state) at each column of `thetas`, on a circle through the first one's saddlepoint."""
        means = np.array([mean_and_variance(self.model, variable(self.model.observed))(theta)[0] for theta in thetas.T])
        with np.errstate(all="ignore"):
            axis = np.exp(-np.geomspace(1e-6, 25, 240 // self.order**2))
            trial = [z.ravel() for z in np.meshgrid(*[axis] * self.order)]
            bound = self.log_pgf(thetas[:, 0], trial, means[0]) - sum(
                (x + 0.5) * np.log(z) for x, z in zip(state, trial)
            )
            radii = [z[np.nanargmin(bound)] for z in trial]
            size, previous = 2 ** int(np.log2(state.max() + 16) + 1), np.inf
            while size**self.order * len(means) <= _MOST_POINTS:
                angles = [a.ravel() for a in np.meshgrid(*[2j * np.pi * np.arange(size) / size] * self.order)]
                points = [radius * np.exp(angle) for radius, angle in zip(radii, angles)]
                logs = self.log_pgf(thetas[:, :, None], points, means[:, None])
                top = logs[:, :1].real
                share = np.exp(logs - top - sum(x * angle for x, angle in zip(state, angles))).mean(axis=1).real
                if share[0] < 1e-9:
                    break
                if abs(share[0] - previous) < 1e-6 * share[0]:  # the aliasing error is then about its square
                    return top[:, 0] + np.log(share) - state @ np.log(radii)
                size, previous = 2 * size, share[0]
        raise LimitError("the first counts are too large and too improbable for the stationary start; use method 'cml'")

    def law(self, theta: Floats, state: Floats | None = None, steps: int = 0) -> Floats:
        """The law of X some steps after the state, or its stationary law, to an absolute error of about 1e-15."""
        mean = mean_and_variance(self.model, variable(self.model.observed))(theta)[0]
        size = 2 ** int(np.log2(2 * max(mean, 0 if state is None else state.max()) + 32) + 1)
        while size <= _MOST_POINTS:
            points: list[Any] = [np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size)]
            points += [np.ones(1)] * (self.order - 1)
            with np.errstate(all="ignore"):
                logs = self.log_pgf(theta, points, mean) if state is None else 0.0
                for _ in range(steps):
                    log_factor, points = self._back(theta, points)
                    logs = logs + log_factor
                values = np.exp(logs) * np.prod(
                    np.broadcast_arrays(*map(np.power, points, [] if state is None else state), 1.0), axis=0
                )
            masses = np.fft.irfft(values, size)
            if abs(masses[size // 2 :].sum()) < 1e-13 * (1 + mean**0.5):
                return np.maximum(masses[: size // 2], 0.0)
            size *= 2
        raise LimitError(f"the law spreads over more than {_MOST_POINTS // 2:,} values")


@per_model
def transform_of(model: Model) -> Transform | None:
    try:
        branching = generating(model, frozenset([model.observed])).branching
    except NoClosedFormError:
        return None
    if branching is None or not branching.meanings:
        return None
    lags = [variable(model.observed, -lag) for lag in range(len(branching.meanings))]
    if set(branching.meanings) != set(lags):
        return None
    order = [branching.meanings.index(lag) for lag in lags]
    log_factor = logarithm(branching.factor)
    images = [branching.images[i].expr() for i in order]
    if branching.factor.has(sp.Lambda) or any(image.has(sp.Lambda) for image in images):
        return None
    bases = [branching.bases[i] for i in order]
    return Transform(model, bases, sp.log(branching.factor) if log_factor is None else log_factor, images)
