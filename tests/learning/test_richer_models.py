"""Regression, covariates on transitions, stationary starts and the further families."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from trellium import (
    HMM,
    Bernoulli,
    Categorical,
    Combined,
    Gamma,
    Gaussian,
    GaussianMixture,
    NegativeBinomial,
    Poisson,
    Regression,
    StudentT,
    TrainingWarning,
    TransitionLogit,
    TrelliumError,
    VonMises,
    baum_welch,
    check_family,
    fit,
    fit_supervised,
    initial_model,
    to_hmmlearn,
)

SAVED = Path(__file__).parents[1] / "saved"
START, STICKY = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]
LOGIT = TransitionLogit([[0, -2], [-1, 0]], [[[0], [1.5]], [[-1], [0]]])
AUTOREGRESSION = Regression([0, 3], [[[0.5, -0.2]], [[0.1, 0.3]]], [1, 0.3], lags=2)
FAMILIES = {
    "bernoulli": (
        Bernoulli([[0.1, 0.3, 0.2], [0.8, 0.9, 0.7]]),
        lambda x, f: stats.bernoulli.logpmf(x, f.probabilities),
    ),
    "negbinomial": (
        NegativeBinomial([2, 20], [3, 6]),
        lambda x, f: stats.nbinom.logpmf(x, f.sizes, f.sizes / (f.sizes + f.means)),
    ),
    "gamma": (
        Gamma([0.5, 6], [2, 4]),
        lambda x, f: stats.gamma.logpdf(x, f.shapes, scale=f.means / f.shapes),
    ),
    "vonmises": (
        VonMises([-2, 0.5], [3, 6]),
        lambda x, f: stats.vonmises.logpdf(x, f.concentrations, f.means),
    ),
    "t": (
        StudentT([0, 6], [1, 1.5], [4, 5]),
        lambda x, f: stats.t.logpdf(x, f.freedoms, f.means, f.scales),
    ),
}
OTHERS = {
    "zeros": Gamma([0.5, 6], [2, 4], [0.2, 0.1]),
    "combined": Combined({"n": Poisson([1, 7]), "s": Categorical([[0.8, 0.2], [0.3, 0.7]], "ab")}),
    "autoregression": AUTOREGRESSION,
    "vector": Regression(
        [[0, 1], [4, -3]],
        [[[0.3, 0], [0.1, 0.2]]] * 2,
        [[[1, 0.4], [0.4, 1]]] * 2,
        lags=1,
        shared=[0],
    ),
    "full": Gaussian([[0, 0], [3, 2]], [[[1, 0.5], [0.5, 1]], [[2, -0.3], [-0.3, 1]]]),
    "mixture": GaussianMixture([[0.4, 0.6]] * 2, [[[0], [4]], [[9], [14]]], np.ones((2, 2, 1))),
    "symbols": Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], "xyz"),
}
EVERY = {name: family for name, (family, _) in FAMILIES.items()} | OTHERS


def climbs(history):
    return (np.diff(history) > -1e-8).all()


def summed_over_paths(start, matrices, densities):
    total = 0.0
    for path in itertools.product(range(len(start)), repeat=len(densities)):
        steps = [matrices[t][path[t - 1]][path[t]] for t in range(1, len(path))]
        total += start[path[0]] * np.prod(steps) * np.prod(densities[range(len(path)), path])
    return np.log(total)


@pytest.mark.parametrize("name", FAMILIES)
def test_densities_are_scipys_and_the_search_finds_the_truth(name):
    family, oracle = FAMILIES[name]
    truth = HMM(START, STICKY, family)
    values = truth.sample(1, 1500, seed=0).observations[0] * 1.0
    assert family.log_density(values) == pytest.approx(oracle(values[:, None], family).sum(axis=2))
    values[::11, 0] = np.nan
    assert (
        fit([values], 2, name).log_likelihood >= baum_welch(truth, [values]).log_likelihood - 0.01
    )


@pytest.mark.parametrize("name", EVERY)
def test_each_family_keeps_the_contract_and_is_saved_whole(name, tmp_path):
    check_family(EVERY[name])
    model = HMM("stationary", STICKY, EVERY[name])
    data = model.sample(2, 30, seed=1).observations
    model.save(tmp_path / "m.hmm")
    for copy in (HMM.load(tmp_path / "m.hmm"), pickle.loads(pickle.dumps(model))):
        assert (copy.score(data) == model.score(data)).all()
        assert copy.replace(transitions=np.full((2, 2), 0.5)).start == pytest.approx(START)


def saved_kind(name):
    """The model that is in tests/saved under this name."""
    if name == "logit":
        return HMM(START, LOGIT.replace(typical=[0.5]), Gaussian([0, 3], [1, 2]), columns="yx")
    return HMM("stationary", STICKY, EVERY[name])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", [*EVERY, "logit"])
def test_models_saved_in_each_format_still_open(name, version):
    model = saved_kind(name)
    loaded = HMM.load(SAVED / f"format{version}-{name}.hmm")
    data = model.sample(2, 30, seed=1).observations
    assert loaded.score(data) == pytest.approx(model.score(data), rel=1e-12)
    assert (loaded.summary(), loaded.columns) == (model.summary(), model.columns)


@pytest.mark.parametrize("version", [2, 3])
def test_a_saved_fit_still_shows_its_figures(cli, version):
    """Of one Poisson state and the counts 1 to 7, whose rate's error is the root of 4/7."""
    printed = cli("show", SAVED / f"format{version}-fit.hmm").stdout
    assert "4 (0.756)" in printed
    assert f"AIC {2 - 2 * stats.poisson.logpmf(range(1, 8), 4).sum():.2f}" in printed


