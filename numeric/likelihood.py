"""Full and conditional likelihoods, with their gradients."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from derivations.errors import UnsupportedError
from derivations.language.variables import variable
from derivations.markov.step import markov_step
from derivations.model import Model, per_model
from derivations.source import Source, as_model
from numeric.chain.chain import converged
from numeric.chain.determined import determined_of
from numeric.chain.filter import Filter, Pass, seen_matrix
from numeric.chain.gaps import GapFilter
from numeric.chain.layout import UNBOUNDED, Truncation, compiled_plan
from numeric.chain.start import FromChain, Given, Inverted, Named, Start, named_marginal
from numeric.chain.transform import transform_of
from numeric.floats import Floats, Integers
from numeric.moments import mean_and_variance
from numeric.region import region_of
from numeric.series import as_series

_LARGE = {1: 400, 2: 70}  # by the state's size: counts from which Fourier inversion beats the chain
NO_TRUNCATION = Truncation(UNBOUNDED // 10**4)


@per_model
def is_observed(model: Model) -> bool:
    """Whether the data give the whole state and bound every draw."""
    plan = compiled_plan(model, True).plan
    bounded = (s.draw.upper is not None or (s.gain != 0 and s.gain == s.slope) for s in plan.stages)
    return len(plan.seen) == len(plan.state) and all(bounded)


@dataclass
class Part:
    """One of the independent interleaved series, or with sign -1 the beginning that is conditioned on."""

    times: Integers
    start: Start
    filter: Filter | GapFilter
    sign: int = 1

    def run(self, theta: Floats, slopes: bool) -> tuple[Pass, Floats, Any]:
        """The filter's pass, the start's log weights, and their derivatives."""
        weights, moves = self.start.logs(theta, slopes)
        found = self.filter.run(theta, weights, slopes)
        if isinstance(self.start, FromChain) and self.start.is_blurred(weights, found.start_visits):
            weights, moves = self.start.sharp_logs(theta, slopes)
            found = self.filter.run(theta, weights, slopes)
        return found, weights, moves


class Likelihood:
    """Its structure is fixed when it is made; only the real-valued parameters may change afterwards."""

    def __init__(
        self, model: Model, counts: Integers, theta: Floats, cut: Truncation, conditional: bool = False
    ) -> None:
        self.model, self.cut = model, cut
        self.plan = plan = compiled_plan(model, True).plan
        if determined_of(model) and plan.state:
            raise UnsupportedError(
                "with a real-valued state, the likelihood needs a model that carries no counts besides"
            )
        period, given = plan.step.period, model.lag // plan.step.period if conditional else 0
        self.parts = []
        for phase in range(min(period, len(counts))):
            times = np.arange(phase, len(counts), period)
            own = counts[times]
            # Where the data bound every draw, only the start is truncated: a cap would rule out a later peak.
            within = NO_TRUNCATION if is_observed(model) and own.min() >= 0 else cut
            if conditional and is_observed(model) and not determined_of(model) and own[:given].min(initial=0) >= 0:
                states = (own[:given][::-1][: plan.window] @ seen_matrix(model))[None]
                self.parts.append(Part(times, Given(states), Filter(model, own, given, states, theta, within)))
                continue
            for sign, end in ((1, len(own)), (-1, given)):
                if (present := np.flatnonzero(own[:end] >= 0)).size:
                    kept = slice(present[0], end)
                    start, first = self._start(own[kept], theta)
                    if determined_of(model) and own[kept].min() < 0:
                        self.parts.append(Part(times[kept], start, GapFilter(model, own[kept], cut), sign))
                    else:
                        ordinary = Filter(model, own[kept], first, start.states, theta, within)
                        self.parts.append(Part(times[kept], start, ordinary, sign))

    def _start(self, counts: Integers, theta: Floats) -> tuple[Start, int]:
        model, plan = self.model, self.plan
        head = counts[: plan.window]
        if not plan.state:
            return Given(np.zeros((1, 0), np.int64)), 0
        if len(head) < plan.window or head.min(initial=0) < 0:
            return FromChain(model, theta, self.cut, [], head[:0]), 0
        values = head[::-1] @ seen_matrix(model)
        if (direct := start_without_chain(model, values, theta)) is not None:
            return direct, plan.window
        return FromChain(model, theta, self.cut, plan.seen, values), plan.window

    def frozen(self, theta: Floats) -> Likelihood:
        """With the start's weights held at their values here: a cheap stand-in for a first search."""
        copy = object.__new__(Likelihood)
        copy.__dict__ |= self.__dict__
        with np.errstate(all="ignore"):
            weights = [
                None if len(p.start.states) == 1 else np.maximum(p.start.logs(theta, False)[0], -50) for p in self.parts
            ]
        copy.parts = [Part(p.times, Given(p.start.states, w), p.filter, p.sign) for p, w in zip(self.parts, weights)]
        return copy

    def evaluate(self, theta: Floats, slopes: bool = False) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(len(theta))
        with np.errstate(all="ignore"):
            for part in self.parts:
                if not len(part.start.states):
                    return -math.inf, gradient
                found, _, moves = part.run(theta, slopes)
                if not found.value > -math.inf:
                    return -math.inf, gradient
                value += part.sign * found.value
                if found.gradient is not None:
                    own = found.gradient if moves is None else found.gradient + moves @ found.start_visits
                    gradient = gradient + own if part.sign > 0 else gradient - own
        return value, gradient


