"""An estimator: a model, a method and the parameters held fixed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from derivations.errors import ParameterError
from derivations.markov.step import require_specified
from derivations.model import Model
from numeric.estimation.by_likelihood import fit_likelihood
from numeric.estimation.by_moments import fit_moments, nearest_admissible
from numeric.estimation.by_prediction import fit_predictions
from numeric.estimation.equations import Equations, equations_for, regression
from numeric.estimation.estimate import Estimate, Start
from numeric.floats import Floats
from numeric.region import named_values, region_of, split
from numeric.series import Series

METHODS = {
    "ml": "maximum likelihood",
    "cml": "conditional maximum likelihood",
    "yw": "Yule–Walker",
    "mom": "the method of moments",
    "gmm": "the generalised method of moments",
    "cls": "conditional least squares",
}


class Estimator:
    def __init__(
        self,
        model: Model,
        method: str,
        fixed: Any = None,
        moments: Sequence[str] | None = None,
        starts: int | None = None,
    ) -> None:
        if not isinstance(method, str) or method not in METHODS:
            raise ParameterError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
        if moments is not None and method not in ("mom", "gmm"):
            raise ParameterError("moments=... goes with method 'mom' or 'gmm'")
        self.model, self.method, self.moments, self.starts = model, method, moments, starts
        self.fixed = named_values(model, fixed, "fixed")
        self.free, self.values = split(model, self.fixed)
        self.is_likelihood = method in ("ml", "cml")

    @cached_property
    def equations(self) -> Equations | None:
        if self.is_likelihood or not self.free or (self.method == "cls" and regression(self.model) is None):
            return None
        return equations_for(self.model, self.method, self.free, self.values, self.moments)

    def estimate(self, series: Series, start: Start | None = None) -> Estimate:
        """With a `start`, a search goes from there alone, unless it fails."""
        model = self.model
        series.check_bound(region_of(model).ceiling(self.values))
        if not self.free:
            theta = region_of(model).point(self.fixed)
            return Estimate(theta, {}, lambda: (np.zeros((len(theta), len(theta))), {}))
        if self.equations is not None:
            return fit_moments(self.equations, series, self.values)
        require_specified(model)
        series.check_variation(model.lag + len(self.free) + 1)
        if self.method == "cls":
            return fit_predictions(model, series, self.free, self.values, None if start is None else start.theta)
        return fit_likelihood(model, series, self.free, self.values, self.method == "cml", start, self.starts)

    def admissible(self, series: Series, estimate: Estimate) -> Floats:
        """The estimate, or the nearest point of the region if it lies outside."""
        if self.equations is None or "inadmissible" not in estimate.flags:
            return estimate.theta
        return nearest_admissible(self.equations, series, self.values, estimate.theta)
