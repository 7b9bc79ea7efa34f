"""What a user asks of a new model's shape, checked as far as can be without the data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools
from trellium.emissions import FAMILIES, Emissions
from trellium.errors import TrelliumError, check_count, option
from trellium.vocabulary import Name, Vocabulary

FamilyChoice = type[Emissions] | str | Mapping[str, type[Emissions] | str]
"""A family's class, or its name on the command line; or one for each column, by its name."""

Arcs = ArrayLike | Iterable[tuple[Name, Name]]
"""K x K booleans, from row to column; or a list of tuples, each from one state to another."""

Durations = Literal["negbinomial", "gamma", "free"]
"""The distributions that a stay can have, besides the geometric."""


@dataclass
class Structure:
    """What `fit` and `initial_model` take besides the family's options. `fit` describes each."""

    end: bool | Literal["last"] = False
    left_to_right: bool = False
    band: int | None = None
    allowed: Arcs | None = None
    stationary: bool = False
    first_states: list[Name] = field(default_factory=list)
    times: str | None = None
    exact: dict[Name, object] = field(default_factory=dict)  # each with its marker, or None
    seen: bool | Literal["first"] = False
    misclassified: Arcs | None = None
    durations: Durations | None = None
    min_duration: int | Iterable[int] | None = None
    lags: int | dict[str, int] = 0  # a dict, here and below, is by observed column
    mean_adjusted: bool = False
    columns: list[str] = field(default_factory=list)
    emissions_on: list[str] | dict[str, list[str]] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)
    exposure: str | dict[str, str] | None = None
    trials: int | str | dict[str, int | str] | None = None
    transitions_on: dict[str, Arcs | None] = field(default_factory=dict)  # None is all the arcs
    start_on: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, word in ("end", "last"), ("seen", "first"):
            value = getattr(self, name)
            if not (_is_flag(value) or (isinstance(value, str) and value == word)):
                raise TrelliumError(f"{name} must be True, False or {word!r}, not {value!r}")
        for name in ("left_to_right", "stationary", "mean_adjusted"):
            value = getattr(self, name)
            if not _is_flag(value):
                raise TrelliumError(f"{name} must be True or False, not {value!r}")
        self._check_emissions()
        if self.band is not None:
            check_count(self.band, "the band", 0)
        if not isinstance(self.times, str | None):
            raise TrelliumError(f"times takes the name of a column, not {self.times!r:.60}")
        for name in ("columns", "shared", "start_on"):
            setattr(self, name, listed(getattr(self, name), name))
        arcs = self.transitions_on if isinstance(self.transitions_on, Mapping) else {}
        names = listed(self.transitions_on, "transitions_on")
        self.transitions_on = dict(zip(names, arcs.values() or [None] * len(names), strict=True))
        self.first_states = _states(self.first_states)
        if not isinstance(self.exact, Mapping):
            self.exact = dict.fromkeys(_states(self.exact))
        if self.exact and self.times is None:
            raise TrelliumError(
                f"a state can be entered at an exact time only with {option('times')}"
            )
        if self.misclassified is not None and self.seen and self.seen != "first":
            raise TrelliumError("states that are all seen cannot be misclassified")
        if self.mean_adjusted and (not self.lags or self.emissions_on or self.has_durations):
            needs = f"needs {option('lags')}, and no covariates or durations"
            raise TrelliumError(f"{option('mean_adjusted', True)} {needs}")
        self._check_durations()

    def _check_emissions(self) -> None:
        for lags in _for_any_column(self.lags):
            check_count(lags, "lags", 0)
        self.emissions_on = by_column(self.emissions_on, lambda own: listed(own, "emissions_on"))
        for name in _for_any_column(self.exposure):
            if not isinstance(name, str | None):
                raise TrelliumError(f"exposure takes the name of a column, not {name!r:.60}")
        for trials in _for_any_column(self.trials):
            if not isinstance(trials, str | None):
                check_count(trials, "trials, unless it names a column,", 0)

    @property
    def emission_covariates(self) -> list[str]:
        """The covariates that any observed column depends on."""
        return [name for own in _for_any_column(self.emissions_on) for name in own]

    @property
    def exposures(self) -> list[str]:
        """The columns of exposures and of trials."""
        given = *_for_any_column(self.exposure), *_for_any_column(self.trials)
        return [name for name in given if isinstance(name, str)]

    def _check_durations(self) -> None:
        kinds = get_args(Durations)
        if self.durations is not None and str(self.durations) not in kinds:
            raise TrelliumError(
                f"durations must be one of {', '.join(kinds)}, not {self.durations!r:.60}"
            )
        if isinstance(self.min_duration, Iterable):
            self.min_duration = list(self.min_duration)
        for name in ("end", "stationary", "times", "transitions_on") if self.has_durations else ():
            if getattr(self, name):
                given = option(name, True) if name in ("end", "stationary") else option(name)
                raise TrelliumError(
                    f"a model with durations or a shortest stay cannot have {given}"
                )

    @property
    def has_durations(self) -> bool:
        return self.durations is not None or self.min_duration is not None

    @property
    def covariates(self) -> list[str]:
        """The covariates of all three families, each once."""
        own = self.emission_covariates + self.exposures
        return list(dict.fromkeys([*own, *self.transitions_on, *self.start_on]))

    @property
    def inputs(self) -> list[str]:
        """The columns that are read and not observed: the covariates, and then any time."""
        return self.covariates + ([] if self.times is None else [self.times])

    @property
    def reports_states(self) -> bool:
        """Whether each symbol is the name of a state, rightly or wrongly."""
        return bool(self.seen) or self.misclassified is not None

    def asked(self) -> list[str]:
        """The names of the options that were given."""
        usual = vars(Structure())
        return [
            name
            for name, own in vars(self).items()
            if type(own) is not type(usual[name]) or own != usual[name]
        ]

    @staticmethod
    def taken_from(options: dict[str, Any]) -> "Structure":
        """The structure among some `options`, which keep only those of the family."""
        given = {f.name: options.pop(f.name) for f in fields(Structure) if f.name in options}
        return Structure(**given)


