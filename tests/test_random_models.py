"""Randomly generated models against brute-force enumeration."""

import random
from fractions import Fraction

import pytest
from oracle import Chain, assert_value, equals, marked, power

import symcount as sc

BOUNDED_LAWS = (
    "Bernoulli(c)",
    "Binomial(2, c)",
    "Categorical(1/2, c/2, (1 - c)/2)",
    "BetaBinomial(2, c, 2)",
    "ZeroInflated(1/3, Binomial(2, c))",
    "2*Bernoulli(c)",
    "thin(c, 1 + Bernoulli(1/2))",
)
LAWS = (
    *BOUNDED_LAWS[:3],
    "Poisson(c)",
    "Poisson(c)",
    "Geometric(1/(1 + c/2))",
    "NegativeBinomial(c, 4/5)",
    "ZeroInflated(1/3, Poisson(c))",
    "PoissonLindley(4 + c)",
    "compound(Poisson(c/2), Binomial(2, 1/3))",
)
CHAINS = ("Markov([1 - b, b], [1/3, 2/3])", "Markov([1 - b, b, 0], [0, 1/2, 1/2], [3/4, 0, 1/4])", "Bernoulli(b)")
OPERATORS = (
    "thin(a, {})",
    "thin(a, {})",
    "nbthin(a/4, {})",
    "poisthin(a/3, {})",
    "dthin(a/2, 1/2, {})",
    "Bernoulli(a)*{}",
    "compound({}, Bernoulli(a/4)*(1 + Bernoulli(1/4)))",
)


def bounded_model(pick):
    lag, law, chain = pick((1, 1, 2, 3)), pick(BOUNDED_LAWS), pick(CHAINS)
    states = ("a", "1/4", "a/2")[: 3 if chain.count("[") == 3 else 2]
    chance = f"select(S[t{pick(('', '-1'))}], {', '.join(states)})"
    copied = pick((f"X[t-{lag}]", f"(2 - X[t-{lag}])", f"e[t-{lag}]"))
    keep = pick(("thin(a, {})", "dthin(a/2, 1/2, {})", "BetaBinomial({}, a, 1)"))
    return pick(
        (
            f"X[t] = {keep.format(f'X[t-{lag}]')} + thin(b, 2 - X[t-{lag}])",
            f"e[t] = {law}; A[t] ~ Bernoulli(a); X[t] = A[t]*{copied} + (1 - A[t])*e[t]",
            f"e[t] = {law}; X[t] = e[t]*e[t-{lag}] + thin(a, e[t-1])",
            f"e[t] = {law}; A[t], B[t] ~ Multinomial(1, a/2, b/2); "
            f"X[t] = A[t]*X[t-1] + B[t]*{pick(('X[t-2]', 'e[t-1]'))} + (1 - A[t] - B[t])*e[t]",
            f"e[t] = {law}; X[t] = e[t] + {keep.format(f'e[t-{lag}]')}",
            f"S[t] ~ {chain}; X[t] ~ Binomial(2, {chance})",
            f"S[t] ~ {chain}; X[t] = thin({chance}, X[t-1]) + thin(c, 2 - X[t-1])",
            f"Y[t] = thin(a, X[t-1]) + thin(c, 2 - X[t-1]); X[t] = thin(b, Y[t{pick(('', '-1'))}])",
            f"X[t] ~ Bernoulli(a/2 + b*X[t-1]*{pick(('X[t-2]', '(1 - X[t-3])', '1'))}/2)",
            f"X[t] ~ Binomial(3, a/2 + b*X[t-{min(lag, 2)}]/6)",
        )
    )


def unbounded_model(pick):
    law, first, second = pick(LAWS), pick(OPERATORS), pick(OPERATORS[:5]).replace("(a", "(b")
    return pick(
        (
            f"X[t] = {first.format('X[t-1]')} + {law}",
            f"e[t] = {law}; X[t] = {first.format('X[t-1]')} + e[t]",
            f"e[t] = {pick(BOUNDED_LAWS)}; X[t] = {first.format('X[t-1]')} + {second.format('e[t-1]')} + e[t]",
            f"e[t] = {law}; X[t] = {first.format('e[t-1]')} + e[t]",
            f"Y[t] = {first.format('Y[t-1]')} + {law}; X[t] = {second.format('Y[t]')}",
            f"S[t] ~ {pick(CHAINS)}; X[t] = {first.format('X[t-1]')} + Poisson(c*S[t]/2 + 1/5)",
            "e[t] ~ Bernoulli(c); X[t] = thin(a/3, X[t-1]) + thin(b/3, X[t-1]*e[t-1]) + e[t]",
            f"X[t] = thin(a/3, X[t-1]) + thin(b/3, X[t-2]) + {pick(BOUNDED_LAWS)}",
        )
    )


