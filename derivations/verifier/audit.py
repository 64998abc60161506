"""Claims files: a paper's models, notation and formulas in TOML."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from derivations.errors import DataError, LanguageError, LimitError, SymcountError
from derivations.toml_files import checked, model_in, read_toml
from derivations.verifier.claim import Claim
from derivations.verifier.report import Audit, Entry
from derivations.verifier.verdict import Verdict
from derivations.verifier.verify import read_claim, verdict_on

FORMAT = 1
_TEXTS = (str, list)
_SETTING = {"model": str, "notation": dict, "define": _TEXTS, "for": _TEXTS, "assume": _TEXTS, "start": _TEXTS}
_FORMULA = {**_SETTING, "claim": str, "latex": str}
_CLAIM = {**_FORMULA, "label": str, "place": str, "section": str, "note": str, "correction": dict}
_FILE = {**_SETTING, "format": int, "title": str, "section": dict, "claim": list, "unchecked": list}


def shipped() -> list[str]:
    files = resources.files("derivations").joinpath("audits").iterdir()
    return sorted(file.name.removesuffix(".toml") for file in files if file.name.endswith(".toml"))


def _layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Notations and definitions add up; any other key of an inner layer replaces the outer one's."""
    result: dict[str, Any] = {"notation": {}, "define": []}
    for layer in layers:
        own, notation = layer.get("define", []), layer.get("notation", {})
        added = {
            "notation": {key: value for key, value in result["notation"].items() if key not in notation} | notation,
            "define": result["define"] + ([own] if isinstance(own, str) else own),
        }
        if layer.keys() & {"claim", "latex"}:
            result = {key: value for key, value in result.items() if key not in ("claim", "latex")}
        result |= {**layer, **added}
    return result


@dataclass(frozen=True)
class Item:
    """One claim of a file, with all that it inherits."""

    fields: dict[str, Any]
    file: Path

    @property
    def text(self) -> str:
        return self.fields.get("latex") or self.fields.get("claim", "")

    def read(self) -> Claim:
        get = self.fields.get
        if ("latex" in self.fields) == ("claim" in self.fields) or "model" not in self.fields:
            raise LanguageError("a claim needs a model, and one of the keys claim and latex")
        if "latex" in self.fields and "\t" in self.text:
            raise LanguageError("a backslash was read as an escape; write LaTeX in 'single quotes'")
        options = (get(key) for key in ("define", "for", "assume", "start"))
        model = model_in(self.file, self.fields["model"])
        return read_claim(model, self.text, "latex" in self.fields, get("notation"), *options)

    def verdict(self) -> Verdict:
        try:
            return verdict_on(self.read())
        except SymcountError as error:
            return Verdict("undecided" if isinstance(error, LimitError) else "malformed", self.text.strip(), str(error))


def load(source: str | os.PathLike[str]) -> tuple[dict[str, Any], list[Item]]:
    if source in shipped() and not Path(source).is_file():
        source = str(resources.files("derivations").joinpath("audits", f"{source}.toml"))
    elif not Path(source).exists():
        raise DataError(f"there is no file {source}, and the audits that ship are {', '.join(shipped())}")
    content = checked(read_toml(source, FORMAT), _FILE, "the file")
    shared = {key: content[key] for key in _SETTING if key in content}
    sections = {name: checked(table, _SETTING, f"section {name}") for name, table in content.get("section", {}).items()}
    items = []
    for number, table in enumerate(content.get("claim", []), 1):
        own = {"label": str(number), **checked(table, _CLAIM, f"claim {number}")}
        checked(own.get("correction", {}), _FORMULA, f"the correction of claim {number}")
        if "section" in own and own["section"] not in sections:
            raise DataError(f"claim {number} names the unknown section {own['section']}")
        items.append(Item(_layered(shared, sections.get(own.get("section"), {}), own), Path(source)))
    if not items:
        raise DataError(f"{source} holds no [[claim]]")
    for key, table in {"model": shared, **{f"section.{name}.model": t for name, t in sections.items()}}.items():
        if "model" in table:  # a fault in a shared model is the file's, not each claim's
            model_in(Path(source), table["model"], key)
    return content, items


def audit(source: str | os.PathLike[str]) -> Audit:
    """Verify every claim of a TOML file, or of a shipped audit: "bilinear" or "marginal-gof"."""
    content, items = load(source)
    entries = []
    for item in items:
        fields = item.fields
        correction = (
            Item(_layered(fields, fields["correction"]), item.file).verdict() if "correction" in fields else None
        )
        entries.append(
            Entry(fields["label"], fields.get("place", ""), item.verdict(), fields.get("note", ""), correction)
        )
    unchecked = [
        checked(table, {"label": str, "why": str}, "an unchecked entry") for table in content.get("unchecked", [])
    ]
    return Audit(content.get("title", Path(source).stem), entries, unchecked)
