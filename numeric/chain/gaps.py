"""A real-valued state across missing values, after which the past no longer determines it.

Its law is kept as weighted atoms. Each gap multiplies them by the values that may be missing, and a Gauss rule, which
keeps twice as many moments as it has nodes, thins them out again.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from derivations.errors import UnsupportedError
from derivations.model import Model
from numeric.chain.determined import determined_of
from numeric.chain.filter import Pass
from numeric.chain.layout import TooManyStatesError, Truncation, compiled_plan
from numeric.floats import Floats, Integers

_MOST_CELLS = 2 * 10**7
_NEGLIGIBLE = -50.0  # logarithm of an atom's share


def gauss_rule(atoms: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]:
    """By Lanczos's method. The weights add up to 1."""
    if len(atoms) <= size:
        return atoms, weights
    basis = np.zeros((size, len(atoms)))
    basis[0] = np.sqrt(weights)
    for k in range(1, size):
        vector = atoms * basis[k - 1]
        for _ in range(2):  # once leaves it short of orthogonal
            vector -= (basis[:k] @ vector) @ basis[:k]
        if (norm := math.sqrt(vector @ vector)) <= 1e-9 * abs(atoms @ weights):
            basis = basis[:k]
            break
        basis[k] = vector / norm
    nodes, vectors = np.linalg.eigh((basis * atoms) @ basis.T)
    return nodes, vectors[0] ** 2


class GapFilter:
    first = 0

    def __init__(self, model: Model, counts: Integers, cut: Truncation) -> None:
        determined, compiled = determined_of(model), compiled_plan(model, True)
        assert determined is not None
        stage = compiled.stages[0]
        is_one_draw = len(compiled.stages) == 1 and stage.stage.draw.targets == (model.observed,)
        if not determined.is_first_order or not is_one_draw or stage.key_count or stage.stage.draw.upper is not None:
            raise UnsupportedError(
                "missing values are summed out of a real-valued state only if it looks back one step and the "
                "observation is one unbounded draw, as in INGARCH(1, 1); fit a stretch without gaps"
            )
        self.determined, self.masses, self.counts, self.cap = determined, stage.masses, counts, cut.cap
        self.size = int(4 * math.log2(cut.cap)) - 6  # so that widening the truncation tests the rule as well

    def _logs(self, theta: Floats, states: Floats, values: Floats) -> Floats:
        """Of each value, in a column, given each state."""
        if states.size * len(values) > _MOST_CELLS * states.shape[1]:
            raise TooManyStatesError
        given, wanted = np.broadcast_arrays(states, values)
        moving = self.masses.logs(theta, np.array([given.ravel(), wanted.ravel()]), False)[0]
        return np.fmax(moving.reshape(given.shape) + self.masses.constant([], values), -np.inf)

    def _stretches(self, theta: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For the times up to each gap, and to one past the end: each atom's state and its log weight jointly with the
        values before that time, in columns."""
        values, start = np.arange(self.cap + 1.0), 0
        shifts, factors = self.determined.update(theta, values)
        atoms, logs = np.array([self.determined.first(theta)]), np.zeros(1)
        for end in (*np.flatnonzero(self.counts < 0), len(self.counts)):
            seen = self.counts[start:end]
            lines = [(0.0, 1.0)]
            for shift, factor in zip(shifts[seen].tolist(), factors[seen].tolist()):
                lines.append((shift + factor * lines[-1][0], factor * lines[-1][1]))
            if len(atoms) * len(lines) > _MOST_CELLS:
                raise TooManyStatesError
            intercepts, slopes = np.array(lines).T
            states = intercepts + atoms[:, None] * slopes
            joint = np.column_stack(
                [logs, self._logs(theta, states[:, :-1], seen.astype(float)) if len(seen) else states[:, :0]]
            )
            joint = joint.cumsum(axis=1)
            yield states, joint
            total = np.logaddexp.reduce(joint[:, -1])
            if end == len(self.counts) or not total > -np.inf:
                return
            # Only now, when the values after the last gap have said which atoms matter.
            nodes, weights = self._thinned(states[:, -1], joint[:, -1])
            logs = (total + np.log(weights)[:, None] + self._logs(theta, nodes[:, None], values)).ravel()
            atoms, logs, start = (
                (shifts + factors * nodes[:, None]).ravel()[logs > -np.inf],
                logs[logs > -np.inf],
                end + 1,
            )

    def _thinned(self, atoms: Floats, logs: Floats) -> tuple[Floats, Floats]:
        shares = logs - np.logaddexp.reduce(logs)
        return gauss_rule(atoms[shares > _NEGLIGIBLE], np.exp(shares[shares > _NEGLIGIBLE]), self.size)

    def _value(self, theta: Floats) -> float:
        value = -math.inf
        for _, joint in self._stretches(theta):
            value = float(np.logaddexp.reduce(joint[:, -1]))
        return value

    def run(self, theta: Floats, start: Floats, slopes: bool = False) -> Pass:
        """The gradient is by central differences, since the nodes move with the parameters."""
        sizes = 1e-5 * np.maximum(np.minimum(np.abs(theta), np.abs(1 - theta)), 1e-3)
        rises = [self._value(theta + step) - self._value(theta - step) for step in np.diag(sizes) if slopes]
        return Pass(self._value(theta), np.array(rises) / (2 * sizes) if slopes else None, np.ones(1), None)

    def atoms(self, theta: Floats) -> tuple[Integers, Floats, Floats]:
        """The state's law at each time, given the values before it: which time, state and probability."""
        with np.errstate(all="ignore"):
            laws = [self._thinned(*pair) for found in self._stretches(theta) for pair in zip(found[0].T, found[1].T)]
        nodes, weights = zip(*laws[: len(self.counts)])
        return np.repeat(np.arange(len(nodes)), [*map(len, nodes)]), np.concatenate(nodes), np.concatenate(weights)
