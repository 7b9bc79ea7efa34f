"""Jobs drawn at random, against hmmlearn's faster mode, to find the slow cases that nobody timed.

Give a seed to draw others: `python benchmarks/cliffs.py 7`.
"""

import statistics
import sys

import numpy as np
import peers
from measure import print_table

from trellium import HMM, Categorical, Gaussian, GaussianMixture, Multinomial, Poisson

JOBS = ("score", "decode", "posteriors", "train")
COUNT = 150
SHOWN = 10
ITERATIONS = 5
MOST_WORK = 6e6  # positions times the work for each, so that hmmlearn finishes too


def log_uniform(rng, low, high):
    return round(float(np.exp(rng.uniform(np.log(low), np.log(high)))))


def draw_emissions(rng, states):
    """A family, its name, and roughly its work for one state and position."""
    family = rng.choice(["symbols", "symbols", "diagonal", "full", "mixture", "Poisson", "counts"])
    if family == "symbols":
        size = log_uniform(rng, 2, 5000)
        return Categorical(rng.dirichlet(np.ones(size), states)), f"{size} symbols", 1
    size = log_uniform(rng, 1, 400 if family == "full" else 40)
    means = rng.normal(0, rng.choice([0.5, 2, 10]) / size**0.5, (states, size))
    if family == "diagonal":
        emissions = Gaussian(means, rng.uniform(0.5, 2, means.shape))
    elif family == "full":
        roots = rng.normal(size=(states, size, size)) / size**0.5
        emissions = Gaussian(means, roots @ roots.mT / 2 + np.eye(size))
    elif family == "mixture":
        centres = means[:, None] + rng.normal(size=(states, 2, size))
        emissions = GaussianMixture(np.full((states, 2), 0.5), centres, np.ones(centres.shape))
    elif family == "Poisson":
        emissions = Poisson(np.exp(means.clip(-3, 3) + rng.choice([1, 4, 9])))
    else:
        emissions = Multinomial(rng.dirichlet(np.ones(size + 1), states), 20)
    return (
        emissions,
        f"{family} x {size}",
        size * {"full": 2 + size / 50, "mixture": 30}.get(family, 4),
    )


def draw_chain(rng, states, length):
    shape = rng.choice(["dense", "dense", "sparse", "band", "left to right"])
    leave = rng.choice([1, 0.1, 1e-2, 1e-4])
    weights = rng.random((states, states))
    start = np.full(states, 1 / states)
    if shape == "sparse":
        weights *= (rng.random(weights.shape) < 0.25) + np.roll(np.eye(states), 1, axis=1)
    elif shape == "band":
        weights = np.triu(np.tril(weights, 1), -1)
    elif shape == "left to right":
        weights = np.eye(states, k=1)
        start = np.eye(states)[0]
        weights[-1, -1] = 1
        leave = min(0.5, 1.5 * states / length)
    steps = leave * weights / weights.sum(axis=1, keepdims=True) + (1 - leave) * np.eye(states)
    return start, steps, f"{shape}, stay {1 - leave:.4g}"


def draw_job(rng):
    while True:
        states = log_uniform(rng, 2, 200)
        length = log_uniform(rng, 10, 300_000)
        count = 1 if rng.random() < 0.5 else log_uniform(rng, 2, 500)
        emissions, family, work = draw_emissions(rng, states)
        positions = count * length
        if 100 <= positions <= MOST_WORK / (states * (states / 4 + work)) - 100 * count:
            break
    start, steps, chain = draw_chain(rng, states, length)
    model = HMM(start, steps, emissions)
    lengths = (
        rng.integers(length // 2, length + 1, count) if rng.random() < 0.5 else [length] * count
    )
    batch = list(model.sample(length=lengths, seed=rng).observations)
    return model, batch, (states, family, chain, f"{count} x {length:,}")


def main(seed):
    rng = np.random.default_rng(seed)
    cells = []
    HMM([1], [[1]], Poisson([1])).sample(1, 10**5)  # loads Numba
    for _ in range(COUNT):
        model, batch, description = draw_job(rng)
        for job in JOBS:
            modes = ["hmmlearn", "hmmlearn (log)"]
            seconds = peers.race(model, batch, job, modes, ITERATIONS, 0.01, strict=False)
            own = seconds.pop("Trellium")
            if seconds:
                cells.append((min(seconds.values()) / own, *description, job, f"{own * 1e3:.2f}"))
    cells.sort()
    header = ["times hmmlearn", "states", "family", "chain", "sequences", "job", "ms"]
    rows = ((f"{ratio:.2f}", *rest) for ratio, *rest in cells[:SHOWN])
    print_table(f"The worst of {len(cells)} random cells, with seed {seed}", header, rows)
    print(f"\nGeometric mean {statistics.geometric_mean(cell[0] for cell in cells):.1f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
