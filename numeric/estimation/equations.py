"""Moment equations: which statistics a method matches, their sample values, and their asymptotic covariance."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derivations import limits
from derivations.engine.context import Context
from derivations.engine.derive import derive
from derivations.engine.lags import expectation, given_past, long_run_covariance, monomials
from derivations.engine.moments import moments_of
from derivations.engine.queries import Evaluator
from derivations.errors import DataError, LimitError, ParameterError, SymcountError, UnsupportedError
from derivations.language.parse import parse_expression
from derivations.language.variables import process_of, variable, variables_in
from derivations.markov.statistics import Mean, SampleReader, candidates, triangular
from derivations.model import Model, per_model
from derivations.printing import text
from numeric.chain.longrun import mean_covariance
from numeric.floats import Floats, Integers, fast
from numeric.moments import Vector, vector
from numeric.region import box_of, region_of


def sample_means(means: Sequence[Mean], counts: Integers) -> list[Any]:
    """Second moments come from autocovariances that divide by T, in extended precision where there is any."""
    x = counts.astype(float)
    centre = np.longdouble(counts.sum()) / len(x)
    centred = x - float(centre)
    values = []
    for factors, is_event in means:
        span = factors[-1][0]
        if not is_event and sum(k for _, k in factors) <= 2:
            order = sum(k for _, k in factors)
            values.append(centre if order == 1 else centred[span:] @ centred[: len(x) - span] / len(x) + centre**2)
        else:
            parts = ((x[span - lag : len(x) - lag], k) for lag, k in factors)
            values.append(np.prod([part == k if is_event else part**k for part, k in parts], axis=0).mean())
    return values


@per_model
def _target(model: Model, query: str) -> tuple[sp.Expr, Context]:
    context = Context(model)
    with limits.allowance():
        return Evaluator(context).value(parse_expression(query)), context


@per_model
def _target_vector(model: Model, query: str) -> Vector:
    expr, context = _target(model, query)
    return Vector(model, [expr], list(context.conditions))


@per_model
def regression(model: Model) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """The regressors of E(X[t] | past) with their coefficients, if they are all observed."""
    mean = given_past(Context(model), variable(model.observed), sp.S.NegativeOne)
    if any(process_of(symbol) != model.observed for symbol in variables_in(mean)):
        return None
    terms = {sp.S.One: sp.S.Zero} | {m: c.expr() for m, c in monomials(moments_of(model).steps.exact(mean))}
    return sorted(terms.items(), key=lambda term: (term[0] != 1, str(term[0])))


class Equations:
    """Statistics of the data and what the model says of each. A regression's coefficients come first."""

    def __init__(self, model: Model, free: tuple[str, ...], queries: tuple[str, ...], with_regression: bool) -> None:
        self.model, self.free, self.queries = model, free, queries
        self.positions = [model.parameters.index(name) for name in free]
        self.terms = (regression(model) or []) if with_regression else []
        reader = SampleReader(model)
        statistics = [reader.statistic(parse_expression(query)) for query in queries]
        regressors = [regressor for regressor, _ in self.terms]
        products = [reader.average(r * s) for r in regressors for s in (*regressors, variable(model.observed))]
        self.means, symbols = list(reader.symbols), list(reader.symbols.values())
        self.span = max(mean.factors[-1][0] for mean in self.means)
        self._statistics = fast(symbols, statistics)
        self._slopes = fast(symbols, [*products, *(e.diff(s) for e in (*products, *statistics) for s in symbols)])
        past = [variable(model.observed, -lag) for lag in range(1, model.lag + 1)]
        self._design = fast(past, regressors) if regressors else None
        found = [_target(model, query) for query in queries]
        needs = [need for _, context in found for need in context.conditions]
        self.targets = Vector(
            model, [*(c for _, c in self.terms), *(expr for expr, _ in found)], list(dict.fromkeys(needs))
        )
        self.labels = [f"coefficient of {text(r)}" if r != 1 else "intercept" for r in regressors] + list(queries)

    def formulas(self) -> list[str]:
        derived = (derive(self.model, query) for query in self.queries)
        return [text(c) for _, c in self.terms] + [
            text(f.result) if not f.definitions else "a long formula, which derive prints" for f in derived
        ]

    def sample(self, counts: Integers) -> tuple[Floats, Floats | None]:
        """The statistics, and for a regression the regressors' second moments."""
        with np.errstate(all="ignore"):
            values = np.array(self._statistics(*sample_means(self.means, counts)), dtype=float)
        if self._design is None:
            return values, None
        lag, x = self.model.lag, counts.astype(float)
        columns = self._design(*(x[lag - k : len(x) - k] for k in range(1, lag + 1)))
        design = np.column_stack(np.broadcast_arrays(*columns, x[lag:])[:-1])
        coefficients, _, rank, _ = np.linalg.lstsq(design, x[lag:])
        if rank < design.shape[1]:
            raise DataError("the lagged values are constant or collinear, so least squares has no unique solution")
        return np.concatenate([coefficients, values]), design.T @ design / len(design)

    @cached_property
    def _expected(self) -> Vector:
        return vector(self.model, lambda context: [expectation(context, mean.expr(self.model)) for mean in self.means])

    @cached_property
    def _long_run(self) -> Vector | None:
        """None if the formulas are out of reach, but a chain can give the numbers."""
        if any(mean.is_event for mean in self.means):
            return None
        products = [mean.expr(self.model) for mean in self.means]
        pairs = [(f, g) for i, f in enumerate(products) for g in products[i:]]
        try:
            return vector(self.model, lambda context: [long_run_covariance(context, f, g) for f, g in pairs])
        except LimitError:
            if self.model.unspecified:
                raise
            return None

    def require_moments(self, theta: Floats) -> None:
        """The central limit theorem for the sample means needs their variances."""
        if region_of(self.model).is_bounded:
            return
        if broken := _squares(self.model, tuple(m for m in self.means if not m.is_event)).failing(theta):
            order = 2 * max(sum(k for _, k in mean.factors) for mean in self.means if not mean.is_event)
            condition = region_of(self.model).describe(broken[:1])
            raise UnsupportedError(
                f"this estimator needs moments of order {order}, which do not exist at these parameters "
                f"({condition if len(condition) < 120 else 'their condition'} fails)"
            )

    def gradients(self, means: Floats) -> tuple[Floats, Floats | None]:
        """Each statistic's derivative in the sample means, and for a regression the regressors' second moments."""
        size, values = len(self.terms), np.array(self._slopes(*means), dtype=float)
        count = size * (size + 1)
        slopes = values[count:].reshape(-1, len(means))
        if not size:
            return slopes, None
        products, moves = values[:count].reshape(size, size + 1), slopes[:count].reshape(size, size + 1, -1)
        coefficients = np.linalg.solve(products[:, :-1], products[:, -1])
        own = np.linalg.solve(products[:, :-1], np.einsum("ijm,j->im", moves, np.append(-coefficients, 1.0)))
        return np.vstack([own, slopes[count:]]), products[:, :-1]

    def moments(self, theta: Floats) -> tuple[Floats, Floats]:
        """The sample means' expectations and long-run covariance, from derived formulas where there are any."""
        self.require_moments(theta)
        if self._long_run is None:
            return mean_covariance(self.model, theta, self.means)
        covariance = np.zeros((len(self.means), len(self.means)))
        covariance[np.triu_indices(len(self.means))] = self._long_run(theta)
        return self._expected(theta), covariance + np.triu(covariance, 1).T

    def influence(self, theta: Floats, means: Floats, covariance: Floats) -> Floats:
        """The estimator's derivative in the sample means: a row for each free parameter."""
        gradients, design = self.gradients(means)
        jacobian = self.targets.jacobian(theta)[:, self.positions]
        select: Any = np.eye(len(gradients))
        if design is not None:
            select = normal_equations(jacobian, design)
        elif len(gradients) > len(self.free):
            select = np.linalg.solve(gradients @ covariance @ gradients.T, jacobian).T
        system = select @ jacobian
        scaled = system / np.abs(system).max(axis=1, keepdims=True).clip(1e-300)
        if not np.isfinite(system).all() or np.linalg.cond(scaled / np.abs(scaled).max(axis=0).clip(1e-300)) > 1e10:
            raise UnsupportedError("the moment equations do not identify the parameters at this point")
        return np.linalg.solve(system, select @ gradients).astype(float)

    @cached_property
    def eliminated(self) -> list[tuple[int, Callable[..., tuple[Any, ...]]]] | None:
        """For each parameter in turn, its position and the coefficients of a polynomial that it solves."""
        book = moments_of(self.model).steps
        values = [book.small(expr, 3_000_000) for expr in self.targets.exprs]
        if len(values) != len(self.free) or any(value is None for value in values):
            return None
        samples = [sp.Dummy("sample") for _ in values]
        found = triangular([v for v in values if v is not None], samples, [sp.Symbol(name) for name in self.free])
        inputs = [*self.model.symbols, *samples]
        if found is None:
            return None
        return [(self.model.symbols.index(x), fast(inputs, [c.expr() for c in parts])) for x, parts in found]


