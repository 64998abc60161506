"""A real-valued state that the observed past determines, as in INGARCH: it is computed, never truncated."""

from __future__ import annotations

import numpy as np
import sympy as sp
from numba import njit

from derivations.algebra.ratio import Ratio
from derivations.errors import UnsupportedError
from derivations.language.variables import offset_of, process_of, variable, variables_in
from derivations.markov.step import determined_recursions
from derivations.model import Model, per_model
from numeric.floats import Floats, Integers, fast
from numeric.moments import vector

_STEP = 1e-30


@njit(cache=True)
def _recur(paths: Floats, links: Integers, weights: Floats, lead: int) -> None:
    """paths[i, t] += weights[k, t]·paths[j, t - lag] for each link k = (i, j, lag)."""
    for t in range(lead, paths.shape[1]):
        for k in range(len(links)):
            paths[links[k, 0], t] += weights[k, t - lead] * paths[links[k, 1], t - links[k, 2]]


class Determined:
    """Before the series begins, every value is taken at its stationary mean."""

    def __init__(self, model: Model) -> None:
        draws, self.used = determined_recursions(model)
        self.names = [draw.targets[0] for draw in draws]
        self.past = [s for s in variables_in(*(d.arguments[0] for d in draws)) if process_of(s) == model.observed]
        self.lead = model.lag + 1
        outputs, weights, links = [], [], []
        for i, draw in enumerate(draws):
            own = [symbol for symbol in draw.inputs if symbol not in self.past]
            parts = Ratio.of(draw.arguments[0]).collect(own)
            if any(sum(powers) > 1 for powers in parts):
                raise UnsupportedError("a real-valued recursion must be linear in its own past", draw.place)
            outputs.append(sp.Add(*(c.expr() for powers, c in parts.items() if not any(powers))))
            for symbol, c in ((own[powers.index(1)], c) for powers, c in parts.items() if any(powers)):
                links.append((i, self.names.index(process_of(symbol)), -int(offset_of(symbol))))
                weights.append(c.expr())
        self.links = np.array(links, np.int64)
        self._terms = fast([*model.symbols, *self.past], outputs + weights)
        processes = [model.observed, *self.names]
        self._means = vector(model, lambda context: [context.moments.of(variable(p), {}) for p in processes])
        self.is_first_order = (
            links == [(0, 0, 1)]
            and self.past == [variable(model.observed, -1)]
            and self.used == [variable(self.names[0])]
        )

    def first(self, theta: Floats) -> float:
        """Of a first-order recursion, the value at the first time."""
        return float(self.paths(theta, np.zeros(1, np.int64))[0, -1])

    def update(self, theta: Floats, values: Floats) -> tuple[Floats, Floats]:
        """After each value, a first-order recursion goes from m to shift + factor·m."""
        shifts, factors = self._terms(*theta, values)
        return shifts + 0 * values, factors + 0 * values

    def paths(self, theta: Floats, counts: Integers) -> Floats:
        """A row for each recursion: `lead` values before the series, then one for each time."""
        length = len(counts)
        mean, *means = self._means(theta)
        padded = np.concatenate([np.full(self.lead, mean), counts])
        past = [padded[self.lead + int(offset_of(symbol)) :][:length] for symbol in self.past]
        terms = np.array(np.broadcast_arrays(*self._terms(*theta, *past), padded[:length])[:-1])
        paths = np.hstack([np.outer(means, np.ones(self.lead)), terms[: len(means)]])
        _recur(paths, self.links, terms[len(means) :], self.lead)
        return paths

    def _used(self, theta: Floats, counts: Integers) -> Floats:
        paths, length = self.paths(theta, counts), len(counts)
        return np.array(
            [paths[self.names.index(process_of(s)), self.lead + int(offset_of(s)) :][:length] for s in self.used]
        )

    def values(self, theta: Floats, counts: Integers, slopes: bool) -> tuple[Floats, list[Floats]]:
        """The state at each time, and with `slopes` its derivative in each parameter."""
        moved = theta + 1j * _STEP * np.eye(len(theta))[: slopes * len(theta)]
        return self._used(theta, counts), [self._used(point, counts).imag / _STEP for point in moved]


@per_model
def determined_of(model: Model) -> Determined | None:
    return Determined(model) if determined_recursions(model)[0] else None
