"""Refusing bad input: errors whose messages are fit to show a user, and the limits on size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral
from types import ModuleType

# Anything larger is refused before memory is spent on it.
MAX_PARAMETERS_WITH_ERRORS = 2_000  # the information matrix has their square
MAX_PARAMETERS_WITH_POSTERIOR = 500
MAX_DRAWS = 1_000_000
MAX_STATES = 10_000
MAX_STATES_WITH_RATES = 200  # each gap takes some products of their matrices
MAX_COUNT = 10**15
MAX_STAY = 100_000  # steps: a minimum, or the mean of a shaped distribution
MAX_PATHS = 10_000
MAX_EXPLAINED = 200
MAX_TAGS = 5_000
MAX_SENTENCE_WORDS = 2_000_000
MAX_TABLE_CELLS = 250_000_000
MAX_LINE_CHARACTERS = 2**27
MAX_TEXT_ROWS = 10_000_000
MAX_MODEL_BYTES = 2**32
MAX_CIPHER_CHARACTERS = 2_000_000
MAX_CIPHER_SYMBOLS = 1_000
MAX_LANGUAGE_CHARACTERS = 50_000_000
MAX_LETTERS = 200


class TrelliumError(ValueError):
    """Data, a model or an option that Trellium cannot use."""


class FileError(TrelliumError):
    """A fault in a file, at a line counted from 1 where there is one to blame."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"


class ExcerptError(FileError):
    """Probabilities that fall short, as they would in an excerpt of a larger table."""


class SequenceError(TrelliumError):
    """A fault at one position of one sequence of a batch, both counted from 0."""

    def __init__(self, sequence: int, position: int, cause: str) -> None:
        super().__init__(sequence, position, cause)
        self.sequence = sequence
        self.position = position
        self.cause = cause

    def __str__(self) -> str:
        return f"sequence {self.sequence}, position {self.position}: {self.cause}"


class NotALogDensity(TrelliumError):
    """A score that is NaN or +inf."""


def _as_keyword(name: str, value: object) -> str:
    return f"{name}=..." if value is ... else f"{name}={value!r}"


_spellings: list[Callable[[str, object], str]] = [_as_keyword]


def option(name: str, value: object = ...) -> str:
    """An option as its user would type it, for a message: `header=0` in Python."""
    return _spellings[-1](name, value)


@contextmanager
def options_spelled(spell: Callable[[str, object], str]) -> Iterator[None]:
    """Have `option` give `spell(name, value)`, so that a command's messages name its flags."""
    _spellings.append(spell)
    try:
        yield
    finally:
        _spellings.pop()


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise TrelliumError(
            f"this needs {error.name}, from trellium[{extra}]: in Trellium's source folder, "
            f'run pip install ".[{extra}]"'
        ) from None


def check_limit(count: int, limit: int, things: str) -> None:
    """Refuse more than `limit` of `things`, a plural noun."""
    if count > limit:
        raise TrelliumError(f"{count:,} {things} are more than the limit of {limit:,}")


def check_count(count: object, meaning: str, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(count, int | Integral) or int(count) < least:
        raise TrelliumError(f"{meaning} must be a whole number from {least}, not {count!r}")
