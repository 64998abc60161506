"""Fitting a model, and the result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from derivations.errors import ParameterError, SymcountError
from derivations.source import Source, as_model
from numeric.estimation.bootstrap import Bootstrap
from numeric.estimation.estimate import Flags, Start, without
from numeric.estimation.estimator import METHODS, Estimator
from numeric.floats import Floats
from numeric.forecasts import Forecast, check_level, forecast
from numeric.likelihood import loglik
from numeric.region import as_params, region_of
from numeric.reports import Report, cell, text_table
from numeric.series import Series, as_series
from numeric.simulation import whole_number
from numeric.testing import diagnostics
from numeric.testing.gof import GofTest


class Fit(Report):
    """A fitted model. Standard errors, likelihoods and diagnostics are computed when first asked for.

    Attributes:
        params: Every parameter's value, the fixed ones included. An inadmissible estimate stands here raw.
        method: The method's short name.
        nobs: The number of values that are not missing.
        fixed: The parameters that were held fixed.
    """

    exported = (
        "model",
        "method",
        "nobs",
        "params",
        "se",
        "fixed",
        "loglik",
        "aic",
        "bic",
        "admissible",
        "flags",
        "equations",
        "roots",
    )

    def __init__(self, estimator: Estimator, series: Series) -> None:
        self.estimator, self.series = estimator, series
        self.model, self.method, self.fixed = estimator.model, estimator.method, estimator.fixed
        self.estimate = estimator.estimate(series)
        self.params = as_params(self.model, self.estimate.theta)
        self.nobs = len(series.present)

    @cached_property
    def _uncertainty(self) -> tuple[Floats, Flags]:
        covariance, flags = self.estimate.covariance()
        # A ridge that rises towards infinity, as a Beta law's does towards a constant, ends with no boundary in sight.
        reach = np.maximum(np.abs(self.estimate.theta), 100.0 * (1 + self.series.counts.max()))
        lost = {name for name, is_lost in zip(self.model.parameters, np.diag(covariance) > reach**2) if is_lost}
        if lost:
            words = f"the data put no bound on {', '.join(sorted(lost))}"
            flags = flags | {"unidentified": "; ".join(filter(None, [flags.get("unidentified"), words]))}
        return without(self.model, covariance, lost), flags

    @property
    def full_covariance(self) -> Floats:
        return self._uncertainty[0]

    @property
    def cov(self) -> Any:
        """The estimates' asymptotic covariance, as a pandas DataFrame."""
        import pandas as pd

        free = list(self.estimator.free)
        return pd.DataFrame(self.full_covariance, self.model.parameters, self.model.parameters).loc[free, free]

    @cached_property
    def se(self) -> dict[str, float]:
        """Standard errors of the estimated parameters; where one is nan, `flags` says why."""
        variances = dict(zip(self.model.parameters, np.diag(self.full_covariance).tolist()))
        return {name: math.sqrt(variances[name]) if variances[name] >= 0 else math.nan for name in self.estimator.free}

    @property
    def flags(self) -> Flags:
        """All that went wrong or needs care, by code; empty for a clean fit."""
        return self.estimate.flags | self._uncertainty[1]

    @property
    def admissible(self) -> bool:
        """Whether the estimate is in the model's region."""
        return "inadmissible" not in self.estimate.flags

    @property
    def roots(self) -> list[dict[str, float]]:
        """Every admissible solution of the moment equations."""
        return self.estimate.details.get("roots", [])

    @property
    def equations(self) -> list[dict[str, Any]]:
        """For a moment fit, each statistic with its derived formula and its sample value."""
        if (system := self.estimator.equations) is None:
            return []
        rows = zip(system.labels, system.formulas(), self.estimate.details["sample"].tolist())
        return [{"statistic": label, "formula": formula, "sample": value} for label, formula, value in rows]

    @property
    def overidentification(self) -> dict[str, float] | None:
        """For GMM with more equations than parameters, Hansen's J statistic, its degrees of freedom and p-value."""
        from scipy.special import chdtrc

        if "misfit" not in self.estimate.details:
            return None
        statistic = self.nobs * self.estimate.details["misfit"]
        freedom = len(self.estimate.details["sample"]) - len(self.estimator.free)
        return {"statistic": statistic, "df": freedom, "pvalue": float(chdtrc(freedom, statistic))}

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Wald intervals. They are not cut off at the region's boundary."""
        z = NormalDist().inv_cdf((1 + check_level(level)) / 2)
        return {name: (self.params[name] - z * se, self.params[name] + z * se) for name, se in self.se.items()}

    @cached_property
    def _loglik(self) -> tuple[float, str]:
        if self.estimate.loglik is not None:
            return self.estimate.loglik, ""
        try:
            return loglik(self.model, self.params, self.series), ""
        except SymcountError as error:
            return math.nan, error.message

    @property
    def loglik(self) -> float:
        """The conditional log-likelihood for "cml"; otherwise the full one at the estimate, or nan if there is none."""
        return self._loglik[0]

    @property
    def aic(self) -> float:
        return 2 * len(self.estimator.free) - 2 * self.loglik

    @property
    def bic(self) -> float:
        used = int((self.series.counts[self.model.lag :] >= 0).sum()) if self.method == "cml" else self.nobs
        return math.log(used) * len(self.estimator.free) - 2 * self.loglik

    @property
    def _theta(self) -> Floats:
        if not self.admissible:
            raise ParameterError(f"{self.estimate.flags['inadmissible']}; use method 'ml' for an estimate within it")
        return self.estimate.theta

    def gof(
        self,
        cells: Any = None,
        *,
        statistic: str | float = "pearson",
        calibration: str = "auto",
        replications: int | None = None,
        seed: Any = 0,
    ) -> GofTest:
        """Test the marginal distribution, allowing for this fit's method and fixed parameters. See `symcount.gof`."""
        return GofTest(self, cells, statistic, calibration, replications, seed)

    def forecast(self, horizon: int = 1, *, level: float = 0.95) -> Forecast:
        """The laws of the next values, at the estimate."""
        return forecast(self.model, as_params(self.model, self._theta), self.series, horizon, level=level)

    def bootstrap(self, replications: int = 500, *, level: float = 0.95, seed: Any = 0) -> Bootstrap:
        """Refit series simulated at the estimate."""
        start = Start(self._theta, self.estimate.peak)
        return Bootstrap(self.estimator, self.series, start, replications, level, seed)

    @cached_property
    def residuals(self) -> Any:
        """Pearson residuals, as a pandas Series with the data's index; nan where the past is too short to predict."""
        import pandas as pd

        values = diagnostics.pearson_residuals(self.model, self._theta, self.series.counts)
        return pd.Series(values, self.series.index, name="residual")

    def residual_acf(self, lags: int = 12) -> Floats:
        """The residuals' autocorrelations at lags 1, …, `lags`."""
        return diagnostics.autocorrelations(self.residuals.to_numpy(), whole_number(lags, "lags"))

    def pit(self, bins: int = 10) -> Floats:
        """The share of each bin of the probability integral transform; all are near 1/bins for a good fit."""
        return diagnostics.pit(self.model, self._theta, self.series.counts, whole_number(bins, "bins", 2))

    def scores(self) -> dict[str, float]:
        """Mean logarithmic, quadratic, spherical and ranked probability scores; lower is better."""
        return diagnostics.scores(self.model, self._theta, self.series.counts)

    def dispersion_test(self) -> diagnostics.IndexTest:
        """Is variance/mean what the model says?"""
        return diagnostics.index_test("dispersion", self.estimator, self._theta, self.estimate.directions, self.series)

    def zero_inflation_test(self) -> diagnostics.IndexTest:
        """Are there as many zeros as the model says, for the mean?"""
        return diagnostics.index_test(
            "zero-inflation", self.estimator, self._theta, self.estimate.directions, self.series
        )

    def columns(self) -> dict[str, Sequence[Any]]:
        names, intervals = self.model.parameters, self.conf_int()
        lower, upper = ([intervals[name][end] if name in intervals else None for name in names] for end in (0, 1))
        estimates, errors = [self.params[name] for name in names], [self.se.get(name) for name in names]
        return {"parameter": names, "estimate": estimates, "se": errors, "lower 95%": lower, "upper 95%": upper}

    def _overreaching(self) -> list[str]:
        def is_outside(name: str, end: float) -> bool:
            broken = region_of(self.model).violated(np.array([*(self.params | {name: end}).values()], float))
            return any(len(condition.value.symbols) == 1 for condition in broken)  # the others could give way

        intervals = self.conf_int().items()
        return [name for name, ends in intervals if any(end == end and is_outside(name, end) for end in ends)]

    def summary(self) -> str:
        how = f"Fitted by {METHODS[self.method]} to" if self.estimator.free else "Specified in full, for"
        missing = f", with {len(self.series) - self.nobs} missing" if self.series.has_gaps else ""
        lines = [*str(self.model).splitlines(), "", f"{how} {self.nobs} values{missing}"]
        if equations := self.equations:
            table = {"equation": [f"{e['statistic']} = {e['formula']}" for e in equations]}
            lines += [text_table(table | {"sample": [e["sample"] for e in equations]}), ""]
        columns = self.columns()
        lines.append(text_table(columns | {"se": ["fixed" if se is None else se for se in columns["se"]]}))
        if names := self._overreaching():
            lines.append(f"  the intervals are symmetric, and for {', '.join(names)} reach outside the region")
        kind = "conditional log-likelihood" if self.method == "cml" else "log-likelihood"
        if not self._loglik[1]:
            lines.append(f"  {kind} {self.loglik:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}")
        elif self.admissible:
            lines.append(f"  no {kind}: {self._loglik[1]}")
        if test := self.overidentification:
            lines.append(f"  J = {cell(test['statistic'])} on {test['df']} d.f., p-value {cell(test['pvalue'], 4)}")
        if (error := self.estimate.details.get("truncation_error", 0)) > 1e-6:
            cap = self.estimate.details["truncation"]
            lines.append(f"  the truncation at {cap} leaves an error of about {error:.1g}")
        return "\n".join(lines + [f"  ! {message}" for message in self.flags.values()])


