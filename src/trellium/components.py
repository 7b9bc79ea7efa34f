"""The parts that a model is made of, and what training may change in them."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.errors import TrelliumError
from trellium.parameters import Estimate, Real, frozen

Part = TypeVar("Part", bound="Component")
Derived = TypeVar("Derived")

_SMALL_TABLE = 64

_defined: dict[str, type["Component"]] = {}


class Frozen:
    """An object whose attributes are set once."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"{type(self).__name__} is immutable: build a new one")
        self.__dict__[name] = value


class Component(Frozen):
    """Emissions, or transitions. It keeps each argument of its constructor as an attribute.

    The arrays among those are its parameters, with a row for each state. An argument that is a
    component, or a dict of them, adds their parameters under names such as "step.means".
    """

    side_by_side: ClassVar[bool] = False
    """Whether the rows of several models may be joined, to train them at once. A family that says
    so must heed the `restrictions` itself, and share nothing across their `models`."""

    _declared: ClassVar[dict[str, Real]] = {}
    _arguments: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in vars(cls).items() if isinstance(kind, Real)}
        cls._declared = cls._declared | own
        _defined[cls.__name__] = cls
        cls._arguments = _argument_names(cls)
        for name in cls._arguments:
            if name not in cls._declared and callable(getattr(cls, name, None)):
                raise TrelliumError(f"{cls.__name__} needs another name for {name!r}, a method's")

    def __setattr__(self, name: str, value: object) -> None:
        values = self.__dict__
        if name in values:
            Frozen.__setattr__(self, name, value)
        if type(value) is Estimate:
            value = value.values
        elif name in self._declared and not (value is None and self._declared[name].optional):
            value = self._checked(name, value)
        values[name] = value

    def _checked(self, name: str, value: Any) -> Floats:
        kind, known = self._declared[name], sizes(self)
        shapes = []
        for letters in kind.shapes:
            shapes.append(tuple(int(s) if s.isdecimal() else known.get(s, s) for s in letters))
        return kind.accepted(frozen(value, name, *shapes), name)

    def parameters(self) -> dict[str, Floats]:
        """Each parameter's values, by name."""
        return {name: getattr(owner, own) for name, owner, own in walk(self)}

    def updated(self, statistics: Any, restrictions: "Restrictions", /) -> Self:
        """The M-step."""
        raise NotImplementedError

    def gradient(self, statistics: Any) -> Mapping[str, Floats] | None:
        """Of the log-likelihood, by each cell of each parameter, from an E-step's `statistics`.

        Without it, standard errors come from differences of the likelihood, which is slower.
        """
        return None

    def ties(self) -> Mapping[str, Ints]:
        """For a parameter by name, a label for each cell. Equal ones share a value; -1 has none."""
        return {}

    def replace(self, **changes: object) -> Self:
        """A copy with some of the constructor's arguments, or of the nested parameters, changed."""
        given = arguments(self)
        inner = {name: changes.pop(name) for name in list(changes) if name not in given}
        for name, value in given.items() if inner else ():
            if isinstance(value, Component):
                given[name] = _with_changes(value, name, inner)
            elif isinstance(value, dict):
                given[name] = {key: _with_changes(part, key, inner) for key, part in value.items()}
        return type(self)(**(given | changes | inner))

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(type(self), **arguments(self)), ()


def _with_changes(part: Component, name: str, changes: dict[str, Any]) -> Component:
    """Those for the part of this name are taken out of `changes`."""
    own = _under(name, changes)
    for key in own:
        del changes[f"{name}.{key}"]
    return part.replace(**own) if own else part


def defined_component(name: str) -> type[Component] | None:
    """The last class of this name that the process defined. Nothing is imported to find it."""
    return _defined.get(name)


def _argument_names(component: type) -> tuple[str, ...]:
    given = inspect.signature(component.__init__).parameters.values()  # type: ignore[misc]
    return tuple(each.name for each in given if each.kind != each.VAR_POSITIONAL)[1:]


