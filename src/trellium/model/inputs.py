"""The covariates and the times of rows that have no observations yet, to be drawn or forecast."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from trellium.arrays import Floats, Ints, offsets_of
from trellium.data.batch import Batch, Sequences
from trellium.data.table import Table, as_table
from trellium.data.times import as_elapsed
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_count, check_limit, option
from trellium.model.definition import ModelDefinition

_MOST_STEPS = 100_000


def typical(model: ModelDefinition, offsets: Ints) -> Batch:
    """Terms for sequences at the covariates' means, whose times count their rows from 0."""
    values = np.tile(terms_at(model, {}), (offsets[-1], 1))
    if model.transition_family.is_timed:
        values[:, -1] = np.arange(offsets[-1]) - offsets[:-1].repeat(np.diff(offsets))
    return Batch(values, offsets)


def terms_at(
    model: ModelDefinition, covariates: Mapping[str, object], last: Floats | None = None
) -> Floats:
    """One row, with some `covariates` by name. The others are as in a `last` row, or typical."""
    space = model.emissions.observation_space
    design = model.design
    row = np.full(len(design.terms), np.nan)
    row[list(model.start_columns)] = model.start_family.typical
    row[list(model.covariate_columns)] = model.transition_family.typical
    if space.covariates:
        usual = model.emissions.typical_regressors()
        row[space.observed : space.columns] = usual[-space.covariates :]
    row[space.observed :] = np.nan_to_num(row[space.observed :])
    if last is not None:
        row[space.observed :] = np.where(np.isnan(last), row, last)[space.observed :]
    known = design.columns[space.observed : model.width - model.transition_family.is_timed]
    for name, value in covariates.items():
        if name not in known:
            listed = ", ".join(known) or "none"
            raise TrelliumError(f"{name!r} is not among the model's covariates, which are {listed}")
        if np.ndim(value):  # type: ignore[arg-type]
            raise TrelliumError(f"the covariate {name!r} takes one value here, not several")
        given = np.zeros((1, model.width))
        index = design.columns.index(name)
        number = design.levels[index].as_written.id(value) if name in model.levels else value
        if not (isinstance(number, Real | np.bool_) and np.isfinite(float(number))):
            raise TrelliumError(f"the covariate {name!r} must be a number, not {value!r}")
        given[0, index] = float(number)
        own = design.terms_of([name])
        row[own] = design.expanded(given)[0, own]
    return row


def read(
    model: ModelDefinition, covariates: Table | None, times: Sequences | None, count: int = 1
) -> Batch:
    """The columns after the observed ones, with levels as their ids.

    covariates: with the times as well, if the model needs them and `times` is None.
    times: of each sequence, or of every one of so many as `count`. Without `covariates`, the other
        columns are then left out.
    """
    if times is not None and not model.transition_family.is_timed:
        raise TrelliumError("this model goes by steps, and takes no times")
    if covariates is None:
        assert times is not None
        return _times(times, count)
    given = columns_in(model, covariates, with_times=times is None)
    if times is None:
        return given
    clock = _times(times, len(given))
    if not np.array_equal(clock.offsets, given.offsets):
        raise TrelliumError("there must be a row of covariates for each of the times")
    return Batch(np.column_stack([given.values, clock.values]), given.offsets)


def columns_in(model: ModelDefinition, covariates: Table, with_times: bool) -> Batch:
    """The covariates that a model needs, with levels as their ids, and perhaps any times."""
    observed = model.emissions.observation_space.observed
    stop = model.width - (model.transition_family.is_timed and not with_times)
    if stop == observed:
        raise TrelliumError("this model has no covariates")
    if model.times is not None and with_times:
        covariates.take_time_from(model.times)
    levels = {index - observed: own for index, own in model.design.levels.items()}
    names = model.columns and model.columns[observed:stop]
    given = covariates.numbers(stop - observed, names, symbols=levels or None)
    if np.isnan(given.values).any():
        raise TrelliumError("a covariate is missing")
    return given


def _times(times: Sequences, count: int) -> Batch:
    """From one list that serves so many sequences, or from a list for each."""
    given: list[Any] = [times]
    if isinstance(times, Iterable) and not isinstance(times, str):
        given = list(times)
    is_nested = len(given) > 0 and np.ndim(given[0]) > 0
    if is_nested and count not in (1, len(given)):
        raise TrelliumError(f"there are times for {len(given)} of {count} sequences")
    each = [as_elapsed(own) for own in (given if is_nested else [given])]
    repeats = 1 if is_nested else count
    check_limit(sum(map(len, each)) * repeats, MAX_TABLE_CELLS, "times")
    values = np.concatenate([np.empty(0), *each * repeats])
    return Batch(values[:, None], offsets_of(map(len, each * repeats)))


def terms(model: ModelDefinition, given: Batch) -> Batch:
    """All the terms of the rows that `read` gave. What those lack is typical, or not observed."""
    observed = model.emissions.observation_space.observed
    rows = typical(model, given.offsets)
    if given.values.shape[1] == model.width - observed:
        rows.values[:, observed:] = model.design.expanded(given.values, observed)
    else:
        rows.values[:, -1:] = given.values
    return rows


def rows_ahead(
    model: ModelDefinition,
    steps: int,
    covariates: Sequences | Mapping[str, object] | None,
    times: Any,
    recent: Floats,
) -> Floats:
    """The terms of each step, from the arguments of `HMM.forecast` and the `recent` rows."""
    check_count(steps, "the number of steps")
    most = min(_MOST_STEPS, MAX_TABLE_CELLS // len(model.states))
    check_limit(steps, most, "steps ahead")
    observed = model.emissions.observation_space.observed
    is_timed = model.transition_family.is_timed
    if covariates is None or isinstance(covariates, Mapping):
        held = covariates or {}
        row = terms_at(model, held, recent[-1] if is_timed and len(recent) else None)
        names = model.design.columns[observed : model.width - is_timed]
        unknown = [name for name in names if name not in held]
        if unknown and not (is_timed and len(recent)):
            named = f" ({', '.join(unknown)})" if model.columns else ""
            raise TrelliumError(f"this forecast needs the covariates{named} at each step ahead")
        if is_timed and times is None:
            raise TrelliumError(f"this model is in continuous time, so give {option('times')}")
        rows = np.tile(np.nan_to_num(row), (steps, 1))
        if times is not None:
            clock = read(model, None, times).values
            rows = np.hstack([np.tile(row[:-1], (len(clock), 1)), clock])
    else:
        table = as_table([covariates], for_training=False)
        rows = terms(model, read(model, table, times)).values
    if len(rows) != steps and not (is_timed and steps == 1 and len(rows)):
        things = "rows of covariates" if times is None else "times"
        raise TrelliumError(f"there are {len(rows)} {things} for {steps} steps")
    check_limit(len(rows), most, "steps ahead")
    return np.asarray(rows)
