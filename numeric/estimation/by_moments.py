"""Estimates that match sample statistics: Yule–Walker, moments, GMM, and least squares on an observed regression."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from derivations.errors import DataError, LimitError, SymcountError
from numeric.estimation.equations import Equations
from numeric.estimation.estimate import Estimate, Flags, at_limit_laws, boundary_of, refused, without
from numeric.floats import Floats
from numeric.region import as_params, box_of, region_of
from numeric.series import Series

_SOLVED = 1e-8
_SEARCHES = 12


def _misfit(equations: Equations, theta: Floats, sample: Floats) -> Floats:
    return (equations.targets(theta) - sample) / (np.abs(sample) + 0.01)


def eliminated_roots(equations: Equations, sample: Floats, fixed: Floats) -> list[Floats]:
    """Every real solution that elimination leads to."""
    roots, is_linear = [fixed.copy()], True
    with np.errstate(all="ignore"):
        for position, polynomial in equations.eliminated or []:
            extended = []
            for theta in roots:
                coefficients = polynomial(*theta, *sample)
                if len(coefficients) == 2:
                    values = [-coefficients[0] / coefficients[1]]
                else:
                    found = np.roots(coefficients[::-1]) if np.isfinite(coefficients).all() else np.zeros(0)
                    values, is_linear = list(found.real[np.abs(found.imag) <= 1e-6 * (1 + np.abs(found))]), False
                for value in values:
                    extended.append(theta.copy())
                    extended[-1][position] = value
            roots = extended
        if not is_linear or len(equations.free) > 2:
            roots = [_polished(equations, theta, sample) for theta in roots]
        return _distinct([theta for theta in roots if np.abs(_misfit(equations, theta, sample)).max() < _SOLVED])


def _polished(equations: Equations, theta: Floats, sample: Floats) -> Floats:
    for _ in range(4):
        jacobian, gap = equations.targets.jacobian(theta)[:, equations.positions], equations.targets(theta) - sample
        if not 1e-14 < np.abs(_misfit(equations, theta, sample)).max() < 1e-2 or not np.isfinite(jacobian).all():
            break
        theta[equations.positions] -= np.linalg.lstsq(jacobian, gap)[0]
    return theta


def _distinct(roots: list[Floats]) -> list[Floats]:
    return [x for i, x in enumerate(roots) if not any(np.allclose(x, y, rtol=1e-5, atol=1e-8) for y in roots[:i])]


def _searched(
    equations: Equations, sample: Floats, fixed: Floats, whiten: Floats, scale: float, start: Floats | None = None
) -> list[tuple[float, Floats]]:
    """Local minima of |whiten·(model - sample)|² within the region, the best first, in box coordinates."""
    from scipy.optimize import least_squares  # closed-form fits never need it

    box = box_of(equations.model, equations.free)

    def residuals(u: Floats) -> Floats:
        theta = box.at(u, fixed)[0]
        gap = whiten @ (equations.targets(theta) - sample)
        return gap if np.isfinite(gap).all() and not equations.targets.failing(theta) else np.full(len(gap), 1e8)

    def jacobian(u: Floats) -> Floats:
        theta, slopes = box.at(u, fixed)
        return np.nan_to_num(whiten @ equations.targets.jacobian(theta) @ slopes)

    with np.errstate(all="ignore"):
        spread = sorted(box.spread(10 * _SEARCHES, scale), key=lambda u: np.square(residuals(u)).sum())
        starts = spread[: min(_SEARCHES, 2 * len(equations.free))] if start is None else [start]
        tight = {"xtol": 1e-14, "ftol": 1e-14, "gtol": 1e-14, "max_nfev": 300}
        found = [least_squares(residuals, u, jacobian, (box.low, box.high), **tight) for u in starts]
    return sorted(((2 * result.cost, result.x) for result in found), key=lambda pair: pair[0])


def _relative(sample: Floats) -> Floats:
    return np.diag(1 / (np.abs(sample) + 0.1))


def nearest_admissible(equations: Equations, series: Series, fixed: Floats, raw: Floats) -> Floats:
    """The point of the region whose statistics are closest to the sample's, with the mean matched before all else."""
    sample, box = equations.sample(series.counts)[0], box_of(equations.model, equations.free)
    whiten = _relative(sample)
    whiten[0, 0] *= 100
    _, u = _searched(equations, sample, fixed, whiten, 2.0 * series.counts.max(), box.coordinates(raw, fixed, 1e-3))[0]
    return box.at(u, fixed)[0]


def _all_roots(equations: Equations, sample: Floats, fixed: Floats, scale: float) -> tuple[list[Floats], Floats | None]:
    """The solutions, and if there is none, the point of the region that comes closest."""
    if equations.eliminated and (roots := eliminated_roots(equations, sample, fixed)):
        return roots, None
    from scipy.optimize import root

    box = box_of(equations.model, equations.free)
    inside = [box.at(u, fixed)[0] for _, u in _searched(equations, sample, fixed, _relative(sample), scale)]

    def with_free(values: Floats) -> Floats:
        theta = fixed.copy()
        theta[equations.positions] = values
        return theta

    def is_root(theta: Floats) -> bool:
        return bool(np.abs(_misfit(equations, theta, sample)).max() < _SOLVED)

    roots = [theta for theta in inside if is_root(theta)]
    if not roots and not equations.eliminated:
        ends = (
            root(lambda v: _misfit(equations, with_free(v), sample), theta[equations.positions]).x for theta in inside
        )
        roots = [theta for theta in map(with_free, ends) if is_root(theta)]
    return _distinct(roots), inside[0]


