"""What a family of starts, of transitions or of emissions has, whichever of the three it is."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.errors import TrelliumError
from trellium.families.checks import frozen
from trellium.families.parameters import Estimate, Real
from trellium.families.priors import BetaPrior, DirichletPrior, Prior
from trellium.families.restrictions import Restrictions, under
from trellium.inference.counts import Statistics

AnyFamily = TypeVar("AnyFamily", bound="Family")

# A state without data then gets NaN, which is put right afterwards and must not be refused before.
_is_in_m_step = ContextVar("is_in_m_step", default=False)
_UNDECLARED = Real()
# By name, and by whether they come with Trellium
_classes: dict[tuple[str, bool], type["Family"]] = {}


class Frozen:
    """An object whose attributes are set once."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"{type(self).__name__} is immutable: build a new one")
        self.__dict__[name] = value


class LinearTerms(NamedTuple):
    """The two parameters of a family that is a regression, by name, and its covariates' means."""

    intercepts: str
    slopes: str  # shaped like the intercepts, with one more axis for the covariates
    centres: Floats


class Family(Frozen):
    """One of a model's three parts. It keeps each argument of its constructor as an attribute.

    The arrays among those are its parameters, with a row for each state. An argument that is a
    family, or a dict of them, adds their parameters under names such as "step.means".
    """

    side_by_side: ClassVar[bool] = False
    """Whether the rows of several models may be joined, to train them at once. A family that says
    so must heed the `restrictions` itself, and share nothing across their `models`."""

    heeds_constraints: ClassVar[bool] = False
    """Whether `updated` finds the best parameters under any locks and priors, and under `ties`.
    Otherwise a numerical M-step does, wherever there are any."""

    heeded_priors: ClassVar[tuple[type[Prior], ...]] = (DirichletPrior, BetaPrior)
    """The kinds of prior of which that holds."""

    _declared: ClassVar[dict[str, Real]] = {}
    _arguments: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        has_body = any(map(callable, vars(cls).values()))
        own = {name: kind for name, kind in vars(cls).items() if isinstance(kind, Real)}
        cls._declared = cls._declared | own
        cls._arguments = _argument_names(cls)
        # Unpickling a class from another process makes an empty one first, which is then dropped.
        key = cls.__name__, is_built_in(cls)
        if has_body or key not in _classes:
            _classes[key] = cls
        if "heeds_constraints" not in vars(cls) and vars(cls).keys() & {"ties", "updated"}:
            cls.heeds_constraints = False  # that was said of another M-step, or of other ties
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
        """A checked parameter. The letters of its shape take their sizes from earlier ones."""
        known: dict[str, int] = {}
        for other, kind in self._declared.items():
            if (values := vars(self).get(other)) is not None:
                letters = next(shape for shape in kind.shapes if len(shape) == values.ndim)
                known |= zip(letters, values.shape, strict=True)
        kind = self._declared[name]
        shapes = [
            tuple(int(size) if size.isdecimal() else known.get(size, size) for size in letters)
            for letters in kind.shapes
        ]
        values = frozen(value, name, *shapes)
        return values if _is_in_m_step.get() else kind.accepted(values, name)

    def parameters(self) -> dict[str, Floats]:
        """Each parameter's values, by name."""
        return parameters_of(self, "")

    def updated(self, statistics: Statistics, restrictions: Restrictions, /) -> Self:
        """The M-step in closed form: the likeliest parameters, given an E-step's `statistics`.

        Values that come out NaN are put back. Without this method, the step is taken numerically.
        """
        return self

    def gradient(self, statistics: Statistics) -> Mapping[str, Floats] | None:
        """The log-likelihood's gradient by each parameter, from an E-step's `statistics`.

        Without it, standard errors come from differences of the likelihood, which is slower.
        """
        return None

    def ties(self) -> Mapping[str, Ints]:
        """For a parameter by name, a label for each cell. Equal ones share a value; -1 is fixed."""
        return {}

    def linear_terms(self) -> LinearTerms | None:
        """What training needs to centre a regression's covariates, if the family is one."""
        return None

    def permuted(self, order: Ints) -> Self | None:
        """The same family with its states in this `order`, or None if it cannot say."""
        return None

    def replace(self, **changes: object) -> Self:
        """A copy with some of the constructor's arguments, or of the nested parameters, changed."""
        given = arguments(self)
        if not changes.keys() <= given.keys():
            inner = {name: changes.pop(name) for name in changes.keys() - given.keys()}
            for name, value in given.items():
                if isinstance(value, Family):
                    given[name] = _with_changes(value, name, inner)
                elif isinstance(value, dict):
                    given[name] = {key: _with_changes(v, key, inner) for key, v in value.items()}
            changes |= inner
        return type(self)(**(given | changes))

    def __repr__(self) -> str:
        return f"<{' '.join([type(self).__name__, *self.parameters()])}>"

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial(type(self), **arguments(self)), ()


