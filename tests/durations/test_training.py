"""Fitting durations: against direct maximisation, the truth, and R's mhsmm."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from stay_oracles import KINDS, random_chain, stays_of

import trellium
from trellium import (
    HMM,
    Gaussian,
    NegativeBinomialDurations,
    TransitionDurations,
    TrelliumError,
    baum_welch,
    fit,
)

SWAP = [[0, 1], [1, 0]]
TRUTH = HMM(
    [0.5, 0.5], NegativeBinomialDurations(SWAP, [12, 3], [8, 3], 3), Gaussian([0, 2], [1, 1])
)


@pytest.fixture(scope="module")
def sample():
    return TRUTH.sample(4, 400, seed=0)


@pytest.fixture(scope="module")
def result(sample):
    return fit(sample.observations, 2, Gaussian, durations="negbinomial", min_duration=3, starts=8)


def test_the_peak_and_its_errors_are_those_of_the_likelihood_itself(sample, result):
    model = result.model
    family = model.transition_family

    def loss(values):
        stays = NegativeBinomialDurations(SWAP, values[:2], values[2:4], 3)
        emissions = Gaussian(values[4:6], values[6:8])
        start = [values[8], 1 - values[8]]
        return -HMM(start, stays, emissions).score(sample.observations).sum()

    estimates = family.extra_means, family.extra_shapes, *model.emissions.parameters().values()
    point = np.append(np.concatenate([own.ravel() for own in estimates]), model.start[0])
    steps = np.diag(1e-3 * np.maximum(abs(point), 0.1))
    bends = [
        [
            loss(point + a + b) - loss(point + a - b) - loss(point - a + b) + loss(point - a - b)
            for a in steps
        ]
        for b in steps
    ]
    spreads = np.sqrt(np.linalg.inv(bends / (4 * np.outer(steps.sum(0), steps.sum(0)))).diagonal())
    errors = result.standard_errors()
    assert [*errors["extra_means"], *errors["extra_shapes"]] == pytest.approx(spreads[:4], rel=0.01)
    assert errors["stays"] == pytest.approx(spreads[:2], rel=0.01)
    assert abs(optimize.approx_fprime(point, loss, 1e-6) * spreads).max() < 0.02
    assert (abs(model.expected_stay() - [15, 6]) < 3 * errors["stays"]).all()
    assert result.parameters == 9


@pytest.mark.parametrize("method", ["baum-welch", "viterbi"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_step_climbs_and_the_model_can_be_saved(kind, method, tmp_path):
    start, family, _ = random_chain(kind, 3, np.random.default_rng(1))
    model = HMM(start, family, trellium.Poisson([1, 4, 9]))
    batch = model.sample(15, 25, seed=0).observations
    trained = baum_welch(model, batch, max_iterations=8, tolerance=None, method=method)
    assert np.diff(trained.history).min() > -1e-8
    assert trained.history[-1] > trained.history[0]
    trained.save(tmp_path / "model.hmm")
    loaded = HMM.load(tmp_path / "model.hmm")
    assert loaded.score(batch).sum() == pytest.approx(trained.log_likelihood, rel=1e-13)
    assert "standard deviation" in trained.summary()


@pytest.mark.parametrize("durations", [None, "gamma", "free"])
def test_every_kind_beats_the_geometric_and_keeps_each_minimum(sample, durations):
    batch = sample.observations
    found = fit(batch, 2, Gaussian, durations=durations, min_duration=[3, 2], starts=4)
    assert found.log_likelihood > fit(batch, 2, Gaussian, starts=4).log_likelihood + 3
    assert found.model.emissions.means.ravel() == pytest.approx([0, 2], abs=0.2)
    assert found.model.expected_stay() == pytest.approx([15, 6], rel=0.15)
    chances = found.model.transition_family.stay_probabilities(3)
    assert (chances > 0).tolist() == [[False, False, True], [False, True, True]]


def test_a_free_table_finds_two_modes_and_the_errors_of_its_means():
    table = np.zeros((2, 10))
    table[0, [1, 8]] = 0.5
    table[1, 3:6] = 1 / 3
    truth = HMM([1, 0], TransitionDurations(SWAP, table), Gaussian([0, 3], [1, 1]))
    batch = truth.sample(1, 3000, seed=0).observations
    found = fit(batch, 2, Gaussian, durations="free", starts=4)
    assert found.model.transition_family.stay_probabilities(10) == pytest.approx(table, abs=0.08)
    assert found.log_likelihood > truth.score(batch).sum()
    # Those of the means of about 300 stays each, since the states are all but seen
    spreads = truth.transition_family.stay_deviations()
    assert found.standard_errors()["stays"] == pytest.approx(spreads / 300**0.5, rel=0.3)


def test_allowed_arcs_are_the_jumps_and_a_state_without_any_is_never_left():
    stays = NegativeBinomialDurations([[0, 1, 0], [0, 0, 1], [0, 0, 0]], [9, 5, 1], [20, 20, 1])
    truth = HMM([1, 0, 0], stays, Gaussian([0, 3, 6], [1, 1, 1]))
    batch = truth.sample(30, 30, seed=0).observations
    for structure in (
        {"allowed": np.eye(3, k=1), "first_states": 0},
        {"left_to_right": True, "band": 1},
    ):
        found = fit(batch, 3, Gaussian, durations="gamma", starts=4, **structure)
        assert found.model.transition_family.jumps.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
        assert found.model.expected_stay() == pytest.approx([10, 6, np.inf], rel=0.2)
        assert found.parameters == 6 + 4


def test_known_states_give_the_estimates_of_the_stays_themselves(sample):
    every = [stays_of(path) for path in sample.states]
    model = trellium.supervised(sample.observations, sample.states, Gaussian, min_duration=3)
    further = sum(max(length - 3, 0) for each in every for state, length in each if state == 0)
    ended = sum(state == 0 for each in every for state, _ in each[:-1])
    assert model.transition_family.staying[0] == pytest.approx(further / (further + ended))


def test_locks_priors_weights_and_shards(sample):
    batch = list(sample.observations)
    held = baum_welch(TRUTH, batch, lock={"extra_shapes": True, "extra_means": [1]})
    family = held.model.transition_family
    assert (*family.extra_shapes, family.extra_means[1]) == (8, 3, 3)
    assert family.extra_means[0] != 12
    twice = baum_welch(TRUTH, batch, weights=[2, 1, 1, 1], max_iterations=3)
    shards = baum_welch(TRUTH, trellium.Shards([batch[:1], batch]), max_iterations=3)
    assert twice.history == pytest.approx(shards.history)
    table = TRUTH.replace(transitions=TransitionDurations(SWAP, np.full((2, 60), 1 / 60)))
    smooth = baum_welch(table, batch, prior={"durations": 2}, max_iterations=20).model
    assert smooth.transition_family.durations.min() > 1 / (60 + 400)
    learner = trellium.StepwiseEM(TRUTH.replace(emissions=Gaussian([0.5, 1], [2, 2])))
    for sequence in batch * 5:
        learner.update([sequence])
    assert learner.model.expected_stay() == pytest.approx([15, 6], rel=0.25)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"durations": "poisson"}, "one of negbinomial, gamma, free"),
        ({"min_duration": 0}, "whole number from 1"),
        ({"min_duration": 2.5}, "whole number from 1"),
        ({"min_duration": [2, 3, 4]}, "one for each of 2 states"),
        ({"min_duration": 10**9}, "more than the limit"),
        ({"min_duration": 2, "end": True}, "cannot have end=True"),
        ({"durations": "gamma", "stationary": True}, "cannot have stationary"),
        ({"durations": "gamma", "transitions_on": ["x"]}, "cannot have transitions_on"),
        ({"durations": "gamma", "times": "x"}, "cannot have times"),
    ],
)
def test_what_cannot_be_fitted_is_refused(sample, options, cause):
    with pytest.raises(TrelliumError, match=cause):
        fit(sample.observations, 2, Gaussian, **options)


def test_the_cows_have_the_likelihood_and_the_path_of_mhsmm(data):
    frame = pd.read_csv(data / "series" / "reprocows.csv")
    cows = [own["activity"].to_numpy() for _, own in frame.groupby("id")]
    shapes = [[343.3339273], [19.4179215], [197.7121086]]
    scales = [[2.209995569], [0.561507037], [2.580738916]]
    table = stats.gamma.pdf(np.arange(1, 2570), shapes, scale=scales)
    stays = TransitionDurations([[0, 1, 0], [0, 0, 1], [0, 1, 0]], table / table.sum(1)[:, None])
    means = [-0.00771208995, 1.56170082924, -0.03525763930]
    model = HMM([1, 0, 0], stays, Gaussian(means, [0.927829019, 0.655481751, 0.989412095]))
    assert model.score(cows).sum() == pytest.approx(-15737.144227, abs=1e-6)
    decoded = [stays_of(path) for path in model.decode(cows)]
    assert [length for _, length in decoded[0]] == [787, 11, 502, 14, 498, 10, 171]
    assert sum(state == 1 for each in decoded for state, _ in each) == 18
    improved = fit(cows, model, durations="gamma")
    assert improved.log_likelihood == pytest.approx(-15725.830, abs=1e-3)
    assert improved.model.expected_stay() == pytest.approx([719.9, 11.0, 510.4], abs=0.05)


def test_the_plot_has_each_distribution_over_the_decoded_stays(sample, result):
    pytest.importorskip("matplotlib")
    model = result.model
    for state, axes in enumerate(trellium.plot_stays(model, sample.observations).axes):
        lengths, chances = axes.lines[0].get_data()
        assert chances == pytest.approx(
            model.transition_family.stay_probabilities(99)[state, lengths - 1]
        )
        paths = model.decode(sample.observations)
        count = sum(own == state for path in paths for own, _ in stays_of(path)[:-1])
        assert axes.patches[0].get_label() == f"{count} decoded"


def test_the_commands(cli, tmp_path, sample):
    pd.DataFrame({"y": sample.observations.values.ravel()}).to_csv(tmp_path / "y.csv", index=False)
    cli("fit", "y.csv", "--states", 2, "--min-duration", "3,2", "-o", "short.hmm")
    cli("fit", "y.csv", "-m", "short.hmm", "--durations", "gamma", "-o", "gamma.hmm")
    model = HMM.load(tmp_path / "gamma.hmm")
    assert model.transition_family.minimum == (3, 2)
    assert "gamma_shapes" in cli("show", "gamma.hmm").stdout
    series = sample.observations.values
    assert f"{model.score([series])[0]:.3f}"[:-1] in cli("score", "y.csv", "-m", "gamma.hmm").stdout
    assert "whole number" not in cli("decode", "y.csv", "-m", "gamma.hmm").stderr
    assert cli("sample", "-m", "gamma.hmm", "--length", 9).stdout
    assert cli("forecast", "y.csv", "-m", "gamma.hmm").stdout
    assert (
        "--min-duration"
        in cli("fit", "y.csv", "--states", 2, "--min-duration", "x", fails=True).stderr
    )


@pytest.mark.parametrize("kind", ["tails", "geometric", "negbinomial", "gamma"])
def test_models_saved_in_format_3_still_open(kind):
    start, _, logs = random_chain(kind, 3, np.random.default_rng(0))
    model = HMM.load(Path(__file__).parents[1] / "saved" / f"format3-stays-{kind}.hmm")
    assert model.start == pytest.approx(start)
    assert model.transition_family.stay_probabilities(20) == pytest.approx(np.exp(logs[:, :20]))


@pytest.mark.parametrize("durations", ["negbinomial", "gamma"])
def test_a_stay_that_never_ends_in_the_data_keeps_a_table_of_the_datas_size(durations):
    series = np.random.default_rng(0).normal(np.repeat([0, 5], 50))
    found = fit([series], 2, durations=durations, starts=4)
    assert found.model.decode([series])[0].tolist() == [0] * 50 + [1] * 50
    assert found.model.expected_stay()[0] == pytest.approx(50, abs=0.1)
    assert 50 < found.model.expected_stay()[1] < 500
