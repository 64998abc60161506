"""Conditions on parameters, and certificates that a rational function keeps its sign under them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import sympy as sp
from flint import fmpq

from derivations.algebra.ratio import ONE, ZERO, Ratio, total
from derivations.algebra.tidy import factored
from derivations.limits import WorkLimitError, allowance

_SEARCH_WORK = 2_000_000


@dataclass(frozen=True)
class Condition:
    """`value > 0` if strict, else `value >= 0`."""

    value: Ratio
    strict: bool = False
    is_necessary: bool = True  # else the quantity may exist beyond it too, so no proof may assume it

    @cached_property
    def expr(self) -> sp.Expr:
        return factored(self.value, collect=False)

    @cached_property
    def relation(self) -> sp.Rel:
        """The condition as it is usually printed, such as a + b*mu < 1."""
        less, greater = (sp.Lt, sp.Gt) if self.strict else (sp.Le, sp.Ge)
        if self.value.is_polynomial:
            terms = sp.Add.make_args(self.value.expr())
            below = -sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
            above = self.value.expr() + below
            if above.is_Number:
                return less(below, above, evaluate=False)
            if below.is_Number or len(terms) == 2:
                return greater(above, below, evaluate=False)
        if (1 - self.value).size < self.value.size:
            return less(factored(1 - self.value), 1, evaluate=False)
        return greater(self.expr, 0, evaluate=False)


class Facts:
    """What is known about signs on a region: polynomials that are never negative there.

    A sign is established wherever the denominators involved are not 0, and extends to the rest by continuity.
    """

    def __init__(self, conditions: Iterable[Ratio], samples: Sequence[Mapping[sp.Expr, fmpq]] = ()) -> None:
        """`samples` are points of the region; they only cut the search short."""
        self.known: dict[Ratio, None] = {}
        self.samples = samples
        self._decided: dict[Ratio, bool] = {}
        self._bounds: dict[tuple[sp.Expr, frozenset[sp.Expr]], list[tuple[Ratio | None, Ratio | None]]] = {}
        self.unresolved = self._absorb(list(dict.fromkeys(conditions)))
        if self.unresolved:  # s*a >= 0 and s*(1 - a) >= 0 give s >= 0 only together
            sums = [x + y for x, y in combinations(self.unresolved, 2)]
            useful = [value for value in sums if any(value.size <= other.size for other in self.unresolved)]
            leftover = self._absorb(self.unresolved + useful)
            self.unresolved = [value for value in self.unresolved if value in leftover]

    def _absorb(self, values: list[Ratio]) -> list[Ratio]:
        """Learn the sign of each factor that is the only unknown one in its condition."""
        while True:
            waiting = []
            for value in values:
                sign, unknown = self._split(value)
                if len(unknown) == 1:
                    self.known[unknown[0] * sign] = None
                elif len(unknown) == 2 and (both := self._common_sign(unknown[0] * sign, unknown[1])):
                    self.known.update(dict.fromkeys([unknown[0] * sign * both, unknown[1] * both]))
                elif unknown:
                    waiting.append(value)
            if len(waiting) == len(values):
                return waiting
            values = waiting

    def _common_sign(self, first: Ratio, second: Ratio) -> int:
        """Two factors of one sign have the sign of their sum, as do p and 1 - p."""
        return next((sign for sign in (1, -1) if (first + second) and self._plain((first + second) * sign)), 0)

    def _split(self, value: Ratio) -> tuple[int, list[Ratio]]:
        """The sign of the factors whose sign is plain, and the other factors of odd power."""
        constant, factors = value.factors()
        sign, unknown = (-1 if constant < 0 else 1), []
        for factor, power in factors:
            if power % 2:
                if self._plain(-factor):
                    sign = -sign
                elif not self._plain(factor):
                    unknown.append(factor)
        return sign, unknown

    def _plain(self, polynomial: Ratio) -> bool:
        if any(c < 0 for c in polynomial.num.coeffs()):
            return polynomial in self.known
        signed = [atom for atom in polynomial.atoms if Ratio.atom(atom) not in self.known]
        even = not signed or all(power % 2 == 0 for powers in polynomial.collect(signed) for power in powers)
        return even or polynomial in self.known

    def nonnegative(self, value: Ratio, work: int = _SEARCH_WORK) -> bool:
        """True only with a certificate; False says nothing."""
        if value.is_polynomial and self._plain(value):
            return True
        if value not in self._decided:
            try:
                with allowance(work):
                    self._decided[value] = self._certify(value, frozenset())
            except WorkLimitError:
                return False
        return self._decided[value]

    def sign(self, value: Ratio) -> int:
        """1 or -1 with a certificate, else 0."""
        return 1 if self.nonnegative(value) else -1 if self.nonnegative(-value) else 0

    def _seen_negative(self, value: Ratio) -> bool:
        atoms = value.atoms
        usable = (point for point in self.samples if atoms <= point.keys())
        return any(value.numerator.at(point) * value.denominator.at(point) < 0 for point in usable)

    def _certify(self, value: Ratio, removed: frozenset[sp.Expr]) -> bool:
        if not value or (value.is_polynomial and self._plain(value)):
            return True
        if self._seen_negative(value):
            return False
        sign, unknown = self._split(value)
        for factor in unknown[:-1]:
            found = next((s for s in (1, -1) if self._by_bounds(factor * s, removed)), 0)
            if not found:
                return False
            sign *= found
        return self._by_bounds(unknown[-1] * sign, removed) if unknown else sign > 0

    def _by_bounds(self, polynomial: Ratio, removed: frozenset[sp.Expr]) -> bool:
        """Map one atom's range onto [0, ∞) and certify every coefficient in the others."""
        if self._seen_negative(polynomial):
            return False
        for atom in sorted(polynomial.atoms, key=lambda a: (polynomial.degree(a), str(a))):
            inner = removed | {atom}
            if (atom, removed) not in self._bounds:
                self._bounds[atom, removed] = list(self._ranges(atom, removed))
            for low, high in self._bounds[atom, removed]:
                if all(self._certify(c, inner) for c in _on_half_line(polynomial, atom, low, high)):
                    return True
        return False

    def _without(self, fact: Ratio, removed: frozenset[sp.Expr]) -> Ratio:
        """A weaker fact free of the removed atoms, as 1 - a from 1 - a - b; 0 if there is none."""
        weaker = fact.subs(dict.fromkeys(removed, 0))
        return weaker if self._plain(weaker - fact) else ZERO

    def _ranges(self, atom: sp.Expr, removed: frozenset[sp.Expr]) -> Iterator[tuple[Ratio | None, Ratio | None]]:
        lows: list[Ratio | None] = []
        highs: list[Ratio | None] = []
        for fact in sorted(self.known, key=lambda f: f.size):
            if atom in fact.atoms and fact.degree(atom) == 1 and (fact := self._without(fact, removed)):
                constant, slope = (*fact.coefficients(atom), ZERO)[:2]
                sign, unknown = self._split(slope)
                if slope and not unknown:
                    (lows if sign > 0 else highs).append(-constant / slope)
        for low in lows or [None]:
            for high in highs or [None]:
                if low is not None or high is not None:
                    yield low, high


