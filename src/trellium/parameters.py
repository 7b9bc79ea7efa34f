"""The kinds of parameter that a family can declare.

Checking a parameter, counting its free numbers, locking it and accelerating its training are all
derived from its kind.
"""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, Ints, read_only
from trellium.errors import TrelliumError

# Wide enough for rows that were normalised in float32.
_SUM_TOLERANCE = 1e-6
_MOST_ROUNDING = 0.03
_NEAR_BOUND = 1e-7


class Estimate:
    """A parameter's new values, which are valid by the way that they were made.

    A constructor takes these without checking or copying them, which would be much of the time
    that an iteration on a short series takes.
    """

    __slots__ = ("values",)

    def __init__(self, values: Floats) -> None:
        values.setflags(write=False)
        self.values = values

    def __array__(self, dtype: None = None, copy: bool | None = None) -> Floats:
        return self.values.copy()


class Real:
    """A parameter that may be any finite number, and the base of the other kinds.

    shapes: one or more that it may have, such as "K x D". K is the number of states, D the number
        of values in an observation, and any other letter a size that the parameters must agree on.
    optional: whether it may be None.
    """

    has_units = True  # whether `unconstrained` changes with the units of the data

    def __init__(self, *shapes: str, optional: bool = False) -> None:
        self.optional = optional
        self.shapes = [tuple(shape.split(" x ")) for shape in shapes or ["K x D"]]

    if TYPE_CHECKING:  # `Component.__setattr__` does the work

        @overload
        def __get__(self, owner: None, kind: type) -> Self: ...
        @overload
        def __get__(self, owner: object, kind: type) -> Floats: ...
        def __get__(self, owner: object, kind: type) -> Floats | Self: ...
        def __set__(self, owner: object, values: ArrayLike | None) -> None: ...

    def accepted(self, values: Floats, name: str) -> Floats:
        """What to keep of the values that a user gave."""
        self.check(values, name)
        return values

    def check(self, values: Floats, name: str) -> None:
        check_rows(np.isfinite(values), name, "not a finite number")

    def example(self, shape: tuple[int, ...]) -> Floats:
        """Any valid values."""
        return np.zeros(shape)

    def labels(self, shape: tuple[int, ...]) -> Ints:
        """A number for each cell, which is the same for cells that must be equal."""
        return np.arange(math.prod(shape)).reshape(shape)

    def at_bounds(self, values: Floats) -> Bools:
        """The cells that are at an edge of what is allowed."""
        return np.zeros(values.shape, np.bool_)

    def gap(self, value: float, rising: bool) -> float:
        """How far a value can go that way before it is at such an edge."""
        return np.inf

    def unconstrained(self, values: Floats) -> Floats:
        """The same cells, on a scale on which any numbers stand for valid ones."""
        return values

    def constrained(self, numbers: Floats) -> Floats:
        """The reverse of `unconstrained`."""
        return numbers


class Angle(Real):
    """A direction in radians. Training keeps it from -pi to pi."""

    def constrained(self, numbers: Floats) -> Floats:
        return np.where(abs(numbers) > np.pi, (numbers + np.pi) % (2 * np.pi) - np.pi, numbers)


class Positive(Real):
    """A number above 0 or, with `zero`, from 0; and at `most` so large."""

    has_units = False

    def __init__(self, *shapes: str, zero: bool = False, most: float = np.inf) -> None:
        super().__init__(*shapes)
        self._zero, self._most = zero, most

    def check(self, values: Floats, name: str) -> None:
        super().check(values, name)
        good = (values >= 0 if self._zero else values > 0) & (values <= self._most)
        limit = "" if self._most == np.inf else f", up to {self._most:g}"
        check_rows(good, name, f"must be {'from' if self._zero else 'above'} 0{limit}")

    def example(self, shape: tuple[int, ...]) -> Floats:
        return np.ones(shape)

    def at_bounds(self, values: Floats) -> Bools:
        return (values < _NEAR_BOUND * self._zero) | (values > 0.99 * self._most)

    def gap(self, value: float, rising: bool) -> float:
        return self._most - value if rising else value if self._zero else np.inf

    def unconstrained(self, values: Floats) -> Floats:
        return np.log(values)

    def constrained(self, numbers: Floats) -> Floats:
        return np.exp(numbers).clip(1e-300, self._most)


class Fraction(Real):
    """One probability in each cell, whatever the others are."""

    has_units = False

    def check(self, values: Floats, name: str) -> None:
        check_rows((values >= 0) & (values <= 1), name, "must be from 0 to 1")

    def example(self, shape: tuple[int, ...]) -> Floats:
        return np.full(shape, 0.5)

    def at_bounds(self, values: Floats) -> Bools:
        return (values < _NEAR_BOUND) | (values > 1 - _NEAR_BOUND)

    def gap(self, value: float, rising: bool) -> float:
        return 1 - value if rising else value

    def unconstrained(self, values: Floats) -> Floats:
        return np.arcsin(np.sqrt(values))

    def constrained(self, numbers: Floats) -> Floats:
        return np.square(np.sin(numbers))


