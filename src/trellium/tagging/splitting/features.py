"""What the tokeniser looks at to decide each gap. It knows Unicode, and no language.

In an attribute's name, L is the left of the gap and R the right, and a number counts away from it.
"""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Ints
from trellium.tagging.classifier import Templates
from trellium.tagging.formats.scanning import code_points, texts_at
from trellium.tagging.hashing import SpanHashes
from trellium.tagging.splitting.characters import (
    CAPITAL,
    KINDS,
    LINE_END,
    MARK,
    SPACE,
    STOP,
    Characters,
    kind_pairs,
)
from trellium.tagging.splitting.known_tokens import KnownTokens
from trellium.tagging.words import folded, letter_offsets

TOKEN_TEMPLATES = Templates(
    """spaced, kindL1 kindR1 spaced, L1 spaced, R1 spaced, L1 R1, L2 L1, R1 R2, L2 L1 R1, L1 R1 R2,
    L3 L2 L1, R1 R2 R3, L2, R2, L1 kindR1, kindL1 R1, shapeL2 shapeL1 shapeR1,
    shapeL1 shapeR1 shapeR2, shapesL shapeR1, shapeL1 shapesR, shapesL shapesR,
    runL R1, L1 runR, runL runR, runL shapeR1 shapeR2, shapeL2 shapeL1 runR,
    sizeL shapeL1 shapeR1, sizeR shapeL1 shapeR1, tagL shapeL1 shapeR1, tagR shapeL1 shapeR1,
    tagL tagR signs, tagBoth signs, tagWithSign tagL signs, tagWithSign signs next,
    chunkL R1, L1 chunkR, tagChunk signs, shapesL shapesR next, shapesL signs habitNext,
    sizeL signs next, wordNext signs, wordNext shapesL, wordBefore shapesL signs,
    tagBefore shapesL signs, endingL sizeR signs, signs next tagNext"""
)
# Where a script has no spaces, the known words that end at a gap, begin there or span it.
UNSPACED_TEMPLATES = TOKEN_TEMPLATES.plus(
    """ending, beginning, spanning, ending beginning spanning, ending spanning, beginning spanning,
    L1 beginning spanning, R1 ending spanning, tagEnding tagBeginning, tagEnding spanning,
    tagBeginning spanning, tagL1 tagR1 spanning, tagEnding R1, L1 tagBeginning, tagL2 tagL1 tagR1,
    tagL1 tagR1 tagR2, spanningBefore spanning spanningAfter, L1 spanningBefore, R1 spanningAfter,
    tagL1 spanningBefore spanning, tagR1 spanningAfter spanning, repeats"""
)
SENTENCE_TEMPLATES = Templates(
    """spaced, kindL1 kindR1 spaced, wordL1 spaced, wordR1 caseR1, wordL1 wordR1 spaced,
    wordL1 caseR1 spaced, caseL1 caseR1 spaced, caseL1 wordR1 shapeR1, wordL2 wordL1,
    caseL2 wordL1 caseR1, wordR1 wordR2 shapeR1, caseL1 caseR1 caseR2, caseL2 caseL1 caseR1,
    tagL1 tagR1 caseR1, tagL2 tagL1 caseR1, tagR1 tagR2 caseR1, tagL1 tagR1 tagR2,
    tagL2 tagL1 tagR1, wordL2 wordL1 shapeR1, wordL1 wordR2 spacedR, spacedL spaced wordL1,
    spaced spacedR wordR1, wordL1 spacedL caseR1, wordR1 spacedR caseR2, wordL1 tagR1 shapeR1,
    tagL1 wordR1 shapeR1, shapeL1 shapeR1 kindL1, shapeL2 wordL1 caseR1, wordR2 caseR1,
    tagL3 tagL2 tagL1, tagR1 tagR2 tagR3, caseR1 caseR2 caseR3, caseL3 caseL2 caseL1,
    lastL1 caseR1 spaced, lastL1 tagR1 caseR1, endingL1 caseR1, endingR1 caseR1,
    since kindL1, until kindL1 kindR1, since until kindL1"""
)
# Where sentences often have no stop, the form of the words must say where one ends.
STOPLESS_TEMPLATES = SENTENCE_TEMPLATES.plus(
    """suffix1L1, suffix3L1, suffix4L1, parts1, parts2, parts3, parts4, parts5, parts6,
    parts1 tagL1, parts2 tagL1, parts3 tagL1, parts2 tagL2, parts1 tagL1 tagL2, parts2 suffix1L2,
    parts1 tagR1, parts1 caseR1, suffix1L1 tagL1, suffix1L2 tagL1, suffix1L2 tagL1 tagR1,
    suffix1L1 tagR1, endingL1 tagR1, suffix1L1 suffix1R1, suffix1L1 wordR1, endingL1 wordR1,
    suffix1L2 suffix1L1, suffix1L2 endingL1, endingL2 endingL1, tagL2 endingL1, suffix1L1 sizeL1,
    prefix1L1, prefix2L1, prefix3L1, prefix1L1 suffix1L1, prefix2L1 suffix1L1, prefix1L2, prefix2L2,
    prefix2L2 tagL1, suffix1R1, suffix3R1, prefix1R1, prefix2R1, prefix3R1, suffix1L1 prefix1R1,
    tagL1 suffix1R1, tagL1 endingR1, wordL1 endingR1, endingR1 wordR2, wordR1 endingR2,
    wordR1 tagR2, tagL2 wordL1, wordL2, endingL2, endingR2, tagL1 tagR1, tagL1, tagR1, tagL2, tagR2,
    wordL3, wordR2, wordR3, wordR1 wordR2, wordR2 wordR3, tagL1 wordR2, tagR1 wordR2,
    wordL1 tagR1 tagR2, tagL2 tagL1 wordR1, wordR1 tagR2 tagR3, since suffix1L1, since tagL1,
    until tagR1, since tagL1 tagR1"""
)

