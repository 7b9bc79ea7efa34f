"""The parametric bootstrap: fits to data that was drawn from a fitted model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trellium.arrays import Array, Floats, slices
from trellium.emissions.base import present_log_densities
from trellium.errors import TrelliumError
from trellium.learning.constraints import free_vector
from trellium.learning.draws import Draws
from trellium.learning.many import Outcome, fit_each
from trellium.learning.notes import without_warnings
from trellium.learning.replicates import Layout
from trellium.learning.result import Fit, evidence_of
from trellium.learning.shards import Tables
from trellium.learning.vector import FreeVector
from trellium.model.parts import Parts

_CELLS_AT_A_TIME = 1 << 24
_MOST_FAILING = 0.5


def tables_of_fit(fit: Fit) -> Tables:
    if not len(tables := evidence_of(fit)[0].tables):
        raise TrelliumError("this copy has no data; ask for errors and draws before pickling")
    return tables


def refits(
    fits: Sequence[Fit], count: int, rng: np.random.Generator, **options: Any
) -> Iterator[tuple[Outcome, ...]]:
    """For each of so many data sets that are drawn from the first of the `fits`, each one's refit.

    options: for `fit_each`. The first of its `starts` is the fitted model.
    """
    layouts = [Layout(own.model, tables_of_fit(own)) for own in fits]
    for span in slices(0, count, max(1, _CELLS_AT_A_TIME // layouts[0].cells)):
        replicates = [layouts[0].draw(rng) for _ in range(span.start, span.stop)]
        outcomes = []
        for own, layout in zip(fits, layouts, strict=True):
            tables = [layout.table(replicate, layouts[0]) for replicate in replicates]
            _, lock = evidence_of(own)
            with without_warnings():
                outcomes.append(fit_each(tables, layout.model, lock=lock, **options))
        yield from zip(*outcomes, strict=True)


def failure_notes(errors: list[TrelliumError], count: int) -> list[str]:
    """The note on the `errors` among `count` refits. If they are most of those, it is raised."""
    if not errors:
        return []
    note = f"{len(errors):,} of {count:,} drawn data sets could not be fitted, as in: {errors[0]}"
    if len(errors) > _MOST_FAILING * count:
        raise TrelliumError(note)
    return [note]


def bootstrap_draws(
    fit: Fit, count: int, rng: np.random.Generator, starts: int = 1, **options: Any
) -> Draws:
    """The refitted models, each with its states in the order that matches the `fit`'s."""
    data, restrictions = evidence_of(fit)
    vector = free_vector(fit.model, restrictions)
    rows = data.sample[data.space.present(data.sample)]
    ours = _shares(fit.model.parts, rows)
    vectors = []
    errors = []
    for (outcome,) in refits([fit], count, rng, starts=starts, **options):
        if isinstance(outcome, TrelliumError):
            errors.append(outcome)
        else:
            parts = outcome.model.parts
            if not data.labelled:
                parts = _matched(parts, ours, rows, vector)
            vectors.append(vector.of(parts))
    notes = failure_notes(errors, count)
    return Draws(fit.model, vector, np.concatenate(vectors), notes)


def _shares(parts: Parts, rows: Array) -> Floats:
    """The square root of how each row would be shared among the states, by its density alone."""
    logs = present_log_densities(parts.emissions, rows).clip(-1e300)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(np.sqrt(weights / weights.sum(axis=1, keepdims=True)))


def _matched(parts: Parts, ours: Floats, rows: Array, vector: FreeVector) -> Parts:
    """The `parts`, with their states ordered to best explain the same `rows` as `ours` do."""
    from scipy.optimize import linear_sum_assignment

    _, order = linear_sum_assignment(ours.T @ _shares(parts, rows), maximize=True)
    is_in_order = (order == np.arange(len(order))).all()
    return parts if is_in_order else vector.permuted(parts, order)
