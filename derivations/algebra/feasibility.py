"""Certificates that conditions cannot all hold, by Fourier–Motzkin elimination."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from derivations.algebra.signs import Condition

_MOST_ROWS = 500  # bounds that would multiply past it are dropped, which can only hide a contradiction


class _Row(NamedTuple):
    """constant + Σ weight·unknown is > 0 if strict, else >= 0."""

    constant: sp.Rational
    weights: dict[int, sp.Rational]
    strict: bool
    sources: frozenset[int]  # the positions of the conditions that it follows from


def contradiction(conditions: Sequence[Condition]) -> list[Condition]:
    """Some of the conditions that certainly cannot all hold. An empty list says nothing.

    Each monomial over its denominator counts as an unknown of its own, so only linear reasoning is used.
    """
    rows = _rows(conditions)
    while True:
        for row in rows:
            if not row.weights and (row.constant <= 0 if row.strict else row.constant < 0):
                return [conditions[position] for position in sorted(row.sources)]
        rows = [row for row in rows if row.weights]
        if not rows:
            return []
        unknown = min(min(rows, key=lambda row: len(row.weights)).weights)
        bounds = [row for row in rows if unknown in row.weights]
        lows = [row for row in bounds if row.weights[unknown] > 0]
        highs = [row for row in bounds if row.weights[unknown] < 0]
        rows = [row for row in rows if unknown not in row.weights]
        if len(lows) * len(highs) <= max(len(bounds), _MOST_ROWS - len(rows)):
            rows += [_without(unknown, low, high) for low in lows for high in highs]


def _rows(conditions: Sequence[Condition]) -> list[_Row]:
    unknowns: dict[object, int] = {}
    rows = []
    for position, condition in enumerate(conditions):
        value, constant, weights = condition.value, sp.S.Zero, {}
        for powers, coefficient in value.terms():
            if powers or not value.is_polynomial:
                weights[unknowns.setdefault((frozenset(powers.items()), value.denominator), len(unknowns))] = (
                    coefficient
                )
            else:
                constant = coefficient
        is_never_zero = bool(value.numerator.number)  # as 1/a is
        rows.append(_Row(constant, weights, condition.strict or is_never_zero, frozenset([position])))
    return rows


def _without(unknown: int, low: _Row, high: _Row) -> _Row:
    scale = -low.weights[unknown] / high.weights[unknown]
    weights = dict(low.weights)
    for other, weight in high.weights.items():
        weights[other] = weights.get(other, 0) + scale * weight
    left = {other: weight for other, weight in weights.items() if weight}
    return _Row(low.constant + scale * high.constant, left, low.strict or high.strict, low.sources | high.sources)
