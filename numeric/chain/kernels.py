"""Compiled loops. They see only arrays, so one compilation serves every model.

A stage is a set of runs: run r takes the weight at `source[r]`, multiplies it by `count[r]` consecutive table entries
from `entry[r]` on, and adds the products to the rows `target[r]`, `target[r] + stride[r]`, ….
"""

import numpy as np
from numba import njit

from numeric.floats import Floats, Integers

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
def graph(counts: Integers, first: int, window: int, is_timed: bool) -> tuple[Integers, Integers, Integers, Integers]:
    """The distinct nodes, and each time's; the distinct edges (node, count, next node), and each step's.

    A node is the last `window` counts, the latest first and -2 before the series, and the time if `is_timed`.
    """
    steps = np.empty((len(counts) - first, 3), np.int64)
    windows = np.empty((len(steps) + 1, window + is_timed), np.int64)
    for t in range(len(windows)):
        for lag in range(windows.shape[1]):
            windows[t, lag] = t if lag == window else counts[first + t - 1 - lag] if lag < first + t else -2
    node, node_firsts = group(windows)
    for t in range(len(steps)):
        steps[t, 0], steps[t, 1], steps[t, 2] = node[t], counts[first + t], node[t + 1]
    edge, edge_firsts = group(steps)
    return windows[node_firsts], node, steps[edge_firsts], edge


@njit(cache=True)
def _cover(keys: Integers, low: Integers, high: Integers, most: int) -> tuple[Integers, Integers, int]:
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


@njit(cache=True)
def keys_of(values: Floats, count: int, rows: Integers, columns: Integers) -> Integers:
    """What decides each row's law: `count` of the stage's values, and some of the row's own columns."""
    keys = np.empty((len(rows), count + len(columns)), np.int64)
    for r in range(len(rows)):
        for c in range(keys.shape[1]):
            keys[r, c] = round(values[5 + c, r]) if c < count else rows[r, columns[c - count]]
    return keys


@njit(cache=True)
def lay_out(
    rows: Integers, tags: int, values: Floats, key_count: int, keys: Integers, ranges: Integers, most: int, work: int
) -> tuple[bool, Integers, Integers, Integers, Integers]:
    """Whether the stage fits the limits, its table's entries (*key, value), output rows, runs, and which are cut."""
    used = np.flatnonzero(ranges[1] >= ranges[0])
    runs, bounds = np.empty((len(used), 5), np.int64), np.empty((4, len(used)), np.int64)
    own_keys = np.empty((len(used), keys.shape[1]), np.int64)
    kept = np.empty((len(used), tags + len(values) - 5 - key_count), np.int64)
    is_cut = np.empty(len(used), np.int64)
    for i, r in enumerate(used):
        low, high, offset, slope = ranges[0, r], ranges[1, r], round(values[0, r]), round(values[1, r])
        runs[i, SOURCE], runs[i, COUNT], runs[i, STRIDE], is_cut[i] = r, high - low + 1, slope, ranges[2, r]
        first, last = offset + slope * low, offset + slope * high
        bounds[0, i], bounds[1, i], bounds[2, i], bounds[3, i] = low, high, min(first, last), max(first, last)
        runs[i, TARGET] = first - bounds[2, i]
        work -= high - low
        for c in range(keys.shape[1]):
            own_keys[i, c] = keys[r, c]
        for c in range(kept.shape[1]):
            kept[i, c] = rows[r, c] if c < tags else round(values[5 + key_count + c - tags, r])
    most *= work >= 0
    entries, entry, entry_count = _cover(own_keys, bounds[0], bounds[1], most)
    outputs, target, output_count = _cover(kept, bounds[2], bounds[3], most)
    for i in range(len(used)):
        # A draw with no effect takes the entry of probability 1 that follows the table.
        runs[i, ENTRY] = entry[i] if runs[i, STRIDE] else len(entries)
        runs[i, TARGET] += target[i]
    return max(entry_count, output_count) <= most, entries, outputs, runs, is_cut


@njit(cache=True)
def matches(keys: Integers, wanted: Integers, size: int, most: int) -> tuple[bool, Integers, Integers]:
    """Whether there are `most` pairs (i, j) with wanted[i] == keys[j] at most, and if so those pairs."""
    first, following, counts = np.full(size, -1), np.empty(len(keys), np.int64), np.zeros(size, np.int64)
    for j in range(len(keys) - 1, -1, -1):
        following[j], first[keys[j]] = first[keys[j]], j
        counts[keys[j]] += 1
    total = 0
    for key in wanted:
        total += counts[key]
    pairs, at = np.empty((2, total if total <= most else 0), np.int64), 0
    for i in range(len(wanted) if total <= most else 0):
        j = first[wanted[i]]
        while j >= 0:
            pairs[0, at], pairs[1, at] = i, j
            j, at = following[j], at + 1
    return total <= most, pairs[0], pairs[1]


@njit(cache=True)
def log_table(found: Floats, constant: Floats) -> Floats:
    """The sum of the two parts, then a 0. Only a row that cannot be reached has an argument out of range, and a nan."""
    table = np.zeros(len(constant) + 1)
    for k in range(len(constant)):
        value = found[0, k] + constant[k]
        table[k] = value if value == value else -np.inf
    return table


@njit(cache=True)
def exponentiated(table: Floats, derivatives: Floats, varying: Integers, count: int) -> Floats:
    """`count` rows: the probabilities, then their derivatives in each parameter."""
    result = np.zeros((count, len(table)))
    for k in range(len(table)):
        result[0, k] = np.exp(table[k])
    for i in range(len(derivatives)):
        for k in range(len(table) - 1 if varying[i] < count - 1 else 0):
            result[1 + varying[i], k] = result[0, k] * derivatives[i, k] if result[0, k] > 0 else 0.0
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
