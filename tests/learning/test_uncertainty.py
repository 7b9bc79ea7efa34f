"""Intervals, draws and tests, against closed forms, integration, simulation and peers."""

import pickle
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from own_families import Logistic, Normal
from scipy import stats
from transplants import MISCLASSIFIED, SEEN, cav_fit

from trellium import (
    HMM,
    Bernoulli,
    Categorical,
    GammaPrior,
    Gaussian,
    GaussianMixture,
    Poisson,
    Shards,
    TrainingWarning,
    TransitionRates,
    TrelliumError,
    choose_states,
    compare,
    fit,
    fit_each,
)

CHAIN = [[0.9, 0.1], [0.15, 0.85]]
TRUTH = HMM("stationary", CHAIN, Gaussian([0, 3], [1, 1.5]))
METHODS = "normal", "bootstrap", "posterior"


@pytest.fixture(scope="module")
def series():
    return TRUTH.sample(1, 600, seed=0).observations[0][:, 0]


@pytest.fixture(scope="module")
def result(series):
    return fit([series], 2, stationary=True)


def test_one_state_has_the_textbook_errors_and_intervals():
    values = np.random.default_rng(0).standard_t(6, 400)
    single = fit([values], 1)
    table = single.estimates(0.9).set_index("name")
    variance = values.var()
    assert list(table.index) == ["means 0", "covariances 0"]
    assert_allclose(table.error, [np.sqrt(variance / 400), variance * np.sqrt(2 / 400)], 1e-4)
    assert table.low.iloc[0] == pytest.approx(values.mean() - 1.644854 * table.error.iloc[0])
    assert table.high.iloc[1] == pytest.approx(variance * np.exp(1.644854 * np.sqrt(2 / 400)), 1e-4)
    terms = np.array([values, (values - values.mean()) ** 2])
    assert_allclose(single.covariance(robust=True), np.cov(terms, bias=True) / 400, 1e-3)


def test_robust_errors_go_by_sequence_where_those_are_many():
    rng = np.random.default_rng(0)
    subjects = rng.normal(size=(40, 1)) + rng.normal(size=(40, 10))
    weights = rng.integers(1, 4, 40)
    single = fit(list(subjects), 1, weights=weights)
    means = subjects.mean(axis=1).repeat(weights)
    assert single.standard_errors(True)["means"].item() == pytest.approx(
        stats.sem(means, ddof=0), 1e-3
    )
    assert single.standard_errors("row")["means"] == pytest.approx(
        single.standard_errors()["means"], 1e-3
    )


def test_the_table_the_matrix_and_the_summary_agree(result):
    table = result.estimates()
    covariance = result.covariance()
    assert_allclose(np.sqrt(covariance.diagonal()), table.error)
    assert np.linalg.matrix_rank(covariance, 1e-10) == result.parameters
    assert ((table.low < table.estimate) & (table.estimate < table.high)).all()
    rows = table.set_index("name")
    leaving = rows.loc["transitions 0 to 1"]
    assert rows.error["mean stay 0"] == pytest.approx(leaving.error / leaving.estimate**2, 1e-3)
    assert rows.high["mean stay 0"] == pytest.approx(1 / leaving.low, 1e-3)
    assert rows.error["long-run share 0"] == pytest.approx(rows.error["start 1"])
    assert f"({rows.error['long-run share 0']:.3g})" in result.summary()
    assert isinstance(result.estimates(library="polars"), pl.DataFrame)


def test_an_interval_stays_in_range_where_the_error_is_large():
    table = fit([[0] * 29 + [1]], 1, Bernoulli).estimates(0.999)
    assert table.estimate[0] - 3 * table.error[0] < 0 < table.low[0] < table.high[0] < 1


def test_a_summary_in_a_notebook_is_tables_of_plain_text(series):
    page = fit([series], ["<b>low", "$high$"]).summary()._repr_html_()
    assert page.count("<table>") == 3
    assert "&lt;b&gt;low" in page and "<b>" not in page


