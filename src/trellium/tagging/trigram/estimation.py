"""From counts to probabilities: the states, their transitions, and their known words."""

from functools import partial
from itertools import compress, count
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, offsets_of, slices
from trellium.kernels.tagging.lookup import FIRST_ROOT, NODE, UNSEEN, interleave
from trellium.kernels.tagging.search import Choices, Transitions, as_candidates
from trellium.tagging.counts import CorpusCounts, Tally, indices_among, witten_bell
from trellium.tagging.tag_model import Allowed
from trellium.tagging.trigram.settings import Settings
from trellium.tagging.trigram.spelling import (
    CLASSES,
    SpellingModel,
    shared_state,
    spell,
    word_classes,
)
from trellium.tagging.trigram.spelling_training import listed_indices

UNSEEN_STATE_COUNT = 0.1

_LEAST_KINSHIP = 0.1  # the share of the words with one tag that have another too
_WORDS_AT_A_TIME = 1 << 14


class States:
    """A state for each class of word and tag, then the commonest words' own, then the boundary.

    A usage is a word, in whatever case, with one of the tags that it was seen with. Either it has
    a state of its own, or it shares one and has a record of its neighbours. The usages with states
    of their own are `own`, each a word in small letters and a tag, or else the commonest words'.
    """

    def __init__(
        self, corpus: CorpusCounts, settings: Settings, own: list[tuple[str, int]] | None = None
    ) -> None:
        word, tag = corpus.pairs.ids
        self._tag_count = len(corpus.tags)
        self._classes = word_classes(corpus.words)
        forms = [word.lower() for word in corpus.words]
        distinct = sorted(set(forms))
        self._forms = indices_among(forms, distinct)
        self._usages = Tally.of((self._forms[word], tag), corpus.pairs.shape, corpus.pairs.counts)
        form, usage_tag = self._usages.ids
        usages = list(
            zip(map(distinct.__getitem__, form.tolist()), usage_tag.tolist(), strict=True)
        )
        if own is None:
            counts = self._usages.totals()
            commonest = np.argsort(-counts, kind="stable")[: settings.own_states]
            is_common = np.isin(form, commonest) & (counts[form] >= settings.own_state_count)
            own = list(compress(usages, is_common.tolist()))
        numbers = dict(zip(own, count(CLASSES * self._tag_count)))
        self._own_states = np.array([numbers.get(usage, -1) for usage in usages])
        has_record = (self._own_states < 0) & (self._usages.counts >= settings.least_sightings)
        self._records = np.where(has_record, has_record.cumsum() - 1, -1)
        self.recorded = list(compress(usages, has_record.tolist()))

        shared = np.tile(np.arange(self._tag_count), CLASSES)
        self.tags = np.concatenate([shared, [*(tag for _, tag in own), self._tag_count]])
        self.boundary = len(self.tags) - 1
        states, records = self.of(word, tag)
        self.of_pair = np.append(states, self.boundary)
        self.record_of_pair = np.append(records, -1)

    def of(self, word: Ints, tag: Ints) -> tuple[Ints, Ints]:
        """The state of each word with each tag, and the number of its record or else -1."""
        usage, seen = self._usages.find(self._forms[word], tag)
        own = np.where(seen, self._own_states[usage], -1)
        shared = shared_state(self._classes[word], tag, self._tag_count)
        return np.where(own >= 0, own, shared), np.where(seen, self._records[usage], -1)


