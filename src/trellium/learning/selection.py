"""Comparing models of different sizes."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from trellium.batch import Sequences
from trellium.datasets.symbols import names_used
from trellium.emissions import Categorical, Emissions
from trellium.errors import TrelliumError
from trellium.learning.corpus import Corpus, count_shards
from trellium.learning.counts import likelihood_alone
from trellium.learning.rules import Lock, free_parameters, make_rules
from trellium.learning.shards import Shards, kept, parts_of
from trellium.learning.starting import initial_model
from trellium.learning.training import Fit, baum_welch
from trellium.model import HMM
from trellium.parameters import Rules

Criterion = Literal["aic", "bic"]


def count_parameters(model: HMM, lock: Lock = None) -> int:
    """How many numbers training chooses: not the zeros, the locks, nor the last of each row."""
    return free_parameters(model, make_rules(model, lock))


def penalised(criterion: str, log_likelihood: float, parameters: int, observations: float) -> float:
    penalty = 2 if criterion == "aic" else math.log(max(observations, 1))
    return penalty * parameters - 2 * log_likelihood


def total_score(model: HMM, batch: Sequences | Shards) -> float:
    """The log-likelihood of all the data, as training counts it."""
    return _score(model, Corpus(model, parts_of(batch)))


def _score(model: HMM, corpus: Corpus) -> float:
    return count_shards(likelihood_alone, model, corpus.shards, Rules()).log_likelihood


def _criterion(name: str, model: HMM, batch: Sequences | Shards, parameters: int) -> float:
    corpus = Corpus(model, parts_of(batch))
    return penalised(name, _score(model, corpus), parameters, corpus.observations())


def aic(model: HMM, batch: Sequences | Shards, lock: Lock = None) -> float:
    """Akaike's information criterion, 2 p - 2 log L for p free parameters. Lower is better."""
    return _criterion("aic", model, batch, count_parameters(model, lock))


def bic(model: HMM, batch: Sequences | Shards, lock: Lock = None) -> float:
    """The Bayesian information criterion, p log n - 2 log L for n observations. Lower is better."""
    return _criterion("bic", model, batch, count_parameters(model, lock))


class Choice(NamedTuple):
    states: int
    fit: Fit
    scores: dict[int, float]  # for each number of states; lower is better


def choose_states(
    batch: Sequences | Shards,
    candidates: Iterable[int],
    family: type[Emissions] = Categorical,
    *,
    criterion: Criterion = "bic",
    held_out: Sequences | Shards | None = None,
    start: dict[str, Any] | None = None,
    restarts: int = 4,
    seed: int = 0,
    **training: Any,
) -> Choice:
    """Fit a model for each of the `candidates` for the number of states, and pick the best.

    The score is the `criterion` or, given `held_out` data, -2 times its log-likelihood. `start`
    holds arguments for `initial_model`, and the others go to `baum_welch`. A `checkpoint`
    becomes one file for each candidate, with its number added to the name.
    """
    if criterion not in ("aic", "bic"):
        raise TrelliumError(f"the criterion must be aic or bic, not {criterion!r}")
    batch, options = kept(batch), dict(start or {})
    training = {name: kept(value) for name, value in training.items()}
    if held_out is not None:
        held_out = kept(held_out)
        if issubclass(family, Categorical) and "symbols" not in options:
            both = (part.batch for data in (batch, held_out) for part in parts_of(data))
            options["symbols"] = names_used(both)

    scores, fits, checkpoint = {}, {}, training.get("checkpoint")
    size = None  # the same for every candidate
    for states in candidates:
        training["checkpoint"] = checkpoint and f"{checkpoint}.{states}"
        model = initial_model(
            batch, states, family, labels=training.get("labels"), seed=seed, **options
        )
        fit = fits[states] = baum_welch(model, batch, restarts=restarts, seed=seed, **training)
        if held_out is None:
            if size is None:
                size = Corpus(model, parts_of(batch, None, training.get("weights"))).observations()
            scores[states] = penalised(criterion, fit.log_likelihood, fit.parameters, size)
        else:
            scores[states] = -2 * total_score(fit.model, held_out)
    if not scores:
        raise TrelliumError("there are no candidates for the number of states")
    best = min(scores, key=scores.__getitem__)
    if scores[best] == math.inf:
        raise TrelliumError("the held-out data is impossible under every model; give a prior")
    return Choice(best, fits[best], scores)