def _on_half_line(polynomial: Ratio, atom: sp.Expr, low: Ratio | None, high: Ratio | None) -> list[Ratio]:
    """Coefficients in s, up to positive factors, after `atom` is replaced by a map of s ≥ 0 onto its range."""
    if low is not None and not low and high is None:
        return polynomial.coefficients(atom)
    s = Ratio.atom(atom)
    if low is not None and high is not None:
        above, below = low + high * s, 1 + s
    else:
        above, below = (low + s if low is not None else -s + high), ONE
    coefficients = polynomial.coefficients(atom)
    degree = len(coefficients) - 1
    return total(c * above**k * below ** (degree - k) for k, c in enumerate(coefficients) if c).coefficients(atom)


def is_nonzero(factor: Ratio, conditions: Sequence[Condition], facts: Facts) -> bool:
    """True only with a certificate."""
    strict = [condition.value for condition in conditions if condition.strict]
    if any(f in (factor, -factor) for value in strict for f, _ in value.factors()[1]):
        return True
    floors = (Ratio.of(sp.Rational(1, 10**9)), *strict)
    return any(facts.nonnegative(sign * factor - floor) for sign in (1, -1) for floor in floors)


def _blind_spots(conditions: Sequence[Condition]) -> dict[Condition, set[Ratio]]:
    """What `Facts` would divide each by: it takes b >= c/a from a*b >= c, which says nothing of b where a is 0."""
    curved = [c for c in conditions if not c.strict and c.value.num.total_degree() + c.value.den.total_degree() > 1]
    if not curved:
        return {}
    plain = [c for c in conditions if c not in curved]
    facts = Facts(condition.value for condition in plain)
    found = {}
    for condition in curved:
        factors = condition.value.factors()[1]
        unsigned = [f for f, power in factors if not (facts.sign(f) and (power < 0 or is_nonzero(f, plain, facts)))]
        divisors = {f for f, power in factors if power > 0} if len(unsigned) > 1 else set()
        for factor in unsigned:
            slopes = (parts[1] for atom in factor.atoms if len(parts := factor.coefficients(atom)) == 2)
            divisors |= {f for slope in slopes for f, _ in slope.factors()[1]}
        found[condition] = {f for f in divisors if not is_nonzero(f, plain, facts)}
    return found


