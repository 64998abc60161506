"""The delta method, against covariances added up lag by lag."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracle import Chain, assert_value, power

import symcount as sc

POINT = {"a": Fraction(1, 5), "b": Fraction(3, 10), "c": Fraction(1, 2)}
RHO = "(mean(X[t]*X[t-1]) - mean(X[t])^2)/(mean(X[t]^2) - mean(X[t])^2)"


@pytest.mark.parametrize(
    "text",
    [
        "X[t] = thin(a, X[t-1]) + Geometric(1 - b)",
        "X[t] = thin(a, X[t-2]) + thin(c, 3 - X[t-2])",
        "e[t] ~ Binomial(2, c); X[t] = e[t] + thin(a, e[t-2])",
        "S[t] ~ Markov([1 - a, a], [b, 1 - b]); X[t] ~ Poisson(select(S[t], c, 2))",
        "e[t] ~ Bernoulli(c); X[t] = thin(a, X[t-1]) + thin(b/2, X[t-1]*e[t-1]) + e[t]",
    ],
)
def test_the_sample_autocorrelation(text):
    model, chain = sc.Model(text), Chain(text, POINT)
    averaged = [[power("X", 0)], [power("X", 0, 2)], [power("X", 0), power("X", -1)]]
    m, s, p = (chain.mean(*factors) for factors in averaged)
    spread = np.array([[chain.long_run(f, g, 50) for g in averaged] for f in averaged])
    v = s - m**2
    rho = (p - m**2) / v
    gradient = np.array([2 * m * (rho - 1), -rho, 1]) / v
    of_variance = np.array([-2 * m, 1, 0])
    curvature = (np.diag([2 * (rho - 1), 0, 0]) - np.outer(gradient, of_variance) - np.outer(of_variance, gradient)) / v
    assert_value(sc.derive(model, f"AVar({RHO})"), POINT, gradient @ spread @ gradient)
    assert_value(sc.derive(model, f"ACov({RHO}, mean(X[t]))"), POINT, gradient @ spread[0])
    assert_value(sc.derive(model, f"ABias({RHO})"), POINT, (curvature * spread).sum() / 2)


def test_the_variance_of_a_second_moment_needs_the_fourth():
    model, point = sc.catalogue("bilinear"), {"a": 0.3, "b": 0.1, "theta": 0.6, "delta": 0.4, "mu": 2}
    assert math.isfinite(sc.lambdify(sc.derive(model, "AVar(mean(X[t]))"))(point))
    assert math.isnan(sc.lambdify(sc.derive(model, "AVar(mean(X[t]^2))"))(point))


@pytest.mark.parametrize("statistic", ["abs(mean(X[t]))", "max(mean(X[t]), 1)", "factorial(mean(X[t]))"])
def test_a_statistic_must_be_smooth(statistic):
    with pytest.raises(sc.LanguageError, match="smooth"):
        sc.derive(sc.catalogue("inar1"), f"AVar({statistic})")
