"""Viterbi with a beam over a sentence's lattice, and posteriors over what the beam keeps.

Each position has a few candidate states. Since a state depends on the two before it, a cell of
the lattice is a pair: a candidate, and one of the position before. The cells that end in one
candidate lie together, as a group.

Position 0 is the boundary before the first word, and the last is the boundary after the last word.
The cells of position i lie from `columns[i]` to `columns[i + 1]`. A word is a row of the `known`
choices, or `~row` of the `guessed` ones.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount
from trellium.kernels.tagging.lookup import FIRST_ROOT, UNSEEN, child, interpolate

RIVALS = 6  # of a doubt, at most
LEAST_POSTERIOR = 0.005

CANDIDATE = np.dtype(
    [
        ("tag", np.uint32),
        ("state", np.uint32),
        ("context", np.uint32),  # the root of this word and tag in `before` and `after`
        ("odds", np.float32),  # P(tag | word) over that of the likeliest tag, to prune by
        ("emission", np.float64),  # P(word | state)
    ]
)
CELL = np.dtype(
    [
        *((name, CANDIDATE[name]) for name in ("emission", "tag", "state", "context")),
        ("source", np.uint32),  # the first cell of the group that leads here
        ("back", np.uint32),  # the one in that group on the best path here
        ("group_end", np.uint32),  # in a group's first cell: the place after its last,
        ("lead", np.float64),  # and the highest `best` in it
        ("tags", np.uint32),  # the pair as a context in `Transitions.tags`
        ("states", np.uint32),  # and in `Transitions.states`
        ("gap", np.uint32),  # its first state as a context in `Transitions.gap`
        ("best", np.float64),  # these two are rescaled at each position
        ("forward", np.float64),
        ("posterior", np.float64),
    ],
    align=True,
)


class Transitions(NamedTuple):
    """For T tags and S states. The last of each is the boundary between sentences."""

    tag_prior: Floats  # T: P(tag)
    state_share: Floats  # S: P(state | its tag)
    # The rest are tries. A lift says how many times likelier than usual something is.
    tags: Array  # P(tag | tag), and below that the lift from the tag before those
    mixed: Array  # P(state | tag)
    states: Array  # P(state | state), and below that P(state | two states)
    gap: Array  # the lift of a tag from the state two places back
    before: Array  # the lift of a tag or state just before a word
    after: Array  # and just after it


class Choices(NamedTuple):
    """Word i may be any of `candidates[offsets[i]:offsets[i + 1]]`, likeliest first."""

    offsets: Ints
    candidates: Array


def as_candidates(
    tags: Ints, states: Ints, contexts: Ints | int, odds: Floats, emissions: Floats
) -> Array:
    candidates = np.zeros(len(tags), CANDIDATE)
    candidates["tag"] = tags
    candidates["state"] = states
    candidates["context"] = contexts
    candidates["odds"] = odds
    candidates["emission"] = emissions
    return candidates


@no_refcount
def pair_terms(model: Transitions, previous: Array, cell: Array) -> tuple[float, float]:
    """P(state | the state before), and the emission as changed by both words' neighbours."""
    tag = int(cell["tag"])
    state = int(cell["state"])
    context = int(cell["context"])
    tag_before = int(previous["tag"])
    state_before = int(previous["state"])
    chance = interpolate(model.tags, FIRST_ROOT + tag_before, tag, model.tag_prior[tag])
    chance *= model.state_share[state]
    chance = interpolate(model.mixed, FIRST_ROOT + tag_before, state, chance)
    chance = interpolate(model.states, FIRST_ROOT + state_before, state, chance)
    leftwards = _lift(model.before, context, tag_before, state_before)
    rightwards = _lift(model.after, int(previous["context"]), tag, state)
    emission: float = cell["emission"] * leftwards * rightwards
    return chance, emission


@no_refcount
def _lift(neighbours: Array, context: int, tag: int, state: int) -> float:
    if context == UNSEEN:
        return 1.0
    by_state = interpolate(neighbours, child(neighbours, context, tag), state, 0.0)
    return interpolate(neighbours, context, tag, 1.0) + by_state


@no_refcount
def step(model: Transitions, previous: Array, cell: Array, terms: tuple[float, float]) -> float:
    """P(state | the pair `previous`) times the emission, from the `pair_terms`."""
    chance, emission = terms
    tag = int(cell["tag"])
    chance *= interpolate(model.tags, int(previous["tags"]), tag, 1.0)
    chance *= interpolate(model.gap, int(previous["gap"]), tag, 1.0)
    return interpolate(model.states, int(previous["states"]), int(cell["state"]), chance) * emission


