"""The goodness-of-fit test of the marginal distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from derivations.errors import LimitError, ParameterError, SymcountError, UnsupportedError
from derivations.markov.step import markov_step
from derivations.model import Model
from derivations.source import Source, as_model
from numeric.estimation.estimate import Start
from numeric.estimation.estimator import Estimator
from numeric.floats import Floats, Integers
from numeric.forecasts import check_level
from numeric.likelihood import is_observed
from numeric.marginals import marginal
from numeric.region import as_params, region_of
from numeric.reports import Report, cell, text_table
from numeric.series import Series
from numeric.simulation import generator_of, whole_number
from numeric.testing import calibration
from numeric.testing.cells import DIVERGENCES, Cells, chosen_cells, divergence, divergence_index, given_cells
from numeric.testing.frequencies import NullLaw, check_cells, null_law, null_law_by_formula

if TYPE_CHECKING:
    from numeric.estimation.fit import Fit

CALIBRATIONS = ("auto", "asymptotic", "confidence-set", "bootstrap")
_FINE = 1e-6  # change on widening a truncation; the error left is far smaller, unless the tail is heavy
_ROUGH = 0.03  # the same, for the law at the edge of a confidence set
# The most replications, and how many as extreme as the data end the simulation early.
_REFITS, _DRAWS = (499, 20), (1999, 50)


def _chi2_tail(statistic: float, freedom: int) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(freedom, statistic)) if freedom > 0 else math.nan


@lru_cache(maxsize=16)
def _specified_marginal(model: Model, theta: tuple[float, ...], tolerance: float) -> Floats:
    return marginal(model, np.array(theta), tolerance)


@lru_cache(maxsize=16)
def _specified_law(model: Model, theta: tuple[float, ...], cells: Cells) -> NullLaw:
    return null_law(model, np.array(theta), cells, None, tolerance=_FINE)


class GofTest(Report):
    """A test of the model's marginal distribution that allows for serial dependence and for estimation.

    Attributes:
        statistic: The divergence between observed and expected counts.
        pvalue: By the method in `calibration`, chosen for the `reason` given.
        asymptotic_pvalue: By the limit law, whether or not it was trusted.
        textbook_pvalue: What the χ² test for independent data would have said.
        null: The limit law, with its `weights` and `covariance`; None where there is none.
        cells: The cells' labels.
        observed: The counts in the cells.
        expected: What the model expects of them.
        residuals: Their differences, each divided by its own asymptotic standard deviation.
        effective_size: The number of independent values whose mean is as precise as the series'.
    """

    exported = (
        *("params", "divergence", "statistic", "pvalue", "calibration", "reason", "replications", "failed", "weights"),
        *("asymptotic_pvalue", "textbook_pvalue", "textbook_df", "effective_size", "cells", "observed", "expected"),
        *("residuals", "flags"),
    )

    def __init__(
        self, fit: Fit, cells: Any, statistic: str | float, method: str, replications: int | None, seed: Any
    ) -> None:
        if method not in CALIBRATIONS:
            raise ParameterError(f"calibration must be one of {', '.join(CALIBRATIONS)}; got {method!r}")
        replications = None if replications is None else whole_number(replications, "replications", 19)
        generator = generator_of(seed)
        self.fit, self.model, self._series, self._index = fit, fit.model, fit.series, divergence_index(statistic)
        markov_step(self.model, True)
        self.divergence = next(
            (name for name, index in DIVERGENCES.items() if index == self._index), f"index {self._index:g}"
        )
        self._theta = fit.estimator.admissible(fit.series, fit.estimate)
        self.params = as_params(self.model, self._theta)
        self._given = None if cells is None else given_cells(cells)
        self._cells, self.observed, self.expected, self.statistic = self._table(fit.series, self._theta, _FINE / 100)
        self.cells = self._cells.labels
        self.effective_size = calibration.effective_size(self.model, self._theta, len(fit.series.present))
        self.null, obstacle = self._limit_law(method)
        self.weights = None if self.null is None else self.null.weights
        self.asymptotic_pvalue = math.nan if self.null is None else float(self.null.sf(self.statistic))
        fitted = len(fit.estimator.free) if self.null is None else self.null.marginal_parameters
        self.textbook_df = len(self.cells) - 1 - fitted
        self.textbook_pvalue = _chi2_tail(self.statistic, self.textbook_df)
        self.calibration, self.reason = self._choose(obstacle) if method == "auto" else (method, "it was asked for")
        self.pvalue, self.replications, self.failed = self.asymptotic_pvalue, 0, 0
        if self.calibration == "confidence-set":
            try:
                self.pvalue = self._over_confidence_set()
            except SymcountError as error:
                if method != "auto":
                    raise
                self.calibration = "bootstrap"
                self.reason += f", and at the edge of the confidence set {error.message}"
        if self.calibration == "bootstrap":
            found = self._bootstrap(replications, generator)
            self.pvalue, self.replications, self.failed = found.pvalue, found.replications, found.failed

    def _table(self, series: Series, theta: Floats, tolerance: float) -> tuple[Cells, Integers, Floats, float]:
        length = len(series.present)
        if self.fit.estimator.free:
            masses, fewest = marginal(self.model, theta, tolerance), 3
        else:
            masses, fewest = _specified_marginal(self.model, tuple(theta), tolerance), 2
        cells = self._given or chosen_cells(masses, length, fewest)
        check_cells(cells, probabilities := cells.totals(masses))
        observed = cells.counts(series.present)
        return cells, observed, length * probabilities, float(divergence(observed, length * probabilities, self._index))

    def _limit_law(self, method: str) -> tuple[NullLaw | None, str]:
        try:
            if self._series.has_gaps:
                raise UnsupportedError("the limit law needs a series without missing values")
            if not self.fit.estimator.free:
                return _specified_law(self.model, tuple(self._theta), self._cells), ""
            return self._fitted_law(self._theta, _FINE), ""
        except (UnsupportedError, LimitError) as error:
            if method in ("asymptotic", "confidence-set"):
                raise
            return None, error.message

    def _fitted_law(self, theta: Floats, tolerance: float) -> NullLaw:
        # A simulated information need only be precise beside the estimate at which it is taken.
        path = min(max(4 * len(self._series), 4_000), 100_000)
        estimator, directions = self.fit.estimator, self.fit.estimate.directions
        return null_law(self.model, theta, self._cells, estimator, directions, tolerance=tolerance, path=path)

    def _choose(self, obstacle: str) -> tuple[str, str]:
        if self.null is None:
            return "bootstrap", obstacle
        flags, size, least = self.fit.estimate.flags, self.effective_size, calibration.TRUSTED_FROM
        if flags.keys() & {"inadmissible", "no-solution"}:
            return "bootstrap", "the estimate is not an admissible solution, so the region's nearest point is tested"
        if self.expected.min() < 1 or math.isinf(self.statistic):
            return "bootstrap", "a cell is empty or has an expected count below 1"
        by_cells = len(self._series) / self.null.largest_if_specified
        if size < least:
            has_errors = self.fit.estimator.free and "no-standard-errors" not in self.fit.flags
            reason = f"the effective sample size, {size:.3g}, is below {least:g}"
            return "confidence-set" if has_errors else "bootstrap", reason
        if by_cells < (least if math.isnan(size) else least / 2):  # an alternating series has a precise mean
            return "bootstrap", f"the effective sample size of the cell frequencies is only {by_cells:.3g}"
        if "boundary" in flags:
            reason = "the estimate is on the boundary of the region"
            # What a likelihood leaves unfitted is independent of its estimate, so the law with the boundary's
            # parameters counted as known is safe. It stands in where each refit would need a large chain.
            if self.fit.estimator.is_likelihood and not (is_observed(self.model) and self.model.lag <= 1):
                return "confidence-set", f"{reason}, and the parameters there are counted as known"
            return "bootstrap", reason
        return "asymptotic", f"the effective sample size, {by_cells if math.isnan(size) else size:.0f}, is large enough"

    def _over_confidence_set(self) -> float:
        """A short series understates its own dependence, so the law is also taken where dependence is stronger."""
        far = calibration.more_persistent(self.model, self._theta, self.fit.full_covariance)
        if far is self._theta:
            return self.asymptotic_pvalue
        try:
            law = self._fitted_law(far, _ROUGH)
        except UnsupportedError:  # the estimator's moments fail there; the law for known parameters is wider still
            law = null_law(self.model, far, self._cells, None, tolerance=_ROUGH)
        return max(self.asymptotic_pvalue, float(law.sf(self.statistic)))

    def _bootstrap(self, replications: int | None, generator: np.random.Generator) -> calibration.Simulated:
        model, estimator = self.model, self.fit.estimator
        most, enough = _REFITS if estimator.free else _DRAWS
        if replications is not None:  # all of them are run
            most = enough = replications
        batches = calibration.simulated_like(model, self._theta, self._series, most, generator, batch=100)
        if not estimator.free:  # a Monte Carlo test, whose level is exact
            tables = (self._cells.tables(batch[:, self._series.counts >= 0]) for batch in batches)
            hits = (divergence(table, self.expected, self._index) >= self.statistic * (1 - 1e-12) for table in tables)
            return calibration.bootstrap_pvalue((hit for batch in hits for hit in batch.tolist()), enough)
        own = calibration.surprise(model, self._theta, self.statistic, len(self._cells))
        start = Start(self._theta, self.fit.estimate.peak)

        def is_as_extreme(series: Series) -> bool | None:
            try:
                theta = estimator.admissible(series, estimator.estimate(series, start))
                cells, _, _, statistic = self._table(series, theta, math.inf)
            except SymcountError:
                return None
            return calibration.surprise(model, theta, statistic, len(cells)) >= own - 1e-6

        found = calibration.bootstrap_pvalue((is_as_extreme(Series(x)) for batch in batches for x in batch), enough)
        if found.replications < found.failed:
            raise SymcountError(f"the bootstrap failed: {found.failed} of its series could not be fitted or tested")
        return found

    @cached_property
    def deviations(self) -> Floats:
        """The standard deviation of each cell's observed less expected count."""
        if self.null is None:
            return np.full(len(self.cells), np.nan)
        return np.sqrt(len(self._series) * np.maximum(np.diag(self.null.covariance), 0.0))

    @property
    def residuals(self) -> Floats:
        return (self.observed - self.expected) / np.where(self.deviations > 1e-6, self.deviations, np.nan)

    @property
    def flags(self) -> dict[str, str]:
        return self.fit.flags

    def critical_value(self, level: float = 0.05) -> float:
        """Of the limit law."""
        if self.null is None:
            raise UnsupportedError(f"there is no limit law here: {self.reason}")
        return float(self.null.isf(check_level(level)))

    def columns(self) -> dict[str, Sequence[Any]]:
        expected, residuals = (
            [round(value, 2) for value in column.tolist()] for column in (self.expected, self.residuals)
        )
        return {"cell": self.cells, "observed": self.observed.tolist(), "expected": expected, "residual": residuals}

    def summary(self) -> str:
        how = f"{self.calibration}: {self.reason}"
        how += (
            f"; {self.replications} replications, {self.failed} more failed" if self.calibration == "bootstrap" else ""
        )
        rows = {
            "statistic": cell(self.statistic),
            "null weights": "none" if self.weights is None else " ".join(cell(w, 4) for w in self.weights),
            "p-value": f"{cell(self.pvalue, 4)}  ({how})",
            "limit law's p-value": cell(self.asymptotic_pvalue, 4)
            if self.calibration != "asymptotic" and self.null
            else "",
            "textbook χ² p-value": f"{cell(self.textbook_pvalue, 4)}  ({self.textbook_df} d.f., as if independent)",
        }
        if self.null and self.null.truncation_error > 10 * _FINE:
            rows["truncation"] = f"a heavy tail leaves a relative error of about {self.null.truncation_error:.0e}"
        if "inadmissible" in self.fit.estimate.flags:
            rows["tested at"] = ", ".join(f"{name} = {cell(value)}" for name, value in self.params.items())
        lines = [f"  {name:<21}{value}" for name, value in rows.items() if value]
        lines += [f"  ! {words}" for words in self.fit.estimate.flags.values()]
        title = f"{self.divergence.title()} test of the marginal distribution"
        return "\n".join([title, text_table(self.columns()), "", *lines])


def gof_null(
    model: Source,
    params: Any,
    cells: Any = (0, 5),
    estimator: str | None = None,
    known: Sequence[str] = (),
    *,
    route: str = "chain",
) -> NullLaw:
    """The limit law of the test statistic, when `estimator` fits all parameters that are not `known`.

    For a specified model, `route="closed-form"` adds up the derived lagged laws instead of solving the chain.
    """
    model = as_model(model)
    markov_step(model)
    theta, cells = region_of(model).point(params), given_cells(cells)
    values = as_params(model, theta)
    held = {
        str(name): values.get(str(name), 0.0)
        for name in (*([known] if isinstance(known, str) else known), *model.whole)
    }
    fitting = Estimator(model, "ml" if estimator is None else estimator, held)
    if route not in ("chain", "closed-form") or (route == "closed-form" and estimator is not None):
        raise ParameterError("route must be 'chain', or for a specified model 'closed-form'")
    if route == "closed-form":
        return null_law_by_formula(model, theta, cells)
    return null_law(model, theta, cells, None if estimator is None else fitting, path=100_000)
