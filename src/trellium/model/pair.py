"""The .trans and .emit files: rows of `source target probability`, or of `source target` alone."""

import math
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from operator import not_
from pathlib import Path
from typing import IO

import numpy as np

from trellium.arrays import Floats
from trellium.display import format_number
from trellium.errors import MAX_TEXT_ROWS, FileError, TrelliumError
from trellium.files import PathLike, display_name, read_lines, split_fields

START = "#"
# In place of a probability: the first in the row "# #" of a .trans file, the others in an .emit
SPARSE = "sparse"
SILENT = "silent"
TIED = "tied"

_HALF = re.compile(r"\.(trans|emit)(\.gz)?$", re.IGNORECASE)


def base_name(path: PathLike) -> str | None:
    """The base name of the pair that `path` stands for, or None if it is no pair's."""
    name = os.fspath(path)
    if suffix := _HALF.search(name):
        return name[: suffix.start()]
    halves = _spellings(name, "trans") + _spellings(name, "emit")
    return name if not Path(name).is_file() and any(map(Path.exists, halves)) else None


def _spellings(base: str, kind: str) -> list[Path]:
    suffixes = (kind, kind.upper(), f"{kind}.gz", f"{kind}.gz".upper(), f"{kind.upper()}.gz")
    return [Path(f"{base}.{suffix}") for suffix in suffixes]


def names_of_pair(path: PathLike) -> list[Path]:
    """The .trans and .emit files for a base name, or for the name of one: its .gz goes for both."""
    name = os.fspath(path)
    suffix = _HALF.search(name)
    if suffix is None:
        return [Path(f"{name}.trans"), Path(f"{name}.emit")]
    kinds = ("TRANS", "EMIT") if suffix[1].isupper() else ("trans", "emit")
    kinds_as_typed = (suffix[1] if kind.lower() == suffix[1].lower() else kind for kind in kinds)
    return [Path(f"{name[: suffix.start()]}.{kind}{suffix[2] or ''}") for kind in kinds_as_typed]


def find_pair(path: PathLike) -> list[Path]:
    """The .trans and .emit files to read, whose extensions may be in capitals or end in .gz."""
    base = _HALF.sub("", os.fspath(path))
    return [
        next(filter(Path.exists, [named, *_spellings(base, kind)]), named)
        for named, kind in zip(names_of_pair(path), ("trans", "emit"), strict=True)
    ]


def model_files(path: PathLike | None) -> list[PathLike]:
    """Every file that the model `path` stands for, to keep an output from replacing one."""
    if path is None:
        return []
    return [path] if base_name(path) is None else [*find_pair(path)]


def check_newest(path: PathLike) -> None:
    """Refuse a name that would open one model while a newer one goes by the same base name."""
    name = os.fspath(path)
    found = [file for file in (Path(name), *_spellings(name, "trans")) if file.is_file()]
    if _HALF.search(name) or len(found) < 2:
        return
    newest = max(found, key=lambda file: file.stat().st_mtime_ns)
    if newest != found[0]:
        cause = f"this could be {found[0]} or the newer {newest}"
        raise FileError(name, None, f"{cause}: name {newest} in full, or rename one of them")


@dataclass
class PairRows:
    """A file's rows, by column. A probability is kept as it was typed, and is "" if left out."""

    file: str
    lines: list[int] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)

    def error(self, row: int, cause: str) -> FileError:
        return FileError(self.file, self.lines[row], cause)

    def taken(self, *words: str) -> "PairRows":
        """Remove and return the rows that have one of these `words` in place of a probability."""
        found = PairRows(self.file)
        if not set(words).isdisjoint(self.numbers):
            is_marked = [number in words for number in self.numbers]
            for name in ("lines", "sources", "targets", "numbers"):
                column = getattr(self, name)
                setattr(found, name, list(compress(column, is_marked)))
                setattr(self, name, list(compress(column, map(not_, is_marked))))
        return found

    def probabilities(self) -> Floats:
        """NaN where one was left out."""
        with suppress(ValueError):  # the usual case needs no closer look
            values = np.fromiter(map(float, self.numbers), np.float64, len(self.numbers))
            if 0 <= values.min() <= values.max() <= 1:
                return values
        return np.array([self._probability(row) for row in range(len(self.numbers))])

    def _probability(self, row: int) -> float:
        if not (text := self.numbers[row]):
            return math.nan
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise self.error(row, f"the probability {text!r} is not a number")
        if not 0 <= value <= 1:
            fault = "negative" if value < 0 else "above 1"
            raise self.error(row, f"the probability {text} is {fault}")
        return value


def read_rows(path: PathLike, encoding: str = "utf-8") -> PairRows:
    rows = PairRows(display_name(path))
    for number, line in read_lines(path, encoding):
        fields = split_fields(line)
        if not fields:
            continue
        if not 2 <= len(fields) <= 3:
            cause = f"a row is two names and a probability, but this has {len(fields)} columns"
            raise FileError(rows.file, number, cause)
        if len(rows.lines) == MAX_TEXT_ROWS:
            raise FileError(rows.file, number, f"more rows than the limit of {MAX_TEXT_ROWS:,}")
        rows.lines.append(number)
        rows.sources.append(sys.intern(fields[0]))
        rows.targets.append(sys.intern(fields[1]))
        rows.numbers.append(fields[2] if len(fields) == 3 else "")
    if not rows.lines:
        raise FileError(rows.file, None, "the file has no rows")
    return rows


def check_names(names: list[str], noun: str) -> None:
    """Refuse names that would not read back as they are."""
    for name in names:
        if not name or name[0] == "\ufeff" or not set(" \t\n\r\0").isdisjoint(name):
            raise TrelliumError(f"a .trans or .emit file cannot hold the {noun} {name!r}")
    if noun == "state" and START in names:
        raise TrelliumError(f"a .trans file cannot hold a state called {START!r}, its start state")
    if len(set(names)) < len(names):
        raise TrelliumError(
            f"a .trans or .emit file cannot hold two {noun}s that are spelled alike"
        )


def write_rows(stream: IO[str], source: str, cells: Iterable[tuple[str, float]]) -> None:
    """Write the rows of one source, without those of probability 0."""
    stream.write("".join(f"{source} {target} {format_number(p)}\n" for target, p in cells if p))
