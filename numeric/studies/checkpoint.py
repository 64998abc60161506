"""A file of finished chunks, one JSON line each, from which an interrupted study resumes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from derivations.errors import DataError
from numeric.studies.design import Tally

FORMAT = 1


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], design: dict[str, Any]) -> None:
        self.path, self.settings = Path(path), len(design["settings"])
        self.header = json.dumps({"symcount study checkpoint": FORMAT, **design}, default=str) + "\n"

    def finished(self) -> Iterator[tuple[tuple[int, int, int], Tally]]:
        """A last line that was cut off is removed; a file that is not this study's is left untouched."""
        try:
            file = self.path.open("a+b")
        except OSError as error:
            raise DataError(f"{self.path} cannot be used as a checkpoint: {error.strerror}") from None
        with file:
            file.seek(0)
            header = self.header.encode()
            if not header.startswith(begun := file.readline(len(header))):
                raise DataError(f"{self.path} is not a checkpoint of this study; name another file, or remove it")
            if begun != header:  # a new file, or one that was cut off in its first line
                file.write(header[len(begun) :])
                return
            for line in iter(file.readline, b""):
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                    return
                yield self._entry(line)

    def _entry(self, line: bytes) -> tuple[tuple[int, int, int], Tally]:
        try:
            (setting, chunk, count), tally = json.loads(line)
            if all(type(n) is int and n >= 0 for n in (setting, chunk, count)) and setting < self.settings:
                return (setting, chunk, count), {key: float(value) for key, value in tally.items()}
        except (ValueError, TypeError, AttributeError):
            pass
        raise DataError(f"{self.path} is damaged; remove it to start the study again")

    def save(self, task: tuple[int, int, int], tally: Tally) -> None:
        with self.path.open("ab") as file:
            file.write(json.dumps([task, tally]).encode() + b"\n")
