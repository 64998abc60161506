"""Maximum likelihood, full or conditional, from several starts where there can be several maxima."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np

from derivations.errors import DataError, LimitError, SymcountError
from derivations.language.variables import variable
from derivations.model import Model
from numeric.chain.chain import truncations
from numeric.chain.layout import compiled_plan
from numeric.estimation.estimate import Estimate, Flags, Start, at_limit_laws, boundary_of, inverse_information, without
from numeric.estimation.optimise import SAME, Minimum, Objective, hessian, minimise
from numeric.estimation.starts import best_spread, moment_start, near_faces, plausible
from numeric.floats import Floats
from numeric.likelihood import NO_TRUNCATION, Likelihood, is_observed, needs_truncation, reach, settled
from numeric.moments import mean_and_variance
from numeric.region import EDGE, box_of, region_of
from numeric.series import Series

_ROUGH = 1e-4  # gain at which the exploration of a start ends
_REFIT = 1e-7  # the same for a bootstrap's refit, which is then within 0.0003 standard errors of its maximum
_FINE = 1e-10  # and for an estimate
_RIVAL = 2.0  # log-likelihood below the best, within which a maximum may still win once the start is exact
_FEWEST_RIVALS = 3
_MANY = 6  # parameters, from which measuring the curvature at a rough start costs more than it saves
_SETTLED = 1e-6  # change in the reported log-likelihood, at which widening ends
_HARMLESS = 1e-3  # truncation error in a search; what it costs at the maximum is of the order of its square


class Search:
    def __init__(self, model: Model, series: Series, free: tuple[str, ...], fixed: Floats, conditional: bool) -> None:
        self.model, self.series, self.free, self.fixed, self.conditional = model, series, free, fixed, conditional
        self.box, self.region = box_of(model, free), region_of(model)

    def theta(self, u: Floats) -> Floats:
        return self.box.at(u, self.fixed)[0]

    def likelihood(self, u: Floats, least_cap: int = 0) -> Likelihood:
        theta, counts, cut = self.theta(u), self.series.counts, NO_TRUNCATION
        if needs_truncation(self.model, counts, theta, self.conditional):
            cut = next(c for c in truncations(self.model, theta, reach(self.model, counts)) if c.cap >= least_cap)
        return Likelihood(self.model, counts, theta, cut, self.conditional)

    def objective(self, likelihood: Likelihood, slopes: bool = True) -> Objective:
        def loss(u: Floats) -> tuple[float, Floats]:
            theta, jacobian = self.box.at(u, self.fixed)
            if not self.box.is_exact and self.region.violated(theta):
                return math.inf, np.zeros(len(u))
            try:
                value, gradient = likelihood.evaluate(theta, slopes)
            except SymcountError:  # a trial point too near non-stationarity; the estimate itself is checked again
                return math.inf, np.zeros(len(u))
            if not math.isfinite(sum(gradient.tolist()) + sum(jacobian.ravel().tolist())):
                return math.inf, np.zeros(len(u))
            return -value, -gradient.dot(jacobian)

        return loss

    def descend(self, likelihood: Likelihood, u: Floats, start: Floats | None = None, gain: float = _FINE) -> Minimum:
        return minimise(self.objective(likelihood), u, self.box.low, self.box.high, gain, start)

    def is_moderate(self, u: Floats) -> bool:
        mean = mean_and_variance(self.model, variable(self.model.observed))(self.theta(u))[0]
        return mean < 3 * self.series.counts.max() + 3

    def guessed_curvature(self, u: Floats) -> Floats:
        """As if each coordinate were a probability, or the logarithm of a mean, that a part of the data measures."""
        each = np.where(self.box.is_wide, np.exp(np.abs(u)) / 3, 0.25 / (u * (1 - u)).clip(0.01))
        return np.diag(len(self.series) * each)

    def explore(self, first: Floats | None, count: int, faces: int) -> tuple[list[Minimum], Floats]:
        """The distinct maxima found with the start's law held still, the best first; and a safe point."""
        points = plausible(self.box, self.series, self.fixed, 5 * count)
        anchor = points[0] if first is None else first
        rough = self.likelihood(anchor).frozen(self.theta(anchor))
        value = self.objective(rough, slopes=False)
        starts = ([] if first is None else [first]) + best_spread(points, lambda u: value(u)[0], count)
        found: list[Minimum] = []

        def visit(points: list[Floats]) -> None:
            for u in points:
                known = [minimum.value for minimum in found]
                guess = self.guessed_curvature(u) if len(u) >= _MANY else None
                found.append(minimise(self.objective(rough), u, self.box.low, self.box.high, _ROUGH, guess, known))
            found.sort(key=lambda minimum: minimum.value)

        visit(starts)
        if not found[0].value < math.inf:
            raise DataError(self.impossibility(anchor))
        visit(near_faces(self.box, found[0].u)[:faces])
        return [m for i, m in enumerate(found) if not i or SAME < m.value - found[i - 1].value < math.inf], anchor

    def impossibility(self, u: Floats) -> str:
        """Names the first value that cannot follow the ones before it."""
        counts, theta = self.series.counts, self.theta(u)

        def is_impossible(last: int) -> bool:
            head = counts[: last + 1]
            is_informative = bool((head[self.model.lag * self.conditional :] >= 0).any())
            return is_informative and settled(self.model, head, theta, self.conditional, 1.0)[0][0] == -math.inf

        words = "the model gives this series probability 0 at every parameter value tried"
        if (first := bisect_left(range(len(counts)), True, key=is_impossible)) < len(counts):
            words += f": it rules out the {counts[first]} at {self.series.where(first)}"
        return words

    def polish(self, rough: Minimum, anchor: Floats) -> tuple[Minimum, Likelihood]:
        u = rough.u
        for _ in range(20):  # a conditional maximum may be all but non-stationary, which the exact start rules out
            if (self.conditional and is_observed(self.model)) or self.is_moderate(u):
                break
            u = 0.8 * u + 0.2 * anchor
        likelihood = self.likelihood(u)
        return self.descend(likelihood, u, start=rough.hessian if u is rough.u else None), likelihood

    def refit(self, start: Start) -> tuple[Minimum, Likelihood, list[float]] | None:
        """None if it ends on the way to infinity or a limiting law, where a search is stuck on flat ground."""
        first = start.peak.u if start.peak else self.box.coordinates(start.theta, self.fixed, 0.01)
        curvature = start.peak.hessian if start.peak else None
        best = self.descend(likelihood := self.likelihood(first), first, curvature, _REFIT)
        is_huge = max(best.u.tolist()) > math.log(100 * (1 + int(self.series.counts.max())))
        if not best.converged or is_huge or at_limit_laws(self.model, self.theta(best.u)):
            return None
        return best, likelihood, [-best.value]

    def run(self, start: Start | None, starts: int | None) -> tuple[Minimum, Likelihood, list[float]]:
        if start is not None and (found := self.refit(start)):
            return found
        is_plain = is_observed(self.model)
        # With one parameter for the mean and one for each lag, the Yule–Walker estimate is near the only maximum.
        is_regression = is_plain and len(self.free) <= max(2, 1 + len(compiled_plan(self.model, True).plan.state))
        first = moment_start(self.box, self.free, self.series, self.fixed)
        if first is not None and is_regression and starts is None:
            best = self.descend(likelihood := self.likelihood(first), first)
            if best.converged and not boundary_of(self.box, best.u, self.theta(best.u))[2]:
                return best, likelihood, [-best.value]
        faces = 0 if is_plain else 2 * len(self.free)
        count = len(self.free) if is_plain else 3 * len(self.free)
        if starts is not None:
            faces = min(faces, starts // 3)
            count = starts - faces
        maxima, anchor = self.explore(first, count, faces)
        rivals = [m for m in maxima[: max(_FEWEST_RIVALS, count // 4)] if m.value < maxima[0].value + _RIVAL]
        polished = sorted((self.polish(m, anchor) for m in rivals), key=lambda pair: pair[0].value)
        return *polished[0], [-m.value for m in (*(pair[0] for pair in polished), *maxima[len(rivals) :])]

    def confirmed(self, best: Minimum, likelihood: Likelihood) -> tuple[Minimum, Likelihood, float, dict[str, object]]:
        """Search again for as long as a wider truncation changes the maximum."""
        if likelihood.cut is NO_TRUNCATION:
            return best, likelihood, -best.value, {}
        for _ in range(6):
            theta = self.theta(best.u)
            (value, _), cap, error = settled(self.model, self.series.counts, theta, self.conditional, _SETTLED)
            if abs(value + best.value) < _HARMLESS:
                break
            if cap is None:  # the search has reached counts so large that the start comes from the pgf
                likelihood = self.likelihood(best.u)
            while likelihood.cut.cap < (cap or 0):  # the narrowest that will do, since gradients cost far more
                likelihood = self.likelihood(best.u, likelihood.cut.cap + 1)
                if abs(value - likelihood.evaluate(theta)[0]) < _HARMLESS / 2:
                    break
            best = self.descend(likelihood, best.u, start=best.hessian)
        else:
            best.converged = False
        return best, likelihood, value, {"truncation": cap, "truncation_error": error}


def fit_likelihood(
    model: Model,
    series: Series,
    free: tuple[str, ...],
    fixed: Floats,
    conditional: bool,
    start: Start | None = None,
    starts: int | None = None,
) -> Estimate:
    search = Search(model, series, free, fixed, conditional)
    box = search.box
    best, likelihood, maxima = search.run(start, starts)
    if not best.value < math.inf:
        raise LimitError("the stationary start cannot be computed near the maximum; use method 'cml'")
    best, likelihood, value, details = search.confirmed(best, likelihood)
    theta, jacobian = box.at(best.u, fixed)
    held, names, flags = boundary_of(box, best.u, theta)
    if held.any():
        theta, value = _on_boundary(search, likelihood, best, theta, value)
    if not best.converged:
        flags["no-convergence"] = "the search stopped before it reached a maximum"
    directions = jacobian[:, ~held]

    def covariance() -> tuple[Floats, Flags]:
        def objective(part: Floats) -> tuple[float, Floats]:
            u = best.u.copy()
            u[~held] = part
            loss, gradient = search.objective(likelihood)(u)
            return loss, gradient[~held]

        information = hessian(objective, best.u[~held], box.low[~held], box.high[~held])
        inverse, open_ones, found = inverse_information(model, information, directions)
        return without(model, directions @ inverse @ directions.T, names | open_ones), found

    details, peak = {"maxima": maxima, **details}, None if flags else best
    return Estimate(theta, flags, covariance, value, details, directions if held.any() else None, peak)


def _on_boundary(
    search: Search, likelihood: Likelihood, best: Minimum, theta: Floats, value: float
) -> tuple[Floats, float]:
    """The box stops just short of the boundary; go the rest of the way where the model is defined there."""
    u, box = best.u.copy(), search.box
    for i in np.flatnonzero(((u < 100 * EDGE) & (box.low > 0)) | ((u > 1 - 100 * EDGE) & (box.high < 1))):
        trial = u.copy()
        trial[i] = round(u[i])
        with np.errstate(all="ignore"):
            moved = search.theta(trial)
        if np.isfinite(moved).all() and not search.region.violated(moved):
            gain = best.value - search.objective(likelihood, slopes=False)(trial)[0]
            if -1e-7 < gain < 1e-4:
                u, theta = trial, moved
    return theta, value + best.value - search.objective(likelihood, slopes=False)(u)[0]
