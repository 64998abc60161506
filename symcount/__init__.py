"""Write a count time series' recursion once; derive, verify, fit and test it.

Each name is imported when it is first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from derivations.catalogue import catalogue
    from derivations.engine.derive import derive
    from derivations.errors import (
        DataError,
        LanguageError,
        LimitError,
        NoClosedFormError,
        ParameterError,
        SymcountError,
        UnsupportedError,
    )
    from derivations.formula import Formula
    from derivations.language.from_sympy import call
    from derivations.model import Model
    from derivations.sheet import properties
    from derivations.verifier.audit import audit
    from derivations.verifier.verdict import Verdict
    from derivations.verifier.verify import verify
    from numeric.compiled import lambdify
    from numeric.cross_check import cross_check
    from numeric.estimation.compare import compare
    from numeric.estimation.fit import Fit, fit, gof
    from numeric.forecasts import Forecast, forecast
    from numeric.likelihood import loglik
    from numeric.marginals import lagged_law, stationary_law
    from numeric.simulation import simulate
    from numeric.studies.power import gof_length, gof_power
    from numeric.studies.run import study
    from numeric.tail import tail_index
    from numeric.testing.gof import GofTest, gof_null
    from numeric.testing.weighted_chi2 import WeightedChi2
    from symcount import plot
    from symcount.datasets import dataset
    from symcount.files import read_counts

__version__ = "0.1.0"

_HOMES = {
    "derivations.catalogue": ("catalogue",),
    "derivations.engine.derive": ("derive",),
    "derivations.errors": (
        "SymcountError",
        "LanguageError",
        "NoClosedFormError",
        "LimitError",
        "ParameterError",
        "DataError",
        "UnsupportedError",
    ),
    "derivations.formula": ("Formula",),
    "derivations.language.from_sympy": ("call",),
    "derivations.model": ("Model",),
    "derivations.sheet": ("properties",),
    "derivations.verifier.audit": ("audit",),
    "derivations.verifier.verdict": ("Verdict",),
    "derivations.verifier.verify": ("verify",),
    "numeric.compiled": ("lambdify",),
    "numeric.cross_check": ("cross_check",),
    "numeric.estimation.compare": ("compare",),
    "numeric.estimation.fit": ("fit", "gof", "Fit"),
    "numeric.forecasts": ("forecast", "Forecast"),
    "numeric.likelihood": ("loglik",),
    "numeric.marginals": ("stationary_law", "lagged_law"),
    "numeric.simulation": ("simulate",),
    "numeric.studies.power": ("gof_power", "gof_length"),
    "numeric.studies.run": ("study",),
    "numeric.tail": ("tail_index",),
    "numeric.testing.gof": ("gof_null", "GofTest"),
    "numeric.testing.weighted_chi2": ("WeightedChi2",),
    "symcount.datasets": ("dataset",),
    "symcount.files": ("read_counts",),
}
__all__ = [
    "DataError",
    "Fit",
    "Forecast",
    "Formula",
    "GofTest",
    "LanguageError",
    "LimitError",
    "Model",
    "NoClosedFormError",
    "ParameterError",
    "SymcountError",
    "UnsupportedError",
    "Verdict",
    "WeightedChi2",
    "audit",
    "call",
    "catalogue",
    "compare",
    "cross_check",
    "dataset",
    "derive",
    "fit",
    "forecast",
    "gof",
    "gof_length",
    "gof_null",
    "gof_power",
    "lagged_law",
    "lambdify",
    "loglik",
    "plot",
    "properties",
    "read_counts",
    "simulate",
    "stationary_law",
    "study",
    "tail_index",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("symcount.plot")
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(module), name)
            return globals()[name]
    raise AttributeError(f"module 'symcount' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
