"""Notes on what may be wrong with a fit, and the warnings that are given for them."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from trellium.arrays import owners_of
from trellium.errors import option
from trellium.families.restrictions import Restrictions
from trellium.learning.collapse import ON_THE_FLOOR
from trellium.learning.training_data import TrainingData
from trellium.model.hmm import HMM
from trellium.vocabulary import Name

# Times the root of the observations: the stretches from which the bias nears a standard error
_MANY_STRETCHES = 5
_is_quiet = ContextVar("is_quiet", default=False)
_PACKAGE = str(Path(__file__).parents[1])


class TrainingWarning(UserWarning):
    """A fit is not what it may seem. Its `notes` say the same."""


@contextmanager
def without_warnings() -> Iterator[None]:
    """Silence the notes of this thread's fits. Python's own filters are shared by all threads."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def warn_of(notes: list[str]) -> None:
    """Give a `TrainingWarning` for each note, which points at the user's own call."""
    if not notes or _is_quiet.get():
        return
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    for note in notes:
        warnings.warn(note, TrainingWarning, stacklevel=level)


def floor_notes(model: HMM, restrictions: Restrictions) -> tuple[tuple[Name, ...], list[str]]:
    """The states that rest on their floor, and the note that says so if any do."""
    headroom = model.emissions.headroom(restrictions.within("emissions"))
    if headroom is None or headroom.min() >= ON_THE_FLOOR:
        return (), []
    floored = headroom < ON_THE_FLOOR
    if model.arcs is not None:
        floored = floored[model.arcs.emits] & ~model.arcs.silent
    states = tuple(model.states[state] for state in np.flatnonzero(floored))
    return states, [f"the variance of {_listed(states)} rests on its floor, the data's resolution"]


def _listed(states: tuple[Name, ...]) -> str:
    return f"state{'s' * (len(states) > 1)} {', '.join(map(repr, states))}"


def identical_state_notes(model: HMM, restrictions: Restrictions) -> list[str]:
    twins = _identical_states(model, restrictions)
    if not twins:
        return []
    return [f"{_listed(twins)} are identical, and EM cannot part them; start them apart"]


def _identical_states(model: HMM, restrictions: Restrictions) -> tuple[Name, ...]:
    """Two that emit alike and move alike, which is a saddle of the likelihood and not a peak."""
    parameters = model.emissions.parameters()
    size = len(model.states)
    locks = restrictions.within("emissions").locks
    if model.arcs is not None:  # whose states are told apart by their places
        return ()
    if all(name in locks and locks[name].all() for name in parameters):
        return ()
    rows = np.hstack([values.reshape(size, -1) for values in parameters.values()])
    order = np.lexsort(rows[:, :: max(1, rows.shape[1] // 8)].T)
    alike = (abs(rows[order[1:]] - rows[order[:-1]]) <= 1e-9 * abs(rows[order[1:]])).all(axis=1)
    table = model.transition_family.table()
    for first, second in zip(order[:-1][alike], order[1:][alike], strict=True):
        swapped = table[second].copy()
        swapped[[first, second]] = swapped[[second, first]]
        both_used = table[:, first].any() and table[:, second].any()
        if both_used and any(np.allclose(table[first], row) for row in (table[second], swapped)):
            return tuple(model.states[state] for state in sorted((first, second)))
    return ()


def lag_notes(model: HMM, data: TrainingData) -> list[str]:
    """The note that lags are biased, if the data falls into many short stretches.

    A stretch's first rows are conditioned on, so what they say of the state is lost. The bias grows
    with the stretches, and a standard error only with the root of the observations.
    """
    if not data.space.lags or len(model.states) == 1 or data.labelled:
        return []
    heeds_first_rows = bool(model.start_columns) or np.count_nonzero(model.start) == 1
    stretches = 0.0
    for _, observations in data.shards:
        counted = data.space.present(observations.values)
        firsts = np.flatnonzero(counted & ~np.append(False, counted[:-1]))
        owners = owners_of(firsts, observations.offsets)
        if heeds_first_rows:  # which leaves the stretches that follow a gap
            owners = owners[firsts - observations.offsets[owners] > data.space.lags]
        weights = observations.weights
        stretches += len(owners) if weights is None else weights[owners].sum()
    if stretches <= _MANY_STRETCHES * data.observation_count() ** 0.5:
        return []
    return [
        f"the lags begin afresh {stretches:,.0f} times, which can bias all the estimates; "
        f"split sequences at any gaps, and give {option('start_on')} a copy of each observed column"
    ]
