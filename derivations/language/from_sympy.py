"""Model statements built from SymPy objects, written out as model text."""

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.str import StrPrinter

from derivations.errors import LanguageError


class _Call(sp.Function):
    """Its first argument is a fresh dummy that bears the name, so that SymPy never merges two draws into one."""

    is_commutative = True


def call(name: str, *arguments: Any) -> sp.Expr:
    """A fresh draw of the law or operator `name`, for a model built from SymPy objects."""
    converted = (sp.Tuple(*a) if isinstance(a, list | tuple) else a for a in arguments)
    if any(isinstance(argument, str) for argument in arguments):
        raise LanguageError("the arguments of a call must be SymPy objects or numbers, not text")
    return _Call(sp.Dummy(name), *converted)


class _Printer(StrPrinter):
    def __init__(self) -> None:
        super().__init__({"full_prec": False})
        self.seen: set[sp.Expr] = set()

    def _print__Call(self, expr: sp.Expr) -> str:
        if expr in self.seen:
            raise LanguageError(f"one {expr.args[0].name} call is used twice; to use one draw twice, name it")
        self.seen.add(expr)
        return f"{expr.args[0].name}({', '.join(map(self._print, expr.args[1:]))})"

    def _print_Function(self, expr: sp.Expr) -> str:
        if isinstance(expr, AppliedUndef):
            name = expr.func.__name__
            raise LanguageError(
                f"write symcount.call({name!r}, ...): SymPy would merge two equal {name} draws into one"
            )
        return super()._print_Function(expr)

    def _print_Tuple(self, expr: sp.Tuple) -> str:
        return f"[{', '.join(map(self._print, expr))}]"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"

    def _print_Pi(self, _: sp.Expr) -> str:
        raise LanguageError("the number pi is not in the language; for a parameter, use sympy.Symbol('pi')")


def model_text(statements: Iterable[Any]) -> str:
    """Each statement is an `Eq`, an inequality, a pair (processes, call) for a multinomial, or text."""
    printer, lines = _Printer(), []
    for statement in statements:
        if isinstance(statement, str):
            lines.append(statement)
        elif isinstance(statement, sp.Eq):
            lines.append(f"{printer.doprint(statement.lhs)} = {printer.doprint(statement.rhs)}")
        elif isinstance(statement, sp.Rel):
            lines.append(printer.doprint(statement))
        elif isinstance(statement, tuple) and len(statement) == 2:
            lines.append(f"{', '.join(map(printer.doprint, statement[0]))} ~ {printer.doprint(statement[1])}")
        else:
            raise LanguageError(f"expected model text, or SymPy equations and inequalities; got {statement!r}")
    return "\n".join(lines)
