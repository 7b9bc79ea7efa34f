"""Following the state while the observations are still arriving."""

from collections.abc import Iterable, Sequence

import numpy as np

from trellium.arrays import Array, Floats
from trellium.emissions.support import Observations
from trellium.errors import SequenceError, TrelliumError
from trellium.inference.forward import refuse_dead_end, stretches
from trellium.model.stack import Stack


class Filter:
    """The forward algorithm, fed a little at a time, in constant memory. `HMM.filter` makes one.

    An observation that is refused leaves the filter as it was.
    """

    def __init__(self, stack: Stack, columns: Sequence[str] | None) -> None:
        self._stack, self._chain, self._columns = stack, stack.chain(), columns
        self._log_state: Floats | None = None
        self.count = 0
        """How many observations it has taken in."""
        self.log_likelihood = 0.0
        """log P(the observations so far), whether or not the sequence goes on."""

    def update(self, observation: object) -> "Filter":
        """Take in one `observation`, or None for a missing one."""
        return self.extend([observation])

    def extend(self, observations: Iterable[object]) -> "Filter":
        """Take in several `observations`."""
        stack = self._stack
        try:
            values = stack.support.encode(stack.emissions, [observations], self._columns).values
            if len(values):
                self._log_state, gain = self._after(values)
                self.log_likelihood += gain
                self.count += len(values)
        except SequenceError as error:
            raise SequenceError(0, self.count + error.position, error.cause) from None
        return self

    def _after(self, values: Array) -> tuple[Floats, float]:
        """The logs of the state's probabilities, and the log-likelihood of these values."""
        observations = Observations(values, np.array([0, len(values)]))
        lattice, gain = self._stack.lattice(observations, self._chain), 0.0
        for stretch in stretches(lattice, lattice.sequences, self._log_state):
            refuse_dead_end(lattice, stretch)
            gain += float(stretch.log_scales.sum())
        return stretch.log_state, gain

    @property
    def state(self) -> Floats:
        """P(the present state | the observations so far); before any, the start distribution."""
        return self._stack.start[0].copy() if self._log_state is None else np.exp(self._log_state)

    @property
    def next_state(self) -> Floats:
        """P(the next state | the observations so far, and that the sequence goes on)."""
        try:
            return np.exp(self._after(self._stack.support.missing(1))[0])
        except SequenceError:
            raise TrelliumError("the sequence has to end here, so nothing comes next") from None

    @property
    def next_observation(self) -> Floats:
        """The probability of each symbol coming next or, for numbers, their expected values."""
        return self.next_state @ self._stack.emissions.expectations()
