"""The parts of an e-mail or a Markdown file that are no prose: marks of quoted lines, and code."""

import re
from collections import deque
from dataclasses import dataclass, field

QUOTE_MARKS = r"[ \t]*>(?:[ \t]*>)*"  # at the start of a line that an e-mail quotes

_QUOTED = re.compile(QUOTE_MARKS)
_QUOTED_LINE = re.compile(r"\n[ \t]*>")
_FENCE = re.compile(
    r"(?P<marks>(?:[ \t>]|[-*+•][ \t]|\d{1,9}[.)][ \t])*)"
    r"(?P<ticks>`{3,}(?=[^`]*\Z)|~{3,}(?=[^~]*\Z))(?P<language>.*\n?)"
)
_LANGUAGE = re.compile(r"[a-z][\w+#.-]*|.*[={].*")  # a name, or attributes
_LONGEST_BARE_TILDES = 3
_LINE = re.compile(r".*\n|.+")
_LONGEST_CODE = 1_000_000  # characters, which bounds what waits for a closing fence


def has_marks(lines: str) -> bool:
    """Whether any of these lines is quoted, or may be the fence of a code block."""
    # A search for one character is many times as quick as one for several.
    has_fence = ("`" in lines and "```" in lines) or ("~" in lines and "~~~" in lines)
    return has_fence or (">" in lines and bool(_QUOTED_LINE.search("\n" + lines)))


def _quote_marks(line: str) -> str:
    return found[0] if (found := _QUOTED.match(line)) else ""


def _is_ornament(fence: re.Match[str]) -> bool:
    """Whether a row of tildes is rather a rule, a heading's underline or the start of a banner."""
    ticks = fence["ticks"]
    words = fence["language"].split()
    if not ticks.startswith("~"):
        return False
    return not _LANGUAGE.fullmatch(" ".join(words)) if words else len(ticks) > _LONGEST_BARE_TILDES


def _blank(line: str) -> str:
    return " " * (len(line) - 1) + ("\n" if line.endswith("\n") else " ")


@dataclass
class _OpenBlock:
    """What follows a fence, and is code if another fence closes it."""

    ticks: str
    depth: int  # the number of `>` before the fence
    is_item: bool
    may_be_break: bool  # as bare tildes are, between the scenes of a story, if a blank line follows
    lines: list[str] = field(default_factory=list)
    size: int = 0
    is_indented: bool = False  # whether any line so far was

    def verdict(self, line: str) -> bool | None:
        """True if the next line closes the block, False if none can, and None if it goes on."""
        marks = _quote_marks(line)
        if marks.count(">") < self.depth:
            return False
        if self.may_be_break and not self.size and not line[len(marks) :].strip():
            return False
        if fence := _FENCE.fullmatch(line):
            if fence["ticks"].startswith(self.ticks) and fence["marks"].count(">") == self.depth:
                # A language or an item's mark shows that the fence opens another block.
                return not fence["language"].strip() and not fence["marks"].strip(" \t>")
            return None
        code, ticks, rest = line.partition(self.ticks)
        if ticks.startswith("`") and "`" not in code and not rest.strip():
            return True  # as people type it in chats
        if self.is_item and (own := line[len(marks) :].rstrip()):
            was_indented = self.is_indented
            self.is_indented = own.startswith(("  ", "\t"))
            if was_indented and not self.is_indented:
                return False
        return None


class MarkupEraser:
    """Puts spaces in place of code blocks, and of the `>` on all but a quotation's first line.

    It is given a text's lines in order, some at a time, and moves no character.
    """

    def __init__(self) -> None:
        self._block: _OpenBlock | None = None
        self._depth = 0  # the number of `>` on the line before

    def take(self, lines: str, is_last: bool) -> tuple[str, str]:
        """The lines that are settled by now, as they were written and with their markup erased.

        Those after a fence are held back, since they are prose if it is never closed.
        """
        if not self._block and not has_marks(lines):
            self._depth = 0 if lines else self._depth
            return lines, lines
        written = "".join([*(self._block.lines if self._block else ()), lines])
        waiting = deque(_LINE.findall(lines))
        settled: list[str] = []
        while waiting or (is_last and self._block):
            if self._block:
                settled += self._continue_block(self._block, waiting)
            else:
                settled += self._outside_block(waiting.popleft())
        erased = "".join(settled)
        return written[: len(erased)], erased

    def _outside_block(self, line: str) -> list[str]:
        fence = _FENCE.fullmatch(line)
        if not fence or _is_ornament(fence):
            return [self._prose(line)]
        marks = fence["marks"]
        is_item = bool(marks.strip(" \t>"))
        may_be_break = line.rstrip().endswith("~")
        self._block = _OpenBlock(fence["ticks"], marks.count(">"), is_item, may_be_break, [line])
        return []

    def _continue_block(self, block: _OpenBlock, waiting: deque[str]) -> list[str]:
        """Take a line from those that are `waiting`, and return any that this settles."""
        closes = block.verdict(waiting[0]) if waiting else False
        if closes is not None:
            self._block = None
        if closes is False:  # only the fence is settled, as the rest may hold blocks of its own
            waiting.extendleft(reversed(block.lines[1:]))
            return list(map(self._prose, block.lines[:1]))
        block.size += len(waiting[0])
        block.lines.append(waiting.popleft())
        if block.size > _LONGEST_CODE:  # it stays open, so that its closing fence opens nothing
            lines = block.lines
            block.lines = []
            return list(map(self._prose, lines))
        if not closes:
            return []
        self._depth = 0
        return list(map(_blank, block.lines))

    def _prose(self, line: str) -> str:
        marks = _quote_marks(line)
        goes_on = marks.count(">") == self._depth
        self._depth = marks.count(">")
        return " " * len(marks) + line[len(marks) :] if goes_on else line
