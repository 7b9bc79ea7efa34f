"""Generalised linear emissions on sampled data, against SciPy's densities and all paths."""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

import trellium as tr
from trellium import HMM, TrelliumError, fit

STEPS = np.array([[0.93, 0.07], [0.1, 0.9]])
START = np.array([0.6, 0.4])
SLOPES = np.array([[[0.3, 0.7]], [[0.1, -0.5]]])  # on one lag, and on x
SAVED = Path(__file__).parents[1] / "saved"

# For each: the model's family, what `fit` is asked, a lag as a regressor, and SciPy's distribution
KINDS = {
    "bernoulli": (
        tr.BernoulliRegression([-1.5, 1.0], 4 * SLOPES, lags=1),
        {},
        lambda y, n: y,
        lambda f, eta, n: stats.bernoulli(expit(eta)),
    ),
    "binomial": (
        tr.BinomialRegression([-1.5, 1.0], SLOPES, lags=1),
        {"trials": "n"},
        lambda y, n: y / n,
        lambda f, eta, n: stats.binom(n, expit(eta)),
    ),
    "betabinomial": (
        tr.BetaBinomialRegression([-2.0, 1.0], SLOPES, [6.0, 3.0], lags=1),
        {"trials": "n"},
        lambda y, n: y / n,
        lambda f, eta, n: stats.betabinom(n, *(expit([eta, -eta]) * f.concentrations[:, 0])),
    ),
    "poisson": (
        tr.PoissonRegression([-2.0, 0.0], SLOPES, lags=1, is_exposed=True),
        {"exposure": "n"},
        lambda y, n: np.log1p(y),
        lambda f, eta, n: stats.poisson(n * np.exp(eta)),
    ),
    "negbinomial": (
        tr.NegativeBinomialRegression([-2.0, 0.5], SLOPES, [3.0, 6.0], lags=1, is_exposed=True),
        {"exposure": "n"},
        lambda y, n: np.log1p(y),
        lambda f, eta, n: stats.nbinom(f.sizes[:, 0], 1 / (1 + n * np.exp(eta) / f.sizes[:, 0])),
    ),
    "gamma": (
        tr.GammaRegression([-1.0, 1.0], SLOPES, [3.0, 8.0], lags=1),
        {},
        lambda y, n: np.log(y),
        lambda f, eta, n: stats.gamma(f.shapes[:, 0], scale=np.exp(eta) / f.shapes[:, 0]),
    ),
    "t": (
        tr.StudentTRegression([-2.0, 2.0], SLOPES, [0.5, 1.0], [4.0, 3.0], lags=1),
        {},
        lambda y, n: y,
        lambda f, eta, n: stats.t(f.freedoms[:, 0], eta, f.scales[:, 0]),
    ),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def sampled(emissions, columns, lengths=(150, 1, 250, 100), seed=0):
    """A model and its frames. The column n has whole numbers, and other covariates are normal."""
    model = HMM(START, STEPS, emissions, columns=columns)
    rng = np.random.default_rng(seed)
    names = columns[emissions.observation_space.observed :]
    given = [
        pd.DataFrame({c: rng.integers(4, 15, t) if c == "n" else rng.normal(size=t) for c in names})
        for t in lengths
    ]
    drawn = model.sample(covariates=given, seed=seed).observations
    return model, [pd.DataFrame(own, columns=columns).infer_objects() for own in drawn]


def of_kind(kind, **more):
    emissions, options, _, _ = KINDS[kind]
    return sampled(emissions, ["y", "x", "n"][: 2 + bool(options)], **more)


def distribution(kind, family, y_before, n_before, x, n):
    """SciPy's, with a row for each of T and a column for each state."""
    _, _, lag, build = KINDS[kind]
    regressors = np.column_stack([lag(y_before, n_before), x])
    return build(
        family, family.intercepts[:, 0] + regressors @ family.coefficients[:, 0].T, n[:, None]
    )


def of_rows(kind, family, frame):
    y, x, n = (frame.assign(n=frame.get("n", 1))[c].to_numpy(float) for c in "yxn")
    return distribution(kind, family, y[:-1], n[:-1], x[1:], n[1:]), y[1:, None]


def forward(logs):
    """The log-likelihood, and each row's states as they are forecast."""
    total, state, ahead = 0.0, START, []
    for row in logs:
        ahead.append(state)
        total += logsumexp(row, b=state)
        state = softmax(row + np.log(state)) @ STEPS
    return total, np.array([*ahead, state])


def scipy_logs(kind, family, frame):
    own, y = of_rows(kind, family, frame)
    logs = own.logpmf(y) if hasattr(own.dist, "pmf") else own.logpdf(y)
    return np.vstack([np.zeros(2), np.nan_to_num(logs, nan=0.0)])


@each_kind
def test_scores_residuals_and_the_filter_are_scipys(kind):
    model, (frame, *_) = of_kind(kind, lengths=[60])
    frame.loc[20, "x"] = frame.loc[40, "y"] = np.nan
    total, ahead = forward(scipy_logs(kind, model.emissions, frame))
    assert model.score([frame])[0] == pytest.approx(total, abs=1e-8)
    stream = model.filter().extend(frame[:7]).extend(frame[7:41]).extend(frame[41:])
    assert stream.log_likelihood == pytest.approx(total, abs=1e-8)
    own, y = of_rows(kind, model.emissions, frame.fillna({"x": 0, "y": 1}))
    middles = ((own.cdf(y) + own.cdf(y - 1e-9)) / 2 * ahead[1:-1]).sum(axis=1)
    residuals = model.residuals([frame])[0][:, 0]
    assert np.flatnonzero(np.isnan(residuals)).tolist() == [0, 20, 40, 41]
    known = ~np.isnan(residuals[1:])
    assert_allclose(residuals[1:][known], stats.norm.ppf(middles)[known], atol=1e-5)


@each_kind
def test_fit_finds_the_peak_and_its_curvature(kind, tmp_path):
    truth, frames = of_kind(kind)
    result = fit(frames, 2, kind, lags=1, emissions_on=["x"], starts=8, **KINDS[kind][1])
    assert type(result.model.emissions) is type(truth.emissions)
    assert result.parameters == 3 + sum(v.size for v in truth.emissions.parameters().values())
    assert 0 < result.log_likelihood - truth.score(frames).sum() < 15
    assert all(np.diff(history).min(initial=0) > -1e-6 for history in result.histories)
    result.save(tmp_path / "fit.hmm")
    assert HMM.load(tmp_path / "fit.hmm").summary() == result.model.summary()
    assert "coefficients on y lag 1" in result.summary()

    # With the chain locked, errors are those of second differences of the score.
    held = tr.baum_welch(result.model, frames, lock="transitions", tolerance=1e-9)
    family = held.model.emissions
    point = np.concatenate([v.ravel() for v in family.parameters().values()])

    def height(numbers):
        own = family.parameters()
        cut = np.split(numbers, np.cumsum([v.size for v in own.values()]))
        changes = {n: c.reshape(v.shape) for (n, v), c in zip(own.items(), cut, strict=False)}
        return held.model.replace(emissions=family.replace(**changes)).score(batch).sum()

    batch = tr.Batch.from_lengths(pd.concat(frames).to_numpy(float), [len(f) for f in frames])
    moves = np.diag(1e-3 * np.maximum(abs(point), 0.3))
    ups, downs = (np.array([height(point + s * m) for m in moves]) for s in (1, -1))
    assert abs(ups - downs).max() < 1e-5
    bends = np.array(
        [[height(point + a + b) + height(point - a - b) for a in moves] for b in moves]
    )
    bends = ((ups + downs)[:, None] + ups + downs - 2 * height(point) - bends) / 2
    errors = np.sqrt(np.linalg.inv(bends).diagonal()) * moves.diagonal()
    ours = held.standard_errors()
    assert_allclose(np.concatenate([ours[n].ravel() for n in family.parameters()]), errors, 0.02)


@each_kind
def test_sharing_locks_priors_weights_and_shards_together(kind):
    _, frames = of_kind(kind, lengths=[120, 80])
    options = {"lags": 1, "emissions_on": "x", "shared": "lags", **KINDS[kind][1]}
    start = tr.initial_model(frames, 2, kind, **options)
    training = {"prior": tr.NormalPrior(0.1, 0.3), "lock": {"intercepts": [0]}, "tolerance": 1e-7}
    model = tr.baum_welch(start, frames, weights=[2, 1], **training).model
    family = model.emissions
    assert family.intercepts[0] == start.emissions.intercepts[0]
    assert family.coefficients[0, 0, 0] == family.coefficients[1, 0, 0]

    def posterior(numbers):
        slopes = np.array(numbers)[[0, 1, 0, 2]].reshape(2, 1, 2)
        moved = model.replace(emissions=family.replace(coefficients=slopes))
        return moved.score(frames) @ [2, 1] + stats.norm(0.1, 0.3).logpdf(numbers).sum()

    point = family.coefficients.ravel()[[0, 1, 3]]
    assert all(abs(posterior(point + m) - posterior(point - m)) < 2e-5 for m in np.eye(3) * 1e-3)
    few = training | {"max_iterations": 3, "tolerance": None}
    whole = tr.baum_welch(start, frames, weights=[2, 1], **few)
    apart = tr.baum_welch(start, tr.Shards([frames[:1], frames]), **few)
    assert apart.log_likelihood == pytest.approx(whole.log_likelihood, abs=1e-6)


@each_kind
def test_forecasts_match_futures_drawn_by_scipy(kind):
    model, (frame,) = of_kind(kind, lengths=[30])
    ahead = pd.DataFrame({"x": [0.5, -1.0, 0.2], "n": [6, 9, 5]})[list(model.columns[1:])]
    forecast = model.forecast(frame, 3, ahead)
    levels = np.array([0.1, 0.5, 0.9])
    quantiles = forecast.quantile(levels)[:, :, 0]
    rng, count = np.random.default_rng(1), 20_000
    states = rng.random(count) < forward(scipy_logs(kind, model.emissions, frame))[1][-1, 1]
    y, n = (np.full(count, float(frame.iloc[-1].get(c, 1))) for c in "yn")
    for step, row in ahead.iterrows():
        now = np.full(count, row.get("n", 1)).astype(int)
        own = distribution(kind, model.emissions, y, n, np.full(count, row["x"]), now)
        y, n = own.rvs(random_state=rng)[np.arange(count), states * 1], now
        states = rng.random(count) < STEPS[states * 1, 1]
        assert forecast.mean[step, 0] == pytest.approx(y.mean(), abs=0.04 * y.std())
        assert ((y <= quantiles[:, step, None]).mean(axis=1) > levels - 0.02).all()
        assert ((y < quantiles[:, step, None]).mean(axis=1) < levels + 0.02).all()


@pytest.mark.parametrize(
    "emissions",
    [
        tr.Binomial([[0.1, 0.5], [0.7, 0.4]], trials=6),
        tr.BetaBinomial([0.1, 0.7], [4.0, 9.0], trials=12),
        tr.GammaRegression([0.0, 2.0], SLOPES[:, :, :1], [2.0, 5.0], [0.3, 0.1], lags=1),
        tr.PoissonRegression([[0, 1], [2, 0]], np.full((2, 2, 2), 0.1), lags=1, shared=[0]),
        tr.LaggedCategorical(np.random.default_rng(0).dirichlet([1, 1, 1], (2, 3)), list("abc")),
        tr.CategoricalRegression([[0, 2, 0], [0, -1, 2]], np.arange(3)[:, None] * SLOPES, lags=1),
    ],
    ids=lambda family: type(family).__name__,
)
def test_the_contract_of_a_family_holds(emissions):
    tr.check_family(emissions)


@pytest.mark.parametrize("spread", [None, [5.0, 2.0]])
def test_successes_among_trials(spread):
    chances = np.array([0.15, 0.7])
    family = tr.Binomial(chances) if spread is None else tr.BetaBinomial(chances, spread)
    truth, (frame,) = sampled(family, ["y", "n"], [400])
    frame.loc[5] = 0

    def of(chances, sums, n):
        return (
            stats.binom(n, chances)
            if spread is None
            else stats.betabinom(n, chances * sums, (1 - chances) * sums)
        )

    def logs(chances, sums):
        return of(chances, sums, frame[["n"]].to_numpy()).logpmf(frame[["y"]].to_numpy())

    total, ahead = forward(logs(chances, np.array(spread)))
    assert truth.score([frame])[0] == pytest.approx(total)
    result = fit([frame], 2, type(family), trials="n", starts=4)
    assert 0 < result.log_likelihood - total < 10
    assert_allclose(result.model.emissions.probabilities[:, 0], chances, atol=0.05)
    forecast = truth.forecast(frame, 1, [[20]])
    cdf = of(chances, np.array(spread), 20).cdf(np.arange(21)[:, None]) @ ahead[-1]
    assert forecast.mean[0, 0] == pytest.approx(20 * chances @ ahead[-1])
    assert forecast.quantile([0.2, 0.9]).ravel().tolist() == cdf.searchsorted([0.2, 0.9]).tolist()
    one = fit([frame], 1, type(family), trials="n", starts=1)
    best = minimize(lambda v: -logs(expit(v[:1]), np.exp(v[1:])).sum(), [0.0, 0.0])
    assert one.log_likelihood == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_counts_with_an_exposure_alone(unit):
    rates = unit * np.array([[0.2, 1.0], [2.0, 0.5]])
    truth, (frame,) = sampled(tr.ExposedPoisson(rates), ["y", "w", "n"], [100])
    frame.loc[5] = 0
    frame.loc[8, "w"] = np.nan
    counts, hours = frame[["y", "w"]].to_numpy(), frame[["n"]].to_numpy()
    logs = stats.poisson(hours[:, None] * rates).logpmf(counts[:, None])
    total, ahead = forward(np.nansum(logs, axis=2))
    assert truth.score([frame])[0] == pytest.approx(total)
    assert_allclose(truth.forecast(frame, 1, [[3]]).mean[0], 3 * ahead[-1] @ rates)
    assert abs(np.nanstd(truth.residuals([frame])[0]) - 1) < 0.15
    assert_allclose(fit([frame], 2, exposure="n", starts=4).model.emissions.rates, rates, 0.2)
    one = fit([frame], 1, exposure="n", prior=tr.GammaPrior(6, 40), starts=1).model.emissions
    assert_allclose(one.rates[0], (np.nansum(counts, 0) + 5) / (hours[:, 0] @ (counts >= 0) + 40))


def test_symbols_with_a_table_for_each_context():
    table = np.random.default_rng(0).dirichlet([0.6] * 3, (2, 9))
    model = HMM(START, STEPS, tr.LaggedCategorical(table, list("abc"), lags=2))

    def score(text):
        logs = np.zeros((len(text), 2))
        for t in range(2, len(text)):
            if None not in text[t - 2 : t + 1]:
                first, second, own = map("abc".index, text[t - 2 : t + 1])
                logs[t] = np.log(table[:, 3 * first + second, own])
        return forward(logs)[0]

    past = [*"abcc", None, *"bacab"]
    assert_allclose(
        model.score([past, ["a"], past[:3]]), [score(past), 0, score(past[:3])], 0, 1e-12
    )
    futures = [score([*past, *more]) - score(past) for more in itertools.product("abc", repeat=3)]
    joint = np.exp(futures).reshape(3, 3, 3)
    expected = [joint.sum(axis=others) for others in [(1, 2), (0, 2), (0, 1)]]
    assert_allclose(model.forecast(past, 3).mean, expected)
    assert_allclose(model.filter().extend(past[:8]).extend(past[8:]).next_observation, expected[0])
    texts, states = model.sample(3, 1500, seed=0)
    result = fit(texts, 2, lags=2, starts=8)
    assert (result.parameters, result.observations) == (3 + 2 * 9 * 2, 3 * 1498)
    assert 0 < result.log_likelihood - model.score(texts).sum() < 40
    counts = np.ones((2, 3, 3, 3))
    for text, path in zip(texts, states, strict=True):
        ids = np.array(list(map("abc".index, text)))
        np.add.at(counts, (path[2:], ids[:-2], ids[1:-1], ids[2:]), 1)
    counted = tr.supervised(texts, states, lags=2, prior=2).emissions.table
    assert_allclose(counted, (counts / counts.sum(axis=3, keepdims=True)).reshape(2, 9, 3))


def several_columns():
    families = {
        "rt": tr.Regression([0.0, 3.0], SLOPES, [1.0, 0.5], lags=1),
        "hit": tr.BinomialRegression([-1.0, 1.0], SLOPES[:, :, 1:]),
        "key": tr.CategoricalRegression(
            [[0, 1, 0], [0, -1, 1]], [[[0], [1], [-1]]] * 2, list("pqr")
        ),
    }
    return sampled(tr.Combined(families, [[0], [1, 2], [0]]), [*families, "x", "z", "n"], [300])


def test_each_column_has_its_own_covariates():
    truth, (frame,) = several_columns()
    frame.loc[9, "z"] = np.nan
    rt, hit, x, z, n = (frame[[c]].to_numpy(float) for c in ("rt", "hit", "x", "z", "n"))
    logs = np.nan_to_num(stats.binom(n, expit([-1, 1] + z * [0.7, -0.5])).logpmf(hit))
    means = [0, 3] + rt[:-1] * [0.3, 0.1] + x[1:] * [0.7, -0.5]
    logs[1:] += stats.norm(means, np.sqrt([1, 0.5])).logpdf(rt[1:])
    keys = softmax(np.array([[0, 1, 0], [0, -1, 1]]) + x[:, :, None] * [0, 1, -1], axis=2)
    logs += np.log(keys[np.arange(300), :, frame["key"].map("pqr".index)])
    total, ahead = forward(logs)
    assert truth.score([frame])[0] == pytest.approx(total)
    mean = truth.forecast(frame, 1, [[1.0, 0.0, 10]]).mean[0]
    expected = [0.7, 2.5] + rt[-1] * [0.3, 0.1], 10 * expit([-1, 1]), [np.nan] * 2
    assert_allclose(mean, expected @ ahead[-1])

    frame["site"] = np.resize(["north", "south", "west"], 300)
    frame["twice"] = 2 * frame["x"]
    with pytest.warns(tr.TrainingWarning) as caught:
        result = fit(
            [frame],
            2,
            {"rt": "gaussian", "hit": "binomial", "key": "categorical"},
            emissions_on={"rt": ["x", "twice"], "HIT": ["z", "site"], "key": "x"},
            lags={"rt": 1},
            trials="n",
            transitions_on=["x"],
            starts=4,
        )
    assert ["leave out 1 " in str(w.message) for w in caught] == [True, False]
    assert "'twice' is constant, or follows" in result.notes[1]
    assert result.parameters == 5 + 2 * (4 + 4 + 4)
    assert 0 < result.log_likelihood - total < 30
    assert "hit.coefficients on site=west" in result.summary()
    assert abs(np.nanstd(result.model.residuals([frame])[0][:, 0]) - 1) < 0.1
    assert len(result.estimates()) > result.parameters


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("binomial", {}, "needs trials"),
        ("binomial", {"trials": 1}, "position 2: 3 successes are more than"),
        ("binomial", {"trials": "x"}, "0.5 is not a count"),
        ("poisson", {"exposure": "x"}, "-1 is negative"),
        ("poisson", {"exposure": "n"}, "cannot happen in an exposure of 0"),
        ("poisson", {"exposure": "s"}, "must be numbers"),
        ("poisson", {"exposure": "n", "emissions_on": "n"}, "copy it"),
        ("gaussian", {"exposure": "n"}, "goes with the family poisson or negbinomial"),
        ("poisson", {"trials": "n"}, "goes with the family"),
        ("bernoulli", {"emissions_on": "x"}, "3 is neither 0 nor 1"),
        ("vonmises", {"lags": 1}, "takes no lags"),
        ("poisson", {"emissions_on": {"w": ["x"]}}, "'w' is not an observed column"),
        ("poisson", {"shared": "x"}, "neither 'lags' nor"),
        ("categorical", {"lags": 40}, "more than the limit"),
    ],
)
def test_refusals(family, options, message):
    frame = pd.DataFrame({"y": [0, 1, 3], "x": [0.5, -1, 2], "n": [1, 0, 4], "s": list("aba")})
    with pytest.raises(TrelliumError, match=message):
        fit([frame], 2, family, columns=["y"], **options)


