"""Deciding a claim: a proof for all lags, or else a certified counterexample."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, product

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import Ratio
from derivations.engine.context import Fixed
from derivations.errors import LanguageError, LimitError, NoClosedFormError, UnsupportedError
from derivations.verifier.claim import Claim, links
from derivations.verifier.proofs import Prover
from derivations.verifier.sides import context_for, evaluate_sides
from derivations.verifier.witnesses import Sampler, Witness

OUT_OF_REACH = (NoClosedFormError, LimitError, UnsupportedError)
_STEPS = (0, 1, 2, 3, 5, 8, 13, 21, 40, 100)  # beyond the least value of each lag


@dataclass
class Attempt:
    """Of a proof: how each case went. A case fixes some lags and leaves the others large."""

    how: str = ""
    cases: list[Fixed] = field(default_factory=list)
    unproved: list[Fixed] = field(default_factory=list)
    obstacle: str = ""
    difference: Ratio | None = None
    early: dict[sp.Symbol, int] = field(default_factory=dict)


@dataclass
class Decision:
    claim: Claim
    attempt: Attempt
    status: str
    witness: Witness | None = None
    reason: str = ""


def comparisons(claim: Claim) -> list[Claim]:
    sides = claim.expanded.children
    return [replace(claim, node=link, beside=sides[:i] + sides[i + 2 :]) for i, link in enumerate(links(claim.node))]


def _listed(claim: Claim) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """A finite range is gone through value by value."""
    finite = {sp.Symbol(name): range(low, high + 1) for name, (low, high) in claim.ranges.items() if high is not None}
    return (dict(zip(finite, map(sp.Integer, values))) for values in product(*finite.values()))


def attempt_proof(claim: Claim) -> Attempt:
    attempt, waiting = Attempt(), list(islice(_listed(claim), limits.QUERY_LAG + 2))
    seen: set[frozenset[tuple[sp.Symbol, sp.Expr]]] = set()
    with limits.allowance():
        while waiting:
            fixed = waiting.pop(0)
            try:
                if len(seen) + len(waiting) > limits.QUERY_LAG:
                    waiting.clear()
                    raise LimitError(f"the claim falls into more than {limits.QUERY_LAG:,} cases")
                prover = Prover(sides := evaluate_sides(claim, fixed))
                how = prover.prove()
            except (*OUT_OF_REACH, ZeroDivisionError) as error:
                attempt.obstacle = attempt.obstacle or getattr(error, "message", "it divides by a quantity that is 0")
                attempt.unproved.append(fixed)
                continue
            except LanguageError as error:
                if not seen:
                    raise
                attempt.obstacle = f"at {_named(fixed)}, {error.message}"
                attempt.unproved.append(fixed)
                continue
            if not seen:
                attempt.how, attempt.early = how or "", dict(sides.context.holds_from)
            seen.add(frozenset(fixed.items()))
            attempt.cases.append(fixed)
            if how is None:
                attempt.difference = attempt.difference if attempt.unproved else prover.difference
                attempt.unproved.append(fixed)
            for lag, first in sides.context.holds_from.items():
                cases = ({**fixed, lag: sp.Integer(k)} for k in range(sides.context.least[lag], first))
                waiting += [case for case in cases if frozenset(case.items()) not in seen and case not in waiting]
    return attempt


def _named(fixed: Fixed) -> str:
    return ", ".join(f"{lag} = {value}" for lag, value in fixed.items())


def _settings(claim: Claim, case: Fixed, early: dict[sp.Symbol, int]) -> list[Fixed]:
    """Numbers for the lags that a case leaves open, the smallest first."""
    lowest = context_for(claim, case).lowest
    options = [
        sorted({low + s for s in _STEPS} | {early.get(lag, low) + s for s in (0, 1)}) for lag, low in lowest.items()
    ]
    ordered = sorted(islice(product(*options), 2000), key=sum)
    return [
        {**case, **dict(zip(lowest, map(sp.Integer, values)))}
        for values in ordered[:8] + ordered[8:][:: 1 + len(ordered) // 16]
    ]


def _samples(claim: Claim, settings: list[Fixed], rounds: list[tuple[int, int]]) -> Iterator[Witness]:
    """Each setting is derived afresh with its lags as numbers, so a witness does not rest on the general formula."""
    samplers: dict[int, Sampler | None] = {}
    with limits.allowance():
        for wildness, count in rounds:
            for i, fixed in enumerate(settings):
                try:
                    if i not in samplers:
                        samplers[i] = None
                        samplers[i] = Sampler(evaluate_sides(claim, fixed))
                    if sampler := samplers[i]:
                        yield from sampler.witnesses(wildness, count, seed=i)
                except (*OUT_OF_REACH, LanguageError, ZeroDivisionError):
                    samplers[i] = None


def counterexample(claim: Claim, settings: list[Fixed]) -> Witness | None:
    """A certified one if there is any among the samples, else one that rests on a truncated series."""
    doubtful = None
    many = max(4, 240 // len(settings)) if claim.node.value != ("=",) else max(2, 24 // len(settings))
    for witness in _samples(claim, settings, [(0, 3), (0, many // 2), (1, many // 2), (2, many)]):
        if witness.fails(claim.node.value[0]):
            if witness.is_certified or doubtful:
                return witness
            doubtful = witness
    return doubtful


def decide(claim: Claim) -> Decision:
    """For one comparison."""
    attempt, operator = attempt_proof(claim), claim.node.value[0]
    if not attempt.unproved:
        # A proof stands only if the claim has an admissible point, and survives evaluation there.
        settings = _settings(claim, next(_listed(claim)), attempt.early)
        rounds = [(0, 2), (1, 2)]
        found = list(islice(_samples(claim, settings[1:2] or settings, rounds), 3))
        if not found:  # an assumption may rule out the first lags or values
            others = [fixed for case in attempt.cases[:20] for fixed in _settings(claim, case, attempt.early)]
            found = list(islice(_samples(claim, others[:40], rounds), 3))
        if failing := next((witness for witness in found if witness.fails(operator)), None):
            return Decision(
                claim, attempt, "undecided", failing, "the proof and an evaluation disagree; please report this"
            )
        if not found:
            return Decision(claim, attempt, "undecided", None, "no point was found at which all its quantities exist")
        return Decision(claim, attempt, "proved", found[0], attempt.how + _remarks(claim, attempt))
    settings = [fixed for case in attempt.unproved[:40] for fixed in _settings(claim, case, attempt.early)]
    witness = counterexample(claim, settings[:60])
    if witness is not None and witness.is_certified:
        return Decision(claim, attempt, "refuted", witness)
    if witness is not None:
        reason = "it looks false, but the values rest on a truncated infinite series, which certifies nothing"
        return Decision(claim, attempt, "undecided", witness, reason)
    return Decision(
        claim, attempt, "undecided", None, attempt.obstacle or "neither a proof nor a counterexample was found"
    )


def _remarks(claim: Claim, attempt: Attempt) -> str:
    early = (f"; {lag} below {first} one by one" for lag, first in sorted(attempt.early.items(), key=str))
    bases = sorted(map(str, context_for(claim, {}).bases))
    lags = {lag.name for lag in claim.context({}).least}
    whole = (name for name, (_, high) in claim.ranges.items() if high is not None or name not in lags)
    listed = [f"; for each whole {name} in its range" for name in whole]
    return "".join([*listed, *early]) + f"; for {', '.join(bases)} from 0 to 1" * bool(bases)
