"""Stationary moments at fixed lags, and where they exist."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from oracle import Chain, assert_value, power

import symcount as sc

POINT = {"a": Fraction(1, 5), "b": Fraction(3, 10), "c": Fraction(1, 2)}


@pytest.mark.parametrize(
    "text",
    [
        "X[t] ~ Poisson(c + a*X[t-1])",
        "X[t] = nbthin(a, X[t-1]) + PoissonLindley(4 + c)",
        "e[t] ~ Bernoulli(c); X[t] = dthin(a, 1/4, X[t-1]) + dthin(b/3, 1/5, X[t-1]*e[t-1]) + e[t]",
        "S[t] ~ Markov([1 - a, a], [b, 1 - b]); X[t] ~ Poisson(select(S[t], c, 3))",
        "X[t] = thin(a, X[t-1]) + thin(b, 4 - X[t-1])",
    ],
)
def test_cumulants_and_joint_moments(text):
    model, chain = sc.Model(text), Chain(text, POINT, cap=60)
    for order in range(1, 6):
        assert_value(sc.derive(model, f"Cumulant(X[t], {order})"), POINT, chain.cumulant("X", order))
    mean = chain.cumulant("X", 1)
    centred = [("X", time, lambda x: x - mean) for time in (0, -1, -3)]
    assert_value(sc.derive(model, "Cumulant(X[t], X[t-1], X[t-3])"), POINT, chain.mean(*centred))
    assert_value(sc.derive(model, "E(X[t+1]^2*X[t-40])"), POINT, chain.mean(power("X", 1, 2), power("X", -40)))


def test_each_call_is_a_fresh_draw_and_a_name_is_one_draw():
    fresh = sc.Model("X[t] = Poisson(m) + Poisson(m)")
    named = sc.Model("e[t] ~ Poisson(m); X[t] = e[t] + e[t]")
    assert [sc.derive(model, "Var(X[t])/m").expr for model in (fresh, named)] == [2, 4]


def test_heavy_tailed_moments_exist_only_below_the_tail_index():
    point = {"a": 0.3, "b": 0.1, "theta": 0.6, "delta": 0.4, "mu": 2}
    values = [sc.lambdify(sc.derive(sc.catalogue("bilinear"), f"E(X[t]^{k})"))(point) for k in range(1, 6)]
    assert [math.isfinite(value) for value in values] == [True, True, True, False, False]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_existence_follows_the_random_multiplier(order):
    """X[t] grows by the factor M = a + b*e, so a moment exists where E(M^order) < 1."""
    formula = sc.derive(sc.Model("e[t] ~ Bernoulli(c); X[t] = poisthin(a + b*e[t-1], X[t-1]) + 1"), f"E(X[t]^{order})")
    a, b, c = np.random.default_rng(order).uniform(0, [[1.2], [2], [1]], (3, 300))
    exists = (1 - c) * a**order + c * (a + b) ** order < 1
    assert np.array_equal(np.isfinite(sc.lambdify(formula)(a=a, b=b, c=c)), exists)
    for *point, expected in list(zip(a, b, c, exists))[:20]:
        values = dict(zip(sp.symbols("a b c"), point))
        assert all(condition.subs(values) for condition in formula.conditions) == expected


@pytest.mark.parametrize("query", ["E(X[t])", "Var(X[t])", "Corr(X[t], X[t-h])", "AVar(mean(X[t]))"])
def test_an_explosive_second_order_model_has_no_moments(query):
    a1, a2 = np.random.default_rng(0).uniform(0, 1, (2, 200))
    formula = sc.derive(sc.catalogue("inar2-independent"), query)
    values = sc.lambdify(formula)(a1=a1, a2=a2, lam=1, **dict.fromkeys(map(str, formula.lags), 3))
    assert np.array_equal(np.isfinite(values), a1 + a2 < 1)


def test_ingarch_has_its_textbook_variance():
    w, a, b = Fraction(1), Fraction(3, 10), Fraction(2, 5)
    expected = w / (1 - a - b) * (1 - (a + b) ** 2 + a**2) / (1 - (a + b) ** 2)
    assert_value(sc.derive(sc.catalogue("ingarch11"), "Var(X[t])"), {"w": w, "alpha": a, "beta": b}, expected)


def test_a_unit_root_is_refused():
    with pytest.raises(sc.NoClosedFormError, match="unit root"):
        sc.derive(sc.Model("X[t] = X[t-1] + Poisson(m)"), "E(X[t])")


@pytest.mark.parametrize("order", ["0", "-1", "alpha", "1/2"])
def test_the_order_of_a_cumulant_is_a_positive_whole_number(order):
    with pytest.raises(sc.LanguageError, match="order"):
        sc.derive(sc.catalogue("inar1"), f"Cumulant(X[t], {order})")
