"""The commands on a series: fit, compare, gof and forecast."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Any

import click

import symcount as sc
from symcount.cli import common

_INDEX = re.compile(r"-?(\d{1,9}/[1-9]\d{0,9}|\d{1,9}\.?\d{0,20}|\.\d{1,20})")
_method = click.option(
    "--method", type=click.Choice(["ml", "cml", "yw", "mom", "gmm", "cls"]), default="ml", show_default=True
)
_fixed = common.values_option("--fix", "--known", "fixed", help="Hold a parameter at this value.")


def _finish(fitted: Any) -> None:
    if fitted.estimate.flags.keys() & {"inadmissible", "no-solution", "no-convergence"}:
        raise SystemExit(common.UNSETTLED)


@click.command()
@click.argument("model")
@common.data_arguments
@_method
@_fixed
@click.option("--moment", "moments", multiple=True, metavar="QUERY", help="For mom and gmm: a statistic to match.")
@click.option("--bootstrap", type=click.IntRange(min=2), metavar="N", help="Add intervals from N refits.")
@common.seed
@common.plot
@common.output_format("latex")
@common.as_json
def fit(
    model: str,
    data: str,
    column: str | None,
    sheet: str | None,
    method: str,
    fixed: dict[str, Any],
    moments: tuple[str, ...],
    bootstrap: int | None,
    seed: int,
    plot: str | None,
    style: str,
    as_json: bool,
) -> None:
    """Estimate a model's parameters.

    \b
    Examples:
      symcount fit inar1-nb strikes
      symcount fit binomial-ar1 counts.csv --column cases --fix n=17 --method yw
    """
    fitted = sc.fit(
        common.read_model(model, data), common.read_data(data, column, sheet), method, fixed, moments=moments or None
    )
    resampled = fitted.bootstrap(bootstrap, seed=seed) if bootstrap else None
    common.show(
        fitted.to_dict() | ({"bootstrap": resampled.to_dict()} if resampled else {}) if as_json else fitted,
        as_json,
        style,
    )
    if resampled and not as_json:
        click.echo()
        common.show(resampled, False, style)
    panels = [lambda ax: sc.plot.series(fitted.series, ax), lambda ax: sc.plot.acf(fitted, ax=ax)]
    has_forecasts = fitted.admissible and not fitted.model.unspecified
    common.draw(plot, *panels, *[lambda ax: sc.plot.pit(fitted, ax=ax)] * has_forecasts)
    _finish(fitted)


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@common.data_arguments
@_fixed
@common.output_format("latex")
@common.as_json
def compare(
    models: tuple[str, ...],
    data: str,
    column: str | None,
    sheet: str | None,
    fixed: dict[str, Any],
    style: str,
    as_json: bool,
) -> None:
    """Rank models by AIC and BIC, on the full likelihood.

    \b
    Example:
      symcount compare inar1 inar1-nb inarch1 hmm2 strikes
    """
    common.show(
        sc.compare([common.read_model(m, data) for m in models], common.read_data(data, column, sheet), fixed),
        as_json,
        style,
    )


def _cells(_: Any, __: Any, text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\s*\d{1,9}(\s*[,: ]\s*\d{1,9})+\s*", text):
        raise click.BadParameter("expected whole numbers, as in 0,5")
    return None if text is None else [int(number) for number in re.findall(r"\d+", text)]


@click.command()
@click.argument("model")
@common.data_arguments
@_method
@_fixed
@click.option(
    "--cells", callback=_cells, metavar="LOW,HIGH", help="<=LOW, LOW+1, ..., >=HIGH; or three or more cell tops."
)
@click.option(
    "--statistic", default="pearson", show_default=True, help="Or likelihood-ratio, freeman-tukey, or an index."
)
@click.option(
    "--calibration",
    type=click.Choice(["auto", "asymptotic", "confidence-set", "bootstrap"]),
    default="auto",
    show_default=True,
)
@click.option("--replications", type=click.IntRange(min=19), help="Of a bootstrap; by default it may stop early.")
@common.seed
@common.plot
@common.output_format("latex")
@common.as_json
def gof(
    model: str,
    data: str,
    column: str | None,
    sheet: str | None,
    method: str,
    fixed: dict[str, Any],
    statistic: str,
    plot: str | None,
    style: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Test a model's marginal distribution, allowing for dependence and estimation.

    \b
    Examples:
      symcount gof "X[t] = thin(alpha, X[t-1]) + Poisson(lam)" strikes --method yw
      symcount gof inar1 counts.csv --known alpha=0.5,lam=2 --cells 0,7 --plot cells.png
    """
    fitted = sc.fit(common.read_model(model, data), common.read_data(data, column, sheet), method, fixed)
    test = fitted.gof(statistic=float(Fraction(statistic)) if _INDEX.fullmatch(statistic) else statistic, **options)
    if not as_json and style == "text":
        click.echo(f"{fitted}\n")
    # The estimate is reported raw, even where the nearest admissible point is what was tested.
    common.show(
        test.to_dict() | {"params": fitted.params, "tested_at": test.params, "fit": fitted.to_dict()}
        if as_json
        else test,
        as_json,
        style,
    )
    common.draw(plot, lambda ax: sc.plot.frequencies(test, ax))
    _finish(fitted)


@click.command()
@click.argument("model")
@common.data_arguments
@click.option("--horizon", type=click.IntRange(min=1), default=5, show_default=True)
@click.option("--level", type=click.FloatRange(0, 1, min_open=True, max_open=True), default=0.95, show_default=True)
@_method
@_fixed
@common.plot
@common.output_format("latex")
@common.as_json
def forecast(
    model: str,
    data: str,
    column: str | None,
    sheet: str | None,
    horizon: int,
    level: float,
    method: str,
    fixed: dict[str, Any],
    plot: str | None,
    style: str,
    as_json: bool,
) -> None:
    """Fit a model, and give the exact laws of the next values.

    \b
    Example:
      symcount forecast inarch1 strikes --horizon 6 --plot fan.png
    """
    fitted = sc.fit(common.read_model(model, data), common.read_data(data, column, sheet), method, fixed)
    result = fitted.forecast(horizon, level=level)
    if not as_json and style == "text":
        click.echo(f"{fitted}\n")
    common.show(
        result.to_dict() | {"params": fitted.params, "flags": fitted.flags} if as_json else result, as_json, style
    )
    common.draw(plot, lambda ax: sc.plot.forecast(result, ax=ax))
    _finish(fitted)


COMMANDS = (fit, compare, gof, forecast)
