"""A model's properties sheet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import ONE, Ratio, total
from derivations.algebra.sequences import SHIFT, Z
from derivations.algebra.signs import essential
from derivations.algebra.tidy import SHORT, factored
from derivations.documents import breakable, code_block, escape_markdown, latex_document
from derivations.engine.derive import derive
from derivations.engine.lags import resolvent
from derivations.engine.moments import moments_of, stationarity
from derivations.errors import LimitError, NoClosedFormError, UnsupportedError
from derivations.formula import Formula
from derivations.language.draws import first_order, needed_for
from derivations.language.expect import Polynomial
from derivations.language.variables import variable, variables_in
from derivations.markov.step import markov_step
from derivations.model import Model
from derivations.printing import escape_latex, latex, text
from derivations.source import Source, as_model

_WORK = 16_000_000  # for one entry; `derive` allows far more
_TRANSITIONS = "Transition probabilities"
_QUERIES = {
    "Mean": "E({X}[t])",
    "Variance": "Var({X}[t])",
    "Index of dispersion": "Var({X}[t])/E({X}[t])",
    "Third cumulant": "Cumulant({X}[t], 3)",
    "Autocovariance": "Cov({X}[t], {X}[t-{h}])",
    "Autocorrelation": "Corr({X}[t], {X}[t-{h}])",
    "Conditional mean": "E({X}[t+1] | t)",
    "Conditional variance": "Var({X}[t+1] | t)",
    "Conditional mean, several steps ahead": "E({X}[t+{k}] | t)",
    "Conditional variance, several steps ahead": "Var({X}[t+{k}] | t)",
    "Generating function": "E({z}^{X}[t])",
    "Marginal probabilities": "P({X}[t] = {i})",
    "Lagged generating function": "E({z}^{X}[t]*{y}^{X}[t-{h}])",
    _TRANSITIONS: "P({X}[t] = {i} | {X}[t-{h}] = {j})",
    "Regression on one past value": "E({X}[t] | {X}[t-{h}])",
    "Asymptotic variance of the mean": "AVar(mean({X}[t]))",
}


def is_clar1(model: Model) -> bool:
    """Whether the observation is the model's whole state, and its conditional mean is linear in the last one."""
    try:
        step = markov_step(model)
    except UnsupportedError:
        meanings = first_order(needed_for([model.observed], model.draws))[1]
    else:
        if step.period > 1:
            return False
        meanings = step.meanings
    last = variable(model.observed)
    if not set(meanings.values()) <= {last}:
        return False
    mean = Ratio.of(derive(model, f"E({model.observed}[t+1] | t)").expr)
    return all(symbol != last or mean.degree(last) == 1 for symbol in variables_in(*mean.atoms))


def autocorrelation_recursion(model: Model, lag: str) -> tuple[sp.Eq, int] | None:
    """The Yule–Walker recursion, and the lag from which it holds: the denominator of Σ γ(h)·Z**h."""
    moments = moments_of(model)
    start: Polynomial = {((0, model.stepper.position[model.observed], 1),): ONE}
    reached = resolvent(start, model.stepper.step_back, SHIFT).items()
    series = total(weight * moments.steps.resolved(moments.covariance(m, start, {})) for m, weight in reached if m)
    below = series.denominator.coefficients(Z)
    weights = {k: -c / below[0] for k, c in enumerate(below) if k and c}
    if any(weight.size > SHORT for weight in weights.values()):
        return None
    rho, h = sp.Function("rho" if "rho" not in model.parameters else "acf"), sp.Symbol(lag)
    right = sp.Add(*(factored(weight) * rho(h - k) for k, weight in weights.items()))
    return sp.Eq(rho(h), right, evaluate=False), max(series.degree(Z) + 1, len(below) - 1)


def _inline_latex(expr: sp.Basic) -> str:
    return f"${latex(expr)}$"


