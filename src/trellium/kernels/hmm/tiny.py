"""Arithmetic on probabilities that cannot underflow.

A probability is kept as itself while a float has room for all its digits, and below that as its
logarithm. The sign tells the two apart, and zero is -inf. So the usual case costs one
multiplication and a test, and only what would have been lost pays for `log` and `exp`.
"""

import math

import numpy as np

from trellium.arrays import Floats
from trellium.kernels.compiler import lean

ZERO = -math.inf
_SMALLEST = 1e-290  # that is kept as itself
LOG_SMALLEST = math.log(_SMALLEST)
NEGLIGIBLE = -50.0  # the logarithm of a share that cannot change a sum


@lean
def to_log(probability: float) -> float:
    if probability > 0:
        return math.log(probability)
    return ZERO if probability == 0 else probability


@lean
def from_log(logarithm: float) -> float:
    return math.exp(logarithm) if logarithm > LOG_SMALLEST else logarithm


def from_logs(logarithms: Floats) -> Floats:
    """`from_log` of a whole array."""
    probabilities = np.exp(np.maximum(logarithms, LOG_SMALLEST))
    np.copyto(probabilities, logarithms, where=logarithms <= LOG_SMALLEST)
    return probabilities


@lean
def times(left: float, right: float) -> float:
    """Either may also be an ordinary float of any size, such as 0."""
    if left > 0 and left * right > _SMALLEST:
        return left * right
    return from_log(to_log(left) + to_log(right))


@lean
def over(top: float, bottom: float, log_bottom: float) -> float:
    """Zero over anything is zero."""
    if top > 0 and bottom > 0 and top / bottom > _SMALLEST:
        return top / bottom
    return from_log(to_log(top) - log_bottom) if top > ZERO else ZERO


@lean
def plus(left: float, right: float) -> float:
    if left > 0 and right > 0:
        return left + right
    larger = left if left > right else right
    smaller = right if left > right else left
    if smaller == ZERO or larger > 1e20 * _SMALLEST:
        return larger
    top = to_log(larger)
    if smaller - top < NEGLIGIBLE:
        return larger
    return from_log(top + math.log(1 + math.exp(smaller - top)))
