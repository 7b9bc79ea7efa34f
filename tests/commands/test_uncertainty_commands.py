"""Intervals, bands, comparisons and folds on the command line, against the library's own."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from trellium import (
    HMM,
    Gaussian,
    TransitionLogit,
    TransitionRates,
    choose_states,
    compare,
    fit,
    plot_chances,
    plot_curve,
    plot_responses,
    plot_transitions,
)

FIT = "fit", "data.csv", "--columns", "y", "--states"


@pytest.fixture
def frame(tmp_path):
    leaving = 1 - np.eye(2)
    family = TransitionLogit(-2 * leaving, leaving[:, :, None])
    truth = HMM([0.5, 0.5], family, Gaussian([0, 4], [1, 1]), columns=["y", "x"])
    covariates = [np.random.default_rng(0).normal(size=400)]
    drawn = truth.sample(covariates=covariates, seed=0).observations.to_frame().round(6)
    drawn.loc[50:59, "x"] = np.nan
    drawn.to_csv(tmp_path / "data.csv", index=False)
    return drawn


@pytest.mark.parametrize("method", ["normal", "bootstrap", "posterior"])
def test_intervals(frame, cli, tmp_path, method):
    result = fit(frame, 2, columns="y")
    draws = None if method == "normal" else result.draws(50, method)
    count = [] if method == "normal" else ["--draws", 50]
    flags = "--intervals", method, *count, "--level", 0.8, "-o", "m.hmm"
    cli(*FIT, 2, *flags, "--estimates", "table.csv")
    expected = result.estimates(0.8, draws=draws)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "table.csv"), expected, rtol=1e-5, check_dtype=False
    )
    assert f"80% intervals ({method})" in cli(*FIT, 2, *flags).stdout


def test_robust_intervals_as_json(frame, cli):
    rows = json.loads(cli(*FIT, 2, "--robust", "--json", "-o", "m.hmm").stdout)["estimates"]
    expected = fit(frame, 2, columns="y").estimates(robust=True)
    assert_allclose([row["error"] or np.nan for row in rows], expected.error, 1e-5)


def test_compare_wants_the_same_rows_and_the_same_data(frame, cli, tmp_path):
    cli(*FIT, 2, "--emissions-on", "x", "-o", "larger.hmm")
    cli(*FIT, 2, "-o", "smaller.hmm")
    both = "compare", "smaller.hmm", "larger.hmm"
    assert "--same-rows-as" in cli(*both, "data.csv", fails=True).stderr
    cli(*FIT, 2, "--same-rows-as", "larger.hmm", "-o", "smaller.hmm")
    larger = fit(frame, 2, emissions_on="x")
    expected = compare(fit(frame, 2, columns="y", same_rows_as=larger), larger)
    found = json.loads(cli(*both, "data.csv", "--json").stdout)
    assert found["p_value"] == pytest.approx(expected.p_value, 1e-3)
    frame.assign(y=frame.y + 1).to_csv(tmp_path / "other.csv", index=False)
    assert "fitted to other observations" in cli(*both, "other.csv", fails=True).stderr


def test_compare_numbers_of_states_and_folds(frame, cli):
    cli(*FIT, 1, "-o", "one.hmm")
    scores = json.loads(cli(*FIT, "1-2", "--folds", 4, "--json", "-o", "two.hmm").stdout)
    expected = choose_states(frame, [1, 2], columns="y", folds=4).scores
    assert list(scores["candidates"].values()) == pytest.approx(list(expected.values()))
    assert (
        "p = 0.1, by 9 drawn"
        in cli("compare", "one.hmm", "two.hmm", "data.csv", "--draws", 9).stdout
    )


def edges_of(axes):
    """The least and the greatest height of the first band."""
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    return heights.min(), heights.max()


def test_a_band_is_the_interval_of_its_curve(frame, cli, tmp_path):
    result = fit(frame, 2, transitions_on="x")
    draws = result.draws(100)
    ends = [frame.x.min(), frame.x.max()]
    low, high = draws.interval(lambda m: [m.transitions_over(1, {"x": x})[0, 1] for x in ends])
    assert_allclose(edges_of(plot_transitions(result, draws=draws).axes[0]), [low[0], high[1]])
    drawing = plot_curve(
        result, lambda m, x: m.transitions_over(1, {"x": x})[0, 1], ends, draws=draws
    )
    assert_allclose(edges_of(drawing.axes[0]), [low[0], high[1]])
    assert not plot_transitions(result.model, batch=frame).axes[0].collections
    cli(
        *FIT,
        2,
        "--transitions-on",
        "x",
        "--plot-transitions",
        "a.png",
        "--plot-chances",
        "b.svg",
        "-o",
        "m.hmm",
    )
    assert (tmp_path / "a.png").stat().st_size and (tmp_path / "b.svg").stat().st_size


def test_the_chances_over_time_and_the_dots_of_frequent_visits():
    rates = TransitionRates([[0, 0.5], [0, 0]], exact=[1])
    model = HMM([1, 0], rates, Gaussian([0, 0], [1, 1]), markers={1: 99})
    ends = np.random.default_rng(0).uniform(1, 5, 3000)
    drawn = model.sample(times=[np.arange(0, end, 0.05) for end in ends], seed=0).observations
    axes = plot_chances(model, drawn, until=3).axes[0]
    times, alive = axes.lines[0].get_data()
    assert_allclose(alive, np.exp(-0.5 * times))
    times, alive = axes.collections[0].get_offsets().T
    assert_allclose(alive, np.exp(-0.5 * times), atol=0.03)


def test_a_response_has_the_band_of_its_mean(frame):
    result = fit(frame.dropna(), 1, emissions_on="x")
    draws = result.draws(100)
    axes = plot_responses(result, draws=draws).axes[1]
    points = axes.lines[0].get_xdata()
    low, high = draws.interval(
        lambda m: m.emissions.intercepts[0] + m.emissions.coefficients[0, 0] * points
    )
    assert_allclose(edges_of(axes), [low.min(), high.max()])


def test_compare_knows_that_a_fit_had_a_prior(frame, cli):
    cli(*FIT, "1", "--prior", "means=normal:0,1", "-o", "small.hmm")
    cli(*FIT, "1", "--family", "t", "-o", "large.hmm")
    files = "small.hmm", "large.hmm", "data.csv"
    assert "had a prior" in cli("compare", *files, fails=True).stderr
    assert "by chi-squared" in cli("compare", *files, "--method", "chi-squared").stdout
