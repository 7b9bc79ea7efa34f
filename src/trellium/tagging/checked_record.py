"""Taking arrays from a model file. Kernels index without checking, so nothing is taken on trust."""

from typing import TypeVar

import numpy as np

from trellium.arrays import Array, Floats, Ints
from trellium.storage import Record, Unavailable

_LARGEST = 1e20

Number = TypeVar("Number", int, float)


class CheckedRecord:
    """Each method returns a fresh array of one dtype, or raises ValueError."""

    def __init__(self, record: Record) -> None:
        self.header, self._arrays = record.header, record.arrays

    def names(self, key: str) -> list[str]:
        names = self.header[key]
        require(type(names) is list and all(names), key)
        require(all(issubclass(kind, str) for kind in set(map(type, names))), key)
        return list(names)

    def number(self, key: str, kind: type[Number], low: float, high: float) -> Number:
        require(type(self.header[key]) is kind and low <= self.header[key] <= high, key)
        return kind(self.header[key])

    def flag(self, key: str) -> bool:
        require(type(self.header[key]) is bool, key)
        return bool(self.header[key])

    def check_version(self, key: str, version: int) -> None:
        """Weights are stored under hashes of features, and mean nothing with other features."""
        if (found := self.number(key, int, 1, _LARGEST)) != version:
            raise Unavailable(
                f"its features are of version {found}, not {version}; upgrade Trellium"
            )

    def ints(self, name: str, size: int | None, below: int, dtype: type = np.int32) -> Ints:
        """`size` integers, or any number of them, from 0 up to but without `below`."""
        array = self._vector(name, size, "iu")
        require(not len(array) or (array.min() >= 0 and array.max() < below), name)
        return array.astype(dtype)

    def floats(self, name: str, size: int | None, least: float = 1 / _LARGEST) -> Floats:
        """Positive numbers by default, and never so extreme that a few of them overflow."""
        array = self._vector(name, size, "f").astype(np.float64)
        require(not len(array) or (array.min() >= least and array.max() <= _LARGEST), name)
        return array

    def offsets(self, name: str, rows: int | None, total: int, shortest: int, longest: int) -> Ints:
        """Offsets that cut `total` items into rows, from the stored lengths of those."""
        sizes = self.ints(name, rows, longest + 1, np.int64)
        require(sizes.sum() == total and (sizes >= shortest).all(), name)
        return np.append(0, sizes.cumsum())

    def _vector(self, name: str, size: int | None, kinds: str) -> Array:
        array = self._arrays[name]
        require(array.ndim == 1 and array.dtype.kind in kinds and size in (None, len(array)), name)
        return array


def require(condition: object, name: str) -> None:
    if not condition:
        raise ValueError(f"{name} does not fit the rest of the model")


def compact(values: Array) -> Array:
    """Integers from 0 in the narrowest type that holds them."""
    return values.astype(np.min_scalar_type(values.max(initial=0))).ravel()
