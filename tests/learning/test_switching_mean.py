"""Hamilton's autoregression, against every path of regimes and against his own estimates."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from trellium import (
    HMM,
    Gaussian,
    NormalPrior,
    SwitchingMean,
    TrelliumError,
    baum_welch,
    fit,
    read_sequences,
)

GNP = Path(__file__).parents[3] / "shared" / "data" / "series" / "gnp.csv"
MEANS = np.array([-1.0, 2.0])
WEIGHTS = np.array([[0.5, -0.2], [0.1, 0.3]])
VARIANCES = np.array([1.0, 0.5])
FAMILY = SwitchingMean(MEANS, WEIGHTS[:, None], VARIANCES, lags=2)
MODEL = HMM([0.3, 0.7], [[0.8, 0.2], [0.1, 0.9]], FAMILY)
SERIES = np.array([0.3, -1.2, 0.4, 2.5, 1.1, 0.2])


def every_path(series):
    paths = np.array(list(itertools.product([0, 1], repeat=len(series))))
    chances = MODEL.start[paths[:, 0]] * MODEL.transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    gaps = series - MEANS[paths]
    now = paths[:, 2:]
    noise = gaps[:, 2:] - WEIGHTS[now, 0] * gaps[:, 1:-1] - WEIGHTS[now, 1] * gaps[:, :-2]
    return paths, chances * stats.norm.pdf(noise, scale=VARIANCES[now] ** 0.5).prod(axis=1)


def test_against_every_path(tmp_path):
    paths, chances = every_path(SERIES)
    shares = chances / chances.sum()
    MODEL.save(tmp_path / "model")
    for file in (tmp_path / "model", Path(__file__).parents[1] / "saved" / "format3-hamilton.hmm"):
        assert_allclose(HMM.load(file).score([SERIES]), np.log(chances.sum()))
    assert_allclose(MODEL.score_backward([SERIES]), np.log(chances.sum()))
    assert_allclose(MODEL.explain(SERIES).log_likelihood, np.log(chances.sum()))
    assert_allclose(MODEL.posteriors([SERIES])[0][:, 1], shares @ paths)
    assert_allclose(MODEL.filtered([SERIES])[0][-1, 1], shares @ paths[:, -1])
    assert_allclose(MODEL.filter(lag=2).extend(SERIES).smoothed[1], shares @ paths[:, -3])
    assert MODEL.decode([SERIES])[0].tolist() == paths[chances.argmax()].tolist()
    assert_allclose(MODEL.best_paths([SERIES], 64)[0].scores, np.log(np.sort(chances)[::-1]))
    labels = [[None, 1, None, None, 0, None]]
    fits = (paths[:, 1] == 1) & (paths[:, 4] == 0)
    assert_allclose(MODEL.score([SERIES], labels), np.log(chances[fits].sum()))

    grid = np.linspace(-9, 9, 361)
    density = np.array([every_path(np.append(SERIES, value))[1].sum() for value in grid])
    density /= density.sum()
    assert_allclose(MODEL.forecast(SERIES).mean[0], density @ grid)
    below = density[:200].sum() + density[200] / 2
    residual = MODEL.residuals([np.append(SERIES, grid[200])])[0][-1]
    assert_allclose(stats.norm.cdf(residual), below, atol=1e-3)


def test_em_finds_the_peak_that_direct_search_does():
    batch = MODEL.sample(2, 300, seed=0).observations

    def loss(numbers):
        family = SwitchingMean(numbers[:2], numbers[2:6].reshape(2, 1, 2), numbers[6:] ** 2, 2)
        return -MODEL.replace(emissions=family).score(batch).sum()

    best = optimize.minimize(loss, [*MEANS, *WEIGHTS.flat, *VARIANCES**0.5])
    result = baum_welch(MODEL, batch, lock="transitions", tolerance=1e-8)
    assert_allclose(result.log_likelihood, -best.fun)
    assert_allclose(result.model.emissions.means[:, 0], MEANS, atol=0.3)
    pulled = baum_welch(MODEL, batch, prior={"means": NormalPrior(0.5, 1e-4)}, max_iterations=2)
    assert_allclose(pulled.model.emissions.means, 0.5, atol=1e-3)
    hard = baum_welch(MODEL, batch, method="viterbi", lock={"means": [0]})
    assert (np.diff(hard.history) > -1e-9).all()
    assert hard.model.emissions.means[0] == MEANS[0]


def test_hamiltons_estimates_and_errors():
    if not GNP.exists():
        pytest.skip("needs ../shared/data")
    options = {"lags": 4, "shared": "lags", "tied": True, "stationary": True}
    result = fit(read_sequences(GNP), 2, Gaussian, mean_adjusted=True, **options)
    assert result.parameters == 9
    assert result.log_likelihood == pytest.approx(-181.26339, abs=1e-3)
    assert_allclose(result.model.emissions.means[:, 0], [-0.3588, 1.1635], atol=2e-3)
    assert_allclose(result.standard_errors()["means"][:, 0], [0.265, 0.075], atol=2e-3)


def test_the_estimates_name_each_lag():
    series = MODEL.sample(1, 200, seed=0).observations
    assert "lag 2" in fit(series, 2, lags=2, mean_adjusted=True, starts=2).summary()


def test_refusals():
    with pytest.raises(TrelliumError, match="mean_adjusted=True needs lags"):
        fit([SERIES], 2, Gaussian, mean_adjusted=True)
    with pytest.raises(TrelliumError, match="histories of states are more than the limit"):
        fit([np.tile(SERIES, 9)], 3, Gaussian, lags=12, mean_adjusted=True)
    with pytest.raises(TrelliumError, match="depends on earlier states too"):
        MODEL.backward([SERIES])
