"""The stationary law of the state from which a filter starts."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
import sympy as sp

from derivations.engine.derive import derive
from derivations.errors import SymcountError
from derivations.language.laws import VALUE
from derivations.markov.logarithms import logarithm
from derivations.model import Model, per_model
from numeric.chain.chain import Chain, shape_of
from numeric.chain.layout import Truncation
from numeric.chain.masses import LogFormula
from numeric.chain.transform import Transform
from numeric.floats import Floats, Integers

_RARE = 1e-5  # below it a linear solve's absolute error would show in a logarithm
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
        log, *derivatives = self.marginal.logs(theta, [], self.value, slopes)
        gradient = np.zeros((len(theta), 1))
        for i, derivative in zip(self.marginal.varying, derivatives):
            gradient[i] = derivative
        return np.fmax(log + self.constant + 0 * self.value, -np.inf), gradient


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
        chain = Chain(self.shape, theta, slopes)
        measures = chain.with_slopes if slopes else chain.stationary[None]
        masses = chain.carried(measures)[:, self.chosen]
        if masses[0].sum() < _RARE:
            # Steps add only positive terms, so they rebuild the far tail with all its digits.
            measures = measures * (measures[0] > 1e-12)
            for step in range(_MOST_REFINEMENTS):
                measures, before = chain.advance(measures, derive=slopes), masses[0].sum()
                masses = chain.carried(measures)[:, self.chosen]
                if (
                    abs(masses[0].sum() - before) <= 1e-12 * before
                    and step > masses.shape[1] // 8 + self.states.shape[1]
                ):
                    break
        return np.log(masses[0]), np.where(masses[0] > 0, masses[1:] / masses[0], 0.0)
