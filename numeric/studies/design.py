"""What a study asks for, checked, and the work of one chunk of its replications."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from derivations.errors import ParameterError, SymcountError
from derivations.model import Model
from numeric.estimation.estimator import Estimator
from numeric.estimation.fit import Fit
from numeric.region import as_params, named_values, region_of
from numeric.series import Series
from numeric.simulation import simulator_of, whole_number
from numeric.testing.cells import divergence_index, given_cells
from numeric.testing.gof import CALIBRATIONS

CHUNK = 25  # replications; it fixes their seeds, so changing it changes every study's numbers
SPECIFIED = "specified"
_TEST_OPTIONS = {"method": "ml", "statistic": "pearson", "calibration": "auto", "cells": None, "replications": None}
_MOST_SETTINGS = 10_000
_WILDEST = 1e70  # error of a raw estimate, whose fourth power must stay finite

Tally = dict[str, float]  # sums, under keys "procedure|parameter|quantity"


def listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Mapping) or not hasattr(value, "__iter__") else list(value)


def grid_points(model: Model, params: Any) -> list[dict[str, float]]:
    """A mapping gives every combination of its values; a list of mappings gives each one's in turn."""
    points = []
    for grid in listed(params):
        if not isinstance(grid, Mapping):
            raise ParameterError(f"params must map each name to a value or a list of values; got {grid!r}")
        axes = [listed(values) for values in grid.values()]
        if not 0 < math.prod(map(len, axes)) <= _MOST_SETTINGS:
            raise ParameterError(f"a grid may have 1 to {_MOST_SETTINGS:,} points")
        points += [as_params(model, region_of(model).point(dict(zip(grid, values)))) for values in product(*axes)]
    if not points:
        raise ParameterError("params holds no point")
    return points


def test_options(test: Any) -> dict[str, Any]:
    options = {"method": test} if isinstance(test, str) else test
    if not isinstance(options, Mapping) or not options.keys() <= _TEST_OPTIONS.keys():
        raise ParameterError(f"a test is a method's name, or has the options {', '.join(_TEST_OPTIONS)}; got {test!r}")
    merged: dict[str, Any] = {**_TEST_OPTIONS, **options}
    divergence_index(merged["statistic"])
    if merged["cells"] is not None:
        given_cells(merged["cells"])
        merged["cells"] = tuple(map(int, merged["cells"]))
    if merged["replications"] is not None:
        whole_number(merged["replications"], "replications", 19)
    if merged["calibration"] not in CALIBRATIONS:
        raise ParameterError(f"calibration must be one of {', '.join(CALIBRATIONS)}; got {merged['calibration']!r}")
    return merged


def test_name(options: Mapping[str, Any]) -> str:
    changed = [f"{key}={value}" for key, value in options.items() if key != "method" and value != _TEST_OPTIONS[key]]
    return ", ".join([options["method"], *changed])


@dataclass(frozen=True)
class Design:
    model: Model  # that the series come from
    fitted: Model
    settings: list[tuple[dict[str, float], int]]  # parameters and length
    estimators: list[str]
    tests: list[dict[str, Any]]
    fixed: Sequence[str] | Mapping[str, float]  # names are held at their true values
    confidence: float
    level: float
    seed: int

    def estimator(self, method: str, truth: Mapping[str, float]) -> Estimator:
        given = named_values(self.fitted, self.fixed, "fixed") if isinstance(self.fixed, Mapping) else {}
        names = [] if isinstance(self.fixed, Mapping) else list(self.fixed)
        names += self.fitted.parameters if method == SPECIFIED else self.fitted.whole
        if unknown := [name for name in names if name not in truth and name not in given]:
            raise ParameterError(f"{', '.join(unknown)} has no true value to be held at; give it a value in fixed")
        held = {name: truth[name] for name in names if name in truth} | given
        return Estimator(self.fitted, "ml" if method == SPECIFIED else method, held)

    def run(self, setting: int, chunk: int, count: int) -> Tally:
        """Every procedure sees the same series, and their seeds depend on nothing but the arguments."""
        truth, length = self.settings[setting]
        seeds = np.random.SeedSequence(self.seed, spawn_key=(setting, chunk)).spawn(count)
        theta, tally = np.array([*truth.values()], dtype=float), Counter[str]()
        methods = dict.fromkeys([*self.estimators, *(test["method"] for test in self.tests)])
        estimators = {method: self.estimator(method, truth) for method in methods}
        with threadpool_limits(1):  # threads would compete with the other workers, and change the rounding
            for seed in seeds:
                series = Series(simulator_of(self.model).run(theta, length, 1, np.random.default_rng(seed))[0])
                fits = {method: _attempt(Fit, estimator, series) for method, estimator in estimators.items()}
                for method in self.estimators:
                    tally.update(self._of_fit(method, fits[method], truth))
                (test_seed,) = seed.spawn(1)  # shared, so that adding a test does not change another's figures
                for test in self.tests:
                    tally.update(self._of_test(test, fits[test["method"]], test_seed))
        return dict(tally)

    def _of_fit(self, method: str, fit: Fit | str, truth: Mapping[str, float]) -> Any:
        intervals = fit if isinstance(fit, str) else _attempt(fit.conf_int, self.confidence)
        if isinstance(fit, str) or isinstance(intervals, str):
            return {f"{method}||failed": 1, f"{method}|{intervals}|reason": 1}
        sums = {f"{method}||inadmissible": int(not fit.admissible), f"{method}||flagged": int(bool(fit.flags))}
        for name, (lower, upper) in intervals.items():
            error = fit.params[name] - (truth[name] if self.fitted == self.model else 0.0)
            error = min(max(error, -_WILDEST), _WILDEST)
            values = {"n": 1, "error": error, "square": error**2, "fourth": error**4}
            values["intervals"] = int(not math.isnan(lower))
            values["covered"] = int(lower <= truth.get(name, math.nan) <= upper)
            sums |= {f"{method}|{name}|{key}": value for key, value in values.items()}  # type: ignore[misc]
        return sums

    def _of_test(self, options: Mapping[str, Any], fit: Fit | str, seed: Any) -> Any:
        name, others = f"test {test_name(options)}", {key: value for key, value in options.items() if key != "method"}
        test = fit if isinstance(fit, str) else _attempt(fit.gof, seed=seed, **others)
        if isinstance(test, str):
            return {f"{name}||failed": 1, f"{name}|{test}|reason": 1}
        values = {
            "n": 1,
            "rejected": test.pvalue <= self.level,
            "limit law": test.asymptotic_pvalue <= self.level,
            "textbook": test.textbook_pvalue <= self.level,
            "calibrated": test.calibration != "asymptotic",
            "inadmissible": not test.fit.admissible,
            "flagged": bool(test.fit.estimate.flags),
        }
        return {f"{name}||{key}": int(value) for key, value in values.items()}


def _attempt(function: Any, *arguments: Any, **options: Any) -> Any:
    """The result, or the first clause of the reason why there is none."""
    try:
        return function(*arguments, **options)
    except SymcountError as error:
        return error.message.partition(":")[0].partition(" (")[0].replace("|", " ")
