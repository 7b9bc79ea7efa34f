"""Learning a language's alphabet from a text, and spelling the text in it."""

import unicodedata

import numpy as np

from trellium.arrays import Ints
from trellium.errors import TrelliumError
from trellium.formats.cipher_symbols import APOSTROPHES, is_invisible, is_letter
from trellium.limits import MAX_LETTERS, check_limit
from trellium.vocabulary import composed

_FEWEST_LETTERS = 1_000
# A letter with a smaller share than this belongs to foreign names, and not to the alphabet.
_RAREST = 1 / 20_000
_SKIPPED = -1


def spell(text: str) -> tuple[str, Ints]:
    """The alphabet of `text`, and its words as ids. The id after the last letter's is a space."""
    # The lower case of a dotted capital I would be two characters.
    lowered = composed(text).replace("İ", "i").lower() + " "
    points = np.frombuffer(lowered.encode("utf-32-le", "replace"), np.uint32)
    present, counts = np.unique(points, return_counts=True)
    seen = dict(zip(map(chr, present.tolist()), counts.tolist(), strict=True))
    total = sum(count for character, count in seen.items() if is_letter(character))
    if total < _FEWEST_LETTERS:
        cause = f"{total} letters are too few to learn a language from"
        raise TrelliumError(f"{cause}: it takes {_FEWEST_LETTERS:,}, and a whole book is better")
    alphabet = "".join(c for c, count in seen.items() if is_letter(c) and count >= _RAREST * total)
    check_limit(len(alphabet), MAX_LETTERS, "different letters")
    if len(alphabet) < 2:
        raise TrelliumError("the text has no alphabet: fewer than two letters recur in it")

    id_of_point = np.empty(present[-1] + 1, np.int16)
    id_of_point[present] = [_id(character, alphabet) for character in seen]
    ids = id_of_point[points]
    ids = ids[ids != _SKIPPED]
    in_word = ids < len(alphabet)
    return alphabet, ids[in_word | np.roll(in_word, 1)]


def _id(character: str, alphabet: str) -> int:
    if character in alphabet:
        return alphabet.index(character)
    if is_letter(character):  # a rare one counts as the same without its accent, or not at all
        plain = unicodedata.normalize("NFD", character)[0]
        return alphabet.index(plain) if plain in alphabet else _SKIPPED
    return _SKIPPED if character in APOSTROPHES or is_invisible(character) else len(alphabet)
