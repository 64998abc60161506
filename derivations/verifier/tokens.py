"""LaTeX as tokens, without what only affects how it looks."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from derivations import limits
from derivations.errors import LanguageError, LimitError, Place


class Token(NamedTuple):
    text: str
    start: int
    end: int


_PIECES = re.compile(
    r"""(?P<skip>%[^\n]*|(?<==)\{\}|\{\}(?=\s*[-+=&])
        |(?<=\\\\)\[\s*-?[\d.]+\s*(?:pt|mm|cm|em|ex)\s*\]
        |[\s$&~]+|\\[,;:!> \n]|\\[\[\]()]|\\(?:left|right)\s*\.|\\(?:label|tag)\{[^{}]*\}
        |\\(?:left|right|middle|[bB]igg?[lrm]?|q?quad|nonumber|notag|(?:no)?limits|(?:display|text)style|mathop)(?![A-Za-z])
        |\\(?:begin|end)\{(?:aligned|align\*?|equation\*?|eqnarray\*?|split|gather\*?|multline\*?)\}|\\$)
    |(?P<column>\\begin\{array\}\{(?:@\{\})?[clr](?:@\{\})?\})|(?P<array>\\begin\{array\}\{(?:[^{}]|\{\})*\})|(?P<end>\\end\{array\})
    |\\(?:text|mathrm|operatorname|textrm|mathit|mathsf)\s*\{\s*(?P<word>[A-Za-z]+)\s*\}
    |\\(?:varvec|boldsymbol|bm|mathbf)\s*\{\s*(?P<bold>[A-Za-z]|\\[A-Za-z]+)\s*\}
    |\\(?:varvec|boldsymbol|bm|mathbf)(?![A-Za-z])\s*(?P<bare>[A-Za-z]|\\[A-Za-z]+)
    |\\mathbb\s*\{\s*(?P<double>[EPV1])\s*\}
    |(?P<plain>\\(?:mathbf|boldsymbol|bm|mathrm)(?![A-Za-z]))
    |(?P<other>\\[A-Za-z]+|\\.|:=|Corr|Cov|Var|.)""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {
    **dict.fromkeys((r"\le", r"\leq", r"\leqslant", "≤"), "<="),
    **dict.fromkeys((r"\ge", r"\geq", r"\geqslant", "≥"), ">="),
    **dict.fromkeys((r"\vert", r"\lvert", r"\rvert", r"\mid"), "|"),
    **dict.fromkeys((r"\cdot", r"\times", r"\ast", "·", "×"), "*"),
    **dict.fromkeys((r"\dots", r"\cdots", r"\vdots"), r"\ldots"),
    **dict.fromkeys((r"\dfrac", r"\tfrac"), r"\frac"),
    ":=": "=",
    "−": "-",
    r"\lt": "<",
    r"\gt": ">",
    r"\Pr": "P",
    r"\dbinom": r"\binom",
    r"\tbinom": r"\binom",
}
CLOSING = {"(": ")", "[": "]", "{": "}", r"\{": r"\}"}
RELATIONS = ("=", "<=", ">=", "<", ">")
_JOINS = ("+", "-", "*", "/", *RELATIONS)
_LINE_BREAK = re.compile(r"\\\\|\\\]|\$")
_SPACE = re.compile(r"\\[; ]|~")
_WIDE_SPACE = re.compile(r"\\q?quad|&|(?:(?:\\[; ]|~)\s*){2}")
_EQUATION_NUMBER = re.compile(r"\((?:[A-Z]\.?)?[\d.]+[a-z]?\)")
_TAKES = {"_": 1, "^": 1, r"\frac": 2, r"\binom": 2, r"\sqrt": 1}


def _is_binomial(text: str, opening: re.Match[str], bracket: str) -> bool:
    """An array within brackets is that, or else a long line."""
    rows = re.split(r"\\\\", text[opening.end() :].split(r"\end{array}")[0])
    pieces = [[p[0] for p in _PIECES.finditer(f"\\\\{row}") if p.lastgroup != "skip"][1:] for row in rows]
    pieces = [[_SYNONYMS.get(piece, piece) for piece in row] for row in pieces if row]
    if all(above[-1] in _JOINS or below[0] in _JOINS for above, below in pairwise(pieces)):
        return False
    is_plain = "c" in opening[0].removeprefix(r"\begin{array}") or not re.search(r"[\\(^]", "".join(rows))
    if bracket != "(" or opening.lastgroup != "column" or len(rows) != 2 or not is_plain:
        message = r"ambiguous: this array may be a binomial coefficient or a long line; use \binom, or no array"
        raise LanguageError(message, Place(text, *opening.span()))
    return True


def _without_equation_numbers(tokens: list[Token], text: str) -> list[Token]:
    """Such as (3) or (A.2), set off at the end of a line."""
    for i in reversed(range(1, len(tokens))):
        space = text[tokens[i - 1].end : tokens[i].start]
        if (
            tokens[i].text == "("
            and tokens[i - 1].text not in _JOINS
            and (_WIDE_SPACE.search(space) or _LINE_BREAK.search(space) or r"\end" in space)
        ):
            number = _EQUATION_NUMBER.match("".join(token.text for token in tokens[i : i + 12]))
            stop = i + len(number[0]) if number else 0
            if stop == len(tokens) or (stop and _LINE_BREAK.search(text, tokens[stop - 1].end, tokens[stop].start)):
                tokens = tokens[:i] + tokens[stop:]
    return tokens


def _unpunctuated(tokens: list[Token]) -> list[Token]:
    while tokens and tokens[-1].text in ".,;":
        tokens.pop()
    return tokens