class Answers(NamedTuple):
    """What the search fills in. A doubt is a word whose tag has a posterior below `sure`."""

    tags: Ints
    confidences: Floats  # the posterior of each tag's group; empty if these are not wanted
    sure: float
    is_doubt: Bools
    rivals: Ints  # doubts x RIVALS: the word's tag, and then others of LEAST_POSTERIOR
    posteriors: Floats  # of those tags, and 0 once there are no more
    sums: Floats  # a 0 for each tag, as room to work in


def room_for_answers(words: int, tags: int, confident: bool, sure: float) -> Answers:
    shape = words if sure else 0, RIVALS
    return Answers(
        np.empty(words, np.int32),
        np.empty(words if confident else 0),
        sure,
        np.empty(words if confident else 0, np.bool_),
        np.empty(shape, np.int32),
        np.empty(shape),
        np.zeros(tags),
    )


@kernel
@no_refcount
def tag_sentences(
    model: Transitions,
    known: Choices,
    guessed: Choices,
    words: Ints,
    offsets: Ints,
    beam: float,
    groups: Ints,
    cells: Array,
    columns: Ints,
    out: Answers,
) -> int:
    """Return the cells that a sentence needs. If those are more than it has, nothing is done."""
    most_cells = 0
    for sentence in range(len(offsets) - 1):
        needed = _cells_needed(known, guessed, words, offsets[sentence], offsets[sentence + 1])
        most_cells = max(most_cells, needed)
    if most_cells > len(cells):
        return most_cells

    doubts = 0
    for sentence in range(len(offsets) - 1):
        start = offsets[sentence]
        stop = offsets[sentence + 1]
        last = _viterbi(model, known, guessed, words, start, stop, beam, cells, columns)
        on_path = cells[last]
        for word in range(stop - 1, start - 1, -1):
            on_path = cells[on_path["back"]]
            out.tags[word] = on_path["tag"]
        if len(out.confidences):
            _find_posteriors(model, cells, columns, stop - start + 1)
            for word in range(start, stop):
                begin = columns[word - start + 1]
                end = columns[word - start + 2]
                doubts += _answer(cells, begin, end, groups, word, doubts, out)
    return most_cells


@no_refcount
def _answer(
    cells: Array, begin: int, end: int, groups: Ints, word: int, row: int, out: Answers
) -> bool:
    """Sum the posteriors of a word's cells. Returns whether they took that `row`, as a doubt."""
    chosen = out.tags[word]
    confidence = 0.0
    posterior = 0.0
    for at in range(begin, end):
        confidence += cells[at]["posterior"] * (groups[cells[at]["tag"]] == groups[chosen])
        posterior += cells[at]["posterior"] * (cells[at]["tag"] == chosen)
    out.confidences[word] = confidence if confidence < 1.0 else 1.0
    out.is_doubt[word] = posterior < out.sure
    if not out.is_doubt[word]:
        return False

    for rank in range(RIVALS):
        out.rivals[row, rank] = chosen
        out.posteriors[row, rank] = 0.0 if rank else posterior
    for at in range(begin, end):
        out.sums[cells[at]["tag"]] += cells[at]["posterior"]
    rank = 1
    for at in range(begin, end):
        tag = cells[at]["tag"]
        if tag != chosen and out.sums[tag] > LEAST_POSTERIOR and rank < RIVALS:
            out.rivals[row, rank] = tag
            out.posteriors[row, rank] = out.sums[tag]
            rank += 1
        out.sums[tag] = 0.0
    return True


@no_refcount
def _span(known: Choices, guessed: Choices, word: int) -> tuple[int, int]:
    if word >= 0:
        return int(known.offsets[word]), int(known.offsets[word + 1])
    return int(guessed.offsets[~word]), int(guessed.offsets[~word + 1])


@no_refcount
def _cells_needed(known: Choices, guessed: Choices, words: Ints, start: int, stop: int) -> int:
    total = 1
    before = 1
    for at in range(start, stop):
        first, last = _span(known, guessed, words[at])
        total += before * (last - first)
        before = last - first
    return total + before


