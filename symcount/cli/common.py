"""Arguments, options and output that the commands share."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

import symcount as sc
from derivations.errors import DataError, ParameterError, SymcountError

REFUTED, BAD_INPUT, UNSETTLED = 1, 2, 3

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print strict JSON, keyed by the result's attribute names."
)
plot = click.option("--plot", metavar="FILE", help="Also draw the result, as PNG, PDF or SVG.")
seed = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For the random numbers.")


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (SymcountError, OSError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            click.echo(f"error: {error}", err=True)
            context.exit(BAD_INPUT)


def output_format(*choices: str) -> Callable[..., Any]:
    return click.option("--format", "style", type=click.Choice(["text", *choices]), default="text", show_default=True)


def values_option(*names: str, help: str) -> Callable[..., Any]:
    return click.option(
        *names, multiple=True, metavar="NAME=VALUE", callback=lambda _, __, given: assignments(given), help=help
    )


def assignments(texts: Sequence[str]) -> dict[str, Fraction]:
    values: dict[str, Fraction] = {}
    for item in filter(str.strip, (item for text in texts for item in re.split(r"[,;](?=[^=,;]*=|\s*$)", text))):
        name, _, value = (part.strip() for part in item.rpartition("="))
        if (
            not name
            or not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3}|/0*[1-9]\d*)?", value)
            or name in values
        ):
            raise click.BadParameter(
                f"expected NAME=VALUE, each name once and with a decimal point, as in alpha=0.5; got {item!r}"
            )
        try:
            values[name] = Fraction(value)
        except ValueError:
            raise click.BadParameter(f"{value} is not a number") from None
    return values


def read_model(source: str, data: str | None = None) -> Any:
    """`data` is the command's DATA, which tells whether the two were swapped."""
    from derivations.source import as_model, located

    try:
        return as_model(located(source))
    except SymcountError:
        if data is not None and _is_model(data):
            raise DataError(
                f"MODEL and DATA seem swapped: {data} is a model, and {source} is not; DATA comes last"
            ) from None
        raise


def _is_model(source: str) -> bool:
    try:
        read_model(source)
    except SymcountError:
        return False
    return True


def data_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    column = click.option("--column", help="The column of counts, by name or by position from 1.")
    return click.argument("data")(column(click.option("--sheet", help="The sheet of a workbook.")(command)))


def read_data(source: str, column: str | None, sheet: str | None) -> Any:
    from symcount.datasets import FILES

    return sc.read_counts(source if os.path.exists(source) else FILES.get(source, source), column, sheet=sheet)


def show(result: Any, as_json: bool, style: str = "text") -> None:
    if as_json:
        click.echo(json.dumps(result if isinstance(result, dict) else result.to_dict(), allow_nan=False))
    else:
        click.echo((str(result) if style == "text" else getattr(result, f"to_{style}")()).rstrip("\n"))


def draw(path: str | None, *panels: Callable[[Any], Any]) -> None:
    if path is None:
        return
    import matplotlib

    matplotlib.use("agg")
    figure, axes = sc.plot.plt.subplots(
        len(panels), figsize=(7, 3.2 * len(panels)), layout="constrained", squeeze=False
    )
    if Path(path).suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise ParameterError(f"cannot tell the kind of picture from the name {path}; end it in .png, .pdf or .svg")
    for panel, ax in zip(panels, axes[:, 0]):
        panel(ax)
    figure.savefig(path, dpi=150)
