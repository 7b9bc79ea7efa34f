"""Forced alignment: when was each letter of a known word spoken?

A recogniser gives each frame of sound a score for every letter. The word is known, so the states
are its letters in order, and `viterbi` finds where each begins. No model is needed, only arrays.
The scores here are made up: the right letter is favoured, under a good deal of noise.
The picture is alignment.png.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse

from trellium import forward_backward, viterbi

alphabet, word, durations = "abcdefghijklmnopqrstuvwxyz", "trellis", [5, 9, 14, 8, 8, 11, 7]
letters = [alphabet.index(letter) for letter in word]

# What a neural network would hand over: frames x alphabet, as logarithms.
spoken = np.repeat(letters, durations)
logits = np.random.default_rng(0).normal(size=(len(spoken), len(alphabet)))
logits[np.arange(len(spoken)), spoken] += 2.5
network = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
print("frame by frame:", "".join(alphabet[best] for best in network.argmax(axis=1)))

# One state for each place in the word, so "l" has two, which read the same column. Each may last,
# or lead to the next. A sparse matrix lists just those arcs, so a transcript may be of any length.
states = len(word)
start, end = np.arange(states) == 0, np.arange(states) == states - 1
steps = sparse.eye_array(states) + sparse.eye_array(states, k=1)  # weights need not sum to 1

path = viterbi(start, steps, network, end=end, emits=letters).path
print("aligned:       ", "".join(word[state] for state in path))
assert (np.take(letters, path) == spoken).mean() > 0.95

# A beam drops the paths that fall far behind, which saves time on hours of sound.
assert (viterbi(start, steps, network, end=end, emits=letters, beam=30).path == path).all()

# The posteriors say how sure that is. They are by column, so here each state gets its own.
# Nothing in the sound parts one "l" from the next.
posteriors = forward_backward(start, steps, network[:, letters], end=end).posteriors
for state, letter in enumerate(word):
    frames = np.flatnonzero(path == state)
    expected = posteriors[:, state].sum()
    print(f"{letter}: frames {frames[0]} to {frames[-1]}; expected length {expected:.1f}")
assert abs(posteriors[:, 3].sum() - posteriors[:, 4].sum()) < 0.01

figure = Figure((7, 3), layout="constrained")
axes = figure.subplots()
axes.imshow(posteriors.T, cmap="Blues", origin="lower", aspect="auto")
axes.step(range(len(path)), path, where="mid", color="#d55e00")
axes.set(
    xlabel="frame",
    yticks=range(states),
    yticklabels=word,
    title="The best path, over the posteriors",
)
figure.savefig("alignment.png", dpi=130)
