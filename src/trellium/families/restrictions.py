"""The locks, priors and floor that a family's closed-form M-step is asked to heed."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from trellium.arrays import Array, Bools, Floats, ratio
from trellium.families.priors import BetaPrior, DirichletPrior, GammaPrior, Prior

Derived = TypeVar("Derived")


class Restrictions:
    """What an M-step must heed, besides the counts.

    locks: for a parameter by name, the cells that stay as they are.
    priors: for a parameter by name, its `Prior`, with a value for each cell.
    sample: some of the data, from which a family can tell how finely it was measured.
    models: how many models are side by side in the family's rows.
    """

    def __init__(
        self,
        locks: Mapping[str, Bools] | None = None,
        priors: Mapping[str, Prior] | None = None,
        sample: Array | None = None,
        models: int = 1,
    ) -> None:
        self.locks = locks or {}
        self.priors = priors or {}
        self.models = models
        self.notes: list[str] = []  # on any locks that the user did not ask for
        self._sample = sample
        self._derived: dict[object, Any] = {}
        self._views: dict[object, Restrictions] = {}

    def locked(self, name: str, like: Floats) -> Bools:
        """The locked cells of a parameter that is shaped `like` this."""
        return self.locks[name] if name in self.locks else np.zeros(like.shape, np.bool_)

    def keep(self, name: str, new: Floats, old: Floats) -> Floats:
        """`new`, but `old` in the locked cells and where there was no data to estimate from."""
        good = np.isfinite(new)
        if name in self.locks:
            good &= ~self.locks[name]
        return new if np.count_nonzero(good) == good.size else np.where(good, new, old)

    def distributions(self, name: str, counts: Floats, old: Floats) -> Floats:
        """The likeliest distributions given `counts`. A row without any stays as it was.

        The free cells of a row share what its locked cells leave. A prior revives no zero.
        """
        return self.normalised(name, self.with_pseudocounts(name, counts, old), old)

    def with_pseudocounts(self, name: str, counts: Floats, old: Floats) -> Floats:
        """The `counts`, and those that any Dirichlet prior adds to the cells that are not 0."""
        if isinstance(prior := self.priors.get(name), DirichletPrior):
            return np.asarray(np.maximum(counts + (prior.concentration - 1) * (old > 0), 0))
        return counts

    def normalised(self, name: str, weights: Floats, old: Floats) -> Floats:
        """`distributions`, without the prior."""
        free_mass: Floats | float = 1.0
        if (locked := self.locks.get(name)) is not None:
            weights = np.where(locked, 0.0, weights)
            free_mass = np.where(locked, 0.0, old).sum(axis=-1, keepdims=True)
        totals = np.add.reduce(weights, -1, keepdims=True)
        if locked is None and np.count_nonzero(totals) == totals.size:
            return np.asarray(weights / totals)
        with np.errstate(invalid="ignore"):
            return self.keep(name, weights / totals * free_mass, old)

    def fractions(self, name: str, hits: Floats, trials: Floats, old: Floats) -> Floats:
        """The likeliest probabilities of so many `hits` in so many `trials`. 0 and 1 stay."""
        if isinstance(prior := self.priors.get(name), BetaPrior):
            misses = np.maximum(trials - hits + prior.b - 1, 0)
            hits = np.maximum(hits + prior.a - 1, 0)
            trials = hits + misses
        # Rounding must not make a miss impossible, since it would stay so.
        shares = np.minimum(ratio(hits, trials, old), 1 - 1e-15)
        return self.keep(name, np.where((old == 0) | (old == 1), old, shares), old)

    def rates(self, name: str, events: Floats, times: Floats, old: Floats) -> Floats:
        """The likeliest rates of so many `events` in such `times`. A prior revives no zero."""
        if isinstance(prior := self.priors.get(name), GammaPrior):
            events = np.maximum(events + (prior.shape - 1) * (old > 0), 0)
            times = times + prior.rate
        return self.keep(name, ratio(events, times, old), old)

    def from_sample(self, function: Callable[[Array], Derived]) -> Derived | None:
        """`function` of a sample of the data, worked out once; None if there is no data."""
        if function not in self._derived:
            self._derived[function] = None if self._sample is None else function(self._sample)
        result: Derived | None = self._derived[function]
        return result

    def within(self, name: str, pick: Callable[[Array], Array] | None = None) -> "Restrictions":
        """The restrictions on the nested family of this name, which sees what `pick` takes."""
        if name not in self._views:
            sample = self._sample if self._sample is None or pick is None else pick(self._sample)
            view = Restrictions(under(name, self.locks), under(name, self.priors), sample)
            view.models = self.models
            view._derived = self._derived.setdefault(name, {})
            self._views[name] = view
        return self._views[name]

    def repeated(self, models: int) -> "Restrictions":
        """These restrictions for so many models side by side."""
        if models == self.models:
            return self
        if models not in self._views:
            self._views[models] = self.reshaped(lambda cells: np.concatenate([cells] * models))
            self._views[models].models = models
        return self._views[models]

    def reshaped(self, reshape: Callable[[Array], Array]) -> "Restrictions":
        """The locks and the priors in another shape."""
        locks = {name: reshape(cells) for name, cells in self.locks.items()}
        priors = {name: prior.mapped(reshape) for name, prior in self.priors.items()}
        return self._with(locks, priors, self.models)

    def without_priors(self) -> "Restrictions":
        return self._with(self.locks, {}, self.models)

    def _with(
        self, locks: Mapping[str, Bools], priors: Mapping[str, Prior], models: int
    ) -> "Restrictions":
        view = Restrictions(locks, priors, self._sample, models)
        view._derived = self._derived
        return view


def under(family: str, by_name: Mapping[str, Derived]) -> dict[str, Derived]:
    """The entries whose names begin with this nested family's, without that beginning."""
    prefix = f"{family}."
    return {name[len(prefix) :]: own for name, own in by_name.items() if name.startswith(prefix)}
