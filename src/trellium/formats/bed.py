"""BED and bedGraph files: intervals of named sequences, counted from 0, without their ends."""

from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

from trellium.arrays import Ints
from trellium.batch import run_bounds
from trellium.errors import TrelliumError

_STRETCH = 1 << 16  # intervals turned into text at a time


class BedWriter:
    """Writes a line for each run of one value.

    stream: where to.
    texts: what the fourth field says for each value: a state's name, or a probability.
    """

    def __init__(self, stream: IO[str], texts: Iterable[str]) -> None:
        self._stream, self._texts = stream, np.array(list(map(_field, texts)), object)
        self._seen: set[str] = set()

    def write(self, names: Sequence[object], values: Ints, offsets: Ints) -> None:
        """Add some sequences, whose `values` lie end to end."""
        fields = np.array(list(map(self._new_name, names)), object)
        bounds = run_bounds(values, offsets)
        for begin in range(0, len(bounds) - 1, _STRETCH):
            some = bounds[begin : begin + _STRETCH + 1]
            owners = offsets.searchsorted(some[:-1], "right") - 1
            starts, ends = some[:-1] - offsets[owners], some[1:] - offsets[owners]
            columns = fields[owners], starts, ends, self._texts[values[some[:-1]]]
            lines = zip(*(column.tolist() for column in columns), strict=True)
            self._stream.write("".join([f"{a}\t{b}\t{c}\t{d}\n" for a, b, c, d in lines]))

    def _new_name(self, name: object) -> str:
        if (field := _field(str(name))) in self._seen:
            raise TrelliumError(f"two sequences are called {field!r}, which BED cannot tell apart")
        self._seen.add(field)
        return field


def _field(text: str) -> str:
    """Many programs split a line at any white space."""
    return "_".join(text.split()) or "."
