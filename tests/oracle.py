"""A brute-force route to every quantity, which shares nothing with the engine, not even the parser.

Model text is run as Python on finite distributions, one statement a line, each after those that it needs.
Bounded models can be enumerated in exact fractions; the others are truncated far out in the tail.
"""

import math
import operator
import re
from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import product

import flint
import numpy as np
from scipy import sparse, stats

NEGLIGIBLE = 1e-22


class Dist(dict):
    """Probabilities by value. Arithmetic treats the operands as independent, as calls in a model are."""

    def _with(self, other, operation):
        result = defaultdict(int)
        for (x, p), (y, q) in product(self.items(), as_dist(other).items()):
            result[operation(x, y)] += p * q
        return pruned(result)

    def __add__(self, other):
        return self._with(other, operator.add)

    def __mul__(self, other):
        return self._with(other, operator.mul)

    def __sub__(self, other):
        return self._with(other, operator.sub)

    def __rsub__(self, other):
        return as_dist(other) - self

    __radd__, __rmul__ = __add__, __mul__


def pruned(masses):
    return Dist({x: p for x, p in masses.items() if p > (NEGLIGIBLE if isinstance(p, float) else 0)})


def as_dist(value):
    return value if isinstance(value, Dist) else Dist({value: 1})


def law(masses):
    """Let a law's arguments be random."""
    masses = cache(masses)

    def mixed(*arguments):
        result = defaultdict(int)
        for choice in product(*(as_dist(argument).items() for argument in arguments)):
            weight = math.prod(p for _, p in choice)
            for value, p in masses(*(x for x, _ in choice)).items():
                result[value] += weight * p
        return pruned(result)

    return mixed


def rising(x, k):
    return math.prod(x + i for i in range(k))


def from_scipy(frozen):
    return pruned(dict(enumerate(frozen(np.arange(300)).tolist())))


def binomial(n, p):
    return {k: math.comb(int(n), k) * p**k * (1 - p) ** (int(n) - k) for k in range(int(n) + 1)}


def multinomial(n, *chances):
    cells = (c for c in product(range(int(n) + 1), repeat=len(chances)) if sum(c) <= n)
    everything = (*chances, 1 - sum(chances))
    return {
        c: math.prod(
            (p**k / math.factorial(k) for p, k in zip(everything, (*c, int(n) - sum(c)))), start=math.factorial(int(n))
        )
        for c in cells
    }


def beta_binomial(n, a, b):
    n = int(n)
    return {k: math.comb(n, k) * rising(a, k) * rising(b, n - k) * (a**0 / rising(a + b, n)) for k in range(n + 1)}


@cache
def copies(number, summand):
    return Dist({0: 1}) if number == 0 else copies(number - 1, summand) + Dist(summand)


def compound(number, summand):
    return law(lambda n: copies(n, tuple(summand.items())))(number)


def _laws():
    """Made anew for each chain, since a cache cannot tell 0.5 from the fraction 1/2."""
    copies.cache_clear()
    binom = law(binomial)
    poisson = law(lambda m: from_scipy(lambda k: stats.poisson.pmf(k, float(m))))
    negative = law(lambda r, p: from_scipy(lambda k: stats.nbinom.pmf(k, float(r), float(p))) if r else {0: 1})
    return {
        "Binomial": binom,
        "Bernoulli": lambda p: binom(1, p),
        "Poisson": poisson,
        "NegativeBinomial": negative,
        "Geometric": lambda p: negative(1, p),
        "BetaBinomial": law(beta_binomial),
        "Multinomial": law(multinomial),
        "Categorical": law(lambda *chances: dict(enumerate(chances))),
        "PoissonLindley": law(lambda c: {k: float(c**2 * (k + c + 2) / (c + 1) ** (k + 3)) for k in range(120)}),
        "ZeroInflated": lambda omega, inner: binom(1, 1 - omega) * inner,
        "thin": lambda a, n: binom(n, a),
        "nbthin": lambda a, n: negative(n, 1 / (1 + a)),
        "poisthin": lambda a, n: poisson(n * a),
        "dthin": lambda a, theta, n: binom(1, a / theta) * binom(n, theta),
        "compound": compound,
        "select": lambda state, *choices: choices[state],
    }


VARIABLE = re.compile(r"(\w+)\[t(?:-(\d+))?\]")


