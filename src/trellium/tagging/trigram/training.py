"""Training the default tagger, step by step."""

from itertools import compress

import numpy as np

from trellium.tagging.census import Census
from trellium.tagging.options import Options
from trellium.tagging.trigram.guesser import Guesser
from trellium.tagging.trigram.lexicon import build_lexicon
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling_training import train_speller
from trellium.tagging.trigram.states import States
from trellium.tagging.trigram.transitions import estimate_transitions
from trellium.tagging.words import WordIndex


def train(census: Census, options: Options, settings: Settings) -> TrigramModel:
    unlisted = settings.unlisted
    listed = np.array([not (unlisted and unlisted(word)) for word in census.words])
    states = States(census, settings)
    transitions, state_prior = estimate_transitions(census, states, options.ngram, settings)
    speller = train_speller(census, listed, settings)
    lexicon = build_lexicon(census, listed, states, state_prior, speller, settings)
    # Any P(word) would give an unseen word the same tags. This is that of a word seen once.
    scales = 1 / census.pairs.counts.sum() / state_prior
    most, beam = min(settings.candidates, len(census.tags)), settings.beam_for(len(census.tags))
    guesser = Guesser(speller, scales, most, beam)
    words = WordIndex(list(compress(census.words, listed)), options.lowercase)
    return TrigramModel(census.tags, words, transitions, lexicon, guesser, beam)