_LONGEST_KNOWN = 8
_DISTANCES = np.array([5, 12, 25, 50, 100])


def _shapes(text: Characters, positions: Ints) -> Ints:
    """The kind of a letter or digit, and any other character itself."""
    kinds = text.kinds[positions]
    return np.where(kinds >= MARK, kinds, KINDS + text.letters[positions])


def token_attributes(
    text: Characters, gaps: Ints, known: KnownTokens, is_unspaced: bool
) -> dict[str, Array]:
    """What tells whether a token ends at each of the `gaps`.

    A gap is the position of the character on its right. There may be a space before that.
    """
    spaced = text.kinds[gaps - 1] == SPACE
    left = gaps - spaced  # where what is on the left ends
    first, last = text.line_around(gaps)
    away = np.arange(4)[:, None]
    lefts = np.maximum(left - 1 - away, first)
    rights = np.minimum(gaps + away, last)
    found: dict[str, Array] = {"spaced": spaced}
    for side, positions in (("L", lefts), ("R", rights)):
        letters = text.letters[positions]
        shapes = _shapes(text, positions)
        found |= {f"{side}{n + 1}": letters[n] for n in range(3)}
        found |= {f"shape{side}1": shapes[0], f"shape{side}2": shapes[1]}
        found[f"shapes{side}"] = _packed(*(shapes if side == "L" else shapes[:3]))
        found[f"kind{side}1"] = text.kinds[positions[0]]
    found["signs"] = _packed(found["shapeL1"], found["shapeR1"], spaced)
    found["endingL"] = _packed(found["L1"], found["L2"])

    # A run is the nearest letters and digits, with one sign if that stands between.
    signs = text.signs
    run_start = signs[signs.searchsorted(left - 1) - 1] + 1
    run_end = signs[signs.searchsorted(gaps, "right")]
    chunk = text.chunk_ends.searchsorted(gaps)
    chunk_start = text.chunk_starts[chunk - spaced]
    chunk_end = text.chunk_ends[chunk]
    next_start = np.minimum(chunk_end + 1, last)
    next_sign = signs.take(signs.searchsorted(next_start + 1), mode="clip")
    next_end = np.where(next_start < last, next_sign, last)
    before_end = np.maximum(chunk_start - 1, first + 1)
    before_start = np.clip(text.chunk_starts[chunk - spaced - 1], first + 1, before_end)
    before_start = np.where(chunk_start > first + 1, before_start, before_end)
    spans = {
        "L": (run_start, left),
        "R": (gaps, run_end),
        "Both": (run_start, run_end),
        "WithSign": (chunk_start, gaps + 1),
        "Chunk": (chunk_start, chunk_end),
        "Next": (next_start, next_end),
        "Before": (before_start, before_end),
    }
    hashes = text.hashes.of(*np.array(list(spans.values())).swapaxes(0, 1))
    words = dict(zip(spans, hashes, strict=True))
    rows = dict(zip(spans, known.rows(hashes, gaps), strict=True))
    found |= {f"tag{name}": known.tags[row] for name, row in rows.items()}
    found |= {"runL": words["L"], "runR": words["R"]}
    found |= {"wordNext": words["Next"], "wordBefore": words["Before"]}
    found["sizeL"] = np.minimum(left - run_start, 6)
    found["sizeR"] = np.minimum(run_end - gaps, 6)
    found["chunkL"] = text.hashes.of(chunk_start, left)
    found["chunkR"] = text.hashes.of(gaps, chunk_end)
    found["next"] = _packed(text.kinds[next_start], run_end == chunk_end)
    found["habitNext"] = _packed(found["next"], known.habits[rows["Next"]])
    return found | _known_words(text, gaps, known) if is_unspaced else found


