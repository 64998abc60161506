import math
import shutil
import subprocess

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symcount as sc
from derivations.catalogue import names


def compile_latex(document, folder):
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")
    (folder / "document.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "document.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]


@pytest.mark.parametrize("name", names())
def test_every_catalogue_sheet_is_derived_and_its_latex_compiles(name, tmp_path):
    sheet = sc.properties(name)
    assert {"Mean", "Variance", "Autocorrelation", "Conditional variance"} <= sheet.formulas.keys()
    assert "## Mean" in sheet.to_markdown()
    compile_latex(sheet.to_latex(), tmp_path)


def test_names_and_comments_stay_text_in_latex(tmp_path):
    model = "# 100% of \\input{x} & $\nX[t] = thin(α_1, X[t-1]) + e_a_b[t]; e_a_b[t] ~ IID(h, my_rate_é)"
    document = sc.properties(model).to_latex()
    assert "\\input{x}" not in document
    compile_latex(document, tmp_path)


@pytest.mark.parametrize("name", ["bilinear", "marginal-gof"])
def test_audit_reports_compile(name, tmp_path):
    compile_latex(sc.audit(name).to_latex(), tmp_path)


def test_a_refusal_is_given_once_and_one_step_stands_in_for_h():
    sheet = sc.properties("X[t] ~ Poisson(b + a*X[t-1])")
    reason = sheet.missing["Transition probabilities"]
    assert list(sheet.missing.values()).count(reason) == 4
    assert [form.count("numerically") for form in (str(sheet), sheet.to_markdown(), sheet.to_latex())] == [1, 1, 1]
    one_step = sc.lambdify(sheet.formulas["One-step transition probabilities"])
    assert one_step(a=0.5, b=1, i=2, j=4) == pytest.approx(stats.poisson.pmf(2, 3), rel=1e-12)
    assert "One-step transition probabilities" not in sc.properties("inar1").formulas


def test_clar1():
    expected = {"inar1-generic": True, "binomial-ar1": True, "inarch1": True, "ndarma(p=1, q=0)": True}
    expected |= {"ndarma11": False, "bilinear": False, "hmm2": False, "inar1(lag=4)": False}
    assert {name: sc.properties(name).is_clar1 for name in expected} == expected


@pytest.mark.parametrize(("name", "weights"), [("inar2-coupled", "a1 a2"), ("ndarma(p=2, q=2)", "phi1 phi2")])
def test_yule_walker_recursion(name, weights):
    equation, first = sc.properties(name).recursion
    rho, h, (x, y) = sp.Function("rho"), sp.Symbol("h"), sp.symbols(weights)
    assert equation.rhs == x * rho(h - 1) + y * rho(h - 2)
    claim = f"Corr(X[t], X[t-h]) = {x}*Corr(X[t], X[t-h+1]) + {y}*Corr(X[t], X[t-h+2])"
    assert sc.verify(name, claim, where=f"h >= {first}").status == "proved"


def test_tail_index_solves_kestens_equation_and_agrees_with_the_moment_conditions():
    point = {"a": 0.3, "b": 0.1, "theta": 0.6, "delta": 0.4, "mu": 2.0}
    index, e = sc.tail_index("bilinear", point), np.arange(80)
    cases = [(0.5 * 0.25, 0.6 + 0.4 * e), (0.5 * 0.75, 0.6 + 0 * e), (0.5 * 0.25, 0.4 * e)]
    assert sum(p * stats.poisson.pmf(e, 2) @ factor**index for p, factor in cases) == pytest.approx(1, rel=1e-9)
    exists = [np.isfinite(sc.lambdify(sc.derive("bilinear", f"E(X[t]^{k})"))(point)) for k in (3, 4)]
    assert (math.floor(index), exists) == (3, [True, False])


def test_tail_index_with_a_gamma_factor_and_with_a_hidden_regime():
    index = sc.tail_index("X[t] ~ Poisson(1 + Gamma(k, s)*X[t-1])", {"k": 2, "s": 0.25})
    assert math.gamma(2 + index) * 0.25**index == pytest.approx(1, rel=1e-6)
    switching = "S[t] ~ Markov([0.9, 0.1], [0.5, 0.5]); X[t] ~ Poisson(1 + select(S[t], lo, hi)*X[t-1])"
    index = sc.tail_index(switching, {"lo": 0.3, "hi": 1.2})
    matrix = np.array([[0.9, 0.1], [0.5, 0.5]]) * np.array([0.3, 1.2]) ** index
    assert max(abs(np.linalg.eigvals(matrix))) == pytest.approx(1, rel=1e-8)


def test_light_tails_have_an_infinite_index():
    assert sc.tail_index("inar2-coupled", {"a1": 0.3, "a2": 0.4, "lam": 1}) == math.inf
    assert sc.tail_index("rcinar1", {"alpha": 0.5, "phi": 0.4, "lam": 1}) == math.inf
