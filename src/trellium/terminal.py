"""Laying text out for a terminal."""

import unicodedata
from collections.abc import Iterable


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.category(character) == "Mn" for character in text)


def aligned(rows: Iterable[Iterable[object]], indent: str = "  ") -> str:
    """A table with its columns lined up at the left."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "\n".join((indent + line).rstrip() for line in lines)
