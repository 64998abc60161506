"""Running a simulation study."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from tqdm import tqdm

from derivations import limits
from derivations.errors import LimitError, ParameterError
from derivations.source import Source, as_model
from numeric.forecasts import check_level
from numeric.simulation import simulator_of, whole_number
from numeric.studies.checkpoint import Checkpoint
from numeric.studies.design import CHUNK, Design, grid_points, listed, test_name, test_options
from numeric.studies.results import Study
from numeric.studies.workers import completed


def study(
    model: Source,
    params: Any,
    lengths: int | Sequence[int],
    *,
    estimators: Sequence[str] = (),
    tests: Sequence[str | Mapping[str, Any]] = (),
    replications: int = 1000,
    fitted: Source | None = None,
    fixed: Sequence[str] | Mapping[str, float] = (),
    confidence: float = 0.95,
    level: float = 0.05,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Study:
    """Simulate a model on a grid, and measure estimators and tests. The result is the same for any workers.

    Args:
        model: The model that the series come from.
        params: A value or a list of values for each parameter; or a list of such mappings.
        lengths: The series' lengths.
        estimators: Methods of `fit`, for bias, RMSE and coverage.
        tests: For size or power: "specified", a method of `fit`, or a mapping with `method` and options of `gof`.
        replications: For each setting.
        fitted: The model that is fitted and tested, if it is another.
        fixed: Parameters held at their true values, or a mapping to other values.
        confidence: Of the intervals.
        level: Of the tests.
        seed: A whole number.
        workers: Local processes; by default, all cores once the work is worth it.
        client: A Dask client to run on instead.
        checkpoint: A file that keeps finished work; the same call resumes from it.
        progress: Whether to show a progress bar on a terminal.
    """
    if client is not None and not hasattr(client, "get_executor"):
        raise ParameterError(f"client must be a dask.distributed.Client; got {client!r}")
    source = as_model(model)
    simulator_of(source)
    sizes = [whole_number(length, "a length") for length in listed(lengths)]
    if max(sizes, default=0) > limits.SERIES_LENGTH:
        raise LimitError(f"a series may have up to {limits.SERIES_LENGTH:,} values")
    design = Design(
        source,
        source if fitted is None else as_model(fitted),
        [(point, size) for point in grid_points(source, params) for size in sizes],
        list(dict.fromkeys(map(str, listed(estimators)))),
        list({test_name(options): options for options in map(test_options, listed(tests))}.values()),
        dict(fixed) if isinstance(fixed, Mapping) else listed(fixed),
        check_level(confidence, "confidence"),
        check_level(level),
        whole_number(seed, "seed", 0),
    )
    if not (design.estimators or design.tests) or not sizes:
        raise ParameterError("a study needs lengths, and estimators or tests, such as estimators=['yw', 'ml']")
    for method in (*design.estimators, *(test["method"] for test in design.tests)):
        _ = design.estimator(method, design.settings[0][0]).equations  # a method that cannot work fails here, at once
    result = Study(design, whole_number(replications, "replications"))
    _fill(result, None if workers is None else whole_number(workers, "workers"), client, checkpoint, progress)
    return result


def _fill(result: Study, workers: int | None, client: Any, path: str | os.PathLike[str] | None, progress: bool) -> None:
    design, total = result.design, result.replications
    chunks = -(-total // CHUNK)
    done = [0] * len(design.settings)  # one bit a chunk
    store = None if path is None else Checkpoint(path, {f.name: getattr(design, f.name) for f in fields(design)})
    resumed = 0
    for (setting, chunk, count), tally in store.finished() if store else ():
        if count == min(CHUNK, total - chunk * CHUNK) and not done[setting] >> chunk & 1:
            result.add(setting, tally)
            done[setting] |= 1 << chunk
            resumed += count

    def tasks() -> Iterator[tuple[int, ...]]:
        for setting, bits in enumerate(done):
            yield from ((setting, c, min(CHUNK, total - c * CHUNK)) for c in range(chunks) if not bits >> c & 1)

    left = chunks * len(done) - sum(bits.bit_count() for bits in done)
    with tqdm(
        total=total * len(done), initial=resumed, unit="run", leave=False, disable=None if progress else True
    ) as bar:
        for (setting, chunk, count), tally in completed(design.run, tasks(), left, workers, client):
            if store:
                store.save((setting, chunk, count), tally)
            result.add(setting, tally)
            bar.update(count)
