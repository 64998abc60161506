"""Syntax trees to SymPy: the arithmetic that models, queries and claims have in common."""

import difflib
from collections.abc import Callable, Iterable
from fractions import Fraction

import sympy as sp

from derivations import limits
from derivations.algebra.functions import Choose
from derivations.errors import LanguageError, LimitError
from derivations.language.syntax import Node

FUNCTIONS: dict[str, tuple[int, Callable[..., sp.Expr]]] = {
    "exp": (1, sp.exp),
    "log": (1, sp.log),
    "sqrt": (1, sp.sqrt),
    "factorial": (1, sp.factorial),
    "binomial": (2, Choose),
}
_DIGITS_A_BIT = 0.302
_ROOT_DIGITS = 100  # SymPy factors a number before it takes a root


def suggestion(name: str, known: Iterable[str]) -> str:
    names = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.7)
    return f"; did you mean {names[close[0]]}?" if close else ""


def expect_arguments(node: Node, *counts: int, usage: str = "") -> None:
    if len(node.children) not in counts:
        wanted = " or ".join(map(str, counts))
        example = f", as in {usage}" if usage else ""
        raise LanguageError(f"{node.value} takes {wanted} argument(s){example}; got {len(node.children)}", node.place)


def _digits(expr: sp.Expr) -> float:
    number = expr.as_coeff_Mul()[0]
    return _DIGITS_A_BIT * (max(abs(number.p), number.q).bit_length() - 1) if number.is_Rational else 0


class Arithmetic:
    """Subclasses say what a name, an indexed name and a call mean."""

    functions = FUNCTIONS

    def name(self, node: Node) -> sp.Expr:
        raise NotImplementedError

    def index(self, node: Node) -> sp.Expr:
        raise NotImplementedError

    def call(self, node: Node) -> sp.Expr:
        raise NotImplementedError

    def value(self, node: Node) -> sp.Expr:
        result = self._value(node)
        if result in (sp.zoo, sp.nan, -sp.oo) or (node.kind in ("pow", "call") and result.has(sp.I, sp.zoo)):
            raise LanguageError(
                "this has no real value (a division by zero, or a root or log of a negative)", node.place
            )
        if _digits(result) > limits.NUMBER_DIGITS:
            raise LimitError(f"this number has more than {limits.NUMBER_DIGITS:,} digits", node.place)
        if result.is_Pow and result.exp.is_Rational and abs(result.exp) > limits.EXPONENT:
            raise LimitError(f"this power is above the limit of {limits.EXPONENT:,}", node.place)
        return result

    def _value(self, node: Node) -> sp.Expr:
        match node.kind:
            case "number":
                return _number(node)
            case "name" | "index":
                return self.name(node) if node.kind == "name" else self.index(node)
            case "call":
                return self._function(node) if node.value in self.functions else self.call(node)
            case "add":
                return sp.Add(*map(self.value, node.children))
            case "mul":
                factors = [self.value(child) for child in node.children]
                if sum(map(_digits, factors)) > 2 * limits.NUMBER_DIGITS:
                    raise LimitError(f"this number has more than {limits.NUMBER_DIGITS:,} digits", node.place)
                return sp.Mul(*factors)
            case "neg":
                return -self.value(node.children[0])
            case "inv":
                return 1 / self.value(node.children[0])
            case "pow":
                return _power(self.value(node.children[0]), self.value(node.children[1]), node)
            case "row" if len(node.children) == 1:
                return self.value(node.children[0])
        raise LanguageError("expected a value here, not a list or a comparison", node.place)

    def _function(self, node: Node) -> sp.Expr:
        count, function = self.functions[node.value]
        if node.given:
            raise LanguageError(f"{node.value} takes no condition", node.place)
        expect_arguments(node, count)
        arguments = [self.value(child) for child in node.children]
        if node.value == "sqrt":
            return _power(arguments[0], sp.S.Half, node)
        counting = node.value in ("factorial", "binomial") and arguments[-1].is_Rational
        if counting and (abs(arguments[-1]) > limits.EXPONENT or _digits(arguments[0]) > _ROOT_DIGITS):
            raise LimitError(f"{node.value} takes numbers up to {limits.EXPONENT:,}", node.place)
        if node.value == "exp" and any(
            _digits(term) > 4 for term in sp.Add.make_args(arguments[0]) if term.has(sp.log)
        ):
            raise LimitError(f"this power is above the limit of {limits.EXPONENT:,}", node.place)
        return function(*arguments)


def _number(node: Node) -> sp.Rational:
    mantissa, _, exponent = node.value.lower().partition("e")
    if len(mantissa) > limits.EXPONENT or len(exponent) > 6 or abs(int(exponent or 0)) > limits.NUMBER_DIGITS:
        raise LimitError("this number is too long", node.place)
    return sp.Rational(*Fraction(node.value).as_integer_ratio())


def _power(base: sp.Expr, exponent: sp.Expr, node: Node) -> sp.Expr:
    constant = exponent.as_coeff_Add()[0]
    if constant.is_Rational:
        too_long = abs(constant) > limits.NUMBER_DIGITS / max(_digits(base), 0.1)
        if too_long or (abs(constant) > limits.EXPONENT and not base.is_Rational):
            raise LimitError(
                f"this power is too large: the limits are an exponent of {limits.EXPONENT:,} "
                f"and numbers of {limits.NUMBER_DIGITS:,} digits",
                node.place,
            )
        if not constant.is_Integer and (_digits(base) > _ROOT_DIGITS or constant.q > limits.EXPONENT**2):
            raise LimitError("this root is too costly to take exactly", node.place)
    return base**exponent
