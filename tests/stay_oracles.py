"""Semi-Markov models, each with its distribution of stays worked out independently."""

from itertools import groupby, product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import trellium
from trellium import HMM, Emissions, Real

KINDS = ["table", "tails", "geometric", "negbinomial", "gamma", "never left"]
_LONGEST = 3000


class Scores(Emissions):
    """Each state's log-density is its own column of the data, in which -1e130 stands for -inf."""

    picks = Real("K x D")

    def __init__(self, picks):
        self.picks = picks

    def log_density(self, values):
        logs = values[:, self.picks.argmax(axis=1)]
        return np.where(logs <= -1e130, -np.inf, logs)


def random_chain(kind, states, rng):
    """A start, a family, and log P(stay = d) for so many d that nothing is left."""
    jumps = rng.dirichlet(np.ones(states), states) * (1 - np.eye(states))
    jumps /= jumps.sum(axis=1, keepdims=True)
    minimum = rng.integers(1, 4, states)
    further = np.arange(1, _LONGEST + 1) - minimum[:, None]
    means = rng.uniform(0.5, 4, states)
    shapes = rng.uniform(0.4, 30, states)
    onward = rng.uniform(0.2, 0.9, states)
    if kind == "negbinomial":
        family = trellium.NegativeBinomialDurations(jumps, means, shapes, minimum)
        logs = stats.nbinom.logpmf(further, shapes[:, None], (shapes / (shapes + means))[:, None])
    elif kind == "gamma":
        family = trellium.GammaDurations(jumps, means, shapes, minimum)
        densities = stats.gamma(shapes[:, None], scale=(means / shapes)[:, None])
        logs = np.where(further < 0, -np.inf, densities.logpdf(further + 1))
        logs -= logsumexp(logs, axis=1, keepdims=True)
    elif kind == "geometric":
        family = trellium.GeometricDurations(jumps, onward, minimum)
        logs = stats.geom.logpmf(further + 1, 1 - onward[:, None])
    else:
        width = int(rng.integers(1, 5))
        table = rng.dirichlet(np.ones(width), states) * (rng.random((states, width)) < 0.7)
        table[:, -1] += 0.1
        table /= table.sum(axis=1, keepdims=True)
        chances = np.pad(table, [(0, 0), (0, _LONGEST - width)])
        if kind == "tails":
            tail = stats.geom.pmf(np.arange(1, _LONGEST - width + 2), 1 - onward[:, None])
            chances[:, width - 1 :] = table[:, -1:] * tail
        if kind == "never left":
            jumps[-1] = 0
            chances[-1] = np.arange(_LONGEST) == _LONGEST - 1
        family = trellium.TransitionDurations(jumps, table, onward if kind == "tails" else None)
        logs = logged(chances)
    return rng.dirichlet(np.ones(states)), family, logs


def scored_model(start, family):
    return HMM(start, family, Scores(np.eye(len(start))))


def logged(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def stays_of(path):
    return [(state, len(list(run))) for state, run in groupby(path)]


def enumerated(start, jumps, log_stays, scores):
    """Every path, and the log-probability of each with the observations."""
    scores = np.where(scores <= -1e130, -np.inf, scores)
    survivals = np.logaddexp.accumulate(log_stays[:, ::-1], axis=1)[:, ::-1]
    log_jumps = logged(jumps)
    paths = np.array(list(product(range(len(start)), repeat=len(scores))))
    weights = logged(start)[paths[:, 0]] + scores[np.arange(len(scores)), paths].sum(axis=1)
    ages = np.zeros(len(paths), int)
    for before, after in zip(paths.T, paths.T[1:], strict=False):
        weights += np.where(before != after, log_stays[before, ages] + log_jumps[before, after], 0)
        ages = np.where(before != after, 0, ages + 1)
    return paths, weights + survivals[paths[:, -1], ages]


def marginals(paths, weights, states):
    shares = np.exp(weights - weights.max())
    return np.tensordot(shares / shares.sum(), np.eye(states)[paths], 1)


def by_segments(start, jumps, log_stays, scores, join=np.logaddexp):
    """The log-likelihood, or with `np.maximum` the best path's score, over all segmentations."""
    survivals = np.logaddexp.accumulate(log_stays[:, ::-1], axis=1)[:, ::-1]
    entries = [logged(start)]
    for stop in range(1, len(scores) + 1):
        lengths = survivals if stop == len(scores) else log_stays
        emitted = scores[:stop][::-1].cumsum(axis=0)
        exits = join.reduce(np.array(entries[::-1]) + emitted + lengths[:, :stop].T, axis=0)
        entries.append(join.reduce(exits[:, None] + logged(jumps), axis=0))
    return join.reduce(exits)