def _known_words(text: Characters, gaps: Ints, known: KnownTokens) -> dict[str, Array]:
    """The sizes and tags of the longest known words that end at, begin at and span each gap."""
    size = len(text.codes)
    ending, beginning, spanning, ending_tags, beginning_tags = np.zeros((5, size + 1), np.int64)
    for length in range(1, min(_LONGEST_KNOWN, size) + 1):
        starts = np.arange(size - length + 1)
        rows = known.rows(text.hashes.of(starts, starts + length), starts)
        if length == 1:
            alone = known.tags[rows]
        starts = np.flatnonzero(rows)
        beginning[starts] = length
        ending[starts + length] = length
        beginning_tags[starts] = known.tags[rows[starts]]
        ending_tags[starts + length] = beginning_tags[starts]
        for inside in range(1, length):
            spanning[starts + inside] = length
    same = [
        text.letters[gaps + right] == text.letters[gaps - left]
        for left, right in ((1, 0), (2, 0), (1, 1))
    ]
    return {
        "ending": ending[gaps],
        "beginning": beginning[gaps],
        "spanning": spanning[gaps],
        "spanningBefore": spanning[gaps - 1],
        "spanningAfter": spanning[gaps + 1],
        "tagEnding": _packed(ending_tags[gaps], ending[gaps] > 1),
        "tagBeginning": _packed(beginning_tags[gaps], beginning[gaps] > 1),
        "tagL2": alone[gaps - 2],
        "tagL1": alone[gaps - 1],
        "tagR1": alone[gaps],
        "tagR2": alone[gaps + 1],
        "repeats": _packed(*same),
    }


class TokenTable(NamedTuple):
    """The tokens of a text, as spans of its `Characters`."""

    text: Characters
    known: KnownTokens
    starts: Ints
    ends: Ints

    def spans(self, tokens: Ints, anchors: Ints) -> tuple[Ints, Ints]:
        """The starts and ends of `tokens`. One that is off its anchor's line is just a line end."""
        first, last = self.text.line_around(self.starts[anchors])
        starts = self.starts.take(tokens, mode="clip")
        ends = self.ends.take(tokens, mode="clip")
        is_there = (starts > first) & (ends <= last) & (tokens >= 0) & (tokens < len(self.starts))
        return np.where(is_there, starts, 0), np.where(is_there, ends, 1)

    def describe(self, tokens: Ints, anchors: Ints, suffixes: list[str]) -> dict[str, Array]:
        """Attributes of each row of `tokens`. They are 0 for one that is off its anchor's line."""
        text = self.text
        known = self.known
        starts, ends = self.spans(tokens, anchors)
        hashes = text.hashes.of(starts, ends)
        rows = known.rows(hashes, starts)
        opening = _shapes(text, starts)
        ends_in_capital = (text.kinds[ends - 1] == CAPITAL) & (ends > starts + 1)
        tables = {
            "word": hashes,
            "tag": known.tags[rows],
            "shape": _packed(opening, np.minimum(ends - starts, 3), ends_in_capital),
            "case": _packed(opening, known.habits[rows], ends_in_capital),
            "ending": text.hashes.of(np.maximum(starts, ends - 2), ends),
        }
        return _by_row(tables, suffixes)

    def kind_pairs(self) -> Ints:
        """The `kind_pairs` of the gap after each token but the last."""
        kinds = self.text.kinds
        ends = self.ends[:-1]
        starts = self.starts[1:]
        return kind_pairs(kinds[ends - 1], kinds[starts], ends < starts)