def fit(
    model: Source,
    x: Any,
    method: str = "ml",
    fixed: Any = None,
    *,
    moments: Sequence[str] | None = None,
    starts: int | None = None,
) -> Fit:
    """Estimate the parameters that are not `fixed`.

    Args:
        model: A model, its text or a catalogue name.
        x: The counts: a list, or a NumPy, pandas or polars series. None and nan are missing values.
        method: "ml", "cml", "yw", "mom", "gmm" or "cls".
        fixed: Values by name; whole-number parameters must be among them.
        moments: For "mom" and "gmm", your own statistics, such as `["E(X[t])", "P(X[t] = 0)"]`.
        starts: For "ml" and "cml", the number of starting points, if not the default.
    """
    count = None if starts is None else whole_number(starts, "starts")
    return Fit(Estimator(as_model(model), method, fixed, moments, count), as_series(x))


def gof(
    model: Source,
    x: Any,
    known: Any = None,
    method: str = "ml",
    cells: Any = None,
    *,
    statistic: str | float = "pearson",
    calibration: str = "auto",
    replications: int | None = None,
    seed: Any = 0,
) -> GofTest:
    """Test the model's marginal distribution, after estimating whatever is not `known`.

    Args:
        model: A model, its text or a catalogue name.
        x: The counts.
        known: Parameter values by name.
        method: The estimator of the others.
        cells: (low, high) for <= low, low + 1, …, >= high; or three or more numbers, the largest value of each cell
            but the last. By default, cells with expected counts of 5 or more.
        statistic: "pearson", "likelihood-ratio", "freeman-tukey", "cressie-read", or any Cressie–Read index.
        calibration: "auto", or to force one, "asymptotic", "confidence-set" or "bootstrap".
        replications: Of a bootstrap. By default it stops once the p-value is clearly large.
        seed: The bootstrap's seed.
    """
    fitted = fit(model, x, method, known)
    return fitted.gof(cells, statistic=statistic, calibration=calibration, replications=replications, seed=seed)
