"""Running tasks here, on local processes or on a Dask cluster, with only a few in flight."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any

from loky import ProcessPoolExecutor, cpu_count

from derivations.errors import SymcountError

Task = tuple[int, ...]
_WORTH_WORKERS = 4.0  # seconds of work left, below which starting processes costs more than it saves
_MOST_RESTARTS = 5  # in a row, with no task finished in between


def completed(
    function: Callable[..., Any], tasks: Iterator[Task], count: int, workers: int | None, client: Any
) -> Iterator[tuple[Task, Any]]:
    if client is not None:
        width = max(sum(client.nthreads().values()), 1)
        yield from _in_parallel(function, tasks, lambda: client.get_executor(pure=False), width, is_local=False)
        return
    if workers in (None, 1):
        for done, task in enumerate(tasks, 1):
            began = time.perf_counter()
            result = function(*task)
            left = (time.perf_counter() - began) * (count - done)
            yield task, result
            if workers is None and cpu_count() > 1 and done > 1 and left > _WORTH_WORKERS:
                break
        else:
            return
    size = workers or cpu_count()
    yield from _in_parallel(function, tasks, lambda: ProcessPoolExecutor(size), size, is_local=True)


def _in_parallel(
    function: Callable[..., Any], tasks: Iterator[Task], make: Callable[[], Any], width: int, is_local: bool
) -> Iterator[tuple[Task, Any]]:
    """A killed process breaks a local pool; it is replaced, and the unfinished tasks go in again."""
    unfinished: list[Task] = []
    restarts = 0
    while restarts <= _MOST_RESTARTS:
        executor, again = make(), list(unfinished)
        running: dict[Future[Any], Task] = {}
        try:
            while True:
                while len(running) < 2 * width and (task := again.pop() if again else next(tasks, None)) is not None:
                    if task not in unfinished:
                        unfinished.append(task)
                    running[executor.submit(function, *task)] = task
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    result, task = future.result(), running.pop(future)
                    unfinished.remove(task)
                    restarts = 0
                    yield task, result
        except BrokenExecutor:
            restarts += 1
        finally:
            executor.shutdown(**({"kill_workers": True} if is_local else {"wait": False}))
    raise SymcountError("the worker processes keep dying, perhaps for lack of memory; try workers=1")
