import doctest
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from derivations.catalogue import entries
from symcount.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.S | re.M)
    return [block for page in PAGES for block in pattern.findall(page.read_text(encoding="utf-8"))]


def run(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text(encoding="utf-8")], ids=lambda p: p.name)
def test_python_examples(page):
    assert doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed == 0


@pytest.mark.parametrize("line", [s for block in blocks("sh") for s in block.splitlines() if s.startswith("symcount ")])
def test_commands(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(*shlex.split(line)[1:])


@pytest.mark.parametrize("block", blocks("console"), ids=lambda block: block[:30])
def test_shown_output_is_real(block):
    command, _, shown = block.partition("\n")
    assert run(*shlex.split(command)[2:]) == shown


@pytest.mark.parametrize("block", blocks("toml"), ids=lambda block: block[11:30])
def test_files(block, tmp_path):
    (tmp_path / "file.toml").write_text(block, encoding="utf-8")
    assert run("verify" if "[[claim]]" in block else "study", str(tmp_path / "file.toml"))


def test_the_catalogue_page_lists_every_model():
    page = (ROOT / "docs" / "catalogue.md").read_text(encoding="utf-8")
    assert [name for name, meaning in entries().items() if f"| `{name}` | {meaning} |" not in page] == []
