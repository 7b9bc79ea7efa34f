"""Models to start training from, given only the data and a number of states."""

from collections.abc import Iterable
from functools import partial
from itertools import cycle, islice
from typing import Literal

import numpy as np

from trellium.arrays import Array, Floats, Ints, slices
from trellium.data.batch import Sequences
from trellium.data.labels import Labels
from trellium.emissions import Categorical, LaggedCategorical, clustering
from trellium.emissions.base import present_log_densities
from trellium.families.base import has_closed_form, is_built_in, kind_of, walk
from trellium.families.statistics import WeightedRows
from trellium.inference.counts import Counts
from trellium.learning.blank_model import blank_model
from trellium.learning.constraints import restrictions_for
from trellium.learning.durations import with_durations
from trellium.learning.em import (
    count_shards,
    labelled_counts,
    own_counts,
    start_statistics,
    step_statistics,
)
from trellium.learning.m_step import MStep
from trellium.learning.partitions import Partitions, ordered_partitions, varied_partitions
from trellium.learning.shards import Shards, naming_rows, tables_of
from trellium.learning.structure import FamilyChoice, Structure
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import FreeVector
from trellium.model.hmm import HMM
from trellium.model.parts import Parts
from trellium.transitions import SemiMarkov, TransitionArcs
from trellium.vocabulary import Name

CLUSTERINGS = 4
_A_LITTLE = 1e-3
_CELLS_AT_A_TIME = 1 << 20
# The probability of staying in a state, start after start. None is a random matrix.
_STAYS = 0.9, None, 0.99, 0.7, 0.999, None, 0.97
_LONG_STAYS = 0.98, 0.98, 0.98, 0.98, 0.9, 0.999, None


def initial_model(
    batch: Sequences | Shards,
    states: int | Iterable[Name],
    family: FamilyChoice = Categorical,
    *,
    end: bool | Literal["last"] = False,
    left_to_right: bool = False,
    band: int | None = None,
    labels: Labels | None = None,
    seed: int | None = 0,
    **options: object,
) -> HMM:
    """A starting point for `baum_welch`. Symbols start at random, and numbers from clusters.

    batch: the sequences, or `Shards` of them.
    states: their number, or their names.
    family: of the emissions.
    end: learn where sequences end, too; with "last", only in the last state.
    left_to_right: begin in the first state and never move back. Numbers then start from equal
        stretches of each sequence.
    band: move by at most so many states at a step.
    labels: what is known of the states, as for `HMM`, which shapes the start too.
    seed: for the random choices.
    options: for the family; `symbols`, or `full`, `tied`, `spherical` and `components`. Also
        those of `fit` from `allowed` to `start_on`.

    >>> from trellium import Gaussian
    >>> model = initial_model([[0.1, 0.2, 9.8, 9.9]], 2, Gaussian, left_to_right=True)
    >>> model.emissions.means.round().tolist()
    [[0.0], [10.0]]
    """
    tables = tables_of(batch, labels)
    options |= {"end": end, "left_to_right": left_to_right, "band": band}
    structure = Structure.taken_from(options)
    with naming_rows(tables):
        blank = blank_model(tables, states, family, structure, options)
        data = TrainingData.of(blank, tables)
        model = first_start(blank, data, np.random.default_rng(seed))
        return with_durations(model, structure, data)


def is_left_to_right(parts: Parts) -> bool:
    """Whether one model's chain has several states, and never moves back among them."""
    if isinstance(family := parts.transitions, TransitionArcs):
        return family.arcs.states > 1 and bool((family.arcs.sources <= family.arcs.targets).all())
    matrix = np.asarray(parts.transitions.matrix())
    return len(matrix) > 1 and not np.tril(matrix, -1).any()


def first_start(
    blank: HMM, data: TrainingData, rng: np.random.Generator, clusterings: int = CLUSTERINGS
) -> HMM:
    """A model shaped like a `blank` one, whose states are the best of so many `clusterings`."""
    m_step = MStep(blank, restrictions_for(blank, data=data))
    states = len(blank.states)
    table = blank.transition_family.table()
    if isinstance(blank.emissions, Categorical) and np.ptp(blank.emissions.table):
        parts = blank.parts  # whose symbols report the states
    elif data.space.vocabulary is not None:  # such states are helped by moving differently too
        parts = _with_random_emissions(m_step, data, rng, 0)
        parts = with_chain(m_step, parts, table + _random_table(table, rng))
    elif is_left_to_right(blank.parts):
        shares = clustering.softened((data.picks.progress * states).astype(np.int64), states)
        parts = with_emissions(m_step, blank.parts, _without_outliers(data.sample), shares, rng)
    else:
        parts = _with_random_emissions(m_step, data, rng, clusterings)
    if data.labelled:
        # A little of the start keeps open what the labels happen to lack.
        known = count_shards(partial(labelled_counts, m_step.wanted), parts, data.shards)
        counts = _along_arcs(known, blank) + own_counts(m_step.wanted, parts, 1)
        parts = _reopened(m_step(parts, counts), parts)
    parts = _with_ties(m_step, parts)
    return blank.with_parts(parts)