def cases(chain, other, z, y):
    """Each query, the values of its own symbols, and its value by enumeration."""
    x = lambda time, order=1: power("X", time, order)  # noqa: E731
    at = lambda time, value: equals("X", time, value)  # noqa: E731
    mean, variance = chain.mean(x(0)), chain.cov([x(0)], [x(0)])
    yield "E(X[t]^3)", {}, lambda: chain.mean(x(0, 3))
    yield "Cumulant(X[t], 4)", {}, lambda: chain.cumulant("X", 4)
    yield f"Cov(X[t]^2, {other}[t-2])", {}, lambda: chain.cov([x(0, 2)], [power(other, -2)])
    yield "E(X[t]*X[t-1]*X[t-3])", {}, lambda: chain.mean(x(0), x(-1), x(-3))
    for h in (1, 2, 3, 6):
        lag = {"h": h}
        yield "Corr(X[t], X[t-h])", lag, lambda h=h: chain.cov([x(0)], [x(-h)]) / variance
        yield f"E(X[t-h]*{other}[t-2])", lag, lambda h=h: chain.mean(x(-h), power(other, -2))
        yield "E(X[t]^2*X[t-h])", lag, lambda h=h: chain.mean(x(0, 2), x(-h))
        yield "E(X[t]*X[t-h]*X[t-h-k])", lag | {"k": 2}, lambda h=h: chain.mean(x(0), x(-h), x(-h - 2))
        yield "E(z^X[t]*y^X[t-h])", lag, lambda h=h: chain.mean(marked("X", 0, z), marked("X", -h, y))
    yield "E(z^X[t])", {}, lambda: chain.mean(marked("X", 0, z))
    yield "E(X[t]*z^X[t-1])", {}, lambda: chain.mean(x(0), marked("X", -1, z))
    for i in (0, 2, 3):
        yield "P(X[t] = i)", {"i": i}, lambda i=i: chain.mean(at(0, i))
        yield "P(X[t] > i)", {"i": i}, lambda i=i: 1 - sum(chain.mean(at(0, k)) for k in range(i + 1))
        yield "P(X[t] = i, X[t-1] = j)", {"i": i, "j": 2}, lambda i=i: chain.mean(at(0, i), at(-1, 2))
    for j in (j for j in (0, 1, 2) if chain.mean(at(0, j))):
        yield "E(X[t-1] | X[t] = j)", {"j": j}, lambda j=j: chain.given([x(-1)], [at(0, j)])
        for h in (1, 3):
            own = {"j": j, "h": h, "i": 1}
            yield "E(X[t+h]^2 | X[t] = j)", own, lambda j=j, h=h: chain.given([x(h, 2)], [at(0, j)])
            yield "P(X[t] = i | X[t-h] = j)", own, lambda j=j, h=h: chain.given([at(h, 1)], [at(0, j)])
    if not chain.exact:
        spread = chain.long_run([x(0)], [x(0)], 45)
        mixed = lambda: chain.long_run([x(0), x(-1)], [x(0)], 45)  # noqa: E731
        yield "AVar(mean(X[t]))", {}, lambda: spread
        yield "ACov(mean(X[t]*X[t-1]), log(mean(X[t])))", {}, lambda: mixed() / mean
        yield "ABias(1/mean(X[t]))", {}, lambda: spread / mean**3


def check(seed, bounded):
    generator = random.Random(seed)
    text = (bounded_model if bounded else unbounded_model)(generator.choice)
    point = {name: Fraction(generator.randint(10, 45), 101 - 4 * i) for i, name in enumerate("abc")}
    z, y = Fraction(3, 5), Fraction(-1, 3)
    model, chain = sc.Model(text), Chain(text, point, exact=bounded, cap=16 if "X[t-2]" in text else 45)
    refused = set()
    for query, own, expected in cases(chain, chain.processes[0], z, y):
        if query in refused:
            continue
        try:
            formula = sc.derive(model, query)
        except (sc.NoClosedFormError, sc.LimitError) as error:
            # Laws need not have a formula. Moments do, but two symbolic lags can outgrow the allowance of work.
            is_too_large = isinstance(error, sc.LimitError) and "h-k" in query
            if not is_too_large and not any(mark in query for mark in ("P(", "z^", "|")):
                raise
            refused.add(query)
        else:
            assert_value(formula, point | own | {"z": z, "y": y}, expected(), 1e-12 if bounded else 1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_bounded_models_agree_with_exact_enumeration(seed):
    check(seed, bounded=True)


@pytest.mark.parametrize("seed", range(4))
def test_unbounded_models_agree_with_truncated_chains(seed):
    check(seed, bounded=False)
