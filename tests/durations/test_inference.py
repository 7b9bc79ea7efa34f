"""Inference with durations, against every path and every segmentation."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from stay_oracles import (
    KINDS,
    by_segments,
    enumerated,
    marginals,
    random_chain,
    scored_model,
    stays_of,
)

import trellium
from trellium import HMM, Categorical, Gaussian, SequenceError, TransitionDurations, TrelliumError
from trellium.inference.durations import passes
from trellium.inference.forward_backward import expected_counts
from trellium.kernels.compiler import Kernel
from trellium.model.hmm import encode

SWAP = [[0, 1], [1, 0]]


def case(kind, seed, scale=1.0):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    states = 2 + seed % 2
    start, family, logs = random_chain(kind, states, rng)
    scores = scale * rng.normal(size=(11 if states == 2 else 7, states))
    if seed % 3 == 2:
        scores[rng.integers(len(scores)), rng.integers(states)] = -1e130
    return scored_model(start, family), scores, (start, family.jumps, logs)


@pytest.fixture(params=["whole", "in stretches"])
def stretches(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(passes, "STRETCH_CELLS", 12)
        monkeypatch.setattr(passes, "_TABLES_IN_A_STRETCH", 0)


@pytest.mark.usefixtures("stretches")
@pytest.mark.parametrize("scale", [1, 400, 1e7])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_agrees_with_all_paths(kind, scale):
    for seed in range(6):
        model, scores, chain = case(kind, seed, scale)
        states = len(model.states)
        paths, weights = enumerated(*chain, scores)
        close = {"rel": 1e-12, "abs": 1e-9}
        assert model.score([scores])[0] == pytest.approx(logsumexp(weights), **close)
        if weights.max() == -np.inf:
            with pytest.raises(SequenceError, match="impossible"):
                model.decode([scores])
            continue
        exact = marginals(paths, weights, states)
        posteriors = model.posteriors([scores])[0]
        assert posteriors == pytest.approx(exact, abs=1e-9 + 1e-14 * scale)
        assert not posteriors[scores == -1e130].any()
        order = np.argsort(-weights)[: min(12, np.isfinite(weights).sum())]
        best = model.decode([scores])
        assert best[0].tolist() == paths[order[0]].tolist()
        assert best.scores[0] == pytest.approx(weights.max(), **close)
        ranked = model.best_paths([scores], 12)[0]
        assert ranked.scores == pytest.approx(weights[order], **close)
        assert [path.tolist() for path in ranked] == paths[order].tolist()
        paths, weights = enumerated(*chain, scores[:5])
        alpha = [logsumexp(weights[paths[:, -1] == state]) for state in range(states)]
        assert model.forward([scores])[0][4] == pytest.approx(alpha, **close)
        filtered = marginals(paths, weights, states)[-1]
        assert model.filtered([scores])[0][4] == pytest.approx(filtered, abs=1e-7)


@pytest.mark.usefixtures("stretches")
@pytest.mark.parametrize("kind", KINDS)
def test_expected_counts_are_those_of_all_paths(kind):
    model, scores, chain = case(kind, 1)
    batch = [scores, scores[:0], scores[:3], scores[2:]]
    factors = np.array([2.0, 1.0, 0.5, 1e-3])
    jumps = np.zeros((3, 3))
    stays = np.zeros((2, 3, 7))
    for own, factor in zip(batch, factors, strict=True):
        paths, weights = enumerated(*chain, own) if len(own) else ([], np.zeros(0))
        shares = factor * np.exp(weights - np.logaddexp.reduce(weights))
        for path, share in zip(paths, shares, strict=True):
            *ended, (last, age) = each = stays_of(path)
            stays[1, last, age - 1] += share
            for (state, length), (after, _) in zip(ended, each[1:], strict=True):
                stays[0, state, length - 1] += share
                jumps[state, after] += share
    observations = encode(model, batch)
    observations = observations.take(slice(None), observations.offsets, factors)
    counts = expected_counts(model.parts.lattice(observations), None, True).transitions
    assert counts.jumps == pytest.approx(jumps)
    assert counts.stays.sum(axis=2) == pytest.approx(stays.sum(axis=2))
    assert counts.stays.sum(axis=0) @ counts.lengths == pytest.approx(stays.sum(0) @ range(1, 8))
    listed = counts.lengths <= model.graph.width
    assert counts.stays[..., listed] == pytest.approx(stays[..., counts.lengths[listed] - 1])


@pytest.mark.usefixtures("stretches")
@pytest.mark.parametrize("kind", KINDS)
def test_drawn_paths_and_samples_have_the_right_distributions(kind):
    model, scores, chain = case(kind, 1)
    walker = model.replace(emissions=Gaussian([0, 1, 2], [1, 1, 1]))
    draws = {
        1: model.sample_paths([scores[:5]], 6000, seed=0)[0].values,
        0: walker.sample(6000, 5, seed=0).states.values,
    }
    for strength, drawn in draws.items():
        _, weights = enumerated(*chain, strength * scores[:5])
        expected = 6000 * np.exp(weights - logsumexp(weights))
        seen = np.bincount(drawn.reshape(-1, 5) @ 3 ** np.arange(4, -1, -1), minlength=243)
        assert not seen[expected == 0].any()
        assert (abs(seen - expected) < 5 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize("gap", [0.3, 3, 30, 3e3])
@pytest.mark.parametrize("kind", ["gamma", "table", "geometric"])
def test_long_stays_agree_with_all_segmentations(kind, gap):
    """The narrow gamma gives lengths probabilities far below the least float."""
    rng = np.random.default_rng(0)
    lengths = np.arange(1, 3001)
    if kind == "gamma":
        family = trellium.GammaDurations(SWAP, [150, 40], [900, 0.7])
        logs = stats.gamma.logpdf(lengths, [[900], [0.7]], scale=[[150 / 900], [40 / 0.7]])
    elif kind == "table":
        logs = np.where(lengths <= 200, -rng.exponential(40, (2, 3000)).clip(max=600), -np.inf)
    else:
        family = trellium.GeometricDurations(SWAP, [0.9, 0.99], [70, 3])
        logs = stats.geom.logpmf(lengths - [[69], [2]], [[0.1], [0.01]])
    logs -= logsumexp(logs, axis=1, keepdims=True)
    if kind == "table":
        family = TransitionDurations(SWAP, np.exp(logs[:, :200]))
    truth = np.repeat([0, 1, 0, 1, 0], [160, 30, 20, 150, 140])
    scores = stats.norm.logpdf(rng.normal(truth * gap)[:, None], [0, gap])
    chain = [0.5, 0.5], np.array(SWAP), logs
    model = scored_model([0.5, 0.5], family)
    likelihood = by_segments(*chain, scores)
    assert model.score([scores])[0] == pytest.approx(likelihood, rel=1e-11)
    best = by_segments(*chain, scores, np.maximum)
    decoded = model.decode([scores])
    assert decoded.scores[0] == pytest.approx(best, rel=1e-11)
    assert model.score([scores], [decoded[0]])[0] == pytest.approx(best, rel=1e-11)
    posteriors = model.posteriors([scores])[0]
    for row in (158, 200):
        scores[row, 1], kept = -np.inf, scores[row, 1]
        share = np.exp(by_segments(*chain, scores) - likelihood)
        scores[row, 1] = kept
        assert posteriors[row, 0] == pytest.approx(share, abs=1e-9 + 1e-13 * abs(likelihood))


def test_an_outlier_costs_the_rows_after_it_no_digits():
    model, scores, _ = case("negbinomial", 0)
    scores = np.tile(scores, (20, 1))
    certain = scores.copy()
    certain[30] = 0, -1e130
    scores[30] = -1e40, -1e90
    assert model.posteriors([scores])[0] == pytest.approx(model.posteriors([certain])[0], abs=1e-12)


def test_a_long_series_is_the_markov_chain_that_it_equals_in_bounded_memory():
    emissions = Gaussian([0, 2], [1, 1])
    markov = HMM([0.3, 0.7], [[0.95, 0.05], [0.2, 0.8]], emissions)
    model = markov.replace(transitions=trellium.NegativeBinomialDurations(SWAP, [19, 4], [1, 1]))
    batch = markov.sample(length=[400_000, 9, 0, 30_000], seed=0).observations
    assert model.score(batch) == pytest.approx(markov.score(batch), rel=1e-11)
    assert abs(model.posteriors(batch).values - markov.posteriors(batch).values).max() < 1e-9
    assert (model.decode(batch).values == markov.decode(batch).values).all()
    tracemalloc.start()
    trellium.baum_welch(model, batch, max_iterations=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # a whole trellis would take 77 MB


def test_the_best_path_is_the_best_segmentation_and_labels_restrict_it():
    stays = TransitionDurations(SWAP, [[0, 0, 1], [0, 1, 0]])
    model = HMM([1, 0], stays, Categorical([[0.9, 0.1], [0.1, 0.9]], "ab"), states="AB")
    assert "".join(model.decode(["abbbbaaab"])[0]) == "AAABBAAAB"
    with pytest.raises(SequenceError, match=r"sequence 1, position 3: .* fits the labels"):
        model.posteriors(["ab", "aaaaa"], [None, [None, None, None, "A", None]])
    assert model.score(["ab", "aaaaa"], [None, [None, None, None, "A", None]])[1] == -np.inf


@pytest.mark.parametrize("kind", KINDS)
def test_forecasts_and_residuals_know_how_long_the_stay_has_lasted(kind):
    start, family, logs = random_chain(kind, 3, np.random.default_rng(3))
    means = np.array([0.0, 1.0, 3.0])
    model = HMM(start, family, Gaussian(means, [1, 1, 1]))
    series = np.array([0.2, 2.5, 3.1, 0.9])
    scores = np.vstack([stats.norm.logpdf(series[:, None], means), np.zeros((4, 3))])
    ahead = marginals(*enumerated(start, family.jumps, logs, scores), 3)[4:]
    assert model.forecast(series, 4).states == pytest.approx(ahead)
    assert model.filter().extend(series).next_state == pytest.approx(ahead[0])
    below = ahead[0] @ stats.norm.cdf(1.7, means)
    assert model.residuals([[*series, 1.7]])[0][4, 0] == pytest.approx(stats.norm.ppf(below))
    unseen = marginals(*enumerated(start, family.jumps, logs, np.zeros((5, 3))), 3)
    assert model.forecast([], 5).mean[:, 0] == pytest.approx(unseen @ means)


def test_an_autoregression_is_forecast_over_the_paths_that_durations_allow():
    start, family, logs = random_chain("negbinomial", 2, np.random.default_rng(1))
    intercepts = np.array([1.0, -2.0])
    slopes = np.array([0.9, -0.4])
    emissions = trellium.Regression(intercepts[:, None], slopes[:, None, None], [[1], [1]], lags=1)
    series = np.array([0.3, 1.0, -1.5])
    scores = np.zeros((7, 2))
    scores[1:3] = stats.norm.logpdf(series[1:, None], intercepts + slopes * series[:-1, None])
    paths, weights = enumerated(start, family.jumps, logs, scores)
    shares = np.exp(weights - logsumexp(weights))
    mean, variance = series[-1], 0
    for states in paths.T[3:]:
        mean = intercepts[states] + slopes[states] * mean
        variance = 1 + slopes[states] ** 2 * variance
    forecast = HMM(start, family, emissions).forecast(series, 4)
    assert forecast.mean[-1, 0] == pytest.approx(shares @ mean)
    reached = shares @ stats.norm.cdf(forecast.quantile(0.8)[-1, 0], mean, np.sqrt(variance))
    assert reached == pytest.approx(0.8)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_the_moments_are_those_of_the_distribution(kind):
    _, family, logs = random_chain(kind, 3, np.random.default_rng(0))
    chances = np.exp(logs)
    lengths = np.arange(1, logs.shape[1] + 1)
    assert family.stay_probabilities(40) == pytest.approx(chances[:, :40], abs=1e-11)
    assert family.mean_stays() == pytest.approx(chances @ lengths)
    variances = chances @ lengths**2 - (chances @ lengths) ** 2
    assert family.stay_deviations() == pytest.approx(np.sqrt(variances), abs=1e-6)


def test_what_needs_a_markov_chain_is_refused_in_words(tmp_path):
    model = HMM([1, 0], TransitionDurations(SWAP, [[0, 1], [1, 0]]), Categorical(np.eye(2), "ab"))
    for refused in (
        lambda: model.backward(["aab"]),
        lambda: model.score_backward(["aab"]),
        lambda: model.explain("aab"),
        lambda: model.save_text(tmp_path / "pair"),
        lambda: model.transitions_over(2),
        lambda: model.replace(start="stationary"),
        lambda: model.replace(end=[0.1, 0.1]),
        lambda: trellium.to_hmmlearn(model),
    ):
        with pytest.raises(TrelliumError, match="with durations"):
            refused()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0.5, 0.5], [1, 0]], [[1], [1]]), "must lead to another state"),
        (([[0, 1]], [[1]]), "K x K"),
        ((SWAP, [[1]]), "shape 2 x N"),
        ((SWAP, [[0.5, 0.2], [1, 0]]), "sum to 0.7"),
        ((SWAP, [[1], [1]], [0.5, 2]), "from 0 to 1"),
        ((SWAP, [[0.5, 0.5], [1, 0]], None, [1, 1]), "beyond its width"),
        ((SWAP, [[1], [1]], None, [1, 2]), "more than the 1 columns"),
    ],
)
def test_a_bad_table_is_refused(arguments, cause):
    with pytest.raises(TrelliumError, match=cause):
        TransitionDurations(*arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS[1::2])
def test_small_jobs_give_the_same_as_plain_python(kind, monkeypatch):
    def results():
        for each in (model, model.replace(transitions=model.transitions)):
            yield each.score([scores])
            yield each.filter(lag=2).extend(scores).settled.posteriors
        yield model.posteriors([scores]).values
        yield model.best_paths([scores], 3)[0].values
        yield model.sample_paths([scores], 3, seed=0)[0].values

    model, scores, _ = case(kind, 5, 400)
    compiled = list(results())
    monkeypatch.setattr(Kernel, "sized", lambda kernel, *_: kernel.interpreted)
    for ours, theirs in zip(results(), compiled, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-12)
