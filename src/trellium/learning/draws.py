"""Plausible models, given the data, and the interval that they give any function of a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints
from trellium.data.origin import Library, Native, Origin
from trellium.errors import TrelliumError, import_extra
from trellium.families.parameters import Angle
from trellium.learning import diagnostics
from trellium.learning.hamiltonian import Chains, root_of
from trellium.learning.information import NOT_AT_A_PEAK, Information, Robust, parts_named
from trellium.learning.intervals import tail_of
from trellium.learning.vector import FreeVector
from trellium.model.estimates import cell_names, estimate_tables
from trellium.model.hmm import HMM

_WORST_R_HAT = 1.05
_LEAST_EFFECTIVE = 100
_MOST_DIVERGING = 0.01  # of the trajectories


class Draws(Sequence[HMM]):
    """Models like a fitted one, each as plausible as the others. `Fit.draws` makes them."""

    def __init__(
        self, model: HMM, vector: FreeVector, vectors: Floats, notes: Sequence[str] = ()
    ) -> None:
        self._model = model
        self._vector = vector
        self._vectors = vectors
        self.notes = list(notes)
        """What a user should know of them, in words. Each was a `TrainingWarning` too."""

    def __len__(self) -> int:
        return len(self._vectors)

    @overload
    def __getitem__(self, index: int) -> HMM: ...
    @overload
    def __getitem__(self, index: slice) -> list[HMM]: ...
    def __getitem__(self, index: int | slice) -> HMM | list[HMM]:
        if isinstance(index, slice):
            return [self[own] for own in range(len(self))[index]]
        parts = self._vector.parts(self._vectors[index][None])
        return self._model.with_parts(parts, self._model.estimated_zeros)

    def interval(
        self, function: Callable[[HMM], ArrayLike], level: float = 0.95
    ) -> tuple[Floats, Floats]:
        """The low and the high end of the middle values of a `function` of each model.

        The function gives a number or an array, and each end has that shape.
        """
        tail = tail_of(level)
        if not callable(function):
            example = "lambda model: model.expected_stay()"
            raise TrelliumError(f"give a function of a model, such as {example}")
        each = list(map(function, self))
        try:
            values = np.array(each, np.float64)
        except (TypeError, ValueError):
            raise TrelliumError(
                "the function must give numbers, in the same shape each time"
            ) from None
        # One of the values themselves, since nothing lies between a number and infinity
        low, high = np.quantile(values, [tail, 1 - tail], axis=0, method="nearest")
        return low, high

    def spread_of(self, model: HMM, cells: Mapping[str, Ints], level: float) -> dict[str, Floats]:
        """The `error`, `low` and `high` of some `cells` of the fitted model's `estimate_tables`."""
        ours, theirs = (own.parts.parameters() for own in (self._model, model))
        if not all(np.array_equal(own, theirs.get(name, ())) for name, own in ours.items()):
            raise TrelliumError("these draws are from another fit")
        tail = tail_of(level)
        each = map(estimate_tables, self)
        rows = [
            [self._unwrapped(name, own[name]).flat[cells[name]] for name in cells] for own in each
        ]
        values = np.array([np.concatenate(row) for row in rows])
        low, high = np.quantile(values, [tail, 1 - tail], axis=0, method="nearest")
        with np.errstate(all="ignore"):
            return {"error": values.std(axis=0), "low": low, "high": high}

    def _unwrapped(self, name: str, values: Floats) -> Floats:
        """An angle goes to the estimate's side of the circle."""
        if not isinstance(self._vector.kinds.get(name), Angle):
            return values
        estimate = self._vector.template.parameters()[name]
        both = np.broadcast_arrays(estimate, values.reshape(-1, *estimate.shape))
        return np.asarray(np.unwrap(both, axis=0)[1].reshape(values.shape))

    def _columns(self, vectors: Floats) -> dict[str, Floats]:
        """The values of each cell that differs between these `vectors`, by its name."""
        names = cell_names(self._model)
        estimates = self._vector.template.parameters()
        columns = {}
        for name, values in self._vector.values(vectors).items():
            table = self._unwrapped(name, values).reshape(len(vectors), -1)
            is_free = ~np.broadcast_to(self._vector.fixed.get(name, False), estimates[name].shape)
            for cell in np.flatnonzero(is_free.ravel() & (np.ptp(table, axis=0) > 0)):
                columns[names[name][cell]] = table[:, cell]
        return columns

    def to_frame(self, library: Library | None = None) -> Native:
        """A row for each draw, and a column for each parameter, named as in `Fit.estimates`."""
        columns: dict[Any, Floats] = self._columns(self._vectors)
        return Origin().frame(columns, np.array([0, len(self)]), library)

    def __repr__(self) -> str:
        return f"<Draws: {'; '.join([f'{len(self):,} models', *self.notes])}>"


