"""The same three jobs for Trellium, hmmlearn and dynamax, each through its public calls."""

import logging
from functools import partial

import jax
import numpy as np
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

import trellium

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

ITERATIONS = 3
"""Baum-Welch is timed over this many iterations; each job's answer is one number to compare."""


def ours(model, batch, iterations=ITERATIONS):
    def train():
        fit = trellium.baum_welch(model, batch, max_iterations=iterations, tolerance=None)
        return fit.history[-1]

    return {
        "score": lambda: model.score(batch).sum(),
        "decode": lambda: model.decode(batch).scores.sum(),
        "train": train,
    }


def as_hmmlearn(model, iterations=ITERATIONS):
    theirs = trellium.to_hmmlearn(model)
    theirs.set_params(implementation="scaling", n_iter=iterations, tol=-np.inf)
    theirs.monitor_.n_iter, theirs.monitor_.tol = iterations, -np.inf
    if hasattr(theirs, "covars_prior"):
        theirs.covars_prior = 0.0
    return theirs


def hmmlearn(model, batch, iterations=ITERATIONS):
    values, lengths = np.concatenate(batch), [len(sequence) for sequence in batch]
    values, theirs = values.reshape(len(values), -1), as_hmmlearn(model)
    return {
        "score": lambda: theirs.score(values, lengths),
        "decode": lambda: theirs.decode(values, lengths)[0],
        "train": lambda: as_hmmlearn(model, iterations).fit(values, lengths).monitor_.history[-1],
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


def dynamax(model, batch):
    """Only for a rectangular batch: `vmap` cannot take sequences of different lengths."""
    arrays = [jax.numpy.asarray(a) for a in (model.start, model.transitions, model.emissions.table)]
    symbols = jax.numpy.asarray(batch)

    def train():
        parameters = arrays
        for _ in range(ITERATIONS):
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
