"""Counts of whole words, and of the pairs of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trellium.arrays import Ints
from trellium.ciphers.ngrams import Ngrams, order_for, window_codes
from trellium.kernels.ciphers.proofreading import CODE_MASK, LETTER_FACTOR, WORD_FACTOR, Lexicon

_NOVELTY, _DISCOUNT, _WEIGHT = 0.05, 0.85, 0.9  # `Lexicon` explains these
_SPELLING_ORDER = 4
_MOST_CLASSES, _FEWEST_TO_CLASSIFY, _CLASS_ROUNDS = 200, 4, 12
_LONGEST_WORD = 60


@dataclass(frozen=True)
class Words:
    """Two tables, each with codes in increasing order as its first row, and how words are spelled.

    `singles` goes on with each word's count, how many different words came before it and after it,
    and its class. `pairs` goes on with the count of each pair that recurs. `class_pairs` counts
    the different pairs of words for each pair of classes. `spellings` counts each word once.
    """

    singles: Ints
    pairs: Ints
    class_pairs: Ints
    spellings: Ngrams

    @staticmethod
    def count(letters: Ints, space: int) -> "Words":
        """Count a text in which a space ends every word."""
        codes = _word_codes(letters, space)
        words, places, ids, counts = np.unique_all(codes)
        pair_codes = (codes * WORD_FACTOR + np.roll(codes, -1)) & CODE_MASK
        pairs, firsts, seen = np.unique(pair_codes, return_index=True, return_counts=True)
        left, right = ids[firsts], np.roll(ids, -1)[firsts]
        before, after = (np.bincount(each, minlength=len(words)).clip(1) for each in (right, left))
        classes, class_pairs = _classes(left, right, before + after)
        singles = np.array([words, counts, before, after, classes])
        return Words(
            singles,
            np.array([pairs[seen > 1], seen[seen > 1]]),
            class_pairs,
            _spellings(letters, space, places),
        )

    @cached_property
    def lexicon(self) -> Lexicon:
        """Word bigrams under Kneser-Ney smoothing, which fall back on spelling."""
        (words, counts, before, after, classes), (pairs, pair_counts) = self.singles, self.pairs
        chances, spare = before * (1 - _NOVELTY) / max(before.sum(), 1), _DISCOUNT * after / counts
        expected = (
            np.outer(self.class_pairs.sum(axis=1), self.class_pairs.sum(axis=0))
            / self.class_pairs.sum()
        )
        # Smoothed, so that no class is impossible after another.
        lifts = 0.9 * (self.class_pairs + 2) / (expected + 2) + 0.1
        return Lexicon(
            words,
            chances,
            counts,
            spare,
            classes,
            lifts,
            pairs,
            pair_counts,
            _DISCOUNT,
            _NOVELTY,
            _WEIGHT,
            self.spellings.costs,
        )


_ONE = np.ones(1, np.int64)
NO_WORDS = Words(
    np.empty((5, 0), np.int64), np.empty((2, 0), np.int64), _ONE[:, None], Ngrams(2, 1, _ONE, _ONE)
)


def spelling_order(base: int) -> int:
    return min(_SPELLING_ORDER, order_for(base))


def _classes(left: Ints, right: Ints, neighbours: Ints) -> tuple[Ints, Ints]:
    """Classes of words that keep like company, and how many of the pairs join each to each.

    Each round moves every word to the class whose neighbours are most like its own.
    """
    from scipy.sparse import csr_array  # slow to import, and needed only for training

    common = np.argsort(-neighbours, kind="stable")[: np.sum(neighbours >= 2 * _FEWEST_TO_CLASSIFY)]
    size = min(_MOST_CLASSES, len(common) // 20 + 2)
    classes = np.zeros(len(neighbours), np.int64)
    classes[common] = np.minimum(np.arange(len(common)) + 1, size - 1)

    def joined() -> Ints:
        cells = classes[left] * size + classes[right]
        return np.bincount(cells, minlength=size**2).reshape(size, size)

    for _ in range(_CLASS_ROUNDS):
        table, fits = joined() + 0.1, np.zeros((len(common), size))
        for word, other, counts in ((left, right, table), (right, left, table.T)):
            company = csr_array((np.ones(len(word)), (word, classes[other])), (len(classes), size))
            fits += company[common] @ np.log(counts / counts.sum(axis=1, keepdims=True)).T
        classes[common] = fits[:, 1:].argmax(axis=1) + 1
    return classes, joined()


def _spellings(letters: Ints, space: int, chosen: Ints) -> Ngrams:
    """The n-grams of the `chosen` words, each as if nothing but spaces came before it."""
    base, order = space + 1, spelling_order(space + 1)
    lengths = np.diff(np.flatnonzero(letters == space), prepend=-1)
    letters = letters[np.isin(np.arange(len(lengths)), chosen).repeat(lengths)]
    repeats = np.where(letters == space, order - 1, 1)
    codes = window_codes(letters.repeat(repeats), base, order)[repeats.cumsum() - repeats]
    return Ngrams(base, order, *np.unique(codes, return_counts=True))


def _word_codes(letters: Ints, space: int) -> Ints:
    ends = np.flatnonzero(letters == space)
    places = np.append(0, ends[:-1] + 1)
    codes, unfinished = np.zeros(len(ends), np.int64), np.flatnonzero(places < ends)
    for _ in range(_LONGEST_WORD):
        longer = codes[unfinished] * LETTER_FACTOR + letters[places[unfinished]] + 1
        codes[unfinished] = longer & CODE_MASK
        places[unfinished] += 1
        unfinished = unfinished[places[unfinished] < ends[unfinished]]
    return codes
