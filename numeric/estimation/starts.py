"""Deterministic starting points for a search."""

from collections.abc import Callable

import numpy as np

from derivations.errors import SymcountError
from derivations.language.variables import variable
from derivations.model import Model, per_model
from numeric.estimation.by_moments import eliminated_roots
from numeric.estimation.equations import Equations, equations_for
from numeric.floats import Floats
from numeric.moments import Vector, vector
from numeric.region import Box, region_of
from numeric.series import Series

_MOMENT_START_UP_TO = 4  # free parameters


@per_model
def _mean(model: Model) -> Vector:
    return vector(model, lambda context: [context.moments.of(variable(model.observed), {})])


def _solvable(model: Model, free: tuple[str, ...], fixed: Floats) -> Equations | None:
    failed = model.cache.setdefault(_solvable, set())
    if len(free) <= _MOMENT_START_UP_TO and free not in failed:
        try:
            return equations_for(model, "yw", free, fixed, None)
        except SymcountError:
            failed.add(free)
    return None


def moment_start(box: Box, free: tuple[str, ...], series: Series, fixed: Floats) -> Floats | None:
    """The Yule–Walker estimate in box coordinates, if it has a closed form and is admissible."""
    equations = _solvable(box.model, free, fixed)
    if equations is None or not equations.eliminated or len(series.present) <= equations.span:
        return None
    roots = eliminated_roots(equations, equations.sample(series.present)[0], fixed)
    return next(
        (box.coordinates(theta, fixed, 0.002) for theta in roots if not region_of(box.model).violated(theta)), None
    )


def plausible(box: Box, series: Series, fixed: Floats, count: int) -> Floats:
    """Spread points whose mean is near the sample's, the nearest first."""
    points = box.spread(12 * count, 1.5 * series.counts.max() + 1)
    with np.errstate(all="ignore"):
        gaps = np.abs(np.log(_mean(box.model)(box.points(points, fixed))[0] / series.present.mean()))
    return points[np.argsort(gaps, kind="stable")[:count]]


def near_faces(box: Box, u: Floats) -> list[Floats]:
    """The point with one bounded coordinate moved to a far end: a maximum on the boundary has a small basin."""
    moves = ((i, end) for i in np.flatnonzero(box.high < 1) for end in (0.02, 0.98) if abs(u[i] - end) > 0.2)
    return [np.where(np.arange(len(u)) == i, end, u) for i, end in moves]


def best_spread(points: Floats, loss: Callable[[Floats], float], count: int) -> list[Floats]:
    """Good points that are far from one another: the best, then the most distant among the better half."""
    ranked = points[np.argsort([loss(u) for u in points], kind="stable")[: max(count, len(points) // 2)]]
    chosen = list(range(min((count + 1) // 2, len(ranked))))
    scaled = ranked / (ranked.std(axis=0) + 1e-12)
    while len(chosen) < min(count, len(ranked)):
        chosen.append(int(np.square(scaled[:, None] - scaled[chosen]).sum(axis=2).min(axis=1).argmax()))
    return list(ranked[chosen])
