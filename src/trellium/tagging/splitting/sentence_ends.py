"""Which gaps between tokens end a sentence, as learned from a treebank."""

from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Floats, Ints, offsets_of, slices
from trellium.tagging.checked_record import CheckedRecord
from trellium.tagging.classifier import Classifier
from trellium.tagging.formats.scanning import positions_within, texts_at
from trellium.tagging.splitting import features
from trellium.tagging.splitting.characters import KIND_PAIRS, STOP
from trellium.tagging.splitting.edge_tagger import EdgeTagger, tagger_from_arrays, tagger_to_arrays
from trellium.tagging.splitting.features import TokenTable

_GAPS_AT_A_TIME = 4096
_ODDS_WITHOUT_STOP = 1.0  # the log odds that it takes to end a sentence with no stop
_TAGGER_WEIGHT = 0.3  # of its log odds, in a weighted mean with the classifier's
_SUREST_ODDS = 5.0  # a tagger that is surer than this has only pruned the other answer
_ODDS_WITH_TAGGER = -1.2  # among so many gaps, a true end seldom gets even odds
_TOKENS_AT_SEAM = 6


class SentenceEnds(NamedTuple):
    ambiguous: Bools  # for each of the `kind_pairs`: whether to ask the classifier
    classifier: Classifier
    tagger: EdgeTagger | None  # a second opinion, where a sentence may end after any word

    def closes(self, table: TokenTable, by_default: Bools) -> Bools:
        """Whether a sentence ends after each token. Where no gap is ambiguous, `by_default`."""
        closes = by_default.copy()
        gaps = np.flatnonzero(self.ambiguous[table.kind_pairs()])
        if not len(gaps):
            return closes
        odds = np.empty(len(gaps))
        for some in slices(0, len(gaps), _GAPS_AT_A_TIME):
            attributes = features.sentence_attributes(table, gaps[some], self.tagger is not None)
            odds[some] = self.classifier.log_odds(attributes)
        if self.tagger:
            second_opinion = _tagger_odds(self.tagger, table)[gaps + 1]
            second_opinion = second_opinion.clip(-_SUREST_ODDS, _SUREST_ODDS)
            odds += _TAGGER_WEIGHT * (second_opinion - odds)
            closes[gaps] = odds > _ODDS_WITH_TAGGER
        else:
            has_stop = table.text.kinds[table.ends[gaps] - 1] == STOP
            closes[gaps] = odds > np.where(has_stop, 0.0, _ODDS_WITHOUT_STOP)
        return closes

    def to_arrays(self) -> tuple[dict[str, object], dict[str, Array]]:
        header, arrays = tagger_to_arrays("sentence_tagger", self.tagger)
        arrays["sentences.doubtful"] = self.ambiguous.view(np.uint8)
        return header, arrays | self.classifier.to_arrays("sentences")

    @staticmethod
    def from_arrays(saved: CheckedRecord) -> "SentenceEnds":
        tagger = tagger_from_arrays("sentence_tagger", saved)
        templates = features.STOPLESS_TEMPLATES if tagger else features.SENTENCE_TEMPLATES
        return SentenceEnds(
            saved.ints("sentences.doubtful", KIND_PAIRS, 2) > 0,
            Classifier.from_arrays(saved, "sentences", templates),
            tagger,
        )


def token_lines(table: TokenTable) -> Ints:
    """The offsets that cut the tokens into the lines that have any."""
    return np.unique(table.starts.searchsorted(table.text.line_ends))


def _tagger_odds(tagger: EdgeTagger, table: TokenTable) -> Floats:
    """For each token, the log odds that a sentence begins with it.

    Each line is tagged on its own, so that how a stream is cut changes nothing. A line's first
    token is judged again at the seam, with a few tokens of both lines.
    """
    lines = token_lines(table)
    seams = lines[1:-1]
    seam_starts = np.maximum(seams - _TOKENS_AT_SEAM, lines[:-2])
    seam_stops = np.minimum(seams + _TOKENS_AT_SEAM, lines[2:])
    starts = np.append(lines[:-1], seam_starts)
    sizes = np.append(lines[1:], seam_stops) - starts
    offsets = offsets_of(sizes)

    tokens = np.array(texts_at(table.text.codes, table.starts, table.ends), object)
    odds = tagger.log_odds(tokens[positions_within(starts, sizes)].tolist(), offsets)
    odds[seams] = odds[offsets[len(lines) - 1 : -1] + seams - seam_starts]
    return odds[: len(tokens)]
