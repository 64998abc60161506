"""Gaussian elimination of sparse systems x = A·x + rest."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from derivations.algebra.graphs import components
from derivations.algebra.ratio import ONE, ZERO, Ratio, total

Unknown = TypeVar("Unknown", bound=Hashable)


@dataclass(frozen=True)
class Pivot(Generic[Unknown]):
    """`divisor·x[unknown] = Σ row[j]·x[j] + rest[unknown]`, where j runs over later pivots."""

    unknown: Unknown
    divisor: Ratio
    row: dict[Unknown, Ratio]
    feeds: dict[Unknown, Ratio]  # multiples of this rest that the rests of later pivots gain


def eliminate(matrix: Mapping[Unknown, Mapping[Unknown, Ratio]]) -> Iterator[Pivot[Unknown]]:
    """The pivots, chosen to put off every division and to cause the least fill."""
    rows = {unknown: dict(row) for unknown, row in matrix.items()}
    users: dict[Unknown, dict[Unknown, None]] = {unknown: {} for unknown in rows}
    for unknown, row in rows.items():
        for other in row:
            users[other][unknown] = None
    while rows:
        unknown = min(rows, key=lambda u: (u in rows[u], len(rows[u]) * len(users[u])))
        row = rows.pop(unknown)
        divisor = ONE - row.pop(unknown, ZERO)
        for other in row:
            del users[other][unknown]
        feeds = {user: rows[user].pop(unknown) / divisor for user in users.pop(unknown) if user != unknown}
        for user, factor in feeds.items():
            for other, entry in row.items():
                rows[user][other] = factor * entry + rows[user].get(other, ZERO)
                users[other][user] = None
        yield Pivot(unknown, divisor, row, feeds)


def solve(matrix: Mapping[Unknown, Mapping[Unknown, Ratio]], rest: Mapping[Unknown, Ratio]) -> dict[Unknown, Ratio]:
    """The exact solution, block by block."""
    known: dict[Unknown, Ratio] = {}
    for block in components(matrix, matrix.__getitem__):
        rests = {u: rest[u] + total(c * known[v] for v, c in matrix[u].items() if v in known) for u in block}
        pivots = list(eliminate({u: {v: c for v, c in matrix[u].items() if v not in known} for u in block}))
        for pivot in pivots:
            for user, factor in pivot.feeds.items():
                rests[user] += factor * rests[pivot.unknown]
        for pivot in reversed(pivots):
            later = total(entry * known[other] for other, entry in pivot.row.items())
            known[pivot.unknown] = (rests[pivot.unknown] + later) / pivot.divisor
    return known


def solve_dense(rows: list[list[Ratio]], right: list[Ratio]) -> list[Ratio] | None:
    """One solution of rows·x = right, with free unknowns at 0, or None if there is none."""
    table = [[*row, value] for row, value in zip(rows, right)]
    width = len(rows[0])
    pivots: dict[int, list[Ratio]] = {}
    for column in range(width):
        usable = [i for i, row in enumerate(table) if row[column]]
        if not usable:
            continue
        lead = table.pop(min(usable, key=lambda i: table[i][column].size))
        lead = [entry / lead[column] for entry in lead]
        for row in (*table, *pivots.values()):
            if factor := row[column]:
                row[:] = [entry - factor * other if other else entry for entry, other in zip(row, lead)]
        pivots[column] = lead
    if any(row[-1] for row in table):
        return None
    return [pivots[column][-1] if column in pivots else ZERO for column in range(width)]
