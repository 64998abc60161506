"""Conditional least squares where the conditional mean needs a filter."""

import numpy as np

from derivations.model import Model
from numeric.estimation.by_likelihood import Search
from numeric.estimation.estimate import Estimate, Flags, boundary_of, inverse_information, without
from numeric.estimation.starts import best_spread, plausible
from numeric.floats import Floats
from numeric.prediction import predictive_moments
from numeric.series import Series


def fit_predictions(
    model: Model, series: Series, free: tuple[str, ...], fixed: Floats, start: Floats | None
) -> Estimate:
    """The errors are martingale differences, so the covariance is the plain sandwich."""
    from scipy.optimize import least_squares  # slow to import

    search = Search(model, series, free, fixed, conditional=False)
    box, points = search.box, plausible(search.box, series, fixed, 20)
    likelihood = search.likelihood(points[0])
    used = np.isfinite(predictive_moments(likelihood, search.theta(points[0]), len(series))[0]) & (series.counts >= 0)

    def errors(u: Floats) -> Floats:
        if not search.is_moderate(u):
            return np.full(used.sum(), 1e6)
        means = predictive_moments(likelihood, search.theta(u), len(series))[0]
        return np.nan_to_num((series.counts - means)[used], nan=1e6)

    starts = best_spread(points, lambda u: float(np.square(errors(u)).sum()), 3)
    starts = starts if start is None else [box.coordinates(start, fixed, 0.01)]
    found = [least_squares(errors, u, bounds=(box.low, box.high), method="dogbox", ftol=1e-11) for u in starts]
    best = min(found, key=lambda result: result.cost)
    likelihood = search.likelihood(best.x, likelihood.cut.cap + 1 if likelihood.cut.own else 0)
    best = least_squares(errors, best.x, bounds=(box.low, box.high), method="dogbox", ftol=1e-12)
    theta, jacobian = box.at(best.x, fixed)
    held, names, flags = boundary_of(box, best.x, theta)
    if best.status <= 0:
        flags["no-convergence"] = "the search stopped before it reached a minimum"

    def covariance() -> tuple[Floats, Flags]:
        slopes, directions = best.jac[:, ~held], jacobian[:, ~held]
        inverse, open_ones, flagged = inverse_information(model, slopes.T @ slopes, directions)
        influence = directions @ inverse @ (slopes.T * best.fun)
        return without(model, influence @ influence.T, names | open_ones), flagged

    return Estimate(theta, flags, covariance)
