"""A plan's stages laid out on rows of whole numbers: which row leads to which, by which table entry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derivations import limits
from derivations.errors import LimitError
from derivations.markov.plan import Plan, Stage, plan_of
from derivations.markov.step import covariate, determined_recursions
from derivations.model import Model, per_model
from numeric.chain import kernels
from numeric.chain.grid import Grid
from numeric.chain.masses import masses_of
from numeric.floats import Floats, Integers, fast

_MOST_ROWS = 10 * limits.STATES
_MOST_PRODUCTS = 10**9
UNBOUNDED = 10**15


class TooManyStatesError(LimitError):
    def __init__(self) -> None:
        super().__init__(
            f"the model's chain needs more than the limit of {limits.STATES:,} states, or {_MOST_PRODUCTS:,} products "
            "a step, at these parameters; methods 'cml', 'yw' and 'mom' need no stationary chain"
        )


def _stacked(values: Sequence[Any], length: int) -> Floats:
    result = np.empty((len(values), length))
    for row, value in zip(result, values):
        row[:] = value
    return result


class CompiledStage:
    def __init__(self, model: Model, plan: Plan, stage: Stage, covariates: list[sp.Symbol]) -> None:
        draw = stage.draw
        self.stage, self.is_grid = stage, draw.law is None
        upper = sp.S(UNBOUNDED) if draw.upper is None else draw.upper
        self.grids = [(i, plan.grids[s]) for i, s in enumerate(stage.slots) if s in plan.grids]
        self.grids = [(i, name) for i, name in self.grids if any(a.has(stage.slots[i]) for a in draw.arguments)]
        self.covariates = [i for i, symbol in enumerate(covariates) if any(a.has(symbol) for a in draw.arguments)]
        # Entries are shared between rows whose arguments agree, as do all with one product X·e.
        whole = {*stage.slots, *model.support.whole} - plan.grids.keys()
        counts = [a for a in draw.arguments if a.free_symbols <= whole and a.free_symbols and a.is_polynomial()]
        counts = [a for a in counts if all(c.is_Integer for c in a.expand().as_coefficients_dict().values())]
        others = set().union(*(a.free_symbols for a in draw.arguments if a not in counts)) & whole
        keys = {value: sp.Dummy() for value in [*counts, *sorted(others, key=str)]}
        self.key_count = len(keys)
        outputs = [stage.offset, stage.slope, stage.base, stage.gain, upper, *keys, *stage.kept]
        self.structure = fast([*stage.slots, *model.symbols], outputs)
        symbols = [*model.symbols, *(covariates[i] for i in self.covariates), *(stage.slots[i] for i, _ in self.grids)]
        keyed = draw.substituted(keys)
        if self.is_grid:
            outputs = [keyed.arguments[0], *(keyed.arguments[0].diff(symbol) for symbol in model.symbols)]
            self.position = fast([*symbols, *keys.values()], outputs)
        else:
            self.masses = masses_of(keyed, symbols, list(keys.values()))
        self.is_innovation = not self.is_grid and not others and not counts and not self.grids and not self.covariates


class CompiledPlan:
    def __init__(self, model: Model, real_as_given: bool) -> None:
        self.plan = plan = plan_of(model, real_as_given)
        covariates = [covariate(symbol) for symbol in determined_recursions(model)[1]] if real_as_given else []
        self.stages = [CompiledStage(model, plan, stage, covariates) for stage in plan.stages]
        self._outputs = fast([*plan.slots, *model.symbols], plan.outputs)

    def outputs(self, slots: Integers, theta: Floats) -> Integers:
        """The next state, then the observation."""
        return np.rint(_stacked(self._outputs(*slots.T.astype(float), *theta), len(slots)).T).astype(np.int64)


@per_model
def compiled_plan(model: Model, real_as_given: bool = False) -> CompiledPlan:
    return CompiledPlan(model, real_as_given)


@dataclass(frozen=True)
class Truncation:
    cap: int  # on every value
    own: tuple[int, ...] = ()  # by stage: a lower cap on an innovation whose tail is light
    grids: Mapping[str, Grid] | None = None


class Layer:
    """One stage on given rows. The first `tags` columns pass through; the last of them may be a time."""

    def __init__(
        self, compiled: CompiledStage, rows: Integers, tags: int, theta: Floats, cut: Truncation, own_cap: int,
        observed: Integers | None = None, source: Integers | None = None,
    ) -> None:  # fmt: skip
        self.compiled, self.grids = compiled, cut.grids or {}
        slots = rows[:, tags:]
        values = _stacked(compiled.structure(*slots.T.astype(float), *theta), len(rows))
        whole = np.rint(values, out=values).astype(np.int64)
        offset, slope = whole[0], whole[1]
        columns = [*whole[5 : 5 + compiled.key_count], *(slots[:, i] for i, _ in compiled.grids)]
        columns += [rows[:, tags - 1]] if compiled.covariates else []
        if compiled.is_grid:
            self.grid = self.grids[compiled.stage.draw.targets[0]]
            self._bind(np.array(columns).reshape(len(columns), len(rows)))
            offset = self.grid.first_node(compiled.position(*theta, *self._nodes, *self._keys)[0] + 0.0 * slope)
            low, high, is_cut = 0 * slope, self.grid.POINTS - slope, 0 * slope
        else:
            known = np.full(len(rows), -1) if observed is None else observed
            low, high, is_cut = kernels.ranges(values[:5], known, compiled.stage.is_last, cut.cap, own_cap)
        used = np.flatnonzero(high >= low)
        offset, slope, low, high, self.is_cut = offset[used], slope[used], low[used], high[used], is_cut[used]
        if (high - low).sum() > _MOST_PRODUCTS:
            raise TooManyStatesError
        keys = np.array(columns, np.int64).reshape(len(columns), len(rows)).T[used]
        entries, entry = _cover(keys, low, high)
        self._bind(entries.T)
        self.values = entries[:, -1].astype(float)
        entry[slope == 0] = len(entries)  # the draw has no effect: an entry of probability 1 follows the table
        ends = offset + slope * low, offset + slope * high
        kept = np.concatenate([rows[:, :tags], whole[5 + compiled.key_count :].T], axis=1)[used]
        self.rows, target = _cover(kept, least := np.minimum(*ends), np.maximum(*ends))
        self.runs = np.empty((len(used), 5), np.int64)
        self.runs.T[:] = (
            used if source is None else source[used],
            entry,
            high - low + 1,
            target + ends[0] - least,
            slope,
        )
        self._constant = 0.0 if compiled.is_grid else compiled.masses.constant(self._keys, self.values)

    def _bind(self, columns: Integers) -> None:
        count = self.compiled.key_count
        self._keys = list(columns[:count].astype(float))
        self._nodes = [self.grids[name].nodes[columns[count + j]] for j, (_, name) in enumerate(self.compiled.grids)]
        self.times = columns[-2] if self.compiled.covariates else None

    def logs(self, theta: Floats, slopes: bool, covariates: Any = None) -> tuple[Floats, Sequence[Any]]:
        """The table of log-probabilities, and its derivatives in the `varying` symbols of the stage's masses."""
        point = [*theta, *(covariates[i, self.times] for i in self.compiled.covariates), *self._nodes]
        moving, *derivatives = self.compiled.masses.logs(point, self._keys, self.values, slopes)
        table = np.zeros(len(self.values) + 1)
        # Only a row that cannot be reached has an argument out of range, and with it a nan.
        np.fmax(moving + self._constant, -np.inf, out=table[:-1])
        return table, derivatives

    def tables(self, theta: Floats, slopes: bool, covariates: Any = None) -> Floats:
        """The probabilities, and with `slopes` their derivatives in every parameter."""
        result = np.zeros((1 + slopes * len(theta), len(self.values) + 1))
        if self.compiled.is_grid:
            value, *moves = self.compiled.position(*theta, *self._nodes, *self._keys)
            result[0, :-1], change = self.grid.weights(value + 0.0 * self.values, self.values)
            result[1:, :-1] = _stacked(moves, len(change))[: len(result) - 1] * change
            return result
        table, derivatives = self.logs(theta, slopes, covariates)
        result[0] = np.exp(table)
        for i, derivative in zip(self.compiled.masses.varying, derivatives):
            if i < len(theta):
                result[1 + i, :-1] = np.where(result[0, :-1] > 0, result[0, :-1] * derivative, 0.0)
        return result


def _cover(keys: Integers, low: Integers, high: Integers) -> tuple[Integers, Integers]:
    rows, places, size = kernels.cover(np.ascontiguousarray(keys), low, high, _MOST_ROWS)
    if size > _MOST_ROWS:
        raise TooManyStatesError
    return rows, places


def distinct(rows: Integers) -> tuple[Integers, Integers]:
    """The distinct rows in order of appearance, and which of them each row is."""
    kinds, firsts = kernels.group(np.ascontiguousarray(rows))
    return rows[firsts], kinds
