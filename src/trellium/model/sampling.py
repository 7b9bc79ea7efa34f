"""Drawing sequences from a model."""

from collections.abc import Iterable

import numpy as np

from trellium.arrays import Floats, Ints, offsets_of
from trellium.data.batch import Batch, NamedBatch, Sample, Sequences
from trellium.data.table import as_table
from trellium.errors import MAX_TABLE_CELLS, TrelliumError, check_count, check_limit
from trellium.inference import markov, paths
from trellium.inference.durations import chain
from trellium.inference.durations.passes import StayGraph
from trellium.model import inputs
from trellium.model.definition import ModelDefinition
from trellium.model.observations import Observations
from trellium.transitions import TransitionRates

_HALVINGS = 45  # of a gap, to find the moment of an entry


def draw(
    model: ModelDefinition,
    count: int,
    length: int | Iterable[int] | None,
    covariates: Sequences | None,
    times: Sequences | None,
    rng: np.random.Generator,
) -> Sample:
    """Observations and their states. `HMM.sample` has the arguments."""
    check_count(count, "the number of sequences", 0)
    offsets = None if length is None else _sample_offsets(count, length)
    table = None if covariates is None else as_table(covariates, for_training=False)
    given = None
    if table is not None or times is not None:
        given = inputs.read(model, table, times, count)
        if offsets is not None and not np.array_equal(offsets, given.offsets):
            cause = "the covariates or the times give the count and the lengths"
            raise TrelliumError(f"{cause}, so leave those out")
        offsets = given.offsets
    path = None
    if offsets is None and model.end is None:
        raise TrelliumError("this model has no end distribution, so give a length")
    if offsets is None and model.arcs is not None and model.unfolded is not None:
        path, offsets = model.unfolded.chain.walk_to_end(count, rng)
    elif offsets is None:
        assert model.end is not None
        path, offsets = markov.walk_to_end(model.start, model.transitions, model.end, count, rng)
    terms = inputs.typical(model, offsets) if given is None else inputs.terms(model, given)
    sample = draw_at(model, terms, rng, path)
    if given is not None and table is not None and model.levels:
        sample = _with_levels(model, sample, given)
    if table is None or not np.array_equal(sample.states.offsets, offsets):
        return sample
    return Sample(table.in_row_order(sample.observations), table.in_row_order(sample.states))


def draw_at(
    model: ModelDefinition, terms: Batch, rng: np.random.Generator, path: Ints | None = None
) -> Sample:
    """New observations in place of those among some `terms`, by a new `path` unless it is given."""
    space = model.emissions.observation_space
    if path is None:
        path = _draw_states(model, terms, rng)
    if isinstance(model.transition_family, TransitionRates) and model.transition_family.exact:
        terms, path = _until_exact_entries(model, terms, path, rng)
    offsets = terms.offsets
    states = NamedBatch(path, offsets, model.state_names)
    others = terms.values[:, space.observed :]
    rows = states if model.arcs is None else Batch(model.arcs.emits[path], offsets)
    values = model.emissions.draw_sequences(rows, others, rng)
    if model.first_seen:
        firsts = offsets[:-1][terms.lengths > 0]
        values[firsts] = path[firsts]
    if model.markers:
        values = values.astype(np.float64).reshape(len(path), -1)
        for state, code in model.markers.items():
            values[path == state] = np.nan
            values[path == state, 0] = np.nan if code is None else code
    if not others.shape[1] and space.alphabet and not model.markers:
        ids = values.ravel().astype(np.int64, copy=False)
        return Sample(NamedBatch(ids, offsets, space.alphabet), states)
    drawn = Batch(np.column_stack([values, others]) if others.shape[1] else values, offsets)
    if others.shape[1] or space.names or space.alphabet:
        drawn.columns = tuple(model.design.terms) if model.levels else model.columns
        drawn.symbols = space.symbols or None
    return Sample(drawn, states)


