"""The two sides of a claim, evaluated by the engine."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import Ratio, total
from derivations.algebra.sequences import SHIFT
from derivations.algebra.signs import Condition, Facts, hypotheses
from derivations.engine.context import Context, Fixed
from derivations.engine.lags import term_at
from derivations.engine.queries import Evaluator
from derivations.errors import LanguageError, LimitError, NoClosedFormError
from derivations.language.definitions import demands_of
from derivations.language.syntax import Node, names_in
from derivations.language.variables import offset_of, process_of, shifted, variables_in
from derivations.verifier.claim import Claim, Sequence


class ClaimEvaluator(Evaluator):
    """Also knows the claim's sequences, and drops an absolute value, minimum or maximum where the order is certain."""

    def __init__(self, claim: Claim, context: Context) -> None:
        super().__init__(context, claim.start)
        self.definitions = claim.definitions
        self._terms: dict[tuple[str, sp.Expr], sp.Expr] = {}
        self._open: set[tuple[str, sp.Expr]] = set()

    def _function(self, node: Node) -> sp.Expr:
        if node.value in ("min", "max") and len(node.children) == 2:
            first, second = map(self.value, node.children)
            for low, high in ((first, second), (second, first)):
                if self.context.is_whole(high - low) and self.context.eventually(high - low):
                    return low if node.value == "min" else high
        if node.value != "abs" or len(node.children) != 1:
            return super()._function(node)
        inside = self.value(node.children[0])
        if symbols := variables_in(inside):
            plain = shifted(inside, -offset_of(symbols[0]))
            has_fixed_gaps = all(offset_of(s).is_Integer for s in variables_in(plain))
            return inside if has_fixed_gaps and self.model.support.is_nonnegative(plain) else sp.Abs(inside)
        sign = 0
        if inside.free_symbols <= set(self.model.symbols):
            sign = Facts(condition.value for condition in hypotheses(self.model.constraints)).sign(Ratio.of(inside))
        if not sign and self.context.is_whole(inside):
            sign = next((s for s in (1, -1) if self.context.eventually(s * inside)), 0)
        return sign * inside if sign else sp.Abs(inside)

    def index(self, node: Node) -> sp.Expr:
        if (sequence := self.definitions.sequences.get(node.value)) is None:
            return super().index(node)
        position = sp.expand(self.value(node.children[0]))
        if (node.value, position) in self._terms:
            return self._terms[node.value, position]
        if not self.context.is_whole(position):
            raise LanguageError("a sequence's index is a whole number", node.place)
        return self._at(node, sequence, position) if position.is_Integer else self._general(node, sequence, position)

    def _in_own_scope(self, body: Node, scope: dict[str, sp.Expr]) -> sp.Expr:
        outer, self.scope = self.scope, scope
        try:
            return self.value(self.definitions.expand(body))
        finally:
            self.scope = outer

    def _at(self, node: Node, sequence: Sequence, position: sp.Integer) -> sp.Expr:
        last = max(sequence.values, default=None)
        if position not in sequence.values and (sequence.rule is None or last is None or position < last):
            raise LanguageError(f"{node.value}[{position}] is not defined", node.place)
        if position - (last or 0) > limits.QUERY_LAG:
            raise LimitError(f"a sequence is computed up to {limits.QUERY_LAG:,} terms", node.place)
        for k in [int(position)] if position in sequence.values else range((last or 0) + 1, position + 1):
            if (key := (node.value, sp.Integer(k))) in self._terms:
                continue
            if key in self._open or len(self._open) > limits.NESTING // 4:
                raise LanguageError(f"{node.value}[{k}] is defined in terms of itself or of later terms", node.place)
            self._open.add(key)
            name, body = ("", sequence.values[k]) if k in sequence.values or not sequence.rule else sequence.rule
            self._terms[key] = Ratio.of(self._in_own_scope(body, {name: key[1]})).expr()
            self._open.remove(key)
        return self._terms[node.value, position]

    def _general(self, node: Node, sequence: Sequence, position: sp.Expr) -> sp.Expr:
        """The closed form of a linear recurrence with constant coefficients, through its generating function."""
        refusal = NoClosedFormError(
            f"{node.value} has a symbolic index, but no linear recurrence with constant coefficients", node.place
        )
        if sequence.rule is None or not sequence.values or (node.value, sp.oo) in self._open:
            raise refusal
        first, last, j = min(sequence.values), max(sequence.values), sp.Dummy("j")
        earlier = {k: sp.Dummy() for k in range(1, last - first + 2)}
        self._terms |= {(node.value, j - k): symbol for k, symbol in earlier.items()}
        self._open.add((node.value, sp.oo))
        with self.context.ranging(j, sp.S(last + 1), sp.oo):
            rule = self._in_own_scope(sequence.rule[1], {sequence.rule[0]: j})
        for symbol in (j, *earlier.values()):
            rule = self._without_index_in_steps(rule, symbol)
        parts = Ratio.of(rule).collect(earlier.values())
        self._open.remove((node.value, sp.oo))
        if any(sum(powers) > 1 or c.symbols & {j, *earlier.values()} for powers, c in parts.items()):
            raise refusal
        weights = {powers.index(1) + 1: c for powers, c in parts.items() if any(powers)}
        constant = total(c for powers, c in parts.items() if not any(powers))
        known = [Ratio.of(self._at(node, sequence, sp.Integer(k))) for k in range(first, last + 1)]
        head = (value - total(c * known[n - k] for k, c in weights.items() if k <= n) for n, value in enumerate(known))
        above = total(c * SHIFT**n for n, c in enumerate(head)) + constant * SHIFT ** len(known) / (1 - SHIFT)
        generating = above / (1 - total(c * SHIFT**k for k, c in weights.items()))
        self.context.require(position - first)
        return term_at(self.context, generating * SHIFT ** max(first, 0), position - min(first, 0))


