"""Brief episodes that come round regularly, found by how long each state lasts.

    python examples/durations.py

The series is sampled from a made-up model, patterned on the hourly activity of cows, which rises a
little for half a day in every three weeks. The picture is durations.png.
"""

import numpy as np

from trellium import HMM, GammaDurations, Gaussian, fit, plot_stays

jumps = [[0, 1], [1, 0]]
states = ["quiet", "active"]
stays = GammaDurations(jumps, gamma_means=[200, 10], gamma_shapes=[150, 20])
truth = HMM([1, 0], stays, Gaussian([0, 1.2], [1, 1]), states)
activity, hidden = truth.sample(6, 1000, seed=0)


def episodes(paths):
    """The rows at which each sequence becomes active."""
    return [np.flatnonzero(np.diff((path == "active") * 1) > 0) + 1 for path in paths]


def found_by(model):
    """How many of the true episodes its best paths come within ten hours of."""
    pairs = zip(episodes(hidden), episodes(model.decode(activity)), strict=True)
    return sum(np.any(abs(decoded - row) <= 10) for true, decoded in pairs for row in true)


# In a Markov chain the likeliest stay is always one step, and an episode is never due.
geometric = fit(activity, 2, Gaussian)
plain = geometric.model.replace(states=states)

# With durations, a faint rise at the right time is enough. A rough guess will do as a start.
guess = GammaDurations(jumps, gamma_means=[150, 15], gamma_shapes=[10, 5])
result = fit(activity, HMM([1, 0], guess, Gaussian([0, 1], [1, 1]), states))
model = result.model
print(result.summary())

count = sum(map(len, episodes(hidden)))
print(
    f"\nOf {count} episodes, geometric stays find {found_by(plain)}, and gamma {found_by(model)}."
)
assert found_by(plain) < found_by(model) >= 0.9 * count
assert result.bic < geometric.bic
assert (abs(model.expected_stay() - [200, 10]) < 3 * result.standard_errors()["stays"]).all()

# A forecast knows how long the present stay has lasted, and so when the next episode is due.
last = episodes(hidden)[0][-2]
chances = model.forecast(activity[0][: last + 50], 300).states[:, 1]
print(f"Fifty hours after one began, the next is likeliest {chances.argmax() + 1} hours ahead.")
assert chances[:50].max() < 0.01
assert 140 < chances.argmax() < 190

# A monitor that waits twelve hours before it judges each one is nearly as sure as hindsight.
monitor = model.filter(lag=12).extend(activity[0])
hindsight = model.posteriors(activity[:1])[0][:-12]
at_once = model.filtered(activity[:1])[0][:-12]
assert abs(monitor.settled.posteriors - hindsight).mean() < abs(at_once - hindsight).mean() / 2

plot_stays(model, activity, "durations.png")