def estimate_transitions(
    corpus: CorpusCounts, states: States, ngram: int, settings: Settings
) -> tuple[Transitions, Floats]:
    """The transitions, and P(state) for each state. Names count back: s1 comes just before s0."""
    size = len(states.tags)
    tags = len(corpus.tags) + 1
    trigrams = corpus.tally(lambda *pairs: [states.of_pair[p] for p in pairs], (size,) * 3)
    s2, s1, s0 = trigrams.ids
    counts = trigrams.counts
    t2 = states.tags[s2]
    t1 = states.tags[s1]
    t0 = states.tags[s0]

    state_prior = trigrams.totals(axis=2) + UNSEEN_STATE_COUNT
    state_prior /= state_prior.sum()
    tag_prior = np.bincount(states.tags, state_prior).astype(np.float64)
    state_share = state_prior / tag_prior[states.tags]

    tag_pairs = Tally.of((t1, t0), (tags, tags), counts)
    mixed_pairs = Tally.of((t1, s0), (tags, size), counts)
    state_pairs = Tally.of((s1, s0), (size, size), counts)
    after_tag = Level.of(tag_pairs, settings.tag_after_tag)
    mixed = Level.of(mixed_pairs, settings.state_after_tag)
    after_state = Level.of(state_pairs, settings.state_after_state)

    deep = (s1 != states.boundary) & (ngram == 3)  # a first word has only the boundary before it
    deep &= state_pairs.find(s2, s1)[1]  # which fails only beside a tag that was left open
    s2, s1, s0, t2, t1, t0, counts = (column[deep] for column in (s2, s1, s0, t2, t1, t0, counts))

    def tally(contexts: Ints, context_count: int, outcomes: Ints) -> Tally:
        return Tally.of((contexts, outcomes), (context_count, size), counts)

    def tag_given(contexts: Ints, context_count: int, smoothing: float) -> Floats:
        """The smoothed probability of each trigram's last tag."""
        seen = tally(contexts, context_count, t0)
        level = Level.of(seen, smoothing)
        chances: Floats = level.rest[contexts] * tag_prior[t0]
        chances += level.own[seen.indices(contexts, t0)]
        return chances

    def tag_lifts(contexts: Ints, context_count: int, smoothing: float, coarser: Floats) -> Level:
        """How many times likelier a tag is in these contexts than the `coarser` estimate has it."""
        seen = tally(contexts, context_count, t0)
        level = Level.of(seen, smoothing)
        level.own[seen.indices(contexts, t0)] /= coarser  # the same for all trigrams of one place
        return level

    usual = tag_given(t1, tags, settings.tag_after_tag)
    pair = tag_pairs.indices(t2, t1)
    after_two_tags = tag_lifts(pair, len(tag_pairs.keys), settings.tag_after_two_tags, usual)
    usual = tag_given(t2, tags, settings.tag_after_tag)
    after_gap = tag_lifts(s2, size, settings.tag_after_gap, usual)
    triples = tally(state_pairs.indices(s2, s1), len(state_pairs.keys), s0)
    after_two_states = Level.of(triples, settings.state_after_two_states)
    after_two_states = after_two_states.keeping(triples.counts >= settings.least_sightings)

    tries = (
        build_trie(tags, after_tag, after_two_tags),
        build_trie(size, mixed),
        build_trie(size, after_state, after_two_states),
        build_trie(tags, after_gap),
        *_estimate_neighbours(corpus, states, state_pairs, settings),
    )
    return Transitions(tag_prior, state_share, *tries), state_prior


def _estimate_neighbours(
    corpus: CorpusCounts, states: States, state_pairs: Tally, settings: Settings
) -> tuple[Array, Array]:
    """Tries of the lifts for the neighbour before a word, and for the one after it.

    A lift is P(neighbour | word, state) / P(neighbour | state): 1 where the word adds nothing.
    """
    shape = (corpus.boundary + 1, len(states.tags))
    state_of = states.of_pair
    before = corpus.tally(lambda _, left, right: (right, state_of[left]), shape)
    after = corpus.tally(lambda _, left, right: (left, state_of[right]), shape)
    backwards = Tally.of(state_pairs.ids[::-1], state_pairs.shape, state_pairs.counts)
    return _side(before, backwards, states, settings), _side(after, state_pairs, states, settings)