class PosteriorDraws(Draws):
    """Draws from several chains, with the figures that say whether those have mixed."""

    def __init__(self, model: HMM, vector: FreeVector, chains: Chains, count: int) -> None:
        in_turn = chains.points.swapaxes(0, 1).reshape(-1, vector.size)
        super().__init__(model, vector, in_turn[len(in_turn) - count :])
        self._shape = chains.points.shape[:2]
        self._by_chain = self._columns(chains.points.reshape(-1, vector.size))
        self.divergences = chains.divergences
        """How many trajectories were given up, as they lost their energy."""
        self.notes += self._faults()

    def _diagnosed(self, diagnostic: Callable[[Floats], Floats]) -> dict[str, float]:
        if not self._by_chain:
            return {}
        chains = np.column_stack(list(self._by_chain.values())).reshape(*self._shape, -1)
        return dict(zip(self._by_chain, diagnostic(chains).tolist(), strict=True))

    @cached_property
    def r_hat(self) -> dict[str, float]:
        """For each parameter by name. It is near 1 where the chains agree."""
        return self._diagnosed(diagnostics.r_hats)

    @cached_property
    def effective_sizes(self) -> dict[str, float]:
        """For each parameter by name: how many independent draws all the chains are worth."""
        return self._diagnosed(diagnostics.effective_sizes)

    def _faults(self) -> Iterator[str]:
        advice = "draw more, give a longer warm_up, or give priors"
        if not self.r_hat:
            yield f"the chains never moved; {advice}"
            return
        worst = max(self.r_hat, key=self.r_hat.__getitem__)
        least = min(self.effective_sizes, key=self.effective_sizes.__getitem__)
        if self.r_hat[worst] > _WORST_R_HAT:
            yield f"the chains disagree on {worst}, with R-hat {self.r_hat[worst]:.2f}; {advice}"
        elif self.effective_sizes[least] < _LEAST_EFFECTIVE:
            size = f"{self.effective_sizes[least]:.0f}"
            yield f"the draws of {least} have an effective size of only {size}; {advice}"
        if self.divergences > _MOST_DIVERGING * np.prod(self._shape):
            yield f"{self.divergences:,} trajectories diverged, so tails may be missed; {advice}"

    def to_arviz(self) -> Any:
        """All the chains, as ArviZ takes them, with a variable for each parameter."""
        arviz = import_extra("arviz", "arviz")
        chains = {name: own.reshape(self._shape) for name, own in self._by_chain.items()}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=chains)
        # A data tree would take a slash, as in "km/h", for a path.
        named = {name.replace("/", "\N{DIVISION SLASH}"): own for name, own in chains.items()}
        return arviz.convert_to_datatree(named)

    def __repr__(self) -> str:
        figures = [f"{len(self):,} models from {self._shape[0]} chains"]
        if self.r_hat:
            figures.append(f"R-hat up to {max(self.r_hat.values()):.3f}")
            figures.append(f"effective sizes from {min(self.effective_sizes.values()):,.0f}")
        return f"<Draws: {'; '.join([*figures, *self.notes])}>"


def normal_draws(
    information: Information, count: int, rng: np.random.Generator, robust: Robust = False
) -> Draws:
    """About the estimates, with their covariance. What has no error stays as it is."""
    if not information.is_at_peak:
        raise TrelliumError(f"there are {NOT_AT_A_PEAK}")
    inside = information.inside
    vectors = np.tile(information.surface.point, (count, 1))
    root = root_of(information.covariance(robust)[np.ix_(inside, inside)])
    vectors[:, inside] += rng.standard_normal((count, len(root))) @ root.T
    notes = []
    if information.flat.any():
        named = parts_named(information.names[information.flat].tolist())
        notes.append(f"the data does not pin down {named}, so these draws vary too little there")
    return Draws(information.model, information.vector, vectors, notes)
