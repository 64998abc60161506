"""Generating functions and probabilities, against enumeration and against published formulas.

Equation numbers are those of the appendix to the paper on goodness-of-fit tests for marginal count distributions.
"""

import math
from fractions import Fraction
from math import comb, exp, factorial, prod

import pytest
from oracle import Chain, assert_value, equals, marked, power

import symcount as sc

TRANSITION = "P(X[t] = i | X[t-h] = j)"
CELLS = [(0, 0, 1), (2, 3, 1), (4, 1, 2), (0, 4, 3), (3, 3, 7)]


@pytest.mark.parametrize(("i", "j", "h"), CELLS)
def test_poisson_inar1_transitions_a3(i, j, h):
    kept, mu = 0.6**h, 1.5 / 0.4
    expected = sum(
        comb(j, m)
        * kept**m
        * (1 - kept) ** (j - m)
        * exp(-mu * (1 - kept))
        * (mu * (1 - kept)) ** (i - m)
        / factorial(i - m)
        for m in range(min(i, j) + 1)
    )
    point = {"alpha": "0.6", "lam": "1.5", "i": i, "j": j, "h": h}
    assert_value(sc.derive(sc.catalogue("inar1"), TRANSITION), point, expected, 1e-12)


@pytest.mark.parametrize(("i", "j", "_"), CELLS)
def test_geometric_inar1_transitions_a5(i, j, _):
    expected = sum(
        comb(j, m) * 0.6**m * 0.4 ** (j - m) * ((i == m) * 0.6 + 0.4 * 0.3 * 0.7 ** (i - m))
        for m in range(min(i, j) + 1)
    )
    formula = sc.derive(sc.catalogue("inar1-geometric"), "P(X[t] = i | X[t-1] = j)")
    assert_value(formula, {"alpha": "0.6", "pi": "0.3", "i": i, "j": j}, expected, 1e-12)


@pytest.mark.parametrize("rho", ["0.5", "-0.2"])
@pytest.mark.parametrize(("i", "j", "h"), CELLS)
def test_binomial_ar1_transitions_a7(i, j, h, rho):
    n, beta = 5, 0.3 * (1 - float(rho) ** h)
    alpha = beta + float(rho) ** h
    expected = sum(
        comb(j, m)
        * comb(n - j, i - m)
        * alpha**m
        * (1 - alpha) ** (j - m)
        * beta ** (i - m)
        * (1 - beta) ** (n - j + m - i)
        for m in range(max(0, i + j - n), min(i, j) + 1)
    )
    point = {"n": n, "pi": "0.3", "rho": rho, "i": i, "j": j, "h": h}
    assert_value(sc.derive(sc.catalogue("binomial-ar1"), TRANSITION), point, expected, 1e-12)


@pytest.mark.parametrize(("i", "j", "h"), CELLS)
def test_ndarma_transitions_a8(i, j, h):
    rho = (0.3 + 0.2 * 0.5) * 0.3 ** (h - 1)
    expected = exp(-2) * 2**i / factorial(i) * (1 - rho) + (i == j) * rho
    point = {"phi1": "0.3", "psi1": "0.2", "mu": 2, "i": i, "j": j, "h": h}
    assert_value(sc.derive(sc.catalogue("ndarma11"), TRANSITION), point, expected, 1e-12)


def weight(j):
    previous, current = 0.0, 1.0
    for _ in range(j):
        previous, current = current, 0.3 * current + 0.2 * previous
    return current if j >= 0 else 0.0


