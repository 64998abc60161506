"""The law of a weighted sum of χ² variables, against closed forms and series in mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symcount as sc

LEVELS = np.array([0.5, 0.3, 0.05, 1e-3, 1e-8, 1e-20, 1e-100, 1e-300])


def paired_logsf(weights, q, upper=True):
    """Distinct weights, each taken twice, give a sum of exponential variables."""
    with mp.workdps(700):
        w = [mp.mpf(float(value)) for value in weights]
        tail = mp.fsum(mp.exp(-mp.mpf(q) / (2 * a)) * mp.fprod(a / (a - b) for b in w if b != a) for a in w)
        return float(mp.log(tail if upper else 1 - tail))


def ruben_sf(weights, q, terms):
    """A mixture of χ² laws with positive coefficients, for any weights."""
    with mp.workdps(30):
        least = mp.mpf(min(weights))
        powers = [mp.fsum((1 - least / w) ** k for w in weights) for k in range(terms)]
        shares = [mp.fprod(mp.sqrt(least / w) for w in weights)]
        for k in range(1, terms):
            shares.append(mp.fdot(powers[k:0:-1], shares) / (2 * k))
        tails = (mp.gammainc(len(weights) / 2 + k, q / (2 * least), regularized=True) for k in range(terms))
        return float(mp.fdot(shares, tails))


@pytest.mark.parametrize("count", [1, 2, 3, 7, 50, 499, 3000])
@pytest.mark.parametrize("scale", [1e-8, 2.5, 1e9])
def test_equal_weights_give_chi2_in_both_tails(count, scale):
    law, exact = sc.WeightedChi2([scale] * count), stats.chi2(count, scale=scale)
    # With one weight, the last lower quantile is itself below the smallest float.
    high, low = exact.isf(LEVELS), exact.ppf(LEVELS[:-1] if count == 1 else LEVELS)
    for q in (high, low):
        assert_allclose(law.sf(q), exact.sf(q), rtol=1e-9)
        assert_allclose(law.cdf(q), exact.cdf(q), rtol=1e-9)
        assert_allclose(law.pdf(q[:5]), exact.pdf(q[:5]), rtol=1e-9)


@pytest.mark.parametrize(
    "weights",
    [[3, 1], [19, 9.5, 6.4, 4.8, 3.9], [1, 1e-6, 1e-13], [1, 1 - 1e-9, 0.2], 0.7 ** np.arange(40), [1e6, 1, 0.5]],
)
def test_unequal_weights_against_partial_fractions(weights):
    law = sc.WeightedChi2(np.repeat(weights, 2))
    for q in law.mean() * np.array([1e-6, 0.01, 0.5, 0.999, 1, 1.001, 2, 10, 100, 400, 1e4, 1e9]):
        assert_allclose(law.logsf(q), paired_logsf(weights, q), rtol=1e-14, atol=1e-10)
        assert_allclose(law.logcdf(q), paired_logsf(weights, q, upper=False), rtol=1e-14, atol=1e-10)


@pytest.mark.parametrize("weights", [[3, 1], [3, 5 / 3, 9 / 7], [2, 1.9, 1.5, 1.1, 1, 1, 0.9]])
def test_single_weights_against_rubens_series(weights):
    for q in (0.3, 5.0, 30.0, 150.0):
        assert_allclose(sc.WeightedChi2(weights).sf(q), ruben_sf(weights, q, 250), rtol=1e-10)


@pytest.mark.parametrize("small", [1e-3, 1e-9])
def test_one_weight_among_many_tiny_ones(small):
    count = 400
    with mp.workdps(25):
        for q in (1.0, 40.0, 1300.0):

            def integrand(y, q=q):
                density = mp.exp((count / 2 - 1) * mp.log(y / 2) - y / 2 - mp.loggamma(count / 2)) / 2
                return density * mp.erfc(mp.sqrt((q - small * y) / 2)) * mp.exp(q / 2)

            exact = float(mp.quad(integrand, mp.linspace(100, 900, 9)) * mp.exp(-q / 2))
            assert_allclose(sc.WeightedChi2([1] + [small] * count).sf(q), exact, rtol=1e-9)


@pytest.mark.parametrize("count", [1, 5, 60])
def test_logsf_beyond_the_smallest_float(count):
    for q in (2e3, 1e5, 1e12, 1e100, 1e300):
        with mp.workdps(30):
            exact = float(mp.log(mp.gammainc(count / 2, q / 2, regularized=True)))
        assert_allclose(sc.WeightedChi2([1] * count).logsf(q), exact, rtol=1e-13)


@pytest.mark.parametrize("weights", [[2.0], [3, 1, 0.2], [1, 1e-9, 1e-9], np.linspace(1, 20, 200)])
def test_quantiles_invert_the_tails(weights):
    law, low = sc.WeightedChi2(weights), LEVELS[:-1]
    assert_allclose(law.sf(law.isf(LEVELS)), LEVELS, rtol=1e-9)
    assert_allclose(law.cdf(law.ppf(low)), low, rtol=1e-9)
    assert_allclose(law.ppf(0.95), law.isf(0.05), rtol=1e-12)


def test_edges_and_shapes_are_scipys():
    law, exact, points = sc.WeightedChi2([1, 0, 1, 1]), stats.chi2(3), np.array([[-1, 0], [np.inf, np.nan]])
    for name in ("sf", "cdf", "logsf", "logcdf"):
        assert_allclose(getattr(law, name)(points), getattr(exact, name)(points))
    for name in ("ppf", "isf"):
        assert_allclose(getattr(law, name)([0, 1, -0.1, 2, np.nan]), getattr(exact, name)([0, 1, -0.1, 2, np.nan]))
    assert np.ndim(law.sf(1)) == 0
    assert sc.WeightedChi2([1e-300]).sf(1e300) == 0


def test_samples_follow_the_law():
    law = sc.WeightedChi2([4, 1, 0.3])
    assert stats.kstest(law.rvs(3000, random_state=1), law.cdf).pvalue > 0.01
    assert (law.mean(), law.var()) == pytest.approx((5.3, 34.18))


@pytest.mark.parametrize("weights", [[], [0], [1, -1], [np.nan], [np.inf], [[1, 2]], "many"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(sc.SymcountError, match="weights"):
        sc.WeightedChi2(weights)