def test_separated_data_is_reported_until_it_has_a_prior():
    _, (frame,) = sampled(tr.PoissonRegression([0, 3], SLOPES), ["y", "x", "z"], [300])
    high = (frame["y"] > 7) * 1
    frame = frame.assign(sure=1 * (frame["x"] > 0), next=high.diff().fillna(0).abs(), y=high * 9.0)
    frame["y"] += frame["z"] / 2
    pieces = [frame[t : t + 10].assign(first=high[t]) for t in range(0, 300, 10)]
    for part, data, states, family, options in [
        ("emissions", [frame], 1, "bernoulli", {"columns": "sure", "emissions_on": ["x", "z"]}),
        ("transitions", [frame], 2, "gaussian", {"columns": "y", "transitions_on": "next"}),
        ("start", pieces, 2, "gaussian", {"columns": "y", "start_on": "first"}),
    ]:
        with pytest.warns(tr.TrainingWarning, match=f"separated.*the {part}.*prior=NormalPrior"):
            fit(data, states, family, starts=2, **options)
        with warnings.catch_warnings(action="error"):
            fit(data, states, family, starts=2, prior=tr.NormalPrior(0, 2.5), **options)


def test_the_command_line(cli, tmp_path):
    _, (frame,) = several_columns()
    frame.to_csv(tmp_path / "data.csv", index=False)
    frame[["x", "z", "n"]][:2].to_csv(tmp_path / "ahead.csv", index=False)
    normal = tr.NormalPrior(0, 0.5)
    for flags, family, options in [
        ("hit --family betabinomial --trials n", "betabinomial", {"trials": "n"}),
        ("hit --exposure n --prior 2", None, {"exposure": "n", "prior": 2}),
        ("key --emissions-on x", None, {"emissions_on": "x"}),
        ("key --lags 1", None, {"lags": 1}),
        (
            "rt:t,hit:binomial --trials n --lags rt=1 --emissions-on hit=z,hit=x "
            "--prior normal:0,.5",
            {"rt": "t", "hit": "binomial"},
            {
                "trials": "n",
                "lags": {"rt": 1},
                "emissions_on": {"hit": ["z", "x"]},
                "prior": normal,
            },
        ),
    ]:
        cli("fit", "data.csv", "--states", 1, "-o", "m.hmm", "--columns", *flags.split())
        columns = None if isinstance(family, dict) else flags.split()[0]
        expected = fit([frame], 1, family, columns=columns, starts=1, **options).log_likelihood
        assert float(cli("score", "data.csv", "-m", "m.hmm").stdout) == pytest.approx(
            expected, abs=1e-2
        )
        ahead = ["--covariates", "ahead.csv"] * (flags != "key --lags 1")
        table = cli("forecast", "data.csv", "-m", "m.hmm", "--steps", 2, *ahead).stdout
        assert ("p(symbol q)" if columns == "key" else "hit q0.95") in table
        assert len(cli("sample", "-m", "m.hmm", *ahead).stdout.splitlines()) >= 3
        cli("decode", "data.csv", "-m", "m.hmm")
    frame.assign(y=1 * (frame["x"] > 0)).to_csv(tmp_path / "sure.csv", index=False)
    flags = ["--states=1", "-om.hmm", "--columns=y", "--family=bernoulli", "--emissions-on=x"]
    assert "--prior normal:0,2.5" in cli("fit", "sure.csv", *flags).stdout
    assert "the kinds are" in cli("fit", "sure.csv", *flags, "--prior", "flat:1", fails=True).stderr