class Probabilities(Real):
    """Distributions along the last axis. A zero stays zero, and they can take a Dirichlet prior."""

    has_units = False

    def accepted(self, values: Floats, name: str) -> Floats:
        rows = values.reshape(-1, values.shape[-1])
        return distributions(rows, lambda row: f"{name}, row {row}").reshape(values.shape)

    def example(self, shape: tuple[int, ...]) -> Floats:
        return np.full(shape, 1 / shape[-1])

    def at_bounds(self, values: Floats) -> Bools:
        return np.asarray(np.less(values, _NEAR_BOUND**1.5))

    def gap(self, value: float, rising: bool) -> float:
        return np.inf if rising else value

    def unconstrained(self, values: Floats) -> Floats:
        return np.sqrt(values)  # unlike its logarithm, this stays put as a probability dies out

    def constrained(self, numbers: Floats) -> Floats:
        """Only up to a factor in each row, which depends on the row's locked cells."""
        return numbers * numbers


class Covariances(Real):
    """Variances in the first of two `shapes`, or whole matrices in the second."""

    has_units = False

    def are_full(self, values: Floats | Bools) -> bool:
        return values.ndim > len(self.shapes[0])

    def check(self, values: Floats, name: str) -> None:
        super().check(values, name)
        if not self.are_full(values):
            return check_rows(values > 0, name, "a variance must be above 0")
        scales = np.sqrt(abs(values.diagonal(0, -2, -1)))
        lopsided = abs(values - values.mT) > 1e-7 * scales[..., None] * scales[..., None, :]
        check_rows(~lopsided, name, "the matrix is not symmetric")
        try:
            np.linalg.cholesky(values)
        except np.linalg.LinAlgError:
            least = np.linalg.eigvalsh(values)[..., 0]
            check_rows(least > least.min(), name, "not positive definite")

    def example(self, shape: tuple[int, ...]) -> Floats:
        full = len(shape) > len(self.shapes[0])
        return np.ones(shape) * (np.eye(shape[-1]) if full else 1.0)

    def labels(self, shape: tuple[int, ...]) -> Ints:
        cells = super().labels(shape)
        return np.minimum(cells, cells.mT) if len(shape) > len(self.shapes[0]) else cells

    def unconstrained(self, values: Floats) -> Floats:
        """Of a matrix: its Cholesky factor over the diagonal, with that diagonal's logarithms."""
        if not self.are_full(values):
            return np.log(values)
        factors, identity = np.linalg.cholesky(values), np.eye(values.shape[-1])
        diagonal = factors.diagonal(0, -2, -1)[..., None]
        return np.asarray(factors / diagonal + identity * (2 * np.log(diagonal) - 1))

    def constrained(self, numbers: Floats) -> Floats:
        if not self.are_full(numbers):
            return np.exp(numbers).clip(1e-300)
        diagonal = np.exp(numbers.diagonal(0, -2, -1) / 2)[..., None]
        factors = (np.tril(numbers, -1) + np.eye(numbers.shape[-1])) * diagonal
        return np.asarray(factors @ factors.mT)


def frozen(values: ArrayLike, name: str, *shapes: tuple[int | str, ...]) -> Floats:
    """A read-only float64 copy with one of `shapes`, in which a letter is any size from 1.

    A last axis of D may be left out where D is 1.
    """
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise TrelliumError(f"{name} must be a rectangular array of numbers") from None
    given = array.shape
    if array.ndim == len(shapes[0]) - 1 > 0 and shapes[0][-1] in ("D", 1):
        array = array[..., None]
    for shape in shapes:
        if len(shape) == array.ndim and all(
            size > 0 if isinstance(wanted, str) else size == wanted
            for size, wanted in zip(array.shape, shape, strict=True)
        ):
            array.setflags(write=False)
            return array
    wanted = " or ".join(" x ".join(map(str, shape)) for shape in shapes)
    raise TrelliumError(f"{name} must have the shape {wanted}, not {given}")


def check_rows(good: Bools, name: str, fault: str) -> None:
    """Name the first row that is not `good` throughout."""
    if np.count_nonzero(good) < good.size:
        raise TrelliumError(f"{name}, row {np.argwhere(~good)[0, 0]}: {fault}")


def rounding_allowed(numbers: Iterable[str]) -> float:
    """How far from 1 probabilities may sum, if they were rounded by hand to these `numbers`.

    That is half a unit in the last place of each that has two decimals or more.
    """
    places = (Decimal(text.replace(",", ".")).as_tuple().exponent for text in numbers)
    halves = sum(10.0**place / 2 for place in places if isinstance(place, int) and place < -1)
    return min(max(halves, _SUM_TOLERANCE), _MOST_ROUNDING) + 1e-9


def distributions(rows: Floats, describe: Callable[[int], str]) -> Floats:
    """The `rows`, which must be probabilities that sum to 1. Rounded ones are scaled to do so."""
    if not rows.min() >= 0:
        row, column = np.argwhere(~(rows >= 0))[0]
        fault = "is negative" if rows[row, column] < 0 else "is not a number"
        raise TrelliumError(f"{describe(row)}: the probability {rows[row, column]} {fault}")
    with np.errstate(over="ignore"):
        sums = rows.sum(axis=1)
    if not np.count_nonzero(inexact := abs(sums - 1) > _SUM_TOLERANCE):
        return rows
    for row in inexact.nonzero()[0]:
        if abs(sums[row] - 1) > rounding_allowed(map(repr, rows[row].tolist())):
            raise TrelliumError(f"{describe(row)}: the probabilities sum to {sums[row]:.9g}, not 1")
    return read_only(rows / np.where(inexact, sums, 1.0)[:, None])
