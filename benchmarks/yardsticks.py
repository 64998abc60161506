"""What a careful user would write with NumPy, SciPy and SymPy alone."""

import numpy as np
import sympy as sp
from scipy import optimize, stats


def inar1_paths(alpha, lam, length, paths):
    generator = np.random.default_rng(0)
    columns = [generator.poisson(lam / (1 - alpha), paths)]
    while len(columns) < length:
        columns.append(generator.binomial(columns[-1], alpha) + generator.poisson(lam, paths))
    return np.array(columns).T


def inar1_cml(x):
    before, after, survivors = x[:-1, None], x[1:, None], np.arange(x.max() + 1)

    def deviance(point):
        ways = stats.binom.pmf(survivors, before, point[0]) * stats.poisson.pmf(after - survivors, point[1])
        return -np.log(ways.sum(axis=1) + 1e-300).sum()

    alpha = np.corrcoef(x[:-1], x[1:])[0, 1]
    limits = [(1e-6, 1 - 1e-6), (1e-6, None)]
    return optimize.minimize(deviance, [alpha, (1 - alpha) * x.mean()], method="L-BFGS-B", bounds=limits).x


def bilinear_moment(order):
    """Expand, put in the moments, solve and factor, one order of B = X - e after another."""
    a, b, theta, delta, mu, past, e = sp.symbols("a b theta delta mu B e")
    stirling = sp.functions.combinatorial.numbers.stirling

    def innovation(k):
        return sum(stirling(k, j) * mu**j for j in range(k + 1))

    def thinning(k, size, mean, chance):
        falling = (sp.Mul(*(size - i for i in range(j))) for j in range(1, k + 1))
        return sum(stirling(k, j) * mean * chance ** (j - 1) * f for j, f in enumerate(falling, 1)) if k else 1

    moments, x = [sp.S.One], past + e
    for k in range(1, order + 1):
        moments.append(unknown := sp.Dummy())
        parts = (sp.binomial(k, i) * thinning(i, x, a, theta) * thinning(k - i, x * e, b, delta) for i in range(k + 1))
        mean = sum(c * moments[i] * innovation(j) for (i, j), c in sp.Poly(sp.expand(sum(parts)), past, e).terms())
        moments[-1] = sp.factor(mean.subs(unknown, 0) / (1 - mean.diff(unknown)))
    total = sum(sp.binomial(order, k) * moments[k] * innovation(order - k) for k in range(order + 1))
    return sp.lambdify([a, b, theta, delta, mu], sp.factor(total))