def test_a_regression_conditions_on_its_first_rows():
    y, x = np.random.default_rng(0).normal(size=(2, 6))
    family = Regression([0, 1], [[[0.5, 2]], [[-0.3, 1]]], [1, 2], lags=1)
    means = np.outer(np.roll(y, 1), [0.5, -0.3]) + np.outer(x, [2, 1]) + np.array([0, 1])
    densities = stats.norm.pdf(y[:, None], means, np.sqrt([1, 2]))
    densities[0] = 1
    model, frame = HMM(START, STICKY, family, columns="yx"), pd.DataFrame({"x": x, "y": y})
    assert model.score([frame] * 2) == pytest.approx(
        [summed_over_paths(START, [STICKY] * 6, densities)] * 2
    )
    live = model.filter()
    for row in zip(y, x, strict=True):
        live.update(row)
    assert live.log_likelihood == pytest.approx(model.score([frame])[0])


def test_one_state_is_least_squares():
    y, x = np.random.default_rng(0).normal(size=(2, 200))
    y, x = y.cumsum(), x + 2000
    result = fit([pd.DataFrame({"y": y, "x": x})], 1, lags=1, emissions_on="x")
    design = np.column_stack([np.ones(199), y[:-1], x[1:]])
    estimates, squares, _, _ = np.linalg.lstsq(design, y[1:])
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal() * squares / 199)
    assert result.model.emissions.coefficients.ravel() == pytest.approx(estimates[1:])
    assert result.standard_errors()["coefficients"].ravel() == pytest.approx(errors[1:], rel=1e-3)


def test_shared_coefficients_count_once():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    frame = pd.DataFrame({"x": x, "y": 2 * x + np.repeat([0, 5] * 4, 50) + rng.normal(size=400)})
    result = fit([frame], 2, emissions_on=["x"], shared=["x"])
    first, second = result.model.emissions.coefficients.ravel()
    assert first == second == pytest.approx(2, abs=0.15)
    assert result.parameters == 1 + 2 + 2 + 1 + 2


def test_a_rows_covariates_govern_the_step_into_it():
    y, x = np.random.default_rng(0).normal(size=(2, 7))
    leave = 1 / (1 + np.exp(-np.column_stack([-2 + 1.5 * x, -1 - x])))
    matrices = [[[1 - a, a], [b, 1 - b]] for a, b in leave]
    model, rows = HMM(START, LOGIT, Gaussian([0, 1], [1, 1])), np.column_stack([y, x])
    expected = summed_over_paths(START, matrices, stats.norm.pdf(y[:, None], [0, 1]))
    assert model.score([rows, rows]) == pytest.approx([expected] * 2)
    assert model.filter().extend(rows[:3]).extend(rows[3:]).log_likelihood == pytest.approx(
        expected
    )


