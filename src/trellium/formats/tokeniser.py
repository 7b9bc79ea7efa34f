"""Splitting what stands between two spaces into tokens, and marking where a sentence may end."""

import re
import unicodedata
from collections.abc import Container

# Marks among the tokens. They are white space, so no token can be mistaken for one.
SURE_END, LIKELY_END, LINE_END = "\f", "\v", "\n"

_ABBREVIATIONS = frozenset(
    """mr mrs ms messrs dr prof rev hon st jr sr gen col lt sgt capt gov sen rep pres mt ft vs cf
    inc ltd corp co bros dept ave blvd fig figs vol pp approx jan feb aug sept oct nov dec
    ph.d""".split()  # noqa: SIM905
)
_CLOSING_ABBREVIATIONS = frozenset({"etc.", "a.m.", "p.m."})
_STOPS = ".!?…。！？｡।॥؟۔։።፧။។"
_CLOSERS = "\"')]}»«”“’›」』）"
_UNSPACED_STOPS = "。！？｡"

# The pattern sees combining marks, which \w lacks, as this letter.
_MARK = "ª"
_TOKEN = re.compile(
    rf"""
      (?:[a-z][a-z+]{{1,15}}://|www\.)[!-~\w]*[\w/=]        # a URL
    | \w[\w.+-]{{0,63}}@\w[\w-]*(?:\.\w[\w-]*)+             # an e-mail address
    | [:;]-?[()DP]$                                         # a smiley
    | (?<!\S)['’](?:s|re|ve|ll|d|m)$                         # a clitic that is split off already
    | [@\#]?\w(?:\w|\u200d|[-‐'’.&·׳״](?=\w)|(?<=\d)[,:/](?=\d))*   # a word or a number
    | [.]{{2,}} | [!?]+ | -+ | `` | '' | \*+ | =+
    | .(?:[{_MARK}\U0001f3fb-\U0001f3ff]|\u200d.)*          # any other sign, such as an emoji
    """,
    re.VERBOSE,
)
_INITIALS = re.compile(r"(?:[^\W\d_]\.){2,}")
_CLITIC = re.compile(r"(?i)(?:n['’]t|['’](?:s|re|ve|ll|d|m)|(?<=^can)not)$")
_ELISION = re.compile(r"\w+['’](?=\w)")
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 60_000, 60


class _MarksAsLetters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        is_mark = unicodedata.category(chr(code)) in ("Mn", "Mc", "Me", "Cf") and code != 0x200D
        return self.setdefault(code, _MARK if is_mark else chr(code))


_MARKS_AS_LETTERS = _MarksAsLetters()


class Tokeniser(dict[str, tuple[str, ...]]):
    """`tokeniser[piece]` gives the tokens and marks of a piece of text without spaces.

    With a tagger's `known` words, it follows that corpus's abbreviations and apostrophes.
    """

    def __init__(self, known: Container[str] | None = None) -> None:
        self._known = known

    def __missing__(self, piece: str) -> tuple[str, ...]:
        if piece == "\0":
            return self.setdefault(piece, (LINE_END,))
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
        at, stop = 0, ""  # the last stop, while only closing signs have followed it
        while found := _TOKEN.match(seen, at):
            token, at = piece[at : found.end()], found.end()
            is_bare_period = piece[at : at + 1] == "." and piece[at + 1 : at + 2] != "."
            if is_bare_period and self._is_abbreviation(token):
                token, at = token + ".", at + 1
            if token[0] in _STOPS:
                stop = token
            elif token[0] not in _CLOSERS or (token in "“«" and stop in _UNSPACED_STOPS):
                if stop and stop in _UNSPACED_STOPS:
                    tokens.append(SURE_END)
                stop = ""
            tokens += self._split_apostrophe(token) if token[0].isalpha() else [token]
        # After a quotation, an ellipsis or a number, the next word has the last say.
        if stop:
            is_sure = tokens[-1] == stop and stop[:2] not in ("..", "…")
            is_ordinal = stop == "." and len(piece) < 4 and piece[:-1].isdigit()
            tokens.append(SURE_END if is_sure and not is_ordinal else LIKELY_END)
        elif tokens[-1] in _CLOSING_ABBREVIATIONS:
            tokens.append(LIKELY_END)
        return tokens

    def _is_abbreviation(self, word: str) -> bool:
        letters = unicodedata.normalize("NFC", word)
        if len(letters) == 1 and letters.isupper():
            return letters != "I"
        if word.lower() in _ABBREVIATIONS or word == "etc" or _INITIALS.fullmatch(letters + "."):
            return True
        known = self._known
        return known is not None and word[0].isalnum() and word + "." in known and word not in known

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
