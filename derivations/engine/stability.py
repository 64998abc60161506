"""When a block of moment equations has spectral radius below 1."""

import math
from collections.abc import Hashable, Mapping

from derivations.algebra.elimination import eliminate
from derivations.algebra.ratio import ONE, Ratio
from derivations.algebra.sequences import SHIFT, Z
from derivations.algebra.signs import Condition, Facts


def existence_conditions(
    timed: Mapping[Hashable, list[tuple[Hashable, int, Ratio]]], divisors: list[Ratio], facts: Facts, is_finite: bool
) -> list[Condition]:
    """`timed` lists each equation's terms as (unknown, steps back, coefficient); `divisors` are the block's pivots."""
    if is_finite:  # part of a stochastic matrix, which only an eigenvalue of 1 can spoil
        return [Condition(math.prod(divisors, start=ONE), strict=True)]
    if all(facts.nonnegative(c, 20_000) for terms in timed.values() for _, _, c in terms):
        return [Condition(divisor, strict=True) for divisor in divisors]  # I - A is then an M-matrix
    matrix: dict[Hashable, dict[Hashable, Ratio]] = {unknown: {} for unknown in timed}
    for unknown, terms in timed.items():
        for other, back, coefficient in terms:
            matrix[unknown][other] = coefficient * SHIFT**back + matrix[unknown].get(other, 0)
    determinant = math.prod((pivot.divisor for pivot in eliminate(matrix)), start=ONE)
    factors = [factor for factor, _ in determinant.numerator.factors()[1] if Z in factor.atoms]
    return [condition for factor in factors for condition in roots_outside_circle(factor, facts)]


def roots_outside_circle(polynomial: Ratio, facts: Facts) -> list[Condition]:
    """Conditions for a polynomial in Z to have no root with |Z| <= 1, by the Schur–Cohn recursion."""
    coefficients = polynomial.coefficients(Z)
    weights = [-c / coefficients[0] for c in coefficients[1:]]
    if all(facts.nonnegative(weight, 100_000) for weight in weights):
        return [Condition(ONE - sum(weights), strict=True)]
    conditions = []
    while weights:
        *weights, last = weights
        conditions += [Condition(1 - last, strict=True), Condition(1 + last, strict=True)] if last else []
        weights = [(a + last * b) / (1 - last**2) for a, b in zip(weights, reversed(weights))]
    return conditions
