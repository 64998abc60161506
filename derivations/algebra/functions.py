"""Functions that formulas may hold, since SymPy's own versions hang or have other conventions."""

from typing import Any

import sympy as sp

_WRITTEN_OUT = 12  # terms or factors, at the most
_BRACKET_SUMS = 45  # between SymPy's precedences of a sum and a product
_PRIME = "'"


class Evaluable(sp.Function):
    """A function that has a number as soon as its free symbols have."""

    is_commutative = True

    @property
    def is_number(self) -> bool:
        return not self.free_symbols

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        from derivations.evaluation.balls import to_mpf, value_of  # the evaluator imports these classes

        if self.free_symbols or self.has(Pgf):
            return None
        return sp.Float(to_mpf(value_of(self, {}, bits=prec)), precision=prec)

    def _eval_is_zero(self) -> None:
        return None

    def doit(self, **_: Any) -> sp.Expr:
        return self


class _Indexed(Evaluable):
    """An operation over `term(index)` for index = low, …, high; empty if high < low."""

    nargs = 3
    combine: Any
    sign: str

    @classmethod
    def over(cls, term: sp.Expr, index: sp.Symbol, low: Any, high: Any) -> sp.Expr:
        return cls(sp.Lambda(index, term), low, high)

    @classmethod
    def eval(cls, term: sp.Lambda, low: sp.Expr, high: sp.Expr) -> sp.Expr | None:
        if (high - low).is_Integer and high - low < _WRITTEN_OUT:
            return cls.combine(*(term(low + k) for k in range(high - low + 1)))
        return cls.combine() if term.expr == cls.combine() else None

    def _sympystr(self, printer: Any) -> str:
        term, low, high = self.args
        parts = (printer._print(part) for part in (term.expr, term.variables[0], low, high))
        return f"{self.sign}({', '.join(parts)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        term, low, high = self.args
        index, start, end = (printer._print(part) for part in (term.variables[0], low, high))
        body = printer.parenthesize(term.expr, _BRACKET_SUMS)
        text = rf"\{self.sign}_{{{index}={start}}}^{{{end}}} {body}"
        return rf"\left({text}\right)^{{{exp}}}" if exp else rf"\left[{text}\right]"


class Total(_Indexed):
    """A finite or infinite sum."""

    combine = sp.Add
    sign = "sum"

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        term, low, high = self.args
        return Total.over(term.expr.diff(symbol), term.variables[0], low, high)


class Product(_Indexed):
    """A finite or infinite product."""

    combine = sp.Mul
    sign = "prod"

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        term, low, high = self.args
        return self * Total.over(term.expr.diff(symbol) / term.expr, term.variables[0], low, high)


class Recurrent(Evaluable):
    """`w(j; a1, …, ap)`: w(0) = 1, w(j) = a1·w(j-1) + … + ap·w(j-p), and 0 before 0.

    It is the corner entry of the j-th power of the companion matrix.
    """

    @classmethod
    def eval(cls, index: sp.Expr, *weights: sp.Expr) -> sp.Expr | None:
        if not index.is_Integer:
            return None
        if index <= 0:
            return sp.S.One if index == 0 else sp.S.Zero
        if index > 1 and not all(weight.is_Rational for weight in weights):
            return None
        values = [sp.S.One]
        for _ in range(index):
            values.append(sp.Add(*(a * w for a, w in zip(weights, reversed(values)))))
        return values[-1]

    @property
    def is_seasonal(self) -> bool:
        """With its last weight alone, it is a power at the multiples of a period, and is printed so."""
        return all(weight == 0 for weight in self.args[1:-1])

    def _as_season(self, printer: Any) -> list[str]:
        index, *weights = self.args
        period = len(weights)
        shift, time = index.as_coeff_Add()
        times = ", ".join(str(k * period - shift) for k in range(3))
        return [printer._print(weights[-1] ** (index / period)), f"{printer._print(time)} = {times}"]

    def _sympystr(self, printer: Any) -> str:
        if self.is_seasonal:
            return "{{{} if {}, ...; 0 otherwise}}".format(*self._as_season(printer))
        index, *weights = map(printer._print, self.args)
        return f"w({index}; {', '.join(weights)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        index, *weights = map(printer._print, self.args)
        power = f"^{{{exp}}}" if exp else ""
        if self.is_seasonal:
            value, times = self._as_season(printer)
            cases = rf"{value} & \text{{if }} {times}, \dots \\ 0 & \text{{otherwise}}"
            return rf"\left(\begin{{cases}} {cases} \end{{cases}}\right){power}"
        return rf"w_{{{index}}}{power}\left({', '.join(weights)}\right)"


