"""Named steps: a model's results, each defined by earlier ones."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from derivations import limits
from derivations.algebra.graphs import components
from derivations.algebra.ratio import Ratio
from derivations.algebra.tidy import SHORT, compact, factored, node_count, oriented

_SMALL_WORK = 250_000  # allowed for one step when only a short result is of interest


class Steps:
    def __init__(self) -> None:
        self.definitions: dict[sp.Symbol, sp.Expr] = {}
        self.solved: set[sp.Symbol] = set()  # the steps that close a recursion
        self._uses: dict[sp.Symbol, list[sp.Symbol]] = {}
        self._exact: dict[sp.Symbol, Ratio] = {}
        self._long: set[sp.Symbol] = set()
        self._inlined: dict[sp.Symbol, sp.Expr] = {}
        self._collapsed: dict[sp.Symbol, Ratio] = {}

    def define(self, expr: sp.Expr, name: sp.Symbol | None = None) -> sp.Symbol:
        """A step without a name gets one when a formula is printed."""
        name = sp.Dummy("c") if name is None else name
        self._uses[name] = self.used_in([expr])
        self.definitions[name] = expr
        return name

    def used_in(self, exprs: Iterable[sp.Expr]) -> list[sp.Symbol]:
        seen: dict[sp.Basic, None] = {}
        waiting = list(exprs)
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen[node] = None
                waiting.extend(node.args)
        return [node for node in seen if node in self.definitions]

    def needed_for(self, exprs: Iterable[sp.Expr]) -> list[sp.Symbol]:
        """In an order in which they can be computed."""
        return [name for (name,) in components(self.used_in(exprs), self._uses.__getitem__)]

    def exact(self, expr: sp.Expr) -> Ratio:
        """With every step substituted, in lowest terms."""
        for name in self.needed_for([expr]):
            if name not in self._exact:
                self._exact[name] = Ratio.of(self.definitions[name], self._leaf)
        return Ratio.of(expr, self._leaf)

    def _leaf(self, node: sp.Expr) -> Ratio:
        if node in self._exact:
            return self._exact[node]
        return Ratio.atom(node) if node.is_Symbol else Ratio.atom(self.inlined(node))

    def small(self, expr: sp.Expr, work: int = _SMALL_WORK) -> Ratio | None:
        """The exact value, if it is cheap to get."""
        for name in self.needed_for([expr]):
            if name in self._long or not self._is_small(name):
                self._long.add(name)
                return None
        try:
            with limits.allowance(work):
                return Ratio.of(expr, self._leaf)
        except limits.WorkLimitError:
            return None

    def _is_small(self, name: sp.Symbol) -> bool:
        """For a step whose own steps are exact already."""
        if name not in self._exact:
            try:
                with limits.allowance(_SMALL_WORK):
                    self._exact[name] = Ratio.of(self.definitions[name], self._leaf)
            except limits.WorkLimitError:
                return False
        return self._exact[name].size <= 12 * SHORT

    def short(self, expr: sp.Expr) -> sp.Expr | None:
        """The value as a paper would print it, if it fits on a line or two."""
        value = self.small(expr)
        if value is None or value.size > 8 * SHORT or sum(len(f.num) for f, _ in value.factors()[1]) > SHORT:
            return None
        return factored(value)

    def resolved(self, expr: sp.Expr) -> Ratio:
        """Exact where that is cheap, else with the steps left as atoms."""
        value = self.small(expr)
        return Ratio.of(expr) if value is None else value

    def constant(self, value: Ratio) -> sp.Expr:
        """A short form of a constant, or else the name of a new step that holds it."""
        if value.size <= 8 * SHORT and (short := self.short(compact(value))) is not None:
            return short
        if any(atom.is_Pow and not atom.exp.is_Rational for atom in value.atoms):
            return self.linear_form(value)
        return self.define(self.linear_form(value))

    def linear_form(self, value: Ratio) -> sp.Expr:
        """Collected by the steps that it holds."""
        names = sorted((atom for atom in value.atoms if atom in self.definitions), key=str)
        below = sp.Mul(*(oriented(f)[1].expr() ** k for f, k in value.denominator.factors()[1]))  # whole coefficients
        terms = (value * below).collect(names).items()
        above = sp.Add(*(compact(c) * sp.Mul(*(n**k for n, k in zip(names, powers))) for powers, c in terms))
        return above / below

    def inlined(self, expr: sp.Expr) -> sp.Expr:
        """The steps substituted into one another.

        Each step is first written in the solved steps alone, which keeps the tree far smaller.
        """
        for name in self.needed_for([expr]):
            if name not in self._inlined:
                self._inlined[name] = self._inline(name)
        return self._substituted(expr)

    def _substituted(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({name: self._inlined[name] for name in self.used_in([expr])})

    def _inline(self, name: sp.Symbol) -> sp.Expr:
        def leaf(node: sp.Expr) -> Ratio:
            return self._collapsed[node] if node in self._collapsed and node not in self.solved else Ratio.atom(node)

        self._collapsed[name] = Ratio.of(self.definitions[name], leaf)
        if (short := self.short(name)) is not None:
            return short
        result = self._substituted(self.linear_form(self._collapsed[name]))
        if node_count(result) > limits.EXPRESSION_NODES // 30 and self._is_cheap(name):
            return min(result, self._exact[name].expr(), key=node_count)
        return result

    def _is_cheap(self, name: sp.Symbol) -> bool:
        try:
            with limits.allowance(40 * _SMALL_WORK):
                return self.exact(name).size < 3000
        except limits.WorkLimitError:
            return False