def _for_any_column(given: Any) -> list[Any]:
    return list(given.values()) if isinstance(given, Mapping) else [given]


def by_column(given: Any, change: Callable[[Any], Any]) -> Any:
    """An option of the emissions after a `change`, whether it is for all columns or for each."""
    if isinstance(given, Mapping):
        return {str(column): change(own) for column, own in given.items()}
    return change(given)


def _states(names: Name | Iterable[Name] | None) -> list[Name]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def state_numbers(names: Iterable[object], states: Vocabulary, meaning: str) -> list[int]:
    """The number of each state that an option names. Its place will do if no name is a number."""
    lookup = states.as_written
    places = list(range(len(states)))
    has_numbers = (lookup.ids(places) >= 0).any() or int in map(type, states.names)

    def number(name: object) -> int:
        is_place = isinstance(name, int | np.integer) and name in places and not has_numbers
        return int(name) if is_place else lookup.id(name)  # type: ignore[call-overload]

    try:
        return list(map(number, names))
    except (TrelliumError, TypeError) as error:
        known = ", ".join(map(str, states.names[:20]))
        raise TrelliumError(f"{meaning}: {error}; the states are {known}") from None


def arcs_among(arcs: Arcs, states: Vocabulary, meaning: str) -> Bools:
    """K x K booleans, from either form of `Arcs`. A list of pairs also lets each state stay."""
    size = len(states)
    rows = list(arcs) if isinstance(arcs, Iterable) and not hasattr(arcs, "shape") else None
    if rows is not None and all(map(_is_pair, rows)):
        mask = np.eye(size, dtype=np.bool_)
        for pair in rows:
            mask[tuple(state_numbers(pair, states, meaning))] = True  # type: ignore[arg-type]
        return mask
    try:
        given = np.asarray(arcs if rows is None else rows, np.float64)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape != (size, size) or not np.isin(given, (0, 1)).all():
        forms = f"{size} x {size} booleans, or a list of tuples (from, to)"
        raise TrelliumError(f"{meaning} takes {forms}")
    return given.astype(np.bool_)


def _is_pair(row: object) -> bool:
    return isinstance(row, tuple) and len(row) == 2 and not isinstance(row[0], bool | np.bool_)


def _is_flag(value: object) -> bool:
    return isinstance(value, int | np.integer | np.bool_) and value in (0, 1)


def listed(names: Iterable[str] | None, meaning: str = "an option for columns") -> list[str]:
    """The names of some columns, which a user may give as one name or as none."""
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    found = list(names) if isinstance(names, Iterable) else None
    if found is None or not all(isinstance(name, str | int | np.integer) for name in found):
        raise TrelliumError(f"{meaning} takes the names of columns, as in ['x'], not {names!r:.60}")
    return list(map(str, found))


def family_class(family: object) -> type[Emissions]:
    found = FAMILIES.get(family.lower()) if isinstance(family, str) else family
    if isinstance(found, type) and issubclass(found, Emissions):
        return found
    if isinstance(family, Emissions):
        raise TrelliumError(f"give the family's class, {type(family).__name__}, without parameters")
    raise TrelliumError(f"a family is a class such as Gaussian, or one of {', '.join(FAMILIES)}")
