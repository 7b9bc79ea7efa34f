"""Improving a key, one symbol at a time, by Gibbs sampling at a falling temperature."""

import math
from typing import NamedTuple

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount

_HOPELESS = 8.0  # a letter that is this many temperatures worse than the best is never drawn


class Windows(NamedTuple):
    """The n-grams that each symbol is in: those of s are from `bounds[s]` to `bounds[s + 1]`."""

    bounds: Ints
    ends: Array  # unsigned; the position at which the n-gram ends
    weights: Array  # unsigned; what its code grows by when the symbol's letter grows by 1
    counts: Ints  # how often each symbol occurs


class Prices(NamedTuple):
    """What a key is charged for. `ciphers.puzzle` explains the terms."""

    ngrams: Array  # bytes, for every code
    nats: float  # in one unit of `ngrams`
    log_gammas: Floats
    evenness: int
    reuse: float


class State(NamedTuple):
    """A key, and what is kept in step with it."""

    key: Ints
    codes: Array  # unsigned; the plaintext's n-gram at each position
    uses: Ints  # how often each letter occurs
    homophones: Ints  # how many symbols each letter has


@no_refcount
def _assign(windows: Windows, state: State, symbol: int, sign: int) -> None:
    """Write the symbol's letter into the plaintext (1), or rub it out (-1)."""
    letter = state.key[symbol]
    state.uses[letter] += sign * windows.counts[symbol]
    state.homophones[letter] += sign
    for entry in range(windows.bounds[symbol], windows.bounds[symbol + 1]):
        state.codes[windows.ends[entry]] += sign * letter * windows.weights[entry]


@no_refcount
def letter_cost(prices: Prices, uses: int, homophones: int) -> float:
    """The nats that it takes to say which of its symbols a letter has, and is written with."""
    if homophones == 0:
        return 0.0
    weight = prices.evenness * homophones
    choosing: float = prices.log_gammas[uses + weight] - prices.log_gammas[weight]
    return choosing + prices.reuse * (homophones - 1)


@no_refcount
def _price(windows: Windows, prices: Prices, state: State, symbol: int, costs: Floats) -> None:
    """What each letter would cost in the place of a symbol that has been rubbed out."""
    for letter in range(len(costs)):
        costs[letter] = 0.0
    for entry in range(windows.bounds[symbol], windows.bounds[symbol + 1]):
        code, step = state.codes[windows.ends[entry]], windows.weights[entry]
        for letter in range(len(costs)):
            costs[letter] += prices.ngrams[code]
            code += step
    for letter in range(len(costs)):
        uses, homophones = state.uses[letter], state.homophones[letter]
        after = letter_cost(prices, uses + windows.counts[symbol], homophones + 1)
        costs[letter] = costs[letter] * prices.nats + after - letter_cost(prices, uses, homophones)


@no_refcount
def draw(costs: Floats, temperature: float, uniform: float) -> int:
    """A letter, with odds of exp(-cost / temperature). `costs` is overwritten."""
    least, total = math.inf, 0.0
    for letter in range(len(costs)):
        if costs[letter] < least:
            least = costs[letter]
    for letter in range(len(costs)):
        if costs[letter] - least < _HOPELESS * temperature:
            total += math.exp((least - costs[letter]) / temperature)
        costs[letter] = total
    letter = 0
    while letter < len(costs) - 1 and costs[letter] <= uniform * total:
        letter += 1
    return letter


@kernel
@no_refcount
def anneal(
    windows: Windows,
    prices: Prices,
    state: State,
    free: Ints,
    temperatures: Floats,
    uniforms: Floats,
    costs: Floats,
) -> None:
    """At each temperature, draw a new letter for each `free` symbol in turn.

    `uniforms` has a random number for each draw, and `costs` a spare cell for each letter.
    """
    for sweep in range(len(temperatures)):
        for turn in range(len(free)):
            symbol = free[turn]
            _assign(windows, state, symbol, -1)
            _price(windows, prices, state, symbol, costs)
            state.key[symbol] = draw(costs, temperatures[sweep], uniforms[sweep, turn])
            _assign(windows, state, symbol, 1)