@pytest.mark.parametrize("family", [Gaussian([0, 3], [1, 1]), OTHERS["symbols"]])
def test_transitions_on_covariates_are_recovered(family, tmp_path):
    truth = HMM(START, LOGIT, family, columns=["y", "x"])
    sample = truth.sample(covariates=np.random.default_rng(0).normal(size=(6, 500, 1)), seed=0)
    frames = [pd.DataFrame(rows, columns=["y", "x"]) for rows in sample.observations]
    result = fit(frames, 2, columns="y", transitions_on=["x"])
    errors = result.model.transition_family.slopes - LOGIT.slopes
    assert (abs(errors) <= 3 * np.nan_to_num(result.standard_errors()["slopes"])).all()
    assert climbs(
        baum_welch(
            truth.replace(transitions=LOGIT.replace(slopes=-3 * LOGIT.slopes)), frames
        ).history
    )
    locked = baum_welch(truth, frames, lock="slopes").model.transition_family
    assert (locked.slopes == LOGIT.slopes).all() and (locked.logits != LOGIT.logits).any()
    counted = fit_supervised(
        frames, sample.states, type(family), columns="y", transitions_on=["x"]
    ).model
    assert counted.transition_family.slopes == pytest.approx(LOGIT.slopes, abs=0.3)
    with pytest.raises(TrelliumError, match="covariates"):
        to_hmmlearn(result.model)
    result.model.save(tmp_path / "m.hmm")
    assert HMM.load(tmp_path / "m.hmm").score(frames).sum() == pytest.approx(result.log_likelihood)


@pytest.mark.parametrize(("count", "length"), [(1, 60), (150, 2)])
def test_a_stationary_fit_is_the_exact_peak(count, length):
    truth = HMM([0.1, 0.9], STICKY, Poisson([1, 8]))
    data = truth.sample(count, length, seed=0).observations

    def loss(logits):
        a, b = 1 / (1 + np.exp(-logits))
        return (
            -HMM([b / (a + b), a / (a + b)], [[1 - a, a], [b, 1 - b]], truth.emissions)
            .score(data)
            .sum()
        )

    result = baum_welch(truth.replace(start="stationary"), data, lock="emissions", tolerance=1e-9)
    assert climbs(result.history) and result.parameters == 2
    assert result.log_likelihood == pytest.approx(
        -optimize.minimize(loss, [0.0, 0.0]).fun, abs=1e-5
    )


def test_a_chain_can_be_made_to_end_in_its_last_state():
    rng = np.random.default_rng(0)
    data = [np.repeat([0.0, 5, 10], 8) + rng.normal(size=24) for _ in range(6)]
    model = fit(data, 3, left_to_right=True, end="last").model
    assert model.decode([data[0][:12]])[0][-1] == 2


def test_a_rare_zero_gets_its_mass():
    amounts = np.random.default_rng(0).gamma(2, size=30_000)
    amounts[12_345] = 0
    assert fit([amounts], 1, Gamma).model.emissions.zeros[0, 0] == pytest.approx(1 / 30_000)


@pytest.mark.parametrize("name", EVERY)
def test_exact_gradients_give_the_errors_that_differences_do(name, monkeypatch):
    truth = HMM("stationary", STICKY, EVERY[name])
    data = truth.sample(2, 400, seed=2).observations
    result = baum_welch(truth, data, tolerance=1e-7, max_iterations=3000)
    again = pickle.loads(pickle.dumps(result))
    exact = result.standard_errors()
    for kind in (type(truth.emissions), type(truth.transition_family)):
        monkeypatch.setattr(kind, "gradient", lambda *_: None)
    for part, errors in again.standard_errors().items():
        assert (exact[part] > 0).all()
        assert exact[part] == pytest.approx(errors, rel=0.02)


def test_intervals_cover_the_truth_95_times_in_100():
    truth, hits = HMM("stationary", STICKY, Gaussian([0, 2.5], [1, 1.5])), []
    for seed in range(150):
        result = baum_welch(truth, truth.sample(1, 1000, seed=seed).observations)
        model, errors = result.model, result.standard_errors()
        gaps = {
            n: v - truth.emissions.parameters()[n] for n, v in model.emissions.parameters().items()
        }
        gaps["transitions"] = model.transitions - STICKY
        hits.append([(abs(gap) < 1.96 * errors[name])[:, 0] for name, gap in gaps.items()])
    assert np.mean(hits) == pytest.approx(0.95, abs=0.02)
    assert np.mean(hits, axis=0).min() > 0.88


