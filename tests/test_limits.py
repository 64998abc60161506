"""Input past a stated limit is refused with a message, before it can hang."""

import pytest

import symcount as sc


@pytest.mark.parametrize(
    "query",
    [
        "E(X[t]^500)",
        "Cumulant(X[t], 10^9)",
        "9^9^9^9",
        "1e999999999",
        "factorial(10^9)",
        "E(X[t]*X[t-1000000])",
        "P(X[t] = 1000000)",
        "sum(E(X[t]), i, 0, 10^9)",
        "(alpha + lam + 1)^1000*E(X[t]^1000)",
        pytest.param("(" * 10_000 + "1" + ")" * 10_000, id="brackets"),
        pytest.param("-" * 10_000 + "1", id="signs"),
        pytest.param("2^" * 10_000 + "1", id="powers"),
        pytest.param("1 + " * 100_000 + "1", id="length"),
    ],
)
def test_a_query_past_a_limit(query):
    with pytest.raises(sc.LimitError):
        sc.derive(sc.catalogue("inar1"), query)


@pytest.mark.parametrize(
    "text",
    [
        "X[t] = thin(a, X[t-1000000]) + Poisson(m)",
        "X[t] ~ Poisson(9^9^9^9)",
        "X[t] ~ Poisson((a + b + c + d + f)^900)",
        pytest.param("X[t] = " + "(" * 10_000 + "Poisson(m)" + ")" * 10_000, id="brackets"),
        pytest.param("X[t] = " + " + ".join(["Poisson(m)"] * 1000), id="draws"),
        pytest.param(
            "X[t] ~ Poisson(c0)\n" + "\n".join(f"c{i} = c{i + 1}*(1 + c{i + 1})" for i in range(100)),
            id="abbreviations",
        ),
    ],
)
def test_a_model_past_a_limit(text):
    with pytest.raises(sc.LimitError):
        sc.Model(text)


def test_algebra_that_outgrows_its_allowance_names_the_numeric_route():
    with pytest.raises(sc.LimitError, match="numeric route"):
        sc.derive(sc.catalogue("hmm(4)"), "E(z^X[t]*y^X[t-h])")
