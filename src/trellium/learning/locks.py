"""Reading the `lock` and `prior` arguments of training, and counting what they leave free."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.components import Restrictions, cell_labels, declared, kinds, walk
from trellium.errors import TrelliumError
from trellium.model.hmm import HMM, stack_of, state_names
from trellium.parameters import Probabilities
from trellium.vocabulary import Name

Lock = str | Iterable[str] | Mapping[str, bool | Name | Iterable[Name] | ArrayLike] | None
"""Parts of a model by name, or for each name, the states or the mask of cells to lock in it."""
Prior = float | Mapping[str, ArrayLike] | None
"""A Dirichlet concentration for all probabilities, or those for parts of a model by name."""

_MATRIX = "transitions.probabilities"


def named_cells(model: HMM, tables: Mapping[str, Array]) -> dict[str, list[Array]]:
    """What a user can name, as views of `tables`, which are shaped like the stack's parameters."""
    parts: dict[str, list[Array]] = {}
    for name, table in tables.items():
        part, _, own = name.partition(".")
        if name == "start":
            parts[name] = [table[0]]
        elif name == _MATRIX:
            parts[part] = [table[:, : len(table)]]
            parts |= {} if model.end is None else {"end": [table[:, -1]]}
        else:
            parts.setdefault(part, []).append(table)
            parts.setdefault(own, []).append(table)
    return parts


def _views(parts: dict[str, list[Array]], part: str, argument: str) -> list[Array]:
    if part not in parts:
        raise TrelliumError(f"{argument}: {part!r} is not one of {', '.join(parts)}")
    return parts[part]


def _mask(model: HMM, cells: Any) -> Bools:
    """Booleans as they are, or a row of booleans from a list of states."""
    if np.asarray(cells).dtype == np.bool_:
        return np.asarray(cells)
    if np.ndim(cells) > 1:
        raise TrelliumError("lock: a mask must hold True and False")
    names = [cells] if isinstance(cells, str | int) else cells
    return np.isin(np.arange(len(model.states)), [state_names(model).id(name) for name in names])


def _locks(model: HMM, lock: Lock) -> dict[str, Bools]:
    if not isinstance(lock, Mapping):
        lock = dict.fromkeys([lock] if isinstance(lock, str) else lock or (), True)
    parameters = stack_of(model).parameters()
    masks = {name: np.zeros(values.shape, np.bool_) for name, values in parameters.items()}
    parts = named_cells(model, masks)
    for part, cells in lock.items():
        mask, views = _mask(model, cells), _views(parts, part, "lock")
        if part == "transitions" and mask.ndim < 2:  # whole rows have their end with them
            views = [*views, *parts.get("end", []), *(parts["start"] if mask.ndim == 0 else [])]
        for view in views:
            if mask.shape != view.shape[: mask.ndim]:
                raise TrelliumError(f"lock: {part} has the shape {view.shape}, not {mask.shape}")
            view[mask] = True
    return {name: mask for name, mask in masks.items() if mask.any()}


def _priors(model: HMM, prior: float | Mapping[str, ArrayLike]) -> dict[str, Floats]:
    stack = stack_of(model)
    parameters, of_kind = stack.parameters(), kinds(stack)
    names = [name for name in parameters if isinstance(of_kind[name], Probabilities)]
    names = names[stack.stationary :]  # the start, which is first, then has no say
    tables = {name: np.ones(parameters[name].shape) for name in names}
    if isinstance(prior, Mapping):
        parts = named_cells(model, tables)
        settings = [(v, a) for part, a in prior.items() for v in _views(parts, part, "prior")]
    else:
        settings = [(table, prior) for table in tables.values()]
    for view, concentrations in settings:
        try:
            view[...] = concentrations
        except (TypeError, ValueError):
            raise TrelliumError(f"prior: give a number or an array of {view.shape}") from None
        if not (np.isfinite(view) & (view > 0)).all():
            raise TrelliumError("prior: a concentration must be above 0; 1 has no effect")
    return {name: table for name, table in tables.items() if (table != 1).any()}


def restrictions_for(
    model: HMM, lock: Lock = None, prior: Prior = None, sample: Array | None = None
) -> Restrictions:
    """By the names of the parameters of the model's stack."""
    locks = _locks(model, lock) if lock else None
    return Restrictions(locks, None if prior is None else _priors(model, prior), sample)


def possible_cells(model: HMM, name: str) -> Bools | None:
    """For a parameter of probabilities, those that are not zero by design."""
    owner, own = next(found[1:] for found in walk(stack_of(model)) if found[0] == name)
    if not isinstance(declared(owner).get(own), Probabilities):
        return None
    cells: Bools = getattr(owner, own) > 0
    return cells | model.estimated_zeros.get(name, False)


def free_cells(model: HMM, restrictions: Restrictions) -> dict[str, Ints]:
    """For each parameter, labels as from `Component.ties`, with -1 where training has no say."""
    stack, found = stack_of(model), {}
    for name, owner, own in walk(stack):
        labels, possible = cell_labels(owner, own), possible_cells(model, name)
        fixed = restrictions.locked(name, getattr(owner, own))
        if possible is not None:
            fixed = fixed | ~possible
        found[name] = np.where(fixed | (name == "start" and stack.stationary), -1, labels)
    return found


def free_parameters(model: HMM, restrictions: Restrictions) -> int:
    """How many numbers training chooses."""
    total, of_kind = 0, kinds(stack_of(model))
    for name, labels in free_cells(model, restrictions).items():
        total += int(np.count_nonzero(np.bincount(labels[labels >= 0])))
        if isinstance(of_kind[name], Probabilities):  # the last of each row follows from the rest
            total -= int(np.count_nonzero((labels >= 0).any(axis=-1)))
    return total
