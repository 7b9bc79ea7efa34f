"""Larger models from smaller ones: in series, as alternatives and in a loop.

Each part is entered by a silent state that has its name, so a path with its silent states says
which parts it went through. A model that is used twice has its emissions tied.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats, Ints, offsets_of
from trellium.emissions import Categorical, Combined, Emissions, Multinomial
from trellium.emissions.switching_mean import SwitchingMean
from trellium.errors import TrelliumError
from trellium.families.base import Family, arguments, nested
from trellium.families.checks import distributions, frozen
from trellium.inference.arguments import Matrix
from trellium.model.hmm import HMM
from trellium.transitions import TransitionArcs, TransitionMatrix
from trellium.vocabulary import Name

Models = Mapping[Name, HMM] | Iterable[HMM]

_HARMLESS = "tied", "spherical", "shared", "typical"  # arguments that change no likelihood
_STACKED_FROM: WeakKeyDictionary[Emissions, list[Emissions]] = WeakKeyDictionary()


class _Pieces(NamedTuple):
    """Some models side by side, each after the silent state that leads into it."""

    steps: Matrix
    end: Floats
    entries: Ints  # the number of each one's silent state, and last the count of all the states
    names: list[Name]
    emits: list[int | None]
    emissions: Emissions
    like: HMM

    def model(self, start: Floats, steps: Matrix, end: Floats) -> HMM:
        read = {"columns": self.like.columns, "levels": self.like.levels}
        return HMM(start, steps, self.emissions, self.names, end, emits=self.emits, **read)  # type: ignore[arg-type]

    def links(self, weights: Floats, targets: Ints) -> Matrix:
        """An arc from each state to its target, where it has a weight."""
        from scipy import sparse

        return sparse.csr_array((weights, (np.arange(len(weights)), targets)), self.steps.shape)


def in_series(models: Models) -> HMM:
    """Each model in turn, where the end of one leads to the start of the next.

    models: a dict by name, or a list, which names them by number. Each must have an `end`. The
        state "a" of the one called "x" becomes "x.a".

    >>> letter = HMM([1], [[0.5]], Categorical([[1.0]], "a"), end=[0.5])
    >>> in_series({"x": letter, "y": letter}).decode(["aa"], silent=True)[0].tolist()
    ['x', 'x.0', 'y', 'y.0']
    """
    pieces = _pieces(models)
    size = len(pieces.end)
    following = pieces.entries[1:].repeat(np.diff(pieces.entries))
    onward = pieces.links(pieces.end * (following < size), following % size)
    return pieces.model(np.eye(1, size)[0], pieces.steps + onward, pieces.end * (following == size))


def any_of(models: Models, chances: ArrayLike | Mapping[Name, float] | None = None) -> HMM:
    """One of the models, which are given as for `in_series`.

    chances: the probability of each, in order or by name. By default they are equal.
    """
    pieces = _pieces(models)
    count = len(pieces.entries) - 1
    if chances is not None and hasattr(chances, "items"):  # as a dict and a pandas Series have
        chances = dict(chances.items())
        names = [pieces.names[entry] for entry in pieces.entries[:-1]]
        if odd := [name for name in (*names, *chances) if (name in names) != (name in chances)]:
            raise TrelliumError(f"the models and their chances must both name {odd[0]!r}")
        chances = [chances[name] for name in names]
    given = np.full(count, 1 / count) if chances is None else frozen(chances, "chances", (count,))
    start = np.zeros(len(pieces.end))
    start[pieces.entries[:-1]] = distributions(given[None], lambda _: "chances")[0]
    return pieces.model(start, pieces.steps, pieces.end)


def in_loop(model: HMM, again: float = 0.5, name: Name | None = None) -> HMM:
    """The model once or more. Its states keep their names.

    again: the probability of another round.
    name: of the silent state that begins each round: "loop", or "loop2" and so on around that.
    """
    if not 0 <= again < 1:
        raise TrelliumError(f"the probability of going round again must be under 1, not {again}")
    pieces = _pieces({"loop" if name is None else name: model})
    if name is None:
        names = (f"loop{depth if depth > 1 else ''}" for depth in itertools.count(1))
        name = next(each for each in names if each not in model.states)
    pieces = pieces._replace(names=[name, *model.states])
    size = len(pieces.end)
    back = pieces.links(pieces.end * again, np.zeros(size, np.int64))
    return pieces.model(np.eye(1, size)[0], pieces.steps + back, pieces.end * (1 - again))


def _pieces(models: Models) -> _Pieces:
    from scipy import sparse

    if not isinstance(models, Iterable):
        raise TrelliumError("give the models to join as a list, or as a dict by name")
    named = dict(models if isinstance(models, Mapping) else enumerate(models))
    if not named:
        raise TrelliumError("there are no models to join")
    for name, model in named.items():
        _check(name, model, next(iter(named.values())))
    families = {id(own): own for model in named.values() for own in _sources(model.emissions)}
    rows = offsets_of([family.observation_space.states for family in families.values()])
    rows_of = dict(zip(families, map(range, rows[:-1], rows[1:]), strict=True))
    blocks = {}
    names: list[Name] = []
    emits: list[int | None] = []
    for name, model in named.items():
        if id(model) not in blocks:
            block = sparse.vstack([model.start[None], sparse.csr_array(model.transitions)])
            blocks[id(model)] = sparse.hstack([sparse.coo_array((block.shape[0], 1)), block])
        new_rows = [row for own in _sources(model.emissions) for row in rows_of[id(own)]]
        names += [name, *(f"{name}.{state}" for state in model.states)]
        own = range(len(model.states)) if model.emits is None else model.emits
        emits += [None, *(None if row is None else new_rows[row] for row in own)]
    parts = list(named.values())
    steps = sparse.csr_array(sparse.block_diag([blocks[id(model)] for model in parts]))
    end = np.concatenate([np.append(0.0, model.end) for model in parts])  # type: ignore[arg-type]
    entries = offsets_of([len(model.states) + 1 for model in parts])
    emissions = _stacked(list(families.values()))
    if len(families) > 1:
        _STACKED_FROM[emissions] = list(families.values())
    return _Pieces(steps, end, entries, names, emits, emissions, parts[0])


def _sources(family: Emissions) -> list[Emissions]:
    """The families whose rows this one has in turn, so that joins of joins are tied too."""
    return _STACKED_FROM.get(family, [family])


def _check(name: Name, model: object, first: HMM) -> None:
    if not isinstance(model, HMM):
        raise TrelliumError(f"only models can be joined, and {name!r} is a {type(model).__name__}")
    is_fixed = type(model.transition_family) in (TransitionMatrix, TransitionArcs)
    if not is_fixed or model.start_columns or model.markers or model.first_seen:
        raise TrelliumError(f"{name!r} cannot be joined, as its chain is more than a fixed matrix")
    if isinstance(model.emissions, SwitchingMean):
        raise TrelliumError(f"{name!r} cannot be joined, as it has mean-adjusted lags")
    if model.end is None:
        raise TrelliumError(f"{name!r} has no end to go on from; give it one, or train with an end")
    if (model.columns, model.levels) != (first.columns, first.levels):
        raise TrelliumError(f"{name!r} cannot be joined to the first model: it has other columns")
    ours = _fixed_traits(model.emissions)
    theirs = _fixed_traits(first.emissions)
    for trait in ours | theirs:
        if ours.get(trait) != theirs.get(trait):
            cause = f"it has another family of emissions, which differs in its {trait}"
            raise TrelliumError(f"{name!r} cannot be joined to the first model: {cause}")


def _fixed_traits(family: Family, prefix: str = "") -> dict[str, object]:
    """What one family cannot vary from state to state, by the name that an error gives it."""
    traits: dict[str, object] = {f"{prefix}class": type(family)}
    if isinstance(family, Categorical) and not prefix:  # whose symbols can be pooled
        return traits
    for name, value in arguments(family).items():
        is_for_sampling = name == "trials" and isinstance(family, Multinomial)
        if name in _HARMLESS or is_for_sampling:
            continue
        if isinstance(value, np.ndarray):
            traits[f"shape of {prefix}{name}"] = value.shape[1:]
        elif isinstance(value, dict) and nested(family):
            traits[prefix + name] = list(value)
        elif not isinstance(value, Family):
            traits[prefix + name] = value
    for name, inner in nested(family).items():
        traits |= _fixed_traits(inner, f"{prefix}{name}.")
    return traits


def _stacked(families: list[Emissions]) -> Emissions:
    """One family with the rows of them all."""
    first = families[0]
    if len(families) == 1:
        return first
    if isinstance(first, Combined):
        columns = {
            name: _stacked([arguments(family)["families"][name] for family in families])
            for name in first.families
        }
        return first.replace(families=columns)
    if isinstance(first, Categorical):
        return _with_pooled_symbols([own for own in families if isinstance(own, Categorical)])
    changes: dict[str, object] = {
        name: np.concatenate([family.parameters()[name] for family in families])
        for name in first.parameters()
    }
    # A constraint within a state holds if all had it. One across a model's states is dropped.
    for name in arguments(first).keys() & {"tied", "spherical"}:
        is_within_state = name == "spherical" or first.has_components
        changes[name] = is_within_state and all(getattr(family, name) for family in families)
    if "shared" in arguments(first):
        changes["shared"] = ()
    return first.replace(**changes)


def _with_pooled_symbols(families: list[Categorical]) -> Categorical:
    symbols = list(dict.fromkeys(symbol for family in families for symbol in family.symbols))
    places = {symbol: place for place, symbol in enumerate(symbols)}
    tables = [np.zeros((len(family.table), len(symbols))) for family in families]
    for table, family in zip(tables, families, strict=True):
        table[:, [places[symbol] for symbol in family.symbols]] = family.table
    return families[0].replace(table=np.vstack(tables), symbols=symbols)