def _side(beside: Tally, usual: Tally, states: States, settings: Settings) -> Array:
    """`beside` counts (pair, neighbour's state), and `usual` (state, neighbour's state).

    The lift for a neighbour's state is interpolated with that for its tag, and that with 1. States
    are children of their tags, and all is weighted so that the three terms need only be added.
    """
    beside = beside.where(states.record_of_pair[beside.ids[0]] >= 0)
    pair, neighbour = beside.ids
    shape = (len(states.recorded), len(states.tags))
    state = states.of_pair[pair]
    record = states.record_of_pair[pair]

    def lifts(outcome: Ints, expected: Floats, smoothing: float) -> Level:
        seen = Tally.of((record, outcome), shape, beside.counts)
        surprise = Tally.of((record, outcome), shape, beside.counts / expected).counts / seen.counts
        is_kept = seen.counts >= settings.least_sightings
        level = Level.of(seen, smoothing).keeping(is_kept)
        return level._replace(own=level.own * surprise[is_kept])

    totals = usual.totals()[state]
    tag = states.tags[neighbour]
    usual_tags = Tally.of((usual.ids[0], states.tags[usual.ids[1]]), usual.shape, usual.counts)
    by_tag = lifts(tag, usual_tags.at(state, tag) / totals, settings.tag_beside_word)
    by_state = lifts(neighbour, usual.at(state, neighbour) / totals, settings.state_beside_word)

    record = by_state.contexts
    left = by_state.rest
    by_tag = by_tag._replace(own=by_tag.own * left[by_tag.contexts], rest=by_tag.rest * left)
    parents = Tally.of((by_tag.contexts, by_tag.outcomes), shape)
    parent = parents.indices(record, states.tags[by_state.outcomes])
    order = parent.argsort(kind="stable")
    below = parent[order], by_state.outcomes[order], by_state.own[order], np.ones(len(parents.keys))
    return build_trie(len(states.tags), by_tag, Level(*below))


class Level(NamedTuple):
    """The outcomes of each context. Contexts are the roots, or the outcomes of the level above."""

    contexts: Ints  # sorted
    outcomes: Ints
    own: Floats  # for each outcome
    rest: Floats  # for each context

    @staticmethod
    def of(tally: Tally, smoothing: float) -> "Level":
        contexts, outcomes = tally.ids
        own, rest = witten_bell(contexts, tally.counts, tally.shape[0], smoothing)
        return Level(contexts, outcomes, own, rest)

    def keeping(self, is_kept: Bools) -> "Level":
        """Only these outcomes. The probability of the others goes to the coarser estimate."""
        rest = self.rest + np.bincount(self.contexts, self.own * ~is_kept, len(self.rest))
        return Level(self.contexts[is_kept], self.outcomes[is_kept], self.own[is_kept], rest)


def build_trie(width: int, *levels: Level) -> Array:
    """A trie in which any symbol below `width` may be looked up at any node."""
    # Until they have slots, nodes are numbered in order: the roots, then level after level.
    firsts = offsets_of(len(level.rest) for level in levels)
    parents = np.concatenate([level.contexts + firsts[i] for i, level in enumerate(levels)])
    symbols = np.concatenate([level.outcomes for level in levels])
    sizes = np.bincount(parents, minlength=firsts[-1])
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    reserved = FIRST_ROOT + len(levels[0].rest)
    bases = np.zeros(len(sizes), np.int64)
    run = partial(interleave.sized(40 * len(symbols)), offsets_of(sizes), symbols, order)
    room = reserved + 4 * (width + len(symbols))
    while not run(reserved, width, np.arange(room) < reserved, bases):
        room *= 4

    children = bases[parents] + symbols
    slots = np.append(np.arange(FIRST_ROOT, reserved), children)
    trie = np.zeros(max(reserved, bases.max(initial=0) + width), NODE)
    trie["parent"] = -1
    trie["rest"] = 1.0
    trie["parent"][children] = slots[parents]
    trie["own"][children] = np.concatenate([level.own for level in levels])
    trie["base"][slots[: len(bases)]] = bases
    trie["rest"][slots[: len(bases)]] = np.concatenate([level.rest for level in levels])
    return trie


