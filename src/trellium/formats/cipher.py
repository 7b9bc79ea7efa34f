"""Ciphers as people write them: what the symbols are, and whether the gaps divide words.

Looks alone cannot always tell, so a cipher has several readings, and the solver tries each.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Literal, get_args

from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike, display_name, extension, read_blocks
from trellium.formats.cipher_symbols import (
    APOSTROPHES,
    Cut,
    Symbols,
    could_be_words,
    cut_text,
    in_groups,
    is_invisible,
    is_letter,
)
from trellium.formats.obs import read_obs
from trellium.limits import MAX_CIPHER_CHARACTERS, MAX_CIPHER_SYMBOLS, check_limit
from trellium.vocabulary import Name, as_name, composed

Spaces = Literal["words", "none", "enciphered"]

_DESCRIPTIONS = {
    "words": "divided into words",
    "none": "without word divisions",
    "enciphered": "with the spaces enciphered too",
}


@dataclass(frozen=True)
class Reading:
    """One way to take a cipher. None among the `symbols` ends a word."""

    symbols: list[Name | None]
    spaces: Spaces
    cut: Cut
    unusual: bool

    @cached_property
    def distinct(self) -> list[Name | None]:
        """Each symbol once, in order of first appearance."""
        return list(dict.fromkeys(self.symbols))

    def find(self, name: Any) -> Name | None:
        """The symbol that someone means by `name`, if there is one."""
        text = composed(str(name))
        meant = (text, text.lower(), text.upper()) if self.cut.ignores_case else (text,)
        return next((s for s in self.distinct if s is not None and str(s) in meant), None)

    def describe(self) -> str:
        count, different = len(self.symbols) - self.symbols.count(None), set(self.distinct) - {None}
        sizes = f"{count:,} {self.cut.noun}, {len(different)} of them different"
        return f"{sizes}, {_DESCRIPTIONS[self.spaces]}"

    def plaintext(self, key: Mapping[Name, str]) -> str:
        """A cryptogram keeps its lines, punctuation and capitals. Any other is letters alone."""
        layout = self.cut.layout
        if self.spaces != "words" or layout is None:
            return "".join(" " if s is None else key[s] for s in self.symbols).strip()
        table = {str(symbol): letter for symbol, letter in key.items()}
        if self.cut.ignores_case:
            has_capitals = layout != layout.upper() and all(map(is_letter, table))
            for symbol, letter in list(table.items()):
                capital = letter.title() if has_capitals else letter
                table |= {symbol.upper(): capital, symbol.lower(): letter}
        return "".join(table.get(character, character) for character in layout)


def read_text(path: PathLike, encoding: str, limit: int) -> str:
    """A whole file, refused as soon as it is past `limit` characters."""
    blocks, size = [], 0
    for _, block in read_blocks(path, encoding):
        blocks.append(block)
        size += len(block)
        _check_size(path, size, limit)
    return "".join(blocks)


def _check_size(path: PathLike, size: int, limit: int) -> None:
    if size > limit:
        raise FileError(display_name(path), None, f"longer than the limit of {limit:,} characters")


def read_cipher(path: PathLike, encoding: str = "utf-8") -> str | list[list[str]]:
    """The outputs of each observation of an .obs file, or the text of any other."""
    if extension(path) != ".obs":
        return read_text(path, encoding, MAX_CIPHER_CHARACTERS)
    words, size = [], 0
    for entry in read_obs(path, encoding):
        words.append(entry.outputs)
        size += len(entry.outputs)
        _check_size(path, size, MAX_CIPHER_CHARACTERS)
    return words


def readings_of(
    cipher: str | Iterable[Any], symbols: Symbols | None = None, spaces: Spaces | None = None
) -> list[Reading]:
    """The readings that fit the cipher and whatever is said about it, the likeliest first."""
    for name, value, kind in (("symbols", symbols, Symbols), ("spaces", spaces, Spaces)):
        if value not in (None, *get_args(kind)):
            raise TrelliumError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
    if isinstance(cipher, str):
        check_limit(len(cipher), MAX_CIPHER_CHARACTERS, "characters of cipher")
        text = _tidied(cipher)
        cuts = cut_text(text, symbols) if text else []
    elif symbols in (None, "tokens", "numbers"):
        cuts = [_cut_sequence(cipher)]
    else:
        raise TrelliumError(f"this cipher is cut into symbols already, so cannot be {symbols}")
    sizes = [len(set(cut.symbols)) for cut in cuts]
    if not any(sizes):
        raise TrelliumError(f"the cipher has no {symbols or 'symbols'}")
    check_limit(min(filter(None, sizes)), MAX_CIPHER_SYMBOLS, "different symbols")
    cuts = [cut for cut, size in zip(cuts, sizes, strict=True) if 0 < size <= MAX_CIPHER_SYMBOLS]
    return [reading for cut in cuts for reading in _readings(cut, spaces, cut is not cuts[0])]


def _tidied(text: str) -> str:
    """Without what cannot be seen: trailing blanks, all but one empty line in a row, and so on."""
    text = composed(text.translate({ord(c): None for c in set(text) if is_invisible(c)}))
    lines = [line.rstrip() for line in text.strip().splitlines()]
    return "\n".join(line for above, line in pairwise(["", *lines]) if line or above)


def _cut_sequence(cipher: Iterable[Any]) -> Cut:
    """A list of symbols, or of words. Words are set apart as if each had a line of its own."""
    if isinstance(cipher, bytes) or not isinstance(cipher, Iterable):
        raise TrelliumError("a cipher must be a string, a list of symbols or a list of words")
    items = list(cipher)
    nested = all(isinstance(item, Iterable) and not isinstance(item, str) for item in items)
    words = [word for word in map(list, items) if word] if nested else [items]
    check_limit(sum(map(len, words)), MAX_CIPHER_CHARACTERS, "symbols")
    names: list[Any] = list(map(as_name, chain.from_iterable(words)))
    names = [composed(name) if isinstance(name, str) else name for name in names]
    gaps = [gap for word in words for gap in [" "] * (len(word) - 1) + ["\n"]]
    return Cut("symbols", names, gaps[:-1])


def _readings(cut: Cut, spaces: Spaces | None, unusual: bool) -> list[Reading]:
    divisions = _divisions(cut)
    ends = [i for i, divides in enumerate([*divisions, True], 1) if divides]
    lengths = [end - begin for begin, end in pairwise([0, *ends])]

    readings = []
    if spaces == "words" or (spaces is None and could_be_words(lengths)):
        words = ([*cut.symbols[begin:end], None] for begin, end in pairwise([0, *ends]))
        readings.append(Reading(list(chain.from_iterable(words)), "words", cut, unusual))
    if spaces in (None, "none"):
        readings.append(Reading(list(cut.symbols), "none", cut, unusual))
    if spaces in (None, "enciphered"):
        symbols, layout = cut.symbols, cut.layout or ""
        if " " in layout and not in_groups(lengths) and (spaces or "".join(cut.gaps).isspace()):
            symbols = list(layout.replace("\n", ""))  # the blank is a symbol like any other
        if len(set(symbols)) <= MAX_CIPHER_SYMBOLS + 1:
            readings.append(Reading(list(symbols), "enciphered", cut, True))
    return readings


def _divisions(cut: Cut) -> list[bool]:
    """For each gap, whether it is more than what usually parts one symbol from the next."""
    if cut.layout is not None:
        return [bool(gap.strip(APOSTROPHES)) for gap in cut.gaps]
    counts = Counter(cut.gaps)
    usual = max((gap for gap in counts if "\n" not in gap), key=counts.__getitem__, default="")
    mark = usual.strip()
    marked = {gap for gap in counts if gap.replace(mark, "", 1).strip().strip(APOSTROPHES)}
    # Where a "/" is written even at the end of a line, the lines are just wrapped.
    wrapped = any("\n" in gap and "/" in gap.replace("|", "/") for gap in marked)

    def divides(gap: str) -> bool:
        if "\n" in gap:
            return not wrapped and not (mark and mark in gap)
        return _blanks(gap) > _blanks(usual)

    dividing = marked | set(filter(divides, counts))
    return [gap in dividing for gap in cut.gaps]


def _blanks(gap: str) -> int:
    return sum(map(str.isspace, gap.expandtabs()))
