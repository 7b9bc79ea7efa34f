"""Slow, obvious versions of the algorithms, which share no code with the package."""

import itertools

import numpy as np

from trellium import HMM, Categorical


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def random_rows(rng, shape, zeros=0.0):
    rows = rng.random(shape) * (rng.random(shape) >= zeros)
    rows[np.arange(shape[0]), rng.integers(shape[1], size=shape[0])] += 0.1
    return rows / rows.sum(axis=1, keepdims=True)


def random_model(rng, states, symbols, *, zeros=0.0, end=False, emissions=None):
    moves = random_rows(rng, (states, states), zeros)
    stops = rng.uniform(0.05, 0.3, states) if end else np.zeros(states)
    return HMM(
        random_rows(rng, (1, states), zeros)[0],
        moves * (1 - stops[:, None]),
        emissions or Categorical(random_rows(rng, (states, symbols), zeros)),
        end=stops if end else None,
    )


def symbol_logs(model, sequence):
    """T x K log-likelihoods of integer symbols, where None is missing."""
    table = log(model.emissions.table)
    rows = [np.zeros(len(table)) if symbol is None else table[:, symbol] for symbol in sequence]
    return np.array(rows).reshape(len(sequence), len(table))


def log_end(model):
    return np.zeros(len(model.start)) if model.end is None else log(model.end)


def path_score(model, logs, path):
    path = np.asarray(path, dtype=int)
    moves = log(model.transitions[path[:-1], path[1:]]).sum()
    emitted = logs[np.arange(len(path)), path].sum()
    return log(model.start[path[0]]) + moves + emitted + log_end(model)[path[-1]]


def every_path(model, logs):
    """All K ** T paths, and the log-probability of each with the observations."""
    paths = np.array(list(itertools.product(range(len(model.start)), repeat=len(logs))))
    return paths, np.array([path_score(model, logs, path) for path in paths])


def forward_backward(model, logs):
    """The log-likelihood, the posteriors and the expected transitions, all in log space."""
    moves = log(model.transitions)
    alpha, beta = np.empty((2, *logs.shape))
    alpha[0], beta[-1] = log(model.start) + logs[0], log_end(model)
    for t in range(1, len(logs)):
        alpha[t] = np.logaddexp.reduce(alpha[t - 1][:, None] + moves, axis=0) + logs[t]
        beta[-1 - t] = np.logaddexp.reduce(moves + logs[-t] + beta[-t], axis=1)
    total = np.logaddexp.reduce(alpha[-1] + beta[-1])
    if total == -np.inf:
        return total, None, None
    arcs = np.zeros(moves.shape)
    for t in range(1, len(logs)):
        arcs += np.exp(alpha[t - 1][:, None] + moves + logs[t] + beta[t] - total)
    return total, np.exp(alpha + beta - total), arcs


def best_score(model, logs):
    delta = log(model.start) + logs[0]
    for row in logs[1:]:
        delta = (delta[:, None] + log(model.transitions)).max(axis=0) + row
    return (delta + log_end(model)).max()
