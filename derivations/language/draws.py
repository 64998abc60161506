"""A model's time step as an ordered list of draws, and the rewritings of it that keep its law."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from derivations.algebra.ratio import Ratio
from derivations.errors import Place
from derivations.language import laws
from derivations.language.laws import Law
from derivations.language.variables import is_variable, offset_of, process_of, variable, variables_in


@dataclass(frozen=True)
class Draw:
    """`targets ~ law(*arguments)` at time t, or `target = arguments[0]` if there is no law."""

    targets: tuple[str, ...]
    law: Law | None
    arguments: tuple[sp.Expr, ...]
    place: Place

    @property
    def inputs(self) -> list[sp.Symbol]:
        return variables_in(*self.arguments)

    @property
    def upper(self) -> sp.Expr | None:
        return None if self.law is None or self.law.upper is None else self.law.bind(self.law.upper, self.arguments)

    def substituted(self, values: Mapping[sp.Symbol, sp.Expr]) -> Draw:
        return replace(self, arguments=tuple(argument.xreplace(values) for argument in self.arguments))


def is_anonymous(process: str) -> bool:
    return process.startswith("#")


def needed_for(processes: Iterable[str], draws: Sequence[Draw]) -> list[Draw]:
    """The draws that the given processes depend on, at any lag."""
    source = {target: draw for draw in draws for target in draw.targets}
    reached, waiting = set(), list(processes)
    while waiting:
        if (process := waiting.pop()) not in reached:
            reached.add(process)
            waiting.extend(map(process_of, source[process].inputs))
    return [draw for draw in draws if reached.intersection(draw.targets)]


def fold_mixtures(draws: Sequence[Draw], keep: Iterable[str] = ()) -> list[Draw]:
    """Integrate out each Beta that is one Binomial's probability and each Gamma that scales one Poisson's mean."""
    uses = Counter(process_of(symbol) for draw in draws for symbol in draw.inputs)
    mixing = {
        variable(draw.targets[0]): draw
        for draw in draws
        if draw.law in (laws.BETA, laws.GAMMA) and uses[draw.targets[0]] == 1 and draw.targets[0] not in keep
    }
    result = list(draws)
    absorbed: set[str] = set()
    for position, draw in enumerate(draws):
        for symbol in (s for s in draw.inputs if s in mixing):
            if folded := _folded(draw, symbol, mixing[symbol]):
                result[position] = folded
                absorbed.add(process_of(symbol))
                break
    return [draw for draw in result if draw.targets[0] not in absorbed]


def _folded(draw: Draw, symbol: sp.Symbol, source: Draw) -> Draw | None:
    first, second = source.arguments
    if draw.law is laws.BINOMIAL and source.law is laws.BETA and draw.arguments[1] in (symbol, 1 - symbol):
        shapes = (first, second) if draw.arguments[1] == symbol else (second, first)
        return replace(draw, law=laws.BETA_BINOMIAL, arguments=(draw.arguments[0], *shapes))
    if draw.law is laws.POISSON and source.law is laws.GAMMA:
        scale = Ratio.of(draw.arguments[0]) / symbol
        if symbol not in scale.symbols:
            return replace(draw, law=laws.NEGATIVE_BINOMIAL, arguments=(first, 1 / (1 + second * scale.expr())))
    return None


def first_order(draws: Sequence[Draw]) -> tuple[list[Draw], dict[str, sp.Expr]]:
    """Rewrite the step so that the past enters only through carried values, at lag 1.

    A sum of past counts that is used only as a sum is carried as one value. Returns the new step, which ends with
    the carried values, and what each of them is in terms of the original processes.
    """
    meanings: dict[sp.Expr, str] = {}
    waiting: list[tuple[sp.Expr, Place]] = []
    updates: list[Draw] = []

    def carried(past: sp.Expr, place: Place) -> sp.Symbol:
        meaning = past.xreplace({s: variable(process_of(s), offset_of(s) + 1) for s in variables_in(past)})
        if meaning not in meanings:
            meanings[meaning] = f"#carry{len(meanings) + 1}"
            waiting.append((meaning, place))
        return variable(meanings[meaning], -1)

    def rewritten(expr: sp.Expr, place: Place) -> sp.Expr:
        terms = [(term, *term.as_coeff_Mul()) for term in sp.Add.make_args(expr)]
        plain = [term for term, c, symbol in terms if c.is_Integer and is_variable(symbol) and offset_of(symbol) < 0]
        past = sp.Add(*plain) if len(plain) > 1 else sp.S.Zero
        rest = expr - past
        rest = rest.xreplace({s: carried(s, place) for s in variables_in(rest) if offset_of(s) < 0})
        if past == 0:
            return rest
        sign = -1 if all(term.could_extract_minus_sign() for term in plain) else 1
        return rest + sign * carried(sign * past, place)

    step = [replace(draw, arguments=tuple(rewritten(a, draw.place) for a in draw.arguments)) for draw in draws]
    while waiting:
        meaning, place = waiting.pop(0)
        updates.append(Draw((meanings[meaning],), None, (rewritten(meaning, place),), place))
    return step + updates, {name: meaning for meaning, name in meanings.items()}
