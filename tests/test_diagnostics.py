"""Diagnostics against enumerated predictive laws, known null laws and simulation."""

import numpy as np
import pytest
from markov_cases import CASES, NAN, chain_of, ingarch_paths, law_after, series_of
from scipy import stats

import symcount as sc

SIZE = 22


def check(fit, x, times, laws):
    """Every diagnostic, from the predictive laws at the given times."""
    values, seen, rows = np.arange(laws.shape[1]), x[times].astype(int), np.arange(len(times))
    mean = laws @ values
    residuals = (seen - mean) / np.sqrt(laws @ values**2 - mean**2)
    assert fit.residuals.to_numpy()[times] == pytest.approx(residuals, abs=1e-6)
    mass, below, norm = laws[rows, seen], laws.cumsum(axis=1), np.square(laws).sum(axis=1)
    expected = {
        "logarithmic": -np.log(mass).mean(),
        "quadratic": (norm - 2 * mass).mean(),
        "spherical": -(mass / np.sqrt(norm)).mean(),
        "ranked_probability": np.square(below - (values >= seen[:, None])).sum(axis=1).mean(),
    }
    assert fit.scores() == pytest.approx(expected, abs=1e-6)
    shares = [np.interp(np.linspace(0, 1, 5), [top - p, top], [0, 1]) for top, p in zip(below[rows, seen], mass)]
    return np.diff(np.mean(shares, axis=0))


@pytest.mark.parametrize("gaps", [(), (4,)], ids=str)
@pytest.mark.parametrize("name", ["inar1", "two lags", "seasonal", "switching", "bilinear", "copies", "own pmf"])
def test_against_enumeration(name, gaps):
    text, params = CASES[name][:2]
    x = series_of(name, gaps)
    fit = sc.fit(text, x, fixed=params)
    times = [t for t in range(fit.model.lag, len(x)) if t not in gaps]
    shares = check(fit, x, times, np.array([law_after(chain_of(name), x[:t], 1, SIZE) for t in times]))
    assert fit.pit(4) == pytest.approx(shares, abs=1e-6)
    assert fit.residuals[list(gaps)].isna().all()


def test_ingarch_with_a_peak():
    x, means = np.array([2, 0, 7, 400, 350, 90, 12]), [1 / 0.3]
    for value in x[:-1]:
        means.append(1 + 0.3 * value + 0.4 * means[-1])
    fit = sc.fit("ingarch11", x, fixed={"w": 1, "alpha": 0.3, "beta": 0.4})
    times, means = np.arange(1, len(x)), np.array(means[1:])
    laws = stats.poisson.pmf(np.arange(600), means[:, None])
    assert fit.residuals[1:].to_numpy() == pytest.approx((x[1:] - means) / np.sqrt(means))
    assert fit.scores()["logarithmic"] == pytest.approx(-stats.poisson.logpmf(x[1:], means).mean())
    misses = laws.cumsum(axis=1) - (np.arange(600) >= x[times, None])
    assert fit.scores()["ranked_probability"] == pytest.approx(np.square(misses).sum(axis=1).mean())


def test_ingarch_with_gaps():
    x, times = np.array([2, NAN, 7, 4, NAN, 0, 3]), [2, 3, 5, 6]
    fit = sc.fit("ingarch11", x, fixed={"w": 1, "alpha": 0.3, "beta": 0.4})
    paths = (ingarch_paths(x[:t]) for t in times)
    laws = np.array([w @ stats.poisson.pmf(np.arange(50), means[:, None]) / w.sum() for means, w in paths])
    assert fit.pit(4) == pytest.approx(check(fit, x, times, laws), abs=1e-6)


def test_a_true_model_leaves_white_residuals_and_a_flat_histogram():
    text, params = CASES["hidden Markov"]
    fit = sc.fit(text, sc.simulate(text, params, 10_000, seed=1), fixed=params)
    assert fit.residuals.var() == pytest.approx(1, abs=0.05)
    assert np.abs(fit.residual_acf(5)).max() < 0.035
    assert fit.pit(5) == pytest.approx(0.2, abs=0.012)


def test_null_laws_of_the_poisson_inar1_are_the_known_ones():
    x = sc.simulate("inar1", {"alpha": 0.5, "lam": 1}, 300, seed=1)
    fit = sc.fit("inar1", x, "yw")
    alpha, mean, dispersion = fit.params["alpha"], x.mean(), fit.dispersion_test()
    assert dispersion.statistic == pytest.approx(x.var() / mean)
    assert dispersion.expected == pytest.approx(1 - (1 + alpha) / (1 - alpha) / 300)
    assert dispersion.sd**2 == pytest.approx(2 * (1 + alpha**2) / (1 - alpha**2) / 300)
    powers = alpha ** np.abs(np.arange(-200, 201))
    zeros = fit.zero_inflation_test()
    assert zeros.statistic == pytest.approx(1 + np.log((x == 0).mean()) / mean)
    assert zeros.sd**2 == pytest.approx((np.expm1(mean * powers) - mean * powers).sum() / mean**2 / 300)


def test_null_law_allows_for_the_estimate():
    paths = sc.simulate("inar1-nb", {"alpha": 0.4, "r": 2, "p": 0.6}, 500, paths=150, seed=1)
    tests = [sc.fit("inar1-nb", x, "cml").zero_inflation_test() for x in paths]
    scores = np.array([(test.statistic - test.expected) / test.sd for test in tests])
    assert abs(scores.mean()) < 0.3 and 0.8 < scores.std() < 1.2


def test_a_nearly_matched_index_is_bootstrapped():
    x = sc.simulate("iid(innovations=nb)", {"r": 8, "p": 0.8}, 400, seed=1)
    test = sc.fit("iid(innovations=nb)", x).dispersion_test()
    assert test.calibration.startswith("bootstrap") and test.pvalue > 0.01


def test_indices_without_a_null_law_are_refused():
    x = sc.simulate("inar1-nb", {"alpha": 0.4, "r": 2, "p": 0.5}, 200, seed=1)
    with pytest.raises(sc.SymcountError, match="matched"):
        sc.fit("inar1-nb", x, "yw").dispersion_test()
    with pytest.raises(sc.SymcountError, match="rules out a zero"):
        sc.fit("iid", [0, 150, 200, 170]).zero_inflation_test()


def test_missing_values_before_the_series_change_no_score():
    known = {"alpha": 0.5, "lam": 1}
    scores = sc.fit("inar1", [None, None, 6, 1, 0, 2, 1], fixed=known).scores()
    assert scores == pytest.approx(sc.fit("inar1", [6, 1, 0, 2, 1], fixed=known).scores())
