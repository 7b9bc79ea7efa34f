"""Calm and turbulent markets: two states whose returns differ in their variance.

    python examples/market_regimes.py [RETURNS.csv [COLUMN]]

Without a file, this runs on returns that are sampled from a made-up model. A file needs a column of
returns, not of prices, and may have one of dates. The picture is market_regimes.png.
"""

import sys

import numpy as np

from trellium import HMM, Gaussian, fit, plot_states, read_sequences

if sys.argv[1:]:
    returns = read_sequences(sys.argv[1], columns=sys.argv[2:])
else:
    print("These returns are sampled from a made-up model. Name a CSV file to use your own.")
    daily = Gaussian([[0.06], [-0.1]], [[0.5], [3.5]])
    truth = HMM([0.7, 0.3], [[0.99, 0.01], [0.025, 0.975]], daily)
    returns = truth.sample(1, 1500, seed=1).observations

model = fit(returns, 2, Gaussian).model

# `fit` orders the states by their means, but it is their variances that make them regimes.
volatilities = np.sqrt(model.emissions.covariances[:, 0])
model = model.replace(states=np.where(volatilities == volatilities.max(), "turbulent", "calm"))
for state, volatility, stay in zip(model.states, volatilities, model.expected_stay(), strict=True):
    print(f"{state}: volatility {volatility:.2f}, for {stay:.0f} steps at a time")

print("\nThe latest regimes:")
print(model.decode(returns).segments()[-4:])

# Decoding has hindsight. A trader has only the past, which is what `filtered` goes by.
now = model.filtered(returns)[-1][-1, model.states.index("turbulent")]
print(f"\nThe chance that the last step was turbulent is {now:.0%}.")

colours = ["#d55e00" if state == "turbulent" else "#0072b2" for state in model.states]
plot_states(model, returns, "market_regimes.png", colours=colours)

if not sys.argv[1:]:  # the two volatilities are those that the returns were drawn with
    assert np.allclose(sorted(volatilities), np.sqrt([0.5, 3.5]), rtol=0.1)
