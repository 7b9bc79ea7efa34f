"""Training the tokeniser on the text of a treebank's sentences."""

import random
import re
from collections import Counter
from collections.abc import Container
from dataclasses import replace
from itertools import chain, compress, pairwise
from typing import NamedTuple

import numpy as np

from trellium.arrays import Bools, Ints, owners_of
from trellium.tagging.classifier import Classifier, Schedule
from trellium.tagging.counts import CorpusCounts, indices_among, spooled
from trellium.tagging.formats.conllu import Surface, surface_of
from trellium.tagging.formats.rule_tokeniser import RuleTokeniser
from trellium.tagging.formats.scanning import code_points, texts_at
from trellium.tagging.formats.sentences import SentenceBatch, SourceConllu
from trellium.tagging.splitting import features
from trellium.tagging.splitting.boundaries import Boundaries, ambiguous_gaps, character_runs
from trellium.tagging.splitting.characters import (
    CAPITAL,
    KIND_PAIRS,
    KINDS,
    MARK,
    SPACE,
    STOP,
    UNSPACED_SCRIPTS,
    Characters,
    kind_pairs,
)
from trellium.tagging.splitting.edge_tagger import MATCHING, POSITIONS, EdgeTagger
from trellium.tagging.splitting.features import TokenTable
from trellium.tagging.splitting.known_tokens import KnownTokens
from trellium.tagging.splitting.multiword import Expander
from trellium.tagging.splitting.sentence_ends import SentenceEnds, token_lines
from trellium.tagging.splitting.tokeniser import LearnedTokeniser
from trellium.tagging.trigram.model import TrigramModel
from trellium.tagging.trigram.settings import Settings
from trellium.vocabulary import composed

_MOST_CHARACTERS = 2_000_000
_MOST_GAPS = 300_000
_FEWEST_GLUED = 100  # with fewer tokens that have no space after them, rules do better
_FEWEST_UNSPACED = 10  # but rules are no use in a script without spaces
_FEWEST_CORRECTIONS = 20  # of the rules' sentence ends at one kind of gap, to learn from
_MANY_MULTIWORD = 0.1  # with this share of tokens, their words combine too freely for edits
_MOST_CLASSES = 20  # of word, in the tags of an `EdgeTagger`
_WRAPPED = 0.05  # so many spaces become line ends, as in a text that is wrapped
_NEGLIGIBLE = 0.003  # a share of exceptions
_BETWEEN_LETTERS = "(?<=[A-Za-z0-9])\0(?=[A-Za-z0-9])"  # Latin words keep their space there
_WORDS_SAMPLED = 1000

# What each of the `kind_pairs` stands for.
_SPACES, _LEFT, _RIGHT = np.unravel_index(np.arange(KIND_PAIRS), (2, KINDS, KINDS))
_IS_SPACED = _SPACES > 0

# A letter of an alphabet can have nearly any tag, so pruning to a few would lose the right one.
_FOR_LETTERS = Settings(candidates=40)
# Most words were never seen at a sentence's edge, and must not be ruled out there for that.
_FOR_TOKENS = Settings(rare=100, tag_of_word=10, sharpening=0.7, own_states=50, beam=1e-4)


class _SentenceLabels(NamedTuple):
    closes: Bools  # for each token: whether a sentence ends after it
    is_open: Bools  # for each gap between tokens: whether no paragraph ends there


