"""Verdicts on everyday claims, and on claims made to trap a verifier."""

import re
from dataclasses import fields

import pytest
from flint import arb

import symcount as sc
from derivations.errors import LanguageError
from derivations.verifier.witnesses import Witness
from numeric.cross_check import cross_check

INAR, GENERIC, BINOMIAL, GEOMETRIC = "inar1", "inar1-generic", "binomial-ar1", "inar1-geometric"
SIGNED = "X[t] = thin(alpha, X[t-1]) + e[t]; e[t] ~ Poisson(lam); D[t] = X[t] - X[t-1]"
RHO = "Corr(X[t], X[t-h])"

TRUE = [
    ("inarch1", "Var(X[t])/E(X[t]) = 1/(1 - alpha^2) >= 1", {}),
    (INAR, f"{RHO} = alpha^h < 1", {}),
    (INAR, "E(X[t+1]/(1 + X[t]) | t) = (alpha*X[t] + lam)/(1 + X[t])", {}),
    (INAR, "Cumulant(X[t], r) = lam/(1 - alpha)", {"where": "1 <= r <= 4"}),
    (INAR, "w[h] = alpha^h", {"define": ["w[0] = 1; w[1] = 5; w[j] = w[j-1]", "w[j] = alpha*w[j-1]; w[0] = 1"]}),
    ("nginar1", "E(X[t+1] | t) >= 0", {}),
    (INAR, "w[2] = lam^2", {"define": ["w[0] = 1; w[1] = alpha; w[j] = alpha*w[j-1]", "w[0] = 1; w[j] = lam*w[j-1]"]}),
    (INAR, "sum((1 - alpha)*alpha^i, i, 0, oo) = 1", {"assume": "alpha < 1"}),
    ("X[t] ~ Geometric(p)", "sum(P(X[t] = i), i, 0, oo) = 1", {}),
    ("X[t] ~ Geometric(p)", "E(exp(s*X[t])) = p/(1 - (1 - p)*exp(s))", {}),
    (INAR, "E(z^X[t]) >= 1", {"where": "z >= 1"}),
    (INAR, "Var(X[t]) = E(X[t])", {}),
    (INAR, f"{RHO} = alpha^h", {"where": "h >= 0"}),
    (INAR, f"0 <= {RHO} <= 1", {}),
    (INAR, f"{RHO} < 1", {}),
    (INAR, f"{RHO} > 0", {"assume": "alpha > 0"}),
    (INAR, f"Corr(X[t], X[t-h-1]) <= {RHO}", {}),
    (INAR, f"sum({RHO}, h, 1, oo) = alpha/(1 - alpha)", {}),
    (INAR, "sum(h*alpha^h, h, 1, oo) = alpha/(1 - alpha)^2", {}),
    (INAR, "sum(alpha^i, i, 3, 1) = 0", {}),
    (INAR, "prod(alpha, i, 1, h) = Corr(X[t], X[t-h])", {}),
    (INAR, "sqrt(Var(X[t])) = sqrt(lam)/sqrt(1 - alpha)", {}),
    (INAR, "sqrt(alpha^2) = alpha", {}),
    (INAR, "Cumulant(X[t], 3)/Var(X[t])^(3/2) = 1/sqrt(E(X[t]))", {}),
    (INAR, "i*P(X[t] = i) = E(X[t])*P(X[t] = i-1)", {}),
    (INAR, "P(X[t] = 0) = exp(-lam/(1 - alpha))", {}),
    (INAR, "P(X[t] > 0) = 1 - P(X[t] = 0)", {}),
    (INAR, "P(X[t] = i) >= 0", {}),
    (INAR, "P(X[t] = 0 | X[t-1] = j) = (1 - alpha)^j*exp(-lam)", {}),
    (INAR, "Var(X[t+h] | t) = alpha^h*(1 - alpha^h)*X[t] + lam*(1 - alpha^h)/(1 - alpha)", {}),
    (INAR, "E(X[t-1] | X[t] = x) = alpha*x + lam", {}),
    (INAR, "E(z^X[t]) <= 1", {}),
    (INAR, "E(z^X[t]) = exp(E(X[t])*(z - 1))", {"where": "0 <= z <= 1"}),
    (INAR, "E((-1)^X[t]) = exp(-2*E(X[t]))", {}),
    (INAR, "AVar(mean(X[t])) = lam*(1 + alpha)/(1 - alpha)^2", {}),
    (INAR, "E(X[t]) <= 2*lam", {"assume": "alpha <= 1/2"}),
    (INAR, "E(X[t]) = 2*lam", {"assume": "alpha = 1/2"}),
    (INAR, "Cov(X[t], e[t-h+1]) = lam*alpha^(h-1)", {}),
    (INAR, "Cov(X[t], e[t+h-3]) = 0", {"assume": "h >= 4"}),
    (INAR, "E(X[t] | X[t-h] = 0) = lam*w[h]", {"define": "w[0] = 0; w[j] = 1 + alpha*w[j-1]"}),
    (GEOMETRIC, "P(X[t] = x) = (1 - pi)*P(X[t] = x-1)", {"where": "x >= 1"}),
    (GEOMETRIC, "P(X[t] <= k) = 1 - (1 - pi)^(k+1)", {}),
    (GEOMETRIC, "P(e[t] = x) = (1 - alpha)*pi*(1 - pi)^x", {"where": "x >= 1"}),
    (GEOMETRIC, "Var(X[t]) >= E(X[t])", {}),
    (GENERIC, "Var(X[t]) = (s2 + alpha*mu)/(1 - alpha^2)", {}),
    (GENERIC, "Var(X[t]) = E(X[t])", {"assume": "s2 = mu"}),
    (GENERIC, "s2 >= mu*(1 - mu)", {}),
    (GENERIC, "E(e[t]^3) >= E(e[t]^2)", {}),
    (BINOMIAL, "Var(X[t]) = n*pi*(1 - pi)", {}),
    (BINOMIAL, "Var(X[t]) <= E(X[t])", {}),
    (BINOMIAL, "P(X[t] = i) = binomial(n, i)*pi^i*(1 - pi)^(n-i)", {}),
    (BINOMIAL, "sqrt(rho^2) = abs(rho)", {}),
    ("inarch1", "Var(X[t]) = E(X[t])/(1 - alpha^2)", {}),
    ("ingarch11", f"{RHO} = (alpha + beta)^(h-1)*Corr(X[t], X[t-1])", {}),
    ("ingarch11", "E(X[t] | M[t] = m) = m", {}),
    ("inma1", f"{RHO} = 0", {"where": "h >= 2"}),
    ("inma1", f"{RHO} = kronecker(h, 1)*b1/(1 + b1)", {}),
    ("inar2-independent", f"{RHO} = a1*Corr(X[t], X[t-h+1]) + a2*Corr(X[t], X[t-h+2])", {}),
    ("hmm2", "Var(X[t]) >= E(X[t])", {}),
    (SIGNED, "E(D[t]) = 0", {}),
    (INAR, "sum(P(X[t] = i), i, 0, oo) = 1", {}),
    (BINOMIAL, "sum(P(X[t] = i), i, 0, n) = 1", {}),
    (BINOMIAL, "sum(z^i*P(X[t] = i), i, 0, n) = E(z^X[t])", {}),
    (INAR, "sum(binomial(h, i)*alpha^i, i, 0, h) = (1 + alpha)^h", {"where": "h >= 0"}),
    (INAR, "Var(X[t]) = E(Var(X[t] | X[t-1])) + Var(E(X[t] | X[t-1]))", {}),
    (INAR, "sum(i^2, i, 1, h) = h*(h + 1)*(2*h + 1)/6", {"where": "h >= 0"}),
    (INAR, "log(P(X[t] = 0)) = -E(X[t])", {}),
    (INAR, f"log({RHO}) = h*log(alpha)", {}),
    (INAR, "P(X[t] = 0) <= P(e[t] = 0)", {}),
    (BINOMIAL, "E(X[t+1] | t) <= n", {}),
]
FALSE = [
    (INAR, "Var(X[t]) = E(X[t]) + 1e-40", {}),
    (INAR, "Var(X[t]) > E(X[t])", {}),
    (INAR, f"{RHO} > 0", {}),
    (INAR, f"{RHO} < alpha", {}),
    (INAR, f"{RHO} < 1", {"where": "h >= 0"}),
    (INAR, f"{RHO} = alpha^h", {"where": "h >= -1"}),
    (INAR, f"{RHO} = alpha^h + (h-1)*(h-2)*(h-3)*(h-4)", {}),
    (INAR, f"{RHO} = alpha^h + kronecker(h, 7)", {}),
    (INAR, f"{RHO} = alpha^min(h, 9)", {}),
    (INAR, f"{RHO} = alpha^h + 0^(h-1)", {}),
    (INAR, f"{RHO} = alpha^h + binomial(h-2, h-1)", {}),
    (INAR, f"{RHO}*binomial(h, 2) >= 0*h + binomial(h, 1)*alpha^h", {}),
    (INAR, "binomial(h, 2) = binomial(h, h-2)", {"where": "h >= -3"}),
    (INAR, "sum(alpha^i, i, 2, h-1) = (alpha^2 - alpha^h)/(1 - alpha)", {"where": "h >= 1"}),
    (INAR, "prod(alpha, i, 3, h) = alpha^(h-2)", {"where": "h >= 1"}),
    (INAR, "sum(abs(9*i - i^2), i, 0, h) = sum(9*i - i^2, i, 0, h)", {"where": "h >= 1"}),
    (INAR, f"sum({RHO}, h, 1, oo) = 1/(1 - alpha)", {}),
    (INAR, "sqrt((1 - 100*lam)^2) = 100*lam - 1", {}),
    (INAR, "factorial(-lam/10) >= 0", {}),
    (INAR, "E(X[t]) <= 1000", {}),
    (INAR, "E(z^X[t]) = z + (1 - z)*P(X[t] = 0)", {"where": "0 <= z <= 1"}),
    (INAR, "E(X[t+1] | t) = alpha*X[t-1] + lam", {}),
    (INAR, "E(X[t] | X[t-1] = j) = alpha*j + lam + kronecker(j, 25)", {}),
    (INAR, "w[h] = h*Corr(X[t], X[t-h])", {"define": "w[0] = 0; w[j] = w[j-1] + Corr(X[t], X[t-j])"}),
    (GEOMETRIC, "P(X[t] = x) = (1 - pi)*P(X[t] = x-1)", {}),
    (GEOMETRIC, "P(X[t] = i-j)*P(X[t] = j) = pi*P(X[t] = i)", {}),
    (GEOMETRIC, "P(e[t] = x) = (1 - alpha)*pi*(1 - pi)^x", {"where": "x <= 3"}),
    (GEOMETRIC, "P(X[t] = x) = pi*(1 - pi)^x", {"where": "x >= -1"}),
    (GEOMETRIC, "P(X[t] = 0, X[t-1] = 2) = P(X[t] = 2, X[t-1] = 0) + P(X[t] = 1, X[t-1] = 1)", {}),
    (GENERIC, "Var(X[t]) = E(X[t])", {}),
    (GENERIC, "E(e[t]^3) = mu^3 + 3*mu*s2", {}),
    (BINOMIAL, "sqrt(rho^2) = rho", {}),
    (INAR, "sum(binomial(h, i)*(-1)^i, i, 0, h) = 0", {"where": "h >= 0"}),
    (INAR, "sum(binomial(h, i)*alpha^i, i, 0, h) = (1 + alpha)^h", {"where": "h >= -1"}),
    (INAR, "sum(P(X[t] = i), i, 0, oo) = 1 - P(X[t] = 0)", {}),
    (BINOMIAL, "P(X[t] = i) > 0", {"assume": "0 < pi < 1"}),
    (INAR, "P(X[t] = i | X[t-1] = j) = P(X[t] = j | X[t-1] = i)", {}),
    (INAR, "P(X[t] = i)*abs(i - 2) = P(X[t] = i)*(i - 2)", {}),
    (INAR, "prod(i - 3, i, 1, h) = 0", {"where": "h >= 1"}),
    (BINOMIAL, "log(rho^2) = log(abs(rho)) + log(rho^2)/2 + abs(rho) - rho", {}),
    (BINOMIAL, "E(X[t+1] | t) <= n*pi", {}),
    (INAR, "P(X[t] = 0) >= P(e[t] = 0)", {}),
    (INAR, "log(E(X[t])) = log(lam) + log(1 - alpha)", {}),
    (BINOMIAL, f"{RHO} >= 0", {}),
    (BINOMIAL, f"sqrt({RHO}^2) = rho^h", {}),
    (BINOMIAL, "Var(X[t]) < E(X[t])", {}),
    ("ingarch11", "Var(X[t] | M[t] = m) = m^2", {"where": "0 <= m <= 1"}),
    ("inma1", f"{RHO} = 0", {}),
    (SIGNED, "E(D[t] | D[t] = d) >= 0", {}),
    (SIGNED, "E(D[t]^2 | D[t] = d) = d*abs(d)", {}),
    (INAR, "E((2*z)^X[t+1] | t) <= 1", {}),
    ("inma1", "Cov(X[t], X[t-h-k]) = 0", {"where": "0 <= k <= h"}),
    ("iid", "Cov(X[t], X[t-h]) = 0", {"assume": "h >= 0"}),
    (INAR, "exp(lam*(z - 1)) = exp(lam*(z^2 - 1))", {"where": "0 <= z <= 1"}),
    (INAR, "E(z^X[t]) <= 1", {"where": "0 <= z <= 2"}),
    (INAR, "E(z^X[t]) = E(abs(z)^X[t])", {"where": "-1 <= z <= 1"}),
]
# Beyond the verifier's reach, or with no point at which they mean anything.
NOT_PROVED = [
    (INAR, "sum(2^i, i, 0, oo) = -1", {}),
    (INAR, "sum((-1)^i, i, 0, oo) = 1/2", {}),
    (INAR, "prod(alpha, i, 0, oo) = 1", {}),
    (INAR, "E(X[t]) = 0", {"assume": "alpha > 2"}),
    (INAR, f"{RHO} = 1", {"assume": "h < 0"}),
    (INAR, f"h*{RHO} <= 500", {}),
    (INAR, "E(X[t]) <= 1e30", {}),
    (INAR, "E(X[t]) >= 1", {"assume": "alpha*(lam - 1) >= 0"}),  # false only where alpha is 0
    ("X[t] = thin(a, X[t-1]) + Poisson(l); l*(2*a - 1) >= 0", "a >= 1/2", {}),
    ("X[t] = thin(a, X[t-1]) + Poisson(l); l/(2*a - 1) >= 0", "abs(2*a - 1) = 2*a - 1", {}),
    (INAR, "sum((1 - alpha)*alpha^i, i, 0, oo) = 1", {}),  # 0 where alpha is 1
    ("X[t] = thin(a, X[t-1])", "E(X[t+1]^2 | X[t] = j) = a*j", {}),
    (GENERIC, "abs(2*alpha - 1) = 2*alpha - 1", {"assume": "mu*(2*alpha - 1) >= s2"}),
    ("X[t] = thin(a, X[t-1]) + Poisson(l*(2*a - 1) - c); c >= 0; l >= 0", "2*a >= 1", {}),
    (INAR, "Corr(X[t], X[t-h+1])*(lam - 1) >= 0", {"assume": "alpha*(lam - 1) >= 0"}),
    (INAR, "Var(log(1 + X[t+1]) | t) = 0", {}),
    (INAR, "E(X[t-1] | X[t] = x) = alpha*x + lam", {"start": "X[t-2] = 0"}),
    (INAR, "(1 - alpha)*sum(i*(1 - alpha)*alpha^i, i, 0, oo) = alpha", {}),
    (INAR, "w[h] = w[h]^2", {"define": "w[0] = c; w[j] = w[j-1]", "where": "0 <= c <= 1"}),
    (INAR, "Var(kappa*X[t]) >= Var(X[t])", {"where": "kappa > 0"}),
    ("inarch1", "E(X[t+1]*z^X[t+1] | t) <= (beta + X[t])*E(z^X[t+1] | t)", {}),
    # These exist beyond the arguments for which a pgf is given.
    ("X[t] ~ Geometric(p)", "E(exp(s*X[t])) <= 1", {}),
    ("X[t] ~ Geometric(p)", "E(exp(s*X[t])) = E(exp(-abs(s)*X[t]))", {}),
    ("inar1-geometric", "E((2*z)^X[t]) <= 1", {}),
    ("inar1-geometric", "E((1 + z)^X[t]) <= 1", {}),
]
NOT_REFUTED = [
    (INAR, "E(X[t-1] | X[t] = x) = alpha*x/(1 + alpha) + lam*(1 - alpha)", {"start": "X[t-2] = 0"}),
    (GENERIC, "s2 >= (mu - 1)*(2 - mu)", {}),
    (GENERIC, "E(e[t]^3)*mu >= E(e[t]^2)^2", {}),
    (INAR, "E(X[t+1] | t) >= alpha*e[t]", {}),
    (INAR, "E(X[t+1] | X[t] = x, e[t] = y) >= alpha*y", {}),
    (INAR, "P(X[t] = i) <= 1", {}),
    (BINOMIAL, f"abs({RHO}) <= 1", {}),
    ("X[t] = 2*Poisson(lam)", "E(X[t] | X[t] = x)*(1 - (-1)^x) = 0", {}),
    ("X[t] = thin(a, X[t-1]) + 1 + Poisson(lam)", "E(X[t+1] | X[t] = x) >= 1 + a", {}),
]