_NESTING = Family, dict


def _with_changes(family: Family, name: str, changes: dict[str, Any]) -> Family:
    """The nested family of this name, with those `changes` that are its own, which are removed."""
    own = under(name, changes)
    for key in own:
        del changes[f"{name}.{key}"]
    return family.replace(**own) if own else family


def _argument_names(family: type) -> tuple[str, ...]:
    given = inspect.signature(family.__init__).parameters.values()  # type: ignore[misc]
    gathering = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
    return tuple(each.name for each in given if each.kind not in gathering)[1:]


def is_built_in(family: type[Family]) -> bool:
    return family.__module__.startswith("trellium.")


def family_called(name: str, built_in: bool) -> type[Family] | None:
    """The last class of this name that the process defined. Nothing is imported to find it."""
    return _classes.get((name, built_in))


def arguments(family: Family) -> dict[str, Any]:
    """What its constructor would need to build it again."""
    try:
        return {name: getattr(family, name) for name in family._arguments}
    except AttributeError as error:
        cause = f"must keep its argument {error.name!r} as an attribute of that name"
        raise TrelliumError(f"{type(family).__name__} {cause}") from None


def nested(family: Family) -> dict[str, Family]:
    """The families among its arguments, by the names that their parameters go under."""
    found: dict[str, Family] = {}
    for name, value in arguments(family).items():
        each = value if isinstance(value, dict) else {name: value}
        found |= {key: inner for key, inner in each.items() if isinstance(inner, Family)}
    return found


def walk(family: Family, prefix: str = "") -> Iterator[tuple[str, Family, str]]:
    """Each parameter's whole name, the family that holds it, and its name there."""
    for name, value in arguments(family).items():
        if isinstance(value, np.ndarray):
            yield prefix + name, family, name
        elif isinstance(value, Family):
            yield from walk(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, inner in value.items():
                if isinstance(inner, Family):
                    yield from walk(inner, f"{prefix}{key}.")


def parameters_of(family: Family, prefix: str) -> dict[str, Floats]:
    """The values of each of its parameters, by its whole name after a `prefix`."""
    found = {}
    for name, value in arguments(family).items():
        if isinstance(value, np.ndarray):
            found[prefix + name] = value
        elif isinstance(value, _NESTING):
            return {whole: getattr(owner, own) for whole, owner, own in walk(family, prefix)}
    return found


def declared(family: Family | type[Family]) -> Mapping[str, Real]:
    """The kinds of the family's own parameters, as far as it declares them."""
    return family._declared


def kind_of(family: Family, name: str) -> Real:
    """The kind of one of the family's own parameters. An undeclared one may be any number."""
    return family._declared.get(name, _UNDECLARED)


def cell_labels(family: Family, name: str) -> Ints | None:
    """Which cells of a parameter share a value, by its ties and its kind; None if none do."""
    shape = getattr(family, name).shape
    mirrored = kind_of(family, name).labels(shape)
    ties = family.ties()
    if strangers := ties.keys() - family._arguments:
        raise TrelliumError(f"{type(family).__name__}.ties: {min(strangers)!r} is no parameter")
    if name not in ties:
        return mirrored
    labels = np.asarray(ties[name])
    if labels.ndim == len(shape) - 1 and shape[-1] == 1:
        labels = labels[..., None]
    if labels.shape != shape or labels.dtype.kind not in "iu":
        cause = f"the labels of {name} must be whole numbers, in the shape {shape}"
        raise TrelliumError(f"{type(family).__name__}.ties: {cause}")
    labels = labels.astype(np.int64)
    return labels if mirrored is None else labels.ravel()[mirrored]


def goes_side_by_side(family: Family) -> bool:
    return family.side_by_side and all(map(goes_side_by_side, nested(family).values()))


def has_closed_form(family: Family) -> bool:
    return type(family).updated is not Family.updated


def closed_form_step(
    family: AnyFamily, statistics: Statistics, restrictions: Restrictions
) -> AnyFamily:
    """The family's `updated`, with what is locked, or had no data, as it was."""
    if family.heeds_constraints:
        return family.updated(statistics, restrictions)
    token = _is_in_m_step.set(True)
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            new = family.updated(statistics, restrictions)
    finally:
        _is_in_m_step.reset(token)
    old = family.parameters()
    kept = {}
    for name, owner, own in walk(new):
        values = getattr(owner, own)
        if values.size == old[name].size:
            values = kind_of(owner, own).within_range(values.reshape(old[name].shape))
            kept[name] = restrictions.keep(name, values, old[name])
        elif name in restrictions.locks or not np.isfinite(values).all():
            # Otherwise it may: a template has to guess the shape of what is not declared.
            cause = f"changed the shape of {name} from {old[name].shape} to {values.shape}"
            raise TrelliumError(f"{type(family).__name__}.updated {cause}")
    return new.replace(**kept)
