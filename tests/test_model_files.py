from pathlib import Path

import pytest
from click.testing import CliRunner

import symcount as sc
from symcount.cli import main

TEXT = "X[t] = thin(a, X[t-1]) + Poisson(u)\n"
CLAIMS = '[[claim]]\nclaim = "E(X[t]) = u/(1 - a)"\n[[claim]]\nclaim = "E(X[t]) = u"\ncorrection.assume = "a = 0"\n'
STUDY = 'params = { a = 0.3, u = 2 }\nlengths = 50\nestimators = ["yw"]\nreplications = 5\n'


@pytest.fixture(autouse=True)
def with_a_model_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("paper").mkdir()
    Path("paper/m.txt").write_text(TEXT)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_path_is_read_afresh_each_time():
    path = Path("paper/m.txt")
    assert (sc.Model(path), sc.Model(path).name) == (sc.Model(TEXT), "m.txt")
    assert sc.verify(path, "E(X[t]) = u/(1 - a)").status == "proved"
    path.write_text(TEXT.replace("(u)", "(2*u)"))
    assert sc.verify(path, "E(X[t]) = u/(1 - a)").status == "refuted"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("paper/m.txt", r"pass pathlib.Path\('paper/m.txt'\)"),
        (Path("m"), "no model file"),
        (Path("paper"), "cannot read"),
    ],
)
def test_what_is_no_model_file(source, message):
    for use in (sc.Model, sc.properties):
        with pytest.raises(sc.SymcountError, match=message):
            use(source)


def test_a_claims_file_finds_the_model_beside_it():
    Path("m.txt").write_text("X[t] ~ Poisson(u + a)")
    Path("paper/claims.toml").write_text(f'model = "m.txt"\n{CLAIMS}')
    first, second = sc.audit("paper/claims.toml").entries
    assert (first.verdict.status, second.verdict.status, second.correction.status) == ("proved", "refuted", "proved")


def test_a_study_file_finds_the_model_beside_it():
    Path("paper/by-path.toml").write_text(f'model = "m.txt"\nfitted = "m.txt"\n{STUDY}')
    Path("by-text.toml").write_text(f'model = "{TEXT.strip()}"\n{STUDY}')
    by_path, by_text = (run("study", f, "--format", "csv").stdout for f in ("paper/by-path.toml", "by-text.toml"))
    assert by_path == by_text


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ('model = "absent.txt"', "model in claims.toml: there is no model file absent.txt"),
        ('model = "X[t] = thin(a, X[t-1]"', "model in claims.toml: unbalanced bracket"),
        ('section.one.model = "inr1"', "section.one.model in claims.toml: no model is called inr1"),
    ],
)
def test_a_faulty_shared_model_is_one_error(head, message):
    Path("claims.toml").write_text(f"{head}\n{CLAIMS}")
    result = run("verify", "claims.toml", status=2)
    assert (result.stderr.count(message), result.stdout) == (1, "")


def test_compare_labels_a_model_by_its_file():
    table = run("compare", "paper/m.txt", "inar1", "strikes").stdout
    assert "m.txt" in table and "thin" not in table
