"""Forecasts and stationary laws against enumeration."""

import numpy as np
import pandas as pd
import pytest
from markov_cases import CASES, NAN, chain_of, ingarch_paths, law_after, probability, series_of
from scipy import stats

import symcount as sc

INGARCH = {"w": 1, "alpha": 0.3, "beta": 0.4}


def padded(law, size):
    return np.pad(law, [(0, size)] * law.ndim)[(slice(size),) * law.ndim]


@pytest.mark.parametrize("gaps", [(), (2, 8)], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_forecast_is_the_enumerated_conditional_law(name, gaps):
    x = series_of(name, gaps)
    pmf = sc.forecast(*CASES[name][:2], x, 3).pmf
    assert pmf.sum(axis=1) == pytest.approx(1, abs=1e-11)
    for steps in (1, 3):
        assert padded(pmf[steps - 1], 5) == pytest.approx(law_after(chain_of(name), x, steps, 5), abs=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_stationary_and_lagged_laws(name):
    chain, (text, params) = chain_of(name), CASES[name][:2]
    expected = [probability(chain, [value]) for value in range(6)]
    assert padded(sc.stationary_law(text, params), 6) == pytest.approx(expected, abs=1e-9)
    joint = np.array([[probability(chain, [j, NAN, i]) for j in range(3)] for i in range(3)])
    for route in ("auto", "chain"):
        assert padded(sc.lagged_law(text, params, 2, route=route), 3) == pytest.approx(joint, abs=1e-8)


def test_large_counts():
    pmf = sc.forecast("inar1", {"alpha": 0.6, "lam": 50}, [3, 7256], 2).pmf[1]
    values = np.arange(len(pmf))
    expected = np.convolve(stats.binom.pmf(values, 7256, 0.36), stats.poisson.pmf(values, 80))[: len(pmf)]
    assert pmf == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("x", "horizon"), [([2, 0, 7, 4], 3), ([2, NAN, 7, 4], 2), ([2, NAN, 7, NAN], 1)], ids=str)
def test_ingarch_forecast_is_the_sum_over_paths(x, horizon):
    for steps, law in enumerate(sc.forecast("ingarch11", INGARCH, x, horizon).pmf):
        means, weights = ingarch_paths([*x, *[NAN] * steps])
        expected = weights @ stats.poisson.pmf(np.arange(40), means[:, None]) / weights.sum()
        assert padded(law, 40) == pytest.approx(expected, abs=1e-10)


def test_ingarch_stationary_law_has_the_known_moments():
    law = sc.stationary_law("ingarch11", INGARCH)
    values = np.arange(len(law))
    assert law @ values == pytest.approx(1 / 0.3, abs=1e-9)
    assert law @ (values - 1 / 0.3) ** 2 == pytest.approx((1 - 0.49 + 0.09) / (1 - 0.49) / 0.3, abs=1e-8)


def test_summaries_and_dates():
    x = pd.Series([1, 4, 2], pd.to_datetime(["2020-01-31", "2020-02-29", "2020-03-31"]))
    found, law = sc.forecast("iid", {"lam": 6.5}, x, 2, level=0.9), stats.poisson(6.5)
    assert found.mean == pytest.approx([6.5, 6.5])
    assert [found.lower[0], found.median[0], found.upper[0]] == law.ppf([0.05, 0.5, 0.95]).tolist()
    assert found.to_dict()["index"] == ["2020-04-30", "2020-05-31"]


def test_an_impossible_past_is_an_error():
    with pytest.raises(sc.SymcountError, match="position 2"):
        sc.forecast("binomial-ar1", {"n": 3, "pi": 0.4, "rho": 0.2}, [1, 4])
