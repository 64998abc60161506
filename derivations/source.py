"""What stands for a model wherever one is expected."""

import os
from pathlib import Path

from derivations.catalogue import catalogue, looks_like_name
from derivations.errors import LanguageError
from derivations.model import Model, file_text, from_text, looks_like_file

Source = Model | str | os.PathLike[str]


def as_model(source: Source) -> Model:
    """A model, a catalogue name, model text, or the path of a file of it. A string never opens a file."""
    if isinstance(source, Model):
        return source
    if isinstance(source, os.PathLike):
        return from_text(file_text(source), Path(source).name)
    if not isinstance(source, str):
        raise LanguageError(f"expected a Model, its text, a catalogue name or a Path; got {type(source).__name__}")
    return catalogue(source) if looks_like_name(source) else from_text(source)


def located(source: str, folder: Path = Path()) -> str | Path:
    """For the command line and TOML, which have only strings: a path from `folder`, if the string names a file."""
    path = folder / os.path.expanduser(source)
    return path if os.path.isfile(path) or looks_like_file(source) else source