def hypotheses(conditions: Iterable[Condition]) -> list[Condition]:
    """Those that hold wherever the quantities exist, and that `Facts` reads rightly at every point."""
    necessary = [condition for condition in conditions if condition.is_necessary]
    spots = _blind_spots(necessary)
    return [condition for condition in necessary if not spots.get(condition)]


def nonnegative_by_cases(value: Ratio, conditions: Sequence[Condition], work: int) -> bool:
    """Under any conditions: once away from their blind spots, and once on each."""
    if any((c.value.number or 0) < 0 or (c.strict and not c.value) for c in conditions):
        return True
    conditions = [condition for condition in conditions if condition.value]
    if not Facts(condition.value for condition in conditions).nonnegative(value, work):
        return False
    spots = _blind_spots(conditions)
    safe = [condition for condition in conditions if not spots.get(condition)]
    facts = Facts(condition.value for condition in safe)
    for factor in set().union(*spots.values()):
        lines = ((atom, factor.coefficients(atom)) for atom in sorted(factor.atoms, key=str))
        root = next(({atom: -c[0] / c[1]} for atom, c in lines if len(c) == 2 and is_nonzero(c[1], safe, facts)), None)
        if root is None:
            return False
        if not all(condition.value.denominator.subs(root) for condition in conditions):
            continue  # this is outside the region
        there = [Condition(condition.value.subs(root), condition.strict) for condition in conditions]
        # A pole of the normal form may be removable, so nothing is known there.
        rest = value.subs(root) if value.denominator.subs(root) else -ONE
        if not nonnegative_by_cases(rest, there, work):
            return False
    return True


def essential(conditions: Iterable[Condition], background: Sequence[Condition] = ()) -> list[Condition]:
    """The conditions without those that the others and the background certainly imply."""
    kept = list(dict.fromkeys(conditions))
    for condition in sorted(kept, key=lambda c: (-c.value.size, -c.value.num.total_degree())):
        others = [other for other in (*kept, *background) if other is not condition]
        facts = Facts(other.value for other in others)
        # A strict condition must dominate a multiple of a strict one, or its boundary would be let in.
        floors = [ONE, *(other.value for other in others if other.strict)] if condition.strict else [ZERO]
        factors = [factor for factor, _ in condition.value.factors()[1]]
        if condition.strict and all(f in floors or -f in floors for f in factors):
            floors = [ZERO]
        if any(facts.nonnegative(condition.value - floor, 400_000) for floor in floors):
            kept.remove(condition)
    return kept