def normal_equations(jacobian: Floats, design: Floats) -> Floats:
    """The combinations of the equations that least squares sets to 0; the statistics after the regression stay."""
    size = len(design)
    extra = len(jacobian) - size
    basis = np.linalg.svd(jacobian[:size])[0][:, : jacobian.shape[1] - extra]
    return np.block([[basis.T @ design, np.zeros((basis.shape[1], extra))], [np.zeros((extra, size)), np.eye(extra)]])


@per_model
def _squares(model: Model, means: tuple[Mean, ...]) -> Vector:
    def build(context: Context) -> list[sp.Expr]:
        for mean in means:
            expectation(context, mean.expr(model) ** 2)
        return []

    return vector(model, build)


def _rank(rows: Sequence[Floats]) -> int:
    matrix = np.array([row / size for row in rows if (size := np.abs(row).max()) > 1e-11])
    return int((np.linalg.svd(matrix, compute_uv=False) > 1e-8).sum()) if len(matrix) else 0


@per_model
def _equations(model: Model, free: tuple[str, ...], queries: tuple[str, ...], with_regression: bool) -> Equations:
    return Equations(model, free, queries, with_regression)


def equations_for(
    model: Model, method: str, free: tuple[str, ...], fixed: Floats, own: Sequence[str] | None
) -> Equations:
    """The user's `own` statistics, or those of the method that each raise the rank of the Jacobian."""
    if isinstance(own, str) or (own is not None and not all(isinstance(query, str) for query in own)):
        raise ParameterError('moments must be a list of queries, such as ["E(X[t])", "Var(X[t])"]')
    known = model.cache.setdefault(equations_for, {})
    key = (method, free, fixed.tobytes(), own and tuple(own))
    if key not in known:
        if len(known) > 200:
            known.clear()
        known[key] = _equations(model, free, _selected(model, method, free, fixed, own), method == "cls")
    return known[key]