def cases(table):
    return pytest.mark.parametrize(("model", "claim", "options"), table, ids=[row[1] for row in table])


@cases(TRUE)
def test_true_claims_are_proved(model, claim, options):
    verdict = sc.verify(model, claim, **options)
    assert verdict.status == "proved", verdict
    assert not cross_check(verdict).startswith("disagrees")


@cases(FALSE)
def test_false_claims_are_refuted(model, claim, options):
    verdict = sc.verify(model, claim, **options)
    assert verdict.status == "refuted", verdict
    assert "counterexample" in str(verdict)
    assert not cross_check(verdict).startswith("disagrees")


@cases(NOT_PROVED)
def test_not_proved(model, claim, options):
    assert sc.verify(model, claim, **options).status != "proved"


@cases(NOT_REFUTED)
def test_not_refuted(model, claim, options):
    assert sc.verify(model, claim, **options).status != "refuted"


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        ("E(X[t]) = lamda/(1 - alpha)", {}, "unknown name lamda"),
        ("E(X[t])", {}, "compares two sides"),
        ("E(X[t]) = 1/(alpha - alpha)", {}, "no real value"),
        ("E(X[t+1] | X[t] = 0, e[t] = 1) = lam", {}, "probability 0"),
        ("E(X[t]) = lam", {"where": "alpha <= 0"}, "not an index"),
        (f"{RHO} = 0", {"where": "h >= 1/2"}, "whole numbers"),
        (f"{RHO} = 0", {"where": "h >= 2; h <= 4"}, "two ranges"),
        ("E(X[t]) = m", {"define": "m = m + 1"}, "in terms of itself"),
    ],
)
def test_mistakes_are_errors_and_not_verdicts(claim, options, message):
    with pytest.raises(LanguageError, match=message):
        sc.verify(INAR, claim, **options)


