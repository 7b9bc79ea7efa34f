"""Taking starts through rounds of EM, which is how both `fit` and `baum_welch` train."""

import math
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.display import progress_bar
from trellium.errors import TrelliumError, check_count
from trellium.files import PathLike
from trellium.learning.checkpoints import Checkpoint, Progress
from trellium.learning.constraints import Lock, Prior, restrictions_for
from trellium.learning.em import e_step, viterbi_step
from trellium.learning.m_step import MStep
from trellium.learning.optimiser import Optimiser, Runs
from trellium.learning.result import Course, Fit, fit_of, trained
from trellium.learning.separation import separation_notes
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import CellVector
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM
from trellium.model.parts import Parts

if TYPE_CHECKING:
    from distributed import Client

Method = Literal["baum-welch", "viterbi"]

SAME_PEAK = 0.1  # log-likelihoods this close count as one

_E_STEPS = {"baum-welch": e_step, "viterbi": viterbi_step}


class Round(NamedTuple):
    """`prepare` makes its runs from the progress so far, and each goes on to so many `steps`.

    If it makes None instead, the training goes straight to its last round.
    """

    prepare: Callable[[Progress], Runs | None]
    steps: int
    workers: Callable[[Progress], Workers] | None = None  # if it is not run on all the data
    is_recorded: bool = True  # whether its runs' histories are those of their starts


@dataclass(frozen=True)
class Settings:
    """The arguments that every kind of EM takes. `baum_welch` describes them."""

    max_iterations: int
    tolerance: float | None
    seed: int
    method: Method
    progress: bool
    checkpoint: PathLike | None
    client: "Client | None"

    def __post_init__(self) -> None:
        check_count(self.max_iterations, "max_iterations", 0)
        check_count(self.seed, "the seed", 0)
        tolerance = self.tolerance
        is_number = isinstance(tolerance, Real) and 0 <= tolerance < math.inf
        if not (tolerance is None or is_number):
            raise TrelliumError(f"the tolerance must be None or a number from 0, not {tolerance}")
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise TrelliumError(f"a checkpoint is the path of a file, not {self.checkpoint!r}")
        if self.method not in _E_STEPS:
            raise TrelliumError(f"the method must be {' or '.join(_E_STEPS)}, not {self.method!r}")


def any_seed(seed: int | None) -> int:
    """The user's `seed`, or a random one for None."""
    return secrets.randbits(63) if seed is None else seed


class Training(ExitStack):
    """One model's training on some data. As a context, it holds the cluster and the bar.

    textbook: whether it takes plain EM steps alone, with no search and no leaps.
    """

    def __init__(
        self,
        model: HMM,
        data: TrainingData,
        lock: Lock,
        prior: Prior,
        settings: Settings,
        textbook: bool = False,
    ) -> None:
        super().__init__()
        self.model = model
        self.data = data
        self.settings = settings
        self.m_step = MStep(model, restrictions_for(model, lock, prior, data))
        self.vector = CellVector(model.parts) if textbook else self.m_step.vector
        is_soft = settings.method == "baum-welch"
        tolerance = settings.tolerance and data.scaled(settings.tolerance)
        step = _E_STEPS[settings.method]
        self.optimiser = Optimiser(step, self.m_step, self.vector, tolerance, is_soft)
        self._side_by_side = is_soft and self.m_step.is_closed_form
        self.workers = self.workers_for(data)
        if settings.client is not None:
            from trellium.learning.cluster import Cluster

            cluster = Cluster(settings.client, data, model.parts, self._side_by_side)
            self.workers = self.enter_context(cluster)

    def workers_for(self, data: TrainingData) -> Workers:
        """Workers on this machine, for other `data` or the training's own."""
        return Workers(data, self.model.parts, self._side_by_side)

    def run(self, rounds: Sequence[Round], identity: object) -> Progress:
        """Go through the rounds, or on from a checkpoint of a training with the same `identity`."""
        settings = self.settings
        saved = None
        if settings.checkpoint is not None:
            named = settings.max_iterations, settings.tolerance, settings.seed, settings.method
            arguments = self.model, self.data, self.m_step.restrictions, (*named, identity)
            saved = Checkpoint(settings.checkpoint, *arguments)
        nothing = Runs.starting(np.empty((0, self.vector.size)), [])
        state = (saved and saved.load()) or Progress(nothing, nothing)
        bar = progress_bar("Training", None, "iterations", show=settings.progress)
        report = self.enter_context(bar)
        while state.round < len(rounds):
            prepare, steps, own_workers, is_recorded = rounds[state.round]
            if not state.begun:
                if (runs := prepare(state)) is None:
                    state.round = len(rounds) - 1
                    continue
                state.runs = runs
                state.begun = True
            while len(rows := state.runs.unfinished(steps)):
                workers = own_workers(state) if own_workers else self.workers
                made = self._advance(workers, state.runs, rows, steps)
                if saved:
                    saved.save_if_due(state)
                latest = [history[-1] for history in state.runs.histories[rows] if history]
                report(made, f"log-likelihood {max(latest, default=-math.inf):.3f}")
            if is_recorded:
                for number, history in zip(state.runs.numbers, state.runs.histories, strict=True):
                    state.histories += [[]] * int(number + 1 - len(state.histories))
                    state.histories[number] = list(history)
            state.round += 1
            state.begun = False
        return state

    def _advance(self, workers: Workers, runs: Runs, rows: Ints, steps: int) -> int:
        """Take some `rows` as far towards so many `steps` as suits one report. Count those made."""
        before = runs.steps[rows]
        stride = workers.steps_between_reports(len(rows))
        if self.optimiser.accelerated:  # whose iterations are three steps each
            stride += -stride % 3
        limit = min(steps, int(before.min()) + stride)
        active = runs if len(rows) == len(runs) else runs[rows]
        if (advanced := workers.advance(self.optimiser, active, limit)) is not runs:
            runs[rows] = advanced
        return int((runs.steps[rows] - before).sum())

    def objective(self, parts: Parts) -> float:
        """The log-likelihood of one model on all the data, plus the log of any prior."""
        return self.workers.log_likelihood(parts) + float(self.m_step.log_prior(parts)[0])

    def agreeing(self, run: Runs, histories: list[list[float]]) -> int:
        """How many starts ended where this one did, itself included."""
        if not (own := histories[run.numbers[0]]):
            return 1
        margin = self.data.scaled(SAME_PEAK)
        return sum(abs(other[-1] - own[-1]) <= margin for other in histories if other)

    def result(self, run: Runs, parts: Parts, histories: list[list[float]]) -> Fit:
        """The fit of the model that one `run` led to."""
        converged = bool(run.converged[0])
        ran_out = bool(self.optimiser.tolerance and run.steps[0] and not converged)
        starts_at_best = self.agreeing(run, histories)
        course = Course(converged, run.histories[0], histories, starts_at_best, ran_out)
        model = trained(self.model, parts)
        log_likelihood = self.workers.log_likelihood(parts)
        if converged or ran_out:
            self.m_step.restrictions.notes += separation_notes(model, self.m_step, self.workers)
        return fit_of(model, self.data, self.m_step.restrictions, course, log_likelihood)
