"""Counts of words and of pairs of words, with their classes and spellings, for proofreading."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.ciphers.ngrams import Ngrams, order_for, window_codes
from trellium.kernels.ciphers import BLANK, CODE_MASK, LETTER_FACTOR, WORD_FACTOR, Lexicon

# What is no letter. Of several in a row, the lowest counts. Saved models hold these numbers.
APOSTROPHE, HYPHEN, DASH, COMMA, DIGIT, STOP = range(BLANK - 1, BLANK - 7, -1)

# `Lexicon` explains these three.
_NOVELTY = 0.025
_DISCOUNT = 0.8
_WEIGHT = 0.9
_WEIGHT_OF_USE = 40  # weights are whole numbers, and a listed word's may be far less than this
_LONGEST_IN_SPELLING = 4  # longer n-grams are too sure of how a new name is spelled
_MOST_CLASSES = 100
_FEWEST_TO_CLASSIFY = 4
_CLASS_ROUNDS = 12
_LONGEST_WORD = 60


def spaced(ids: Ints, space: int) -> Ints:
    """Letters and marks as words alone, each ended by `space`. Apostrophes are dropped."""
    ids = ids[ids != APOSTROPHE]
    in_word = ids >= 0
    words: Ints = np.where(in_word, ids, space)[in_word | np.roll(in_word, 1)]
    return words


def marked(ids: Ints) -> Ints:
    """Letters and marks as words, each ended by BLANK. Punctuation is a word too, as is the 's."""
    ids = np.concatenate([[STOP], ids, [BLANK]], dtype=ids.dtype)
    in_word = ids >= 0
    firsts = np.flatnonzero(in_word | np.append(True, in_word[:-1]))
    dashed = np.logical_or.reduceat((ids == HYPHEN) | (ids == DASH), firsts)
    alone = np.diff(firsts, append=len(ids)) == 1
    ids = np.minimum.reduceat(ids, firsts)
    ids[(ids == APOSTROPHE) & ~alone] = BLANK  # a quotation mark
    ids[(ids == DASH) | ((ids == HYPHEN) & ~alone)] = COMMA
    signed = dashed & (ids == STOP)  # the name of an author is likely to follow
    # A mark has a blank on either side, but an apostrophe stays with the letters after it.
    cells = np.tile(np.array([BLANK, 0, BLANK, DASH, BLANK], ids.dtype), (len(ids), 1))
    cells[:, 1] = ids
    kept = np.column_stack([ids < BLANK, np.ones_like(signed), ids < APOSTROPHE, signed, signed])
    words: Ints = cells[kept][1:]
    return words


class WordList(NamedTuple):
    """Words that are known from elsewhere than the prose."""

    letters: Ints  # with BLANK after each word
    chances: Floats  # they leave the rest of 1 to the prose
    kinds: Ints  # such as parts of speech, from 1, or 0 if unknown. Rare words are classed by them.


_NO_LIST = WordList(np.empty(0, np.int16), np.empty(0), np.empty(0, np.int64))


@dataclass(frozen=True)
class Words:
    """Two tables, each with codes in increasing order as its first row, and how words are spelled.

    `singles` goes on with each word's count, its weight where the word before is no guide, how many
    different words came after it, and its class. `pairs` goes on with each pair's count.
    `class_pairs` counts the different pairs of words for each pair of classes.
    """

    singles: Ints
    pairs: Array
    class_pairs: Ints
    spellings: Ngrams

    @staticmethod
    def count(ids: Ints, space: int, listed: WordList = _NO_LIST) -> "Words":
        """Count words in the letters and marks of some prose, and add those only `listed`."""
        texts = [marked(ids), spaced(ids, BLANK), listed.letters]
        letters = np.concatenate(texts)
        codes, firsts, words, _ = np.unique_all(_word_codes(letters))
        ends = np.cumsum([np.count_nonzero(text == BLANK) for text in texts])
        with_marks, without_marks, in_list = np.split(words, ends[:-1])

        size = len(codes)
        left, right, seen = _pairs(with_marks, without_marks, size)
        before = np.bincount(right, minlength=size)
        after = np.bincount(left, minlength=size)
        counts = np.bincount(left, seen, size)
        kinds = np.zeros(size, np.int64)
        kinds[in_list] = listed.kinds
        classes, class_pairs = _classes(left, right, before + after, kinds)
        total = _WEIGHT_OF_USE * before.sum() / (1 - listed.chances.sum())
        listings = np.ceil(total * np.bincount(in_list, listed.chances, size))
        weights = _WEIGHT_OF_USE * before + listings
        singles = np.array([codes, counts.clip(1), weights, after.clip(1), classes], np.int64)
        pair_codes = (codes[left] * WORD_FACTOR + codes[right]) & CODE_MASK
        pair_codes, first_pairs = np.unique(pair_codes, return_index=True)

        is_first = np.zeros(len(words), np.bool_)
        is_first[firsts] = True
        pairs = np.array([pair_codes, seen[first_pairs]], np.int32)
        return Words(singles, pairs, class_pairs, _spellings(letters, space, is_first))

    @property
    def punctuated(self) -> bool:
        return (STOP + 1) & CODE_MASK in self.singles[0]

    @cached_property
    def lexicon(self) -> Lexicon:
        """Word bigrams under Kneser-Ney smoothing, which fall back on classes and on spelling."""
        words, counts, weights, after, classes = self.singles
        joined = self.class_pairs
        expected = np.outer(joined.sum(axis=1), joined.sum(axis=0)) / joined.sum()
        return Lexicon(
            words=words,
            chances=weights * ((1 - _NOVELTY) / max(weights.sum(), 1)),
            counts=counts,
            spare=_DISCOUNT * after / counts,
            classes=classes,
            lifts=0.9 * (joined + 2) / (expected + 2) + 0.1,  # so that none is impossible
            pairs=self.pairs[0],
            pair_counts=self.pairs[1],
            discount=_DISCOUNT,
            novelty=_NOVELTY,
            weight=_WEIGHT,
            spellings=self.spellings.costs,
        )


