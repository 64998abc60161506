"""The Fisher information of one observation."""

from __future__ import annotations

import numpy as np

from derivations.model import Model
from numeric.chain.chain import Chain, Step, gather
from numeric.chain.layout import distinct
from numeric.estimation.optimise import hessian
from numeric.floats import Floats
from numeric.likelihood import settled
from numeric.simulation import simulator_of

_SEED = 20_240_101


def exact_information(chain: Chain) -> Floats:
    """Σ π(state)·∇P∇Pᵀ/P over states and next observations, for a chain whose state is observed."""
    shape = chain.shape
    weights = chain.carried(chain.stationary[None])[0]
    used = np.flatnonzero(weights > 1e-16)
    information = np.zeros((len(chain.theta), len(chain.theta)))
    work = sum(len(layer.rows) for layer in shape.layers)
    for batch in np.array_split(used, 1 + len(used) * work // 10**8):
        layers = shape.lay_out(np.column_stack([batch, shape.states[batch]]), 1, chain.theta)
        start = np.zeros((1 + len(chain.theta), len(batch)))
        start[0] = 1.0
        found = Step(layers, chain.theta, True).through(start, derive=True)
        rows = layers[-1].rows
        pairs, kinds = distinct(np.column_stack([rows[:, 0], shape.compiled.outputs(rows[:, 1:], chain.theta)[:, -1]]))
        chances, *slopes = gather(found, kinds, len(pairs))
        scale = np.divide(weights[pairs[:, 0]], chances, out=np.zeros(len(pairs)), where=chances > 1e-200)
        information += (np.array(slopes) * scale) @ np.array(slopes).T
    return information


def simulated_information(model: Model, theta: Floats, directions: Floats, length: int) -> Floats:
    """With a hidden state: the observed information of one long seeded path, along the directions."""
    counts = simulator_of(model).run(theta, length, 1, np.random.default_rng(_SEED))[0]
    likelihood = settled(model, counts, theta, error=0.1)[0][1].frozen(theta)

    def objective(move: Floats) -> tuple[float, Floats]:
        value, gradient = likelihood.evaluate(theta + directions @ move, slopes=True)
        return -value, -gradient @ directions

    origin = np.zeros(directions.shape[1])
    return hessian(objective, origin, origin - 1, origin + 2, objective(origin)[1]) / length
