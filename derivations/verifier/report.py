"""An audit's results as a terminal table, Markdown, LaTeX or plain data."""

from __future__ import annotations

import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import Any

from derivations.documents import breakable, code_block, escape_markdown, latex_document
from derivations.printing import escape_latex
from derivations.verifier.verdict import Verdict

STATUSES = ("proved", "refuted", "undecided", "malformed")
_LINE = 110  # characters
_WRAPPER = textwrap.TextWrapper(_LINE, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


@dataclass
class Entry:
    label: str
    place: str
    verdict: Verdict
    note: str = ""
    correction: Verdict | None = None  # on the corrected claim that the file offers
    cross_check: str = ""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.place})" if self.place else self.label

    def details(self) -> dict[str, str]:
        found = {
            "read as" if self.verdict.status != "malformed" else "text": self.verdict.claim,
            **self.verdict.details(),
        }
        if self.correction is not None:
            corrected, printed = self.correction.claim.split("  "), self.verdict.claim.split("  ")
            added = [part for part in corrected if part not in printed]  # of the formula and its qualifications
            is_narrower = added and set(printed) <= set(corrected)
            text = ", ".join(["the same", *added]) if is_narrower else self.correction.claim
            found[f"correction ({self.correction.status})"] = text
        return found | {
            name: value for name, value in (("note", self.note), ("cross-check", self.cross_check)) if value
        }


def _finding(entry: Entry, in_brief: bool) -> str:
    """In brief, a difference or a derived formula is left out unless it fits on a line."""
    lines = []
    for name, value in entry.details().items():
        text = f"{name}: " + value.replace("\n", "\n  ")
        is_one_line = "\n" not in text
        if not in_brief or name not in ("left - right", "derived") or (is_one_line and len(text) <= _LINE):
            lines.append(_WRAPPER.fill(text) if is_one_line else text)
    return "\n".join(lines)


@dataclass(repr=False)
class Audit:
    """The verdicts on a file of claims.

    Attributes:
        entries: One for each claim, with its `label`, `place` and `verdict`.
        unchecked: What the file lists as not checkable, and why.
    """

    title: str
    entries: list[Entry]
    unchecked: list[dict[str, str]]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(entry.verdict.status for entry in self.entries)
        return {status: counted[status] for status in STATUSES}

    @property
    def findings(self) -> list[Entry]:
        """The entries that are not proved."""
        return [entry for entry in self.entries if entry.verdict.status != "proved"]

    @property
    def tally(self) -> str:
        noun = "claim" if len(self.entries) == 1 else "claims"
        return f"{len(self.entries)} {noun}: " + ", ".join(f"{count} {status}" for status, count in self.counts.items())

    def __str__(self) -> str:
        width = max(len(entry.label) for entry in self.entries)
        lines = [self.title, ""]
        for entry in self.entries:
            lines.append(f"{entry.label:<{width}}  {entry.verdict.status:<9}  {' '.join(entry.verdict.claim.split())}")
            _, *details = entry.details().items()  # the first is the claim, which the line above shows
            if entry.place and not entry.verdict:
                details.append(("place", entry.place))
            indent = "\n" + " " * (width + 15)
            lines += [f"{'':<{width + 13}}{name}: " + value.replace("\n", indent) for name, value in details]
        lines += ["", "Not checkable:"] * bool(self.unchecked)
        lines += [f"  {item.get('label', '')}: {item.get('why', '')}" for item in self.unchecked]
        return "\n".join([*lines, "", self.tally])

    __repr__ = __str__

    def to_markdown(self, findings_only: bool = False, level: int = 1) -> str:
        """`level` is that of the title's heading. `findings_only` leaves out proved claims and long derivations."""
        lines = [f"{'#' * level} {escape_markdown(self.title)}", "", self.tally + ".", ""]
        if not findings_only:
            lines += ["| Label | Verdict | Read as | How |", "| --- | --- | --- | --- |"]
            for e in self.entries:
                cells = (e.title, e.verdict.status, e.verdict.claim, e.verdict.reason if e.verdict else "see below")
                lines.append("| " + " | ".join(map(escape_markdown, cells)) + " |")
            lines.append("")
        for entry in self.findings:
            lines += [
                f"{'#' * (level + 1)} {escape_markdown(entry.title)}: {entry.verdict.status}",
                "",
                code_block(_finding(entry, findings_only)),
                "",
            ]
        lines += [f"{'#' * (level + 1)} Not checkable", ""] * bool(self.unchecked)
        lines += [
            f"- {escape_markdown(item.get('label', ''))}: {escape_markdown(item.get('why', ''))}"
            for item in self.unchecked
        ]
        return "\n".join(lines).rstrip() + "\n"

    def _repr_markdown_(self) -> str:
        return self.to_markdown(level=3)

    def to_latex(self) -> str:
        """A whole document."""
        body = [escape_latex(self.tally) + ".", r"\begin{description}"]
        for entry in self.entries:
            body.append(
                rf"\item[{{{escape_latex(entry.label)}}}] {escape_latex(entry.place)} \textbf{{{entry.verdict.status}}}"
            )
            body += [rf"\par\emph{{{name}:}} {breakable(value)}" for name, value in entry.details().items()]
        for item in self.unchecked:
            label, why = (escape_latex(item.get(key, "")) for key in ("label", "why"))
            body.append(rf"\item[not checkable] {label}: {why}")
        return latex_document(self.title, [*body, r"\end{description}"])

    def to_dict(self) -> dict[str, Any]:
        entries = [
            {"label": e.label, "place": e.place, **e.verdict.to_dict(), "note": e.note, "cross_check": e.cross_check}
            | {"correction": None if e.correction is None else e.correction.to_dict()}
            for e in self.entries
        ]
        return {"title": self.title, "counts": self.counts, "entries": entries, "unchecked": self.unchecked}
