"""A fit's estimates in one table, with Wald's intervals on a scale that keeps them in range."""

from numbers import Real as Number
from statistics import NormalDist

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.errors import TrelliumError
from trellium.families.parameters import Covariances, Fraction, Positive, Probabilities, Real
from trellium.learning.information import Information, Robust
from trellium.model.estimates import cell_names, estimate_tables

_DERIVED_KINDS = {"start": Fraction(), "transitions": Fraction(), "shares": Fraction()}


def tail_of(level: float) -> float:
    """The chance that is left on each side of an interval."""
    if not (isinstance(level, Number) and 0 < level < 1):
        raise TrelliumError(f"the level must be between 0 and 1, such as 0.95, not {level!r}")
    return (1 - level) / 2


def listed_cells(information: Information) -> dict[str, Ints]:
    """For each table of estimates, in the order of a summary: the cells that the data decides."""
    model = information.model
    tables = estimate_tables(model)
    listed = {}
    for name in cell_names(model):
        cells = information.slopes[name][0]
        kind = information.vector.kinds.get(name)
        if isinstance(kind, Probabilities):  # a row's only free cell is what the others leave
            rows = cells // tables[name].shape[-1]
            if model.arcs is not None and name == "transitions.probabilities":
                rows = model.arcs.sources[cells]
            cells = cells[np.bincount(rows)[rows] > 1]
        elif "." not in name:
            cells = cells[information.slopes[name][1].any(axis=0)]
        listed[name] = cells
    return listed


def estimate_columns(information: Information, level: float, robust: Robust) -> dict[str, Array]:
    """The columns of `Fit.estimates`."""
    reach = -NormalDist().inv_cdf(tail_of(level))
    model = information.model
    tables = estimate_tables(model)
    names = cell_names(model)
    errors = information.errors(robust)
    titles: list[str] = []
    rows = [np.empty((4, 0))]
    for name, cells in listed_cells(information).items():
        kind = information.vector.kinds.get(name) or Real()
        floor = 0.0
        if "." not in name:
            kind = _DERIVED_KINDS.get(name, Positive())
            floor = float(name == "stays" and not model.transition_family.is_timed)
        low, high = _ends(tables[name] - floor, errors[name] * reach, kind) + floor
        titles += [names[name][cell] for cell in cells]
        rows.append(np.array([own.flat[cells] for own in (tables[name], errors[name], low, high)]))
    numbers = dict(zip(("estimate", "error", "low", "high"), np.hstack(rows), strict=True))
    return {"name": np.array(titles, object), **numbers}


def _ends(values: Floats, margins: Floats, kind: Real) -> Floats:
    """Both ends of intervals: on the logit for a probability, and the log for what is positive."""
    sides = np.array([-margins, margins])
    with np.errstate(all="ignore"):
        if isinstance(kind, Fraction | Probabilities):
            return np.asarray(1 / (1 + (1 / values - 1) * np.exp(-sides / (values * (1 - values)))))
        scaled = values * np.exp(sides / values)
    if isinstance(kind, Covariances) and kind.are_full(values):
        return np.where(np.eye(values.shape[-1], dtype=np.bool_), scaled, values + sides)
    if isinstance(kind, Positive):
        return np.where(np.isnan(sides), np.nan, kind.within_range(np.maximum(scaled, 1e-300)))
    return np.asarray(scaled if isinstance(kind, Covariances) else values + sides)


def estimate_covariance(information: Information, robust: Robust) -> Floats:
    """The covariance of the estimates, by the delta method, in the order of `listed_cells`."""
    errors = information.errors(robust)
    blocks = [np.empty((information.vector.size, 0))]
    unknown: list[Bools] = [np.empty(0, np.bool_)]
    for name, cells in listed_cells(information).items():
        moving, slopes = information.slopes[name]
        blocks.append(slopes[:, moving.searchsorted(cells)])
        unknown.append(np.isnan(errors[name].flat[cells]))
    slopes = np.hstack(blocks)
    is_flat = slopes[information.flat].any(axis=0) | (not information.is_at_peak)
    slopes[:, np.concatenate(unknown)] = 0.0
    slopes[:, is_flat] = np.nan
    covariance = slopes.T @ information.covariance(robust) @ slopes
    return np.asarray((covariance + covariance.T) / 2)
