"""Hamilton's (1989) switching mean with four lags.

Usage: python examples/hamilton.py [FILE.csv]. Without a file, the series is sampled.
"""

import sys

from trellium import HMM, Gaussian, fit, read_sequences

if len(sys.argv) > 1:
    series = read_sequences(sys.argv[1])
else:
    cycle = HMM("stationary", [[0.75, 0.25], [0.1, 0.9]], Gaussian([-0.4, 1.2], [0.5, 0.5]))
    series = cycle.sample(1, 300, seed=0).observations
    print("The series is sampled.")

result = fit(series, 2, lags=4, mean_adjusted=True, shared="lags", tied=True, stationary=True)
print(result.summary())

if len(sys.argv) == 1:  # the two means are those that the series was drawn from
    assert (abs(result.model.emissions.means - cycle.emissions.means) < 0.3).all()