@no_refcount
def _viterbi(
    model: Transitions,
    known: Choices,
    guessed: Choices,
    words: Ints,
    start: int,
    stop: int,
    beam: float,
    cells: Array,
    columns: Ints,
) -> int:
    """Fill the lattice of `words[start:stop]`, and return the last cell of the best path.

    The position before has the cells from `begin` to `end`. This one's go up to `filled`, and the
    best of them so far is `winner`, with the score `top`. Each position keeps at least one cell.
    The forward pass goes along, and `total` is its sum over a position.
    """
    boundary = len(known.offsets) - 2
    opening = cells[0]
    _take(opening, known.candidates[known.offsets[boundary]])
    opening["tags"] = UNSEEN
    opening["states"] = UNSEEN
    opening["gap"] = UNSEEN
    opening["best"] = 1.0
    opening["lead"] = 1.0
    opening["forward"] = 1.0
    opening["group_end"] = 1
    columns[0] = 0
    columns[1] = 1
    begin = 0
    filled = 1
    winner = 0
    top = 1.0
    total = 1.0
    for at in range(start, stop + 1):
        word = int(words[at]) if at < stop else boundary
        first, last = _span(known, guessed, word)
        end = filled
        winner = filled
        scale = 1.0 / top
        forward_scale = 1.0 / total
        top = 0.0
        total = 0.0
        for choice in range(first, last):
            candidate = known.candidates[choice] if word >= 0 else guessed.candidates[choice]
            source = begin
            group = filled
            lead = 0.0
            while source < end:
                # An unlikely tag after an unlikely path is not worth working out.
                hope = cells[source]["lead"] * scale * float(candidate["odds"])
                if hope >= beam or filled == end:
                    cell = cells[filled]
                    _take(cell, candidate)
                    best = _arrive(model, cells, source, cell, scale, forward_scale)
                    winner = filled if best > top else winner
                    top = max(top, best)
                    lead = max(lead, best)
                    is_kept = not best < beam * top  # or else the next cell takes its place
                    total += cell["forward"] * is_kept
                    filled += is_kept
                source = int(np.int64(cells[source]["group_end"]))
            if filled > group:
                cells[group]["group_end"] = filled
                cells[group]["lead"] = lead
        begin = end
        columns[at - start + 2] = filled
    return winner


@no_refcount
def _take(cell: Array, candidate: Array) -> None:
    cell["tag"] = candidate["tag"]
    cell["state"] = candidate["state"]
    cell["context"] = candidate["context"]
    cell["emission"] = candidate["emission"]


@no_refcount
def _arrive(
    model: Transitions, cells: Array, source: int, cell: Array, scale: float, forward_scale: float
) -> float:
    """Join `cell` to the group at `source`, and return the score of the best way into it."""
    previous = cells[source]
    tags = child(model.tags, FIRST_ROOT + previous["tag"], int(cell["tag"]))
    states = child(model.states, FIRST_ROOT + previous["state"], int(cell["state"]))
    terms = pair_terms(model, previous, cell)
    best = 0.0
    forward = 0.0
    back = source
    for before in range(source, previous["group_end"]):
        chance = step(model, cells[before], cell, terms)
        forward += cells[before]["forward"] * chance
        score = cells[before]["best"] * chance
        if score > best:
            best = score
            back = before
    cell["source"] = source
    cell["back"] = back
    cell["best"] = best * scale
    cell["forward"] = forward * forward_scale
    cell["posterior"] = 0.0
    cell["tags"] = tags
    cell["states"] = states
    cell["gap"] = FIRST_ROOT + previous["state"]
    return best * scale


@no_refcount
def _find_posteriors(model: Transitions, cells: Array, columns: Ints, last: int) -> None:
    """Go back from the position `last`, dividing each cell's posterior among the ways into it."""
    total = _forward_total(cells, columns, last)
    for at in range(columns[last], columns[last + 1]):
        cells[at]["posterior"] = cells[at]["forward"] / total
    for position in range(last, 1, -1):
        total = _forward_total(cells, columns, position - 1)
        for at in range(columns[position], columns[position + 1]):
            cell = cells[at]
            previous = cells[cell["source"]]
            if previous["group_end"] == cell["source"] + 1:  # most cells have just one way in
                previous["posterior"] += cell["posterior"]
            elif cell["posterior"] > 0:
                terms = pair_terms(model, previous, cell)
                share = cell["posterior"] / (cell["forward"] * total)
                for before in range(cell["source"], previous["group_end"]):
                    arriving = cells[before]["forward"] * step(model, cells[before], cell, terms)
                    cells[before]["posterior"] += arriving * share


@no_refcount
def _forward_total(cells: Array, columns: Ints, position: int) -> float:
    total = 0.0
    for at in range(columns[position], columns[position + 1]):
        total += cells[at]["forward"]
    return total
