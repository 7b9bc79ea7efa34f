"""Comparing models of different sizes."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from trellium.batch import Sequences
from trellium.datasets.symbols import names_used
from trellium.emissions import Categorical
from trellium.errors import TrelliumError
from trellium.learning.locks import Lock, free_parameters, restrictions_for
from trellium.learning.result import Fit, assessed, total_score
from trellium.learning.search import STARTS, fit, plain_family
from trellium.learning.structure import Family, family_class
from trellium.learning.training_data import Shards, TrainingData, kept, parts_of
from trellium.limits import check_count
from trellium.model.hmm import HMM, stack_of


def count_parameters(model: HMM, lock: Lock = None) -> int:
    """How many numbers training chooses in a `model`, given what `lock` holds fixed.

    The last probability of a row does not count, nor one that is zero by design.
    """
    return free_parameters(model, restrictions_for(model, lock))


def _as_fit(
    model: HMM, batch: Sequences | Shards, lock: Lock, weights: Iterable[float] | None
) -> Fit:
    data = TrainingData.of(model, parts_of(batch, None, weights))
    return assessed(model, data, restrictions_for(model, lock))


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
    family: Family | None = None,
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
    family: of the emissions. By default fractions are `Gaussian`, and all else `Categorical`.
    criterion: what to score the models by.
    held_out: other data, by -2 times whose log-likelihood they are scored instead.
    start: the structure and the family's options, as for `initial_model`.
    restarts: race at least so many starts besides the first, if `fit` has fewer.
    training: for `fit`. A `checkpoint` becomes one file for each candidate, with its number added.
    """
    if criterion not in ("aic", "bic"):
        raise TrelliumError(f"the criterion must be aic or bic, not {criterion!r}")
    check_count(restarts, "restarts", 0)
    batch, held_out = kept(batch), kept(held_out)
    options: dict[str, Any] = {"starts": max(STARTS, restarts + 1), **(start or {})}
    options |= {name: kept(value) for name, value in training.items()}
    family = family or plain_family(parts_of(batch), options) or Categorical
    symbolic = not isinstance(family, Mapping) and issubclass(family_class(family), Categorical)
    if held_out is not None and symbolic and not options.keys() & {"symbols", "transitions_on"}:
        both = (part.batch for data in (batch, held_out) for part in parts_of(data))
        options["symbols"] = names_used(both)

    scores, fits, checkpoint = {}, {}, options.get("checkpoint")
    for states in candidates:
        options["checkpoint"] = checkpoint and f"{checkpoint}.{states}"
        fits[states] = result = fit(batch, states, family, **options)
        scores[states] = getattr(result, criterion)
        if held_out is not None:
            unseen = TrainingData.of(result.model, parts_of(held_out))
            scores[states] = -2 * total_score(stack_of(result.model), unseen)
    if not scores:
        raise TrelliumError("there are no candidates for the number of states")
    best = min(scores, key=scores.__getitem__)
    if scores[best] == math.inf:
        raise TrelliumError("the held-out data is impossible under every model; give a prior")
    return Choice(best, fits[best], scores)