def test_a_value_on_a_boundary_has_no_error_and_the_summary_says_why():
    rng = np.random.default_rng(0)
    result = fit([np.repeat([0.0, 6], 50) + rng.normal(size=100)], 2)
    errors = result.standard_errors()
    assert np.isnan(errors["start"]).all() and np.isnan(errors["transitions"][1]).all()
    assert errors["transitions"][0] == pytest.approx([np.sqrt(0.98 * 0.02 / 50)] * 2, rel=0.02)
    assert "on the boundary" in result.summary() and "for ever" in result.summary()


def test_forecasts_are_mixtures_over_the_states():
    model, counts = HMM(START, STICKY, Poisson([2, 12])), [1, 3, 14]
    forecast = model.forecast(counts, 4)
    states = [
        model.filtered([counts])[0][-1] @ np.linalg.matrix_power(STICKY, h) for h in (1, 2, 3, 4)
    ]
    assert forecast.states == pytest.approx(np.array(states))
    assert forecast.mean[:, 0] == pytest.approx(np.array(states) @ [2, 12])
    cdfs = np.array(states) @ stats.poisson.cdf(np.arange(40), [[2], [12]])
    assert (
        forecast.quantile([0.02, 0.9])[:, :, 0] == [(cdfs >= q).argmax(axis=1) for q in (0.02, 0.9)]
    ).all()


def test_an_autoregressions_forecast_is_what_simulation_gives():
    model, series, rng = (
        HMM(START, STICKY, AUTOREGRESSION),
        [0.3, 1.0, 4.5, 5.0],
        np.random.default_rng(0),
    )
    forecast, count = model.forecast(series, 16), 100_000
    state = (rng.random(count) < model.filtered([series])[0][-1, 1]) * 1
    last, earlier = np.full(count, 5.0), np.full(count, 4.5)
    quantiles = forecast.quantile(0.9)
    for step in range(16):
        state = (rng.random(count) < np.array(STICKY)[state, 1]) * 1
        means = np.where(state, 3 + 0.1 * last + 0.3 * earlier, 0.5 * last - 0.2 * earlier)
        last, earlier = rng.normal(means, np.sqrt([1, 0.3])[state]), last
        assert forecast.mean[step, 0] == pytest.approx(last.mean(), abs=0.03)
        assert (last <= quantiles[step, 0]).mean() == pytest.approx(0.9, abs=0.01)


def test_a_forecast_asks_for_the_covariates_ahead():
    model = HMM(START, LOGIT, Gaussian([0, 9], [1, 1]), columns=["y", "x"])
    with pytest.raises(TrelliumError, match=r"covariates \(x\)"):
        model.forecast([[0, 0]], 1)
    assert model.forecast([[0, 0]], 1, [2.0]).states[0, 1] == pytest.approx(1 / (1 + np.exp(-1)))


@pytest.mark.parametrize("name", ["gamma", "vonmises", "t", "autoregression", "vector", "mixture"])
def test_the_true_models_residuals_are_standard_normal(name):
    model = HMM(START, STICKY, EVERY[name])
    residuals = model.residuals(model.sample(2, 1500, seed=0).observations).values[:, 0]
    residuals = residuals[~np.isnan(residuals)]
    assert len(residuals) > 2990 and stats.kstest(residuals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(residuals[1:], residuals[:-1])[0, 1]) < 0.06


def test_a_counts_residual_is_the_middle_of_its_jump():
    residuals = HMM([1], [[1]], Poisson([3])).residuals([[2, None]])[0][:, 0]
    assert stats.norm.cdf(residuals[0]) == pytest.approx(stats.poisson.cdf([1, 2], 3).mean())
    assert np.isnan(residuals[1])


