"""Verifying one claim."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from derivations import limits
from derivations.errors import LanguageError, Place
from derivations.language.parse import check_length, parse_expression
from derivations.model import Model
from derivations.source import Source, as_model
from derivations.verifier.claim import Claim, Texts, make_claim
from derivations.verifier.decide import comparisons, decide
from derivations.verifier.explain import refutation
from derivations.verifier.latex import read_latex
from derivations.verifier.notation import Notation
from derivations.verifier.verdict import Verdict

# What an ordinary string makes of \alpha, \beta, \frac, \varphi, \rho, \theta, \tau and the like.
_ESCAPED = r"[\a\x08\f\v]|\r(?=[a-z])|\t(?=heta|au|imes|ext|frac|binom|ilde)"
_ESCAPED_NU = r"|\n(?=u(?![A-Za-z]))"  # in plain text, a line may well begin with u
_ESCAPES = dict(zip("\a\b\f\v\r\t\n", "abfvrtn"))


def verdict_on(claim: Claim) -> Verdict:
    decisions = []
    for part in (parts := comparisons(claim)):
        decisions.append(decide(part))
        if decisions[-1].status == "refuted":
            verdict = refutation(decisions[-1])
            verdict.reason = f"the part {part.node} fails" if part.node != claim.node else ""
            verdict.claim = str(claim)
            if verdict.holds_from:  # the other parts must hold there too
                later = claim.ranges | {lag: (first, None) for lag, first in verdict.holds_from.items()}
                if any(decide(replace(other, ranges=later)).status != "proved" for other in parts if other is not part):
                    verdict.holds_from = {}
            return verdict
    open_ones = [decision for decision in decisions if decision.status != "proved"]
    reason = "; ".join(dict.fromkeys(decision.reason for decision in open_ones or decisions))
    checked = [(decision.claim, decision.witness) for decision in decisions if decision.witness]
    return Verdict("undecided" if open_ones else "proved", str(claim), reason, checked=checked)


def _check_escapes(text: str, is_latex: bool) -> None:
    """Most of these characters count as space, so "\\tau" would be read as a*u."""
    if found := re.search(_ESCAPED + _ESCAPED_NU * is_latex, text):
        escape, at = "\\" + _ESCAPES[found[0]], found.start()
        raise LanguageError(
            f'{escape} was read as a control character; write LaTeX as a raw string in Python, r"...", '
            "and in 'single quotes' in TOML",
            Place(text[:at] + escape + text[at + 1 :], at, at + 2),
        )


def read_claim(
    model: Model,
    text: str,
    latex: bool | None = None,
    notation: Mapping[str, str] | None = None,
    define: Texts = None,
    where: Texts = None,
    assume: Texts = None,
    start: Texts = None,
) -> Claim:
    check_length(text)
    is_latex = (notation is not None or any(mark in text for mark in "\\{$")) if latex is None else latex
    _check_escapes(text, is_latex)
    for pattern in notation or {}:
        check_length(pattern)
        _check_escapes(pattern, is_latex=True)
    with limits.allowance():
        node = read_latex(text, Notation(model, notation or {})) if is_latex else parse_expression(text)
        return make_claim(model, node, define, where, assume, start)


def verify(
    model: Source,
    claim: str,
    *,
    latex: bool | None = None,
    notation: Mapping[str, str] | None = None,
    define: Texts = None,
    where: Texts = None,
    assume: Texts = None,
    start: Texts = None,
) -> Verdict:
    """Prove or refute a claim, over all parameters at which its quantities exist.

    Text that cannot be read raises a `LanguageError` that points at the place.

    Args:
        model: A model, its text, a catalogue name, or the `Path` of a model file.
        claim: Two sides joined by =, <, <=, > or >=, in the query language or in LaTeX.
        latex: Whether it is LaTeX; by default, if it has a backslash, a brace or a dollar sign, or there is a notation.
        notation: What the paper's symbols mean, such as `{r"\\mu_X": "E(X[t])", r"\\rho(#1)": "Corr(X[t], X[t-#1])"}`.
        define: Abbreviations and sequences, such as "w[0] = 1; w[j] = alpha*w[j-1]".
        where: Ranges of indices, such as "h >= 2". A lag is otherwise any whole number from 1.
        assume: What is assumed of the parameters, such as "alpha < 1/2" or "s2 = mu".
        start: Values from which the process is run, such as "X[t-n] = 0"; every query is then conditional on them.
    """
    return verdict_on(read_claim(as_model(model), claim, latex, notation, define, where, assume, start))
