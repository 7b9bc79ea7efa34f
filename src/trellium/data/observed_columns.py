"""Which columns of a file or a data frame hold the observations, where nobody has named them."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from trellium.arrays import Array
from trellium.data.columns import Named, is_named
from trellium.data.dates import DATE
from trellium.data.time_columns import (
    Sample,
    are_even,
    are_whole,
    counts_rows,
    find_time,
    finite_steps,
    may_tell_time,
    present_cells,
)
from trellium.errors import TrelliumError

_WORD = re.compile(r"[^\W\d_](?!.*\d[.,]\d).*")  # and so no number with a unit or a currency
# Fewer rows might be so by chance.
_LEAST_EVEN_ROWS = 8
_LEAST_SORTED_ROWS = 20


def observed_columns(
    names: Sequence[str],
    sample: Sample,
    advice: str,
    width: int | None = None,
    taken: Collection[int | None] = (),
) -> list[int]:
    """The indexes of the observations.

    A column that plainly dates or numbers the rows is left out, and one that may is refused.

    names: of all the columns.
    sample: gives the first cells of each.
    advice: how the user can name the columns.
    width: how many a model needs. That there are just so many settles any question.
    taken: the indexes of columns with another use.
    """
    free = [index for index, name in enumerate(names) if name and index not in taken]
    free = [index for index in free if not is_named(names[index], Named.STORED_INDEX)]
    if len(free) < 2:
        return free
    is_settled = width == len(free)
    suspects = [i for i in free if not is_settled or is_named(names[i], Named.COUNTER)]
    samples = {index: present_cells(sample(index)) for index in suspects}
    counters = {index for index in suspects if counts_rows(names[index], samples[index])}
    if not is_settled:
        counters.update(_spelled_time(names, sample, free, counters))
    observed = [index for index in free if index not in counters] or free
    if len(observed) in (1, width):
        return observed
    for index in observed:
        if index in samples and (reason := _why_not_observed(names[index], samples[index])):
            raise TrelliumError(f"the column {names[index]!r} {reason}: {advice}")
    return observed


def _spelled_time(
    names: Sequence[str], sample: Sample, free: list[int], counters: set[int]
) -> tuple[int, ...]:
    """The columns of a time that is split or is text, which do not count the rows one by one."""
    named = {index for index in free if may_tell_time(names[index])} - counters
    found = named and find_time(names, {index: sample(index) for index in sorted(named | counters)})
    if not found:
        return ()
    is_text = found.evidence != "numbers" and sample(found.indexes[0]).dtype.kind in "OU"
    return found.indexes if is_text or len(found.indexes) > 1 else ()


def _why_not_observed(name: str, column: Array) -> str | None:
    """Why this column, among others, may hold something other than observations."""
    if column.dtype.kind in "OU" and len(column) and all(isinstance(c, str) for c in column):
        return "holds text, beside other columns"
    if is_named(name, Named.COUNTER, Named.GROUP):
        return "may label the rows, and be no observation"
    if len(column) < _LEAST_EVEN_ROWS or (steps := finite_steps(column)) is None:
        return None
    rises = len(column) >= _LEAST_SORTED_ROWS and steps.min() >= 0 and np.count_nonzero(steps) > 1
    if are_even(steps) or (rises and are_whole(steps)):
        return "counts steadily, as a time or an id does"
    return None


def holds_words(column: Array) -> bool:
    """Whether most of the first cells are names of things, and not numbers or dates gone wrong."""
    cells = present_cells(column).tolist() if column.dtype.kind in "OU" else []
    words = [c for c in cells if isinstance(c, str) and _WORD.match(c) and not DATE.fullmatch(c)]
    return 2 * len(words) > len(cells)
