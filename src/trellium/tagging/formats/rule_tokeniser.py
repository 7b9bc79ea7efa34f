"""Splitting text into tokens and sentences by rule, for a corpus that has no text to learn from."""

import re
import unicodedata
from collections.abc import Callable, Container
from itertools import chain

import numpy as np

from trellium.arrays import Array, Ints
from trellium.tagging.formats.prose import CLOSERS, STOPS, WHOLE_TOKENS, Tokens, read_string
from trellium.tagging.formats.scanning import CharacterTable, is_space

_MAY_END = ""  # among the tokens, where a sentence may end

_ABBREVIATIONS = frozenset(
    """mr mrs ms messrs dr prof rev hon st jr sr gen col lt sgt capt gov sen rep pres mt ft vs cf
    inc ltd corp co bros dept ave blvd fig figs vol pp approx jan feb aug sept oct nov dec
    sq ph.d""".split()  # noqa: SIM905
)
_CLOSING_ABBREVIATIONS = frozenset({"etc.", "a.m.", "p.m."})
_UNSPACED_STOPS = "。！？｡"

# The pattern sees combining marks, which \w lacks, as this letter.
_MARK = "ª"
_TOKEN = re.compile(
    rf"""
      {WHOLE_TOKENS}
    | (?<!\S)['’](?:s|re|ve|ll|d|m)$                         # a clitic that is split off already
    | \#?[^\W_](?:[^\W_]|\u200d|(?:_+|[-‐'’.&·׳״])(?=[^\W_])|(?<=\d)[,:/](?=\d))*  # a word
    | [.]{{2,}} | [!?]+ | -+ | '' | =+
    | .(?:{_MARK}|\u200d.)*                                 # any other sign
    """,
    re.VERBOSE,
)
_ROMAN = re.compile(r"[IVX]{2,5}")
_YEAR = re.compile(r"\(\d{4}[a-z]?\)")
_INITIALS = re.compile(r"(?:[^\W\d_]\.){2,}")
_CLITIC = re.compile(r"(?i)(?:n['’]t|['’](?:s|re|ve|ll|d|m)|(?<=^can)not)$")
_ELISION = re.compile(r"\w+['’](?=\w)")
_IN_EMOJI = {0x200D, 0x20E3, 0xFE0E, 0xFE0F, *range(0xE0020, 0xE0080)}
_LONGEST_SHORTENED = 4
_MOSTLY = 5  # times as often with a capital as without, for a word that is a noun or a name
_MOST_REMEMBERED = 60_000
_LONGEST_REMEMBERED = 60


def _mark_as_letter(character: str) -> int:
    is_mark = unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf")
    return ord(_MARK if is_mark and ord(character) not in _IN_EMOJI else character)


_MARKS_AS_LETTERS = CharacterTable(_mark_as_letter)


class RuleTokeniser:
    """With a tagger's `known` words, it follows that corpus's abbreviations and apostrophes.

    `count` says how often the corpus has a word. With `keeps_known`, any known word between spaces
    stays whole, whatever signs it holds. That suits a text with spaces around nearly all tokens.
    """

    characters_at_a_time = 1 << 19

    def __init__(
        self,
        known: Container[str] | None = None,
        count: Callable[[str], float] | None = None,
        keeps_known: bool = False,
    ) -> None:
        self._known = known
        self._count = count or (lambda word: known is not None and word in known)
        self._pieces = _Pieces(known, keeps_known)

    def split(self, text: str, codes: Ints) -> Tokens:
        marked = list(chain.from_iterable(map(self._pieces.__getitem__, text.split())))
        words = list(filter(None, marked))
        sizes = np.fromiter(map(len, marked), np.int64)
        marks = np.flatnonzero(sizes == 0)
        sizes = sizes[sizes > 0]
        starts = np.flatnonzero(~is_space(codes))[sizes.cumsum() - sizes]
        closes = np.zeros(len(words), np.bool_)
        positions = marks - np.arange(1, len(marks) + 1)
        positions = positions[positions < len(words) - 1]
        is_glued = (starts[positions - 1] + sizes[positions - 1] == starts[positions]).tolist()
        ends = zip(positions.tolist(), is_glued, strict=True)
        closes[positions] = [self._closes(words, position, glued) for position, glued in ends]
        if "!" in text:  # which spares most short texts the cost of the search
            for last in positions[codes[starts[positions]] == ord("!")].tolist():
                closes[last] &= not _is_cry(text, words, starts, last)
        return Tokens(words, starts, starts + sizes, np.empty((0, 2), np.int64), closes)

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        return {}, {}

    def _closes(self, words: list[str], last: int, is_glued: bool) -> bool:
        """After a quotation, an abbreviation, an ellipsis or a number, the next word decides."""
        word = words[last]
        following = words[last + 1]
        before = words[last - 1] if is_glued and last > 0 else ""
        if word == "." and following[0].isupper() and before[1:].islower():
            return True  # the common case, which needs none of the tests below
        if word != ".":
            before = ""
        is_ordinal = (len(before) < 3 and before.isdigit()) or bool(_ROMAN.fullmatch(before))
        may_be_shortened = self._may_be_shortened(before)
        if before and following == "(" and _YEAR.fullmatch("".join(words[last + 1 : last + 4])):
            return False  # as in a citation
        is_plain_stop = word[0] in STOPS and word[:2] not in ("..", "…")
        if is_plain_stop and not (is_ordinal or may_be_shortened or len(before) == 1):
            return following != "&"
        if following[0].islower() or following[0] in ",;:&":
            return False
        if may_be_shortened and following[0].isdigit():
            return False
        if is_ordinal and following[0].isupper():  # "Mai" has its capital wherever it stands
            return self._count(following) <= _MOSTLY * self._count(following.lower())
        return True

    def _may_be_shortened(self, word: str) -> bool:
        """Whether a word before a period is short, cased, and unknown or often seen with one."""
        if self._known is None or len(word) > _LONGEST_SHORTENED or word.lower() == word.upper():
            return False
        if word + "." in self._known:  # and without it too, or it would have kept its period
            return _MOSTLY * self._count(word + ".") > self._count(word)
        return word not in self._known and word.lower() not in self._known


