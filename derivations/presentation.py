"""How a result is laid out: tidied, split into named steps, and fitted to a page."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import sympy as sp

from derivations import limits
from derivations.algebra.functions import Choose, Coefficient, Product, Total, with_distinct_indices
from derivations.algebra.ratio import Ratio
from derivations.algebra.tidy import SHORT, compact, factored, merged, node_count
from derivations.engine.context import Context
from derivations.engine.steps import Steps
from derivations.language.variables import is_variable
from derivations.printing import text

_COLLECTING_WORK = 30_000_000
_WIDE = 60  # nodes, from which an expression takes much of a printed line


class Step(NamedTuple):
    name: sp.Symbol
    expr: sp.Expr

    def __str__(self) -> str:
        return f"{self.name} = {text(self.expr)}"


def within_the_page(steps: list[Step]) -> list[Step]:
    """A line can be broken only at its outermost sum, so each long inner sum becomes a step of its own."""
    taken = {symbol.name for step in steps for symbol in (step.name, *step.expr.free_symbols)}
    spare = (sp.Symbol(f"d{k}") for k in count(1) if f"d{k}" not in taken)
    result: list[Step] = []
    names: dict[sp.Expr, sp.Symbol] = {}

    def shortened(expr: sp.Basic, is_outermost: bool = False) -> sp.Basic:
        if node_count(expr) < _WIDE:
            return expr
        expr = expr.func(*map(shortened, expr.args))
        is_bound = any(isinstance(symbol, sp.Dummy) for symbol in expr.free_symbols)
        if is_outermost or not expr.is_Add or is_bound or node_count(expr) < _WIDE:
            return expr
        if expr not in names:
            names[expr] = next(spare)
            result.append(Step(names[expr], expr))
        return names[expr]

    for step in steps:
        expr = shortened(step.expr, is_outermost=True)
        result.append(Step(step.name, expr))
    return result


def named_steps(book: Steps, results: Sequence[sp.Expr], taken: Sequence[str]) -> list[Step]:
    """The steps behind the results, then the results; those without a name are called c1, c2, …."""
    needed = book.needed_for(results)
    spare = (sp.Symbol(f"c{k}") for k in count(1) if f"c{k}" not in taken)
    names = {name: next(spare) for name in needed if isinstance(name, sp.Dummy)}
    pairs = [(name, book.definitions[name]) for name in needed] + [(sp.S.Zero, result) for result in results]
    return [Step(names.get(name, name), expr.xreplace(names) if names else expr) for name, expr in pairs]


def tidied(book: Steps, expr: sp.Expr, context: Context) -> sp.Expr:
    """Short results factored; otherwise collected by the powers, processes and functions that they hold."""
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((tidied(book, value, context), condition) for value, condition in expr.args))
    expr = _with_short_bases(expr, set(context.model.symbols))
    if context.arguments or expr.has(Total, Product, Coefficient, Choose, sp.factorial, sp.KroneckerDelta):
        expr = expr.xreplace({name: short for name in book.used_in([expr]) if (short := book.short(name)) is not None})
        return with_distinct_indices(expr, frozenset(symbol.name for symbol in expr.free_symbols))
    given = sorted((s for s in expr.free_symbols if is_variable(s) or s in context.values), key=str)
    if not given and not context.lowest:
        short = book.short(expr)
        return expr if short is None else short
    try:
        with limits.allowance(_COLLECTING_WORK):
            value = book.small(expr, _COLLECTING_WORK // 2)
            parts = _collected(Ratio.of(expr) if value is None else value, given)
            return sp.Add(*(_by_lag_terms(book, c, context) * monomial for monomial, c in parts))
    except limits.WorkLimitError:
        return expr


def _with_short_bases(expr: sp.Expr, parameters: set[sp.Symbol]) -> sp.Expr:
    """A number put into a generating function leaves bases such as 1 + a*q - a*(1 + q), which is 1 - a."""
    shorter = {}
    for power in expr.atoms(sp.Pow):
        base, exponent = power.args
        if base.is_Add and not exponent.is_Number and base.free_symbols <= parameters and node_count(base) < _WIDE:
            value = Ratio.of(base)
            if value.symbols and value.size < SHORT and node_count(short := factored(value)) < node_count(base):
                shorter[power] = factored(1 / value) ** -exponent if value.numerator == 1 else short**exponent
    return expr.xreplace(shorter)


def _collected(value: Ratio, atoms: list[sp.Expr]) -> list[tuple[sp.Expr, Ratio]]:
    if value.denominator.atoms.intersection(atoms):
        return [(sp.S.One, value)]
    return [(sp.Mul(*(a**k for a, k in zip(atoms, powers))), c) for powers, c in value.collect(atoms).items()]


def _by_lag_terms(book: Steps, value: Ratio, context: Context) -> sp.Expr:
    if value.size < SHORT // 2 and (short := book.short(compact(value))) is not None:
        return short
    varying = sorted((a for a in value.atoms if a.free_symbols & {*context.lowest, *context.values}), key=str)
    return sp.Add(*(_lag_term(book, c, monomial) for monomial, c in _collected(value, varying)))


def _lag_term(book: Steps, constant: Ratio, monomial: sp.Expr) -> sp.Expr:
    """c/r·r**h is written c·r**(h - 1), which has a value at r = 0, before a long c is given a name."""
    for root in (power.base for power in sp.Mul.make_args(monomial) if power.is_Pow and not power.exp.is_Number):
        divisor = Ratio.of(root)
        while divisor.symbols and divisor.is_polynomial and not constant.denominator.divided(divisor)[1]:
            constant, monomial = constant * root, merged(monomial, 1 / root)
    return merged(book.constant(constant), monomial)
