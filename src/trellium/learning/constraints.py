"""Reading the `lock` and `prior` arguments of training, for a model and its data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Array, Bools
from trellium.errors import TrelliumError
from trellium.families import priors
from trellium.families.base import cell_labels, kind_of, walk
from trellium.families.parameters import Fraction, Probabilities
from trellium.families.restrictions import Restrictions
from trellium.inference.arguments import is_sparse
from trellium.learning.collinearity import redundant_covariates
from trellium.learning.given_priors import GivenPrior, each_setting, laid_over
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import FreeVector
from trellium.model.hmm import HMM
from trellium.start import FreeStart
from trellium.transitions import TransitionArcs, TransitionMatrix
from trellium.vocabulary import Name

Lock = str | Iterable[str] | Mapping[str, bool | Name | Iterable[Name] | ArrayLike] | None
"""Parts of a model by name, or for each name, the states or the mask of cells to lock in it."""
Prior = GivenPrior


def named_cells(model: HMM, tables: Mapping[str, Array]) -> dict[str, list[Array]]:
    """What a user can name, as views of `tables`, which are shaped like the model's parameters."""
    parts: dict[str, list[Array]] = {}
    clashes = _shared_names(model)
    for name, table in tables.items():
        part, _, own = name.partition(".")
        if part == "start" and isinstance(model.start_family, FreeStart):
            parts[part] = [table[0]]
        elif part == "transitions" and isinstance(model.transition_family, TransitionMatrix):
            parts[part] = [table[:, : len(table)]]
            if model.end is not None:
                parts["end"] = [table[:, -1]]
        elif name == "transitions.probabilities" and model.arcs is not None:
            parts[part] = [table[0, : model.arcs.count]]
            if model.end is not None:
                parts["end"] = [table[0, model.arcs.count :]]
        else:
            parts.setdefault(part, []).append(table)
            parts[name if own in clashes else own] = [table]
    return parts


def _shared_names(model: HMM) -> set[str]:
    """The names, such as "rates", that two families share, and so need their part's in front."""
    unnamed = FreeStart, TransitionMatrix, TransitionArcs
    families = (own for own in model.parts.families().values() if not isinstance(own, unnamed))
    names = Counter(name for family in families for name in family.parameters())
    return {name for name, count in names.items() if count > 1}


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
    return np.isin(np.arange(len(model.states)), [model.state_names.id(name) for name in names])


def _mask_in_graph(model: HMM, part: str, cells: Any) -> Bools:
    """`_mask`, by arc or by row of the emissions. That of whole rows has their endings last."""
    arcs = model.arcs
    assert arcs is not None
    square = arcs.states, arcs.states
    if part == "transitions" and np.shape(cells) == square:
        matrix = cells.tocsr() if is_sparse(cells) else _mask(model, cells)
        chosen = matrix[arcs.sources[: arcs.count], arcs.targets[: arcs.count]]
        return np.asarray(chosen, np.bool_).ravel()
    mask = _mask(model, cells)
    if part == "start" or mask.ndim == 0:
        return mask
    if part in ("transitions", "end"):
        if mask.shape != square[:1]:
            raise TrelliumError(f"lock: {part} has {arcs.states} states, not {mask.shape}")
        return mask[arcs.sources[arcs.count * (part == "end") :]]
    if np.asarray(cells).dtype == np.bool_:
        return mask
    return np.isin(np.arange(model.emissions.observation_space.states), arcs.emits[mask])


def _locks(model: HMM, lock: Lock) -> dict[str, Bools]:
    if not isinstance(lock, Iterable):
        raise TrelliumError(f'lock: give the names of parts, such as "means", not {lock!r}')
    if not isinstance(lock, Mapping):
        lock = dict.fromkeys([lock] if isinstance(lock, str) else lock, True)
    parameters = model.parts.parameters()
    masks = {name: np.zeros(values.shape, np.bool_) for name, values in parameters.items()}
    parts = named_cells(model, masks)
    parts.setdefault("start", [])  # a stationary one has no parameters
    for part, cells in lock.items():
        views = _views(parts, part, "lock")
        mask = _mask(model, cells) if model.arcs is None else _mask_in_graph(model, part, cells)
        if part == "transitions" and model.arcs is not None and mask.ndim:
            views = [masks["transitions.probabilities"][0, : len(mask)]]
        elif part == "transitions" and mask.ndim < 2:  # whole rows have their end with them
            views = [*views, *parts.get("end", []), *(parts["start"] if mask.ndim == 0 else [])]
        for view in views:
            if mask.shape != view.shape[: mask.ndim]:
                raise TrelliumError(f"lock: {part} has the shape {view.shape}, not {mask.shape}")
            view[mask] = True
    for name, owner, own in model.parts.walk():
        ties = cell_labels(owner, own)
        if ties is not None:  # what is tied to a locked cell is held too
            masks[name] |= np.isin(ties, ties[masks[name] & (ties >= 0)])
    locks = {name: mask for name, mask in masks.items() if mask.any()}
    partial = [name for name, mask in locks.items() if not mask.all()]
    FreeVector(model.parts, locks, {}, partial)  # refuses those that it cannot hold
    return locks