@dataclass(repr=False)
class Sheet:
    """A model's properties. It prints as text.

    Attributes:
        formulas: The derived formulas, by title.
        missing: For each title without a formula, the reason.
        stationarity: Conditions, within the region, that are sufficient for a stationary process with a mean.
        is_clar1: Whether the model, as it is written, is a Markov chain with a linear conditional mean.
    """

    model: Model
    stationarity: list[sp.Rel]
    is_clar1: bool
    recursion: tuple[sp.Eq, int] | None
    formulas: dict[str, Formula]
    missing: dict[str, str]

    def _facts(self, formula: Callable[[sp.Basic], str], escape: Callable[[str], str]) -> list[str]:
        """A line for each fact, in the markup that the two functions write."""
        whole = f"{', '.join(self.model.whole)} whole" if self.model.whole else ""
        facts = [
            ("Region", self.model.region, whole),
            ("Stationary if", self.stationarity, "" if self.stationarity else "always"),
            ("CLAR(1)", [], "yes" if self.is_clar1 else "no, as it is written"),
        ]
        if self.recursion:
            facts.append(("Yule–Walker recursion", [self.recursion[0]], f"from lag {self.recursion[1]} on"))
        return [
            f"{escape(title)}: " + ", ".join(filter(None, [*map(formula, relations), escape(words)]))
            for title, relations, words in facts
        ]

    def _refusals(self) -> list[tuple[str, str]]:
        """Each reason once, after all the titles that it explains."""
        titles: dict[str, list[str]] = {}
        for title, reason in self.missing.items():
            titles.setdefault(reason, []).append(title)
        return [(", ".join(group), reason) for reason, group in titles.items()]

    def __str__(self) -> str:
        blocks = [f"{title}\n  " + str(formula).replace("\n", "\n  ") for title, formula in self.formulas.items()]
        blocks += [f"{title}: {reason}" for title, reason in self._refusals()]
        return "\n\n".join([str(self.model), "\n".join(self._facts(text, str)), *blocks])

    __repr__ = __str__

    def to_markdown(self) -> str:
        lines = ["# Properties", "", code_block(str(self.model)), ""]
        lines += [f"- {fact}" for fact in self._facts(_inline_latex, escape_markdown)]
        for title, formula in self.formulas.items():
            law = [f"This is the law {escape_markdown(str(formula.law))}.", ""] if formula.law else []
            lines += ["", f"## {title}", "", *law, "$$", formula.latex(), "$$"]
        lines += ["", "## Not derived", ""] * bool(self.missing)
        return "\n".join([*lines, *(f"- {title}: {escape_markdown(reason)}" for title, reason in self._refusals()), ""])

    _repr_markdown_ = to_markdown

    def to_latex(self) -> str:
        """A whole document."""
        body = [breakable(str(self.model))]
        body += [rf"\par\medskip {fact}" for fact in self._facts(_inline_latex, escape_latex)]
        for title, formula in self.formulas.items():
            body.append(rf"\subsection*{{{title}}}")
            if formula.law:
                body.append(f"This is the law {breakable(str(formula.law))}.")
            body.append(formula.latex().replace("{aligned}", "{align*}"))
        body += [r"\subsection*{Not derived}"] * bool(self.missing)
        return latex_document(
            "Properties", body + [rf"\par {title}: {escape_latex(why)}." for title, why in self._refusals()]
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": str(self.model),
            "region": list(map(text, self.model.region)),
            "stationarity": list(map(text, self.stationarity)),
            "is_clar1": self.is_clar1,
            "formulas": {title: formula.to_dict() for title, formula in self.formulas.items()},
            "missing": self.missing,
        }


def properties(model: Source) -> Sheet:
    """What a paper's "properties" section holds: conditions, moments, lags, generating functions and laws."""
    model = as_model(model)
    taken = {*model.parameters, *model.processes, *model.lowered.abbreviations}
    names = {
        letter: next(letter + "_" * k for k in range(len(taken) + 1) if letter + "_" * k not in taken)
        for letter in "hkzyij"
    }
    conditions = [condition.relation for condition in essential(stationarity(model), model.constraints)]
    sheet = Sheet(model, conditions, is_clar1(model), None, {}, {})
    try:
        with limits.allowance(_WORK):
            sheet.recursion = autocorrelation_recursion(model, names["h"])
    except LimitError:
        sheet.missing["Yule–Walker recursion"] = "too long for this sheet"
    for title, template in _QUERIES.items():
        _enter(sheet, title, template.format(X=model.observed, **names))
        if title == _TRANSITIONS and title in sheet.missing:
            _enter(sheet, "One-step transition probabilities", template.format(X=model.observed, **names | {"h": "1"}))
    return sheet


def _enter(sheet: Sheet, title: str, query: str) -> None:
    try:
        with limits.allowance(_WORK):
            sheet.formulas[title] = derive(sheet.model, query)
    except LimitError:
        sheet.missing[title] = f"too long for this sheet; derive {query} by itself"
    except NoClosedFormError as error:
        sheet.missing[title] = error.message
