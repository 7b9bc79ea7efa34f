"""Models to start training from, given only the data and a number of states."""

from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np

from trellium.arrays import Bools, Floats
from trellium.batch import Sequences
from trellium.components import Restrictions, can_stack, maximised, stacked, unstacked
from trellium.datasets.flatten import column_names
from trellium.datasets.symbols import names_used
from trellium.datasets.vectors import encode_vectors
from trellium.emissions import FAMILIES, Categorical, Emissions, clustering
from trellium.errors import TrelliumError
from trellium.learning.em import count_shards, labelled_counts, m_step, own_counts
from trellium.learning.shards import Part, Shards, Spool, parts_of
from trellium.learning.training_data import TrainingData, numbered_from
from trellium.limits import MAX_STATES, MAX_TABLE_CELLS, check_count, check_limit
from trellium.model.hmm import HMM, stack_of, state_names
from trellium.model.labels import Labels
from trellium.model.stack import Stack
from trellium.parameters import Estimate
from trellium.transitions import Transitions
from trellium.vocabulary import Name

Family = type[Emissions] | str
"""A family's class, or its name on the command line."""

_CLUSTERINGS = 4
_TEMPLATE_ROWS = 4096


def family_class(family: Family) -> type[Emissions]:
    found = FAMILIES.get(family.lower()) if isinstance(family, str) else family
    if isinstance(found, type) and issubclass(found, Emissions):
        return found
    if isinstance(family, Emissions):
        raise TrelliumError(f"give the family's class, {type(family).__name__}, without parameters")
    raise TrelliumError(f"a family is a class such as Gaussian, or one of {', '.join(FAMILIES)}")


