"""The errors that bad input raises. Each is a ValueError whose message is fit to show a user."""

from importlib import import_module
from types import ModuleType


class TrelliumError(ValueError):
    """Data, a model or an option that Trellium cannot use."""


class FileError(TrelliumError):
    """A fault in a file, at a line counted from 1 where there is one to blame."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"


class SequenceError(TrelliumError):
    """A fault at one position of one sequence of a batch, both counted from 0."""

    def __init__(self, sequence: int, position: int, cause: str) -> None:
        super().__init__(sequence, position, cause)
        self.sequence, self.position, self.cause = sequence, position, cause

    def __str__(self) -> str:
        return f"sequence {self.sequence}, position {self.position}: {self.cause}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which command installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise TrelliumError(
            f"this needs {error.name}, from trellium[{extra}]: in Trellium's source folder, "
            f'run pip install ".[{extra}]"'
        ) from None
