"""Pricing a whole plaintext by its words, and improving a key by changes and swaps of letters."""

import math
from typing import NamedTuple

from trellium.arrays import Array, Floats, Ints
from trellium.kernels.ciphers.annealing import Prices, draw, letter_cost
from trellium.kernels.compiler import kernel, no_refcount

# A word's code is a hash of its letters, and a pair's of its words. Saved models hold such codes.
LETTER_FACTOR, WORD_FACTOR, CODE_MASK = 5_000_011, 7_368_787, 2**31 - 1
_HOPELESS = 20.0  # nats lost on the n-grams that whole words will not win back


class Lexicon(NamedTuple):
    """The codes of words and of pairs of them, each in increasing order, and their chances."""

    words: Ints
    chances: Floats
    counts: Ints
    spare: Floats  # the share of the next word's chance that does not depend on this one
    classes: Ints  # of each word. Class 0 holds the rare words and the unknown.
    lifts: Floats  # how much likelier than usual each class is after each other
    pairs: Ints
    pair_counts: Ints
    discount: float  # taken from each pair's count
    novelty: float  # the chance that a word is not looked up but spelled
    weight: float  # of the words, against the n-grams of running text
    spellings: Array  # costs, in the units of `Prices`, of the n-grams within distinct words


class Page(NamedTuple):
    """A cipher, and room to work in."""

    text: Ints
    counts: Ints  # of each symbol
    free: Ints
    base: int
    order: int
    uses: Ints
    homophones: Ints


@no_refcount
def _find(codes: Ints, code: int) -> int:
    low, high = 0, len(codes)
    while low < high:
        middle = (low + high) // 2
        if codes[middle] < code:
            low = middle + 1
        else:
            high = middle
    return low if low < len(codes) and codes[low] == code else -1


@no_refcount
def _writing_cost(page: Page, prices: Prices, key: Ints) -> float:
    for letter in range(page.base):
        page.uses[letter] = page.homophones[letter] = 0
    for symbol in range(len(key)):
        page.uses[key[symbol]] += page.counts[symbol]
        page.homophones[key[symbol]] += 1
    cost = 0.0
    for letter in range(page.base):
        cost += letter_cost(prices, page.uses[letter], page.homophones[letter])
    return cost


@no_refcount
def _ngram_cost(page: Page, prices: Prices, key: Ints) -> float:
    """The cost under the n-grams."""
    cells = len(prices.ngrams)
    code, cost = cells - 1, 0.0  # spaces stand before the text
    for at in range(len(page.text)):
        oldest = key[page.text[at - page.order]] if at >= page.order else page.base - 1
        code = code * page.base - oldest * cells + key[page.text[at]]
        cost += prices.ngrams[code]
    return cost * prices.nats


@no_refcount
def _share(lexicon: Lexicon, before: int, word_class: int) -> float:
    """What a word's own chance is multiplied by after the word `before`, which is -1 if unknown."""
    share: float = lexicon.lifts[lexicon.classes[before] if before >= 0 else 0, word_class]
    return share * lexicon.spare[before] if before >= 0 else share


@no_refcount
def _paired(lexicon: Lexicon, before: int, code: int) -> float:
    """The chance that a word gains from having been seen after the word `before`."""
    if before < 0:
        return 0.0
    pair = _find(lexicon.pairs, (lexicon.words[before] * WORD_FACTOR + code) & CODE_MASK)
    count = lexicon.pair_counts[pair] - lexicon.discount if pair >= 0 else 0.0
    chance: float = count / lexicon.counts[before]
    return chance


@no_refcount
def _word_cost(page: Page, prices: Prices, lexicon: Lexicon, key: Ints) -> float:
    """The cost of each word given the one before it."""
    cells = len(lexicon.spellings)
    cost, spelling, ngram, code, before = 0.0, 0.0, cells - 1, 0, -1
    for symbol in page.text:
        ngram = (ngram * page.base + key[symbol]) % cells
        spelling += lexicon.spellings[ngram] * prices.nats
        if key[symbol] < page.base - 1:
            code = (code * LETTER_FACTOR + key[symbol] + 1) & CODE_MASK
            continue
        word = _find(lexicon.words, code)
        if word < 0:
            share = _share(lexicon, before, 0)
            cost += spelling - math.log(lexicon.novelty * share)
        else:
            chance = lexicon.chances[word] + lexicon.novelty * math.exp(-spelling)
            cost -= math.log(
                chance * _share(lexicon, before, lexicon.classes[word])
                + _paired(lexicon, before, code)
            )
        spelling, ngram, code, before = 0.0, cells - 1, 0, word
    return cost


@no_refcount
def _blended(page: Page, prices: Prices, lexicon: Lexicon, key: Ints, ngrams: float) -> float:
    """The plaintext's cost, from that under the `ngrams` and, if any are known, the words."""
    if len(lexicon.words) == 0:
        return ngrams
    return lexicon.weight * _word_cost(page, prices, lexicon, key) + (1 - lexicon.weight) * ngrams


@kernel
@no_refcount
def key_cost(page: Page, prices: Prices, lexicon: Lexicon, key: Ints) -> float:
    """The nats that it takes to describe the cipher, but for a term that no key changes."""
    ngrams = _ngram_cost(page, prices, key)
    return _writing_cost(page, prices, key) + _blended(page, prices, lexicon, key, ngrams)


@no_refcount
def _change(page: Page, key: Ints, symbol: int, letter: int, swap: bool) -> None:
    """Give the symbol the letter. In a swap, whichever had that letter gets the symbol's."""
    old = key[symbol]
    if swap:
        for other in page.free:
            if key[other] == letter:
                key[other] = old
    key[symbol] = letter


@kernel
@no_refcount
def proofread(
    page: Page,
    prices: Prices,
    lexicon: Lexicon,
    key: Ints,
    trial: Ints,
    temperatures: Floats,
    uniforms: Floats,
    moves: Floats,
    options: Floats,
) -> None:
    """Anneal `key`, and leave in `options` what each letter would cost for each free symbol.

    `moves` has a spare cell for each letter and, if swaps are to be tried, as many again.
    """
    choices = options.shape[1]
    for sweep in range(len(temperatures)):
        for turn in range(len(page.free)):
            symbol = page.free[turn]
            now = _writing_cost(page, prices, key) + _ngram_cost(page, prices, key)
            for move in range(len(moves)):
                for each in range(len(key)):
                    trial[each] = key[each]
                _change(page, trial, symbol, move % choices, move >= choices)
                cost, ngrams = _writing_cost(page, prices, trial), _ngram_cost(page, prices, trial)
                if cost + ngrams < now + _HOPELESS:
                    cost += _blended(page, prices, lexicon, trial, ngrams)
                else:
                    cost = math.inf
                moves[move] = cost
                if move < choices or cost < options[symbol, move % choices]:
                    options[symbol, move % choices] = cost
            move = draw(moves, temperatures[sweep], uniforms[sweep, turn])
            _change(page, key, symbol, move % choices, move >= choices)
