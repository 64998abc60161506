"""Power series whose coefficients are themselves power series, which Arb does not have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flint import arb


class Nested:
    """A truncated series. Anything of a lower `level`, such as a ball or one of Arb's series, is a constant to it."""

    __slots__ = ("level", "terms")

    def __init__(self, terms: list[Any], level: int) -> None:
        self.terms, self.level = terms, level

    def coeffs(self) -> list[Any]:
        return self.terms

    def _like(self, terms: list[Any]) -> Nested:
        return Nested(terms, self.level)

    def _constant(self, value: Any) -> Nested:
        return self._like([value] + [arb(0)] * (len(self.terms) - 1))

    def __add__(self, other: Any) -> Nested:
        if level_of(other) > self.level:
            return other + self
        if level_of(other) < self.level:
            return self._like([self.terms[0] + other, *self.terms[1:]])
        return self._like([x + y for x, y in zip(self.terms, other.terms)])

    def __mul__(self, other: Any) -> Nested:
        if level_of(other) > self.level:
            return other * self
        if level_of(other) < self.level:
            return self._like([term * other for term in self.terms])
        x, y = self.terms, other.terms
        return self._like([sum(x[i] * y[k - i] for i in range(k + 1)) for k in range(len(x))])

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: Any) -> Nested:
        return self + other * -1

    def _recursion(self, first: Any, weight: Callable[[int, int], Any], scale: Any) -> Nested:
        """The series f with f[0] = first and k·f[k] = scale·Σ weight(k, i)·self[i]·f[k - i]."""
        found = [first]
        for k in range(1, len(self.terms)):
            found.append(
                sum(self.terms[i] * found[k - i] * weight(k, i) for i in range(1, k + 1)) * scale * (1 / arb(k))
            )
        return self._like(found)

    def __rtruediv__(self, other: Any) -> Nested:
        inverse = 1 / self.terms[0]
        return self._recursion(inverse, lambda k, _: -k, inverse) * other

    def exp(self) -> Nested:
        return self._recursion(self.terms[0].exp(), lambda _, i: i, 1)

    def log(self) -> Nested:
        slope = self._like([term * k for k, term in enumerate(self.terms)]) * (1 / self)
        return self._like([self.terms[0].log(), *(term * (1 / arb(k)) for k, term in enumerate(slope.terms) if k)])

    def __pow__(self, power: Any) -> Nested:
        if not isinstance(power, int):
            return (self.log() * power).exp()
        if power < 0:
            return (1 / self) ** -power
        if power < 2:
            return self if power else self._constant(arb(1))
        half = self ** (power // 2)
        return half * half * self if power % 2 else half * half


def level_of(value: Any) -> int:
    return value.level if isinstance(value, Nested) else 0
