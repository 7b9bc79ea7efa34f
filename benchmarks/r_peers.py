"""Visits, choices and counts beside R's msm and depmixS4, and dynamax's logistic regression.

R is the `Rscript` on the path, or the one that RSCRIPT names, with both packages installed.
"""

import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measure import best_time, corpus, print_table

import trellium as tr

BOTH_WAYS = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
SEEN = {"seen": True, "allowed": BOTH_WAYS}
MISCLASSIFIED = {
    "allowed": [(1, 2), (1, 4), (2, 3), (2, 4), (3, 4)],
    "misclassified": [(1, 2), (2, 1), (2, 3), (3, 2)],
    "seen": "first",
    "exact": 4,
}
CHOICE_ON = ["s1", "s2", "prev_choice", "prev_answer"]


def table(name):
    return pd.read_csv(corpus(f"series/{name}.csv"))


def jobs():
    """For each model in r_peers.R: the data, the states, the family and the options of `fit`."""
    cav = tr.read_sequences(
        table("cav"), ["state", "sex", "dage"], sequence_column="PTNUM", times="years"
    )
    for name, options in {
        "seen": SEEN,
        "exact death": SEEN | {"exact": 4},
        "sex on two arcs": SEEN | {"exact": 4, "transitions_on": {"sex": [(1, 2), (1, 4)]}},
        "misclassified": MISCLASSIFIED,
        "and dage on an arc": MISCLASSIFIED | {"transitions_on": {"dage": [(1, 2)]}},
    }.items():
        yield (
            f"cav, {name}",
            cav,
            4,
            None,
            options | {"columns": "state", "times": "years", "first_states": 1},
        )

    fev = tr.read_sequences(table("fev"), ["fev", "acute"], sequence_column="ptnum", times="days")
    decline = {"columns": "fev", "times": "days", "exact": {2: 999}, "left_to_right": True}
    yield "fev", fev, 3, tr.Gaussian, decline
    yield (
        "fev, acute on the means",
        fev,
        3,
        tr.Gaussian,
        decline | {"emissions_on": "acute", "shared": "acute"},
    )

    speed = table("speed")
    speed["before"] = speed.groupby("series").Pacc.shift()  # as depmixS4 has it act
    speed = tr.read_sequences(speed, ["rt", "correct", "Pacc", "before"], sequence_column="series")
    both = {"rt": tr.Gaussian, "correct": tr.Bernoulli}
    yield "speed", speed, 2, both, {}
    yield "speed, Pacc on the transitions", speed, 2, both, {"transitions_on": "before"}
    yield (
        "speed, and on both columns",
        speed,
        2,
        both,
        {"transitions_on": "before", "emissions_on": "Pacc"},
    )

    rat = tr.read_sequences(table("rat"), ["choice", *CHOICE_ON], sequence_column="session")
    yield "rat", rat, 2, tr.Bernoulli, {"emissions_on": CHOICE_ON}

    trial = tr.read_sequences(
        table("respiratory"), ["outcome", "active", "baseline"], sequence_column="subject"
    )
    yield "respiratory", trial, 2, tr.Bernoulli, {"columns": "outcome"}
    yield (
        "respiratory, covariates on the start",
        trial,
        2,
        tr.Bernoulli,
        {"start_on": ["active", "baseline"]},
    )

    deaths = table("seatbelts").assign(price=lambda own: 100 * own.PetrolPrice - 10)
    options = {"columns": "DriversKilled", "emissions_on": "price", "exposure": "kms"}
    yield "seatbelts", deaths[["DriversKilled", "price", "kms"]], 2, tr.Poisson, options


def timed_fit(data, states, family, options):
    def job():
        result = tr.fit(data, states, family, progress=False, **options)
        result.standard_errors()
        return result

    return job().log_likelihood, best_time(job, 1.0, 3)


def beside_r():
    script = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if script is None:
        sys.exit("This benchmark needs R, with the packages msm and depmixS4.")
    command = [script, Path(__file__).with_suffix(".R"), corpus("series")]
    lines = subprocess.check_output(command, text=True).splitlines()
    theirs = {
        name: (float(found), float(taken))
        for name, found, taken in (line.split("\t") for line in lines)
    }
    ratios = []
    for name, *arguments in jobs():
        found, seconds = timed_fit(*arguments)
        expected, peer = theirs[name]
        ratios.append(peer / seconds)
        yield name, f"{found:.3f}", f"{expected:.3f}", f"{seconds * 1e3:.0f}", f"{ratios[-1]:.1f}"
    yield "geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.1f}"


def beside_dynamax():
    """It takes sequences of one length, so the sessions are joined. It has no standard errors."""
    import jax
    from dynamax.hidden_markov_model import LogisticRegressionHMM

    rat = table("rat")[["choice", *CHOICE_ON]]
    choices = jax.numpy.array(rat.choice.to_numpy())
    inputs = jax.numpy.array(rat[CHOICE_ON].to_numpy())
    model = LogisticRegressionHMM(2, len(CHOICE_ON))
    first, properties = model.initialize(jax.random.PRNGKey(0))

    def theirs():
        fitted, _ = model.fit_em(first, properties, choices, inputs, num_iters=50, verbose=False)
        return float(model.marginal_log_prob(fitted, choices, inputs))

    found, seconds = timed_fit(rat, 2, tr.Bernoulli, {"emissions_on": CHOICE_ON})
    expected = theirs()
    ratio = best_time(theirs, 0, 2) / seconds
    yield (
        "rat, as one sequence",
        f"{found:.3f}",
        f"{expected:.3f}",
        f"{seconds * 1e3:.0f}",
        f"{ratio:.1f}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header = ["model", "log-likelihood", "the peer's", "ms", "times the peer"]
    print_table("The whole search with standard errors, against one start in R", header, beside_r())
    print_table("The same, against 50 steps of dynamax from one start", header, beside_dynamax())
