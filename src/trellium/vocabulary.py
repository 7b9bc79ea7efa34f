"""Names of states or symbols, and their ids."""

import operator
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from trellium.arrays import Array, Ints
from trellium.errors import TrelliumError

Name = str | int

MISSING = -1
UNKNOWN = -2


def composed(text: str) -> str:
    """The one spelling (NFC) under which text is compared, however its accents were typed."""
    return unicodedata.normalize("NFC", text)


def as_name(value: Any) -> Name:
    """A plain string or integer, from NumPy's too."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating | np.bool_) and float(value).is_integer():
        return int(value)
    try:
        return int(operator.index(value))
    except TypeError:
        raise TrelliumError(f"a name must be a string or an integer, not {value!r}") from None


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN or a data frame's NA."""
    return value is None or ((value == value) is not True and (value == value) is not np.True_)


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

    @staticmethod
    def of(names: "Iterable[Name] | Vocabulary | None", size: int, noun: str) -> "Vocabulary":
        """Training hands a vocabulary from model to model, and need not check it each time."""
        if isinstance(names, Vocabulary):
            return names if len(names) == size else Vocabulary(names.names, size, noun)
        return Vocabulary(names, size, noun)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def is_letters(self) -> bool:
        return all(isinstance(name, str) and len(composed(name)) == 1 for name in self.names)

    @cached_property
    def _ids(self) -> dict[Any, int]:
        exact = {name: i for i, name in enumerate(self.names)}
        others = {composed(name): i for name, i in exact.items() if isinstance(name, str)}
        return {None: MISSING, **others, **exact}

    @cached_property
    def _array(self) -> Array:
        numbers = all(isinstance(name, int) for name in self.names)
        return np.array(self.names) if numbers else np.array([*self.names, None], dtype=object)

    def id(self, name: Any) -> int:
        """The id of one name, which must be known."""
        found = self._find(name)
        if found < 0:
            raise TrelliumError(f"unknown {self.noun} {name!r}")
        return found

    def ids(self, names: Sequence[Any]) -> Ints:
        """The id of each name: MISSING for None or NaN, and UNKNOWN for a stranger."""
        ids = np.fromiter(map(self._ids.get, names, repeat(UNKNOWN)), np.int64, len(names))
        for position in np.flatnonzero(ids == UNKNOWN).tolist():
            ids[position] = self._find(names[position])
        return ids

    def name_array(self, ids: Ints) -> Array:
        """The name of each id. Among text names, the id after the last is None, for missing."""
        return ids if self.is_range else self._array[ids]

    def _find(self, name: Any) -> int:
        if name in self._ids:
            return self._ids[name]
        if isinstance(name, str):
            return self._ids.get(composed(name), UNKNOWN)
        return MISSING if is_missing(name) else UNKNOWN
