"""The filter's compiled loops, forwards for the likelihood and backwards for how often each entry is used."""

from typing import Any

import numpy as np
from numba import njit

from numeric.chain.kernels import COUNT, ENTRY, SOURCE, STRIDE, TARGET
from numeric.floats import Floats, Integers

_NEGLIGIBLE = -42.0  # logarithm of a term that cannot change a sum
_FLOOR = 1e-150  # its square does not underflow


@njit(cache=True)
def log_push(runs: Integers, table: Floats, weights: Floats, size: int) -> Floats:
    """The log weights of a stage's output rows."""
    top, total = np.full(size, -np.inf), np.zeros(size)
    for r in range(len(runs)):
        weight, entry, target, stride = weights[runs[r, SOURCE]], runs[r, ENTRY], runs[r, TARGET], runs[r, STRIDE]
        for k in range(runs[r, COUNT]):
            top[target + k * stride] = max(top[target + k * stride], weight + table[entry + k])
    for r in range(len(runs)):
        weight, entry, target, stride = weights[runs[r, SOURCE]], runs[r, ENTRY], runs[r, TARGET], runs[r, STRIDE]
        for k in range(runs[r, COUNT]):
            gap = weight + table[entry + k] - top[target + k * stride]
            if gap > _NEGLIGIBLE:
                total[target + k * stride] += np.exp(gap) if gap else 1.0
    for i in range(size):
        if total[i] > 1.0:
            top[i] += np.log(total[i])
    return top


@njit(cache=True)
def flow_back(runs: Integers, table: Floats, before: Floats, after: Floats, visits: Floats) -> tuple[Floats, Floats]:
    """From the expected visits to the stage's output rows, those to its input rows and to its table entries."""
    earlier, uses = np.zeros(len(before)), np.zeros(len(table))
    for r in range(len(runs)):
        source, entry, target, stride = runs[r, SOURCE], runs[r, ENTRY], runs[r, TARGET], runs[r, STRIDE]
        for k in range(runs[r, COUNT]):
            gap = before[source] + table[entry + k] - after[target + k * stride]
            if gap > _NEGLIGIBLE:
                flow = visits[target + k * stride] * (np.exp(gap) if gap else 1.0)
                earlier[source] += flow
                uses[entry + k] += flow
    return earlier, uses


@njit(cache=True)
def add_slopes(gradient: Floats, varying: Integers, uses: Floats, derivatives: Floats) -> None:
    """Entries that are never used may have an infinite derivative."""
    for i in range(len(varying)):
        if varying[i] < len(gradient):
            total = 0.0
            for k in range(derivatives.shape[1]):
                total += uses[k] * derivatives[i, k] if uses[k] > 0 else 0.0
            gradient[varying[i]] += total


@njit(cache=True)
def log_scan(links: Any, log_chances: Floats, start: Floats) -> tuple[float, Floats, Floats, Floats]:
    """The forward filter: the log-likelihood, every step's log weights, and the expected visits to each transition
    and start state.

    At time t the transitions `first[edge[t]]` to `first[edge[t] + 1]` lead from the weights that begin at
    `offsets[t]` to those that begin at `offsets[t + 1]`.
    """
    edge, first, source, target, offsets = links
    weights = np.full(offsets[-1], -np.inf)
    weights[: len(start)] = start
    total = np.zeros(offsets[-1])
    for t in range(len(edge)):
        now, then = offsets[t], offsets[t + 1]
        for i in range(first[edge[t]], first[edge[t] + 1]):
            weights[then + target[i]] = max(weights[then + target[i]], weights[now + source[i]] + log_chances[i])
        for i in range(first[edge[t]], first[edge[t] + 1]):
            gap = weights[now + source[i]] + log_chances[i] - weights[then + target[i]]
            if gap > _NEGLIGIBLE:
                total[then + target[i]] += np.exp(gap) if gap else 1.0
        for j in range(then, offsets[t + 2]):
            if total[j] > 1.0:
                weights[j] += np.log(total[j])
    last = weights[offsets[-2] :]
    top = last.max() if len(last) else -np.inf
    uses, visits = np.zeros(len(log_chances)), np.zeros(offsets[-1])
    if top == -np.inf:
        return top, weights, uses, visits[: len(start)]
    value = top + np.log(np.exp(last - top).sum())
    visits[offsets[-2] :] = np.exp(last - value)
    for t in range(len(edge) - 1, -1, -1):
        now, then = offsets[t], offsets[t + 1]
        for i in range(first[edge[t]], first[edge[t] + 1]):
            gap = weights[now + source[i]] + log_chances[i] - weights[then + target[i]]
            if gap > _NEGLIGIBLE:
                flow = visits[then + target[i]] * (np.exp(gap) if gap else 1.0)
                uses[i] += flow
                visits[now + source[i]] += flow
    return value, weights, uses, visits[: len(start)]


@njit(cache=True, fastmath={"contract"})
def scan(links: Any, log_chances: Floats, start: Floats) -> tuple[float, Floats, Floats]:
    """As `log_scan` without the weights, on plain numbers. The value is nan if an underflow may have mattered.

    The backward weights say how much each forward weight counts. They are kept from underflow, so they bound the loss.
    """
    edge, first, source, target, offsets = links
    chances, tops, uses = np.zeros(len(log_chances)), np.full(len(first) - 1, -np.inf), np.zeros(len(log_chances))
    for e in range(len(tops)):
        for i in range(first[e], first[e + 1]):
            tops[e] = max(tops[e], log_chances[i])
        for i in range(first[e], first[e + 1]):
            chances[i] = np.exp(log_chances[i] - tops[e]) + _FLOOR if log_chances[i] > -np.inf else 0.0
    forward, backward, scales = np.zeros(offsets[-1]), np.zeros(offsets[-1]), np.ones(len(edge))
    value, total = start.max(), 0.0
    for j in range(len(start)):
        forward[j] = np.exp(start[j] - value)
        total += forward[j]
    for t in range(len(edge)):
        now, then, total = offsets[t], offsets[t + 1], 0.0
        for i in range(np.uint64(first[edge[t]]), np.uint64(first[edge[t] + 1])):
            flow = forward[np.uint64(now + source[i])] * chances[i]
            forward[np.uint64(then + target[i])] += flow
            total += flow
        value += tops[edge[t]]
        if not 1e-10 < total < 1e10:
            if not total > _FLOOR:
                return np.nan, uses, start
            for j in range(then, offsets[t + 2]):
                forward[j] /= total
            value, scales[t], total = value + np.log(total), 1 / total, 1.0
    if not total > 0:
        return np.nan, uses, start
    backward[offsets[-2] :], largest = 1 / total, 0.0
    for t in range(len(edge) - 1, -1, -1):
        now, then, scale = offsets[t], offsets[t + 1], scales[t]
        for i in range(np.uint64(first[edge[t]]), np.uint64(first[edge[t] + 1])):
            worth = backward[np.uint64(then + target[i])] * scale + _FLOOR
            backward[np.uint64(now + source[i])] += worth * chances[i]
            uses[i] += forward[np.uint64(now + source[i])] * worth * chances[i]
            largest = max(largest, worth)
    value = value + np.log(total) if largest < 1e-40 / _FLOOR else np.nan
    return value, uses, forward[: len(start)] * backward[: len(start)]
