"""Pseudo-residuals: where each observation lies in its forecast from those before it."""

import numpy as np

from trellium.arrays import Floats, log, slices
from trellium.data.batch import Batch
from trellium.data.table import Table
from trellium.errors import TrelliumError
from trellium.inference import costs
from trellium.inference.durations.algorithms import StayLattice, predicted
from trellium.inference.forward import filtered
from trellium.inference.lattice import Lattice
from trellium.model.definition import ModelDefinition
from trellium.model.histories import HistoryLattice


def _stepped_on(lattice: Lattice) -> Floats:
    """Each row's states, from those that were filtered a row earlier."""
    before = np.roll(filtered(lattice), 1, axis=0)
    shares = np.empty(before.shape)
    for span in slices(0, len(before), max(1, costs.TASK_CELLS // lattice.graph.cells)):
        shares[span] = (before[span, None] @ lattice.graph.at(span).transitions)[:, 0]
    return shares


def pseudo_residuals(model: ModelDefinition, table: Table) -> Batch:
    """As normal quantiles. Where the distribution jumps, as at a count, its middle is taken."""
    from scipy.special import ndtri_exp

    space = model.emissions.observation_space
    if space.alphabet is not None:
        raise TrelliumError("symbols have no order, and so no residuals")
    observations = model.encode(table)
    lattice = model.parts.lattice(observations)
    firsts = observations.sequences.firsts
    emissions = model.emissions
    if (unfolded := model.unfolded) is None:
        shares = predicted(lattice) if isinstance(lattice, StayLattice) else _stepped_on(lattice)
        shares[firsts] = model.first_states(model.numbers(table).values[firsts])
    else:
        emissions = unfolded.emissions
        before = filtered(lattice.unfolded() if isinstance(lattice, HistoryLattice) else lattice)
        shares = np.roll(before, 1, axis=0) @ unfolded.chain
        shares[firsts] = unfolded.first
        shares = unfolded.by_row(shares)
    shares[:, list(model.markers)] = 0.0  # as a row with a value is in none of those
    shares[~shares.any(axis=1)] = 1.0
    shares /= shares.sum(axis=1, keepdims=True)

    # Each tail is kept as a logarithm, since 1 less a small one would round to 1.
    present = space.present(observations.values)
    rows = observations.values[present]
    just_below = rows.copy()
    just_below[:, -space.size :] = np.nextafter(rows[:, -space.size :], -np.inf)
    with np.errstate(invalid="ignore"):
        tails = np.logaddexp(*map(emissions.log_tails, (rows, just_below)))
        lower, upper = np.logaddexp.reduce(tails + log(shares[present] / 2)[:, :, None], axis=2)
    scores = np.where(lower < upper, 1, -1) * ndtri_exp(np.minimum(lower, upper))
    residuals = np.full((len(present), space.size), np.nan)
    residuals[present] = np.where(np.isnan(rows[:, -space.size :]), np.nan, scores)
    return Batch(residuals, observations.offsets, model.columns and model.columns[: space.size])
