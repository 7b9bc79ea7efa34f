"""The same jobs for Trellium, hmmlearn and dynamax, each through its public calls."""

import logging
import time
import warnings
from functools import partial

import jax
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother
from measure import best_time

import trellium

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)
warnings.simplefilter("ignore", trellium.TrainingWarning)

ITERATIONS = 3
"""Baum-Welch is timed over this many iterations; each job's answer is one number to compare."""


def ours(model, batch, iterations=ITERATIONS):
    def train():
        fit = trellium.baum_welch(model, batch, max_iterations=iterations, tolerance=None)
        return fit.history[ITERATIONS - 1]

    return {
        "score": lambda: model.score(batch).sum(),
        "decode": lambda: model.decode(batch).scores.sum(),
        "posteriors": lambda: model.posteriors(batch).values[-1, 0] + 1,
        "train": train,
    }


def as_hmmlearn(model, iterations=ITERATIONS, mode="scaling"):
    theirs = trellium.to_hmmlearn(model)
    theirs.set_params(implementation=mode, n_iter=iterations, tol=-np.inf)
    theirs.monitor_.n_iter = iterations
    theirs.monitor_.tol = -np.inf
    if hasattr(theirs, "covars_prior"):
        theirs.covars_prior = 0.0
    return theirs


def hmmlearn(model, batch, iterations=ITERATIONS, mode="scaling"):
    values = np.concatenate(batch)
    lengths = [len(sequence) for sequence in batch]
    values = values.reshape(len(values), -1)
    theirs = as_hmmlearn(model, mode=mode)

    def train():
        return (
            as_hmmlearn(model, iterations, mode)
            .fit(values, lengths)
            .monitor_.history[ITERATIONS - 1]
        )

    return {
        "score": lambda: theirs.score(values, lengths),
        "decode": lambda: theirs.decode(values, lengths)[0],
        "posteriors": lambda: theirs.predict_proba(values, lengths)[-1, 0] + 1,
        "train": train,
    }


def _each(function, start, moves, table, batch):
    logs = jax.numpy.log(table).T
    return jax.vmap(lambda symbols: function(start, moves, logs[symbols]))(batch)


@jax.jit
def _dynamax_step(start, moves, table, batch):
    """An EM step from its smoother. Its own model class is slower, as it builds one-hot arrays."""
    posterior = _each(hmm_smoother, start, moves, table, batch)
    states = posterior.smoothed_probs
    emitted = jax.ops.segment_sum(states.reshape(-1, len(start)), batch.ravel(), table.shape[1]).T
    counts = states[:, 0].sum(0), posterior.trans_probs.sum(0), emitted
    return posterior.marginal_loglik.sum(), [c / c.sum(-1, keepdims=True) for c in counts]


_dynamax_score = jax.jit(lambda *given: _each(hmm_filter, *given).marginal_loglik.sum())
_dynamax_decode = jax.jit(partial(_each, hmm_posterior_mode))


def dynamax(model, batch, iterations=ITERATIONS):
    """Only for a rectangular batch: `vmap` cannot take sequences of different lengths."""
    arrays = [jax.numpy.asarray(a) for a in (model.start, model.transitions, model.emissions.table)]
    symbols = jax.numpy.asarray(batch)

    def train():
        parameters = arrays
        for _ in range(iterations):
            total, parameters = _dynamax_step(*parameters, symbols)
        jax.block_until_ready(parameters)
        return float(total)

    return {
        "score": lambda: float(_dynamax_score(*arrays, symbols)),
        "decode": lambda: _dynamax_decode(*arrays, symbols).block_until_ready(),
        "train": train,
    }


def paths_score(model, batch, paths):
    """dynamax returns paths without their scores."""
    paths = np.asarray(paths)
    used = (
        model.start[paths[:, 0]],
        model.transitions[paths[:, :-1], paths[:, 1:]],
        model.emissions.table[paths, batch],
    )
    return sum(np.log(probabilities).sum() for probabilities in used)


CONTENDERS = {
    "Trellium": ours,
    "hmmlearn": hmmlearn,
    "hmmlearn (log)": partial(hmmlearn, mode="log"),
    "dynamax": dynamax,
}


def race(model, batch, job, peers, iterations=ITERATIONS, budget=0.3, strict=True):
    """Seconds for Trellium and for each of the `peers`, once their answers are seen to agree.

    Unless `strict`, a peer that fails or disagrees, as rescaling can, is left out.
    """
    seconds = {}
    expected = None
    for name in ["Trellium", *peers]:
        if name == "hmmlearn (log)" and seconds.get("hmmlearn", 0) > 0.02:
            continue  # it is the quicker mode only on small jobs, if ever
        run = CONTENDERS[name](model, batch, iterations)[job]
        started = time.perf_counter()
        try:
            answer = run()  # this also compiles
        except ValueError:
            if strict or name == "Trellium":
                raise
            continue
        first = time.perf_counter() - started
        if np.ndim(answer):
            answer = paths_score(model, batch, answer)
        expected = answer if expected is None else expected
        if not abs(answer - expected) <= 1e-7 * abs(expected):
            if strict:
                raise SystemExit(f"{name} gives {answer} for {job}, and Trellium {expected}")
            continue
        once_is_enough = name.startswith("hmmlearn") and first > 3 * budget
        seconds[name] = first if once_is_enough else best_time(run, budget, 2)
    return seconds
