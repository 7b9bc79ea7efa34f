"""Maximum likelihood from sequences whose states are known."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from trellium.batch import Sequences, error_at
from trellium.datasets.flatten import sequences_in
from trellium.datasets.symbols import names_used
from trellium.emissions import Categorical, Emissions
from trellium.emissions.clustering import clipped, softened
from trellium.errors import TrelliumError
from trellium.learning.corpus import Corpus, count_shards, numbered_from
from trellium.learning.counts import labelled_counts, maximise
from trellium.learning.rules import Lock, Prior, make_rules
from trellium.learning.shards import Shards, parts_of
from trellium.learning.starting import blank_model, widened
from trellium.learning.training import baum_welch
from trellium.model import HMM
from trellium.model.labels import Labels


def supervised(
    batch: Sequences | Shards,
    labels: Labels | None = None,
    family: type[Emissions] = Categorical,
    *,
    model: HMM | None = None,
    lock: Lock = None,
    prior: Prior = None,
    weights: Iterable[float] | None = None,
    **options: Any,
) -> HMM:
    """The model under which the batch and its `labels`, a state for each position, are likeliest.

    States and symbols are those of the data, in sorted order, after those of `model`, which has
    the values for whatever is locked or never visited. The other arguments are as for
    `baum_welch`, and `options` (`end`, and the family's) as for `initial_model`.

    >>> model = supervised([["fish", "swim"], ["fish", "fish"]], [["N", "V"], ["N", "V"]])
    >>> model.emissions.table.tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """
    parts = parts_of(batch, labels, weights)
    if any(part.labels is None for part in parts):
        raise TrelliumError("supervised training needs labels; without them, use baum_welch")
    fresh = model is None
    states = names_used([s for s in sequences_in(part.labels) if s is not None] for part in parts)
    if not states:
        raise TrelliumError("there are no labelled observations to train on")
    if model is None:
        model = blank_model(parts, states, family, options, end=options.pop("end", False))
    elif isinstance(model.emissions, Categorical):
        model = widened(model, states, names_used(part.batch for part in parts))
    corpus, rules = Corpus(model, parts), make_rules(model, lock, prior)
    for first, data in corpus.shards:
        assert data.label_rows is not None
        if (unknown := data.label_rows >= len(model.states)).any():
            cause = "the state is not given; for partly labelled data, use baum_welch"
            with numbered_from(first):
                raise error_at(data.offsets, int(unknown.argmax()), cause)

    sample = corpus.sample.values
    emissions = model.emissions.for_data(sample)
    if fresh and len(sample):
        shares = softened(corpus.sample.label_rows, len(model.states))
        emissions = emissions.seeded(clipped(sample), shares, rules, np.random.default_rng(0))
    model = model.replace(emissions=emissions)
    model = maximise(model, count_shards(labelled_counts, model, corpus.shards, rules), rules)
    if not len(sample):
        return model
    # Which component of a mixture emitted a value, or what a missing one was, is still hidden.
    batch, labels, weights = (batch, None, None) if isinstance(batch, Shards) else parts[0]
    options = {"labels": labels, "weights": weights, "lock": lock, "prior": prior}
    return baum_welch(model, batch, progress=False, **options).model
