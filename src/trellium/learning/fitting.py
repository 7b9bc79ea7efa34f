"""`fit`: from the user's data and options to the best model that the search finds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from trellium.data.batch import Sequences
from trellium.data.labels import Labels
from trellium.emissions import Categorical
from trellium.errors import TrelliumError, check_count
from trellium.families.parameters import Estimate
from trellium.files import PathLike
from trellium.learning.blank_model import blank_model
from trellium.learning.constraints import Lock, Prior
from trellium.learning.durations import with_durations
from trellium.learning.em import own_counts
from trellium.learning.given_model import refusal, with_structure
from trellium.learning.m_step import MStep
from trellium.learning.new_columns import default_family
from trellium.learning.result import Fit
from trellium.learning.search import Search
from trellium.learning.shards import Shards, Tables, changed, naming_rows, tables_of
from trellium.learning.starts import CLUSTERINGS, first_start
from trellium.learning.structure import Arcs, Durations, FamilyChoice, Structure
from trellium.learning.training import Method, Settings, Training, any_seed
from trellium.learning.training_data import TrainingData
from trellium.model.chain_tables import START_FLOOR
from trellium.model.description import shows_states
from trellium.model.hmm import HMM
from trellium.model.parts import Parts
from trellium.start import FreeStart
from trellium.transitions import SemiMarkov
from trellium.vocabulary import Name

if TYPE_CHECKING:
    from distributed import Client

STARTS = 32
_STARTS_IF_SEEN = 3
# Of a graph's emissions and arcs, up to which starts that know nothing of its design are of use
_MOST_ROWS_FROM_SCRATCH = 32
_MOST_ARCS_FROM_SCRATCH = 1000
_STARTS_IF_REPORTED = 8
_MOST_ROWS_TO_RACE = 64_000  # with durations; more would be raced on excerpts, which cut the stays


def fit(
    batch: Sequences | Shards,
    states: int | Iterable[Name] | HMM,
    family: FamilyChoice | None = None,
    seed: int | None = 0,
    *,
    starts: int | None = None,
    end: bool | Literal["last"] = False,
    left_to_right: bool = False,
    band: int | None = None,
    allowed: Arcs | None = None,
    stationary: bool = False,
    first_states: Name | Iterable[Name] | None = None,
    times: str | None = None,
    exact: Name | Iterable[Name] | Mapping[Name, object] | None = None,
    seen: bool | Literal["first"] = False,
    misclassified: Arcs | None = None,
    durations: Durations | None = None,
    min_duration: int | Iterable[int] | None = None,
    columns: Iterable[str] | None = None,
    lags: int | Mapping[str, int] = 0,
    mean_adjusted: bool = False,
    emissions_on: Iterable[str] | Mapping[str, Iterable[str]] | None = None,
    shared: Iterable[str] | None = None,
    exposure: str | Mapping[str, str] | None = None,
    trials: int | str | Mapping[str, int | str] | None = None,
    transitions_on: Iterable[str] | Mapping[str, Arcs | None] | None = None,
    start_on: Iterable[str] | None = None,
    same_rows_as: Fit | HMM | None = None,
    labels: Labels | None = None,
    weights: Iterable[float] | None = None,
    lock: Lock = None,
    prior: Prior = None,
    max_iterations: int = 1000,
    tolerance: float | None = 1e-4,
    method: Method = "baum-welch",
    progress: bool = True,
    checkpoint: PathLike | None = None,
    client: "Client | None" = None,
    **options: object,
) -> Fit:
    """Find the likeliest model of the data, with its states in order of their means.

    batch: the sequences, or `Shards` of them.
    states: their number, or their names; or a model, whose zeros and locked values are kept.
        Options for the chain, such as `times` or `allowed`, change a model's. Its emissions stay.
    family: of the emissions, or a dict with one for each column. By default text is `Categorical`,
        and fractions are `Gaussian`.
    seed: the same one gives the same model.
    starts: how many to race, by accelerated EM. Most are dropped early. By default 32, or fewer
        where the symbols that each state can emit tell which state is which.
    end, left_to_right, band, options: the structure and the family's, as for `initial_model`.
    allowed: the arcs that exist; K x K booleans, or a list of tuples (from, to) of states.
    stationary: start from the chain's own long-run shares, instead of learning a start.
    first_states: the only ones that a sequence may begin in.
    times: a column of numbers or dates. The chain is then in continuous time, and has rates.
    exact: the states, such as death, that are entered at the very time of a row and never left.
        A dict gives the code that stands for each among the observations.
    seen: whether the symbols are the states themselves, without error; with "first", only in each
        sequence's first row. The states then have the symbols' names, as with `misclassified`.
    misclassified: the mistakes that are possible, from the true state to the one that is seen, in
        either form of `allowed`.
    durations: the distribution of a stay's length, in place of the geometric: "negbinomial",
        "gamma" or "free". A given model is converted. One with durations is only improved from
        where it is, unless `starts` asks for more.
    min_duration: the shortest stay, in all the states or in each.
    columns: those of a data frame that are observed. By default, all but the covariates.
    lags: how many of its own earlier values an observation depends on.
    mean_adjusted: whether those lags are deviations from the means of their own states, as in
        Hamilton's model.
    emissions_on: the columns of covariates that it depends on.
    shared: those among them, or "lags", whose coefficients are the same in all states.
    exposure: the column of times or sizes that counts are in proportion to.
    trials: the column of a binomial's trials, or their one number. With a family for each column,
        this and the others from `lags` on, but for `shared`, may be dicts by observed column.
    transitions_on: the columns of covariates that the transitions depend on. A dict gives the arcs
        that each acts on, in either form of `allowed`.
    start_on: those that the first state depends on.
    same_rows_as: another fit. The rows that it leaves out, for its lags or for gaps in its
        covariates, are left out here too, so that the two likelihoods compare.
    labels, weights, lock, prior, max_iterations, tolerance, method, progress, checkpoint, client:
        as for `baum_welch`.

    >>> fit([[0.1, -0.2, 0.0, 9.8, 10.1, 9.9, 0.2]], 2).model.emissions.means.round().tolist()
    [[0.0], [10.0]]
    """
    if isinstance(batch, HMM):
        raise TrelliumError("fit takes the data first, and then the states or a model")
    check_count(1 if starts is None else starts, "the number of starts")
    seed = any_seed(seed)
    settings = Settings(max_iterations, tolerance, seed, method, progress, checkpoint, client)
    given = locals()  # each of the structure's fields is an argument of the same name
    structure = Structure(**{each.name: given[each.name] for each in fields(Structure)})
    tables = tables_of(batch, labels, weights)
    are_named = isinstance(states, HMM) or structure.exact or structure.reports_states
    may_reorder = not (are_named or lock)
    with naming_rows(tables):
        if same_rows_as is not None:
            tables = with_rows_of(same_rows_as, tables)
        if isinstance(states, HMM):
            if options:
                raise refusal(options)
            model = with_structure(states, tables, family, structure)
            if model.unfolded is not None and structure.has_durations:
                raise TrelliumError("a model that runs on a graph of arcs cannot have durations")
            is_semi_markov = isinstance(model.parts.transitions, SemiMarkov)
            has_durations = structure.has_durations or is_semi_markov
            are_reported = _has_reports(model)
            starts = starts or (1 if has_durations else _usual_starts(model, are_reported))
            data = TrainingData.of(model, tables, starts * max_iterations)
            model = with_durations(model, structure, data)
        else:
            family = family or default_family(tables, structure, options)
            blank = blank_model(tables, states, family, structure, options)
            are_reported = structure.reports_states
            starts = starts or _usual_starts(blank, are_reported)
            data = TrainingData.of(blank, tables, starts * max_iterations)
            # Among many starts one clustering will do, unless a lock is to hold its values.
            clusterings = CLUSTERINGS if lock or starts < CLUSTERINGS else 1
            model = first_start(blank, data, np.random.default_rng(seed), clusterings)
            if structure.has_durations and lock:  # which holds the values of the first start
                model = with_durations(model, structure, data)
            elif structure.has_durations:
                in_order = may_reorder and not data.labelled
                pilot = partial(_pilot, data, settings, in_order, are_reported)
                model, starts = _start_for_durations(pilot, model, structure, data, starts)
        with Training(model, data, lock, prior, settings) as training:
            best, histories = Search(training, starts, are_reported).run()
            parts = training.m_step.vector.parts(best.vectors)
            if may_reorder and not data.labelled:
                parts = _in_order(parts, training.m_step)
            if "start.probabilities" not in training.m_step.restrictions.locks:
                parts = _with_open_start(parts, model, data)
            return training.result(best, parts, histories)


def with_rows_of(other: Fit | HMM, tables: Tables) -> Tables:
    """The `tables`, with the rows hidden that an `other` model does not count."""
    model = other.model if isinstance(other, Fit) else other
    if not isinstance(model, HMM):
        raise TrelliumError("same_rows_as takes a fit, or a model")
    space = model.emissions.observation_space
    return changed(tables, lambda table: table.hiding(~space.present(model.encode(table).values)))


def _has_reports(model: HMM) -> bool:
    """Whether a model's symbols have its states' names, and each state mostly emits its own."""
    emissions = model.emissions
    if type(emissions) is not Categorical or model.arcs is not None or not shows_states(model):
        return False
    return bool((emissions.table.diagonal() == emissions.table.max(axis=1)).all())


def _usual_starts(model: HMM, are_reported: bool) -> int:
    """How many starts to race. Few will do where the symbols show which state is which."""
    if model.arcs is not None:
        rows = model.emissions.observation_space.states
        is_small = rows <= _MOST_ROWS_FROM_SCRATCH and model.arcs.count <= _MOST_ARCS_FROM_SCRATCH
        return STARTS if is_small else 1
    emissions = model.emissions
    if type(emissions) is not Categorical or "emissions.table" in model.estimated_zeros:
        return STARTS
    if (emissions.table > 0).sum(axis=0).max() == 1:
        return _STARTS_IF_SEEN
    return _STARTS_IF_REPORTED if are_reported else STARTS


def _start_for_durations(
    pilot: Callable[[HMM, int], HMM],
    model: HMM,
    structure: Structure,
    data: TrainingData,
    starts: int,
) -> tuple[HMM, int]:
    """A model with durations, from the best of simpler ones; and how many starts to race it with.

    Most of the search is done with geometric stays, whose steps are far quicker.
    """
    with_durations(model, replace(structure, durations=None), data)  # refuses a bad minimum early
    model = pilot(model, starts)
    differ = np.ptp(np.array(structure.min_duration or 1)) > 0  # so that states must not swap
    starts = 1 if differ or data.positions > _MOST_ROWS_TO_RACE else max(1, starts // 4)
    if structure.durations == "free":
        shaped = with_durations(model, replace(structure, durations="negbinomial"), data)
        return with_durations(pilot(shaped, starts), structure, data), 1
    return with_durations(model, structure, data), starts


def _pilot(
    data: TrainingData,
    settings: Settings,
    in_order: bool,
    are_reported: bool,
    model: HMM,
    starts: int,
) -> HMM:
    """The best that a search finds, with a little of the `model`, so that it has no new zeros."""
    with Training(model, data, None, None, replace(settings, checkpoint=None)) as training:
        m_step = training.m_step
        parts = m_step.vector.parts(Search(training, starts, are_reported).run()[0].vectors)
        if in_order:
            parts = _in_order(parts, m_step)
        counts = training.workers.count(training.optimiser.e_step, parts)
        return model.with_parts(m_step(parts, counts + own_counts(m_step.wanted, model.parts, 0.1)))


def reusable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The `options` with lists in place of iterators, so that they can go to several fits."""
    return {name: list(v) if isinstance(v, Iterator) else v for name, v in options.items()}


