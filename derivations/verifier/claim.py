"""A claim as it was read: its comparison, notation, index ranges and assumptions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import sympy as sp

from derivations import limits
from derivations.engine.context import Context, Fixed
from derivations.engine.queries import QUERIES, introduce
from derivations.errors import LanguageError, LimitError
from derivations.language.arithmetic import expect_arguments
from derivations.language.definitions import argument_names
from derivations.language.parse import parse_statements
from derivations.language.syntax import Node, names_in, sum_indices
from derivations.model import Model, from_text

Texts = str | Iterable[str] | None
_MOST_NODES = 50_000
_OF_WHOLE_NUMBERS = ("factorial", "binomial", "kronecker", "indicator")


def statements(texts: Texts) -> list[Node]:
    return [node for text in ([texts] if isinstance(texts, str) else texts or []) for node in parse_statements(text)]


def substituted(node: Node, values: Mapping[str, Node]) -> Node:
    if node.kind == "name" and node.value in values:
        return values[node.value]
    limits.spend(300)
    children, given = (tuple(substituted(part, values) for part in parts) for parts in (node.children, node.given))
    return replace(node, children=children, given=given)


@dataclass
class Sequence:
    """Values at given indices, and perhaps a rule for all later ones."""

    values: dict[int, Node] = field(default_factory=dict)
    rule: tuple[str, Node] | None = None


def whole_value(node: Node) -> int | None:
    text = str(node)
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else None


class Definitions:
    """`m = E(X[t])` and `rho(h) = Corr(X[t], X[t-h])` abbreviate; `w[0] = 1; w[j] = a*w[j-1]` is a sequence."""

    def __init__(self, model: Model, texts: Texts) -> None:
        self.macros: dict[str, tuple[tuple[str, ...] | None, Node]] = {}
        self.sequences: dict[str, Sequence] = {}
        for text in [texts] if isinstance(texts, str) else texts or []:
            for name, own in self._read(model, text).items():
                # A rule with first values is a new sequence; either alone adds to the one that there is.
                known = Sequence() if own.rule and own.values else self.sequences.get(name, Sequence())
                self.sequences[name] = Sequence(known.values | own.values, own.rule or known.rule)

    def _read(self, model: Model, text: str) -> dict[str, Sequence]:
        """Keeps the abbreviations, and returns the sequences."""
        sequences: dict[str, Sequence] = {}
        for statement in statements(text):
            head, body = statement.children if statement.value == ("=",) else (statement, statement)
            if head is body or head.kind not in ("name", "call", "index"):
                raise LanguageError("expected a definition, such as rho(h) = Corr(X[t], X[t-h])", statement.place)
            taken = model.parameters if head.kind == "name" else model.processes if head.kind == "index" else QUERIES
            if head.value in (*taken, "t"):
                raise LanguageError(f"{head.value} already has a meaning; choose another name", head.place)
            if head.kind != "index":
                self.macros[head.value] = (argument_names(head.children) if head.kind == "call" else None, body)
            elif (position := whole_value(head.children[0])) is not None:
                sequences.setdefault(head.value, Sequence()).values[position] = body
            else:
                sequences.setdefault(head.value, Sequence()).rule = (argument_names(head.children)[0], body)
        return sequences

    def expand(self, node: Node, open_names: tuple[str, ...] = ()) -> Node:
        limits.spend(300)
        children, given = (tuple(self.expand(p, open_names) for p in parts) for parts in (node.children, node.given))
        names, body = self.macros.get(node.value, (None, None)) if node.kind in ("name", "call") else (None, None)
        if body is None or (node.kind == "call" and names is None) or (node.kind == "name" and names is not None):
            return replace(node, children=children, given=given)
        if node.value in open_names:
            raise LanguageError(
                f"{node.value} is defined in terms of itself; write a sequence as w[j] = ...", node.place
            )
        if names is not None:
            expect_arguments(node, len(names))
        # The body is expanded first, with its own arguments and indices renamed, so that nothing is captured.
        local = [*(names or ()), *sum_indices(body)]
        private = {name: Node("name", f"{name}_{len(open_names)}{node.value}", (), node.place) for name in local}
        inner = self.expand(substituted(body, private), (*open_names, node.value))
        result = substituted(inner, {private[name].value: child for name, child in zip(names or (), children)})
        if sum(1 for _ in result.walk()) > _MOST_NODES:
            raise LimitError("the definitions expand to too large a formula", node.place)
        return result


@dataclass(frozen=True)
class Claim:
    model: Model
    node: Node
    definitions: Definitions
    ranges: dict[str, tuple[int, int | None]]
    assumptions: tuple[Node, ...]
    start: tuple[Node, ...]
    echo_suffix: str
    reals: frozenset[sp.Symbol] = frozenset()  # names of the claim's own that run through an interval
    beside: tuple[Node, ...] = ()  # for a link of a chain, the chain's other sides, expanded

    def __str__(self) -> str:
        return f"{self.node}{self.echo_suffix}"

    @cached_property
    def expanded(self) -> Node:
        return self.definitions.expand(self.node)

    def context(self, fixed: Fixed) -> Context:
        """With the names that the queries bring in."""
        context, place = Context(self.model, fixed, is_claim=True), self.node.place
        begun = Node("call", "E", (), place, self.start)
        introduce(context, Node("row", None, (self.expanded, *self.beside, begun), place), self.definitions.sequences)
        context.arguments |= self.reals
        return context


def _range(node: Node, counts: set[str]) -> tuple[str, int, int | None] | None:
    names = [i for i, part in enumerate(node.children) if part.kind == "name"]
    if node.kind == "compare" and len(names) == 1:
        at, low, high = names[0], None, None
        for i, operator in enumerate(node.value):
            if i not in (at - 1, at) or (bound := whole_value(node.children[i + (i == at)])) is None:
                break
            operator = operator if i == at else operator.translate(str.maketrans("<>", "><"))
            low = low if "<" in operator else bound + (operator == ">")
            high = high if ">" in operator else bound - (operator == "<")
        else:
            low = int(node.children[at].value not in counts) if low is None else low
            if abs(low) <= limits.QUERY_LAG and (high is None or low <= high <= limits.QUERY_LAG):
                return node.children[at].value, low, high
    return None


def make_claim(model: Model, node: Node, define: Texts, where: Texts, assume: Texts, start: Texts) -> Claim:
    """An assumption `name = value` becomes part of the model."""
    if node.kind != "compare":
        raise LanguageError("a claim compares two sides with =, <, <=, > or >=", node.place)
    ranges, assumed, begins = statements(where), statements(assume), statements(start)
    equations = [n for n in assumed if n.value == ("=",) and str(n.children[0]) in model.parameters]
    if other := next((n for n in assumed if n.kind == "compare" and "=" in n.value and n not in equations), None):
        raise LanguageError("an assumed equality must have the form parameter = ..., such as s2 = mu", other.place)
    if equations:
        model = from_text("\n".join([model.text, *map(str, equations)]))
    words = (("for", ranges), ("if", assumed), ("from the start", begins))
    suffix = "".join(f"  {word} {', '.join(map(str, nodes))}" for word, nodes in words if nodes)
    inequalities = tuple(node for node in assumed if node not in equations)
    return _within(Claim(model, node, Definitions(model, define), {}, inequalities, tuple(begins), suffix), ranges)


def _within(claim: Claim, ranges: list[Node]) -> Claim:
    """A range of a pgf's argument or of a real value is an interval, not a list of whole numbers: an assumption."""
    context, assumptions = claim.context({}), list(claim.assumptions)
    real = {symbol.name for symbol in context.arguments | context.real_values}
    indices = {symbol.name for symbol in (*context.lowest, *(context.values - context.real_values))}
    loose, reals = _loose_names(claim) - indices - real, set[sp.Symbol]()
    counts = {symbol.name for symbol in context.values}
    limited: dict[str, tuple[int, int | None]] = {}
    for node in ranges:
        names = names_in(node)
        runs_freely = names & loose if node.value != ("=",) else set()
        reals |= set(map(sp.Symbol, runs_freely))
        if names & real or runs_freely or len(names) > 1:
            assumptions.append(node)
        elif clash := names & {*claim.model.parameters, "t"}:
            message = f"{min(clash)} is not an index; state what holds of a parameter as an assumption"
            raise LanguageError(message, node.place)
        elif (found := _range(node, counts)) is None:
            message = f"expected a range of whole numbers up to {limits.QUERY_LAG}, such as h >= 2 or 1 <= k <= 3"
            raise LanguageError(message, node.place)
        elif found[0] in limited:
            raise LanguageError(f"{found[0]} has two ranges; write one, as in 2 <= h <= 5", node.place)
        else:
            limited[found[0]] = found[1:]
    for link in (link for node in assumptions if node.kind == "compare" for link in links(node)):
        if (found := _range(link, counts)) and found[0] in indices and found[2] is None:  # as in 0 <= k <= h
            limited.setdefault(found[0], found[1:])
    # Any other assumption leaves a lag's least value as it is, which the echo must then show.
    assumed = names_in(*assumptions) & indices
    least = [f"{name} >= {limited.get(name, (int(name not in counts),))[0]}" for name in sorted(assumed)]
    suffix = claim.echo_suffix + f"  with {', '.join(least)}" * bool(least)
    return replace(claim, ranges=limited, assumptions=tuple(assumptions), reals=frozenset(reals), echo_suffix=suffix)


def links(chain: Node) -> list[Node]:
    """a = b <= c says a = b and b <= c."""
    pairs = zip(chain.value, pairwise(chain.children))
    return [replace(chain, value=(operator,), children=pair) for operator, pair in pairs]


def _loose_names(claim: Claim) -> set[str]:
    """Those that neither their letter nor their place in the claim marks as whole numbers."""
    sequences = claim.definitions.sequences.values()
    bodies = [body for own in sequences for body in (*own.values.values(), *(own.rule or ())[1:])]
    nodes = [part for root in (claim.expanded, *bodies) for part in root.walk()]
    places = [n.children[1:] for n in nodes if n.kind == "pow" or n.value in ("sum", "prod", "Cumulant")]
    places += [n.children for n in nodes if n.kind == "index" or n.value in _OF_WHOLE_NUMBERS]
    whole = names_in(*(part for parts in places for part in parts))
    taken = {*claim.model.parameters, *claim.model.lowered.abbreviations, "t"}
    return {n.value for n in nodes if n.kind == "name" and not re.fullmatch(r"[h-nNT]_?\d*", n.value)} - whole - taken
