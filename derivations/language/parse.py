"""Text to syntax trees. Nothing that a user writes is ever evaluated."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer_NonRecursive, UnexpectedCharacters, UnexpectedInput, v_args

from derivations import limits
from derivations.errors import LanguageError, LimitError, Place
from derivations.language.syntax import Node

_GRAMMAR = r"""
start: statement? (_END statement?)*
?statement: relation
    | sum ("," sum)* "~" sum                               -> draw
    | NAME NAME                                            -> keyword
    | NAME call COMPARE sum ("," relation)*                -> keyword
?relation: sum (COMPARE sum)*
?sum: product ((PLUS | MINUS) product)*
?product: signed ((TIMES | OVER) signed)*
?signed: power | (PLUS | MINUS) signed
?power: atom (_POWER signed)?
?atom: NUMBER                                              -> number
    | NAME                                                 -> name
    | NAME "[" sum "]"                                     -> index
    | call
    | "(" sum ")"                                          -> group
    | "[" sum ("," sum)* "]"                               -> row
call: NAME "(" (items ("|" items)?)? ")"
items: relation ("," relation)*

NAME: /[^\W\d]\w*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
COMPARE: /<=|>=|==|[<>=≤≥]/
PLUS: "+"
MINUS: /[-−–]/
TIMES: /\*(?!\*)|[·×⋅]/
OVER: "/"
_POWER: "^" | "**"
_END: /[;\n]/
%ignore /[^\S\n]+/
"""
_OPERATORS = {"==": "=", "≤": "<=", "≥": ">="}
_CLOSING = {"(": ")", "[": "]"}
_THINNING = re.compile(r"(?:\\?([\w.]+)|\)) *(?:∘|\\circ(?![A-Za-z])| o(?= +[\w(])) *(\w+\[[^]]*\])?")


@cache
def _parser() -> Lark:
    # The tables are kept beside the bytecode: Lark's default is a pickle in the shared temporary folder.
    tables = Path(__file__).with_name("__pycache__") / "grammar.lark"
    with suppress(OSError):  # in a read-only installation they are built on each run
        tables.parent.mkdir(exist_ok=True)
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True, cache=str(tables))


@v_args(meta=True)
class _Build(Transformer_NonRecursive[Token, Any]):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text

    def _call_userfunc(self, tree: Any, new_children: Any = None) -> Any:
        # Lark would wrap our own errors in one of its own.
        return getattr(self, tree.data)(tree.meta, new_children)

    def _node(self, meta: Any, kind: str, value: Any = None, children: Any = (), given: Any = ()) -> Node:
        return Node(kind, value, tuple(children), Place(self.text, meta.start_pos, meta.end_pos), tuple(given))

    def _chain(self, meta: Any, kind: str, parts: list[Any], inverse: str, token: str) -> Node:
        pairs = zip(parts[1::2], parts[2::2])
        rest = (Node(inverse, None, (part,), part.place) if sign.type == token else part for sign, part in pairs)
        return self._node(meta, kind, None, [parts[0], *rest])

    def start(self, _: Any, parts: list[Node]) -> list[Node]:
        return parts

    items = start

    def draw(self, meta: Any, parts: list[Node]) -> Node:
        return self._node(meta, "draw", None, parts)

    def keyword(self, meta: Any, parts: list[Any]) -> Node:
        if len(parts) == 2:
            name = Node("name", str(parts[1]), (), Place(self.text, parts[1].start_pos, parts[1].end_pos))
            return self._node(meta, "keyword", str(parts[0]), [name])
        return self._node(meta, "keyword", str(parts[0]), [self.relation(meta, parts[1:4]), *parts[4:]])

    def relation(self, meta: Any, parts: list[Any]) -> Node:
        return self._node(meta, "compare", tuple(_OPERATORS.get(op, str(op)) for op in parts[1::2]), parts[::2])

    def sum(self, meta: Any, parts: list[Any]) -> Node:
        return self._chain(meta, "add", parts, "neg", "MINUS")

    def product(self, meta: Any, parts: list[Any]) -> Node:
        return self._chain(meta, "mul", parts, "inv", "OVER")

    def signed(self, meta: Any, parts: list[Any]) -> Node:
        return parts[1] if parts[0].type == "PLUS" else self._node(meta, "neg", None, parts[1:])

    def power(self, meta: Any, parts: list[Node]) -> Node:
        return self._node(meta, "pow", None, parts)

    def number(self, meta: Any, parts: list[Token]) -> Node:
        return self._node(meta, "number", str(parts[0]))

    def name(self, meta: Any, parts: list[Token]) -> Node:
        return self._node(meta, "name", str(parts[0]))

    def index(self, meta: Any, parts: list[Any]) -> Node:
        return self._node(meta, "index", str(parts[0]), parts[1:])

    def call(self, meta: Any, parts: list[Any]) -> Node:
        return self._node(meta, "call", str(parts[0]), *parts[1:])

    def group(self, meta: Any, parts: list[Node]) -> Node:
        return replace(parts[0], place=Place(self.text, meta.start_pos, meta.end_pos))

    def row(self, meta: Any, parts: list[Node]) -> Node:
        return self._node(meta, "row", None, parts)


def check_length(text: str) -> None:
    if not isinstance(text, str):
        raise LanguageError(f"expected text, got {type(text).__name__}")
    if len(text) > limits.TEXT_LENGTH:
        raise LimitError(f"the text has {len(text):,} characters; the limit is {limits.TEXT_LENGTH:,}")


def _one_line_statements(text: str) -> str:
    """Blank the comments and the line breaks inside a statement, so that every position stays, and match brackets."""
    plain = re.sub("#[^\n]*|\ufeff", lambda found: " " * len(found[0]), text)
    plain = re.sub(r"(?<=[-+*/^=~,])\s+|\s+(?=[+*/=])", lambda found: " " * len(found[0]), plain)
    characters = list(plain)
    opened: list[int] = []
    for found in re.finditer(r"[][()\n]", plain):
        at, mark = found.start(), found[0]
        if mark in _CLOSING:
            opened.append(at)
            if len(opened) > limits.NESTING:
                raise LimitError(f"brackets are nested more than {limits.NESTING} deep", Place(text, at, at + 1))
        elif mark == "\n":
            characters[at] = " " if opened else mark
        elif not opened:
            raise LanguageError(f"unbalanced bracket: this '{mark}' closes nothing", Place(text, at, at + 1))
        elif _CLOSING[plain[start := opened.pop()]] != mark:
            message = f"unbalanced bracket: this '{plain[start]}' is closed by '{mark}'"
            raise LanguageError(message, Place(text, start, at + 1))
    if opened:
        at = opened[-1]
        raise LanguageError(f"unbalanced bracket: this '{plain[at]}' is never closed", Place(text, at, at + 1))
    return "".join(characters)


def _explain(error: UnexpectedInput, text: str, plain: str) -> LanguageError:
    at = error.pos_in_stream or 0
    for found in _THINNING.finditer(plain, max(0, at - 100), at + 100):
        if found.start() <= at < found.end():
            call = f"thin({found[1] or 'alpha'}, {found[2] or 'X[t-1]'})"
            return LanguageError(f"thinning is written as a call: {call}", Place(text, *found.span()))
    if isinstance(error, UnexpectedCharacters):
        hint = {"∘": "; write thin(alpha, X[t-1])", "{": "; write an index as X[t-1]", "!": "; write factorial(k)"}
        return LanguageError(f"unexpected character {text[at]!r}{hint.get(text[at], '')}", Place(text, at, at + 1))
    token = error.token  # type: ignore[attr-defined]
    if token.type == "$END":
        end = len(plain.rstrip())
        return LanguageError("the text ends in the middle of an expression", Place(text, max(0, end - 1), end))
    place = Place(text, token.start_pos, token.end_pos)
    before = re.search(r"[\w.]+$|[])]$", plain[max(0, token.start_pos - 100) : token.start_pos].rstrip())
    if before and token.type in ("NAME", "NUMBER", "LPAR"):
        return LanguageError(f"an operator is missing before '{token}': did you mean {before[0]}*{token}?", place)
    return LanguageError(f"unexpected {'end of statement' if token.type == '_END' else repr(str(token))}", place)


def parse_statements(text: str) -> list[Node]:
    check_length(text)
    plain = _one_line_statements(text)
    try:
        tree = _parser().parse(plain)
    except UnexpectedInput as error:
        raise _explain(error, text, plain) from None
    return _Build(text).transform(tree)


def parse_expression(text: str) -> Node:
    """One expression or comparison."""
    statements = parse_statements(text)
    if not statements:
        raise LanguageError("the text is empty; expected something like E(X[t]^2)")
    last = statements[-1]
    if len(statements) > 1 or last.kind in ("draw", "keyword"):
        raise LanguageError("expected one expression, such as E(X[t]^2); is an operator missing?", last.place)
    return last
