"""What training returns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats
from trellium.data.origin import Library, Native, Origin
from trellium.display import Report
from trellium.errors import (
    MAX_DRAWS,
    MAX_PARAMETERS_WITH_ERRORS,
    MAX_TABLE_CELLS,
    TrelliumError,
    check_count,
    check_limit,
    option,
)
from trellium.families.base import Family, kind_of
from trellium.families.restrictions import Restrictions
from trellium.files import PathLike
from trellium.learning.constraints import free_vector, named_cells
from trellium.learning.draws import Draws, PosteriorDraws, normal_draws
from trellium.learning.information import Information, Robust
from trellium.learning.intervals import estimate_columns, estimate_covariance, listed_cells, tail_of
from trellium.learning.notes import floor_notes, identical_state_notes, lag_notes, warn_of
from trellium.learning.posterior import posterior_chains
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import fixed_cells
from trellium.learning.workers import Workers
from trellium.model.description import FitFigures, describe
from trellium.model.hmm import HMM, save_with_figures
from trellium.model.parts import PART_NAMES, Parts
from trellium.transitions import TransitionArcs
from trellium.vocabulary import Name

DrawMethod = Literal["normal", "bootstrap", "posterior"]

_DRAW_OPTIONS = {
    "normal": {"robust"},
    "bootstrap": {"starts", "client", "max_iterations", "tolerance"},
    "posterior": {"chains", "warm_up"},
}
# Up to so many passes over the data, and cells in all, standard errors come unasked.
_QUICK_PASSES = 400
_QUICK_CELLS = 3e8
_ROUNDING = 1e-6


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
        return free_vector(self.model, self._restrictions).size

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
        return FitFigures(*numbers, errors, self.notes + reasons, bool(self._restrictions.priors))

    @functools.cached_property
    def _information(self) -> Information:
        check_limit(self.parameters, MAX_PARAMETERS_WITH_ERRORS, "parameters with standard errors")
        floored = np.array([state in self.floored for state in self.model.states])
        if (arcs := self.model.arcs) is not None:
            rows = np.arange(self.model.emissions.observation_space.states)
            floored = np.isin(rows, arcs.emits[floored])
        return Information(self.model, *evidence_of(self), floored)

    @functools.cached_property
    def _errors(self) -> tuple[dict[str, Floats], list[str]]:
        return _by_public_name(self._information.errors()), self._information.notes

    def standard_errors(self, robust: Robust = False) -> dict[str, Floats]:
        """From the observed information: by the names that locks use, in each parameter's shape.

        A value that is locked or on a boundary has NaN, and `summary` says why. The fit refers to
        its data for this, which must not have been changed since. `robust` is as for `covariance`.
        """
        known = _by_public_name(self._information.errors(robust)) if robust else self._errors[0]
        errors = {name: values.copy() for name, values in known.items()}
        found = {name: errors.pop(name).ravel() for name in ("start", "stays", "shares")}
        table = errors.pop("transitions")
        if isinstance(family := self.model.transition_family, TransitionArcs):
            found["transitions"] = family.as_matrix(table, np.nan)
            end = family.as_endings(table, np.nan)
        else:
            found["transitions"] = table[:, : len(table)]
            end = None if self.model.end is None else table[:, -1]
        if end is not None:
            found["end"] = end
        named = named_cells(self.model, errors)
        others = (name for name in named if name not in (*PART_NAMES, "end"))
        return found | {name: named[name][0] for name in others}

    def estimates(
        self,
        level: float = 0.95,
        *,
        robust: Robust = False,
        draws: Draws | None = None,
        library: Library | None = None,
    ) -> Native:
        """A data frame of each estimate's `name`, `estimate`, `error`, and `low` and `high` end.

        level: of the intervals, which stay inside each parameter's range.
        robust: as for `covariance`.
        draws: from `draws`, whose spread and quantiles then give the errors and the intervals.
        library: as for `Batch.to_frame`.
        """
        columns: dict[Any, Any] = estimate_columns(self._information, level, robust)
        if draws is not None:
            if robust:
                raise TrelliumError("the draws give the errors, so give robust to draws() instead")
            spread = draws.spread_of(self.model, listed_cells(self._information), level)
            # A value that the draws hold on its boundary is no surer for that.
            with np.errstate(invalid="ignore"):
                is_held = spread["high"] - spread["low"] <= _ROUNDING * abs(columns["estimate"])
            is_held &= np.isnan(columns["error"])
            columns |= {name: np.where(is_held, np.nan, own) for name, own in spread.items()}
        tables = self._information.data.tables
        origin = Origin(library=tables[0].origin.library if len(tables) else None)
        return origin.frame(columns, np.array([0, len(columns["name"])]), library)

    def covariance(self, robust: Robust = False) -> Floats:
        """Of the rows of `estimates`, in their order. A value that is on a boundary has zeros.

        robust: whether it is to hold even if the model is wrong. The sequences are then taken to be
            independent if they are many, and else the rows given their past; or say which, with
            "sequence" or "row".
        """
        return estimate_covariance(self._information, robust)

    def draws(
        self,
        count: int = 1000,
        method: DrawMethod = "normal",
        seed: int | None = 0,
        *,
        progress: bool = True,
        **options: Any,
    ) -> Draws:
        """So many models that are plausible, given the data.

        method: "normal" draws from the covariance, and takes the option `robust`. "bootstrap"
            refits to data that is drawn from the model, and takes `starts` and `client`.
            "posterior" is Bayesian, and takes `chains` and `warm_up`, the iterations for tuning.
        seed: the same one gives the same draws.
        progress: show a bar if standard error is a terminal.
        """
        check_count(count, "the number of draws")
        check_limit(count, min(MAX_DRAWS, MAX_TABLE_CELLS // max(self.parameters, 1)), "draws")
        if method not in _DRAW_OPTIONS:
            raise TrelliumError(f"the method must be {', '.join(_DRAW_OPTIONS)}, not {method!r}")
        if strangers := options.keys() - _DRAW_OPTIONS[method]:
            raise TrelliumError(f"{method} draws have no option {min(strangers)!r}")
        rng = np.random.default_rng(seed)
        if method == "normal" or not self.parameters:
            found = normal_draws(self._information, count, rng, options.get("robust", False))
        elif method == "posterior":
            priors = self._restrictions.priors
            chains = posterior_chains(self._information, priors, count, rng, progress, **options)
            found = PosteriorDraws(self.model, self._information.vector, chains, count)
        else:
            from trellium.learning.bootstrap import bootstrap_draws  # which makes fits in its turn

            found = bootstrap_draws(self, count, rng, progress=progress, **options)
        warn_of(found.notes)
        return found

    def interval(
        self,
        function: Callable[[HMM], ArrayLike],
        level: float = 0.95,
        method: DrawMethod = "normal",
        *,
        count: int = 1000,
        seed: int | None = 0,
        **options: Any,
    ) -> tuple[Floats, Floats]:
        """The low and the high end for any `function` of a model that gives a number or an array.

        level: the share of the draws whose values lie between the two.
        method, count, seed, options: as for `draws`, whose own `interval` can use them again.
        """
        tail_of(level)
        return self.draws(count, method, seed, **options).interval(function, level)

    def summary(self) -> Report:
        """The estimates with their standard errors, stays and long-run shares, AIC and BIC."""
        return describe(self.model, fitted=figures_of(self))

    def save(self, path: PathLike) -> None:
        """Write the model at `path`, with the figures that `trellium show` then prints too."""
        save_with_figures(self.model, path, figures_of(self))

    def __getstate__(self) -> dict[str, object]:
        """A pickled fit carries no temporary files."""
        in_memory = self._data is not None and isinstance(self._data.shards, list)
        kept = {name: own for name, own in vars(self).items() if name != "_information"}
        return kept | {"_data": self._data if in_memory else None}

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        ending += f" in {len(self.history)} iterations"
        used = f"{round(self.observations, 6):,.15g} observations"
        parts = [f"log-likelihood {self.log_likelihood:.6f} of {used}, {ending}"]
        if len(self.histories) > 1:
            parts.append(f"{self.starts_at_best} of {len(self.histories)} starts reached it")
        return f"<Fit: {'; '.join([*parts, *self.notes])}>"


def evidence_of(fit: Fit) -> tuple[TrainingData, Restrictions]:
    """What a fit was made from."""
    if fit._data is None:
        raise TrelliumError("this copy has no data; ask for errors and draws before pickling")
    return fit._data, fit._restrictions


def _by_public_name(errors: dict[str, Floats]) -> dict[str, Floats]:
    """A free start and a free matrix are their own parameters."""
    for part in ("start", "transitions"):
        if part not in errors:
            errors[part] = errors.pop(f"{part}.probabilities")
    return errors


def figures_of(fit: Fit, however_slow: bool = False) -> FitFigures:
    """What a fit's summary shows. Standard errors are left out if slow, unless `however_slow`."""
    if fit.parameters > MAX_PARAMETERS_WITH_ERRORS and not however_slow:
        return fit._figures({}, [])
    if not (however_slow or "_errors" in vars(fit) or _errors_are_quick(fit)):
        flag = option("standard_errors", True)
        how = flag if flag.startswith("-") else "a call of standard_errors()"
        return fit._figures({}, [f"at this size, standard errors wait for {how}"])
    try:
        return fit._figures(*fit._errors)
    except TrelliumError as error:  # which must not cost the user the fit itself
        return fit._figures({}, [f"no standard errors: {error}"])


