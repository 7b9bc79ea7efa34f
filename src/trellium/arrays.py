"""Short names for the array types in signatures, and the one layout that kernels take."""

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
