"""Ranking models on one likelihood convention."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from derivations.errors import ParameterError, SymcountError
from derivations.model import Model
from derivations.source import Source, as_model
from numeric.estimation.fit import Fit, fit
from numeric.reports import Report, text_table
from numeric.series import as_series


class Comparison(Report):
    """Models by rising AIC. Each is fitted by the full likelihood of the whole series.

    Attributes:
        ranking: A row for each model; one that could not be fitted comes last, with the reason.
        fits: The fits, by name.
    """

    exported = ("ranking",)

    def __init__(self, fits: dict[str, Fit], failures: dict[str, str]) -> None:
        self.fits = dict(sorted(fits.items(), key=lambda item: item[1].aic))
        rows = [
            (name, len(f.estimator.free), f.loglik, f.aic, f.bic, ", ".join(f.flags)) for name, f in self.fits.items()
        ]
        failed = [(name, None, math.nan, math.nan, math.nan, f"failed: {why}") for name, why in failures.items()]
        self.ranking = [
            dict(zip(("model", "parameters", "loglik", "aic", "bic", "flags"), row)) for row in (*rows, *failed)
        ]

    def columns(self) -> dict[str, Sequence[Any]]:
        return {key: [row[key] for row in self.ranking] for key in self.ranking[0]}

    def summary(self) -> str:
        columns = self.columns()
        fixed_point = {key: [f"{value:.2f}" for value in columns[key]] for key in ("loglik", "aic", "bic")}
        return f"Full likelihood from a stationary start, best AIC first\n{text_table(columns | fixed_point)}"


def compare(
    models: Sequence[Source | Fit] | Mapping[str, Source | Fit], x: Any = None, fixed: Any = None
) -> Comparison:
    """Fit each model to `x` by full maximum likelihood, and rank them.

    A `Fit` among the models is refitted if its method was another. `fixed` applies to each model that has the name.
    """
    if isinstance(models, str | Model | Fit) or not models:
        raise ParameterError("compare takes a list or a mapping of models")
    named = list(models.items()) if isinstance(models, Mapping) else [(None, model) for model in models]
    earlier = [item for _, item in named if isinstance(item, Fit)]
    series = earlier[0].series if x is None and earlier else as_series(x)
    if any(item.series.counts.tolist() != series.counts.tolist() for item in earlier):
        raise ParameterError("the fits are of different series, so their likelihoods cannot be compared")
    resolved = [item.model if isinstance(item, Fit) else as_model(item) for _, item in named]
    if unused := set(fixed or {}).difference(*(model.parameters for model in resolved)):
        raise ParameterError(f"no model has the parameter {', '.join(sorted(unused))}")
    fits: dict[str, Fit] = {}
    failures: dict[str, str] = {}
    for position, ((label, item), model) in enumerate(zip(named, resolved), 1):
        name = str(label or model.name)
        name = f"{name} ({position})" if name in fits or name in failures else name
        held = (
            item.fixed if isinstance(item, Fit) else {k: v for k, v in (fixed or {}).items() if k in model.parameters}
        )
        try:
            fits[name] = item if isinstance(item, Fit) and item.method == "ml" else fit(model, series, "ml", held)
        except SymcountError as error:
            failures[name] = error.message
    if not fits:
        raise SymcountError(f"no model could be fitted: {next(iter(failures.values()))}")
    return Comparison(fits, failures)
