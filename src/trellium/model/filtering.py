"""Following one sequence as it arrives."""

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats
from trellium.data.batch import Batch, Sequences
from trellium.data.table import Table, as_table
from trellium.errors import SequenceError, TrelliumError
from trellium.inference.forward import refuse_dead_end, stretches
from trellium.inference.underflow import total
from trellium.model import inputs
from trellium.model.definition import ModelDefinition
from trellium.model.forecasting import Forecast, rows_ahead
from trellium.model.observations import Observations


class Filter:
    """The forward algorithm, fed a little at a time, in constant memory. `HMM.filter` makes one.

    An observation that is refused leaves the filter as it was.
    """

    def __init__(self, model: ModelDefinition) -> None:
        self._model = model
        self._log_state: Floats | None = None
        # What a row means can depend on those before it, or on whether there are any.
        looks_back = model.transition_family.is_timed or model.start_columns or model.first_seen
        self._memory = max(model.emissions.observation_space.lags, int(bool(looks_back)))
        self._recent = np.empty((0, len(model.design.terms)))
        self.count = 0
        """How many observations it has taken in."""
        self.log_likelihood = 0.0
        """log P(the observations so far), whether or not the sequence goes on."""

    def update(self, observation: object) -> "Filter":
        """Take in one `observation`, or None for a missing one."""
        return self.extend([observation])

    def extend(self, observations: Sequences) -> "Filter":
        """Take in several `observations`."""
        try:
            table = as_table([observations], for_training=False)
            with table.naming_rows():
                encoded, recent = self._encoded(table)
                if len(encoded.values):
                    self._log_state, gain = self._after(encoded)
                    self.log_likelihood += gain
                    self.count += len(encoded.values)
                    self._recent = recent
        except SequenceError as error:
            raise type(error)(0, self.count + error.position, error.cause) from None
        return self

    def _encoded(self, table: Table) -> tuple[Observations, Floats]:
        """The new observations, and the rows to remember after them."""
        if not self._memory:
            return self._model.encode(table), self._recent
        old = len(self._recent)
        rows = np.vstack([self._recent, self._model.numbers(table).values])
        try:
            whole = self._model.observations_in(Batch(rows, np.array([0, len(rows)])))
        except SequenceError as error:
            raise SequenceError(0, error.position - old, error.cause) from None
        new = whole.take(slice(old, None), np.array([0, len(rows) - old]), None)
        return new, rows[-self._memory :].copy()

    def _after(self, observations: Observations) -> tuple[Floats, float]:
        """The logs of the state's probabilities, and the log-likelihood of these values."""
        lattice = self._model.parts.lattice(observations, self._model.graph)
        gain = 0.0
        for stretch in stretches(lattice, lattice.sequences, self._log_state):
            refuse_dead_end(lattice, stretch)
            gain += total(stretch.log_scales)
        return stretch.log_state, gain

    @property
    def state(self) -> Floats:
        """P(the present state | the observations so far); before any, the start distribution."""
        return self._model.start.copy() if self._log_state is None else np.exp(self._log_state)

    def forecast(
        self, steps: int = 1, covariates: Sequences | None = None, *, times: ArrayLike | None = None
    ) -> Forecast:
        """The next so many `steps` or `times`, with their `covariates`, as from `HMM.forecast`."""
        state = None if self._log_state is None else self.state
        ahead = rows_ahead(self._model, steps, covariates, times)
        return Forecast(self._model, state, self._recent, ahead)

    @property
    def next_state(self) -> Floats:
        """P(the next state | the observations so far, and that the sequence goes on).

        Any covariates are taken to be at their means, and a gap of time to be the usual one.
        """
        if self._log_state is None:
            return self.state
        missing = self._model.emissions.observation_space.missing(1)
        try:
            return np.exp(self._after(Observations(missing, np.array([0, 1])))[0])
        except SequenceError:
            raise TrelliumError("the sequence has to end here, so nothing comes next") from None

    @property
    def next_observation(self) -> Floats:
        """The probability of each symbol coming next or, for numbers, their expected values."""
        model = self._model
        if not (model.emissions.observation_space.lags or model.markers):
            return np.asarray(model.emissions.mixed_mean(self.next_state[None])[0])
        row = inputs.terms_at(model, {})
        if model.transition_family.is_timed:
            row[-1] = self._recent[-1:, -1].sum() + model.transition_family.typical_row()[0, -1]
        state = None if self._log_state is None else self.state
        return np.asarray(Forecast(model, state, self._recent, row[None]).mean[0])
