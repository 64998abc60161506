"""A formula as a standalone function in Python, R, Julia or C: inputs, conditions, steps, result."""

from __future__ import annotations

import re
import sys
import tomllib
import unicodedata
from dataclasses import dataclass
from importlib import resources
from itertools import count
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from derivations.algebra.functions import Product, Total
from derivations.errors import ParameterError, UnsupportedError

if TYPE_CHECKING:
    from derivations.formula import Formula


@dataclass(frozen=True)
class Dialect:
    comment: str
    header: str
    begin: str
    argument: str
    assign: str
    update: str
    refuse: str
    loop: str
    stop: str
    end: str
    result: str
    power: str
    choice: str
    both: str
    functions: dict[str, str]
    helpers: dict[str, str]
    convert: str = ""  # an argument to floating point


_TABLE = tomllib.loads(resources.files("derivations").joinpath("dialects.toml").read_text(encoding="utf-8"))
_DIALECTS = {language: Dialect(**pieces) for language, pieces in _TABLE["languages"].items()}
_RESERVED = set(_TABLE["reserved"].split())
_MOST_TERMS, _QUIET_TERMS = 10**6, 1000  # of an infinite sum or product, and neutral ones that end it
_ROUNDING = 2e-14


def _double(number: sp.Rational) -> str:
    if not sys.float_info.min <= abs(value := float(number)) <= sys.float_info.max:
        raise UnsupportedError("a constant of this formula is outside double precision; use symcount.lambdify")
    return repr(value)


class _Writer(StrPrinter):
    def __init__(self, dialect: Dialect, taken: str) -> None:
        super().__init__({"order": "none"})
        self.dialect, self.lines, self.depth = dialect, list[str](), 1
        self.names: dict[Any, str] = {None: taken}
        self.used: set[str] = set()

    def identifier(self, symbol: sp.Symbol) -> str:
        """ASCII letters, digits and underscores, whatever the user's name was."""
        if symbol not in self.names:
            letters = (c if c.isascii() else unicodedata.name(c, "x").split()[-1].lower() for c in symbol.name)
            stem = re.sub(
                r"[^A-Za-z0-9]+",
                "_",
                "".join(letters).replace("[t]", "").replace("^", "").replace("[t", "").replace("-", "_m"),
            ).strip("_")
            stem = stem if stem[:1].isalpha() else f"v{stem}"
            options = (stem + "_" * (k == 1) + f"_{k}" * (k > 1) for k in count())
            self.names[symbol] = next(
                name for name in options if name not in _RESERVED and name not in self.names.values()
            )
        return self.names[symbol]

    def line(self, code: str) -> None:
        self.lines += ["    " * self.depth + code] if code else []

    def emptyPrinter(self, expr: Any) -> str:
        raise UnsupportedError(f"{type(expr).__name__} cannot be exported; evaluate the formula with symcount.lambdify")

    def _print(self, expr: Any, **options: Any) -> str:
        if isinstance(expr, sp.Function | sp.Min | sp.Max) and not isinstance(expr, sp.Piecewise):
            return self._call(expr)
        return super()._print(expr, **options)

    def _helper(self, name: str, *arguments: str) -> str:
        self.used.add(name)
        return f"{'choose' if self.dialect.helpers[name].startswith('choose') else name}({', '.join(arguments)})"

    def _call(self, expr: sp.Expr) -> str:
        kind = type(expr).__name__.lower()
        if isinstance(expr, Total | Product):
            return self._loop(expr)
        if kind not in (*self.dialect.functions, "factorial", "choose", "recurrent", "kroneckerdelta"):
            return self.emptyPrinter(expr)
        first, *others = map(self._print, expr.args)
        if kind == "recurrent":
            return self._helper(
                "recurrence", first, self.dialect.helpers["list"].format(items=", ".join(others), length=len(others))
            )
        if kind == "kroneckerdelta":
            return self.dialect.choice.format(test=f"{first} == {others[0]}", yes="1.0", no="0.0")
        if kind == "factorial":
            return f"(1.0/{self._helper('over_factorial', first)})"
        if kind == "choose":
            return self._helper("binomial", first, *others)
        for other in others:
            first = f"{self.dialect.functions[kind]}({first}, {other})"
        return first if others else f"{self.dialect.functions[kind]}({first})"

    def _loop(self, expr: sp.Expr) -> str:
        (term, low, high), dialect = expr.args, self.dialect
        word, neutral, sign = ("total", "0.0", "+") if isinstance(expr, Total) else ("product", "1.0", "*")
        symbols = (sp.Dummy(word), term.variables[0], sp.Dummy("quiet"), sp.Dummy("updated"))
        name, index, quiet, new = map(self.identifier, symbols)
        is_infinite, has_settled = high is sp.oo, f"{quiet} > {_QUIET_TERMS}"
        first, last = self._print(low), str(_MOST_TERMS) if is_infinite else self._print(high)
        self.line(dialect.assign.format(name, neutral))
        if is_infinite:
            self.line(dialect.assign.format(quiet, "0.0"))
        self.line(dialect.loop.format(i=index, low=first, high=last))
        self.depth += 1
        updated = f"{name} {sign} ({self._print(term.expr)})"
        if is_infinite:
            is_quiet, size = f"{new} == {name}", dialect.functions["abs"]
            if isinstance(expr, Product):  # its factors settle within rounding of 1, not at 1
                is_quiet = f"{size}({new} - {name}) <= {_ROUNDING}*{size}({name})"
            unchanged_for = dialect.choice.format(test=is_quiet, yes=f"{quiet} + 1", no="0.0")
            self.line(dialect.assign.format(new, updated))
            self.line(dialect.update.format(quiet, unchanged_for))
            self.line(dialect.stop.format(has_settled))
            updated = dialect.choice.format(test=f"{quiet} > 0", yes=name, no=new)
        self.line(dialect.update.format(name, updated))
        self.depth -= 1
        self.line(dialect.end)
        if is_infinite:
            self.line(dialect.refuse.format(has_settled))
        return name

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return self.identifier(symbol)

    _print_Dummy = _print_Symbol

    def _print_Integer(self, number: sp.Integer) -> str:
        return str(number) if abs(number) < 2**31 else _double(number)

    def _print_Rational(self, number: sp.Rational) -> str:
        return f"{number.p}.0/{number.q}.0" if max(abs(number.p), number.q) < 2**53 else _double(number)

    def _print_Exp1(self, _: sp.Expr) -> str:
        return f"{self.dialect.functions['exp']}(1.0)"

    def _print_Mul(self, expr: sp.Mul) -> str:
        number, factors = expr.as_coeff_mul()
        above, below = ([] if abs(number) == 1 else [self._wrapped(abs(number), PRECEDENCE["Mul"])]), []
        for factor in factors:
            if factor.is_Pow and factor.exp == -1 and isinstance(factor.base, sp.factorial):
                above.append(self._helper("over_factorial", self._print(factor.base.args[0])))
            elif factor.is_Pow and factor.exp.is_negative:
                below.append("/" + self._wrapped(1 / factor, PRECEDENCE["Mul"]))
            else:
                above.append(self._wrapped(factor, PRECEDENCE["Mul"]))
        return "-" * bool(number < 0) + "*".join(above or ["1.0"]) + "".join(below)

    def _wrapped(self, expr: sp.Expr, level: int) -> str:
        is_compound = expr.is_Add or (expr.is_Number and (expr < 0 or not expr.is_Integer))
        return (
            f"({self._print(expr)})"
            if is_compound or expr.is_Mul or (expr.is_Pow and level > PRECEDENCE["Mul"])
            else self._print(expr)
        )

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if expr.exp == -1:
            return f"1.0/{self._wrapped(expr.base, PRECEDENCE['Pow'])}"
        base = (
            repr(float(expr.base))
            if expr.base.is_Integer and expr.base > 0
            else self._wrapped(expr.base, PRECEDENCE["Pow"])
        )
        return self.dialect.power.format(base, self._wrapped(expr.exp, PRECEDENCE["Pow"]))

    def _print_Relational(self, relation: sp.Rel) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"

    def _print_And(self, both: sp.And) -> str:
        return self.dialect.both.join(map(self._print, both.args))

    def _print_Or(self, either: sp.Or) -> str:
        return "(" + {" and ": " or ", " && ": " || "}[self.dialect.both].join(map(self._print, either.args)) + ")"

    def _print_Piecewise(self, cases: sp.Piecewise) -> str:
        result = self._print(cases.args[-1].expr)
        for value, test in reversed(cases.args[:-1]):
            result = self.dialect.choice.format(test=self._print(test), yes=self._print(value), no=result)
        return result