def arguments(component: Component) -> dict[str, Any]:
    try:
        return {name: getattr(component, name) for name in component._arguments}
    except AttributeError as error:
        cause = f"must keep its argument {error.name!r} as an attribute of that name"
        raise TrelliumError(f"{type(component).__name__} {cause}") from None


def nested(component: Component) -> dict[str, Component]:
    found: dict[str, Component] = {}
    for name, value in arguments(component).items():
        each = value if isinstance(value, dict) else {name: value}
        found |= {key: part for key, part in each.items() if isinstance(part, Component)}
    return found


def walk(component: Component, prefix: str = "") -> Iterator[tuple[str, Component, str]]:
    """Each parameter's whole name, the component that holds it, and its name there."""
    for name, value in arguments(component).items():
        if isinstance(value, np.ndarray):
            yield prefix + name, component, name
        elif isinstance(value, Component):
            yield from walk(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, part in value.items():
                if isinstance(part, Component):
                    yield from walk(part, f"{prefix}{key}.")


def declared(component: Component | type[Component]) -> Mapping[str, Real]:
    """The kinds of the component's own parameters, as far as it declares them."""
    return component._declared


def kinds(component: Component) -> dict[str, Real | None]:
    """The same for all its parameters, nested ones too."""
    return {name: declared(owner).get(own) for name, owner, own in walk(component)}


def sizes(component: Component) -> dict[str, int]:
    """What the letters in the declared shapes stand for."""
    found: dict[str, int] = {}
    for name, kind in declared(component).items():
        if (values := vars(component).get(name)) is not None:
            shape = next(shape for shape in kind.shapes if len(shape) == values.ndim)
            found |= zip(shape, values.shape, strict=True)
    return found


def tied_along(shape: tuple[int, ...], axes: Sequence[int]) -> Ints:
    """Labels for a parameter that has one value along these axes."""
    own = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape)


def cell_labels(owner: Component, name: str) -> Ints:
    """By the parameter's ties and its kind together."""
    shape = getattr(owner, name).shape
    cells = declared(owner).get(name, Real()).labels(shape)
    ties = owner.ties().get(name)
    return cells if ties is None else ties.ravel()[cells]


def can_stack(component: Component) -> bool:
    return component.side_by_side and all(map(can_stack, nested(component).values()))


def stacked(components: Sequence[Part]) -> Part:
    """One component with the rows of all of these, which must be alike."""
    if len(components) == 1:
        return components[0]
    every = [each.parameters() for each in components]
    joined = {name: Estimate(np.concatenate([own[name] for own in every])) for name in every[0]}
    return components[0].replace(**joined)


def unstacked(component: Part, models: int) -> list[Part]:
    """The reverse of `stacked`."""
    if models == 1:
        return [component]
    parameters = component.parameters()
    rows = {name: each.reshape(models, -1, *each.shape[1:]) for name, each in parameters.items()}
    own = ({name: Estimate(each[model]) for name, each in rows.items()} for model in range(models))
    return [component.replace(**changes) for changes in own]


