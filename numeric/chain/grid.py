"""A real-valued state on a grid: a value is shared among nearby nodes by polynomial interpolation.

Expectations are smooth in such a state, so the error falls with a high power of the spacing.
"""

import numpy as np
from numba import njit

from numeric.floats import Floats, Integers


class Grid:
    POINTS = 12

    def __init__(self, top: float, size: int) -> None:
        # Counts vary on the scale of the root of their mean, so the nodes are spaced likewise.
        self.nodes = np.linspace(1.0, np.sqrt(1 + top), max(size, 2 * self.POINTS)) ** 2 - 1

    def first_node(self, values: Floats) -> Integers:
        return np.clip(np.searchsorted(self.nodes, values) - self.POINTS // 2, 0, len(self.nodes) - self.POINTS)

    def weights(self, values: Floats, which: Floats) -> tuple[Floats, Floats]:
        """Each value's weight on its `which`-th node, and its derivative. Values past the grid stay at its end."""
        inside = np.clip(values, self.nodes[0], self.nodes[-1])
        weight, slope = _lagrange(self.nodes, self.first_node(values), which.astype(np.int64), inside, self.POINTS)
        return weight, np.where(inside == values, slope, 0.0)


@njit(cache=True, error_model="numpy")
def _lagrange(nodes: Floats, first: Integers, which: Integers, values: Floats, points: int) -> tuple[Floats, Floats]:
    weights, slopes = np.empty(len(values)), np.empty(len(values))
    for i in range(len(values)):
        product, slope, scale = 1.0, 0.0, 1.0
        for j in range(points):
            if j != which[i]:
                gap = values[i] - nodes[first[i] + j]
                product, slope = product * gap, slope * gap + product
                scale *= nodes[first[i] + which[i]] - nodes[first[i] + j]
        weights[i], slopes[i] = product / scale, slope / scale
    return weights, slopes
