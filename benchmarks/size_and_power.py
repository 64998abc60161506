"""The size and power of the goodness-of-fit test at a nominal 5%, as the Markdown tables of docs/size-and-power.md.

python benchmarks/size_and_power.py --checkpoint DIRECTORY
"""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import symcount as sc

LENGTHS = (100, 250, 1000)
FULL = 4000
Params = dict[str, float]

# For each model: weak dependence, strong dependence, and the replications for each estimator, fewer where it is costly.
FAMILIES: dict[str, tuple[Params, Params, dict[str, int]]] = {
    "inar1": ({"alpha": 0.3, "lam": 2.1}, {"alpha": 0.75, "lam": 0.75}, {"yw": FULL, "ml": FULL}),
    "binomial-ar1": ({"n": 10, "pi": 0.3, "rho": 0.3}, {"n": 10, "pi": 0.3, "rho": 0.75}, {"yw": FULL}),
    "inarch1": ({"alpha": 0.3, "beta": 2.1}, {"alpha": 0.75, "beta": 0.75}, {"yw": FULL}),
    "inar1-geometric": ({"alpha": 0.3, "pi": 0.3}, {"alpha": 0.75, "pi": 0.3}, {"yw": FULL}),
    "inar1-nb-marginal": ({"alpha": 0.3, "r": 2, "pi": 0.4}, {"alpha": 0.75, "r": 2, "pi": 0.4}, {"yw": FULL}),
    "ndarma(p=1, q=0)": ({"phi1": 0.3, "mu": 2.5}, {"phi1": 0.75, "mu": 2.5}, {"yw": FULL}),
    "hmm2": (
        {"g01": 0.25, "g10": 0.35, "l0": 1, "l1": 5},
        {"g01": 0.07, "g10": 0.1, "l0": 1, "l1": 5},
        {"ml": FULL},
    ),
    "inar2-coupled": ({"a1": 0.2, "a2": 0.15, "lam": 1.3}, {"a1": 0.45, "a2": 0.35, "lam": 0.4}, {"yw": 1500}),
    "inar2-independent": ({"a1": 0.2, "a2": 0.15, "lam": 1.3}, {"a1": 0.45, "a2": 0.25, "lam": 0.6}, {"yw": 1000}),
    "ndarma11": ({"phi1": 0.2, "psi1": 0.15, "mu": 1.5}, {"phi1": 0.7, "psi1": 0.1, "mu": 1.5}, {"ml": 1500}),
    "bilinear": (
        {"a": 0.2, "b": 0.1, "theta": 0.5, "delta": 0.2, "mu": 0.9},
        {"a": 0.6, "b": 0.1, "theta": 0.8, "delta": 0.2, "mu": 0.5},
        {"ml": 1500},
    ),
}
HARDEST = ({"alpha": 0.9, "lam": 0.3}, {"alpha": 0.9, "lam": 1})
# Against each of these, the fitted Poisson INAR(1) is tested.
ALTERNATIVES: tuple[tuple[str, Params], ...] = (
    ("inar1-nb-marginal", {"alpha": 0.3, "r": 6, "pi": 0.667}),
    ("inar1-nb-marginal", {"alpha": 0.75, "r": 3, "pi": 0.5}),
    ("inarch1", {"alpha": 0.75, "beta": 0.75}),
)


@dataclass
class Setting:
    table: str
    model: str
    params: Params
    length: int
    method: str
    replications: int
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        words = (self.table, self.model, *self.params.values(), f"T{self.length}", self.method)
        return re.sub(r"[^\w.]+", "-", " ".join(map(str, words)).lower())


def settings() -> Iterator[Setting]:
    """The cheap ones come first."""
    for params in HARDEST:
        for method in ("specified", "yw", "ml"):
            yield Setting("Hardest setting", "inar1", params, 100, method, FULL)
    for model, params in ALTERNATIVES:
        for length in LENGTHS[:2]:
            yield Setting("Power", model, params, length, "yw", FULL, {"fitted": "inar1"})
    for table in ("Specified", "Estimated"):
        for model, (*points, estimators) in FAMILIES.items():
            for method, count in ({"specified": FULL} if table == "Specified" else estimators).items():
                yield from (Setting(table, model, params, n, method, count) for params in points for n in LENGTHS)


def verdict(size: float, error: float, effective: float) -> str:
    """The target is 3.5-6.5% from an effective sample size of 30, and at most 6.5% below it."""
    excess = max(size - 0.065, 0.035 - size if effective >= 30 else 0.0)
    if excess <= 1e-12:
        return ""
    return ("above" if size > 0.065 else "below") + (", within error" if excess < 2 * error else "")


def measure(setting: Setting, seed: int, arguments: argparse.Namespace) -> dict[str, str]:
    count = arguments.replications or setting.replications
    (row,) = sc.study(
        setting.model,
        setting.params,
        setting.length,
        tests=[setting.method],
        replications=count,
        seed=seed,
        workers=arguments.workers,
        checkpoint=arguments.checkpoint and arguments.checkpoint / f"{setting.name}.jsonl",
        **setting.options,
    ).rows
    ratio = sc.lambdify(sc.derive(sc.catalogue(setting.model), "Var(X[t])/AVar(mean(X[t]))"))
    effective = setting.length * float(ratio(setting.params))
    cells = {
        "Model": setting.model,
        "Parameters": ", ".join(f"{name} {value:g}" for name, value in setting.params.items()),
        "Method": setting.method,
        "T": str(setting.length),
        "Effective size": f"{effective:.0f}",
        "Default": f"{100 * row['rejection']:.1f} ± {100 * row['rejection_mcse']:.1f}",
        "Limit law": f"{100 * row['limit_law']:.1f}",
        "Textbook": f"{100 * row['textbook']:.1f}",
        "Calibrated": f"{100 * row['calibrated']:.0f}",
        "Runs": str(count),
        "Failed": str(row["failed"]),
    }
    if setting.table != "Power":
        error = math.sqrt(0.05 * 0.95 / max(count - row["failed"], 1))  # of a test that is on its level
        cells["Miss"] = verdict(row["rejection"], error, effective)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, help="a directory that keeps finished work, to resume from")
    parser.add_argument("--replications", type=int, help="for every setting, in place of the planned numbers")
    parser.add_argument("--only", default="", help="a regular expression for the settings' names, such as hmm2")
    parser.add_argument("--workers", type=int, help="processes; by default, all cores")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.checkpoint:
        arguments.checkpoint.mkdir(parents=True, exist_ok=True)
    table = None
    for number, setting in enumerate(settings()):
        if not re.search(arguments.only, setting.name):
            continue
        cells = measure(setting, 1000 * arguments.seed + number, arguments)
        if setting.table != table:
            table = setting.table
            print(f"\n### {table}\n\n| {' | '.join(cells)} |\n|{' --- |' * len(cells)}")
        print(f"| {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
