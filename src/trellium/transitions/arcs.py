"""Transitions as a list of arcs, between states that may share their emissions or be silent."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Floats, Ints, offsets_of, ratio, read_only
from trellium.errors import MAX_STATES, TrelliumError, check_limit
from trellium.families.checks import check_rows, distributions, frozen
from trellium.families.parameters import Estimate, Probabilities
from trellium.families.restrictions import Restrictions
from trellium.inference.arguments import Matrix, by_target, is_sparse
from trellium.inference.graph import Graph
from trellium.inference.topology import SILENT, Topology
from trellium.transitions.base import Transitions


class ArcList:
    """Which ways lead out of each of K states, and what each state emits.

    sources, targets: of the arcs, row by row; and after those of the endings, whose target is K.
    emits: each state's row of the emissions, or -1 if it is silent.
    """

    def __init__(self, sources: Ints, targets: Ints, emits: Ints) -> None:
        given = [np.asarray(each) for each in (sources, targets, emits)]
        if any(each.ndim != 1 or each.dtype.kind not in "iu" for each in given):
            raise TrelliumError("the arcs of a graph must be lists of whole numbers")
        self.sources, self.targets, self.emits = (read_only(own.astype(np.int64)) for own in given)
        self.states = len(self.emits)
        ends = self.targets == self.states
        self.count = len(ends) - int(np.count_nonzero(ends))
        """How many are arcs, and not endings."""
        is_within = (self.sources >= 0) & (self.sources < self.states)
        is_within &= (self.targets >= 0) & (self.targets <= self.states)
        keys = (self.sources + ends * self.states) * (self.states + 1) + self.targets
        if not is_within.all() or (np.diff(keys) <= 0).any():
            raise TrelliumError("the arcs of a graph must join its states, once each and in order")
        self._keys = keys
        self.silent = self.emits == SILENT
        self.by_target = self.targets[: self.count].argsort(kind="stable")
        self._topologies: dict[int, Topology] = {}

    def arrays(self) -> dict[str, Array]:
        """The constructor's arguments, as a model file holds them."""
        return {
            name: getattr(self, name).astype(np.int32) for name in ("sources", "targets", "emits")
        }

    def __reduce__(self) -> tuple[object, ...]:
        return ArcList, tuple(self.arrays().values())

    def topology(self, rows: int, names: Sequence[object] | None = None) -> Topology:
        """For emissions of so many `rows`. A cycle of silent states is refused by their `names`."""
        if rows not in self._topologies:
            bounds = offsets_of(np.bincount(self.targets[: self.count], minlength=self.states))
            sources = self.sources[self.by_target]
            self._topologies[rows] = Topology(bounds, sources, self.emits, rows, names)
        return self._topologies[rows]

    def find(self, sources: Ints, targets: Ints) -> Ints:
        """The places of some arcs or endings, which must exist."""
        rows = sources.astype(np.int64) + (targets == self.states) * self.states
        return np.asarray(self._keys.searchsorted(rows * (self.states + 1) + targets))

    def totals(self, values: Array) -> Floats:
        """From a number for each way out, the sum for each state."""
        return np.bincount(self.sources, values.ravel(), self.states).astype(np.float64)


class _Shares(Probabilities):
    """Distributions of different lengths in one row, whose family checks their sums."""

    def accepted(self, values: Floats, name: str) -> Floats:
        check_rows((values >= 0) & (values <= 1 + 1e-6), name, "must be from 0 to 1")
        return values


