"""Expectation-maximisation from one start (Baum, Petrie, Soules and Weiss 1970)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trellium.arrays import Array
from trellium.learning.corpus import Counter
from trellium.learning.counts import Counts, likelihood_alone, maximise, with_chain
from trellium.model import HMM
from trellium.parameters import Rules

# Applies a counter to the whole corpus, on threads or on a cluster.
Executor = Callable[[Counter, HMM, Rules], Counts]


@dataclass
class Run:
    """The progress from one start. `log_likelihood` is that of `model`, once it has finished."""

    model: HMM
    history: list[float] = field(default_factory=list)
    converged: bool = False
    log_likelihood: float | None = None


@dataclass(frozen=True)
class Plan:
    """Everything but the data that decides the outcome of a run."""

    model: HMM
    rules: Rules
    sample: Array
    counter: Counter
    max_iterations: int
    tolerance: float | None
    seed: int

    def start(self, number: int) -> Run:
        """Start 0 is the given model. The others are random, but keep its zeros and locks."""
        if number == 0:
            return Run(self.model)
        model, rules, rng = self.model, self.rules, np.random.default_rng([self.seed, number])
        start = rules.random_rows("start", model.start, rng)
        moves = rules.random_rows("moves", model.moves, rng)
        family = model.emissions.for_data(self.sample)
        emissions = family.restarted(self.sample, Rules(rules.locks), rng, tries=0)
        return Run(with_chain(model, start, moves, emissions=emissions))

    def climb(self, run: Run, execute: Executor, report: Callable[[Run], None]) -> Run:
        """Take `run` on to its end, reporting after each iteration."""
        if (ready := run.model.emissions.for_data(self.sample)) is not run.model.emissions:
            run.model = run.model.replace(emissions=ready)
        while not run.converged and len(run.history) < self.max_iterations:
            counts = execute(self.counter, run.model, self.rules)
            run.model = maximise(run.model, counts, self.rules)
            if run.history and self.tolerance is not None:
                run.converged = abs(counts.log_likelihood - run.history[-1]) < self.tolerance
            run.history.append(counts.log_likelihood)
            report(run)
        run.log_likelihood = execute(likelihood_alone, run.model, self.rules).log_likelihood
        return run
