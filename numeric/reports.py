"""What results have in common: a table to print, and plain data for JSON."""

from __future__ import annotations

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from derivations.printing import escape_latex


def plain(value: Any) -> Any:
    """As strict JSON can hold it: nan and the infinities become None."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def cell(value: Any, digits: int = 5) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float | np.floating) else "" if value is None else str(value)


def text_table(columns: Mapping[str, Sequence[Any]], left: int = 1) -> str:
    """The first `left` columns are aligned left."""
    texts = [[name, *map(cell, values)] for name, values in columns.items()]
    aligned = [
        [(t.ljust if i < left else t.rjust)(max(map(len, column))) for t in column] for i, column in enumerate(texts)
    ]
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*aligned))


def latex_table(columns: Mapping[str, Sequence[Any]], left: int = 1) -> str:
    """A `tabular` that needs no package."""
    head = " & ".join(escape_latex(str(name)) for name in columns)
    rows = [" & ".join(escape_latex(cell(value, 4)) for value in row) + r" \\" for row in zip(*columns.values())]
    begin = rf"\begin{{tabular}}{{{'l' * left}{'r' * (len(columns) - left)}}}"
    return "\n".join([begin, r"\hline", head + r" \\", r"\hline", *rows, r"\hline", r"\end{tabular}"])


class Report:
    """A subclass gives `summary`, the `columns` of its main table, and the attributes that its JSON holds."""

    exported: tuple[str, ...] = ()

    def summary(self) -> str:
        raise NotImplementedError

    def columns(self) -> dict[str, Sequence[Any]]:
        raise NotImplementedError

    def __str__(self) -> str:
        return self.summary()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain data."""
        return {name: plain(getattr(self, name)) for name in self.exported}

    def to_frame(self) -> Any:
        """The main table, as a pandas DataFrame."""
        import pandas as pd

        columns = self.columns()
        return pd.DataFrame(columns).set_index(next(iter(columns)))

    def to_latex(self) -> str:
        """The main table, as a LaTeX `tabular`."""
        return latex_table(self.columns())
