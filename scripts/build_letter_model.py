"""Build the bundled English letter model from a folder of books.

python scripts/build_letter_model.py ../shared/data/books
"""

import sys
from pathlib import Path

from trellium.ciphers.language import ENGLISH, LetterModel


def main(folder):
    books = sorted(Path(folder).glob("*.txt"))
    if not books:
        sys.exit(f"There are no .txt files in {folder}.")
    model = LetterModel.train("\n".join(book.read_text("utf-8") for book in books))
    model.save(ENGLISH)
    print(f"{model} from {len(books)} books: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
