"""The hidden states. Each is a tag together with something of the word that it emits."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Ints
from trellium.tagging.census import Census
from trellium.tagging.trigram.letters import CLASSES, word_classes
from trellium.tagging.trigram.settings import Settings


class States(NamedTuple):
    """A state for each class of word and tag, then the commonest words', then the boundary."""

    tags: Ints  # the tag of each state
    of_pair: Ints  # the state of each pair in the census, and of the boundary
    is_own: Bools  # for each pair, whether its word has states of its own
    classes: Ints  # the class of each word


def shared_state(word_class: Ints, tag: Ints, tags: int) -> Ints:
    return word_class * tags + tag


def choose_states(census: Census, settings: Settings) -> States:
    (word, tag), tags = census.pairs.ids, len(census.tags)
    counts = census.pairs.totals()
    commonest = np.argsort(-counts, kind="stable")[: settings.own_states]
    is_own = np.isin(word, commonest) & (counts[word] >= settings.own_state_count)
    classes = word_classes(census.words)
    state_tags = np.concatenate([np.tile(np.arange(tags), CLASSES), tag[is_own], [tags]])
    of_pair = shared_state(classes[word], tag, tags)
    of_pair[is_own] = CLASSES * tags + np.arange(is_own.sum())
    return States(state_tags, np.append(of_pair, len(state_tags) - 1), is_own, classes)
