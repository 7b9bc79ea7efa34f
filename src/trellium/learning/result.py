"""What training returns."""

import functools
import math
import warnings
from dataclasses import dataclass, field

import numpy as np

from trellium.components import Restrictions, walk
from trellium.learning.em import count_shards, likelihood_alone
from trellium.learning.locks import free_parameters, possible_cells
from trellium.learning.training_data import TrainingData
from trellium.model.hmm import HMM, stack_of, state_names
from trellium.model.stack import Stack
from trellium.vocabulary import Name

ON_THE_FLOOR = 1.001  # a state's headroom, up to which it counts as resting there


class TrainingWarning(UserWarning):
    """A fit is not what it may seem. Its `notes` say the same."""


@dataclass(frozen=True)
class Fit:
    """A trained model, and how the training went."""

    model: HMM
    converged: bool
    """False if the iterations ran out, or if training stalled with states that are identical."""
    log_likelihood: float
    """Of `model`, on all the data."""
    history: list[float]
    """The log-likelihood before each update."""
    histories: list[list[float]]
    """The same for every start. Those of a search on a sample are of that sample."""
    observations: float
    """How many were not missing, by weight."""
    _restrictions: Restrictions
    starts_at_best: int = 1
    """How many of the starts came to within 0.1 of the best."""
    floored: tuple[Name, ...] = ()
    """The states whose variance rests on its floor, as they emit a single value or a line."""
    notes: list[str] = field(default_factory=list)
    """What else a user should know of this fit, in words."""

    @functools.cached_property
    def parameters(self) -> int:
        """How many were free. One that training took to zero still counts."""
        return free_parameters(self.model, self._restrictions)

    @property
    def aic(self) -> float:
        """Akaike's information criterion, 2 p - 2 log L for p free parameters. Lower is better."""
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, p log n - 2 log L for n observations."""
        return math.log(max(self.observations, 1)) * self.parameters - 2 * self.log_likelihood

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        parts = [
            f"log-likelihood {self.log_likelihood:.6f}, {ending} in {len(self.history)} iterations"
        ]
        if len(self.histories) > 1:
            parts.append(f"{self.starts_at_best} of {len(self.histories)} starts reached it")
        return f"<Fit: {'; '.join([*parts, *self.notes])}>"


def trained(origin: HMM, stack: Stack) -> HMM:
    """The model with the numbers of `stack`, which training made from `origin`."""
    zeros = {}
    for name, owner, own in walk(stack):
        values = getattr(owner, own)
        if (
            np.count_nonzero(values) < values.size
            and (possible := possible_cells(origin, name)) is not None
        ):
            zeros[name] = possible & (values == 0)
    zeros = {name: cells for name, cells in zeros.items() if cells.any()}
    parts = stack.start[0], stack.transitions, stack.emissions, state_names(origin)
    return HMM(*parts, columns=origin.columns, estimated_zeros=zeros)


def total_score(stack: Stack, data: TrainingData) -> float:
    """The log-likelihood of all the data, as training counts it."""
    total = count_shards(likelihood_alone, stack, data.shards).log_likelihood
    assert total is not None
    return float(total[0])


def assessed(
    model: HMM,
    data: TrainingData,
    restrictions: Restrictions,
    converged: bool = True,
    histories: list[list[float]] | None = None,
    history: list[float] | None = None,
    log_likelihood: float | None = None,
    starts_at_best: int = 1,
) -> Fit:
    """The fit of a trained model, with a warning for each of its notes."""
    floored, notes = floor_notes(model, restrictions)
    if history and converged and (twins := _identical_states(model, restrictions)):
        converged = False
        notes.append(f"{_listed(twins)} are identical, and EM cannot part them; start them apart")
    for note in notes:
        warnings.warn(note, TrainingWarning, stacklevel=4)
    return Fit(
        model,
        converged,
        total_score(stack_of(model), data) if log_likelihood is None else log_likelihood,
        history or [],
        histories or [history or []],
        data.observation_count(),
        Restrictions(restrictions.locks),
        starts_at_best,
        floored,
        notes,
    )


def floor_notes(model: HMM, restrictions: Restrictions) -> tuple[tuple[Name, ...], list[str]]:
    """The states that rest on their floor, and the note that says so if any do."""
    headroom = model.emissions.headroom(restrictions.within("emissions"))
    if headroom is None or headroom.min() >= ON_THE_FLOOR:
        return (), []
    states = tuple(model.states[state] for state in np.flatnonzero(headroom < ON_THE_FLOOR))
    return states, [f"the variance of {_listed(states)} rests on its floor, the data's resolution"]


def _listed(states: tuple[Name, ...]) -> str:
    return f"state{'s' * (len(states) > 1)} {', '.join(map(repr, states))}"


def _identical_states(model: HMM, restrictions: Restrictions) -> tuple[Name, ...]:
    """Two that emit alike and move alike, which is a saddle of the likelihood and not a peak."""
    parameters, size = model.emissions.parameters(), len(model.states)
    locks = restrictions.within("emissions").locks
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
