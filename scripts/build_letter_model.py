"""Build the bundled English letter model.

python scripts/build_letter_model.py BOOKS_FOLDER en_ewt-ud-train.conllu WORDNET_FOLDER

The n-grams come from the books. The words come from those, the treebank's sentences, and WordNet's
glosses and lemmas.
"""

import re
import sys
from pathlib import Path

from trellium.ciphers.alphabet import spell
from trellium.ciphers.language import ENGLISH, LetterModel
from trellium.ciphers.words import Words


def inflections(lemma, part):
    """The regular forms. Some are no words, which costs little."""
    stem = re.sub("(?<=[^aeiou])y$", "i", lemma)
    plural = stem + "es" if stem != lemma or re.search("([sxz]|[cs]h)$", lemma) else lemma + "s"
    past, participle = stem.removesuffix("e") + "ed", lemma.removesuffix("e") + "ing"
    return {"noun": [plural], "verb": [plural, past, participle]}.get(part, [])


def wordnet_text(folder):
    glosses, forms = [], set()
    for part in ("noun", "verb", "adj", "adv"):
        lines = (folder / f"data.{part}").read_text("utf-8").splitlines()
        glosses += [line.partition(" | ")[2] for line in lines]
        for line in (folder / f"index.{part}").read_text("utf-8").splitlines():
            lemma = line.partition(" ")[0]
            forms.update(
                [lemma, *inflections(lemma, part)] if lemma.isalpha() else lemma.split("_")
            )
        forms.update((folder / f"{part}.exc").read_text("utf-8").split())
    return "\n".join([*glosses, *sorted(filter(str.isalpha, forms))])


def main(folder, treebank, wordnet):
    books = "\n".join(book.read_text("utf-8") for book in sorted(folder.glob("*.txt")))
    model = LetterModel.train(books)
    sentences = re.findall("^# text = (.*)", treebank.read_text("utf-8"), re.MULTILINE)
    alphabet, letters = spell("\n".join([books, *sentences, wordnet_text(wordnet)]))
    assert alphabet == model.alphabet
    model.words = Words.count(letters, len(alphabet))
    model.save(ENGLISH)
    print(f"{model} with {model.words.singles.shape[1]:,} words: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
