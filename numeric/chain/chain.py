"""The truncated chain of carried values: its transition operator and stationary law."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from derivations import limits
from derivations.errors import LimitError, UnsupportedError
from derivations.language.variables import variable
from derivations.model import Model
from numeric.chain import kernels
from numeric.chain.grid import Grid
from numeric.chain.layout import Layer, TooManyStatesError, Truncation, compiled_plan, distinct
from numeric.floats import Floats, Integers
from numeric.moments import mean_and_variance
from numeric.region import region_of

Result = TypeVar("Result")
_DENSE = 300  # rows of the narrowest layer, up to which its matrix is formed
_TAIL = 1e-17
_KEPT_SHAPES = 12
TOLERANCE = 1e-9
_WORST_ACCEPTED = 1e-5  # change that will do when no wider chain fits; the caller gets it to report
_WORST_ASKED = 1e-3
_WIDE = 200


class Shape:
    """Which states there are and how they connect. It does not depend on the real-valued parameters."""

    def __init__(self, model: Model, theta: Floats, cut: Truncation, seeds: Integers | None = None) -> None:
        self.model, self.cut, self.compiled = model, cut, compiled_plan(model)
        width = len(self.compiled.plan.state)
        if (min(cut.cap, region_of(model).ceiling(theta)) + 1.0) ** min(self.compiled.plan.window, 40) > limits.STATES:
            raise TooManyStatesError  # at once, and not after the search for states below has found that many
        if seeds is None:
            seeds = np.zeros((1, width), np.int64)
            for _ in range(width + 1):  # a start at zero need not be a state of the stationary chain
                seeds = self._reached(seeds, theta)[1][:1, :-1]
        carried = seeds
        while True:
            self.layers, outputs = self._reached(carried, theta)
            grown, following = distinct(np.concatenate([carried, outputs[:, :-1]]))
            if len(grown) > limits.STATES:
                raise TooManyStatesError
            if len(grown) == len(carried):
                break
            carried = grown
        self.states = carried
        self.following = following[len(carried) :]  # the state that each final row leads to
        self.observed = outputs[:, -1]

    def lay_out(self, rows: Integers, tags: int, theta: Floats) -> list[Layer]:
        layers = []
        with np.errstate(all="ignore"):
            for stage, own_cap in zip(self.compiled.stages, self.cut.own):
                layers.append(Layer(stage, rows, tags, theta, self.cut, own_cap))
                rows = layers[-1].rows
        return layers

    def _reached(self, states: Integers, theta: Floats) -> tuple[list[Layer], Integers]:
        layers = self.lay_out(states, 0, theta)
        outputs = self.compiled.outputs(layers[-1].rows if layers else states, theta)
        if not len(outputs):
            raise UnsupportedError("the model cannot take a step from a past of zeros, which its chain starts from")
        most = max([self.cut.cap, *(len(grid.nodes) for grid in (self.cut.grids or {}).values())])
        return layers, np.clip(outputs, -most, most)


class Step:
    """Layers with their tables at one parameter value."""

    def __init__(self, layers: Sequence[Layer], theta: Floats, slopes: bool, covariates: Any = None) -> None:
        self.layers = layers
        with np.errstate(all="ignore"):
            self.tables = [layer.tables(theta, slopes, covariates) for layer in layers]
        self.beyond = [kernels.left_over(la.runs, la.is_cut, table) for la, table in zip(layers, self.tables)]

    def through(self, weights: Floats, first: int = 0, last: int | None = None, derive: bool = False) -> Floats:
        """Rows of weights through some layers. With `derive`, the rows after the first are its derivatives."""
        weights = np.ascontiguousarray(weights)
        for layer, tables, beyond in list(zip(self.layers, self.tables, self.beyond))[first:last]:
            result = np.zeros((len(weights), len(layer.rows)))
            kernels.push(layer.runs, tables[0], beyond[0], weights, result)
            for i in range(1, len(tables) if derive else 0):
                if tables[i].any():
                    kernels.push(layer.runs, tables[i], beyond[i], weights[:1], result[i : i + 1])
            weights = result
        return weights


def gather(weights: Floats, groups: Integers, size: int) -> Floats:
    """Each row of weights added up by group."""
    flat = (np.arange(len(weights))[:, None] * size + groups).ravel()
    return np.asarray(np.bincount(flat, weights.ravel(), len(weights) * size), float).reshape(len(weights), size)


class Chain:
    """Measures are rows of weights on the final rows of a step, each of which has an observation and a next state."""

    def __init__(self, shape: Shape, theta: Floats, slopes: bool = False) -> None:
        self.shape, self.theta, self.observed = shape, theta, shape.observed
        self.step = Step(shape.layers, theta, slopes)
        sizes = [len(shape.states), *(len(layer.rows) for layer in shape.layers)]
        # Linear systems are solved where the step is narrowest: for the bilinear model, at X[t] - e[t].
        self._waist, self._size = int(np.argmin(sizes)), min(sizes)

    def carried(self, measures: Floats) -> Floats:
        return gather(measures, self.shape.following, len(self.shape.states))

    def advance(self, measures: Floats, derive: bool = False) -> Floats:
        return self.step.through(self.carried(measures), derive=derive)

    def _to_waist(self, measures: Floats) -> Floats:
        return self.step.through(self.carried(measures), last=self._waist)

    def _round(self, weights: Floats) -> Floats:
        return self._to_waist(self.step.through(weights, first=self._waist))

    @cached_property
    def _inverse(self) -> Floats:
        identity = np.eye(self._size)
        size = 1 + 10**7 // len(self.observed)
        batches = (identity[first : first + size] for first in range(0, self._size, size))
        matrix = identity - np.concatenate([self._round(batch) for batch in batches]) + 1 / self._size
        try:
            inverse = np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            inverse = np.full_like(matrix, np.inf)
        if not np.abs(inverse).max() < 1e13:
            raise UnsupportedError("the chain has no unique stationary law at these parameters")
        return inverse

    def _solve(self, right: Floats) -> Floats:
        """y with y·(I - K + uniform) = right, at the waist."""
        if self._size <= _DENSE:
            return right @ self._inverse
        from scipy.sparse.linalg import LinearOperator, gmres  # small chains never need it

        def apply(y: Floats) -> Floats:
            return y - self._round(y[None])[0] + y.sum() / self._size

        operator = LinearOperator((self._size, self._size), apply, dtype=float)
        solutions = [gmres(operator, row, rtol=1e-13, atol=0.0, restart=150, maxiter=6)[0] for row in right]
        if any(np.linalg.norm(apply(y) - row) > 1e-10 * np.linalg.norm(row) for y, row in zip(solutions, right)):
            raise LimitError("the chain mixes too slowly for its stationary law to be found at these parameters")
        return np.array(solutions).reshape(right.shape)

    @cached_property
    def stationary(self) -> Floats:
        at_waist = self._solve(np.full((1, self._size), 1 / self._size))
        law = self.step.through(at_waist, first=self._waist)[0]
        return law if self.shape.cut.grids else np.maximum(law, 0.0)

    @property
    def moment_error(self) -> float:
        """How far the truncation has moved the observation's mean and variance from the derived ones."""
        model = self.shape.model
        mean, variance = mean_and_variance(model, variable(model.observed))(self.theta)
        if not 0 < variance < math.inf:
            return math.inf
        scores = (self.observed - mean) / math.sqrt(variance)
        return float(abs(self.stationary @ scores) + abs(self.stationary @ scores**2 - 1))

    def summed(self, measures: Floats) -> Floats:
        """Σ over n >= 0 of the measures after n steps; each must have total mass 0."""
        return measures + self.step.through(self._solve(self._to_waist(measures)), first=self._waist)

    @cached_property
    def with_slopes(self) -> Floats:
        """The stationary law, then its derivative in each parameter."""
        moved = self.advance(np.vstack([self.stationary, np.zeros((len(self.theta), len(self.observed)))]), derive=True)
        return np.vstack([self.stationary, self.summed(moved[1:])])

    def marginal(self, measures: Floats) -> Floats:
        return gather(measures, self.observed, int(self.observed.max()) + 1)


