"""A paper's LaTeX, read by the paper's own notation. Letters side by side are a product; nothing is guessed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from derivations import limits
from derivations.errors import LanguageError, LimitError, Place
from derivations.language.syntax import Node
from derivations.model import Model
from derivations.printing import GREEK
from derivations.verifier.claim import whole_value
from derivations.verifier.notation import Notation, filled_in
from derivations.verifier.tokens import CLOSING, RELATIONS, Token, partners, tokenize

_QUERIES = {"E": "E", "P": "P", "V": "Var", "Var": "Var", "Cov": "Cov", "Corr": "Corr"}
_FUNCTIONS = {
    r"\exp": "exp",
    r"\log": "log",
    r"\ln": "log",
    r"\min": "min",
    r"\max": "max",
    "bold 1": "indicator",
}
_EXPECTATIONS = ("E", "bold E")
_STOPS = ("+", "-", ",", ";", "", *RELATIONS, *CLOSING.values())
_NEAR_MATCH = 8  # tokens


def read_latex(text: str, notation: Notation) -> Node:
    tokens = tokenize(text)
    if not tokens:
        raise LanguageError("the claim is empty")
    reader = _Reader(text, tokens, notation)
    try:
        return _plain_times(reader.between(0, len(tokens), reader.relation))
    except LanguageError as error:
        # What fails inside a long, nearly matched pattern is most likely a misprint where the match ends.
        _, first, last, expected = max(reader.near_misses, default=(0, 0, 0, ""))
        if last and error.place and tokens[first].start <= error.place.start <= tokens[last].start:
            message = f"this nearly matches a symbol of the notation, which has '{expected}' for '{tokens[last].text}'"
            raise LanguageError(message, Place(text, tokens[last].start, tokens[last].end)) from None
        raise


class _Reader:
    def __init__(self, text: str, tokens: list[Token], notation: Notation) -> None:
        self.text, self.tokens, self.notation, self.model = text, tokens, notation, notation.model
        self.ends = partners(tokens, text)
        self.at, self.stop, self.in_bars, self.depth = 0, len(tokens), False, 0
        self.near_misses: list[tuple[int, int, int, str]] = []  # tokens matched, first, last, and what was expected

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.at + ahead].text if self.at + ahead < self.stop else ""

    def take(self, *options: str) -> str:
        found = self.peek() if self.peek() in options else ""
        self.at += bool(found)
        return found

    def place(self, first: int) -> Place:
        span = self.tokens[min(first, len(self.tokens) - 1) : max(self.at, first + 1)]
        return Place(self.text, min(token.start for token in span), max(token.end for token in span))

    def node(self, first: int, kind: str, value: object = None, *children: Node, given: tuple[Node, ...] = ()) -> Node:
        return Node(kind, value, children, self.place(first), given)

    def between(self, first: int, stop: int, read: Callable[[], Node]) -> Node:
        outer = self.stop, self.in_bars
        self.at, self.stop, self.in_bars = first, stop, False
        result = read()
        if self.at < stop:
            raise LanguageError(f"unexpected '{self.peek()}'", self.place(self.at))
        self.stop, self.in_bars = outer
        return result

    def bracketed(self, read: Callable[[], Node]) -> Node:
        if self.peek() not in CLOSING:
            raise LanguageError("expected a bracket here", self.place(self.at))
        end = self.ends[self.at]
        is_wrapper = self.peek() == "{" and self.ends.get(self.at + 1) == end - 1 and read == self.arguments
        result = self.between(self.at + 1, end, (lambda: self.bracketed(read)) if is_wrapper else read)
        self.at = end + 1
        return result

    def relation(self) -> Node:
        first, parts, operators = self.at, [self.sum()], []
        while operator := self.take(*RELATIONS):
            operators.append(operator)
            parts.append(self.sum())
        return self.node(first, "compare", tuple(operators), *parts) if operators else parts[0]

    def arguments(self) -> Node:
        first, lists = self.at, [[self.relation()]]
        while mark := self.take(",", *"|" * (len(lists) == 1)):
            lists += [[]] * (mark == "|")
            item = self.relation()
            lists[-1] += item.children if item.kind == "row" else [item]
        return self.node(first, "call", None, *lists[0], given=tuple(lists[1]) if len(lists) > 1 else ())

    def sum(self) -> Node:
        first, terms = self.at, list[Node]()
        while (sign := self.take("+", "-")) or not terms:
            start, term = self.at, self.product()
            terms.append(self.node(start, "neg", None, term) if sign == "-" else term)
        return terms[0] if len(terms) == 1 else self.node(first, "add", None, *terms)

    def _starts_factor(self) -> bool:
        if self.peek() != "|":
            return self.peek() not in _STOPS
        i, bars = self.at, 0
        while i < self.stop:  # a bar opens an absolute value only if the bars from here on pair up
            bars, i = bars + (self.tokens[i].text == "|"), self.ends.get(i, i) + 1
        return not self.in_bars and bars >= 2

    def factors(self) -> list[Node]:
        previous, found = self.peek(), [self.power()]
        while self._starts_factor():
            mark = self.take("*", "/")
            if not mark and found[-1].kind == "inv":
                raise LanguageError(
                    r"ambiguous: a/bc may be a/(bc) or (a/b)c; use \frac or brackets", self.place(self.at)
                )
            start, factor = self.at, self.power()
            if _is_random(factor, self.model):
                self._check_random_factor(start, previous in _EXPECTATIONS and found[-1].value == "E" and not mark)
            previous = self.tokens[start].text
            found.append(self.node(start, "inv", None, factor) if mark == "/" else factor)
        return found

    def _check_random_factor(self, start: int, follows_expectation: bool) -> None:
        if follows_expectation:
            message = r"ambiguous: this factor may be inside the expectation or outside; add brackets, or \cdot"
            raise LanguageError(message, self.place(start))
        if self.text[self.tokens[start - 1].start : self.tokens[start - 1].end] in ("*", r"\ast"):
            message = r"ambiguous: a star may be a thinning; name that draw in the model, or write \cdot"
            raise LanguageError(message, self.place(start - 1))

    def _joined(self, first: int, factors: list[Node]) -> Node:
        return factors[0] if len(factors) == 1 else self.node(first, "mul", None, *factors)

    def product(self) -> Node:
        return self._joined(self.at, self.factors())

    def power(self) -> Node:
        first, self.depth = self.at, self.depth + 1
        limits.spend(2000)
        if self.depth > limits.NESTING // 2:
            raise LimitError(f"the formula is nested more than {limits.NESTING // 2} deep", self.place(first))
        base = self.atom()
        if self.take("!"):
            base = self.node(first, "call", "factorial", base)
        if self.take("^"):
            is_index = (self.peek(1), self.peek(3), self.peek(4)) == ("(", ")", "}")
            if is_index or self.tokens[first].text in (r"\log", r"\ln"):
                self.at = self.ends[self.at] + 1
                doubt = "a power or an index; add it to the notation" if is_index else "inside the logarithm or outside"
                raise LanguageError(f"ambiguous: this superscript may be {doubt}", self.place(first))
            base = self.node(first, "pow", None, base, self.bracketed(self.sum))
        if self.peek() in ("_", "^", "!"):
            self.at = self.ends.get(self.at + 1, self.at) + 1
            raise LanguageError(
                f"{self.place(first).excerpt} has no meaning; add it to the notation", self.place(first)
            )
        self.depth -= 1
        return base

    def _spelling(self, start: int, stop: int) -> list[str]:
        return [token.text for token in self.tokens[start:stop]]

    def _by_notation(self) -> Node | None:
        first, misses = self.at, []
        for pattern, meaning in self.notation.entries:
            i, holes = first, dict[str, tuple[int, int]]()
            for position, part in enumerate(pattern):
                start = i
                while (
                    part.startswith("#")
                    and i < self.stop
                    and self.tokens[i].text not in (pattern[position + 1], *CLOSING.values())
                ):
                    i = self.ends.get(i, i) + 1
                if part.startswith("#") and i > start:
                    if self._spelling(*holes.setdefault(f"_hole{part[1:]}", (start, i))) != self._spelling(start, i):
                        break
                elif i < self.stop and self.tokens[i].text == part:
                    i += 1
                else:
                    misses += [(position, first, i, part)] * (position >= _NEAR_MATCH and i < self.stop)
                    break
            else:
                values = {name: self.between(start, stop, self.sum) for name, (start, stop) in holes.items()}
                self.at = i
                meant = filled_in(meaning, values, self.place(first))
                return self._under_power(first, meant) if pattern[0] in _EXPECTATIONS else meant
        self.near_misses = [miss for miss in self.near_misses if miss[2] >= first] + misses
        return None

    def atom(self) -> Node:
        if (meant := self._by_notation()) is not None:
            return meant
        first, text = self.at, self.peek()
        if text in CLOSING:
            return self._unseen_group() if text == "{" else self.bracketed(self.sum)
        if text.isdecimal() and text.isascii():
            while self.peek().isdecimal() or (self.peek() == "." and self.peek(1).isdecimal()):
                self.at += 1
            digits = "".join(token.text for token in self.tokens[first : self.at])
            written = re.sub(r"(?<=\d)\\,(?=\d{3})", "", self.place(first).excerpt)  # 10\,000
            if digits.count(".") > 1 or "\\" in written or not digits.isascii():
                raise LanguageError("this is not a number", self.place(first))
            return self.node(first, "number", digits)
        self.at += 1
        if text == "|":
            return self._absolute(first)
        if text in (r"\frac", r"\binom"):
            above, below = self.bracketed(self.sum), self.bracketed(self.sum)
            if text == r"\binom":
                return self.node(first, "call", "binomial", above, below)
            return self.node(first, "mul", None, above, self.node(first, "inv", None, below))
        if text in (r"\sum", r"\prod"):
            return self._indexed(first, text[1:])
        if text == r"\sqrt":
            return self.node(first, "call", "sqrt", self.bracketed(self.sum))
        if text in _FUNCTIONS:
            inside = self.bracketed(self.arguments)
            return self.node(first, "call", _FUNCTIONS[text], *inside.children, given=inside.given)
        query = _QUERIES.get(text.removeprefix("bold "))
        if query and text not in self.model.parameters and self.peek() in (*CLOSING, "|"):
            return self._query(first, query)
        return self._name(first, text)

    def _unseen_group(self) -> Node:
        """Braces are not printed, so they may group only what is grouped without them."""
        first, end = self.at, self.ends[self.at]
        before = self.tokens[first - 1].text if first else ""
        inside = self.bracketed(self.sum)
        i, marks = first + 1, set()
        while i < end:
            marks.add(self.tokens[i].text)
            i = self.ends.get(i, i) + 1
        is_alone = before in ("", "+", ",", *RELATIONS, *CLOSING) and self.peek() in _STOPS
        is_fraction = self.tokens[first + 1].text == r"\frac" and self.ends[self.ends[first + 2] + 1] == end - 1
        is_product = inside.kind == "mul" and self.ends.get(first + 1) != end - 1 and not is_fraction
        if (marks & {"+", "-"} and not is_alone) or (is_product and (before == "/" or self.peek() in ("^", "!"))):
            raise LanguageError("ambiguous: these braces are not printed; use round brackets", self.place(first))
        return inside

    def _absolute(self, first: int) -> Node:
        outer, self.in_bars = self.in_bars, True
        inside = self.sum()
        self.in_bars = outer
        if not self.take("|"):
            raise LanguageError("unbalanced bracket: this '|' is never closed", self.place(first))
        return self.node(first, "call", "abs", inside)

    def _query(self, first: int, name: str) -> Node:
        if self.peek() == "|":
            return self.node(first, "call", name, self.power())
        inside = self.bracketed(self.arguments)
        return self._under_power(first, self.node(first, "call", name, *inside.children, given=inside.given))

    def _under_power(self, first: int, query: Node) -> Node:
        if (query.kind, query.value, len(query.children), self.peek()) != ("call", "E", 1, "^"):
            return query
        if (convention := self.notation.conventions.get("E(x)^2")) is None:
            message = "ambiguous: the power may be inside the expectation or outside; add brackets, or to the "
            raise LanguageError(message + "notation 'E(x)^2' = 'E(x^2)' or 'E(x)*E(x)'", self.place(first))
        if convention != "E(x^2)" or not self.take("^"):
            return query
        raised = self.node(first, "pow", None, query.children[0], self.bracketed(self.sum))
        return self.node(first, "call", "E", raised, given=query.given)

    def _indexed(self, first: int, name: str) -> Node:
        lower = self.bracketed(self.relation) if self.take("_") else None
        if lower is None or lower.value != ("=",) or lower.children[0].kind != "name" or not self.take("^"):
            raise LanguageError(rf"expected limits, as in \{name}_{{i=0}}^{{n}}", self.place(first))
        (index, low), high, start = lower.children, self.bracketed(self.sum), self.at
        factors = self.factors()
        inside = len(factors)
        while name == "prod" and inside > 1 and not _is_free(index, factors[inside - 1]):
            inside -= 1
        if inside < len(factors) and (convention := self.notation.conventions.get(r"\prod x_j y")) != "y*prod(x)":
            if convention is None:
                message = "ambiguous: this factor may be inside the product or after it; add brackets, or to the "
                raise LanguageError(
                    message + r"notation '\prod x_j y' = 'y*prod(x)' or 'prod(x*y)'", factors[inside].place
                )
            inside = len(factors)
        whole = self.node(first, "call", name, self._joined(start, factors[:inside]), index, low, high)
        return self._joined(first, [whole, *factors[inside:]])

    def _name(self, first: int, text: str) -> Node:
        name, model = text.removeprefix("\\"), self.model
        if name == "infty":
            return self.node(first, "name", "oo")
        if name == "ldots":
            raise LanguageError(r"dots leave terms to be guessed; write them out, or use \sum", self.place(first))
        if not name.isalpha() or (text.startswith("\\") and name.removeprefix("var") not in GREEK):
            what = f"unexpected '{text}'" if text else "the formula ends in the middle of an expression"
            raise LanguageError(what + "; add it to the notation" * name[:1].isalpha(), self.place(first))
        name = "lam" if name == "lambda" and "lam" in model.parameters else name
        if self.peek() == "_" and name in model.processes:
            self.at += 1
            time = self.bracketed(self.sum)
            if self.peek() == "^" and self.peek(2) == "(":
                self.at = self.ends[self.at + 1] + 1
                raise LanguageError(
                    "ambiguous: a superscript in round brackets may be a power or an index; add it to the notation",
                    self.place(first),
                )
            return self.node(first, "index", name, time)
        if self.peek() == "_":
            script = "".join(token.text.lstrip("\\") for token in self.tokens[self.at + 2 : self.ends[self.at + 1]])
            if meant := sorted({name + script, f"{name}_{script}"} & {*model.parameters, *model.lowered.abbreviations}):
                self.at = self.ends[self.at + 1] + 1
                if len(meant) > 1:
                    message = f"ambiguous: this may be {' or '.join(meant)}; add it to the notation"
                    raise LanguageError(message, self.place(first))
                return self.node(first, "name", meant[0])
        if name == "e" and name not in model.parameters and self.take("^"):
            exponent = self.bracketed(self.sum)
            if name in model.processes and exponent.kind == "number":
                message = r"ambiguous: e may be the process or Euler's number; write e_t or \exp"
                raise LanguageError(message, self.place(first))
            return self.node(first, "call", "exp", exponent)
        if self.peek() == "(" and self.peek(2) == ")" and self.peek(1).lstrip("\\") not in model.parameters:
            self.at += 3
            message = "ambiguous: this may be a function or a product; add it to the notation, or write \\cdot"
            raise LanguageError(message, self.place(first))
        return self.node(first, "name", name)


def _is_random(node: Node, model: Model) -> bool:
    """Whether a process stands in it outside any query."""
    if node.kind == "call" and node.value in _QUERIES.values():
        return False
    is_process = node.kind == "index" and node.value in model.processes
    return is_process or any(_is_random(child, model) for child in node.children)


def _is_free(index: Node, node: Node) -> bool:
    is_bound = node.kind == "call" and node.value in ("sum", "prod") and node.children[1:2] == (index,)
    parts = node.children[2:] if is_bound else (*node.children, *node.given)
    return node == index or any(_is_free(index, part) for part in parts)


def _plain_times(node: Node) -> Node:
    """X[t] for the X[(t-1)+1] that a notation leaves."""
    children, given = (tuple(map(_plain_times, parts)) for parts in (node.children, node.given))
    if node.kind == "index":
        counts: Counter[Node] = Counter()
        waiting, constant = [(children[0], 1)], 0
        while waiting:
            part, sign = waiting.pop()
            if part.kind in ("add", "neg"):
                waiting += [(child, -sign if part.kind == "neg" else sign) for child in reversed(part.children)]
            elif (number := whole_value(part)) is not None:
                constant += sign * number
            else:
                counts[part] += sign
        if constant or not any(counts.values()):
            counts[Node("number", str(abs(constant)), (), node.place)] = -1 if constant < 0 else 1
        terms = [x if k > 0 else Node("neg", None, (x,), x.place) for x, k in counts.items() for _ in range(abs(k))]
        children = (terms[0] if len(terms) == 1 else Node("add", None, tuple(terms), children[0].place),)
    return Node(node.kind, node.value, children, node.place, given)
