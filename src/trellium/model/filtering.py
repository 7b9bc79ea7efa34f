"""Following one sequence as it arrives."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats
from trellium.data.batch import Batch, Sequences
from trellium.data.table import Table, as_table
from trellium.errors import SequenceError, TrelliumError, check_count, option
from trellium.inference.durations.passes import StayGraph
from trellium.inference.durations.streams import LaggingStayStream, StayStream
from trellium.inference.streams import Hindsight, LaggingStream, Stream
from trellium.model import inputs
from trellium.model.definition import ModelDefinition
from trellium.model.forecasting import Forecast
from trellium.model.histories import HistoryLattice
from trellium.model.observations import Observations
from trellium.vocabulary import Name


class Smoothed(NamedTuple):
    """Some rows in turn, as a filter with a lag saw them."""

    first: int
    """The number of the first, counted from 0."""
    posteriors: Floats
    """N x K: P(the state in each row | the observations up to a lag later, or all so far)."""
    states: Array
    """N: the name of each one's state on the path that was the likeliest at that time."""


class Filter:
    """The forward algorithm, fed a little at a time, in constant memory. `HMM.filter` makes one.

    With a `lag`, it also smooths and decodes each row once so many more have come, at a constant
    cost for each. An observation that is refused leaves the filter as it was.
    """

    def __init__(self, model: ModelDefinition, lag: int | None = None) -> None:
        self._model = model
        self.lag = lag
        has_durations = isinstance(model.graph, StayGraph)
        self._stream: Stream = StayStream() if has_durations else Stream()
        if lag is not None:
            check_count(lag, "the lag", 0)
            self._stream = (LaggingStayStream if has_durations else LaggingStream)(lag=int(lag))
        self._took_rows = False  # in the last call
        # What a row means can depend on those before it, or on whether there are any.
        looks_back = model.transition_family.is_timed or model.start_columns or model.first_seen
        self._memory = max(model.emissions.observation_space.lags, int(bool(looks_back)))
        self._recent = np.empty((0, len(model.design.terms)))
        self.count = 0
        """How many observations it has taken in."""

    @property
    def log_likelihood(self) -> float:
        """log P(the observations so far), whether or not the sequence goes on."""
        return self._stream.log_likelihood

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
                    self._stream = self._after(self._stream, encoded)
                    self.count += len(encoded.values)
                    self._recent = recent
                self._took_rows = len(encoded.values) > 0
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

    def _after(self, stream: Stream, observations: Observations) -> Stream:
        lattice = self._model.parts.lattice(observations, self._model.graph)
        return stream.after(lattice.unfolded() if isinstance(lattice, HistoryLattice) else lattice)

    def _shares(self, stream: Stream) -> Floats:
        """The chance of each of the model's states, at the end of a `stream`."""
        logs = stream.log_state
        if (unfolded := self._model.unfolded) is None:
            return self._model.start.copy() if logs is None else np.exp(logs)
        shares = unfolded.first if logs is None else np.exp(logs)
        return np.asarray(unfolded.by_state(shares[None])[0])

    @property
    def state(self) -> Floats:
        """P(the present state | the observations so far); before any, the start distribution."""
        return self._shares(self._stream)

    @property
    def smoothed(self) -> Floats | None:
        """P(the state `lag` rows before the latest | all so far); None until there is one."""
        latest = self._latest_settled()
        return None if latest is None else latest.posteriors[-1].copy()

    @property
    def decoded(self) -> Name | None:
        """The state in the `smoothed` row, on the likeliest path so far."""
        latest = self._latest_settled()
        return None if latest is None else self._model.states[latest.path[-1]]

    def _latest_settled(self) -> Hindsight | None:
        found = self._found()[:-1]
        return found[-1] if found and len(found[-1].path) else None

    @property
    def settled(self) -> Smoothed:
        """The states of every row that the last `update` or `extend` put `lag` rows behind."""
        found = self._found()[:-1]
        return self._joined(found if self._took_rows else [], max(self.count - (self.lag or 0), 0))

    @property
    def pending(self) -> Smoothed:
        """The states of the rows after those that are `settled`, given all so far."""
        return self._joined(self._found()[-1:], self.count)

    def _found(self) -> list[Hindsight]:
        """The rows that were settled last, in blocks, and then one block of those pending."""
        if self.lag is None:
            raise TrelliumError(f"only a filter with a lag looks back, as with {option('lag', 20)}")
        found = self._stream.found
        if (unfolded := self._model.unfolded) is None:
            return found
        return [Hindsight(unfolded.by_state(rows), unfolded.owners[path]) for rows, path in found]

    def _joined(self, found: list[Hindsight], stop: int) -> Smoothed:
        nothing = Hindsight(np.empty((0, len(self._model.states))), np.empty(0, np.int32))
        posteriors, path = map(np.concatenate, zip(nothing, *found, strict=True))
        return Smoothed(stop - len(path), posteriors, self._model.state_names.name_array(path))

    def forecast(
        self,
        steps: int = 1,
        covariates: Sequences | Mapping[str, object] | None = None,
        *,
        times: ArrayLike | None = None,
    ) -> Forecast:
        """The next so many `steps` or `times`, with their `covariates`, as from `HMM.forecast`."""
        ahead = inputs.rows_ahead(self._model, steps, covariates, times, self._recent)
        return Forecast(self._model, self._stream, self._recent, ahead)

    @property
    def next_state(self) -> Floats:
        """P(the next state | the observations so far, and that the sequence goes on).

        Any covariates are taken to be at their means, and a gap of time to be the usual one.
        """
        if self._stream.log_state is None:
            return self.state
        missing = self._model.emissions.observation_space.missing(1)
        try:
            ahead = self._after(self._stream.without_lag(), Observations(missing, np.array([0, 1])))
        except SequenceError:
            raise TrelliumError("the sequence has to end here, so nothing comes next") from None
        return self._shares(ahead)

    @property
    def next_observation(self) -> Floats:
        """The probability of each symbol coming next or, for numbers, their expected values."""
        model = self._model
        if not (model.emissions.observation_space.lags or model.markers or model.unfolded):
            return np.asarray(model.emissions.mixed_mean(self.next_state[None])[0])
        row = inputs.terms_at(model, {})
        if model.transition_family.is_timed:
            row[-1] = self._recent[-1:, -1].sum() + model.transition_family.typical_row()[0, -1]
        return np.asarray(Forecast(model, self._stream, self._recent, row[None]).mean[0])
