"""The catalogue: each entry is model text, written out for the orders asked for."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from derivations import limits
from derivations.errors import LanguageError, ParameterError

if TYPE_CHECKING:
    from derivations.model import Model

INNOVATIONS = {
    "poisson": "Poisson(lam)",
    "nb": "NegativeBinomial(r, p)",
    "geometric": "Geometric(p)",
    "zip": "ZeroInflated(omega, Poisson(lam))",
    "lindley": "PoissonLindley(c)",
    "generic": "IID(mu, s2)",
}
_BINOMIAL_CHANCES = "beta = pi*(1 - rho)\nalpha = beta + rho"


def _innovation(innovations: str, mean: str = "lam") -> str:
    if innovations not in INNOVATIONS:
        raise ParameterError(f"innovations must be one of {', '.join(INNOVATIONS)}; got {innovations!r}")
    return f"e[t] ~ {INNOVATIONS[innovations].replace('lam', mean)}"


def _lags(order: int) -> range:
    return range(1, order + 1)


def _sum(terms: Iterable[str]) -> str:
    return " + ".join(terms)


def _iid(innovations: str = "poisson") -> str:
    """Independent counts"""
    return _innovation(innovations).replace("e[t]", "X[t]")


def _inar1(innovations: str = "poisson", lag: int = 1) -> str:
    """INAR(1); a larger lag makes it seasonal"""
    return f"X[t] = thin(alpha, X[t-{lag}]) + e[t]\n{_innovation(innovations)}"


def _inar1_geometric() -> str:
    """INAR(1) whose marginal law is Geometric(pi)"""
    return "X[t] = thin(alpha, X[t-1]) + e[t]\ne[t] = Bernoulli(1 - alpha)*Geometric(pi)"


def _inar1_nb_marginal() -> str:
    """INAR(1) whose marginal law is NegativeBinomial(r, pi)"""
    return (
        "pgf Innovation(z | a, n, p) = ((1 - (1 - p)*(1 - a + a*z))/(1 - (1 - p)*z))^n, "
        "0 <= a <= 1, n > 0, 0 < p <= 1\n"
        "X[t] = thin(alpha, X[t-1]) + e[t]\ne[t] ~ Innovation(alpha, r, pi)"
    )


def _inar_independent(p: int = 2, innovations: str = "poisson") -> str:
    """INAR(p) with independent thinnings (Du and Li)"""
    return f"X[t] = {_sum(f'thin(a{i}, X[t-{i}])' for i in _lags(p))} + e[t]\n{_innovation(innovations)}"


def _inar_coupled(p: int = 2, innovations: str = "poisson") -> str:
    """INAR(p) with multinomial thinning (Alzaid and Al-Osh)"""
    names = "UV" if p == 2 else [f"U{i}" for i in _lags(p)]
    return (
        f"{', '.join(f'{name}[t]' for name in names)} ~ Multinomial(X[t], {', '.join(f'a{i}' for i in _lags(p))})\n"
        f"X[t] = {_sum(f'{name}[t-{i}]' for i, name in enumerate(names, 1))} + e[t]\n{_innovation(innovations)}"
    )


def _binomial_ar1() -> str:
    """Binomial AR(1), on 0, ..., n"""
    return f"{_BINOMIAL_CHANCES}\nX[t] = thin(alpha, X[t-1]) + thin(beta, n - X[t-1])"


def _beta_binomial_ar1() -> str:
    """Binomial AR(1) with beta-distributed thinning probabilities"""
    return (
        f"{_BINOMIAL_CHANCES}\ns = (1 - phi)/phi\n"
        "X[t] = thin(Beta(s*alpha, s*(1 - alpha)), X[t-1]) + thin(Beta(s*beta, s*(1 - beta)), n - X[t-1])"
    )


def _rcinar1(innovations: str = "poisson") -> str:
    """Random-coefficient INAR(1), with a beta-distributed thinning probability of mean alpha"""
    return f"s = (1 - phi)/phi\nX[t] = thin(Beta(s*alpha, s*(1 - alpha)), X[t-1]) + e[t]\n{_innovation(innovations)}"


def _ndarma(p: int = 1, q: int = 1, innovations: str = "poisson") -> str:
    """NDARMA(p, q): a copy of one past value or innovation (Jacobs and Lewis)"""
    sources = [(f"A{i}[t]", f"phi{i}", f"X[t-{i}]") for i in _lags(p)]
    sources += [(f"B{i}[t]", f"psi{i}", f"e[t-{i}]") for i in _lags(q)]
    if not sources:
        raise ParameterError("NDARMA needs p or q to be 1 or more")
    picks, chances, _ = zip(*sources)
    return (
        f"{', '.join(picks)} ~ Multinomial(1, {', '.join(chances)})\n"
        f"X[t] = {_sum(f'{pick}*{value}' for pick, _, value in sources)} + (1 - {' - '.join(picks)})*e[t]\n"
        f"{_innovation(innovations, 'mu')}"
    )


def _hmm(m: int = 2) -> str:
    """Poisson hidden Markov model with m states"""
    if not 2 <= m <= 5:  # the stationary law of six states, in 30 symbols, is past the allowance of algebra
        raise ParameterError(f"m must be from 2 to 5; got {m}")
    states = range(m)
    stay = [" - ".join(["1", *(f"g{i}{j}" for j in states if j != i)]) for i in states]
    rows = ", ".join(f"[{', '.join(stay[i] if i == j else f'g{i}{j}' for j in states)}]" for i in states)
    return f"S[t] ~ Markov({rows})\nX[t] ~ Poisson(select(S[t], {', '.join(f'l{i}' for i in states)}))"


def _bilinear(innovations: str = "poisson") -> str:
    """Bilinear model with dependent counting series"""
    return f"X[t] = dthin(a, theta, X[t-1]) + dthin(b, delta, X[t-1]*e[t-1]) + e[t]\n{_innovation(innovations, 'mu')}"


def _bilinear_independent(innovations: str = "poisson") -> str:
    """Bilinear model with binomial thinning"""
    return f"X[t] = thin(a, X[t-1]) + thin(b, X[t-1]*e[t-1]) + e[t]\n{_innovation(innovations, 'mu')}"


def _inarch(p: int = 1) -> str:
    """Poisson INARCH(p)"""
    return f"X[t] ~ Poisson(beta + {_sum(f'alpha{i if p > 1 else str()}*X[t-{i}]' for i in _lags(p))})"


def _ingarch11() -> str:
    """Poisson INGARCH(1, 1)"""
    return "M[t] = w + alpha*X[t-1] + beta*M[t-1]\nX[t] ~ Poisson(M[t])"


def _nginar1() -> str:
    """Geometric marginal law under negative binomial thinning"""
    return (
        "W[t] ~ Bernoulli(alpha*mu/(mu - alpha))\n"
        "X[t] = nbthin(alpha, X[t-1]) + W[t]*Geometric(1/(1 + alpha)) + (1 - W[t])*Geometric(1/(1 + mu))"
    )


def _inma(q: int = 1, innovations: str = "poisson") -> str:
    """INMA(q) with independent thinnings"""
    return f"X[t] = e[t] + {_sum(f'thin(b{i}, e[t-{i}])' for i in _lags(q))}\n{_innovation(innovations)}"


def _inarma11(innovations: str = "poisson") -> str:
    """INARMA(1, 1): a hidden pool W releases counts into X, which refills it"""
    return (
        "U[t] = thin(phi, W[t])\nX[t] = U[t] + e[t]\nW[t] = W[t-1] - U[t-1] + thin(kappa, X[t-1])\n"
        f"{_innovation(innovations)}"
    )


def _underreported() -> str:
    """A Poisson INAR(1) of which each count is reported with probability q"""
    return "Y[t] = thin(alpha, Y[t-1]) + Poisson(lam)\nX[t] = thin(q, Y[t])"


_FAMILIES: dict[str, Callable[..., str]] = {
    writer.__name__[1:].replace("_", "-"): writer
    for writer in (
        *(_iid, _inar1, _inar1_geometric, _inar1_nb_marginal, _rcinar1, _nginar1, _inar_independent, _inar_coupled),
        *(_binomial_ar1, _beta_binomial_ar1, _ndarma, _hmm, _bilinear, _bilinear_independent),
        *(_inarch, _ingarch11, _inma, _inarma11, _underreported),
    )
}
_SHORTHANDS: dict[str, tuple[str, dict[str, Any]]] = {
    **{f"inar1-{law}": ("inar1", {"innovations": law}) for law in ("nb", "zip", "lindley", "generic")},
    "inar2-independent": ("inar-independent", {"p": 2}),
    "inar2-coupled": ("inar-coupled", {"p": 2}),
    "ndarma11": ("ndarma", {"p": 1, "q": 1}),
    "hmm2": ("hmm", {"m": 2}),
    "hmm3": ("hmm", {"m": 3}),
    "bilinear-generic": ("bilinear", {"innovations": "generic"}),
    "inarch1": ("inarch", {"p": 1}),
    "inma1": ("inma", {"q": 1}),
}
_CALL = re.compile(r"\s*([A-Za-z][\w-]*)\s*(?:\(([\w\s=,]*)\))?\s*")


def entries() -> dict[str, str]:
    """Every name, with its options, and what it is."""

    def options(values: dict[str, Any]) -> str:
        return f"({', '.join(f'{name}={value}' for name, value in values.items())})" if values else ""

    listed = {
        name + options({p.name: p.default for p in inspect.signature(writer).parameters.values()}): str(writer.__doc__)
        for name, writer in _FAMILIES.items()
    }
    return listed | {name: f"the same as {family}{options(values)}" for name, (family, values) in _SHORTHANDS.items()}


def names() -> list[str]:
    return [*_FAMILIES, *_SHORTHANDS]


def looks_like_name(text: str) -> bool:
    return _CALL.fullmatch(text) is not None


def catalogue(name: str, /, *orders: int, **options: Any) -> Model:
    """A model by name, as in `catalogue("ndarma", p=2, q=1)` or `catalogue("ndarma(p=2, q=1)")`."""
    from derivations.language.arithmetic import suggestion  # here, so that listing the catalogue needs no SymPy
    from derivations.model import from_text

    call = _CALL.fullmatch(name) if isinstance(name, str) else None
    key = call[1].lower().replace("_", "-") if call else str(name)
    if call is None or key not in names():
        hint = suggestion(key, names()) or f"; the catalogue has {', '.join(names())}"
        raise LanguageError(f"no model is called {key}{hint}")
    values: list[Any] = list(orders)
    for item in filter(None, re.sub(r"\s", "", call[2] or "").split(",")):
        option, _, text = item.rpartition("=")
        value = int(text) if text.isdecimal() and len(text) < 9 else text
        if option:
            options[option] = value
        else:
            values.append(value)
    family, preset = _SHORTHANDS.get(key, (key, {}))
    signature = inspect.signature(_FAMILIES[family])
    try:
        chosen = signature.bind(*values, **preset | options).arguments
    except TypeError:
        raise ParameterError(f"{family} takes the options: {', '.join(signature.parameters) or 'none'}") from None
    least = 0 if {"p", "q"} <= signature.parameters.keys() else 1  # one of two orders may be 0
    for option, value in chosen.items():
        if isinstance(signature.parameters[option].default, int) and value not in range(least, limits.MODEL_LAG + 1):
            raise ParameterError(f"{option} must be a whole number from {least} to {limits.MODEL_LAG}; got {value!r}")
    shown = ", ".join(f"{option}={value}" for option, value in chosen.items() if preset.get(option) != value)
    return from_text(_FAMILIES[family](**chosen), f"{key}({shown})" if shown else key)