def sentence_attributes(table: TokenTable, lefts: Ints, is_stopless: bool) -> dict[str, Array]:
    """What tells whether a sentence ends, for the gaps after the tokens `lefts`."""
    kinds = table.text.kinds
    around = np.arange(-2, 4)[:, None]
    anchors = lefts + (around > 0)  # the token beside the gap, on the same side
    found = table.describe(lefts + around, anchors, ["L3", "L2", "L1", "R1", "R2", "R3"])
    end = table.ends[lefts]
    start = table.starts[lefts + 1]
    # How far the nearest stops are, or the line's ends if those are nearer.
    stops = np.flatnonzero((kinds == STOP) | (kinds == LINE_END))
    before = stops[stops.searchsorted(table.starts[lefts]) - 1]
    after = stops[stops.searchsorted(start)]
    found |= {
        "since": _packed(_DISTANCES.searchsorted(end - before, "right"), kinds[before]),
        "until": _packed(_DISTANCES.searchsorted(after - start, "right"), kinds[after]),
        "spaced": end < start,
        "spacedL": kinds[table.starts[lefts] - 1] <= SPACE,
        "spacedR": kinds[table.ends[lefts + 1]] <= SPACE,
        "kindL1": kinds[end - 1],
        "kindR1": kinds[start],
        "lastL1": _packed(_shapes(table.text, end - 1), end - table.starts[lefts] > 1),
    }
    if is_stopless:
        found |= _affixes(table, lefts + around[1:-1], anchors[1:-1], ["L2", "L1", "R1", "R2"])
        found |= _last_parts(texts_at(table.text.codes, table.starts[lefts], end))
    return found


def _affixes(table: TokenTable, tokens: Ints, anchors: Ints, names: list[str]) -> dict[str, Array]:
    """The first and last letters of each row of `tokens`, as in `TokenTable.describe`."""
    hashes = table.text.hashes
    starts, ends = table.spans(tokens, anchors)
    tables = {f"suffix{n}": hashes.of(np.maximum(starts, ends - n), ends) for n in (1, 3, 4)}
    tables |= {f"prefix{n}": hashes.of(starts, np.minimum(starts + n, ends)) for n in (1, 2, 3)}
    tables["size"] = np.minimum(ends - starts, 8)
    return _by_row(tables, names)


def _last_parts(tokens: list[str]) -> dict[str, Array]:
    """Suffixes with accents and syllables taken apart, since an ending may be part of a letter."""
    spellings = folded(tokens)
    hashes = SpanHashes(code_points("".join(spellings)))
    offsets = letter_offsets(spellings)
    ends = offsets[1:]
    return {f"parts{n}": hashes.of(np.maximum(offsets[:-1], ends - n), ends) for n in range(1, 7)}


def _by_row(tables: dict[str, Array], suffixes: list[str]) -> dict[str, Array]:
    """Each row of each table as an attribute, named for the table and the row's suffix."""
    return {
        name + suffix: row
        for name, table in tables.items()
        for suffix, row in zip(suffixes, table, strict=True)
    }


def _packed(first: Array, *others: Array) -> Ints:
    """Several small attributes as one."""
    packed = first.astype(np.int64)
    for other in others:
        packed = packed * 1_000_003 + other
    return packed
