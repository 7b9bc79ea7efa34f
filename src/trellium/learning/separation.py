"""Finding coefficients that grow without bound, because the data separates a state's outcomes.

Along such a direction the expected log-likelihood has all but lost its curvature. That finds the
suspects, and each is then tried on the likelihood itself, which doubling it must not lower.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from trellium.arrays import Bools, Floats, Ints
from trellium.emissions import Combined, StudentTRegression
from trellium.errors import MAX_PARAMETERS_WITH_ERRORS, option
from trellium.families.base import Family, cell_labels
from trellium.families.linear import Quadratic
from trellium.families.priors import NormalPrior
from trellium.families.statistics import Bundle
from trellium.inference.counts import Statistics
from trellium.learning.em import Wanted, e_step
from trellium.learning.m_step import MStep
from trellium.learning.vector import FreeVector
from trellium.learning.workers import Workers
from trellium.model.estimates import regressor_names
from trellium.model.hmm import HMM

_FLAT = 0.5  # a curvature, which is about the number of rows that speak against a separation
_EXTREME = 4.0  # in a predictor
_NO_LOSS = 0.02  # in the log-likelihood
_CLEAR_LOSS = 1.0
_SLOPES = NormalPrior(0, 2.5)
_INTERCEPTS = NormalPrior(0, 10)


def separation_notes(model: HMM, m_step: MStep, workers: Workers) -> list[str]:
    """A note for each of a fitted model's families whose coefficients have run off."""
    parts = model.parts
    if not any(_may_run_off(owner) for _, owner, _ in parts.walk()):
        return []
    vector = m_step.vector
    if vector.size > MAX_PARAMETERS_WITH_ERRORS:
        return []
    counts = workers.count(partial(e_step, Wanted()), parts)
    point = vector.of(parts)[0]

    def height(move: Floats) -> float:
        with np.errstate(all="ignore"):
            moved = vector.parts((point + move)[None])
            return workers.log_likelihood(moved) + float(m_step.log_prior(moved)[0])

    assert counts.log_likelihood is not None
    peak = float(counts.log_likelihood[0] + m_step.log_prior(parts)[0])
    notes = []
    for part, whole in parts.families().items():
        for prefix, family, quadratic in _linear_families(f"{part}.", whole, getattr(counts, part)):
            numbers = _numbers_of(vector, prefix, family)
            away = np.zeros(vector.size, np.bool_)
            for move, involved in _suspects(numbers, quadratic, point):
                is_new = not away[involved].all()
                if is_new and height(move) > peak - _NO_LOSS and height(-move) < peak - _CLEAR_LOSS:
                    away[involved] = True
            if away.any():
                cells = away[numbers] & (numbers >= 0)
                notes.append(_note(model, prefix, family, cells))
    return notes


def _may_run_off(family: Family) -> bool:
    """Whether a family has coefficients that can grow without bound. Least squares has none."""
    is_squares = isinstance(family, StudentTRegression) or "covariances" in family.parameters()
    return family.linear_terms() is not None and not is_squares


def _linear_families(
    prefix: str, family: Family, statistics: Statistics
) -> Iterator[tuple[str, Family, Quadratic]]:
    if isinstance(family, Combined):
        for (name, inner), own in zip(family.families.items(), statistics, strict=True):
            yield from _linear_families(f"{prefix}{name}.", inner, own)
    elif _may_run_off(family):
        quadratic = statistics[0] if isinstance(statistics, Bundle) else statistics
        if isinstance(quadratic, Quadratic):
            yield prefix, family, quadratic


def _numbers_of(vector: FreeVector, prefix: str, family: Family) -> Ints:
    """The place in the vector of each intercept and then its slopes; -1 for one that is fixed."""
    terms = family.linear_terms()
    assert terms is not None
    found = []
    for name in terms[:2]:
        values = getattr(family, name)
        if (labels := cell_labels(family, name)) is None:
            labels = np.arange(values.size)
        span = vector.spans[prefix + name]
        indexes = np.full(labels.max() + 2, -1)
        indexes[labels.flat[vector.cells(prefix + name)]] = np.arange(span.start, span.stop)
        found.append(indexes[labels].reshape(*getattr(family, terms.intercepts).shape, -1))
    return np.concatenate(found, axis=-1)


def _suspects(numbers: Ints, quadratic: Quadratic, point: Floats) -> Iterator[tuple[Floats, Ints]]:
    """Each row's large parts along which it is flat: as moves, with the numbers involved."""
    rows = numbers.reshape(len(quadratic.curvatures), -1)
    curvatures = np.zeros((len(point) + 1, len(point) + 1))
    np.add.at(curvatures, (rows[:, :, None], rows[:, None]), quadratic.curvatures)
    units = np.zeros(len(point) + 1)
    units[numbers] = np.append(1.0, quadratic.bounds.max(axis=0).clip(1e-150))
    for row in rows:
        own = row[row >= 0]
        bends, axes = np.linalg.eigh(
            curvatures[np.ix_(own, own)] / np.outer(units[own], units[own])
        )
        flat = np.count_nonzero(bends < _FLAT)
        for count in sorted({flat, min(flat, 1)} - {0}, reverse=True):
            part = axes[:, :count] @ (axes[:, :count].T @ (point[own] * units[own]))
            if abs(part).sum() > _EXTREME:
                move = np.zeros(len(point))
                move[own] = part / units[own]
                yield move, own[abs(part) > 0.2 * abs(part).max()]


def _note(model: HMM, prefix: str, family: Family, cells: Bools) -> str:
    terms = family.linear_terms()
    assert terms is not None
    part, _, column = prefix[:-1].partition(".")
    by_state = cells[0] if part == "start" else cells
    states = [repr(s) for s, own in zip(model.states, by_state, strict=False) if own.any()]
    slopes = cells.reshape(-1, cells.shape[-1]).sum(axis=0)[1:]
    names = [repr(n) for n, own in zip(regressor_names(model, family), slopes, strict=True) if own]
    what = f"the {terms.slopes} on {', '.join(names)}" if names else f"the {terms.intercepts}"
    prior: object = _SLOPES if names else {terms.intercepts: _INTERCEPTS}
    where = f"the {part}{f' of {column!r}' * bool(column)}, in state{'s' * (len(states) > 1)}"
    return (
        f"the data is separated: {what} have no finite estimate in {where} {', '.join(states)}; "
        f"give a prior, such as {option('prior', prior)}"
    )
