"""Telling sentences in capitals or in Title Case, where a capital says nothing about a word.

The evidence is how surprising the sentence's capitals would be in ordinary writing.
"""

from itertools import compress

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.batch import offsets_of
from trellium.formats.scanning import places_within
from trellium.tagging.trigram.parameters import Parameters
from trellium.tagging.words import WordIds, WordIndex, is_long_and_small

# The shares of new words that are in capitals and that begin with one, in lines with many capitals.
_USUAL_UPPER, _USUAL_TITLE = 0.1, 0.6
# Log odds: of a short and of a long word in small letters, and those that are enough.
_SHORT_AND_SMALL, _LONG_AND_SMALL, _ENOUGH = -1.5, -8.0, 6.0
_MOST_SMALL = 0.1  # a sentence with a larger share of long, small words is not looked at


def casing_ids(index: WordIndex, words: list[str]) -> Ints:
    """Words x casings: the id of each distinct casing that is known, or -1. First is its own."""
    ids = np.full((len(words), 4), -1)
    for row, word in zip(ids, words, strict=True):
        forms = dict.fromkeys([word, word.lower(), word.capitalize(), word.upper()])
        row[: len(forms)] = [index.ids.get(form, -1) for form in forms]
    return ids


def words_in_capitals(
    model: Parameters, index: WordIndex, found: WordIds, offsets: Ints
) -> Ints | None:
    """The places of the words with a capital in such sentences, if there are any."""
    if not index.matching.variants or index.matching.lowercase:
        return None
    is_small = index.is_long_and_small[np.maximum(found.ids, -1)]
    if len(offsets) == 2 and _is_plainly_ordinary(found, is_small):
        return None
    lengths, smalls = np.diff(offsets), np.diff(offsets_of(is_small)[offsets])
    suspects = np.flatnonzero(smalls <= _MOST_SMALL * lengths)
    places = places_within(offsets[suspects], lengths[suspects])
    distinct, which = np.unique(found.types.numbers[places], return_inverse=True)
    words = index.matching.forms([found.types.types[number] for number in distinct.tolist()])
    has_capital = np.array([word != word.lower() for word in words], np.bool_)
    if not has_capital.any():
        return None

    evidence = np.array(
        [_LONG_AND_SMALL if is_long_and_small(w) else _SHORT_AND_SMALL * w.islower() for w in words]
    )
    evidence[has_capital] = _surprise(model, index, list(compress(words, has_capital)))
    is_title = has_capital & ~np.array([word[1:].isupper() for word in words])
    sentences = np.arange(len(suspects)).repeat(lengths[suspects])
    says_nothing = is_title[which] & (places == offsets[suspects][sentences])
    totals = np.bincount(sentences, evidence[which] * ~says_nothing)
    chosen = places[(totals[sentences] > _ENOUGH) & has_capital[which]]
    return chosen if len(chosen) else None


def _is_plainly_ordinary(found: WordIds, is_small: Bools) -> bool:
    """A quick look that spares most single sentences the weighing of evidence."""
    if np.count_nonzero(is_small) > _MOST_SMALL * len(is_small):
        return True
    words = found.types.types
    return len(words) == len(is_small) and " ".join(words)[1:].islower()


def _surprise(model: Parameters, index: WordIndex, words: list[str]) -> Floats:
    """-log P(a word has this casing), from the counts of all its casings."""
    ids = casing_ids(index, words)
    owners, known = model.entries(ids[ids >= 0])
    counts = np.zeros(ids.shape)
    counts[ids >= 0] = np.bincount(owners, model.counts(known))
    usual = np.where([word[1:].isupper() for word in words], _USUAL_UPPER, _USUAL_TITLE)
    surprise: Floats = np.log((counts.sum(axis=1) + 1) / (counts[:, 0] + usual))
    return surprise
