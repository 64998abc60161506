"""The asymptotic covariance of sample means less their fitted values, for the estimator that was used."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from derivations.errors import ParameterError, UnsupportedError
from derivations.model import Model
from numeric.chain.chain import Chain, converged, shape_of, truncations
from numeric.chain.determined import determined_of
from numeric.chain.layout import Truncation, compiled_plan
from numeric.chain.longrun import Window, long_run, totals, window_of
from numeric.estimation.estimator import Estimator
from numeric.floats import Floats
from numeric.marginals import lagged_by_formula, marginal, trimmed
from numeric.region import box_of
from numeric.testing.cells import Cells
from numeric.testing.information import exact_information, simulated_information
from numeric.testing.weighted_chi2 import WeightedChi2

INFORMATION_PATH = 30_000  # values simulated for the information of a model with a hidden state
_RAREST_CELL = 1e-11


@dataclass
class Fluctuation:
    means: Floats
    specified: Floats  # the covariance if the parameters were known
    covariance: Floats
    slopes: Floats  # of the means, in the estimated directions
    cap: int = 0
    error: float = 0.0


def fluctuation(
    model: Model,
    theta: Floats,
    windows: Callable[[Chain], list[Window]],
    estimator: Estimator | None,
    directions: Floats | None = None,
    least: int = 0,
    path: int = INFORMATION_PATH,
    tolerance: float = 1e-8,
) -> Fluctuation:
    """`directions` are those in which a likelihood estimate can move; by default, all of the free parameters'."""
    equations = estimator.equations if estimator else None
    if estimator is None or not estimator.free:
        directions = np.zeros((len(theta), 0))
    elif equations is not None:
        equations.require_moments(theta)
        directions = np.eye(len(theta))[:, equations.positions]
    elif not estimator.is_likelihood:
        raise UnsupportedError("least squares with a hidden state has no limit law here")
    elif directions is None:
        box = box_of(model, estimator.free)
        directions = box.at(box.coordinates(theta, estimator.values), estimator.values)[1]
    is_estimated, plan = directions.shape[1] > 0, compiled_plan(model).plan
    is_seen = len(plan.seen) == len(plan.state) and not determined_of(model)
    simulated = None
    if is_estimated and equations is None and not is_seen:
        simulated = simulated_information(model, theta, directions, path)
    derived = equations.moments(theta) if equations else None

    def on(chain: Chain) -> Fluctuation:
        own = windows(chain)
        size = len(own)
        means, joint = long_run(
            chain, own + [window_of(chain, mean) for mean in (equations.means if equations else [])]
        )
        means, specified = means[:size], joint[:size, :size]
        if not is_estimated:
            return Fluctuation(means, specified, specified, np.zeros((size, 0)))
        slopes = totals(chain, chain.with_slopes, own, derive=True)[1:].T @ directions
        if equations and derived:
            joint[size:, size:] = derived[1]  # exact, where a heavy tail would make the chain's slow to settle
            moved = np.hstack([np.eye(size), -slopes @ equations.influence(theta, *derived)])
            return Fluctuation(means, specified, moved @ joint @ moved.T, slopes)
        # The score's long-run covariance with any mean is that mean's gradient.
        information = directions.T @ exact_information(chain) @ directions if simulated is None else simulated
        fitted = slopes @ _inverse(information) @ slopes.T
        covariance = specified - fitted if simulated is None else _remainder(specified, fitted)
        return Fluctuation(means, specified, covariance, slopes)

    first = next(truncations(model, theta, least))
    narrowest = Chain(shape_of(model, theta, first), theta, is_estimated)
    # A chain that has the derived mean and variance has lost nothing, which saves the comparison with a wider one.
    if (error := math.inf if first.grids else narrowest.moment_error) <= tolerance / 1000:
        return replace(on(narrowest), cap=first.cap, error=error)

    def compute(cut: Truncation) -> Fluctuation:
        return on(narrowest if cut.cap == first.cap else Chain(shape_of(model, theta, cut), theta, is_estimated))

    def scaled(found: Fluctuation) -> Floats:
        size = np.sqrt(np.maximum(np.diag(found.specified), 1e-300))
        return found.covariance / np.outer(size, size)

    found, cap, error = converged(model, theta, compute, scaled, least, tolerance)
    return replace(found, cap=cap, error=error)


