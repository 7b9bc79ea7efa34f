"""Break a homophonic cipher, first the textbook way and then with `decipher`."""

import numpy as np

from trellium import HMM, Categorical, LetterModel, baum_welch, decipher, encipher

LETTER = """
dear sister i have hidden the money under the third stone of the garden wall where we used to leave
messages when we were children do not tell the lawyer or anyone else in the house because i believe
that one of them has been reading my letters i shall take the early train on friday and wait for you
at the little hotel across the river if you do not come by noon i will know that something has gone
wrong and will go on to the coast alone burn this as soon as you have read it
"""
plain = "".join(LETTER.split())


def report(method, found):
    right = np.mean([a == b for a, b in zip(found, plain, strict=True)])
    print(f"{method}: {right:.0%} of the letters right\n  {found[:70]}...")
    return right


# Common letters get several numbers each, so counting the numbers gives little away.
(cipher,) = encipher(plain, symbols=40, seed=1)
print("The cipher:", *cipher[:20], "...")

# As a hidden Markov model: the states are letters, the transitions are those of English, and the
# emissions are the key. Lock the transitions, and let Baum-Welch learn the emissions.
english = LetterModel.english()
pairs = english.unspaced.pairs[:26, :26]
model = HMM(
    start=pairs.sum(axis=1) / pairs.sum(),
    transitions=pairs / pairs.sum(axis=1, keepdims=True),
    emissions=Categorical(np.full((26, 40), 1 / 40)),
    states=english.alphabet,
)
fit = baum_welch(
    model, [cipher], lock="transitions", restarts=20, max_iterations=100, tolerance=None
)
by_pairs = report("Letter pairs alone", "".join(fit.model.posterior_decode([cipher])[0]))

# Pairs of letters know too little of English. `decipher` starts in the same way, and then improves
# each key under runs of five letters.
solution = decipher(cipher)
assert report("decipher", solution.plaintext) > max(by_pairs, 0.95)
print("The symbols for e:", sorted(s for s, letter in solution.key.items() if letter == "e"))

# A short cipher has many keys that spell something, and the solver knows when it is guessing.
assert solution.convincing
assert not decipher(cipher[:40]).convincing
