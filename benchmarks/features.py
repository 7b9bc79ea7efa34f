"""The other families, the other inference calls, sparse models and very small jobs."""

import numpy as np
import peers
from engine import measure
from measure import best_time, corpus, print_table
from models import random_model, random_symbols

from trellium import HMM, Categorical, Gaussian, GaussianMixture, Poisson, baum_welch
from trellium.data.obs import read_obs

rng = np.random.default_rng(0)


def family(name, states, size):
    means = rng.normal(0, 2, (states, size))
    if name == "Poisson":
        return Poisson(rng.uniform(1, 20, (states, size)))
    if name == "Gaussian, diagonal":
        return Gaussian(means, rng.uniform(0.5, 2, (states, size)))
    if name == "Gaussian, full":
        roots = rng.normal(size=(states, size, size))
        return Gaussian(means, roots @ roots.mT / size + np.eye(size))
    shape = (states, 3, size)
    return GaussianMixture(np.full(shape[:2], 1 / 3), rng.normal(0, 3, shape), np.ones(shape))


def families():
    for name in ("Gaussian, diagonal", "Gaussian, full", "Poisson"):
        for states, size in ((2, 1), (5, 3), (20, 10)):
            model = random_model(states, family(name, states, size), 0.5)
            ratios = []
            for count, length in ((1_000, 50), (1, 100_000), (1, 1_000_000)):
                batch = list(model.sample(count, length, seed=1).observations)
                seconds = measure(
                    model, batch, "train", iterations=10 if count * length < 10**6 else 3
                )
                ratios.append(f"{seconds['hmmlearn'] / seconds['Trellium']:.1f}")
            yield name, states, size, *ratios


def assignment():
    model = HMM.load(corpus("course/models/two_english.trans"))
    words = [entry.outputs for entry in read_obs(corpus("course/data/english_words.obs"))]
    ids = [[model.emissions.symbols.index(letter)] for word in words for letter in word]
    values = np.array(ids)
    lengths = [len(word) for word in words]
    theirs = peers.as_hmmlearn(model, 150)
    peer = best_time(lambda: theirs.fit(values, lengths), 0, 1)

    def train():
        return baum_welch(model, words, max_iterations=150, tolerance=None)

    assert np.isclose(train().history[-1], theirs.monitor_.history[-1], rtol=1e-9)
    own = best_time(train)
    yield f"{own * 1e3:.0f} ms", f"{peer:.1f} s", f"{peer / own:.0f}"


def banded():
    for states, band in ((125, 2), (250, 2), (500, 2), (500, 20), (500, 500), (500, -1)):
        gaps = np.arange(states) - np.arange(states)[:, None]
        arcs = abs(gaps) <= band if band > 0 else (gaps >= 0) & (gaps <= 1)
        emissions = Categorical(rng.dirichlet(np.ones(20), states))
        start = np.full(states, 1 / states) if band > 0 else np.eye(states)[0]
        model = HMM(start, arcs / arcs.sum(axis=1, keepdims=True), emissions)
        batch = np.array(list(model.sample(64, 800, seed=1).observations))
        jobs = peers.ours(model, batch)
        times = [best_time(job, 0.2) / batch.size * 1e9 for job in jobs.values()]
        times[-1] /= peers.ITERATIONS
        shape = f"band {band}" if band > 0 else "left to right"
        yield states, shape, f"{arcs.sum():,}", *(f"{time:,.0f}" for time in times)


def single_calls():
    for states, length in ((2, 10), (5, 30), (12, 20), (45, 20), (256, 20)):
        model = random_model(states, 50)
        batch = random_symbols(50, 1, length)
        cells = []
        for job in ("score", "decode"):
            seconds = measure(model, list(batch), job)
            own = seconds["Trellium"]
            cells.append(f"{seconds['hmmlearn'] / own:.1f} ({own * 1e6:.0f} µs)")
        yield states, length, *cells


def other_calls():
    model = random_model(12, 50)
    batch = random_symbols(50, 2_000, 50)
    labels = [[0, *[None] * 49]] * len(batch)
    theirs = peers.as_hmmlearn(model)
    values = batch.reshape(-1, 1)
    mixture = random_model(5, family("mixture", 5, 3), 0.5)
    points = list(mixture.sample(*batch.shape, seed=1).observations)
    their_mixture = peers.as_hmmlearn(mixture)
    lengths = [50] * len(batch)
    calls = {
        "`posteriors`": (
            lambda: model.posteriors(batch),
            lambda: theirs.predict_proba(values, lengths),
        ),
        "`posterior_decode`": (
            lambda: model.posterior_decode(batch),
            lambda: theirs.decode(values, lengths, algorithm="map"),
        ),
        "`sample`": (lambda: model.sample(*batch.shape), lambda: theirs.sample(batch.size)),
        "`score`, mixtures": (
            lambda: mixture.score(points),
            lambda: their_mixture.score(np.concatenate(points), lengths),
        ),
        "`decode` with labels": (lambda: model.decode(batch, labels), None),
        "`forward`": (lambda: model.forward(batch), None),
        "`filtered`": (lambda: model.filtered(batch), None),
        "`best_paths`, 10": (lambda: model.best_paths(batch, 10), None),
        "`sample_paths`, 10": (lambda: model.sample_paths(batch, 10), None),
        "`Filter.extend`": (lambda: model.filter().extend(batch.ravel()), None),
        "`Filter.update`": (lambda: [*map(model.filter().update, batch.ravel().tolist())], None),
    }
    for name, (own, peer) in calls.items():
        seconds = best_time(own, 0.2)
        ratio = f"{best_time(peer, 0.2, 1) / seconds:.1f}" if peer else ""
        yield name, f"{seconds / batch.size * 1e9:,.0f}", ratio


if __name__ == "__main__":
    header = ["family", "states", "dimensions", "1,000 x 50", "1 x 100,000", "1 x 1,000,000"]
    print_table("Baum-Welch on numbers, times hmmlearn", header, families())
    header = ["Trellium", "hmmlearn", "ratio"]
    print_table("The assignment's 150 iterations", header, assignment())
    header = ["states", "shape", "arcs", "score", "decode", "posteriors", "Baum-Welch"]
    print_table("Sparse models, ns per symbol", header, banded())
    header = ["states", "length", "score", "decode"]
    print_table("One short sequence per call, times hmmlearn", header, single_calls())
    header = ["call", "ns per symbol", "times hmmlearn"]
    print_table("Other calls", header, other_calls())
