"""Generating functions as products of powers: their tidy form, and the laws that they name."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy as sp

from derivations.algebra.functions import Pgf, Product
from derivations.algebra.ratio import ONE, ZERO, Ratio
from derivations.algebra.tidy import SHORT, factored, looks_negative, merged
from derivations.printing import text


@dataclass
class Powers:
    """`rest · exp(exponent) · Π base**power`, where each base is 1 at the centre."""

    rest: sp.Expr = sp.S.One
    exponent: Ratio = ZERO
    bases: dict[Ratio, Ratio] = field(default_factory=dict)


def as_powers(term: sp.Expr, arguments: Sequence[sp.Symbol], centre: int) -> Powers:
    """Split a product into irreducible factors in the arguments, which is valid as a power series at the centre."""
    found = Powers()
    at_centre = dict.fromkeys(arguments, centre)
    for part in sp.Mul.make_args(term):
        base, power = part.as_base_exp()
        value = Ratio.of(base)
        if base is sp.E:
            found.exponent += Ratio.of(power)
        elif isinstance(base, sp.exp):
            found.exponent += Ratio.of(base.args[0] * power)
        elif not base.has(*arguments) or any(not a.is_Symbol and a.has(*arguments) for a in value.atoms):
            found.rest *= part
        else:
            for factor, multiplicity in value.factors()[1]:
                if factor.atoms.intersection(arguments):
                    factor = factor / (factor.subs(at_centre) or ONE)
                    found.bases[factor] = found.bases.get(factor, ZERO) + Ratio.of(power) * multiplicity
                    value = value / factor**multiplicity
            is_reciprocal = value.numerator.number is not None and not value.is_polynomial
            found.rest = merged(
                found.rest, factored(1 / value) ** -power if is_reciprocal else factored(value) ** power
            )
    found.bases = {base: power for base, power in found.bases.items() if power}
    return found


def _centred(value: Ratio, arguments: Sequence[sp.Symbol]) -> sp.Expr:
    """A polynomial in the arguments, written in powers of z - 1."""
    if value.denominator.symbols.intersection(arguments) or any(
        not a.is_Symbol and a.has(*arguments) for a in value.atoms
    ):
        return factored(value)
    parts = value.subs({z: Ratio.atom(z) + 1 for z in arguments}).collect(arguments)
    terms = []
    for orders, c in parts.items():
        sign = -1 if sum(orders) % 2 and looks_negative(c) else 1
        terms.append(sp.Mul(factored(c * sign), *((sign * z - sign) ** k for z, k in zip(arguments, orders))))
    return sp.Add(*terms)


def tidy_pgf(pgf: sp.Expr, arguments: Sequence[sp.Symbol]) -> sp.Expr:
    pgf = pgf.replace(Pgf, lambda law, z, order: Pgf(law, _centred(Ratio.of(z), arguments), order))
    terms = []
    for term in sp.Add.make_args(pgf):
        found = as_powers(term, arguments, 1)
        factors = (_centred(base, arguments) ** factored(power) for base, power in found.bases.items())
        terms.append(
            sp.Mul(_absorbed(_rest(found.rest, arguments)), sp.exp(_centred(found.exponent, arguments)), *factors)
        )
    return sp.Add(*terms)


def _rest(rest: sp.Expr, arguments: Sequence[sp.Symbol]) -> sp.Expr:
    constant, others = rest.as_independent(*arguments, as_Add=False)
    value = Ratio.of(constant)
    return (factored(value) if value.size < SHORT else constant) * others


def _absorbed(rest: sp.Expr) -> sp.Expr:
    """Take into a product the factors that are its earlier terms, and start its index at 0."""
    factors = list(sp.Mul.make_args(rest))
    for product in [factor for factor in factors if isinstance(factor, Product)]:
        term, low, high = product.args
        while match := next((f for f in factors if _same_call(f, term(low - 1))), None):
            factors.remove(match)
            low -= 1
        (index,) = term.variables
        factors[factors.index(product)] = Product.over(term(index + low), index, 0, high - low)
    return sp.Mul(*factors)


def _same_call(first: sp.Expr, second: sp.Expr) -> bool:
    if first.func != second.func or not isinstance(first, sp.Function) or second.has(sp.zoo, sp.nan):
        return False
    return not isinstance(first, Product) and all(not Ratio.of(x - y) for x, y in zip(first.args, second.args))


@dataclass(frozen=True)
class NamedLaw:
    name: str
    arguments: tuple[sp.Expr, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(text, self.arguments))})"


def recognise(pgf: sp.Expr, arguments: Sequence[sp.Symbol]) -> NamedLaw | None:
    """The law with this generating function, if it has one of the usual names."""
    found = as_powers(pgf, arguments, 1)
    if pgf.is_Add or found.rest.has(*arguments):
        return None
    if found.exponent and not found.bases:
        parts = found.exponent.collect(arguments)
        if any(max(orders) > 1 or c.symbols.intersection(arguments) for orders, c in parts.items()):
            return None
        if len(arguments) == 1:
            return NamedLaw("Poisson", (factored(parts.get((1,), ZERO)),))
        if len(arguments) == 2:
            return NamedLaw("BivariatePoisson", tuple(factored(parts.get(k, ZERO)) for k in ((1, 1), (1, 0), (0, 1))))
    if found.exponent or len(found.bases) != 1 or len(arguments) != 1:
        return None
    ((base, power),) = found.bases.items()
    if base.degree(arguments[0]) != 1:
        return None
    slope = base.coefficients(arguments[0])[1]
    if not factored(power).could_extract_minus_sign():
        return NamedLaw("Binomial", (factored(power), factored(slope)))
    chance = factored(1 / (1 - slope))
    return NamedLaw("Geometric", (chance,)) if power == -1 else NamedLaw("NegativeBinomial", (factored(-power), chance))
