"""Small models, most from outside the catalogue, with their enumerated chains."""

from functools import cache

import numpy as np
import oracle
from scipy import stats

import symcount as sc

NAN = float("nan")
_INAR = "X[t] = thin(a, X[t-1]) + "

# The model, a point, and if the enumerator cannot read the model, the same process in other words.
CASES = {
    "inar1": (_INAR + "Poisson(lam)", {"a": 0.4, "lam": 0.8}),
    "negative binomial": (_INAR + "NegativeBinomial(r, p)", {"a": 0.3, "r": 1.5, "p": 0.75}),
    "inarch": ("X[t] ~ Poisson(b + a*X[t-1])", {"a": 0.3, "b": 0.8}),
    "seasonal": ("X[t] = thin(a, X[t-2]) + Poisson(lam)", {"a": 0.4, "lam": 0.5}),
    "two lags": ("X[t] ~ Binomial(n, c + a*X[t-1] + b*X[t-3])", {"n": 3, "c": 0.2, "a": 0.1, "b": 0.08}),
    "moving average": ("e[t] ~ Poisson(lam); X[t] = e[t] + thin(b, e[t-1])", {"b": 0.5, "lam": 0.9}),
    "sometimes under-reported": (
        "Y[t] = thin(a, Y[t-1]) + Poisson(lam); B[t] ~ Bernoulli(w); X[t] = B[t]*thin(q, Y[t]) + (1 - B[t])*Y[t]",
        {"a": 0.4, "lam": 0.8, "w": 0.4, "q": 0.5},
    ),
    "switching": (
        "S[t] ~ Markov([1 - g, g], [h, 1 - h]); "
        "X[t] = thin(select(S[t], a, b), X[t-1]) + Poisson(select(S[t], l0, l1))",
        {"g": 0.2, "h": 0.3, "a": 0.2, "b": 0.5, "l0": 0.4, "l1": 1.2},
    ),
    "hidden Markov": (
        "S[t] ~ Markov([1 - g, g], [h, 1 - h]); X[t] ~ Poisson(select(S[t], l0, l1))",
        {"g": 0.2, "h": 0.3, "l0": 0.5, "l1": 3},
    ),
    "copies": (
        "e[t] ~ Binomial(4, m); A[t], B[t] ~ Multinomial(1, f, g); "
        "X[t] = A[t]*X[t-1] + B[t]*e[t-1] + (1 - A[t] - B[t])*e[t]",
        {"m": 0.4, "f": 0.4, "g": 0.2},
    ),
    "coupled": (
        "X[t] = U[t-1] + V[t-2] + Bernoulli(p); U[t], V[t] ~ Multinomial(X[t], a, b)",
        {"a": 0.15, "b": 0.1, "p": 0.6},
    ),
    "two processes": (
        "Y[t] ~ Binomial(3, c + d*Y[t-1]); X[t] = thin(a, X[t-1]) + thin(b, Y[t-1])",
        {"c": 0.3, "d": 0.15, "a": 0.3, "b": 0.6},
    ),
    "bilinear": (
        "e[t] ~ Bernoulli(m); X[t] = dthin(a, theta, X[t-1]) + dthin(b, delta, X[t-1]*e[t-1]) + e[t]",
        {"a": 0.2, "b": 0.1, "theta": 0.4, "delta": 0.2, "m": 0.6},
    ),
    "mixtures": (
        "X[t] = thin(Beta(u, v), X[t-1]) + Poisson(Gamma(r, s))",
        {"u": 1.5, "v": 4, "r": 2, "s": 0.3},
        "X[t] = BetaBinomial(X[t-1], u, v) + NegativeBinomial(r, 1/(1 + s))",
    ),
    "own pgf": (
        "pgf Hermite(z | u, v) = exp(u*(z - 1) + v*(z^2 - 1)), u > 0, v > 0; " + _INAR + "Hermite(l1, l2)",
        {"a": 0.3, "l1": 0.5, "l2": 0.2},
        _INAR + "Poisson(l1) + 2*Poisson(l2)",
    ),
    "own pmf": (
        "pmf Own(k | u) = (k + 1)*(1 - u)^2*u^k, 0 < u < 1; " + _INAR + "Own(q)",
        {"a": 0.3, "q": 0.25},
        _INAR + "NegativeBinomial(2, 1 - q)",
    ),
    "own operator": (
        "X[t] = compound(X[t-1], Binomial(2, a)) + ZeroInflated(w, Poisson(lam))",
        {"a": 0.15, "w": 0.3, "lam": 1},
    ),
}


@cache
def chain_of(name):
    text, params, *plain = CASES[name]
    return oracle.Chain(plain[0] if plain else text, params, cap={"coupled": 9, "seasonal": 16}.get(name, 28))


def series_of(name, gaps=()):
    x = sc.simulate(*CASES[name][:2], 9, seed=3).astype(float)
    x[list(gaps)] = NAN
    return x


def probability(chain, x):
    return chain.mean(*(oracle.equals("X", time, value) for time, value in enumerate(x) if not np.isnan(value)))


def law_after(chain, x, steps, size):
    """The law of the value that comes some steps after the series."""
    between = [*x, *[NAN] * (steps - 1)]
    return np.array([probability(chain, [*between, value]) for value in range(size)]) / probability(chain, x)


def ingarch_paths(x):
    """With w = 1, alpha = 0.3 and beta = 0.4: for each way to fill the gaps, the next mean and the probability."""
    means, weights = np.array([1 / 0.3]), np.ones(1)
    for value in x:
        values = np.arange(70) if np.isnan(value) else np.array([value])
        weights = (weights[:, None] * stats.poisson.pmf(values, means[:, None])).ravel()
        means = (1 + 0.3 * values + 0.4 * means[:, None]).ravel()
    return means, weights
