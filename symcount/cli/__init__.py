"""The command line. A command imports what it needs when it runs, so that --help is instant."""

import atexit
import gc

import click

from symcount.cli import data, formulas, studies
from symcount.cli.common import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="symcount")
def main() -> None:
    """Write a count time series' recursion once; derive, verify, fit and test it.

    MODEL is a catalogue name, a file, or model text. DATA is a CSV, TSV, text or xlsx file, - for standard input,
    or the example series discoveries or strikes.

    \b
    Examples:
      symcount gof "X[t] = thin(alpha, X[t-1]) + Poisson(lam)" strikes --method yw
      symcount derive bilinear "Corr(X[t], X[t-h])"
      symcount verify inar1 "Var(X[t]) = E(X[t])"

    \b
    Exit status:
      0  done
      1  a claim is refuted or malformed
      2  the input cannot be used
      3  a claim is undecided, or an estimate is inadmissible or was not found
    """
    # A run is short and mostly imports, whose objects the collector would scan again and again, and at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


for command in (*formulas.COMMANDS, *data.COMMANDS, *studies.COMMANDS):
    main.add_command(command)