def _along_arcs(counts: Counts, model: HMM) -> Counts:
    """The `counts`, without the starts and the steps that the model rules out."""
    if counts.start is not None and not model.start_columns:
        counts = counts._replace(start=counts.start * (model.start > 0))
    if counts.transitions is None or model.transition_family.varies:
        return counts
    return counts._replace(transitions=counts.transitions * (model.transition_family.table() > 0))


def random_start(m_step: MStep, data: TrainingData, rng: np.random.Generator) -> Parts:
    """A start from anywhere among the models that the M-step allows."""
    parts = _with_random_emissions(m_step, data, rng, 0)
    table = parts.transitions.table()
    firsts = rng.standard_exponential(len(parts.first_states()))
    return _with_ties(m_step, with_chain(m_step, parts, _random_table(table, rng), firsts))


def _with_ties(m_step: MStep, parts: Parts) -> Parts:
    """The `parts` within their constraints, which a user's family may have broken in a start."""
    if m_step.is_closed_form:
        return parts
    shapes = [[v.shape for v in own.parameters().values()] for own in (parts, m_step.model.parts)]
    vector = m_step.vector if shapes[0] == shapes[1] else FreeVector(parts, {}, {})
    return vector.parts(vector.of(parts))


def _with_random_emissions(
    m_step: MStep, data: TrainingData, rng: np.random.Generator, clusterings: int
) -> Parts:
    """Symbols are drawn evenly. Numbers come from the best of so many `clusterings`."""
    parts = m_step.model.parts
    family = parts.emissions
    if isinstance(family, Categorical | LaggedCategorical):
        own = m_step.restrictions.within("emissions")
        table = own.normalised("table", _random_table(family.table, rng), family.table)
        return parts._replace(emissions=family.replace(table=table))
    values = _without_outliers(data.sample)
    features = family.features(values, rng)
    shares = clustering.responsibilities(features, data.space.states, rng, clusterings)
    return with_emissions(m_step, parts, values, shares, rng)


def _without_outliers(rows: Array) -> Array:
    return rows if rows.ndim == 1 else clustering.clipped(rows)


def _random_table(like: Floats, rng: np.random.Generator) -> Floats:
    """Distributions drawn evenly from all those with the same zeros."""
    draws = rng.standard_exponential(like.shape) * (like > 0)
    return np.asarray(draws / draws.sum(axis=-1, keepdims=True))


def with_emissions(
    m_step: MStep, parts: Parts, rows: Array, shares: Floats, rng: np.random.Generator
) -> Parts:
    """The `parts` with emissions to start from, given the states' `shares` of some `rows`."""
    if not m_step.wanted.emissions:
        return parts
    own = m_step.restrictions.repeated(parts.models).within("emissions").without_priors()
    seeded = parts._replace(emissions=parts.emissions.seeded(rows, shares, own, rng))
    walked = walk(parts.emissions, "emissions.")
    unseeded = [name for name, owner, _ in walked if not has_closed_form(owner)]
    if unseeded and m_step.wanted.emission_rows:
        climbed = m_step(seeded, Counts(emissions=WeightedRows.of(rows, shares))).parameters()
        seeded = seeded.with_parameters({name: climbed[name] for name in unseeded})
    return _reopened(seeded, parts)


def _reopened(parts: Parts, origin: Parts) -> Parts:
    """The `parts`, with a little of the `origin` wherever a user's family has made a new zero.

    What a sample lacks would otherwise stay impossible.
    """
    changes = {}
    for name, owner, own in parts.walk():
        if not is_built_in(type(owner)):
            values = getattr(owner, own)
            zeros = kind_of(owner, own).absorbed(values)
            if zeros is not None and zeros.any():
                changes[name] = values + _A_LITTLE * (origin.parameters()[name] - values)
    return parts.with_parameters(changes, parts.models) if changes else parts


def with_chain(m_step: MStep, parts: Parts, steps: Floats, firsts: Floats | None = None) -> Parts:
    """The `parts` with a chain as near as may be to these weights; by default, even `firsts`."""
    restrictions = m_step.restrictions.repeated(parts.models).without_priors()
    firsts = np.sign(parts.first_states()) * (1.0 if firsts is None else firsts)
    takes_steps = not isinstance(parts.transitions, SemiMarkov)  # whose M-step takes stays
    if m_step.wanted.transition_rows and takes_steps:
        counted = step_statistics(m_step.wanted, parts, steps * (parts.transitions.table() > 0))
        begun = start_statistics(parts, firsts / firsts.sum())
        return m_step(parts, Counts(begun, counted * 100.0))
    start = parts.start.seeded(firsts, restrictions.within("start"))
    transitions = parts.transitions.seeded(steps, restrictions.within("transitions"))
    return parts._replace(start=start, transitions=transitions)


