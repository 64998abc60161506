"""Reading models and queries: messages, regions, the support pass, and arbitrary input."""

import contextlib
import pickle
import random
import re

import numpy as np
import pytest
import sympy as sp

import symcount as sc
from derivations.catalogue import names


@pytest.mark.parametrize(
    ("text", "message", "excerpt"),
    [
        ("X[t] = thin(a, X[t-1] + Poisson(m)", "unbalanced bracket", "("),
        ("X[t] = Poisson(m))", "unbalanced bracket", ")"),
        ("X[t] = thin(a, X[t-1]) + e[t]", "undefined process e", "e[t]"),
        ("X[t] = thin(a, Y[t]); Y[t] = thin(b, X[t])", "cycle within one time step", None),
        ("X[t] = thin(a, X[t+1]) + Poisson(m)", "future index", "X[t+1]"),
        ("X[t] = thin(a, X[t-1]*X[t-2]) + Poisson(m)", "do not close", "thin(a, X[t-1]*X[t-2])"),
        ("X[t] ~ Poisson(exp(a*X[t-1]))", "do not close", None),
        ("X[t] ~ Bernoulli(a(1-theta))", "did you mean a*(1-theta)", "a(1-theta)"),
        ("X[t] ~ Poison(m)", "did you mean Poisson", "Poison(m)"),
        ("X[t] = thin(X[t-1], a) + Poisson(m)", "seem swapped", "thin(X[t-1], a)"),
        ("X[t] = Binomial(a, X[t-1]) + Poisson(m)", "seem swapped", "Binomial(a, X[t-1])"),
        ("X[t] = alpha o X[t-1] + Poisson(m)", "thin(alpha, X[t-1])", "alpha o X[t-1]"),
        ("X[t] = a∘X[t-2] + Poisson(m)", "thin(a, X[t-2])", "a∘X[t-2]"),
        (r"X[t] = alpha \circ X[t-1] + Poisson(m)", "thin(alpha, X[t-1])", r"alpha \circ X[t-1]"),
        (r"X[t] = \beta \circ X_{t-1} + Poisson(m)", "thin(beta, X[t-1])", None),
        ("X[t] = (1 - a) o X[t-1] + Poisson(m)", "thinning is written as a call", None),
        ("X[t] = Poisson(2 o)", "did you mean 2*o", "o"),
        ("X[t] = a*X[t-1] + Poisson(m)", "whole number", None),
        ("X[t] = Poisson(m) - Poisson(m)", ">= 0", None),
        ("X[t] = thin(a, n - X[t-1]) + Poisson(m)", "nothing in the model ensures", None),
        ("X[t] ~ Bernoulli(2)", "<= 1", "Bernoulli(2)"),
        ("X[t] ~ Poisson(m); X[t] ~ Poisson(m)", "defined twice", "X[t]"),
        ("Y[t] ~ Poisson(m)", "observe Y", None),
    ],
)
def test_a_mistake_is_named_and_located(text, message, excerpt):
    with pytest.raises(sc.LanguageError, match=re.escape(message)) as caught:
        sc.Model(text)
    assert "line 1, column" in str(caught.value)
    assert excerpt in (None, caught.value.place.excerpt)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("E(X[t])*alpah", "did you mean alpha"),
        ("E(Y[t])", "undefined process"),
        ("E(X[t-alpha])", "cannot be a lag"),
        ("alpha(1 - lam)", "did you mean alpha*"),
        ("E(X[t]) = 1", "claim"),
        ("__import__('os')", "unexpected character"),
    ],
)
def test_a_mistake_in_a_query(query, message):
    with pytest.raises(sc.LanguageError, match=re.escape(message)):
        sc.derive(sc.catalogue("inar1"), query)


