"""Short names for the array types in signatures, and the few array helpers that all layers use."""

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
    if not (flags := array.flags).writeable and flags.c_contiguous:
        return array
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def log(probabilities: Floats) -> Floats:
    """The natural logarithm, with -inf for zero and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)