def test_says_from_where_a_claim_holds():
    assert sc.verify("inma(q=3)", f"{RHO} = 0").holds_from == {"h": 4}
    assert sc.verify(GEOMETRIC, "P(X[t] = x) = (1 - pi)*P(X[t] = x-1)").holds_from == {"x": 1}


def test_a_counterexample_gives_both_a_law_and_a_value_of_one_process():
    example = sc.verify("bilinear-generic", "E(X[t+1] | t) = (a + b*mu)*X[t] + mu").counterexample
    assert {"e", "e[t]", "X[t]"} <= example.keys()


def test_says_the_range_of_a_pgfs_argument():
    assert "for z from 0 to 1" in sc.verify(INAR, "E(z^X[t]) <= 1").reason


def test_a_repair_points_into_the_text():
    verdict = sc.verify(GENERIC, "Var(X[t]) = (s2 - alpha*mu)/(1 - alpha^2)")
    assert verdict.repair == "change the sign of alpha*mu at column 19, to read alpha*mu"
    assert sc.verify(GENERIC, verdict.repaired)


def test_a_witness_has_no_ball_as_a_plain_default():
    """Under python-flint 0.8 that would fail at import."""
    assert not any(isinstance(field.default, arb) for field in fields(Witness))
    assert Witness({}, {}).margin.is_nan()


