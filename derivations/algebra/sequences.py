"""From a rational generating function to the general term of its sequence."""

import math
from collections.abc import Callable

import sympy as sp

from derivations.algebra.functions import Recurrent
from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.tidy import factored, merged, oriented, rising

Z = sp.Dummy("z")  # the variable of every generating function over lags
SHIFT = Ratio.atom(Z)


def _degree(polynomial: Ratio) -> int:
    return polynomial.degree(Z) if polynomial else -1


def _divide(dividend: Ratio, divisor: Ratio) -> tuple[Ratio, Ratio]:
    """Division of polynomials in Z whose coefficients are rational functions."""
    quotient, lead = ZERO, divisor.coefficients(Z)[-1]
    while _degree(dividend) >= _degree(divisor):
        term = dividend.coefficients(Z)[-1] / lead * SHIFT ** (_degree(dividend) - _degree(divisor))
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient, dividend


def _inverse(value: Ratio, modulus: Ratio) -> Ratio:
    previous, current, before, now = modulus, _divide(value, modulus)[1], ZERO, ONE
    while _degree(current) > 0:
        quotient, remainder = _divide(previous, current)
        previous, current, before, now = current, remainder, now, before - quotient * now
    return now / current


def first_terms(generating: Ratio, count: int) -> list[Ratio]:
    above, below = generating.numerator.coefficients(Z), generating.denominator.coefficients(Z)
    terms: list[Ratio] = []
    for k in range(count):
        earlier = total(c * term for c, term in zip(below[1:], reversed(terms)) if c)
        terms.append(((above[k] if k < len(above) else ZERO) - earlier) / below[0])
    return terms


def general_term(
    generating: Ratio, index: sp.Expr, lowest: int = 0, show: Callable[[Ratio], sp.Expr] = factored
) -> tuple[sp.Expr, int]:
    """The coefficient of Z**index, and the index, `lowest` or later, from which that formula holds.

    Rational roots give powers, and any other factor of the denominator gives a `Recurrent`.
    `show` writes the constants.
    """
    start = max(lowest, _degree(generating.numerator) - _degree(generating.denominator) + 1)
    head = total(term * SHIFT**k for k, term in enumerate(first_terms(generating, start)))
    tail = (generating - head) / SHIFT**start
    parts = []
    for factor, power in tail.denominator.factors()[1]:
        if Z in factor.atoms:
            factor = factor / factor.coefficients(Z)[0]
            modulus = factor**power
            others = _inverse(tail.denominator / modulus, modulus)
            part = _divide(_divide(tail.numerator, modulus)[1] * others, modulus)[1]
            if _degree(factor) == 1:
                parts.append(_powers(part, -factor.coefficients(Z)[1], power, index, start, show))
            else:
                parts.append(_recurrent(part, modulus, index, start, show))
    return sp.Add(*parts), start


def _powers(
    part: Ratio, root: Ratio, multiplicity: int, index: sp.Expr, start: int, show: Callable[[Ratio], sp.Expr]
) -> sp.Expr:
    """The terms of part/(1 - root·Z)**multiplicity, which begin at `start`."""
    counter = sp.Dummy()
    position = Ratio.atom(counter) - start
    polynomial = total(
        c / root**j * rising(position - j + 1, multiplicity - 1) for j, c in enumerate(part.coefficients(Z))
    ) / rising(ONE, multiplicity - 1)
    while start > 0 and (polynomial / root).denominator == polynomial.denominator:
        polynomial, start = polynomial / root, start - 1
    constant = sp.Add(*(show(c) * index**k for k, c in enumerate(polynomial.coefficients(counter))))
    number, factors = root.factors()
    signed = [(*oriented(factor), power) for factor, power in factors]
    number *= math.prod(sign ** abs(power) for sign, _, power in signed)
    powers = (factor.expr() ** (power * (index - start)) for _, factor, power in signed)
    return merged(constant, number ** (index - start), *powers)


def _recurrent(part: Ratio, modulus: Ratio, index: sp.Expr, start: int, show: Callable[[Ratio], sp.Expr]) -> sp.Expr:
    """The terms of part/modulus, which begin at `start`, with the fewest shifts of the modulus's own sequence."""
    weights = [factored(-c) for c in modulus.coefficients(Z)[1:]]
    options = [(part, start)]
    for earlier in range(start - 1, max(start - len(weights), 0) - 1, -1):
        part = _divide(part * SHIFT, modulus)[1]
        if not part.denominator.atoms <= options[0][0].denominator.atoms:
            break
        options.append((part, earlier))
    part, start = min(options, key=lambda option: option[0].size)
    terms = enumerate(part.coefficients(Z))
    return sp.Add(*(show(c) * Recurrent(index - start - j, *weights) for j, c in terms if c))
