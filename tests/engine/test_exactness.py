"""Long sequences, underflow and impossible data, against a plain log-space implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    DIARY,
    best_score,
    forward_backward,
    ice_cream,
    path_score,
    random_model,
    random_rows,
    symbol_logs,
)

from trellium import HMM, Categorical, Gaussian, SequenceError, baum_welch
from trellium.inference import costs


def check_against_oracle(model, batch, logs_of=symbol_logs):
    scores, paths, posteriors = model.score(batch), model.decode(batch), model.posteriors(batch)
    arcs = np.zeros(model.transition_family.table().shape)
    for i, sequence in enumerate(batch):
        logs = logs_of(model, sequence)
        total, expected, moves = forward_backward(model, logs)
        arcs += np.column_stack([moves, expected[-1]])[:, : arcs.shape[1]]
        assert_allclose(scores[i], total, rtol=1e-12)
        assert_allclose(posteriors[i], expected, atol=1e-8)
        found = [paths.scores[i], path_score(model, logs, paths[i])]
        assert_allclose(found, best_score(model, logs), rtol=1e-12)
    trained = baum_welch(model, batch, max_iterations=1).model
    visited = arcs.sum(axis=1) > 1e-200
    expected = arcs[visited] / arcs[visited].sum(axis=1, keepdims=True)
    assert_allclose(trained.transition_family.table()[visited], expected, atol=1e-8)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("copies", [1, 100])
def test_eisner_diary(order, copies):
    model = ice_cream()
    emissions = Categorical(model.emissions.table[order], "123")
    model = model.replace(emissions=emissions, states=np.array(model.states)[order])
    batch = [DIARY] * copies
    assert np.exp(model.score(batch)[0]) == pytest.approx(9.127564908e-19, rel=1e-9, abs=0)
    # Day 27 ties, so this also holds the rule for ties to the published path.
    for path in (model.decode(batch)[-1], model.best_paths(batch, 2)[-1][0]):
        assert path.tolist() == ["hot"] * 13 + ["cold"] * 14 + ["hot"] * 6


def test_a_state_that_underflows_comes_back():
    model = HMM([0.5, 0.5], np.eye(2), Categorical([[0.9, 0.1], [0.1, 0.9]]))
    lost = [0] * 1000 + [1] * 2000
    assert_allclose(model.score([lost]), -2513.99927149, rtol=1e-11)
    assert_allclose(model.posteriors([lost])[0], [[0, 1]] * 3000, atol=1e-12)
    assert_allclose(
        baum_welch(model, [lost], max_iterations=1).model.emissions.table[1], [1 / 3, 2 / 3]
    )
    check_against_oracle(model, [[0, 1], lost, [1] * 40, lost[::-1], [0] * 700 + [1] * 700])


CHAINS = {
    "dense": lambda rng, k: random_rows(rng, (k, k)),
    "sparse": lambda rng, k: random_rows(rng, (k, k), 0.7),
    "sticky": lambda rng, k: 1e-4 * random_rows(rng, (k, k)) + (1 - 1e-4) * np.eye(k),
    "nearly stuck": lambda rng, k: 1e-200 * random_rows(rng, (k, k)) + np.eye(k),
    "cycle": lambda rng, k: np.roll(np.eye(k), 1, axis=1),
    "left to right": lambda rng, k: np.triu(np.ones((k, k))) / np.arange(k, 0, -1)[:, None],
}


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("states", [2, 5])
def test_long_sequences_are_cut_and_joined_exactly(chain, states, monkeypatch):
    monkeypatch.setattr(costs, "JOINING", 1)  # so that these count as long
    monkeypatch.setattr(costs, "CHUNK_CELLS", 2000)  # and need several parts if they run in turn
    rng = np.random.default_rng(states)
    emissions = Categorical(random_rows(rng, (states, 4)))
    model = HMM(random_rows(rng, (1, states))[0], CHAINS[chain](rng, states), emissions)
    check_against_oracle(model, [rng.integers(4, size=size) for size in (2500, 7, 900, 1)])


@pytest.mark.parametrize("seed", range(25))
def test_probabilities_of_any_magnitude(seed):
    rng = np.random.default_rng(seed)
    states = int(rng.integers(2, 10))

    def rows(count, width):
        logs = -rng.choice([1, 30, 300, 700], (count, width)) * rng.random((count, width))
        values = np.exp(logs - logs.max(axis=1, keepdims=True))
        return values / values.sum(axis=1, keepdims=True)

    moves = rows(states, states + seed % 2)
    end = moves[:, -1] if seed % 2 else None
    model = HMM(rows(1, states)[0], moves[:, :states], Categorical(rows(states, 5)), end=end)
    check_against_oracle(model, [rng.integers(5, size=size) for size in rng.integers(1, 40, 20)])


@pytest.mark.parametrize("states", [9, 70])
def test_ragged_batches_with_zeros_and_an_end(states):
    model = random_model(np.random.default_rng(states), states, 11, zeros=0.5, end=True)
    check_against_oracle(model, list(model.sample(45, seed=2).observations))


@pytest.mark.parametrize("steps", [(-2, -1, 0, 1, 2), (0, 1), (1, 5)])
@pytest.mark.parametrize("lengths", [[700], [30] * 16, range(1, 40)])
def test_chains_in_which_a_state_has_few_sources(steps, lengths, monkeypatch):
    monkeypatch.setattr(costs, "CHUNK_CELLS", 20_000)  # so that the long one is cut
    rng, states = np.random.default_rng(len(steps)), 90
    ring = sum(np.roll(np.diag(rng.random(states)), step, axis=1) for step in steps)
    emissions = Categorical(random_rows(rng, (states, 4)))
    model = HMM(random_rows(rng, (1, states))[0], ring / ring.sum(axis=1)[:, None], emissions)
    check_against_oracle(model, [rng.integers(4, size=size) for size in lengths])


@pytest.mark.parametrize("count", [1, 15, 17, 33, 40, 57])
def test_any_number_of_middling_sequences(count):
    rng = np.random.default_rng(count)
    model, sequence = random_model(rng, 70, 5), rng.integers(5, size=400)
    total, expected, _ = forward_backward(model, symbol_logs(model, sequence))
    batch = [sequence] * count
    assert_allclose(model.score(batch), total, rtol=1e-12)
    assert_allclose(model.posteriors(batch)[-1], expected, atol=1e-10)
    assert_allclose(model.decode(batch).scores, best_score(model, symbol_logs(model, sequence)))


@pytest.mark.parametrize("zeros", [0.0, 0.6])
def test_a_far_outlier_underflows_nothing(zeros):
    emissions = Gaussian([[0.0], [5.0], [9.0]], [[1.0], [0.5], [2.0]])
    model = random_model(np.random.default_rng(1), 3, 0, zeros=zeros, emissions=emissions)
    values = model.sample(1, 600, seed=3).observations[0].copy()
    values[[0, 100, 101]] = [[-3e3], [1e3], [-500]]

    def logs_of(model, sequence):
        variances = emissions.covariances.T
        return (
            -((sequence - emissions.means.T) ** 2 / variances + np.log(2 * np.pi * variances)) / 2
        )

    check_against_oracle(model, [values], logs_of)
    near = model.decode([values])[0]
    values[100] = 1e30  # its log-density swamps every other number
    assert (model.decode([values])[0][150:] == near[150:]).all()
    assert_allclose(model.posteriors([values])[0].sum(axis=1), 1)


@pytest.mark.parametrize("length", [3, 20_000])
def test_an_impossible_sequence_is_named(length):
    model = HMM([1, 0], [[0.5, 0.5], [0, 1]], Categorical([[1, 0], [0, 1]]))
    batch = [[0, 1], [0] * length + [1, 0, 0], [0]]
    assert model.score(batch).tolist() == pytest.approx([np.log(0.5), -np.inf, 0.0])
    calls = model.decode, model.posteriors, model.filtered, model.sample_paths
    for call in (*calls, lambda b: model.best_paths(b, 2), lambda b: baum_welch(model, b)):
        with pytest.raises(SequenceError, match=f"sequence 1, position {length + 1}: impossible"):
            call(batch)


def test_a_sequence_that_cannot_end_is_named():
    model = HMM([1, 0], [[0, 1], [0, 0]], Categorical([[1], [1]]), end=[0, 1])
    assert model.score([[0], [0, 0]]).tolist() == [-np.inf, 0]
    with pytest.raises(SequenceError, match=r"position 0: impossible.*end"):
        model.decode([[0]])


@pytest.mark.parametrize("end", [False, True])
def test_ties_are_settled_alike_alone_and_in_a_batch(end):
    rng = np.random.default_rng(0)
    steps, table = rng.integers(1, 3, (2, 6, 6))
    steps = steps / steps.sum(axis=1, keepdims=True) * (1 - 0.25 * end)
    emissions = Categorical(table / table.sum(axis=1, keepdims=True))
    model = HMM(np.full(6, 1 / 6), steps, emissions, end=[0.25] * 6 if end else None)
    batch = [rng.integers(6, size=size) for size in rng.integers(1, 30, 300)]
    alone = [model.decode([sequence])[0] for sequence in batch]
    assert (model.decode(batch).values == np.concatenate(alone)).all()
