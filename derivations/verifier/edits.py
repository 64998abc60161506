"""Single changes to a formula: a sign, a factor, an exponent or an index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from derivations.engine.queries import QUERIES
from derivations.language.syntax import Node


@dataclass(frozen=True)
class Edit:
    kind: str  # "sign", "factor", "exponent" or "index"
    before: Node
    after: Node
    result: Node

    def __str__(self) -> str:
        place = self.before.place
        line, column = place.text.count("\n", 0, place.start) + 1, place.start - place.text.rfind("\n", 0, place.start)
        where = f"line {line}, " * (line > 1) + f"column {column}"
        printed = " ".join(place.excerpt.split())
        return f"change the {self.kind} of {printed} at {where}, to read {self.after}"


def _number(value: int, like: Node) -> Node:
    return Node("number", str(value), (), like.place)


def _negated(node: Node) -> Node:
    return node.children[0] if node.kind == "neg" else Node("neg", None, (node,), node.place)


def _with(node: Node, position: int, *new: Node) -> Node:
    children = (*node.children[:position], *new, *node.children[position + 1 :])
    is_alone = len(children) == 1 and node.kind in ("add", "mul")
    return children[0] if is_alone else replace(node, children=children)


def _local(node: Node, parent: str, names: Sequence[str]) -> Iterator[tuple[str, Node]]:
    place = node.place
    if parent in ("add", "compare"):
        yield "sign", _negated(node)
    if parent in ("add", "compare", "neg") and node.kind not in ("neg", "number"):
        extra = [_number(2, node), *(Node("name", name, (), place) for name in names)]
        factors = node.children if node.kind == "mul" else (node,)
        yield from (("factor", Node("mul", None, (factor, *factors), place)) for factor in extra)
        yield "factor", Node("mul", None, (*factors, Node("inv", None, (_number(2, node),), place)), place)
    if node.kind == "mul":
        for i, factor in enumerate(node.children):
            yield "factor", _with(node, i)
            if factor.kind == "name":
                others = (replace(factor, value=name) for name in names if name != factor.value)
                yield from (("factor", _with(node, i, other)) for other in others)
    if node.kind == "number" and node.value.isdecimal() and len(node.value) < 4 and parent != "pow":
        yield from (("factor", _number(k, node)) for k in range(1, max(int(node.value) + 3, 7)) if k != int(node.value))
    if node.kind == "pow":
        base, exponent = node.children
        if exponent.kind == "number" and exponent.value.isdecimal() and len(exponent.value) < 4:
            powers = (int(exponent.value) + step for step in (1, -1, 2))
            yield from (("exponent", base if k == 1 else _with(node, 1, _number(k, node))) for k in powers if k > 0)
        else:
            doubled = Node("mul", None, (_number(2, node), exponent), place)
            yield from (("exponent", _with(node, 1, new)) for new in (*_stepped(exponent), doubled))
    elif parent not in ("pow", "compare", "neg") and node.kind in ("name", "add", "call", "index"):
        yield "exponent", Node("pow", None, (node, _number(2, node)), place)
    if node.kind == "index":
        yield from (("index", _with(node, 0, new)) for new in _stepped(node.children[0]))
    if node.kind == "call" and node.value in ("sum", "prod") and len(node.children) == 4:
        yield from (("index", _with(node, i, new)) for i in (2, 3) for new in _stepped(node.children[i]))


def _stepped(node: Node) -> Iterator[Node]:
    terms = node.children if node.kind == "add" else (node,)
    for step in (_number(1, node), _negated(_number(1, node))):
        if node.kind == "add" and terms[-1] == _negated(step):
            yield _with(node, len(terms) - 1)
        elif node.value != "oo":
            yield Node("add", None, (*terms, step), node.place)


def edits(node: Node, names: Sequence[str], in_queries: bool, parent: str = "") -> Iterator[Edit]:
    """`names` are those that may come in as a factor."""
    if parent:
        yield from (Edit(kind, node, new, new) for kind, new in _local(node, parent, names))
    if node.kind == "index" or (node.kind == "call" and node.value in QUERIES and not in_queries):
        return
    is_indexed = node.kind == "call" and node.value in ("sum", "prod")
    for position, child in enumerate(node.children[:1] if is_indexed else node.children):
        for edit in edits(child, names, in_queries, node.kind):
            yield replace(edit, result=_with(node, position, edit.result))
