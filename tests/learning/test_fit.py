"""`fit`: the search, its acceleration, and the result."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import FAMILIES, assert_same_model, family_model

from trellium import (
    HMM,
    Categorical,
    Gaussian,
    GaussianMixture,
    Poisson,
    Shards,
    TrelliumError,
    baum_welch,
    fit,
    initial_model,
    read_sequences,
)
from trellium.learning import search
from trellium.threads import thread_limit


def sticky(emissions, stay=0.95):
    states = emissions.observation_space.states
    steps = stay * np.eye(states) + (1 - stay) / states
    return HMM(np.full(states, 1 / states), steps, emissions)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_reaches_the_peak_near_the_truth_without_falling(name):
    truth = family_model(name)
    batch = truth.sample(3, 400, seed=1).observations
    options = {"full": True} if name in ("full", "tied", "mixture") else {}
    options |= {name: True} if name in ("tied", "spherical") else {}
    result = fit(batch, 3, type(truth.emissions), starts=12, **options)
    assert result.log_likelihood > baum_welch(truth, batch).log_likelihood - 0.01
    assert result.converged
    assert result.log_likelihood == pytest.approx(result.model.score(batch).sum())
    assert all(np.diff(history).min() > -1e-7 for history in result.histories)
    assert 1 <= result.starts_at_best <= len(result.histories) <= 12 + 3 * 6
    if name != "categorical":
        keys = (
            result.model.emissions.rates if name == "own" else result.model.emissions.expectations()
        )
        assert (np.diff(keys[:, 0]) > 0).all()


def test_slow_changes_of_composition_are_found_where_one_start_misses_them():
    truth = sticky(Categorical([[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]]), 0.999)
    batch = truth.sample(1, 15_000, seed=0).observations
    best = baum_welch(truth, batch).log_likelihood
    assert baum_welch(initial_model(batch, 2), batch).log_likelihood < best - 50
    assert fit(batch, 2, Categorical).log_likelihood > best - 0.01


def test_acceleration_takes_far_fewer_steps():
    truth = sticky(Gaussian([0, 0.8, 1.6], [1, 1, 1]), 0.8)
    batch = truth.sample(1, 2000, seed=0).observations
    plain = baum_welch(truth, batch, tolerance=1e-5, max_iterations=9999)
    quick = fit(batch, truth, starts=1, tolerance=1e-5)
    assert quick.log_likelihood > plain.log_likelihood - 1e-3
    assert len(quick.history) < len(plain.history) / 2.4


def test_a_seed_gives_one_result_on_any_threads_and_in_any_units():
    values = sticky(Gaussian([0, 1, 0], [1, 1, 9])).sample(1, 3000, seed=0).observations[0]
    with thread_limit(1):
        expected = fit([values], 3, seed=5)
    with thread_limit(3):
        found = fit([values], 3, seed=5)
    assert found.histories == expected.histories
    assert_same_model(found.model, expected.model)
    scaled = fit([values * 1e-6 + 1], 3, seed=5).model
    assert_allclose(scaled.transitions, expected.model.transitions, atol=1e-3)


def test_a_state_on_a_few_points_never_wins():
    values = np.random.default_rng(3).normal(size=120)
    values[[10, 50, 90]] = 0.25
    start = sticky(Gaussian([0, 0.25], [1, 1e-10]), 0.5)
    with pytest.warns(UserWarning, match="floor"):
        collapsed = baum_welch(start, [values])
    result = fit([values], start)
    assert result.log_likelihood < collapsed.log_likelihood
    assert result.model.emissions.covariances.min() > 1e-3


def test_locks_priors_labels_weights_and_structure_hold():
    truth = sticky(Poisson([2, 9, 20]))
    batch, states = map(list, truth.sample(6, 150, seed=0))
    locked = fit(batch, truth, lock={"rates": [1], "transitions": [0]}).model
    assert locked.emissions.rates[1] == 9 != locked.emissions.rates[0]
    assert_array_equal(locked.transitions[0], truth.transitions[0])
    assert fit(batch, 3, Poisson, prior={"transitions": 1e6}).model.transitions.max() < 0.34

    names = np.array(["low", "middle", "high"])
    labels = [names[states[0]].tolist(), *[None] * 5]
    named = fit(batch, ["high", "low", "middle"], Poisson, labels=labels).model
    assert_allclose(named.emissions.rates.ravel(), [20, 2, 9], rtol=0.1)

    copies = fit([batch[0], batch[0], batch[1]], 3, Poisson)
    weighted = fit(batch[:3], 3, Poisson, weights=[2, 1, 0])
    assert (weighted.log_likelihood, weighted.bic) == pytest.approx(
        (copies.log_likelihood, copies.bic), abs=0.01
    )

    steps = [np.repeat([5.0, -3.0, 9.0], [10, 70, 20]) + np.sin(np.arange(100))]
    ordered = fit(steps, 3, left_to_right=True, band=1, end=True).model
    assert_array_equal(ordered.decode(steps)[0], np.repeat([0, 1, 2], [10, 70, 20]))


@pytest.mark.parametrize("shape", ["one long", "many short", "shards", "left to right"])
def test_large_data_is_searched_on_an_excerpt(shape, monkeypatch):
    monkeypatch.setattr(search, "_ALL_THE_DATA", 0)
    monkeypatch.setattr(search, "_LEAST_EXCERPT", 3000)
    truth = sticky(Categorical([[0.8, 0.1, 0.1, 0], [0.1, 0.1, 0.8, 0]]))
    ordered = shape == "left to right"
    if ordered:
        truth = truth.replace(start=[1, 0], transitions=[[0.9999, 0.0001], [0, 1]])
    count = {"many short": 1000, "shards": 4}.get(shape, 1)
    batch = list(truth.sample(count, 40_000 // count, seed=0).observations)
    best = baum_welch(truth, batch).log_likelihood
    batch[0][7] = 3  # a symbol that the excerpt lacks
    given = Shards([sequence] for sequence in batch) if shape == "shards" else batch
    result = fit(given, 2, Categorical, left_to_right=ordered)
    assert best - 15 < result.log_likelihood < best
    assert max(history[-1] for history in result.histories) > best / 5


def test_measurements_that_were_read_as_text_are_not_taken_for_symbols():
    cells = [f"{number / 7:.3f}" for number in range(40)]
    cells[7] = "#DIV/0!"
    for data in (pd.DataFrame({"level": cells}), [cells]):
        with pytest.raises(TrelliumError, match="numbers written as text, with '#DIV/0!'"):
            fit(data, 2)
        assert type(fit(data, 1, Categorical).model.emissions) is Categorical
    assert type(fit([["0.5", "1.5", "0.5"]], 1).model.emissions) is Categorical


def test_the_family_follows_from_plain_data():
    numbers = np.random.default_rng(0).normal(50, 20, 60)

    def family(batch, **options):
        return type(fit(batch, 1, starts=1, **options).model.emissions)

    assert family(["ACGTACGT"]) is family([["a", "bc"]]) is Categorical
    assert family([numbers]) is family(pd.DataFrame({"flow": numbers.astype(int)})) is Gaussian
    assert family([numbers], components=2) is GaussianMixture
    with pytest.raises(TrelliumError, match="symbols, counts or measurements"):
        family([[0, 3, 1, 1]])


@pytest.mark.parametrize(
    ("name", "column", "family", "states", "best"),
    [
        ("earthquakes", (), Poisson, 4, -326.285),
        ("gnp", (), Gaussian, 3, -183.946),
        ("sp500", (), Gaussian, 4, -6852.485),
        ("geyser", "waiting", Gaussian, 3, -1050.326),
    ],
)
def test_best_known_fits(name, column, family, states, best, data):
    batch = read_sequences(data / "series" / f"{name}.csv", column)
    assert fit(batch, states, family).log_likelihood == pytest.approx(best, abs=0.01)


def test_lambda_has_seven_segments(data):
    lines = gzip.decompress((data / "genomes" / "lambda.fa.gz").read_bytes()).decode().split("\n")
    genome = ["".join(lines[1:])]
    result = fit(genome, 2)
    assert result.log_likelihood == pytest.approx(-66678.071, abs=0.01)
    assert np.count_nonzero(np.diff(result.model.decode(genome).values)) == 6


def test_a_window_may_begin_in_a_state_that_the_series_did_not():
    truth = HMM([1, 0], [[0.98, 0.02], [0.02, 0.98]], Gaussian([0, 3], [1, 1]))
    (series,), _ = truth.sample(1, 1000, seed=1)
    result = fit([series], 2)
    assert result.model.decode([[3.0] * 5])[0].tolist() == [1] * 5
    assert result.log_likelihood == pytest.approx(result.model.score([series])[0])
    assert 0 < baum_welch(result.model, [series]).log_likelihood - result.log_likelihood < 0.001
    assert fit([series], 2, left_to_right=True).model.start.tolist() == [1, 0]
