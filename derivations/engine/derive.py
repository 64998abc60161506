"""From a query to a formula."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from derivations import limits
from derivations.algebra.normal import Normaliser
from derivations.engine.context import Context, Fixed
from derivations.engine.queries import QUERIES, Evaluator, introduce
from derivations.errors import LanguageError, SymcountError
from derivations.formula import Formula
from derivations.language.parse import check_length, parse_expression
from derivations.model import Model, per_model
from derivations.source import Source, as_model


def derive(model: Source, query: str) -> Formula:
    """The exact formula for a query such as "E(X[t]^2)" or "Corr(X[t], X[t-h])"."""
    check_length(query)
    return _derive(as_model(model), query)


@per_model
def _derive(model: Model, query: str) -> Formula:
    node = parse_expression(query)
    if node.kind == "compare":
        raise LanguageError("this is a claim, not a query: check it with verify", node.place)

    def evaluate(fixed: Fixed) -> tuple[Context, sp.Expr]:
        context = Context(model, fixed)
        introduce(context, node)
        context.lowest = {lag: least for lag, least in context.lowest.items() if lag not in fixed}
        return context, Evaluator(context).value(node)

    with limits.allowance():
        try:
            context, result = with_early_lags(evaluate, {})
        except ZeroDivisionError:
            raise LanguageError("the query divides by a quantity that is identically zero", node.place) from None
        is_single = node.kind == "call" and node.value in QUERIES
        return Formula(model, str(node), result, context, context.law if is_single else None)


def with_early_lags(evaluate: Callable[[Fixed], tuple[Context, sp.Expr]], fixed: Fixed) -> tuple[Context, sp.Expr]:
    """The general formula, behind one case for each early lag at which it fails."""
    context, general = evaluate(fixed)
    cases = []
    for lag, first in sorted(context.holds_from.items(), key=str):
        for value in range(context.least[lag], first):
            early, special = with_early_lags(evaluate, {**fixed, lag: sp.Integer(value)})
            context.conditions.update(early.conditions)
            has_other_cases = len(context.holds_from) > 1 or early.holds_from
            if has_other_cases or not _agree(early, special, general.subs(lag, value)):
                cases.append((special, sp.Eq(lag, value)))
    return context, sp.Piecewise(*cases, (general, True))


def _agree(context: Context, special: sp.Expr, general: sp.Expr) -> bool:
    if general.has(sp.nan, sp.zoo):
        return False
    try:
        with limits.allowance(2_000_000):
            known = dict(context.holds_from)
            difference = Normaliser(context, context.model.facts, context.moments.steps.exact)(special - general)
            return not difference and context.holds_from == known
    except (SymcountError, ZeroDivisionError):
        return False
