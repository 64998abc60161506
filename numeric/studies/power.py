"""The test's power against a given model, and the length that a given power needs. Both are simulated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from derivations.errors import LimitError
from derivations.source import Source, as_model
from numeric.forecasts import check_level
from numeric.region import named_values
from numeric.reports import Report
from numeric.studies.run import study

_SHORTEST, _LONGEST = 25, 200_000


@dataclass(repr=False)
class Power(Report):
    """A series that could not be tested counts as not rejected; `failed` says how many there were."""

    length: int
    power: float
    mcse: float
    replications: int
    failed: int
    exported = ("length", "power", "mcse", "replications", "failed")

    def columns(self) -> dict[str, Sequence[Any]]:
        return {name: [getattr(self, name)] for name in self.exported}

    def summary(self) -> str:
        return (
            f"Power {self.power:.3f} (Monte Carlo error {self.mcse:.3f}) at length {self.length}; "
            f"{self.failed} of {self.replications} series could not be tested"
        )


def gof_power(
    model: Source,
    alternative: Source,
    params: Any,
    length: int,
    *,
    known: Any = None,
    level: float = 0.05,
    replications: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    **options: Any,
) -> Power:
    """How often the test of `model` rejects series from `alternative` at `params`. `options` are those of `gof`."""
    point, held = named_values(as_model(alternative), params), named_values(as_model(model), known, "known")
    settings = {"replications": replications, "level": level, "seed": seed, "workers": workers, "progress": False}
    (row,) = study(alternative, point, length, tests=[options], fitted=model, fixed=held, **settings).rows  # type: ignore[arg-type]
    power = 0.0 if row["failed"] == replications else row["rejection"] * (1 - row["failed"] / replications)
    return Power(length, power, (power * (1 - power) / replications) ** 0.5, replications, row["failed"])


def gof_length(model: Source, alternative: Source, params: Any, power: float = 0.8, **options: Any) -> Power:
    """The length, to within 5% and the Monte Carlo error, at which `gof_power` reaches `power`."""
    check_level(power, "power")
    too_short, enough = _SHORTEST, gof_power(model, alternative, params, 8 * _SHORTEST, **options)
    while enough.power < power:
        if enough.length > _LONGEST:
            raise LimitError(
                f"the power is only {enough.power:.2f} at length {enough.length:,}: the marginal laws are too alike"
            )
        too_short, enough = enough.length, gof_power(model, alternative, params, 3 * enough.length, **options)
    while enough.length > 1.05 * too_short + 1:
        trial = gof_power(model, alternative, params, round((too_short * enough.length) ** 0.5), **options)
        too_short, enough = (too_short, trial) if trial.power >= power else (trial.length, enough)
    return enough
