"""Hamilton's (1989) switching mean with four lags, on the array functions.

Usage: python examples/hamilton.py [FILE.csv]. Without a file, the series is sampled.
"""

import itertools
import sys

import numpy as np
from scipy import optimize, special, stats

from trellium import HMM, Gaussian, forward, read_sequences

LAGS = 4
# A state is a history of regimes, from the present back. The next one shifts it by a step.
HISTORIES = np.array(list(itertools.product([0, 1], repeat=LAGS + 1)))
FOLLOWS = (HISTORIES[:, None, :-1] == HISTORIES[None, :, 1:]).all(axis=2)


def log_likelihood(numbers, series):
    means, leaving, log_deviation, weights = np.split(numbers, [2, 4, 5])
    a, b = special.expit(leaving)
    regimes = np.array([[1 - a, a], [b, 1 - b]])
    transitions = FOLLOWS * regimes[np.ix_(HISTORIES[:, 0], HISTORIES[:, 0])]
    oldest = np.array([b, a])[HISTORIES[:, -1]] / (a + b)
    start = oldest * regimes[HISTORIES[:, 1:], HISTORIES[:, :-1]].prod(axis=1)

    windows = np.lib.stride_tricks.sliding_window_view(series, LAGS + 1)[:, ::-1]
    noise = (windows[:, None] - means[HISTORIES]) @ np.append(1, -weights)
    log_emissions = stats.norm.logpdf(noise, scale=np.exp(log_deviation))
    return forward(start, transitions, log_emissions).scores[0]


if len(sys.argv) > 1:
    series = read_sequences(sys.argv[1]).values[:, 0]
else:
    cycle = HMM("stationary", [[0.75, 0.25], [0.1, 0.9]], Gaussian([-0.4, 1.2], [0.5, 0.5]))
    series = cycle.sample(1, 300, seed=0).observations[0][:, 0]
    print("The series is sampled.")

guess = [*np.quantile(series, [0.15, 0.65]), -1.5, -1.5, np.log(0.7 * series.std()), *[0] * LAGS]
best = optimize.minimize(lambda numbers: -log_likelihood(numbers, series), guess)
print(f"log-likelihood {-best.fun:.5f}")
print(f"means {best.x[0]:.4f} {best.x[1]:.4f}")