def _rounded_up(size: float) -> int:
    """To one of few sizes, so that shapes are reused."""
    power = 2 ** max(3, math.floor(math.log2(max(size, 1))) - 2)
    return math.ceil(size / power) * power


def truncations(model: Model, theta: Floats, least: int = 0, is_local: bool = False) -> Iterator[Truncation]:
    """Ever wider truncations that reach `least`, starting from one that the moments suggest.

    A few steps from a known state are local: they need no room for a stationary law that may lie far away.
    """
    compiled = compiled_plan(model)
    mean, variance = mean_and_variance(model, variable(model.observed))(theta)
    spread = math.sqrt(variance) if math.isfinite(variance) else 2 * mean + 2
    ceiling = region_of(model).ceiling(theta)
    usual = min(mean + 8 * spread + 8, least + 12 * math.sqrt(least) + 50 if is_local else math.inf)
    cap = _rounded_up(min(max(usual, 1.25 * least + 10), ceiling, limits.STATES))
    for level in range(64):
        if cap > limits.STATES:
            raise TooManyStatesError
        own = []
        for stage in compiled.stages:
            own.append(cap)
            if stage.is_innovation and len(compiled.plan.state) > 1:
                reach = np.flatnonzero(~(stage.masses.at(theta, [], np.arange(cap + 1.0)) < math.log(_TAIL)))
                own[-1] = min(cap, _rounded_up(max(reach[-1] if len(reach) else cap, least) + 1))
        grids = {name: _grid(model, name, theta, cap, level) for name in set(compiled.plan.grids.values())}
        yield Truncation(cap, tuple(own), grids or None)
        cap = _rounded_up(cap * (2 if len(compiled.plan.state) < 2 or cap > 100 else 1.5))


