"""Strongly connected components."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def components(roots: Iterable[Vertex], successors: Callable[[Vertex], Iterable[Vertex]]) -> Iterator[list[Vertex]]:
    """The components reachable from `roots`, each after all those that it leads to.

    Tarjan's method with an explicit stack: SymPy's recursive version overflows on the chains that long lags give.
    """
    rank: dict[Vertex, int] = {}
    lowest: dict[Vertex, int] = {}  # holds only the vertices whose component is still open
    pending: list[Vertex] = []
    path: list[tuple[Vertex, Iterator[Vertex], int]] = []

    def enter(vertex: Vertex) -> None:
        rank[vertex] = lowest[vertex] = len(rank)
        path.append((vertex, iter(successors(vertex)), len(pending)))
        pending.append(vertex)

    for root in roots:
        if root not in rank:
            enter(root)
        while path:
            vertex, onward, height = path[-1]
            for following in onward:
                if following not in rank:
                    enter(following)
                    break
                if following in lowest:
                    lowest[vertex] = min(lowest[vertex], rank[following])
            else:
                path.pop()
                if lowest[vertex] < rank[vertex]:
                    lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[vertex])
                    continue
                component = pending[height:]
                del pending[height:]
                for member in component:
                    del lowest[member]
                yield component