@dataclass
class Sides:
    context: Context
    left: sp.Expr
    right: sp.Expr
    operator: str

    @property
    def margin(self) -> sp.Expr:
        """What the claim says is 0, or is not negative."""
        return self.right - self.left if "<" in self.operator else self.left - self.right


def context_for(claim: Claim, fixed: Fixed) -> Context:
    context = claim.context(fixed)
    stated = {sp.Symbol(name): low for name, (low, _) in claim.ranges.items()}
    counts = sorted(context.values - context.real_values - fixed.keys(), key=str)
    context.least_values = {symbol: stated.pop(symbol, 0) for symbol in counts}
    context.conditions |= {Condition(Ratio.of(s - low)): None for s, low in context.least_values.items() if low}
    context.lowest = {lag: low for lag, low in (context.lowest | stated).items() if lag not in fixed}
    context.arguments -= context.lowest.keys()
    assumed = names_in(*map(claim.definitions.expand, claim.assumptions))
    context.bases -= set(map(sp.Symbol, assumed))  # a stated range replaces [0, 1]
    return context


def evaluate_sides(claim: Claim, fixed: Fixed) -> Sides:
    context = context_for(claim, fixed)
    evaluator = ClaimEvaluator(claim, context)
    left, right = map(evaluator.value, claim.expanded.children)
    for side in claim.beside:  # a chain ranges over where all of its quantities exist
        with suppress(NoClosedFormError):
            ClaimEvaluator(claim, context).value(side)
    for assumption in claim.assumptions:
        for demand in demands_of(claim.definitions.expand(assumption), evaluator):
            if variables_in(demand.value):
                raise LanguageError(
                    "an assumption is about parameters; give a process a value after a bar", assumption.place
                )
            value = context.moments.steps.exact(demand.value)
            context.conditions[Condition(value, demand.kind == "positive")] = None
    context.values |= {
        symbol for symbol in variables_in(left, right) if claim.model.support.is_count(process_of(symbol))
    }
    return Sides(context, left, right, claim.node.value[0])
