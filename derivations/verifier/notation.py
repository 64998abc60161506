"""A paper's notation: patterns of LaTeX, and what they mean."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from derivations.errors import LanguageError, Place
from derivations.language.parse import check_length, parse_expression
from derivations.language.syntax import Node, names_in, sum_indices
from derivations.model import Model
from derivations.verifier.claim import substituted
from derivations.verifier.tokens import tokenize

# Conventions that differ from paper to paper, as entries of the notation.
_CONVENTIONS = {"E(x)^2": ("E(x^2)", "E(x)*E(x)"), r"\prod x_j y": ("y*prod(x)", "prod(x*y)")}


@lru_cache(maxsize=2000)
def _entry(pattern: str, meaning: str) -> tuple[tuple[str, ...], Node]:
    tokens = re.findall(r"#\0\d|[^\0]+", "\0".join(token.text for token in tokenize(pattern)))
    if not tokens or tokens[0].startswith("#") or tokens[-1].startswith("#"):
        raise LanguageError(f"the notation {pattern} must begin and end with a symbol or a bracket, not with #")
    return tuple(token.replace("\0", "") for token in tokens), parse_expression(re.sub(r"#(\d)", r"_hole\1", meaning))


class Notation:
    """Patterns of LaTeX, with #1, #2, … for what varies, and their meanings in the query language."""

    def __init__(self, model: Model, table: Mapping[str, str]) -> None:
        self.model, self.conventions = model, {key: value for key, value in table.items() if key in _CONVENTIONS}
        for key, meaning in table.items():
            check_length(key)
            check_length(meaning)
            if key in _CONVENTIONS and meaning not in _CONVENTIONS[key]:
                raise LanguageError(f"the notation {key} must mean {' or '.join(_CONVENTIONS[key])}")
        entries = [_entry(key, meaning) for key, meaning in table.items() if key not in _CONVENTIONS]
        # Of two spellings of one pattern, the later counts.
        self.entries = sorted(
            dict(entries).items(), key=lambda entry: -sum(not part.startswith("#") for part in entry[0])
        )


def filled_in(meaning: Node, values: Mapping[str, Node], place: Place) -> Node:
    """With the values in its holes. An index of its sums that the values hold too gets another name."""
    clashing = sum_indices(meaning) & names_in(*values.values())
    renamed = {name: Node("name", f"{name}_inner", (), place) for name in clashing}
    return substituted(substituted(_placed(meaning, place), renamed), values)


def _placed(node: Node, place: Place) -> Node:
    """With every part at the place of the symbol that it stands for."""
    children, given = (tuple(_placed(part, place) for part in parts) for parts in (node.children, node.given))
    return Node(node.kind, node.value, children, place, given)
