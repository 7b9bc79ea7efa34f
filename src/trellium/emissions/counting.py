"""What the families of whole-number observations share."""

import functools
import math

import numpy as np

from trellium.arrays import Floats
from trellium.batch import Batch, error_at
from trellium.emissions.moments import weighted_sums
from trellium.limits import MAX_COUNT

_TABLE_SIZE = 4096


def check_whole_numbers(batch: Batch) -> None:
    values = batch.values
    wrong = (values < 0) | (values > MAX_COUNT) | (np.floor(values) < values)
    if wrong.any():
        position, column = np.argwhere(wrong)[0]
        cause = f"{values[position, column]:g} is not a count: a whole number up to {MAX_COUNT:.0e}"
        raise error_at(batch.offsets, position, cause)


@functools.cache
def _small_log_factorials() -> Floats:
    return np.array([math.lgamma(n + 1) for n in range(_TABLE_SIZE)])


def log_factorials(counts: Floats) -> Floats:
    if counts.max(initial=0) < _TABLE_SIZE:
        return _small_log_factorials().take(counts.astype(np.intp))
    large = counts >= _TABLE_SIZE
    logs = log_factorials(np.where(large, 0.0, counts))
    n = counts[large]  # Stirling's series; its next term is below the rounding error
    logs[large] = n * np.log(n) - n + 0.5 * np.log(2 * np.pi * n) + 1 / (12 * n)
    return logs


def log_products(rates: Floats, counts: Floats) -> Floats:
    """The log of the product of rate ** count / count!, for K x D `rates` and D x T `counts`."""
    logs: Floats = np.einsum("kd,dt->kt", np.log(np.where(rates > 0, rates, 1.0)), counts)
    logs -= log_factorials(counts).sum(axis=0)
    if not rates.all():
        logs[(rates == 0) @ (counts > 0)] = -np.inf
    return logs


def weighted_counts(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each state's total weight (K), and its weighted counts (K x D)."""
    return weighted_sums(values, weights, np.zeros((weights.shape[1], values.shape[1])))[:2]
