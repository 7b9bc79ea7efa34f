"""The shortcuts that short jobs take change no result."""

import numpy as np
import pytest

from trellium import HMM, Categorical, Gaussian, Poisson, baum_welch, fit
from trellium.inference.prepared import PreparedEStep
from trellium.learning import search, workers

STEPS = {
    "dense": [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.2, 0.7]],
    "banded": [[0.9, 0.1, 0.0], [0.2, 0.7, 0.1], [0.0, 0.2, 0.8]],
}
EMISSIONS = {
    "symbols": Categorical([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.1, 0.7]]),
    "numbers": Gaussian([0.0, 2.0, 5.0], [1.0, 0.5, 2.0]),
    "counts": Poisson([1.0, 5.0, 12.0]),
}


@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize("emissions", EMISSIONS)
@pytest.mark.parametrize("restarts", [0, 4])
def test_a_prepared_e_step_gives_the_digits_of_the_usual_one(
    steps, emissions, restarts, monkeypatch
):
    model = HMM([0.5, 0.3, 0.2], STEPS[steps], EMISSIONS[emissions])
    batch = list(model.sample(length=[90, 40, 70], seed=1).observations)
    options = {"max_iterations": 8, "restarts": restarts, "weights": [1, 2.5, 0.5]}
    found = []
    counts = PreparedEStep.counts

    def noted(*arguments):
        found.append(counts(*arguments))
        return found[-1]

    monkeypatch.setattr(PreparedEStep, "counts", noted)
    prepared = baum_welch(model, batch, **options)
    assert any(found)
    monkeypatch.setattr(workers, "prepared_for", lambda *_: None)
    usual = baum_welch(model, batch, **options)
    assert prepared.histories == usual.histories
    for name, values in usual.model.parts.parameters().items():
        assert np.array_equal(prepared.model.parts.parameters()[name], values)


def test_a_short_job_keeps_a_state_that_underflows_and_turns_out_right():
    model = HMM([0.5, 0.5], np.eye(2), Gaussian([0.0, 10.0], [1.0, 1.0]))
    series = np.append(np.zeros(40), np.full(160, 10.0)) + np.resize([-1, 1], 200)
    result = baum_welch(model, [series], max_iterations=3, tolerance=None)
    by_hand = np.log(0.5) - 100 * np.log(2 * np.pi) - 40 * 50 - 100
    assert result.history[0] == pytest.approx(by_hand, rel=1e-12)


def test_a_race_that_most_starts_agree_on_ends_sooner_at_the_same_peak(monkeypatch):
    model = HMM([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], Gaussian([0.0, 0.0], [1.0, 6.0]))
    batches = [list(model.sample(1, 250, seed=seed).observations) for seed in range(8)]
    early = [fit(batch, 2) for batch in batches]
    monkeypatch.setattr(search, "_QUORUM", 1000)
    whole = [fit(batch, 2) for batch in batches]
    for ours, theirs in zip(early, whole, strict=True):
        assert ours.log_likelihood == pytest.approx(theirs.log_likelihood, abs=0.01)
    steps = [sum(len(own) for each in fits for own in each.histories) for fits in (early, whole)]
    assert steps[0] < steps[1]
