"""One time step, rearranged to end with the observation and to carry as little as possible."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from derivations.algebra.graphs import components
from derivations.algebra.ratio import Ratio
from derivations.errors import UnsupportedError
from derivations.language import laws
from derivations.language.draws import Draw, first_order, fold_mixtures, needed_for
from derivations.language.expect import Stepper
from derivations.language.variables import offset_of, process_of, shifted, variable, variables_in
from derivations.model import Model, per_model


@dataclass(frozen=True)
class MarkovStep:
    draws: list[Draw]  # they use the past only through the carried values, which come last
    meanings: dict[str, sp.Expr]  # of the carried values
    period: int  # every lag is a multiple of it, so the series is that many independent ones, interleaved
    delays: dict[str, int]  # by how many steps each process was put off
    real: set[str]  # the processes and carried values that are not whole numbers
    few: set[str]  # those that take few values
    is_monotone: bool  # every term of the observation is >= 0, so the data bound each


def require_specified(model: Model) -> None:
    if model.unspecified:
        raise UnsupportedError(
            "a model with an IID law has moments and moment fits only; "
            "name the law, as in Poisson(mu), for likelihoods, simulation, forecasts and tests",
            model.unspecified[0].place,
        )


def binomials(draw: Draw) -> list[Draw]:
    """A multinomial as one binomial for each cell, given those before it."""
    if len(draw.targets) == 1:
        return [draw]
    (trials, *chances), cells = draw.arguments, [variable(target) for target in draw.targets]
    return [
        Draw((target,), laws.BINOMIAL, (trials - sum(cells[:i]), chances[i] / (1 - sum(chances[:i]))), draw.place)
        for i, target in enumerate(draw.targets)
    ]


def _recursive(draws: Sequence[Draw], among: set[str]) -> set[str]:
    inputs = {d.targets[0]: {process_of(s) for s in d.inputs} & among for d in draws if d.targets[0] in among}
    return {p for cycle in components(inputs, inputs.__getitem__) for p in cycle if len(cycle) > 1 or p in inputs[p]}


def _inlined(draws: list[Draw], process: str) -> list[Draw]:
    (definition,) = next(draw for draw in draws if draw.targets == (process,)).arguments

    def values(draw: Draw) -> dict[sp.Symbol, sp.Expr]:
        return {s: shifted(definition, offset_of(s)) for s in draw.inputs if process_of(s) == process}

    return [draw.substituted(values(draw)) for draw in draws if draw.targets != (process,)]


def _simplified(model: Model) -> tuple[list[Draw], set[str]]:
    """The draws behind the observation, without the formulas that need no memory; and the real-valued ones left."""
    require_specified(model)
    draws = fold_mixtures(needed_for([model.observed], model.draws))
    for draw in draws:
        if draw.law and not draw.law.is_count:
            raise UnsupportedError(
                f"this {draw.law.name} draw cannot be summed out, so the model has moments, moment fits and simulation "
                "only; a Beta can be the probability of one Binomial, and a Gamma can scale the mean of one Poisson",
                draw.place,
            )
    real = {draw.targets[0] for draw in draws} - model.support.integer
    memory = _recursive(draws, real)
    for process in sorted(real - memory):
        draws = _inlined(draws, process)
    for process in [d.targets[0] for d in draws if d.law is None and d.targets[0] not in {model.observed, *real}]:
        uses = [(draw, s) for draw in draws for s in draw.inputs if process_of(s) == process]
        if len(uses) == 1 and uses[0][0].law is None and uses[0][1] in sp.Add.make_args(uses[0][0].arguments[0]):
            draws = _inlined(draws, process) if offset_of(uses[0][1]) == 0 else draws
    return draws, memory


def _delayed(draws: list[Draw], observed: str) -> tuple[list[Draw], int, dict[str, int]]:
    """Put each draw off until the step in which the observation first depends on it."""
    home = {target: i for i, draw in enumerate(draws) for target in draw.targets}
    delay, waiting = {home[observed]: 0}, [home[observed]]
    while waiting:
        user = waiting.pop()
        for symbol in draws[user].inputs:
            if (wait := delay[user] - int(offset_of(symbol))) < delay.get(source := home[process_of(symbol)], math.inf):
                delay[source] = wait
                waiting.append(source)
    lags = {
        i: {s: delay[i] - int(offset_of(s)) - delay[home[process_of(s)]] for s in draws[i].inputs}
        for i in sorted(delay)
    }
    period = math.gcd(*(lag for own in lags.values() for lag in own.values())) or 1
    order = sorted(lags, key=lambda i: -delay[i])
    moved = ({s: variable(process_of(s), -lag // period) for s, lag in lags[i].items()} for i in order)
    return (
        [draws[i].substituted(values) for i, values in zip(order, moved)],
        period,
        {p: delay[i] for p, i in home.items() if i in delay},
    )


@per_model
def markov_step(model: Model, real_as_given: bool = False) -> MarkovStep:
    """With `real_as_given`, real-valued recursions are left out and stand as symbols: see `determined_recursions`."""
    draws, real = _simplified(model)
    final = next(draw for draw in draws if model.observed in draw.targets)
    terms = sp.Add.make_args(final.arguments[0]) if final.law is None else ()
    is_monotone = all(model.support.is_nonnegative(term) for term in terms)
    if real_as_given:
        given = {s: covariate(s) for draw in draws for s in draw.inputs if process_of(s) in real}
        draws = [draw.substituted(given) for draw in draws if draw.targets[0] not in real]
    draws, period, delays = _delayed(draws, model.observed)
    draws, meanings = first_order(draws)
    few = set(model.support.largest)
    for name, meaning in meanings.items():
        processes = set(map(process_of, variables_in(meaning)))
        real |= {name} if processes & real else set()
        few |= {name} if processes <= few else set()
    return MarkovStep(draws, meanings, period, delays, real, few, is_monotone)


def covariate(symbol: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"given {symbol}")


@per_model
def determined_recursions(model: Model) -> tuple[list[Draw], list[sp.Symbol]]:
    """The real-valued recursions, which the observed past must determine, and their values that other draws use."""
    draws, real = _simplified(model)
    recursions = [draw for draw in draws if draw.targets[0] in real]
    for draw in recursions:
        if any(process_of(s) not in {*real, model.observed} for s in draw.inputs):
            raise UnsupportedError(
                "this real-valued state depends on hidden draws, so the model has no likelihood here; "
                "use method 'yw' or 'mom'",
                draw.place,
            )
    used = variables_in(*(a for draw in draws if draw.targets[0] not in real for a in draw.arguments))
    return recursions, [symbol for symbol in used if process_of(symbol) in real]


@per_model
def one_step_moments(model: Model) -> list[sp.Expr]:
    """The observation's mean and variance, given the carried values."""
    step, largest = markov_step(model, True), model.support.largest
    carried = {name: largest[process_of(m)] for name, m in step.meanings.items() if m.is_Symbol and name in step.few}
    stepper = Stepper(step.draws, largest | carried, model.symbols)
    position = stepper.position[model.observed]
    mean, square = (
        stepper.ratio(stepper.push({((0, position, k),): Ratio.of(1)}, lambda t, _: t == 0)) for k in (1, 2)
    )
    return [mean.expr(), (square - mean**2).expr()]
