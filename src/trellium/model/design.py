"""From a table's columns to the terms that the families read, where text has become dummies."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from trellium.arrays import Floats
from trellium.errors import TrelliumError
from trellium.vocabulary import Name, Vocabulary

Levels = Mapping[str, Iterable[Name]]
"""For each covariate that is text, by its name: the values that it takes, the baseline first."""


class Design:
    """One design matrix for all three families.

    A column of numbers is a term. One of text has a dummy for each of its levels but the first.

    columns: the names of the table's.
    """

    def __init__(self, columns: Sequence[str], levels: Levels) -> None:
        if strangers := levels.keys() - set(columns):
            raise TrelliumError(f"levels: there is no column called {min(strangers)!r}")
        self.columns = tuple(columns)
        self.levels: dict[int, Vocabulary] = {}
        """By the index of each column that has them."""
        self.terms: list[str] = []
        """Their names, such as "site=north"."""
        self.sources: list[int] = []
        """The column that each term comes from."""
        self._dummies: list[int] = []  # the level that each term marks, or -1
        for index, column in enumerate(columns):
            marked = [-1]
            if column in levels:
                names = list(levels[column])
                self.levels[index] = Vocabulary(names, max(len(names), 1), "level")
                marked = list(range(1, len(names))) or [0]  # a lone level is a constant
            self.terms += [column if level < 0 else f"{column}={names[level]}" for level in marked]
            self.sources += [index] * len(marked)
            self._dummies += marked

    def terms_of(self, columns: Iterable[str]) -> list[int]:
        """The indices of the terms that some columns become."""
        wanted = map(self.columns.index, columns)
        return [term for own in wanted for term, source in enumerate(self.sources) if source == own]

    def expanded(self, values: Floats, first: int = 0) -> Floats:
        """The terms, from the `values` of the columns from the `first` on, with levels as ids."""
        if not self.levels:
            return values
        begin = self.sources.index(first)
        terms = values[:, np.array(self.sources[begin:]) - first]
        for term, level in zip(terms.T, self._dummies[begin:], strict=True):
            if level >= 0:
                term[:] = np.where(np.isnan(term), np.nan, term == level)
        return terms
