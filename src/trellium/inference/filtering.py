"""Following the state while the observations are still arriving."""

from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from trellium.arrays import Floats
from trellium.batch import Batch, Sequences
from trellium.errors import SequenceError, TrelliumError
from trellium.inference import tables
from trellium.inference.chain import Chain
from trellium.inference.evidence import Data, Job, Source


class Emitter(Source, Protocol):
    def encode(self, batch: Sequences, columns: tuple[str, ...] | None = None) -> Batch: ...

    def expectations(self) -> Floats: ...


def _normalised(logs: Floats) -> Floats:
    if logs.max() == -np.inf:
        raise TrelliumError("the sequence has to end here, so nothing comes next")
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


class Filter:
    """The forward algorithm, fed a little at a time, in constant memory. See `HMM.filter`.

    An observation that is refused leaves the filter as it was.
    """

    def __init__(self, chain: Chain, emissions: Emitter, columns: tuple[str, ...] | None) -> None:
        self._chain, self._emissions, self._columns = chain, emissions, columns
        self._current = self._next = chain.log_start[: chain.states]
        self._shift = 0.0  # what the logarithms in `_next` lack
        self.count = 0
        self.log_likelihood = 0.0
        """log P(the observations so far), whether or not the sequence goes on."""

    def update(self, observation: Any) -> "Filter":
        """Take in one observation, or None for a missing one."""
        return self.extend([observation])

    def extend(self, observations: Iterable[Any]) -> "Filter":
        """Take in several observations."""
        try:
            encoded = self._emissions.encode([observations], self._columns)
        except SequenceError as error:
            raise SequenceError(0, self.count + error.position, error.cause) from None
        if not len(encoded.values):
            return self
        job = Job(self._chain, self._emissions, Data(encoded.values, encoded.offsets))
        for stretch in tables.walk(job, start=self._next):
            current = stretch.predicted[-2] + stretch.evidence[-1]
            if current.max() == -np.inf:
                tables.check_possible(job, stretch, 0, self.count)
        self.log_likelihood = self._shift + float(stretch.shifts[-2] + np.logaddexp.reduce(current))
        self._current, self._next = current, stretch.predicted[-1].copy()
        self._shift += float(stretch.shifts[-1])
        self.count += len(encoded.values)
        return self

    @property
    def state(self) -> Floats:
        """P(the present state | the observations so far); before any, the start distribution."""
        return _normalised(self._current)

    @property
    def next_state(self) -> Floats:
        """P(the next state | the observations so far, and that the sequence goes on)."""
        return _normalised(self._next)

    @property
    def next_observation(self) -> Floats:
        """The probability of each symbol coming next or, for numbers, their expected values."""
        return self.next_state @ self._emissions.expectations()
