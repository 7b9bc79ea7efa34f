"""Finding the fields of a block of text all at once, which is quicker than line by line."""

import numpy as np

from trellium.arrays import Ints

_NEWLINE = ord("\n")


class Fields:
    """The runs of characters between spaces, tabs and line ends, in a block of whole lines."""

    def __init__(self, block: str, first: int) -> None:
        self._bytes = data = np.frombuffer(f"\n{block}".encode(errors="surrogatepass"), np.uint8)
        newlines = data == _NEWLINE
        self._gaps = newlines | (data == ord(" ")) | (data == ord("\t"))
        edges = np.flatnonzero(self._gaps[1:] != self._gaps[:-1]) + 1
        self._starts, self._ends = edges[0::2], edges[1::2]
        self.lines: Ints = np.flatnonzero(newlines).searchsorted(self._starts) + (first - 1)

    def last(self, mark: str) -> Ints:
        """Where the last `mark` is in each field; -1 unless it has something on both sides."""
        marks = np.append(-1, np.flatnonzero(self._bytes == ord(mark)))
        places = marks[marks.searchsorted(self._ends) - 1]
        return np.where((places > self._starts) & (places < self._ends - 1), places, -1)

    def texts(self, split_at: Ints | None = None) -> list[str]:
        """The fields, or their halves on either side of these places."""
        data, kept = self._bytes.copy(), ~self._gaps
        data[self._ends], kept[self._ends] = _NEWLINE, True
        if split_at is not None:
            data[split_at] = _NEWLINE
        texts: list[str] = data[kept].tobytes().decode(errors="surrogatepass").split("\n")
        texts.pop()
        return texts


def sentence_offsets(lines: Ints, gap: int) -> list[int]:
    """Where sentences begin and end, if they are at least `gap` lines apart."""
    return [0, *(np.flatnonzero(lines[1:] >= lines[:-1] + gap) + 1).tolist(), len(lines)]
