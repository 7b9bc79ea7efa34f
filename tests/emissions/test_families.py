"""Fitting each family from data alone, and data that tempts a variance to collapse."""

import itertools
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import FAMILIES, family_model

from trellium import (
    HMM,
    Gaussian,
    GaussianMixture,
    Multinomial,
    Poisson,
    baum_welch,
    initial_model,
    supervised,
)
from trellium.inference.backends import lane_kernels

pytestmark = pytest.mark.filterwarnings("ignore::trellium.TrainingWarning")

OPTIONS = {
    "full": {"full": True},
    "tied": {"full": True, "tied": True},
    "spherical": {"spherical": True},
    "mixture": {"full": True},
}
GAUSSIANS = [
    (Gaussian, {}),
    (Gaussian, {"full": True}),
    (Gaussian, {"full": True, "tied": True}),
    (GaussianMixture, {"full": True}),
]


def fitted(batch, states, family, options, **training):
    return baum_welch(initial_model(batch, states, family, **options), batch, **training)


@pytest.mark.parametrize("name", FAMILIES)
def test_training_recovers_the_parameters(name):
    truth = family_model(name)
    batch, states = truth.sample(60, 300, seed=1)
    family, options = type(truth.emissions), OPTIONS.get(name, {})
    learned = fitted(batch, 3, family, options, restarts=2).model
    counted = supervised(batch, states, family, **options)
    for model in (learned, counted):
        assert model.score(batch).sum() > truth.score(batch).sum() - 25
        agreement = np.bincount(
            states.values * 3 + model.decode(batch).values, minlength=9
        ).reshape(3, 3)
        order = list(
            max(itertools.permutations(range(3)), key=lambda p: agreement[range(3), p].sum())
        )
        assert_allclose(model.transitions[order][:, order], truth.transitions, atol=0.04)
        for key, expected in truth.emissions.parameters().items():
            found = model.emissions.parameters()[key][order]
            if name == "mixture":  # its components come in any order
                places = model.emissions.means[order, :, 0].argsort(axis=1)
                found = found[np.arange(3)[:, None], places]
            assert_allclose(found, expected, rtol=0.12, atol=0.04 if key == "table" else 0.1)


def test_densities_match_their_formulas():
    rng = np.random.default_rng(0)
    emissions = family_model("full").emissions
    values = rng.normal(0, 30, (777, 2))
    for state, (mean, covariance) in enumerate(
        zip(emissions.means, emissions.covariances, strict=True)
    ):
        distances = ((values - mean) @ np.linalg.inv(covariance) * (values - mean)).sum(axis=1)
        expected = -(distances + np.log(np.linalg.det(2 * np.pi * covariance))) / 2
        assert_allclose(emissions.log_density(values)[:, state], expected, rtol=1e-12)
    counts = [0, 3, 4095, 4096, 123_456]
    expected = [n * math.log(5000) - 5000 - math.lgamma(n + 1) for n in counts]
    found = Poisson([[5000.0], [0.0]]).log_density(np.array(counts, float)[:, None])
    assert_allclose(found.T, [expected, [0, *[-np.inf] * 4]], rtol=1e-12)


def test_the_vector_exponential_is_exact_to_rounding():
    logs = np.column_stack([np.zeros(5000), -np.geomspace(1e-12, 707, 5000)])
    assert_allclose(
        lane_kernels().tabulate(logs, 1, False)[0][:5000, 0, 1], np.exp(logs[:, 1]), rtol=5e-16
    )


@pytest.mark.parametrize("name", ["diagonal", "full", "mixture", "poisson"])
def test_missing_numbers_are_marginalised_and_training_copes(name):
    truth = family_model(name)
    values = truth.sample(1, 6000, seed=2).observations[0].astype(float)
    values[np.random.default_rng(0).random(values.shape) < 0.25] = np.nan
    grid, step = (np.arange(90.0), 1) if name == "poisson" else (np.arange(-40, 40, 0.05), 0.05)
    completions = np.column_stack([np.full(len(grid), 2.0), grid])[:, None]
    summed = np.log(np.exp(truth.score(completions)).sum() * step)
    assert_allclose(truth.score([[[2.0, np.nan]]]), summed, rtol=1e-9)

    fit = baum_welch(truth, [values], max_iterations=25, tolerance=None)
    assert (np.diff(fit.history) > -1e-7).all()
    for key, expected in truth.emissions.parameters().items():
        assert_allclose(fit.model.emissions.parameters()[key], expected, rtol=0.2, atol=0.15)


