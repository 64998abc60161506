"""Each law's probabilities, generating function and moments, against sums over its values."""

from fractions import Fraction

import pytest
from oracle import Chain, assert_value, compound, equals, law, marked, power
from scipy import stats

import symcount as sc

POINT = {"a": Fraction(3, 10), "b": Fraction(3, 5), "c": Fraction(5, 2), "n": 4}


def agree(text, chain):
    model = sc.Model(text)
    for order in range(1, 5):
        assert_value(sc.derive(model, f"E(X[t]^{order})"), POINT, chain.mean(power("X", 0, order)))
    for z in (Fraction(-1, 2), 0, Fraction(7, 10)):
        assert_value(sc.derive(model, "E(z^X[t])"), POINT | {"z": z}, chain.mean(marked("X", 0, z)))
    for i in (0, 1, 3, 6):
        expected = chain.mean(equals("X", 0, i))
        assert_value(sc.derive(model, "P(X[t] = i)"), POINT | {"i": i}, expected)
        assert_value(sc.derive(model, f"P(X[t] = {i})"), POINT, expected)


@pytest.mark.parametrize(
    "draw",
    [
        "Bernoulli(a)",
        "Binomial(n, a)",
        "Binomial(5, a)",
        "Poisson(c)",
        "Geometric(b)",
        "NegativeBinomial(c, b)",
        "BetaBinomial(n, a, c)",
        "PoissonLindley(c)",
        "ZeroInflated(a, Poisson(c))",
        "Categorical(a, b, 1 - a - b)",
        "thin(a, Poisson(c))",
        "nbthin(a, Binomial(n, b))",
        "poisthin(a, Geometric(b))",
        "dthin(a, b, n)",
        "compound(Poisson(c), Bernoulli(a)*2)",
        "2 + Binomial(3, a) + Poisson(b)",
        "n - Binomial(n, a)",
    ],
)
def test_a_law_agrees_with_its_masses(draw):
    agree(f"X[t] = {draw}", Chain(f"X[t] = {draw}", POINT))


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("X[t] = Binomial(n, Beta(a, c))", "BetaBinomial(n, a, c)"),
        ("X[t] = Binomial(n, 1 - Beta(a, c))", "BetaBinomial(n, c, a)"),
        ("X[t] = Poisson(2*Gamma(c, a))", "NegativeBinomial(c, 1/(1 + 2*a))"),
        ("pgf L(z | p) = p/(1 - (1 - p)*z), 0 < p < 1\nX[t] ~ L(b)", "Geometric(b)"),
        ("pgf L(z | m, p) = (1 - p + p*z)^m, 0 < p < 1\nX[t] ~ L(n, a)", "Binomial(n, a)"),
        ("pgf L(z | u, v) = exp(u*(z - 1) + v*(z^2 - 1)), u > 0, v > 0\nX[t] ~ L(a, b)", "Poisson(a) + 2*Poisson(b)"),
        ("pmf L(k | m) = exp(-m)*m^k/factorial(k), m > 0\nX[t] ~ L(c)", "Poisson(c)"),
        ("pmf L(k | p) = p*(1 - p)^(k - 1), 0 < p < 1, k >= 1\nX[t] ~ L(b)", "1 + Geometric(b)"),
        ("pmf L(k | u) = u^2*(k + u + 2)/(u + 1)^(k + 3), u > 0\nX[t] ~ L(c)", "PoissonLindley(c)"),
        ("pmf L(k | m) = 1/m, 1 <= k <= m, m >= 1\nX[t] ~ L(n)", "1 + BetaBinomial(n - 1, number(1), 1)"),
        ("U[t], X[t] ~ Multinomial(n, a, b)", "Binomial(n, b)"),
    ],
)
def test_mixtures_and_defined_laws(text, same):
    agree(text, Chain(f"X[t] = {same}", POINT))


def test_a_defined_operator_in_a_recursion():
    text = "X[t] = myop(a/2, X[t-1]) + Poisson(b)"
    model = sc.Model(f"myop(a, N) = compound(N, Bernoulli(a)*(1 + Geometric(3/4)))\n{text}")

    def myop(names):
        return lambda a, n: compound(n, names["Bernoulli"](a) * (1 + names["Geometric"](0.75)))

    chain = Chain(text, POINT, extra={"myop": myop})
    assert_value(sc.derive(model, "Cumulant(X[t], 3)"), POINT, chain.cumulant("X", 3))
    assert_value(sc.derive(model, "E(z^X[t])"), POINT | {"z": "1/2"}, chain.mean(marked("X", 0, 0.5)))
    expected = chain.given([equals("X", 2, 1)], [equals("X", 0, 3)])
    assert_value(sc.derive(model, "P(X[t+h] = 1 | X[t] = j)"), POINT | {"h": 2, "j": 3}, expected)