def _selected(
    model: Model, method: str, free: tuple[str, ...], fixed: Floats, own: Sequence[str] | None
) -> tuple[str, ...]:
    box, positions = box_of(model, free), [model.parameters.index(name) for name in free]
    theta = box.at(0.3 * box.spread(4, 3.0)[3] + 0.2, fixed)[0]
    rows: list[Floats] = []
    if method == "cls":
        rows += list(Vector(model, [c for _, c in regression(model) or []], []).jacobian(theta)[:, positions])
    chosen: list[str] = []
    spare: list[str] = []
    obstacle = ""
    for query in own or candidates(model, "yw" if method == "yw" else "mom"):
        if not own and _rank(rows) == len(free) and (method != "gmm" or len(spare) >= 2):
            break
        if own:
            SampleReader(model).statistic(parse_expression(query))
        try:
            row = _target_vector(model, query).jacobian(theta)[0, positions]
        except SymcountError as error:
            if own:
                raise
            obstacle = obstacle or f" ({query} is out of reach: {error.message})"
            continue
        if own or _rank([*rows, row]) > _rank(rows):
            rows.append(row)
            chosen.append(str(parse_expression(query)))
        else:
            spare.append(query)
    if _rank(rows) < len(free):
        open_ones = [name for name, unit in zip(free, np.eye(len(free))) if _rank([*rows, unit]) > _rank(rows)]
        raise UnsupportedError(
            f"the moment equations leave {', '.join(open_ones)} unidentified{obstacle}; "
            f"fix {len(free) - _rank(rows)} of them, give your own moments, or use method 'ml'"
        )
    return (*chosen, *spare[: 2 * (method == "gmm" and not own)])
