"""The learned tokeniser at work. It finds the tokens, the sentence ends, and then the words."""

import unicodedata
from collections import defaultdict
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints, owners_of
from trellium.tagging.checked_record import CheckedRecord, as_part, joined_parts
from trellium.tagging.classifier import TEMPLATES_VERSION
from trellium.tagging.formats.prose import Tokens
from trellium.tagging.formats.scanning import text_of, texts_at
from trellium.tagging.splitting import signs
from trellium.tagging.splitting.boundaries import Boundaries
from trellium.tagging.splitting.characters import CLOSING, QUOTE, SPACE, Characters, joined_accents
from trellium.tagging.splitting.features import TokenTable
from trellium.tagging.splitting.known_tokens import KnownTokens
from trellium.tagging.splitting.multiword import Expander
from trellium.tagging.splitting.sentence_ends import SentenceEnds
from trellium.tagging.splitting.stops import judge_stops
from trellium.tagging.tag_model import TagModel
from trellium.vocabulary import composed

if TYPE_CHECKING:  # its patterns take a while to load, and few learned tokenisers need them
    from trellium.tagging.formats.rule_tokeniser import RuleTokeniser


class LearnedTokeniser(NamedTuple):
    known: KnownTokens
    token_starts: "Boundaries | RuleTokeniser"  # rules, if the treebank shows too little of it
    sentence_ends: SentenceEnds
    expander: Expander  # makes a token several words by an edit of its ends
    word_starts: Boundaries | None  # cuts tokens anywhere, if very many are several words

    @property
    def characters_at_a_time(self) -> int:
        return 1 << 18

    def split(self, text: str, codes: Ints) -> Tokens:
        if unicodedata.is_normalized("NFC", text):
            return self._split(text, codes)
        # Accents that were typed on their own are joined to their letters, and parted again after.
        joined, origins = joined_accents(codes)
        words, starts, ends, multiword, closes = self._split(text_of(joined), joined)
        starts = origins[starts]
        ends = origins[ends]
        typed = texts_at(codes, starts, ends)
        words = [
            t if composed(t) == composed(word) else word
            for t, word in zip(typed, words, strict=True)
        ]
        return Tokens(words, starts, ends, multiword, closes)

    def _split(self, text: str, codes: Ints) -> Tokens:
        characters = Characters(codes)
        if isinstance(self.token_starts, Boundaries):
            table, closes = self._learned_tokens(characters, self.token_starts)
        else:
            table, closes = self._tokens_by_rule(characters, self.token_starts.split(text, codes))
        _pass_closers(table, closes)
        starts = characters.origins[table.starts]
        ends = characters.origins[table.ends - 1] + 1
        tokens = texts_at(codes, starts, ends)
        expansions = self.expander.expand(table, tokens)
        if self.word_starts:
            expansions = dict(sorted((_cut(table, tokens, self.word_starts) | expansions).items()))
        whole = Tokens(tokens, starts, ends, np.empty((0, 2), np.int64), closes)
        return _in_words(whole, expansions)

    def _learned_tokens(self, text: Characters, boundaries: Boundaries) -> tuple[TokenTable, Bools]:
        """The tokens, and whether a sentence ends after each."""
        odds = boundaries.log_odds(text)
        begins = signs.token_starts(text, self.known, odds)
        stops = judge_stops(text, self.known, odds)
        begins[stops.joined] = False
        begins[stops.parted] = True
        signs.keep_whole(text, begins)
        starts = np.flatnonzero(begins)
        ends = np.append(starts, len(begins))[1:]
        table = TokenTable(text, self.known, starts, ends - (text.kinds[ends - 1] <= SPACE))

        closes = self.sentence_ends.closes(table, np.zeros(len(starts), np.bool_))
        closes[owners_of(stops.passing, starts)] = False
        closes[owners_of(stops.ending, starts)] = True
        return table, closes

    def _tokens_by_rule(self, text: Characters, ruled: Tokens) -> tuple[TokenTable, Bools]:
        """The tokens that rules found, and whether a sentence ends after each."""
        starts = text.origins.searchsorted(ruled.starts)
        table = TokenTable(text, self.known, starts, starts + ruled.ends - ruled.starts)
        return table, self.sentence_ends.closes(table, ruled.closes)

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        header: dict[str, object] = {"templates": TEMPLATES_VERSION}
        parts = [
            (header, self.known.to_arrays() | self.expander.to_arrays()),
            self.token_starts.to_arrays(),
            self.sentence_ends.to_arrays(),
        ]
        if self.word_starts:
            parts.append(as_part("word_starts", *self.word_starts.to_arrays()))
        return joined_parts(parts)

    @staticmethod
    def from_arrays(saved: CheckedRecord, model: TagModel) -> "LearnedTokeniser":
        """The words of the tagger's `model` guide the rules, if those are what finds the tokens."""
        saved.check_version("templates", TEMPLATES_VERSION)
        token_starts: Boundaries | RuleTokeniser
        if "tokens.size" in saved:
            token_starts = Boundaries.from_arrays(saved)
            known = token_starts.known
        else:
            from trellium.tagging.formats import rule_tokeniser

            token_starts = rule_tokeniser.RuleTokeniser(model.words, model.count, keeps_known=True)
            known = KnownTokens.from_arrays(saved)
        word_starts = None
        if "word_starts" in saved.header:
            word_starts = Boundaries.from_arrays(saved.part("word_starts"))
        sentence_ends = SentenceEnds.from_arrays(saved)
        expander = Expander.from_arrays(saved)
        return LearnedTokeniser(known, token_starts, sentence_ends, expander, word_starts)


