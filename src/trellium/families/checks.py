"""Checking the arrays that a user gives as parameters."""

from collections.abc import Callable, Iterable
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats, read_only
from trellium.errors import TrelliumError

# Wide enough for rows that were normalised in float32.
_SUM_TOLERANCE = 1e-6
_MOST_ROUNDING = 0.03


def frozen(values: ArrayLike, name: str, *shapes: tuple[int | str, ...]) -> Floats:
    """A read-only float64 copy with one of `shapes`, in which a letter is any size from 1.

    A last axis of D, or a first axis of S, may be left out where its size is 1.
    """
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise TrelliumError(f"{name} must be a rectangular array of numbers") from None
    given = array.shape
    if array.ndim == len(shapes[0]) - 1 > 0 and shapes[0][-1] in ("D", 1):
        array = array[..., None]
    elif array.ndim == len(shapes[0]) - 1 > 0 and shapes[0][0] == "S":
        array = array[None]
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
    exponents = (Decimal(text.replace(",", ".")).as_tuple().exponent for text in numbers)
    halves = sum(10.0**last / 2 for last in exponents if isinstance(last, int) and last < -1)
    return min(max(halves, _SUM_TOLERANCE), _MOST_ROUNDING) + 1e-9


def distributions(rows: Floats, describe: Callable[[int], str]) -> Floats:
    """The `rows`, which must be probabilities that sum to 1. Rounded ones are scaled to do so."""
    if not rows.min() >= 0:
        row, column = np.argwhere(~(rows >= 0))[0]
        fault = "is negative" if rows[row, column] < 0 else "is not a number"
        raise TrelliumError(f"{describe(row)}: the probability {rows[row, column]} {fault}")
    with np.errstate(over="ignore"):
        sums = rows.sum(axis=1)
    inexact = abs(sums - 1) > _SUM_TOLERANCE
    if not np.count_nonzero(inexact):
        return rows
    for row in inexact.nonzero()[0]:
        if abs(sums[row] - 1) > rounding_allowed(map(repr, rows[row].tolist())):
            raise TrelliumError(f"{describe(row)}: the probabilities sum to {sums[row]:.9g}, not 1")
    return read_only(rows / np.where(inexact, sums, 1.0)[:, None])
