"""Rational functions over Q, in lowest terms, whose generators are arbitrary SymPy atoms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from itertools import count
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from derivations.limits import spend

Poly = Any  # flint.fmpq_mpoly

_GCD_WORK = 25  # per term, relative to one product of two terms
_serial = count()
_atoms: dict[str, sp.Expr] = {}


@cache
def _generator_name(atom: sp.Expr) -> str:
    name = f"g{next(_serial):07d}"
    _atoms[name] = atom
    return name


@lru_cache(maxsize=20_000)
def _union(first: Any, second: Any) -> Any:
    return fmpq_mpoly_ctx.get(tuple(sorted({*first.names(), *second.names()})), "lex")


@lru_cache(maxsize=20_000)
def _generators_of(context: Any) -> tuple[sp.Expr, ...]:
    return tuple(_atoms[name] for name in context.names())


_NUMBERS = fmpq_mpoly_ctx.get((), "lex")


@lru_cache(maxsize=20_000)
def _positions(old: Any, new: Any) -> dict[int, int]:
    position = {name: i for i, name in enumerate(new.names())}
    return {i: position[name] for i, name in enumerate(old.names())}


def _moved(poly: Poly, context: Any) -> Poly:
    if poly.is_constant():
        return context.constant(poly.leading_coefficient())
    return poly.project_to_context(context, _positions(poly.context(), context))


def _product(first: Poly, second: Poly) -> Poly:
    spend(len(first) * len(second))
    return first * second


def _gcd(first: Poly, second: Poly) -> Poly:
    spend((_GCD_WORK + 4 * first.context().nvars()) * (len(first) + len(second)))
    return first.gcd(second)


def rational(number: fmpq) -> sp.Rational:
    return sp.Rational(int(number.p), int(number.q))


def _line(exponent: sp.Expr) -> tuple[sp.Symbol, int, int] | None:
    offset, rest = exponent.as_coeff_Add()
    slope, symbol = rest.as_coeff_Mul()
    is_line = symbol.is_Symbol and slope.is_Integer and offset.is_Integer and abs(slope) + abs(offset) < 1000
    return (symbol, int(slope), int(offset)) if is_line and exponent != symbol else None


class Ratio:
    """A quotient of two coprime polynomials; the denominator is monic."""

    __slots__ = ("_present", "den", "num")

    def __init__(self, num: Poly, den: Poly | None = None) -> None:
        self.num = num
        self.den = num.context().constant(1) if den is None else den
        self._present: frozenset[sp.Expr] | None = None

    @staticmethod
    def atom(atom: sp.Expr) -> Ratio:
        return Ratio(fmpq_mpoly_ctx.get((_generator_name(atom),), "lex").gen(0))

    @staticmethod
    def of(value: Any, leaf: Callable[[sp.Expr], Ratio] | None = None) -> Ratio:
        """Convert a number or a SymPy expression; `leaf` converts whatever is not arithmetic."""
        if isinstance(value, Ratio):
            return value
        if not isinstance(value, sp.Basic):
            return Ratio(_NUMBERS.constant(value))
        seen: dict[sp.Expr, Ratio] = {}

        def convert(node: sp.Expr) -> Ratio:
            if node.is_Rational:
                return Ratio(_NUMBERS.constant(fmpq(node.p, node.q)))
            if node not in seen:
                if node.is_Add:
                    seen[node] = total(map(convert, node.args))
                elif node.is_Mul:
                    seen[node] = math.prod(map(convert, node.args[1:]), start=convert(node.args[0]))
                elif node.is_Pow and node.exp.is_Integer:
                    seen[node] = convert(node.base) ** int(node.exp)
                elif node.is_Pow and (line := _line(node.exp)) and not node.base.is_zero:
                    symbol, slope, offset = line  # so that a**(2*h - 1) and a**h share an atom
                    seen[node] = convert(node.base**symbol) ** slope * convert(node.base) ** offset
                else:
                    seen[node] = (leaf or Ratio.atom)(node)
            return seen[node]

        return convert(value)

    def beside(self, other: Ratio) -> Ratio:
        """The same value with room for the atoms of `other`, which makes arithmetic between them cheaper."""
        own, theirs = self.num.context(), other.num.context()
        if own is theirs or (context := _union(own, theirs)) is own:
            return self
        spend(len(self.num) + len(self.den) + 10 * context.nvars())
        return Ratio(_moved(self.num, context), _moved(self.den, context))

    def _aligned(self, other: Any) -> tuple[Ratio, Ratio]:
        if isinstance(other, int | fmpq):
            return self, Ratio(self.num.context().constant(other))
        other = Ratio.of(other)
        return self.beside(other), other.beside(self)

    def __add__(self, other: Any) -> Ratio:
        x, y = self._aligned(other)
        if x.den.is_one() and y.den.is_one():
            spend(len(x.num) + len(y.num))
            return Ratio(x.num + y.num, x.den)
        shared = _gcd(x.den, y.den)
        x_rest, y_rest = x.den / shared, y.den / shared
        num = _product(x.num, y_rest) + _product(y.num, x_rest)
        if num.is_zero():
            return Ratio(num)
        common = shared if shared.is_one() else _gcd(num, shared)
        return Ratio(num / common, _product(x_rest, y.den / common))

    def __mul__(self, other: Any) -> Ratio:
        x, y = self._aligned(other)
        if (x.den.is_one() and y.den.is_one()) or not (x and y):
            return Ratio(_product(x.num, y.num))
        first, second = _gcd(x.num, y.den), _gcd(y.num, x.den)
        return Ratio(_product(x.num / first, y.num / second), _product(x.den / second, y.den / first))

    def __pow__(self, power: int) -> Ratio:
        if power < 0:
            if not self:
                raise ZeroDivisionError("division by a quantity that is identically zero")
            lead = self.num.leading_coefficient()
            return Ratio(self.den / lead, self.num / lead) ** -power
        if power == 1:
            return self
        for part in (self.num, self.den):
            by_degree = math.prod(power * int(degree) + 1 for degree in part.degrees() if degree > 0)
            terms = min(by_degree, math.comb(power + max(len(part), 1) - 1, power))
            spend(terms * len(part) * (1 + power // 8))
        return Ratio(self.num**power, self.den**power)

    def __neg__(self) -> Ratio:
        return Ratio(-self.num, self.den)

    def __sub__(self, other: Any) -> Ratio:
        return self + -other

    def __rsub__(self, other: Any) -> Ratio:
        return -self + other

    def __truediv__(self, other: Any) -> Ratio:
        return self * Ratio.of(other) ** -1

    def __rtruediv__(self, other: Any) -> Ratio:
        return self**-1 * other

    __radd__ = __add__
    __rmul__ = __mul__

    def __bool__(self) -> bool:
        return not self.num.is_zero()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ratio | int):
            return NotImplemented
        x, y = self._aligned(other)
        return bool(x.num == y.num and x.den == y.den)

    def __hash__(self) -> int:
        return hash((len(self.num), len(self.den), self.num.total_degree(), self.den.total_degree(), self.atoms))

    def __repr__(self) -> str:
        return str(self.expr())

    @property
    def size(self) -> int:
        return len(self.num) + len(self.den)

    @property
    def numerator(self) -> Ratio:
        return Ratio(self.num)

    @property
    def denominator(self) -> Ratio:
        return Ratio(self.den)

    @property
    def is_polynomial(self) -> bool:
        return bool(self.den.is_one())

    @property
    def number(self) -> sp.Rational | None:
        """The value, if it is a plain number."""
        if not (self.num.is_constant() and self.den.is_one()):
            return None
        return rational(self.num.leading_coefficient()) if self else sp.S.Zero

    @property
    def atoms(self) -> frozenset[sp.Expr]:
        if self._present is None:
            degrees = zip(self._generators(), self.num.degrees(), self.den.degrees())
            self._present = frozenset(atom for atom, above, below in degrees if above > 0 or below > 0)
        return self._present

    @property
    def symbols(self) -> frozenset[sp.Symbol]:
        """The free symbols, those inside atoms included."""
        return frozenset(symbol for atom in self.atoms for symbol in atom.free_symbols)

    def _generators(self) -> tuple[sp.Expr, ...]:
        return _generators_of(self.num.context())

    def degree(self, atom: sp.Expr) -> int:
        """The degree of the numerator in `atom`."""
        return max(0, int(dict(zip(self._generators(), self.num.degrees())).get(atom, 0)))

    def terms(self) -> list[tuple[dict[sp.Expr, int], sp.Rational]]:
        """The numerator's terms, as powers of atoms and a coefficient."""
        generators = self._generators()
        spend((60 + 8 * len(generators)) * len(self.num))
        return [
            ({atom: int(power) for atom, power in zip(generators, powers) if power}, rational(coefficient))
            for powers, coefficient in self.num.terms()
        ]

    def collect(self, atoms: Iterable[sp.Expr]) -> dict[tuple[int, ...], Ratio]:
        """Coefficients by the powers of `atoms` in the numerator."""
        index = {atom: i for i, atom in enumerate(self._generators())}
        places = [index.get(atom) for atom in atoms]
        groups: dict[tuple[int, ...], dict[tuple[int, ...], fmpq]] = {}
        spend((40 + 6 * len(index)) * len(self.num))
        for powers, coefficient in self.num.terms():
            rest = list(powers)
            for place in places:
                if place is not None:
                    rest[place] = 0
            key = tuple(0 if place is None else int(powers[place]) for place in places)
            groups.setdefault(key, {})[tuple(rest)] = coefficient
        context, below = self.num.context(), self.denominator**-1
        return {key: Ratio(context.from_dict(terms)) * below for key, terms in groups.items()}

    def coefficients(self, atom: sp.Expr) -> list[Ratio]:
        """Coefficients of 1, atom, atom², … in the numerator."""
        groups = self.collect([atom])
        return [groups.get((power,), ZERO) for power in range(self.degree(atom) + 1)]

    def subs(self, values: Mapping[sp.Expr, Any]) -> Ratio:
        """Replace atoms, all at once."""
        present = self.atoms
        used = {atom: Ratio.of(value) for atom, value in values.items() if atom in present}
        if not used:
            return self

        def polynomial(part: Ratio) -> Ratio:
            return total(
                math.prod((value**power for value, power in zip(used.values(), powers) if power), start=coefficient)
                for powers, coefficient in part.collect(used).items()
            )

        return polynomial(self.numerator) / polynomial(self.denominator)

    def at(self, point: Mapping[sp.Expr, fmpq]) -> fmpq:
        """The exact value at a point that gives every atom present."""
        present = self.atoms
        values = [point[atom] if atom in present else fmpq(0) for atom in self._generators()]
        spend(2 * self.size)
        return self.num(*values) / self.den(*values) if values else self.num.leading_coefficient()

    def diff(self, atom: sp.Expr) -> Ratio:
        if atom not in self.atoms:
            return ZERO
        name = _generator_name(atom)
        return (Ratio(self.num.derivative(name)) - self * Ratio(self.den.derivative(name))) / self.denominator

    def divided(self, other: Ratio) -> tuple[Ratio, Ratio]:
        """Quotient and remainder of the numerators."""
        x, y = self._aligned(other)
        spend(len(x.num) * len(y.num))
        quotient, remainder = divmod(x.num, y.num)
        return Ratio(quotient), Ratio(remainder)

    def resultant(self, other: Ratio, atom: sp.Expr) -> Ratio:
        x, y = self._aligned(other)
        spend((len(x.num) * len(y.num)) * (x.degree(atom) * y.degree(atom)) ** 3)
        return Ratio(x.num.resultant(y.num, _generator_name(atom)))

    def factors(self) -> tuple[sp.Rational, list[tuple[Ratio, int]]]:
        """A number and irreducible polynomials with their powers, negative in the denominator."""
        if (number := self.number) is not None:
            return number, []
        spend((20 * _GCD_WORK + 150 * len(self.atoms)) * self.size)
        (above, upper), (below, lower) = self.num.factor(), self.den.factor()
        found = [(Ratio(f), int(power)) for f, power in upper] + [(Ratio(f), -int(power)) for f, power in lower]
        return rational(above / below), found

    def expr(self) -> sp.Expr:
        """The expanded numerator over the expanded denominator."""

        def polynomial(part: Ratio) -> sp.Expr:
            spend((1000 + 400 * min(int(part.num.total_degree()), part.num.context().nvars())) * len(part.num))
            return sp.Add(*(sp.Mul(c, *(atom**k for atom, k in powers.items())) for powers, c in part.terms()))

        return polynomial(self) if self.is_polynomial else polynomial(self) / polynomial(self.denominator)


ZERO, ONE = Ratio.of(0), Ratio.of(1)


def total(terms: Iterable[Ratio]) -> Ratio:
    """A sum taken pairwise, so that long sums stay cheap."""
    level = list(terms) or [ZERO]
    while len(level) > 1:
        level = [x + y for x, y in zip(level[::2], level[1::2])] + level[len(level) // 2 * 2 :]
    return level[0]
