"""A study's table."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from numeric.reports import Report, text_table
from numeric.studies.design import Design, Tally, test_name


class Study(Report):
    """One row for each setting and each estimator's parameter, or test.

    Inadmissible estimates enter `bias` and `rmse` raw. `coverage` is among the `intervals` that exist, and
    `rejection` among the runs that did not fail. `limit_law` and `textbook` are the rates of those two p-values, where
    one that does not exist does not reject. Each `_mcse` is a Monte Carlo standard error.

    Attributes:
        rows: The table, as a list of mappings.
        failures: For each setting and procedure with failed runs, the reasons and their numbers.
    """

    exported = ("rows", "failures")

    def __init__(self, design: Design, replications: int) -> None:
        self.design, self.replications = design, replications
        # Exact sums do not depend on the order in which chunks arrive.
        self._sums: list[dict[str, Fraction]] = [defaultdict(Fraction) for _ in design.settings]

    def add(self, setting: int, tally: Tally) -> None:
        for key, value in tally.items():
            self._sums[setting][key] += Fraction(value)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {**{f"true {name}": value for name, value in truth.items()}, "length": length, **row}
            for (truth, length), sums in zip(self.design.settings, self._sums)
            for row in self._rows(truth, {key: float(value) for key, value in sums.items()})
        ]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [
            {"params": truth, "length": length, "procedure": parts[0], "reason": parts[1], "runs": int(count)}
            for (truth, length), sums in zip(self.design.settings, self._sums)
            for key, count in sorted(sums.items())
            if (parts := key.split("|"))[2] == "reason"
        ]

    def _rows(self, truth: dict[str, float], sums: dict[str, float]) -> Iterator[dict[str, Any]]:
        design = self.design

        def own(procedure: str, parameter: str = "") -> dict[str, float]:
            prefix = f"{procedure}|{parameter}|"
            return defaultdict(
                float, {key.removeprefix(prefix): v for key, v in sums.items() if key.startswith(prefix)}
            )

        def counts(procedure: str) -> dict[str, int]:
            found = own(procedure)
            return {"runs": self.replications} | {k: int(found[k]) for k in ("failed", "inadmissible", "flagged")}

        for method in design.estimators:
            for name in design.estimator(method, truth).free:
                yield {"procedure": method, "parameter": name, **self._accuracy(own(method, name)), **counts(method)}
        for procedure in (f"test {test_name(test)}" for test in design.tests):
            yield {"procedure": procedure, **_rates(own(procedure)), **counts(procedure)}

    def _accuracy(self, sums: dict[str, float]) -> dict[str, float]:
        count = sums["n"] or math.nan
        mean, square, fourth = (sums[key] / count for key in ("error", "square", "fourth"))
        spread = math.sqrt(max(square - mean**2, 0.0))
        if self.design.fitted != self.design.model:  # there is no true value to measure against
            return {"mean": mean, "mean_mcse": spread / math.sqrt(count), "sd": spread}
        rmse, (coverage, error) = math.sqrt(square), _share(sums["covered"], sums["intervals"])
        return {
            "bias": mean,
            "bias_mcse": spread / math.sqrt(count),
            "rmse": rmse,
            "rmse_mcse": math.sqrt(max(fourth - square**2, 0.0) / count) / (2 * rmse or math.nan),
            "coverage": coverage,
            "coverage_mcse": error,
            "intervals": int(sums["intervals"]),
        }

    def columns(self) -> dict[str, Sequence[Any]]:
        rows, last = self.rows, ("runs", "failed", "inadmissible", "flagged")
        names = sorted({name: None for row in rows for name in row}, key=lambda name: name in last)
        return {name: [row.get(name) for row in rows] for name in names}

    def to_frame(self) -> Any:
        """The table, as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def to_csv(self) -> str:
        """The table, as CSV text."""
        return str(self.to_frame().to_csv(index=False, lineterminator="\n"))

    def summary(self) -> str:
        rounded = {
            name: [round(v, 4) if isinstance(v, float) else v for v in values]
            for name, values in self.columns().items()
        }
        notes = (
            f"  ! {f['runs']} run(s) of {f['procedure']} at {f['params']}, length {f['length']}: {f['reason']}"
            for f in self.failures
        )
        return "\n".join([text_table(rounded, left=0), *notes])


def _rates(sums: dict[str, float]) -> dict[str, float]:
    rejection, error = _share(sums["rejected"], sums["n"])
    return {
        "rejection": rejection,
        "rejection_mcse": error,
        "limit_law": _share(sums["limit law"], sums["n"])[0],
        "textbook": _share(sums["textbook"], sums["n"])[0],
        "calibrated": _share(sums["calibrated"], sums["n"])[0],
    }


def _share(hits: float, count: float) -> tuple[float, float]:
    """With its Monte Carlo standard error."""
    return (hits / count, math.sqrt(hits * (count - hits) / count**3)) if count else (math.nan, math.nan)
