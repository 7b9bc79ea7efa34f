"""Regressions with a dispersion, which takes a Newton step of its own in its logarithm."""

from typing import ClassVar, Self

import numpy as np

from trellium.arrays import Floats, ratio
from trellium.emissions.glm.columns import GeneralisedLinear
from trellium.families.base import kind_of
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import Bundle

NEARBY = np.array([1, 1.001])[:, None, None]
"""The multiples of a dispersion at which its slope is taken, to find its curvature."""
_LEAST_DISPERSION = 1e-9


def dispersion_sums(slopes: Floats, dispersions: Floats) -> Floats:
    """2 x K: the quadratic in a dispersion's logarithm, from its `slopes` at `NEARBY` multiples."""
    here, further = slopes * dispersions[:, 0] * NEARBY[:, 0]
    curvatures = (here - further) / np.log(NEARBY[1, 0, 0])
    return np.array([here + curvatures * np.log(dispersions[:, 0]), curvatures])


class Overdispersed(GeneralisedLinear):
    """A family whose `_derivatives` end with the `dispersion_sums` of one more parameter."""

    _dispersion: ClassVar[str]  # that parameter's name

    def _other_gradients(self, sums: Floats) -> dict[str, Floats]:
        old = getattr(self, self._dispersion)
        return {self._dispersion: (sums[0] - sums[1] * np.log(old)) / old}

    def updated(self, statistics: Bundle, restrictions: Restrictions) -> Self:
        """The dispersion's step is damped, and no longer than 1 where its curvature is no guide."""
        quadratic, sums = statistics
        name = self._dispersion
        old = getattr(self, name)
        slopes = self._other_gradients(sums)[name] * old
        steps = ratio(abs(slopes), np.maximum(sums[1], abs(slopes)))
        new = np.maximum(old * (1 + steps) ** np.sign(slopes), _LEAST_DISPERSION)
        changes = self._stepped(quadratic, restrictions)
        changes[name] = restrictions.keep(name, kind_of(self, name).within_range(new), old)
        return self._with(**changes)
