"""Symbolic lags and conditional moments."""

from fractions import Fraction

import pytest
from oracle import Chain, assert_value, equals, power

import symcount as sc

POINT = {"a": Fraction(1, 5), "b": Fraction(3, 10), "c": Fraction(1, 2)}


@pytest.mark.parametrize(
    "text",
    [
        "e[t] ~ Bernoulli(c); X[t] = e[t] + thin(a, e[t-1]) + thin(b, e[t-3])",
        "X[t] = thin(a, X[t-4]) + thin(b, 2 - X[t-4])",
        "X[t] ~ Bernoulli(a + b*X[t-1] + c*(1 - X[t-3])/2)",
        "e[t] ~ Binomial(2, c); A[t], B[t] ~ Multinomial(1, a, b); "
        "X[t] = A[t]*X[t-1] + B[t]*e[t-2] + (1 - A[t] - B[t])*e[t]",
    ],
)
def test_every_early_lag(text):
    model, chain = sc.Model(text), Chain(text, POINT)
    for h in range(1, 10):
        point = POINT | {"h": h}
        assert_value(sc.derive(model, "Cov(X[t], X[t-h])"), point, chain.cov([power("X", 0)], [power("X", -h)]))
        expected = chain.mean(power("X", 0), power("X", -3), power("X", -h))
        assert_value(sc.derive(model, "E(X[t]*X[t-3]*X[t-h])"), point, expected)
        assert_value(sc.derive(model, "E(X[t+h]*X[t-h])"), point, chain.mean(power("X", h), power("X", -h)))


@pytest.mark.parametrize("second", ["a", "b"])
def test_equal_roots(second):
    """The roots are equal in the model itself, or only at the point, where the formula reads 0/0."""
    text = f"Y[t] ~ Bernoulli(c/2 + a*Y[t-1]); X[t] ~ Bernoulli({second}*X[t-1] + c*Y[t-1])"
    point = POINT | {"b": POINT["a"]}
    formula, chain = sc.derive(sc.Model(text), "Cov(X[t], X[t-h])"), Chain(text, point, exact=True)
    for h in (1, 2, 7):
        expected = chain.cov([power("X", 0)], [power("X", -h)])
        assert_value(formula, point | {"h": h}, expected, 1e-12, by_expr=second == "a")


def test_a_root_of_zero():
    text = "X[t] = thin(a, X[t-1]) + thin(b, 3 - X[t-1])"
    point = {"a": "0.3", "b": "0.3", "h": 1}
    assert_value(sc.derive(sc.Model(text), "Corr(X[t], X[t-h])"), point, 0)


@pytest.fixture(scope="module")
def bilinear():
    text = "e[t] ~ Binomial(2, c); X[t] = thin(a, X[t-1]) + thin(b/3, X[t-1]*e[t-1]) + e[t]"
    return sc.Model(text), Chain(text, POINT, cap=30)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_moments_given_the_past(bilinear, k):
    model, chain = bilinear
    start = [equals("X", 0, 3), equals("e", 0, 1)]
    first, second = (chain.given([power("X", k, order)], start) for order in (1, 2))
    point = POINT | {"k": k, "X[t]": 3, "e[t]": 1, "x": 3, "y": 1}
    assert_value(sc.derive(model, "E(X[t+k] | X[t] = x, e[t] = y)"), point, first)
    assert_value(sc.derive(model, "E(X[t+k]^2 | t)"), point, second)
    assert_value(sc.derive(model, "Var(X[t+k] | t)"), point, second - first**2)
    expected = chain.given([power("X", k), power("X", k + 2)], start)
    assert_value(sc.derive(model, "E(X[t+k]*X[t+k+j] | t)"), point | {"j": 2}, expected)


def test_conditioning_on_both_neighbours():
    text = "X[t] = thin(a, X[t-1]) + Poisson(c)"
    expected = Chain(text, POINT).given([power("X", 0)], [equals("X", -1, 2), equals("X", 1, 3)])
    assert_value(sc.derive(sc.Model(text), "E(X[t] | X[t-1] = i, X[t+1] = j)"), POINT | {"i": 2, "j": 3}, expected)


def test_a_seasonal_autocorrelation_prints_as_a_power():
    formula = sc.derive(sc.catalogue("inar1", lag=12), "Corr(X[t], X[t-h])")
    assert "if h = 12, 24, 36, ...; 0 otherwise" in str(formula)
    assert list(sc.lambdify(formula)(alpha=0.5, lam=1, h=[1, 12, 13, 24])) == [0, 0.5, 0, 0.25]


def test_times_in_no_clear_order_are_refused():
    with pytest.raises(sc.NoClosedFormError, match="in order"):
        sc.derive(sc.catalogue("inar1"), "E(X[t-h]*X[t-k])")


@pytest.mark.parametrize("name", ["inma(q=3)", "ndarma(p=1, q=3)", "ingarch11", "inarma11"])
@pytest.mark.parametrize("shift", [0, 2])
def test_a_sum_of_two_lags_keeps_its_early_cases(name, shift):
    params = {parameter: 0.1 + 0.03 * i for i, parameter in enumerate(sc.catalogue(name).parameters)}
    general = sc.lambdify(sc.derive(name, f"Cov(X[t], X[t-h-k+{shift}])"))
    for h, k in [(1, 1), (1, 2), (2, 1), (1, 3), (3, 2)]:
        expected = sc.lambdify(sc.derive(name, f"Cov(X[t], X[t-{h + k - shift}])"))(params)
        assert general(params, h=h, k=k) == pytest.approx(expected)


@pytest.mark.parametrize(
    "query",
    [
        "E(1/(1 + X[t+1]) | t)",
        "Var(min(X[t+k], 1) | t)",
        "E(sqrt(X[t+1]) | X[t] = j)",
        "E(X[t]/(1 + X[t-h]))",
        "E(X[t]*log(1 + X[t-40]))",
        "E(z^X[t]/(1 + X[t]))",
        "E(z^X[t+1]*abs(X[t+1] - 1) | t)",
        "E((1 + X[t])^X[t-1])",
        "E(1/(1 + X[t]) | e[t])",
    ],
)
def test_a_function_of_a_value_not_yet_known_is_no_constant(query):
    with pytest.raises(sc.NoClosedFormError):
        sc.derive("inar1", query)