def test_the_commands_fit_show_forecast_and_sample(cli, tmp_path):
    families = Combined({"step": OTHERS["zeros"], "call": OTHERS["symbols"]})
    truth = HMM(START, LOGIT, families, columns=["step", "call", "rain"])
    rows = truth.sample(
        covariates=[np.random.default_rng(0).normal(size=400)], seed=0
    ).observations[0]
    frame = pd.DataFrame(rows, columns=truth.columns)
    frame.iloc[:, ::-1].to_csv(tmp_path / "track.csv", index=False)
    (tmp_path / "ahead.csv").write_text("rain\n0.5\n-1\n")
    options = "--columns", "step:gamma,call:categorical", "--transitions-on", "rain"
    printed = cli("fit", "track.csv", "--states", 2, *options, "-o", "m.hmm").stdout
    expected = fit([frame], 2, {"step": Gamma, "call": Categorical}, transitions_on=["rain"])
    assert f"AIC {expected.aic:.2f}" in printed
    assert "slopes to 1 on rain" in printed and cli("show", "m.hmm").stdout in printed
    cli(
        "forecast",
        "track.csv",
        "-m",
        "m.hmm",
        "--steps",
        2,
        "--covariates",
        "ahead.csv",
        "-o",
        "f.csv",
    )
    forecast, written = (
        expected.model.forecast(frame, 2, [0.5, -1]),
        pd.read_csv(tmp_path / "f.csv"),
    )
    assert written["step q0.95"].to_numpy() == pytest.approx(
        forecast.quantile(0.95)[:, 0], rel=1e-3
    )
    drawn = cli("sample", "-m", "m.hmm", "--covariates", "ahead.csv").stdout.splitlines()
    assert drawn[0] == "sequence,state,step,call,rain" and drawn[2].split(",")[3:] in [
        [s, "-1.0"] for s in "xyz"
    ]


def switching_autoregressions(count, length):
    """Cut from series that have long been running, with a coefficient of 0.5 in both states."""
    rng = np.random.default_rng(0)
    states = rng.integers(2, size=count)
    rows = [np.zeros(count)]
    for _ in range(50 + length):
        states = np.where(rng.random(count) < 0.9, states, 1 - states)
        rows.append(2 * states - 1 + 0.5 * rows[-1] + rng.normal(size=count))
    return np.array(rows[-length:]).T


def test_the_bias_of_lags_in_short_sequences_is_noted_and_its_remedy_works():
    series = switching_autoregressions(3000, 4)
    with pytest.warns(TrainingWarning, match="the lags begin afresh 3,000 times"):
        plain = fit(list(series), 2, Gaussian, lags=1, starts=2)
    assert abs(plain.model.emissions.coefficients - 0.5).max() > 0.1
    mended = fit(list(np.dstack([series, series])), 2, lags=1, start_on=["first"], starts=2)
    assert abs(mended.model.emissions.coefficients - 0.5).max() < 0.04
    assert mended.notes == []


def test_the_bias_of_lags_is_noted_for_frequent_gaps_but_not_for_a_few():
    series = switching_autoregressions(1, 3000)[0]
    series[::300] = np.nan
    assert fit([series], 2, lags=1, starts=2).notes == []
    series[::5] = np.nan
    with pytest.warns(TrainingWarning, match="the lags begin afresh 600 times"):
        fit([series], 2, lags=1, starts=2)


@pytest.mark.parametrize("options", [{"start_on": ["x"]}, {"times": "x"}])
def test_hmmlearn_is_not_given_a_chain_that_it_would_misread(options):
    rng = np.random.default_rng(0)
    frames = [
        pd.DataFrame({"y": rng.normal(size=5), "x": rng.random(5).cumsum()}) for _ in range(9)
    ]
    with pytest.raises(TrelliumError, match="hmmlearn has no"):
        to_hmmlearn(initial_model(frames, 2, Gaussian, **options))


@pytest.mark.parametrize("options", [{"end": True}, {"lags": 1}, {"nonsense": 1}])
def test_supervised_training_refuses_options_that_a_given_model_would_ignore(options):
    model = fit_supervised(["ab"], [["X", "Y"]]).model
    with pytest.raises(TrelliumError, match=f"{min(options)}.* cannot change"):
        fit_supervised(["ab"], [["X", "Y"]], model=model, **options)


def test_a_summary_does_not_show_the_floor_of_a_start_as_an_estimate():
    noise = np.random.default_rng(0).normal(size=100)
    result = fit([noise + np.repeat([0, 9], 50)], 2)
    assert result.model.start[1] == pytest.approx(0.0005, rel=0.01)
    assert "<0.001" in result.summary()
    assert "0.0005" not in result.summary()
