"""Climbing to a peak: steps from model to model, each with its objective, plain or accelerated."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.components import Restrictions, kinds, stacked, unstacked
from trellium.errors import TrelliumError
from trellium.inference.counts import Counts
from trellium.learning.em import EStep, log_prior, m_step
from trellium.model.stack import Stack
from trellium.parameters import Estimate, Probabilities

# Applies an E-step to all the data, here or on a cluster.
Counter = Callable[[EStep, Stack], Counts]

_GROWTH = 4.0  # of the longest extrapolation allowed, each time that one so long succeeds


@dataclass
class Run:
    """The progress from one start."""

    number: int
    stack: Stack
    history: list[float] = field(default_factory=list)  # the log-likelihood before each update
    objective: float = -np.inf  # the last one seen: that, plus the log of any prior
    steps: int = 0
    converged: bool = False
    reach: float = _GROWTH


class Step(NamedTuple):
    """The models after an update, and the figures of those before it."""

    stack: Stack
    log_likelihoods: Floats
    objectives: Floats


@dataclass(frozen=True)
class Optimiser:
    """A run has converged when an iteration changes its objective by less than the `tolerance`."""

    e_step: EStep
    restrictions: Restrictions
    tolerance: float | None
    accelerated: bool = False

    @staticmethod
    def of(
        e_step: EStep,
        stack: Stack,
        restrictions: Restrictions,
        tolerance: float | None,
        accelerated: bool = False,
    ) -> "Optimiser":
        """With an E-step that leaves out what is wholly locked."""
        if locks := restrictions.locks:
            free = {
                n.split(".")[0] for n in stack.parameters() if n not in locks or not locks[n].all()
            }
            wanted = {part: part in free for part in ("emissions", "transitions")}
            e_step = functools.partial(e_step, **wanted)
        return Optimiser(e_step, restrictions, tolerance, accelerated)

    def advance(self, count: Counter, runs: list[Run], limit: int) -> list[Run]:
        """Take the runs, side by side, until each has converged or has made `limit` steps."""
        while active := [run for run in runs if not run.converged and run.steps < limit]:
            stack = stacked([run.stack for run in active])
            left, converged = limit - max(run.steps for run in active), False
            while left and not converged:
                if self.accelerated and left >= 3:
                    (stack, converged), left = self._accelerated(count, stack, active), left - 3
                else:
                    step = self.step(count, stack)
                    stack, converged, left = step.stack, self._record(step, active, True), left - 1
            for run, own in zip(active, unstacked(stack, len(active)), strict=True):
                run.stack = own
        return runs

    def step(self, count: Counter, stack: Stack, exact: bool = True) -> Step:
        """One EM step. Unless `exact`, a model that the lanes cannot vouch for is left as NaN."""
        models = len(stack.start)
        if models == 1:
            return self._step(count, stack, self.restrictions)
        with np.errstate(invalid="ignore", over="ignore"):
            step = self._step(count, stack, self.restrictions.repeated(models))
        if not exact or not (failed := np.isnan(step.objectives)).any():
            return step
        before, after = unstacked(stack, models), unstacked(step.stack, models)
        for model in failed.nonzero()[0]:
            after[model], log_likelihood, objective = self.step(count, before[model])
            step.log_likelihoods[model], step.objectives[model] = log_likelihood[0], objective[0]
        return step._replace(stack=stacked(after))

    def _step(self, count: Counter, stack: Stack, restrictions: Restrictions) -> Step:
        counts = count(self.e_step, stack)
        objectives = log_likelihoods = counts.log_likelihood
        assert log_likelihoods is not None and objectives is not None
        if restrictions.priors:
            objectives = log_likelihoods + log_prior(stack, restrictions)
        return Step(m_step(stack, counts, restrictions), log_likelihoods, objectives)

    def _record(self, step: Step, runs: list[Run], judge: bool) -> bool:
        """If these figures are to `judge` by, say whether any run has converged."""
        converged = False
        figures = zip(runs, step.log_likelihoods.tolist(), step.objectives.tolist(), strict=True)
        for run, log_likelihood, objective in figures:
            run.steps += 1
            if objective > -np.inf:
                run.history.append(log_likelihood)
            if judge:
                if self.tolerance is not None and abs(objective - run.objective) < self.tolerance:
                    run.converged = converged = True
                run.objective = objective
        return converged

    def _accelerated(self, count: Counter, stack: Stack, runs: list[Run]) -> tuple[Stack, bool]:
        """SQUAREM (Varadhan and Roland 2008): two steps, a leap along them, and a step from there.

        A leap that lowers the objective is dropped.
        """
        first = self.step(count, stack)
        second = self.step(count, first.stack)
        self._record(first, runs, False)
        converged = self._record(second, runs, True)
        restrictions, reach = self.restrictions.repeated(len(runs)), [run.reach for run in runs]
        try:
            with np.errstate(all="ignore"):
                stacks = stack, first.stack, second.stack
                leap, lengths = _extrapolated(*stacks, np.array(reach), restrictions)
                third = self.step(count, leap, exact=False)
            better = third.objectives >= second.objectives
            better &= _above_floor(leap, second.stack, restrictions)
        except (TrelliumError, np.linalg.LinAlgError):  # the leap left the valid parameters
            third, lengths, better = second, np.array(reach), np.zeros(len(runs), np.bool_)
        self._record(third._replace(objectives=np.where(better, 0.0, -np.inf)), runs, False)
        for run, length, succeeded in zip(runs, lengths.tolist(), better.tolist(), strict=True):
            if not succeeded:
                run.reach = max(length / _GROWTH, 1.0)
            elif length == run.reach:
                run.reach *= _GROWTH
        return _chosen(better, third.stack, second.stack), converged


def _extrapolated(
    before: Stack, first: Stack, second: Stack, reach: Floats, restrictions: Restrictions
) -> tuple[Stack, Floats]:
    """Each model's leap, and its length in steps. What has no declared kind is not moved."""
    models, stacks = len(reach), [each.parameters() for each in (before, first, second)]
    moves, sizes = {}, np.zeros((2, models))
    for name, kind in kinds(second).items():
        if kind is None or (name in restrictions.locks and restrictions.locks[name].all()):
            continue
        points = kind.unconstrained(np.concatenate([each[name] for each in stacks]))
        origin, middle, end = points.reshape(3, models, -1)
        change = middle - origin
        differences = np.array([change, end - middle - change])
        moves[name] = kind, origin, differences
        if not kind.has_units:  # so that the data's units change nothing
            squares = differences * differences
            sizes += np.add.reduce(squares, 2, where=squares < np.inf)
    lengths = np.fmin(np.fmax(np.sqrt(sizes[0] / sizes[1]), 1.0), reach)
    changes, steps = {}, lengths[:, None]
    for name, (kind, origin, (change, bend)) in moves.items():
        old = stacks[2][name]
        new = kind.constrained((origin + steps * (2 * change + steps * bend)).reshape(old.shape))
        settle = restrictions.normalised if isinstance(kind, Probabilities) else restrictions.keep
        changes[name] = settle(name, new, old)
    return second.replace(**changes), lengths


def _above_floor(leap: Stack, last: Stack, restrictions: Restrictions) -> Bools:
    """Below its floor, a family could reach an objective that no step is allowed."""
    own = restrictions.within("emissions")
    headroom = leap.emissions.headroom(own)
    if headroom is None or headroom.min() >= 1:
        return np.ones(len(leap.start), np.bool_)
    least = np.minimum(last.emissions.headroom(own), 1) * (1 - 1e-9)  # type: ignore[arg-type]
    return np.asarray((headroom >= least).reshape(len(leap.start), -1).all(axis=1))


def _chosen(mask: Bools, these: Stack, others: Stack) -> Stack:
    """For each model, from `these` where the mask says so."""
    if mask.all() or not mask.any():
        return these if mask[0] else others
    changes, theirs = {}, others.parameters()
    for name, values in these.parameters().items():
        rows = mask.repeat(len(values) // len(mask))
        changes[name] = Estimate(np.ascontiguousarray(np.where(rows, values.T, theirs[name].T).T))
    return these.replace(**changes)
