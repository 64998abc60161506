"""A derived formula: its named steps, its value as one expression, and where it holds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import mpmath
import sympy as sp
from flint import fmpq

from derivations import limits
from derivations.algebra.functions import Recurrent
from derivations.algebra.ratio import Ratio
from derivations.algebra.signs import Condition, essential
from derivations.algebra.tidy import node_count
from derivations.engine.context import Context
from derivations.errors import LimitError, ParameterError
from derivations.evaluation import balls
from derivations.evaluation.program import Program
from derivations.language.arithmetic import suggestion
from derivations.language.variables import is_variable, process_of
from derivations.model import Model
from derivations.presentation import Step, named_steps, tidied, within_the_page
from derivations.printing import latex, latex_of_query, text


class Formula:
    """The answer to a query.

    Attributes:
        query: The query as it was read.
        law: For a generating function or a probability, the law's name and arguments, if it has a usual name.
    """

    def __init__(self, model: Model, query: str, result: sp.Expr, context: Context, law: object = None) -> None:
        self.model, self.query, self.law = model, query, law
        self._book = context.moments.steps
        self._raw = result
        self._needs = list(context.conditions)
        self.lags = dict(context.lowest)
        self._tidy = tidied(self._book, result, context)
        *self.definitions, (_, self.result) = named_steps(self._book, [self._tidy], model.parameters)
        used = set().union(self.result.free_symbols, *(step.expr.free_symbols for step in self.definitions))
        used -= {step.name for step in self.definitions}
        self.optional = [s for s in (*model.symbols, *self.lags, *context.values, *context.arguments) if s not in used]
        needed = used.union(*(condition.value.symbols for condition in self._needs))
        self.symbols: list[sp.Symbol] = [s for s in model.symbols if s in needed]
        self.symbols += sorted(needed - set(self.symbols), key=str)
        integer = model.support.integer
        self.whole = context.whole | {s for s in needed if is_variable(s) and process_of(s) in integer}

    @cached_property
    def expr(self) -> sp.Expr:
        """The steps substituted into one another."""
        with limits.allowance():
            expr = self._book.inlined(self._tidy)
        if node_count(expr) > limits.EXPRESSION_NODES:
            raise LimitError("the formula is too long to write as one expression; use .steps, lambdify or .export")
        return expr

    @cached_property
    def steps(self) -> list[Step]:
        """Named steps in the order of computation. The last is the query itself."""
        shown = self._tidy if self.definitions else self._raw
        *earlier, last = named_steps(self._book, [shown], self.model.parameters)
        if earlier and earlier[-1].name == last.expr:
            last = earlier.pop()
        return [*earlier, Step(sp.Symbol(self.query), last.expr if self.definitions else self.result)]

    @cached_property
    def conditions(self) -> list[sp.Rel]:
        """Where, within the model's region, the quantity exists."""
        return [condition.relation for condition in essential(self._needs, self.model.constraints)]

    @property
    def guards(self) -> list[Condition]:
        """All that must hold of the symbols: the region, the conditions, and the lags' and counts' ranges."""
        ranges = [Condition(Ratio.of(symbol - self.lags.get(symbol, 0))) for symbol in self.whole]
        ceilings = {s: self.model.support.ceiling(process_of(s)) for s in self.whole if is_variable(s)}
        ranges += [Condition(Ratio.of(ceiling - s)) for s, ceiling in ceilings.items() if ceiling is not None]
        return [*self.model.constraints, *self._needs, *sorted(ranges, key=lambda c: str(c.expr))]

    def arguments(self, given: Sequence[str]) -> list[sp.Symbol]:
        """The symbols of these names, after a check that none is unknown and none that is needed is missing."""
        known = {symbol.name: symbol for symbol in (*self.symbols, *self.optional)}
        for name in given:
            if name not in known:
                hint = suggestion(name, known) or f"; the formula takes {', '.join(known)}"
                raise ParameterError(f"unknown argument {name}{hint}")
        if missing := [symbol.name for symbol in self.symbols if symbol.name not in given]:
            raise ParameterError(f"{self.query} needs a value for {', '.join(missing)}")
        return [known[name] for name in given]

    def evaluate(self, digits: int = 30, /, **values: Any) -> mpmath.mpf:
        """The value to any number of correct digits, or nan where the quantity does not exist.

        Values may be numbers, fractions or decimal text.
        """
        if not isinstance(digits, int) or not 0 < digits <= limits.NUMBER_DIGITS:
            raise ParameterError(f"digits must be a whole number from 1 to {limits.NUMBER_DIGITS:,}")
        try:
            point = [balls.exact(value) for value in values.values()]
        except (ValueError, ZeroDivisionError):
            raise ParameterError(f"every value must be a finite number; got {values}") from None
        return balls.to_mpf(Evaluation(self, self.arguments(list(values))).at(point, int(digits * 3.33) + 4))

    def export(self, language: str, name: str = "formula") -> str:
        """A standalone function in "python", "r", "julia" or "c"."""
        from derivations.export import export  # the code printers are slow to import

        return export(self, language, name)

    def to_dict(self) -> dict[str, Any]:
        """As plain data. `expr` is in terms of the `steps` if the formula is long."""
        return {
            "query": self.query,
            "expr": text(self.result),
            "steps": [{"name": str(step.name), "expr": text(step.expr)} for step in self.steps],
            "conditions": list(map(text, self.conditions)),
            "law": None if self.law is None else str(self.law),
            "latex": self.latex(),
        }

    def _lines(self) -> list[Step]:
        return self.steps if self.definitions else [Step(sp.Symbol(self.query), self.result)]

    def _shows_recurrence(self) -> bool:
        return any(not w.is_seasonal for step in self._lines() for w in step.expr.atoms(Recurrent))

    def __str__(self) -> str:
        lines = [str(step) for step in self._lines()]
        if self._shows_recurrence():
            lines.append("with w(j; c1, ..., cp) = c1*w(j-1) + ... + cp*w(j-p), w(0) = 1, and 0 before")
        if self.law:
            lines.append(f"which is the law {self.law}")
        if self.conditions:
            lines.append(f"if {', '.join(map(text, self.conditions))}")
        return "\n".join(lines)

    __repr__ = __str__

    def latex(self) -> str:
        """An `aligned` block, for use within mathematics."""
        *earlier, last = within_the_page(self._lines())
        rows = [f"{latex(step.name)} &= {latex(step.expr, wrap=True)}" for step in earlier]
        rows.append(f"{latex_of_query(self.query)} &= {latex(last.expr, wrap=True)}")
        if self._shows_recurrence():
            rows.append(
                r"&\text{with } w_j(c_1, \dots, c_p) = c_1 w_{j-1} + \dots + c_p w_{j-p},\ w_0 = 1,\ w_{j<0} = 0"
            )
        if self.conditions:
            rows.append(r"&\text{if } " + r",\ ".join(map(latex, self.conditions)))
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"


class Evaluation:
    """A formula and its guards as programs in a fixed list of inputs."""

    def __init__(self, formula: Formula, inputs: Sequence[sp.Symbol]) -> None:
        self.guards = [guard for guard in dict.fromkeys(formula.guards) if guard.value.symbols <= set(inputs)]
        self.is_whole = [symbol in formula.whole for symbol in inputs]
        self.value = Program(inputs, [formula.result], dict(formula.definitions))
        self.margins = Program(inputs, [guard.value.expr() for guard in self.guards])
        self._value, self._margins = self.value.on(balls.BALLS), self.margins.on(balls.BALLS)

    def at(self, point: Sequence[fmpq], bits: int = 53) -> Any:
        if any(is_whole and x.q != 1 for x, is_whole in zip(point, self.is_whole)):
            return balls.NAN
        margins = balls.evaluate(self._margins, point, 1)
        if not all(margin > 0 if guard.strict else margin >= 0 for margin, guard in zip(margins, self.guards)):
            return balls.NAN
        return balls.with_limits(self._value, point, [not is_whole for is_whole in self.is_whole], bits)[0]
