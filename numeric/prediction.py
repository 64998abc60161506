"""What the observed past says of the next value, and of those after it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from derivations.errors import DataError, LimitError
from derivations.language.variables import offset_of, process_of, variables_in
from derivations.markov.step import covariate, determined_recursions, one_step_moments
from derivations.model import Model, per_model
from numeric.chain.chain import Step, converged, gather
from numeric.chain.determined import determined_of
from numeric.chain.filter import seen_matrix
from numeric.chain.gaps import GapFilter
from numeric.chain.layout import Layer, TooManyStatesError, Truncation, compiled_plan, distinct
from numeric.chain.start import FromChain
from numeric.chain.transform import transform_of
from numeric.floats import Floats, Integers, fast
from numeric.likelihood import NO_TRUNCATION, Likelihood, Part, is_observed, needs_truncation
from numeric.marginals import LARGE, extent, marginal, trimmed
from numeric.series import MISSING

_MOST_CELLS = 10**8


@per_model
def _moments(model: Model) -> Callable[..., tuple[Any, ...]]:
    given = [covariate(symbol) for symbol in determined_recursions(model)[1]]
    return fast([*model.symbols, *compiled_plan(model, True).plan.state, *given], one_step_moments(model))


def _filtered(part: Part, theta: Floats) -> tuple[Integers, Integers, Floats]:
    """Which step, state and probability; step s is before the part's value `first + s`."""
    assert not isinstance(part.filter, GapFilter)
    with np.errstate(all="ignore"):
        is_solved = isinstance(part.start, FromChain)
        start = part.run(theta, False)[1] if is_solved else part.start.logs(theta, False)[0]
        step, rows, chances = part.filter.filtered(theta, start)
    return step, part.filter.states[rows, 1:], chances


def _real_states(model: Model, part: Part, theta: Floats) -> tuple[Integers, Floats, Floats]:
    """For a real-valued state: which of the part's times, the state's values in a column, and its probability."""
    if isinstance(part.filter, GapFilter):
        step, atoms, chances = part.filter.atoms(theta)
        return step, atoms[None], chances
    determined, length = determined_of(model), len(part.times)
    assert determined is not None
    return np.arange(length), determined.values(theta, part.filter.counts, False)[0], np.ones(length)


def predictive_moments(likelihood: Likelihood, theta: Floats, length: int) -> Floats:
    """Each value's mean and variance given those before it; nan for the first, on which the filter's start depends."""
    model, result = likelihood.model, np.full((2, length), np.nan)
    for part in likelihood.parts:
        times = part.times[part.filter.first :]
        if determined_of(model):
            step, given, chances = _real_states(model, part, theta)
        else:
            step, states, chances = _filtered(part, theta)
            step, given, chances = (
                step[step < len(times)],
                states[step < len(times)].T.astype(float),
                chances[step < len(times)],
            )
        with np.errstate(all="ignore"):
            mean, variance = _moments(model)(*theta, *given)
            centre = np.bincount(step, chances * mean, len(times))
            spread = variance + (mean - centre[step]) ** 2
        result[:, times] = centre, np.bincount(step, chances * spread, len(times))
    if determined_of(model):  # these rest on the values assumed before the series
        result[:, : model.lag] = np.nan
    return result


def _next(
    model: Model, rows: Integers, tags: int, weights: Floats, theta: Floats, cut: Truncation
) -> tuple[Integers, Floats]:
    """One step on: rows of (*tags, *state, observation), and their weights."""
    compiled, layers = compiled_plan(model), []
    with np.errstate(all="ignore"):
        for stage in compiled.stages:
            layers.append(Layer(stage, rows, tags, theta, cut, cut.cap))
            rows = layers[-1].rows
    after = Step(layers, theta, False).through(weights[None])[0]
    return np.column_stack([rows[:, :tags], compiled.outputs(rows[:, tags:], theta)])[after != 0], after[after != 0]


