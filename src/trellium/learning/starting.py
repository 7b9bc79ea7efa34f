"""A model to start training from, given only the data and a number of states."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from trellium.arrays import Bools
from trellium.batch import Sequences
from trellium.datasets.flatten import column_names
from trellium.datasets.symbols import names_used
from trellium.datasets.vectors import encode_vectors
from trellium.emissions import Categorical, Emissions
from trellium.emissions.clustering import clipped, softened
from trellium.errors import TrelliumError
from trellium.learning.corpus import Corpus, count_shards, numbered_from
from trellium.learning.counts import labelled_counts, maximise, model_counts, with_chain
from trellium.learning.shards import Part, Shards, Spool, parts_of
from trellium.limits import MAX_STATES, MAX_TABLE_CELLS, check_count, check_limit
from trellium.model import HMM
from trellium.model.labels import Labels
from trellium.parameters import Rules
from trellium.vocabulary import Name

_CLUSTERINGS = 4


def _blank_emissions(
    parts: Spool[Part] | list[Part], size: int, family: type[Emissions], options: dict[str, Any]
) -> Emissions:
    if issubclass(family, Categorical):
        given = options.pop("symbols", None)
        symbols = names_used(part.batch for part in parts) if given is None else list(given)
        check_limit(size * len(symbols), MAX_TABLE_CELLS, "emission probabilities")
        if symbols:
            return family(np.full((size, len(symbols)), 1 / len(symbols)), symbols, **options)
    else:
        sequences = 0
        for part in parts:
            with numbered_from(sequences):
                encoded = encode_vectors(part.batch, None)
            if len(encoded.values):
                return family.template(size, encoded.values.shape[1], **options)
            sequences += len(encoded)
    raise TrelliumError("there are no observations to train on")


def blank_model(
    parts: Spool[Part] | list[Part],
    states: int | Iterable[Name],
    family: type[Emissions],
    options: dict[str, Any],
    *,
    end: bool = False,
    left_to_right: bool = False,
    band: int | None = None,
) -> HMM:
    """A model of the right size and structure, in which all that is allowed is equally likely."""
    names = list(states) if isinstance(states, Iterable) else None
    size: Any = states if names is None else len(names)
    check_count(size, "the number of states")
    check_limit(size, MAX_STATES, "states")
    emissions = _blank_emissions(parts, size, family, options)
    arcs = _arcs(size, left_to_right, band)
    start = np.eye(1, size)[0] if left_to_right else np.full(size, 1 / size)
    ways = arcs.sum(axis=1) + end
    columns = column_names(parts[0].batch)
    return HMM(start, arcs / ways[:, None], emissions, names, 1 / ways if end else None, columns)


def widened(model: HMM, states: list[Name], symbols: list[Name]) -> HMM:
    """`model` with those of these states and symbols that it lacks. Nothing leads to them yet."""
    emissions = model.emissions
    if not isinstance(emissions, Categorical):
        return model
    states, symbols = (
        [name for name, found in zip(names, known.ids(names), strict=True) if found < 0]
        for names, known in ((states, model.vocabulary), (symbols, emissions.vocabulary))
    )
    if not states and not symbols:
        return model
    states, symbols = [*model.states, *states], [*emissions.symbols, *symbols]
    end = model.end is not None
    blank = blank_model([Part([], None, None)], states, Categorical, {"symbols": symbols}, end=end)
    size, table, moves = (
        len(model.states),
        blank.emissions.expectations().copy(),
        blank.moves.copy(),
    )
    table[:size] = np.pad(emissions.table, [(0, 0), (0, len(symbols) - len(emissions.symbols))])
    moves[:size] = np.insert(model.moves, [size] * (len(states) - size), 0.0, axis=1)
    start = np.pad(model.start, (0, len(states) - size))
    return with_chain(blank, start, moves, emissions=Categorical(table, symbols))


def _arcs(size: int, left_to_right: bool, band: int | None) -> Bools:
    if band is not None:
        check_count(band, "the band", 0)
    reach = size if band is None else band
    return np.tri(size, k=reach, dtype=np.bool_) & ~np.tri(
        size, k=-1 if left_to_right else -reach - 1, dtype=np.bool_
    )


def initial_model(
    batch: Sequences | Shards,
    states: int | Iterable[Name],
    family: type[Emissions] = Categorical,
    *,
    end: bool = False,
    left_to_right: bool = False,
    band: int | None = None,
    labels: Labels | None = None,
    seed: int | None = 0,
    **options: Any,
) -> HMM:
    """A starting point for `baum_welch`, with so many `states` or with these names for them.

    Symbols start at random, and numbers from k-means++ clusters. Any `labels` shape the start too.

    left_to_right: begin in the first state and never move back. Numbers then start from equal
        stretches of each sequence.
    band: move by at most so many states at a step.
    options: for the family; `symbols`, or `full`, `tied`, `spherical` and `components`.

    >>> from trellium import Gaussian
    >>> model = initial_model([[0.1, 0.2, 9.8, 9.9]], 2, Gaussian, left_to_right=True)
    >>> model.emissions.means.round().tolist()
    [[0.0], [10.0]]
    """
    parts = parts_of(batch, labels)
    model = blank_model(
        parts, states, family, options, end=end, left_to_right=left_to_right, band=band
    )
    corpus, rules, rng = Corpus(model, parts), Rules(), np.random.default_rng(seed)
    sample, progress, _ = corpus.sample
    emissions, size = model.emissions.for_data(sample), len(model.states)
    if left_to_right and len(sample):
        stretches = softened((progress * size).astype(np.int64), size)
        emissions = emissions.seeded(clipped(sample), stretches, rules, rng)
    else:
        emissions = emissions.restarted(sample, rules, rng, _CLUSTERINGS)
    # Clusters differ already, but states that emit symbols are helped by moving differently too.
    moves = model.moves
    if not len(sample):
        moves = (moves + rules.random_rows("moves", moves, rng)) / 2
    model = with_chain(model, model.start, moves, emissions=emissions)

    known = count_shards(labelled_counts, model, corpus.shards, rules)
    if known.emissions is None:
        return model
    # Labels count only along the arcs that exist, and a little of the start keeps all those open.
    known = replace(
        known,
        start=known.start * (model.start > 0),
        transitions=known.transitions * (model.transitions > 0),
    )
    return maximise(model, known + model_counts(model, 1), rules)
