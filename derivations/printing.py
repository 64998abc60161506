"""Expressions as text in the language's own notation, and as LaTeX."""

import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.str import StrPrinter

from derivations.errors import SymcountError
from derivations.language.parse import parse_expression
from derivations.language.syntax import Node

_TERMS_A_LINE, _OPERATIONS_A_LINE = 8, 30
GREEK = {*greek_letters_set, "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"}
GREEK -= {"omicron", "lamda"}
_LETTERS = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩϕϑµ",
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "  # noqa: SIM905
        "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega phi theta mu".split(),
    )
)
_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_ESCAPES |= {mark: "\\" + mark for mark in "&%$#_{}"} | {letter: f"$\\{name}$" for letter, name in _LETTERS.items()}
_ESCAPES |= {"≤": r"$\le$", "≥": r"$\ge$", "−": "-", "–": "--", "·": r"$\cdot$", "²": "$^2$", "\n": " "}


def escape_latex(plain: str) -> str:
    """Text that stays text in a LaTeX document."""
    return "".join(_ESCAPES.get(c, c if c.isprintable() and ord(c) < 0x180 else f"U+{ord(c):04X}") for c in plain)


class _Text(StrPrinter):
    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return str(symbol.name)

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"

    def _print_KroneckerDelta(self, delta: sp.Expr) -> str:
        return f"kronecker({self._print(delta.args[0])}, {self._print(delta.args[1])})"

    def _print_Relational(self, relation: sp.Rel) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"

    def _print_Piecewise(self, cases: sp.Piecewise) -> str:
        parts = (
            f"{self._print(v)} otherwise" if c is sp.true else f"{self._print(v)} if {self._print(c)}"
            for v, c in cases.args
        )
        return "{" + "; ".join(parts) + "}"

    def _print_Add(self, expr: sp.Add, order: Any = None) -> str:
        return super()._print_Add(sp.Add(*_in_reading_order(expr), evaluate=False), order="none")


def _in_reading_order(expr: sp.Add) -> list[sp.Expr]:
    """A positive term first, and a positive constant before all, as in 1 - a - b."""
    terms = expr.as_ordered_terms()
    return sorted(terms, key=lambda term: (term.could_extract_minus_sign(), not (term.is_Number and term > 0)))


def text(expr: sp.Basic) -> str:
    return re.sub(r"\b(Min|Max|Abs)\(", lambda found: found[0].lower(), _Text().doprint(expr)).replace("**", "^")


def _latex_name(name: str) -> str:
    found = re.fullmatch(r"([^\W\d_]+)(?:_?(\d+)|_(\w+))?", name)
    if not found:
        return rf"\textrm{{{escape_latex(name)}}}"
    stem, subscript = _LETTERS.get(found[1], found[1]), found[2] or found[3]
    stem = "lambda" if stem == "lam" else stem
    if stem in GREEK:
        stem = "\\" + stem
    elif len(stem) > 1 or not stem.isascii():
        stem = rf"\textit{{{escape_latex(stem)}}}"
    return stem if subscript is None else f"{stem}_{{{subscript if subscript.isdigit() else _latex_name(subscript)}}}"


def _latex_node(node: Node) -> str:
    def bracketed(child: Node, *kinds: str) -> str:
        return rf"\left({_latex_node(child)}\right)" if child.kind in kinds else _latex_node(child)

    parts = node.children
    match node.kind:
        case "name":
            return _latex_name(node.value)
        case "index":
            stem = _latex_name(node.value)
            return f"{stem[:-1]},{_latex_node(parts[0])}}}" if "_{" in stem else f"{stem}_{{{_latex_node(parts[0])}}}"
        case "call":
            name = node.value if node.value in ("E", "P") else rf"\operatorname{{{escape_latex(node.value)}}}"
            given = r" \,\middle|\, " + ", ".join(map(_latex_node, node.given)) if node.given else ""
            return rf"{name}\left({', '.join(map(_latex_node, parts))}{given}\right)"
        case "add":
            return " + ".join(map(_latex_node, parts)).replace("+ -", "- ")
        case "neg":
            return "-" + bracketed(parts[0], "add", "neg")
        case "mul":
            return r"\,".join(bracketed(part, "add", "neg") for part in parts)
        case "inv":
            return "/" + bracketed(parts[0], "add", "neg", "mul")
        case "pow":
            return f"{bracketed(parts[0], 'add', 'neg', 'mul', 'pow')}^{{{_latex_node(parts[1])}}}"
        case "compare":
            signs = [{"<=": r" \le ", ">=": r" \ge "}.get(op, f" {op} ") for op in node.value]
            return _latex_node(parts[0]) + "".join(sign + _latex_node(part) for sign, part in zip(signs, parts[1:]))
        case "row":
            return rf"\left[{', '.join(map(_latex_node, parts))}\right]"
    return str(node.value)


def latex_of_query(query: str) -> str:
    try:
        return _latex_node(parse_expression(query))
    except SymcountError:
        return rf"\textrm{{{escape_latex(query)}}}"


class _Latex(LatexPrinter):
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        if symbol.name.isidentifier():
            return _latex_name(symbol.name)
        body = latex_of_query(symbol.name)
        return rf"\left({body}\right)" if symbol.name.startswith("(") else body

    _print_Dummy = _print_Symbol

    def _print_Exp1(self, _: sp.Expr, exp: Any = None) -> str:
        return r"\mathrm{e}"

    def _print_ExpBase(self, expr: sp.Expr, exp: str | None = None) -> str:
        return rf"\exp\left({self._print(expr.args[0])}\right)" + (f"^{{{exp}}}" if exp else "")

    def _as_ordered_terms(self, expr: sp.Add, order: Any = None) -> list[sp.Expr]:
        return _in_reading_order(expr)


def latex(expr: sp.Basic, wrap: bool = False) -> str:
    """With `wrap`, a long sum is broken over the lines of an `aligned` block."""
    printer = _Latex()
    if not wrap or sp.count_ops(expr) < 2 * _OPERATIONS_A_LINE:
        return str(printer.doprint(expr))
    sums = [factor for factor in sp.Mul.make_args(expr) if factor.is_Add]
    if not sums:
        return str(printer.doprint(expr))
    longest = max(sums, key=sp.count_ops)
    lines: list[list[sp.Expr]] = [[]]
    for term in _in_reading_order(longest):
        if lines[-1] and (len(lines[-1]) >= _TERMS_A_LINE or sp.count_ops([*lines[-1], term]) > _OPERATIONS_A_LINE):
            lines.append([])
        lines[-1].append(term)
    rows = (" + ".join(map(printer.doprint, line)) for line in lines)
    body = " \\\\\n&\\quad + ".join(rows).replace("+ -", "- ")
    return body if longest == expr else rf"{printer.parenthesize(expr / longest, 50)} \Big({body}\Big)"
