"""Laws and operators defined in model text, by a recipe, a pgf or a pmf."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import sympy as sp

from derivations.algebra.functions import Choose, Total
from derivations.algebra.ratio import ONE, Ratio
from derivations.algebra.series import taylor
from derivations.algebra.tidy import factored
from derivations.errors import LanguageError, NoClosedFormError
from derivations.language.arithmetic import FUNCTIONS, Arithmetic, suggestion
from derivations.language.laws import ARGUMENT, VALUE, Demand, Law
from derivations.language.parse import parse_statements
from derivations.language.syntax import Node

STANDARD = {
    "thin": "thin(a, N) = Binomial(N, a)",
    "nbthin": "nbthin(a, N) = compound(N, Geometric(1/(1 + a)))",
    "poisthin": "poisthin(a, N) = compound(N, Poisson(a))",
    "dthin": "dthin(a, theta, N) = Bernoulli(a/theta)*Binomial(N, theta)",
    "Bernoulli": "Bernoulli(p) = Binomial(1, p)",
    "Geometric": "Geometric(p) = NegativeBinomial(1, p)",
    "ZeroInflated": "ZeroInflated(omega, Law) = Bernoulli(1 - omega)*Law",
    "PoissonLindley": "PoissonLindley(c) = NegativeBinomial(1 + Bernoulli(1/(1 + c)), c/(1 + c)); c > 0",
}


@dataclass(frozen=True)
class Recipe:
    """`name(arguments) = body`: an operator made of others."""

    arguments: tuple[str, ...]
    body: Node
    conditions: tuple[Node, ...] = ()


def argument_names(nodes: tuple[Node, ...]) -> tuple[str, ...]:
    names = tuple(node.value for node in nodes)
    for node in nodes:
        if node.kind != "name" or node.value == "t" or names.count(node.value) > 1:
            raise LanguageError("a definition's arguments must be distinct names, none of them t", node.place)
    return names


def recipe(statement: Node, conditions: tuple[Node, ...] = ()) -> Recipe:
    head, body = statement.children
    return Recipe(argument_names(head.children), body, conditions)


@cache
def standard(name: str) -> Recipe:
    statement, *conditions = parse_statements(STANDARD[name])
    return recipe(statement, tuple(conditions))


def demands_of(condition: Node, arithmetic: Arithmetic) -> list[Demand]:
    """The inequalities of a chain such as 0 < alpha < 1."""
    if condition.kind != "compare" or "=" in condition.value:
        raise LanguageError("expected an inequality, such as 0 < alpha < 1", condition.place)
    values = [arithmetic.value(child) for child in condition.children]
    return [
        Demand("nonnegative" if "=" in op else "positive", b - a if "<" in op else a - b, f"{condition} must hold")
        for op, a, b in zip(condition.value, values, values[1:])
    ]


class _Formula(Arithmetic):
    """The body of a pgf or pmf, which knows only its own arguments."""

    functions = FUNCTIONS | {"kronecker": (2, sp.KroneckerDelta)}

    def __init__(self, names: dict[str, sp.Symbol]) -> None:
        self.names = names

    def name(self, node: Node) -> sp.Expr:
        if node.value not in self.names:
            hint = suggestion(node.value, self.names) or "; list it after the bar"
            raise LanguageError(f"{node.value} is not an argument of this law{hint}", node.place)
        return self.names[node.value]

    def index(self, node: Node) -> sp.Expr:
        raise LanguageError("a law's formula cannot hold a process; pass it as an argument", node.place)

    def call(self, node: Node) -> sp.Expr:
        hint = f": did you mean {node.value}*(...)?" if node.value in self.names else ""
        raise LanguageError(f"{node.value} is not a function that a law's formula can use{hint}", node.place)


def defined_law(statement: Node) -> Law:
    """From `pgf Name(z | a, b) = formula, conditions` or `pmf Name(k | a, b) = formula, conditions`."""
    equation, *conditions = statement.children
    if equation.kind != "compare" or equation.value != ("=",) or len(equation.children[0].children) != 1:
        raise LanguageError(f"expected a definition such as {statement.value} Name(x | a, b) = ...", statement.place)
    head, body = equation.children
    running, *names = argument_names(head.children + head.given)
    parameters = tuple(sp.Dummy(name) for name in names)
    formula = _Formula({running: ARGUMENT if statement.value == "pgf" else VALUE, **dict(zip(names, parameters))})
    expr = formula.value(body)
    demands = [demand for condition in conditions for demand in demands_of(condition, formula)]
    on_value = [demand for demand in demands if demand.value.has(VALUE)]
    demands = [demand for demand in demands if not demand.value.has(VALUE, ARGUMENT)]
    if statement.value == "pgf":
        pgf, pmf, upper = expr, None, _degree(expr)
    else:
        lowest, upper = _value_range(on_value, statement)
        pgf = _pgf_of(expr, lowest, upper)
        if any(expr.subs(VALUE, k).has(sp.zoo, sp.nan) for k in range(lowest)):
            expr = expr.xreplace({VALUE: sp.Max(VALUE, lowest)})  # a pole, as of 1/k at 0, would not be multiplied away
        pmf = expr * (1 - sum(sp.KroneckerDelta(VALUE, k) for k in range(lowest)))
    if upper is not None:
        demands.append(Demand("count", upper, f"the largest value of {head.value} must be a count"))
    return Law(head.value, parameters, tuple(demands), pgf=pgf, pmf=pmf, upper=upper)


def total_mass_is_one(law: Law) -> bool:
    """True if that is plain from the formula; otherwise it must be checked on numbers."""
    try:
        return taylor(law.pgf, ARGUMENT, 1, 0)[0] == ONE
    except NoClosedFormError:
        return False


def _degree(pgf: sp.Expr) -> sp.Expr | None:
    """The largest value of a law whose pgf is a product of powers of polynomials."""
    degree = sp.S.Zero
    for factor in sp.Mul.make_args(pgf):
        base, exponent = factor.as_base_exp()
        if factor.has(ARGUMENT):
            if exponent.has(ARGUMENT) or exponent.could_extract_minus_sign() or not base.is_polynomial(ARGUMENT):
                return None
            degree += Ratio.of(base).degree(ARGUMENT) * exponent
    return degree


def _value_range(demands: list[Demand], statement: Node) -> tuple[int, sp.Expr | None]:
    lowest, upper = 0, None
    for demand in demands:
        value = demand.value - (1 if demand.kind == "positive" else 0)
        if (VALUE - value) in range(20):
            lowest = int(VALUE - value)
        elif not (value + VALUE).has(VALUE):
            upper = value + VALUE
        else:
            raise LanguageError("write the range of values as, say, 1 <= k <= n", statement.place)
    return lowest, upper


def _pgf_of(pmf: sp.Expr, lowest: int, upper: sp.Expr | None) -> sp.Expr:
    """Σ pmf·z**k: in closed form for the usual kinds of term, else as a sum that evaluates on numbers.

    Each term has its own sum, since one sum of a mixture would seem to have converged in the gap between two humps.
    """
    parts = []
    for term in _terms(pmf):
        first = int(1 / VALUE in sp.Mul.make_args(term))  # the logarithmic series begins at 1
        whole = _summed(term, upper) if first <= lowest else None
        head = sp.Add(*(term.subs(VALUE, k) * ARGUMENT**k for k in range(first, lowest)))
        if whole is None or (whole - head).has(sp.zoo, sp.nan):
            if upper is not None:
                return Total.over(pmf * ARGUMENT**VALUE, VALUE, lowest, upper)
            parts.append(Total.over(term * ARGUMENT**VALUE, VALUE, lowest, sp.oo))
        else:
            parts.append(whole - head)
    return sp.Add(*parts)


def _terms(expr: sp.Expr) -> list[sp.Expr]:
    """The terms, with brackets opened unless they are polynomials in k."""
    if expr.is_polynomial(VALUE) or not (expr.is_Add or expr.is_Mul):
        return [expr]
    if expr.is_Add:
        return [term for part in expr.args for term in _terms(part)]
    return [x * y for x in _terms(expr.args[0]) for y in _terms(sp.Mul(*expr.args[1:]))]


def _summed(term: sp.Expr, upper: sp.Expr | None) -> sp.Expr | None:
    x = sp.Dummy()
    constant, polynomial, ratio, series = sp.S.One, sp.S.One, sp.S.One, []
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if isinstance(factor, sp.KroneckerDelta) and (at := sum(factor.args) - VALUE) in range(1000):
            return term.subs(VALUE, at) * ARGUMENT**at
        if not factor.has(VALUE):
            constant *= factor
        elif factor.is_polynomial(VALUE):
            polynomial *= factor
        elif not base.has(VALUE) and not (slope := exponent.diff(VALUE)).has(VALUE):
            constant, ratio = constant * base ** exponent.subs(VALUE, 0), ratio * base**slope
        elif factor == 1 / VALUE:
            series.append(-sp.log(1 - x))
        elif factor == 1 / sp.factorial(VALUE):
            series.append(sp.exp(x))
        elif isinstance(factor, Choose) and factor.args[1] == VALUE and not factor.args[0].has(VALUE):
            series.append((1 + x) ** factor.args[0])
        elif isinstance(factor, Choose) and factor.args[1] == VALUE and not (factor.args[0] - VALUE).has(VALUE):
            series.append((1 - x) ** (VALUE - factor.args[0] - 1))
        else:
            return None
    if series == [-sp.log(1 - x)] and ratio == 1:  # the harmonic series has no sum
        return None
    if len(series) > 1 or (upper is not None and series != [(1 + x) ** upper]):
        return None
    result, weighted = sp.S.Zero, series[0] if series else 1 / (1 - x)
    for coefficient in Ratio.of(polynomial).coefficients(VALUE):
        result, weighted = result + coefficient.expr() * weighted, x * weighted.diff(x)
    return factored(Ratio.of(constant * result.subs(x, ratio * ARGUMENT)))
