"""Build the bundled English letter model.

python scripts/build_letter_model.py BOOKS_FOLDER en_ewt-ud-train.conllu WORDNET_FOLDER

The n-grams come from the books. The words come from those, the treebank's sentences, and WordNet's
glosses and lemmas.
"""

import re
import sys
from pathlib import Path

from trellium.ciphers.language import ENGLISH, LetterModel, spell
from trellium.ciphers.ngrams import Words

PARTS = "noun", "verb", "adj", "adv"
PEOPLE = "18"  # WordNet's file of the nouns for persons
# Most words that the model lacks are names, so their spelling counts for more.
NAME_WEIGHT = 3


def inflections(lemma, part):
    """The regular forms. Some are no words, which costs little."""
    stem = re.sub("(?<=[^aeiou])y$", "i", lemma)
    plural = stem + "es" if stem != lemma or re.search("([sxz]|[cs]h)$", lemma) else lemma + "s"
    past, participle = stem.removesuffix("e") + "ed", lemma.removesuffix("e") + "ing"
    return {"noun": [plural], "verb": [plural, past, participle]}.get(part, [])


def synsets(folder):
    """Yield the part of speech, file number, lemmas and gloss of each."""
    for part in PARTS:
        for line in (folder / f"data.{part}").read_text("utf-8").splitlines():
            head, _, gloss = line.partition(" | ")
            if gloss:
                _, file, _, count, *rest = re.sub(r"\(\w+\)", "", head).split()
                yield part, file, rest[: 2 * int(count, 16) : 2], gloss


def read_wordnet(folder):
    """Its definitions, examples and phrases; its words, in all their forms; and people's names."""
    sentences, phrases, forms, names = [], set(), set(), set()
    for part, file, lemmas, gloss in synsets(folder):
        sentences += [gloss.partition('"')[0], *re.findall('"([^"]*)"', gloss)]
        for lemma in lemmas:
            if not lemma.isalpha():
                phrases.add(lemma.replace("_", " "))
            elif lemma.islower():
                forms.update([lemma, *inflections(lemma, part)])
            else:
                forms.add(lemma.lower())
            if file == PEOPLE:
                names.update(re.findall("[A-Z][a-z]+", lemma))
            if file == PEOPLE and re.fullmatch(r"([A-Z][a-z.]+_)+[A-Z][a-z]+", lemma):
                sentences.append("- " + lemma.replace("_", " "))  # as under a quotation
    for part in PARTS:
        forms.update(filter(str.isalpha, (folder / f"{part}.exc").read_text("utf-8").split()))
    return [*sentences, ", ".join(sorted(phrases))], forms, names


def main(folder, treebank, wordnet):
    books = "\n".join(book.read_text("utf-8") for book in sorted(folder.glob("*.txt")))
    sentences = re.findall("^# text = (.*)", treebank.read_text("utf-8"), re.MULTILINE)
    # In these books a dash after a stop is only a pause.
    prose = re.sub(r"([.!?]\W?)--", r"\1 ", ". ".join([books, *sentences]))
    glosses, forms, names = read_wordnet(wordnet)
    names.update(re.findall("[a-z,] ([A-Z][a-z]+)", prose))

    letters = LetterModel.train(books)
    alphabet, used = spell(". ".join([prose, *glosses]))
    its_alphabet, listed = spell(" ".join(sorted(forms) + sorted(names) * NAME_WEIGHT))
    assert alphabet == its_alphabet == letters.alphabet
    words = Words.count(used, len(alphabet), listed)
    model = LetterModel(alphabet, letters.spaced, letters.unspaced, words)
    model.save(ENGLISH)
    print(f"{model} with {words.singles.shape[1]:,} words: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