@pytest.mark.parametrize(
    ("text", "admissible"),
    [
        ("X[t] = dthin(a, b, X[t-1]) + Poisson(1)", lambda a, b: 0 <= a <= b <= 1),
        ("X[t] ~ Binomial(3, a + b*X[t-1])", lambda a, b: 0 <= a <= 1 and 0 <= a + 3 * b <= 1),
        ("X[t], Y[t] ~ Multinomial(2, a, b)", lambda a, b: min(a, b, 1 - a - b) >= 0),
        ("X[t] ~ Poisson(a + b*X[t-1]); a < 1/2", lambda a, b: 0 <= a < 0.5 and b >= 0),
        (
            "c = a*(1 - b); X[t] = thin(c + b, X[t-1]) + thin(c, 4 - X[t-1])",
            lambda a, b: 0 <= a * (1 - b) <= 1 and 0 <= a * (1 - b) + b <= 1,
        ),
    ],
)
def test_the_region_follows_from_the_laws(text, admissible):
    region = sp.lambdify(sp.symbols("a b"), sc.Model(text).region, "math")
    for point in np.random.default_rng(0).uniform(-0.6, 1.4, (400, 2)):
        assert all(region(*point)) == admissible(*point)


def test_the_support_pass():
    assert sc.catalogue("binomial-ar1").whole == ("n",)
    model = sc.catalogue("ndarma11")
    assert sc.derive(model, "E(A1[t]^7 - A1[t])").expr == sc.derive(model, "E(A1[t]*B1[t])").expr == 0
    assert sc.Model("W[t] ~ Poisson(m); U[t] = thin(a, W[t]); X[t] = thin(b, W[t] - U[t])").whole == ()


def test_order_comments_and_decimals():
    model = sc.Model("observe Y  # counts\ne[t] ~ Poisson(0.1); Y[t] = thin(0.7, Y[t-1]) + e[t]")
    assert sc.derive(model, "E(Y[t]**1)").expr == sp.Rational(1, 3)


def test_a_model_from_sympy_objects():
    x, (t, a, m) = sp.IndexedBase("X"), sp.symbols("t a lambda")
    step = sc.call("thin", a, x[t - 1]) + sc.call("Poisson", m) + sc.call("Poisson", m)
    model = sc.Model([sp.Eq(x[t], step), a < sp.Rational(1, 2)])
    assert sp.cancel(sc.derive(model, "Var(X[t])").expr - 2 * m / (1 - a)) == 0
    with pytest.raises(sc.LanguageError, match="merge"):
        sc.Model([sp.Eq(x[t], sp.Function("Poisson")(m))])


@pytest.mark.parametrize("name", names())
def test_every_catalogue_model_has_an_autocovariance(name):
    model = sc.catalogue(name)
    assert pickle.loads(pickle.dumps(model)) == model
    formula = sc.derive(model, "Cov(X[t], X[t-1])")
    assert str(formula) and formula.latex()


MODELS = (
    "X[t] = thin(a, X[t-1]) + e[t]; e[t] ~ Poisson(m); 0 < a < 1",
    "b = p*(1 - r); X[t] = thin(b + r, X[t-1]) + thin(b, n - X[t-1])",
    "S[t] ~ Markov([1 - p, p], [q, 1 - q]); X[t] ~ Poisson(select(S[t], a, b))",
    "U[t], V[t] ~ Multinomial(X[t], a, b); X[t] = U[t-1] + V[t-2] + IID(m, s)",
    "op(a, N) = compound(N, Bernoulli(a)*2); X[t] = op(a, X[t-1]) + Poisson(Gamma(a, 2))",
    "pgf L(z | p) = p/(1 - (1 - p)*z), 0 < p < 1; X[t] ~ L(a)",
    "pmf L(k | n) = 1/n, 1 <= k <= n; X[t] ~ L(m); observe X",
)
QUERIES = (
    "Corr(X[t], X[t-h]) + Cumulant(X[t], 3)",
    "E(X[t+k]^2 | t) - Var(X[t+1] | X[t] = x, e[t] = 1)",
    "E(z^X[t]*y^X[t-h]*X[t])",
    "P(X[t] = i | X[t-h] = j)/P(X[t] <= k, X[t-1] = 2)",
    "AVar(mean(X[t]^2)/mean(X[t])) + ABias(log(mean(X[t])))",
    "sum(alpha^i*indicator(1 <= i <= h), i, 0, h - 1)*E(X[t-h]) + prod(min(i, 2), i, 1, 3)",
)
WORDS = "0 1 2 -1 1/2 0.5 oo t a h i z k alpha X X[t] X[t-1] e[t] (1-1) exp(1) log(0) sqrt(2) [1,0] E(X[t])"
CALLS = "exp log sqrt factorial binomial abs min max kronecker E P Var mean sum thin Poisson Beta compound select IID"


