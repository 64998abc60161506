"""Probabilities as coefficients of generating functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy as sp

from derivations import limits
from derivations.algebra.functions import Choose, Coefficient, Mass, Pgf, Total
from derivations.algebra.ratio import Ratio
from derivations.algebra.sequences import SHIFT, first_terms, general_term
from derivations.algebra.series import taylor
from derivations.algebra.tidy import SHORT, factored, merged
from derivations.engine.context import Context
from derivations.engine.products import as_powers
from derivations.errors import LimitError

_BINOMIAL_FROM = 3  # a lower power of a linear factor reads better written out
_EXPANDED_ORDER, _EXPANDING_WORK = 6, 500_000  # beyond either, a coefficient is too long to be worth writing out


@dataclass(frozen=True)
class _Piece:
    """A factor of a generating function whose coefficients are known."""

    term: Callable[[sp.Expr], sp.Expr]
    degree: sp.Expr = sp.oo


def coefficient(context: Context, expr: sp.Expr, z: sp.Symbol, order: sp.Expr) -> sp.Expr:
    """The coefficient of z**order: a finite sum where the factors are of known kinds, else a `Coefficient`."""
    if z not in expr.free_symbols:
        return expr * sp.KroneckerDelta(order, 0)
    if order.is_Integer and order > limits.EXPONENT:
        raise LimitError(f"fixed values go up to {limits.EXPONENT:,}; use a symbol and give it a value")
    if order == 0 and not (value := expr.subs(z, 0)).has(sp.nan, sp.zoo) and not expr.has(Pgf):
        return value
    if expr.is_Add:
        return sp.Add(*(coefficient(context, term, z, order) for term in expr.args))
    outside, inside = expr.as_independent(z, as_Add=False)
    for factor in sp.Mul.make_args(inside):
        if isinstance(factor, Total) and sp.oo not in factor.args:
            term, low, high = factor.args
            (index,) = term.variables
            with context.ranging(index, low, high):
                summand = coefficient(context, term.expr * (inside / factor), z, order)
            return outside * Total.over(summand, index, low, high)
        if factor.is_Add and any(not atom.is_Symbol and atom.has(z) for atom in Ratio.of(factor).atoms):
            return outside * sp.Add(*(coefficient(context, term * (inside / factor), z, order) for term in factor.args))
    found = _pieces(context, inside, z)
    if found is None:
        if (short := _expanded(inside, z, order)) is not None:
            return outside * short
        name = sp.Dummy("u")
        return outside * Coefficient(sp.Lambda(name, inside.xreplace({z: name})), order)
    constant, shift, pieces = found
    if not pieces:
        return outside * constant * sp.KroneckerDelta(order, shift)
    result = _convolution(pieces, order - shift)
    guard = 1 if shift == 0 else sp.Piecewise((1, order >= shift), (0, True))
    return merged(outside, constant, result if len(pieces) > 1 else guard * result)


def _expanded(product: sp.Expr, z: sp.Symbol, order: sp.Expr) -> sp.Expr | None:
    """A low coefficient of polynomials and their exponentials; other powers would bring in poles that it has not."""
    parts = (factor.exp if isinstance(factor, sp.exp) else factor for factor in sp.Mul.make_args(product))
    if order not in range(_EXPANDED_ORDER + 1) or not all(part.is_polynomial(z) for part in parts):
        return None
    try:
        with limits.allowance(_EXPANDING_WORK):
            value = taylor(product, z, 0, int(order))[-1]
            return factored(value) if value.size < SHORT else None
    except limits.WorkLimitError:
        return None


def _pieces(context: Context, product: sp.Expr, z: sp.Symbol) -> tuple[sp.Expr, sp.Expr, list[_Piece]] | None:
    """A constant, a power of z, and the other factors."""
    ratios = [
        factor for factor in sp.Mul.make_args(product) if factor.is_rational_function(z) and not _is_binomial(factor, z)
    ]
    rational = Ratio.of(sp.Mul(*ratios))
    found = as_powers(product / sp.Mul(*ratios), [z], 0)
    constant, others = found.rest.as_independent(z, as_Add=False)
    shift = found.bases.pop(Ratio.atom(z), Ratio.of(0)).expr()
    while not rational.numerator.coefficients(z)[0]:
        rational, shift = rational / z, shift + 1
    pieces = []
    for base, power in found.bases.items():
        if power.number is not None and power.number.is_Integer and power.number < _BINOMIAL_FROM:
            rational *= base ** int(power.number)
        elif base.degree(z) == 1:
            slope = base.coefficients(z)[1]
            exponent = factored(power)
            if context.is_count(exponent) or not all(t.could_extract_minus_sign() for t in sp.Add.make_args(exponent)):
                piece, constant = _binomial(context, slope, exponent, constant)
            else:
                piece = _Piece(partial(_negative_binomial_term, -exponent, factored(-slope)))
            pieces.append(piece)
        else:
            return None
    pieces.sort(key=lambda piece: (piece.degree is sp.oo, len(piece.degree.free_symbols), str(piece.degree)))
    if z in rational.atoms:
        pieces.append(_rational(rational.subs({z: SHIFT})))
    else:
        constant *= factored(rational)
    if found.exponent.symbols & {z}:
        parts = found.exponent.coefficients(z)
        if len(parts) != 2 or any(z in part.symbols for part in parts):
            return None
        pieces.append(_Piece(lambda k: factored(parts[1]) ** k / sp.factorial(k)))
    constant *= sp.exp(factored(found.exponent.coefficients(z)[0]))
    for factor in sp.Mul.make_args(others) if others != 1 else ():
        if not isinstance(factor, Pgf) or factor.args[2] != 0:
            return None
        if (scale := factored(Ratio.of(factor.args[1]) / z)).has(z):
            return None
        pieces.append(_Piece(lambda k, law=factor.args[0], scale=scale: Mass(law, k) * scale**k))  # type: ignore[misc]
    return constant, shift, pieces


def _is_binomial(factor: sp.Expr, z: sp.Symbol) -> bool:
    base, power = factor.as_base_exp()
    return bool(
        power.is_Integer and power >= _BINOMIAL_FROM and base.is_polynomial(z) and Ratio.of(base).degree(z) == 1
    )


def _binomial(context: Context, slope: Ratio, size: sp.Expr, constant: sp.Expr) -> tuple[_Piece, sp.Expr]:
    """(1 + slope·z)**size, written without the pole that the slope has where its constant term was 0."""
    if not context.is_count(size):
        return _Piece(lambda k: Choose(size, k) * factored(slope) ** k), constant
    for factor in sp.Mul.make_args(constant):
        base, exponent = factor.as_base_exp()
        if exponent == size and (Ratio.of(base) / slope.denominator).denominator == Ratio.of(base).denominator:
            success = factored(slope * base)
            return _Piece(partial(_binomial_term, size, success, base), size), constant / factor
    return _Piece(lambda k: Choose(size, k) * factored(slope) ** k, size), constant


def _binomial_term(size: sp.Expr, success: sp.Expr, failure: sp.Expr, k: sp.Expr) -> sp.Expr:
    return Choose(size, k) * success**k * failure ** (size - k)


def _negative_binomial_term(size: sp.Expr, failure: sp.Expr, k: sp.Expr) -> sp.Expr:
    return Choose(size + k - 1, k) * failure**k


def _rational(generating: Ratio) -> _Piece:
    index = sp.Dummy()
    general, start = general_term(generating, index)
    early = [
        factored(value - Ratio.of(general.subs(index, k))) * sp.KroneckerDelta(index, k)
        for k, value in enumerate(first_terms(generating, start))
    ]
    return _Piece(lambda k: sp.Add(general, *early).subs(index, k))


def _convolution(pieces: list[_Piece], order: sp.Expr) -> sp.Expr:
    first, *others = pieces
    if not others:
        return first.term(order)
    index = sp.Dummy("m")
    room = sp.Add(*(piece.degree for piece in others))
    low = 0 if room.has(sp.oo) else sp.Max(0, order - room)
    summand = first.term(index) * _convolution(others, order - index)
    return Total.over(summand, index, low, sp.Min(order, first.degree))
