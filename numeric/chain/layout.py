"""A plan's stages laid out on rows of whole numbers: which row leads to which, by which table entry."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derivations import limits
from derivations.errors import LimitError
from derivations.markov.plan import Plan, Stage, plan_of
from derivations.markov.step import covariate, determined_recursions
from derivations.model import Model, per_model
from numeric.bytecode import tabulated
from numeric.chain import kernels
from numeric.chain.grid import Grid
from numeric.chain.masses import masses_of
from numeric.floats import Floats, Integers

_MOST_ROWS = 10 * limits.STATES
_MOST_PRODUCTS = 10**9
UNBOUNDED = 10**15


class TooManyStatesError(LimitError):
    def __init__(self) -> None:
        super().__init__(
            f"the model's chain needs more than the limit of {limits.STATES:,} states, or {_MOST_PRODUCTS:,} products "
            "a step, at these parameters; methods 'cml', 'yw' and 'mom' need no stationary chain"
        )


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
        self.structure = tabulated([*model.symbols, *stage.slots], outputs)
        # Further keys, as places in a row counted from its first slot: nodes, and the time that the last tag holds.
        self.key_slots = np.array([i for i, _ in self.grids] + [-1] * bool(self.covariates), np.int64)
        symbols = [*model.symbols, *(covariates[i] for i in self.covariates), *(stage.slots[i] for i, _ in self.grids)]
        keyed = draw.substituted(keys)
        if self.is_grid:
            outputs = [keyed.arguments[0], *(keyed.arguments[0].diff(symbol) for symbol in model.symbols)]
            self.position = tabulated([*symbols, *keys.values()], outputs)
        else:
            self.masses = masses_of(keyed, symbols, list(keys.values()))
        self.is_innovation = not self.is_grid and not others and not counts and not self.grids and not self.covariates


class CompiledPlan:
    def __init__(self, model: Model, real_as_given: bool) -> None:
        self.plan = plan = plan_of(model, real_as_given)
        covariates = [covariate(symbol) for symbol in determined_recursions(model)[1]] if real_as_given else []
        self.stages = [CompiledStage(model, plan, stage, covariates) for stage in plan.stages]
        self._outputs = tabulated([*model.symbols, *plan.slots], plan.outputs)

    def outputs(self, slots: Integers, theta: Floats) -> Integers:
        """The next state, then the observation."""
        return np.rint(self._outputs(theta, slots.T.astype(float, order="C")).T).astype(np.int64)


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
        values = compiled.structure(theta, rows[:, tags:].T.astype(float, order="C"))
        keys = kernels.keys_of(values, compiled.key_count, rows, compiled.key_slots + tags)
        if compiled.is_grid:
            self.grid = self.grids[compiled.stage.draw.targets[0]]
            values[0] = self.grid.first_node(compiled.position(theta, self._inputs(keys))[0])
            ranges = np.zeros((3, len(rows)), np.int64)
            ranges[1] = self.grid.POINTS - values[1]
        else:
            known = np.full(len(rows), -1) if observed is None else observed
            ranges = kernels.ranges(values, known, compiled.stage.is_last, cut.cap, own_cap)
        fits, entries, self.rows, self.runs, self.is_cut = kernels.lay_out(
            np.ascontiguousarray(rows), tags, values, compiled.key_count, keys, ranges, _MOST_ROWS, _MOST_PRODUCTS
        )
        if not fits:
            raise TooManyStatesError
        if source is not None:
            self.runs[:, kernels.SOURCE] = source[self.runs[:, kernels.SOURCE]]
        self.times = entries[:, -2] if compiled.covariates else None
        self._columns = self._inputs(entries)
        self._constant = np.zeros(len(entries))
        if not compiled.is_grid:
            *own_keys, drawn = self._columns[-1 - compiled.key_count :]
            self._constant += compiled.masses.constant(own_keys, drawn)

    def _inputs(self, entries: Integers) -> Floats:
        """Room for the covariates, then the nodes, the keys, and the value if the entries have one."""
        compiled, columns = self.compiled, entries.T.astype(float, order="C")
        if not len(compiled.key_slots):
            return columns
        count, blank = compiled.key_count, np.zeros((len(compiled.covariates), len(entries)))
        nodes = [self.grids[name].nodes[entries[:, count + j]] for j, (_, name) in enumerate(compiled.grids)]
        return np.vstack([blank, *nodes, columns[:count], columns[count + len(compiled.key_slots) :]])

    def logs(self, theta: Floats, slopes: bool, covariates: Any = None) -> tuple[Floats, Floats]:
        """The table of log-probabilities, and its derivatives in the `varying` symbols of the stage's masses."""
        for row, i in enumerate(self.compiled.covariates):
            self._columns[row] = covariates[i, self.times]
        found = self.compiled.masses.logs(theta, self._columns, slopes)
        return kernels.log_table(found, self._constant), found[1:]

    def tables(self, theta: Floats, slopes: bool, covariates: Any = None) -> Floats:
        """The probabilities, and with `slopes` their derivatives in every parameter."""
        count = 1 + slopes * len(theta)
        if not self.compiled.is_grid:
            return kernels.exponentiated(*self.logs(theta, slopes, covariates), self.compiled.masses.varying, count)
        result, found = np.zeros((count, len(self._constant) + 1)), self.compiled.position(theta, self._columns[:-1])
        result[0, :-1], change = self.grid.weights(found[0], self._columns[-1])
        result[1:, :-1] = found[1:count] * change
        return result


def distinct(rows: Integers) -> tuple[Integers, Integers]:
    """The distinct rows in order of appearance, and which of them each row is."""
    kinds, firsts = kernels.group(np.ascontiguousarray(rows))
    return rows.take(firsts, axis=0), kinds