def _violation(equations: Equations, theta: Floats) -> float:
    """0 for an admissible root at which the matched moments exist."""
    region = region_of(equations.model)
    if not region.violated(theta) and not equations.targets.failing(theta):
        return 0.0
    return 1e-9 - sum(min(margin, 0.0) if margin == margin else -1.0 for margin in region.margins(theta))


def _exactly_identified(
    equations: Equations, sample: Floats, fixed: Floats, scale: float
) -> tuple[Floats, Flags, list[Floats]]:
    model, region = equations.model, region_of(equations.model)
    roots, closest = _all_roots(equations, sample, fixed, scale)
    if not roots:
        assert closest is not None
        words = "the moment equations have no real solution; shown is the closest admissible point"
        words += "".join(f"; {sentence}" for _, sentence in at_limit_laws(model, closest))
        return closest, {"no-solution": words}, []
    violations = [_violation(equations, theta) for theta in roots]
    admissible = [theta for theta, violation in zip(roots, violations) if not violation]
    if len(admissible) > 1:
        admissible.sort(key=lambda theta: theta.tolist())
        listed = "; ".join(
            ", ".join(f"{name} = {theta[i]:.6g}" for name, i in zip(equations.free, equations.positions))
            for theta in admissible
        )
        return (
            admissible[0],
            {"several-roots": f"the equations have {len(admissible)} admissible roots: {listed}"},
            admissible,
        )
    if admissible:
        return admissible[0], {}, admissible
    theta = roots[int(np.argmin(violations))]
    broken = region.describe(region.violated(theta) or equations.targets.failing(theta))
    words = "".join(
        f"; {sentence} and passed it, as the data are not overdispersed enough"
        for _, sentence in at_limit_laws(model, theta)
    )
    return (
        theta,
        {"inadmissible": f"the estimate is outside the region and is shown raw: {broken} must hold{words}"},
        [],
    )


def _over_identified(
    equations: Equations, sample: Floats, design: Floats | None, fixed: Floats, scale: float, details: dict[str, Any]
) -> Floats:
    """Least squares weighs the coefficients by the regressors' moments; GMM, by the covariance at a first fit."""
    box = box_of(equations.model, equations.free)
    whiten = _relative(sample)
    if design is not None:
        whiten[: len(design), : len(design)] = np.linalg.cholesky(design).T
    _, u = _searched(equations, sample, fixed, whiten, scale)[0]
    for _ in range(2 if design is None else 0):
        means, covariance = equations.moments(box.at(u, fixed)[0])
        gradients = equations.gradients(means)[0]
        try:
            whiten = np.linalg.inv(np.linalg.cholesky(gradients @ covariance @ gradients.T))
        except np.linalg.LinAlgError:
            raise DataError("the moment conditions are linearly dependent; leave one out") from None
        details["misfit"], u = _searched(equations, sample, fixed, whiten, scale, u)[0]
    return u


def fit_moments(equations: Equations, series: Series, fixed: Floats) -> Estimate:
    model = equations.model
    if series.has_gaps:
        first = int(np.argmax(series.counts < 0))
        raise DataError(f"the value at {series.where(first)} is missing; methods 'ml' and 'cml' allow missing values")
    series.check_variation(equations.span + len(equations.free) + 1)
    sample, design = equations.sample(series.counts)
    if not np.isfinite(sample).all():
        raise DataError(f"{equations.labels[int(np.argmin(np.isfinite(sample)))]} has no value for this series")
    details: dict[str, Any] = {"equations": equations, "sample": sample}
    scale, held = 2.0 * series.counts.max(), set[str]()
    if len(sample) == len(equations.free):
        theta, flags, roots = _exactly_identified(equations, sample, fixed, scale)
        details["roots"] = [as_params(model, root) for root in roots]
    else:
        box, u = box_of(model, equations.free), _over_identified(equations, sample, design, fixed, scale, details)
        theta = box.at(u, fixed)[0]
        _, held, flags = boundary_of(box, u, theta)
    return Estimate(theta, flags, _covariance(equations, theta, flags, held, len(series)), details=details)


def _covariance(
    equations: Equations, theta: Floats, flags: Flags, held: set[str], length: int
) -> Callable[[], tuple[Floats, Flags]]:
    def compute() -> tuple[Floats, Flags]:
        if flags.keys() & {"inadmissible", "no-solution"}:
            return refused(len(theta), "the estimate is not an admissible solution")
        try:
            means, covariance = equations.moments(theta)
            influence = np.zeros((len(theta), len(means)))
            influence[equations.positions] = equations.influence(theta, means, covariance)
        except LimitError:
            words = "their formulas and the chain are both past the limits; use the fit's bootstrap, or method 'cml'"
            return refused(len(theta), words)
        except (SymcountError, np.linalg.LinAlgError) as error:
            return refused(len(theta), getattr(error, "message", "the equations are singular at the estimate"))
        return without(equations.model, influence @ covariance @ influence.T / length, held), {}

    return compute
