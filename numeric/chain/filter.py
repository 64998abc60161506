"""The forward filter on one series. Each distinct transition is computed once, in logarithms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from derivations.language.variables import offset_of, variables_in
from derivations.model import Model, per_model
from numeric.chain import kernels, sweeps
from numeric.chain.determined import determined_of
from numeric.chain.layout import Layer, TooManyStatesError, Truncation, compiled_plan, distinct
from numeric.floats import Floats, Integers

_MOST_WEIGHTS = 2 * 10**8
_ONE = np.ones(1)


@per_model
def seen_matrix(model: Model) -> Integers:
    """Takes the last observations, the latest first, to the carried values that they determine."""
    plan = compiled_plan(model, True).plan
    meanings = list(plan.step.meanings.values())
    matrix = np.zeros((plan.window, len(plan.seen)), np.int64)
    for column, i in enumerate(plan.seen):
        for symbol in variables_in(meanings[i]):
            matrix[-int(offset_of(symbol)), column] = int(meanings[i].coeff(symbol))
    return matrix


@dataclass
class Pass:
    value: float
    gradient: Floats | None
    start_visits: Floats
    weights: Floats | None


class Filter:
    """From `start` states before counts[first], to the end.

    A node is what the observations say of the state at some time, and an edge is a node with the next observation.
    """

    def __init__(
        self, model: Model, counts: Integers, first: int, start: Integers, theta: Floats, cut: Truncation
    ) -> None:
        self.compiled, self.determined = compiled_plan(model, True), determined_of(model)
        self.counts, self.first, self.cut, self.start_count = counts, first, cut, len(start)
        plan, is_timed = self.compiled.plan, self.determined is not None
        nodes, self.node, self.edges, self.edge = kernels.graph(counts.copy(), first, plan.window, is_timed)
        self.node_count = len(nodes)
        known = np.column_stack([np.zeros(len(start), np.int64), start])  # rows (node, *state)
        is_seen = len(plan.seen) == len(plan.state)
        if is_seen and len(start):
            complete = np.flatnonzero((nodes >= 0).all(axis=1))
            states = nodes[complete, : plan.window] @ seen_matrix(model)
            known = distinct(np.concatenate([known, np.column_stack([complete, states])]))[0]
        self._connect(known, theta)
        self.is_direct = is_seen and len(self.states) == self.node_count and len(start) == 1
        self.is_direct &= np.array_equal(self.by_edge, np.arange(len(self.edges)))
        if self.is_direct:  # each edge is one transition, so the likelihood needs only how often it is taken
            self.taken = np.bincount(self.edge, minlength=len(self.edges)).astype(float)
        self._links: Any = None

    def _connect(self, known: Integers, theta: Floats) -> None:
        """Follow the edges until no node gains a state."""
        done = 0
        while True:
            arrivals = self._lay_out(known[done:], theta)
            grown, which = distinct(np.concatenate([known, arrivals]))
            if len(grown) == len(known) and done == 0:
                break
            known, done = grown, 0 if len(grown) == len(known) else len(known)
        self.states, self.target = known, which[len(known) :]

    def _lay_out(self, known: Integers, theta: Floats) -> Integers:
        """Rows are tagged (known row, edge); the edge is attached only once a stage needs the observation."""
        rows = np.column_stack([np.arange(len(known)), np.full(len(known), -1), known[:, 1:]])
        self.layers, has_edges = [], False

        def attached(rows: Integers) -> tuple[Integers, Integers]:
            wanted = known[rows[:, 0], 0]
            fits, source, edge = kernels.matches(self.edges[:, 0].copy(), wanted, self.node_count, _MOST_WEIGHTS // 10)
            if not fits:
                raise TooManyStatesError
            rows = rows.take(source, axis=0)
            rows[:, 1] = edge
            return rows, source

        with np.errstate(all="ignore"):
            for stage in self.compiled.stages:
                source = None
                if not has_edges and (stage.stage.gain != 0 or stage.covariates):
                    (rows, source), has_edges = attached(rows), True
                observed = self.edges[rows[:, 1], 1] if has_edges else None
                self.layers.append(Layer(stage, rows, 2, theta, self.cut, self.cut.cap, observed, source))
                rows = self.layers[-1].rows
        self.final_size = len(rows)
        rows, final = (rows, np.arange(len(rows))) if has_edges else attached(rows)
        outputs, observed = self.compiled.outputs(rows[:, 2:], theta), self.edges[rows[:, 1], 1]
        fits = (outputs[:, -1] == observed) | (observed < 0)
        fits = np.flatnonzero(fits & (np.abs(outputs) <= 2 * self.cut.cap * outputs.shape[1]).all(axis=1))
        fits = fits[np.argsort(rows[fits, 1], kind="stable")]
        self.final, self.source, self.by_edge = final[fits], rows[fits, 0], rows[fits, 1]
        return np.column_stack([self.edges[self.by_edge, 2], outputs[fits, :-1]])

    @property
    def links(self) -> Any:
        if self._links is None:
            sizes = np.bincount(self.states[:, 0], minlength=self.node_count)
            self.by_node = np.argsort(self.states[:, 0], kind="stable")
            self.node_start = np.cumsum(sizes) - sizes
            local = np.empty(len(self.states), np.int64)
            local[self.by_node] = np.arange(len(local)) - np.repeat(self.node_start, sizes)
            first = np.searchsorted(self.by_edge, np.arange(len(self.edges) + 1))
            offsets = np.concatenate([[0], np.cumsum(sizes[self.node])])
            if offsets[-1] > _MOST_WEIGHTS:
                raise TooManyStatesError
            self._links = self.edge, first, local[self.source], local[self.target], offsets
        return self._links

    def run(self, theta: Floats, start: Floats, slopes: bool = False, keep: bool = False) -> Pass:
        """The log-likelihood given the start's log weights. With `keep`, the weights at every time too."""
        given, moves = (None, []) if self.determined is None else self.determined.values(theta, self.counts, slopes)
        tables = [layer.logs(theta, slopes, given) for layer in self.layers]
        weights = [np.zeros(len(self.states))]
        for layer, (table, _) in zip(self.layers, tables):
            weights.append(sweeps.log_push(layer.runs, table, weights[-1], len(layer.rows)))
        chances, kept = weights[-1][self.final], None
        if self.is_direct and not keep:
            uses, visits = self.taken, _ONE
            value = float(uses.dot(chances) + start[0])
        else:
            links = self.links
            if not keep:
                value, uses, visits = sweeps.scan(links, chances, start)
            if keep or value != value:
                value, kept, uses, visits = sweeps.log_scan(links, chances, start)
        if not slopes or not value > -np.inf:
            return Pass(value, None, visits, kept)
        flows, gradient = np.bincount(self.final, uses, self.final_size), np.zeros(len(theta))
        for i in reversed(range(len(self.layers))):
            layer, (table, derivatives) = self.layers[i], tables[i]
            flows, uses = sweeps.flow_back(layer.runs, table, weights[i], weights[i + 1], flows)
            varying = layer.compiled.masses.varying
            sweeps.add_slopes(gradient, varying, uses, derivatives)
            for j, which in enumerate(layer.compiled.covariates, len(theta)):
                through = derivatives[varying == j].sum(axis=0) * np.array([m[which, layer.times] for m in moves])
                sweeps.add_slopes(gradient, np.arange(len(theta)), uses, through)
        return Pass(value, gradient, visits, kept)

    def filtered(self, theta: Floats, start: Floats) -> tuple[Integers, Integers, Floats]:
        """For every step from the start's to the last, the states' rows in `states` and their probabilities."""
        weights, offsets = self.run(theta, start, keep=True).weights, self.links[-1]
        assert weights is not None
        step = np.repeat(np.arange(len(self.node)), np.diff(offsets))
        rows = self.by_node[self.node_start[self.node[step]] + np.arange(len(step)) - offsets[step]]
        top = np.full(len(self.node), -np.inf)
        np.maximum.at(top, step, weights)
        chances = np.exp(weights - top[step])
        return step, rows, chances / np.bincount(step, chances)[step]
