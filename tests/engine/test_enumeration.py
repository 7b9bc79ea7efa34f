"""Every inference call against the list of all paths, on small seeded models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import FAMILIES, every_path, family_model, path_score, random_model, symbol_logs

from trellium import SequenceError
from trellium.inference import costs


@pytest.fixture(params=["log space", "lanes"], autouse=True)
def kernels(request, monkeypatch):
    monkeypatch.setattr(costs, "SMALL_JOB", 10**9 if request.param == "log space" else -1)


def case(seed):
    rng = np.random.default_rng(seed)
    states = int(rng.integers(1, 6))
    model = random_model(rng, states, 3, zeros=0.4 * (seed % 2), end=seed % 3 == 0)
    batch = [[*row] for row in model.sample(length=rng.integers(1, 5, 19), seed=seed).observations]
    batch[0][-1] = None
    return model, batch


def marginals(paths, scores, states):
    weights = np.exp(scores - np.logaddexp.reduce(scores))
    return np.array([np.bincount(column, weights, states) for column in paths.T])


@pytest.mark.parametrize("seed", range(12))
def test_scores_paths_and_posteriors(seed):
    model, batch = case(seed)
    best, posteriors, likeliest = (
        model.decode(batch),
        model.posteriors(batch),
        model.posterior_decode(batch),
    )
    ranked, scores = model.best_paths(batch, 7), model.score(batch)
    assert_allclose(model.score_backward(batch), scores, atol=1e-13)
    for i, sequence in enumerate(batch):
        logs = symbol_logs(model, sequence)
        paths, each = every_path(model, logs)
        expected = marginals(paths, each, len(model.states))
        assert_allclose(scores[i], np.logaddexp.reduce(each), atol=1e-13)
        assert_allclose([best.scores[i], path_score(model, logs, best[i])], each.max(), atol=1e-13)
        assert_allclose(posteriors[i], expected, atol=1e-13)
        assert ((posteriors[i] == 0) == (expected == 0)).all()
        assert_allclose(expected[np.arange(len(logs)), likeliest[i]], expected.max(axis=1))
        top = np.sort(each[each > -np.inf])[::-1][:7]
        assert_allclose(ranked[i].scores, top, atol=1e-12)
        assert_allclose([path_score(model, logs, path) for path in ranked[i]], top, atol=1e-12)
        assert len({tuple(path) for path in ranked[i]}) == len(top)


@pytest.mark.parametrize("seed", range(4))
def test_forward_and_backward_tables(seed):
    model, batch = case(seed)
    tables = model.forward(batch), model.backward(batch), model.filtered(batch)
    for sequence, alpha, beta, filtered in zip(batch, *tables, strict=True):
        paths, each = every_path(model, symbol_logs(model, sequence))
        joint = marginals(paths, each, len(model.states)) * np.exp(each).sum()
        assert_allclose(np.exp(alpha + beta), joint, atol=1e-15)
        assert_allclose(np.exp(beta[-1]), 1.0 if model.end is None else model.end)
        assert_allclose(filtered, np.exp(alpha) / np.exp(alpha).sum(axis=1, keepdims=True))


@pytest.mark.parametrize("name", FAMILIES)
def test_labels_and_gaps_in_every_family(name):
    model = family_model(name)
    sequence = list(model.sample(1, 5, seed=1).observations[0])
    logs = model.emissions.log_density(np.array(sequence)).copy()
    sequence[2], logs[2] = None, 0.0
    paths, each = every_path(model, logs)
    kept = (paths[:, 1] == 2) & (paths[:, 3] != 1)
    mask = np.ones((5, 3), bool)
    mask[1, :2] = mask[3, 1] = False
    for labels in ([[None, 2, None, {0, 2}, None]], [mask]):
        assert_allclose(model.score([sequence], labels), np.logaddexp.reduce(each[kept]))
        assert (
            model.decode([sequence], labels)[0].tolist()
            == paths[kept][each[kept].argmax()].tolist()
        )
        expected = marginals(paths[kept], each[kept], 3)
        assert_allclose(model.posteriors([sequence], labels)[0], expected, atol=1e-12)
        assert_allclose(
            model.best_paths([sequence], 3, labels)[0].scores, np.sort(each[kept])[:-4:-1]
        )


def test_drawn_paths_follow_the_posterior():
    model = random_model(np.random.default_rng(3), 3, 3, zeros=0.3, end=True)
    sequence = model.sample(1, 3, seed=0).observations[0]
    _, each = every_path(model, symbol_logs(model, sequence))
    drawn = model.sample_paths([sequence], 20_000, seed=1)[0]
    seen = np.bincount(np.array(list(drawn)) @ [9, 3, 1], minlength=27) / 20_000
    assert_allclose(seen, np.exp(each - np.logaddexp.reduce(each)), atol=0.012)
    assert not seen[each == -np.inf].any()
    assert (model.sample_paths([sequence], 20_000, seed=1)[0].values == drawn.values).all()


def test_explain_has_the_textbook_tables():
    model, batch = case(4)
    sequence = max(batch[1:], key=len)
    trellis, logs = model.explain(sequence), symbol_logs(model, sequence)
    for t in range(len(sequence)):
        paths, each = every_path(model, logs[: t + 1])
        for state in range(len(model.states)):
            here = paths[:, -1] == state
            assert_allclose(trellis.viterbi[t, state], each[here].max())
            before = paths[here][each[here].argmax()][-2] if t else -1
            assert trellis.back_pointers[t, state] == before


def test_labels_that_cannot_hold_are_named():
    model = family_model("categorical").replace(transitions=np.eye(3))
    with pytest.raises(SequenceError, match=r"sequence 0, position 2: impossible.*labels"):
        model.decode([[0, 1, 2]], [[0, None, 1]])
    with pytest.raises(SequenceError, match="position 1: unknown state 7"):
        model.decode([[0, 1]], [[0, 7]])
    with pytest.raises(SequenceError, match="1 labels for 2 observations"):
        model.decode([[0, 1]], [[0]])
