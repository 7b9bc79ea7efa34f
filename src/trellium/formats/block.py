"""Sequences as a reader hands them over: a bounded number at a time, with where they came from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from trellium.errors import FileError, SequenceError


class Entry(NamedTuple):
    """One sequence of a file."""

    lines: Any  # the line that it is on, or an array with the line of each position
    values: Any  # symbols, or an array of numbers, row after row
    labels: list[str] | None = None
    name: str | None = None
    weight: float = 1.0


@dataclass
class Places:
    """Where some sequences are in their file."""

    file: str
    lines: list[Any]

    def error(self, error: SequenceError, first: int = 0) -> FileError:
        """`error` as a place in the file, if the first of these sequences is number `first`."""
        lines = self.lines[error.sequence - first]
        if isinstance(lines, int):
            return FileError(self.file, lines, f"position {error.position + 1}: {error.cause}")
        return FileError(self.file, lines[min(error.position, len(lines) - 1)], error.cause)


def in_blocks(entries: Iterable[Entry], size: int) -> Iterator[list[Entry]]:
    """Runs of whole sequences that hold about `size` values."""
    block, held = [], 0
    for entry in entries:
        block.append(entry)
        held += len(entry.values) + 4
        if held >= size:
            yield block
            block, held = [], 0
    if block:
        yield block
