"""Simulation: a model's step as a tape of numbers, which one compiled loop runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
import sympy as sp

from derivations import limits
from derivations.algebra.ratio import Ratio
from derivations.errors import LimitError, ParameterError, SymcountError, UnsupportedError
from derivations.language import laws
from derivations.language.draws import Draw, fold_mixtures, is_anonymous, needed_for
from derivations.language.expect import Monomial
from derivations.language.variables import is_variable, offset_of, process_of, variable, variables_in
from derivations.markov.step import binomials, require_specified
from derivations.model import Model, per_model
from derivations.source import Source, as_model
from numeric import tape
from numeric.chain.chain import Chain, shape_of, truncations
from numeric.chain.layout import compiled_plan
from numeric.chain.masses import masses_of
from numeric.floats import Floats, Integers, fast
from numeric.moments import mean_and_variance
from numeric.region import region_of

_SAMPLERS = {
    None: tape.FORMULA,
    laws.BINOMIAL: tape.BINOMIAL,
    laws.POISSON: tape.POISSON,
    laws.NEGATIVE_BINOMIAL: tape.NEGATIVE_BINOMIAL,
    laws.BETA: tape.BETA,
    laws.GAMMA: tape.GAMMA,
    laws.BETA_BINOMIAL: tape.BETA_BINOMIAL,
}
_TABLES_FROM = 20_000  # values, below which making tables costs more than it saves
_CHAIN_FROM = 200_000
_MOST_ENTRIES = 300_000
_MOST_STEPS = 5 * 10**9


def whole_number(value: Any, name: str, least: int = 1) -> int:
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if not is_number or not least <= value < math.inf or value % 1 != 0:
        raise ParameterError(f"{name} must be a whole number, {least} or more; got {value!r}")
    return int(value)


def generator_of(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ParameterError(f"seed must be a whole number, 0 or more, or a NumPy Generator; got {seed!r}") from None


class _Table:
    """A draw whose law depends on one count at most, the key, so that its distribution functions can be tabulated."""

    def __init__(self, model: Model, draw: Draw, key: sp.Expr) -> None:
        assert draw.law is not None
        self.key, self.name, symbol = key, draw.law.name, sp.Dummy()
        keyed = draw.substituted({key: symbol} if key != 0 else {})
        self.masses = masses_of(keyed, model.symbols, [symbol])
        self.upper = fast([*model.symbols, symbol], [sp.S(10**15) if keyed.upper is None else keyed.upper])
        self.is_needed = draw.law not in _SAMPLERS
        sizes = [law for law, argument in zip(draw.law.parameters, draw.arguments) if argument == key]
        base, exponent = sp.S.One.as_base_exp() if draw.law.pgf is None else draw.law.pgf.as_base_exp()
        self.is_additive = self.is_needed and exponent in sizes and not base.has(*sizes)

    def rows(self, theta: Floats, count: int) -> Floats:
        """Probabilities by key and value, as wide as it takes for every row to add up to 1."""
        keys, width = np.arange(1.0 if self.key == 0 else count), 32
        while True:
            upper = self.upper(*theta, keys)[0] + 0 * keys
            row, value = np.nonzero(np.arange(width) <= upper[:, None])
            masses = np.zeros((len(keys), width))
            masses[row, value] = np.exp(self.masses.at(theta, [keys[row]], value.astype(float)))
            adds_up = np.abs(masses.sum(axis=1) - 1) < 1e-9
            is_whole = (upper < width) | adds_up & (masses[:, width * 3 // 4 :].sum(axis=1) < 1e-17)
            if is_whole.all() or masses.size > _MOST_ENTRIES:
                usable = int(np.argmin(np.append(is_whole & adds_up, False)))
                if self.is_needed and usable < min(len(keys), 2):
                    raise LimitError(f"the probabilities of {self.name} do not add up to 1 within {width:,} values")
                return masses[:usable]
            width *= 2


class Simulator:
    def __init__(self, model: Model) -> None:
        require_specified(model)
        self.model = model
        folded = fold_mixtures(needed_for([model.observed], model.draws))
        self.draws = [single for draw in folded for single in binomials(draw)]
        self.slot = {draw.targets[0]: i for i, draw in enumerate(self.draws)}
        self.width = 1 << len(self.draws).bit_length()
        self.size = self.width << (model.lag + 1).bit_length()
        self.tables = [self._table(draw) for draw in self.draws]
        self._coefficients: list[sp.Expr] = []
        self._factors: list[list[int]] = []
        program = []
        for draw, table in zip(self.draws, self.tables):
            arguments = [*draw.arguments, 0, 0][:3] if draw.law in _SAMPLERS else [0, 0, 0]
            bounds = [len(self._coefficients)]
            for value in (sp.S.Zero if table is None else table.key, *map(sp.S, arguments)):
                bounds += self._add(value, draw)
            program.append([_SAMPLERS.get(draw.law, tape.SUM if table and table.is_additive else tape.TABLE), *bounds])
        self.program = np.array(program, np.int64)
        self.factors = np.full((len(self._factors), 1 + max(map(len, self._factors), default=0)), 0, np.int64)
        for row, own in zip(self.factors, self._factors):
            row[: len(own) + 1] = len(own), *own
        self.coefficients = fast(model.symbols, self._coefficients)
        self._rates = _rates(model)

    def _table(self, draw: Draw) -> _Table | None:
        if draw.law is None or not draw.law.is_count:
            return None
        varying = [argument for argument in draw.arguments if variables_in(argument)]
        keys = [sp.S.Zero] if not varying else draw.inputs if len(draw.inputs) == 1 else varying
        support = self.model.support
        if len(keys) == 1 and support.is_integer(Ratio.of(keys[0])) and support.is_nonnegative(keys[0]):
            return _Table(self.model, draw, keys[0])
        if draw.law not in _SAMPLERS:
            raise UnsupportedError(f"to be simulated, {draw.law.name} may depend on one count only", draw.place)
        return None

    def _add(self, expr: sp.Expr, draw: Draw) -> list[int]:
        """Put a quotient of polynomials on the tape, and return where its numerator and denominator end."""
        value, ends = Ratio.of(expr), []
        if any(not atom.is_Symbol and variables_in(atom) for atom in value.atoms):
            value = self.model.stepper.ratio(self.model.stepper.polynomial(value) or {})
        is_plain = not any(map(is_variable, value.denominator.atoms))
        for part in (value, value * 0) if is_plain else (value.numerator, value.denominator):
            symbols = variables_in(*part.atoms)
            for powers, coefficient in part.collect(symbols).items():
                places = [self.slot[process_of(s)] + self.width * int(offset_of(s)) for s in symbols]
                self._factors.append([place for place, power in zip(places, powers) for _ in range(power)])
                self._coefficients.append(coefficient.expr())
            ends.append(len(self._coefficients))
        return ends

    def burn_in(self, theta: Floats, mean: float) -> int:
        """Steps after which the start's effect on the moments is below 1e-12."""
        rate = self._rates(theta)
        if not rate < 1 - 1e-12:
            raise ParameterError("the model never forgets its start at these parameters, so it has no stationary path")
        return 20 + 2 * self.model.lag + math.ceil(math.log(1e-12 / (1 + mean)) / math.log(max(rate, 0.01)))

    def run(self, theta: Floats, length: int, paths: int, generator: np.random.Generator) -> Integers:
        mean, variance = mean_and_variance(self.model, variable(self.model.observed))(theta)
        burn_in = self.burn_in(theta, mean) if self.model.lag else 0
        if burn_in * paths > _MOST_STEPS:
            raise LimitError(
                f"a stationary start needs {burn_in:,} steps a path at these parameters, which is too many"
            )
        result = np.empty((paths, length), np.int64)
        if (chain := _small_chain(self.model, theta, paths * (length + burn_in))) is not None:
            moves = np.vstack([chain.step.through(np.eye(len(chain.shape.states))), chain.stationary])
            tape.walk(*_packed([moves])[1:], chain.shape.following, chain.observed.copy(), result, generator)
            return result
        with np.errstate(all="ignore"):
            coefficients = np.array(self.coefficients(*theta), dtype=float)
        keys = int(min(mean + 7 * math.sqrt(min(variance, 10 * mean**2 + 10)) + 8, 250))
        is_long = paths * (length + burn_in) >= _TABLES_FROM
        state = generator.bit_generator.state
        while True:
            rows = [t.rows(theta, keys) if t and (is_long or t.is_needed) else np.zeros((0, 1)) for t in self.tables]
            arrays = self.program, coefficients, self.factors, *_packed(rows)
            status = tape.run(
                *arrays, self.width, self.size, self.slot[self.model.observed], burn_in, result, generator
            )
            if status == tape.DONE:
                return result
            if status == tape.OVERFLOW:
                raise LimitError(
                    f"a path exploded: a value passed {tape.LARGEST:.0e}, beyond which counts are not exact"
                )
            if keys > 2000:
                raise LimitError("a count grew too large for a law that is simulated from a table")
            generator.bit_generator.state, keys = state, 2 * keys


