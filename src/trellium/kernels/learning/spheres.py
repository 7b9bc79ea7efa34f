"""Distributions as free numbers: the stereographic projection of their square roots, and back.

Distribution r has a pole, which is the cell `poles[r]`, and the other free cells
`cells[bounds[r] : bounds[r + 1]]`, each of which has a number. Tables have a row for each model.
"""

import math

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, lean

_LOST_IN_ROUNDING = 1e-28  # a probability that is worked out as what the rest of its row leave


@kernel
@lean
def project(values: Floats, poles: Ints, bounds: Ints, cells: Ints, numbers: Floats) -> None:
    """Fill `numbers`."""
    for model in range(len(values)):
        for row in range(len(poles)):
            pole = values[model, poles[row]]
            total = pole + 1e-300
            for number in range(bounds[row], bounds[row + 1]):
                total += values[model, cells[number]]
            scale = math.sqrt(total) + math.sqrt(pole)
            for number in range(bounds[row], bounds[row + 1]):
                numbers[model, number] = math.sqrt(values[model, cells[number]]) / scale


@kernel
@lean
def lift(
    numbers: Floats, poles: Ints, bounds: Ints, cells: Ints, masses: Floats, values: Floats
) -> None:
    """Fill the free cells of `values`, so that those of each distribution add up to its mass."""
    for model in range(len(values)):
        for row in range(len(poles)):
            half = 0.0
            for number in range(bounds[row], bounds[row + 1]):
                half += 0.5 * numbers[model, number] * numbers[model, number]
            total = (0.5 + half) * (0.5 + half)
            pole = (0.5 - half) * (0.5 - half)
            if pole < _LOST_IN_ROUNDING:
                pole = 0.0
            values[model, poles[row]] = pole / total * masses[row]
            for number in range(bounds[row], bounds[row + 1]):
                square = numbers[model, number] * numbers[model, number]
                values[model, cells[number]] = square / total * masses[row]
