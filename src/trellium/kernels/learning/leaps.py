"""The extrapolation by which EM is accelerated (Varadhan and Roland 2008)."""

import math

from trellium.arrays import Bools, Floats
from trellium.kernels.compiler import kernel, lean


@kernel
@lean
def leap(points: Floats, measured: Bools, moving: Bools, lengths: Floats, leaps: Floats) -> None:
    """Fill `leaps` (S x P) with where each run is heading, by three `points` (3 x S x P).

    The `measured` numbers decide how many steps long a leap is. `lengths` has the most for each
    run, and is lowered to that. Any number that is not `moving` stays at its last point.
    """
    for run in range(len(leaps)):
        pace = 0.0
        turn = 0.0
        for number in range(leaps.shape[1]):
            change = points[1, run, number] - points[0, run, number]
            bend = points[2, run, number] - points[1, run, number] - change
            if measured[number] and math.isfinite(bend):  # the logarithm of a rate of zero is not
                pace += change * change
                turn += bend * bend
        if not pace > turn:
            lengths[run] = 1.0
        elif pace < turn * lengths[run] * lengths[run]:
            lengths[run] = math.sqrt(pace / turn)
        steps = lengths[run]
        for number in range(leaps.shape[1]):
            change = points[1, run, number] - points[0, run, number]
            bend = points[2, run, number] - points[1, run, number] - change
            if moving[number] and math.isfinite(bend):
                leaps[run, number] = points[0, run, number] + steps * (2 * change + steps * bend)
            else:
                leaps[run, number] = points[2, run, number]
