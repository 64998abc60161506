"""The two papers' audits, claims files and reports. Run as a script, it rewrites docs/errata.md."""

import json
import random
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

import symcount as sc
from derivations.errors import DataError, SymcountError
from derivations.verifier.audit import load
from derivations.verifier.decide import attempt_proof
from derivations.verifier.edits import edits
from derivations.verifier.verify import verdict_on
from numeric.cross_check import cross_check

AUDITS = ("bilinear", "marginal-gof")
ITEMS = {(name, item.fields["label"]): item for name in AUDITS for item in load(name)[1]}
MALFORMED = {"A.7.1", "E.4.3", "(17).2"}
WRONG_SIGN = {"C.5.1", "E.2.2", "E.2.3"}
FALSE_BOUNDS = {"(16)", "A.6", "A.7.3", "A.8.2"}
HOLDS_FROM = {
    "A.7.2": {"n": 2},
    "A.8.1": {"n": 2},
    "C.11.1": {"k": 2},
    "D.6.1": {"k": 2},
    "D.6.2": {"k": 3},
    "D.12": {"k": 2},
    "B.weights.2": {"h": 2},
}
REFUTED = WRONG_SIGN | FALSE_BOUNDS | HOLDS_FROM.keys()
IDENTITIES = [
    key for key, item in ITEMS.items() if key[1] not in MALFORMED | REFUTED and item.read().node.value == ("=",)
]
ERRATA = Path(__file__).parents[1] / "docs" / "errata.md"
INTRODUCTION = """\
# Errata of two papers

These are the formulas in two papers' appendices that symcount refutes or cannot read, each with its correction and,
if refuted, a counterexample. Every correction is itself proved. A formula that "holds from" some index is right from
there on and wrong before.

The formulas were transcribed by a language model into `derivations/audits/`, from a text copy of the appendices and
without the papers' main text. A misprint may be that copy's, so check a finding against the published paper before
citing it. A label in round brackets is the paper's equation number; the others count the formulas of an appendix.
`e ~ {0: 9/10, 1: 1/10}` gives the innovations' probabilities, and `s2` is their variance. A column is counted in the
formula's LaTeX in the claims file.

In the bilinear paper's Appendix A, X^(n) is the process run from the start `X[t-n-1] = 0`, and `K1`, `K2`, `K3`, `L1`
and `L2` are the paper's constants. `D[t]` is its ψ(t, n, 1), the difference of two runs that share their counting
series; `A[t]` and `C[t]` are its two thinnings, and `F` marks the step at which only the longer run has begun.

`symcount.audit("bilinear")` and `symcount.audit("marginal-gof")` give the full reports, with the proved formulas and
the long derivations. `python tests/test_audits.py` regenerates this page, and a test keeps it in step.
"""


def cases(keys):
    return pytest.mark.parametrize("key", keys, ids=" ".join)


@cache
def audited(name):
    return sc.audit(name)


def errata():
    return "\n".join([INTRODUCTION, *(audited(name).to_markdown(findings_only=True, level=2) for name in AUDITS)])


def test_labels_are_distinct():
    assert len(ITEMS) == sum(len(load(name)[1]) for name in AUDITS)
    assert {label for _, label in ITEMS} >= MALFORMED | REFUTED


@cases(list(ITEMS))
def test_verdict_and_enumeration(key):
    label, verdict = key[1], ITEMS[key].verdict()
    assert verdict.status == ("malformed" if label in MALFORMED else "refuted" if label in REFUTED else "proved")
    assert verdict.holds_from == HOLDS_FROM.get(label, {})
    assert verdict.repair.startswith("change the sign") == (label in WRONG_SIGN)
    if label not in MALFORMED:
        assert (outcome := cross_check(verdict)).startswith("agrees"), outcome


def test_errata_are_corrected_and_the_page_is_in_step():
    for entry in (entry for name in AUDITS for entry in audited(name).findings):
        assert entry.verdict.repaired or entry.correction.status == "proved", entry.label
    assert ERRATA.read_text(encoding="utf-8") == errata(), "run: python tests/test_audits.py"


def test_a_misprint_inside_a_symbol_is_pointed_at():
    item = ITEMS["bilinear", "A.7.1"]
    assert f"column {item.text.index('(n)-1') + 3}:" in item.verdict().reason


def test_enumeration_notices_a_wrong_value():
    verdict = sc.verify("inar1", "Var(X[t]) = E(X[t])")
    ((claim, witness),) = verdict.checked
    verdict.checked = [(claim, replace(witness, left=witness.left * 1.0001))]
    assert cross_check(verdict).startswith("disagrees")


