"""What the verifier says of a claim."""

from __future__ import annotations

import html
from dataclasses import dataclass, field
from typing import Any

import mpmath

from derivations.verifier.claim import Claim
from derivations.verifier.witnesses import Witness


def _rounded(value: float | mpmath.mpf, digits: int) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(mpmath.nstr(value, digits))


@dataclass(repr=False)
class Verdict:
    """The verdict on one claim.

    Attributes:
        status: "proved", "refuted" or "undecided"; in an audit also "malformed".
        claim: The claim as it was read.
        reason: How it was proved, or why it is undecided or malformed.
        difference: For a refuted claim, its left side less its right.
        counterexample: For a refuted claim, exact values by name, with the value of each side as "left" and "right":
            a float, or an `mpmath.mpf` if it is too small or too large for one.
        formula: For a refuted claim, what its query really equals.
        repair: A single change that makes a refuted identity provable, if there is one.
        repaired: The claim with that change.
        holds_from: For a claim that fails at early lags only, the lag from which it is proved.
    """

    status: str
    claim: str
    reason: str = ""
    difference: str = ""
    counterexample: dict[str, Any] | None = None
    formula: str = ""
    repair: str = ""
    repaired: str = ""
    holds_from: dict[str, int] = field(default_factory=dict)
    checked: list[tuple[Claim, Witness]] = field(default_factory=list)  # where both sides were evaluated

    def __bool__(self) -> bool:
        return self.status == "proved"

    @property
    def example(self) -> str:
        if not self.counterexample:
            return ""
        where = (
            f"{k} ~ {v}" if isinstance(v, str) else f"{k} = {v}"
            for k, v in self.counterexample.items()
            if k not in ("left", "right")
        )
        point, values = ", ".join(where), self._sides(self.counterexample["left"], self.counterexample["right"])
        return f"at {point}, {values}" if point else values

    def _sides(self, left: float | mpmath.mpf, right: float | mpmath.mpf) -> str:
        for digits in (8, 16):
            if _rounded(left, digits) != _rounded(right, digits):
                return f"the sides are {_rounded(left, digits)} and {_rounded(right, digits)}"
        _, witness = self.checked[0]
        if witness.margin.is_zero():
            return f"both sides are {_rounded(left, 8)}"
        return f"the sides are both about {_rounded(left, 8)}, and differ by {abs(witness.margin).str(5, radius=False)}"

    def details(self) -> dict[str, str]:
        found = {
            "how" if self.status == "proved" else "why": self.reason,
            "holds from": ", ".join(f"{lag} = {first}" for lag, first in self.holds_from.items()),
            "counterexample": self.example,
            "left - right": self.difference,
            "repair": self.repair,
            "repaired": self.repaired,
            "derived": self.formula,
        }
        return {name: value for name, value in found.items() if value}

    def __str__(self) -> str:
        lines = (f"  {name}: " + value.replace("\n", "\n    ") for name, value in self.details().items())
        return "\n".join([f"{self.status}: {self.claim}", *lines])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        rows = "".join(f"<li>{name}: <code>{html.escape(value)}</code></li>" for name, value in self.details().items())
        return f"<p><b>{self.status}</b>: <code>{html.escape(self.claim)}</code></p><ul>{rows}</ul>"

    def to_dict(self) -> dict[str, Any]:
        names = ("status", "claim", "reason", "difference", "formula", "repair", "repaired", "holds_from")
        example = self.counterexample and {
            name: value if isinstance(value, float) else str(value) for name, value in self.counterexample.items()
        }
        return {name: getattr(self, name) for name in names} | {"counterexample": example}