class TransitionArcs(Transitions):
    """What `HMM` makes of a sparse matrix, or of any matrix that comes with `emits`.

    probabilities: one for each of the `arcs`. This is also its `table`.
    arcs: an `ArcList`, or its arguments.
    dense: whether `matrix` is an array, as the user gave it, and not a sparse matrix.
    """

    probabilities = _Shares("S x N")
    heeds_constraints = True

    def __init__(
        self, probabilities: ArrayLike, arcs: ArcList | Mapping[str, Ints], dense: bool = False
    ) -> None:
        self.probabilities = probabilities
        self.arcs = arcs if isinstance(arcs, ArcList) else ArcList(**arcs)
        self.dense = bool(dense)
        if self.probabilities.shape != (1, len(self.arcs.sources)):
            raise TrelliumError("there must be one probability for each arc")
        check_limit(self.arcs.states * self.dense, MAX_STATES, "states in a dense matrix")
        if not isinstance(probabilities, Estimate):
            sums = self.arcs.totals(self.probabilities)
            check_rows(abs(sums - 1) < 2e-6, "transitions", "the probabilities must sum to 1")

    @classmethod
    def of(
        cls, matrix: Matrix, end: ArrayLike | None, emits: Ints, states: Sequence[object]
    ) -> Self:
        """From a user's K x K `matrix`, whose zeros are no arcs, between these `states`."""
        from scipy import sparse

        size = len(states)
        dense = not is_sparse(matrix)
        if dense:
            check_limit(size, MAX_STATES, "states in a dense matrix")
            matrix = sparse.csr_array(frozen(matrix, "the transitions", (size, size)))
        elif matrix.shape != (size, size):
            cause = f"must have the shape {size} x {size}, not {matrix.shape}"
            raise TrelliumError(f"the transitions {cause}")
        steps = by_target(matrix.T)
        endings = np.zeros(size) if end is None else frozen(end, "the end distribution", (size,))
        lasts = np.flatnonzero(endings)
        sources = np.append(np.arange(size).repeat(np.diff(steps.indptr)), lasts)
        arcs = ArcList(sources, np.append(steps.indices, np.full(len(lasts), size)), emits)
        part = "transitions" + " and end" * (end is not None)
        values = np.append(steps.data, endings[lasts])
        sums = arcs.totals(values)
        doubtful = ~(abs(sums - 1) <= 1e-6) | (arcs.totals(~(values >= 0)) > 0)
        if doubtful.any():  # which are refused unless they were rounded
            by_row = np.split(values[sources.argsort()], np.bincount(sources, None, size).cumsum())
            for row in np.flatnonzero(doubtful).tolist():
                name = f"{part}, row {row} (state {states[row]!r})"
                distributions(np.append(by_row[row], 0.0)[None], lambda _: name)  # noqa: B023
            values /= np.where(doubtful, sums, 1.0)[sources]
        return cls(Estimate(values[None]), arcs, dense)

    def as_matrix(self, table: Floats, otherwise: float = 0.0) -> Matrix:
        """K x K, from a number for each arc, as in `table`. A dense one has `otherwise` too."""
        from scipy import sparse

        arcs = self.arcs
        if self.dense:
            matrix = np.full((arcs.states, arcs.states + 1), otherwise)
            matrix[arcs.sources, arcs.targets] = table[0]
            return matrix[:, :-1]
        bounds = offsets_of(np.bincount(arcs.sources[: arcs.count], minlength=arcs.states))
        cells = table[0, : arcs.count], arcs.targets[: arcs.count], bounds
        return sparse.csr_array(cells, (arcs.states, arcs.states), copy=True)

    def as_endings(self, table: Floats, otherwise: float = 0.0) -> Floats | None:
        """Each state's number for ending, from a `table` as for `as_matrix`; None without ends."""
        arcs = self.arcs
        if arcs.count == len(arcs.sources):
            return None
        endings = np.full(arcs.states, otherwise)
        endings[arcs.sources[arcs.count :]] = table[0, arcs.count :]
        return endings

    @cached_property
    def _matrix(self) -> Any:
        matrix = self.as_matrix(self.probabilities)
        if self.dense:
            return read_only(matrix)
        matrix.data.setflags(write=False)
        return matrix

    def matrix(self) -> Matrix:
        return self._matrix

    def endings(self) -> Floats | None:
        return self.as_endings(self.probabilities)

    def table(self) -> Floats:
        return self.probabilities

    def mean_stays(self) -> Floats:
        arcs = self.arcs
        with np.errstate(divide="ignore", over="ignore"):
            stays = 1 / arcs.totals(self.probabilities * (arcs.sources != arcs.targets))
        return np.where(arcs.silent, 0.0, stays)

    def graph(self, start: Floats, rows: int) -> Graph:
        """From a `start` of K, over emissions of so many `rows`."""
        end = self.endings()
        weights = self.probabilities[:, self.arcs.by_target]
        topology = self.arcs.topology(rows)
        return Graph(start[None], weights, None if end is None else end[None], topology=topology)

    def counted(self, steps: Floats, endings: Floats) -> Floats:
        """The counts of its graph's arcs and last states, laid out as `table` is."""
        arcs = self.arcs
        table = np.empty(self.probabilities.shape)
        table[0, arcs.by_target] = steps.ravel()
        table[0, arcs.count :] = endings.ravel()[arcs.sources[arcs.count :]]
        return table

    def updated(self, steps: Floats, restrictions: Restrictions) -> Self:
        old = self.probabilities
        arcs = self.arcs
        steps = restrictions.with_pseudocounts("probabilities", steps, old)
        free = ~restrictions.locked("probabilities", old)
        mass = arcs.totals(old * free)[arcs.sources] if restrictions.locks else 1.0
        with np.errstate(invalid="ignore", divide="ignore"):
            new = steps / arcs.totals(steps * free)[arcs.sources] * mass
        return type(self)(Estimate(restrictions.keep("probabilities", new, old)), arcs, self.dense)

    def gradient(self, steps: Floats) -> dict[str, Floats]:
        return {"probabilities": ratio(steps, self.probabilities)}
