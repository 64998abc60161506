"""Reading the TOML files of claims and of studies."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from derivations.errors import DataError, SymcountError
from derivations.language.arithmetic import suggestion
from derivations.model import Model
from derivations.source import as_model, located


def read_toml(path: str | os.PathLike[str], version: int) -> dict[str, Any]:
    try:
        content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        hint = "; write LaTeX in 'single quotes', in which a backslash is plain" if "'\\'" in str(error) else ""
        raise DataError(f"{path} is not TOML in UTF-8: {error}{hint}") from None
    if content.get("format", version) != version:
        raise DataError(f"{path} has format {content['format']}, and this version of symcount reads format {version}")
    return content


def checked(table: Any, allowed: Mapping[str, Any], where: str) -> dict[str, Any]:
    """A misspelt key must not silently drop an assumption."""
    if not isinstance(table, dict):
        raise DataError(f"{where} must be a table")
    for key, value in table.items():
        if key not in allowed:
            raise DataError(
                f"{where} has the unknown key {key}{suggestion(key, allowed) or '; it may have ' + ', '.join(allowed)}"
            )
        if not isinstance(value, allowed[key]):
            raise DataError(f"{key} in {where} has the wrong type")
    return table


def model_in(file: Path, source: str, key: str = "model") -> Model:
    """The model that a TOML file gives. A path starts from that file's folder, so the two can move together."""
    try:
        return as_model(located(source, file.parent))
    except SymcountError as error:
        raise type(error)(f"{key} in {file.name}: {error.message}", error.place) from None