def _is_cry(text: str, words: list[str], starts: Ints, mark: int) -> bool:
    """Whether the word `mark` is the "!" after a cry of one word, as in "Oh! how nice"."""
    if words[mark] != "!" or not words[mark + 1][0].islower() or mark == 0:
        return False
    if not words[mark - 1].istitle() or text[starts[mark] - 1].isspace():
        return False
    is_first_on_line = mark == 1 or "\n" in text[starts[mark - 2] : starts[mark]]
    return is_first_on_line or not words[mark - 2].isalnum()


def split_text(text: str, known: Container[str] | None = None) -> list[list[str]]:
    """The sentences of a text, each as a list of tokens, by rules that suit most languages.

    `known` words, such as a tagger's, guide the split. A tagger's own `annotate` may do better.

    >>> split_text("Dr. Who can't come. He's busy!")
    [['Dr.', 'Who', 'ca', "n't", 'come', '.'], ['He', "'s", 'busy', '!']]
    """
    batches = read_string(text, RuleTokeniser(known))
    return [sentence for batch in batches for sentence in batch.split(batch.words)]


class _Pieces(dict[str, tuple[str, ...]]):
    """The tokens of what stands between two spaces, remembered for when it comes again."""

    def __init__(self, known: Container[str] | None, keeps_known: bool) -> None:
        self._known = known
        self._keeps_known = keeps_known

    def __missing__(self, piece: str) -> tuple[str, ...]:
        is_word = piece.isalnum() and piece.lower() != "cannot"
        tokens = (piece,) if is_word else tuple(self._split(piece))
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if len(piece) <= _LONGEST_REMEMBERED:
            self[piece] = tokens
        return tokens

    def _split(self, piece: str) -> list[str]:
        seen = piece if piece.isascii() else piece.translate(_MARKS_AS_LETTERS)
        tokens: list[str] = []
        at = 0
        stop = ""  # the last stop, while only closing signs have followed it
        while found := _TOKEN.match(seen, at):
            token = piece[at : found.end()]
            at = found.end()
            is_bare_period = piece[at : at + 1] == "." and piece[at + 1 : at + 2] != "."
            if is_bare_period and self._is_abbreviation(token):
                token += "."
                at += 1
            if token[0] in STOPS:
                stop = token
            elif token[0] not in CLOSERS or (token in "“«" and stop in _UNSPACED_STOPS):
                if stop and stop in _UNSPACED_STOPS:
                    tokens.append(_MAY_END)
                stop = ""
            tokens += self._split_apostrophe(token) if token[0].isalpha() else [token]
        # Whether a final period belongs to its word was settled above.
        if self._keeps_known and not piece.endswith(".") and self._knows(piece, False):
            tokens = [piece]
        if stop or tokens[-1] in _CLOSING_ABBREVIATIONS:
            tokens.append(_MAY_END)
        return tokens

    def _is_abbreviation(self, word: str) -> bool:
        letters = unicodedata.normalize("NFC", word)
        if len(letters) == 1 and letters.isupper():
            return letters != "I"
        if word.lower() in _ABBREVIATIONS or word == "etc" or _INITIALS.fullmatch(letters + "."):
            return True
        if self._known is None or not word[0].isalnum() or word + "." not in self._known:
            return False
        return word not in self._known or (len(word) == 1 and word.islower())

    def _split_apostrophe(self, word: str) -> list[str]:
        """English "don't" is "do" and "n't". French "l'eau" is split if the tagger knows "l'"."""
        if (clitic := _CLITIC.search(word, max(len(word) - 3, 1))) and self._knows(clitic[0], True):
            return [word[: clitic.start()], clitic[0]]
        if (elision := _ELISION.match(word)) and self._knows(elision[0], False):
            return [word] if self._knows(word, False) else [elision[0], word[elision.end() :]]
        return [word]

    def _knows(self, word: str, by_default: bool) -> bool:
        if self._known is None:
            return by_default
        return word in self._known or word.lower().replace("’", "'") in self._known
