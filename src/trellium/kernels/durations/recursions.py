"""The forward pass of a semi-Markov chain (Ferguson 1980), and the posteriors that follow from it.

`layout` explains the arrays. The backward pass needs no table of its own: it divides the posterior
of ending a stay among the rows where that may have begun, as the forward pass weighed them.
"""

import math

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.kernels.compiler import kernel, no_refcount, reduction
from trellium.kernels.durations.layout import ENDS, LASTS, RANGE, Chain, Tallies, Trellis

ZERO = -math.inf
_MARGIN = 46.0  # ten thousand terms this far below a logarithm cannot change it
_DRIFT = 200.0  # how far below 0 the logarithms may sink before they are shifted back
_SMALLEST = 1e-250  # sum that has all its digits
_NEGLIGIBLE = 1e-22  # posterior, which is not handed on


@reduction
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@reduction
def _largest_product(left: Floats, right: Floats) -> float:
    largest = 0.0
    for index in range(len(left)):
        term = left[index] * right[index]
        largest = term if term > largest else largest
    return largest


@reduction
def _sum(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@no_refcount
def _add_products(left: Floats, right: Floats, factor: float, first: Floats, other: Floats) -> None:
    for index in range(len(left)):
        term = left[index] * right[index] * factor
        first[index] += term
        other[index] += term


@no_refcount
def _joined(left: float, right: float, best: bool) -> float:
    """The logarithm of a sum, from those of its terms; or if `best`, of the larger."""
    top = max(left, right)
    low = min(left, right)
    if best or low <= top - _MARGIN:
        return top
    share = math.exp(low - top)
    return top + (share if share < 1e-8 else math.log(1 + share))


@no_refcount
def _over_stays(
    chain: Chain,
    trellis: Trellis,
    way: int,
    state: int,
    origin: int,
    row: int,
    best: bool,
    posterior: float,
    begun: Floats,
    counts: Floats,
) -> tuple[float, int]:
    """The log-weight of the stays up to a `row`, and the first row of the oldest that matters.

    It goes back a piece at a time, until all the older stays together could not change the total.
    A `posterior` above 0 is divided among them, and added to `begun` by row and `counts` by length.
    """
    width = chain.logs.shape[2]
    shift = width - 1 - row  # from the row at which a stay began to the column of its length
    oldest = max(origin, row + 1 - width)
    total = trellis.tails[state, row] + chain.log_leaving[way, state]
    margin = 0.0 if best else _MARGIN
    if posterior > 0:
        total = trellis.totals[way, state, row]
    emitted = trellis.sums[state, row]  # since the first row of the present run
    stop = row + 1
    while stop > oldest:
        ceiling = trellis.ceilings[state, stop - 1] + chain.ceilings[way, state, stop - 1 + shift]
        if ceiling + emitted <= total - margin:
            break
        first = trellis.firsts[state, stop - 1]
        begin = max(oldest, first, chain.firsts[way, state, stop - 1 + shift] - shift)
        begin = max(begin, stop - 128 - 2 * (row + 1 - stop))
        entries = trellis.values[state, begin:stop]
        lengths = chain.values[way, state, begin + shift : stop + shift]
        piece = _largest_product(entries, lengths) if best else _dot(entries, lengths)
        if piece > 0:
            level = (
                trellis.entries[state, first] + emitted + chain.levels[way, state, begin + shift]
            )
            term = level + math.log(piece)
            if posterior == 0:
                total = _joined(total, term, best)
            elif term > total - margin:
                factor = posterior * math.exp(term - total) / piece
                tally = counts[begin + shift : stop + shift]
                _add_products(entries, lengths, factor, begun[begin:stop], tally)
        if begin == first and begin > origin:
            emitted += trellis.sums[state, begin - 1] + trellis.emitted[state, begin - 1]
        stop = begin
    return total, stop


@no_refcount
def _exits(trellis: Trellis, row: int, shares: Floats) -> float:
    """The largest log-weight of ending a stay with this `row`. `shares` get each, over that."""
    top = ZERO
    for state in range(len(shares)):
        shares[state] = trellis.totals[ENDS, state, row] + trellis.emitted[state, row]
        top = max(top, shares[state])
    for state in range(len(shares)):
        shares[state] = math.exp(shares[state] - top) if top > ZERO else 0.0
    return top


@no_refcount
def _jumps_into(
    chain: Chain,
    trellis: Trellis,
    state: int,
    row: int,
    top: float,
    shares: Floats,
    best: bool,
    terms: Floats,
) -> tuple[float, float]:
    """From the `_exits` of a row: a level, and the total of the `terms` that it fills over that."""
    total = 0.0
    for source in range(len(terms)):
        terms[source] = shares[source] * chain.jumps[source, state]
        total = max(total, terms[source]) if best else total + terms[source]
    if total > _SMALLEST:
        return top, total
    top = ZERO
    total = 0.0
    for source in range(len(terms)):
        leaving = trellis.totals[ENDS, source, row] + trellis.emitted[source, row]
        terms[source] = leaving + chain.log_jumps[source, state]
        top = max(top, terms[source])
    for source in range(len(terms)):
        terms[source] = math.exp(terms[source] - top) if terms[source] > ZERO else 0.0
        total = max(total, terms[source]) if best else total + terms[source]
    return top, total


@no_refcount
def _join_run(trellis: Trellis, state: int, origin: int, row: int) -> None:
    """Add a row's entry to the present run, or begin a new run with it."""
    entry = trellis.entries[state, row]
    ceiling = entry
    if row > origin:
        first = trellis.firsts[state, row - 1]
        emitted = trellis.sums[state, row - 1] + trellis.emitted[state, row - 1]
        level = trellis.entries[state, first] + emitted
        older = trellis.ceilings[state, row - 1]
        if entry == ZERO or abs(entry - level) < RANGE:
            trellis.firsts[state, row] = first
            trellis.sums[state, row] = emitted
            trellis.values[state, row] = 0.0 if entry == ZERO else math.exp(entry - level)
            trellis.ceilings[state, row] = older if entry == ZERO else max(older, entry - emitted)
            return
        ceiling = max(entry, older + emitted)
    trellis.firsts[state, row] = row
    trellis.sums[state, row] = 0.0
    trellis.values[state, row] = 1.0 if entry > ZERO else 0.0
    trellis.ceilings[state, row] = ceiling


@no_refcount
def _join_tail(
    chain: Chain, trellis: Trellis, state: int, age: int, row: int, best: bool, aged: Floats
) -> None:
    """Move the stay that began D rows ago into the tail. `age` is the row's, within its sequence.

    Subtracting cumulative sums would lose digits. So every D rows, `aged` gets the weights that
    the last D entries have then, and its last cell gathers what is emitted afterwards.
    """
    width = len(aged) - 1
    arrival = ZERO
    tail = ZERO
    if age >= width and chain.log_beyond[state] > ZERO:
        place = age % width
        if place == 0:
            emitted = 0.0
            for back in range(1, width + 1):
                emitted += trellis.emitted[state, row - back]
                aged[width - back] = trellis.entries[state, row - back] + emitted
            aged[width] = 0.0
        else:
            aged[width] += trellis.emitted[state, row - 1]
        arrival = aged[place] + aged[width] + chain.log_beyond[state]
    if age > 0:
        tail = trellis.tails[state, row - 1] + trellis.emitted[state, row - 1]
    trellis.arrivals[state, row] = arrival
    trellis.tails[state, row] = _joined(arrival, tail + chain.log_onward[state], best)


@no_refcount
def _shift(trellis: Trellis, row: int, densities: Floats, best: bool) -> float:
    """Fill a row's `emitted` so that the stays which last until it weigh 1. Returns the shift."""
    leader = 0
    top = ZERO
    for state in range(len(densities)):
        if trellis.totals[LASTS, state, row] + densities[state] > top:
            top = trellis.totals[LASTS, state, row] + densities[state]
            leader = state
    if top == ZERO:
        return ZERO
    # The leader's density goes first, since it may be so large as to swallow the rest.
    total = ZERO
    for state in range(len(densities)):
        weight = trellis.totals[LASTS, state, row] + (densities[state] - densities[leader])
        total = _joined(total, weight, best)
    for state in range(len(densities)):
        trellis.emitted[state, row] = densities[state] - densities[leader] - total
    return float(densities[leader] + total)


@kernel
def forward(
    chain: Chain,
    trellis: Trellis,
    log_start: Floats,
    densities: Floats,
    spans: Ints,
    every_row: bool,
    best: bool,
    shifts: Floats,
) -> None:
    """Fill the trellis with sums over paths or, if `best`, with the weights of the best ones.

    Each of the `spans` is a sequence: its origin, its first row of data, and its last. Any rows
    before the data hold the stays that were under way, as `entries`, and the last one's `tails`.
    `densities` and `shifts` have only the rows of data. A sequence's shifts sum to its score, and
    are -inf from where it is impossible. The totals by LASTS are filled for its last row, and if
    asked, for `every_row`; each shift is then log P(the observation | those before).
    """
    states = len(chain.jumps)
    aged = np.empty((states, chain.logs.shape[2] + 1))
    shares = np.empty(states)
    terms = np.empty(states)
    earlier = spans[0, 1]
    for span in range(len(spans)):
        origin = spans[span, 0]
        first = spans[span, 1]
        last = spans[span, 2]
        for row in range(origin, first):
            for state in range(states):
                trellis.emitted[state, row] = 0.0
                _join_run(trellis, state, origin, row)
        for row in range(max(origin, first - 1), last + 1):
            if row >= first:
                top = _exits(trellis, row - 1, shares) if row > origin else ZERO
                for state in range(states):
                    entry = log_start[state]
                    if row > origin:
                        level, total = _jumps_into(
                            chain, trellis, state, row - 1, top, shares, best, terms
                        )
                        entry = level + math.log(total) if total > 0 else ZERO
                    trellis.entries[state, row] = entry
                    _join_run(trellis, state, origin, row)
                    _join_tail(chain, trellis, state, row - origin, row, best, aged[state])
            own = densities[max(row - earlier, 0)]
            shift = ZERO
            for way in range(2):
                likeliest = ZERO
                for state in range(states):
                    total, _ = _over_stays(
                        chain, trellis, way, state, origin, row, best, 0.0, terms, terms
                    )
                    trellis.totals[way, state, row] = total
                    likeliest = max(likeliest, total + own[state])
                    shift = max(shift, own[state])
                if row < first:
                    break
                if way == LASTS:
                    shift = _shift(trellis, row, own, best)
                elif not (every_row or row == last or likeliest <= shift - _DRIFT):
                    for state in range(states):
                        trellis.emitted[state, row] = own[state] - shift
                    break
            if row >= first:
                shifts[row - earlier] = shift
                if shift == ZERO:
                    shifts[row - earlier : last + 1 - earlier] = ZERO
                    break


@kernel
def backward(
    chain: Chain,
    trellis: Trellis,
    spans: Ints,
    weights: Floats,
    closes: bool,
    begun: Floats,
    in_tail: Floats,
    tallies: Tallies,
    posteriors: Floats,
) -> None:
    """Fill the `posteriors` (R x K) of each span's rows, times its weight, and add to `tallies`.

    Unless the data `closes` with the span, what the later rows have found must be at hand: `begun`
    (K x R) has the posteriors of the stays that go on past it, by their first rows, and `in_tail`
    (K) those of the longest. Both are left likewise for the rows before the last span.
    """
    states = len(chain.jumps)
    width = chain.logs.shape[2]
    ending = np.empty(states)
    shares = np.empty(states)
    terms = np.empty(states)
    oldest = np.empty(states, np.int64)  # before which nothing is `begun`
    for span in range(len(spans)):
        origin = spans[span, 0]
        first = spans[span, 1]
        last = spans[span, 2]
        least = _NEGLIGIBLE * weights[span]
        for state in range(states):
            oldest[state] = last if closes else max(origin, last + 1 - width)
            ending[state] = 0.0
            if closes:
                lasting = trellis.totals[LASTS, state, last] + trellis.emitted[state, last]
                ending[state] = weights[span] * math.exp(lasting)
                in_tail[state] = 0.0
        for row in range(last, max(origin, first - 1) - 1, -1):
            way = LASTS if row == last else ENDS
            for state in range(states):
                if ending[state] > least:
                    own = begun[state]
                    counts = tallies.lengths[way, state]
                    total, earliest = _over_stays(
                        chain, trellis, way, state, origin, row, False, ending[state], own, counts
                    )
                    oldest[state] = min(oldest[state], earliest)
                    tail = trellis.tails[state, row] + chain.log_leaving[way, state]
                    if tail > total - _MARGIN:
                        share = ending[state] * math.exp(tail - total)
                        in_tail[state] += share
                        tallies.tails[way, state] += share
                ending[state] = 0.0
            if row < first:
                break

            total = 0.0
            for state in range(states):
                terms[state] = in_tail[state] + _sum(begun[state, oldest[state] : row + 1])
                total += terms[state]
            for state in range(states):
                posteriors[row, state] = terms[state] / total * weights[span] if total > 0 else 0.0
                tallies.tails[2, state] += in_tail[state]
                if in_tail[state] > least:
                    share = math.exp(trellis.arrivals[state, row] - trellis.tails[state, row])
                    if share > 0:
                        begun[state, row - width] += in_tail[state] * share
                        oldest[state] = min(oldest[state], row - width)
                        in_tail[state] *= 1 - share
                else:
                    in_tail[state] = 0.0

            top = _exits(trellis, row - 1, shares) if row > origin else ZERO
            for state in range(states):
                if row == origin:
                    tallies.starts[state] += begun[state, row]
                elif begun[state, row] > least:
                    _, total = _jumps_into(
                        chain, trellis, state, row - 1, top, shares, False, terms
                    )
                    for source in range(states):
                        share = begun[state, row] * (terms[source] / total)
                        ending[source] += share
                        tallies.jumps[source, state] += share
        if span < len(spans) - 1:
            for state in range(states):
                begun[state, oldest[state] : last + 1] = 0.0