@pytest.mark.parametrize("h", [1, 2, 5])
@pytest.mark.parametrize("innovations", ["poisson", "geometric"])
def test_coupled_inar2_b5_to_b9(innovations, h):
    model = sc.catalogue("inar-coupled", innovations=innovations)
    pgf = {"poisson": lambda s: exp(1.5 * (s - 1)), "geometric": lambda s: 0.4 / (1 - 0.6 * s)}[innovations]
    z, y, mu = 0.7, 0.4, 3
    point = {"a1": "0.3", "a2": "0.2", "lam": "1.5", "p": "0.4", "z": "0.7", "y": "0.4", "h": h}

    def argument(j, first, second):
        return 1 + weight(j) * (first - 1) + 0.2 * weight(j - 1) * (second - 1) if j >= 0 else second

    def stationary(first, second):
        return prod(pgf(argument(j, first, second)) for j in range(200))

    # The state's second entry is V[t-1]: the units of X[t-1] that will return at t + 1.
    b5 = prod(pgf(argument(j, z, y)) for j in range(h)) * argument(h, z, y) ** 3 * argument(h - 1, z, y) ** 2
    formula = sc.derive(model, "E(z^X[t] * y^V[t-1])")
    assert_value(formula, point, stationary(z, y))
    assert_value(sc.derive(model, "E(z^X[t])"), point, stationary(z, 1))
    assert_value(sc.derive(model, "E(z^X[t+h] * y^V[t+h-1] | X[t] = 3, V[t-1] = 2)"), point, b5)
    b7 = stationary(y * argument(h, z, 1), argument(h - 1, z, 1)) * prod(pgf(argument(j, z, 1)) for j in range(h))
    lagged = sc.derive(model, "E(z^X[t] * y^X[t-h])")
    assert_value(lagged, point, b7)
    if innovations == "poisson":
        assert_value(formula, point, exp(mu * (z - 1 + 0.2 * (y - 1))))
        assert_value(lagged, point, exp(mu * (y - 1 + z - 1 + weight(h) * (y - 1) * (z - 1))))
        assert lagged.law.name == "BivariatePoisson"


POINT = {"a": Fraction(3, 10), "b": Fraction(2, 5), "c": Fraction(1, 2)}


def test_long_coefficients_keep_their_dependence_on_the_argument():
    text = "X[t] ~ Binomial(3, a/2 + b*X[t-2]/6)"
    formula, chain = sc.derive(sc.Model(text), "E(X[t+h]^2 | X[t] = j)"), Chain(text, POINT, exact=True)
    for h in (1, 2):
        assert_value(formula, POINT | {"h": h, "j": 1}, chain.given([power("X", h, 2)], [equals("X", 0, 1)]))


@pytest.mark.parametrize(
    "text",
    [
        "e[t] = compound(Poisson(c/2), Binomial(2, 1/3)); X[t] = thin(a, e[t-1]) + e[t]",
        "Y[t] = thin(a, Y[t-1]) + Bernoulli(c); X[t] = thin(b, Y[t])",
        "e[t] = Categorical(1/2, c/2, (1 - c)/2); X[t] = poisthin(a, e[t-1]) + e[t]",
        "e[t] = NegativeBinomial(c, 4/5); X[t] = nbthin(a, e[t-1]) + e[t]",
        "Y[t] = thin(a, X[t-1]) + thin(c, 2 - X[t-1]); X[t] = thin(b, Y[t-1])",
    ],
)
def test_joint_probabilities_with_no_short_form(text):
    expected = Chain(text, POINT).mean(equals("X", 0, 2), equals("X", -1, 1))
    assert_value(sc.derive(sc.Model(text), "P(X[t] = i, X[t-1] = j)"), POINT | {"i": 2, "j": 1}, expected)


def test_a_square_of_a_term_that_cancels_to_zero():
    text = "e[t] = NegativeBinomial(c, 4/5); X[t] = compound(e[t-1], Bernoulli(a)*(1 + Bernoulli(1/4))) + e[t]"
    expected = Chain(text, POINT).given([power("X", 1, 2)], [equals("X", 0, 0)])
    assert_value(sc.derive(sc.Model(text), "E(X[t+1]^2 | X[t] = j)"), POINT | {"j": 0}, expected)


def test_an_infinite_product_outlasts_a_season():
    expected = Chain("X[t] = thin(a, X[t-1]) + Geometric(b)", POINT, cap=70).mean(marked("X", 0, 0.3))
    formula = sc.derive(sc.Model("X[t] = thin(a, X[t-70]) + Geometric(b)"), "E(z^X[t])")
    assert_value(formula, POINT | {"z": "0.3"}, expected)


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("inar1", "E(X[t+1] | X[t] = 1/2)"),
        ("inar1", "E(X[t+1] | X[t] = -1)"),
        ("inar1", "E(X[t+1] | X[t] = 1, e[t] = 3)"),
        ("hmm2", "P(X[t] = 0 | S[t] = 2)"),
    ],
)
def test_an_impossible_condition_is_refused(name, query):
    with pytest.raises(sc.LanguageError, match="probability 0"):
        sc.derive(sc.catalogue(name), query)


def test_an_impossible_condition_in_symbols_gives_nan():
    function = sc.lambdify(sc.derive(sc.catalogue("inar1"), "E(X[t+1] | X[t] = x, e[t] = y)"))
    assert function(alpha=0.5, lam=1, x=3, y=1) == 2.5
    assert math.isnan(function(alpha=0.5, lam=1, x=1, y=3))


