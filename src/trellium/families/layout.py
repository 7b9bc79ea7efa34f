"""The fixed part of a family, where that is too large for a model file's header."""

from abc import ABC, abstractmethod

from trellium.arrays import Array


class Layout(ABC):
    """An argument of a family, whose constructor also takes the dict of these `arrays` for it."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]: ...
