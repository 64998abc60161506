"""What a query means: its syntax tree, evaluated to an expression in a model's steps."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Mapping

import sympy as sp
from sympy.utilities.iterables import multiset_partitions

from derivations import limits
from derivations.algebra.functions import Product, Total
from derivations.engine import distributions
from derivations.engine.asymptotics import asymptotic_bias, asymptotic_covariance
from derivations.engine.context import Context, OrderError
from derivations.errors import LanguageError, LimitError, NoClosedFormError
from derivations.language.arithmetic import FUNCTIONS, Arithmetic, expect_arguments, suggestion
from derivations.language.laws import free_moment
from derivations.language.lower import CALLS
from derivations.language.syntax import Node, names_in
from derivations.language.variables import T, is_variable, offset_of, process_of, variable, variables_in
from derivations.model import Model

_CONDITIONAL = ("E", "Var", "Cov", "Corr", "Cumulant", "P")  # the queries that may have a bar
QUERIES = (*_CONDITIONAL, "AVar", "ACov", "ABias")
_HELPERS = ("mean", "sum", "prod", "indicator")
_MOST_CUMULANT = 8
_PEELED = 3  # terms at each end of a sum that may be taken one by one


def introduce(context: Context, node: Node, sequences: Collection[str] = ()) -> None:
    """Find the names that the queries in `node` bring in: lags, values and the arguments of pgfs."""
    model = context.model
    bound = {n.children[1].value for n in node.walk() if n.value in ("sum", "prod") and len(n.children) == 4}
    taken = {"t", "oo", *model.parameters, *model.processes, *model.lowered.abbreviations, *bound}

    def new_names(part: Node) -> set[sp.Symbol]:
        return set(map(sp.Symbol, names_in(part) - taken))

    def has_process(part: Node) -> bool:
        return any(n.kind == "index" and n.value in model.processes for n in part.walk())

    for part in node.walk():
        if part.kind == "index" and part.value in (*model.processes, *sequences):
            context.lowest |= dict.fromkeys(new_names(part.children[0]) - context.lowest.keys(), 1)
        for time in (item for item in part.given if not has_process(item)):
            context.lowest |= dict.fromkeys(new_names(time) - context.lowest.keys(), 1)
    for query in (n for n in node.walk() if n.kind == "call" and n.value in QUERIES):
        for event in (n for n in (*query.children, *query.given) if n.kind == "compare" and has_process(n)):
            context.values |= new_names(event) - context.lowest.keys()
            if not all(model.support.is_count(n.value) for n in event.walk() if n.kind == "index" and has_process(n)):
                context.real_values |= new_names(event) - context.lowest.keys()
        for power in query.walk():
            if (power.kind == "pow" or power.value == "exp") and power.children and has_process(power.children[-1]):
                context.arguments |= new_names(power) - context.lowest.keys() - context.values
                if power.kind == "pow":
                    context.bases |= new_names(power.children[0]) & context.arguments


class Evaluator(Arithmetic):
    functions = FUNCTIONS | {
        "abs": (1, sp.Abs),
        "min": (2, sp.Min),
        "max": (2, sp.Max),
        "kronecker": (2, sp.KroneckerDelta),
    }

    def __init__(self, context: Context, start: tuple[Node, ...] = ()) -> None:
        """With a `start`, such as X[t-n] = 0, every query is conditional on it."""
        self.context, self.model, self.start = context, context.model, start
        self.scope: dict[str, sp.Expr] = {}
        self.means: dict[sp.Symbol, sp.Expr] | None = None

    def name(self, node: Node) -> sp.Expr:
        name, context = node.value, self.context
        symbol = sp.Symbol(name)
        if name in self.scope:
            return self.scope[name]
        known = {*self.model.symbols, *context.lowest, *context.values, *context.arguments}
        if symbol in known or symbol in context.fixed:
            return context.fixed.get(symbol, symbol)
        if name in self.model.lowered.abbreviations:
            return self.model.lowered.abbreviations[name]
        if name in self.model.processes:
            raise LanguageError(f"{name} is a process and needs a time, as in {name}[t]", node.place)
        if name == "t":
            raise LanguageError("t stands only in an index or after a bar", node.place)
        hint = suggestion(name, map(str, known)) or f"; the parameters are {', '.join(self.model.parameters)}"
        raise LanguageError(f"unknown name {name}{hint}", node.place)

    def _time(self, node: Node) -> sp.Expr:
        outer, self.scope = self.scope, {**self.scope, "t": T}
        offset = sp.expand(self.value(node) - T)
        self.scope = outer
        indices = {*self.context.lowest, *(index for index, _, _ in self.context.ranges)}
        if clash := offset.free_symbols.intersection(self.model.symbols):
            raise LanguageError(f"{min(clash, key=str)} is a parameter of the model, so it cannot be a lag", node.place)
        if not all(c.is_Integer and (s == 1 or s in indices) for s, c in offset.as_coefficients_dict().items()):
            raise LanguageError("a time is t plus or minus whole numbers and lags, as in t-1 or t+h", node.place)
        if abs(offset.as_coeff_Add()[0]) > limits.QUERY_LAG:
            message = f"fixed lags go up to {limits.QUERY_LAG:,}; use a symbolic lag and give it a value"
            raise LimitError(message, node.place)
        return offset

    def index(self, node: Node) -> sp.Expr:
        if node.value in self.model.processes:
            return variable(node.value, self._time(node.children[0]))
        if node.value in QUERIES:
            raise LanguageError(f"a query takes round brackets: {node.value}(...)", node.place)
        hint = suggestion(node.value, self.model.processes) or f"; the model has {', '.join(self.model.processes)}"
        raise LanguageError(f"undefined process {node.value}{hint}", node.place)

    def call(self, node: Node) -> sp.Expr:
        name = node.value
        if name in QUERIES or name in _HELPERS:
            if node.given and name not in _CONDITIONAL:
                raise LanguageError(f"{name} takes no condition", node.place)
            return getattr(self, f"_{name.lower()}")(node)
        if name in CALLS:
            raise LanguageError(
                f"a query cannot draw; name this draw in the model, as in Y[t] = {name}(...)", node.place
            )
        hint = suggestion(name, (*QUERIES, *_HELPERS, *self.functions))
        if name in self.model.parameters or name in self.model.lowered.abbreviations:
            hint = f": did you mean {name}*({', '.join(child.place.excerpt for child in node.children)})?"
        raise LanguageError(f"{name} is not a query or a function{hint}", node.place)

    def _condition(self, node: Node) -> tuple[sp.Expr | None, dict[sp.Symbol, sp.Expr]]:
        """What follows the bar: a time, or variables with their values."""
        if len(node.given) == 1 and not any(n.kind == "index" for n in node.given[0].walk()):
            time = self._time(node.given[0])
            for symbol in self._event(self.start):  # the past then holds the start
                self.context.require(time - offset_of(symbol))
            return time, {}
        return None, self._event((*node.given, *self.start), allow_bare=True)

    def _event(self, items: tuple[Node, ...], allow_bare: bool = False) -> dict[sp.Symbol, sp.Expr]:
        """Variables and their values; a bare variable, as in E(X[t] | X[t-1]), is its own value."""
        event: dict[sp.Symbol, sp.Expr] = {}
        for item in items:
            written = item.children if item.value == ("=",) else (item, item) if allow_bare else ()
            sides = [self.value(side) for side in written]
            if len(sides) == 2 and not is_variable(sides[0]):
                sides.reverse()
            if len(sides) != 2 or not is_variable(sides[0]) or (item.kind == "compare" and variables_in(sides[1])):
                raise LanguageError("expected a process and its value, as in X[t-1] = j", item.place)
            if event.setdefault(*sides) != sides[1]:
                raise NoClosedFormError(f"{sides[0]} is given two values", item.place)
            if sides[1].is_Number and abs(sides[1]) > limits.COUNT:
                raise LimitError(f"counts go up to {limits.COUNT:,}", item.place)
            is_counted = item.kind == "compare" and self.model.support.is_count(process_of(sides[0]))
            if is_counted and not sides[1].is_Rational and not self.context.is_whole(sides[1]):
                raise LanguageError(f"{sides[0]} is a whole number, and {sides[1]} need not be one", item.place)
        return event

    def _expect(self, expr: sp.Expr, node: Node) -> sp.Expr:
        _check_order(expr, node)
        time, given = self._condition(node)

        def compute(context: Context) -> sp.Expr:
            if time is not None:
                return distributions.mean_given_past(context, expr, time)
            return distributions.mean_given(context, expr, given) if given else distributions.mean(context, expr)

        try:
            if distributions.has_powers(expr):  # where a pgf converges may depend on the conditions met so far
                return compute(self.context)
            return self.context.remembered((expr, time, *given.items()), compute)
        except (NoClosedFormError, LimitError) as error:
            error.place = error.place or node.place
            raise

    def _e(self, node: Node) -> sp.Expr:
        expect_arguments(node, 1, usage="E(X[t]^2)")
        return self._expect(self.value(node.children[0]), node)

    def _joint_cumulant(self, parts: list[sp.Expr], node: Node) -> sp.Expr:
        _check_order(sp.Mul(*parts), node)
        means: dict[sp.Expr, sp.Expr] = {}
        terms = []
        for partition in multiset_partitions(len(parts)):
            products = [sp.Mul(*(parts[i] for i in block)) for block in partition]
            means.update((product, self._expect(product, node)) for product in products if product not in means)
            weight = (-1) ** (len(products) - 1) * math.factorial(len(products) - 1)
            terms.append(sp.Mul(weight, *(means[product] for product in products)))
        self.context.law = None
        return sp.Add(*terms)

    def _var(self, node: Node) -> sp.Expr:
        expect_arguments(node, 1, usage="Var(X[t])")
        return self._joint_cumulant([self.value(node.children[0])] * 2, node)

    def _cov(self, node: Node) -> sp.Expr:
        expect_arguments(node, 2, usage="Cov(X[t], X[t-1])")
        return self._joint_cumulant([self.value(child) for child in node.children], node)

    def _corr(self, node: Node) -> sp.Expr:
        expect_arguments(node, 2, usage="Corr(X[t], X[t-1])")
        first, second = (self._joint_cumulant([self.value(child)] * 2, node) for child in node.children)
        return self._cov(node) / (first if first == second else sp.sqrt(first * second))

    def _cumulant(self, node: Node) -> sp.Expr:
        parts = [self.value(child) for child in node.children]
        if len(parts) == 2 and parts[1].is_Integer and parts[1] > 0:
            _check_order(parts[0] ** min(parts[1], limits.MOMENT_ORDER + 1), node)
            moments = [self._expect(parts[0] ** k, node) for k in range(parts[1] + 1)]
            cumulants: list[sp.Expr] = []
            for n in range(1, len(moments)):
                lower = (math.comb(n - 1, k) * cumulant * moments[n - 1 - k] for k, cumulant in enumerate(cumulants))
                value = moments[n] - sp.Add(*lower)
                cumulants.append(value if n < 3 or variables_in(value) else self.context.moments.steps.define(value))
            return cumulants[-1]
        if not 0 < len(parts) <= _MOST_CUMULANT or (len(parts) == 2 and not variables_in(parts[1])):
            message = f"write Cumulant(X[t], order), or up to {_MOST_CUMULANT} arguments for a joint cumulant"
            raise LanguageError(message, node.place)
        return self._joint_cumulant(parts, node)

    def _p(self, node: Node) -> sp.Expr:
        time, given = self._condition(node)
        if not node.children:
            raise LanguageError("expected an event, as in P(X[t] = i)", node.place)
        for position, item in enumerate(node.children):
            if item.kind == "compare" and len(item.value) == 1 and item.value != ("=",):
                return self._cumulative(node, position)
            if item.kind == "compare" and len(item.value) == 2 and set(item.value) <= {"<", "<="}:
                low, subject, high = item.children
                first = self._bound(low, item.value[0] == "<=", item) + int(item.value[0] == "<")
                last = self._bound(high, item.value[1] == "<", item) - int(item.value[1] == "<")
                return self._between(node, position, subject, first, last)
        return distributions.probability(self.context, self._event(node.children), given, time)

    def _cumulative(self, node: Node, position: int) -> sp.Expr:
        """P(X <= k) is a sum of point probabilities, and the other inequalities follow from it."""
        item = node.children[position]
        (operator,), (subject, bound) = item.value, item.children
        if subject.kind != "index":
            subject, bound, operator = bound, subject, operator.translate(str.maketrans("<>", "><"))
        is_below = operator in ("<", ">=")
        below = self._between(node, position, subject, sp.S.Zero, self._bound(bound, is_below, item) - int(is_below))
        if "<" in operator:
            return below
        others = node.children[:position] + node.children[position + 1 :]
        rest = self._p(Node("call", "P", others, node.place, node.given)) if others else 1
        self.context.law = None
        return rest - below

    def _bound(self, node: Node, rounds_up: bool, event: Node) -> sp.Expr:
        limit = self.value(node)
        limit = (sp.ceiling if rounds_up else sp.floor)(limit) if limit.is_Number else limit
        if variables_in(limit) or not self.context.is_count(limit + 1):
            raise LanguageError("expected a bound that is a count, as in P(X[t] <= k)", event.place)
        return limit

    def _between(self, node: Node, position: int, subject: Node, first: sp.Expr, last: sp.Expr) -> sp.Expr:
        """The probability with the event at `position` replaced by first <= subject <= last."""
        place = node.children[position].place
        others = node.children[:position] + node.children[position + 1 :]
        taken = {part.value for root in (node, *self.start) for part in root.walk()}
        spare = (f"value{k}" for k in itertools.count(len(self.scope)) if f"value{k}" not in taken)
        name = Node("name", next(spare), (), place)
        point = Node("call", "P", (*others, Node("compare", ("=",), (subject, name), place)), node.place, node.given)
        result = self._over(Total, point, name.value, first if self.context.is_count(first) else sp.Max(first, 0), last)
        self.context.law = None
        return result

    def _statistics(self, node: Node, count: int) -> tuple[list[sp.Expr], Mapping[sp.Symbol, sp.Expr]]:
        expect_arguments(node, count)
        means: dict[sp.Symbol, sp.Expr] = {}
        self.means = means
        statistics = [self.value(child) for child in node.children]
        self.means = None
        if stray := variables_in(*statistics):
            raise LanguageError(f"{node.value} is of sample means: write mean({stray[0]})", node.place)
        for rough in sp.Tuple(*statistics).atoms(sp.Function, sp.Min, sp.Max):
            if not isinstance(rough, sp.exp | sp.log) and rough.has(*means):
                message = f"{node.value} takes smooth functions of sample means: arithmetic, powers, exp and log"
                raise LanguageError(message, node.place)
        return statistics, means

    def _mean(self, node: Node) -> sp.Expr:
        if self.means is None:
            raise LanguageError("mean(...) is a sample mean, for use in AVar, ACov and ABias; use E(...)", node.place)
        expect_arguments(node, 1, usage="mean(X[t]*X[t-1])")
        means, self.means = self.means, None
        averaged = self.value(node.children[0])
        self.means = means
        _check_order(averaged**2, node)
        if not (symbols := variables_in(averaged)):
            return averaged
        if distributions.has_powers(averaged) or not all(offset_of(symbol).is_Integer for symbol in symbols):
            raise NoClosedFormError("a sample mean must be of a polynomial in the processes at fixed lags", node.place)
        symbol = next((s for s, known in means.items() if known == averaged), sp.Dummy("mean"))
        means[symbol] = averaged
        return symbol

    def _avar(self, node: Node) -> sp.Expr:
        (statistic,), means = self._statistics(node, 1)
        return asymptotic_covariance(self.context, statistic, statistic, means)

    def _acov(self, node: Node) -> sp.Expr:
        (first, second), means = self._statistics(node, 2)
        return asymptotic_covariance(self.context, first, second, means)

    def _abias(self, node: Node) -> sp.Expr:
        (statistic,), means = self._statistics(node, 1)
        return asymptotic_bias(self.context, statistic, means)

    def _indicator(self, node: Node) -> sp.Expr:
        expect_arguments(node, 1, usage="indicator(0 <= i <= q)")
        (chain,) = node.children
        if chain.kind != "compare":
            raise LanguageError("expected a comparison, as in indicator(0 <= i <= q)", chain.place)
        sides = [self.value(side) for side in chain.children]
        if not all(side.free_symbols <= self.context.whole for side in sides):
            raise LanguageError("an indicator compares whole numbers, such as lags and values", chain.place)
        relations = (sp.Rel(x, y, "==" if op == "=" else op) for op, x, y in zip(chain.value, sides, sides[1:]))
        return sp.Piecewise((1, sp.And(*relations)), (0, True))

    def _sum(self, node: Node) -> sp.Expr:
        expect_arguments(node, 4, usage=f"{node.value}(a^i, i, 0, h-1)")
        term, index, first, last = node.children
        if index.kind != "name" or index.value == "t":
            raise LanguageError("the second argument is the name of the index", index.place)
        low, high = self.value(first), sp.oo if last.value == "oo" else self.value(last)
        for end, value in ((first, low), (last, high)):
            if value is not sp.oo and not self.context.is_whole(value):
                raise LanguageError("the limits of a sum or product are whole numbers", end.place)
        return self._over(Total if node.value == "sum" else Product, term, index.value, low, high)

    _prod = _sum

    def _term(self, term: Node, name: str, value: sp.Expr) -> sp.Expr:
        limits.spend(20_000)
        outer, self.scope = self.scope, {**self.scope, name: value}
        try:
            return self.value(term)
        finally:
            self.scope = outer

    def _over(self, kind: type[Total | Product], term: Node, name: str, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        """A general formula for the term may fail at the ends of the range; such terms are taken one by one."""
        if (high - low).is_Integer:
            if high - low > limits.QUERY_LAG:
                raise LimitError(
                    f"a sum or product between numbers may have up to {limits.QUERY_LAG:,} terms", term.place
                )
            return kind.combine(*(self._term(term, name, low + k) for k in range(high - low + 1)))
        if high is not sp.oo and self.context.eventually(low - high - 1):
            return kind.combine()
        index = sp.Dummy(name)
        ends: list[sp.Expr] = []
        for attempt in range(_PEELED + 1):
            try:
                with self.context.ranging(index, low, high):
                    general = self._term(term, name, index)
                break
            except OrderError:
                if attempt == _PEELED or not (high is sp.oo or self.context.eventually(high - low - 1)):
                    raise
                ends += [self._term(term, name, end) for end in (low, high) if end is not sp.oo]
                low, high = low + 1, high - 1
        general = self._without_index_in_steps(general, index)
        if any(offset_of(symbol).has(index) for symbol in variables_in(general)):
            raise NoClosedFormError("a sum over the times of a process needs numbers as its limits", term.place)
        return kind.combine(*ends, kind.over(general, index, low, high))

    def _without_index_in_steps(self, expr: sp.Expr, index: sp.Symbol) -> sp.Expr:
        """Steps are computed once, outside any sum, so those that hold its index are written out."""
        steps = self.context.moments.steps
        written: dict[sp.Symbol, sp.Expr] = {}
        for name in steps.needed_for([expr]):
            if (definition := steps.definitions[name].xreplace(written)).has(index):
                written[name] = definition
        return expr.xreplace(written)


def _degree(expr: sp.Expr) -> int:
    if expr.is_Add or expr.is_Mul:
        return (max if expr.is_Add else sum)(map(_degree, expr.args))
    if expr.is_Pow and expr.exp.is_Integer:
        return _degree(expr.base) * abs(int(expr.exp))
    return int(is_variable(expr))


def _check_order(expr: sp.Expr, node: Node) -> None:
    if _degree(expr) > limits.MOMENT_ORDER:
        raise LimitError(
            f"this is a moment of order {_degree(expr)}, and the limit is {limits.MOMENT_ORDER}; "
            "symcount.stationary_law gives the law numerically",
            node.place,
        )


def free_moments(model: Model, symbols: set[sp.Symbol]) -> dict[sp.Symbol, tuple[str, int]]:
    """Those of the symbols that are higher moments of an IID law, with its process and the order."""
    processes = [draw.law.unspecified for draw in model.unspecified if draw.law and draw.law.unspecified]
    named = {free_moment(p, k): (p, k) for p in processes for k in range(3, 4 * limits.MOMENT_ORDER + 1)}
    return {symbol: where for symbol, where in named.items() if symbol in symbols}