def test_plots_show_the_weights_and_the_curves():
    model, frames = of_kind("bernoulli")
    weights, curves = tr.plot_responses(model, frames).axes
    assert_allclose(weights.lines[1].get_ydata(), [-1.5, 1.2, 2.8])
    x, y = curves.lines[1].get_data()
    assert_allclose(y, expit(1 - 2 * x))
    model, frames = several_columns()
    assert len(tr.plot_model(model, frames).axes) == 1 + 4 * 2
    assert len(tr.plot_densities(model, frames).axes) == 3
    tr.plot_states(model, frames)
    model = HMM(START, STEPS, tr.LaggedCategorical(np.full((2, 2, 2), 0.5), list("GC")))
    for plot in tr.plot_model, tr.plot_densities, tr.plot_states:
        assert plot(model, [list("GCCGCG")]).axes
    assert tr.plot_model(model).axes


def test_saved_models_still_open():
    model, frames = several_columns()
    assert_allclose(HMM.load(SAVED / "format3-columns.hmm").score(frames), model.score(frames))
    assert HMM.load(SAVED / "format3-contexts.hmm").emissions.table[1, 0].tolist() == [0.2, 0.8]
    assert HMM.load(SAVED / "format3-exposed.hmm").emissions.expectations().sum() == 8
    assert_allclose(HMM.load(SAVED / "format3-binomial.hmm").emissions.expectations(), [[2], [7]])
    assert HMM.load(SAVED / "format3-betabinomial.hmm").emissions.typical == 30
    for kind in KINDS:
        model, frames = of_kind(kind, lengths=[9])
        assert_allclose(
            HMM.load(SAVED / f"format3-glm-{kind}.hmm").score(frames), model.score(frames)
        )