def _on_grid(
    model: Model, theta: Floats, counts: Integers, times: Integers, cut: Truncation
) -> tuple[Integers, Integers, Floats]:
    """For a determined model, the chain's states just before each time: which time, state and weight."""
    determined, step = determined_of(model), compiled_plan(model).plan.step
    assert determined is not None and cut.grids
    paths = determined.paths(theta, counts)
    which, states, weights = np.arange(len(times)), np.zeros((len(times), 0), np.int64), np.ones(len(times))
    for meaning in step.meanings.values():
        symbols = variables_in(meaning)
        at = [times[which] - 1 + int(offset_of(s)) * step.period - step.delays[process_of(s)] for s in symbols]
        if process_of(symbols[0]) == model.observed:
            states = np.column_stack([states, sum(int(meaning.coeff(s)) * counts[t] for s, t in zip(symbols, at))])
            continue
        grid, values = (
            cut.grids[process_of(symbols[0])],
            paths[determined.names.index(process_of(symbols[0])), determined.lead + at[0]],
        )
        node = np.tile(np.arange(grid.POINTS), len(values))
        which, states, weights, values = (np.repeat(a, grid.POINTS, axis=0) for a in (which, states, weights, values))
        states, weights = (
            np.column_stack([states, grid.first_node(values) + node]),
            weights * grid.weights(values, node.astype(float))[0],
        )
    return which, states, weights


def starts_from_data(model: Model, counts: Integers) -> bool:
    """An observed state needs no stationary start, so a filter can then be conditional on the first values."""
    return is_observed(model) and not determined_of(model) and len(counts) > model.lag and bool(counts.min() >= 0)


def _filter_at(model: Model, counts: Integers, theta: Floats, cut: Truncation) -> Likelihood:
    conditional = starts_from_data(model, counts)
    cut = cut if needs_truncation(model, counts, theta, conditional) else NO_TRUNCATION
    likelihood = Likelihood(model, counts, theta, cut, conditional)
    if not likelihood.evaluate(theta)[0] > -np.inf:
        raise DataError("the model gives this series probability 0 at these parameters")
    return likelihood


def _padded(laws: list[Floats]) -> Floats:
    width = max(map(len, laws))
    return np.array([np.pad(law, (0, width - len(law))) for law in laws])


def _by_transform(model: Model, theta: Floats, counts: Integers) -> bool:
    order = len(compiled_plan(model).plan.state)
    is_large = max(extent(model, theta), counts.max()) > LARGE or order > 3
    transform = transform_of(model) if is_large else None
    return transform is not None and len(counts) >= transform.order


def future_laws(model: Model, theta: Floats, counts: Integers, horizon: int) -> Floats:
    """The law of each of the next values, given the series."""
    if _by_transform(model, theta, counts) and (transform := transform_of(model)):
        state = counts[::-1][: transform.order]
        if state.min() >= 0:
            return trimmed(_padded([transform.law(theta, state.astype(float), k) for k in range(1, horizon + 1)]))
    plan, length = compiled_plan(model).plan, len(counts)
    period = plan.step.period
    if not plan.state:
        return trimmed(np.tile(marginal(model, theta), (horizon, 1)))

    def start(phase: int, cut: Truncation) -> tuple[Integers, Floats] | None:
        own = counts[phase::period]
        if determined_of(model):
            _filter_at(model, counts, theta, cut)
            return _on_grid(model, theta, counts, np.array([phase + period * len(own)]), cut)[1:]
        if len(plan.seen) == len(plan.state) and len(own) >= plan.window and own[-plan.window :].min() >= 0:
            return (own[::-1][: plan.window] @ seen_matrix(model))[None], np.ones(1)
        for part in _filter_at(model, counts, theta, cut).parts:
            if part.times[0] % period == phase:
                step, states, chances = _filtered(part, theta)
                return states[step == step[-1]], chances[step == step[-1]]
        return None

    def compute(cut: Truncation) -> Floats:
        if determined_of(model) and counts.min() < 0:  # the future is one more gap
            return _determined_laws(model, theta, np.append(counts, np.full(horizon, MISSING)), length, cut)
        laws: dict[int, Floats] = {}
        for first in range(length, length + min(period, horizon)):
            known = start(first % period, cut)
            for time in range(first, length + horizon, period):
                if known is None:
                    laws[time] = marginal(model, theta)
                    continue
                rows, weights = _next(model, known[0], 0, known[1], theta, cut)
                laws[time] = gather(weights[None], rows[:, -1], int(rows[:, -1].max()) + 1)[0]
                states, kinds = distinct(rows[:, :-1])
                merged = gather(weights[None], kinds, len(states))[0]
                known = states[np.abs(merged) > 1e-22], merged[np.abs(merged) > 1e-22]
        return _padded([laws[time] for time in sorted(laws)])

    tolerance = 1e-10 if determined_of(model) else 5e-13
    is_local = is_observed(model) and length > model.lag and bool(counts.min() >= 0)
    least = int(counts[-model.lag :].max() if is_local else counts.max())
    return trimmed(converged(model, theta, compute, least=least, tolerance=tolerance, is_local=is_local)[0])


