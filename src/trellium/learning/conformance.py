"""Checks that every emission family must pass, a user's own too."""

import copy
import tempfile
import warnings
from pathlib import Path

import numpy as np

from trellium.data.batch import Sample, Sequences
from trellium.emissions import Emissions
from trellium.errors import TrelliumError
from trellium.families.base import cell_labels, goes_side_by_side, walk
from trellium.learning.baum_welch import baum_welch
from trellium.learning.choice import count_parameters
from trellium.learning.notes import TrainingWarning
from trellium.learning.shards import Shards
from trellium.model.hmm import HMM

_SEQUENCES = 20
_LENGTH = 300
_AGREEMENT = 1e-5  # between two estimates that should be one, even from a numerical M-step


def check_family(emissions: Emissions, seed: int = 0) -> None:
    """Try a family on data that it draws itself, and raise a `TrelliumError` for its first fault.

    emissions: an example of the family, with two or more states that differ.
    seed: for the data.

    >>> from trellium import Poisson
    >>> check_family(Poisson([1.0, 8.0]))
    """
    if not isinstance(emissions, Emissions):
        raise TrelliumError("check_family takes a family of emissions, with its parameters")
    states = emissions.observation_space.states
    model = HMM(np.full(states, 1 / states), 0.8 * np.eye(states) + 0.2 / states, emissions)
    sample = model.sample(_SEQUENCES, _LENGTH, seed=seed)
    with warnings.catch_warnings(action="ignore", category=TrainingWarning):
        checks = _constraints, _batches, _missing_values, _rising, _recovery, _side_by_side, _saving
        for check in checks:
            if fault := check(model, sample):
                raise TrelliumError(f"{type(emissions).__name__}: {fault}")


def _same(ours: HMM, theirs: HMM, tolerance: float) -> bool:
    pairs = zip(*(m.emissions.parameters().values() for m in (ours, theirs)), strict=True)
    return all(np.allclose(left, right, tolerance, tolerance) for left, right in pairs)


def _step(model: HMM, batch: Sequences | Shards, **options: object) -> HMM:
    return baum_welch(model, batch, max_iterations=1, progress=False, **options).model  # type: ignore[arg-type]


def _batches(model: HMM, sample: Sample) -> str | None:
    batch = list(sample.observations)
    alone = [model.score([sequence])[0] for sequence in batch]
    if not np.allclose(model.score(batch), alone, 1e-10):
        return "a sequence scores differently alone and in a batch"
    whole = _step(model, sample.observations)
    if not _same(whole, _step(model, Shards([batch[:3], batch[3:]])), _AGREEMENT):
        return "the `statistics` of two batches do not add up to those of both"
    twice = _step(model, [batch[0], batch[0], batch[1]])
    if not _same(twice, _step(model, [batch[0], batch[1]], weights=[2, 1]), _AGREEMENT):
        return "`statistics` does not treat a weight as so many copies"
    return None


def _missing_values(model: HMM, sample: Sample) -> str | None:
    first, *others = sample.observations
    padded = [*first, None, None]
    if not np.allclose(model.score([padded]), model.score([first]), 1e-10):
        return "missing observations at the end of a sequence change its score"
    if not _same(_step(model, [first, *others]), _step(model, [padded, *others]), _AGREEMENT):
        return "missing observations change the estimates"
    if not model.emissions.handles_gaps or np.ndim(first) < 2 or first.shape[1] < 2:
        return None
    gapped = copy.copy(sample.observations)
    gapped.values = gapped.values.astype(np.float64)
    gapped.values[np.random.default_rng(0).random(gapped.values.shape) < 0.2] = np.nan
    return _rising(model, sample._replace(observations=gapped))


def _rising(model: HMM, sample: Sample) -> str | None:
    histories = baum_welch(
        model, sample.observations, max_iterations=8, tolerance=None, restarts=1, progress=False
    ).histories
    if not all((np.diff(history) > -1e-9 * abs(history[0])).all() for history in histories):
        return "an EM step lowers the likelihood, so `updated` does not maximise it"
    return None


def _constraints(model: HMM, sample: Sample) -> str | None:
    if not _keeps_ties(model):
        return "the example's own values break its `ties`"
    batch = sample.observations[:2]
    if not _keeps_ties(_step(model, batch)):
        return "it says `heeds_constraints`, but `updated` breaks its `ties`"
    for name, values in model.emissions.parameters().items():
        if not np.array_equal(_step(model, batch, lock=name).emissions.parameters()[name], values):
            return f"it says `heeds_constraints`, but `updated` does not heed a lock on {name}"
    return None


def _keeps_ties(model: HMM) -> bool:
    for _, owner, own in walk(model.emissions):
        if (labels := cell_labels(owner, own)) is not None:
            values = getattr(owner, own)[labels >= 0]
            _, firsts, groups = np.unique(
                labels[labels >= 0], return_index=True, return_inverse=True
            )
            if not np.allclose(values, values[firsts][groups], 1e-9, 0):
                return False
    return True


def _recovery(model: HMM, sample: Sample) -> str | None:
    """Twice the gain of the best parameters over the true ones is about chi-squared (Wilks)."""
    batch, states = sample
    found = baum_welch(model, batch, labels=states, lock="transitions", progress=False)
    gain = 2 * (found.log_likelihood - model.score(batch, states).sum())
    free = count_parameters(model, "transitions")
    if not 0 < gain < free + 6 * free**0.5 + 10:
        return "training does not recover the parameters, so `draw` and `updated` disagree"
    return None


def _side_by_side(model: HMM, sample: Sample) -> str | None:
    if not goes_side_by_side(model.emissions):
        return None
    batch = sample.observations[:1]
    alone, among_others = (
        baum_welch(model, batch, max_iterations=3, restarts=restarts, progress=False).histories[0]
        for restarts in (0, 7)
    )
    if not np.allclose(alone, among_others, 1e-9):
        return "it says `side_by_side`, but shares something between models"
    return None


def _saving(model: HMM, sample: Sample) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model.hmm")
        copies = HMM.load(Path(folder) / "model.hmm"), copy.deepcopy(model)
    scores = model.score(sample.observations)
    if not all((each.score(sample.observations) == scores).all() for each in copies):
        return "it is not the same after saving, so it keeps more than its constructor's arguments"
    return None