class TrainingText:
    """The first sentences of a treebank as running text, with what is known of each token."""

    def __init__(self) -> None:
        self._begin(is_spacing_guessed=True)

    def _begin(self, is_spacing_guessed: bool) -> None:
        self._is_spacing_guessed = is_spacing_guessed
        self._tokens: list[str] = []
        self._spaces: list[str] = []  # after each token
        self._tags: list[str] = []
        self._expansions: dict[int, list[str]] = {}  # the words of the tokens that are several
        self._word_tags: dict[int, list[str]] = {}  # and the tags of those words
        self._lasts: list[int] = []  # each sentence's last token
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._tokens)

    def add(self, batch: SentenceBatch, column: str) -> None:
        """Take a batch's text. Tokens between spaces stand in for that until some text comes."""
        if self._size > _MOST_CHARACTERS and not self._is_spacing_guessed:
            return
        if (surface := _surface(batch)) is None:
            return
        if any(surface.texts):
            if self._is_spacing_guessed:
                self._begin(is_spacing_guessed=False)
        elif self._is_spacing_guessed and self._size <= _MOST_CHARACTERS:
            sentences = surface.tokens.split(surface.tokens.words)
            surface = surface._replace(texts=list(map(" ".join, sentences)))
        self._add_sentences(surface, batch, column)

    def _add_sentences(self, surface: Surface, batch: SentenceBatch, column: str) -> None:
        """Sentences whose tokens do not spell out their text are left out."""
        tokens, firsts, texts, paragraphs = surface
        is_kept = np.zeros(len(tokens.words), np.bool_)
        sentences = zip(pairwise(tokens.offsets), texts, paragraphs, strict=True)
        for (start, stop), text, opens in sentences:
            if (spaces := _spaces_after(tokens.words[start:stop], text)) is None:
                continue
            if opens and self._spaces:
                self._spaces[-1] = "\n\n"
            is_kept[start:stop] = True
            self._spaces += spaces
            self._lasts.append(len(self._spaces) - 1)
            self._size += len(text)

        starts = firsts[:-1][is_kept]
        stops = firsts[1:][is_kept]
        tags = batch.tags(column)
        classes = {tag: tag.partition("|")[0] for tag in set(tags)}
        self._tags += [classes[tags[start]] for start in starts.tolist()]
        for token in np.flatnonzero(stops > starts + 1).tolist():
            position = len(self._tokens) + token
            words = slice(starts[token], stops[token])
            self._expansions[position] = list(map(composed, batch.words[words]))
            self._word_tags[position] = [classes[tag] for tag in tags[words]]
            self._tags[position] = "+".join(tags[words]).partition("|")[0]
        self._tokens += map(composed, compress(tokens.words, is_kept.tolist()))

    def train(self, words: Container[str], settings: Settings) -> LearnedTokeniser | None:
        """None if the treebank shows nothing that rules, guided by its `words`, would not do."""
        if not self._tokens:
            return None
        glued = self._spaces.count("")
        is_unspaced = 2 * glued > len(self._tokens) and glued >= _FEWEST_UNSPACED
        spaces = self._laid_out(is_unspaced)
        pieces = list(chain.from_iterable(zip(self._tokens, spaces, strict=True)))
        prose = "".join(pieces) + "\n"
        text = Characters(code_points(prose))
        bounds = np.append(0, np.fromiter(map(len, pieces), np.int64).cumsum())
        starts, ends = text.origins.searchsorted(bounds[:-1].reshape(-1, 2).T)
        closes = np.zeros(len(starts), np.bool_)
        closes[self._lasts] = True
        table = _table(text, starts, ends, self._tags, closes)
        is_open = np.array([space != "\n\n" for space in spaces[:-1]], np.bool_)
        labels = _SentenceLabels(closes, is_open)

        token_starts: Boundaries | RuleTokeniser
        if glued >= _FEWEST_GLUED or is_unspaced:
            token_starts = _train_boundaries(table, self._tags if is_unspaced else None, Settings())
            ambiguous = _may_end_sentences(table, labels)
        else:
            token_starts = RuleTokeniser(words, keeps_known=True)
            ruled = token_starts.split(prose, code_points(prose))
            by_rule = np.isin(bounds[1::2], ruled.ends[ruled.closes])
            ambiguous = _where_rules_fail(table, labels, by_rule)
            if self._is_spacing_guessed:  # and so says nothing of how signs stand in real text
                ambiguous &= np.minimum(_LEFT, _RIGHT) >= MARK
            if not ambiguous.any() and not self._expansions:
                return None
        sentence_ends = _train_sentences(table, self._tags, labels, ambiguous, settings)

        cut = self._tokens_to_cut()
        edited = {token: some for token, some in self._expansions.items() if token not in cut}
        expander = Expander.train(table, self._tokens, edited)
        word_starts = self._train_word_starts(table, cut, closes) if cut else None
        known = table.known._replace(homes=None)
        return LearnedTokeniser(known, token_starts, sentence_ends, expander, word_starts)

    def _tokens_to_cut(self) -> set[int]:
        """The multiword tokens that their words spell out, if those are many, and else none."""
        spelled = {
            token
            for token, some in self._expansions.items()
            if "".join(some) == self._tokens[token]
        }
        return spelled if len(spelled) > _MANY_MULTIWORD * len(self._tokens) else set()

    def _train_word_starts(self, tokens: TokenTable, cut: set[int], closes: Bools) -> Boundaries:
        """Learn the words inside the tokens `cut` as those of a script without spaces are."""
        starts: list[int] = []
        ends: list[int] = []
        tags: list[str] = []
        for token, start in enumerate(tokens.starts.tolist()):
            for word in self._expansions[token] if token in cut else [self._tokens[token]]:
                starts.append(start)
                start += len(word)
                ends.append(start)
            tags += self._word_tags[token] if token in cut else [self._tags[token]]
        word_closes = np.isin(ends, tokens.ends[closes])
        words = _table(tokens.text, np.array(starts), np.array(ends), tags, word_closes)
        return _train_boundaries(words, tags, _FOR_LETTERS)

    def _laid_out(self, is_unspaced: bool) -> list[str]:
        rng = random.Random(0)
        spaces = self._spaces.copy()
        if 2 * spaces.count("\n\n") > len(self._lasts):  # too few sentences would end in the open
            spaces = [" " if space else "" for space in spaces]
        for last in self._lasts if is_unspaced else ():
            if spaces[last] == " " and rng.random() < 0.5:
                spaces[last] = ""
        return ["\n" if space == " " and rng.random() < _WRAPPED else space for space in spaces]


