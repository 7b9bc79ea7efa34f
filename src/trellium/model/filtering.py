"""Following the state while the observations are still arriving."""

from collections.abc import Iterable, Sequence

import numpy as np

from trellium.arrays import Floats
from trellium.batch import Batch
from trellium.emissions.support import Observations
from trellium.errors import SequenceError, TrelliumError
from trellium.inference.forward import refuse_dead_end, stretches
from trellium.model.forecasting import Forecast
from trellium.model.sampling import typical_covariates
from trellium.model.stack import Stack


class Filter:
    """The forward algorithm, fed a little at a time, in constant memory. `HMM.filter` makes one.

    An observation that is refused leaves the filter as it was.
    """

    def __init__(self, stack: Stack, columns: Sequence[str] | None) -> None:
        self._stack, self._chain, self._columns = stack, stack.chain(), columns
        self._log_state: Floats | None = None
        self._recent = np.full((stack.support.lags, stack.width), np.nan)  # the rows that lags need
        self.count = 0
        """How many observations it has taken in."""
        self.log_likelihood = 0.0
        """log P(the observations so far), whether or not the sequence goes on."""

    def update(self, observation: object) -> "Filter":
        """Take in one `observation`, or None for a missing one."""
        return self.extend([observation])

    def extend(self, observations: Iterable[object]) -> "Filter":
        """Take in several `observations`."""
        try:
            encoded, recent = self._encoded(observations)
            if len(encoded.values):
                self._log_state, gain = self._after(encoded)
                self.log_likelihood += gain
                self.count += len(encoded.values)
                self._recent = recent
        except SequenceError as error:
            raise SequenceError(0, self.count + error.position, error.cause) from None
        return self

    def _encoded(self, sequence: Iterable[object]) -> tuple[Observations, Floats]:
        """With the rows to remember afterwards."""
        stack, lags = self._stack, len(self._recent)
        if not lags:
            return stack.encode([sequence], self._columns), self._recent
        rows = np.vstack([self._recent, stack.table([sequence], self._columns).values])
        whole = stack.from_table(Batch(rows, np.array([0, len(rows)])))
        return whole.take(slice(lags, None), np.array([0, len(rows) - lags]), None), rows[
            -lags:
        ].copy()

    def _after(self, observations: Observations) -> tuple[Floats, float]:
        """The logs of the state's probabilities, and the log-likelihood of these values."""
        lattice, gain = self._stack.lattice(observations, self._chain), 0.0
        for stretch in stretches(lattice, lattice.sequences, self._log_state):
            refuse_dead_end(lattice, stretch)
            gain += float(stretch.log_scales.sum())
        return stretch.log_state, gain

    @property
    def state(self) -> Floats:
        """P(the present state | the observations so far); before any, the start distribution."""
        return self._stack.start[0].copy() if self._log_state is None else np.exp(self._log_state)

    def forecast(self, steps: int = 1, covariates: Iterable[object] | None = None) -> Forecast:
        """The next so many `steps`, with their `covariates`, as from `HMM.forecast`."""
        state = None if self._log_state is None else self.state
        return Forecast(self._stack, self._columns, state, self._recent, steps, covariates)

    @property
    def next_state(self) -> Floats:
        """P(the next state | the observations so far, and that the sequence goes on).

        Any covariates are taken to be at their means.
        """
        try:
            unseen = Observations(self._stack.support.missing(1), np.array([0, 1]))
            return np.exp(self._after(unseen)[0])
        except SequenceError:
            raise TrelliumError("the sequence has to end here, so nothing comes next") from None

    @property
    def next_observation(self) -> Floats:
        """The probability of each symbol coming next or, for numbers, their expected values."""
        if not len(self._recent):
            return np.asarray(self._stack.emissions.mixed_mean(self.next_state[None])[0])
        typical = typical_covariates(self._stack)
        return np.asarray(self.forecast(1, typical[None] if len(typical) else None).mean[0])
