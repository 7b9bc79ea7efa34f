"""Peaks that starts from a sample, or in the order of the means, would miss."""

import numpy as np
import pytest

from trellium import HMM, Bernoulli, Gaussian, TrainingWarning, baum_welch, fit


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_regime_that_the_excerpt_lacks_is_found(seed):
    truth = HMM([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], Gaussian([0, 3], [1, 1]))
    batch = list(truth.sample(100, 1000, seed=seed).observations)
    rng = np.random.default_rng(seed)
    for sequence in rng.choice(100, 2, replace=False):
        batch[sequence] = rng.normal(10, 1, (1000, 1))
    means = fit(batch, 3, seed=seed).model.emissions.means
    assert means.ravel() == pytest.approx([0, 3, 10], abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_level_shifts_are_fitted_at_least_as_well_as_by_the_truth(seed):
    rng = np.random.default_rng(seed)
    means = rng.normal(0, 2, 8)
    lengths = rng.integers(10, 200, 8)
    series = rng.normal(means.repeat(lengths))
    matrix = np.diag(1 - 1 / lengths) + np.diag(1 / lengths[:-1], 1)
    matrix[-1, -1] = 1
    truth = HMM(np.eye(8)[0], matrix, Gaussian(means, np.ones(8)))
    assert fit([series], 8, left_to_right=True).log_likelihood > truth.score([series])[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["variances", "gaps"])
def test_stretches_are_found_by_their_spread_and_across_gaps(kind, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(15, 120, 8)
    levels = rng.normal(0, 2, 8)
    matrix = np.diag(1 - 1 / lengths) + np.diag(1 / lengths[:-1], 1)
    matrix[-1, -1] = 1
    if kind == "variances":
        emissions = Gaussian(np.zeros(8), np.exp(levels))
        series = rng.normal(0, np.exp(levels / 2).repeat(lengths))
    else:
        emissions = Gaussian(levels, np.ones(8))
        series = rng.normal(levels.repeat(lengths))
        series[rng.random(len(series)) < 0.3] = np.nan
    truth = HMM(np.eye(8)[0], matrix, emissions)
    assert fit([series], 8, left_to_right=True).log_likelihood > truth.score([series])[0]


@pytest.mark.parametrize("means", [[5, 0, 7.5, 2.5], [2.5, 10, 0, 12.5, 5, 7.5]])
def test_a_band_need_not_follow_the_means(means):
    states = len(means)
    matrix = 18 * np.eye(states) + np.eye(states, k=1) + np.eye(states, k=-1)
    matrix /= matrix.sum(axis=1, keepdims=True)
    truth = HMM(np.full(states, 1 / states), matrix, Gaussian(means, np.ones(states)))
    batch = truth.sample(1, 2000, seed=0).observations
    assert fit(batch, states, band=1).log_likelihood > truth.score(batch)[0]


@pytest.mark.parametrize("others", [np.nan, 0.0])
def test_a_column_with_few_values_is_judged_by_them(others):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=200_000), np.full(200_000, others)])
    table[rng.choice(200_000, 100, replace=False), 1] = rng.normal(0, 1e-4, 100)
    result = fit([table], 1)
    assert result.model.emissions.covariances[0] == pytest.approx(np.nanvar(table, axis=0), 1e-6, 0)
    assert not result.floored


def test_running_out_of_iterations_is_said():
    series = np.random.default_rng(0).normal(size=300)
    with pytest.warns(TrainingWarning, match="ran out of iterations") as caught:
        result = fit([series], 3, max_iterations=5)
    assert caught[0].filename == __file__
    assert not result.converged
    assert "ran out of iterations" in result.summary()
    with pytest.warns(TrainingWarning, match="ran out of iterations"):
        baum_welch(result.model, [series], max_iterations=1)
    assert baum_welch(result.model, [series], max_iterations=1, tolerance=None).notes == []


def test_the_chromatin_marks_come_within_a_thousandth_of_the_best_known_fit(data):
    marks = np.loadtxt(data / "genomes" / "marks.tsv.gz", skiprows=2)
    assert fit([marks], 10, Bernoulli).log_likelihood == pytest.approx(-387854.17, rel=1e-3)