@pytest.mark.parametrize("method", METHODS)
def test_each_method_agrees_with_the_errors_and_repeats(result, method):
    draws = result.draws(400, method, seed=1)
    table = result.estimates().set_index("name")
    frame = draws.to_frame()
    assert len(draws) == len(frame) == 400
    assert_allclose(frame.std(), table.error[frame.columns], 0.2)
    assert draws[7].emissions.means[1, 0] == frame["means 1"][7]
    low, high = draws.interval(lambda model: model.expected_stay())
    assert_allclose([low[0], high[0]], table.loc["mean stay 0", ["low", "high"]], 0.15)
    few = [result.interval(lambda m: m.start[0], method=method, count=20, seed=2) for _ in "ab"]
    assert few[0] == few[1]


@pytest.mark.parametrize("method", METHODS)
def test_intervals_cover_the_truth(method, request):
    """`pytest --replicates 1000` draws so many data sets, which narrows the bounds."""
    count = request.config.getoption("replicates") * (10 if method == "normal" else 1)
    batches = [[own] for own in TRUTH.sample(count, 500, seed=1).observations]

    def figures(model):
        emissions = model.emissions
        return [*model.expected_stay(), *emissions.means.flat, *emissions.covariances.flat]

    covered = []
    for seed, own in enumerate(fit_each(batches, 2, stationary=True)):
        with warnings.catch_warnings(action="ignore", category=TrainingWarning):
            low, high = own.interval(figures, method=method, count=200, seed=seed)
        covered.append((low <= figures(TRUTH)) & (figures(TRUTH) <= high))
    chance = 3 * np.sqrt(0.95 * 0.05 / np.size(covered))
    print(f"{method}: {np.mean(covered):.4f} of {count} data sets", np.mean(covered, axis=0))
    assert min(0.92, 0.95 - chance) <= np.mean(covered) <= max(0.98, 0.95 + chance)


@pytest.mark.parametrize("prior", [None, 3])
def test_a_tiny_posterior_against_integration(prior):
    model = HMM([0.5, 0.5], CHAIN, Categorical([[0.9, 0.1], [0.2, 0.8]]))
    symbols = [0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0, 0]
    tiny = fit([symbols], model, lock=["start", "emissions"], prior=prior)
    first, second = np.meshgrid(*[np.linspace(0.005, 0.995, 100)] * 2)
    alpha = np.multiply.outer(
        model.start * model.emissions.table[:, symbols[0]], np.ones(first.shape)
    )
    for symbol in symbols[1:]:
        low = alpha[0] * (1 - first) + alpha[1] * second
        alpha = (
            np.array([low, alpha.sum(axis=0) - low]) * model.emissions.table[:, symbol, None, None]
        )
    density = alpha.sum(axis=0) * (first * (1 - first) * second * (1 - second)) ** (
        (prior or 1) - 1
    )
    frame = tiny.draws(8000, "posterior").to_frame()
    for grid, name in (first, "transitions 0 to 1"), (second, "transitions 1 to 0"):
        for power in (1, 2):
            expected = np.average(grid**power, weights=density)
            assert (frame[name] ** power).mean() == pytest.approx(expected, abs=0.012)


def test_conjugate_posteriors():
    die = fit([list("aaaaabbc")], 1, prior=2).draws(4000, "posterior").to_frame()
    assert stats.kstest(die["table 0 c"], stats.beta(3, 11).cdf).statistic < 0.04
    coin = fit([[0, 0, 0, 0, 1]], 1, Bernoulli).draws(4000, "posterior").to_frame()
    assert stats.kstest(coin.iloc[:, 0], stats.beta(2, 5).cdf).statistic < 0.04
    counts = fit([[1, 0, 2, 1]], 1, Poisson).draws(4000, "posterior").to_frame()
    assert stats.kstest(counts.iloc[:, 0], stats.gamma(5, scale=1 / 4.1).cdf).statistic < 0.04


