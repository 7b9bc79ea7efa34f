"""Quantiles, residuals and masses, far from the middle and on the circle."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_families import Normal
from scipy import special, stats

from trellium import (
    HMM,
    Combined,
    Gamma,
    Gaussian,
    GaussianMixture,
    Multinomial,
    NegativeBinomial,
    Poisson,
    Regression,
    StudentT,
    VonMises,
    fit,
)


def alone(family):
    return HMM([1], [[1]], family)


def residuals(family, values):
    return alone(family).residuals([values])[0][:, 0]


def test_an_angles_quantiles_are_on_the_circle():
    quantiles = alone(VonMises([0], [0.5])).forecast([0.1]).quantile([0.05, 0.95])
    assert quantiles.ravel() == pytest.approx([-2.604, 2.604], abs=1e-3)
    turning = alone(Combined({"angle": VonMises([3.0], [2.0])})).forecast([0.1])
    assert abs(turning.quantile([0.001, 0.999])).max() <= np.pi
    family = VonMises([1], [2])
    assert residuals(family, [4.0]) == pytest.approx(residuals(family, [4.0 - 2 * np.pi]))


@pytest.mark.parametrize(
    ("family", "tolerance"),
    [
        (Gaussian([0], [1]), 1e-9),
        (GaussianMixture([[0.5, 0.5]], [[0, 0]], [[1, 1]]), 1e-9),
        (Combined({"y": Gaussian([0], [1])}), 1e-9),
        (Normal([[0]], [[1]]), 0.005),
    ],
)
def test_a_normal_residual_is_the_value_however_large(family, tolerance):
    values = [-300.0, -20, -3, 0.5, 6, 9, 20, 300]
    assert_allclose(residuals(family, values), values, atol=tolerance)


def test_a_regressions_residual_is_its_noise():
    family = Regression([1], [[[0.5]]], [4], lags=1)
    assert_allclose(residuals(family, [2.0, 102, 12]), [np.nan, 50, -20])


@pytest.mark.parametrize(
    ("family", "log_tail", "values"),
    [
        (StudentT([0], [1], [30]), stats.t(30).logsf, [5, 50, 5000]),
        (Gamma([2], [1]), lambda x: -x / 2, [10, 200, 5000]),
        (NegativeBinomial([1], [1]), lambda n: (n + 1) * np.log(0.5) + np.log(1.5), [9, 200, 5000]),
        (Poisson([3]), None, [10, 60, 2000]),
    ],
)
def test_a_residual_follows_the_upper_tail(family, log_tail, values):
    def poisson(counts):
        masses = stats.poisson.logpmf(counts[:, None] + np.arange(99), 3)
        return special.logsumexp(masses, axis=1, b=np.append(0.5, np.ones(98)))

    wanted = -special.ndtri_exp((log_tail or poisson)(np.array(values, float)))
    assert_allclose(residuals(family, values), wanted, 1e-5)


def test_a_multinomials_columns_are_binomial():
    model = alone(Multinomial([[0.2, 0.8]], trials=30))
    quantiles = model.forecast([[1, 2]]).quantile([0.05, 0.95])[:, 0]
    assert quantiles.tolist() == stats.binom.ppf([[0.05], [0.95]], 30, [0.2, 0.8]).tolist()
    found = model.residuals([[[3, 4], [0, 9]]])[0]
    middles = stats.binom.cdf([[2, 3], [-1, 0]], [[7], [9]], 0.2).mean(axis=1)
    assert_allclose(stats.norm.cdf(found), np.column_stack([middles, 1 - middles]))


@pytest.mark.parametrize("size", [1e-3, 2.5, 29, 31, 4000])
@pytest.mark.parametrize("counts", [[0, 1, 7, 120], [0, 1, 7, 120, 9000]])
def test_negative_binomial_masses(size, counts):
    wanted = stats.nbinom.logpmf(counts, size, size / (size + 80))
    found = NegativeBinomial([80], [size]).log_density(np.array(counts, float)[:, None])
    assert_allclose(found[:, 0], wanted, 1e-10)


@pytest.mark.parametrize("mean", [5, 1e7, 1e12])
def test_a_negative_binomial_is_as_good_as_poisson_at_any_count(mean):
    counts = np.random.default_rng(0).poisson(mean, 1000)
    result = fit([counts], 1, NegativeBinomial)
    assert -1e-3 < result.log_likelihood - fit([counts], 1, Poisson).log_likelihood < 4
    quantiles = alone(NegativeBinomial([mean], [1e20])).forecast([5]).quantile(0.9)
    assert abs(quantiles.item() - mean - 1.2816 * math.sqrt(mean)) < 2 + 1e-4 * math.sqrt(mean)


def test_a_large_size_is_estimated_with_its_error():
    counts = np.random.default_rng(0).negative_binomial(1e7, 0.5, 4000)
    result = fit([counts], 1, NegativeBinomial)
    spare = counts.var() - counts.mean()
    assert result.model.emissions.sizes.item() == pytest.approx(counts.mean() ** 2 / spare, 1e-3)
    wanted = result.model.emissions.sizes.item() * counts.var() * (2 / 4000) ** 0.5 / spare
    assert result.standard_errors()["sizes"].item() == pytest.approx(wanted, 0.02)


@pytest.mark.parametrize("unit", [1e-170, 1.0, 1e100])
def test_a_gamma_density_holds_in_any_unit(unit):
    values = np.array([0.3, 1.0, 4.0, 9.0]) * unit
    model = HMM([1.0], [[1.0]], Gamma([2 * unit], [3.0]))
    expected = stats.gamma(3.0, scale=2 * unit / 3).logpdf(values).sum()
    assert model.score([values])[0] == pytest.approx(expected)
