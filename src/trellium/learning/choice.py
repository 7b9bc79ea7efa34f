"""Choosing among models: counting their parameters, AIC and BIC, and the number of states."""

import math
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, Literal, NamedTuple

from trellium.data.batch import Sequences
from trellium.emissions import Categorical
from trellium.errors import TrelliumError, check_count
from trellium.learning.constraints import Lock, restrictions_for
from trellium.learning.fitting import STARTS, fit, reusable
from trellium.learning.new_columns import default_family, symbols_used
from trellium.learning.result import Fit, fit_of
from trellium.learning.shards import Shards, naming_rows, tables_of
from trellium.learning.structure import FamilyChoice, Structure, family_class
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import FreeVector
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM


def count_parameters(model: HMM, lock: Lock = None) -> int:
    """How many numbers training chooses in a `model`, given what `lock` holds fixed.

    The last probability of a row does not count, nor one that is zero by design.
    """
    return FreeVector(model.parts, restrictions_for(model, lock).locks, model.estimated_zeros).size


def _as_fit(
    model: HMM, batch: Sequences | Shards, lock: Lock, weights: Iterable[float] | None
) -> Fit:
    tables = tables_of(batch, None, weights)
    with naming_rows(tables):
        data = TrainingData.of(model, tables)
        return fit_of(model, data, restrictions_for(model, lock, data=data))


def aic(
    model: HMM, batch: Sequences | Shards, lock: Lock = None, weights: Iterable[float] | None = None
) -> float:
    """Akaike's information criterion, 2 p - 2 log L for p free parameters. Lower is better.

    model, batch, lock, weights: as for `baum_welch`.
    """
    return _as_fit(model, batch, lock, weights).aic


def bic(
    model: HMM, batch: Sequences | Shards, lock: Lock = None, weights: Iterable[float] | None = None
) -> float:
    """The Bayesian information criterion, p log n - 2 log L for n observations. Lower is better.

    model, batch, lock, weights: as for `baum_welch`.
    """
    return _as_fit(model, batch, lock, weights).bic


class Choice(NamedTuple):
    """What `choose_states` finds."""

    states: int
    fit: Fit
    scores: dict[int, float]
    """For each number of states; lower is better."""


def choose_states(
    batch: Sequences | Shards,
    candidates: Iterable[int],
    family: FamilyChoice | None = None,
    *,
    criterion: Literal["aic", "bic"] = "bic",
    held_out: Sequences | Shards | None = None,
    start: Mapping[str, object] | None = None,
    restarts: int = 0,
    **training: Any,
) -> Choice:
    """Fit a model for each number of states, and pick the best.

    batch: the sequences, or `Shards` of them.
    candidates: the numbers of states.
    family: of the emissions. By default, the one that `fit` would take.
    criterion: what to score the models by.
    held_out: other data, by -2 times whose log-likelihood they are scored instead.
    start: the structure and the family's options, as for `initial_model`.
    restarts: race at least so many starts besides the first, if `fit` has fewer.
    training: for `fit`. A `checkpoint` becomes one file for each candidate, with its number added.
    """
    if criterion not in ("aic", "bic"):
        raise TrelliumError(f"the criterion must be aic or bic, not {criterion!r}")
    check_count(restarts, "restarts", 0)
    if not isinstance(candidates, Iterable):
        raise TrelliumError("give the numbers of states to choose among, such as range(1, 5)")
    options = reusable(
        {"starts": max(STARTS, restarts + 1) if restarts else None, **(start or {}), **training}
    )
    tables = tables_of(batch, options.pop("labels", None), options.pop("weights", None))
    unseen = None if held_out is None else tables_of(held_out)
    family_options = dict(options)
    structure = Structure.taken_from(family_options)
    family = family or default_family(tables, structure, family_options)
    symbolic = not isinstance(family, Mapping) and issubclass(family_class(family), Categorical)
    if unseen and symbolic and "symbols" not in options and not structure.inputs:
        options["symbols"] = symbols_used(chain(tables, unseen))

    scores = {}
    fits = {}
    checkpoint = options.get("checkpoint")
    for states in candidates:
        options["checkpoint"] = checkpoint and f"{checkpoint}.{states}"
        result = fit(batch if isinstance(batch, Shards) else tables, states, family, **options)
        fits[states] = result
        scores[states] = getattr(result, criterion)
        if unseen is not None:
            with naming_rows(unseen):
                workers = Workers(TrainingData.of(result.model, unseen), result.model.parts, False)
                scores[states] = -2 * workers.log_likelihood(result.model.parts)
    if not scores:
        raise TrelliumError("there are no candidates for the number of states")
    best = min(scores, key=scores.__getitem__)
    if scores[best] == math.inf:
        raise TrelliumError("the held-out data is impossible under every model; give a prior")
    return Choice(best, fits[best], scores)
