"""The commands that draw random numbers: simulate and study."""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import symcount as sc
from derivations.errors import DataError, UnsupportedError
from symcount.cli import common

FORMAT = 1
_REQUIRED = {"model": str, "params": (dict, list), "lengths": (int, list)}
_OPTIONAL = {"estimators": list, "tests": list, "replications": int, "fitted": str, "fixed": (dict, list), "seed": int}
_OPTIONAL |= {"confidence": float, "level": float, "format": int}


@click.command()
@click.argument("model")
@common.values_option("--at", "--params", "params", help="The parameters.")
@click.option("--length", type=click.IntRange(min=1), default=100, show_default=True)
@click.option("--paths", type=click.IntRange(min=1), default=1, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), help="Without one, every run differs.")
@common.plot
@common.as_json
def simulate(
    model: str, params: dict[str, Any], length: int, paths: int, seed: int | None, plot: str | None, as_json: bool
) -> None:
    """Simulate stationary paths, as CSV with one column each.

    \b
    Examples:
      symcount simulate inar1 --at alpha=0.5,lam=2 --length 500 --seed 1 > counts.csv
      symcount simulate inar1 --at alpha=0.5,lam=2 --length 500 | symcount fit inar1 -
    """
    counts = sc.simulate(common.read_model(model), params, length, paths, seed)
    if as_json:
        common.show({"paths": counts.tolist()}, True)
    else:
        click.echo("count" if paths == 1 else ",".join(f"path{k + 1}" for k in range(paths)))
        for first in range(0, length, step := 1 + 10**6 // paths):
            click.echo("\n".join(",".join(map(str, row)) for row in counts[:, first : first + step].T.tolist()))
    common.draw(plot, lambda ax: sc.plot.series(counts[0], ax))


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise UnsupportedError("--scheduler needs Dask: install symcount with the extra [dask]") from None
    return Client(address)


@click.command()
@click.argument("file")
@click.option("--workers", type=click.IntRange(min=1), help="Local processes; by default, all cores.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--checkpoint", metavar="FILE", help="Keep finished work here, and resume from it.")
@common.output_format("csv", "latex")
@common.as_json
def study(
    file: str, workers: int | None, scheduler: str | None, checkpoint: str | None, style: str, as_json: bool
) -> None:
    """Run the simulation study that a TOML file describes.

    \b
    Example, with `symcount study size.toml --format csv`:
      model = "inar1"
      params = { alpha = [0.3, 0.8], lam = 2 }
      lengths = [100, 250]
      estimators = ["yw", "ml"]
      tests = ["specified", "yw"]
      replications = 1000
    """
    from derivations.toml_files import checked, model_in, read_toml

    content = checked(read_toml(file, FORMAT), _REQUIRED | _OPTIONAL, file)
    if missing := [key for key in _REQUIRED if key not in content]:
        raise DataError(f"{file} lacks {', '.join(missing)}")
    content.pop("format", None)
    content |= {key: model_in(Path(file), content[key], key) for key in ("model", "fitted") if key in content}
    with _cluster(scheduler) as client:
        common.show(sc.study(**content, workers=workers, client=client, checkpoint=checkpoint), as_json, style)


COMMANDS = (simulate, study)
