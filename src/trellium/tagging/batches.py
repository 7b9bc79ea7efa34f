"""Users' lists of sentences as flat passages, of a size that suits a thread."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from trellium.errors import SequenceError, TrelliumError
from trellium.formats.passage import Passage
from trellium.limits import MAX_SENTENCE_WORDS, check_limit

TaggedSentence = Iterable[Sequence[str]]

_WORDS_AT_A_TIME = 1 << 17


def in_passages(sentences: Iterable[Iterable[Any]]) -> Iterator[Passage]:
    """Passages without tags. The items of a sentence are not looked at."""
    words: list[Any] = []
    offsets = [0]
    for sentence in sentences:
        if type(sentence) is not list and (
            isinstance(sentence, str | bytes) or not isinstance(sentence, Iterable)
        ):
            raise TrelliumError(
                f"{sentence!r:.60} stands where a list of words should: tag_sents takes a list "
                "of sentences, tag takes a list of words, and tag_text takes raw text"
            )
        words.extend(sentence)
        offsets.append(len(words))
        if len(words) >= _WORDS_AT_A_TIME:
            check_limit(offsets[-1] - offsets[-2], MAX_SENTENCE_WORDS, "words in one sentence")
            yield Passage(words, [], offsets)
            words, offsets = [], [0]
    if len(offsets) > 1:
        yield Passage(words, [], offsets)


def in_tagged_passages(sentences: Iterable[TaggedSentence]) -> Iterator[Passage]:
    """Passages of sentences that must be made of (word, tag) pairs. Empty ones are left out."""
    checked = (_as_pairs(sentence, number) for number, sentence in enumerate(sentences))
    for pairs in in_passages(filter(None, checked)):
        words, tags = ([pair[side] for pair in pairs.words] for side in (0, 1))
        yield Passage(words, tags, pairs.offsets)


def _as_pairs(sentence: TaggedSentence, number: int) -> list[Any]:
    tokens: list[Any] = list(sentence) if isinstance(sentence, Iterable) else [sentence]
    for position, token in enumerate(tokens):
        try:
            word, tag = token
        except (TypeError, ValueError):
            word = tag = None
        is_pair = isinstance(word, str) and isinstance(tag, str) and word and tag
        if not is_pair or isinstance(token, str | dict | set):
            cause = f"{token!r:.60} is not a word with its tag; pass a list of sentences, "
            raise SequenceError(number, position, cause + "each a list of (word, tag)")
    return tokens
