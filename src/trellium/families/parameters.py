"""The kinds of parameter that a family can declare.

A kind says which values are valid, and on what scale they are free numbers.
"""

import math
from typing import TYPE_CHECKING, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, Ints, log
from trellium.errors import MAX_COUNT
from trellium.families.checks import check_rows, distributions

_NEAR_BOUND = 1e-7
_TINY = 1e-300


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

    if TYPE_CHECKING:  # `Family.__setattr__` does the work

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

    def within_range(self, values: Floats) -> Floats:
        """An M-step's estimates, moved to the edge of their range, or to NaN if it is open."""
        return values

    def example(self, shape: tuple[int, ...]) -> Floats:
        """Any valid values."""
        return np.zeros(shape)

    def labels(self, shape: tuple[int, ...]) -> Ints | None:
        """If some cells must be equal, each one's flat index or that of the first such cell."""
        return None

    def absorbed(self, values: Floats) -> Bools | None:
        """The cells that training cannot move, such as a probability of zero, if it has any."""
        return None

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
        self._zero = zero
        self._most = most

    def check(self, values: Floats, name: str) -> None:
        super().check(values, name)
        good = (values >= 0 if self._zero else values > 0) & (values <= self._most)
        limit = "" if self._most == np.inf else f", up to {self._most:g}"
        check_rows(good, name, f"must be {'from' if self._zero else 'above'} 0{limit}")

    def within_range(self, values: Floats) -> Floats:
        return np.where((values > 0) | self._zero, np.minimum(values, self._most), np.nan)

    def example(self, shape: tuple[int, ...]) -> Floats:
        return np.ones(shape)

    def at_bounds(self, values: Floats) -> Bools:
        return (values < _NEAR_BOUND * self._zero) | (values > 0.99 * self._most)

    def gap(self, value: float, rising: bool) -> float:
        return self._most - value if rising else value if self._zero else np.inf

    def unconstrained(self, values: Floats) -> Floats:
        return log(values) if self._zero else np.log(values)

    def constrained(self, numbers: Floats) -> Floats:
        least = 0.0 if self._zero else _TINY
        return np.minimum(np.maximum(np.exp(numbers), least), min(self._most, 1 / _TINY))


class Rate(Positive):
    """An expected count. One of 0 rules out every event, so it stays 0."""

    def __init__(self, *shapes: str) -> None:
        super().__init__(*shapes, zero=True, most=MAX_COUNT)

    def absorbed(self, values: Floats) -> Bools:
        return np.asarray(values == 0)


class Fraction(Real):
    """One probability in each cell. 0 and 1 stay as they are, and it can take a beta prior."""

    has_units = False

    def absorbed(self, values: Floats) -> Bools:
        return np.asarray((values == 0) | (values == 1))

    def check(self, values: Floats, name: str) -> None:
        check_rows((values >= 0) & (values <= 1), name, "must be from 0 to 1")

    def within_range(self, values: Floats) -> Floats:
        return values.clip(0, 1)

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

    def absorbed(self, values: Floats) -> Bools:
        return np.asarray(values == 0)

    def accepted(self, values: Floats, name: str) -> Floats:
        rows = values.reshape(-1, values.shape[-1])
        return distributions(rows, lambda row: f"{name}, row {row}").reshape(values.shape)

    def example(self, shape: tuple[int, ...]) -> Floats:
        return np.full(shape, 1 / shape[-1])

    def at_bounds(self, values: Floats) -> Bools:
        return np.asarray(np.less(values, _NEAR_BOUND**1.5))

    def gap(self, value: float, rising: bool) -> float:
        return np.inf if rising else value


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

    def within_range(self, values: Floats) -> Floats:
        if not self.are_full(values):
            return np.where(values > 0, values, np.nan)
        spreads = np.linalg.eigvalsh(np.nan_to_num(values))
        return np.where(spreads[..., :1, None] > 1e-14 * spreads[..., -1:, None], values, np.nan)

    def example(self, shape: tuple[int, ...]) -> Floats:
        full = len(shape) > len(self.shapes[0])
        return np.ones(shape) * (np.eye(shape[-1]) if full else 1.0)

    def labels(self, shape: tuple[int, ...]) -> Ints | None:
        if len(shape) == len(self.shapes[0]):
            return None
        cells = np.arange(math.prod(shape)).reshape(shape)
        return np.minimum(cells, cells.mT)

    def unconstrained(self, values: Floats) -> Floats:
        """Of a matrix: its Cholesky factor over its diagonal, mirrored, with that one's logs."""
        if not self.are_full(values):
            return np.log(values)
        factors = np.linalg.cholesky(values)
        identity = np.eye(values.shape[-1])
        diagonal = factors.diagonal(0, -2, -1)[..., None]
        below = factors / diagonal - identity
        return np.asarray(below + below.mT + identity * 2 * np.log(diagonal))

    def constrained(self, numbers: Floats) -> Floats:
        if not self.are_full(numbers):
            return np.minimum(np.maximum(np.exp(numbers), _TINY), 1 / _TINY)
        diagonal = np.exp(numbers.diagonal(0, -2, -1) / 2)[..., None]
        factors = (np.tril(numbers, -1) + np.eye(numbers.shape[-1])) * diagonal
        return np.asarray(factors @ factors.mT)
