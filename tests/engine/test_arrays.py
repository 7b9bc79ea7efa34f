"""`forward`, `viterbi` and `forward_backward` on scores from anywhere."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import family_model, log

from trellium import SequenceError, TrelliumError, forward, forward_backward, viterbi
from trellium.inference import costs


def problem(seed, states, lengths, varying, scale=1.0):
    rng, total = np.random.default_rng(seed), sum(lengths)
    start, end = rng.random((2, states)) * scale
    transitions = 3 * scale * rng.random((total, states, states) if varying else (states, states))
    scores = rng.normal(size=(total, states))
    if seed % 2:  # forbid things, but never the first state
        transitions[..., 1:] *= rng.random(transitions[..., 1:].shape) > 0.3
        scores[:, 1:][rng.random((total, states - 1)) < 0.2] = -np.inf
    return start, transitions, scores, lengths, end


def by_enumeration(start, steps, scores, end):
    length, states = scores.shape
    paths = np.array(list(itertools.product(range(states), repeat=length)))
    times = np.arange(length)
    each = log(start[paths[:, 0]]) + log(end[paths[:, -1]]) + scores[times, paths].sum(axis=1)
    each += log(steps[times[1:], paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    total = np.logaddexp.reduce(each)
    shares = np.exp(each - total)[:, None]
    posteriors, counts = np.zeros(scores.shape), np.zeros(steps.shape)
    np.add.at(posteriors, (times, paths), shares)
    np.add.at(counts, (times[1:], paths[:, :-1], paths[:, 1:]), shares)
    return total, posteriors, counts, paths[each.argmax()], each.max()


@pytest.mark.parametrize("kernels", ["plain", "lanes"])
@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize(
    ("seed", "states", "count", "scale"),
    [(0, 2, 30, 1), (1, 3, 1, 1), (3, 5, 30, 1), (2, 3, 20, 1e200), (5, 3, 2, 1e-200)],
)
def test_against_every_path(seed, states, count, scale, varying, kernels, monkeypatch):
    monkeypatch.setattr(costs, "SMALL_JOB", 10**9 if kernels == "plain" else -1)
    lengths = [5, *np.random.default_rng(seed).integers(1, 6, count - 1)]
    start, transitions, scores, _, end = given = problem(seed, states, lengths, varying, scale)
    steps = np.broadcast_to(transitions, (len(scores), states, states))
    spans = itertools.starmap(slice, itertools.pairwise(np.cumsum([0, *lengths])))
    expected = [by_enumeration(start, steps[span], scores[span], end) for span in spans]
    totals, posteriors, counts, paths, best = zip(*expected, strict=True)
    counts = np.concatenate(counts)

    smoothed, decoded = forward_backward(*given), viterbi(*given)
    assert_allclose(forward(*given).scores, totals, rtol=1e-13, atol=1e-13)
    assert_allclose(smoothed.scores, totals, rtol=1e-13, atol=1e-13)
    assert_allclose(smoothed.posteriors, np.concatenate(posteriors), atol=1e-11)
    assert_allclose(smoothed.transitions, counts if varying else counts.sum(axis=0), atol=1e-10)
    assert_array_equal(decoded.path, np.concatenate(paths))
    assert_allclose(decoded.scores, best, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize(("seed", "states"), [(0, 2), (1, 3), (3, 10)])
def test_long_sequences_in_parts_agree_with_the_plain_kernels(seed, states, varying, monkeypatch):
    given = problem(seed, states, [3000, 4, 1500], varying)

    def results():
        forwards = forward(*given)
        tables = forwards.scores, forwards.filtered, forwards.log_alpha
        return *tables, *viterbi(*given), *forward_backward(*given)

    monkeypatch.setattr(costs, "SMALL_JOB", 10**12)
    expected = results()
    monkeypatch.setattr(costs, "SMALL_JOB", -1)
    monkeypatch.setattr(costs, "JOINING", 1)
    for found, plain in zip(results(), expected, strict=True):
        assert_allclose(found, plain, rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_viterbi_gives_the_same_bits_on_either_kernels(seed, varying, monkeypatch):
    given, found = problem(seed, 2 + 3 * seed, [900, 1, *[9] * 40 * (seed % 2)], varying), []
    for limit in (10**12, -1):
        monkeypatch.setattr(costs, "SMALL_JOB", limit)
        found.append([array.tobytes() for array in viterbi(*given)])
    assert found[0] == found[1]


def test_a_model_s_methods_give_the_same():
    model = family_model("full")
    batch = model.sample(length=[300, 0, 40], seed=0).observations
    given = model.start, model.transitions, model.emissions.log_density(batch.values), batch.lengths
    assert_array_equal(forward(*given).scores, model.score(batch))
    assert_array_equal(viterbi(*given).path, model.decode(batch).values)
    assert_array_equal(forward_backward(*given).posteriors, model.posteriors(batch).values)


def test_a_weight_too_small_to_scale_still_counts():
    transitions, scores = [[1e300, 1e-300], [0, 1]], [[0, -np.inf], [-np.inf, 0]] + [[0, 0]] * 400
    assert forward([1, 0], transitions, scores).scores == pytest.approx(np.log(1e-300))


def test_float32_and_strided_scores_are_taken():
    start, transitions, scores, *_ = problem(0, 3, [800], False)
    scores = scores.astype(np.float32)[::2]
    scores.setflags(write=False)
    expected = forward(start, transitions, scores.astype(float).copy()).scores
    assert_array_equal(forward(start, transitions, scores).scores, expected)


def test_a_sequence_without_a_path_is_named():
    given = [1, 0], [[1, 0], [0, 1]], [[0, 0], [0, 0], [-np.inf, 0]], [1, 2]
    assert forward(*given).scores.tolist() == [0, -np.inf]
    for call in (viterbi, forward_backward):
        with pytest.raises(SequenceError, match="sequence 1, position 1: impossible"):
            call(*given)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": np.log([0.5, 0.5])}, "not their logarithms"),
        ({"transitions": np.ones((3, 2, 2))}, "2 x 2 or 400 x 2 x 2"),
        ({"log_emissions": np.full((400, 2), np.nan)}, "NaN"),
        ({"log_emissions": np.full((4, 2), np.inf)}, "NaN or \\+inf"),
        ({"log_emissions": np.zeros(400)}, "T x K"),
        ({"lengths": [1, 2]}, "add up to 400"),
        ({"lengths": [1.5, 399.5]}, "whole numbers"),
        ({"lengths": 400}, "list of lengths"),
        ({"log_emissions": np.ma.masked_less(np.eye(400, 2), 1)}, "NaN"),
        ({"end": "no"}, "array of numbers"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    given = {"start": [1, 1], "transitions": np.ones((2, 2)), "log_emissions": np.zeros((400, 2))}
    for call in (forward, viterbi, forward_backward):
        with pytest.raises(TrelliumError, match=message):
            call(**given | changes)
