"""The course of an illness, from grades that were given at uneven visits and are sometimes wrong.

    python examples/clinic_visits.py

The patients are sampled from a made-up model, so that the fit can be checked against the truth.
The picture is clinic_visits.png.
"""

import numpy as np

from trellium import HMM, Categorical, TransitionRates, compare, fit, plot_chances

STATES = ["well", "mild", "severe", "dead"]

# Rates by the year. Smoking doubles the rate of falling ill, and changes no other.
rates = [[0, 0.15, 0, 0.02], [0, 0, 0.3, 0.05], [0, 0, 0, 0.4], [0, 0, 0, 0]]
slopes = np.zeros((4, 4, 1))
slopes[0, 1] = np.log(2)
grading = [[0.95, 0.05, 0, 0], [0.15, 0.75, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]]
truth = HMM(
    [1, 0, 0, 0],
    TransitionRates(rates, slopes, exact=[3]),
    Categorical(grading, STATES),
    STATES,
    columns=["grade", "smoker", "years"],
    levels={"smoker": ["no", "yes"]},
)
rng = np.random.default_rng(0)
years = [np.append(0, rng.uniform(0.3, 1.7, 11).cumsum()) for _ in range(600)]
habits = [[habit] * 12 for habit in rng.choice(["no", "yes"], 600).tolist()]
visits = truth.sample(covariates=habits, times=years, seed=rng).observations

# With a file of your own, this is: read_sequences(path, sequence_column="patient", times="years")
course = {
    "columns": ["grade"],
    "times": "years",
    "first_states": "well",
    "allowed": [("well", "mild"), ("mild", "severe"), *((state, "dead") for state in STATES[:3])],
    "exact": "dead",
    "misclassified": [("well", "mild"), ("mild", "well"), ("mild", "severe"), ("severe", "mild")],
}
plain = fit(visits, STATES, **course)
result = fit(visits, STATES, transitions_on={"smoker": [("well", "mild")]}, **course)
print(result.summary())

test = compare(plain, result)
print(f"\n{test}")
assert test.p_value < 0.001


def dead_in_ten_years(model):
    return model.transitions_over(10, {"smoker": "yes"})[0, 3]


low, high = result.interval(dead_in_ten_years)
print(f"\nOf the smokers who are well now, {low:.0%} to {high:.0%} will have died in ten years.")
assert low < dead_in_ten_years(truth) < high

plot_chances(result, path="clinic_visits.png")