class Chain:
    """The transitions of a model at one point. A state holds the past values that the next step reads."""

    def __init__(self, text, point, *, exact=False, cap=40, extra=None):
        self.exact = exact
        number = Fraction if exact else float
        names = _laws() | {name: number(value) for name, value in point.items()} | {"number": number}
        names |= {name: make(names) for name, make in (extra or {}).items()}
        self.statements = [self._statement(line, names) for line in re.split("[;\n]", text) if "[t]" in line]
        self.processes = [target for targets, _, _ in self.statements for target in targets]
        read = {pair for _, inputs, _ in self.statements for pair in inputs}
        self.slots = sorted({(process, k) for process, lag in read for k in range(1, lag + 1)})
        states, edges = {(0,) * len(self.slots): 0}, []
        waiting = list(states)
        while waiting:
            state = waiting.pop()
            for known, p in self._step(state):
                following = tuple(known[process, lag - 1] for process, lag in self.slots)
                if max(following, default=0) <= cap:
                    if following not in states:
                        states[following] = len(states)
                        waiting.append(following)
                    edges.append((states[state], states[following], p, *(known[x, 0] for x in self.processes)))
        source, target, chance, *values = zip(*edges)
        self.kind = object if exact else float
        self.size, self.source, self.target = len(states), np.array(source), np.array(target)
        self.chance = np.array(chance, self.kind)
        self.values = {process: np.array(v, self.kind) for process, v in zip(self.processes, values)}
        self.start = self._exact_start() if exact else self._iterated_start()

    @staticmethod
    def _statement(line, names):
        left, right = re.split("[=~]", line)
        targets = [process for process, _ in VARIABLE.findall(left)]
        right = re.sub(r"Markov\((.*)\)", rf"Categorical(*select({targets[0]}[t-1], \1))", right)
        inputs = sorted({(process, int(lag or 0)) for process, lag in VARIABLE.findall(right)})
        body = VARIABLE.sub(lambda found: f"{found[1]}_{found[2] or 0}", right).replace("^", "**")
        body = re.sub(r"\b(\d+)/", r"number(\1)/", body)
        code = f"lambda {', '.join(f'{process}_{lag}' for process, lag in inputs)}: {body}"
        return targets, inputs, cache(eval(code, names))

    def _step(self, state):
        paths = [(dict(zip(self.slots, state)), 1)]
        for targets, inputs, function in self.statements:
            keys = [(target, 0) for target in targets]
            paths = [
                (known | dict(zip(keys, value if isinstance(value, tuple) else [value])), p * q)
                for known, p in paths
                for value, q in as_dist(function(*(known[pair] for pair in inputs))).items()
                if self.exact or p * q > NEGLIGIBLE
            ]
        return paths

    def _exact_start(self):
        rows = [[-Fraction(i == j) for j in range(self.size)] for i in range(self.size)]
        for i, j, p in zip(self.source, self.target, self.chance):
            rows[j][i] += p
        rows[0] = [Fraction(1)] * self.size
        matrix = flint.fmpq_mat([[flint.fmpq(x.numerator, x.denominator) for x in row] for row in rows])
        solution = matrix.solve(flint.fmpq_mat([[int(i == 0)] for i in range(self.size)]))
        return np.array([Fraction(int(x.p), int(x.q)) for x in solution.entries()], object)

    def _iterated_start(self):
        matrix = sparse.csr_array((self.chance, (self.target, self.source)), shape=(self.size, self.size))
        mass = np.full(self.size, 1 / self.size)
        for _ in range(1500):
            mass = mass + matrix @ mass
            mass /= mass.sum()
        return mass

    def _advance(self, mass, weight=1):
        following = np.zeros(self.size, self.kind)
        np.add.at(following, self.target, mass[self.source] * self.chance * weight)
        return following

    def mean(self, *factors):
        """The stationary mean of a product of factors (process, time, function of its value)."""
        times = [time for _, time, _ in factors] or [0]
        mass = self.start
        for now in range(min(times), max(times) + 1):
            mass = self._advance(mass, math.prod(f(self.values[x]) for x, time, f in factors if time == now))
        return mass.sum()

    def given(self, factors, condition):
        return self.mean(*factors, *condition) / self.mean(*condition)

    def cov(self, first, second):
        return self.mean(*first, *second) - self.mean(*first) * self.mean(*second)

    def long_run(self, first, second, reach=70):
        """The covariances, added up over all lags that matter."""
        return sum(self.cov([(x, time + h, f) for x, time, f in first], second) for h in range(-reach, reach + 1))

    def cumulant(self, process, order):
        mean = self.mean(power(process, 0))
        central = [self.mean((process, 0, lambda x, k=k: (x - mean) ** k)) for k in range(6)]
        return [0, mean, *central[2:4], central[4] - 3 * central[2] ** 2, central[5] - 10 * central[3] * central[2]][
            order
        ]


def power(process, time, order=1):
    return process, time, lambda x: x**order


def equals(process, time, value):
    return process, time, lambda x: (x == value).astype(int).astype(x.dtype)


def marked(process, time, base):
    return process, time, lambda x: (base if x.dtype == object else float(base)) ** x


def assert_value(formula, point, expected, tolerance=1e-9, by_expr=True):
    """Check a formula by every route to a number: compiled on scalars and on arrays, and its expression."""
    import sympy as sp

    import symcount as sc

    names = {symbol.name for symbol in (*formula.symbols, *formula.optional)}
    point = {name: Fraction(value) for name, value in point.items() if name in names}
    function = sc.lambdify(formula)
    found = {
        "scalar": function({name: float(value) for name, value in point.items()}),
        "array": np.ravel(function({name: np.array([np.nan] * 5 + [float(value)]) for name, value in point.items()}))[
            -1
        ],
    }
    if by_expr:
        exact = {sp.Symbol(name): sp.Rational(value) for name, value in point.items()}
        found["expr"] = complex(formula.expr.subs(exact).doit().evalf(30))
    for route, value in found.items():
        assert abs(value - float(expected)) <= tolerance * (abs(expected) + 1e-3), (
            f"{formula.query} of {formula.model.name} at {point}: {route} gives {value}, not {float(expected)}"
        )
