"""The syntax tree shared by models, queries and claims, and how it is written back as text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from derivations import limits
from derivations.errors import LimitError, Place


@dataclass(frozen=True)
class Node:
    """One piece of syntax.

    | kind | value | children |
    | --- | --- | --- |
    | number, name | its text | |
    | index | the process | the time |
    | call | the name | the arguments; those after a bar are in `given` |
    | add, mul, row | | the operands |
    | neg, inv | | what is subtracted or divided by |
    | pow | | base and exponent |
    | compare | the operators | the operands |
    | draw | | the targets, then the law |
    | keyword | the word | what follows it |
    """

    kind: str
    value: Any
    children: tuple[Node, ...]
    place: Place = field(compare=False)
    given: tuple[Node, ...] = ()
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        depth = 1 + max((child.depth for child in (*self.children, *self.given)), default=0)
        if depth > limits.NESTING:
            raise LimitError(f"the expression is nested more than {limits.NESTING} deep; name its parts", self.place)
        object.__setattr__(self, "depth", depth)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in (*self.children, *self.given):
            yield from child.walk()

    def __str__(self) -> str:
        return _write(self, 0)


def names_in(*nodes: Node) -> set[str]:
    return {part.value for node in nodes for part in node.walk() if part.kind == "name"}


def sum_indices(node: Node) -> set[str]:
    """The names that its sums and products run over."""
    return {part.children[1].value for part in node.walk() if part.value in ("sum", "prod") and len(part.children) > 1}


_BINDING = {"compare": 0, "add": 1, "neg": 1, "mul": 2, "inv": 2, "pow": 3}


def _write(node: Node, binding: int, tight: bool = False) -> str:
    """`tight` leaves out the spaces, as inside an index."""
    parts, gap, own = node.children, "" if tight else " ", _BINDING.get(node.kind, 4)

    def write(child: Node, binding: int = 0) -> str:
        return _write(child, binding, tight)

    match node.kind:
        case "index":
            text = f"{node.value}[{_write(parts[0], 0, tight=True)}]"
        case "call":
            given = f" | {', '.join(map(write, node.given))}" if node.given else ""
            text = f"{node.value}({', '.join(map(write, parts))}{given})"
        case "row":
            text = f"[{', '.join(map(write, parts))}]"
        case "add":
            signed = [("-", part.children[0]) if part.kind == "neg" else ("+", part) for part in parts[1:]]
            first = write(parts[0], 2 if parts[0].kind == "add" else 1)
            text = first + "".join(f"{gap}{sign}{gap}{write(part, 2)}" for sign, part in signed)
        case "mul":
            signed = [("/", part.children[0]) if part.kind == "inv" else ("*", part) for part in parts[1:]]
            own = 1 if parts[0].kind == "neg" else 2  # -2*x binds as -(2*x) does
            text = write(parts[0], own) + "".join(sign + write(part, 3) for sign, part in signed)
        case "neg":
            text = f"-{write(parts[0], 2)}"
        case "inv":
            text = f"1/{write(parts[0], 3)}"
        case "pow":
            text = f"{write(parts[0], 4)}^{_write(parts[1], 4, tight=True)}"
        case "compare":
            text = write(parts[0]) + "".join(f" {op} {write(part)}" for op, part in zip(node.value, parts[1:]))
        case _:
            text = str(node.value)
    return f"({text})" if own < binding else text
