"""A model's free numbers as one flat vector, and many models as the rows of one array.

Locks, ties, zeros and bounds are the map from the vector to the parameters. So any vector stands
for a model that keeps them all, and the vector's length is the count of parameters.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.errors import TrelliumError
from trellium.families.base import Family, cell_labels, declared, kind_of
from trellium.families.parameters import (
    Covariances,
    Estimate,
    Fraction,
    Positive,
    Probabilities,
    Real,
)
from trellium.learning.distributions import Distributions
from trellium.model.parts import Parts
from trellium.transitions import TransitionArcs

FIXED = -1
"""The label of a cell that training has no say in."""


class _Cells:
    """A parameter whose free cells are numbers one by one, on the scale of its kind.

    labels: for each cell, as from `Family.ties`; None if each is free by itself.
    """

    def __init__(self, values: Floats, labels: Ints | None, kind: Real) -> None:
        self._values = values
        self._kind = kind
        self._whole = labels is None
        self.size = values.size
        self.cells = np.arange(values.size)
        """For each free number, the first cell that it stands for."""
        if labels is not None:
            self._fixed = np.flatnonzero(labels < 0)
            self._free = labels.argsort(axis=None, kind="stable")[len(self._fixed) :]
            ties = labels.flat[self._free]
            _, self._firsts, self._copies = np.unique(ties, return_index=True, return_counts=True)
            self._unconstrained = kind.unconstrained(values).ravel()
            self.cells = self._free[self._firsts]
            self.size = len(self.cells)

    def numbers(self, values: Floats, models: int) -> Floats:
        """Cells that should be equal, and are not, give their mean."""
        numbers = self._kind.unconstrained(values).reshape(models, -1)
        if self._whole:
            return numbers
        return np.asarray(np.add.reduceat(numbers[:, self._free], self._firsts, 1) / self._copies)

    def values(self, numbers: Floats) -> Floats:
        shape = -1, *self._values.shape[1:]
        if self._whole:
            return np.ascontiguousarray(self._kind.constrained(numbers.reshape(shape)))
        every = self._unconstrained[None].repeat(len(numbers), axis=0)
        every[:, self._free] = numbers.repeat(self._copies, axis=1)
        values = np.ascontiguousarray(self._kind.constrained(every.reshape(shape)))
        values.reshape(every.shape)[:, self._fixed] = self._values.flat[self._fixed]
        return values

    def log_odds(self, numbers: Floats) -> Floats:
        is_fraction = isinstance(self._kind, Fraction)
        return 2 * np.log(abs(np.tan(numbers))) if is_fraction else numbers

    def from_log_odds(self, odds: Floats) -> tuple[Floats, Floats]:
        if isinstance(self._kind, Fraction):
            return np.arctan(np.exp(odds / 2)), (odds - 2 * np.logaddexp(0, odds)).sum(axis=1)
        if isinstance(self._kind, Covariances) and self._kind.are_full(self._values):
            size = self._values.shape[-1]
            is_variance = self.cells % size**2 % (size + 1) == 0
            return odds, odds @ is_variance * (size + 1) / 2
        return odds, odds.sum(axis=1) * isinstance(self._kind, Positive | Covariances)


class _TiedDistributions:
    """Probabilities with ties, as a table with one row for each set of tied rows.

    A cell of that table holds the total of the cells in a row that are tied together.
    """

    def __init__(self, values: Floats, labels: Ints, name: str) -> None:
        self._values = values
        self._free = np.flatnonzero(labels >= 0)
        width = values.shape[-1]
        by_row = labels.reshape(-1, width)
        patterns, sets = np.unique(np.sort(by_row), axis=0, return_inverse=True)
        rows = self._free // width
        own = patterns[sets[rows]] - labels.flat[self._free][:, None]
        self._slots = sets[rows] * width + (own == 0).argmax(axis=1)
        self._copies = (own == 0).sum(axis=1)
        self._tied_rows = np.bincount(sets).repeat(width)
        slots, firsts = np.unique(self._slots, return_index=True)
        table = self._totals(values, 1).reshape(-1, width)
        masses = (values.reshape(-1, width) * (by_row >= 0)).sum(axis=1)
        is_tied_across_sets = len(slots) > len(set(labels.flat[self._free]))
        if is_tied_across_sets or not np.allclose(masses, table.sum(axis=1)[sets]):
            cause = "ties among probabilities must join cells of one row, or whole rows"
            raise TrelliumError(f"{name}: {cause}")
        self._table = Distributions(table, ~np.isin(np.arange(table.size), slots))
        self.cells = self._free[firsts[slots.searchsorted(self._table.cells)]]
        self.size = len(self.cells)

    def _totals(self, values: Floats, models: int) -> Floats:
        each = values.reshape(models, -1)[:, self._free]
        totals = [np.bincount(self._slots, own, len(self._tied_rows)) for own in each]
        return np.asarray(totals / self._tied_rows)

    def numbers(self, values: Floats, models: int) -> Floats:
        return self._table.numbers(self._totals(values, models), models)

    def values(self, numbers: Floats) -> Floats:
        totals = self._table.values(numbers).reshape(len(numbers), -1)
        values = self._values.reshape(1, -1).repeat(len(numbers), axis=0)
        values[:, self._free] = totals[:, self._slots] / self._copies
        return values.reshape(-1, *self._values.shape[1:])

    def log_odds(self, numbers: Floats) -> Floats:
        return self._table.log_odds(numbers)

    def from_log_odds(self, odds: Floats) -> tuple[Floats, Floats]:
        return self._table.from_log_odds(odds)


_Block = _Cells | Distributions | _TiedDistributions


def _block(name: str, values: Floats, kind: Real, ties: Ints | None, fixed: Bools | None) -> _Block:
    """The map for one parameter."""
    if isinstance(kind, Probabilities) and ties is None:
        return Distributions(values, fixed)
    labels = ties
    if fixed is not None:
        labels = np.arange(values.size).reshape(values.shape) if ties is None else ties
        labels = np.where(fixed, FIXED, labels)
    if labels is not None and isinstance(kind, Probabilities):
        return _TiedDistributions(values, labels, name)
    if labels is not None and isinstance(kind, Covariances) and kind.are_full(values):
        size = values.shape[-1]
        matrices = np.unique(labels.reshape(-1, size * size), axis=0)
        free = matrices[matrices.max(axis=1) >= 0]
        if (free < 0).any() or len(np.unique(free)) != len(free) * size * (size + 1) // 2:
            raise TrelliumError(f"{name}: a full covariance is locked or tied whole or not at all")
    return _Cells(values, labels, kind)


def fixed_cells(
    owner: Family, name: str, ties: Ints | None, locked: Bools | None, estimated: Bools | None
) -> Bools | None:
    """Those of a parameter that are locked, or fixed by its `ties`, or zero by design; if any.

    estimated: the zeros that are so only because training made them so.
    """
    absorbed = kind_of(owner, name).absorbed(getattr(owner, name))
    if absorbed is not None and estimated is not None:
        absorbed = absorbed & ~estimated
    fixed = None
    for cells in (absorbed, locked, None if ties is None else ties < 0):
        if cells is not None and np.count_nonzero(cells):
            fixed = cells if fixed is None else fixed | cells
    if fixed is not None and ties is not None:
        fixed = np.isin(ties, ties[fixed])
    return fixed


class FreeVector:
    """The map between vectors of free numbers and the models that differ only in those.

    template: one such model, whose values the fixed cells keep.
    locks, estimated_zeros: cells of its parameters, by their whole names.
    names: of the parameters to cover, if not all.
    """

    def __init__(
        self,
        template: Parts,
        locks: Mapping[str, Bools],
        estimated_zeros: Mapping[str, Bools],
        names: Collection[str] | None = None,
    ) -> None:
        self.template = template
        self.size = 0
        self.spans: dict[str, slice] = {}
        """Where each parameter's numbers are."""
        self.kinds: dict[str, Real | None] = {}
        """Of each parameter, as far as its family declares it."""
        self.fixed: dict[str, Bools] = {}
        """The cells that no number moves, for the parameters that have any."""
        self._blocks: dict[str, _Block] = {}
        self._unchecked: set[str] = set()
        self._centred: list[tuple[str, str, Floats]] = []
        for name, owner, own in template.walk():
            if names is None or name in names:
                self._add(name, owner, own, locks.get(name), estimated_zeros.get(name))

    def _add(
        self, name: str, owner: Family, own: str, locked: Bools | None, estimated: Bools | None
    ) -> None:
        values = np.asarray(getattr(owner, own), np.float64)
        ties = cell_labels(owner, own)
        fixed = fixed_cells(owner, own, ties, locked, estimated)
        if isinstance(owner, TransitionArcs):
            block: _Block = Distributions(values, fixed, owner.arcs.sources)
        else:
            block = _block(name, values, kind_of(owner, own), ties, fixed)
        self._blocks[name] = block
        self.spans[name] = slice(self.size, self.size + block.size)
        self.size += block.size
        self.kinds[name] = declared(owner).get(own)
        if fixed is not None:
            self.fixed[name] = fixed
        if owner.side_by_side:
            self._unchecked.add(name)
        terms = owner.linear_terms()
        if terms and own == terms.intercepts and self._stand_alone(name, values.size):
            # An intercept is measured at the covariates' means, where it is nearly independent of
            # the slopes. A fixed one stays where it is.
            free = np.ones(values.shape) if fixed is None else ~fixed
            slopes = name.removesuffix(own) + terms.slopes
            self._centred.append((name, slopes, free[..., None] * terms.centres))

    def _stand_alone(self, name: str, cells: int) -> bool:
        """Whether each free cell of a parameter is a number of its own."""
        return bool(self._blocks[name].size + np.count_nonzero(self.fixed.get(name, 0)) == cells)

    def cells(self, name: str) -> Ints:
        """For each of a parameter's numbers, the flat index of a cell that it stands for."""
        return self._blocks[name].cells

    def of(self, *several: Parts) -> Floats:
        """A row for each model. One that breaks a constraint becomes a near one that keeps it."""
        values = several[0].parameters()
        if len(several) > 1:
            every = [values, *(parts.parameters() for parts in several[1:])]
            values = {name: np.concatenate([own[name] for own in every]) for name in values}
        for intercepts, slopes, centres in self._centred:
            values[intercepts] = values[intercepts] + _shifts(values[slopes], centres)
        vectors = np.empty((sum(parts.models for parts in several), self.size))
        for name, block in self._blocks.items():
            if block.size:
                vectors[:, self.spans[name]] = block.numbers(values[name], len(vectors))
        return vectors

    def values(self, vectors: Floats) -> dict[str, Floats]:
        """Each parameter of the S models of S x P `vectors`, with their rows in turn."""
        values = {
            name: own.values(vectors[:, self.spans[name]]) for name, own in self._blocks.items()
        }
        for intercepts, slopes, centres in self._centred:
            values[intercepts] = values[intercepts] - _shifts(values[slopes], centres)
        return values

    def log_odds(self, vectors: Floats) -> Floats:
        """With log-odds for the probabilities, in which a posterior has no edges."""
        each = (own.log_odds(vectors[:, self.spans[name]]) for name, own in self._blocks.items())
        return np.hstack(list(each))

    def from_log_odds(self, odds: Floats, names: Collection[str]) -> tuple[Floats, Floats]:
        """The vectors, and the log-Jacobian of the named parameters' values by these `odds`."""
        vectors = np.empty(odds.shape)
        total = np.zeros(len(odds))
        for name, block in self._blocks.items():
            vectors[:, self.spans[name]], volumes = block.from_log_odds(odds[:, self.spans[name]])
            total += volumes if name in names else 0.0
        return vectors, total

    def permuted(self, parts: Parts, order: Ints) -> Parts:
        """One model with its states in this `order`, if the zeros, locks and ties then hold."""
        ordered = parts.permuted(order)
        if ordered is None:
            return parts
        allowed = self.parts(self.of(ordered))
        pairs = zip(ordered.parameters().values(), allowed.parameters().values(), strict=True)
        holds = all(abs(own - kept).max() <= 1e-10 * abs(own).max() for own, kept in pairs)
        return allowed if holds else parts

    def parts(self, vectors: Floats, like: Parts | None = None) -> Parts:
        """The S models of S x P `vectors`, side by side. What those leave out is `like` this."""
        values = self.values(vectors)
        changes: dict[str, object] = dict(values)
        for name in self._unchecked:
            changes[name] = Estimate(values[name])
        return (like or self.template).with_parameters(changes, len(vectors))


