"""Asymptotic variance, covariance and bias of smooth functions of sample means: the delta method."""

from collections.abc import Mapping

import sympy as sp

from derivations.engine.context import Context
from derivations.engine.lags import expectation, long_run_covariance

Means = Mapping[sp.Symbol, sp.Expr]  # a symbol for each sample mean, and what it averages


def _named(context: Context, expr: sp.Expr) -> sp.Expr:
    return expr if expr.is_Atom else context.moments.steps.define(expr)


def _covariance(context: Context, first: sp.Expr, second: sp.Expr) -> sp.Expr:
    key = ("long run", frozenset((first, second)))
    if key not in context.memo:
        context.memo[key] = _named(context, long_run_covariance(context, first, second))
    return context.memo[key]


def _at_limit(context: Context, expr: sp.Expr, means: Means) -> sp.Expr:
    return _named(context, expr.xreplace({s: expectation(context, means[s]) for s in expr.free_symbols & means.keys()}))


def asymptotic_covariance(context: Context, first: sp.Expr, second: sp.Expr, means: Means) -> sp.Expr:
    gradients = [
        {s: _at_limit(context, g.diff(s), means) for s in means if g.has(s)} for g in dict.fromkeys((first, second))
    ]
    pairs = ((x * y, means[r], means[s]) for r, x in gradients[0].items() for s, y in gradients[-1].items())
    return sp.Add(*(weight * _covariance(context, f, g) for weight, f, g in pairs))


def asymptotic_bias(context: Context, statistic: sp.Expr, means: Means) -> sp.Expr:
    used = [symbol for symbol in means if statistic.has(symbol)]
    for symbol in used:
        expectation(context, means[symbol])  # for the conditions under which it exists
    curvatures = ((statistic.diff(r, s), means[r], means[s]) for r in used for s in used)
    return sp.Add(*(_at_limit(context, c, means) * _covariance(context, f, g) for c, f, g in curvatures if c != 0)) / 2
