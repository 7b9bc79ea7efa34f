"""Climbing to a peak by EM, plain or accelerated, from many starts at once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.errors import NotALogDensity, TrelliumError
from trellium.families.parameters import Estimate
from trellium.inference.counts import Counts
from trellium.kernels.learning.leaps import leap
from trellium.learning.em import EStep, Wanted
from trellium.learning.m_step import MStep
from trellium.learning.vector import CellVector, FreeVector
from trellium.model.observations import Observations
from trellium.model.parts import Parts

DataPass = Callable[[EStep, Parts], Counts]
"""Applies an E-step to all the data, here or on a cluster."""

_GROWTH = 4.0  # of the longest leap allowed, each time that one so long succeeds


@dataclass
class Runs:
    """The progress from S starts. Each field has a row for each."""

    numbers: Ints  # of the starts, in the order in which they were made
    vectors: Floats  # S x P free numbers
    objectives: Floats  # the last that was judged: the log-likelihood plus the log of any prior
    steps: Ints
    converged: Bools
    reach: Floats  # the longest leap allowed, in steps
    histories: Array  # of lists: the log-likelihood before each update

    @staticmethod
    def starting(vectors: Floats, numbers: Sequence[int] | Ints) -> "Runs":
        count = len(vectors)
        return Runs(
            np.array(numbers, np.int64),
            vectors,
            np.full(count, -np.inf),
            np.zeros(count, np.int64),
            np.zeros(count, np.bool_),
            np.full(count, _GROWTH),
            np.fromiter(([] for _ in range(count)), object, count),
        )

    @staticmethod
    def joined(several: Sequence["Runs"]) -> "Runs":
        columns = zip(*(vars(runs).values() for runs in several), strict=True)
        return several[0] if len(several) == 1 else Runs(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints | list[int] | slice) -> "Runs":
        chosen = np.array(rows, np.int64) if isinstance(rows, list) else rows
        return Runs(*[column[chosen] for column in vars(self).values()])

    def __setitem__(self, rows: Ints, runs: "Runs") -> None:
        for column, new in zip(vars(self).values(), vars(runs).values(), strict=True):
            column[rows] = new

    def unfinished(self, limit: int) -> Ints:
        """The rows that have neither converged nor made `limit` steps."""
        return (~self.converged & (self.steps < limit)).nonzero()[0]


class Step(NamedTuple):
    """The models after an update, and the figures of those before it."""

    parts: Parts
    log_likelihoods: Floats
    objectives: Floats


class Optimiser:
    """A run has converged when an iteration changes its objective by less than the `tolerance`.

    vector: what the runs' vectors stand for. Only free numbers can be `accelerated`.
    """

    def __init__(
        self,
        e_step: Callable[[Wanted, Parts, Observations], Counts],
        m_step: MStep,
        vector: FreeVector | CellVector,
        tolerance: float | None,
        accelerated: bool = False,
    ) -> None:
        self.e_step: EStep = partial(e_step, m_step.wanted)
        self.m_step = m_step
        self.tolerance = tolerance
        self.accelerated = False
        self._vector = vector
        if accelerated and isinstance(vector, FreeVector):
            self.accelerated = True
            # A leap moves the numbers whose kind is declared, and measures those without units.
            self._leaps = np.zeros(vector.size, np.bool_)
            self._measured = np.zeros(vector.size, np.bool_)
            for name, kind in vector.kinds.items():
                self._leaps[vector.spans[name]] = kind is not None
                self._measured[vector.spans[name]] = kind is not None and not kind.has_units

    def advance(self, count: DataPass, runs: Runs, limit: int) -> Runs:
        """Take the runs, side by side, until each has converged or has made `limit` steps."""
        while len(rows := runs.unfinished(limit)):
            active = runs if len(rows) == len(runs) else runs[rows]
            left = limit - int(active.steps.max())
            try:
                if self.accelerated and left >= 3:
                    self._squarem(count, active, left // 3)
                else:
                    self._plain(count, active, left)
            except NotALogDensity:
                # A family without a floor can collapse, which must cost only that start.
                if len(active) > 1 or not isinstance(self._vector, FreeVector):
                    raise
                active.objectives[:] = -np.inf
                active.converged[:] = True
            if active is not runs:
                runs[rows] = active
        return runs

    def _plain(self, count: DataPass, runs: Runs, most: int) -> None:
        """So many steps of EM, or fewer if a run converges."""
        parts = self._vector.parts(runs.vectors)
        history = []
        for _ in range(most):
            parts, log_likelihoods, objectives = self.step(count, parts)
            history.append(log_likelihoods)
            if self._judge(runs, objectives):
                break
        _record(runs, *history)
        runs.vectors = self._vector.of(parts)

    def _squarem(self, count: DataPass, runs: Runs, most: int) -> None:
        """So many times: two steps, a leap along them, and a step (Varadhan and Roland 2008).

        A leap that lowers the objective, or passes below the floor, is dropped.
        """
        vector = self._vector
        assert isinstance(vector, FreeVector)
        parts = vector.parts(runs.vectors)
        for _ in range(most):
            first = self.step(count, parts)
            second = self.step(count, first.parts)
            points = vector.of(parts, first.parts, second.parts).reshape(3, len(runs), -1)
            with np.errstate(all="ignore"):
                leaps, lengths = self._leap(points, runs.reach)
                try:
                    landed = vector.parts(leaps)
                    third = self.step(count, landed, exact=False)
                    better = third.objectives >= second.objectives
                    better &= self.m_step.above_floor(landed, second.parts)
                except (TrelliumError, np.linalg.LinAlgError):  # too far for floats, or the family
                    third = second
                    better = np.zeros(len(runs), np.bool_)
            parts = third.parts.where(better, second.parts)
            kept = np.where(better, third.log_likelihoods, np.nan)
            _record(runs, first.log_likelihoods, second.log_likelihoods, kept)
            grown = np.where(lengths == runs.reach, runs.reach * _GROWTH, runs.reach)
            runs.reach = np.where(better, grown, np.maximum(lengths / _GROWTH, 1.0))
            if self._judge(runs, second.objectives):
                break
        runs.vectors = vector.of(parts)

    def _leap(self, points: Floats, reach: Floats) -> tuple[Floats, Floats]:
        """Where each run is heading, by three `points` a step apart; and the leap's length."""
        lengths = reach.copy()
        leaps = np.empty(points.shape[1:])
        leap.sized(3 * points.size)(points, self._measured, self._leaps, lengths, leaps)
        return leaps, lengths

    def _judge(self, runs: Runs, objectives: Floats) -> bool:
        """Take in the latest `objectives`, and say whether any run has now converged."""
        before = runs.objectives
        runs.objectives = objectives
        if not self.tolerance:
            return False
        runs.converged = abs(objectives - before) < self.tolerance
        return bool(np.count_nonzero(runs.converged))

    def step(self, count: DataPass, parts: Parts, exact: bool = True) -> Step:
        """One EM step. Unless `exact`, a model that the lanes cannot vouch for is left as NaN."""
        if parts.models == 1 or not exact:  # whose caller has silenced NumPy already
            return self._step(count, parts)
        with np.errstate(invalid="ignore", over="ignore"):
            step = self._step(count, parts)
        if not math.isnan(sum(step.objectives.tolist())):
            return step
        vectors = self._vector.of(parts)
        mended = {name: values.copy() for name, values in step.parts.parameters().items()}
        for model in np.isnan(step.objectives).nonzero()[0]:
            alone = self._step(count, self._vector.parts(vectors[model, None]))
            step.log_likelihoods[model] = alone.log_likelihoods[0]
            step.objectives[model] = alone.objectives[0]
            for name, values in alone.parts.parameters().items():
                mended[name].reshape(parts.models, -1)[model] = values.ravel()
        estimates = {name: Estimate(values) for name, values in mended.items()}
        return step._replace(parts=parts.with_parameters(estimates, parts.models))

    def _step(self, count: DataPass, parts: Parts) -> Step:
        counts = count(self.e_step, parts)
        log_likelihoods = counts.log_likelihood
        assert log_likelihoods is not None
        objectives = log_likelihoods
        if self.m_step.restrictions.priors:
            objectives = log_likelihoods + self.m_step.log_prior(parts)
        return Step(self.m_step(parts, counts), log_likelihoods, objectives)


def _record(runs: Runs, *log_likelihoods: Floats) -> None:
    """Count so many more steps. NaN stands for one that was dropped."""
    runs.steps += len(log_likelihoods)
    for history, own in zip(runs.histories, np.array(log_likelihoods).T.tolist(), strict=True):
        history += [log_likelihood for log_likelihood in own if log_likelihood > -math.inf]