def _small_chain(model: Model, theta: Floats, steps: int) -> Chain | None:
    """A chain that is exact to rounding, if tabulating its whole step pays: one random number then gives a value."""
    if steps < _CHAIN_FROM:
        return None
    with suppress(SymcountError):
        plan = compiled_plan(model).plan
        if len(plan.state) <= 1 and plan.step.period == 1 and not plan.grids:
            for cut in takewhile(lambda cut: cut.cap**3 <= min(4 * steps, 10**7), truncations(model, theta)):
                shape = shape_of(model, theta, cut)
                if len(shape.states) * len(shape.observed) > min(steps // 20, _MOST_ENTRIES):
                    break
                if (chain := Chain(shape, theta)).moment_error < 1e-12:
                    return chain
    return None


def _packed(tables: Sequence[Floats]) -> tuple[Integers, Floats, Integers]:
    sizes = np.cumsum([0, *(table.size for table in tables)])
    layout = np.array([(start, *table.shape) for start, table in zip(sizes, tables)], np.int64)
    keep, alias = tape.alias_tables(layout, np.concatenate([table.ravel() for table in tables]))
    return layout, keep, alias


def _rates(model: Model) -> Any:
    """The spectral radius of the one-step map on the means, and on the low moments of bounded counts."""
    stepper = model.stepper
    reached: dict[Monomial, dict[Monomial, Ratio]] = {}
    waiting: list[Monomial] = []
    for process in (
        p for draw in needed_for([model.observed], model.draws) for p in draw.targets if not is_anonymous(p)
    ):
        order = model.support.largest.get(process, 1 if model.support.ceiling(process) is None else 2)
        waiting += [((0, stepper.position[process], k),) for k in range(1, min(order, 9) + 1)]
    while waiting:
        if (monomial := waiting.pop()) and monomial not in reached:
            reached[monomial] = stepper.step_back(monomial)
            waiting += reached[monomial]
    index = {monomial: i for i, monomial in enumerate(reached)}
    entries = [(index[m], index[other], c) for m, row in reached.items() for other, c in row.items() if other]
    values = fast(model.symbols, [c.expr() for _, _, c in entries])

    def rate(theta: Floats) -> float:
        matrix = np.zeros((len(index) + 1, len(index) + 1))
        matrix[[i for i, _, _ in entries], [j for _, j, _ in entries]] = values(*theta)
        return float(np.abs(np.linalg.eigvals(matrix)).max())

    return rate


@per_model
def simulator_of(model: Model) -> Simulator:
    return Simulator(model)


def simulate(model: Source, params: Any, length: int, paths: int | None = None, seed: Any = None) -> Integers:
    """The observed process, stationary from its first value: one path, or an array of paths × length.

    `seed` is a whole number or a NumPy Generator.
    """
    model = as_model(model)
    simulator, theta = simulator_of(model), region_of(model).point(params)
    length, count = whole_number(length, "length"), 1 if paths is None else whole_number(paths, "paths")
    if length * count > limits.SIMULATED_VALUES:
        raise LimitError(
            f"one call simulates up to {limits.SIMULATED_VALUES:,} values; this asks for {length * count:,}"
        )
    result = simulator.run(theta, length, count, generator_of(seed))
    return result[0] if paths is None else result