def _with_levels(model: ModelDefinition, sample: Sample, given: Batch) -> Sample:
    """The `sample` with the covariates as they were `given`, in place of their dummies."""
    drawn = sample.observations
    observed = model.emissions.observation_space.observed
    rows = np.arange(len(drawn.values)) + (given.offsets - drawn.offsets)[:-1].repeat(drawn.lengths)
    values = np.column_stack([drawn.values[:, :observed], given.values[rows]])
    if model.transition_family.is_timed:
        values[:, -1] = drawn.values[:, -1]
    restored = Batch(values, drawn.offsets, model.columns)
    restored.symbols = {**(drawn.symbols or {}), **model.design.levels}
    return Sample(restored, sample.states)


def _draw_states(model: ModelDefinition, terms: Batch, rng: np.random.Generator) -> Ints:
    offsets = terms.offsets
    if model.end is not None:
        unseen = Observations(model.emissions.observation_space.missing(offsets[-1]), offsets)
        if model.start_columns:
            unseen.openings = model.observations_in(terms).openings
        drawn = paths.drawn_paths(model.parts.lattice(unseen), 1, rng)
        return np.concatenate([np.empty(0, np.int32), *(states[0] for states in drawn)])
    family = model.transition_family
    firsts = offsets[:-1][terms.lengths > 0]
    if isinstance(model.graph, StayGraph):
        starts = model.first_states(terms.values[firsts if model.start_columns else firsts[:1]])
        return chain.walk(model.graph, starts, offsets, rng)
    if model.arcs is not None and model.unfolded is not None:
        return model.unfolded.chain.walk(offsets, rng)
    if not (family.varies or model.start_columns):
        return markov.walk(model.start, model.transitions, offsets, rng)
    covariates = model.step_covariates(terms)

    def matrices(span: slice) -> Floats:
        if family.varies:
            return family.chances(covariates[span])
        return np.broadcast_to(
            model.transitions, (span.stop - span.start, *model.transitions.shape)
        )

    starts = model.first_states(terms.values[firsts])
    return markov.walk_varying(starts, firsts, matrices, offsets[-1], rng)


def _until_exact_entries(
    model: ModelDefinition, terms: Batch, path: Ints, rng: np.random.Generator
) -> tuple[Batch, Ints]:
    """Each sequence up to its first row in an exact state, which gets the time of the entry."""
    family = model.transition_family
    assert isinstance(family, TransitionRates)
    has_entered = np.isin(path, family.exact)
    goes_on = np.ones(len(path), np.bool_)
    goes_on[terms.offsets[:-1][terms.lengths > 0]] = False
    kept = ~(goes_on & np.roll(has_entered, 1))
    entries = np.flatnonzero(has_entered & kept & goes_on)
    rows = model.step_covariates(terms)[entries]
    cells = np.arange(len(entries)), path[entries - 1], path[entries]
    # The state is never left, so its chance after a gap is the distribution function of the entry.
    targets = rng.random(len(entries)) * family.chances(rows)[cells]
    step = rows[:, -1].copy()
    for _ in range(_HALVINGS if len(entries) else 0):
        step /= 2
        rows[:, -1] -= step
        rows[:, -1] += step * (family.chances(rows)[cells] < targets)
    values = terms.values.copy()
    values[entries, -1] = values[entries - 1, -1] + rows[:, -1]
    return Batch(values[kept], offsets_of(kept)[terms.offsets]), path[kept]


def _sample_offsets(count: int, length: int | Iterable[int]) -> Ints:
    lengths = list(length) if isinstance(length, Iterable) else [length]
    for each in set(lengths):
        check_count(each, "a length", 0)
    if isinstance(length, Iterable) and count not in (1, len(lengths)):
        raise TrelliumError(f"there are {len(lengths)} lengths for {count} sequences")
    repeats = 1 if isinstance(length, Iterable) else count
    check_limit(max(sum(lengths), 1) * repeats, MAX_TABLE_CELLS, "observations to draw")
    return offsets_of(np.array(lengths, np.int64).repeat(repeats))
