"""Durations on mhsmm's cows and on long series, and the filter with a lag."""

import numpy as np
import pandas as pd
from measure import best_time, corpus, print_table
from scipy import stats

import trellium
from trellium import HMM, Gaussian, baum_welch, fit

MHSMM_STEP = 0.3  # seconds for one EM step of mhsmm 0.4.21, as recorded with the data; not run here
STEPS = 10
LENGTH = 1_000_000


def cows():
    frame = pd.read_csv(corpus("series/reprocows.csv"))
    batch = [own["activity"].to_numpy() for _, own in frame.groupby("id")]
    shapes = np.array([343.3339273, 19.4179215, 197.7121086])
    scales = np.array([2.209995569, 0.561507037, 2.580738916])
    table = stats.gamma.pdf(np.arange(1, 2570), shapes[:, None], scale=scales[:, None])
    jumps = [[0, 1, 0], [0, 0, 1], [0, 1, 0]]
    means = [-0.00771208995, 1.56170082924, -0.03525763930]
    emissions = Gaussian(means, [0.927829019, 0.655481751, 0.989412095])
    families = {
        "gamma": trellium.GammaDurations(jumps, shapes * scales, shapes),
        "a table of 2,569": trellium.TransitionDurations(jumps, table / table.sum(axis=1)[:, None]),
    }
    for name, family in families.items():
        model = HMM([1, 0, 0], family, emissions)
        train = lambda m=model: baum_welch(m, batch, max_iterations=STEPS, tolerance=None)  # noqa: E731
        step = best_time(train) / STEPS
        others = [best_time(lambda call=call: call(batch)) for call in (model.score, model.decode)]
        times = (f"{1e3 * seconds:.1f}" for seconds in (*others, step))
        yield name, f"{model.score(batch).sum():.6f}", *times, f"{MHSMM_STEP / step:.0f}"


def chain(mean):
    stays = trellium.NegativeBinomialDurations((1 - np.eye(3)) / 2, [mean] * 3, [5] * 3)
    return HMM([1 / 3] * 3, stays, Gaussian([0, 1.5, 3], [1, 1, 1]))


def long_series():
    for mean in (10, 100, 1000):
        model = chain(mean)
        batch = model.sample(1, LENGTH, seed=0).observations
        calls = model.score, model.decode, model.posteriors
        seconds = [best_time(lambda call=call, own=batch: call(own), 0, 1) for call in calls]
        short = [batch[0][: 250 * mean]]
        search = best_time(lambda own=short: fit(own, 3, durations="negbinomial"), 0, 1)
        yield mean, *(f"{each:.2f}" for each in (*seconds, search))


def streams():
    stays = chain(20)
    markov = stays.replace(transitions=stays.transitions)
    for name, model, length in [("geometric", markov, LENGTH), ("durations", stays, LENGTH // 50)]:
        series = model.sample(1, length, seed=0).observations[0]
        offline = best_time(lambda m=model, own=series: m.posteriors([own]))
        for lag in (20, 200):
            extend = best_time(lambda m=model, own=series, lag=lag: m.filter(lag).extend(own))
            live = model.filter(lag).extend(series[:1000])
            update = best_time(lambda live=live: live.update(0.5), 0.1)
            figures = 1e6 * extend / length, extend / offline, 1e6 * update
            yield name, lag, *(f"{figure:.3g}" for figure in figures)


def main():
    model = chain(10)
    batch = model.sample(1, 2000, seed=0).observations
    fit(batch, 3, durations="negbinomial").model.decode(batch)  # which loads the kernels
    header = ["stays", "log-likelihood", "score, ms", "decode, ms", "EM step, ms", "times mhsmm"]
    print_table("Seven cows, 13,040 hours", header, cows())
    header = ["mean stay", "score, s", "decode, s", "posteriors, s", "fit to 250 stays, s"]
    print_table(f"Three negative binomial states, {LENGTH:,} rows", header, long_series())
    header = ["stays", "lag", "extend, µs a row", "times the offline pass", "update, µs"]
    print_table("A filter with a lag, on three states", header, streams())


if __name__ == "__main__":
    main()
