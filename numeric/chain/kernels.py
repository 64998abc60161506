"""Compiled loops. They see only arrays, so one compilation serves every model.

A stage is a set of runs: run r takes the weight at `source[r]`, multiplies it by `count[r]` consecutive table entries
from `entry[r]` on, and adds the products to the rows `target[r]`, `target[r] + stride[r]`, ….
"""

from typing import Any

import numpy as np
from numba import njit

from numeric.floats import Floats, Integers

_NEGLIGIBLE = -42.0  # logarithm of a term that cannot change a sum
SOURCE, ENTRY, COUNT, TARGET, STRIDE = range(5)


@njit(cache=True)
def group(rows: Integers) -> tuple[Integers, Integers]:
    """For each row the number of its kind, in order of appearance, and for each kind its first row."""
    size = 16
    while size < 2 * len(rows):
        size *= 2
    buckets = np.full(size, -1, np.int64)
    kinds, firsts, found = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64), 0
    for r in range(len(rows)):
        code = np.uint64(1)
        for c in range(rows.shape[1]):
            code = (code + np.uint64(rows[r, c])) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(29)
        at = np.int64(code & np.uint64(size - 1))
        while buckets[at] >= 0:
            same = True
            for c in range(rows.shape[1]):
                same &= rows[r, c] == rows[firsts[buckets[at]], c]
            if same:
                break
            at = (at + 1) & (size - 1)
        if buckets[at] < 0:
            buckets[at], firsts[found] = found, r
            found += 1
        kinds[r] = buckets[at]
    return kinds, firsts[:found]


@njit(cache=True)
def cover(keys: Integers, low: Integers, high: Integers, most: int) -> tuple[Integers, Integers, int]:
    """Rows (*key, value) for all values from each key's least `low` to its greatest `high`.

    Returns them, where each input's `low` stands among them, and their number; no rows if that is above `most`.
    """
    kinds, firsts = group(keys)
    least, greatest = low[firsts], high[firsts]
    for r in range(len(keys)):
        least[kinds[r]] = min(least[kinds[r]], low[r])
        greatest[kinds[r]] = max(greatest[kinds[r]], high[r])
    ends = np.cumsum(greatest - least + 1)
    size = ends[-1] if len(ends) else 0
    rows = np.empty((size if size <= most else 0, keys.shape[1] + 1), np.int64)
    for kind in range(len(firsts) if size <= most else 0):
        for value in range(least[kind], greatest[kind] + 1):
            at = ends[kind] - 1 - greatest[kind] + value
            for c in range(keys.shape[1]):
                rows[at, c] = keys[firsts[kind], c]
            rows[at, -1] = value
    return rows, ends[kinds] - 1 - greatest[kinds] + low, size


@njit(cache=True)
def ranges(values: Floats, observed: Integers, is_last: bool, cap: int, own_cap: int) -> Integers:
    """For each row, the least and greatest value to draw, and whether the cap cut the range short.

    `values` holds the stage's offset, slope, base, gain and the law's upper bound.
    `observed` is negative where unknown.
    """
    result = np.empty((3, values.shape[1]), np.int64)
    for r in range(values.shape[1]):
        offset, slope, base, gain, upper = values[0, r], values[1, r], values[2, r], values[3, r], values[4, r]
        low, high, is_cut = 0.0, upper, False
        if slope == 0:
            high = min(high, 0.0)
        elif observed[r] >= 0 and gain > 0:
            room = (observed[r] - base) / gain
            low, high = max(np.ceil(room), 0.0) if is_last else 0.0, min(high, np.floor(room))
        else:
            room = min(own_cap, (cap - offset * np.sign(slope)) // abs(slope))
            room = max(min(room, (cap - base) // gain) if gain > 0 else room, 0.0)
            high, is_cut = min(high, room), room < high
        result[0, r], result[1, r], result[2, r] = low, high, is_cut
    return result


@njit(cache=True, fastmath={"reassoc", "contract"})
def push(runs: Integers, table: Floats, beyond: Floats, weights: Floats, result: Floats) -> None:
    """Add each row of `weights`, taken through the stage, to that row of `result`. A run's `beyond` goes to its end."""
    for b in range(len(weights)):
        out = result[b]
        for r in range(len(runs)):
            weight = weights[b, runs[r, SOURCE]]
            if weight != 0.0:
                count, target, stride = runs[r, COUNT], runs[r, TARGET], runs[r, STRIDE]
                entries = table[runs[r, ENTRY] : runs[r, ENTRY] + count]
                if stride == 1:
                    stretch = out[target : target + count]
                    for k in range(count):
                        stretch[k] += weight * entries[k]
                else:
                    for k in range(count):
                        out[target + k * stride] += weight * entries[k]
                out[target + (count - 1) * stride] += weight * beyond[r]


@njit(cache=True, fastmath={"reassoc"})
def left_over(runs: Integers, is_cut: Integers, tables: Floats) -> Floats:
    """The probability past the end of each run that was cut; further rows of `tables` are derivatives."""
    beyond = np.zeros((len(tables), len(runs)))
    for r in np.flatnonzero(is_cut):
        first, last = runs[r, ENTRY], runs[r, ENTRY] + runs[r, COUNT]
        rest = 1.0 - tables[0, first:last].sum()
        if rest > (1e-13 if tables[0, last - 1] > 1e-17 else 1e-9):  # less is rounding, which would drown the far tail
            beyond[0, r] = rest
            for i in range(1, len(tables)):
                beyond[i, r] = -tables[i, first:last].sum()
    return beyond


@njit(cache=True)
def log_push(runs: Integers, table: Floats, weights: Floats, size: int) -> Floats:
    """As `push`, in logarithms."""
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
def scan(links: Any, log_chances: Floats, start: Floats) -> tuple[float, Floats, Floats, Floats]:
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
