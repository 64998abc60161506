"""A real-valued state on a grid: a value is shared among nearby nodes by polynomial interpolation.

Expectations are smooth in such a state, so the error falls with a high power of the spacing.
"""

import numpy as np

from numeric.floats import Floats, Integers


class Grid:
    POINTS = 8

    def __init__(self, top: float, size: int) -> None:
        # Counts vary on the scale of the root of their mean, so the nodes are spaced likewise.
        self.nodes = np.linspace(1.0, np.sqrt(1 + top), max(size, 2 * self.POINTS)) ** 2 - 1

    def first_node(self, values: Floats) -> Integers:
        return np.clip(np.searchsorted(self.nodes, values) - self.POINTS // 2, 0, len(self.nodes) - self.POINTS)

    def weights(self, values: Floats, which: Floats) -> tuple[Floats, Floats]:
        """Each value's weight on its `which`-th node, and the weight's derivative. Values past the grid stay at its end."""
        first = self.first_node(values)
        inside = np.clip(values, self.nodes[0], self.nodes[-1])
        own = self.nodes[first + which.astype(int)]
        weight, slope = np.ones(len(values)), np.zeros(len(values))
        for j in range(self.POINTS):
            other = self.nodes[first + j]
            gap = np.where(which == j, np.inf, own - other)
            factor = np.where(which == j, 1.0, (inside - other) / gap)
            weight, slope = weight * factor, slope * factor + weight / gap
        return weight, np.where(inside == values, slope, 0.0)
