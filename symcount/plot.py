"""Plots. Each draws on the axes given, or on new ones, and returns them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from derivations.engine.derive import derive
from derivations.errors import ParameterError
from derivations.source import Source, as_model
from numeric.compiled import lambdify
from numeric.floats import fast
from numeric.series import as_series
from numeric.testing.diagnostics import autocorrelations

if TYPE_CHECKING:
    from numeric.estimation.fit import Fit
    from numeric.forecasts import Forecast
    from numeric.testing.gof import GofTest

_DATA, _MODEL = "#4a6fa5", "#c8553d"


def _axes(ax: Axes | None, x: str, y: str) -> Axes:
    ax = ax or plt.subplots(figsize=(6.4, 3.6), layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _times(index: Any, length: int) -> Any:
    if index is None or (index.dtype.kind == "O" and not hasattr(index, "to_timestamp")):
        return np.arange(length)
    return np.asarray(index.to_timestamp() if hasattr(index, "to_timestamp") else index)


def _values(counts: Any) -> Any:
    return np.where(counts >= 0, counts, np.nan)


def series(x: Any, ax: Axes | None = None) -> Axes:
    """The counts against time."""
    data, ax = as_series(x), _axes(ax, "time", "count")
    ax.plot(
        _times(data.times, len(data)),
        _values(data.counts),
        color=_DATA,
        lw=0.9,
        marker="." if len(data) < 400 else None,
        ms=4,
    )
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def acf(fit: Fit, lags: int = 15, ax: Axes | None = None) -> Axes:
    """The sample's autocorrelations beside the fitted model's."""
    ax, steps, name = _axes(ax, "lag", "autocorrelation"), np.arange(1, lags + 1), fit.model.observed
    lag = "h" + "_" * len(fit.model.text) if "h" in (*fit.model.parameters, *fit.model.lowered.abbreviations) else "h"
    ax.bar(steps, autocorrelations(_values(fit.series.counts), lags), 0.5, color=_DATA, label="sample")
    derived = lambdify(derive(fit.model, f"Corr({name}[t], {name}[t-{lag}])"))({**fit.params, lag: steps})
    ax.plot(
        steps,
        derived,
        "o-",
        color=_MODEL,
        ms=4,
        label="model" if np.isfinite(derived).all() else "model (none at this estimate)",
    )
    ax.axhline(0, color="black", lw=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def frequencies(test: GofTest, ax: Axes | None = None) -> Axes:
    """Observed against expected counts, with pointwise 95% bands that allow for dependence and estimation."""
    ax, places = _axes(ax, "count", "frequency"), np.arange(len(test.cells))
    ax.bar(places, test.observed, 0.7, color=_DATA, label="observed")
    has_bands = np.isfinite(test.deviations).all()
    bands, label = (1.96 * test.deviations, "expected, with 95% band") if has_bands else (None, "expected")
    ax.errorbar(places, test.expected, bands, fmt="o", color=_MODEL, ms=4, capsize=3, label=label)
    step = 1 + len(places) // 14
    ax.set_xticks(places[::step], [cell.replace("<=", "≤").replace(">=", "≥") for cell in test.cells[::step]])
    ax.set_ylim(0, 1.25 * ax.get_ylim()[1])
    ax.set_title(f"p-value {test.pvalue:.3g}", loc="left", fontsize="medium")
    ax.legend(frameon=False, ncols=2)
    return ax


def pit(fit: Fit, bins: int = 10, ax: Axes | None = None) -> Axes:
    """The PIT histogram: flat for a good model, U-shaped if its forecasts are too narrow."""
    ax = _axes(ax, "probability integral transform", "density")
    ax.bar((np.arange(bins) + 0.5) / bins, bins * fit.pit(bins), 0.94 / bins, color=_DATA)
    ax.axhline(1, color=_MODEL, ls="--")
    return ax


def forecast(result: Forecast, history: int = 50, ax: Axes | None = None) -> Axes:
    """The last `history` counts, then the median and the central 50%, 80% and 95% intervals."""
    data, ax = result.series, _axes(ax, "time", "count")
    past, future = _times(data.times, len(data)), _times(result.index, 0)
    if past.dtype.kind != future.dtype.kind or not future[0] > past[-1]:
        past, future = np.arange(len(data)), len(data) + np.arange(len(future))
    ax.plot(past[-history:], _values(data.counts)[-history:], ".-", color=_DATA, lw=0.9, ms=4)
    half = (future[0] - past[-1]) / 2
    edges = np.append(future - half, future[-1] + half)
    for level, shade in ((0.95, 0.18), (0.8, 0.25), (0.5, 0.35)):
        lower, upper = (np.append(ends, ends[-1]) for ends in result.interval(level))
        ax.fill_between(edges, lower, upper, step="post", color=_MODEL, alpha=shade, lw=0, label=f"{100 * level:g}%")
    ax.plot(future, result.median, ".-", color=_MODEL, label="median")
    ax.set_ylim(top=1.15 * ax.get_ylim()[1])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False, ncols=4, loc="upper left")
    return ax


def moment_regions(model: Source, params: Mapping[str, Any], orders: int = 4, ax: Axes | None = None) -> Axes:
    """Where the moments exist. In `params`, two parameters have a range (low, high) and the others a value."""
    model = as_model(model)
    varying = [name for name, value in params.items() if np.ndim(value)]
    if len(varying) != 2 or set(params) != set(model.parameters):
        raise ParameterError("give a range (low, high) for exactly two parameters, and a value for each other one")
    edges = [np.linspace(low, high, 241) for low, high in (params[name] for name in varying)]
    grid = dict(zip(varying, np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges))))
    point = [np.asarray(grid.get(name, params[name]), dtype=float) for name in model.parameters]
    highest = np.zeros(grid[varying[0]].shape)
    for order in range(1, orders + 1):
        guards = derive(model, f"E({model.observed}[t]^{order})").guards
        with np.errstate(all="ignore"):
            margins = fast(model.symbols, [guard.value.expr() for guard in guards])(*point)
        highest += reduce(np.logical_and, (m > 0 if g.strict else m >= 0 for m, g in zip(margins, guards)))
    ax = _axes(ax, *varying)
    colours = plt.get_cmap("Blues")(np.linspace(0.25, 0.9, orders))
    mesh = ax.pcolormesh(
        *edges,
        np.ma.masked_equal(highest, 0),
        cmap=ListedColormap(colours),
        vmin=0.5,
        vmax=orders + 0.5,
        rasterized=True,
    )
    bar = ax.figure.colorbar(mesh, ax=ax, ticks=range(1, orders + 1), label="highest moment that exists")
    bar.set_ticklabels([*map(str, range(1, orders)), f"{orders}+"])
    return ax
