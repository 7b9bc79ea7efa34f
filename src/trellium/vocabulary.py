"""Names of states or symbols, and their ids."""

import copy
import operator
import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat

import numpy as np

from trellium.arrays import Array, Ints
from trellium.errors import TrelliumError

Name = str | int

MISSING = -1
UNKNOWN = -2

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_INT64 = range(-(2**63), 2**63)


def composed(text: str) -> str:
    """The one spelling (NFC) under which text is compared, however its accents were typed."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """The spelling under which the names of columns are compared, in any case."""
    return composed(text).strip().casefold()


def as_name(value: object) -> Name:
    """A plain string or integer, from NumPy's too."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating | np.bool_) and float(value).is_integer():
        return int(value)
    with suppress(TypeError):
        return int(operator.index(value))  # type: ignore[arg-type]
    raise TrelliumError(f"a name must be a string or an integer, not {reprlib.repr(value)}")


def is_missing(value: object) -> bool:
    """Whether this one value is None, NaN, masked or a data frame's NA."""
    equal: object = value == value
    return value is None or (equal is not True and equal is not np.True_)


def is_missing_code(values: Array, missing: str) -> Array:
    """Which values are the text `missing`, or the number that it spells."""
    found: Array = values.astype(str) == missing if values.dtype.kind == "O" else np.zeros(1, bool)
    with suppress(TypeError, ValueError):
        found = found | (values == float(missing))
    return found


class Vocabulary:
    """`size` distinct names in a fixed order. Without `names`, they are the integers from 0."""

    def __init__(self, names: Iterable[Name] | None, size: int, noun: str) -> None:
        self.noun = noun
        self.names = tuple(range(size) if names is None else map(as_name, names))
        self.is_range = names is None or self.names == tuple(range(size))
        if len(self.names) != size:
            raise TrelliumError(f"there are {len(self.names)} names for {size} {noun}s")
        if not self.is_range and len(set(self.names)) < size:
            raise TrelliumError(f"{noun} {Counter(self.names).most_common(1)[0][0]!r} comes twice")

    def subset(self, ids: Iterable[int]) -> "Vocabulary":
        """The names with these ids, in that order."""
        names = [self.names[index] for index in ids]
        return Vocabulary(names, len(names), self.noun)

    @staticmethod
    def of(names: "Iterable[Name] | Vocabulary | None", size: int, noun: str) -> "Vocabulary":
        """A vocabulary of these names. One that is given is reused, as it is checked already."""
        if isinstance(names, Vocabulary):
            return names if len(names) == size else Vocabulary(names.names, size, noun)
        return Vocabulary(names, size, noun)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def is_letters(self) -> bool:
        return all(isinstance(name, str) and len(composed(name)) == 1 for name in self.names)

    @cached_property
    def _ids(self) -> dict[object, int]:
        ids: dict[object, int] = dict(zip(self.names, range(len(self.names)), strict=True))
        for place, name in enumerate(self.names):
            if isinstance(name, str) and not name.isascii():
                ids.setdefault(composed(name), place)
        ids[None] = MISSING
        return ids

    @cached_property
    def _array(self) -> Array:
        if all(isinstance(name, int) and name in _INT64 for name in self.names):
            return np.array(self.names, np.int64)
        return np.array([*self.names, None], dtype=object)

    @cached_property
    def as_written(self) -> "Vocabulary":
        """The same names, but 1 and "1" stand for each other, as they must for a text file."""
        twins: dict[object, int] = {}
        for place, name in enumerate(self.names):
            if isinstance(name, int):
                twins[str(name)] = place
            elif name[-1:].isdecimal() and _INTEGER.fullmatch(name):
                twins[int(name)] = place
        lenient = copy.copy(self)
        lenient._ids = twins | self._ids
        return lenient

    def id(self, name: object) -> int:
        """The id of one name, which must be known."""
        found = self._find(name)
        if found < 0:
            raise TrelliumError(f"unknown {self.noun} {name!r}")
        return found

    def ids(self, names: Sequence[object]) -> Ints:
        """The id of each name: MISSING for None or NaN, and UNKNOWN for one not listed."""
        ids = np.fromiter(map(self._ids.get, names, repeat(UNKNOWN)), np.int64, len(names))
        for position in np.flatnonzero(ids == UNKNOWN).tolist():
            ids[position] = self._find(names[position])
        return ids

    def exact_ids(self, names: Sequence[object]) -> Ints | None:
        """A quicker `ids` for a few names; None unless all are there, spelled just so."""
        try:
            ids = [self._ids[name] for name in names]
        except (KeyError, TypeError):
            return None
        return None if MISSING in ids else np.array(ids, np.int64)

    def name_array(self, ids: Ints) -> Array:
        """The name of each id. Among text names, the id after the last is None, for missing."""
        return ids if self.is_range else self._array[ids]

    def _find(self, name: object) -> int:
        if name in self._ids:
            return self._ids[name]
        if isinstance(name, str):
            return self._ids.get(composed(name), UNKNOWN)
        return MISSING if is_missing(name) else UNKNOWN