def _grid(model: Model, process: str, theta: Floats, cap: int, level: int) -> Grid:
    if not model.support.is_nonnegative(variable(process)):
        raise UnsupportedError(f"the real-valued state {process} can be negative, so it has no grid")
    scale = mean_and_variance(model, variable(process))(theta)[0]
    top = cap * scale / max(mean_and_variance(model, variable(model.observed))(theta)[0], 1e-300)
    return Grid(top, int(min(10 + 5 * level, 25) * math.sqrt(cap)))


def shape_of(model: Model, theta: Floats, cut: Truncation) -> Shape:
    if cut.grids:
        return Shape(model, theta, cut)
    shapes = model.cache.setdefault(Shape, {})
    key = (cut, *(value for name, value in zip(model.parameters, theta) if name in model.whole))
    if key not in shapes:
        shape = Shape(model, theta, cut)
        if len(shape.observed) > 100_000:
            return shape
        if len(shapes) >= _KEPT_SHAPES:
            del shapes[next(iter(shapes))]
        shapes[key] = shape
    return shapes[key]


def converged(
    model: Model,
    theta: Floats,
    compute: Callable[[Truncation], Result],
    numbers: Callable[[Result], Any] = np.asarray,
    least: int = 0,
    tolerance: float = TOLERANCE,
    is_local: bool = False,
) -> tuple[Result, int, float]:
    """Widen the truncation until the result stops changing. Returns it, the cap, and the last change."""
    best: tuple[Result, int, float] | None = None
    try:
        for cut in truncations(model, theta, least, is_local):
            result = compute(cut)
            change = math.inf if best is None else _distance(numbers(best[0]), numbers(result))
            # Under a power-law tail each further digit costs ten times the work, so the last three are given up.
            is_slow = best is not None and cut.cap >= _WIDE and change > 1e-3 * best[2]
            best = result, cut.cap, change
            if change <= tolerance or (is_slow and change <= min(1e3 * tolerance, _WORST_ASKED)):
                break
    except TooManyStatesError:
        if best is None or not best[2] <= max(_WORST_ACCEPTED, min(1e3 * tolerance, _WORST_ASKED)):
            raise
    assert best is not None
    return best


def _distance(first: Any, second: Any) -> float:
    first, second = np.atleast_1d(first, second)
    if first.shape != second.shape:
        first = np.pad(first, [(0, max(b - a, 0)) for a, b in zip(first.shape, second.shape)])
        second = np.pad(second, [(0, a - b) for a, b in zip(first.shape, second.shape)])
    with np.errstate(invalid="ignore"):
        return float(np.where(first == second, 0.0, np.abs(first - second) / np.maximum(1.0, np.abs(second))).max())
