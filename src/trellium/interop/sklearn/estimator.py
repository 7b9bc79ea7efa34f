"""`HMMEstimator`: one hidden Markov model, with the methods of scikit-learn and hmmlearn."""

from collections.abc import Callable, Iterable, Sized
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from trellium.arrays import Array, Ints
from trellium.data.batch import Batch, NamedBatch, Sequences
from trellium.data.columns import find_column
from trellium.data.frames import Frame, is_frame, is_series
from trellium.data.origin import scattered
from trellium.data.table import Table, as_table
from trellium.errors import TrelliumError
from trellium.interop.sklearn.base import (
    DensityMixin,
    Estimator,
    RandomState,
    States,
    seed_of,
    validation,
)
from trellium.learning.constraints import Prior
from trellium.learning.fitting import STARTS, fit
from trellium.learning.structure import FamilyChoice
from trellium.model.hmm import HMM
from trellium.vocabulary import is_missing

Lengths = Iterable[int] | None


class _Input(NamedTuple):
    batch: Sequences
    are_rows: bool  # and not a list of sequences
    order: Ints | None = None  # the user's row for each position, if they were grouped


class HMMEstimator(DensityMixin, Estimator):  # type: ignore[misc]
    """A hidden Markov model for scikit-learn, trained by `fit`.

    states, family, starts, left_to_right, prior, options: as for `fit`. All can be tuned.
    sequence_column: the name or number of a column of X that says which sequence each row is in.
    random_state: `fit`'s seed.

    X is an array or a data frame with a row for each step, or else a list of sequences. Rows are
    one sequence, unless `lengths` or the `sequence_column` divides them. Cross-validation cannot
    split `lengths`, so give it one of the other two forms.

    After `fit`, `model_` is the `HMM` and `result_` is its `Fit`.
    """

    # Under metadata routing, a pipeline passes the lengths on without being asked.
    __metadata_request__fit: ClassVar = {"lengths": True}
    __metadata_request__predict: ClassVar = {"lengths": True}
    __metadata_request__predict_proba: ClassVar = {"lengths": True}
    __metadata_request__score: ClassVar = {"lengths": True}

    def __init__(
        self,
        states: States = 2,
        family: FamilyChoice | None = None,
        *,
        starts: int = STARTS,
        left_to_right: bool = False,
        prior: Prior = None,
        sequence_column: str | int | None = None,
        random_state: RandomState = 0,
        **options: Any,
    ) -> None:
        super().__init__(states, family, starts, left_to_right, prior, random_state, options)
        self.sequence_column = sequence_column

    def fit(self, X: Any, y: Any = None, lengths: Lengths = None) -> Self:
        """Train on X. `y` is ignored, unless it is the lengths, which hmmlearn takes second."""
        options = self._fit_options()
        del options["sequence_column"]
        self._forget_columns()
        self.result_ = fit(self._read(X, y, lengths, training=True).batch, **options)
        self.model_ = self.result_.model
        return self

    def predict(self, X: Any, lengths: Lengths = None) -> Array | list[Array]:
        """Each row's state on the likeliest path; for a list of sequences, an array for each."""
        return self._by_row(HMM.decode, X, lengths)

    def fit_predict(self, X: Any, y: Any = None, lengths: Lengths = None) -> Array | list[Array]:
        """`fit`, and then `predict` for the same data."""
        return self.fit(X, y, lengths).predict(X, _lengths_among(X, y, lengths))

    def predict_proba(self, X: Any, lengths: Lengths = None) -> Array | list[Array]:
        """P(each state | the whole sequence) for each row, laid out as by `predict`."""
        return self._by_row(HMM.posteriors, X, lengths)

    def score(self, X: Any, y: Any = None, lengths: Lengths = None) -> float:
        """The log-likelihood of all of X. `y` is as for `fit`.

        A value that is left out, for lags or a gap in a covariate, scores the mean of the others.
        A search would otherwise choose lags by the units of the data.
        """
        batch = self._read(X, y, lengths).batch
        space = self.model_.emissions.observation_space
        if not space.regressors:
            return float(self.model_.score(batch).sum())
        table = as_table(batch, for_training=False)
        count, counted = _value_counts(self.model_, table)
        if not counted:
            raise TrelliumError("no row of X has its lags and covariates, so none can be scored")
        return float(self.model_.score(table).sum() * count / counted)

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> tuple[Array, Array]:
        """One sequence of so many rows, and its states. The default seed is the estimator's."""
        validation.check_is_fitted(self, "model_")
        seed = seed_of(self.random_state if random_state is None else random_state)
        observations, states = self.model_.sample(1, n_samples, seed=seed)
        rows = observations[0]
        return rows[:, None] if rows.ndim == 1 else rows, states[0]

    def _by_row(
        self, method: Callable[[HMM, Sequences], Batch], X: Any, lengths: Lengths
    ) -> Array | list[Array]:
        batch, are_rows, order = self._read(X, None, lengths)
        found = method(self.model_, batch)
        if not are_rows:
            return list(found)
        values = found.values
        if isinstance(found, NamedBatch):
            values = found.vocabulary.name_array(values)
        return values if order is None else scattered(values, order)

    def _read(self, X: Any, y: Any, lengths: Lengths, training: bool = False) -> _Input:
        if not training:
            validation.check_is_fitted(self, "model_")
        lengths = _lengths_among(X, y, lengths)
        is_divided = lengths is not None or self.sequence_column is not None
        if self._holds_sequences(X, is_divided, training):
            if is_divided:
                raise TrelliumError("a list of sequences takes no lengths and no sequence_column")
            return _Input(X, are_rows=False)
        if isinstance(X, list | tuple) and any(isinstance(cell, str) for cell in np.ravel(X[:1])):
            X = np.array(X, object)  # or the numbers beside the text would become text
        rows = self._checked(X, training=training, keep_frame=True)
        if self.sequence_column is None:
            return _Input([rows] if lengths is None else _divided(rows, lengths), are_rows=True)
        if lengths is not None:
            raise TrelliumError("give lengths or a sequence_column, and not both")
        return _grouped(rows, self.sequence_column)

    def _holds_sequences(self, X: Any, is_divided: bool, training: bool) -> bool:
        """Whether the items of X are whole sequences, and not rows."""
        if isinstance(X, Batch):
            return True
        if not (isinstance(X, list | tuple) or is_series(X) or getattr(X, "ndim", 2) != 2):
            return False
        first: Any = next(iter(X), None)
        if isinstance(first, str) or is_frame(first) or np.ndim(first) > 1:
            return True
        if not isinstance(first, Sized):
            return False
        if not isinstance(X, list | tuple):
            return True
        if any(not isinstance(item, Sized) or len(item) != len(first) for item in X):
            return True

        # What is left is a list of flat lists that are all equally long.
        if is_divided or len(first) == 1:
            return False
        if not training:
            return len(first) != self.model_.width
        if len(X) > len(first):
            raise TrelliumError(
                f"these may be {len(X)} rows or {len(X)} sequences: "
                "give np.array(X) for rows, or np.array(X)[:, :, None] for sequences"
            )
        return True