def test_an_assumed_equality_names_its_form():
    with pytest.raises(LanguageError, match=r"form parameter = \.\.\."):
        sc.verify(GENERIC, "Var(X[t]) = E(X[t])", assume="s2/mu = 1")


@pytest.mark.parametrize("sign", [1, -1])
def test_sides_beyond_the_range_of_floats_keep_their_values(sign):
    verdict = sc.verify("inar1", f"alpha^({sign}*900) = alpha^({sign}*901)")
    example = verdict.counterexample
    assert float(example["right"] / example["left"]) == pytest.approx(float(example["alpha"] ** sign))
    assert re.search(r"the sides are [\d.]+e[-+]\d{3,} and [\d.]+e[-+]\d{3,}$", verdict.example)
    assert verdict.to_dict()["counterexample"]["left"] == str(example["left"])


def test_a_chain_holds_from_some_lag_only_if_every_link_does():
    assert sc.verify("inma1", "Cov(X[t], X[t-h]) = 0 <= lam").holds_from == {"h": 2}
    assert not sc.verify("inma1", "Cov(X[t], X[t-h]) = 0 = lam").holds_from


def test_the_echo_shows_the_least_lag_that_an_assumption_leaves():
    verdict = sc.verify(INAR, "Cov(X[t], X[t-k]) = alpha^k*Var(X[t])", assume="k^2 <= 9")
    assert verdict.claim.endswith("with k >= 1")
