"""The kernels for large graphs, against the plain ones, which `test_graphs` checks path by path."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from trellium import (
    HMM,
    Categorical,
    Gaussian,
    SequenceError,
    TrelliumError,
    baum_welch,
    forward,
    forward_backward,
    viterbi,
)
from trellium.inference import banded as banded_kernels
from trellium.inference import beam, costs, many_sequences

COLUMNS = 7


def banded(rng, states, silent, strays, spread=1.0):
    """Three diagonals with holes, and some arcs anywhere. Only emitting states lead back."""
    steps = sum(
        np.eye(states, k=k) * (rng.random((states, states)) < 0.9 + k % 2) for k in (0, 1, 2)
    )
    steps[tuple(rng.integers(states, size=(2, strays)))] = 1
    is_silent = rng.random(states) < silent
    is_silent[-1] = False
    steps[is_silent] = np.triu(steps, 1)[is_silent]
    steps[-1, -1] = 1
    steps *= np.exp(-spread * rng.random(steps.shape))
    emits = [None if quiet else int(rng.integers(COLUMNS)) for quiet in is_silent]
    return np.eye(states)[0], sparse.csr_array(steps), np.eye(states)[-1], emits


def weight(route, start, steps, logs, end, emits):
    columns = [emits[state] for state in route if emits[state] is not None]
    ways = [start[route[0]], *steps.toarray()[route[:-1], route[1:]], end[route[-1]]]
    return np.log(ways).sum() + logs[np.arange(len(logs)), columns].sum()


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize(("silent", "strays"), [(0, 0), (0.2, 0), (0, 9), (0.3, 9)])
def test_bands_and_a_wide_beam_find_the_best_path(silent, strays, in_parts, monkeypatch):
    rng = np.random.default_rng([strays, in_parts])
    start, steps, end, emits = banded(rng, 120, silent, strays)
    logs = 3 * rng.normal(size=(300, COLUMNS))
    if in_parts:
        for name in ("JOINING", "CHUNK_CELLS", "TASK_CELLS"):
            monkeypatch.setattr(costs, name, 100)
        monkeypatch.setattr(beam, "_SPARE_NODES", 0)
    for ending in (end, None):
        given = start, steps, logs, [190, 110], ending, emits
        with monkeypatch.context() as patch:
            patch.setattr(banded_kernels, "_FEWEST_STATES", 999)
            plain = viterbi(*given)
        assert_allclose(viterbi(*given).scores, plain.scores, rtol=1e-12)
        assert_allclose(viterbi(*given, beam=np.inf).scores, plain.scores, rtol=1e-12)
    for width in (None, 1e9):
        route, scores = viterbi(start, steps, logs, end=end, emits=emits, silent=True, beam=width)
        assert_allclose(weight(route, start, steps, logs, end, emits), scores, rtol=1e-12)


@pytest.mark.parametrize("seed", range(24))
def test_bands_agree_with_the_plain_kernels(seed, monkeypatch):
    """From several starts, with scores of -inf, and with states that fall far behind."""
    rng = np.random.default_rng(seed)
    states = int(rng.integers(50, 200))
    spread = [1, 30, 700][seed % 3]
    start, steps, end, emits = banded(rng, states, 0.1 * (seed % 2), 5 * (seed % 5 == 0), spread)
    start = start + rng.random(states) * (rng.random(states) < 0.2 * (seed % 4 > 1))
    end = end if seed % 8 < 4 else None
    lengths = [400, 2 * states, 0, 1][: 2 if end is not None else 4]
    logs = spread * rng.normal(size=(sum(lengths), COLUMNS))
    logs[-40:, 0][rng.random(40) < 0.1] = -np.inf
    logs[-1] = 0
    monkeypatch.setattr(banded_kernels, "_SLOWEST_SHARE", 1)
    monkeypatch.setattr(banded_kernels, "_FEWEST_CELLS", 0)
    if seed >= 12:
        for name in ("JOINING", "CHUNK_CELLS", "TASK_CELLS"):
            monkeypatch.setattr(costs, name, 300)

    def results():
        given = start, steps, logs, lengths, end, emits
        posteriors, counts, scores = forward_backward(*given)
        alone = forward(start, steps, logs[:400], end=end, emits=emits).scores
        return posteriors, counts.toarray(), scores, alone, *viterbi(*given)

    try:
        quick = results()
    except SequenceError as error:
        monkeypatch.setattr(banded_kernels, "_FEWEST_STATES", 999)
        with pytest.raises(SequenceError, match=str(error)):
            results()
        return
    monkeypatch.setattr(banded_kernels, "_FEWEST_STATES", 999)
    for ours, plain in zip(quick, results(), strict=True):
        assert_allclose(ours, plain, rtol=1e-8, atol=1e-200)


def test_a_sequence_too_short_for_a_large_graph():
    start, steps, end, emits = banded(np.random.default_rng(0), 120, 0, 0)
    for width in (None, 5):
        with pytest.raises(SequenceError, match=r"position 19: .* can end a sequence"):
            viterbi(start, steps, np.zeros((20, COLUMNS)), end=end, emits=emits, beam=width)


def test_a_narrow_beam_drops_a_path_that_starts_badly():
    given = [1, 1], np.eye(2), [[0, -3], [-5, 0]]
    assert viterbi(*given, beam=3.1).path.tolist() == [1, 1]
    assert viterbi(*given, beam=2.9).path.tolist() == [0, 0]
    assert viterbi(*given, beam=2.9).scores == pytest.approx(-5)
    assert viterbi(*given, end=[0, 1], beam=2.9).path.tolist() == [1, 1]  # or none would be left
    for wrong in (0, -1, np.nan, "wide", True):
        with pytest.raises(TrelliumError, match="the beam must be"):
            viterbi(*given, beam=wrong)


@pytest.mark.parametrize("spread", [1, 8, 700])
@pytest.mark.parametrize("ends", [False, True])
def test_many_sequences_score_as_each_does_alone(spread, ends, monkeypatch):
    monkeypatch.setattr(many_sequences, "_LEAST_TIME", 0)
    rng = np.random.default_rng(spread)
    start, steps, end, emits = banded(rng, 30, 0.3, 5, spread)
    lengths = [900, 300, 290, 0, *rng.integers(1, 40, 37)]
    logs = spread * rng.uniform(-4, 4, size=(sum(lengths), COLUMNS))
    logs[rng.random(logs.shape) < 0.05 * (spread > 8)] = -np.inf
    end = end if ends else None
    pieces = np.split(logs, np.cumsum(lengths)[:-1])
    alone = [forward(start, steps, piece, end=end, emits=emits).scores[0] for piece in pieces]
    assert np.isfinite(alone).sum() > 10
    assert_allclose(forward(start, steps, logs, lengths, end, emits).scores, alone, rtol=1e-12)


def test_states_further_apart_than_a_float_spans(monkeypatch):
    """The one state that can end falls behind by 1e-2000."""
    monkeypatch.setattr(many_sequences, "_LEAST_TIME", 0)
    lengths = np.arange(5, 101, 5)
    logs = np.tile(np.log([1, 1e-20]), (lengths.sum(), 1))
    scores = forward([1, 1], sparse.eye_array(2), logs, lengths, [0, 1]).scores
    assert_allclose(scores, lengths * np.log(1e-20))


def test_a_long_alignment_takes_little_memory():
    states = 5000
    truth = np.arange(states).repeat(2)
    emits = np.arange(states) % COLUMNS
    logs = np.where(np.arange(COLUMNS) == emits[truth, None], 0.0, -5.0)
    steps = sparse.eye_array(states) + sparse.eye_array(states, k=1)
    start, end = np.eye(1, states)[0], np.eye(1, states, states - 1)[0]
    for width in (None, 20):
        viterbi(start, steps, logs[:99], emits=emits, beam=width)  # which loads the kernels
        tracemalloc.start()
        path = viterbi(start, steps, logs, end=end, emits=emits, beam=width).path
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_array_equal(path, truth)
        assert peak < len(truth) * states / 2


@pytest.mark.parametrize("family", ["symbols", "numbers"])
def test_training_in_bands_heeds_labels_weights_and_gaps(family, monkeypatch):
    rng = np.random.default_rng(0)
    start, steps, _, emits = banded(rng, 70, 0.05, 3)
    table = rng.dirichlet([1] * 4, COLUMNS) * (np.arange(4) != np.arange(COLUMNS)[:, None])
    emissions = Categorical(table / table.sum(axis=1, keepdims=True))
    if family == "numbers":
        emissions = Gaussian(np.arange(COLUMNS), [0.2] * COLUMNS)
    model = HMM(start, steps / steps.sum(axis=1)[:, None], emissions, emits=emits)
    drawn, states = model.sample(3, 60, seed=0)
    batch = [[None, *np.ravel(own)[1:]] for own in drawn]
    labels = [None, [None] * 59 + [states[1][-1]], None]
    monkeypatch.setattr(banded_kernels, "_FEWEST_CELLS", 0)
    monkeypatch.setattr(banded_kernels, "_SLOWEST_SHARE", 1)
    found = []
    for fewest in (48, 999):
        monkeypatch.setattr(banded_kernels, "_FEWEST_STATES", fewest)
        for known in (None, labels):
            options = {"labels": known, "weights": [1, 2, 0.5], "tolerance": None}
            found.append(baum_welch(model, batch, max_iterations=3, **options).history)
    assert_allclose(found[:2], found[2:], rtol=1e-10)
