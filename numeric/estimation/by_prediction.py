"""Conditional least squares where the conditional mean needs a filter."""

from typing import Any

import numpy as np

from derivations.model import Model
from numeric.estimation.by_likelihood import Search
from numeric.estimation.estimate import Estimate, Flags, boundary_of, inverse_information, without
from numeric.estimation.starts import best_spread, plausible
from numeric.floats import Floats
from numeric.prediction import predictive_moments
from numeric.series import Series

_IDLE = 1e-5  # slope of the errors in a coordinate, relative to the largest, that is only rounding
_AT_LIMIT = "conditional means say little of overdispersion, so compare with method 'ml'"


class _Errors:
    """Of the predicted means, and of the squares of those against the predicted variances."""

    def __init__(self, search: Search, u: Floats) -> None:
        self.search, self.likelihood = search, search.likelihood(u)
        self.used = np.isfinite(self._moments(u)[0]) & (search.series.counts >= 0)

    def _moments(self, u: Floats) -> Floats:
        return predictive_moments(self.likelihood, self.search.theta(u), len(self.search.series))

    def both(self, u: Floats) -> Floats:
        if not self.search.is_moderate(u):
            return np.full((2, self.used.sum()), 1e6)
        means, variances = self._moments(u)
        errors = self.search.series.counts - means
        return np.nan_to_num(np.array([errors, errors**2 - variances])[:, self.used], nan=1e6)

    def slopes(self, u: Floats) -> Floats:
        """By kind of error, time and coordinate."""
        box, here = self.search.box, self.both(u)
        steps = np.where(box.high - u > u - box.low, 1e-7, -1e-7)
        return np.stack([(self.both(u + move) - here) / move.sum() for move in np.diag(steps)], axis=-1)

    def least(self, kind: int, u: Floats, moving: Any) -> tuple[float, Floats, bool]:
        """The least sum of squares over the moving coordinates, its place, and whether the search converged."""
        from scipy.optimize import least_squares  # slow to import

        def placed(part: Floats) -> Floats:
            point = u.copy()
            point[moving] = part
            return point

        if not moving.any():
            return 0.0, u, True
        bounds = self.search.box.low[moving], self.search.box.high[moving]
        found = least_squares(
            lambda v: self.both(placed(v))[kind], u[moving], bounds=bounds, method="dogbox", ftol=1e-12
        )
        return found.cost, placed(found.x), found.status > 0


def fit_predictions(
    model: Model, series: Series, free: tuple[str, ...], fixed: Floats, start: Floats | None
) -> Estimate:
    """What the conditional mean leaves out is fitted in a second step, to the squared errors.

    Both kinds of error are martingale differences, so the covariance is the plain sandwich.
    """
    search = Search(model, series, free, fixed, conditional=False)
    box, points = search.box, plausible(search.box, series, fixed, 20)
    errors = _Errors(search, points[0])
    reach = np.linalg.norm([errors.slopes(u)[0] for u in points[:2]], axis=(0, 1))
    in_mean = reach > _IDLE * reach.max()
    if start is None:
        starts = best_spread(points, lambda u: float(np.square(errors.both(u)[0]).sum()), 3)
    else:
        starts = [box.coordinates(start, fixed, 0.01)]
    u = min((errors.least(0, u, in_mean) for u in starts), key=lambda found: found[0])[1]
    cut = errors.likelihood.cut
    errors.likelihood = search.likelihood(u, cut.cap + 1 if cut.own else 0)
    _, u, has_means = errors.least(0, u, in_mean)
    _, u, has_variances = errors.least(1, u, ~in_mean)
    theta, jacobian = box.at(u, fixed)
    held, names, flags = boundary_of(box, u, theta, _AT_LIMIT) if in_mean.all() else boundary_of(box, u, theta)
    if not has_means or not has_variances:
        flags["no-convergence"] = "the search stopped before it reached a minimum"

    def covariance() -> tuple[Floats, Flags]:
        values, slopes = errors.both(u), errors.slopes(u)
        moves, open_ones, flagged = np.zeros((len(u), values.shape[1])), set(names), Flags()
        for kind, own in enumerate((in_mean & ~held, ~in_mean & ~held)):
            part = slopes[kind][:, own]
            inverse, lost, found = inverse_information(model, part.T @ part, jacobian[:, own])
            moves[own] = inverse @ (part.T * values[kind] - part.T @ slopes[kind] @ moves)
            open_ones, flagged = open_ones | lost, found | flagged
        influence = jacobian @ moves
        return without(model, influence @ influence.T, open_ones), flagged

    return Estimate(theta, flags, covariance)
