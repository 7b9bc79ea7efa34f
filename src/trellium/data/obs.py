""".obs files: two lines for each observation, its states and then its outputs.

The line of states is blank where they are unknown.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple

from trellium.errors import FileError, TrelliumError
from trellium.files import PathLike, display_name, read_lines, split_fields
from trellium.vocabulary import Vocabulary

_LOOKAHEAD_LINES = 200
_TOSSES_BEYOND_CHANCE = 7

_Line = tuple[int, list[str]]


class ObsEntry(NamedTuple):
    """One observation. `line` is where its outputs are, and `states` is empty if unknown."""

    line: int
    states: list[str]
    outputs: list[str]


def read_obs(path: PathLike, encoding: str = "utf-8") -> Iterator[ObsEntry]:
    """Yield each observation of a file. Extra blank lines may stand between observations."""
    lines = ((number, split_fields(text)) for number, text in read_lines(path, encoding))
    for filled, run in groupby(lines, lambda line: bool(line[1])):
        if filled:
            yield from _read_run(run, display_name(path))


def _read_run(run: Iterator[_Line], name: str) -> Iterator[ObsEntry]:
    """Read lines that have no blank one between them."""
    head = list(islice(run, _LOOKAHEAD_LINES))
    if head[0][0] > 1 and _opens_with_outputs(head):
        number, outputs = head.pop(0)
        yield ObsEntry(number, [], outputs)
    rest = chain(head, run)
    for above, states in rest:
        number, outputs = next(rest, (above, []))
        if not outputs:
            cause = "states with no line of outputs below; if these are outputs, put a blank line"
            raise FileError(name, number, f"{cause} above them")
        if len(states) != len(outputs):
            cause = f"{len(outputs)} outputs, but {len(states)} states on the line above"
            raise FileError(name, number, f"{cause}: the two lines must be of equal length")
        yield ObsEntry(number, states, outputs)


def _opens_with_outputs(head: list[_Line]) -> bool:
    """Whether the blank line above `head` stands for unknown states, and is not just spacing."""
    if len(head) < _LOOKAHEAD_LINES:
        return len(head) % 2 == 1
    lengths = [len(fields) for _, fields in head]
    return lengths[0::2] != lengths[1::2] and lengths[1:-1:2] == lengths[2::2]


def upper_lines_hold(
    upper: Sequence[Sequence[str]],
    lower: Sequence[Sequence[str]],
    states: Vocabulary | None = None,
    symbols: Vocabulary | None = None,
) -> Literal["states", "symbols", "either"]:
    """Whether pairs of lines are states over symbols, or just sequences of equal length.

    upper, lower: the fields of the first and of the second line of each pair.
    states, symbols: those of the model, if there is one.
    """
    above = Counter(chain.from_iterable(upper))
    below = Counter(chain.from_iterable(lower))
    are_states = _are_known(above, states)
    are_symbols = _are_known(above, symbols)
    if not above or (symbols is not None and not are_symbols):
        return "states"
    if are_symbols and not are_states:
        return "symbols"
    shared = sum(count for name, count in above.items() if name in below)
    if 2 * shared <= above.total():
        return "states"
    # If all were symbols, each use of a name would fall on either kind of line, like a coin.
    if are_states and states is not None:
        run = sum(n for name, n in below.items() if states.as_written.ids([name])[0] < 0)
        return "states" if run > _TOSSES_BEYOND_CHANCE else "either"
    run = max((above[name] + below[name] for name in above.keys() ^ below.keys()), default=0)
    return "states" if run > _TOSSES_BEYOND_CHANCE + math.log2(len(above | below)) else "either"


def _are_known(names: Iterable[str], vocabulary: Vocabulary | None) -> bool:
    return vocabulary is not None and vocabulary.as_written.ids(list(names)).min(initial=0) >= 0


def format_obs(states: Sequence[str], outputs: Sequence[str]) -> str:
    """The two lines of one observation. Names that would not read back are refused."""
    if not outputs:
        raise TrelliumError("an .obs file cannot hold an empty sequence")
    if states and len(states) != len(outputs):
        raise TrelliumError(f"there are {len(states)} states for {len(outputs)} outputs")
    return f"{_join(states)}\n{_join(outputs)}\n"


def format_long_line(stretches: Iterable[Sequence[str]]) -> Iterator[str]:
    """One of the two lines, a stretch at a time, where the whole would take too much memory."""
    for number, names in enumerate(stretches):
        yield " " * bool(number) + _join(names)
    yield "\n"


def _join(names: Sequence[str]) -> str:
    if not all(names) or _has_separator("".join(names)):
        name = next(name for name in names if not name or _has_separator(name))
        raise TrelliumError(f"an .obs file cannot hold {name!r}, since spaces separate its fields")
    return " ".join(names)


def _has_separator(text: str) -> bool:
    return any(separator in text for separator in " \t\n\r")