def varied_starts(
    m_step: MStep, data: TrainingData, count: int, rng: np.random.Generator
) -> Floats:
    """So many vectors of many kinds. Each shares a sample out among the states in its own way."""
    template = m_step.vector.template
    states = data.space.states
    values = _without_outliers(data.sample)
    features = template.emissions.features(values, rng)
    if is_left_to_right(template):
        _, sequences, progress, _ = data.picks
        partitions = ordered_partitions(features, sequences, progress, states, count, rng)
    else:
        partitions = varied_partitions(features, states, count, rng)
    return starts_from(m_step, values, partitions, rng)


def starts_from(
    m_step: MStep, rows: Array, partitions: Partitions, rng: np.random.Generator
) -> Floats:
    """A vector for each of the `partitions`, fitted to the `rows` as that one shares them out."""
    vector = m_step.vector
    table = vector.template.transitions.table()
    # A random matrix would skip the very states that a segmentation has put in order.
    stays = cycle(_LONG_STAYS if is_left_to_right(vector.template) else _STAYS)
    vectors = np.empty((len(partitions.members), vector.size))
    states = vector.template.emissions.observation_space.states
    for span in _groups(m_step, len(vectors), len(rows) * states):
        parts = vector.template.repeated(span.stop - span.start)
        parts = with_emissions(m_step, parts, rows, partitions.shares(span, states), rng)
        if m_step.model.arcs is None:
            steps = _chain_weights(table, list(islice(stays, parts.models)), rng)
        else:  # a graph's own weights say much, so half of its starts keep near them
            steps = (table if span.start % 2 else np.sign(table)) * rng.exponential(1, table.shape)
        vectors[span] = vector.of(with_chain(m_step, parts, steps))
    return vectors


def _groups(m_step: MStep, count: int, cells: int) -> list[slice]:
    """The spans of starts to make side by side, where each takes so many `cells` to make."""
    template = m_step.vector.template
    if not (m_step.is_closed_form and template.go_side_by_side()):
        return slices(0, count, 1)
    cells = max(cells, *(values.size for values in template.parameters().values()))
    return slices(0, count, max(1, _CELLS_AT_A_TIME // cells))


def _chain_weights(table: Floats, stays: list[float | None], rng: np.random.Generator) -> Floats:
    """The rows of a table for each of the `stays`, in turn."""
    shape = len(stays), *table.shape
    stay = np.array(stays, np.float64)[:, None, None]
    staying = np.eye(*table.shape)
    leaving = rng.uniform(0.5, 1.5, shape) * ((table > 0) * (1 - staying))
    totals = np.maximum(leaving.sum(axis=2, keepdims=True), 0.5)
    sticky = stay * staying + (1 - stay) * leaving / totals
    return np.where(np.isnan(stay), rng.standard_exponential(shape), sticky).reshape(-1, shape[2])


def crossed(
    m_step: MStep,
    leaders: Floats,
    donors: Floats,
    lost: Ints,
    halved: Ints,
    rng: np.random.Generator,
) -> Floats:
    """Each of the `leaders` with its `lost` state given up for one of a donor's, as vectors.

    halved: for each, a state whose work the new one is to share instead; or -1.
    """
    vector = m_step.vector
    children = np.empty(leaders.shape)
    for span in _groups(m_step, len(leaders), 1):
        leader = vector.parts(leaders[span])
        donor = vector.parts(donors[span])
        table = leader.transitions.table().copy()
        states = m_step.model.emissions.observation_space.states
        firsts = np.arange(leader.models) * states
        new = firsts + lost[span]
        gifts = firsts + rng.integers(states, size=leader.models)
        kept = np.where(halved[span] < 0, 0.0, 0.7)
        theirs = donor.emissions.parameters()
        changes = {}
        for name, values in leader.emissions.parameters().items():
            # An average of two valid values is valid, whatever their kind.
            mixed = kept * values[firsts + halved[span]].T + (1 - kept) * theirs[name][gifts].T
            if f"emissions.{name}" in vector.fixed:  # the others may have zeros where it has none
                mixed = 0.9 * mixed + 0.1 * theirs[name][new].T
            changes[name] = values.copy()
            changes[name][new] = mixed.T
        if m_step.model.arcs is None:
            table[new] = donor.transitions.table()[new]
        table = 0.9 * table + 0.1 * donor.transitions.table()
        child = leader._replace(start=donor.start, emissions=leader.emissions.replace(**changes))
        children[span] = vector.of(with_chain(m_step, child, table))
    return children


def reseeded(m_step: MStep, vector: Floats, rows: Array, rng: np.random.Generator) -> Floats:
    """The `vector` with each state's emissions made afresh, from the `rows` it explains best.

    That revives the components of a mixture that have died out or merged.
    """
    parts = m_step.vector.parts(vector[None])
    logs = present_log_densities(parts.emissions, rows)
    shares = clustering.softened(logs.argmax(axis=1), logs.shape[1])
    return np.asarray(m_step.vector.of(with_emissions(m_step, parts, rows, shares, rng))[0])