def _in_order(parts: Parts, m_step: MStep) -> Parts:
    """The `parts` with their states sorted by mean, if the zeros, ties and priors still hold."""
    try:
        keys = parts.emissions.expectations()
    except TrelliumError:
        keys = next(iter(parts.emissions.parameters().values()))
    keys = np.nan_to_num(keys).reshape(len(keys), -1)
    if parts.emissions.observation_space.alphabet is not None:
        keys = keys @ np.arange(keys.shape[1])[:, None]
    ordered = m_step.vector.permuted(parts, np.lexsort(keys.T[::-1]))
    holds = np.allclose(m_step.log_prior(ordered), m_step.log_prior(parts), 1e-9, 1e-9)
    return ordered if holds else parts


def _with_open_start(parts: Parts, origin: HMM, data: TrainingData) -> Parts:
    """The `parts`, with a floor under each first state that the `origin` allows.

    A few sequences cannot show that no other will ever begin in some state.
    """
    if type(parts.start) is not FreeStart:
        return parts
    floor = (origin.start > 0) * (START_FLOOR / max(data.starts, 1) / len(origin.start))
    if (parts.start.probabilities >= floor).all():
        return parts
    start = np.maximum(parts.start.probabilities, floor)
    return parts._replace(start=FreeStart(Estimate(start / start.sum())))
