"""Rebuild the bundled English tagger from UD English-EWT.

Usage: python scripts/build_english_tagger.py en_ewt-ud-train.conllu
"""

import re
import sys

from trellium import Tagger, read_corpus
from trellium.tagging.tagger import ENGLISH
from trellium.tagging.trigram.settings import Settings

# An e-mail address, a URL or host name, or enough digits to be part of a telephone number.
PRIVATE = re.compile(
    r"(?i)\w@|@\w"
    r"|://|www\.|\w\.(com|org|net|gov|edu|html?)\b|\w\w\.[a-z]{2,}[./]"
    r"|(\d[-. ()/]*){4}"
)
TELLS_NOTHING = re.compile(r"https?|www|mailto|com|org|net|gov|edu|html?")


def masked(word):
    """Keep only the shape of a private word, so that the model still learns to tag its like."""
    if not PRIVATE.search(word):
        return word

    def mask(letters):
        if TELLS_NOTHING.fullmatch(letters[0]):
            return letters[0]
        return "".join("X" if letter.isupper() else "x" for letter in letters[0])

    without_digits = re.sub(r"\d", "0", word)
    # Numbers such as "1990s" name nobody once their digits are gone.
    is_address = PRIVATE.search(re.sub(r"\d", "x", word))
    return re.sub(r"[^\W\d_]+", mask, without_digits) if is_address else without_digits


def main(corpus):
    hidden = set()

    def sentences():
        for sentence in read_corpus(corpus, "conllu"):
            hidden.update(masked(word) for word, _ in sentence if PRIVATE.search(word))
            yield [(masked(word), tag) for word, tag in sentence]

    tagger = Tagger.train(sentences(), settings=Settings(unlisted=hidden.__contains__))
    tagger.save(ENGLISH)
    print(f"{tagger} is in {ENGLISH}: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
