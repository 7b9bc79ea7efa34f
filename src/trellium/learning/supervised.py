"""Maximum likelihood from sequences whose states are known."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from trellium.data.batch import Sequences, error_at
from trellium.data.labels import Labels
from trellium.emissions import Categorical
from trellium.emissions.clustering import clipped, softened
from trellium.errors import TrelliumError, option
from trellium.families.restrictions import Restrictions
from trellium.learning.blank_model import blank_model
from trellium.learning.constraints import Lock, Prior, restrictions_for
from trellium.learning.durations import with_durations
from trellium.learning.em import count_shards, e_step, labelled_counts
from trellium.learning.given_model import check_model
from trellium.learning.m_step import MStep
from trellium.learning.new_columns import labels_used, symbols_used
from trellium.learning.notes import floor_notes, warn_of
from trellium.learning.optimiser import Optimiser, Runs
from trellium.learning.result import Fit, fit_of, trained
from trellium.learning.separation import separation_notes
from trellium.learning.shards import Shards, Tables, naming_rows, numbered_from, tables_of
from trellium.learning.starts import with_emissions
from trellium.learning.structure import FamilyChoice, Structure
from trellium.learning.training_data import TrainingData
from trellium.learning.vector import CellVector
from trellium.learning.workers import Workers
from trellium.model.hmm import HMM
from trellium.start import FreeStart
from trellium.transitions import SemiMarkov, TransitionArcs
from trellium.vocabulary import Name, Vocabulary

_TOLERANCE = 1e-3
_MOST_ITERATIONS = 500


def supervised(
    batch: Sequences | Shards,
    labels: Labels | None = None,
    family: FamilyChoice = Categorical,
    *,
    model: HMM | None = None,
    lock: Lock = None,
    prior: Prior = None,
    weights: Iterable[float] | None = None,
    **options: object,
) -> HMM:
    """The model under which the sequences and their states are likeliest.

    batch: the sequences, or `Shards` of them.
    labels: a state for each position.
    family: of the emissions, for a new model.
    model: has the values for whatever is locked or never visited. Its states and symbols come
        first, and then the others of the data, in sorted order.
    lock, prior, weights: as for `baum_welch`.
    options: for a new model; `end`, and the family's, as for `initial_model`.

    >>> model = supervised([["fish", "swim"], ["fish", "fish"]], [["N", "V"], ["N", "V"]])
    >>> model.emissions.table.tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """
    tables = tables_of(batch, labels, weights)
    with naming_rows(tables):
        estimate, data, restrictions = _counted(tables, family, model, lock, prior, options)
    warn_of([*data.notes, *restrictions.notes, *floor_notes(estimate, restrictions)[1]])
    return estimate


def fit_supervised(
    batch: Sequences | Shards,
    labels: Labels | None = None,
    family: FamilyChoice = Categorical,
    *,
    model: HMM | None = None,
    lock: Lock = None,
    prior: Prior = None,
    weights: Iterable[float] | None = None,
    **options: object,
) -> Fit:
    """`supervised`, with the same arguments, as a `Fit` with the likelihood and criteria."""
    tables = tables_of(batch, labels, weights)
    with naming_rows(tables):
        return fit_of(*_counted(tables, family, model, lock, prior, options))


def _counted(
    tables: Tables,
    family: FamilyChoice,
    given: HMM | None,
    lock: Lock,
    prior: Prior,
    options: dict[str, object],
) -> tuple[HMM, TrainingData, Restrictions]:
    states = labels_used(tables)
    if states is None:
        raise TrelliumError("supervised training needs labels; without them, use fit")
    if not states:
        raise TrelliumError("there are no labelled observations to train on")
    structure = Structure.taken_from(options)
    if given is None:
        model = blank_model(tables, states, family, structure, options)
    else:
        check_model(given)
        if unheeded := {*options, *structure.asked()} - {"durations", "min_duration"}:
            cause = "a model has its family and its structure already"
            raise TrelliumError(f"{cause}, which {option(min(unheeded))} cannot change")
        model = _widened(given, states, tables)
    data = TrainingData.of(model, tables)
    if model.arcs is None:  # a graph is trained by EM in any case, for its silent states
        _check_all_labelled(data)
    are_symbols = data.space.vocabulary is not None
    if given is None and not are_symbols:
        shares = softened(data.picks.label_rows, len(model.states))
        blank_step = MStep(model, restrictions_for(model, lock, data=data))
        rng = np.random.default_rng(0)
        seeded = with_emissions(blank_step, model.parts, clipped(data.sample), shares, rng)
        model = model.replace(emissions=seeded.emissions)
    model = with_durations(model, structure, data)
    m_step = MStep(model, restrictions_for(model, lock, prior, data))
    parts = model.parts
    parts = m_step(parts, count_shards(partial(labelled_counts, m_step.wanted), parts, data.shards))
    is_plain = type(parts.start) is FreeStart and not parts.transitions.varies
    is_plain = is_plain and not isinstance(parts.transitions, SemiMarkov | TransitionArcs)
    if not (are_symbols and is_plain and m_step.is_closed_form):
        # One step need not reach the peak: a mixture's components, for instance, are still hidden.
        vector = CellVector(parts)
        optimiser = Optimiser(e_step, m_step, vector, data.scaled(_TOLERANCE))
        run = Runs.starting(vector.of(parts), [0])
        run = Workers(data, parts, False).advance(optimiser, run, _MOST_ITERATIONS)
        parts = vector.parts(run.vectors)
    model = trained(model, parts)
    m_step.restrictions.notes += separation_notes(model, m_step, Workers(data, parts, False))
    return model, data, m_step.restrictions


def _check_all_labelled(data: TrainingData) -> None:
    for first, observations in data.shards:
        assert observations.label_rows is not None
        if (unknown := observations.label_rows >= data.space.states).any():
            cause = "the state is not given; for partly labelled data, use fit or baum_welch"
            with numbered_from(first):
                raise error_at(observations.offsets, int(unknown.argmax()), cause)


def _lacking(known: Vocabulary, names: list[Name]) -> list[Name]:
    return [name for name, found in zip(names, known.ids(names), strict=True) if found < 0]


def _widened(model: HMM, states: list[Name], tables: Tables) -> HMM:
    """`model` with the states and symbols of the data that it lacks. Nothing leads to them yet."""
    known = model.emissions.observation_space.vocabulary
    if known is None or model.arcs is not None or not isinstance(model.emissions, Categorical):
        return model
    states = _lacking(model.state_names, states)
    symbols = _lacking(known, symbols_used(tables))
    if not states and not symbols:
        return model
    model.require_markov("adding states or symbols")
    options: dict[str, object] = {"symbols": [*known.names, *symbols]}
    names = [*model.states, *states]
    size = len(model.states)
    blank = blank_model(
        tables_of([]), names, Categorical, Structure(end=model.end is not None), options
    )
    table = blank.emissions.expectations().copy()
    steps = blank.transition_family.table().copy()
    table[:size] = np.pad(model.emissions.expectations(), [(0, 0), (0, len(symbols))])
    steps[:size] = np.insert(model.transition_family.table(), [size] * len(states), 0.0, axis=1)
    return blank.replace(
        start=np.pad(model.start, (0, len(states))),
        transitions=blank.transition_family.replace(probabilities=steps),
        emissions=blank.emissions.replace(table=table),
        columns=model.columns,
    )
