"""Reading the `lock` and `prior` arguments of the training functions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from trellium.arrays import Array, Bools, Floats
from trellium.errors import TrelliumError
from trellium.model import HMM
from trellium.parameters import Rules

Lock = str | Iterable[str] | Mapping[str, Any] | None
Prior = float | Mapping[str, Any] | None


def _tables(model: HMM, names: Iterable[str], fill: Any) -> dict[str, Array]:
    arrays = {"start": model.start, "moves": model.moves, **model.emissions.parameters()}
    return {name: np.full(arrays[name].shape, fill) for name in ("start", "moves", *names)}


def _views(model: HMM, tables: dict[str, Array], part: str, argument: str) -> list[Array]:
    """The cells of `tables` that a user means by `part`."""
    size = len(model.states)
    own = {name: [table] for name, table in tables.items() if name not in ("start", "moves")}
    parts = {"start": [tables["start"]], "transitions": [tables["moves"][:, :size]]}
    if model.end is not None:
        parts["end"] = [tables["moves"][:, size]]
    if own:
        parts |= {"emissions": [table for (table,) in own.values()], **own}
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
    return np.isin(np.arange(len(model.states)), [model.vocabulary.id(name) for name in names])


def _locks(model: HMM, lock: Lock) -> dict[str, Bools]:
    if not isinstance(lock, Mapping):
        lock = dict.fromkeys([lock] if isinstance(lock, str) else lock or (), True)
    masks = _tables(model, model.emissions.parameters(), False)
    for part, cells in lock.items():
        mask, views = _mask(model, cells), _views(model, masks, part, "lock")
        if part == "transitions" and mask.ndim < 2:  # whole rows have their end with them
            views = [masks["moves"], masks["start"]][: 2 - mask.ndim]
        for view in views:
            if mask.shape != view.shape[: mask.ndim]:
                raise TrelliumError(f"lock: {part} has the shape {view.shape}, not {mask.shape}")
            view[mask] = True
    return {name: mask for name, mask in masks.items() if mask.any()}


def _priors(model: HMM, prior: float | Mapping[str, Any]) -> dict[str, Floats]:
    tables = _tables(model, model.emissions.distributions, 1.0)
    if isinstance(prior, Mapping):
        settings = [
            (v, a) for part, a in prior.items() for v in _views(model, tables, part, "prior")
        ]
    else:
        settings = [(table, prior) for table in tables.values()]
    for view, concentrations in settings:
        try:
            view[...] = concentrations
        except (TypeError, ValueError):
            raise TrelliumError(f"prior: give a number or an array of {view.shape}") from None
        if not (np.isfinite(view) & (view > 0)).all():
            raise TrelliumError("prior: a concentration must be above 0; 1 has no effect")
    return tables


def make_rules(model: HMM, lock: Lock = None, prior: Prior = None) -> Rules:
    return Rules(
        _locks(model, lock) if lock else {}, {} if prior is None else _priors(model, prior)
    )


def free_parameters(model: HMM, rules: Rules) -> int:
    chain = rules.free_in_rows("start", model.start) + rules.free_in_rows("moves", model.moves)
    return chain + model.emissions.free_parameters(rules)
