"""The laws that every operator comes down to: each one's mathematics, stated once."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from derivations.algebra.functions import Choose, Mass, Pgf, Total
from derivations.algebra.ratio import ONE, Ratio, total
from derivations.algebra.series import taylor
from derivations.algebra.tidy import falling, rising
from derivations.errors import NoClosedFormError
from derivations.language.variables import variable

ARGUMENT, VALUE = sp.Dummy("z"), sp.Dummy("k")  # of every pgf and every pmf


@dataclass(frozen=True)
class Demand:
    """What a law needs of its arguments: `value` is a count, is >= 0 or is > 0."""

    kind: str  # "count", "nonnegative" or "positive"
    value: sp.Expr
    wording: str


@dataclass(frozen=True, eq=False)
class Law:
    name: str
    parameters: tuple[sp.Symbol, ...]
    demands: tuple[Demand, ...]
    pgf: sp.Expr | None = None  # in ARGUMENT; a law of several counts has one argument each, in `arguments`
    pmf: sp.Expr | None = None  # in VALUE
    upper: sp.Expr | None = None  # the largest value, or the largest sum of the values
    factorial_moments: Callable[..., Ratio] | None = None  # of (orders, *arguments); from the pgf if not given
    raw_moments: Callable[..., Ratio] | None = None
    additive: int | None = None  # the argument that adds up when independent draws are added
    is_count: bool = True
    arguments: tuple[sp.Symbol, ...] = (ARGUMENT,)
    limit: tuple[sp.Expr, str] | None = None  # where the first vanishes, the law tends to the one named
    unspecified: str | None = None  # the process of an IID law

    def bind(self, expr: sp.Expr, arguments: Sequence[sp.Expr]) -> sp.Expr:
        return expr.xreplace(dict(zip(self.parameters, arguments)))

    def moment(self, orders: tuple[int, ...], arguments: Sequence[Ratio]) -> Ratio:
        """E(Π value**order), given the arguments."""
        if self.raw_moments:
            return self.raw_moments(orders[0], *arguments)
        lower = product(*(range(1, order + 1) if order else [0] for order in orders))
        return total(
            math.prod(int(stirling(n, k)) for n, k in zip(orders, ks)) * self._factorial_moment(ks, arguments)
            for ks in lower
        )

    def _factorial_moment(self, orders: tuple[int, ...], arguments: Sequence[Ratio]) -> Ratio:
        if self.factorial_moments:
            return self.factorial_moments(orders, *arguments)
        formal = _pgf_derivative(self, orders[0])
        if all(atom.is_Symbol for atom in formal.atoms):
            return formal.subs(dict(zip(self.parameters, arguments)))
        return Ratio.of(self.bind(formal.expr(), [argument.expr() for argument in arguments]))


@cache
def _pgf_derivative(law: Law, order: int) -> Ratio:
    return taylor(law.pgf, ARGUMENT, 1, order)[order] * math.factorial(order)


def _probability(value: sp.Expr, what: str = "a probability") -> tuple[Demand, Demand]:
    return Demand("nonnegative", value, f"{what} must be >= 0"), Demand(
        "nonnegative", 1 - value, f"{what} must be <= 1"
    )


def _positive(*values: sp.Expr) -> tuple[Demand, ...]:
    return tuple(Demand("positive", value, "a shape or scale must be > 0") for value in values)


_n, _p, _r, _m, _a, _b = (sp.Dummy(name) for name in "nprmab")
_TRIALS = Demand("count", _n, "the number of trials must be a count")

BINOMIAL = Law(
    "Binomial",
    (_n, _p),
    (_TRIALS, *_probability(_p)),
    pgf=(1 + _p * (ARGUMENT - 1)) ** _n,
    pmf=Choose(_n, VALUE) * _p**VALUE * (1 - _p) ** (_n - VALUE),
    upper=_n,
    factorial_moments=lambda k, n, p: falling(n, k[0]) * p ** k[0],
    additive=0,
)
POISSON = Law(
    "Poisson",
    (_m,),
    (Demand("nonnegative", _m, "a Poisson mean must be >= 0"),),
    pgf=sp.exp(_m * (ARGUMENT - 1)),
    pmf=sp.exp(-_m) * _m**VALUE / sp.factorial(VALUE),
    factorial_moments=lambda k, mean: mean ** k[0],
    additive=0,
)
NEGATIVE_BINOMIAL = Law(
    "NegativeBinomial",
    (_r, _p),
    (
        Demand("nonnegative", _r, "a negative binomial size must be >= 0"),
        Demand("positive", _p, "a success probability must be > 0"),
        _probability(_p)[1],
    ),
    pgf=(_p / (1 - (1 - _p) * ARGUMENT)) ** _r,
    pmf=Choose(_r + VALUE - 1, VALUE) * _p**_r * (1 - _p) ** VALUE,
    factorial_moments=lambda k, r, p: rising(r, k[0]) * ((1 - p) / p) ** k[0],
    additive=0,
    limit=(1 - _p, "Poisson"),
)
BETA = Law(
    "Beta",
    (_a, _b),
    _positive(_a, _b),
    upper=sp.S.One,
    raw_moments=lambda k, a, b: rising(a, k) / rising(a + b, k),
    is_count=False,
)
GAMMA = Law(
    "Gamma",
    (_a, _b),
    _positive(_a, _b),
    raw_moments=lambda k, shape, scale: rising(shape, k) * scale**k,
    is_count=False,
)
_beta_binomial = Choose(_a + VALUE - 1, VALUE) * Choose(_b + _n - VALUE - 1, _n - VALUE) / Choose(_a + _b + _n - 1, _n)
BETA_BINOMIAL = Law(
    "BetaBinomial",
    (_n, _a, _b),
    (_TRIALS, *_positive(_a, _b)),
    pgf=Total.over(_beta_binomial * ARGUMENT**VALUE, VALUE, 0, _n),
    pmf=_beta_binomial,
    upper=_n,
    factorial_moments=lambda k, n, a, b: falling(n, k[0]) * rising(a, k[0]) / rising(a + b, k[0]),
)
PRIMITIVE = {law.name: law for law in (BINOMIAL, POISSON, NEGATIVE_BINOMIAL, BETA, GAMMA, BETA_BINOMIAL)}


@cache
def multinomial(cells: int) -> Law:
    """The first `cells` cells; the last, with the remaining probability, is implied."""
    if cells == 1:
        return BINOMIAL
    chances = [sp.Dummy(f"p{i}") for i in range(cells)]
    arguments = tuple(sp.Dummy(f"z{i}") for i in range(cells))
    return Law(
        "Multinomial",
        (_n, *chances),
        (_TRIALS, *(_probability(p)[0] for p in chances), _probability(sum(chances), "the probabilities' sum")[1]),
        pgf=(1 + sum(p * (z - 1) for p, z in zip(chances, arguments))) ** _n,
        upper=_n,
        factorial_moments=lambda ks, n, *ps: math.prod((p**k for p, k in zip(ps, ks)), start=falling(n, sum(ks))),
        arguments=arguments,
    )


def free_moment(process: str, order: int) -> sp.Symbol:
    """The symbol for a third or higher moment of an unspecified law."""
    return sp.Symbol(f"E({variable(process)}^{order})")


def unspecified(process: str) -> Law:
    """A count law of which only the mean and the variance have names."""

    def raw_moments(order: int, mean: Ratio, variance: Ratio) -> Ratio:
        return (ONE, mean, variance + mean**2)[order] if order < 3 else Ratio.atom(free_moment(process, order))

    label = sp.Dummy(process)
    return Law(
        "IID",
        (_a, _b),
        (
            Demand("nonnegative", _a, "a count's mean must be >= 0"),
            Demand("nonnegative", _b, "a variance must be >= 0"),
        ),
        pgf=Pgf(label, ARGUMENT, 0),
        pmf=Mass(label, VALUE),
        raw_moments=raw_moments,
        unspecified=process,
    )


def require_pgf(law: Law) -> sp.Expr:
    if law.pgf is None:
        raise NoClosedFormError(
            f"a {law.name} draw has no generating function here: it has one as the probability of one Binomial "
            "(Beta) or the mean of one Poisson (Gamma); symcount.simulate gives the law numerically"
        )
    return law.pgf
