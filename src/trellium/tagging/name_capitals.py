"""Lemmas that keep their capital inside a name, as "Urban" does in "the Urban League"."""

from typing import TYPE_CHECKING

import numpy as np

from trellium.arrays import Ints
from trellium.tagging.lemmatiser import Entry

if TYPE_CHECKING:
    from trellium.tagging.counts import SpooledCorpus

HABITS = 3
NEVER, INSIDE_NAME, ANYWHERE = range(HABITS)  # where a tag's lemmas keep their capital

_FEWEST_SIGHTINGS = 20


def habits_needed(words: list[str], which: Ints, offsets: Ints) -> Ints:
    """For each word, the least habit under which its lemma has a capital, or else HABITS.

    A capitalised word is inside a name if it is before another and does not open a sentence. Word
    i of the text is `words[which[i]]`.
    """
    is_title = np.array(list(map(str.istitle, words)), np.bool_)[which]
    opens = np.zeros(len(which) + 1, np.bool_)
    opens[offsets] = True
    needed = np.where(is_title, ANYWHERE, HABITS)
    needed[:-1][is_title[:-1] & is_title[1:] & ~opens[:-2] & ~opens[1:-1]] = INSIDE_NAME
    return needed


def capital_habits(corpus: "SpooledCorpus", entries: list[Entry], tags: int) -> Ints:
    """For each fine tag, where lemmas that are small elsewhere mostly have a capital."""
    small = {entry.lemma for entry in entries if entry.lemma.islower()}
    words = [entry.word for entry in entries]
    counts = np.zeros((2, HABITS, tags), np.int64)  # without a capital, and with one
    for which, offsets in corpus.sentences():
        needed = habits_needed(words, which, offsets)
        at = np.flatnonzero(needed < HABITS)
        for entry, habit in zip(which[at].tolist(), needed[at].tolist(), strict=True):
            _, tag, lemma = entries[entry]
            if lemma.lower() in small:
                counts[int(lemma[0].isupper()), habit, tag] += 1
    keeps = (counts[1] >= _FEWEST_SIGHTINGS) & (counts[1] > 2 * counts[0])
    return np.where(keeps[ANYWHERE], ANYWHERE, keeps[INSIDE_NAME] * INSIDE_NAME)
