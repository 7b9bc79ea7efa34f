"""Checking a model's numbers, and the rules that training changes them by."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.errors import TrelliumError

# Wide enough for rows that were normalised in float32.
_SUM_TOLERANCE = 1e-6


class Frozen:
    """An object whose attributes are set once."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__:
            raise AttributeError(f"{type(self).__name__} is immutable: build a new one")
        self.__dict__[name] = value


def frozen(values: Any, name: str, *shapes: tuple[int | str, ...]) -> Floats:
    """A read-only float64 copy with one of `shapes`, in which a letter is any size from 1."""
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise TrelliumError(f"{name} must be a rectangular array of numbers") from None
    for shape in shapes:
        if len(shape) == array.ndim and all(
            size > 0 if isinstance(wanted, str) else size == wanted
            for size, wanted in zip(array.shape, shape, strict=True)
        ):
            array.flags.writeable = False
            return array
    wanted = " or ".join(" x ".join(map(str, shape)) for shape in shapes)
    raise TrelliumError(f"{name} must have the shape {wanted}, not {array.shape}")


def check_rows(good: Bools, name: str, fault: str) -> None:
    """Name the first row that is not `good` throughout."""
    if not good.all():
        raise TrelliumError(f"{name}, row {np.argwhere(~good)[0, 0]}: {fault}")


def check_distributions(rows: Floats, describe: Callable[[int], str]) -> None:
    """Each row must hold probabilities that sum to 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = rows.sum(axis=1)
    if not rows.min() >= 0:
        row, column = np.argwhere(~(rows >= 0))[0]
        fault = "is negative" if rows[row, column] < 0 else "is not a number"
        raise TrelliumError(f"{describe(row)}: the probability {rows[row, column]} {fault}")
    if (wrong := abs(sums - 1) > _SUM_TOLERANCE).any():
        row = wrong.argmax()
        raise TrelliumError(f"{describe(row)}: the probabilities sum to {sums[row]:.9g}, not 1")


@dataclass(frozen=True)
class Rules:
    """For each parameter by name, the cells that are locked and their Dirichlet concentrations."""

    locks: Mapping[str, Bools] = field(default_factory=dict)
    priors: Mapping[str, Floats] = field(default_factory=dict)

    def locked(self, name: str, like: Floats) -> Bools:
        return self.locks[name] if name in self.locks else np.zeros(like.shape, np.bool_)

    def keep(self, name: str, new: Floats, old: Floats) -> Floats:
        """`new`, but `old` in the locked cells and where there was no data to estimate from."""
        return np.where(self.locked(name, old) | ~np.isfinite(new), old, new)

    def rows(self, name: str, counts: Floats, old: Floats) -> Floats:
        """The likeliest distributions given `counts`. A row without any stays as it was.

        The free cells of a row share what its locked cells leave. A prior revives no zero.
        """
        if name in self.priors:
            counts = np.maximum(counts + (self.priors[name] - 1) * (old > 0), 0)
        locked, free_mass = self.locks.get(name), 1.0
        if locked is not None:
            counts = np.where(locked, 0.0, counts)
            free_mass = np.where(locked, 0.0, old).sum(axis=-1, keepdims=True)
        totals = counts.sum(axis=-1, keepdims=True)
        if locked is None and totals.all():
            return np.asarray(counts / totals)
        with np.errstate(invalid="ignore"):
            return self.keep(name, counts / totals * free_mass, old)

    def random_rows(self, name: str, old: Floats, rng: np.random.Generator) -> Floats:
        """Distributions drawn evenly from all those with the zeros and locked cells of `old`."""
        draws = np.where(old > 0, rng.standard_exponential(old.shape), 0.0)
        return Rules(self.locks).rows(name, draws, old)

    def free_in_rows(self, name: str, rows: Floats) -> int:
        """How many numbers training chooses in these distributions."""
        free = np.count_nonzero((rows > 0) & ~self.locked(name, rows), axis=-1)
        return int(np.maximum(free - 1, 0).sum())
