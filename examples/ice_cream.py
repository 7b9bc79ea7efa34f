"""Eisner's ice cream diary: the three classic questions to ask of a hidden Markov model.

The weather is hidden. All that is known of a summer is how many ice creams were eaten each day.
"""

import numpy as np

from trellium import HMM, Categorical, baum_welch

model = HMM(
    start=[0.5, 0.5],
    transitions=[[0.8, 0.1], [0.1, 0.8]],
    end=[0.1, 0.1],
    emissions=Categorical([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], symbols=[1, 2, 3]),
    states=["cold", "hot"],
)
diary = [int(count) for count in "233232322313311121113121112332322"]
batch = [diary]  # every call takes a list of sequences

# 1. How likely is the diary? The forward algorithm adds up all 2 ** 33 kinds of summer.
probability = np.exp(model.score(batch)[0])
print(f"P(diary) = {probability:.9e}")
assert np.isclose(probability, 9.127564908e-19, atol=0)

# 2. What was the weather? Viterbi finds the likeliest summer, and posteriors say how sure it is.
weather = model.decode(batch)[0]
chances_of_heat = model.posteriors(batch)[0][:, 1]
for day in range(10, 16):
    print(f"day {day + 1}: ate {diary[day]}, {weather[day]}, P(hot) = {chances_of_heat[day]:.2f}")
assert weather.tolist() == ["hot"] * 13 + ["cold"] * 14 + ["hot"] * 6

# 3. Which model fits the diary better? Baum-Welch climbs from this one, and never goes down.
fit = baum_welch(model, batch)
print(fit)
print(fit.model.emissions.table.round(2))
assert fit.converged
assert (np.diff(fit.history) >= 0).all()