def _blank_emissions(
    parts: Spool[Part] | list[Part], size: int, family: type[Emissions], options: dict[str, object]
) -> Emissions:
    if issubclass(family, Categorical):
        given = options.pop("symbols", None)
        symbols = list(given) if isinstance(given, Iterable) else names_used(p.batch for p in parts)
        check_limit(size * len(symbols), MAX_TABLE_CELLS, "emission probabilities")
        if symbols:
            return family(np.full((size, len(symbols)), 1 / len(symbols)), symbols, **options)
    else:
        sequences = 0
        for part in parts:
            with numbered_from(sequences):
                encoded = encode_vectors(part.batch, None)
            if len(values := encoded.values):
                return family.template(
                    size, values[:: 1 + len(values) // _TEMPLATE_ROWS], **options
                )
            sequences += len(encoded)
    raise TrelliumError("there are no observations to train on")


def blank_model(
    parts: Spool[Part] | list[Part],
    states: int | Iterable[Name],
    family: Family,
    options: dict[str, object],
    *,
    end: bool = False,
    left_to_right: bool = False,
    band: int | None = None,
) -> HMM:
    """A model of the right size and structure, in which all that is allowed is equally likely."""
    names = list(states) if isinstance(states, Iterable) and not isinstance(states, str) else None
    size = len(names) if names is not None else states
    check_count(size, "the number of states")
    assert not isinstance(size, Iterable)
    check_limit(size, MAX_STATES, "states")
    kind = family_class(family)
    try:
        emissions = _blank_emissions(parts, size, kind, dict(options))
    except TypeError as error:
        if "unexpected keyword" not in str(error):
            raise
        raise TrelliumError(f"{kind.__name__} has no option {str(error).split()[-1]}") from None
    arcs = _arcs(size, left_to_right, band)
    start = np.eye(1, size)[0] if left_to_right else np.full(size, 1 / size)
    ways = arcs.sum(axis=1) + end
    columns = column_names(parts[0].batch)
    return HMM(start, arcs / ways[:, None], emissions, names, 1 / ways if end else None, columns)


def _arcs(size: int, left_to_right: bool, band: int | None) -> Bools:
    if band is not None:
        check_count(band, "the band", 0)
    reach = size if band is None else band
    back = 0 if left_to_right else reach
    return np.tri(size, k=reach, dtype=np.bool_) & ~np.tri(size, k=-back - 1, dtype=np.bool_)


def initial_model(
    batch: Sequences | Shards,
    states: int | Iterable[Name],
    family: Family = Categorical,
    *,
    end: bool = False,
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
    end: learn where sequences end, too.
    left_to_right: begin in the first state and never move back. Numbers then start from equal
        stretches of each sequence.
    band: move by at most so many states at a step.
    labels: what is known of the states, as for `HMM`, which shapes the start too.
    seed: for the random choices.
    options: for the family; `symbols`, or `full`, `tied`, `spherical` and `components`.

    >>> from trellium import Gaussian
    >>> model = initial_model([[0.1, 0.2, 9.8, 9.9]], 2, Gaussian, left_to_right=True)
    >>> model.emissions.means.round().tolist()
    [[0.0], [10.0]]
    """
    parts = parts_of(batch, labels)
    structure = {"end": end, "left_to_right": left_to_right, "band": band}
    blank = blank_model(parts, states, family, options, **structure)  # type: ignore[arg-type]
    return first_start(blank, TrainingData.of(blank, parts), np.random.default_rng(seed))


def is_left_to_right(stack: Stack) -> bool:
    return stack.start.size > 1 and not np.tril(stack.transitions.matrix(), -1).any()


def first_start(blank: HMM, data: TrainingData, rng: np.random.Generator) -> HMM:
    stack, restrictions = stack_of(blank), Restrictions(sample=data.sample)
    support, transitions, own = stack.support, stack.transitions, restrictions.within("emissions")
    if is_left_to_right(stack) and support.vocabulary is None:
        values, progress, _ = data.picks
        shares = clustering.softened((progress * support.states).astype(np.int64), support.states)
        emissions = stack.emissions.seeded(support.typical(values), shares, own, rng)
    else:
        emissions = support.restarted(stack.emissions, data.sample, own, rng, _CLUSTERINGS)
    if support.vocabulary is not None:  # such states are helped by moving differently too
        table = transitions.table()
        table = (table + Restrictions().random_distributions("", table, rng)) / 2
        transitions = _like(transitions, table, restrictions)
    stack = Stack(Estimate(stack.start), transitions, emissions, support)

    if data.labelled:
        # Labels count only along the arcs that exist, and a little of the start keeps those open.
        known = count_shards(labelled_counts, stack, data.shards)
        counts = known + own_counts(stack, 1)
        closed = {n: v == 0 for n, v in stack.parameters().items() if not n.startswith("emissions")}
        stack = m_step(stack, counts, Restrictions(closed, sample=data.sample))
    names = state_names(blank)
    return HMM(stack.start[0], stack.transitions, stack.emissions, names, columns=blank.columns)


def _like(transitions: Transitions, table: Floats, restrictions: Restrictions) -> Transitions:
    """As near to these weights, with any endings as their last column, as the family allows."""
    old = transitions.table()
    states, table = transitions.matrix().shape[1], table * (old > 0)
    statistics = transitions.statistics(table[:, :states], table[:, -1])
    return maximised(transitions, statistics, restrictions.within("transitions"))


def random_start(
    stack: Stack, sample: Floats, restrictions: Restrictions, rng: np.random.Generator
) -> Stack:
    """Anywhere among the models with the zeros and the locked values of `stack`."""
    restrictions = restrictions.without_priors()
    start = restrictions.random_distributions("start", stack.start, rng)
    weights = _chain_weights(stack.transitions.table(), None, rng)
    transitions = _like(stack.transitions, weights, restrictions)
    own = restrictions.within("emissions")
    emissions = stack.support.restarted(stack.emissions, sample, own, rng, tries=0)
    return Stack(Estimate(start), transitions, emissions, stack.support)


# The probability of staying in a state, start after start. None is a random matrix.
_STAYS = (0.9, None, 0.99, 0.7, 0.999, None, 0.97)


def varied_starts(
    stack: Stack,
    data: TrainingData,
    restrictions: Restrictions,
    count: int,
    rng: np.random.Generator,
) -> Iterator[Stack]:
    """Starts of many kinds, with the zeros and the locked values of `stack`.

    Each shares a sample of the data out among the states in its own way, and fits to that.
    """
    support, restrictions = stack.support, restrictions.without_priors()
    values, progress, _ = data.picks
    values, states = support.typical(values), support.states
    in_order = progress if is_left_to_right(stack) else None
    partitions = clustering.partitions(stack.emissions.features(values, rng), states, rng, in_order)
    stays, table = cycle(_STAYS), stack.transitions.table()
    cells = states * max(len(values), *(v[0].size for v in stack.parameters().values()))
    at_once = max(1, (1 << 20) // cells) if can_stack(stack) else 1
    for begin in range(0, count, at_once):
        models = min(at_once, count - begin)
        many, own = stacked([stack] * models), restrictions.repeated(models)
        shares = np.hstack([next(partitions) for _ in range(models)])
        emissions = many.emissions.seeded(values, shares, own.within("emissions"), rng)
        weights = np.vstack([_chain_weights(table, next(stays), rng) for _ in range(models)])
        transitions = _like(many.transitions, weights, own)
        start = own.normalised("start", np.sign(many.start), many.start)
        yield from unstacked(Stack(Estimate(start), transitions, emissions, support), models)


def _chain_weights(table: Floats, stay: float | None, rng: np.random.Generator) -> Floats:
    if stay is None:
        return rng.standard_exponential(table.size).reshape(table.shape)
    staying = np.eye(*table.shape)
    leaving = rng.uniform(0.5, 1.5, table.shape) * (table > 0) * (1 - staying)
    return np.asarray(
        stay * staying + (1 - stay) * leaving / leaving.sum(axis=1)[:, None].clip(0.5)
    )


def crossed(
    leader: Stack, donor: Stack, restrictions: Restrictions, rng: np.random.Generator
) -> Stack:
    """A good model with one state given up, for one of the `donor`'s or half of another's work."""
    states, restrictions = leader.support.states, restrictions.without_priors()
    (lost, other), gift = rng.permutation(states)[:2], rng.integers(states)
    table, theirs = leader.transitions.table().copy(), donor.transitions.table()
    own, gifts = restrictions.within("emissions"), donor.emissions.parameters()
    split, changes = rng.random() < 0.5, {}
    for name, values in leader.emissions.parameters().items():
        new = values.copy()
        # An average of two valid values is valid, whatever their kind.
        new[lost] = 0.7 * values[other] + 0.3 * gifts[name][gift] if split else gifts[name][gift]
        changes[name] = own.keep(name, new, values)
    table[lost] = theirs[lost]
    transitions = _like(leader.transitions, 0.9 * table + 0.1 * theirs, restrictions)
    emissions = leader.emissions.replace(**changes)
    return Stack(Estimate(donor.start), transitions, emissions, leader.support)
