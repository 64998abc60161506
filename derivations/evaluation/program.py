"""Formulas as straight-line Python, which runs on any kind of number.

The code holds only names made here and digits, so nothing that a user wrote can reach it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

import sympy as sp

from derivations.algebra.functions import Choose, Coefficient, Product, Recurrent, Total
from derivations.errors import ParameterError, UnsupportedError

Backend = Mapping[str, Any]

_CALLS = {
    sp.exp: "exp",
    sp.log: "log",
    sp.Abs: "absolute",
    sp.factorial: "factorial",
    sp.loggamma: "loggamma",
    sp.polygamma: "polygamma",
    sp.Min: "minimum",
    sp.Max: "maximum",
    sp.KroneckerDelta: "equal",
    sp.Equality: "equal",
    sp.LessThan: "at_most",
    sp.StrictLessThan: "below",
    Choose: "choose",
    Recurrent: "recurrent",
    Product: "product",
    Coefficient: "coefficient",
}
_NEAR, _FAR = 2**9, 2**32  # how far an infinite sum looks out for a second hump, by the cost of a term
_CHUNK = 40  # operands a line: Python's compiler recurses over a long chain


class Program:
    """Computes `outputs` from `inputs`, through named `steps`; a shared subexpression is computed once."""

    def __init__(
        self, inputs: Sequence[sp.Symbol], outputs: Sequence[sp.Expr], steps: Mapping[sp.Symbol, sp.Expr] | None = None
    ) -> None:
        self.calls: set[str] = set()
        self._numbers: dict[str, sp.Rational] = {}
        self._serial = count()
        self._names: dict[sp.Basic, str] = {symbol: f"x{i}" for i, symbol in enumerate(inputs)}
        self._lines = [f"def program({', '.join(self._names.values())}):"]
        self._bound: list[sp.Symbol] = []
        for name, expr in (steps or {}).items():
            self._names[name] = self._lifted(expr)
        results = "".join(f"{self._lifted(sp.S(output))}, " for output in outputs)
        self.source = "\n".join([*self._lines, f" return ({results})"])
        self._code = compile(self.source, "<formula>", "exec")

    def on(self, backend: Backend) -> Callable[..., tuple[Any, ...]]:
        """The function for one kind of number; the backend gives `number`, `lift` and each name in `calls`."""
        defaults = {"whole_power": pow, "over_factorial": lambda x: 1 / backend["factorial"](x)}
        namespace = {**defaults, **backend, **{name: backend["number"](n.p, n.q) for name, n in self._numbers.items()}}
        exec(self._code, namespace)
        return namespace["program"]

    def _assign(self, code: str) -> str:
        name = f"v{next(self._serial)}"
        self._lines.append(f"{' ' * (len(self._bound) + 1)}{name} = {code}")
        return name

    def _lifted(self, expr: sp.Expr) -> str:
        if not (expr.is_Rational or expr.is_Float):
            return self._emit(expr)
        # One object for all turns of a loop, since a recurrence's values are kept by the identity of its weights.
        if (key := sp.Tuple(expr)) not in self._names:
            self._names[key] = self._assign(f"lift({self._emit(expr)})")
        return self._names[key]

    def _call(self, function: str, *arguments: sp.Basic) -> str:
        self.calls.add(function)
        return self._assign(f"{function}({', '.join(map(self._lifted, arguments))})")

    def _chain(self, operator: str, operands: list[str]) -> str:
        while len(operands) > _CHUNK:
            operands = [self._assign(operator.join(operands[i : i + _CHUNK])) for i in range(0, len(operands), _CHUNK)]
        return self._assign(operator.join(operands))

    def _emit(self, expr: sp.Basic) -> str:
        if expr not in self._names:
            self._names[expr] = self._translate(expr)
        return self._names[expr]

    def _translate(self, expr: sp.Basic) -> str:
        if expr.is_Rational:
            self._numbers[name := f"n{len(self._numbers)}"] = expr
            return name
        if expr.is_Add:
            return self._chain(" + ", [self._emit(term) for term in expr.args])
        if expr.is_Mul:
            return self._chain(" * ", [self._emit(factor) for factor in expr.args])
        if expr.is_Pow and expr.exp == -1 and isinstance(expr.base, sp.factorial):  # it is 0 where that has a pole
            self.calls.add("factorial")
            return self._assign(f"over_factorial({self._lifted(expr.base.args[0])})")
        if expr.is_Pow and expr.exp.is_Integer:
            base, power = self._emit(expr.base), int(expr.exp)
            return self._assign(f"1 / {base}" if power == -1 else f"whole_power({base}, {power})")
        if expr.is_Pow:
            return self._call("power", *expr.args)
        if expr is sp.E or expr is sp.oo:
            return self._call("exp", sp.S.One) if expr is sp.E else "None"
        if expr.is_Float:
            return self._emit(sp.Rational(expr))
        if isinstance(expr, sp.Lambda):
            return self._function(expr)
        if isinstance(expr, sp.Piecewise):
            (value, condition), *others = expr.args
            return self._call("where", condition, value, sp.Piecewise(*others) if others else sp.nan)
        if isinstance(expr, sp.GreaterThan | sp.StrictGreaterThan):
            return self._emit(expr.reversed)
        if isinstance(expr, sp.And | sp.Or):
            return self._call("minimum" if isinstance(expr, sp.And) else "maximum", *expr.args)
        if expr in (sp.nan, sp.zoo):
            return self._assign("lift(nan)")
        if expr.is_Symbol:
            raise ParameterError(f"the formula needs a value for {expr}")
        if isinstance(expr, Total):
            is_costly = expr.args[0].has(Total, Product, Coefficient, Recurrent)
            return self._call("total", *expr.args, sp.Integer(_NEAR if is_costly else _FAR))
        if name := _CALLS.get(expr.func) or getattr(expr, "backend_name", ""):
            return self._call(name, *expr.args)
        raise UnsupportedError(f"{expr} has no numeric value; an IID law has moments only")

    def _function(self, function: sp.Lambda) -> str:
        (symbol,) = function.variables
        self._hoist(function.expr, {symbol})
        name, outer = f"f{next(self._serial)}", dict(self._names)
        self._lines.append(f"{' ' * (len(self._bound) + 1)}def {name}({name}x):")
        self._bound.append(symbol)
        self._names = {known: code for known, code in outer.items() if symbol not in known.free_symbols}
        self._names[symbol] = f"{name}x"
        result = self._lifted(function.expr)
        self._lines.append(f"{' ' * (len(self._bound) + 1)}return {result}")
        self._bound.pop()
        self._names = outer
        return name

    def _hoist(self, expr: sp.Basic, bound: set[sp.Symbol]) -> None:
        """Compute once, outside a loop, what does not depend on its index."""
        if isinstance(expr, sp.Expr) and not expr.free_symbols & bound:
            self._lifted(expr)
        elif isinstance(expr, sp.Lambda):
            self._hoist(expr.expr, bound | set(expr.variables))
        else:
            for argument in expr.args:
                self._hoist(argument, bound)
