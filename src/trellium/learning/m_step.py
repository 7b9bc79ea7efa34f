"""The M-step: the model under which some counts are likeliest, within its constraints.

A family's own closed form is a shortcut. Where it has none, or a lock, tie or prior would spoil it,
the expected log-likelihood is climbed numerically, along the vector of free numbers.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.emissions.base import present_log_densities, present_statistics
from trellium.errors import TrelliumError
from trellium.families.base import Family, closed_form_step, has_closed_form, kind_of, nested, walk
from trellium.families.parameters import Estimate
from trellium.families.restrictions import Restrictions
from trellium.families.statistics import WeightedRows
from trellium.inference.counts import Counts, Statistics
from trellium.learning.constraints import free_vector
from trellium.learning.em import Wanted
from trellium.learning.numerical import ascend
from trellium.learning.vector import FreeVector
from trellium.model.hmm import HMM
from trellium.model.parts import PART_NAMES, Parts
from trellium.start import FreeStart, StationaryStart
from trellium.transitions import SemiMarkov, TransitionMatrix

# The numerical step scales its counts to this total, so that weights change nothing.
_SCALE = 1000
_LONGEST_STEP = 0.03  # for differences, along a number that has no units


class MStep:
    """For models that differ from `model` in their free numbers alone. Call it with the counts."""

    def __init__(self, model: HMM, restrictions: Restrictions) -> None:
        parts = model.parts
        self.restrictions = restrictions
        self.model = model
        self._free = dict.fromkeys(PART_NAMES, False)
        for name in parts.parameters():
            if name not in restrictions.locks or not restrictions.locks[name].all():
                self._free[name.partition(".")[0]] = True
        spoiled = {
            part: [*_without_shortcut(family, restrictions.within(part), f"{part}.")]
            for part, family in parts.families().items()
            if self._free[part]
        }
        is_coupled = not _has_stationary_shortcut(parts) and start_follows_transitions(parts)
        if is_coupled and self._free["transitions"]:
            if isinstance(parts.transitions, SemiMarkov):
                raise TrelliumError("durations cannot be trained under a start that follows them")
            for part in ("start", "transitions"):
                spoiled[part] = [name for name, _, _ in walk(parts.families()[part], f"{part}.")]
        self._chain = self._vector_for(spoiled.get("start", []) + spoiled.get("transitions", []))
        self._emissions = self._vector_for(spoiled.get("emissions", []))
        self.is_closed_form = not (self._chain or self._emissions)
        self.wanted = Wanted(
            transitions=self._free["transitions"],
            emissions=self._free["emissions"],
            transition_rows=self._chain is not None,
            emission_rows=self._emissions is not None,
        )
        """What it needs an E-step to count."""

    @cached_property
    def vector(self) -> FreeVector:
        """The map from the free numbers to these models."""
        return free_vector(self.model, self.restrictions)

    def _vector_for(self, names: list[str]) -> FreeVector | None:
        """The map for the parameters that take a numerical step, if there are any."""
        if not names:
            return None
        vector = free_vector(self.model, self.restrictions, names)
        for name in names:
            if vector.kinds[name] is None and _must_sum_to_one(vector, name):
                advice = "declare it as Probabilities, so that it still does under a numerical step"
                raise TrelliumError(f"{name} has to sum to 1: {advice}")
        return vector

    def __call__(self, parts: Parts, counts: Counts) -> Parts:
        """The `parts` after one M-step. One that was not counted stays as it is."""
        new = self._closed_forms(parts, counts)
        if self._chain and counts.start is not None:
            new = self._climbed(self._chain, _chain_objective(parts, counts), parts, new)
        if self._emissions and counts.emissions is not None:
            new = self._climbed(self._emissions, _emission_objective(counts), parts, new)
        return new

    def _closed_forms(self, parts: Parts, counts: Counts) -> Parts:
        start, transitions, emissions, models = parts
        restrictions = self.restrictions.repeated(models)
        if counts.start is not None and self._free["start"]:
            start = closed_form_step(start, firsts_in(counts), restrictions.within("start"))
        if (steps := counts.transitions) is not None and self._free["transitions"]:
            own = restrictions.within("transitions")
            if self._chain and transitions.varies:
                covariates, steps = steps.joined()
                steps = transitions.statistics(steps, transitions.matrices(covariates), covariates)
            if isinstance(start, StationaryStart) and not self._chain and counts.start is not None:
                firsts = counts.start.ravel()
                matrix = start.updated_matrix(transitions.matrix(), steps, firsts, own)
                transitions = TransitionMatrix(Estimate(matrix))
            else:
                transitions = closed_form_step(transitions, steps, own)
        if (statistics := counts.emissions) is not None and self._free["emissions"]:
            if self._emissions:
                statistics = present_statistics(emissions, *statistics.joined())
            emissions = closed_form_step(emissions, statistics, restrictions.within("emissions"))
        return Parts(start, transitions, emissions, models)

    def _climbed(
        self,
        vector: FreeVector,
        objective: tuple[Callable[[Parts], float], float],
        old: Parts,
        shortcut: Parts,
    ) -> Parts:
        """From the better of the `old` numbers and the `shortcut`'s. The rest stay the latter's."""
        expected_log_likelihood, total = objective
        zeros = self._zeros_under_priors(old, vector)

        def height(numbers: Floats) -> float:
            try:
                parts = vector.parts(numbers[None], shortcut)
                value = expected_log_likelihood(parts) + self.log_prior(parts)[0]
                is_valid = value < np.inf and self.above_floor(parts, old)[0]
                is_valid = is_valid and self._zeros_under_priors(parts, vector) <= zeros
            except (ValueError, ArithmeticError):  # the family refused these values
                return -np.inf
            return float(value * _SCALE / max(total, 1e-300)) if is_valid else -np.inf

        with np.errstate(all="ignore"):
            best = max(vector.of(old)[0], vector.of(shortcut)[0], key=height)
            if vector.size:
                best = ascend(height, best, longest_steps(vector))
        return vector.parts(best[None], shortcut)

    def _zeros_under_priors(self, parts: Parts, vector: FreeVector) -> int:
        """How many zeros a prior rules out. `log_prior` skips them, so a step must add none."""
        priors = self.restrictions.priors
        count = 0
        for name, owner, own in parts.walk() if priors else ():
            if name in priors and name in vector.kinds:
                absorbed = kind_of(owner, own).absorbed(getattr(owner, own))
                if absorbed is not None:
                    count += int(np.count_nonzero(absorbed & priors[name].shuns_bounds()))
        return count

    def log_prior(self, parts: Parts) -> Floats:
        """The log-density of each model under the priors, up to a constant."""
        total = np.zeros(parts.models)
        priors = self.restrictions.repeated(parts.models).priors
        for name, owner, own in parts.walk() if priors else ():
            if name in priors:
                terms = priors[name].log_density(getattr(owner, own), owner)
                total += terms.reshape(parts.models, -1).sum(axis=1)
        return total

    def prior_gradient(self, parts: Parts) -> dict[str, Floats]:
        """The gradient of `log_prior`, by the whole name of each parameter that it involves."""
        found: dict[str, Floats] = {}
        priors = self.restrictions.repeated(parts.models).priors
        for name, owner, own in parts.walk() if priors else ():
            if name in priors:
                gradients = priors[name].other_gradients(owner)
                gradients[own] = priors[name].gradient(getattr(owner, own), owner)
                for other, values in gradients.items():
                    whole = name.removesuffix(own) + other
                    found[whole] = values + found.get(whole, 0.0)
        return found

    def above_floor(self, parts: Parts, before: Parts) -> Bools:
        """For each model, whether no variance is below its floor, or below what it was `before`."""
        own = self.restrictions.repeated(parts.models).within("emissions")
        headroom = parts.emissions.headroom(own)
        if headroom is None or headroom.min() >= 1:
            return np.ones(parts.models, np.bool_)
        least = np.minimum(before.emissions.headroom(own), 1) * (1 - 1e-9)  # type: ignore[arg-type]
        return np.asarray((headroom >= least).reshape(parts.models, -1).all(axis=1))


def firsts_in(counts: Counts) -> Statistics:
    """The start's statistics, as its family takes them."""
    return counts.start.ravel() if isinstance(counts.start, np.ndarray) else counts.start