@pytest.mark.parametrize("value", ["alpha", "i/2", "sqrt(2)"])
def test_a_count_is_not_given_a_fractional_value(value):
    with pytest.raises(sc.LanguageError, match="whole number"):
        sc.derive(sc.catalogue("inar1"), f"P(X[t] = {value})")


def test_sums_of_probabilities():
    model = sc.catalogue("inar1-geometric")
    point = {"alpha": "0.5", "pi": "0.3", "k": 4}
    shifted = sc.derive(model, "sum(P(X[t] = i - 2), i, 0, k) + 0*P(X[t] = k)")
    assert_value(shifted, point, 1 - 0.7**3)
    balance = sc.derive(model, "sum(P(X[t] = 1 | X[t-1] = j)*P(X[t-1] = j), j, 0, oo)")
    assert_value(balance, point, 0.3 * 0.7)


def test_the_index_of_a_cumulative_sum_captures_no_name_of_the_user():
    formula = sc.derive("inar1", "P(X[t] <= 1 | X[t-1] = value0)")
    assert_value(formula, {"alpha": "0.5", "lam": 1, "value0": 2}, (1 / 4 * 2 + 1 / 2) * exp(-1))


def test_a_pgf_has_no_value_past_its_radius():
    model = sc.catalogue("inar1-geometric")
    assert math.isnan(sc.lambdify(sc.derive(model, "E(z^X[t])"))(alpha=0.5, pi=0.3, z=2))
    with pytest.raises(sc.NoClosedFormError):
        sc.derive(model, "E(2^X[t])")


PAIRS = """
pgf Pairs(z | u, v) = exp(u*(z - 1) + v*(z^2 - 1)), u >= 0, v >= 0
X[t] = compound(X[t-1], Bernoulli(a)*(1 + Bernoulli(q))) + Pairs(u, v)
"""


def test_the_base_of_a_power_is_tidied():
    assert "= (1 - a)^j*exp(-u - v)\n" in str(sc.derive(PAIRS, "P(X[t] = 0 | X[t-1] = j)"))
    assert "= p^r*(1 - alpha)^j\n" in str(sc.derive("inar1-nb", "P(X[t] = 0 | X[t-1] = j)"))


@pytest.mark.parametrize("a", [0, 0.25, 1])
@pytest.mark.parametrize("i", [1, 2, 3])
def test_a_low_coefficient_is_written_out(i, a):
    q, u, v = 0.5, 1.5, 0.75

    def pairs(k):
        return exp(-u - v) * sum(
            u ** (k - 2 * m) * v**m / factorial(k - 2 * m) / factorial(m) for m in range(k // 2 + 1)
        )

    expected = sum(chance * pairs(i - k) for k, chance in enumerate([1 - a, a * (1 - q), a * q]))
    formula = sc.derive(PAIRS, f"P(X[t] = {i} | X[t-1] = 1)")
    assert "[" not in formula.to_dict()["expr"]
    assert_value(formula, {"a": a, "q": q, "u": u, "v": v}, expected, 1e-12)


@pytest.mark.parametrize("power", ["z^(2*X[t])", "z^(X[t] + 1)", "z^X[t] + 1", "z^(X[t] + X[t-1])", "(2*z)^X[t]"])
def test_only_a_generating_function_is_given_a_laws_name(power):
    assert sc.derive("inar1", f"E({power})").law is None


@pytest.mark.parametrize(
    ("event", "values"),
    [("1 <= X[t] <= 3", [1, 2, 3]), ("1 < X[t] < 7/2", [2, 3]), ("3 <= X[t] <= 1", []), ("-1 < X[t] < 1", [0])],
)
def test_the_probability_of_an_interval(event, values):
    found = sc.lambdify(sc.derive("inar1", f"P({event})"))(alpha=0.5, lam=1)
    assert found == pytest.approx(sum(exp(-2) * 2**k / factorial(k) for k in values))


def test_three_probabilities_of_a_hidden_chain():
    params, values = {"alpha": 0.4, "lam": 1.2, "q": 0.6}, {"i": 2, "j": 1, "x": 3}
    found = sc.lambdify(sc.derive("underreported", "P(X[t] = i, X[t-1] = j, X[t-2] = x)"))(params | values)
    assert found == pytest.approx(exp(sc.loglik("underreported", params, [3, 1, 2])))
