"""Taking a block of text apart all at once, with arrays, which is quicker than line by line."""

import re
from collections.abc import Callable

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.errors import MAX_SENTENCE_WORDS
from trellium.tagging.formats.sentences import Blocks, too_long

NEWLINE = ord("\n")

_FEW_CHARACTERS = 200
_ASCII = 128
# In a vertical file, the markup that no sentence runs across.
SENTENCE_EDGE = (
    r"(?i:</?(?:s|sent|sentence|p|doc|text)(?:[ /][^<>\t\n]*)?>[ \t]*$)|-DOCSTART-(?!\S)"
)
_UP_TO_LAST_BLANK = re.compile(r"(?s:.*\n|)[ \t]*\n")
_UP_TO_LAST_EDGE = re.compile(rf"(?m)(?s:.*\n|)(?:[ \t]*\n|(?=[ \t]*(?:{SENTENCE_EDGE})))")
_WIDE_SPACES = [0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000]
_IS_SPACE = np.zeros(max(_WIDE_SPACES) + 2, np.bool_)
_IS_SPACE[[*range(9, 14), *range(28, 33), 0x85, 0xA0, *_WIDE_SPACES]] = True


def whole_sentences(blocks: Blocks, name: str, is_vertical: bool = False) -> Blocks:
    """Yield blocks that end with a blank line, each as soon as that line has arrived.

    If the file `is_vertical`, a block may also end just before markup such as `</s>`.
    """
    up_to_last_end = _UP_TO_LAST_EDGE if is_vertical else _UP_TO_LAST_BLANK
    waiting: list[str] = []
    first = 1
    for number, block in blocks:
        if found := up_to_last_end.match(block):
            if whole := "".join([*waiting, found[0]]):
                yield first, whole
            waiting = [block[found.end() :]]
            first = number + found[0].count("\n")
        else:
            waiting.append(block)
            if number - first > MAX_SENTENCE_WORDS:
                raise too_long(name, first)
    if any(waiting):
        yield first, "".join([*waiting, "\n"])


def utf8(text: str) -> Array:
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def code_points(text: str) -> Ints:
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), "<i4")


def text_of(codes: Ints) -> str:
    """The inverse of `code_points`."""
    return codes.tobytes().decode("utf-32-le", "surrogatepass")


def is_space(codes: Ints) -> Bools:
    """Whether each code point is white space, as `str.isspace` has it."""
    return _IS_SPACE.take(codes, mode="clip")


class CharacterTable(dict[int, int]):
    """A function of a character, remembered. It serves `str.translate`, and maps code points."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self._function = function

    def __missing__(self, code: int) -> int:
        return self.setdefault(code, self._function(chr(code)))

    def __call__(self, codes: Ints) -> Ints:
        if len(codes) < _FEW_CHARACTERS:
            return np.fromiter(map(self.__getitem__, codes.tolist()), np.int32, len(codes))
        table = np.zeros(codes.max() + 1, np.int32)
        table[:_ASCII] = 1  # which is quicker than finding out
        table[codes[codes >= _ASCII]] = 1
        present = np.flatnonzero(table)
        table[present] = list(map(self.__getitem__, present.tolist()))
        return table.take(codes)


def positions_within(starts: Ints, sizes: Ints) -> Ints:
    """Every position in each of these spans, one span after another."""
    firsts = sizes.cumsum() - sizes
    positions: Ints = np.arange(sizes.sum()) + (starts - firsts).repeat(sizes)
    return positions


def texts_at(data: Array, starts: Ints, ends: Ints) -> list[str]:
    """The strings in these spans of UTF-8 bytes or code points. None reaches the last position."""
    sizes = ends - starts + 1
    taken = data[positions_within(starts, sizes)]
    taken[sizes.cumsum() - 1] = NEWLINE
    encoding = "utf-8" if data.itemsize == 1 else "utf-32-le"
    return taken.tobytes().decode(encoding, "surrogatepass").split("\n")[:-1]


def spliced(data: Array, starts: Ints, ends: Ints, texts: list[str]) -> Array:
    """UTF-8 `data` with `texts` in place of these spans, which must come in order."""
    new = utf8("\n".join([*texts, ""]))
    is_break = new == NEWLINE
    lengths = np.empty(2 * len(texts) + 1, np.int64)  # of what is kept and what is not, in turn
    is_kept = np.arange(len(lengths)) % 2 == 0
    lengths[0::2] = np.append(starts, len(data)) - np.append(0, ends)
    lengths[1::2] = ends - starts
    kept = data[is_kept.repeat(lengths)]
    lengths[1::2] = np.diff(np.flatnonzero(is_break), prepend=-1) - 1
    is_old = is_kept.repeat(lengths)
    result = np.empty(len(is_old), np.uint8)
    result[is_old] = kept
    result[~is_old] = new[~is_break]
    return result


class Fields:
    """The runs of characters between spaces, tabs and line ends, in a block of whole lines."""

    def __init__(self, block: str, first: int) -> None:
        data = utf8(f"\n{block}")
        self._bytes = data
        newlines = data == NEWLINE
        self._gaps = newlines | (data == ord(" ")) | (data == ord("\t"))
        edges = np.flatnonzero(self._gaps[1:] != self._gaps[:-1]) + 1
        self._starts = edges[0::2]
        self._ends = edges[1::2]
        self.lines: Ints = np.flatnonzero(newlines).searchsorted(self._starts) + (first - 1)

    def last(self, mark: str) -> Ints:
        """Where the last `mark` is in each field; -1 unless it has something on both sides."""
        marks = np.append(-1, np.flatnonzero(self._bytes == ord(mark)))
        positions = marks[marks.searchsorted(self._ends) - 1]
        return np.where((positions > self._starts) & (positions < self._ends - 1), positions, -1)

    def texts(self, split_at: Ints | None = None) -> list[str]:
        """The fields, or their halves on either side of these positions."""
        data = self._bytes.copy()
        kept = ~self._gaps
        data[self._ends] = NEWLINE
        kept[self._ends] = True
        if split_at is not None:
            data[split_at] = NEWLINE
        texts: list[str] = data[kept].tobytes().decode(errors="surrogatepass").split("\n")
        texts.pop()
        return texts


def sentence_offsets(lines: Ints, gap: int) -> list[int]:
    """Where sentences begin and end, if they are at least `gap` lines apart."""
    return [0, *(np.flatnonzero(lines[1:] >= lines[:-1] + gap) + 1).tolist(), len(lines)]