def start_without_chain(model: Model, state: Integers, theta: Floats) -> Start | None:
    plan = compiled_plan(model, True).plan
    if len(plan.seen) < len(plan.state):
        return None
    if len(state) == 1 and (marginal := named_marginal(model)) is not None:
        return Named(marginal, state[None])
    mean, variance = mean_and_variance(model, variable(model.observed))(theta)
    if max(mean + 10 * math.sqrt(variance), state.max()) > _LARGE.get(len(state), math.inf):
        transform = transform_of(model)
        return Inverted(transform, state[None]) if transform and transform.order == len(state) else None
    return None


def needs_truncation(model: Model, counts: Integers, theta: Floats, conditional: bool) -> bool:
    if counts.min() < 0 or not is_observed(model):
        return True
    plan = compiled_plan(model, True).plan
    if conditional or not plan.state:
        return False
    heads = [counts[phase :: plan.step.period][: plan.window] for phase in range(plan.step.period)]
    return any(
        len(h) < plan.window or start_without_chain(model, h[::-1] @ seen_matrix(model), theta) is None for h in heads
    )


def settled(
    model: Model, counts: Integers, theta: Floats, conditional: bool = False, error: float = 1e-8
) -> tuple[tuple[float, Likelihood], int | None, float]:
    """The log-likelihood and its structure at a wide enough truncation; the cap; the last change."""

    def at(cut: Truncation) -> tuple[float, Likelihood]:
        likelihood = Likelihood(model, counts, theta, cut, conditional)
        return likelihood.evaluate(theta)[0], likelihood

    if not needs_truncation(model, counts, theta, conditional):
        return at(NO_TRUNCATION), None, 0.0
    # Changes are measured relative to the value, which grows with the length.
    found, cap, change = converged(
        model, theta, at, lambda pair: pair[0], reach(model, counts), error / len(counts) + 1e-14
    )
    return found, cap, change * max(1.0, abs(found[0]))


def reach(model: Model, counts: Integers) -> int:
    """The largest observation that a truncation must cover."""
    step = markov_step(model, True)
    if counts.min() >= 0 and is_observed(model):
        return int(counts[: step.period * len(step.meanings)].max(initial=0))
    return int(counts.max())


def loglik(model: Source, params: Any, x: Any, *, conditional: bool = False) -> float:
    """The full log-likelihood, from a stationary start; -inf for impossible data. Missing values are summed out.

    With `conditional`, it is given the first p values, where p is the model's largest lag.
    """
    model = as_model(model)
    markov_step(model, True)
    theta, counts = region_of(model).point(params), as_series(x).counts
    if counts.max() > region_of(model).ceiling(theta):
        return -math.inf
    if conditional and len(counts) <= model.lag:
        return 0.0
    return float(settled(model, counts, theta, conditional)[0][0])
