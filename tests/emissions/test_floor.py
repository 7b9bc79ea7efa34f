"""The variance floor follows the data's resolution, and binds only on collapse."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from trellium import (
    HMM,
    Gaussian,
    StepwiseEM,
    TrainingWarning,
    baum_welch,
    fit,
    initial_model,
    read_sequences,
    supervised,
)


def sticky(emissions):
    states = len(emissions.means)
    return HMM(np.full(states, 1 / states), 0.9 * np.eye(states) + 0.1 / states, emissions)


@pytest.mark.parametrize("decimals", [2, 12])
def test_narrow_states_beside_a_wide_one_keep_their_variances(decimals):
    truth = sticky(Gaussian([0.5, 0.9, 1500], np.square([0.02, 0.02, 300])))
    batch = [truth.sample(1, 3000, seed=0).observations[0].round(decimals)]
    for result in (baum_welch(truth, batch), fit(batch, 3)):
        assert_allclose(result.model.emissions.covariances.ravel() ** 0.5, [0.02, 0.02, 300], 0.08)
        assert not result.floored


@pytest.mark.parametrize("length", [200, 3000])
@pytest.mark.parametrize("decimals", [3, 12])
def test_two_sensors_of_one_signal_keep_their_difference(length, decimals):
    covariances = [np.full((2, 2), 100.0**2) + np.diag([0, gap**2]) for gap in (0.01, 0.1)]
    truth = sticky(Gaussian(np.zeros((2, 2)), covariances))
    observations, states = truth.sample(1, length, seed=1)
    batch = [observations[0].round(decimals)]
    result = baum_welch(truth, batch)
    assert np.diff(result.history).min() > -1e-6
    assert (result.model.decode(batch).values == states.values).mean() > 0.94
    gaps = (result.model.emissions.covariances @ [1, -1] @ [1, -1]) ** 0.5
    assert_allclose(gaps, [0.01, 0.1], rtol=0.2)


def test_a_constant_column_does_not_spoil_a_spherical_fit():
    values = sticky(Gaussian([0, 5], [1, 1])).sample(1, 2000, seed=0).observations[0]
    batch = [np.column_stack([values, np.full(2000, 2024)])]
    emissions = fit(batch, 2, spherical=True).model.emissions
    assert_allclose(emissions.means[:, 0], [0, 5], atol=0.1)
    assert_allclose(emissions.covariances, 0.5, rtol=0.1)


@pytest.mark.parametrize("full", [False, True])
def test_a_constant_state_rests_on_the_resolution_and_is_reported(full):
    values = np.random.default_rng(0).normal(3, 1, (600, 2)).round(1)
    values[200:400] = 0
    labels = [np.repeat(["on", "off", "on"], 200).tolist()]
    with pytest.warns(TrainingWarning, match="state 0 rests on its floor"):
        result = fit([values], 2, Gaussian, full=full)
    with pytest.warns(TrainingWarning, match="state 'off' rests on its floor"):
        counted = supervised([values], labels, Gaussian, full=full)
    assert result.floored == (0,)
    assert "floor" in repr(result)
    copy = pickle.loads(pickle.dumps(result.model.replace(start=[0.5, 0.5])))
    for model in (result.model, counted, StepwiseEM(copy).update([values])):
        least = model.emissions.covariances[0]
        assert_allclose(least.diagonal() if full else least, 0.1**2 / 12)


@pytest.mark.filterwarnings("ignore::trellium.TrainingWarning")
@pytest.mark.parametrize("covariances", [[[1e-9, 1e-9], [1, 1]], [1e-9 * np.eye(2), np.eye(2)]])
def test_a_start_below_the_floor_still_climbs(covariances):
    values = np.random.default_rng(0).normal(size=(300, 2)).round(1)
    values[::3] = 0
    history = baum_welch(sticky(Gaussian(np.zeros((2, 2)), covariances)), [values]).history
    assert np.diff(history).min() > -1e-6


@pytest.mark.filterwarnings("ignore::trellium.TrainingWarning")
def test_geyser_durations_do_not_collapse_onto_their_ties(data):
    batch = [read_sequences(data / "series" / "geyser.csv", "duration").values]
    climbed = baum_welch(initial_model(batch, 4, Gaussian), batch, restarts=10)
    assert climbed.floored
    assert climbed.model.emissions.covariances.min() ** 0.5 == pytest.approx(1 / 60 / 12**0.5, 1e-3)
    for states in (2, 3):
        assert fit(batch, states).model.emissions.covariances.min() ** 0.5 > 0.05
