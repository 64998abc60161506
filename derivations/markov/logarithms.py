"""Logarithms of probabilities and pgfs, taken factor by factor so that nothing overflows."""

import sympy as sp

from derivations.algebra.functions import Choose, Total


class TimesLog(sp.Function):
    """k·log(p), which is 0 at k = 0 whatever p is."""

    backend_name = "times_log"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.log(self.args[1]) if argindex == 1 else Share(*self.args)


class Share(sp.Function):
    """k/p, which is 0 at k = 0 whatever p is."""

    backend_name = "share"


class LogChoose(sp.Function):
    backend_name = "log_choose"

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return LogChooseSlope(*self.args)


class LogChooseSlope(sp.Function):
    """The derivative in the upper index; the lower one is always a count."""

    backend_name = "log_choose_slope"


class Series(sp.Function):
    """An infinite sum, `Series(Lambda(k, term), first)`, whose terms can be computed in floats."""

    backend_name = "series"


def in_floats(expr: sp.Expr) -> sp.Expr:
    """With a `Series` for each infinite sum, unless its terms alternate and so cancel."""

    def is_suitable(part: sp.Basic) -> bool:
        if not isinstance(part, Total) or part.args[2] is not sp.oo:
            return False
        return not any(p.base.could_extract_minus_sign() and not p.exp.is_Number for p in part.atoms(sp.Pow))

    def tamed(term: sp.Expr) -> sp.Expr:
        if term.is_Add:
            return sp.Add(*map(tamed, term.args))
        logs = {f: None if f.is_rational_function() else logarithm(f) for f in sp.Mul.make_args(term)}
        plain = (tamed(f) if f.is_Add else f for f, log in logs.items() if log is None)
        return sp.Mul(*plain) * sp.exp(sp.Add(*(log for log in logs.values() if log is not None)))

    def series(total: Total) -> sp.Expr:
        (index,), term = total.args[0].variables, sp.factor_terms(total.args[0].expr)
        # A weight of 0 stays outside, since a series of zeros cannot be told from one that has underflowed.
        weight = sp.Mul(*(f for f in sp.Mul.make_args(term) if not f.has(index) and f.is_rational_function()))
        return weight * Series(sp.Lambda(index, tamed(term / weight)), total.args[1])

    return expr.replace(is_suitable, series)


def logarithm(product: sp.Expr) -> sp.Expr | None:
    """None unless every factor is a power of a rational function, an exponential, a factorial or a binomial."""
    terms = []
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if base is sp.E:
            terms.append(exponent)
        elif isinstance(base, sp.factorial):
            terms.append(exponent * sp.loggamma(base.args[0] + 1))
        elif isinstance(base, Choose):
            terms.append(exponent * LogChoose(*base.args))
        elif base.is_rational_function() and not (base.is_Number and base < 0):
            terms.append(TimesLog(exponent, base))
        else:
            return None
    return sp.Add(*terms)