@pytest.mark.parametrize(("family", "options"), GAUSSIANS)
@pytest.mark.parametrize(
    "data", ["constant", "zero", "repeated", "collinear", "one point", "outlier"]
)
def test_no_variance_collapses(family, options, data):
    values = np.random.default_rng(0).normal(size=(300, 2))
    if data in ("constant", "zero"):
        values[:] = 7.3 * (data == "constant")
    elif data == "repeated":
        values[::2] = 1.0
    elif data == "collinear":
        values[:, 1] = 2 * values[:, 0]
    elif data == "one point":
        values = values[:1]
    else:
        values[17] = 1e15
    fit = fitted([values], 3, family, options, max_iterations=40)
    covariances = fit.model.emissions.covariances
    variances = covariances.diagonal(0, -2, -1) if options else covariances
    assert np.isfinite(fit.log_likelihood)
    assert variances.min() > 1e-8
    if data == "outlier" and "tied" not in options:  # it has not raised the floor for the others
        assert variances.min() < 3


@pytest.mark.parametrize(("family", "options"), GAUSSIANS)
def test_a_change_of_units_changes_no_path(family, options):
    values = family_model("full").sample(1, 500, seed=3).observations[0].copy()
    values[100:180] = values[100]  # a stuck sensor, so that the floor matters
    paths = [
        fitted([scaled], 4, family, options, max_iterations=30).model.decode([scaled])[0]
        for scaled in (values, values * [1e-9, 1e7], values + 1e6)
    ]
    assert (paths[0] == paths[1]).all()
    assert (paths[0] == paths[2]).all()


def test_tight_clusters_far_apart_keep_their_variances():
    truth = HMM([0.5, 0.5], [[0.5, 0.5]] * 2, Gaussian([[0.0], [1e9]], [[1.0], [4.0]]))
    batch = truth.sample(1, 4000, seed=0).observations
    learned = fitted(batch, 2, Gaussian, {}).model.emissions
    assert_allclose(np.sort(learned.covariances.ravel()), [1, 4], rtol=0.1)


@pytest.mark.parametrize("size", [5000, 3e8, 9e14])
def test_huge_counts_keep_their_digits(size):
    def log_factorial(n):  # Stirling's series
        root = (Decimal("6.2831853071795864769252867665590") * n).ln() / 2
        return n * n.ln() - n + root + 1 / (12 * n) - 1 / (360 * n**3)

    count = float(round(size + 2 * size**0.5))
    with localcontext(prec=50):
        rate, first, second = Decimal(size), Decimal(count), Decimal(size)
        poisson = first * rate.ln() - rate - log_factorial(first)
        orders = log_factorial(first + second) - log_factorial(first) - log_factorial(second)
        halves = orders - (first + second) * Decimal(2).ln()
    assert_allclose(Poisson([size]).log_density(np.array([[count]])), float(poisson), atol=1e-7)
    found = Multinomial([[0.5, 0.5]]).log_density(np.array([[count, size]]))
    assert_allclose(found, float(halves), atol=1e-7)


@pytest.mark.parametrize("size", [5, 60])
def test_many_dimensions_with_gaps_match_the_marginal_densities(size):
    rng = np.random.default_rng(size)
    roots = rng.normal(size=(2, size, size))
    emissions = Gaussian(rng.normal(size=(2, size)), roots @ roots.mT + np.eye(size))
    values = emissions.draw(np.zeros(400, int), rng)
    gapped = np.where(rng.random(values.shape) < 0.2, np.nan, values)
    for rows in (values[:20], gapped[:20]):
        for row, found in zip(rows, emissions.log_density(rows), strict=True):
            seen = ~np.isnan(row)
            block, gap = (
                emissions.covariances[1][np.ix_(seen, seen)],
                (row - emissions.means[1])[seen],
            )
            distance = gap @ np.linalg.solve(block, gap)
            assert_allclose(found[1], -(distance + np.linalg.slogdet(2 * np.pi * block)[1]) / 2)
    model = HMM([1, 0], np.eye(2), emissions)
    learned = baum_welch(model, [values], max_iterations=1).model.emissions
    assert_allclose(learned.covariances[0], np.cov(values.T, bias=True), atol=1e-9)
    assert np.diff(baum_welch(model, [gapped], max_iterations=4).history).min() > 0