def build_lexicon(
    corpus: CorpusCounts,
    listed: Bools,
    states: States,
    state_prior: Floats,
    spelling: SpellingModel,
    settings: Settings,
) -> Choices:
    """A row of candidates for each listed word, and a last one for the sentence boundary.

    Counts and spelling give P(tag | word), and Bayes' rule turns that round:
    P(word | state) = P(tag | word) P(word) / P(state).
    """
    chances = tag_chances(corpus, listed_indices(listed), spelling, settings)
    likely = likeliest_first(chances.where(listed[chances.ids[0]]), settings)
    word, tag = likely.ids
    counts = corpus.pairs.totals()
    state, record = states.of(word, tag)
    emission = likely.counts * (counts / counts.sum())[word] / state_prior[state]
    return as_lexicon(likely, state, record, emission, states.boundary)


def as_lexicon(
    likely: Tally, state: Ints, record: Ints, emission: Floats, boundary: int
) -> Choices:
    """A row for each word of `likely`, whose counts are in proportion to P(tag | word)."""
    word, tag = likely.ids
    emission = emission.astype(np.float32)  # as precise as the tries, and half the size in a file
    candidates = as_candidates(
        np.append(tag, likely.shape[1]),
        np.append(state, boundary),
        np.append(np.where(record >= 0, FIRST_ROOT + record, UNSEEN), UNSEEN),
        np.append(likely.counts / likely.counts[word.searchsorted(word)], 1.0),
        np.append(emission, 1.0),
    )
    sizes = np.unique(word, return_counts=True)[1]
    return Choices(offsets_of(np.append(sizes, 1)), candidates)


def tag_chances(
    corpus: CorpusCounts, indices: Ints, spelling: SpellingModel, settings: Settings
) -> Tally:
    """P(tag | word): a rare word's counts lean on what its spelling suggests.

    `indices` has each word's place in the spelling model's dictionary, or -1.
    """
    pairs = corpus.pairs
    counts = corpus.pairs.totals()
    word = corpus.pairs.ids[0]
    own, rest = witten_bell(word, pairs.counts, len(counts), settings.tag_of_word)
    is_rare = counts <= settings.rare
    parts = [(word, pairs.ids[1], np.where(is_rare[word], own, pairs.counts / counts[word]))]
    rare = np.flatnonzero(is_rare)
    for span in slices(0, len(rare), _WORDS_AT_A_TIME):
        some = rare[span]
        spelled = spell(
            [corpus.words[i] for i in some],
            np.zeros(len(some), bool),
            indices[some],
            spelling.hints,
        )
        beam = settings.beam_for(spelling.tags)
        allowed = Allowed.anything(len(some), spelling.tags)
        guesses = spelling.guess(spelled, settings.candidates, beam, allowed)
        guessed = some.repeat(np.diff(guesses.offsets))
        parts.append((guessed, guesses.columns, rest[guessed] * guesses.values))
    if settings.kindred_tags:
        word, tag, sightings = _kindred_tags(corpus, settings.kindred_tags)
        parts.append((word, tag, sightings / counts[word]))
    *ids, chances = map(np.concatenate, zip(*parts, strict=True))
    return Tally.of(ids, pairs.shape, chances)


def _kindred_tags(corpus: CorpusCounts, weight: float) -> tuple[Ints, Ints, Floats]:
    """Words, tags and sightings: a word that was an infinitive may be a present plural too.

    Each fine tag of a word divides the `weight` among the tags that such words have besides.
    """
    from scipy.sparse import csr_array

    pairs = corpus.pairs
    has_tag = csr_array((np.ones(len(pairs.keys)), pairs.ids), pairs.shape)
    upos = np.array([tag.partition("\t")[0] for tag in corpus.tags])
    together = (has_tag.T @ has_tag).toarray() * (upos[:, None] == upos)
    shares = together / together.diagonal()[:, None].clip(min=1)
    np.fill_diagonal(shares, 0)
    found = (has_tag @ csr_array(weight * shares * (shares >= _LEAST_KINSHIP))).tocoo()
    return found.row, found.col, found.data


def likeliest_first(chances: Tally, settings: Settings) -> Tally:
    """Each word's likely tags, in the order in which the search wants them."""
    order, rank = chances.ranked()
    best = chances.counts[order[np.arange(len(rank)) - rank]]
    least = settings.beam_for(chances.shape[1]) * best
    kept = (rank < settings.candidates) & (chances.counts[order] >= least)
    return chances.where(order[kept])
