"""Training the default tagger, step by step."""

from itertools import compress

import numpy as np

from trellium.tagging.census import Census
from trellium.tagging.options import Options
from trellium.tagging.trigram.lexicon import build_lexicon
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling_training import train_speller
from trellium.tagging.trigram.states import choose_states
from trellium.tagging.trigram.transitions import estimate_transitions
from trellium.tagging.words import WordIndex


def train(census: Census, options: Options, settings: Settings) -> TrigramModel:
    unlisted = settings.unlisted
    listed = np.array([not (unlisted and unlisted(word)) for word in census.words])
    states = choose_states(census, settings)
    transitions, state_prior = estimate_transitions(census, states, options.ngram, settings)
    speller = train_speller(census, listed, settings)
    return TrigramModel(
        census.tags,
        WordIndex(list(compress(census.words, listed)), options.lowercase),
        transitions,
        build_lexicon(census, listed, states, state_prior, speller, settings),
        speller,
        # Any P(word) gives the same tags. This one is that of a word seen once.
        1 / census.pairs.counts.sum() / state_prior,
        min(settings.candidates, len(census.tags)),
        float(settings.cutoff),
        float(settings.beam),
    )