def _never_emitted(model: HMM) -> dict[str, Bools]:
    """The parameters of the marked states, which emit nothing, unless others share them."""
    found = {}
    for name, owner, own in walk(model.emissions, "emissions.") if model.markers else ():
        cells = np.zeros(getattr(owner, own).shape, np.bool_)
        if len(cells) == len(model.states):
            cells[list(model.markers)] = True
        if (ties := cell_labels(owner, own)) is not None:
            cells &= ~np.isin(ties, ties[~cells])
        if cells.any():
            found[name] = cells
    return found


def _priors(model: HMM, given: Prior) -> dict[str, priors.Prior]:
    """Plain numbers are concentrations. A `Prior` takes their place, as a later one does its."""
    kinds = {name: kind_of(owner, own) for name, owner, own in model.parts.walk()}
    tables = {
        name: np.ones(values.shape)
        for name, values in model.parts.parameters().items()
        if isinstance(kinds[name], Fraction | Probabilities)
    }
    parts = named_cells(model, tables)
    found: dict[str, priors.Prior] = {}
    for part, prior in each_setting(given):
        if isinstance(prior, priors.Prior):
            found |= laid_over(model.parts, part, prior)
            continue
        if part not in parts and part in named_cells(model, model.parts.parameters()):
            raise TrelliumError(
                f"prior: a number is a concentration, which only probabilities take. "
                f"For {part!r}, give a prior such as NormalPrior(0, 1) or GammaPrior(2, 1)"
            )
        for view in tables.values() if part is None else _views(parts, part, "prior"):
            try:
                view[...] = prior
            except (TypeError, ValueError):
                forms = f"a number, an array of {view.shape}, or a prior such as NormalPrior(0, 1)"
                raise TrelliumError(f"prior: give {forms}") from None
            if not (np.isfinite(view) & (view > 0)).all():
                raise TrelliumError("prior: a concentration must be above 0; 1 has no effect")
    for name, table in tables.items():
        if name not in found and (table != 1).any():
            if isinstance(kinds[name], Fraction):
                found[name] = priors.BetaPrior(table, table)
            else:
                found[name] = priors.DirichletPrior(table)
    return found


def restrictions_for(
    model: HMM, lock: Lock = None, prior: Prior = None, data: TrainingData | None = None
) -> Restrictions:
    """The locks and priors by each parameter's whole name. A redundant covariate is locked too."""
    if isinstance(lock, Restrictions):  # those of an earlier fit, for one to data like its own
        return Restrictions(lock.locks, lock.priors, None if data is None else data.sample)
    locks = _locks(model, lock) if lock else {}
    for name, cells in _never_emitted(model).items():
        locks[name] = cells | locks.get(name, False)
    laid = None if prior is None else _priors(model, prior)
    if data is None:
        return Restrictions(locks, laid)
    redundant = redundant_covariates(model, data, locks)
    for slopes, covariates in redundant.items():
        held = locks.setdefault(slopes, np.zeros(model.parts.parameters()[slopes].shape, np.bool_))
        held[..., list(covariates)] = True
    restrictions = Restrictions(locks, laid, data.sample)
    for name in dict.fromkeys(name for own in redundant.values() for name in own.values()):
        cause = "is constant, or follows from the covariates before it"
        restrictions.notes.append(f"{name} {cause}, so its coefficients are not estimated")
    return restrictions


def free_vector(
    model: HMM, restrictions: Restrictions, names: list[str] | None = None
) -> FreeVector:
    """The map from a model's free numbers to its parameters, or to just those of these `names`."""
    return FreeVector(model.parts, restrictions.locks, model.estimated_zeros, names)
