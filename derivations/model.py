"""A model: its text, read and checked."""

from __future__ import annotations

import html
import os
import re
import textwrap
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar

import sympy as sp

from derivations import limits
from derivations.algebra.feasibility import contradiction
from derivations.algebra.ratio import Ratio
from derivations.algebra.signs import Condition, Facts, essential
from derivations.errors import DataError, LanguageError
from derivations.language.closure import check_closure
from derivations.language.definitions import total_mass_is_one
from derivations.language.draws import needed_for
from derivations.language.expect import Stepper
from derivations.language.from_sympy import model_text
from derivations.language.lower import lower
from derivations.language.parse import parse_statements
from derivations.language.support import Support
from derivations.language.variables import offset_of

Result = TypeVar("Result")


def looks_like_file(text: str) -> bool:
    """No model and no catalogue name is like this: the one has brackets, the other no dot or slash."""
    return re.fullmatch(r"~?[\w./\\: -]*[./\\][\w-]+", text) is not None


def file_text(path: os.PathLike[str]) -> str:
    try:
        # A comment may be in any encoding; elsewhere, the grammar refuses the replacement character.
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        raise DataError(f"there is no model file {path}") from None
    except OSError as error:
        raise DataError(f"cannot read the model file {path}: {error.strerror}") from None


class Model:
    """A count process, defined by its recursion.

    `source` is text in the model language, the `Path` of a file of it, or a list of SymPy equations and inequalities.

    Attributes:
        text: The model as text.
        name: Its catalogue name, its file's name, or its text on one line.
        parameters: The parameters' names, in order of appearance.
        whole: Those that are whole numbers.
        processes: The named processes.
        observed: The process that data are taken to be.
        lag: The largest lag behind the observed process.
    """

    def __init__(self, source: str | os.PathLike[str] | Iterable[Any], *, name: str | None = None) -> None:
        if isinstance(source, os.PathLike):
            source, name = file_text(source), name or Path(source).name
        elif not isinstance(source, str):
            source = model_text(source if isinstance(source, list | tuple) else [source])
        elif looks_like_file(source):
            raise LanguageError(f"this looks like a file's name; to read a model file, pass pathlib.Path({source!r})")
        self.text: str = source
        self.cache: dict[Any, Any] = {}
        statements = parse_statements(source)
        self.name = name or "; ".join(" ".join(statement.place.excerpt.split()) for statement in statements)
        try:
            with limits.allowance():
                self.lowered = lowered = lower(statements)
                self.support = Support(lowered)
                self.stepper = Stepper(lowered.draws, self.support.largest, lowered.parameters)
                check_closure(self.stepper)
        except ZeroDivisionError:
            raise LanguageError("the model divides by a quantity that is identically zero") from None
        self.draws = lowered.draws
        self.symbols = lowered.parameters
        self.parameters = tuple(symbol.name for symbol in self.symbols)
        self.whole = tuple(symbol.name for symbol in self.symbols if symbol in self.support.whole)
        self.processes = tuple(lowered.processes)
        self.observed = lowered.observed
        self.constraints = list(dict.fromkeys(self.support.conditions))
        behind = needed_for([self.observed], self.draws)
        self.lag = max((-int(offset_of(symbol)) for draw in behind for symbol in draw.inputs), default=0)
        self.unspecified = [d for d in (*lowered.summands, *self.draws) if d.law and d.law.unspecified]
        self._check_region()

    def _check_region(self) -> None:
        if clashing := contradiction(self.constraints):
            relations = " and ".join(str(condition.relation) for condition in clashing)
            raise LanguageError(f"no parameter value is admissible: the model needs {relations}")
        for law, place in self.lowered.defined_laws:
            from derivations.evaluation.points import check_probabilities  # most models never need it

            bound = (pair for draw in self.draws if draw.law is law for pair in zip(law.parameters, draw.arguments))
            counts = {symbol for symbol, argument in bound if self.support.is_integer(Ratio.of(argument))}
            check_probabilities(law, place, total_mass_is_one(law), counts)

    @cached_property
    def facts(self) -> Facts:
        return Facts(condition.value for condition in self.constraints)

    @cached_property
    def boundaries(self) -> list[Condition]:
        """The constraints, as simple as they can be made without changing the region's interior."""
        simple = [Condition(fact) for fact in self.facts.known]
        simple += [Condition(value) for value in self.facts.unresolved]
        open_sides: set[Ratio] = set()
        for condition in self.constraints:
            for factor, power in condition.value.factors()[1]:
                if condition.strict or power < 0:
                    open_sides |= {factor, -factor}
        kept = essential(Condition(c.value, c.value in open_sides) for c in simple)
        return sorted(kept, key=lambda c: (max(map(self.symbols.index, c.value.symbols)), c.value.size, str(c.expr)))

    @property
    def region(self) -> list[sp.Rel]:
        """What the laws and the stated inequalities ask of the parameters."""
        return [condition.relation for condition in self.boundaries]

    def __reduce__(self) -> tuple[Any, ...]:
        return from_text, (self.text, self.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Model({self.text!r})"

    def __str__(self) -> str:
        return textwrap.dedent(self.text).strip()

    def _repr_html_(self) -> str:
        region = ", ".join(map(str, self.region))
        return f"<pre>{html.escape(str(self))}</pre><p>Region: <code>{html.escape(region)}</code></p>"


@lru_cache(maxsize=128)
def from_text(text: str, name: str | None = None) -> Model:
    """The model of this text, with all that was derived and compiled for it before."""
    return Model(text, name=name)


def per_model(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache a function of a model and hashable arguments on that model."""

    @wraps(function)
    def cached(model: Model, *arguments: Any) -> Result:
        key = (function, *arguments)
        if key not in model.cache:
            model.cache[key] = function(model, *arguments)
        return model.cache[key]

    return cached
