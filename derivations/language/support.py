"""The support pass: which values each process takes, and what that asks of the parameters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy as sp

from derivations import limits
from derivations.algebra.graphs import components
from derivations.algebra.ratio import ONE, ZERO, Ratio
from derivations.algebra.signs import Condition
from derivations.errors import LanguageError, Place
from derivations.language.draws import Draw
from derivations.language.laws import BINOMIAL, Demand
from derivations.language.lower import Lowered
from derivations.language.variables import is_variable, offset_of, process_of, shifted, variable, variables_in

Needs = list[Condition] | None  # the conditions under which something holds; None if it cannot be shown
_UNROLLED = 4  # times that a recursion is followed back before giving up
_ORDER = "as in thin(alpha, X[t-1]) and Binomial(n, p)"


def _all(parts: Iterable[Needs]) -> Needs:
    joined: list[Condition] = []
    for part in parts:
        if part is None:
            return None
        joined += part
    return joined


def _has_positive_coefficients(value: Ratio) -> bool:
    return all(c > 0 for part in (value.num, value.den) for c in part.coeffs())


class Support:
    """Signs and bounds are proved by induction on time: assumed for the past, shown for time t."""

    def __init__(self, model: Lowered) -> None:
        self.source = {target: draw for draw in (*model.summands, *model.draws) for target in draw.targets}
        self.rank = _ranks(self.source)
        self.recursive = self._recursive()
        self.signed: set[str] = set()
        self.ceilings: dict[str, Ratio] = {}  # of the recursive processes
        self.conditions: list[Condition] = []
        self.whole: set[sp.Symbol] = set()
        self._nonnegative: dict[sp.Expr, bool] = {}  # asked only once all conditions are known
        self.integer: set[str] = set(self.source)
        self._find_integers(model)
        self._find_ceilings([demand.value for demand, _ in model.demands])
        self._find_signs()
        for demand, place in model.demands:
            self._enforce(demand, place)
        self._check_observed(model.observed)
        self.conditions += [Condition(Ratio.atom(symbol)) for symbol in sorted(self.whole, key=str)]
        self._check_signed_recursions()
        self.largest = self._largest(model.draws)

    def _recursive(self) -> set[str]:
        """The formulas whose range depends on their own past; where a cycle has no formula, its draws."""

        def bounded_by(process: str) -> list[str]:
            draw = self.source[process]
            inputs = draw.inputs if draw.law is None else [] if draw.upper is None else variables_in(draw.upper)
            return [process_of(symbol) for symbol in inputs]

        cycles = (c for c in components(self.source, bounded_by) if len(c) > 1 or c[0] in bounded_by(c[0]))
        return {p for cycle in cycles for p in [p for p in cycle if self.source[p].law is None] or cycle}

    def _find_integers(self, model: Lowered) -> None:
        self.integer -= {process for process, draw in self.source.items() if draw.law and not draw.law.is_count}
        waiting = [demand.value for demand, _ in model.demands if demand.kind == "count"]
        waiting.append(variable(model.observed))
        seen: set[str] = set()
        while waiting:  # a parameter that is added to a count is a whole number; one that scales it is not
            value = waiting.pop()
            for term in sp.Add.make_args(Ratio.of(value).numerator.expr()):
                if not variables_in(term):
                    self.whole |= term.free_symbols
            for process in {process_of(symbol) for symbol in variables_in(value)} - seen:
                seen.add(process)
                waiting += self.source[process].arguments if self.source[process].law is None else []
        while broken := {p for p in self.integer if not self._has_whole_values(p)}:
            self.integer -= broken

    def _has_whole_values(self, process: str) -> bool:
        draw = self.source[process]
        return draw.law is not None or self.is_integer(Ratio.of(draw.arguments[0]))

    def is_integer(self, value: Ratio) -> bool:
        if not value.is_polynomial:
            return False
        if not all(process_of(a) in self.integer if is_variable(a) else a in self.whole for a in value.atoms):
            return False
        fractional = [powers for powers, c in value.terms() if not c.is_Integer]
        if not fractional or not any(fractional):
            return not fractional
        atom = max(value.atoms, key=lambda a: (value.degree(a), str(a)))
        return all(self.is_integer(value.subs({atom: k})) for k in range(value.degree(atom) + 1))

    def _definition(self, symbol: sp.Symbol) -> Ratio:
        """A formula; for a draw, its upper bound."""
        draw = self.source[process_of(symbol)]
        return Ratio.of(shifted(draw.upper if draw.law else draw.arguments[0], offset_of(symbol)))

    def _constant_uppers(self) -> list[sp.Expr]:
        return [draw.upper for draw in self.source.values() if draw.upper and not variables_in(draw.upper)]

    def _find_ceilings(self, demanded: list[sp.Expr]) -> None:
        constants = self._constant_uppers()
        for process in sorted(self.recursive, key=self.rank.__getitem__):
            if self._has_ceiling(process, sp.S.Zero, may_cost=False):  # it dies out, from a start of any size
                del self.ceilings[process]
                continue
            asked = _asked_ceilings(process, demanded)
            # One that is asked for may cost conditions. A scaled one, as in Bernoulli(a*X[t-1]), is the last resort.
            plain, scaled = (
                [bound for bound, scale in asked if (scale == 1) == is_plain] for is_plain in (True, False)
            )
            for candidates, may_cost in ((plain, True), ([sp.S.One, *constants], False), (scaled, True)):
                if any(self._has_ceiling(process, candidate, may_cost) for candidate in dict.fromkeys(candidates)):
                    break

    def _has_ceiling(self, process: str, candidate: sp.Expr, may_cost: bool) -> bool:
        self.ceilings[process] = Ratio.of(candidate)
        needs = self.needs(self.ceilings[process] - self._definition(variable(process)))
        if needs is None or not (may_cost or self._is_free(needs)):
            del self.ceilings[process]
            return False
        self.conditions += needs
        return True

    def _is_free(self, needs: list[Condition]) -> bool:
        return all(_has_positive_coefficients(need.value) and need.value.atoms <= self.whole for need in needs)

    def _find_signs(self) -> None:
        formulas = {process for process in self.recursive if self.source[process].law is None}
        while True:
            needs = {p: self.needs(self._definition(variable(p))) for p in sorted(formulas - self.signed)}
            if None not in needs.values():
                self.conditions += _all(needs.values()) or []
                return
            self.signed |= {process for process, need in needs.items() if need is None}
            self.ceilings.clear()  # they were shown with signs that have turned out wrong

    def _enforce(self, demand: Demand, place: Place) -> None:
        try:
            value = Ratio.of(demand.value)
        except ZeroDivisionError:
            raise LanguageError("this divides by zero", place) from None
        if demand.kind == "count" and not self.is_integer(value):
            raise LanguageError(
                f"{demand.wording}, but it need not be a whole number here; check the order of the arguments, {_ORDER}",
                place,
            )
        needs = self.needs(value, demand.kind == "positive")
        if needs is None:
            cause = "but nothing in the model ensures that" if variables_in(demand.value) else "and it is not"
            if self._has_count_as_probability(place):
                cause += f"; it is a count here, so the arguments seem swapped: write them {_ORDER}"
            raise LanguageError(f"{demand.wording}, {cause}", place)
        self.conditions += needs

    def _has_count_as_probability(self, place: Place) -> bool:
        binomials = (draw.arguments for draw in self.source.values() if draw.law is BINOMIAL and draw.place == place)
        return any(variables_in(p) and not variables_in(n) and self.is_integer(Ratio.of(p)) for n, p in binomials)

    def _check_observed(self, process: str) -> None:
        place = self.source[process].place
        if process not in self.integer:
            raise LanguageError(
                f"{process} is observed, so it must be a count, but it need not be a whole number; "
                "to scale a count, write thin(alpha, X[t-1])",
                place,
            )
        self._enforce(Demand("nonnegative", variable(process), f"{process} is observed, so it must be >= 0"), place)

    def _check_signed_recursions(self) -> None:
        """Under a coefficient of random sign the mean can settle while the process explodes."""
        for process in sorted(self.signed):
            (definition,) = self.source[process].arguments
            for symbol in (s for s in variables_in(definition) if process_of(s) in self.signed):
                factors = (factor.expr() for factor, _ in Ratio.of(definition.diff(symbol)).factors()[1])
                if any(variables_in(f) and not self.is_nonnegative(f) and not self.is_nonnegative(-f) for f in factors):
                    message = f"{symbol} has a random coefficient of either sign, so its moments need not exist"
                    raise LanguageError(message, self.source[process].place)

    def is_nonnegative(self, value: sp.Expr) -> bool:
        """Whether it is so wherever the model is defined."""
        if value not in self._nonnegative:
            needs = self.needs(Ratio.of(value))
            self._nonnegative[value] = needs is not None and all(need in self.conditions for need in needs)
        return self._nonnegative[value]

    def is_count(self, process: str) -> bool:
        return process in self.integer and self.is_nonnegative(variable(process))

    def ceiling(self, process: str) -> sp.Expr | None:
        """A bound on a count that is free of other processes, such as n."""
        if process not in self.integer:
            return None
        bound = self._crude_bound(Ratio.atom(variable(process)), len(self.source))
        if bound is None:
            return None
        candidates = self._constant_uppers()
        if bound.number is not None:
            candidates = list(range(min(int(bound.number), limits.FINITE_VALUES + 1)))
        for candidate in candidates:
            needs = self.needs(Ratio.of(candidate - variable(process)))
            if needs is not None and self._is_free(needs):
                return sp.S(candidate)
        return bound.expr()

    def _crude_bound(self, value: Ratio, depth: int) -> Ratio | None:
        """The positive terms, with each variable at its own bound."""
        result = ZERO
        for powers, coefficient in value.terms():
            if any(is_variable(atom) and not self._plainly_nonnegative(atom) for atom in powers) or depth < 0:
                return None
            term = Ratio.of(max(coefficient, 0))
            for atom, power in powers.items() if term else ():
                bound = self._own_bound(atom, depth) if is_variable(atom) else Ratio.atom(atom)
                if bound is None:
                    return None
                term *= bound**power
            result += term
        return result if value.is_polynomial else None

    def _plainly_nonnegative(self, symbol: sp.Symbol) -> bool:
        return self.source[process_of(symbol)].law is not None or self.is_nonnegative(symbol)

    def _own_bound(self, symbol: sp.Symbol, depth: int) -> Ratio | None:
        process = process_of(symbol)
        draw = self.source[process]
        if process in self.recursive:
            return self.ceilings.get(process)
        inner = draw.arguments[0] if draw.law is None else draw.upper
        return None if inner is None else self._crude_bound(Ratio.of(inner), depth - 1)

    def _largest(self, draws: Sequence[Draw]) -> dict[str, int]:
        """The counts that take few enough values to be enumerated."""
        ceilings = {process: self.ceiling(process) for draw in draws for process in draw.targets}
        return {p: int(n) for p, n in ceilings.items() if n is not None and n in range(limits.FINITE_VALUES + 1)}

    def needs(self, value: Ratio, strict: bool = False, unrolls: int = _UNROLLED) -> Needs:
        """Conditions on the parameters under which `value` is >= 0, or > 0, on every path."""
        limits.spend(2000)
        symbols = [symbol for symbol in value.symbols if is_variable(symbol)]
        if not symbols:
            if value.symbols:
                return [Condition(value, strict)]
            return [] if (value.expr() > 0 if strict else value.expr() >= 0) else None
        if any(map(is_variable, value.denominator.symbols)):
            constant, factors = value.factors()
            return self._of_product(constant, factors, strict, unrolls)
        latest = max(symbols, key=lambda s: (offset_of(s), self.rank[process_of(s)]))
        draw = self.source[process_of(latest)]
        if process_of(latest) in self.recursive:
            if process_of(latest) not in self.signed:
                found = self._of_range(value, [latest], self.ceilings.get(process_of(latest)), True, strict, unrolls)
                if found is not None:
                    return found
            unrolls -= 1
        if unrolls < 0:
            return None
        if draw.law is not None:
            return self._of_draw(value, draw, offset_of(latest), strict, unrolls)
        return self.needs(_substituted(value, {latest: self._definition(latest)}), strict, unrolls)

    def _of_product(self, constant: sp.Expr, factors: list[tuple[Ratio, int]], strict: bool, unrolls: int) -> Needs:
        """Each factor that holds a variable must keep one sign."""
        rest = Ratio.of(constant)
        found: list[Condition] = []
        for factor, power in factors:
            if not any(map(is_variable, factor.symbols)):
                rest *= factor**power
                continue
            options = [(sign, self.needs(factor * sign, strict or power < 0, unrolls)) for sign in (1, -1)]
            usable = [(sign, needs) for sign, needs in options if needs is not None]
            if not usable:
                return None
            sign, needs = max(
                usable, key=lambda option: sum(_has_positive_coefficients(need.value) for need in option[1])
            )
            rest, found = rest * sign ** abs(power), found + needs
        return _all([found, self.needs(rest, strict)])

    def _of_draw(self, value: Ratio, draw: Draw, time: sp.Expr, strict: bool, unrolls: int) -> Needs:
        assert draw.law is not None
        targets = [variable(target, time) for target in draw.targets]
        upper = None if draw.upper is None else Ratio.of(shifted(draw.upper, time))
        return self._of_range(value, targets, upper, draw.law.is_count, strict and draw.law.is_count, unrolls)

    def _of_range(
        self, value: Ratio, targets: list[sp.Symbol], upper: Ratio | None, is_count: bool, strict: bool, unrolls: int
    ) -> Needs:
        """The targets are >= 0 and add up to `upper` at most."""
        parts = value.collect(targets)
        hidden = any(atom not in targets and atom.free_symbols.intersection(targets) for atom in value.atoms)
        if upper is not None and not hidden and all(sum(powers) <= 1 for powers in parts):
            slopes = [slope for powers, slope in parts.items() if any(powers)]
            base = parts.get((0,) * len(targets), ZERO)
            # A slope that is a number points to the corner that matters.
            corners = [base + slope * upper for slope in slopes if slope.number is None or slope.number < 0]
            if all(slope.number is None or slope.number > 0 for slope in slopes):
                corners.append(base)
            return _all(self.needs(corner, strict, unrolls) for corner in corners)
        if is_count and upper is not None and upper.number in range(limits.FINITE_VALUES + 1):
            points = _splits(int(upper.number or 0), len(targets))
            return _all(self.needs(_substituted(value, dict(zip(targets, p))), strict, unrolls) for p in points)
        if hidden:
            raise LanguageError(
                "the moments do not close: a draw's arguments must be polynomials in the processes, "
                f"and {next(a for a in value.atoms if not a.is_Symbol and variables_in(a))} is not",
                self.source[process_of(targets[0])].place,
            )
        parts.setdefault((0,) * len(targets), ZERO)
        found = _all(self.needs(part, strict and not any(powers), unrolls) for powers, part in parts.items())
        constant, factors = value.factors() if found is None else (ONE, [])
        if sum(any(map(is_variable, factor.symbols)) for factor, _ in factors) > 1:
            return self._of_product(constant, factors, strict, unrolls)
        return found


def _asked_ceilings(process: str, demanded: list[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
    """The bound and the scale of each demand that scale * (bound - process) be >= 0."""
    found = []
    for value in demanded:
        if len(symbols := variables_in(value)) == 1 and process_of(symbols[0]) == process:
            scale, base = -value.diff(symbols[0]), value.xreplace({symbols[0]: 0})
            if not variables_in(scale) and base != 0 and not scale.could_extract_minus_sign():
                found.append((base / scale, scale))
    return found


def _splits(size: int, cells: int) -> Iterable[tuple[int, ...]]:
    if cells == 0:
        return [()]
    return ((first, *rest) for first in range(size + 1) for rest in _splits(size - first, cells - 1))


def _substituted(value: Ratio, values: dict[sp.Symbol, Ratio] | dict[sp.Symbol, int]) -> Ratio:
    if all(atom.is_Symbol for atom in value.atoms):
        return value.subs(values)
    return Ratio.of(value.expr().xreplace({symbol: Ratio.of(new).expr() for symbol, new in values.items()}))


def _ranks(source: dict[str, Draw]) -> dict[str, int]:
    """An order within the time step that covers the summands of compounds too."""

    def present(process: str) -> list[str]:
        return [process_of(symbol) for symbol in source[process].inputs if offset_of(symbol) == 0]

    return {component[0]: rank for rank, component in enumerate(components(source, present))}