def _shifts(slopes: Floats, centres: Floats) -> Floats:
    """What the `slopes` of models side by side add to each intercept, at one model's `centres`."""
    by_model = slopes.reshape(-1, *centres.shape)
    return np.asarray((by_model * centres).sum(axis=-1).reshape(slopes.shape[:-1]))


class CellVector:
    """Every cell of every parameter as it stands, for runs that take nothing but M-steps.

    Those keep the constraints by themselves. A change of scale would only round the values, where a
    textbook's figures are to be met to the last digit.
    """

    def __init__(self, template: Parts) -> None:
        self.template = template
        self._cells = [
            (name, getattr(owner, own).shape, owner) for name, owner, own in template.walk()
        ]
        self.size = sum(math.prod(shape) for _, shape, _ in self._cells)

    def of(self, parts: Parts) -> Floats:
        """A row for each model."""
        rows = [values.reshape(parts.models, -1) for values in parts.parameters().values()]
        return np.concatenate(rows, axis=1, dtype=np.float64)

    def parts(self, vectors: Floats) -> Parts:
        """The S models of these `vectors`, side by side."""
        changes: dict[str, object] = {}
        end = 0
        for name, shape, owner in self._cells:
            begin = end
            end += math.prod(shape)
            values = vectors[:, begin:end].copy().reshape(-1, *shape[1:])
            changes[name] = Estimate(values) if owner.side_by_side else values
        return self.template.with_parameters(changes, len(vectors))