def _cut(table: TokenTable, tokens: list[str], word_starts: Boundaries) -> dict[int, list[str]]:
    """The words of those tokens that have the start of one inside, by the token's position."""
    text = table.text
    begins = word_starts.log_odds(text) > 0
    begins[table.starts] = False
    begins[1:] &= text.kinds[:-1] > SPACE  # a token that holds a space is one word
    for start, end in signs.whole_tokens(text):
        begins[start:end] = False
    cuts = np.flatnonzero(begins)
    owners = owners_of(cuts, table.starts)
    offsets: dict[int, list[int]] = defaultdict(list)
    for owner, offset in zip(owners.tolist(), (cuts - table.starts[owners]).tolist(), strict=True):
        offsets[owner].append(offset)
    return {
        owner: [tokens[owner][start:stop] for start, stop in pairwise([0, *inner, None])]
        for owner, inner in offsets.items()
    }


def _pass_closers(table: TokenTable, closes: Bools) -> None:
    """Move each sentence end, in place, past the closing brackets and quotes that touch it."""
    lefts = np.flatnonzero(closes[:-1])
    while len(lefts) and len(lefts := lefts[_is_closer(table, lefts + 1)]):
        closes[lefts] = False
        closes[lefts + 1] = True
        lefts = lefts[lefts + 2 < len(closes)] + 1


def _is_closer(table: TokenTable, tokens: Ints) -> Bools:
    text = table.text
    starts = table.starts[tokens]
    ends = table.ends[tokens]
    is_last = (text.kinds[ends] <= SPACE) | (text.codes[starts] == ord("”"))
    closes = (text.kinds[starts] == CLOSING) | ((text.kinds[starts] == QUOTE) & is_last)
    return np.asarray(closes & (text.kinds[starts - 1] > SPACE) & (ends == starts + 1))


def _in_words(tokens: Tokens, expansions: dict[int, list[str]]) -> Tokens:
    """Words that spell their token out have their own spans, and others have the token's."""
    if not expansions:
        return tokens
    positions = np.array(list(expansions))
    sizes = np.ones(len(tokens.words), np.int64)
    sizes[positions] = list(map(len, expansions.values()))
    afters = sizes.cumsum()
    starts = tokens.starts.repeat(sizes)
    ends = tokens.ends.repeat(sizes)
    closes = np.zeros(len(starts), np.bool_)
    closes[afters - 1] = tokens.closes

    words: list[str] = []
    done = 0
    for position, some in expansions.items():
        words += tokens.words[done:position]
        if "".join(some) == tokens.words[position]:
            for word, text in enumerate(some[:-1], len(words)):
                ends[word] = starts[word] + len(text)
                starts[word + 1] = ends[word]
        words += some
        done = position + 1
    words += tokens.words[done:]
    multiword = np.column_stack([afters[positions] - sizes[positions], afters[positions]])
    return Tokens(words, starts, ends, multiword, closes)