def _errors_are_quick(fit: Fit) -> bool:
    by_differences = type(fit.model.emissions).gradient is Family.gradient
    passes = 2 * fit.parameters * (2 * fit.parameters if by_differences else 1)
    cells = (fit._data.positions if fit._data else 0) * (4 + len(fit.model.states))
    return passes <= _QUICK_PASSES and passes * cells < _QUICK_CELLS


def trained(origin: HMM, parts: Parts) -> HMM:
    """The model of `parts`, which training made from `origin`. It remembers the zeros made so."""
    zeros = {}
    before = {name: (owner, own) for name, owner, own in origin.parts.walk()}
    for name, owner, own in parts.walk():
        cells = kind_of(owner, own).absorbed(getattr(owner, own))
        if cells is not None and np.count_nonzero(cells):
            by_design = fixed_cells(*before[name], None, None, origin.estimated_zeros.get(name))
            if (estimated := cells if by_design is None else cells & ~by_design).any():
                zeros[name] = estimated
    return origin.with_parts(parts, zeros)


class Course(NamedTuple):
    """How the training of a model went. `Fit` describes each figure."""

    converged: bool
    history: list[float]
    histories: list[list[float]]
    starts_at_best: int = 1
    ran_out: bool = False  # of iterations, before reaching a tolerance that was asked for


def fit_of(
    model: HMM,
    data: TrainingData,
    restrictions: Restrictions,
    course: Course | None = None,
    log_likelihood: float | None = None,
) -> Fit:
    """The fit of a model to its data, with a warning for each of its notes."""
    converged, history, histories, starts_at_best, ran_out = course or Course(True, [], [[]])
    floored, on_the_floor = floor_notes(model, restrictions)
    notes = [*data.notes, *restrictions.notes, *on_the_floor, *lag_notes(model, data)]
    if ran_out:
        advice = f"raise {option('max_iterations')}"
        notes.append(f"training ran out of iterations before it converged; {advice}")
    if history and converged and (stalled := identical_state_notes(model, restrictions)):
        converged = False
        notes += stalled
    warn_of(notes)
    if log_likelihood is None:
        log_likelihood = Workers(data, model.parts, False).log_likelihood(model.parts)
    return Fit(
        model,
        converged,
        log_likelihood,
        history,
        histories,
        data.observation_count(),
        Restrictions(restrictions.locks, restrictions.priors),
        data,
        starts_at_best,
        floored,
        notes,
    )
