"""Choosing among models: counting their parameters, AIC and BIC, and the number of states."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from trellium.arrays import Bools
from trellium.data.batch import Sequences
from trellium.data.table import Table, as_table
from trellium.emissions import Categorical
from trellium.errors import TrelliumError, check_count, option
from trellium.learning.constraints import Lock, free_vector, restrictions_for
from trellium.learning.fitting import STARTS, fit, reusable, with_rows_of
from trellium.learning.given_model import check_model
from trellium.learning.new_columns import default_family, symbols_used
from trellium.learning.notes import without_warnings
from trellium.learning.result import Fit, fit_of
from trellium.learning.shards import Shards, Tables, changed, naming_rows, tables_of
from trellium.learning.structure import FamilyChoice, Structure, family_class
from trellium.learning.training_data import TrainingData
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM


def count_parameters(model: HMM, lock: Lock = None) -> int:
    """How many numbers training chooses in a `model`, given what `lock` holds fixed.

    The last probability of a row does not count, nor one that is zero by design.
    """
    check_model(model)
    return free_vector(model, restrictions_for(model, lock)).size


def as_fit(
    model: HMM,
    batch: Sequences | Shards,
    lock: Lock = None,
    weights: Iterable[float] | None = None,
    rows_of: tuple[HMM, Shards] | None = None,
) -> Fit:
    """A model as if it had been fitted to a `batch`, or to just the rows that another counts."""
    check_model(model)
    tables = tables_of(batch, None, weights)
    if rows_of is not None:
        theirs = iter(with_rows_of(rows_of[0], rows_of[1].tables))
        tables = changed(tables, lambda table: table.hiding(np.asarray(next(theirs).hidden)))
    with naming_rows(tables):
        data = TrainingData.of(model, tables)
        return fit_of(model, data, restrictions_for(model, lock, data=data))


def aic(
    model: HMM, batch: Sequences | Shards, lock: Lock = None, weights: Iterable[float] | None = None
) -> float:
    """Akaike's information criterion, 2 p - 2 log L for p free parameters. Lower is better.

    model, batch, lock, weights: as for `baum_welch`.
    """
    return as_fit(model, batch, lock, weights).aic


def bic(
    model: HMM, batch: Sequences | Shards, lock: Lock = None, weights: Iterable[float] | None = None
) -> float:
    """The Bayesian information criterion, p log n - 2 log L for n observations. Lower is better.

    model, batch, lock, weights: as for `baum_welch`.
    """
    return as_fit(model, batch, lock, weights).bic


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
    folds: int | None = None,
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
    folds: score them so by cross-validation instead. Each fold holds out some sequences or, if
        there are fewer sequences than folds, one stretch of each.
    start: the structure and the family's options, as for `initial_model`.
    restarts: race at least so many starts besides the first, if `fit` has fewer.
    training: for `fit`. A `checkpoint` becomes one file for each candidate, with its number added.
    """
    if criterion not in ("aic", "bic"):
        raise TrelliumError(f"the criterion must be aic or bic, not {criterion!r}")
    check_count(restarts, "restarts", 0)
    if folds is not None:
        check_count(folds, "the number of folds", 2)
        if held_out is not None:
            raise TrelliumError(f"give {option('held_out')} or {option('folds')}, but not both")
    if not isinstance(candidates, Iterable):
        raise TrelliumError("give the numbers of states to choose among, such as range(1, 5)")
    options = reusable(
        {"starts": max(STARTS, restarts + 1) if restarts else None, **(start or {}), **training}
    )
    tables = tables_of(batch, options.pop("labels", None), options.pop("weights", None))
    unseen = None if held_out is None else tables_of(held_out)
    family_options = dict(options)
    structure = Structure.taken_from(family_options)
    if (other := options.pop("same_rows_as", None)) is not None:
        tables = with_rows_of(other, tables)
    family = family or default_family(tables, structure, family_options)
    symbolic = not isinstance(family, Mapping) and issubclass(family_class(family), Categorical)
    if unseen and symbolic and "symbols" not in options and not structure.inputs:
        options["symbols"] = symbols_used(chain(tables, unseen))

    scores = {}
    fits = {}
    checkpoint = options.get("checkpoint")
    for states in candidates:
        options["checkpoint"] = checkpoint and f"{checkpoint}.{states}"
        if folds is None:
            fits[states] = _fit_to(tables, states, family, options)
            scores[states] = getattr(fits[states], criterion)
        else:
            scores[states] = -2 * _cross_validated(tables, folds, states, family, options)
        if unseen is not None:
            scores[states] = -2 * _log_likelihood(fits[states].model, unseen)
    if not scores:
        raise TrelliumError("there are no candidates for the number of states")
    best = min(scores, key=scores.__getitem__)
    if scores[best] == math.inf:
        raise TrelliumError("the held-out data is impossible under every model; give a prior")
    options["checkpoint"] = checkpoint and f"{checkpoint}.{best}"
    return Choice(best, fits.get(best) or _fit_to(tables, best, family, options), scores)


def _fit_to(tables: Tables, states: int, family: FamilyChoice, options: dict[str, Any]) -> Fit:
    if isinstance(tables, list):
        return fit(tables[0], states, family, **options)
    shards = Shards()
    shards.tables = tables
    return fit(shards, states, family, **options)


def _log_likelihood(model: HMM, tables: Tables) -> float:
    with naming_rows(tables):
        data = TrainingData.of(model, tables)
        return Workers(data, model.parts, False).log_likelihood(model.parts)


def _cross_validated(
    tables: Tables, folds: int, states: int, family: FamilyChoice, options: dict[str, Any]
) -> float:
    """The sum of each fold's log-likelihood, given the rest and under the model of the rest."""
    lengths = np.concatenate([np.diff(table.offsets) for table in tables])
    by_sequence = np.count_nonzero(lengths) >= folds
    if not by_sequence and lengths.max(initial=0) < 2 * folds:
        raise TrelliumError(f"there is too little data for {folds} folds")
    # Dealt out from the longest, so that the folds are about as large as each other
    owners = np.empty(len(lengths), np.int64)
    owners[np.argsort(-lengths, kind="stable")] = np.arange(len(lengths)) % folds
    options = options | {"checkpoint": None}
    total = 0.0
    for fold in range(folds):
        with without_warnings():
            if by_sequence:
                model = _fit_to(_only(tables, owners != fold), states, family, options).model
                total += _log_likelihood(model, _only(tables, owners == fold))
            else:
                rest = changed(tables, partial(_without_block, fold=fold, folds=folds))
                model = _fit_to(rest, states, family, options).model
                total += _log_likelihood(model, tables) - _log_likelihood(model, rest)
    return total


def _only(tables: Tables, chosen: Bools) -> Tables:
    """The `tables`, with the weight 0 for the sequences that are not `chosen`."""
    flags = iter(chosen.tolist())

    def weighted(table: Table) -> Table:
        weights = table.sequence_weights(len(table))
        own = np.fromiter(flags, np.float64, len(table))
        return as_table(table, weights=own if weights is None else own * weights)

    return changed(tables, weighted)


def _without_block(table: Table, fold: int, folds: int) -> Table:
    lengths = np.diff(table.offsets)
    positions = np.arange(table.offsets[-1]) - table.offsets[:-1].repeat(lengths)
    return table.hiding(positions * folds // lengths.repeat(lengths) == fold)
