"""The law of a sum of a random number of independent copies."""

from math import comb

import sympy as sp

from derivations.algebra.ratio import ONE, Ratio, total
from derivations.algebra.tidy import factored
from derivations.errors import LanguageError, NoClosedFormError, Place
from derivations.language.draws import Draw, fold_mixtures
from derivations.language.generating import Pusher, powers
from derivations.language.laws import ARGUMENT, Law
from derivations.language.variables import variable


def sum_of_copies(number: sp.Expr, summand: sp.Expr, inner: list[Draw], place: Place) -> tuple[Law, list[sp.Expr]]:
    """The law and its arguments, where each copy of `summand` makes the `inner` draws anew."""
    draws = fold_mixtures([*inner, Draw(("#sum",), None, (summand,), place)])
    first = draws[0]
    if len(draws) == 2 and summand == variable(first.targets[0]) and first.law:  # the summand is one plain draw
        if first.law.additive is not None:
            return first.law, [a * number if i == first.law.additive else a for i, a in enumerate(first.arguments)]
        if first.law.unspecified:
            return _sum_of_unspecified(first.law), [number, *first.arguments]
    own = {variable(target) for draw in draws for target in draw.targets}
    outside = sorted(set().union(*(a.free_symbols for draw in draws for a in draw.arguments)) - own, key=str)
    formal = {symbol: sp.Dummy(symbol.name) for symbol in outside}
    try:
        pusher = Pusher([draw.substituted(formal) for draw in draws], {})
        terms = pusher.push({powers({variable("#sum"): ARGUMENT}): ONE}, lambda _: False)
    except NoClosedFormError:
        raise LanguageError("this summand has no generating function in closed form", place) from None
    if any(draw.law and draw.law.unspecified for draw in draws):
        raise LanguageError("in a compound, IID must be the whole summand", place)
    copies = sp.Dummy("N")
    pgf = factored(total(terms.values())) ** copies
    return Law("compound", (copies, *formal.values()), (), pgf=pgf, additive=0), [number, *outside]


def _sum_of_unspecified(summand: Law) -> Law:
    def raw_moments(order: int, number: Ratio, *arguments: Ratio) -> Ratio:
        """From the moments m of one summand: E(S^n) = Σ (N·C(n-1, k-1) - C(n-1, k))·m[k]·E(S^(n-k))."""
        moments = [ONE]
        for n in range(1, order + 1):
            moments.append(
                total(
                    (number * comb(n - 1, k - 1) - comb(n - 1, k)) * summand.moment((k,), arguments) * moments[n - k]
                    for k in range(1, n + 1)
                )
            )
        return moments[order]

    copies = sp.Dummy("N")
    parameters = (copies, *summand.parameters)
    return Law("compound", parameters, (), pgf=summand.pgf**copies, raw_moments=raw_moments, additive=0)
