"""Drawing sequences from a model."""

from collections.abc import Iterable

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.data.batch import Batch, NamedBatch, Sample, offsets_of
from trellium.data.table import Table
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_count, check_limit
from trellium.inference import markov, paths
from trellium.model.definition import ModelDefinition
from trellium.model.observations import Observations
from trellium.model.steps import FamilySteps


def draw(
    model: ModelDefinition,
    count: int,
    length: int | Iterable[int] | None,
    covariates: Table | None,
    rng: np.random.Generator,
) -> Sample:
    """Observations and their states, in the order of time. `HMM.sample` has the arguments."""
    check_count(count, "the number of sequences", 0)
    given = None if covariates is None else read_covariates(model, covariates)
    offsets = None if length is None else _sample_offsets(count, length)
    if given is not None:
        if offsets is not None and not np.array_equal(offsets, given.offsets):
            raise TrelliumError("the covariates give the count and the lengths, so leave those out")
        offsets = given.offsets
    if offsets is not None:
        path = _draw_states(model, offsets, given, rng)
    elif model.end is not None:
        path, offsets = markov.walk_to_end(model.start, model.transitions, model.end, count, rng)
    else:
        raise TrelliumError("this model has no end distribution, so give a length")
    states = NamedBatch(path, offsets, model.state_names)

    space = model.emissions.observation_space
    others = np.tile(typical_covariates(model), (len(path), 1)) if given is None else given.values
    values = model.emissions.draw_sequences(states, others, rng)
    if not others.shape[1] and space.vocabulary:
        return Sample(NamedBatch(values, offsets, space.vocabulary), states)
    drawn = Batch(np.column_stack([values, others]) if others.shape[1] else values, offsets)
    if others.shape[1] or space.names:
        drawn.columns = model.columns
        drawn.symbols = space.symbols or None
    return Sample(drawn, states)


def read_covariates(model: ModelDefinition, covariates: Table) -> Batch:
    """The columns that follow the observed ones, by themselves."""
    observed = model.emissions.observation_space.observed
    if model.width == observed:
        raise TrelliumError("this model has no covariates")
    given = covariates.numbers(model.width - observed, model.columns and model.columns[observed:])
    if np.isnan(given.values).any():
        raise TrelliumError("a covariate is missing")
    return given


def typical_covariates(model: ModelDefinition) -> Floats:
    """The mean of each, in the order of the data's columns."""
    space = model.emissions.observation_space
    row = np.zeros(model.width)
    row[list(model.covariate_columns)] = model.transition_family.typical
    if space.covariates and (terms := model.emissions.linear_terms()):
        row[space.size : space.columns] = terms.centres[-space.covariates :]
    return row[space.observed :]


def _draw_states(
    model: ModelDefinition, offsets: Ints, given: Batch | None, rng: np.random.Generator
) -> Ints:
    space = model.emissions.observation_space
    if given is not None and model.covariate_columns:
        own = given.values[:, np.array(model.covariate_columns) - space.observed]
        graph = model.parts.graph(varying=FamilySteps(model.transition_family, own))
        return markov.walk_varying(graph, offsets, rng)
    if model.end is None:
        return markov.walk(model.start, model.transitions, offsets, rng)
    unseen = Observations(space.missing(offsets[-1]), offsets)
    drawn = paths.drawn_paths(model.parts.lattice(unseen), 1, rng)
    return np.concatenate([np.empty(0, np.int32), *(states[0] for states in drawn)])


def _sample_offsets(count: int, length: int | Iterable[int]) -> Ints:
    lengths = list(length) if isinstance(length, Iterable) else [length]
    for each in set(lengths):
        check_count(each, "a length", 0)
    if isinstance(length, Iterable) and count not in (1, len(lengths)):
        raise TrelliumError(f"there are {len(lengths)} lengths for {count} sequences")
    repeats = 1 if isinstance(length, Iterable) else count
    check_limit(max(sum(lengths), 1) * repeats, MAX_TABLE_CELLS, "observations to draw")
    return offsets_of(np.array(lengths, np.int64).repeat(repeats))