_ONE = np.ones(1, np.int64)
NO_WORDS = Words(
    np.empty((5, 0), np.int64), np.empty((2, 0), np.int32), _ONE[:, None], Ngrams(2, 1, _ONE, _ONE)
)


def _word_codes(letters: Ints) -> Ints:
    ends = np.flatnonzero(letters == BLANK)
    positions = np.append(0, ends[:-1] + 1)
    codes = np.zeros(len(ends), np.int64)
    unfinished = np.flatnonzero(positions < ends)
    for _ in range(_LONGEST_WORD):
        longer = codes[unfinished] * LETTER_FACTOR + letters[positions[unfinished]] + 1
        codes[unfinished] = longer & CODE_MASK
        positions[unfinished] += 1
        unfinished = unfinished[positions[unfinished] < ends[unfinished]]
    return codes


def _pairs(with_marks: Ints, without_marks: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    """The first word, second word and count of each pair. A cipher may have marks or lack them."""
    (pairs, counts), (others, other_counts) = (
        np.unique(words * size + np.roll(words, -1), return_counts=True)
        for words in (with_marks, without_marks)
    )
    # A pair that is seen only once, and across a mark, says little. Every word still gets one.
    new = ~np.isin(others, pairs) & ((other_counts > 1) | ~np.isin(others % size, with_marks))
    left, right = np.divmod(np.append(pairs, others[new]), size)
    return left, right, np.append(counts, other_counts[new])


def _classes(left: Ints, right: Ints, neighbours: Ints, kinds: Ints) -> tuple[Ints, Ints]:
    """Classes of words that keep like company, and how many of the pairs join each to each.

    Each round moves every word to the class whose neighbours are most like its own. Words with
    too few neighbours for that have a class for each of their `kinds`.
    """
    from scipy.sparse import csr_array  # slow to import, and needed only for training

    common = np.argsort(-neighbours, kind="stable")[: np.sum(neighbours >= 2 * _FEWEST_TO_CLASSIFY)]
    size = min(_MOST_CLASSES, len(common) // 20 + 2)
    classes = np.zeros(len(neighbours), np.int64)
    classes[common] = np.minimum(np.arange(len(common)) + 1, size - 1)

    def joined(size: int) -> Ints:
        cells = classes[left] * size + classes[right]
        return np.bincount(cells, minlength=size**2).reshape(size, size)

    for _ in range(_CLASS_ROUNDS):
        table = joined(size) + 0.1
        fits = np.zeros((len(common), size))
        for word, other, counts in ((left, right, table), (right, left, table.T)):
            company = csr_array((np.ones(len(word)), (word, classes[other])), (len(classes), size))
            fits += company[common] @ np.log(counts / counts.sum(axis=1, keepdims=True)).T
        classes[common] = fits[:, 1:].argmax(axis=1) + 1
    classes = np.where((classes == 0) & (kinds > 0), size - 1 + kinds, classes)
    return classes, joined(size + kinds.max())


def _spellings(letters: Ints, space: int, chosen: Bools) -> Ngrams:
    """The n-grams of the `chosen` words, as if nothing but spaces came before each."""
    base = space + 1
    order = min(order_for(base), _LONGEST_IN_SPELLING)
    ends = np.flatnonzero(letters == BLANK)
    chosen = chosen & (letters[np.append(0, ends[:-1] + 1)] >= 0)  # marks are not spelled
    letters = letters[chosen.repeat(np.diff(ends, prepend=-1))]
    repeats = np.where(letters == BLANK, order - 1, 1)
    padded = np.where(letters == BLANK, space, letters).repeat(repeats)
    codes = window_codes(padded, base, order)[repeats.cumsum() - repeats]
    return Ngrams(base, order, *np.unique(codes, return_counts=True))
