"""How large an input may be. Anything larger is refused before memory is spent on it."""

from numbers import Integral

from trellium.errors import TrelliumError

MAX_PARAMETERS_WITH_ERRORS = 2_000  # the information matrix has their square
MAX_STATES = 10_000
MAX_COUNT = 10**15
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


def check_limit(count: int, limit: int, things: str) -> None:
    """Refuse more than `limit` of `things`, a plural noun."""
    if count > limit:
        raise TrelliumError(f"{count:,} {things} are more than the limit of {limit:,}")


def check_count(count: object, meaning: str, least: int = 1) -> None:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(count, int | Integral) or int(count) < least:
        raise TrelliumError(f"{meaning} must be a whole number from {least}, not {count!r}")
