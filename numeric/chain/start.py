"""The stationary law of the state from which a filter starts."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
import sympy as sp

from derivations.engine.derive import derive
from derivations.errors import LimitError, SymcountError
from derivations.language.laws import VALUE
from derivations.markov.logarithms import logarithm
from derivations.model import Model, per_model
from numeric.chain.chain import Chain, shape_of
from numeric.chain.layout import Truncation
from numeric.chain.masses import LogFormula
from numeric.chain.transform import Transform
from numeric.floats import Floats, Integers

_ROUNDING = 1e-16  # a linear solve's absolute error in a probability
_MOST_REFINEMENTS = 20_000


class Start(Protocol):
    states: Integers

    def logs(self, theta: Floats, slopes: bool) -> tuple[Floats, Any]:
        """Each state's log-probability, and with `slopes` its derivatives, by parameter."""


class Given:
    """Weights that no parameter changes."""

    def __init__(self, states: Integers, weights: Floats | None = None) -> None:
        self.states, self.weights = states, np.zeros(len(states)) if weights is None else weights

    def logs(self, theta: Floats, slopes: bool) -> tuple[Floats, Any]:
        return self.weights, None


@per_model
def named_marginal(model: Model) -> LogFormula | None:
    """The stationary log-probabilities, if the engine finds a named law."""
    value = next(name for k in range(len(model.text) + 1) if (name := f"value{k}") not in model.text)
    try:
        formula = derive(model, f"P({model.observed}[t] = {value})")
    except SymcountError:
        return None
    log = logarithm(formula.expr.xreplace({sp.Symbol(value): VALUE})) if formula.law else None
    return None if log is None else LogFormula(log, model.symbols, [])


class Named:
    def __init__(self, marginal: LogFormula, states: Integers) -> None:
        self.marginal, self.states, self.value = marginal, states, states[0].astype(float)
        with np.errstate(all="ignore"):
            self.constant = marginal.constant([], self.value)

    def logs(self, theta: Floats, slopes: bool) -> tuple[Floats, Any]:
        found, gradient = self.marginal.logs(theta, self.value[None], slopes), np.zeros((len(theta), 1))
        if slopes:
            gradient[self.marginal.varying] = found[1:]
        return np.fmax(found[0] + self.constant, -np.inf), gradient


class Inverted:
    def __init__(self, transform: Transform, states: Integers) -> None:
        self.transform, self.states = transform, states

    def logs(self, theta: Floats, slopes: bool) -> tuple[Floats, Any]:
        steps = np.diag(1e-6 * np.maximum(np.minimum(np.abs(theta), np.abs(1 - theta)), 1e-5))[:, : slopes * len(theta)]
        logs = self.transform.log_mass(
            theta[:, None] + np.hstack([0 * theta[:, None], steps, -steps]), self.states[0] * 1.0
        )
        above, below = np.split(logs[1:], 2)
        return logs[:1], ((above - below) / (2 * steps.sum(axis=0)))[:, None]


class FromChain:
    def __init__(self, model: Model, theta: Floats, cut: Truncation, columns: list[int], values: Integers) -> None:
        """The states whose `columns` have these values."""
        self.shape = shape_of(model, theta, cut)
        self.chosen = np.flatnonzero((self.shape.states[:, columns] == values).all(axis=1))
        self.states = self.shape.states[self.chosen]

    def logs(self, theta: Floats, slopes: bool) -> tuple[Floats, Any]:
        """No state is put below the solve's rounding error, so `is_blurred` sees when the data favour one that is."""
        chain = Chain(self.shape, theta, slopes)
        masses = chain.carried(chain.with_slopes if slopes else chain.stationary[None])[:, self.chosen]
        floored = np.maximum(masses[0], _ROUNDING)
        return np.log(floored), masses[1:] / floored

    @staticmethod
    def is_blurred(logs: Floats, visits: Floats) -> bool:
        """Whether that error would show in the likelihood, given each state's probability in view of the data."""
        return bool(_ROUNDING * visits @ np.exp(-logs) > 1e-10)

    def sharp_logs(self, theta: Floats, slopes: bool) -> tuple[Floats, Any]:
        """Steps add only positive terms, so they rebuild the far tail with all its digits."""
        chain = Chain(self.shape, theta, slopes)
        measures = (chain.with_slopes if slopes else chain.stationary[None]) * (chain.stationary > 1e-13)
        masses = chain.carried(measures)
        for _ in range(_MOST_REFINEMENTS):
            measures, before = chain.step.through(masses, derive=slopes), masses[0]
            masses = chain.carried(measures)
            is_still = np.abs(masses[0] - before) <= 1e-11 * before + 1e-290
            if is_still[self.chosen].all() and (masses[0, self.chosen].all() or is_still.all()):
                masses = masses[:, self.chosen]
                return np.log(masses[0]), np.where(masses[0] > 0, masses[1:] / masses[0], 0.0)
        raise LimitError("the first counts are too improbable for the stationary start of so persistent a model")