class Coefficient(Evaluable):
    """`Coefficient(Lambda(z, f), n)`: the coefficient of z**n in the power series of f."""

    nargs = 2

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        series, order = self.args
        return Coefficient(sp.Lambda(series.variables, series.expr.diff(symbol)), order)

    def _sympystr(self, printer: Any) -> str:
        series, order = self.args
        return f"[{printer._print(series.variables[0] ** order)}]({printer._print(series.expr)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        series, order = self.args
        power, body = printer._print(series.variables[0] ** order), printer.parenthesize(series.expr, _BRACKET_SUMS)
        text = rf"\left([{power}]\, {body}\right)"
        return f"{text}^{{{exp}}}" if exp else text


class Pgf(sp.Function):
    """`Pgf(e, z, k)`: the k-th derivative at z of the generating function of the unspecified law of `e`."""

    nargs = 3
    is_commutative = True

    @classmethod
    def eval(cls, law: sp.Symbol, z: sp.Expr, order: sp.Integer) -> sp.Expr | None:
        return sp.S.One if z == 1 and order == 0 else None

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.args[1].free_symbols

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        law, z, order = self.args
        return Pgf(law, z, order + 1) * z.diff(symbol)

    def _sympystr(self, printer: Any) -> str:
        law, z, order = self.args
        return f"pgf_{law.name}{_PRIME * order}({printer._print(z)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        law, z, order = self.args
        name = printer._print(sp.Symbol(law.name))
        text = rf"\operatorname{{pgf}}_{{{name}}}{_PRIME * order}\left({printer._print(z)}\right)"
        return f"{text}^{{{exp}}}" if exp else text


class Mass(sp.Function):
    """`Mass(e, k)`: the probability that the unspecified law of `e` gives to k."""

    nargs = 2
    is_commutative = True

    @classmethod
    def eval(cls, law: sp.Symbol, value: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if value.is_Number and value < 0 else None

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.args[1].free_symbols

    def _sympystr(self, printer: Any) -> str:
        return f"P({self.args[0].name}[t]={printer._print(self.args[1])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = rf"P\left({printer._print(sp.Symbol(self.args[0].name))}_t = {printer._print(self.args[1])}\right)"
        return f"{text}^{{{exp}}}" if exp else text


class Choose(Evaluable):
    """The binomial coefficient as counting uses it: 0 for a negative lower index, whatever the upper one."""

    nargs = 2

    @classmethod
    def eval(cls, upper: sp.Expr, lower: sp.Expr) -> sp.Expr | None:
        if not lower.is_Integer:
            return None
        if lower < 0:
            return sp.S.Zero
        if upper.is_Rational or lower <= _WRITTEN_OUT:
            return sp.Mul(*((upper - i) / (i + 1) for i in range(lower)))
        return None

    def _sympystr(self, printer: Any) -> str:
        return f"binomial({', '.join(map(printer._print, self.args))})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        upper, lower = map(printer._print, self.args)
        return rf"{{\binom{{{upper}}}{{{lower}}}}}" + (f"^{{{exp}}}" if exp else "")


def with_distinct_indices(expr: sp.Basic, taken: frozenset[str]) -> sp.Basic:
    """Rename each bound variable whose name is in use around it, so that the printed formula is not ambiguous."""
    if not expr.has(sp.Lambda):
        return expr
    if not isinstance(expr, sp.Lambda):
        return expr.func(*(with_distinct_indices(argument, taken) for argument in expr.args))
    (old,) = expr.variables
    new = sp.Dummy(next(name for k in range(len(taken) + 1) if (name := f"{old.name}{k or ''}") not in taken))
    return sp.Lambda(new, with_distinct_indices(expr(new), taken | {new.name}))