def mutated(text, generator):
    tokens = re.findall(r"\w+\[[^]]*\]|\w+|<=|\S", text)
    for _ in range(generator.choice((1, 1, 2))):
        at = generator.randrange(len(tokens))
        if generator.random() < 0.15:
            tokens[at] = generator.choice(["", *"()[],|;~=^∘é", tokens[at] * 2])
        elif tokens[at + 1 : at + 2] == ["("] and tokens[at].isalpha():
            tokens[at] = generator.choice(CALLS.split())
        elif tokens[at][:1].isalnum():
            wrapped = f"{generator.choice(CALLS.split())}({tokens[at]})"
            tokens[at] = generator.choice([*WORDS.split(), *[wrapped] * 8])
        elif tokens[at] not in "()[]":
            tokens[at] = generator.choice("+-*/^,<=")
    return " ".join(tokens)


def use(model, query):
    formula = sc.derive(model, query)
    assert str(formula) and formula.latex() and formula.expr is not None
    sc.lambdify(formula)({symbol.name: 2 if symbol in formula.whole else 0.25 for symbol in formula.symbols})


def test_only_our_own_errors_come_out_of_mangled_models():
    generator = random.Random(0)
    for _ in range(500):
        with contextlib.suppress(sc.SymcountError):
            use(sc.Model(mutated(generator.choice(MODELS), generator)), "Var(X[t])")


def test_only_our_own_errors_come_out_of_mangled_queries():
    generator = random.Random(0)
    for _ in range(300):
        with contextlib.suppress(sc.SymcountError):
            use(sc.catalogue("inar1"), mutated(generator.choice(QUERIES), generator))


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("X[t] = dthin(X[t-1], a, b) + Poisson(m)", "1/a >= 0 and -1/a >= 0"),
        ("X[t] = thin(a, X[t-1]) + Poisson(m); a > 1", "a <= 1 and a > 1"),
        ("X[t] = thin(a, X[t-1]) + Poisson(m); a >= 2", "a <= 1 and a >= 2"),
        ("X[t] = thin(a + b, X[t-1]) + Poisson(m); a >= 0.5; b > 0.5", "a + b <= 1 and a >= 1/2 and b > 1/2"),
    ],
)
def test_an_empty_region_is_refused(text, needs):
    with pytest.raises(sc.LanguageError, match=re.escape(f"no parameter value is admissible: the model needs {needs}")):
        sc.Model(text)


@pytest.mark.parametrize("narrowing", ["a + b >= 1", "a >= 0.5; b >= 0.5", "a*b < 0; a < 0", "m*a < 0; a^2 > 4"])
def test_a_thin_or_odd_region_is_not_taken_for_empty(narrowing):
    assert sc.Model(f"X[t] = thin(a + b, X[t-1]) + Poisson(m); {narrowing}").parameters == ("a", "b", "m")


def test_a_random_coefficient_of_either_sign_is_refused():
    with pytest.raises(sc.LanguageError, match="either sign"):
        sc.Model("Y[t] = 3*(2*Bernoulli(p) - 1)*Y[t-1] + Poisson(l); X[t] ~ Poisson(l)")
