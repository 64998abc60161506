"""Expectations that involve powers z**X, probabilities, and conditioning on single variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations

import sympy as sp

from derivations.algebra.functions import Mass, Pgf
from derivations.algebra.normal import Normaliser
from derivations.algebra.ratio import Ratio
from derivations.algebra.signs import Facts
from derivations.algebra.tidy import compact, factored, falling, merged
from derivations.engine.coefficients import coefficient
from derivations.engine.context import Context
from derivations.engine.lags import expectation, given_past, latest_time, monomials
from derivations.engine.pgf import joint_pgf, pgf_given
from derivations.engine.products import recognise, tidy_pgf
from derivations.errors import LanguageError, NoClosedFormError
from derivations.language.generating import NUMERIC_ROUTE, Term, multiply
from derivations.language.variables import is_variable, offset_of, process_of, shifted, variable, variables_in

Given = Mapping[sp.Symbol, sp.Expr]  # a variable that is merely named is its own value
Pgfs = Callable[[Mapping[sp.Symbol, sp.Expr]], sp.Expr]


def has_powers(expr: sp.Expr) -> bool:
    return any(variables_in(power.as_base_exp()[1]) for power in expr.atoms(sp.Pow, sp.exp))


def mean(context: Context, expr: sp.Expr) -> sp.Expr:
    if not has_powers(expr):
        return expectation(context, expr)
    return _by_pgf(context, expr, lambda bases: joint_pgf(context, bases))


def mean_given_past(context: Context, expr: sp.Expr, time: sp.Expr, given: Sequence[sp.Symbol] = ()) -> sp.Expr:
    if has_powers(expr):
        return _by_pgf(context, expr, lambda bases: pgf_given(context, bases, time, given), is_stationary=False)
    positions = [context.model.stepper.position[process_of(s)] for s in given if offset_of(s) == time]
    last = max(positions, default=None)
    if last is not None:  # the other cells of a multinomial are drawn with it
        last = context.model.stepper.position[context.model.stepper.draws[last].targets[-1]]
    return given_past(context, expr, time, last)


def _by_pgf(context: Context, expr: sp.Expr, pgf_of: Pgfs, is_stationary: bool = True) -> sp.Expr:
    """Each term is a product of powers z**X and X**k; the latter are derivatives of the pgf."""
    results = []
    value = Ratio.of(expr)
    atoms = [atom for atom in value.atoms if not atom.is_Symbol and variables_in(atom)]
    for orders, rest in value.numerator.collect(atoms).items():
        product = sp.Mul(*(atom**k for atom, k in zip(atoms, orders))) / value.denominator.expr()
        term, scale = multiply(Term(), product, {})
        bases = {symbol: factored(base) for symbol, base in sorted(term.bases, key=lambda pair: str(pair[0]))}
        if not all(map(is_variable, bases)) or variables_in(*scale.atoms, *bases.values()):
            raise NoClosedFormError(f"the mean of {product} has no closed form; {NUMERIC_ROUTE}")
        for monomial, weight in monomials(rest):
            if is_stationary:
                expectation(context, monomial)  # for the conditions under which it exists
            results.append(compact(weight * scale) * _mixed(context, bases, monomial, pgf_of))
    if not _is_pgf(context, expr):
        context.law = None
    return sp.Add(*results)


def _is_pgf(context: Context, expr: sp.Expr) -> bool:
    """Whether it is a product of powers z**X, each with an argument and a variable of its own."""
    bases, exponents = zip(*(factor.as_base_exp() for factor in sp.Mul.make_args(expr)))
    are_arguments = all(base.is_Symbol and base not in context.model.symbols for base in bases)
    return are_arguments and all(map(is_variable, exponents)) and len(set(exponents)) == len(bases)


def _mixed(context: Context, bases: dict[sp.Symbol, sp.Expr], monomial: sp.Expr, pgf_of: Pgfs) -> sp.Expr:
    arguments = _arguments(context, [*bases, *variables_in(monomial)])
    if not arguments:
        return sp.S.One
    pgf = tidy_pgf(pgf_of(arguments), list(arguments.values()))
    context.law = recognise(pgf, list(arguments.values())) if monomial == 1 else None
    for symbol, base in bases.items():
        context.arguments |= base.free_symbols - set(context.model.symbols)
        if not _is_entire(context, pgf, arguments[symbol]):  # past the radius of convergence the formula means nothing
            if (abs(base) - 1).is_positive:
                raise NoClosedFormError(f"this generating function is derived only from -1 to 1; {NUMERIC_ROUTE}")
            context.need(1 - base, is_necessary=False)
            context.need(1 + base, is_necessary=False)
    if monomial != 1:
        for symbol, order in monomial.as_powers_dict().items():
            for _ in range(order):
                pgf = arguments[symbol] * pgf.diff(arguments[symbol])
    return at_arguments(context, pgf, {z: bases.get(symbol, sp.S.One) for symbol, z in arguments.items()})


def _arguments(context: Context, symbols: Sequence[sp.Symbol]) -> dict[sp.Symbol, sp.Symbol]:
    for symbol in symbols:
        if not context.model.support.is_count(process_of(symbol)):
            raise NoClosedFormError(f"{symbol} is not a count, so it has no generating function or probabilities here")
    return {symbol: sp.Dummy("z") for symbol in symbols}


def _is_entire(context: Context, pgf: sp.Expr, z: sp.Symbol) -> bool:
    if not pgf.has(z) or pgf == z:
        return True
    if pgf.is_Pow:
        is_count = is_variable(pgf.exp) and context.model.support.is_count(process_of(pgf.exp))
        return _is_entire(context, pgf.base, z) and (is_count or context.is_count(pgf.exp))
    plain = pgf.is_Add or pgf.is_Mul or isinstance(pgf, sp.exp | Pgf)  # a Pgf is what it is wherever it exists
    return plain and all(_is_entire(context, part, z) for part in pgf.args)


def at_arguments(context: Context, pgf: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Put in the arguments, and the moments and probabilities of IID laws that their pgfs then stand for."""
    pgf = pgf.xreplace(values)
    known = {}
    for call in pgf.atoms(Pgf):
        label, z, order = call.args
        draw = next(d for d in context.model.unspecified if d.law and d.law.unspecified == label.name)
        if z == 0:
            known[call] = sp.factorial(order) * Mass(label, order)
        elif z == 1 and draw.law:
            powers = falling(Ratio.atom(x := sp.Dummy()), int(order)).coefficients(x)
            arguments = [Ratio.of(argument) for argument in draw.arguments]
            known[call] = sum(c * draw.law.moment((k,), arguments) for k, c in enumerate(powers)).expr()  # type: ignore[union-attr]
    return pgf.xreplace(known)