class Restrictions:
    """What an M-step must heed, besides the counts.

    locks: for a parameter by name, the cells that stay as they are.
    priors: for one of probabilities, its Dirichlet concentrations.
    sample: some of the data, from which a family can tell how finely it was measured.
    models: how many models are side by side in the family's rows.
    """

    def __init__(
        self,
        locks: Mapping[str, Bools] | None = None,
        priors: Mapping[str, Floats] | None = None,
        sample: Array | None = None,
        models: int = 1,
    ) -> None:
        self.locks, self.priors = locks or {}, priors or {}
        self._sample, self.models = sample, models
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
        if name in self.priors:
            counts = np.maximum(counts + (self.priors[name] - 1) * (old > 0), 0)
        return self.normalised(name, counts, old)

    def normalised(self, name: str, weights: Floats, old: Floats) -> Floats:
        """`distributions`, without the prior."""
        locked, free_mass = self.locks.get(name), 1.0
        if locked is not None:
            weights = np.where(locked, 0.0, weights)
            free_mass = np.where(locked, 0.0, old).sum(axis=-1, keepdims=True)
        totals = _row_sums(weights)
        if locked is None and np.count_nonzero(totals) == totals.size:
            return weights / totals
        with np.errstate(invalid="ignore"):
            return self.keep(name, weights / totals * free_mass, old)

    def random_distributions(self, name: str, old: Floats, rng: np.random.Generator) -> Floats:
        """Drawn evenly from all those with the zeros and locked cells of `old`."""
        draws = np.where(old > 0, rng.standard_exponential(old.shape), 0.0)
        return self.normalised(name, draws, old)

    def from_sample(self, function: Callable[[Array], Derived]) -> Derived | None:
        """`function` of a sample of the data, worked out once; None if there is no data."""
        if function not in self._derived:
            self._derived[function] = None if self._sample is None else function(self._sample)
        result: Derived | None = self._derived[function]
        return result

    def within(self, name: str, pick: Callable[[Array], Array] | None = None) -> "Restrictions":
        """Those of the nested component of this name, which sees what `pick` takes of the data."""
        if name not in self._views:
            sample = self._sample
            locks, priors = _under(name, self.locks), _under(name, self.priors)
            own = sample if sample is None or pick is None else pick(sample)
            view = self._views[name] = Restrictions(locks, priors, own, self.models)
            view._derived = self._derived.setdefault(name, {})
        return self._views[name]

    def repeated(self, models: int) -> "Restrictions":
        """The same for so many models side by side."""
        if models == self.models:
            return self
        if models not in self._views:
            locks, priors = _repeated(self.locks, models), _repeated(self.priors, models)
            view = self._views[models] = Restrictions(locks, priors, self._sample, models)
            view._derived = self._derived
        return self._views[models]

    def reshaped(self, reshape: Callable[[Array], Array]) -> "Restrictions":
        """The locks in another shape, and no priors."""
        locks = {name: reshape(cells) for name, cells in self.locks.items()}
        view = Restrictions(locks, None, self._sample, self.models)
        view._derived = self._derived
        return view

    def without_priors(self) -> "Restrictions":
        return self.reshaped(np.asarray)


def _under(part: str, tables: Mapping[str, Array]) -> dict[str, Array]:
    prefix = f"{part}."
    return {name.removeprefix(prefix): v for name, v in tables.items() if name.startswith(prefix)}


def _repeated(tables: Mapping[str, Array], times: int) -> dict[str, Array]:
    return {name: np.concatenate([cells] * times) for name, cells in tables.items()}


def _row_sums(table: Floats) -> Floats:
    if table.size > _SMALL_TABLE:
        return np.asarray(table.sum(axis=-1, keepdims=True))
    # Half the time of a reduction, and the result needs no broadcasting.
    return table.dot(_ones(table.shape[-1]))  # type: ignore[no-any-return]


@functools.cache
def _ones(size: int) -> Floats:
    return np.ones((size, size))


def maximised(component: Part, statistics: object, restrictions: Restrictions) -> Part:
    """The component's M-step, whether or not it heeds the locks itself."""
    if component.side_by_side:
        return component.updated(statistics, restrictions)
    with np.errstate(divide="ignore", invalid="ignore"):
        new = component.updated(statistics, restrictions)
    old, kept = component.parameters(), {}
    for name, values in new.parameters().items():
        if values.shape == old[name].shape:
            kept[name] = restrictions.keep(name, values, old[name])
        elif name in restrictions.locks or not np.isfinite(values).all():
            change = f"from {old[name].shape} to {values.shape}"
            cause = f"`updated` changed the shape of {name} {change}"
            raise TrelliumError(f"{type(component).__name__}: {cause}")
    return new.replace(**kept)
