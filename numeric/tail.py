"""The tail index: the order from which the stationary moments are infinite.

Far out, every draw from a large count is close to its mean, so the process is multiplied each step by a random factor
A. By Kesten's theorem the index is the κ at which E(A**κ) = 1, or with a hidden chain, that matrix's spectral radius.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import sympy as sp
from scipy import optimize, special

from derivations.algebra.graphs import components
from derivations.algebra.ratio import Ratio
from derivations.errors import UnsupportedError
from derivations.language import laws
from derivations.language.draws import Draw, first_order, needed_for
from derivations.language.variables import process_of, variable, variables_in
from derivations.markov.step import binomials, require_specified
from derivations.model import Model
from derivations.source import Source, as_model
from numeric.chain.masses import masses_of
from numeric.floats import Floats, fast
from numeric.region import region_of

_LARGEST_DRAW, _NODES, _MOST_ROWS = 600, 150, 5_000_000
_HIGHEST_INDEX = 100.0


def _growing(model: Model, draws: list[Draw]) -> set[str]:
    """The processes that lie on an unbounded recursion or depend on one."""
    inputs = {target: [process_of(symbol) for symbol in draw.inputs] for draw in draws for target in draw.targets}
    found: set[str] = set()
    for block in components(inputs, inputs.__getitem__):
        is_cycle = len(block) > 1 or block[0] in inputs[block[0]]
        is_bounded = all(p in model.support.largest or p not in model.support.source for p in block)
        if (is_cycle and not is_bounded) or any(found.intersection(inputs[p]) for p in block):
            found.update(block)
    return found


def _outcomes(draw: Draw, arguments: Floats) -> tuple[Floats, Floats]:
    """Values and log weights, a row for each row of arguments; a continuous law by Gaussian quadrature."""
    if draw.law is None:
        return arguments, np.zeros_like(arguments)
    if not draw.law.is_count:
        a, b = arguments[0]
        nodes, weights = (
            special.roots_jacobi(_NODES, b - 1, a - 1)
            if draw.law is laws.BETA
            else special.roots_genlaguerre(_NODES, a - 1)
        )
        values, logs = (nodes + 1) / 2 if draw.law is laws.BETA else nodes * b, np.log(weights / weights.sum())
        return np.tile(values, (len(arguments), 1)), np.tile(logs, (len(arguments), 1))
    keys = [sp.Dummy() for _ in draw.arguments]
    masses = masses_of(Draw(draw.targets, draw.law, tuple(keys), draw.place), [], keys)
    upper = np.inf if draw.law.upper is None else fast(draw.law.parameters, [draw.law.upper])(*arguments.T)[0]
    values = np.tile(np.arange(min(np.max(upper), _LARGEST_DRAW) + 1), (len(arguments), 1))
    inputs = list(np.repeat(arguments, values.shape[1], axis=0).T), values.ravel()
    logs = masses.at([], *inputs).reshape(values.shape)
    return values, np.where(values <= np.reshape(upper, (-1, 1)), logs, -np.inf)


def _one_step(draws: list[Draw], carried: list[str], states: Floats) -> tuple[list[sp.Symbol], Floats, Floats]:
    """Rows of (origin, *state, *draws), and their log probabilities."""
    symbols = [sp.Dummy(), *(variable(name, -1) for name in carried)]
    rows, logs = np.column_stack([np.arange(len(states)), states]), np.zeros(len(states))
    for draw in draws:
        arguments = np.column_stack(np.broadcast_arrays(*fast(symbols, draw.arguments)(*rows.T), logs)[:-1])
        kinds, which = np.unique(arguments, axis=0, return_inverse=True)
        values, weights = _outcomes(draw, kinds)
        if len(rows) * values.shape[1] > 10 * _MOST_ROWS:
            raise UnsupportedError("the growth factor depends on too many draws for its tail index to be found")
        row, k = np.nonzero(weights[which.ravel()] > -250)
        rows, logs = (
            np.column_stack([rows[row], values[which.ravel()[row], k]]),
            logs[row] + weights[which.ravel()[row], k],
        )
        symbols.append(variable(draw.targets[0]))
    return symbols, rows, logs


def tail_index(model: Source, params: Any) -> float:
    """Moments of the observed process exist below this order; inf if all do."""
    model = as_model(model)
    require_specified(model)
    values = dict(zip(model.symbols, map(sp.Rational, map(str, region_of(model).point(params)))))
    if region_of(model).is_bounded:
        return math.inf
    draws, meanings = first_order(needed_for([model.observed], model.draws))
    growing, far = _growing(model, draws), dict[sp.Symbol, sp.Expr]()
    for draw in (draw for draw in draws if draw.targets[0] in growing):
        arguments = [Ratio.of(argument.xreplace(far)) for argument in draw.arguments]
        for target in draw.targets:
            orders = tuple(int(other == target) for other in draw.targets)
            far[variable(target)] = (draw.law.moment(orders, arguments) if draw.law else arguments[0]).expr()
    state = [name for name in meanings if name in growing]
    before = [variable(name, -1) for name in state]
    factors = [far[variable(name)].diff(x).xreplace(values) for name in state for x in before]
    if not variables_in(*factors):
        return math.inf  # a constant factor, which stationarity keeps below 1
    if (
        len(factors) > 1
        or factors[0].has(*before)
        or not state
        or far[variable(model.observed)].diff(before[0]).has(*before)
    ):
        raise UnsupportedError(
            "the tail index is found only where one unbounded value is carried from step to step; "
            "the conditions of E(X[t]^k) say which whole orders exist"
        )
    steady = [
        single.substituted(values)
        for d in needed_for(map(process_of, variables_in(*factors)), draws)
        for single in binomials(d)
    ]
    with np.errstate(all="ignore"):
        return _index(steady, [name for name in meanings if any(name in draw.targets for draw in steady)], factors[0])


def _index(draws: list[Draw], carried: list[str], factor: sp.Expr) -> float:
    states = np.zeros((1, len(carried)))
    while True:
        symbols, rows, logs = _one_step(draws, carried, states)
        following = rows[:, [symbols.index(variable(name)) for name in carried]]
        grown, which = np.unique(np.vstack([states, following]), axis=0, return_inverse=True)
        if len(grown) == len(states):
            break
        if len(grown) > 2000:
            raise UnsupportedError("the growth factor depends on too many hidden states for its tail index to be found")
        states = grown
    log_factor = np.log(np.abs(fast(symbols, [factor])(*rows.T)[0]))
    cells = rows[:, 0].astype(int) * len(states) + which.ravel()[len(states) :]

    def log_radius(order: float) -> float:
        terms = logs + order * log_factor
        matrix = np.bincount(cells, np.exp(terms - terms.max()), len(states) ** 2).reshape(len(states), -1)
        vector, growth = np.ones(len(states)), []
        for _ in range(400):  # powers keep the digits of a matrix whose entries span many magnitudes
            vector = matrix @ vector
            growth.append(np.log(vector.max()))
            vector /= max(vector.max(), 1e-300)
        return float(max(np.mean(growth[-240:]) + terms.max(), -1e3))

    if not log_factor.max() > 1e-12:
        return math.inf
    high = next((order for order in (2.0, 4.0, 8.0, 16.0, 32.0, _HIGHEST_INDEX) if log_radius(order) > 0), None)
    if high is None:
        raise UnsupportedError(f"all moments up to order {_HIGHEST_INDEX:g} exist, and the index is not sought beyond")
    return float(optimize.brentq(log_radius, 1.0, high, xtol=1e-12))
