"""Making a cipher, for an exercise or to measure the solver."""

from collections import Counter

import numpy as np

from trellium.limits import MAX_CIPHER_SYMBOLS, check_count, check_limit
from trellium.vocabulary import composed


def encipher(plaintext: str, symbols: int | None = None, *, seed: int = 0) -> list[list[int]]:
    """The words of `plaintext`, with a number for each character, under a random key.

    By default each letter has one number. With more `symbols` than letters the cipher is
    homophonic: common letters get several numbers, and use any of them at random.

    >>> [len(word) for word in encipher("attack at dawn")]
    [6, 2, 4]
    """
    check_count(seed, "the seed", 0)
    words = composed(plaintext).split()
    counts = Counter("".join(words))
    total = len(counts) if symbols is None else symbols
    check_count(total, "the number of symbols", len(counts))
    check_limit(total, MAX_CIPHER_SYMBOLS, "symbols")
    if not counts:
        return []
    rng = np.random.default_rng(seed)
    numbers = rng.permutation(total).tolist()
    homophones = {letter: [numbers.pop()] for letter in counts}
    for number in numbers:  # to the letter whose symbols would stand out most
        busiest = max(counts, key=lambda letter: counts[letter] / len(homophones[letter]))
        homophones[busiest].append(number)
    draws = iter(rng.random(counts.total()).tolist())
    return [[homophones[c][int(next(draws) * len(homophones[c]))] for c in word] for word in words]