def _surface(batch: SentenceBatch) -> Surface | None:
    """A treebank's tokens and any text. In a script without spaces, the words run together."""
    surface = surface_of(batch) if isinstance(batch.source, SourceConllu) else None
    if surface and any(surface.texts):
        return surface
    sample = "".join(batch.words[:_WORDS_SAMPLED])
    if sample.isascii() or 2 * len(re.findall(f"[{UNSPACED_SCRIPTS}]", sample)) <= len(sample):
        return surface
    joined = ("\0".join(words) for words in batch.split(batch.words))
    texts = [re.sub(_BETWEEN_LETTERS, " ", text).replace("\0", "") for text in joined]
    return Surface(batch, np.arange(len(batch.words) + 1), texts, np.zeros(len(texts), np.bool_))


def _spaces_after(tokens: list[str], text: str) -> list[str] | None:
    """None unless the tokens spell out the text."""
    spaces = []
    at = 0
    for token in tokens:
        if not text.startswith(token, at) or token != token.strip():
            return None
        end = at + len(token)
        at = end
        while text[at : at + 1].isspace():
            at += 1
        spaces.append(" " if at > end or at == len(text) else "")
    return spaces if at == len(text) else None


def _ambiguous_pairs(pairs: Ints, is_exception: Bools, by_default: Bools) -> Bools:
    """Which pairs of kinds need the classifier. One that is seldom seen does so `by_default`."""
    seen, exceptions = (np.bincount(pairs, each, KIND_PAIRS) for each in (None, is_exception))
    return np.asarray(exceptions + by_default > _NEGLIGIBLE * seen)


def _may_end_sentences(table: TokenTable, ends: _SentenceLabels) -> Bools:
    """The pairs of kinds at which a sentence may end."""
    pairs = table.kind_pairs()[ends.is_open]
    return _ambiguous_pairs(pairs, ends.closes[:-1][ends.is_open], _LEFT == STOP)


def _where_rules_fail(table: TokenTable, ends: _SentenceLabels, by_rule: Bools) -> Bools:
    """The pairs of kinds at which rules are wrong about a sentence's end often enough to learn."""
    pairs = table.kind_pairs()[ends.is_open]
    is_wrong = (ends.closes != by_rule)[:-1][ends.is_open]
    are_enough = np.bincount(pairs[is_wrong], minlength=KIND_PAIRS) >= _FEWEST_CORRECTIONS
    return _ambiguous_pairs(pairs, is_wrong, np.zeros(KIND_PAIRS, np.bool_)) & are_enough


def _table(
    text: Characters, starts: Ints, ends: Ints, tags: list[str], closes: Bools
) -> TokenTable:
    """These spans of the text as tokens, with what they teach about each token."""
    tag_ids = indices_among(tags, sorted(set(tags)))
    # A capital says nothing at the start of a sentence, or just after a sign.
    opens = np.append(True, closes[:-1] | (text.kinds[ends[:-1] - 1] < MARK))
    is_capital = text.kinds[starts] == CAPITAL
    known = KnownTokens.train(text.hashes.of(starts, ends), starts, tag_ids, is_capital, opens)
    return TokenTable(text, known, starts, ends)