def _value_counts(model: HMM, table: Table) -> tuple[int, int]:
    """How many values were observed, and how many of those the likelihood counts."""
    space = model.emissions.observation_space
    values = model.numbers(table).values[:, : space.observed]
    codes = [code for code in model.markers.values() if code is not None]
    count = np.count_nonzero(~np.isnan(values) & ~np.isin(values[:, :1], codes))
    rows = model.encode(table).values
    is_counted = space.present(rows) if space.vocabulary else ~np.isnan(space.values_in(rows))
    return int(count), int(np.count_nonzero(is_counted))


def _lengths_among(X: Any, y: Any, lengths: Lengths) -> Lengths:
    """A true `y` has an entry for each item of X, so any other is the lengths."""
    if lengths is not None or not isinstance(y, Iterable):
        return lengths
    if not isinstance(y, Sized):
        raise TrelliumError("give the lengths as a list or an array")
    count = X.shape[0] if hasattr(X, "shape") else len(X)
    return None if len(y) == count else y


def _divided(rows: Any, lengths: Iterable[int]) -> Batch:
    sizes = np.asarray(list(lengths) if isinstance(lengths, Iterable) else lengths)
    if sizes.ndim == 1 and sizes.dtype.kind in "iu" and sizes.sum() != len(rows):
        raise TrelliumError(
            f"the lengths add up to {sizes.sum():,}, but X has {len(rows):,} rows. "
            "Cross-validation cannot split lengths: give it a list of sequences, such as "
            "np.split(X, np.cumsum(lengths)[:-1]), or set sequence_column"
        )
    return Batch.from_lengths(rows, sizes)


def _grouped(rows: Any, column: str | int) -> _Input:
    """The rows of each sequence together, without the `column` that names it."""
    width = rows.shape[1]
    frame = Frame(rows) if is_frame(rows) else None
    if frame is not None and isinstance(column, str):
        index = find_column(frame.all_names, column)
    elif isinstance(column, int | np.integer) and -width <= column < width:
        index = int(column) % width
    else:
        cause = f"X has no column {column!r}"
        raise TrelliumError(f'{cause}; a pipeline keeps names with set_output(transform="pandas")')

    numbers: dict[object, int] = {}
    names = (rows[:, index] if frame is None else frame.column(index)).tolist()
    owners = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)
    for name in filter(is_missing, numbers):
        raise TrelliumError(f"row {owners.tolist().index(numbers[name])} has no {column!r}")
    order = owners.argsort(kind="stable")
    others = [each for each in range(width) if each != index]
    if frame is None:
        values = rows[order][:, others]
    else:
        import narwhals

        values = narwhals.from_native(rows, eager_only=True)[order, others].to_native()
    return _Input(Batch.from_lengths(values, np.bincount(owners)), are_rows=True, order=order)