def export(formula: Formula, language: str, name: str) -> str:
    if (dialect := _DIALECTS.get(str(language).lower())) is None:
        raise ParameterError(f"the language must be one of {', '.join(_DIALECTS)}; got {language!r}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in _RESERVED:
        raise ParameterError(f"{name!r} cannot be a function's name in every language; use letters, digits and _")
    writer = _Writer(dialect, name)
    arguments = ", ".join(dialect.argument.format(writer.identifier(symbol)) for symbol in formula.symbols)
    for symbol in formula.symbols:
        writer.line(dialect.convert.format(writer.identifier(symbol)))
    for guard in dict.fromkeys(formula.guards):
        if guard.value.symbols <= set(formula.symbols):
            writer.line(dialect.refuse.format(writer.doprint(guard.relation)))
    for whole in (writer.identifier(symbol) for symbol in formula.symbols if symbol in formula.whole):
        writer.line(dialect.refuse.format(f"{whole} == {dialect.functions['floor']}({whole})"))
    for step in formula.definitions:
        writer.line(dialect.assign.format(writer.identifier(step.name), writer.doprint(step.expr)))
    writer.line(dialect.result.format(writer.doprint(formula.result)))
    # Statements that were parsed hold no line break; what could end or continue a C comment is spaced out.
    statements = (" ".join(statement.split()) for statement in (formula.query, f"for the model {formula.model.name}"))
    notes = [dialect.comment.format(re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|[^ -\[\]-~]", " ", note)) for note in statements]
    helpers = [dialect.helpers[helper] for helper in sorted(writer.used)]
    begin = dialect.begin.format(name=name, arguments=arguments)
    return (
        "\n".join(part for part in (dialect.header, *helpers, *notes, begin, *writer.lines, dialect.end) if part) + "\n"
    )
