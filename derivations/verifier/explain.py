"""What a referee needs beside "refuted": the counterexample, the difference, the right formula and a repair."""

from __future__ import annotations

import sys
from dataclasses import replace
from itertools import islice
from typing import Any

import mpmath
import sympy as sp
from flint import arb

from derivations import limits
from derivations.algebra.tidy import SHORT, factored
from derivations.engine.context import Fixed
from derivations.engine.derive import with_early_lags
from derivations.engine.queries import QUERIES, free_moments
from derivations.errors import SymcountError
from derivations.evaluation.balls import to_mpf, value_of
from derivations.formula import Formula
from derivations.language.syntax import Node
from derivations.presentation import tidied
from derivations.printing import text
from derivations.verifier.claim import Claim
from derivations.verifier.decide import Decision, decide
from derivations.verifier.edits import Edit, edits
from derivations.verifier.sides import ClaimEvaluator, context_for, evaluate_sides
from derivations.verifier.verdict import Verdict
from derivations.verifier.witnesses import Witness, with_laws

_MOST_EDITS = 1500
_MOST_PROOFS = 12
_KINDS = ("sign", "exponent", "index", "factor")


def _side(ball: arb) -> float | mpmath.mpf:
    """A float, unless that would underflow or overflow."""
    if ball.contains(0) or sys.float_info.min <= abs(float(ball)) <= sys.float_info.max:
        return float(ball)
    return mpmath.mpf(to_mpf(ball))


def example_of(witness: Witness) -> dict[str, Any]:
    """A law stands under its process's bare name, since e[t] may have a value too."""
    laws = {name: "{" + ", ".join(f"{k}: {p}" for k, p in law.items()) + "}" for name, law in witness.laws.items()}
    sides = {"left": _side(witness.left), "right": _side(witness.right)}
    return {str(symbol): value for symbol, value in witness.values.items()} | laws | sides


def refutation(decision: Decision) -> Verdict:
    claim, attempt, witness = decision.claim, decision.attempt, decision.witness
    assert witness is not None
    verdict = Verdict("refuted", str(claim), counterexample=example_of(witness), checked=[(claim, witness)])
    lags = {lag for case in attempt.unproved for lag in case}
    if attempt.how and len(lags) == 1 and all(attempt.unproved) and lags <= attempt.early.keys():
        (lag,) = lags
        verdict.holds_from = {lag.name: max(int(case[lag]) for case in attempt.unproved) + 1}
    for name, describe in (("difference", _difference), ("formula", _formula)):
        try:
            with limits.allowance(limits.WORK // 5):
                setattr(verdict, name, describe(decision))
        except (SymcountError, ZeroDivisionError):
            continue  # the counterexample stands by itself
    if claim.node.value == ("=",) and not verdict.holds_from and (edit := _repair(claim, witness)) is not None:
        verdict.repair, verdict.repaired = str(edit), str(edit.result)
    return verdict


def _difference(decision: Decision) -> str:
    case, value = decision.attempt.unproved[0], decision.attempt.difference
    where = "".join(f", at {lag} = {number}" for lag, number in case.items())
    if value is not None and value.size < 20 * SHORT and sum(len(f.num) for f, _ in value.factors()[1]) < 2 * SHORT:
        return text(factored(-value if "<" in decision.claim.node.value[0] else value)) + where
    sides = evaluate_sides(decision.claim, case)
    return text(tidied(sides.context.moments.steps, sides.left - sides.right, sides.context)) + where


def _formula(decision: Decision) -> str:
    claim = decision.claim
    sides = claim.expanded.children
    which = next(
        (i for i, side in enumerate(sides) if any(n.kind == "call" and n.value in QUERIES for n in side.walk())), 0
    )

    def evaluate(fixed: Fixed) -> tuple[Any, sp.Expr]:
        context = context_for(claim, fixed)
        return context, ClaimEvaluator(claim, context).value(sides[which])

    context, result = with_early_lags(evaluate, {})
    return f"{Formula(claim.model, str(claim.node.children[which]), result, context)}{claim.echo_suffix}"


class _AtWitness(ClaimEvaluator):
    """Arithmetic on numbers, with each query derived once."""

    def __init__(self, claim: Claim, witness: Witness) -> None:
        super().__init__(claim, context_for(claim, witness.values))
        lags = {symbol: value for symbol, value in witness.values.items() if symbol in context_for(claim, {}).lowest}
        self.exact, self.witness = ClaimEvaluator(claim, context_for(claim, lags)), witness
        self.known: dict[Any, sp.Expr] = {}

    def number(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Number:
            return expr
        expr = with_laws(self.context.moments.steps.inlined(expr), self.witness.laws)
        moments = {s: self.witness.moment(*which) for s, which in free_moments(self.model, expr.free_symbols).items()}
        known = {**self.witness.path, **self.witness.values, **moments}
        ball = value_of(expr, {s: known[s] for s in expr.free_symbols}, bits=100)
        return sp.Float(ball.mid().str(30, radius=False), 30)

    def call(self, node: Node) -> sp.Expr:
        if node.value not in QUERIES or self.context.ranges:
            return super().call(node)
        key = (node, *self.scope.items())
        if key not in self.known:
            self.exact.scope = self.scope
            self.known[key] = self.number(self.exact.value(node))
        return self.known[key]


def _repair(claim: Claim, witness: Witness) -> Edit | None:
    """Edits are sifted at the counterexample, and the survivors must then be proved."""
    evaluator, proofs = _AtWitness(claim, witness), 0
    found = islice(edits(claim.node, claim.model.parameters, in_queries=False), 4 * _MOST_EDITS)
    # The derived side is rarely the misprinted one, so the right side's edits come first.
    ranked = sorted(found, key=lambda e: (e.result.children[0] != claim.node.children[0], _KINDS.index(e.kind)))
    with limits.allowance(limits.WORK // 3):
        for edit in ranked[:_MOST_EDITS]:
            try:
                left, right = (
                    evaluator.number(evaluator.value(s)) for s in claim.definitions.expand(edit.result).children
                )
                if not abs(left - right) <= 1e-20 * (abs(left) + abs(right)):
                    continue
                if decide(replace(claim, node=edit.result)).status == "proved":
                    return edit
                proofs += 1
            except limits.WorkLimitError:
                break
            except (SymcountError, ZeroDivisionError, TypeError, KeyError):
                continue  # an edit may well be meaningless
            if proofs == _MOST_PROOFS:
                break
    return None
