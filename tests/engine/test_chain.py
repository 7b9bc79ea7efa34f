"""Sampling, filtering, and the chain's long-run behaviour."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import FAMILIES, every_path, family_model, ice_cream, random_model, symbol_logs
from scipy import sparse

from trellium import HMM, Categorical, SequenceError, TrelliumError


def chain(start, transitions, end=None):
    return HMM(start, transitions, Categorical(np.ones((len(start), 1))), end=end)


@pytest.mark.parametrize("end", [False, True])
def test_samples_of_a_length_have_the_model_s_probabilities(end):
    model = random_model(np.random.default_rng(5), 2, 2, end=end)
    drawn = model.sample(20_000, 2, seed=1)
    codes = np.column_stack(
        [drawn.observations.values.reshape(-1, 2), drawn.states.values.reshape(-1, 2)]
    )
    pairs = [(0, 0), (0, 1), (1, 0), (1, 1)]
    joint = np.exp([every_path(model, symbol_logs(model, pair))[1] for pair in pairs]).ravel()
    assert_allclose(np.bincount(codes @ [8, 4, 2, 1]) / 20_000, joint / joint.sum(), atol=0.01)


def test_a_model_with_an_end_chooses_its_lengths():
    drawn = ice_cream().sample(5000, seed=0)
    assert drawn.states.lengths.mean() == pytest.approx(10, rel=0.05)
    assert drawn.states.lengths.min() == 1
    assert set(drawn.observations[0]) <= set("123")
    assert (ice_cream().sample(5000, seed=0).observations.values == drawn.observations.values).all()
    with pytest.raises(TrelliumError, match="for ever"):
        chain([1, 0], [[0.5, 0.25], [0, 1]], [0.25, 0]).sample(1)
    with pytest.raises(TrelliumError, match="give a length"):
        chain([1], [[1]]).sample(1)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_filter_agrees_with_the_whole_sequence(name):
    model = family_model(name)
    sequence = list(model.sample(1, 900, seed=2).observations[0])
    sequence[4] = None
    stream = model.filter()
    assert_allclose(stream.state, model.start)
    for observation in sequence[:6]:
        stream.update(observation)
    stream.extend(sequence[6:500]).extend([]).extend(sequence[500:])
    assert stream.count == 900
    assert_allclose(stream.log_likelihood, model.score([sequence])[0], rtol=1e-12)
    assert_allclose(stream.state, model.posteriors([sequence])[0][-1], atol=1e-11)
    assert_allclose(stream.next_state, stream.state @ model.transitions, atol=1e-11)


def test_a_filter_predicts_and_survives_a_refusal():
    model = family_model("categorical")
    stream = model.filter().extend([0, 1])
    ratios = np.exp(model.score([[0, 1, symbol] for symbol in range(5)]) - model.score([[0, 1]]))
    with pytest.raises(SequenceError, match="position 3: unknown symbol 9"):
        stream.extend([0, 9])
    assert_allclose(stream.next_observation, ratios)
    strict = HMM([1, 0], np.eye(2), Categorical(np.eye(2))).filter().update(0)
    with pytest.raises(SequenceError, match="position 2: impossible"):
        strict.extend([0, 1])
    assert (strict.count, strict.state.tolist()) == (1, [1, 0])


def test_a_filter_keeps_a_state_that_underflows():
    stream = HMM([0.5, 0.5], np.eye(2), Categorical([[0.9, 0.1], [0.1, 0.9]])).filter()
    stream.extend([0] * 1000).extend([1] * 2000)
    assert_allclose(stream.log_likelihood, -2513.99927149, rtol=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_the_stationary_distribution_is_the_long_run_average(seed):
    model = random_model(np.random.default_rng(seed), 6, 2, zeros=0.9)
    lazy = (model.transitions + np.eye(6)) / 2  # the same long run, but never periodic
    assert_allclose(
        model.stationary(), model.start @ np.linalg.matrix_power(lazy, 2**16), atol=1e-9
    )


def test_sticky_states_and_their_stays():
    model = chain([1, 0], [[1, 1e-20], [3e-20, 1]])
    assert_allclose(model.stationary(), [0.75, 0.25])
    assert_allclose(model.expected_stay(), [1e20, 1e20 / 3])
    assert_allclose(ice_cream().expected_stay(), [5, 5])
    assert_allclose(chain([1, 0], [[0, 1], [0, 0.75]], [0, 0.25]).stationary(), [0.2, 0.8])
    assert chain([1], [[1]]).expected_stay()[0] == np.inf


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("rare", [1e-13, 1e-20, 1e-200])
def test_the_long_run_heeds_rare_transitions(form, rare):
    # As much flows each way between two pairs, so the first has three times the other's share.
    pairs = [[0.7, 0.3, rare, 0], [0.3, 0.7, 0, 0], [3 * rare, 0, 0.6, 0.4], [0, 0, 0.4, 0.6]]
    assert_allclose(chain([1, 0, 0, 0], form(pairs)).stationary() * 8, [3, 3, 1, 1])
    flat = Categorical(np.ones((4, 1)))
    assert_allclose(HMM("stationary", pairs, flat).start * 8, [3, 3, 1, 1])

    from_one = [[1, rare, 3 * rare], [0, 1, 0], [0, 0, 1]]
    assert_allclose(chain([0.5, 0.5, 0], form(from_one)).stationary() * 8, [0, 5, 3])
    from_two = [[0.7, 0.3, rare, 0], [0.3, 0.7, 0, 3 * rare], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert_allclose(chain([1, 0, 0, 0], form(from_two)).stationary() * 4, [0, 0, 1, 3])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("stakes", [20, 300])
def test_a_fair_gambler_is_ruined_in_proportion_to_the_stake(form, stakes):
    steps = (np.eye(stakes + 1, k=1) + np.eye(stakes + 1, k=-1)) / 2
    steps[[0, -1]] = np.eye(stakes + 1)[[0, -1]]
    shares = chain(np.eye(stakes + 1)[stakes // 4], form(steps)).stationary()
    assert_allclose(shares[[0, -1]], [0.75, 0.25])
