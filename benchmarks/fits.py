"""How often `fit` reaches the best known peak of real data, and its time beside hmmlearn."""

import gzip
import logging
import statistics
import sys
import time
import warnings

import numpy as np
from hmmlearn import hmm
from measure import corpus, print_table
from statsmodels import datasets

from trellium import Categorical, Gaussian, Poisson, fit, read_sequences

SEEDS = 10
MORE_STARTS = 128
# The highest log-likelihood of over 130 varied starts, by the number of states.
BEST_KNOWN = {
    "earthquakes": {2: -341.879, 3: -328.527, 4: -326.285},
    "gnp": {2: -190.312, 3: -183.946},
    "sp500": {2: -7131.654, 3: -6900.738, 4: -6852.485},
    "geyser": {3: -1050.326},
    "lambda": {2: -66678.071, 3: -66587.843},
    "english_words": {2: -105951.227, 4: -98847.341},
    "armenian_words": {2: -140425.978},
}


def load(name):
    if name == "lambda":
        lines = gzip.decompress(corpus("genomes/lambda.fa.gz").read_bytes()).decode().split("\n")
        return ["".join(lines[1:])], Categorical
    if name.endswith("words"):
        return read_sequences(corpus(f"course/data/{name}.obs")), Categorical
    series = read_sequences(corpus(f"series/{name}.csv"), ["waiting"] if name == "geyser" else [])
    return [series.values], Poisson if name == "earthquakes" else Gaussian


def untuned_series():
    """Series from statsmodels' data sets, on which the search was never tuned."""
    economy = datasets.macrodata.load_pandas().data
    sunspots = datasets.sunspots.load_pandas().data.SUNACTIVITY
    seas = datasets.elnino.load_pandas().data.drop(columns="YEAR")
    air = datasets.co2.load_pandas().data.co2
    yield "sunspots", np.sqrt(sunspots)
    yield "sea temperatures", (seas - seas.mean()).stack()
    yield "weekly changes in CO2", air.diff()
    yield "real interest", economy.realint
    yield "growth of investment", 100 * np.log(economy.realinv).diff()
    yield "inflation and unemployment", economy[["infl", "unemp"]]


def log_likelihoods(batch, states, seeds, starts):
    fits = (fit(batch, states, Gaussian, seed, starts=starts) for seed in range(seeds))
    return [result.log_likelihood for result in fits]


def untuned_rows(hits):
    """Each peak is the best of all the runs, and of three searches with 500 starts."""
    for name, series in untuned_series():
        batch = [series.dropna().to_numpy()]
        for states in (2, 3, 4, 5):
            found = log_likelihoods(batch, states, SEEDS, None)
            with_more = log_likelihoods(batch, states, SEEDS, MORE_STARTS)
            peak = max(*found, *with_more, *log_likelihoods(batch, states, 3, 500))
            hits.extend(peak - own < 0.1 for own in found)
            more_hits = sum(peak - own < 0.1 for own in with_more)
            yield name, states, sum(hits[-SEEDS:]), f"{peak - min(found):.3f}", more_hits


def hmmlearn_seconds(values, states, family):
    """For ten starts, in the faster of its two modes."""
    kind = hmm.PoissonHMM if family is Poisson else hmm.GaussianHMM
    times = []
    values = values.astype(int) if family is Poisson else values
    for mode in ("scaling", "log"):
        started = time.perf_counter()
        for seed in range(10):
            kind(states, n_iter=500, tol=1e-3, random_state=seed, implementation=mode).fit(values)
        times.append(time.perf_counter() - started)
    return min(times)


def main(with_peer):
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    hits = []
    ratios = []

    def rows():
        for name, peaks in BEST_KNOWN.items():
            batch, family = load(name)
            for states, peak in peaks.items():
                fit(batch, states, family, max_iterations=80)  # compiles
                times = []
                gaps = []
                for seed in range(SEEDS):
                    started = time.perf_counter()
                    gaps.append(peak - fit(batch, states, family, seed).log_likelihood)
                    times.append(time.perf_counter() - started)
                hits.extend(abs(gap) < 0.1 for gap in gaps)
                own = statistics.median(times)
                ratio = ""
                if with_peer and family is not Categorical:
                    ratios.append(hmmlearn_seconds(batch[0], states, family) / own)
                    ratio = f"{ratios[-1]:.1f}"
                worst = max(gaps, key=abs)
                yield name, states, sum(hits[-SEEDS:]), f"{worst:.3f}", f"{own * 1e3:.0f}", ratio

    header = ["data", "states", f"of {SEEDS} seeds", "worst gap", "ms", "times ten hmmlearn starts"]
    print_table("Best known fits, reached to within 0.1", header, rows())
    print(f"\n{sum(hits)} of {len(hits)} runs.", end=" ")
    print(f"Geometric mean {statistics.geometric_mean(ratios):.1f}." if ratios else "")

    hits.clear()
    header = [*header[:4], f"with {MORE_STARTS} starts"]
    print_table("The same, on series that were not tuned on", header, untuned_rows(hits))
    print(f"\n{sum(hits)} of {len(hits)} runs.")


if __name__ == "__main__":
    main(with_peer="--alone" not in sys.argv)
