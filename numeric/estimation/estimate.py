"""What every estimator returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from derivations.markov.box import limit_laws
from derivations.model import Model, per_model
from numeric.estimation.optimise import Minimum
from numeric.floats import Floats, fast
from numeric.region import Box, region_of

Flags = dict[str, str]  # a short code, and what it means for this fit
_AT_LIMIT = 1e-4
_ON_BOUNDARY = 1e-6
_NO_OVERDISPERSION = "the data show no overdispersion beyond it"
_SINGULAR = 1e-7
_FLAT = 1e-4  # information on a box coordinate, whose standard error is then 100 times its usual range


@dataclass
class Estimate:
    theta: Floats
    flags: Flags
    covariance: Callable[[], tuple[Floats, Flags]]  # over all parameters, nan where it is refused
    loglik: float | None = None
    details: dict[str, Any] = field(default_factory=dict)
    directions: Floats | None = None  # in which the estimate is free to move, if a boundary holds it in others
    peak: Minimum | None = None  # a clean maximum of a likelihood, with its curvature, in the box's coordinates


class Start(NamedTuple):
    """For the refit of a series that was simulated here."""

    theta: Floats
    peak: Minimum | None = None


def refused(size: int, reason: str) -> tuple[Floats, Flags]:
    return np.full((size, size), np.nan), {"no-standard-errors": f"no standard errors: {reason}"}


@per_model
def _limit_gaps(model: Model) -> list[tuple[Any, set[str], str]]:
    return [
        (fast(model.symbols, [gap.expr()]), names, f"the {law} law has reached its {limit} boundary")
        for gap, names, law, limit in limit_laws(model)
    ]


def at_limit_laws(model: Model, theta: Floats) -> list[tuple[set[str], str]]:
    """The parameters of each law that is at its limiting case or beyond it, and a sentence on that."""
    return [(names, words) for gap, names, words in _limit_gaps(model) if gap(*theta)[0] < _AT_LIMIT]


def boundary_of(box: Box, u: Floats, theta: Floats, at_limit: str = _NO_OVERDISPERSION) -> tuple[Any, set[str], Flags]:
    """Which coordinates are held by a boundary, the parameters concerned, and the flag."""
    model, region = box.model, region_of(box.model)
    held = (u < box.low + _ON_BOUNDARY) | (u > box.high - _ON_BOUNDARY)
    names, sentences = {model.parameters[p] for p, is_held in zip(box.positions, held) if is_held}, []
    free_symbols = {model.symbols[p] for p in box.positions}
    if names:
        tight = [c for c, margin in zip(region.conditions, region.margins(theta)) if margin < 10 * _ON_BOUNDARY]
        # A parameter is also pinned when another one's boundary leaves its range no width.
        names |= {str(s) for c in tight for s in c.value.symbols if c.value.symbols == {s} and s in free_symbols}
        tight = [c for c in tight if names.intersection(map(str, c.value.symbols))]
        edge = f"at the edge of {region.describe(tight)}" if tight else "unbounded"
        sentences.append(f"{', '.join(sorted(names))} is on the boundary ({edge})")
    for limited, words in at_limit_laws(model, theta):
        free = limited.intersection(model.parameters[p] for p in box.positions)
        names |= free
        sentences = [*sentences, f"{words}: {at_limit}"] if free else sentences
        held |= np.array([model.parameters[p] in free for p in box.positions]) & ~box.is_wide
    flags = {"boundary": "; ".join(sentences)} if sentences else {}
    if broken := region.violated(theta):  # a region without an interior has no box that fits it
        flags["inadmissible"] = (
            f"the estimate is outside the region and is shown raw: {region.describe(broken)} must hold"
        )
    return held, names, flags


def inverse_information(model: Model, information: Floats, directions: Floats) -> tuple[Floats, set[str], Flags]:
    """The inverse in the given directions; and the parameters that move where there is no information."""
    size = np.sqrt(np.maximum(np.diag(information), 1e-300))
    is_flat = np.diag(information) < max(_FLAT, 1e-9 * np.diag(information).max(initial=0.0) ** 0.5)
    scale = np.where(is_flat, 1.0, 1 / size)
    values, vectors = np.linalg.eigh(information * np.outer(scale * ~is_flat, scale * ~is_flat))
    vectors, is_null = vectors * scale[:, None], values < _SINGULAR
    inverse = (vectors[:, ~is_null] / values[~is_null]) @ vectors[:, ~is_null].T
    reach = np.abs(directions * scale).max(axis=1, initial=0.0)
    moves = np.abs(directions @ vectors[:, is_null]).max(axis=1, initial=0.0) > 1e-3 * np.maximum(reach, 1e-300)
    names = {name for name, does in zip(model.parameters, moves) if does}
    flags = {"unidentified": f"{', '.join(sorted(names))} cannot be identified from these data"} if names else {}
    return inverse, names, flags


def without(model: Model, covariance: Floats, names: set[str]) -> Floats:
    keep = np.array([np.nan if name in names else 1.0 for name in model.parameters])
    return covariance * np.outer(keep, keep)
