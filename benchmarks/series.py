"""The ordinary job: one sticky series of 100 to 50,000 points, against hmmlearn's faster mode."""

import statistics

import numpy as np
import peers
from measure import print_table
from models import random_model

from trellium import Gaussian

LENGTHS = (100, 150, 900, 6_000, 12_000, 50_000)
STATES = (2, 3, 4, 8)
JOBS = ("score", "decode", "posteriors", "train")
ITERATIONS = 20


def models(states):
    gaussian = Gaussian(1.5 * np.arange(states), np.linspace(0.5, 1.5, states))
    return {
        "symbols": random_model(states, 6, stay=0.9),
        "Gaussian": random_model(states, gaussian, stay=0.9),
    }


def ratio(model, length, job):
    """Where a state collapses, hmmlearn has no floor to stop it, and another series is drawn."""
    for seed in range(length, length + 20):
        batch = list(model.sample(1, length, seed=seed).observations)
        modes = ["hmmlearn", "hmmlearn (log)"]
        seconds = peers.race(model, batch, job, modes, ITERATIONS, 0.03, strict=False)
        own = seconds.pop("Trellium")
        if "hmmlearn" in seconds:
            return min(seconds.values()) / own
    raise SystemExit(f"hmmlearn never agrees on {job} of {length} points")


def main():
    every = {}
    models(2)["Gaussian"].score([[0.0]])  # loads Numba

    def rows():
        for family in ("symbols", "Gaussian"):
            for length in LENGTHS:
                cells = []
                for job in JOBS:
                    own = [ratio(models(states)[family], length, job) for states in STATES]
                    every.update(
                        {(family, length, job, k): r for k, r in zip(STATES, own, strict=True)}
                    )
                    cells.append(f"{statistics.geometric_mean(own):.1f} ({min(own):.1f})")
                yield family, f"{length:,}", *cells

    header = ["family", "length", "score", "decode", "posteriors", "Baum-Welch"]
    print_table("One series: the mean over 2 to 8 states, and the worst", header, rows())
    worst = min(every, key=every.get)
    mean = statistics.geometric_mean(every.values())
    print(f"\nGeometric mean {mean:.1f}; worst cell {every[worst]:.1f}, at {worst}.")


if __name__ == "__main__":
    main()