def mutants(key, each):
    """Up to `each` of every kind."""
    claim, generator = ITEMS[key].read(), random.Random(" ".join(key))
    found = list(edits(claim.node, claim.model.parameters, in_queries=True))
    for kind in ("sign", "factor", "exponent", "index"):
        of_kind = [edit for edit in found if edit.kind == kind]
        yield from (replace(claim, node=edit.result) for edit in generator.sample(of_kind, min(each, len(of_kind))))


def outcome_of(mutant):
    """The prover is tried alone, since the evaluation that follows a proof could hide its mistakes."""
    try:
        if attempt_proof(mutant).unproved:
            return "not proved"
    except SymcountError:
        return "meaningless"
    verdict = verdict_on(mutant)
    if not verdict.checked:
        return "meaningless"
    assert verdict.status == "proved", verdict
    assert cross_check(verdict).startswith("agrees"), mutant
    return "true"


@cases(IDENTITIES)
def test_no_false_mutant_is_proved(key):
    assert [outcome_of(mutant) for mutant in mutants(key, 1)]


FILE = r"""
title = "A_1 & <b>"
model = "inar1"
notation = { '\mu' = 'E(X[t])' }

[[claim]]
label = "mean"
latex = '\mu = \frac{\lambda}{1-\alpha}'

[[claim]]
label = "sign"
place = "p. 3"
latex = '\mu = \frac{\lambda}{1+\alpha}'

[[claim]]
label = "bracket"
latex = '\mu = (\lambda'

[[claim]]
claim = 'E(X[t+1] | t) = alpha*X[t] + lam'

[[unchecked]]
label = "Theorem 2"
why = "No formula."
"""


def audit_of(text, folder):
    (folder / "claims.toml").write_text(text, encoding="utf-8")
    return sc.audit(folder / "claims.toml")


def test_reports(tmp_path):
    result = audit_of(FILE, tmp_path)
    assert result.counts == {"proved": 2, "refuted": 1, "undecided": 0, "malformed": 1}
    markdown, latex = result.to_markdown(), result.to_latex()
    for report in (str(result), markdown, latex):
        assert all(part in report for part in (result.tally, "counterexample", "never closed", "Theorem 2"))
    assert r"E(X\[t+1\] \| t)" in markdown and "<b>" not in markdown
    assert "| mean |" in markdown and "| mean |" not in result.to_markdown(findings_only=True)
    assert r"A\_1 \&" in latex and latex.count(r"\begin{") == latex.count(r"\end{")
    entries = json.loads(json.dumps(result.to_dict(), allow_nan=False))["entries"]
    assert [entry["label"] for entry in entries] == ["mean", "sign", "bracket", "4"]
    assert entries[1]["counterexample"].keys() == {"alpha", "lam", "left", "right"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "not TOML"),
        ('[[claim]]\nlatex = "\\mu = 1"', "single quotes"),
        ('model = "inar1"', "holds no"),
        ("format = 2", "format 2"),
        ('[[claim]]\nasume = "alpha < 1/2"', "did you mean assume"),
        ("[[claim]]\nclaim = 3", "wrong type"),
        ("claim = [1]", "must be a table"),
        ('[[claim]]\nsection = "none"', "unknown section"),
        ('[[claim]]\ncorrection.fro = "h >= 2"', "unknown key fro"),
    ],
)
def test_a_faulty_file_is_refused(text, message, tmp_path):
    with pytest.raises(DataError, match=message):
        audit_of(text, tmp_path)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('latex = "\\beta = 1"', "single quotes"),
        ('claim = "E(X[t]) = 1"\nlatex = "1 = 1"', "one of the keys"),
        ('claim = "E(X[t]) = 1"\nmodel = "inar7"', "no model is called"),
        ('claim = "E(X[t]) = 1"\nassume = [1]', "expected text"),
        ('claim = "E(X[t]) = 1"\nstart = "3"', "a process and its value"),
        ('latex = "1 = 1"\nnotation = { m = 3 }', "expected text"),
    ],
)
def test_a_faulty_claim_does_not_stop_the_others(lines, message, tmp_path):
    first, second = audit_of(f'model = "inar1"\n[[claim]]\n{lines}\n[[claim]]\nclaim = "lam >= 0"', tmp_path).entries
    assert (first.verdict.status, second.verdict.status) == ("malformed", "proved")
    assert message in first.verdict.reason


def test_one_claim_is_singular(tmp_path):
    assert audit_of('model = "inar1"\n[[claim]]\nclaim = "lam >= 0"', tmp_path).tally.startswith("1 claim: ")


def test_a_missing_file_names_the_shipped_audits():
    with pytest.raises(DataError, match="bilinear, marginal-gof"):
        sc.audit("bilinaer")


if __name__ == "__main__":
    ERRATA.write_text(errata(), encoding="utf-8")
