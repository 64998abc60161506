import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import symcount as sc
from symcount.cli import main

INAR = "X[t] = thin(alpha, X[t-1]) + Poisson(lam)"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0, input=None):
    result = CliRunner().invoke(main, shlex.split(line), input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def strict(line, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(f"{line} --json", **options).stdout, parse_constant=refuse)


def test_the_main_job_prints_every_part():
    output = run(f"gof '{INAR}' strikes --method yw").stdout
    for part in ("E(X[t]) = lam/(1 - alpha)", "0.49358", "observed", "statistic", "null weights", "textbook"):
        assert part in output


def test_json_has_the_librarys_numbers_under_its_names():
    test = sc.gof(INAR, sc.dataset("strikes"), method="yw", cells=(2, 9))
    found = strict(f"gof '{INAR}' strikes --method yw --cells 2,9")
    assert (found["pvalue"], found["statistic"], found["params"]) == (test.pvalue, test.statistic, test.params)


def test_a_model_is_a_name_a_file_or_text(tmp_path):
    (tmp_path / "my model.txt").write_bytes(b"\xef\xbb\xbf# mine\r\n" + INAR.encode() + b"\r\n")
    found = {strict(f"derive '{model}' 'E(X[t])'")["expr"] for model in ("inar1", "my model.txt", INAR)}
    assert found == {"lam/(1 - alpha)"}


def test_derive():
    assert strict("derive inar1 'Var(X[t])' --at alpha=1/3,lam=2")["value"] == 3
    assert strict("derive inar1 'Var(X[t])' --at alpha=1 --at lam=2")["value"] is None
    assert "<- function(alpha, lam)" in run("derive inar1 'Var(X[t])' --format r").stdout
    assert "CLAR(1): yes" in run("derive inar1").stdout
    assert strict("derive inar1")["formulas"]["Autocorrelation"]["expr"] == "alpha^h"


def test_simulate_into_fit_through_standard_input():
    counts = run("simulate inar1 --at alpha=0.5,lam=2 --length 400 --seed 1").stdout
    expected = sc.fit("inar1", sc.simulate("inar1", {"alpha": 0.5, "lam": 2}, 400, seed=1))
    assert strict("fit inar1 -", input=counts)["params"] == expected.params


def test_an_inadmissible_estimate_is_raw_and_sets_the_status():
    found = strict("fit inar1 - --method yw", input="0 5 1 6 0 4 1 7 0 5", status=3)
    assert found["params"]["alpha"] < 0
    assert found["se"]["alpha"] is None
    assert "inadmissible" in found["flags"]


def test_verify_sets_the_status():
    assert strict("verify inar1 'Var(X[t]) = E(X[t])'")["status"] == "proved"
    assert strict("verify inar1 'Var(X[t]) = lam'", status=1)["counterexample"]
    assert "agrees" in run("verify inar1 'Var(X[t]) = E(X[t])' --cross-check").stdout


def test_compare_forecast_models_and_study(tmp_path):
    assert [row["model"] for row in strict("compare inar1 inar1-nb strikes")["ranking"]] == ["inar1-nb", "inar1"]
    assert strict("forecast inarch1 strikes --horizon 2")["index"] == ["1977-01-01", "1977-02-01"]
    assert "bilinear" in run("models").stdout
    assert strict("models binomial-ar1")["whole"] == ["n"]
    (tmp_path / "s.toml").write_text(
        'model = "inar1"\nparams = { alpha = [0.3, 0.6], lam = 2 }\n'
        'lengths = 100\nestimators = ["yw"]\nreplications = 30'
    )
    assert len(run("study s.toml --format csv --workers 1").stdout.splitlines()) == 5


@pytest.mark.parametrize(
    "line",
    ["fit inar1 strikes", "gof inar1 discoveries", "forecast inar1 strikes", "simulate inar1 --at alpha=0.5,lam=2"],
)
def test_plots(line, tmp_path):
    run(f"{line} --plot picture.png")
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_of_moment_regions():
    ax = sc.plot.moment_regions("bilinear-independent", {"a": (0, 1), "b": (0, 1), "mu": 1}, orders=2)
    highest = ax.collections[0].get_array().filled(0)
    assert (highest[0, 0], highest[-1, -1], set(highest.ravel())) == (2, 0, {0, 1, 2})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit inr1 strikes", "did you mean inar1"),
        ("fit model.txt strikes", "no model file"),
        ("fit strikes inar1", "MODEL and DATA seem swapped"),
        (f"gof counts.csv '{INAR}'", "MODEL and DATA seem swapped"),
        ("compare strikes inar1 inar1-nb", "MODEL and DATA seem swapped"),
        ("fit inar1 absent.csv", "cannot read absent.csv"),
        ("fit binomial-ar1 strikes", "--fix n="),
        ("fit binomial-ar1 strikes --fix n=5", "above the model's bound"),
        ("fit inar1 strikes --fix alpha=0,5", "decimal point"),
        ("gof inar1 strikes --cells 5,2", "cells must be"),
        ("gof inar1 strikes --plot picture.doc", ".png"),
        ("derive 'X[t] = thin(a(1-theta), X[t-1])' 'E(X[t])'", "did you mean a*(1-theta)"),
        ("derive inar1 'E(X[t]^500)'", "limit"),
        ("simulate inar1 --at alpha=2,lam=1", "outside the model's region"),
        ("verify absent.toml", "no file"),
        ("study absent.toml", "cannot read"),
    ],
)
def test_a_mistake_gets_a_message_and_status_2(line, message):
    assert message in run(line, status=2).stderr


def test_help_loads_no_heavy_library():
    code = "import sys, symcount.cli; print({'sympy', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


def test_listing_the_catalogue_loads_no_sympy():
    code = "import sys, symcount.cli as c; c.main(['models'], standalone_mode=False); print('sympy' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "inar1" in printed and printed.split()[-1] == "False"


def test_every_public_name_resolves():
    assert all(getattr(sc, name) is not None for name in sc.__all__)