def _raw(text: str) -> list[Token]:
    tokens: list[Token] = []
    columns: list[bool] = []  # for each open array, whether it is one column, as in a binomial coefficient
    for found in _PIECES.finditer(text):
        kind, piece = found.lastgroup, found[found.lastgroup or 0]
        new = [_SYNONYMS.get(piece, piece)]
        if kind in ("column", "array"):
            before = next((token.text for token in reversed(tokens) if token.text != "{"), "")
            columns.append(before in CLOSING and _is_binomial(text, found, before))
            new = [r"\binom", "{"] * columns[-1]
        elif kind == "end" or piece == "\\\\":
            is_column = bool(columns) and (columns.pop() if kind == "end" else columns[-1])
            new = (["}"] if kind == "end" else ["}", "{"]) * is_column
        elif kind in ("skip", "plain"):
            new = []
        elif kind in ("bold", "bare") or (kind == "double" and piece == "1"):
            new = [f"bold {piece}"]
        tokens += [Token(part, *found.span()) for part in new]
    return _unpunctuated(_without_equation_numbers(_unpunctuated(tokens), text))


def partners(tokens: list[Token], text: str) -> dict[int, int]:
    """Where each opening bracket is closed."""
    found: dict[int, int] = {}
    opened: list[int] = []
    for i, token in enumerate(tokens):
        place = Place(text, token.start, token.end)
        if token.text in CLOSING:
            opened.append(i)
            if len(opened) > limits.NESTING // 2:
                raise LimitError(f"brackets are nested more than {limits.NESTING // 2} deep", place)
        elif token.text in CLOSING.values():
            if not opened:
                raise LanguageError(f"unbalanced bracket: this '{token.text}' closes nothing", place)
            if CLOSING[tokens[opened[-1]].text] != token.text:
                raise LanguageError(
                    f"unbalanced bracket: this '{token.text}' closes a '{tokens[opened[-1]].text}'", place
                )
            found[opened.pop()] = i
    if opened:
        token = tokens[opened[-1]]
        raise LanguageError(
            f"unbalanced bracket: this '{token.text}' is never closed", Place(text, token.start, token.end)
        )
    return found


def _check_one_claim(tokens: list[Token], ends: dict[int, int], text: str) -> None:
    """Two formulas with only a line break or a wide space between them must not be read as a product."""
    i, has_relation, gap, spaced = 0, False, None, None
    while i < len(tokens):
        before, token = tokens[max(i - 1, 0)], tokens[i]
        space, may_begin = text[before.end : token.start], has_relation and before.text not in _JOINS
        is_wide, is_start = _WIDE_SPACE.search(space), token.text not in _JOINS
        if _LINE_BREAK.search(space):  # a line that goes on with a minus is indented
            gap, spaced = token if may_begin and (is_start or (token.text == "-" and not is_wide)) else None, None
        elif may_begin and is_wide and (is_start or (token.text == "-" and "&" not in space)):
            gap = token
        elif may_begin and is_start and _SPACE.search(space):
            spaced = token
        if token.text in RELATIONS:
            gap, spaced = gap or (spaced if token.text != "=" else None), None  # as in \; h >= 1
            if gap is not None:
                message = "ambiguous: a second formula seems to begin here; give each as a claim of its own"
                raise LanguageError(message, Place(text, gap.start, gap.end))
            has_relation = True
        i = ends.get(i, i) + 1


def tokenize(text: str) -> list[Token]:
    """Every script and argument is in braces, a subscript comes before its superscript, and {x} is x."""
    raw = _raw(text)
    ends = partners(raw, text)
    _check_one_claim(raw, ends, text)

    def argument(i: int, stop: int, owner: Token) -> tuple[list[Token], int]:
        if owner.text == r"\sqrt" and i < stop and raw[i].text == "[":
            raise LanguageError("write this root as a power", Place(text, owner.start, owner.end))
        if i >= stop or raw[i].text in (*_TAKES, *CLOSING.values(), "(", "[", r"\{"):
            raise LanguageError(
                f"{owner.text} lacks its argument; put it in braces", Place(text, owner.start, owner.end)
            )
        last = ends[i] if raw[i].text == "{" else i + (raw[i].text == "#" and i + 1 < stop)
        inside = tidy(i + 1, last) if raw[i].text == "{" else raw[i : last + 1]
        if (
            raw[i].text.isdigit()
            and _TAKES[owner.text] == 1
            and i + 1 < stop
            and raw[i + 1].start == raw[i].end
            and raw[i + 1].text.isdigit()
        ):
            raise LanguageError(
                "ambiguous: TeX takes only the first digit here; use braces",
                Place(text, raw[i].start, raw[i + 1].end),
            )
        return [Token("{", raw[i].start, raw[i].start), *inside, Token("}", raw[last].end, raw[last].end)], last + 1

    def tidy(i: int, stop: int) -> list[Token]:
        result: list[Token] = []
        raised = None  # where the superscript just written begins
        while i < stop:
            token, piece, i = raw[i], [raw[i]], i + 1
            if token.text == "{":
                inside, closing, i = tidy(i, ends[i - 1]), raw[ends[i - 1]], ends[i - 1] + 1
                piece = inside if len(inside) < 2 else [token, *inside, closing]
            for _ in range(_TAKES.get(token.text, 0)):
                group, i = argument(i, stop, token)
                piece += group
            at = raised if token.text == "_" and raised is not None else len(result)
            raised = len(result) if token.text == "^" else None
            result[at:at] = piece
        return result

    return tidy(0, len(raw))
