""".obs files as corpora: the states are tags, and the outputs are words."""

from collections.abc import Iterator
from itertools import islice, repeat

from trellium.files import PathLike, display_name, is_whole_file
from trellium.formats.obs import format_obs, read_obs
from trellium.formats.passage import NO_TAG, Passage

_SENTENCES_AT_A_TIME = 2000


def read_obs_passages(path: PathLike, encoding: str) -> Iterator[Passage]:
    entries = read_obs(path, encoding)
    size = _SENTENCES_AT_A_TIME if is_whole_file(path) else 1
    while some := list(islice(entries, size)):
        words: list[str] = []
        tags: list[str] = []
        numbers: list[int] = []
        offsets = [0]
        for line, states, outputs in some:
            words += outputs
            tags += states or repeat(NO_TAG, len(outputs))
            numbers += repeat(line, len(outputs))
            offsets.append(len(words))
        yield Passage(words, tags, offsets, display_name(path), numbers)


def format_obs_passage(passage: Passage) -> str:
    reason = "in an .obs file, where spaces separate the fields"
    passage.check_fields(passage.words, " \t", reason)
    passage.check_fields([tag or "_" for tag in passage.tags], " \t", reason)
    entries = []
    for start, tags in zip(passage.offsets, passage.split(passage.tags), strict=False):
        if any(tags) and not all(tags):
            cause = "an .obs file needs a tag for every word of a sentence, or for none"
            raise passage.error(start + tags.index(NO_TAG), cause)
        words = passage.words[start : start + len(tags)]
        entries.append(format_obs(tags if tags[0] else (), words))
    return "".join(entries)