def test_diagnostics_are_those_of_arviz(result):
    arviz = pytest.importorskip("arviz")
    draws = result.draws(1600, "posterior")
    data = draws.to_arviz()
    for name in ("means 0", "transitions 1 to 0"):
        assert draws.r_hat[name] == pytest.approx(float(arviz.rhat(data)[name]), 1e-6)
        assert draws.effective_sizes[name] == pytest.approx(float(arviz.ess(data)[name]), 0.05)
    assert max(draws.r_hat.values()) < 1.02 and min(draws.effective_sizes.values()) > 800


def test_chains_that_do_not_mix_are_reported():
    noise = np.random.default_rng(0).normal(size=60)
    with pytest.warns(TrainingWarning, match="R-hat|effective size"):
        fit([noise], 3).draws(100, "posterior", chains=2, warm_up=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", [Normal, Logistic])
def test_a_family_of_ones_own_gets_intervals(series, family, method):
    own = fit([series[:200]], 2, family, starts=4, stationary=True)
    name = next(iter(own.model.emissions.parameters()))
    count = 30 if family is Logistic and method == "bootstrap" else 100
    with warnings.catch_warnings(action="ignore", category=TrainingWarning):
        options = {"chains": 2, "warm_up": 20} if method == "posterior" else {}
        drawn = [getattr(m.emissions, name) for m in own.draws(count, method, **options)]
    assert_allclose(np.std(drawn, axis=0), own.standard_errors()[name], 0.4)


def test_the_bootstrap_matches_states_and_keeps_locks(series):
    backwards = HMM([0.5, 0.5], CHAIN, Gaussian([3, 0], [1, 1]))
    held = fit([series], backwards, lock="covariances", starts=1)
    for model in held.draws(15, "bootstrap", starts=8):
        assert model.emissions.means[0, 0] > 2 > 1 > model.emissions.means[1, 0]
        assert (model.emissions.covariances == 1).all()


def test_the_bootstrap_keeps_gaps_weights_levels_times_and_deaths():
    rng = np.random.default_rng(0)
    rates = TransitionRates([[0, 0.3, 0.1], [0, 0, 0.4], [0, 0, 0]], np.zeros((3, 3, 1)), [2])
    truth = HMM(
        [1, 0, 0],
        rates,
        Gaussian([0, 4, 0], [1, 1, 1]),
        columns=["y", "x", "t"],
        levels={"x": "ab"},
        markers={2: 99},
    )
    groups = [[str(rng.choice(["a", "b"]))] * 7 for _ in range(150)]
    drawn = truth.sample(covariates=groups, times=np.arange(7) / 2, seed=0).observations
    frames = [pd.DataFrame(own, columns=truth.columns).infer_objects() for own in drawn]
    for frame in frames:
        frame.loc[(frame.y != 99) & (rng.random(len(frame)) < 0.5), "y"] = np.nan
    options = {"times": "t", "exact": {2: 99}, "left_to_right": True, "weights": [2] * 150}
    visits = fit(frames, 3, transitions_on={"x": [(0, 1)]}, starts=4, **options)
    frame = visits.draws(60, "bootstrap").to_frame()
    names = ["means 0", "slopes 0 to 1 on x=b", "rates 0 to 1"]
    assert_allclose(frame[names].std(), visits.estimates().set_index("name").error[names], 0.3)


def test_the_ratio_test_of_a_regression_is_the_textbooks():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["y", "x"])
    frame["y"] += 0.1 * frame.x
    smaller = fit(frame, 1, columns="y")
    larger = fit(frame, 1, emissions_on="x")
    test = compare(smaller, larger)
    assert test.statistic == pytest.approx(-200 * np.log(1 - frame.corr().x.y ** 2))
    assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1))
    assert test.aic == (smaller.aic, larger.aic)
    drawn = compare(smaller, larger, method="bootstrap", count=300, starts=1).drawn
    assert stats.kstest(drawn, stats.chi2(1).cdf).pvalue > 0.01
    with pytest.raises(TrelliumError, match="more parameters than the first"):
        compare(larger, smaller)
    with pytest.raises(TrelliumError, match="different observations"):
        compare(fit(frame * 100, 1, columns="y"), larger)


