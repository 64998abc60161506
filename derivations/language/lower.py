"""Statements to an ordered list of draws, with what each demands of its arguments."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import count

import sympy as sp

from derivations import limits
from derivations.algebra.ratio import Ratio
from derivations.errors import LanguageError, LimitError, Place
from derivations.language import definitions, laws
from derivations.language.arithmetic import FUNCTIONS, Arithmetic, expect_arguments, suggestion
from derivations.language.compound import sum_of_copies
from derivations.language.definitions import STANDARD, Recipe
from derivations.language.draws import Draw
from derivations.language.laws import Demand, Law
from derivations.language.order import ordered
from derivations.language.syntax import Node
from derivations.language.variables import T, variable, variables_in

_SPECIAL = ("compound", "Multinomial", "Categorical", "Markov", "select", "IID")
CALLS = (*STANDARD, *laws.PRIMITIVE, *_SPECIAL, *FUNCTIONS)


@dataclass(frozen=True)
class Lowered:
    draws: list[Draw]
    summands: list[Draw]  # drawn only inside a compound; the demands speak of them too
    demands: list[tuple[Demand, Place]]
    parameters: list[sp.Symbol]
    processes: list[str]
    abbreviations: dict[str, sp.Expr]
    observed: str
    defined_laws: list[tuple[Law, Place]]


def lower(statements: list[Node]) -> Lowered:
    return _Lowering(statements).run()


class _Lowering(Arithmetic):
    def __init__(self, statements: list[Node]) -> None:
        self.statements = statements
        self.definitions: dict[str, Node] = {}  # by process
        self.short_forms: dict[str, Node] = {}
        self.operators: dict[str, Recipe | Law] = {}
        self.conditions: list[Node] = []
        self.observed: Node | None = None
        self.defined_laws: list[tuple[Law, Place]] = []
        self.parameters: dict[str, sp.Symbol] = {}
        self.abbreviations: dict[str, sp.Expr] = {}
        self.demands: list[tuple[Demand, Place]] = []
        self.fresh = count(1)
        self.made: list[Draw] = []  # by the statement in hand
        self.summands: list[Draw] = []
        self.targets: tuple[str, ...] = ()
        self.root: Node | None = None
        self.scope: dict[str, sp.Expr] = {}
        self.expanding: list[str] = []  # abbreviations and recipes
        self.call_place: Place | None = None  # the user's call, while a standard recipe is expanded
        self.unspecified: set[str] = set()

    def run(self) -> Lowered:
        for statement in self.statements:
            self._declare(statement)
        observed = self._observed()
        blocks = [self._statement(node) for node in {id(node): node for node in self.definitions.values()}.values()]
        for name, node in self.short_forms.items():
            self._abbreviation(name, node.place)
        self.made = []
        for condition in self.conditions:
            for demand in definitions.demands_of(condition, self):
                if variables_in(demand.value):
                    raise LanguageError("an inequality narrows parameters, not processes", condition.place)
                self.demands.append((demand, condition.place))
        draws = ordered(blocks)
        used = set().union(*(a.free_symbols for d in draws for a in d.arguments))
        for demand, place in self.demands:
            if stray := [s for s in demand.value.free_symbols - used if s.name in self.parameters]:
                hint = suggestion(stray[0].name, (s.name for s in used))
                raise LanguageError(f"{stray[0]} has no effect on any process{hint}", place)
        parameters = [symbol for symbol in self.parameters.values() if symbol in used]
        names = list(self.definitions)
        return Lowered(
            draws, self.summands, self.demands, parameters, names, self.abbreviations, observed, self.defined_laws
        )

    def _declare(self, statement: Node) -> None:
        left = statement.children[0] if statement.children else statement
        is_equation = statement.kind == "compare" and statement.value == ("=",)
        if statement.kind == "keyword" and statement.value == "observe" and left.kind == "name":
            if self.observed:
                raise LanguageError("a model observes one process", statement.place)
            self.observed = left
        elif statement.kind == "keyword" and statement.value in ("pgf", "pmf"):
            law = definitions.defined_law(statement)
            self._claim(law.name, statement.place)
            self.operators[law.name] = law
            self.defined_laws.append((law, statement.place))
        elif statement.kind == "draw" or (is_equation and left.kind == "index"):
            for target in statement.children[:-1]:
                if target.kind != "index" or str(target.children[0]) != "t":
                    raise LanguageError("a process is defined at time t, as in X[t] = ... or e[t] ~ ...", target.place)
                self._claim(target.value, target.place)
                self.definitions[target.value] = statement
        elif is_equation and left.kind == "name":
            self._claim(left.value, left.place)
            self.short_forms[left.value] = statement.children[1]
        elif is_equation and left.kind == "call" and [str(child) for child in left.children] != ["t"]:
            self._claim(left.value, left.place)
            self.operators[left.value] = definitions.recipe(statement)
        elif statement.kind == "compare" and "=" not in statement.value:
            self.conditions.append(statement)
        else:
            raise LanguageError(
                "expected a statement: X[t] = ..., e[t] ~ Law(...), name = ..., an inequality, or observe Y",
                statement.place,
            )

    def _claim(self, name: str, place: Place) -> None:
        if name == "t" or name in CALLS:
            raise LanguageError(f"{name} is reserved; choose another name", place)
        if name in self.definitions or name in self.short_forms or name in self.operators:
            raise LanguageError(f"{name} is defined twice", place)

    def _observed(self) -> str:
        name = self.observed.value if self.observed else "X"
        if name in self.definitions:
            return name
        if self.observed:
            raise LanguageError(f"the observed process {name} is not defined", self.observed.place)
        if not self.definitions:
            raise LanguageError("the model defines no process; write, say, X[t] = thin(alpha, X[t-1]) + Poisson(lam)")
        first = next(iter(self.definitions))
        message = f"the model defines no process X; say which one is observed, as in: observe {first}"
        raise LanguageError(message, self.definitions[first].place)

    def _statement(self, statement: Node) -> list[Draw]:
        self.targets = tuple(target.value for target in statement.children[:-1])
        self.made, self.root = [], statement.children[-1]
        if statement.kind == "draw" and (self.root.kind != "call" or self.root.value in FUNCTIONS):
            raise LanguageError("expected a law after ~, such as Poisson(mu); use = for a formula", self.root.place)
        if len(self.targets) > 1 and self.root.value != "Multinomial":
            raise LanguageError("only Multinomial draws several processes at once", self.root.place)
        value = self.value(self.root)
        if self.made and value == variable(self.made[-1].targets[0]):
            return [*self.made[:-1], replace(self.made[-1], targets=self.targets)]
        return [*self.made, Draw(self.targets, None, (value,), self.root.place)]

    def name(self, node: Node) -> sp.Expr:
        name = node.value
        if name in self.scope:
            return self.scope[name]
        if name in self.short_forms:
            return self._abbreviation(name, node.place)
        if name == "t":
            raise LanguageError("t stands only in an index: a stationary model cannot depend on it", node.place)
        if name in self.definitions:
            raise LanguageError(f"{name} is a process and needs a time, as in {name}[t] or {name}[t-1]", node.place)
        if name in CALLS or name in self.operators:
            raise LanguageError(f"{name} is the name of a call and needs its arguments", node.place)
        return self.parameters.setdefault(name, sp.Symbol(name))

    def _abbreviation(self, name: str, place: Place) -> sp.Expr:
        if name not in self.abbreviations:
            before = len(self.made)
            self.abbreviations[name] = self._expand(name, self.short_forms[name], {}, place)
            if len(self.made) > before:
                message = f"{name} holds a random draw, so it must be a process: write {name}[t] = ..."
                raise LanguageError(message, self.short_forms[name].place)
        return self.abbreviations[name]

    def _expand(self, name: str, body: Node, scope: dict[str, sp.Expr], place: Place) -> sp.Expr:
        if name in self.expanding:
            raise LanguageError(f"{name} is defined in terms of itself", place)
        if len(self.expanding) >= limits.NESTING // 4:
            raise LimitError(f"definitions are nested more than {limits.NESTING // 4} deep", place)
        limits.spend(20_000)
        outer, self.scope = self.scope, scope
        self.expanding.append(name)
        value = self.value(body)
        self.expanding.pop()
        self.scope = outer
        return value

    def index(self, node: Node) -> sp.Expr:
        if node.value not in self.definitions:
            hint = suggestion(node.value, self.definitions) or f"; add {node.value}[t] ~ ... or {node.value}[t] = ..."
            raise LanguageError(f"undefined process {node.value}{hint}", node.place)
        outer, self.scope = self.scope, {**self.scope, "t": T}
        offset = self.value(node.children[0]) - T
        self.scope = outer
        if not offset.is_Integer:
            raise LanguageError(f"an index is t minus a whole number, as in {node.value}[t-1]", node.place)
        if offset > 0:
            raise LanguageError("future index: a process may depend only on time t and before", node.place)
        if -offset > limits.MODEL_LAG:
            raise LimitError(f"a model's lags go up to {limits.MODEL_LAG}", node.place)
        return variable(node.value, offset)

    def call(self, node: Node) -> sp.Expr:
        name = node.value
        if node.given:
            raise LanguageError("a bar belongs in a query; here, pass the condition as an argument", node.place)
        if name in _SPECIAL:
            return getattr(self, f"_{name.lower()}")(node)
        found = self.operators.get(name) or laws.PRIMITIVE.get(name)
        found = definitions.standard(name) if name in STANDARD else found
        if found is None:
            raise LanguageError(self._unknown_call(node), node.place)
        names = found.arguments if isinstance(found, Recipe) else [p.name for p in found.parameters]
        expect_arguments(node, len(names), usage=f"{name}({', '.join(names)})")
        arguments = [self.value(child) for child in node.children]
        if isinstance(found, Law):
            return self._draw(found, arguments, node)
        outer = self.call_place, self.scope, self.expanding
        if name in STANDARD:
            self.call_place, self.expanding = self.call_place or node.place, []
        self.scope = dict(zip(names, arguments))
        for condition in found.conditions:
            for demand in definitions.demands_of(condition, self):
                self._demand(replace(demand, wording=f"the parameter of {name} must be > 0"), node)
        value = self._expand(name, found.body, self.scope, node.place)
        self.call_place, self.scope, self.expanding = outer
        return value

    def _unknown_call(self, node: Node) -> str:
        name, inside = node.value, ", ".join(child.place.excerpt for child in node.children)
        if name in self.definitions:
            return f"an index takes square brackets: did you mean {name}[{inside}]?"
        message = f"{name} is not a law, an operator or a function"
        hint = suggestion(name, (*CALLS, *self.operators))
        if len(node.children) == 1 and (not hint or name in ("beta", "gamma", "theta")):
            return f"{message}: did you mean {name}*({inside})?"
        return message + hint

    def _demand(self, demand: Demand, node: Node) -> None:
        self.demands.append((demand, self.call_place or node.place))

    def _draw(self, law: Law, arguments: list[sp.Expr], node: Node, cells: int = 1) -> sp.Expr:
        for demand in law.demands:
            self._demand(replace(demand, value=law.bind(demand.value, arguments)), node)
        targets = tuple(f"#{next(self.fresh)}" for _ in range(cells))
        if int(targets[-1][1:]) > limits.DRAWS:
            raise LimitError(f"a model may hold up to {limits.DRAWS} draws", self.call_place or node.place)
        self.made.append(Draw(targets, law, tuple(arguments), self.call_place or node.place))
        return variable(targets[0])

    def _multinomial(self, node: Node) -> sp.Expr:
        if node is not self.root or len(node.children) != len(self.targets) + 1:
            raise LanguageError(
                "write U[t], V[t] ~ Multinomial(N, p1, p2), with one probability for each process; "
                "the last cell, with the remaining probability, is implied",
                node.place,
            )
        cells = len(self.targets)
        return self._draw(laws.multinomial(cells), [self.value(child) for child in node.children], node, cells)

    def _categorical(self, node: Node) -> sp.Expr:
        return self._one_of(self._chances(node), node)

    def _chances(self, row: Node) -> list[sp.Expr]:
        chances = [self.value(child) for child in row.children]
        if not 2 <= len(chances) <= limits.FINITE_VALUES or Ratio.of(sum(chances)) != 1:
            message = f"give 2 to {limits.FINITE_VALUES} probabilities that add up to 1, as in 1 - p - q, p, q"
            raise LanguageError(message, row.place)
        return chances

    def _one_of(self, chances: list[sp.Expr], node: Node) -> sp.Expr:
        cells = len(chances) - 1
        self._draw(laws.multinomial(cells), [sp.S.One, *chances[1:]], node, cells)
        return sp.Add(*(state * variable(cell) for state, cell in enumerate(self.made[-1].targets, 1)))

    def _markov(self, node: Node) -> sp.Expr:
        rows = node.children
        if (
            node is not self.root
            or not rows
            or any(row.kind != "row" or len(row.children) != len(rows) for row in rows)
        ):
            message = "write S[t] ~ Markov([1 - p, p], [q, 1 - q]), with one row of probabilities for each state"
            raise LanguageError(message, node.place)
        previous = variable(self.targets[0], -1)
        return self._one_of([_chosen(previous, column) for column in zip(*map(self._chances, rows))], node)

    def _select(self, node: Node) -> sp.Expr:
        if not 2 < len(node.children) <= limits.FINITE_VALUES + 1:
            message = f"select takes a state and 2 to {limits.FINITE_VALUES} choices, as in select(S[t], if_0, if_1)"
            raise LanguageError(message, node.place)
        state, *choices = (self.value(child) for child in node.children)
        for value in (state, len(choices) - 1 - state):
            self._demand(Demand("count", value, f"the state must be one of 0, ..., {len(choices) - 1}"), node)
        return _chosen(state, choices)

    def _iid(self, node: Node) -> sp.Expr:
        expect_arguments(node, 2, usage="IID(mean, variance)")
        arguments = [self.value(child) for child in node.children]
        if variables_in(*arguments):
            raise LanguageError("the mean and variance of IID cannot depend on a process", node.place)
        spare = (name for k in count(1) if (name := f"e{k}" if k > 1 else "e") not in self.definitions)
        label = self.targets[0] if node is self.root else next(n for n in spare if n not in self.unspecified)
        self.unspecified.add(label)
        return self._draw(laws.unspecified(label), arguments, node)

    def _compound(self, node: Node) -> sp.Expr:
        expect_arguments(node, 2, usage="compound(N, Poisson(a))")
        number = self.value(node.children[0])
        self._demand(Demand("count", number, "the number of summands must be a count"), node)
        outer, self.made = self.made, []
        summand = self.value(node.children[1])
        inner, self.made = self.made, outer
        own = {variable(target) for draw in inner for target in draw.targets}
        if not inner or not own >= set(variables_in(summand)):
            message = "the second argument of compound must be a law written in place, such as Poisson(a)"
            raise LanguageError(message, self.call_place or node.place)
        self._demand(Demand("count", summand, "a summand must be a count"), node)
        self.summands += inner
        return self._draw(*sum_of_copies(number, summand, inner, node.place), node)


def _chosen(state: sp.Expr, choices: tuple[sp.Expr, ...] | list[sp.Expr]) -> sp.Expr:
    """The polynomial that is choices[j] where the state is j."""
    states = range(len(choices))
    return sp.Add(*(choices[j] * math.prod((state - i) / sp.Integer(j - i) for i in states if i != j) for j in states))
