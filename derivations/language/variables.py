"""Symbols for a process at a time, such as X[t-1]."""

from functools import cache
from typing import Any

import sympy as sp

T = sp.Symbol("t")

_located: dict[sp.Symbol, tuple[str, sp.Expr]] = {}


@cache
def variable(process: str, offset: Any = 0) -> sp.Symbol:
    """The process at time t + offset. A name that holds "[t]" is a template, as in "(X[t]-e[t])"."""
    offset = sp.S(offset)
    terms = [str(term).replace(" ", "") for term in offset.as_ordered_terms() if term != 0]
    time = "[t" + "".join(term if term.startswith("-") else f"+{term}" for term in terms) + "]"
    symbol = sp.Symbol(process.replace("[t]", time) if "[t]" in process else process + time)
    _located[symbol] = (process, offset)
    return symbol


def is_variable(symbol: sp.Basic) -> bool:
    return symbol in _located


def process_of(symbol: sp.Symbol) -> str:
    return _located[symbol][0]


def offset_of(symbol: sp.Symbol) -> sp.Expr:
    return _located[symbol][1]


def variables_in(*exprs: sp.Basic) -> list[sp.Symbol]:
    return sorted({s for expr in exprs for s in expr.free_symbols if s in _located}, key=lambda s: s.name)


def moved(symbol: sp.Symbol, steps: Any) -> sp.Symbol:
    return variable(process_of(symbol), sp.expand(offset_of(symbol) + steps))


def shifted(expr: sp.Expr, steps: Any) -> sp.Expr:
    return expr.xreplace({symbol: moved(symbol, steps) for symbol in variables_in(expr)}) if steps != 0 else expr
