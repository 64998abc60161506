"""Rational functions written as a paper would print them."""

import math
from functools import lru_cache

import sympy as sp

from derivations.algebra.functions import Recurrent
from derivations.algebra.ratio import ONE, Ratio

SHORT = 40  # terms, above which a formula is left as steps
_COLLECTED = 3  # terms, above which a factor is tried in collected form


def oriented(polynomial: Ratio) -> tuple[int, Ratio]:
    """A sign and the polynomial with a positive lowest term, as in 1 - alpha."""
    terms = polynomial.terms()
    lowest = min(sum(powers.values()) for powers, _ in terms)
    candidates = [(sorted(map(str, powers)), c) for powers, c in terms if sum(powers.values()) == lowest]
    balance = sum(1 if c > 0 else -1 for _, c in candidates)
    sign = 1 if (balance or min(candidates)[1]) > 0 else -1
    return sign, polynomial * sign


def factored(value: Ratio, collect: bool = True) -> sp.Expr:
    """A product of irreducible factors, with 1 - a**2 kept whole."""
    value = _rebased(value)
    constant, found = value.factors()
    # r**h/r is r**(h - 1), which has a value at r = 0.
    poles = [factor for factor, power in found if power < 0]
    lagged = [a for a in value.numerator.atoms if a.is_Pow and any(Ratio.of(a.base) in (f, -f) for f in poles)]
    if lagged and not value.denominator.atoms.intersection(lagged):
        terms = value.collect(lagged).items()
        return sp.Add(*(merged(factored(c, collect), *(a**k for a, k in zip(lagged, ks))) for ks, c in terms))
    factors: dict[Ratio, int] = {}
    for factor, power in found:
        sign, factor = oriented(factor)
        constant *= sp.Integer(sign) ** power
        factors[factor] = power
    _join_binomials(factors)
    if constant < 0:
        flippable = [f for f, power in factors.items() if power == 1 and len(f.num) > 1]
        if flippable:
            chosen = max(flippable, key=lambda f: (len(f.num), str(f)))
            factors[-chosen] = factors.pop(chosen)
            constant = -constant
    parts = [(_collected(factor) if collect else factor.expr()) ** power for factor, power in factors.items()]
    return merged(constant, *parts)


def looks_negative(value: Ratio) -> bool:
    constant, found = value.factors()
    return bool(constant * math.prod(oriented(factor)[0] ** abs(power) for factor, power in found) < 0)


def merged(*factors: sp.Expr) -> sp.Expr:
    """The product, with the powers of one base, or of its negative, joined."""
    exponents: dict[sp.Expr, sp.Expr] = {}
    parts = [part for factor in factors for part in sp.Mul.make_args(factor)]
    sign = 1
    for part in sorted(parts, key=lambda part: bool(part.as_base_exp()[1].is_Integer)):
        base, exponent = (part, sp.S.One) if part.is_Number else part.as_base_exp()
        if base.is_Add and exponent.is_Integer and -base in exponents:
            base, sign = -base, sign * (-1) ** abs(exponent)
        exponents[base] = exponents.get(base, 0) + exponent
    return sp.Mul(sign, *(base**exponent for base, exponent in exponents.items()))


def _rebased(value: Ratio) -> Ratio:
    """Use w(j) = a·w(j-1) + b·w(j-2) from right to left wherever that shortens the value."""
    while True:
        for atom in sorted((a for a in value.atoms if isinstance(a, Recurrent)), key=str):
            index, *weights = atom.args
            later = [Recurrent(index + k, *weights) for k in range(len(weights), 0, -1)]
            if len(weights) < 8 and index.free_symbols and later[1] in value.atoms:
                trial = value.subs({atom: (later[0] - sum(a * w for a, w in zip(weights, later[1:]))) / weights[-1]})
                if trial.denominator == value.denominator and trial.size < value.size:
                    value = trial
                    break
        else:
            return value


def _join_binomials(factors: dict[Ratio, int]) -> None:
    """Turn (1 - a)(1 + a) back into 1 - a**2, and likewise for higher powers."""
    for first in [f for f in factors if len(f.num) == 2]:
        for second in sorted(factors, key=lambda f: -len(f.num)):
            if first not in factors or first is second or factors[first] * factors[second] < 0:
                continue
            if len(first.num) == 2 and len(second.num) > 1 and len((joined := first * second).num) == 2:
                shared = min(factors[first], factors[second], key=abs)
                for used in (first, second):
                    factors[used] -= shared
                    if not factors[used]:
                        del factors[used]
                factors[joined] = factors.get(joined, 0) + shared


@lru_cache(maxsize=2000)
def _collected(polynomial: Ratio) -> sp.Expr:
    """The shortest of the expanded form and the forms collected by one atom."""
    best = polynomial.expr()
    if not _COLLECTED < len(polynomial.num) <= SHORT:
        return best
    for atom in sorted(polynomial.atoms, key=str):
        groups = polynomial.collect([atom])
        if len(groups) < len(polynomial.num):
            trial = sp.Add(*(factored(group, collect=False) * atom**power for (power,), group in groups.items()))
            best = min(best, trial, key=node_count)
    return best


def compact(value: Ratio) -> sp.Expr:
    """A cheap, reasonably short form: common powers are taken out, and nothing is factored."""
    if len(value.num) < 2:
        return value.expr() if value.is_polynomial else value.numerator.expr() / value.denominator.expr()
    content = Ratio(value.num.term_content())
    rest = value.numerator if content == ONE else value.numerator / content
    return sp.Mul(content.expr(), rest.expr(), 1 / value.denominator.expr())


def node_count(expr: sp.Basic, seen: dict[sp.Basic, int] | None = None) -> int:
    """The size of the expression written out as a tree."""
    seen = {} if seen is None else seen
    if expr not in seen:
        seen[expr] = 1 + sum(node_count(arg, seen) for arg in expr.args)
    return seen[expr]


def falling(x: Ratio, k: int) -> Ratio:
    return math.prod((x - i for i in range(k)), start=ONE)


def rising(x: Ratio, k: int) -> Ratio:
    return math.prod((x + i for i in range(k)), start=ONE)
