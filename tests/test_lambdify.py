"""Compiled formulas, and the traps that SymPy's own lambdify falls into."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp

import symcount as sc
from derivations.evaluation.program import Program
from numeric.floats import FLOATS

pytestmark = pytest.mark.parametrize("shape", [(), (7,)], ids=["scalar", "array"])


def value(model, query, shape, **point):
    found = sc.lambdify(sc.derive(sc.Model(model), query))({k: np.full(shape, v) for k, v in point.items()})
    assert np.shape(found) == shape
    return float(np.ravel(found)[0])


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=0)


def test_a_parameter_e_does_not_shadow_eulers_number(shape):
    assert value("X[t] ~ Poisson(e)", "exp(1)*P(X[t] = 0)", shape, e=2) == close(math.exp(-1))


@pytest.mark.parametrize("name", ["lambda", "pi", "I", "N", "S", "gamma", "λ", "x0", "lift"])
def test_names_stay_as_typed(name, shape):
    assert value(f"X[t] ~ Poisson({name})", "E(X[t]^2)", shape, **{name: 2}) == 6


def test_integers_do_not_overflow(shape):
    assert value("X[t] ~ Poisson(m)", "E(X[t])^5", shape, m=10**6) == close(1e30)


def test_constants_broadcast(shape):
    assert value("X[t] ~ Poisson(m)", "Var(X[t])/E(X[t])", shape, m=3) == 1


def test_missing_unknown_and_unusable_arguments(shape):
    function = sc.lambdify(sc.derive(sc.catalogue("inar1"), "E(X[t])"))
    half = np.full(shape, 0.5)
    for point in ({}, {"lam": 1, "lamb": 1}, {"lam": "1"}, {"lam": 1j}, {"lam": None}):
        with pytest.raises(sc.ParameterError):
            function(alpha=half, **point)


def test_long_sums(shape):
    x = sp.Symbol("x")
    program = Program([x], [sp.Add(*(x**k for k in range(3000)))]).on(FLOATS)
    assert np.ravel(program(np.full(shape, 0.9)))[0] == close(10)


def test_cancellation(shape):
    expanded = " + ".join(f"({(-1) ** k * math.comb(12, k)})*a^{k}" for k in range(13))
    assert value("X[t] ~ Bernoulli(a)", expanded, shape, a=0.99) == close(1e-24)
    assert value("X[t] ~ Poisson(m)", "E(X[t]^2) - E(X[t])^2", shape, m=1e12) == close(1e12)
    assert value("X[t] ~ Poisson(m)", "1 - P(X[t] = 0)", shape, m=1e-20) == close(1e-20)


def test_large_binomial_coefficients(shape):
    model = "X[t] ~ Binomial(n, p)"
    assert value(model, "binomial(n, 2)", shape, n=200, p=0.5) == 19900
    expected = float(Fraction(math.comb(2000, 900), 2**2000))
    assert value(model, "P(X[t] = i)", shape, n=2000, p=0.5, i=900) == close(expected)


def test_a_sum_with_reversed_limits_is_empty(shape):
    assert value("X[t] ~ Binomial(n, p)", "sum(p^i, i, 5, n)", shape, n=2, p=0.5) == 0


@pytest.mark.parametrize(
    "change", [{"a": 1}, {"a": 1.5}, {"a": -0.1}, {"m": -1}, {"h": 0}, {"h": 1.5}, {"m": np.nan}, {"m": np.inf}]
)
def test_nan_outside_the_range(change, shape):
    point = {"a": 0.5, "m": 1, "h": 2} | change
    assert math.isnan(value("X[t] = thin(a, X[t-1]) + Poisson(m)", "Corr(X[t], X[t-h])", shape, **point))


def test_the_edges_of_the_region(shape):
    for p, i, expected in [(0, 0, 1), (0, 1, 0), (1, 3, 1), (1, 2, 0), (1, 4, 0)]:
        assert value("X[t] ~ Binomial(n, p)", "P(X[t] = i)", shape, n=3, p=p, i=i) == expected


def test_any_precision_agrees(shape):
    model = "X[t] = thin(a, X[t-1]) + Poisson(m)"
    found = sc.derive(sc.Model(model), "P(X[t] = 0)").evaluate(60, a="0.7", m=Fraction(1, 10))
    with mpmath.workdps(80):
        assert abs(found - mpmath.exp(-mpmath.mpf(1) / 3)) < 1e-60
    assert value(model, "P(X[t] = 0)", shape, a=0.7, m=0.1) == close(float(found))


@pytest.mark.parametrize("far", [250, 600])
def test_an_infinite_sum_reaches_the_second_hump_of_a_mixture(shape, far):
    model, query = "X[t] = select(Bernoulli(w), Poisson(a), Poisson(b))", "sum(i*P(X[t] = i), i, 0, oo)"
    assert value(model, query, shape, w=0.5, a=1, b=far) == close((1 + far) / 2)
    assert np.isnan(value(model, query, shape, w=0.5, a=1, b=far * 10**4))


def test_a_past_value_above_its_bound_has_no_conditional_moment(shape):
    model = "X[t] = thin(a, X[t-1]) + thin(b, 3 - X[t-1])"
    assert value(model, "Var(X[t+1] | t)", shape, a=0.5, b=0.1, **{"X[t]": 3}) == close(0.75)
    assert np.isnan(value(model, "Var(X[t+1] | t)", shape, a=0.5, b=0.1, **{"X[t]": 4}))


def test_a_process_that_dies_out_may_start_at_any_size(shape):
    assert value("X[t] = thin(a, X[t-1])", "Var(X[t+1] | t)", shape, a=0.5, **{"X[t]": 10}) == close(2.5)
