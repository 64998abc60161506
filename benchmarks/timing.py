"""A CPU timer."""

import time
from statistics import median


def cpu_seconds(job, repeats=5, warm=True):
    """The median over repeats; a fast job is run many times in each."""
    began = time.process_time()
    if warm:
        job()
        began = time.process_time()
        job()
    loops = max(1, int(0.05 / max(time.process_time() - began, 1e-5))) if warm else 1
    times = []
    for _ in range(repeats):
        began = time.process_time()
        for _ in range(loops):
            job()
        times.append((time.process_time() - began) / loops)
    return median(times)


def shown(seconds):
    return "" if seconds is None else f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
