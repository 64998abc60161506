"""A formula as a standalone function in Python, R, Julia or C: inputs, conditions, steps, result."""

from __future__ import annotations

import keyword
import re
import unicodedata
from dataclasses import dataclass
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


_DIALECTS = {
    "python": Dialect(
        comment="# {}", header="import math\n", begin="def {name}({arguments}):", argument="{}", assign="{} = {}",
        update="{} = {}", refuse="if not ({}): return math.nan", loop="for {i} in range(round({low}), round({high}) + 1):",
        stop="if {}: break", end="", result="return {}", power="{}**{}", choice="({yes} if {test} else {no})", both=" and ",
        functions={"exp": "math.exp", "log": "math.log", "abs": "abs", "min": "min", "max": "max", "floor": "math.floor"},
        helpers={
            "over_factorial": "def over_factorial(k):\n    return math.exp(-math.lgamma(k + 1)) if k > -1 else 0.0\n",
            "binomial": "def binomial(n, k):\n    return math.prod((n - i) / (i + 1) for i in range(round(k))) if k >= 0 else 0.0\n",
            "recurrence": "def recurrence(index, weights):\n    w = [1.0]\n    while len(w) <= index:\n"
            "        w.append(sum(a * x for a, x in zip(weights, reversed(w))))\n    return w[-1] if index >= 0 else 0.0\n",
            "list": "[{items}]",
        },
    ),
    "r": Dialect(
        comment="# {}", header="", begin="{name} <- function({arguments}) {{", argument="{}", assign="{} <- {}",
        update="{} <- {}", refuse="if (!isTRUE({})) return(NaN)", loop="for ({i} in seq({low}, length.out = max(0, {high} - ({low}) + 1))) {{",
        stop="if ({}) break", end="}", result="{}", power="{}^{}", choice="(if ({test}) {yes} else {no})", both=" && ",
        functions={name: name for name in ("exp", "log", "abs", "min", "max", "floor")},
        helpers={
            "over_factorial": "over_factorial <- function(k) if (k > -1) exp(-lgamma(k + 1)) else 0\n",
            "binomial": "binomial <- function(n, k) if (k >= 0) prod((n - seq_len(k) + 1) / seq_len(k)) else 0\n",
            "recurrence": "recurrence <- function(index, weights) {\n    w <- c(1, rep(0, length(weights) - 1))\n"
            "    for (step in seq_len(max(index, 0))) w <- c(sum(weights * w), w[-length(w)])\n    if (index >= 0) w[1] else 0\n}\n",
            "list": "c({items})",
        },
    ),
    "julia": Dialect(
        comment="# {}", header="", begin="function {name}({arguments})", argument="{}::Float64", assign="{} = {}",
        update="{} = {}", refuse="({}) || return NaN", loop="for {i} in Float64({low}):Float64({high})",
        stop="({}) && break", end="end", result="return {}", power="{}^{}", choice="({test} ? {yes} : {no})", both=" && ",
        functions={name: name for name in ("exp", "log", "abs", "min", "max", "floor")},
        helpers={
            "over_factorial": "over_factorial(k) = k >= 0 ? exp(-sum(log, 1:round(Int, k); init = 0.0)) : 0.0\n",
            "binomial": "choose(n, k) = k >= 0 ? prod(i -> (n - i + 1) / i, 1:round(Int, k); init = 1.0) : 0.0\n",
            "recurrence": "function recurrence(index, weights)\n    w = [1.0; zeros(length(weights) - 1)]\n"
            "    for step in 1:round(Int, index)\n        w = [sum(weights .* w); w[1:end-1]]\n    end\n"
            "    return index >= 0 ? w[1] : 0.0\nend\n",
            "list": "[{items}]",
        },
    ),
    "c": Dialect(
        comment="/* {} */", header="#include <math.h>\n", begin="double {name}({arguments}) {{", argument="double {}",
        assign="double {} = {};", update="{} = {};", refuse="if (!({})) return NAN;", loop="for (double {i} = {low}; {i} <= {high}; {i}++) {{",
        stop="if ({}) break;", end="}", result="return {};", power="pow({}, {})", choice="({test} ? {yes} : {no})", both=" && ",
        functions={"exp": "exp", "log": "log", "abs": "fabs", "min": "fmin", "max": "fmax", "floor": "floor"},
        helpers={
            "over_factorial": "static double over_factorial(double k) { return k > -1 ? exp(-lgamma(k + 1)) : 0; }\n",
            "binomial": "static double binomial(double n, double k) {\n    double result = k >= 0;\n"
            "    for (int i = 0; i < k; i++) result *= (n - i) / (i + 1);\n    return result;\n}\n",
            "recurrence": "static double recurrence(double index, int order, const double *weights) {\n    double w[order];\n"
            "    for (int i = 0; i < order; i++) w[i] = i == 0;\n    for (int step = 0; step < index; step++) {\n"
            "        double next = 0;\n        for (int i = order - 1; i >= 0; i--) {\n            next += weights[i] * w[i];\n"
            "            w[i] = i ? w[i - 1] : next;\n        }\n    }\n    return index >= 0 ? w[0] : 0;\n}\n",
            "list": "{length}, (double[]){{{items}}}",
        },
    ),
}  # fmt: skip
_RESERVED = {
    *keyword.kwlist,
    *"auto case char const default do double enum extern float goto inline int long register restrict short signed sizeof "  # noqa: SIM905
    "static struct switch typedef union unsigned void volatile NAN INFINITY pow fabs fmin fmax lgamma function repeat next "
    "TRUE FALSE NULL Inf NaN NA begin end let local macro module quote using export true false catch elseif baremodule "
    "Float64 math range round exp log abs min max floor over_factorial binomial choose recurrence".split(),
}
_MOST_TERMS, _QUIET_TERMS = 10**6, 1000  # of an infinite sum or product, and neutral ones that end it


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
        if kind in ("factorial", "choose"):
            return (
                f"(1.0/{self._helper('over_factorial', first)})"
                if kind == "factorial"
                else self._helper("binomial", first, *others)
            )
        for other in others:
            first = f"{self.dialect.functions[kind]}({first}, {other})"
        return first if others else f"{self.dialect.functions[kind]}({first})"

    def _loop(self, expr: sp.Expr) -> str:
        (term, low, high), dialect = expr.args, self.dialect
        neutral, sign = ("0.0", "+") if isinstance(expr, Total) else ("1.0", "*")
        name, index, quiet, new = (
            self.identifier(s)
            for s in (
                sp.Dummy("total" if sign == "+" else "product"),
                term.variables[0],
                sp.Dummy("quiet"),
                sp.Dummy("updated"),
            )
        )
        ends = self._print(low), str(_MOST_TERMS) if high is sp.oo else self._print(high)
        self.line(dialect.assign.format(name, neutral))
        self.line(dialect.assign.format(quiet, "0.0") if high is sp.oo else "")
        self.line(dialect.loop.format(i=index, low=ends[0], high=ends[1]))
        self.depth += 1
        updated = f"{name} {sign} ({self._print(term.expr)})"
        if high is sp.oo:
            self.line(dialect.assign.format(new, updated))
            self.line(
                dialect.update.format(
                    quiet, dialect.choice.format(test=f"{new} == {name}", yes=f"{quiet} + 1", no="0.0")
                )
            )
            self.line(dialect.stop.format(f"{quiet} > {_QUIET_TERMS}"))
        self.line(dialect.update.format(name, new if high is sp.oo else updated))
        self.depth -= 1
        self.line(dialect.end)
        if high is sp.oo:
            self.line(dialect.refuse.format(f"{quiet} > {_QUIET_TERMS}"))
        return name

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return self.identifier(symbol)

    _print_Dummy = _print_Symbol

    def _print_Integer(self, number: sp.Integer) -> str:
        return str(number) if abs(number) < 2**31 else repr(float(number))

    def _print_Rational(self, number: sp.Rational) -> str:
        return f"{float(number.p)!r}/{float(number.q)!r}"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return f"{self.dialect.functions['exp']}(1.0)"

    def _print_Mul(self, expr: sp.Mul) -> str:
        factors = [
            (f.base**-f.exp, True) if f.is_Pow and f.exp.is_negative else (f, False) for f in expr.args if f != -1
        ]
        above = [
            self._helper("over_factorial", self._print(f.args[0]))
            for f, is_below in factors
            if is_below and isinstance(f, sp.factorial)
        ]
        above = [self._wrapped(f, PRECEDENCE["Mul"]) for f, is_below in factors if not is_below] + above
        below = [
            "/" + self._wrapped(f, PRECEDENCE["Mul"])
            for f, is_below in factors
            if is_below and not isinstance(f, sp.factorial)
        ]
        if expr.args[0].is_Integer and expr.args[0] < -1:
            above[0] = self._print(expr.args[0])
        if (
            below
            and all(f.is_Integer for f, is_below in factors if not is_below)
            and len(above) == 1
            and above[0][-1].isdigit()
        ):
            above[0] += ".0" * above[0].lstrip("-").isdigit()
        return "-" * (expr.args[0] == -1) + "*".join(above or ["1.0"]) + "".join(below)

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
