"""Long-run covariances of functions of a few neighbouring observations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from derivations.errors import UnsupportedError
from derivations.markov.statistics import Mean
from derivations.model import Model
from numeric.chain.chain import Chain, converged, shape_of
from numeric.chain.layout import Truncation
from numeric.floats import Floats

Window = list[Floats]  # a product of functions of consecutive observations, each given on the chain's rows


def window_of(chain: Chain, mean: Mean) -> Window:
    period, x = chain.shape.compiled.plan.step.period, chain.observed.astype(float)
    if any(lag % period for lag, _ in mean.factors):
        raise UnsupportedError(
            f"the model's lags are all multiples of {period}, and so must those of the statistics be"
        )
    window = [np.ones(len(x)) for _ in range(mean.factors[-1][0] // period + 1)]
    for lag, k in mean.factors:
        window[-1 - lag // period] = (x == k) * 1.0 if mean.is_event else x**k
    return window


def weigh(chain: Chain, measures: Floats, window: Window, derive: bool = False) -> Floats:
    """The measures, weighted along the window, at its end."""
    measures = measures * window[0]
    for factor in window[1:]:
        measures = chain.advance(measures, derive) * factor
    return measures


def totals(chain: Chain, measures: Floats, windows: Sequence[Window], derive: bool = False) -> Floats:
    """The mass of each measure, in rows, when weighted along each window, in columns."""
    result = measures @ np.array([window[0] for window in windows]).T
    for j, window in enumerate(windows):
        if len(window) > 1:
            result[:, j] = weigh(chain, measures, window, derive).sum(axis=1)
    return result


def long_run(chain: Chain, windows: Sequence[Window]) -> tuple[Floats, Floats]:
    """Each window's mean, and for each pair Σ over all h of Cov(first at t, second at t + h)."""
    law = chain.stationary[None]
    ends = np.concatenate([weigh(chain, law, window) for window in windows])
    means = ends.sum(axis=1)
    later = chain.summed(ends - means[:, None] * law)  # the second begins where the first ends, or after
    onward = totals(chain, later, windows)
    covariance = onward + onward.T
    single = np.array([len(window) == 1 for window in windows])
    values = np.array([window[0] for window in windows])
    covariance -= (ends @ values.T - means[:, None] * means) * (single[:, None] & single)
    for i in np.flatnonzero(~single).tolist():
        first = windows[i]
        for j, second in enumerate(windows):
            if j >= i or single[j]:
                overlap = 0.0
                for shift in range(2 - len(second), len(first) - 1):
                    joint = [np.ones(law.shape[1]) for _ in range(max(len(first), shift + len(second)) - min(shift, 0))]
                    for start, window in ((-min(shift, 0), first), (max(shift, 0), second)):
                        for k, factor in enumerate(window, start):
                            joint[k] = joint[k] * factor
                    overlap += weigh(chain, law, joint).sum() - means[i] * means[j]
                covariance[i, j] += overlap
                covariance[j, i] += overlap * (i != j)
    return means, covariance


def mean_covariance(model: Model, theta: Floats, means: Sequence[Mean]) -> tuple[Floats, Floats]:
    def compute(cut: Truncation) -> tuple[Floats, Floats]:
        chain = Chain(shape_of(model, theta, cut), theta)
        return long_run(chain, [window_of(chain, mean) for mean in means])

    return converged(model, theta, compute, lambda result: result[1])[0]