def _train_boundaries(table: TokenTable, tags: list[str] | None, settings: Settings) -> Boundaries:
    """Learn where the table's tokens begin. With their `tags`, a tagger of characters does too."""
    text = table.text
    begins = np.zeros(len(text.codes), np.bool_)
    begins[table.starts] = True
    gaps = ambiguous_gaps(text, np.ones(KIND_PAIRS, np.bool_))
    spaced = text.kinds[gaps - 1] == SPACE
    pairs = kind_pairs(text.kinds[gaps - 1 - spaced], text.kinds[gaps], spaced)

    beside_sign = ~_IS_SPACED & (np.minimum(_LEFT, _RIGHT) < MARK) & (_RIGHT != MARK)
    ambiguous = _ambiguous_pairs(pairs, begins[gaps] != spaced, beside_sign) | beside_sign
    gaps = gaps[ambiguous[pairs]][:_MOST_GAPS]
    templates = features.UNSPACED_TEMPLATES if tags else features.TOKEN_TEMPLATES
    attributes = features.token_attributes(text, gaps, table.known, tags is not None)
    classifier = Classifier.train(templates, attributes, begins[gaps], Schedule())
    tagger = _train_characters(table, tags, settings) if tags else None
    return Boundaries(table.known._replace(homes=None), ambiguous, classifier, tagger)


def _train_characters(table: TokenTable, tags: list[str], settings: Settings) -> EdgeTagger:
    """`tags` has one for each token."""
    positions, characters, offsets = character_runs(table.text)
    tokens = owners_of(positions, table.starts)
    is_first = table.starts[tokens] == positions
    is_last = table.ends[tokens] == positions + 1
    classes = np.array(_classes(tags), object)[tokens].tolist()
    return _train_tagger(characters, offsets, _edge_tags(is_first, is_last, classes), settings)


def _train_sentences(
    table: TokenTable, tags: list[str], ends: _SentenceLabels, ambiguous: Bools, settings: Settings
) -> SentenceEnds:
    """Learn the gaps of `ambiguous` kinds. If those are most gaps, a tagger of tokens does too."""
    pairs = table.kind_pairs()
    is_stopless = 2 * int((ambiguous[pairs] & ends.is_open).sum()) > len(pairs)
    if is_stopless:  # then a sentence may end after any word, even in a script that is new
        ambiguous = ambiguous | (_IS_SPACED & (_LEFT >= MARK))
    gaps = np.flatnonzero(ambiguous[pairs] & ends.is_open)[:_MOST_GAPS]
    attributes = features.sentence_attributes(table, gaps, is_stopless)
    labels = ends.closes[gaps]
    if not is_stopless:
        classifier = Classifier.train(features.SENTENCE_TEMPLATES, attributes, labels, Schedule())
        return SentenceEnds(ambiguous, classifier, None)

    schedule = Schedule(rate=0.05)  # shorter steps, as each gap has thrice the features
    classifier = Classifier.train(features.STOPLESS_TEMPLATES, attributes, labels, schedule)
    tokens = texts_at(table.text.codes, table.starts, table.ends)
    opens = np.append(True, ends.closes[:-1])
    labelled = _edge_tags(opens, ends.closes, _classes(tags))
    settings = replace(_FOR_TOKENS, unlisted=settings.unlisted)
    tagger = _train_tagger(tokens, token_lines(table), labelled, settings)
    return SentenceEnds(ambiguous, classifier, tagger)


def _classes(tags: list[str]) -> list[str]:
    """The tags, with all but the commonest made one."""
    common = {tag for tag, _ in Counter(tags).most_common(_MOST_CLASSES)}
    return [tag if tag in common else "" for tag in tags]


def _edge_tags(is_first: Bools, is_last: Bools, classes: list[str]) -> list[str]:
    """Each unit's tag for an `EdgeTagger`."""
    both = zip((2 * is_first + is_last).tolist(), classes, strict=True)
    return [f"{POSITIONS[position]}|{name}" for position, name in both]


def _train_tagger(
    units: list[str], offsets: Ints, tags: list[str], settings: Settings
) -> EdgeTagger:
    """`offsets` cut the units into runs."""
    with spooled([SentenceBatch(units, offsets.tolist(), {"xpos": tags})], "xpos") as corpus:
        settled = np.ones(len(corpus.words), np.bool_)
        counts = CorpusCounts(corpus, corpus.columns["xpos"], settled, MATCHING)
        return EdgeTagger(TrigramModel.train(counts, 3, settings))