def longest_steps(vector: FreeVector) -> Floats:
    """The longest step for a difference along each number. One with units has no known scale."""
    longest = np.full(vector.size, np.inf)
    for name, kind in vector.kinds.items():
        if kind is not None and not kind.has_units:
            longest[vector.spans[name]] = _LONGEST_STEP
    return longest


def _without_shortcut(family: Family, restrictions: Restrictions, prefix: str) -> Iterator[str]:
    """The names of the parameters whose closed form is missing, or cannot be trusted."""
    priors = (prior for name, prior in restrictions.priors.items() if name in family._arguments)
    if family.heeds_constraints and all(isinstance(own, family.heeded_priors) for own in priors):
        for name, inner in nested(family).items():
            own = Restrictions(restrictions.locks, restrictions.priors).within(name)
            yield from _without_shortcut(inner, own, f"{prefix}{name}.")
        return
    parameters = list(walk(family, prefix))
    is_tied = any(owner.ties() for _, owner, _ in parameters)
    if restrictions.locks or restrictions.priors or is_tied or not has_closed_form(family):
        yield from (name for name, _, _ in parameters)


def _has_stationary_shortcut(parts: Parts) -> bool:
    return type(parts.start) is StationaryStart and type(parts.transitions) is TransitionMatrix


def start_follows_transitions(parts: Parts) -> bool:
    """Whether the start changes with the matrix, which makes it evidence about the transitions."""
    if type(parts.start) is FreeStart:
        return False
    states = len(parts.first_states())
    first, second = np.random.default_rng(0).dirichlet(np.ones(states), (2, states))
    return not np.array_equal(parts.start.distribution(first), parts.start.distribution(second))