def _inverse(information: Floats) -> Floats:
    """Directions without information move no probability either, and are left out."""
    scale = 1 / np.sqrt(np.maximum(np.diag(information), 1e-12))
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    vectors = vectors[:, values > 1e-10] * scale[:, None]
    return (vectors / values[values > 1e-10]) @ vectors.T


def _remainder(whole: Floats, part: Floats) -> Floats:
    """whole - part, where noise in a simulated information may have made the part too large in some direction."""
    scale = np.sqrt(np.maximum(np.diag(whole), 1e-300))
    values, vectors = np.linalg.eigh(whole / np.outer(scale, scale))
    vectors, roots = vectors[:, values > 1e-9], np.sqrt(values[values > 1e-9])
    whiten = vectors / roots / scale[:, None]
    shares, axes = np.linalg.eigh(whiten.T @ part @ whiten)
    factor = (vectors * roots * scale[:, None]) @ axes
    return (factor * np.maximum(1 - shares, 0.0)) @ factor.T


class NullLaw(WeightedChi2):
    """The limit law of a Cressie–Read statistic.

    Attributes:
        cells: The cells' labels.
        probabilities: Their probabilities.
        covariance: The limit of T·Cov(observed - fitted cell frequencies).
        truncation: The largest count in the chain behind it.
        truncation_error: How far that chain is from the derived moments, or else what its last widening changed.
    """

    def __init__(self, cells: Cells, found: Fluctuation) -> None:
        self.cells, self.probabilities, self.covariance = cells.labels, found.means, found.covariance
        self.truncation, self.truncation_error = found.cap, found.error
        root = np.sqrt(found.means)
        weights = np.linalg.eigvalsh(found.covariance / np.outer(root, root))
        self.largest_if_specified = float(np.linalg.eigvalsh(found.specified / np.outer(root, root))[-1])
        if weights[-1] < 1e-7 * self.largest_if_specified:
            raise ParameterError("too few cells remain for a test: the estimates fit these cells exactly")
        super().__init__(weights[1:][weights[1:] > 1e-13 * weights[-1]])
        spread = np.linalg.svd(
            found.slopes / root[:, None] / np.abs(found.slopes).max(axis=0).clip(1e-9), compute_uv=False
        )
        self.marginal_parameters = int((spread > 1e-6 * spread.max(initial=0.0)).sum())


def check_cells(cells: Cells, probabilities: Floats) -> None:
    if probabilities.min() < _RAREST_CELL:
        label = cells.labels[int(np.argmin(probabilities))]
        raise ParameterError(f"the cell {label} has probability 0, or nearly, under the model; choose fewer cells")


def null_law(
    model: Model,
    theta: Floats,
    cells: Cells,
    estimator: Estimator | None,
    directions: Floats | None = None,
    **options: float,
) -> NullLaw:
    def windows(chain: Chain) -> list[Window]:
        return [[row] for row in (cells.of(chain.observed) == np.arange(len(cells))[:, None]) * 1.0]

    found = fluctuation(model, theta, windows, estimator, directions, cells.tops[-1] + 1, **options)  # type: ignore[arg-type]
    check_cells(cells, found.means)
    return NullLaw(cells, found)


def null_law_by_formula(model: Model, theta: Floats, cells: Cells) -> NullLaw:
    """For a specified model, by adding up the closed-form lagged laws."""
    masses = trimmed(marginal(model, theta))
    probabilities = cells.totals(masses)
    check_cells(cells, probabilities)
    member = cells.of(np.arange(len(masses) + 8)) == np.arange(len(cells))[:, None]
    independent = np.outer(probabilities, probabilities)
    covariance, quiet = np.diag(probabilities) - independent, 0
    for lag in range(1, 20_000):
        term = member @ lagged_by_formula(model, theta, lag, member.shape[1]) @ member.T - independent
        covariance += term + term.T
        quiet = quiet + 1 if np.abs(term).max() < 1e-12 else 0
        if quiet > model.lag:
            return NullLaw(cells, Fluctuation(probabilities, covariance, covariance, np.zeros((len(cells), 0))))
    raise UnsupportedError("the lagged laws settle too slowly to be added up; use route='chain'")
