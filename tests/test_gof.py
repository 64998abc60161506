"""The goodness-of-fit test, against exact weights, closed forms and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symcount as sc
from numeric.chain.chain import Chain, shape_of, truncations
from numeric.testing.information import exact_information, simulated_information

INAR = {"alpha": 0.5, "lam": 1.5}
HMM = {"g01": 0.1, "g10": 0.25, "l0": 1, "l1": 5}


@pytest.fixture(scope="module")
def x():
    return sc.simulate("inar1", INAR, 500, seed=1)


@pytest.mark.parametrize("rho", [0.6, -0.3])
def test_binomial_weights(rho):
    params, k = {"n": 5, "pi": 0.4, "rho": rho}, np.arange(1, 6)
    exact = (1 + rho**k) / (1 - rho**k)
    assert_allclose(sc.gof_null("binomial-ar1", params).weights, np.sort(exact)[::-1], rtol=1e-9)
    fitted = sc.gof_null("binomial-ar1", params, estimator="yw").weights
    assert_allclose(fitted[fitted > 1e-9], np.sort(exact[1:])[::-1], rtol=1e-9)


def test_ndarma_weights_are_all_equal():
    first = 0.4 + 0.2 * (1 - 0.4 - 0.2)  # the autocorrelations fall by phi1 from here
    weights = sc.gof_null("ndarma11", {"phi1": 0.4, "psi1": 0.2, "mu": 2.5}).weights
    assert_allclose(weights, [1 + 2 * first / (1 - 0.4)] * 5, rtol=1e-8)


def test_independent_counts_give_chernoff_and_lehmanns_law():
    p = np.append(stats.poisson.pmf(range(4), 2), stats.poisson.sf(3, 2))
    slopes = np.append(p[:4] * (np.arange(4) / 2 - 1), p[3])
    assert_allclose(sc.gof_null("iid", {"lam": 2}, (0, 4)).weights, [1] * 4, rtol=1e-9)
    assert_allclose(sc.gof_null("iid", {"lam": 2}, (0, 4), "ml").weights, [1, 1, 1, 1 - 2 * sum(slopes**2 / p)])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("inar1", INAR),
        ("inar1(lag=4)", INAR),
        ("inar1-geometric", {"alpha": 0.5, "pi": 0.4}),
        ("inar1-nb-marginal", {"alpha": 0.4, "r": 2, "pi": 0.5}),
        ("binomial-ar1", {"n": 8, "pi": 0.3, "rho": 0.5}),
        ("inar2-coupled", {"a1": 0.3, "a2": 0.2, "lam": 1}),
        ("ndarma11", {"phi1": 0.4, "psi1": 0.2, "mu": 2.5}),
        ("hmm2", HMM),
    ],
)
def test_chain_agrees_with_closed_form(name, params):
    by_chain, by_formula = (sc.gof_null(name, params, route=route) for route in ("chain", "closed-form"))
    assert_allclose(by_chain.covariance, by_formula.covariance, atol=1e-8)


def test_a_hidden_count_far_above_the_observed_one_is_not_cut_off():
    thinned = sc.gof_null("underreported", {"alpha": 0.5, "lam": 30, "q": 0.04})
    assert_allclose(thinned.probabilities[:5], stats.poisson.pmf(range(5), 2.4), rtol=1e-8)
    closed = sc.gof_null("underreported", {"alpha": 0.5, "lam": 30, "q": 0.04}, route="closed-form")
    assert_allclose(thinned.covariance, closed.covariance, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "params", "method", "known", "paths"),
    [
        ("inar1-geometric", {"alpha": 0.5, "pi": 0.4}, "yw", (), 1500),
        ("inar1-geometric", {"alpha": 0.5, "pi": 0.4}, "ml", (), 600),
        ("inar1", INAR, "mom", (), 1500),
        ("inar1", INAR, "yw", ("lam",), 1500),
        ("inar1", INAR, "cml", ("alpha",), 600),
        ("inar1(lag=3)", INAR, "yw", (), 1500),
        ("inarch1", {"alpha": 0.4, "beta": 1.2}, "cls", (), 1000),
        ("X[t] = nbthin(a, X[t-1]) + Binomial(3, p)", {"a": 0.3, "p": 0.5}, "yw", (), 1000),
        ("hmm2", HMM, "ml", ("g01", "l1"), 150),
    ],
)
def test_covariance_against_simulation(name, params, method, known, paths):
    model, length = sc.Model(name) if "[" in name else sc.catalogue(name), 1500
    law, gaps = sc.gof_null(model, params, (0, 4), method, known), []
    for path in sc.simulate(model, params, length, paths, seed=2):
        fitted = sc.stationary_law(model, sc.fit(model, path, method, {key: params[key] for key in known}).params)
        gaps.append(np.bincount(np.minimum(path, 4), minlength=5) / length - [*fitted[:4], fitted[4:].sum()])
    variances = np.diag(law.covariance)
    errors = np.sqrt((np.outer(variances, variances) + law.covariance**2) / paths)
    assert np.abs((length * np.cov(np.transpose(gaps)) - law.covariance) / errors).max() < 4


def test_simulated_information_agrees_with_the_exact_one():
    model = sc.catalogue("inar1-geometric")
    theta = np.array([0.5, 0.4])
    exact = exact_information(Chain(shape_of(model, theta, next(truncations(model, theta, 40))), theta, True))
    assert_allclose(simulated_information(model, theta, np.eye(2), 100_000), exact, atol=0.02 * exact.diagonal().min())


@pytest.mark.parametrize(
    ("statistic", "index"),
    [("pearson", 1), ("likelihood-ratio", 0), ("freeman-tukey", -0.5), ("cressie-read", 2 / 3), (-1, -1), (-2, -2)],
)
def test_cressie_read_family(x, statistic, index):
    test = sc.gof("inar1", x, INAR, cells=(0, 6), statistic=statistic)
    expected = 500 * np.append(stats.poisson.pmf(range(6), 3), stats.poisson.sf(5, 3))
    exact = stats.power_divergence(np.bincount(np.minimum(x, 6)), expected, lambda_=index)
    assert_allclose([test.statistic, test.textbook_pvalue], [exact.statistic, exact.pvalue], rtol=1e-9)
    assert_allclose(test.pvalue, sc.gof_null("inar1", INAR, (0, 6)).sf(exact.statistic), rtol=1e-7)
    assert_allclose(test.null.sf(test.critical_value(0.01)), 0.01)


def test_divergences_with_an_empty_cell():
    x = np.tile([0, 1, 3, 4, 1, 3], 30)
    test = sc.gof("iid", x, {"lam": 2}, cells=(0, 4), statistic="freeman-tukey")
    assert_allclose(test.statistic, 4 * np.sum((np.sqrt(test.observed) - np.sqrt(test.expected)) ** 2))
    infinite = sc.gof("iid", x, {"lam": 2}, cells=(0, 4), statistic=-2)
    assert (infinite.statistic, infinite.calibration, infinite.pvalue) == (np.inf, "bootstrap", 1 / 2000)


@pytest.mark.parametrize(("lam", "length"), [(0.3, 200), (1.5, 40), (20, 300), (60, 20_000)])
def test_chosen_cells(lam, length):
    test = sc.gof("inar1", sc.simulate("inar1", {"alpha": 0.3, "lam": lam}, length, seed=3), method="yw")
    assert test.expected.min() >= 5
    assert test.observed.sum() == length == pytest.approx(test.expected.sum())
    assert 3 <= len(test.cells) <= 50


def test_given_cells(x):
    assert sc.gof("inar1", x, cells=(1, 4)).cells == ["<=1", "2", "3", ">=4"]
    test = sc.gof("inar1", x, cells=[0, 2, 5])
    assert test.cells == ["0", "1-2", "3-5", ">=6"]
    assert test.observed.tolist() == np.histogram(x, [0, 1, 3, 6, 99])[0].tolist()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cells": (4, 2)}, "cells must be"),
        ({"cells": 5}, "cells must be"),
        ({"cells": (0, 60)}, "probability 0"),
        ({"cells": (0, 1e30)}, "up to 500"),
        ({"cells": (0, 1, 1e30)}, "probability 0"),
        ({"statistic": "g"}, "statistic must be"),
        ({"calibration": "exact"}, "calibration must be"),
        ({"replications": 3}, "replications must be"),
        ({"seed": "one"}, "seed must be"),
    ],
)
def test_bad_options(x, options, words):
    with pytest.raises(sc.SymcountError, match=words):
        sc.gof("inar1", x, **options)


def test_too_few_cells(x):
    with pytest.raises(sc.SymcountError, match="too few cells"):
        sc.gof("inar1", x[:12])
    with pytest.raises(sc.SymcountError, match="too few cells"):
        sc.gof_null("binomial-ar1", {"n": 1, "pi": 0.4, "rho": 0.5}, (0, 1), "yw")


def test_calibration_is_chosen_and_explained(x):
    persistent = {"alpha": 0.9, "lam": 0.4}
    short, alternating = sc.simulate("inar1", persistent, 100, seed=4), {"n": 10, "pi": 0.5, "rho": -0.9}
    negative = sc.simulate("binomial-ar1", alternating | {"rho": -0.2}, 200, seed=5)
    for test, calibration, words in [
        (sc.gof("inar1", x), "asymptotic", "large enough"),
        (sc.gof("inar1", short, method="yw"), "confidence-set", "below 30"),
        (sc.gof("inar1", short, persistent), "bootstrap", "below 30"),
        (sc.gof("inar1", negative, replications=19), "bootstrap", "boundary"),
        (sc.gof("inar1", negative, method="yw", replications=19), "bootstrap", "admissible"),
        (sc.gof("inar1", np.where(np.arange(500) % 9, x, np.nan), replications=19), "bootstrap", "missing"),
        (sc.gof("inar1", x, INAR, cells=(0, 12)), "bootstrap", "expected count"),
        (sc.gof("binomial-ar1", negative[:100], alternating), "bootstrap", "cell frequencies"),
        (sc.gof("inar1", short, calibration="asymptotic"), "asymptotic", "asked for"),
    ]:
        assert test.calibration == calibration
        assert words in test.reason
        assert test.reason in str(test)
        assert 0 < test.pvalue <= 1
        assert calibration != "confidence-set" or test.pvalue > test.asymptotic_pvalue


def test_a_confidence_set_that_cannot_be_computed_gives_way_to_the_bootstrap(monkeypatch):
    def refuse(*_):
        raise sc.SymcountError("the chain is too large")

    monkeypatch.setattr(sc.GofTest, "_over_confidence_set", refuse)
    test = sc.gof("inar1", sc.simulate("inar1", INAR, 50, seed=1), method="yw", replications=19)
    assert (test.calibration, test.replications + test.failed) == ("bootstrap", 19)
    assert "too large" in test.reason


def test_an_estimator_without_moments_is_bootstrapped():
    """Matching the variance needs a fourth moment, and E(0.7·Binomial(3, 0.3))⁴ > 1 rules it out at any estimate."""
    model = sc.Model("X[t] = thin(0.7, X[t-1]*Binomial(3, 0.3)) + ZeroInflated(w, Poisson(lam))")
    x = sc.simulate(model, {"w": 0.7, "lam": 4}, 1000, seed=6)
    test = sc.gof(model, x, method="mom", replications=19)
    assert (test.calibration, test.null) == ("bootstrap", None)
    assert "moment" in test.reason


@pytest.mark.parametrize("known", [None, INAR])
def test_bootstrap_is_reproducible_and_near_the_limit_law(x, known):
    first, again, other = (
        sc.gof("inar1", x, known, "yw", calibration="bootstrap", replications=999, seed=seed) for seed in (0, 0, 1)
    )
    assert first.pvalue == again.pvalue != other.pvalue
    assert (first.replications, first.failed) == (999, 0)
    assert first.pvalue == pytest.approx(first.asymptotic_pvalue, abs=0.06)


@pytest.mark.parametrize(("method", "least"), [("yw", 0.0), ("specified", 0.03)])
def test_level_holds_in_a_short_persistent_series(method, least):
    (row,) = sc.study("inar1", {"alpha": 0.9, "lam": 0.3}, 100, tests=[method], replications=800, workers=1).rows
    assert least <= row["rejection"] <= 0.065
    assert row["textbook"] > 0.5


def test_residuals_have_unit_variance():
    paths = sc.simulate("inar1", INAR, 600, 600, seed=7)
    residuals = np.array([sc.gof("inar1", path, method="yw", cells=(0, 5)).residuals for path in paths])
    assert_allclose(residuals.std(axis=0), 1, atol=0.1)
    assert_allclose(residuals.mean(axis=0), 0, atol=0.2)


def test_power_against_the_noncentral_law():
    p, q = (np.append(stats.poisson.pmf(range(4), lam), stats.poisson.sf(3, lam)) for lam in (2, 2.1))
    exact = stats.ncx2.sf(stats.chi2.isf(0.05, 4), 4, 1500 * np.sum((q - p) ** 2 / p))
    options = {"known": {"lam": 2}, "cells": (0, 4), "workers": 1}
    found = sc.gof_power("iid", "iid", {"lam": 2.1}, 1500, **options)
    assert abs(found.power - exact) < 3 * found.mcse
    needed = sc.gof_length("iid", "iid", {"lam": 2.1}, exact, replications=300, **options)
    assert needed.length == pytest.approx(1500, rel=0.2)
