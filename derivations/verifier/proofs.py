"""Proofs: exact identities, and sign certificates. Nothing here looks at a sample."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from derivations.algebra.functions import Mass, Product, Recurrent, Total
from derivations.algebra.normal import Normaliser
from derivations.algebra.ratio import ONE, Ratio, total
from derivations.algebra.signs import Condition, Facts, is_nonzero, nonnegative_by_cases
from derivations.algebra.sums import obeys_recurrence
from derivations.engine.queries import free_moments
from derivations.evaluation.points import holds, sample_points
from derivations.language.laws import free_moment
from derivations.language.variables import is_variable, offset_of, process_of, shifted, variable, variables_in
from derivations.verifier.sides import Sides

_LONGEST_RECURRENCE = 40
_CERTIFICATE_WORK = 6_000_000
_INDUCTION_DEPTH = 5
_MOST_CASES = 6  # Kronecker deltas that are split into cases


class Prover:
    def __init__(self, sides: Sides) -> None:
        self.sides, self.context, self.model = sides, sides.context, sides.context.model
        self.steps = self.context.moments.steps
        self.conditions = self.context.hypotheses
        self.known = [condition.value for condition in self.conditions]
        least = self.context.least | self.context.holds_from
        indices = sorted({*self.context.lowest, *self.context.values} & least.keys(), key=str)
        self.known += [Ratio.of(index - least[index]) for index in indices]
        self.known += [Ratio.of(end) for z in sorted(self.context.bases, key=str) for end in (z, 1 - z)]
        self.normal = Normaliser(self.context, Facts(self.known), self._symbol)
        self.difference: Ratio | None = None

    def _symbol(self, symbol: sp.Symbol) -> Ratio:
        if symbol not in self.steps.definitions:
            return Ratio.atom(symbol)
        value = self.steps.exact(symbol)
        return value if all(atom.is_Symbol for atom in value.atoms) else self.normal.inner(value.expr())

    def prove(self) -> str | None:
        """How the claim is proved for all large enough lags, or None."""
        margin = self.sides.margin
        if any(c.value.number is not None and not holds(c, {}) for c in self.conditions):
            return "an assumption rules this case out"
        if self.sides.operator != "=" and (how := self._by_steps(margin)):
            return how
        self.difference = self.normal(margin)
        if self.sides.operator == "=":
            return self._identity(margin, self.difference)
        value = self._reduced(self.difference)
        return None if self.sides.operator in "<>" and not self._never_zero(value) else self._inequality(value)

    def _identity(self, margin: sp.Expr, value: Ratio) -> str | None:
        if not self._reduced(value):
            kinds = {
                "through the lags' recurrences": bool(self.context.lowest),
                "with sums and products in normal form": margin.has(Total, Product),
            }
            return ", ".join(["an exact identity", *(kind for kind, applies in kinds.items() if applies)])
        if self._by_cases(margin, _MOST_CASES):
            return "an exact identity in each case of the Kronecker deltas"
        return self._by_recurrence(value.numerator)

    def _reduced(self, value: Ratio) -> Ratio:
        """Use the model's own equations and S² = S on the variables, if that cancels them."""
        symbols, stepper, source = variables_in(*value.atoms), self.model.stepper, self.model.support.source
        if not symbols or not all((offset_of(s) - offset_of(symbols[0])).is_Integer for s in symbols):
            return value
        current = self.normal(shifted(value.expr(), -offset_of(symbols[0])))
        earliest = min(int(offset_of(s) - offset_of(symbols[0])) for s in symbols)
        while True:
            polynomial = stepper.polynomial(current.numerator)
            if polynomial is not None:
                reduced = stepper.ratio(polynomial) / current.denominator
                if not variables_in(*reduced.atoms):
                    return reduced
            defined = [
                s
                for s in variables_in(*current.atoms)
                if source[process_of(s)].law is None and offset_of(s) >= earliest
            ]
            if not defined:
                return value
            latest = max(defined, key=stepper.order)
            definition = shifted(source[process_of(latest)].arguments[0], offset_of(latest))
            current = self.normal(current.expr().xreplace({latest: definition}))

    def _by_cases(self, margin: sp.Expr, left: int) -> bool:
        for delta in sorted(margin.atoms(sp.KroneckerDelta), key=str) if left else ():
            gap = sp.expand(delta.args[0] - delta.args[1])
            free = [s for s in sorted(gap.free_symbols & self.context.values, key=str) if abs(gap.coeff(s)) == 1]
            if free and gap.free_symbols <= margin.free_symbols:
                equal = margin.subs(free[-1], free[-1] - gap * gap.coeff(free[-1]))
                if equal.has(sp.nan, sp.zoo) or not self.context.is_count(free[-1] - gap * gap.coeff(free[-1])):
                    return False
                cases = (equal, margin.xreplace({delta: 0}))
                return all(not self.normal(case) or self._by_cases(case, left - 1) for case in cases)
        return False

    def _by_recurrence(self, numerator: Ratio) -> str | None:
        """A sequence that obeys a recurrence of order n is 0 if n terms in a row are."""
        lags = sorted(numerator.symbols & self.context.lowest.keys(), key=str)
        atoms = [atom for atom in numerator.atoms if atom.has(*lags)]
        if (
            len(lags) != 1
            or any(map(is_variable, numerator.symbols))
            or not all(obeys_recurrence(a, lags[0]) for a in atoms)
        ):
            return None
        orders: dict[frozenset[object], int] = {}
        for powers in numerator.collect(atoms):
            used = {atom: k for atom, k in zip(atoms, powers) if k}
            families = Counter(
                atom.args[1:] for atom, k in used.items() if isinstance(atom, Recurrent) for _ in range(k)
            )
            kind = frozenset(
                [*families.items(), *((a, k) for a, k in used.items() if a != lags[0] and not isinstance(a, Recurrent))]
            )
            size = math.prod(math.comb(len(weights) + k - 1, k) for weights, k in families.items())
            orders[kind] = max(orders.get(kind, 0), size * (used.get(lags[0], 0) + 1))
        order = sum(orders.values())
        obeyed = (self.context.eventually(a.args[0] + len(a.args) - 2) for a in atoms if isinstance(a, Recurrent))
        if order > _LONGEST_RECURRENCE or not all(obeyed):
            return None
        first = self._first(lags[0])
        if any(self.normal(numerator.expr().subs(lags[0], first + k)) for k in range(order)):
            return None
        return f"the difference obeys a recurrence of order {order} or less, and that many terms are exactly 0"

    def _first(self, lag: sp.Symbol) -> int:
        return self.context.holds_from.get(lag, self.context.lowest[lag])

    def _never_zero(self, value: Ratio) -> bool:
        facts = self._facts(value)

        def is_away(factor: Ratio) -> bool:
            if (atom := factor.expr()).is_Pow and not atom.exp.is_Integer:
                return self._never_zero(self.normal(atom.base))
            return isinstance(atom, sp.exp) or is_nonzero(factor, self.conditions, facts)

        return bool(value) and all(is_away(factor) for factor, _ in value.numerator.factors()[1])

    def _facts(self, value: Ratio) -> Facts:
        """What is known, and the signs of the value's own atoms."""
        known, basic = list(self.known), self.normal.facts
        for atom in sorted(value.atoms, key=str):
            base, exponent = atom.as_base_exp()
            is_count = is_variable(atom) and self.model.support.is_nonnegative(variable(process_of(atom)))
            if (
                is_count
                or isinstance(atom, sp.exp | sp.Abs | sp.KroneckerDelta | Mass)
                or (isinstance(atom, sp.factorial) and self._has_positive_factorial(atom.args[0]))
                or atom in self.context.moments.nonnegative
            ):
                known.append(Ratio.atom(atom))
            if is_count and (ceiling := self.model.support.ceiling(process_of(atom))) is not None:
                known.append(Ratio.of(ceiling - atom))
            if atom.is_Pow and basic.nonnegative(self.normal(base)):
                known.append(Ratio.atom(atom))
                if basic.nonnegative(1 - self.normal(base)) and basic.nonnegative(self.normal(exponent)):
                    is_first_power = base.free_symbols and basic.nonnegative(self.normal(exponent) - 1)
                    known += [1 - Ratio.atom(atom), *[self.normal(base) - Ratio.atom(atom)] * bool(is_first_power)]
            if isinstance(atom, sp.KroneckerDelta | Mass):
                known.append(1 - Ratio.atom(atom))
            if isinstance(atom, sp.exp) and basic.nonnegative(-self.normal(exponent)):
                known.append(1 - Ratio.atom(atom))
        known += map(Ratio.atom, free_moments(self.model, set(value.symbols)))
        plain = [c for c in self.conditions if c.value.symbols <= set(self.model.symbols)]
        whole = self.model.support.whole
        samples = [p for wild in (0, 2) for p in islice(sample_points(self.model.symbols, plain, whole, wild), 4)]
        return Facts(known, samples)

    def _has_positive_factorial(self, argument: sp.Expr) -> bool:
        """Between the negative whole numbers, the gamma function takes both signs."""
        return self.context.is_whole(argument) or self.normal.facts.nonnegative(self.normal(argument) + 1)

    def _by_steps(self, margin: sp.Expr) -> str | None:
        if self.sides.operator in "<>" or not self.steps.used_in([margin]) or self.context.lowest:
            return None
        value = Ratio.of(margin)
        if self._facts(value).nonnegative(value, _CERTIFICATE_WORK // 10):
            return "a sign certificate in moments of counts, none of which is negative"
        return None

    def _forms(self, value: Ratio) -> Iterator[tuple[Ratio, Facts]]:
        """The value as it is; then with each IID law's moments written in its factorial moments, which are >= 0."""
        facts = self._facts(value)
        yield value, facts
        new: dict[sp.Expr, Ratio] = {}
        fresh: list[Ratio] = []
        for draw in self.model.unspecified:
            assert draw.law is not None and draw.law.unspecified is not None
            mean, variance = draw.arguments
            orders = [
                k
                for process, k in free_moments(self.model, set(value.symbols)).values()
                if process == draw.law.unspecified
            ]
            if variance.is_Symbol and not mean.has(variance):
                falling = [ONE, Ratio.of(mean), *(Ratio.atom(sp.Dummy()) for _ in range(2, max(orders, default=2) + 1))]
                fresh += falling[2:]
                new[variance] = falling[2] + falling[1] - falling[1] ** 2
                for k in orders:
                    terms = (falling[j] * int(stirling(k, j)) for j in range(1, k + 1))
                    new[free_moment(draw.law.unspecified, k)] = total(terms)
        if new and not any(atom.has(*new) and not atom.is_Symbol for atom in value.atoms):
            yield value.subs(new), Facts([*(fact.subs(new) for fact in facts.known), *fresh])

    def _is_nonnegative(self, value: Ratio) -> bool:
        if any(facts.nonnegative(form, _CERTIFICATE_WORK) for form, facts in self._forms(value)):
            return True
        stated = [c for c in (*self.model.constraints, *self.context.conditions) if c.is_necessary]
        if len(stated) == len(self.conditions):
            return False
        return nonnegative_by_cases(value, [*stated, *map(Condition, self._facts(value).known)], _CERTIFICATE_WORK)

    def _inequality(self, value: Ratio) -> str | None:
        lags = sorted(value.symbols & self.context.lowest.keys(), key=str)
        if len(lags) == 1 and self._by_induction(value, lags[0], _INDUCTION_DEPTH):
            return f"induction on {lags[0]}, with a sign certificate for each step and its start"
        if self._is_nonnegative(value):
            return "a sign certificate: with each range mapped to a half-line, no coefficient is negative"
        return "sign certificates for two exponents and their weights" if self._by_exponents(value) else None

    def _by_exponents(self, value: Ratio) -> bool:
        """a·exp(u) + b·exp(v) >= 0 follows from u >= v, a >= 0 and a + b >= 0."""
        atoms = [atom for atom in value.atoms if isinstance(atom, sp.exp)]
        terms = [
            (total(self.normal(atom.exp) * k for atom, k in zip(atoms, powers)), weight)
            for powers, weight in value.collect(atoms).items()
        ]
        return len(terms) == 2 and any(
            all(map(self._is_nonnegative, (u - v, a, a + b))) for (u, a), (v, b) in (terms, terms[::-1])
        )

    def _by_induction(self, value: Ratio, lag: sp.Symbol, depth: int) -> bool:
        """D(n) >= 0 follows from D(first) >= 0 and D(n + 1) - r·D(n) >= 0, for a root r >= 0 of its recurrence."""
        atoms = [atom for atom in value.atoms if atom.has(lag)]
        if not atoms:
            return self._is_nonnegative(value)
        is_plain = all(atom == lag or (atom.is_Pow and atom.exp == lag and not atom.base.has(lag)) for atom in atoms)
        if not depth or not is_plain or lag in value.denominator.symbols or any(map(is_variable, value.symbols)):
            return False
        if any(lag in condition.value.symbols for condition in self.conditions):
            return False
        ratios = {atom: ONE if atom == lag else self.normal(atom.base) for atom in atoms}
        first = self._first(lag)
        if not self._is_nonnegative(value.subs({a: first if a == lag else ratios[a] ** first for a in atoms})):
            return False
        later = value.subs({a: Ratio.atom(a) + 1 if a == lag else Ratio.atom(a) * ratios[a] for a in atoms})
        roots = {math.prod((ratios[a] ** k for a, k in zip(atoms, ks)), start=ONE) for ks in value.collect(atoms)}
        ordered = sorted(roots, key=lambda root: (-root.size, str(root)))
        return any(self._is_nonnegative(r) and self._by_induction(later - r * value, lag, depth - 1) for r in ordered)
