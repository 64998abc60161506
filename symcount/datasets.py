"""The real series that ship with the package; their sources are in data/README.md."""

from pathlib import Path
from typing import Any

from derivations.errors import DataError
from symcount.files import read_counts

FILES = {path.stem: path for path in sorted((Path(__file__).parent / "data").glob("*.csv"))}


def dataset(name: str) -> Any:
    """The series "discoveries" or "strikes", as a pandas Series."""
    if name not in FILES:
        raise DataError(f"there is no series called {name}; there are {', '.join(FILES)}")
    return read_counts(FILES[name]).rename(name)
