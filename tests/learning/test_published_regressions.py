"""Emissions on covariates, against depmixS4, msm and direct calculation."""

import gzip

import numpy as np
import pandas as pd
import pytest

from trellium import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Categorical,
    Gaussian,
    NormalPrior,
    Poisson,
    TrainingWarning,
    fit,
)


def grouped(frame, column):
    return [own for _, own in frame.groupby(column)]


def test_speed_and_accuracy_on_the_pay_off(data):
    trials = pd.read_csv(data / "series" / "speed.csv")
    trials["before"] = trials.groupby("series")["Pacc"].shift()  # as depmixS4 has it act
    families = {"rt": Gaussian, "correct": Bernoulli}
    batch = grouped(trials, "series")
    result = fit(batch, 2, families, emissions_on=["Pacc"], transitions_on=["before"])
    assert (result.log_likelihood, result.parameters) == pytest.approx((-246.651297, 15), abs=0.01)
    correct, errors = result.model.emissions.families["correct"], result.standard_errors()
    slow = correct.intercepts[1].item(), correct.coefficients[1].item()
    assert slow == pytest.approx((1.145667, 2.150773), abs=0.01)
    slow = errors["correct.intercepts"][1].item(), errors["correct.coefficients"][1].item()
    assert slow == pytest.approx((0.592552, 1.195704), rel=0.02)


def test_a_rats_choices(data):
    sessions = grouped(pd.read_csv(data / "series" / "rat.csv"), "session")
    options = {"columns": ["choice"], "emissions_on": ["s1", "s2", "prev_choice", "prev_answer"]}
    with pytest.warns(TrainingWarning, match="separated.*'prev_choice'.*NormalPrior"):
        result = fit(sessions, 2, Bernoulli, **options)
    assert (result.log_likelihood, result.parameters) == pytest.approx((-2476.829778, 13), abs=0.01)
    held = fit(sessions, 2, Bernoulli, prior=NormalPrior(0, 2.5), **options)
    assert not held.notes
    assert 0 < result.log_likelihood - held.log_likelihood < 1


def test_deaths_on_the_roads(data):
    months = pd.read_csv(data / "series" / "seatbelts.csv")
    months["petrol"] = 100 * months["PetrolPrice"] - 10
    options = {"columns": ["DriversKilled"], "emissions_on": ["petrol"], "exposure": "kms"}
    result = fit([months], 2, Poisson, **options)
    assert (result.log_likelihood, result.parameters) == pytest.approx((-1076.750980, 7), abs=0.01)
    for name, estimates, errors in [
        ("intercepts", [-4.942107, -4.476131], [0.010782, 0.013793]),
        ("coefficients", [-0.121164, -0.112612], [0.007692, 0.009521]),
    ]:
        assert getattr(result.model.emissions, name).ravel() == pytest.approx(estimates, abs=1e-3)
        assert result.standard_errors()[name].ravel() == pytest.approx(errors, rel=0.02)


@pytest.mark.parametrize(
    ("family", "covariates", "best", "parameters"),
    [
        (Binomial, [], -182069.11, 5),
        (BetaBinomial, [], -43445.02, 7),
        (BetaBinomial, ["distance"], -42613.05, 9),
    ],
)
def test_methylation(data, family, covariates, best, parameters):
    sites = pd.read_csv(data / "genomes" / "methylation.tsv.gz", sep="\t")
    sites["distance"] = np.log(sites["pos"].diff())
    result = fit([sites], 2, family, columns=["X"], trials="N", transitions_on=covariates)
    assert (result.log_likelihood, result.parameters) == pytest.approx((best, parameters), abs=0.01)


@pytest.mark.parametrize(("lags", "accuracy"), [(0, 0.802), (2, 0.906)])
def test_genes(data, lags, accuracy):
    with gzip.open(data / "genomes" / "ecoli.fa.gz", "rt") as stream:
        bases = list("".join(line.strip().upper() for line in stream if line[0] != ">"))
    bases = [base if base in "ACGT" else None for base in bases]
    states = np.zeros(len(bases), int)
    genes = pd.read_csv(data / "genomes" / "ecoli.genes.bed", sep="\t", header=None)
    for begin, end, strand in genes[[1, 2, 5]].itertuples(index=False):
        states[begin:end] = np.arange(end - begin) % 3 + (1 if strand == "+" else 4)
    half = len(bases) // 2
    options = {"lags": lags, "labels": [states[:half]], "prior": 2}
    model = fit([bases[:half]], 7, Categorical, starts=1, **options).model
    found = model.decode([bases[half:]])[0]
    # The figures leave open how overlaps were labelled, and how counts were smoothed.
    assert accuracy - 0.002 < np.mean(found == states[half:]) < accuracy + 0.025
