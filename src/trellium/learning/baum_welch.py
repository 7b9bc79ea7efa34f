"""The textbook's training: plain EM steps from a given model, and from random restarts."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from trellium.arrays import slices
from trellium.data.batch import Sequences
from trellium.data.labels import Labels
from trellium.errors import TrelliumError, check_count
from trellium.files import PathLike
from trellium.learning.checkpoints import Progress
from trellium.learning.constraints import Lock, Prior
from trellium.learning.optimiser import Runs
from trellium.learning.result import Fit
from trellium.learning.shards import Shards, naming_rows, tables_of
from trellium.learning.starts import random_start
from trellium.learning.training import Method, Round, Settings, Training, any_seed
from trellium.learning.training_data import TrainingData
from trellium.model.hmm import HMM

if TYPE_CHECKING:
    from distributed import Client

_MOST_NUMBERS = 1 << 22  # in the vectors of the restarts that are held at once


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
    method: Method = "baum-welch",
    progress: bool = True,
    checkpoint: PathLike | None = None,
    client: "Client | None" = None,
) -> Fit:
    """The textbook's training, which climbs to the peak nearest to a given model. See also `fit`.

    model: the one to start from, whose zeros stay zero.
    batch: the sequences, or `Shards` of them.
    max_iterations: for each run.
    tolerance: a run stops when an iteration changes the log-likelihood, plus the log of any prior,
        by less than this. With None it makes all its iterations.
    restarts: how many more runs to make, from random values. The likeliest model is kept.
    seed: for those.
    lock: "transitions" (with the start and end), "emissions", "start", "end", a parameter such as
        "means", or several. As a dict, each maps to a list of states or a mask of cells.
    prior: Dirichlet concentrations, one for everything or a dict by the same names. 2 adds one to
        each count.
    labels: what is known of the states, as for `HMM`.
    weights: how many times each sequence counts.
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
    if not isinstance(model, HMM):
        raise TrelliumError("baum_welch takes a model first; to start from data alone, use fit")
    check_count(restarts, "restarts", 0)
    seed = any_seed(seed)
    settings = Settings(max_iterations, tolerance, seed, method, progress, checkpoint, client)
    tables = tables_of(batch, labels, weights)
    with naming_rows(tables):
        data = TrainingData.of(model, tables, max_iterations * (1 + restarts))
        with Training(model, data, lock, prior, settings, textbook=True) as training:
            at_once = max(1, _MOST_NUMBERS // max(training.vector.size, 1))
            rounds = [
                Round(partial(_with_more_starts, training, numbers), max_iterations)
                for numbers in slices(0, restarts + 1, at_once)
            ]
            state = training.run(rounds, restarts)
            best = _likeliest(training, state.runs)
            parts = training.vector.parts(best.vectors)
            return training.result(best, parts, state.histories)


def _with_more_starts(training: Training, span: slice, state: Progress) -> Runs:
    """The best run so far, and the starts whose numbers are in `span`. The first is the user's."""
    numbers = range(span.start, span.stop)
    vectors = np.empty((len(numbers), training.vector.size))
    for row, number in enumerate(numbers):
        parts = training.model.parts
        if number:
            rng = np.random.default_rng([training.settings.seed, number])
            parts = random_start(training.m_step, training.data, rng)
        vectors[row] = training.vector.of(parts)
    new = Runs.starting(vectors, numbers)
    return Runs.joined([_likeliest(training, state.runs), new]) if len(state.runs) else new


def _likeliest(training: Training, runs: Runs) -> Runs:
    """The first of those that tie, or a cluster's order of adding would choose among them."""
    if len(runs) == 1:
        return runs
    models = (training.vector.parts(vector[None]) for vector in runs.vectors)
    objectives = np.array([training.objective(parts) for parts in models])
    top = objectives.max()
    return runs[[int((objectives >= top - 1e-12 * abs(top)).argmax())]]