def _determined_laws(model: Model, theta: Floats, counts: Integers, first: int, cut: Truncation) -> Floats:
    """The one-step laws from some time on. They need no grid, since the past gives the real-valued state."""
    (part,), compiled = _filter_at(model, counts, theta, cut).parts, compiled_plan(model, True)
    if (len(counts) - first) * cut.cap > _MOST_CELLS:
        raise TooManyStatesError
    step, given, chances = _real_states(model, part, theta)
    place, laws = part.times[step] - first, np.zeros((len(counts) - first, cut.cap + 1))
    wanted = np.flatnonzero(place >= 0)
    for batch in np.array_split(wanted, 1 + len(wanted) * cut.cap // 10**6):
        rows, layers = batch[:, None], []
        with np.errstate(all="ignore"):
            for stage in compiled.stages:
                layers.append(Layer(stage, rows, 1, theta, cut, cut.cap))
                rows = layers[-1].rows
        weights = Step(layers, theta, False, given).through(chances[None, batch])[0]
        values = np.minimum(compiled.outputs(rows[:, 1:], theta)[:, -1], cut.cap)
        np.add.at(laws, (place[rows[:, 0]], values), weights)
    return laws


def one_step_laws(model: Model, theta: Floats, counts: Integers) -> tuple[Integers, Floats]:
    """The times that can be predicted from the observed past, and the predictive law at each."""
    if counts.min() >= 0 and _by_transform(model, theta, counts) and (transform := transform_of(model)):
        times = np.arange(transform.order, len(counts))
        states, kinds = distinct(counts[times[:, None] - 1 - np.arange(transform.order)])
        return times, _padded([transform.law(theta, state.astype(float), 1) for state in states])[kinds]
    from scipy.sparse import coo_array

    if len(counts) <= model.lag and determined_of(model):
        raise LimitError("the series is too short to predict any of its values")
    found: list[Integers] = []

    def compute(cut: Truncation) -> Floats:
        if determined_of(model):
            first = max(model.lag, int(np.argmax(counts >= 0)))
            found[:] = [np.arange(first, len(counts))]
            return _determined_laws(model, theta, counts, first, cut)
        likelihood = _filter_at(model, counts, theta, cut)
        pieces = [(part.times[part.filter.first :], *_filtered(part, theta)) for part in likelihood.parts]
        kept = [(times[s[s < len(times)]], x[s < len(times)], c[s < len(times)]) for times, s, x, c in pieces]
        at, states, chances = (np.concatenate(column) for column in zip(*kept))
        times, which = np.unique(at, return_inverse=True)
        states, kinds = distinct(states)
        rows, weights = _next(
            model, np.column_stack([np.arange(len(states)), states]), 1, np.ones(len(states)), theta, cut
        )
        width = int(rows[:, -1].max()) + 1
        if width * max(len(states), len(times)) > _MOST_CELLS:
            raise TooManyStatesError
        given_state = gather(weights[None], rows[:, 0] * width + rows[:, -1], len(states) * width).reshape(-1, width)
        found[:] = [times]
        return coo_array((chances, (which, kinds)), (len(times), len(states))).tocsr() @ given_state

    laws = converged(model, theta, compute, least=int(counts.max()), tolerance=1e-8, is_local=is_observed(model))[0]
    if not len(found[0]):
        raise LimitError("the series is too short to predict any of its values")
    return found[0], np.maximum(laws, 0.0)
