"""The stated limits, and a count of algebraic work that stops a derivation before it can hang."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from derivations.errors import LimitError

TEXT_LENGTH = 100_000
NESTING = 60
NUMBER_DIGITS = 10_000
EXPONENT = 1_000
MOMENT_ORDER = 20
MODEL_LAG = 400
QUERY_LAG = 1_000
DRAWS = 300
FINITE_VALUES = 20  # a variable with a numeric bound up to this is enumerated
EXPRESSION_NODES = 3_000_000
STATES = 2_000_000
COUNT = 10**9
SERIES_LENGTH = 10**7
SIMULATED_VALUES = 2 * 10**8

# Work is counted, not timed, so a query succeeds or fails alike on every machine.
# A unit is about one product of two terms; 10**8 units take a few seconds.
WORK = 15 * 10**7
WORK_PER_OPERATION = 150

_allowance: ContextVar[list[int] | None] = ContextVar("allowance", default=None)


class WorkLimitError(LimitError):
    """The algebra has outgrown its allowance."""


def spend(work: int) -> None:
    left = _allowance.get() or [WORK]
    work += WORK_PER_OPERATION
    if work > left[0]:
        raise WorkLimitError(
            "the exact algebra is too large: lower the order or the lag, put numbers for some parameters, "
            "or take the numeric route (symcount.stationary_law, symcount.forecast, symcount.simulate)"
        )
    left[0] -= work


@contextmanager
def allowance(work: int = WORK) -> Iterator[None]:
    """Run a block with at most `work` units, which also count against any enclosing allowance."""
    outer = _allowance.get()
    granted = min(work, outer[0]) if outer else work
    left = [granted]
    token = _allowance.set(left)
    try:
        yield
    finally:
        _allowance.reset(token)
        if outer:
            outer[0] -= granted - left[0]
