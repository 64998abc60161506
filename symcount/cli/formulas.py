"""The commands on formulas: models, derive and verify."""

from __future__ import annotations

from typing import Any

import click

import symcount as sc
from symcount.cli import common


def _list_catalogue(as_json: bool) -> None:
    from derivations.catalogue import INNOVATIONS, entries

    listed = entries()
    width = max(map(len, listed))
    lines = [f"{entry:<{width}}  {meaning}" for entry, meaning in listed.items()]
    common.show(listed if as_json else "\n".join([*lines, "", f"innovations: {', '.join(INNOVATIONS)}"]), as_json)


@click.command()
@click.argument("name", required=False)
@common.as_json
def models(name: str | None, as_json: bool) -> None:
    """List the catalogue, or show one model.

    \b
    Examples:
      symcount models
      symcount models "ndarma(p=2, q=1)"
    """
    if name is None:
        _list_catalogue(as_json)
        return
    from derivations.printing import text

    model = common.read_model(name)
    found = {
        "text": str(model),
        "parameters": model.parameters,
        "whole": model.whole,
        "region": list(map(text, model.region)),
    }
    common.show(found if as_json else f"{model}\n# region: {', '.join(found['region'])}", as_json)


@click.command()
@click.argument("model")
@click.argument("query", required=False)
@common.values_option("--at", help="Evaluate the formula at these values.")
@click.option("--digits", type=click.IntRange(1, 10_000), default=15, show_default=True, help="Of the value.")
@click.option("--steps", is_flag=True, help="Show the steps of a short formula too.")
@common.output_format("markdown", "latex", "python", "r", "julia", "c")
@common.as_json
def derive(
    model: str, query: str | None, at: dict[str, Any], digits: int, steps: bool, style: str, as_json: bool
) -> None:
    """Derive a formula, or the whole properties sheet.

    \b
    Examples:
      symcount derive inar1 "Corr(X[t], X[t-h])"
      symcount derive bilinear "E(X[t]^2)" --at a=0.3,b=0.1,theta=0.5,delta=0.2,mu=1
      symcount derive bilinear "Var(X[t])" --format r
      symcount derive inar2-coupled --format latex > properties.tex
    """
    import mpmath

    if query is None:
        if at or style not in ("text", "markdown", "latex"):
            raise click.UsageError("--at and the code formats need a QUERY")
        common.show(sc.properties(common.read_model(model)), as_json, style)
        return
    formula = sc.derive(common.read_model(model), query)
    value = formula.evaluate(digits, **at) if at else None
    if as_json:
        found = formula.to_dict()
        if value is not None:
            found |= {"value": float(value) if abs(value) < 1e308 else None, "digits": mpmath.nstr(value, digits)}
        common.show(found, True)
        return
    click.echo(_written(formula, style, steps))
    if value is not None:
        absent = "none; the quantity does not exist at these values"
        click.echo(f"value: {absent if mpmath.isnan(value) else mpmath.nstr(value, digits)}")


def _written(formula: Any, style: str, with_steps: bool) -> str:
    if style == "text":
        earlier = formula.steps[:-1] if with_steps and not formula.definitions else []  # a long one prints its own
        return "\n".join(map(str, [*earlier, formula]))
    if style == "latex":
        return formula.latex()
    if style == "markdown":
        return f"$$\n{formula.latex()}\n$$"
    return formula.export(style).rstrip()


@click.command()
@click.argument("source", metavar="FILE|MODEL")
@click.argument("claim", required=False)
@click.option("--for", "where", multiple=True, help="With a CLAIM: an index range, such as 'h >= 2'.")
@click.option("--assume", multiple=True, help="With a CLAIM: an assumption, such as 'alpha < 1/2'.")
@click.option("--cross-check", is_flag=True, help="Compute both sides again, by enumeration.")
@common.output_format("markdown", "latex")
@common.as_json
def verify(
    source: str,
    claim: str | None,
    where: tuple[str, ...],
    assume: tuple[str, ...],
    cross_check: bool,
    style: str,
    as_json: bool,
) -> None:
    """Verify a file of claims, a shipped audit, or one claim.

    The audits are bilinear and marginal-gof. The exit status is 0 if all is proved, 1 if a claim is refuted or
    malformed, and otherwise 3.

    \b
    Examples:
      symcount verify inar1 "Var(X[t]) = lam/(1 - alpha^2)"
      symcount verify bilinear --format markdown
      symcount verify claims.toml --cross-check
    """
    from derivations.verifier.report import Audit, Entry

    if claim is None and (where or assume):
        raise click.UsageError("--for and --assume go with a CLAIM; in a file, write them beside the claim")
    if claim is None:
        report = sc.audit(source)
    else:
        verdict = sc.verify(model := common.read_model(source), claim, where=where, assume=assume)
        report = Audit(model.name, [Entry("claim", "", verdict)], [])
    for entry in report.entries if cross_check else ():
        entry.cross_check = sc.cross_check(entry.verdict)
    if claim is None or style != "text":
        common.show(report, as_json, style)
    elif as_json:
        common.show(verdict.to_dict() | {"cross_check": report.entries[0].cross_check}, True)
    else:
        click.echo(verdict)
        if cross_check:
            click.echo(f"  cross-check: {report.entries[0].cross_check}")
    is_disputed = any(entry.cross_check.startswith("disagrees") for entry in report.entries)
    if report.counts["refuted"] or report.counts["malformed"]:
        raise SystemExit(common.REFUTED)
    if report.counts["undecided"] or is_disputed:
        raise SystemExit(common.UNSETTLED)


COMMANDS = (models, derive, verify)
