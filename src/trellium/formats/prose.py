"""Raw text, cut into sentences and tokens. A line break is a space; a blank line ends a sentence.

A sentence that ends at the end of a line is settled there, so that a pipe need not wait for more.
"""

from collections.abc import Container, Iterator
from itertools import chain, compress, count, repeat

from trellium.formats.paragraphs import too_long
from trellium.formats.passage import NO_TAG, Blocks, Passage
from trellium.formats.tokeniser import LIKELY_END, LINE_END, Tokeniser
from trellium.limits import MAX_SENTENCE_WORDS


def read_prose(blocks: Blocks, name: str, known: Container[str] | None) -> Iterator[Passage]:
    tokeniser = Tokeniser(known)
    words: list[str] = []
    lines: list[int] = []
    for line, block in blocks:
        pieces = block.replace("\n", " \0 ").split()  # no text that is read holds a NUL
        tokens = list(chain.from_iterable(map(tokeniser.__getitem__, pieces)))
        offsets, start, line_start = [0], 0, 0
        for mark in compress(count(), map(str.isspace, tokens)):
            words += tokens[start:mark]
            lines += repeat(line, mark - start)
            if tokens[mark] == LINE_END:
                ends, line, line_start = mark == line_start, line + 1, mark + 1
            else:
                ends = tokens[mark] != LIKELY_END or not _goes_on(tokens[mark + 1])
            if ends and len(words) > offsets[-1]:
                offsets.append(len(words))
            start = mark + 1
        if done := offsets[-1]:
            yield Passage(words[:done], [NO_TAG] * done, offsets, name, lines[:done])
            del words[:done], lines[:done]
        if len(words) > MAX_SENTENCE_WORDS:
            raise too_long(name, lines[0])
    if words:
        yield Passage(words, [NO_TAG] * len(words), [0, len(words)], name, lines)


def _goes_on(token: str) -> bool:
    return token[0].islower() or token[0] in ",;:"


def split_text(text: str, known: Container[str] | None = None) -> list[list[str]]:
    """The sentences of a text, each as a list of tokens.

    >>> split_text("Dr. Who can't come. He's busy!")
    [['Dr.', 'Who', 'ca', "n't", 'come', '.'], ['He', "'s", 'busy', '!']]
    """
    block = "\n".join([*text.replace("\0", " ").splitlines(), ""])
    passages = read_prose(iter([(1, block)]), "the text", known)
    return [sentence for passage in passages for sentence in passage.split(passage.words)]
