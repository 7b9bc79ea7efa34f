"""The hidden states. Each is a tag together with something of the word that it emits."""

import numpy as np

from trellium.arrays import Ints
from trellium.tagging.census import Census, places_among
from trellium.tagging.tally import Tally
from trellium.tagging.trigram.letters import CLASSES, shared_state, word_classes
from trellium.tagging.trigram.settings import Settings


class States:
    """A state for each class of word and tag, then the commonest words' own, then the boundary.

    A usage is a word, in whatever case, with one of the tags that it was seen with. Either it has
    a state of its own, or it shares one and has a record of its neighbours.
    """

    def __init__(self, census: Census, settings: Settings) -> None:
        (word, tag), self._tag_count = census.pairs.ids, len(census.tags)
        self._classes = word_classes(census.words)
        forms = [word.lower() for word in census.words]
        self._forms = places_among(forms, sorted(set(forms)))
        self._usages = Tally.of((self._forms[word], tag), census.pairs.shape, census.pairs.counts)
        (form, usage_tag), counts = self._usages.ids, self._usages.totals()
        commonest = np.argsort(-counts, kind="stable")[: settings.own_states]
        is_own = np.isin(form, commonest) & (counts[form] >= settings.own_state_count)
        self._own_states = np.where(is_own, CLASSES * self._tag_count + is_own.cumsum() - 1, -1)
        self._records = np.where(is_own, -1, (~is_own).cumsum() - 1)

        shared = np.tile(np.arange(self._tag_count), CLASSES)
        self.tags = np.concatenate([shared, usage_tag[is_own], [self._tag_count]])
        self.boundary, self.records = len(self.tags) - 1, int((~is_own).sum())
        states, records = self.of(word, tag)
        self.of_pair, self.record_of_pair = np.append(states, self.boundary), np.append(records, -1)

    def of(self, word: Ints, tag: Ints) -> tuple[Ints, Ints]:
        """The state of each word with each tag, and the number of its record or else -1."""
        usage, seen = self._usages.find(self._forms[word], tag)
        own = np.where(seen, self._own_states[usage], -1)
        shared = shared_state(self._classes[word], tag, self._tag_count)
        return np.where(own >= 0, own, shared), np.where(seen, self._records[usage], -1)
