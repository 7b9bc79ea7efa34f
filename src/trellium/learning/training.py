"""Baum-Welch training, with restarts."""

import math
import secrets
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal

from trellium.batch import Sequences
from trellium.errors import TrelliumError
from trellium.files import PathLike
from trellium.learning.checkpoints import Checkpoint, Progress
from trellium.learning.climbing import Plan, Run
from trellium.learning.cluster import Cluster
from trellium.learning.corpus import Corpus
from trellium.learning.counts import expected_counts, viterbi_counts
from trellium.learning.executors import Threads
from trellium.learning.rules import Lock, Prior, free_parameters, make_rules
from trellium.learning.shards import Shards, parts_of
from trellium.limits import check_count
from trellium.model import HMM
from trellium.model.labels import Labels
from trellium.progress import progress_bar

_COUNTERS = {"baum-welch": expected_counts, "viterbi": viterbi_counts}


@dataclass(frozen=True)
class Fit:
    """The best of the runs that `baum_welch` made."""

    model: HMM
    converged: bool  # False if the iterations ran out
    log_likelihood: float  # of `model`
    history: list[float]  # the log-likelihood before each update
    histories: list[list[float]]  # the same for every start
    parameters: int  # how many were free; one that training took to zero still counts

    def __repr__(self) -> str:
        ending = "converged" if self.converged else "not converged"
        iterations = len(self.history)
        return (
            f"<Fit: log-likelihood {self.log_likelihood:.6f}, {ending} in {iterations} iterations>"
        )


def baum_welch(
    model: HMM,
    batch: Sequences | Shards,
    *,
    max_iterations: int = 500,
    tolerance: float | None = 1e-3,
    restarts: int = 0,
    seed: int | None = 0,
    lock: Lock = None,
    prior: Prior = None,
    labels: Labels | None = None,
    weights: Iterable[float] | None = None,
    method: Literal["baum-welch", "viterbi"] = "baum-welch",
    progress: bool = True,
    checkpoint: PathLike | None = None,
    client: Any = None,
) -> Fit:
    """Train a new model from `model`, whose zeros stay zero.

    A run stops when an iteration changes the log-likelihood by less than `tolerance`, or never if
    that is None. Each of the `restarts` is one more run, from random values.

    lock: "transitions" (with the start and end), "emissions", "start", "end", a parameter such as
        "means", or several. As a dict, each maps to a list of states or a mask of cells.
    prior: Dirichlet concentrations, one for everything or a dict by the same names. 2 adds one to
        each count.
    labels: what is known of the states, as for `HMM`. weights: one for each sequence.
    method: "viterbi" counts each sequence's best path alone, and `history` is of those paths.
    progress: show a bar if standard error is a terminal.
    checkpoint: a file to save progress in. The same call goes on from it, to the same result.
    client: a Dask client, whose workers then do the counting.

    >>> from trellium import initial_model
    >>> words = [list("banana"), list("papaya")]
    >>> baum_welch(initial_model(words, 2), words, restarts=3).model.transitions.round(2)
    array([[0., 1.],
           [1., 0.]])
    """
    check_count(max_iterations, "max_iterations", 0)
    check_count(restarts, "restarts", 0)
    seed = secrets.randbits(63) if seed is None else seed
    check_count(seed, "the seed", 0)
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise TrelliumError(f"the tolerance must be None or a number from 0, not {tolerance}")
    if method not in _COUNTERS:
        raise TrelliumError(f"the method must be one of {', '.join(_COUNTERS)}, not {method!r}")
    rules = make_rules(model, lock, prior)
    corpus = Corpus(model, parts_of(batch, labels, weights), max_iterations * (1 + restarts) > 50)
    plan = Plan(
        model, rules, corpus.sample.values, _COUNTERS[method], max_iterations, tolerance, seed
    )
    saved = None if checkpoint is None else Checkpoint(checkpoint, plan, corpus, restarts)
    state = saved.load() if saved else Progress()

    with ExitStack() as stack:
        executor = (
            Threads(corpus) if client is None else stack.enter_context(Cluster(client, corpus))
        )
        advance = stack.enter_context(progress_bar("Training", None, "iterations", show=progress))

        def report(run: Run) -> None:
            if run.log_likelihood is None:
                state.current = run
            else:
                state.finish(run)
            if saved:
                saved.save_if_due(state)
            if run.history:
                start = min(len(state.histories), restarts) + 1
                advance(1, f"start {start} of {restarts + 1}, log-likelihood {run.history[-1]:.3f}")

        executor.climb_all(plan, range(len(state.histories), restarts + 1), state.current, report)

    best = state.best
    assert best is not None and best.log_likelihood is not None
    return Fit(
        best.model,
        best.converged,
        best.log_likelihood,
        best.history,
        state.histories,
        free_parameters(model, rules),
    )
