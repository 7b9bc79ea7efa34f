"""Fits whose figures are published, or come from statsmodels or from direct maximisation."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from trellium import Bernoulli, Gamma, Gaussian, Poisson, VonMises, fit

TRACK = {"step": Gamma, "angle": VonMises}


@pytest.fixture
def series(data):
    return lambda name: pd.read_csv(data / "series" / f"{name}.csv")


def check(result, name, estimates, errors):
    assert result.model.emissions.parameters()[name].ravel() == pytest.approx(estimates, abs=2e-3)
    assert result.standard_errors()[name].ravel() == pytest.approx(errors, rel=0.02)


@pytest.mark.parametrize(("states", "best", "bic"), [(2, -342.318, 703.33), (3, -329.460, 700.98)])
def test_earthquakes(series, states, best, bic):
    result = fit([series("earthquakes")["count"]], states, Poisson, stationary=True)
    assert (result.log_likelihood, result.bic) == pytest.approx((best, bic), abs=0.01)


def test_interest_rates(series):
    result = fit([series("fedfunds")["fedfunds"]], 2, Gaussian, tied=True, stationary=True)
    assert result.log_likelihood == pytest.approx(-508.63592, abs=0.01)
    check(result, "means", [3.7088, 9.5568], [0.1767, 0.3000])
    check(result, "covariances", [4.4418] * 2, [0.4252] * 2)
    assert result.model.transitions[0, 0] == pytest.approx(0.9821, abs=1e-3)
    assert result.standard_errors()["transitions"][0, 0] == pytest.approx(0.0104, rel=0.02)


def test_interest_rates_with_a_lag(series):
    result = fit([series("fedfunds")], 2, columns=["fedfunds"], lags=1, tied=True, stationary=True)
    assert result.log_likelihood == pytest.approx(-264.71069, abs=0.01)
    check(result, "intercepts", [0.7245, -0.0989], [0.2887, 0.1184])
    check(result, "coefficients", [0.7631, 1.0612], [0.0337, 0.0185])


def test_share_prices(series):
    result = fit([series("sp500")["ret"]], 2, stationary=True)
    assert result.log_likelihood == pytest.approx(-7132.67226, abs=0.01)
    check(result, "covariances", [3.2563, 0.4680], [0.1456, 0.0206])


def test_elk(series):
    result = fit([track for _, track in series("elk").groupby("ID")], 2, TRACK)
    assert result.log_likelihood == pytest.approx(-1895.669, abs=0.01)
    means = result.model.emissions.families["step"].means
    assert means.ravel() == pytest.approx([0.374, 3.244], abs=0.01)


def test_elk_near_water(series):
    tracks = [track for _, track in series("elk").groupby("ID")]
    result = fit(tracks, 2, TRACK, transitions_on=["dist_water"])
    assert result.log_likelihood == pytest.approx(-1887.446, abs=0.01)
    means, logit = result.model.emissions.families["step"].means, result.model.transition_family
    assert means.ravel() == pytest.approx([0.353, 3.333], abs=0.01)
    assert logit.logits[[0, 1], [1, 0]] == pytest.approx([-2.04, -0.71], abs=0.02)
    assert logit.slopes[[0, 1], [1, 0], 0] == pytest.approx([-0.37, 1.06], abs=0.02)


def test_chromatin_marks(data):
    with gzip.open(data / "genomes" / "marks.tsv.gz") as stream:
        marks = pd.read_csv(stream, sep="\t", skiprows=1)
    model = fit([marks], 4, Bernoulli, starts=4).model
    shares = model.posteriors([marks])[0]
    expected = shares.T @ marks.to_numpy() / shares.sum(axis=0)[:, None]
    assert model.emissions.probabilities == pytest.approx(expected, abs=1e-3)
    promoter = model.emissions.probabilities[:, model.columns.index("H3K4me3")]
    assert np.sort(promoter)[[0, -1]] == pytest.approx([0, 0.8], abs=0.2)


def test_hamiltons_business_cycle(data):
    script = Path(__file__).parents[2] / "examples" / "hamilton.py"
    printed = subprocess.check_output(
        [sys.executable, script, data / "series" / "gnp.csv"], text=True
    )
    assert "Log-likelihood -181.263" in printed
    assert "1.1635 (0.0745)" in printed
