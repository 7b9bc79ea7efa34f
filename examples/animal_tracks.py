"""Resting and travelling, from the steps and turns of tracked animals.

    python examples/animal_tracks.py [TRACKS.csv [COVARIATE...]]

Without a file, this runs on tracks that are sampled from a made-up model. A file needs the columns
ID, step and angle, in radians, as moveHMM prepares them. Covariates are further columns that may
sway the transitions. The pictures are animal_tracks.png and animal_steps.png.
"""

import sys

import numpy as np

from trellium import Gamma, VonMises, fit, plot_densities, plot_states, read_sequences


def sampled_track(rng, length=250):
    """The farther this animal is from water, the sooner it stops travelling."""
    distances = np.sin(np.arange(length) / 20 + rng.uniform(0, 6)) + rng.normal(0, 0.2, length)
    rows, travelling = [], False
    for distance in distances:
        logit = -1.5 + 1.2 * distance if travelling else -2.2
        travelling ^= rng.random() < 1 / (1 + np.exp(-logit))
        mean, turn, concentration = (3.0, 0.0, 2.0) if travelling else (0.35, np.pi, 0.6)
        rows.append((rng.gamma(2, mean / 2), rng.vonmises(turn, concentration), distance))
    return np.rec.array(rows, names=["step", "angle", "dist_water"])


if sys.argv[1:]:
    path, *covariates = sys.argv[1:]
    tracks = read_sequences(path, ["step", "angle", *covariates], sequence_column="ID")
else:
    print("These tracks are sampled from a made-up model. Name a CSV file to use your own.")
    rng, covariates = np.random.default_rng(0), ["dist_water"]
    tracks = [sampled_track(rng) for _ in range(3)]

# Steps are positive and angles go round, so each column gets a family of its own.
result = fit(tracks, 2, {"step": Gamma, "angle": VonMises}, transitions_on=covariates)
print(result.summary())

# `fit` orders the states by the mean of the first column.
model = result.model.replace(states=["resting", "travelling"])
plot_states(model, tracks, "animal_tracks.png")
plot_densities(model, tracks, "animal_steps.png")

if not sys.argv[1:]:  # the fit finds what the tracks were drawn from
    assert np.allclose(model.emissions.families["step"].means.ravel(), [0.35, 3.0], rtol=0.15)
    assert abs(model.transition_family.slopes[1, 0, 0] - 1.2) < 0.6