def test_lags_compare_only_on_the_same_rows_and_then_in_any_units(series):
    found = []
    for values in (series, series / 100):
        larger = fit([values], 2, lags=4)
        with pytest.raises(TrelliumError, match=r"599 and 596.*same_rows_as"):
            compare(fit([values], 2, lags=1), larger)
        smaller = fit(Shards([[values]]), 2, lags=1, same_rows_as=larger)
        assert smaller.log_likelihood == pytest.approx(
            fit([values[3:]], 2, lags=1).log_likelihood, abs=1
        )
        found.append(compare(smaller, larger).statistic)
    assert found[0] == pytest.approx(found[1], abs=0.01)


def test_numbers_of_states_are_compared_by_the_bootstrap(series):
    one, two, three = (fit([series[:200]], states) for states in (1, 2, 3))
    test = compare(one, two, count=19)
    assert (test.method, test.p_value) == ("bootstrap", 1 / 20)
    assert compare(two, three, count=19).p_value > 0.05
    with pytest.warns(TrainingWarning, match="does not hold between numbers of states"):
        compare(one, two, method="chi-squared")


@pytest.mark.parametrize("by_sequence", [False, True])
def test_cross_validation(series, by_sequence):
    blocks = series.reshape(3, 200)
    batch = list(blocks) if by_sequence else [series]
    choice = choose_states(batch, [1, 2, 5], folds=3, starts=8)
    rests = [np.delete(blocks, fold, axis=0) for fold in range(3)]
    held_out = [stats.norm(r.mean(), r.std()).logpdf(b) for r, b in zip(rests, blocks, strict=True)]
    assert choice.scores[1] == pytest.approx(-2 * np.sum(held_out))
    assert choice.states == 2
    assert choice.fit.observations == 600
    on_disk = choose_states(Shards([[own] for own in batch]), [1], folds=3)
    assert on_disk.scores[1] == pytest.approx(choice.scores[1])


def test_a_pickled_fit_still_draws(result):
    copy = pickle.loads(pickle.dumps(result))
    assert len(copy.draws(3, "bootstrap")) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.estimates(95), "between 0 and 1"),
        (lambda fit: fit.draws(0), "number of draws"),
        (lambda fit: fit.draws(10, "mcmc"), "normal, bootstrap, posterior"),
        (lambda fit: fit.draws(10, chains=2), "no option 'chains'"),
        (lambda fit: fit.interval("means"), "function of a model"),
        (lambda fit: fit.interval(lambda model: model), "must give numbers"),
        (lambda fit: fit.covariance("sequence"), "more sequences than"),
        (lambda fit: compare(fit.model, fit), "two results of fit"),
    ],
)
def test_refusals(result, call, message):
    with pytest.raises(TrelliumError, match=message):
        call(result)


def test_robust_errors_as_in_statsmodels(series):
    module = pytest.importorskip("statsmodels.tsa.regime_switching.markov_regression")
    heavy = series + np.random.default_rng(0).standard_t(3, len(series)) / 3
    theirs = module.MarkovRegression(heavy, 2, switching_variance=True).fit(cov_type="robust")
    ours = fit([heavy], 2, stationary=True).standard_errors(robust=True)
    order = np.argsort(theirs.params[2:4])
    assert_allclose(ours["means"][:, 0], theirs.bse[2:4][order], 0.02)
    assert_allclose(ours["covariances"][:, 0], theirs.bse[4:][order], 0.02)
    assert_allclose(ours["transitions"][:, 0], theirs.bse[:2][order], 0.02)


