"""An animal's strategies, from its choices: a logistic regression in each hidden state.

On each trial a stimulus lies to the left (below 0) or to the right, and the animal chooses a side.
The sessions here are sampled, so that the answer is known. The picture is choices.png.
"""

import numpy as np
import pandas as pd

from trellium import HMM, Bernoulli, BernoulliRegression, NormalPrior, fit, plot_responses

# An engaged animal follows the stimulus. A biased one mostly goes right, or repeats itself.
strategies = BernoulliRegression(
    intercepts=[0.0, 1.0],
    coefficients=[[[0.0, 4.0]], [[1.0, 0.3]]],  # on the last choice, and on the stimulus
    lags=1,
)
animal = HMM([0.8, 0.2], [[0.98, 0.02], [0.04, 0.96]], strategies, columns=["choice", "stimulus"])
stimuli = np.random.default_rng(0).uniform(-1, 1, (20, 300))
drawn, true_states = animal.sample(covariates=list(stimuli), seed=0)
sessions = [pd.DataFrame(rows, columns=animal.columns) for rows in drawn]

# A weak prior keeps a weight finite even if some state never errs.
options = {"lags": 1, "emissions_on": ["stimulus"], "prior": NormalPrior(0, 2.5)}
one, two, three = (fit(sessions[:15], states, Bernoulli, **options) for states in (1, 2, 3))
print(two.summary())
assert two.bic < min(one.bic, three.bic)

weights = two.model.emissions.coefficients[:, 0]
errors = two.standard_errors()["coefficients"][:, 0]
assert (abs(weights - strategies.coefficients[:, 0]) < 3 * errors).all()

# Sessions that the models have not seen
held_out = sessions[15:]
gain = (two.model.score(held_out) - one.model.score(held_out)).sum() / (5 * 299) / np.log(2)
agreement = np.mean(two.model.posterior_decode(held_out).values == np.concatenate(true_states[15:]))
print(f"\nA second state gains {gain:.3f} bits a trial, and {agreement:.0%} of states are right.")
assert gain > 0.02
assert agreement > 0.8

# The next trial, if its stimulus is far to the left
chance = two.model.forecast(held_out[0], covariates=[-1.0]).mean.item()
print(f"The chance of then choosing the right is {chance:.2f}.")
assert abs(chance - animal.forecast(held_out[0], covariates=[-1.0]).mean.item()) < 0.1

plot_responses(two, sessions[:15], "choices.png")
