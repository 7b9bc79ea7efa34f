"""What every emission family does, and all that a family of one's own need not write."""

import functools
import inspect
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.batch import Batch, Sequences
from trellium.datasets.vectors import encode_vectors
from trellium.emissions.clustering import clipped, responsibilities
from trellium.errors import TrelliumError
from trellium.inference.evidence import Evidence, tabulate
from trellium.parameters import Frozen, Rules

_IMAGINED = 1000  # draws per state that stand in for a family's own distribution
_families: dict[str, type["Emissions"]] = {}


def family_named(name: str) -> type["Emissions"] | None:
    """A family that has been defined in this process. Nothing is imported to find it."""
    return _families.get(name)


@functools.cache
def _argument_names(family: type) -> tuple[str, ...]:
    return tuple(inspect.signature(family).parameters)


class Emissions(Frozen, ABC):
    """How each of K states emits an observation of D numbers.

    A family defines `log_density`, `statistics`, `updated` and, to be sampled, `draw`. It keeps
    each argument of its constructor as an attribute of the same name. Those that are arrays are its
    parameters, with a row for each state, and the first of them is K x D.
    """

    distributions: ClassVar[tuple[str, ...]] = ()
    """The parameters whose rows are probabilities, and so can take a Dirichlet prior."""
    handles_gaps: ClassVar[bool] = False
    """Whether it can be shown an observation of which some numbers are NaN."""

    def __init_subclass__(cls) -> None:
        taken = _families.get(cls.__name__)
        if taken is None or not taken.__module__.startswith("trellium."):
            _families[cls.__name__] = cls

    @abstractmethod
    def log_density(self, values: Array) -> Floats:
        """log P(observation | state): T x D in, T x K out."""

    @abstractmethod
    def statistics(self, values: Array, weights: Floats) -> Any:
        """What training needs to know of `values` (T x D), given each state's `weights` (T x K).

        The result is an array, or anything else that can be added, and multiplied by a float.
        """

    @abstractmethod
    def updated(self, statistics: Any, rules: Rules) -> Self:
        """The likeliest parameters. Those that are locked or come out NaN are put back after."""

    def draw(self, states: Ints, rng: np.random.Generator) -> Array:
        """A random observation from each of `states`: T in, T x D out."""
        raise TrelliumError(f"{type(self).__name__} has no `draw` method to sample with")

    def expectations(self) -> Floats:
        """Each state's expected observation, K x D."""
        raise TrelliumError(f"{type(self).__name__} has no `expectations` method to predict with")

    def check(self, batch: Batch) -> None:
        """Refuse observations that are outside the family's domain."""

    def arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _argument_names(type(self))}

    def parameters(self) -> dict[str, Floats]:
        return {name: v for name, v in self.arguments().items() if isinstance(v, np.ndarray)}

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed."""
        return type(self)(**(self.arguments() | changes))

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self.arguments()), ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.shape[0]} x {self.shape[1]}>"

    @functools.cached_property
    def shape(self) -> tuple[int, int]:
        """K and D; or for symbols, K and their number."""
        first = next(iter(self.parameters().values()))
        return len(first), first.shape[-1] if first.ndim > 1 else 1

    # Inference

    @property
    def fixed_rows(self) -> int:
        return 0

    def encode(self, batch: Sequences, columns: tuple[str, ...] | None = None) -> Batch:
        """Check a user's batch and flatten it."""
        encoded = encode_vectors(batch, self.shape[1], columns, gaps=self.handles_gaps)
        self.check(encoded)
        return encoded

    def decoded(self, values: Array, offsets: Ints) -> Batch:
        """The reverse of `encode`."""
        return Batch(values, offsets)

    def missing(self, count: int) -> Array:
        """So many missing observations, encoded."""
        return np.full((count, self.shape[1]), np.nan)

    def present(self, values: Array) -> Bools:
        """Which observations are not missing."""
        return np.asarray(~np.isnan(values).all(axis=1))

    def log_likelihoods(self, values: Array) -> Floats:
        """`log_density`, and 0 for a missing observation."""
        if not np.isnan(values.min(initial=0)):
            return self.log_density(values)
        present = self.present(values)
        logs = np.zeros((len(values), self.shape[0]))
        logs[present] = self.log_density(values[present])
        return logs

    def evidence(self, values: Array, logs: bool) -> Evidence:
        return tabulate(self.log_likelihoods(values), logs)

    # Learning

    def tally(self, values: Array, weights: Floats) -> Any:
        """`statistics` of the observations that are not missing."""
        if not np.isnan(values.min(initial=0)):
            return self.statistics(values, weights)
        present = self.present(values)
        return self.statistics(values[present], weights[present])

    def tally_path(self, values: Array, states: Ints, weights: Floats) -> Any:
        """`tally` where the state at each position is known."""
        posteriors = np.zeros((len(values), self.shape[0]))
        posteriors[np.arange(len(values)), states] = weights
        return self.tally(values, posteriors)

    def expected_statistics(self, visits: Floats) -> Any:
        """The statistics of data that the family itself emits in so many `visits` to each state."""
        states = np.arange(len(visits)).repeat(_IMAGINED)
        values = np.asarray(self.draw(states, np.random.default_rng(0)), np.float64)
        return self.tally_path(values, states, visits[states] / _IMAGINED)

    def maximised(self, statistics: Any, rules: Rules) -> Self:
        """`updated`, whether or not the family itself heeds the locks."""
        with np.errstate(divide="ignore", invalid="ignore"):
            new = self.updated(statistics, rules)
        if type(self).__module__.startswith("trellium."):
            return new
        old = self.parameters()
        return new.replace(**{n: rules.keep(n, v, old[n]) for n, v in new.parameters().items()})

    def for_data(self, sample: Array) -> Self:
        """The same parameters, ready to be trained on data of which this is a sample."""
        return self

    @classmethod
    def template(cls, states: int, dimensions: int, **options: Any) -> Self:
        """Any valid parameters of this size, for `restarted` to replace."""
        required = inspect.signature(cls).parameters.values()
        names = [argument.name for argument in required if argument.default is argument.empty]
        return cls(**{name: np.ones((states, dimensions)) for name in names} | options)

    def restarted(self, sample: Array, rules: Rules, rng: np.random.Generator, tries: int) -> Self:
        """A fresh start, from the best of so many `tries` at clustering a sample of the data."""
        values = clipped(sample)
        weights = responsibilities(self._features(values), self.shape[0], rng, tries)
        return self.seeded(values, weights, rules, rng)

    def seeded(
        self, values: Array, weights: Floats, rules: Rules, rng: np.random.Generator
    ) -> Self:
        """Parameters for observations that have been shared out among the states."""
        return self.maximised(self.tally(values, weights), rules)

    def _features(self, values: Floats) -> Floats:
        """The space in which nearby observations are likely to share a state."""
        return values

    def free_parameters(self, rules: Rules) -> int:
        return sum(
            rules.free_in_rows(name, values)
            if name in self.distributions
            else int(np.count_nonzero(~rules.locked(name, values)))
            for name, values in self.parameters().items()
        )