def _coefficients(context: Context, pgf: sp.Expr, orders: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    for z, order in orders.items():
        pgf = coefficient(context, pgf, z, order)
    return pgf


def _impossible(given: Given) -> LanguageError:
    event = ", ".join(f"{symbol} = {value}" for symbol, value in given.items())
    return LanguageError(f"the condition {event} has probability 0, so nothing is defined given it")


def _within_support(context: Context, given: Given) -> None:
    """Keep the given values within the bounds that the model sets, on each alone and on one by another."""
    support = context.model.support
    context.given.extend(given.items())
    valued = {symbol: value for symbol, value in given.items() if symbol != value}
    margins = []
    for symbol, value in valued.items():
        if process_of(symbol) in support.integer and value.is_Rational and not value.is_Integer:
            raise _impossible(valued)
        if support.is_nonnegative(variable(process_of(symbol))):
            ceiling = support.ceiling(process_of(symbol))
            margins += [value] if ceiling is None else [value, ceiling - value]
    for larger, smaller in permutations(valued, 2):
        is_near = offset_of(larger) - offset_of(smaller) in range(-context.model.lag, context.model.lag + 1)
        if is_near and support.is_nonnegative(shifted(larger - smaller, -offset_of(larger))):
            margins.append(valued[larger] - valued[smaller])
    for margin in margins:
        if margin.is_negative:
            raise _impossible(valued)
        context.need(margin)


def _markov(context: Context, given: Given, conditional: Callable[[sp.Expr], sp.Expr]) -> sp.Expr | None:
    """The conditional mean given the whole past, if the given variables are all that it depends on."""
    try:
        result = conditional(latest_time(context, list(given)))
    except NoClosedFormError:
        return None
    markers = {symbol: sp.Dummy() if symbol == value else value for symbol, value in given.items()}
    result = result.xreplace(markers)
    if variables_in(result) and not has_powers(result):
        result = Ratio.of(result).expr() if not any(map(is_variable, Ratio.of(result).symbols)) else result
    return None if variables_in(result) else result.xreplace({markers[s]: s for s in given if s == given[s]})


def mean_given(context: Context, expr: sp.Expr, given: Given) -> sp.Expr:
    """E(expr | the given variables have the given values)."""
    _within_support(context, given)
    expr = expr.xreplace(given) if all(symbol != value for symbol, value in given.items()) else expr
    if not variables_in(expr):
        return expr
    found = _markov(context, given, lambda time: mean_given_past(context, expr, time, list(given)))
    if found is not None:
        return found
    marks = _arguments(context, list(given))
    marked = sp.Mul(*(y**symbol for symbol, y in marks.items()))
    conditions = dict(context.conditions)
    joint, marginal = mean(context, expr * marked), joint_pgf(context, marks)
    context.conditions = {
        **conditions,
        **{c: None for c in context.conditions if not c.value.symbols & set(marks.values())},
    }
    context.arguments -= set(marks.values())
    context.law = None
    if len(given) == 1 and not has_powers(expr):
        ((symbol, y),) = marks.items()
        if (line := _regression(context, expr, symbol, y, joint, marginal)) is not None:
            return line[0] + line[1] * given[symbol]
    orders = {y: given[symbol] for symbol, y in marks.items()}
    return _quotient(_coefficients(context, joint, orders), _coefficients(context, marginal, orders), given)


def _quotient(joint: sp.Expr, marginal: sp.Expr, given: Given) -> sp.Expr:
    if marginal == 0:
        raise _impossible(given)
    if marginal.is_Add:
        return joint / marginal
    return sp.Add(*(merged(term, 1 / marginal) for term in sp.Add.make_args(joint)))


def _regression(
    context: Context, expr: sp.Expr, symbol: sp.Symbol, y: sp.Symbol, joint: sp.Expr, marginal: sp.Expr
) -> tuple[sp.Expr, sp.Expr] | None:
    """The least-squares line, if E(expr·y**X) proves that it is the conditional mean."""
    steps = context.moments.steps
    centre, average = expectation(context, symbol), expectation(context, expr)
    variance = expectation(context, symbol**2) - centre**2
    slope = factored(steps.exact((expectation(context, expr * symbol) - average * centre) / variance))
    intercept = factored(steps.exact(average - slope * centre))
    fitted = intercept * marginal + slope * y * marginal.diff(y)
    facts = Facts([*(c.value for c in context.hypotheses), Ratio.atom(y), 1 - Ratio.atom(y)])
    return None if Normaliser(context, facts, steps.exact)(joint - fitted) else (intercept, slope)


def probability(context: Context, event: Given, given: Given, time: sp.Expr | None = None) -> sp.Expr:
    """P(event), given some variables or else, with a `time`, the whole past."""
    _within_support(context, given)
    certain = sp.Mul(*(sp.KroneckerDelta(value, given[symbol]) for symbol, value in event.items() if symbol in given))
    event = {symbol: value for symbol, value in event.items() if symbol not in given}
    _arguments(context, list(event))
    if any(value.is_Number and (value < 0 or not value.is_Integer) for value in event.values()):
        return sp.S.Zero
    doubtful = [value for value in event.values() if not context.is_count(value)]
    # A sum or a claim may run through negative values, where a pmf's formula need not vanish.
    may_be_negative = bool(context.ranges or context.is_claim)
    if context.is_claim and not context.ranges:
        doubtful = [value for value in doubtful if not context.eventually(value)]
    for value in () if may_be_negative else doubtful:
        context.need(value)
    result = certain * _chance(context, event, given, time) if event else certain
    if may_be_negative and doubtful:
        return sp.Piecewise((result, sp.And(*(value >= 0 for value in doubtful))), (0, True))
    return result


def _chance(context: Context, event: Given, given: Given, time: sp.Expr | None) -> sp.Expr:
    arguments = _arguments(context, list(event))
    orders = {arguments[symbol]: value for symbol, value in event.items()}
    if time is not None:
        pgf = pgf_given(context, arguments, time)
    elif given:
        pgf = _markov(context, given, lambda latest: pgf_given(context, arguments, latest, list(given)))
    else:
        return _joint_probability(context, event)
    if pgf is None:
        joint, marginal = _joint_probability(context, {**event, **given}), _joint_probability(context, given)
        context.law = None
        return _quotient(joint, marginal, given)
    pgf = tidy_pgf(pgf, list(orders))
    context.law = recognise(pgf, list(orders))
    return _coefficients(context, pgf, orders)


def _joint_probability(context: Context, event: Given) -> sp.Expr:
    if len(event) > 1:  # a Markov chain's joint law is a product of transition probabilities
        latest = latest_time(context, list(event))
        last = max(
            (s for s in event if offset_of(s) == latest), key=lambda s: context.model.stepper.position[process_of(s)]
        )
        earlier = {symbol: value for symbol, value in event.items() if symbol != last}
        z = _arguments(context, [last])
        pgf = _markov(context, earlier, lambda time: pgf_given(context, z, time, list(earlier)))
        if pgf is not None:
            step = coefficient(context, tidy_pgf(pgf, [z[last]]), z[last], event[last])
            result = step * _joint_probability(context, earlier)
            context.law = None
            return result
    arguments = _arguments(context, list(event))
    pgf = tidy_pgf(joint_pgf(context, arguments), list(arguments.values()))
    context.law = recognise(pgf, list(arguments.values()))
    return _coefficients(context, pgf, {arguments[symbol]: value for symbol, value in event.items()})