def _must_sum_to_one(vector: FreeVector, name: str) -> bool:
    """Whether a parameter seems to hold distributions, which nothing then keeps from growing."""
    values = vector.template.parameters()[name]
    if name.startswith("emissions"):
        is_wide = values.ndim > 1 and values.shape[-1] > 1
        return is_wide and values.min() >= 0 and bool(np.allclose(values.sum(axis=-1), 1))
    parts = vector.template.with_parameters({name: values * 0.99})
    totals = np.append(parts.transitions.table().sum(axis=1), parts.first_states().sum())
    return not np.allclose(totals, 1)


def _weighted_logs(weights: Floats, logs: Floats) -> float:
    """A weight of 0 adds nothing, even for what is impossible. NaN anywhere spoils the sum."""
    return float(np.vdot(weights, np.maximum(logs, -1e300)))


def _chain_objective(parts: Parts, counts: Counts) -> tuple[Callable[[Parts], float], float]:
    """The expected log-probability of the first states and the steps, and how many those are."""
    firsts = firsts_in(counts)
    openings = None
    if isinstance(firsts, WeightedRows):
        openings, firsts = firsts.joined()
    elif len(parts.start.typical):  # whose own step has been taken
        firsts = np.zeros(len(parts.first_states()))
    steps = counts.transitions
    covariates = None
    if steps is not None and parts.transitions.varies:
        covariates, steps = steps.joined()
    elif steps is not None and isinstance(parts.transitions, SemiMarkov):
        lengths = steps.lengths
        # Labels may show a stay that is ruled out, which the closed form skips too.
        possible = parts.transitions.log_probabilities(lengths) > -np.inf
        steps = np.append(steps.jumps, steps.stays) * possible

    def objective(parts: Parts) -> float:
        chances = parts.first_states() if openings is None else parts.start.distributions(openings)
        total = _weighted_logs(firsts, np.log(chances))
        if steps is None:
            return total
        family = parts.transitions
        if isinstance(family, SemiMarkov):
            return total + _weighted_logs(steps, family.log_probabilities(lengths))
        tables = family.table() if covariates is None else family.matrices(covariates)
        return total + _weighted_logs(steps, np.log(tables))

    return objective, firsts.sum() + (0 if steps is None else steps.sum())


def _emission_objective(counts: Counts) -> tuple[Callable[[Parts], float], float]:
    """The expected log-density of the observations, and how many those are."""
    rows, weights = counts.emissions.joined()

    def objective(parts: Parts) -> float:
        return _weighted_logs(weights, present_log_densities(parts.emissions, rows))

    return objective, weights.sum()
