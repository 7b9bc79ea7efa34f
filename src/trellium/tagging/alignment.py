"""Reading a file of predicted tags in step with the gold one."""

from collections.abc import Iterable, Iterator

from trellium.errors import FileError
from trellium.formats.passage import Passage
from trellium.vocabulary import composed


def align(
    gold: Iterable[Passage], predicted: Iterable[Passage], name: str
) -> Iterator[tuple[Passage, list[str]]]:
    """Yield each gold passage with its predicted tags, from the file called `name`.

    The words must be the same. Where sentences end is the gold file's to say.
    """
    theirs = (passage for passage in predicted if passage.words)
    current, used = Passage([], [], [0]), 0
    for passage in gold:
        tags: list[str] = []
        while (done := len(tags)) < len(passage.words):
            if used == len(current.words):
                if (following := next(theirs, None)) is None:
                    raise passage.error(done, f"{name} ends before {passage.words[done]!r}")
                current, used = following, 0
            size = min(len(passage.words) - done, len(current.words) - used)
            _compare(passage, done, current, used, size)
            tags += current.tags[used : used + size]
            used += size
        yield passage, tags
    extra, place = (current, used) if used < len(current.words) else (next(theirs, None), 0)
    if extra is not None:
        raise extra.error(place, f"the gold file ends before {extra.words[place]!r}")


def _compare(gold: Passage, start: int, predicted: Passage, their_start: int, size: int) -> None:
    ours, theirs = gold.words[start : start + size], predicted.words[their_start:][:size]
    if ours == theirs:
        return
    for place, (word, other) in enumerate(zip(ours, theirs, strict=True)):
        if composed(word) != composed(other):
            where = f"{gold.file}, line {gold.lines[start + place]}"
            cause = f"the words differ: {other!r} here, but {word!r} in {where}"
            raise FileError(predicted.file, predicted.lines[their_start + place], cause)
