"""Fast, exact hidden Markov models, and a part-of-speech tagger built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trellium.version import __version__ as __version__

# Names load on first use, so that a command pays only for the modules that it needs.
_HOMES = {
    "TrelliumError": "errors",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from trellium.errors import TrelliumError as TrelliumError
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'trellium' has no attribute {name!r}")
        return getattr(import_module(f"trellium.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