def test_a_defined_pmf_ends_at_a_random_largest_value():
    text = "Y[t] ~ Binomial(2, a); U[t] ~ Uniform(Y[t]); X[t] = U[t]*Poisson(b)"
    uniform = law(lambda m: dict.fromkeys(range(m + 1), 1 / (m + 1)))
    chain = Chain(text, POINT, extra={"Uniform": lambda _: uniform})
    agree(f"pmf Uniform(k | m) = 1/(m + 1), 0 <= k <= m\n{text}", chain)


def test_a_certain_binomial_has_no_mass_past_its_size():
    text = "S[t] ~ Bernoulli(a); U[t] ~ Binomial(1 + S[t], 1 - b*S[t]); X[t] = U[t]*Poisson(b)"
    agree(text, Chain(text, POINT))


def test_a_pmf_must_add_up_to_one():
    with pytest.raises(sc.LanguageError, match="add up to"):
        sc.Model("pmf L(k | p) = p^k, 0 < p < 1\nX[t] ~ L(a)")


def test_unspecified_innovations_take_their_higher_moments():
    formula = sc.derive(sc.Model("X[t] = thin(a, X[t-1]) + e[t]; e[t] ~ IID(mu, s2)"), "E(X[t]^3)")
    chain = Chain("e[t] ~ Geometric(b); X[t] = thin(a, X[t-1]) + e[t]", POINT)
    first, second, third = (chain.mean(power("e", 0, order)) for order in (1, 2, 3))
    point = POINT | {"mu": first, "s2": second - first**2, "E(e[t]^3)": third}
    assert_value(formula, point, chain.mean(power("X", 0, 3)))


@pytest.mark.parametrize(
    ("formula", "lowest", "mass"),
    [
        ("-p^k/(k*log(1 - p))", 1, lambda k: 0.3**k / k),
        ("-p^k/(k*(log(1 - p) + p))", 2, lambda k: 0.3**k / k),
        ("(k + 1)*p^k/(k*(p/(1 - p) - log(1 - p)))", 1, lambda k: (k + 1) * 0.3**k / k),
    ],
)
def test_a_logarithmic_series_is_summed(formula, lowest, mass):
    model = sc.Model(f"pmf L(k | p) = {formula}, k >= {lowest}, 0 < p < 1; X[t] ~ L(a)")
    values = range(lowest, 80)
    for query, function in {"X[t]": lambda k: k, "X[t]^3": lambda k: k**3, "(1/2)^X[t]": lambda k: 0.5**k}.items():
        derived = sc.derive(model, f"E({query})")
        assert "sum" not in str(derived)
        expected = sum(function(k) * mass(k) for k in values) / sum(map(mass, values))
        assert_value(derived, {"a": POINT["a"]}, expected, 1e-12)


def test_a_pmf_may_have_a_pole_below_its_range():
    model = sc.Model("pmf L(k | p) = -p^k/(k*log(1 - p)), k >= 1, 0 < p < 1; X[t] ~ L(a)")
    assert sc.stationary_law(model, {"a": 0.3})[:6] == pytest.approx(stats.logser.pmf(range(6), 0.3), rel=1e-10)


@pytest.mark.parametrize(
    "law", ["pgf H(z | u, v) = exp(u*(z - 1) + v*(z^2 - 1)), u > 0", "pmf H(k | u, v) = u*v*(1 - u*v)^k, u > 0, v > 0"]
)
def test_a_law_with_negative_probabilities_in_its_range_is_refused(law):
    with pytest.raises(sc.LanguageError, match="are negative for the value"):
        sc.Model(f"{law}; X[t] = thin(a, X[t-1]) + H(u, v)")


def test_an_operator_needs_no_range_for_its_count():
    operator = "pgf keep(z | a, N) = (1 - a + a*z/(2 - z))^N, 0 <= a <= 1"
    assert sc.verify(f"{operator}; X[t] = keep(a, X[t-1]) + Poisson(m)", "E(X[t]) = m/(1 - 2*a)").status == "proved"
