"""Likelihoods against enumeration, and their gradients against differences."""

import math
from itertools import pairwise

import numpy as np
import pytest
from markov_cases import CASES, NAN, chain_of, ingarch_paths, probability, series_of
from scipy import stats

import symcount as sc
from numeric.likelihood import settled
from numeric.region import region_of
from numeric.series import as_series


@pytest.mark.parametrize("gaps", [(), (3,), (0, 4, 5, 8)], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_likelihood_is_the_enumerated_probability(name, gaps):
    text, params = CASES[name][:2]
    x, chain, lag = series_of(name, gaps), chain_of(name), sc.Model(text).lag
    full, head = (math.log(probability(chain, part)) for part in (x, x[:lag]))
    assert sc.loglik(text, params, x) == pytest.approx(full, abs=1e-7)
    assert sc.loglik(text, params, x, conditional=True) == pytest.approx(full - head, abs=1e-7)


@pytest.mark.parametrize(("gaps", "conditional"), [((), False), ((1, 5), True)])
@pytest.mark.parametrize("name", CASES)
def test_gradient_is_the_slope(name, gaps, conditional):
    model = sc.Model(CASES[name][0])
    theta = region_of(model).point(CASES[name][1])
    likelihood = settled(model, as_series(series_of(name, gaps)).counts, theta, conditional)[0][1]
    gradient = likelihood.evaluate(theta, True)[1]
    for parameter, slope, step in zip(model.parameters, gradient, 1e-5 * np.eye(len(theta))):
        if parameter not in model.whole:
            rise = likelihood.evaluate(theta + step)[0] - likelihood.evaluate(theta - step)[0]
            assert slope == pytest.approx(rise / 2e-5, rel=1e-5, abs=1e-5), parameter


def test_a_peak_far_above_the_stationary_range_is_possible():
    x, params = np.array([1, 0, 3, 900, 500, 2]), {"alpha": 0.5, "beta": 1}
    steps = stats.poisson.logpmf(x[1:], 1 + 0.5 * x[:-1]).sum()
    assert sc.loglik("inarch1", params, x) == pytest.approx(steps + math.log(sc.stationary_law("inarch1", params)[1]))


def test_large_counts():
    x, alpha, lam = [5000, 5100, 4950, 7256], 0.6, 2000
    expected = stats.poisson.logpmf(x[0], lam / (1 - alpha))
    for before, now in pairwise(x):
        kept = np.arange(min(before, now) + 1)
        expected += np.logaddexp.reduce(stats.binom.logpmf(kept, before, alpha) + stats.poisson.logpmf(now - kept, lam))
    assert sc.loglik("inar1", {"alpha": alpha, "lam": lam}, x) == pytest.approx(expected, abs=1e-7)


def test_an_improbable_first_value_keeps_its_digits():
    """Reporting a Poisson INAR(1) leaves a Poisson marginal law, which the chain does not know."""
    found = sc.loglik("underreported", {"alpha": 0.5, "lam": 1, "q": 0.5}, [30])
    assert found == pytest.approx(stats.poisson.logpmf(30, 1), abs=1e-7)


def test_ingarch_starts_its_recursion_at_the_mean():
    x, mean, expected = [2, 0, 5, 3, 9, 1], 1 / 0.3, 0.0
    for value in x:
        expected += stats.poisson.logpmf(value, mean)
        mean = 1 + 0.3 * value + 0.4 * mean
    assert sc.loglik("ingarch11", {"w": 1, "alpha": 0.3, "beta": 0.4}, x) == pytest.approx(expected)


def test_impossible_data():
    assert sc.loglik("binomial-ar1", {"n": 3, "pi": 0.4, "rho": 0.2}, [1, 4]) == -math.inf
    even = "X[t] = 2*thin(a, Y[t-1]); Y[t] ~ Poisson(lam)"
    assert sc.loglik(even, {"a": 0.5, "lam": 2}, [2, NAN, 3]) == -math.inf


@pytest.mark.parametrize("x", [[2, NAN, 5, 3], [2, NAN, NAN, 9, NAN, 1, 0], [NAN, 4, NAN, 30, NAN, 2, NAN]], ids=str)
def test_ingarch_sums_over_missing_values(x):
    params, known = {"w": 1, "alpha": 0.3, "beta": 0.4}, np.flatnonzero(~np.isnan(x))
    assert sc.loglik("ingarch11", params, x) == pytest.approx(math.log(ingarch_paths(x[known[0] :])[1].sum()), abs=1e-7)


def test_an_impossible_step_is_not_hidden_by_one_that_can_happen_in_two_ways():
    assert sc.loglik("X[t] = Bernoulli(a)*(1 + thin(b, X[t-1]))", {"a": 0.35, "b": 0.25}, [1, 0, 400]) == -math.inf
