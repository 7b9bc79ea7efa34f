"""What training returns."""

import functools
import warnings
from dataclasses import dataclass, field

import numpy as np

from trellium.arrays import Floats
from trellium.components import Component, Restrictions, walk
from trellium.errors import MAX_PARAMETERS_WITH_ERRORS, TrelliumError, check_limit
from trellium.files import PathLike
from trellium.learning import information
from trellium.learning.em import count_shards, likelihood_alone
from trellium.learning.locks import free_parameters, named_cells, possible_cells
from trellium.learning.training_data import TrainingData
from trellium.model.description import FitFigures, describe
from trellium.model.hmm import HMM, save_with_figures, stack_of, with_numbers
from trellium.model.stack import Stack
from trellium.vocabulary import Name

ON_THE_FLOOR = 1.001  # a state's headroom, up to which it counts as resting there
_QUICK_PASSES, _QUICK_CELLS = 400, 3e8  # over the data, for standard errors
_ON_REQUEST = "at this size, ask for standard errors by standard_errors() or fit --standard-errors"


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
    _data: TrainingData | None = field(compare=False)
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
        return self._figures({}, []).aic

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, p log n - 2 log L for n observations."""
        return self._figures({}, []).bic

    def _figures(self, errors: dict[str, Floats], reasons: list[str]) -> FitFigures:
        numbers = self.log_likelihood, self.observations, self.parameters
        return FitFigures(*numbers, errors, self.notes + reasons)

    @functools.cached_property
    def _errors(self) -> tuple[dict[str, Floats], list[str]]:
        check_limit(self.parameters, MAX_PARAMETERS_WITH_ERRORS, "parameters with standard errors")
        if self._data is None:
            raise TrelliumError("this copy has no data; ask for standard errors before pickling")
        floored = np.array([state in self.floored for state in self.model.states])
        return information.standard_errors(self.model, self._data, self._restrictions, floored)

    def standard_errors(self) -> dict[str, Floats]:
        """From the observed information: by the names that locks use, in each parameter's shape.

        A value that is locked or on a boundary has NaN, and `summary` says why. The fit refers to
        its data for this, which must not have been changed since.
        """
        errors = {name: values.copy() for name, values in self._errors[0].items()}
        named = named_cells(self.model, errors)
        groups = {
            "emissions",
            *(["transitions"] if "transitions.probabilities" not in errors else []),
        }
        return {name: views[0] for name, views in named.items() if name not in groups}

    def summary(self) -> str:
        """The estimates with their standard errors, stays and long-run shares, AIC and BIC."""
        return describe(self.model, fitted=figures_of(self))

    def save(self, path: PathLike) -> None:
        """Write the model at `path`, with the figures that `trellium show` then prints too."""
        save_with_figures(self.model, path, figures_of(self))

    def __getstate__(self) -> dict[str, object]:
        """A pickled fit carries no temporary files."""
        in_memory = self._data is not None and isinstance(self._data.shards, list)
        return vars(self) | {"_data": self._data if in_memory else None}

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        ending += f" in {len(self.history)} iterations"
        parts = [f"log-likelihood {self.log_likelihood:.6f}, {ending}"]
        if len(self.histories) > 1:
            parts.append(f"{self.starts_at_best} of {len(self.histories)} starts reached it")
        return f"<Fit: {'; '.join([*parts, *self.notes])}>"


def figures_of(fit: Fit, however_slow: bool = False) -> FitFigures:
    """Those of its summary. Standard errors that would be slow wait to be asked for."""
    if fit.parameters > MAX_PARAMETERS_WITH_ERRORS and not however_slow:
        return fit._figures({}, [])
    if not (however_slow or "_errors" in vars(fit) or _errors_are_quick(fit)):
        return fit._figures({}, [_ON_REQUEST])
    try:
        return fit._figures(*fit._errors)
    except TrelliumError as error:  # which must not cost the user the fit itself
        return fit._figures({}, [f"no standard errors: {error}"])


def _errors_are_quick(fit: Fit) -> bool:
    by_differences = type(fit.model.emissions).gradient is Component.gradient
    passes = 2 * fit.parameters * (2 * fit.parameters if by_differences else 1)
    cells = (fit._data.positions if fit._data else 0) * (4 + len(fit.model.states))
    return passes <= _QUICK_PASSES and passes * cells < _QUICK_CELLS


def trained(origin: HMM, stack: Stack) -> HMM:
    """The model with the numbers of `stack`, which training made from `origin`."""
    zeros = {}
    for name, owner, own in walk(stack):
        values = getattr(owner, own)
        possible = possible_cells(origin, name) if np.count_nonzero(values) < values.size else None
        if possible is not None:
            zeros[name] = possible & (values == 0)
    zeros = {name: cells for name, cells in zeros.items() if cells.any()}
    return with_numbers(origin, stack, zeros)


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
        Restrictions(restrictions.locks, restrictions.priors),
        data,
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
