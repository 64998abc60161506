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
        self.path = Path(path)
        self.header = json.dumps({"symcount study checkpoint": FORMAT, **design}, default=str) + "\n"

    def finished(self) -> Iterator[tuple[tuple[int, int, int], Tally]]:
        """A last line that was cut off is removed; a file that is not this study's is left untouched."""
        if not self.path.exists() or not self.path.stat().st_size:
            self.append_line(self.header)
            return
        with self.path.open("r+b") as file:
            if file.readline() != self.header.encode():
                raise DataError(f"{self.path} is not a checkpoint of this study; name another file, or remove it")
            for line in iter(file.readline, b""):
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                    return
                try:
                    task, tally = json.loads(line)
                except ValueError:
                    raise DataError(f"{self.path} is damaged; remove it to start the study again") from None
                yield tuple(task), tally

    def append_line(self, line: str) -> None:
        with self.path.open("a", encoding="ascii", newline="\n") as file:
            file.write(line)

    def save(self, task: tuple[int, int, int], tally: Tally) -> None:
        self.append_line(json.dumps([task, tally]) + "\n")
