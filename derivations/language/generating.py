"""Pushing a product of powers z**X back through draws, one law's pgf at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import ONE, ZERO, Ratio
from derivations.algebra.tidy import factored, node_count
from derivations.errors import NoClosedFormError
from derivations.language.draws import Draw
from derivations.language.laws import VALUE, require_pgf
from derivations.language.variables import (
    is_variable,
    moved,
    offset_of,
    process_of,
    shifted,
    variable,
    variables_in,
)

NUMERIC_ROUTE = "symcount.stationary_law, symcount.lagged_law and symcount.forecast give these laws numerically"
_NO_CLOSED_FORM = f"the generating function has no closed form here; {NUMERIC_ROUTE}"
_REBUILDING_WORK = 1000  # a node: SymPy examines every power that it builds


@dataclass(frozen=True)
class Term:
    """Π base**exponent, on the event that some finite-valued variables have the values in `known`."""

    bases: frozenset[tuple[sp.Expr, Ratio]] = frozenset()
    known: frozenset[tuple[sp.Symbol, sp.Expr]] = frozenset()

    @property
    def variables(self) -> list[sp.Symbol]:
        return variables_in(*(exponent for exponent, _ in self.bases), *(symbol for symbol, _ in self.known))

    def shifted(self, steps: object) -> Term:
        return Term(
            frozenset((shifted(exponent, steps), base) for exponent, base in self.bases),
            frozenset((moved(symbol, steps), value) for symbol, value in self.known),
        )


Terms = dict[Term, Ratio]


def powers(bases: Mapping[sp.Expr, object]) -> Term:
    converted = ((exponent, Ratio.of(base)) for exponent, base in bases.items())
    return Term(frozenset((exponent, base) for exponent, base in converted if base != ONE))


def raised(base: Ratio, exponent: sp.Expr) -> Ratio:
    return base ** int(exponent) if exponent.is_Integer else Ratio.of(factored(base, collect=False) ** exponent)


def multiply(term: Term, factor: sp.Expr, known: Mapping[sp.Symbol, sp.Expr]) -> tuple[Term, Ratio]:
    """The term times a product of powers, on the event `known`; the part free of variables is returned apart."""
    bases: dict[sp.Expr, Ratio] = {}
    weight = ONE

    def include(base: Ratio | None, exponent: sp.Expr) -> None:
        nonlocal weight
        if base is not None and is_variable(exponent) and exponent not in known:
            limits.spend(300)
            bases[exponent] = bases[exponent] * base if exponent in bases else base
            return
        limits.spend(4000)
        whole = Ratio.of(exponent.xreplace(known))
        symbols = [atom for atom in whole.atoms if is_variable(atom)]
        if any(map(is_variable, whole.denominator.symbols | (whole.symbols - set(symbols)))):
            raise NoClosedFormError(_NO_CLOSED_FORM)
        for orders, coefficient in whole.collect(symbols).items():
            scale = factored(coefficient, collect=False)
            part = Ratio.of(sp.exp(scale)) if base is None else raised(base, scale)
            if any(orders):
                monomial = sp.Mul(*(symbol**order for symbol, order in zip(symbols, orders)))
                bases[monomial] = bases.get(monomial, ONE) * part
            else:
                weight *= part

    for exponent, base in term.bases:
        include(base, exponent)
    for part in sp.Mul.make_args(factor):
        base, exponent = part.as_base_exp()
        if not variables_in(part):
            weight *= Ratio.of(part)
        elif variables_in(base):
            raise NoClosedFormError(_NO_CLOSED_FORM)
        else:
            include(None if base is sp.E else Ratio.of(base), exponent)
    return Term(powers(bases).bases, frozenset(known.items())), weight


def times(terms: Terms, other: Term) -> Terms:
    result: Terms = {}
    for term, weight in terms.items():
        bases = dict(term.bases)
        for exponent, base in other.bases:
            bases[exponent] = bases.get(exponent, ONE) * base
        merged, factor = multiply(powers(bases), sp.S.One, dict(term.known))
        result[merged] = result.get(merged, ZERO) + weight * factor
    return result


class Pusher:
    """Takes expectations of terms over the draws of a step, last to first."""

    def __init__(self, draws: Sequence[Draw], largest: Mapping[str, int]) -> None:
        """`largest` bounds the processes that are known to take few values."""
        self.draws = draws
        self.position = {target: i for i, draw in enumerate(draws) for target in draw.targets}
        self.values: dict[str, Sequence[sp.Expr]] = {p: list(map(sp.Integer, range(n + 1))) for p, n in largest.items()}
        for _ in range(2):  # a carried value comes after the draws that use it
            for draw in draws:
                self._find_values(draw)

    def _find_values(self, draw: Draw) -> None:
        if draw.targets[0] in self.values:
            return
        if draw.law is None and all(process_of(s) in self.values for s in draw.inputs) and len(draw.inputs) < 8:
            found = {draw.arguments[0].xreplace(known) for known in self._assignments(draw.inputs, {})}
            if len(found) <= limits.FINITE_VALUES + 1:
                self.values[draw.targets[0]] = sorted(found, key=str)
        elif draw.law and draw.law.is_count and draw.upper in range(limits.FINITE_VALUES + 1):
            self.values.update(
                (target, list(map(sp.Integer, range(int(sp.S(draw.upper)) + 1)))) for target in draw.targets
            )

    def _assignments(
        self, symbols: Sequence[sp.Symbol], known: Mapping[sp.Symbol, sp.Expr]
    ) -> Iterator[dict[sp.Symbol, sp.Expr]]:
        """Every way to extend `known` to the symbols, short of those that overfill a multinomial."""
        free = [symbol for symbol in symbols if symbol not in known]
        if not free:
            yield dict(known)
            return
        draw = self.draws[self.position[process_of(free[0])]]
        taken = sum(known.get(variable(target, offset_of(free[0])), 0) for target in draw.targets)
        for value in self.values[process_of(free[0])]:
            limits.spend(3000)
            if len(draw.targets) == 1 or not isinstance(draw.upper, sp.Integer) or taken + value <= draw.upper:
                yield from self._assignments(free[1:], {**known, free[0]: value})

    def order(self, symbol: sp.Symbol) -> tuple[int, int]:
        return int(offset_of(symbol)), self.position[process_of(symbol)]

    def push(self, terms: Terms, cut: Callable[[tuple[int, int]], bool]) -> Terms:
        """Take the expectation over every draw whose (time, position) is not behind the `cut`."""
        while True:
            leading = {term: max(map(self.order, term.variables)) for term in terms if term.variables}
            latest = max((order for order in leading.values() if not cut(order)), default=None)
            if latest is None:
                return terms
            following: Terms = {}
            for term, weight in terms.items():
                for new, factor in self._remove(term, *latest) if leading.get(term) == latest else [(term, ONE)]:
                    following[new] = following.get(new, ZERO) + weight * factor
            terms = {term: weight for term, weight in following.items() if weight}

    def _remove(self, term: Term, time: int, position: int) -> Iterator[tuple[Term, Ratio]]:
        draw = self.draws[position]
        targets = [variable(target, time) for target in draw.targets]
        arguments = [shifted(argument, time) for argument in draw.arguments]
        known = dict(term.known)
        tangled = [e for e, _ in term.bases if e not in targets and e.free_symbols.intersection(targets)]
        if draw.law is None:
            yield from self._substitute(term, targets[0], arguments[0])
        elif any(target in known for target in targets):
            for values in self._assignments(self._finite(variables_in(*targets, *arguments)), known):
                chance = _mass(draw, [values[target] for target in targets], [a.xreplace(values) for a in arguments])
                if chance != 0:
                    new, weight = multiply(term, chance, values)
                    yield Term(new.bases, frozenset(pair for pair in new.known if pair[0] not in targets)), weight
        elif tangled:
            finite = self._finite(variables_in(*tangled))
            if not finite:
                raise NoClosedFormError(
                    f"the generating function has no closed form, as unbounded counts are multiplied; {NUMERIC_ROUTE}"
                )
            for values in self._assignments(finite, known):
                yield multiply(term, sp.S.One, values)
        else:
            yield from self._apply_pgf(term, draw, targets, arguments)

    def _finite(self, symbols: Sequence[sp.Symbol]) -> list[sp.Symbol]:
        return [symbol for symbol in symbols if process_of(symbol) in self.values]

    def _substitute(self, term: Term, target: sp.Symbol, definition: sp.Expr) -> Iterator[tuple[Term, Ratio]]:
        known = dict(term.known)
        if target in known:
            wanted = known.pop(target)
            if len(self._finite(variables_in(definition))) < len(variables_in(definition)):
                raise NoClosedFormError(_NO_CLOSED_FORM)
            for values in self._assignments(variables_in(definition), known):
                if not Ratio.of(definition.xreplace(values) - wanted):
                    yield multiply(term, sp.S.One, values)
            return
        others = Term(frozenset((e, base) for e, base in term.bases if target not in e.free_symbols))
        new, weight = multiply(others, sp.S.One, known)
        for exponent, base in term.bases - others.bases:
            part, factor = multiply(Term(frozenset([(exponent.xreplace({target: definition}), base)])), sp.S.One, known)
            ((new, weight),) = times({new: weight * factor}, part).items()
        yield new, weight

    def _apply_pgf(
        self, term: Term, draw: Draw, targets: list[sp.Symbol], arguments: list[sp.Expr]
    ) -> Iterator[tuple[Term, Ratio]]:
        assert draw.law is not None
        bases = dict(term.bases)
        points = {z: factored(bases.pop(target, ONE), collect=False) for z, target in zip(draw.law.arguments, targets)}
        pgf = draw.law.bind(require_pgf(draw.law).xreplace(points), arguments)
        # A finite variable in an exponent alone stays a power; anywhere else it is enumerated.
        in_bases = variables_in(*(part.as_base_exp()[0] for part in sp.Mul.make_args(pgf)))
        in_exponential = variables_in(*pgf.atoms(sp.exp))
        wanted = self._finite([*in_bases, *in_exponential]) + [s for s, _ in term.known]
        for values in self._assignments(wanted, dict(term.known)):
            limits.spend(_REBUILDING_WORK * node_count(pgf))
            yield multiply(powers(bases), pgf.xreplace(values), values)


def _mass(draw: Draw, values: list[sp.Expr], arguments: list[sp.Expr]) -> sp.Expr:
    assert draw.law is not None
    if variables_in(*arguments):
        raise NoClosedFormError(_NO_CLOSED_FORM)
    if draw.law.upper is not None and (draw.law.bind(draw.law.upper, arguments) - sum(values)).is_negative:
        return sp.S.Zero  # the formula of a pmf need not vanish past the largest value
    if draw.law.pmf is not None:
        return draw.law.bind(draw.law.pmf.xreplace({VALUE: values[0]}), arguments)
    series = Ratio.of(draw.law.bind(require_pgf(draw.law), arguments))
    return series.collect(draw.law.arguments).get(tuple(map(int, values)), ZERO).expr()