def test_intervals_and_the_test_as_in_msm(data):
    smaller = cav_fit(data, **SEEN, exact=4)
    larger = cav_fit(data, **SEEN, exact=4, transitions_on={"sex": [(1, 2), (1, 4)]})
    test = compare(smaller, larger)
    assert (test.statistic, test.degrees_of_freedom) == pytest.approx((8.66132, 2), 1e-4)
    assert test.p_value == pytest.approx(0.013159, 1e-3)
    slope = larger.estimates().set_index("name").loc["slopes 1 to 2 on sex"]
    assert_allclose(np.exp(slope[["estimate", "low", "high"]]), [0.5184, 0.3204, 0.8385], 1e-3)

    result = cav_fit(data, **MISCLASSIFIED)
    stay = result.estimates().set_index("name").loc["mean stay 1"]
    assert_allclose(stay[["estimate", "low", "high"]], [7.63434, 6.76652, 8.61345], 1e-3)
    low, high = result.interval(lambda model: model.expected_stay())
    assert_allclose([low[0], high[0]], [6.76652, 8.61345], 0.02)
    assert low[3] == np.inf


def test_the_bootstrap_varies_the_lengths_of_labelled_sequences_that_end():
    ending = HMM([1], [[0.8]], Gaussian([0], [1]), end=[0.2])
    rows, states = ending.sample(400, seed=0)
    found = fit(rows, 1, labels=states, end=True)
    errors = found.estimates(draws=found.draws(100, "bootstrap"))["error"]
    assert_allclose(errors, found.estimates()["error"], rtol=0.3)


@pytest.mark.parametrize("other", [[0, 0, 0, 0], [3, 1, 4, 1]])
def test_the_posterior_of_a_rate_whose_estimate_is_zero(other):
    counts = np.column_stack([[0, 0, 0, 0], other])
    draws = fit([counts], 1, Poisson, prior=GammaPrior(1, 2)).draws(2000, "posterior")
    ends = draws.interval(lambda model: model.emissions.rates[0, 0], 0.8)
    assert_allclose(stats.gamma(1, scale=1 / 6).cdf(ends), [0.1, 0.9], atol=0.04)


def test_a_value_that_draws_hold_on_its_boundary_has_no_interval():
    found = fit([[0, 0, 0, 7, 9, 8]], 2, Poisson, labels=[[0, 0, 0, 1, 1, 1]])
    table = found.estimates(draws=found.draws(20)).set_index("name")
    assert table.loc["rates 0", ["error", "low", "high"]].isna().all()
    assert table.loc["rates 1", "error"] > 0


def test_estimates_take_only_their_own_draws(series, result):
    with pytest.raises(TrelliumError, match="another fit"):
        result.estimates(draws=fit([series], 1).draws(5))
    with pytest.raises(TrelliumError, match="give robust to draws"):
        result.estimates(draws=result.draws(5), robust=True)


def test_what_chi_squared_cannot_compare(series):
    plain = fit([series], 1)
    mixture = fit([series], 1, GaussianMixture, components=2, starts=2)
    assert compare(plain, mixture, count=2, starts=1).method == "bootstrap"
    with pytest.raises(TrelliumError, match="where the sequences end"):
        compare(plain, fit([series], 1, end=True))
    counts = [[3, 1, 4, 1, 5, 9]]
    with pytest.warns(TrainingWarning, match="densities"):
        compare(fit(counts, 1, Poisson), fit(counts, 1, Gaussian))


def test_names_for_a_data_tree_of_arviz_have_no_slash(monkeypatch):
    later = SimpleNamespace(__version__="1.3.0", convert_to_datatree=dict)
    monkeypatch.setitem(sys.modules, "arviz", later)
    draws = fit([["km/h", "mph", "mph"]], 1).draws(800, "posterior")
    assert list(draws.to_arviz()) == ["table 0 km\N{DIVISION SLASH}h", "table 0 mph"]
