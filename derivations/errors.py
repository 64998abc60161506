"""The errors that symcount raises. Each is a `ValueError`."""

from dataclasses import dataclass

_SHOWN = 50  # characters quoted on either side of a mistake


@dataclass(frozen=True)
class Place:
    """A stretch of the user's text."""

    text: str
    start: int
    end: int

    @property
    def excerpt(self) -> str:
        return self.text[self.start : self.end]

    def __str__(self) -> str:
        line_start = self.text.rfind("\n", 0, self.start) + 1
        line = self.text[line_start:].partition("\n")[0].replace("\t", " ")
        number, column = self.text.count("\n", 0, self.start) + 1, self.start - line_start
        first = max(0, column - _SHOWN)
        width = max(1, min(self.end - self.start, len(line) - column, _SHOWN))
        quoted = line[first : column + width + _SHOWN]
        return f"line {number}, column {column + 1}:\n    {quoted}\n    {' ' * (column - first)}{'^' * width}"


class SymcountError(ValueError):
    """Base of every error that is about the input."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place

    def __str__(self) -> str:
        return f"{self.message}\n  at {self.place}" if self.place else self.message


class LanguageError(SymcountError):
    """A model, query or claim cannot be read, or means nothing."""


class NoClosedFormError(SymcountError):
    """The query is sound, but the engine has no formula for it."""


class LimitError(SymcountError):
    """The input is past one of the stated limits."""


class ParameterError(SymcountError):
    """Parameter values or options are missing, unknown or outside their range."""


class DataError(SymcountError):
    """The series or its file cannot be used."""


class UnsupportedError(SymcountError):
    """The method does not apply to this model."""
