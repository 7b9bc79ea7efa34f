"""Switching regressions beside statsmodels, and what an iteration costs in each family."""

import time
import warnings

import numpy as np
import pandas as pd
from measure import corpus, print_table
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import trellium as tr

ITERATIONS = 30


def least_seconds(job, repeats):
    times = []
    for _ in range(repeats + 1):  # the first compiles
        started = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - started)
    return min(times[1:]), result


def regressions():
    returns = pd.read_csv(corpus("series/sp500.csv"))["ret"]
    unrest = returns.abs().rolling(5).mean().shift(1)
    frame = pd.DataFrame({"ret": returns, "unrest": unrest}).dropna()
    y = frame["ret"].to_numpy()
    x = frame["unrest"].to_numpy()
    cases = {
        "plain": ({"stationary": True}, y, {}),
        "with a lag": ({"stationary": True, "lags": 1}, y[1:], {"exog": y[:-1]}),
        "mean on a covariate": ({"stationary": True, "emissions_on": "unrest"}, y, {"exog": x}),
        "transitions on a covariate": (
            {"transitions_on": "unrest"},
            y,
            {"exog_tvtp": np.column_stack([np.ones(len(x)), x])},
        ),
    }
    for name, (options, series, regressors) in cases.items():

        def ours(options=options):
            result = tr.fit([frame], 2, tr.Gaussian, columns="ret", **options)
            result.standard_errors()
            return result.log_likelihood

        def theirs(series=series, regressors=regressors):
            result = MarkovRegression(series, 2, switching_variance=True, **regressors).fit()
            return result.llf, result.bse

        (own, found) = least_seconds(ours, 5)
        (peer, (expected, _)) = least_seconds(theirs, 2)
        yield name, f"{found:.3f}", f"{expected:.3f}", f"{own * 1e3:.0f}", f"{peer / own:.1f}"


def iterations():
    chain, covariates = (
        0.85 * np.eye(3) + 0.05,
        np.random.default_rng(0).normal(size=(1, 100_000, 1)),
    )
    gaussian = tr.Gaussian([0, 2, 4], [1, 1, 1])
    leaving = 1 - np.eye(3)
    logit = tr.TransitionLogit(-2.5 * leaving, 0.5 * leaving[:, :, None])
    families = [
        gaussian,
        tr.Bernoulli([0.1, 0.5, 0.9]),
        tr.NegativeBinomial([2, 9, 30], [3, 3, 3]),
        tr.Gamma([1, 3, 9], [2, 2, 2], [0.1, 0.1, 0.1]),
        tr.VonMises([-2, 0, 2], [2, 2, 2]),
        tr.StudentT([0, 2, 4], [1, 1, 1], [5, 5, 5]),
        tr.Regression([0, 2, 4], [[[0.3]]] * 3, [1, 1, 1], lags=1),
    ]
    models = {type(each).__name__: tr.HMM(chain[0], chain, each) for each in families}
    models["Gaussian, stationary"] = tr.HMM("stationary", chain, gaussian)
    models["Gaussian, TransitionLogit"] = tr.HMM(chain[0], logit, gaussian)
    usual = {}
    for name, model in models.items():
        given = {"covariates": covariates} if "Logit" in name else {"length": 100_000}
        series = model.sample(seed=0, **given).observations[0]
        cells = []
        for length in (300, 5_000, 100_000):

            def train(model=model, batch=(series[:length],)):
                tr.baum_welch(model, list(batch), max_iterations=ITERATIONS, tolerance=None)

            seconds = least_seconds(train, 7)[0]
            cells.append(f"{seconds / usual.setdefault(length, seconds):.1f}")
        yield name, *cells


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ["sp500, 2 states", "log-likelihood", "statsmodels'", "ms", "times statsmodels"]
    print_table("The whole search with standard errors, against one start", header, regressions())
    header = ["3 states", "300 steps", "5,000", "100,000"]
    print_table("An iteration's time, as a multiple of the Gaussian's", header, iterations())
