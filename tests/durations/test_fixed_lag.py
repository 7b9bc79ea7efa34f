"""A filter with a lag, against the offline passes over each prefix."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from stay_oracles import KINDS, Scores, random_chain

import trellium
from trellium import HMM, Categorical, Gaussian, SequenceError, TrelliumError
from trellium.inference import costs
from trellium.inference.durations import passes
from trellium.inference.lattice import lattice_of_arrays
from trellium.inference.streams import LaggingStream

STICKY = [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0, 0.3, 0.7]]


def model_and_series(kind):
    rng = np.random.default_rng(0)
    model = HMM([0.5, 0.3, 0.2], STICKY, Gaussian([0, 1, 2], [1, 1, 1]), states="abc")
    covariates = None
    if kind in KINDS:
        model = model.replace(transitions=random_chain(kind, 3, rng)[1])
    elif kind == "symbols":
        model = model.replace(emissions=Categorical(rng.dirichlet([1] * 4, 3), "wxyz"))
    elif kind == "covariates":
        leaving = 1 - np.eye(3)
        logit = trellium.TransitionLogit(-leaving, (leaving * rng.normal(size=(3, 3)))[..., None])
        model = model.replace(transitions=logit)
        covariates = [rng.normal(size=(45, 1))]
    elif kind == "lags":
        slopes = rng.uniform(-0.4, 0.4, (3, 1, 2))
        model = model.replace(emissions=trellium.Regression([[0], [1], [2]], slopes, [[1]] * 3, 2))
    elif kind == "lost and found":  # a state falls far below the least float, and was right
        chain = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]
        model = model.replace(transitions=chain, emissions=Scores(np.eye(3)))
        return model, 600 * rng.normal(size=(45, 3))
    return model, model.sample(1, 45, seed=0, covariates=covariates).observations[0]


@pytest.mark.parametrize("lag", [0, 1, 11, 60])
@pytest.mark.parametrize(
    "kind", ["numbers", "symbols", "covariates", "lags", "lost and found", *KINDS[1::2]]
)
def test_each_row_is_smoothed_and_decoded_from_the_rows_up_to_a_lag_later(kind, lag, monkeypatch):
    model, series = model_and_series(kind)
    prefixes = [series[: row + lag + 1] for row in range(45)]
    posteriors = np.array([own[row] for row, own in enumerate(model.posteriors(prefixes))])
    states = [own[row] for row, own in enumerate(model.decode(prefixes))]

    live = model.filter(lag=lag)
    for row, observation in enumerate(series):
        live.update(observation)
        if row < lag:
            assert (live.smoothed, live.decoded, len(live.settled.states)) == (None, None, 0)
        else:
            assert live.smoothed == pytest.approx(posteriors[row - lag], abs=1e-9)
            assert live.decoded == states[row - lag]
    assert live.log_likelihood == pytest.approx(model.score([series])[0])
    assert live.next_state == pytest.approx(model.filter().extend(series).next_state)

    for cuts, cells in [([], 1 << 17), ([3, 3, 4, 30], 1 << 17), ([2], 40)]:
        monkeypatch.setattr(costs, "TASK_CELLS", cells)
        monkeypatch.setattr(passes, "_TABLES_IN_A_STRETCH", 0)
        monkeypatch.setattr(passes, "STRETCH_CELLS", cells)
        live = model.replace().filter(lag=lag)
        found = [live.extend(part).settled for part in np.split(np.asarray(series), cuts)]
        found.append(live.pending)
        counts = [len(each.states) for each in found]
        assert [each.first for each in found] == np.cumsum([0, *counts[:-1]]).tolist()
        smoothed = np.concatenate([each.posteriors for each in found])
        assert smoothed == pytest.approx(posteriors, abs=1e-9)
        assert [state for each in found for state in each.states] == states


@pytest.mark.parametrize(
    "stays", [STICKY, trellium.GeometricDurations(np.eye(3)[[1, 2, 0]], [0.5] * 3, 2)]
)
def test_a_refused_observation_leaves_the_filter_as_it_was(stays):
    model = HMM([1, 0, 0], stays, Categorical([[0.7, 0.3, 0], [0.2, 0.8, 0], [0.5, 0.5, 0]], "xyz"))
    live = model.filter(lag=2).extend("xyyx")
    with pytest.raises(SequenceError, match="position 6: impossible"):
        live.extend("xxzx")
    assert live.update("y").smoothed == pytest.approx(model.posteriors(["xyyxy"])[0][2])


def test_a_lag_must_be_given_and_be_a_count():
    model, _ = model_and_series("numbers")
    with pytest.raises(TrelliumError, match="only a filter with a lag"):
        _ = model.filter().smoothed
    with pytest.raises(TrelliumError, match="the lag must be a whole number from 0"):
        model.filter(lag=-1)


def test_a_sparse_graph_is_followed_by_its_arcs_unless_states_are_silent():
    scores = np.random.default_rng(0).normal(size=(40, 2))
    start = [0.5, 0.3, 0.2]
    lattice, _ = lattice_of_arrays(start, csr_array(STICKY), scores, None, None, [1, 0, 1])
    settled, _ = LaggingStream(lag=10).after(lattice).found
    for row in (0, 9, 10, 29):
        dense = start, STICKY, scores[: row + 11, [1, 0, 1]]
        exact = trellium.forward_backward(*dense).posteriors[row]
        assert settled.posteriors[row] == pytest.approx(exact)
        assert settled.path[row] == trellium.viterbi(*dense).path[row]


@pytest.mark.parametrize(("lag", "piece"), [(0, 1), (3, 1), (3, 7), (25, 90)])
@pytest.mark.parametrize("spread", [1, 1e-4])
def test_a_lag_passes_through_silent_states(lag, piece, spread):
    rng = np.random.default_rng(lag)
    steps = rng.random((6, 6))
    steps[np.ix_([1, 4], [1, 4])] = [[0, 0], [1, 0]]
    steps /= steps.sum(axis=1, keepdims=True)
    sounds = trellium.Gaussian([0, 1, 2, 3], [spread] * 4)
    model = trellium.HMM(rng.dirichlet([1] * 6), steps, sounds, emits=[0, None, 1, 2, None, 3])
    series = rng.uniform(0, 3, 90)
    stream = model.filter(lag=lag)
    settled = [stream.extend(part).settled for part in np.split(series, range(piece, 90, piece))]
    posteriors = np.concatenate([each.posteriors for each in settled])
    states = np.concatenate([each.states for each in settled])
    so_far = [series[: row + lag + 1] for row in range(90 - lag)]
    exact = [own[-lag - 1] for own in model.posteriors(so_far)]
    assert posteriors == pytest.approx(np.array(exact))
    assert states.tolist() == [own[-lag - 1] for own in model.decode(so_far)]
    assert stream.log_likelihood == pytest.approx(model.score([series])[0])
    assert stream.next_state == pytest.approx(model.filter().extend(series).next_state)
