"""Short names for the array types in signatures, and the few array helpers that all layers use."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
Floats = np.ndarray[Any, np.dtype[np.float64]]
Ints = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]
Bools = np.ndarray[Any, np.dtype[np.bool_]]


def for_kernel(array: Array, dtype: type = np.float64) -> Array:
    """In C order and writable, without a copy if it is already: other layouts compile anew."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable and array.flags.aligned else array.copy()


def read_only(array: Array) -> Array:
    """A view in C order that cannot be written to, which is how kernels take parameters."""
    flags = array.flags
    if not flags.writeable and flags.c_contiguous:
        return array
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def log(probabilities: Floats) -> Floats:
    """The natural logarithm, with -inf for zero and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def ratio(top: Floats, bottom: Floats, otherwise: Floats | float = 0.0) -> Floats:
    """`top / bottom` where `bottom` is above 0, and `otherwise` elsewhere."""
    if np.count_nonzero(bottom > 0) == bottom.size:
        return top / bottom
    return np.divide(top, bottom, out=np.zeros(top.shape) + otherwise, where=bottom > 0)


def owners_of(positions: Ints, offsets: Ints) -> Ints:
    """The sequence that each position is in, where sequence i begins at `offsets[i]`."""
    return offsets.searchsorted(positions, "right") - 1


def offsets_of(lengths: Iterable[int]) -> Ints:
    """Where each of these lengths begins if they are laid end to end, and where the last ends."""
    sizes = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def slices(begin: int, end: int, size: int) -> list[slice]:
    """The slices that cover `begin` up to `end`, each of `size` places but for the last."""
    return [slice(start, min(start + size, end)) for start in range(begin, end, size)]


def solve_normal_equations(curvatures: Floats, slopes: Floats) -> Floats:
    """A Newton step, for semi-definite matrices in any units. It is 0 where they say nothing."""
    units = np.sqrt(abs(curvatures.diagonal(0, -2, -1)))[..., None]
    units = np.where(units > 1e-150, units, np.inf)
    scaled = curvatures / units / units.mT
    pulls = slopes / units
    if not math.isfinite(scaled.sum() + pulls.sum()):
        scaled = np.nan_to_num(scaled)
        pulls = np.nan_to_num(pulls)
    return np.asarray(np.linalg.solve(scaled + 1e-12 * np.eye(units.shape[-2]), pulls) / units)


def dense_for_kernel(array: Floats) -> Floats:
    """Like `for_kernel`, for a kernel that takes Fortran order too, which spares a copy."""
    flags = array.flags
    if flags.forc and flags.behaved and array.dtype == np.float64:
        return array
    return for_kernel(array)


def one_hot(columns: Ints, count: int, weights: Floats) -> Floats:
    """T x `count`, with each row's weight in its one column."""
    table = np.zeros((len(columns), count))
    table[np.arange(len(columns)), columns] = weights
    return table
