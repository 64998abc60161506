"""What stands for a model wherever one is expected."""

from derivations.catalogue import catalogue, looks_like_name
from derivations.errors import LanguageError
from derivations.model import Model, from_text


def as_model(source: Model | str) -> Model:
    """A model, a catalogue name, or model text."""
    if isinstance(source, Model):
        return source
    if not isinstance(source, str):
        raise LanguageError(f"expected a Model, its text or a catalogue name; got {type(source).__name__}")
    return catalogue(source) if looks_like_name(source) else from_text(source)
