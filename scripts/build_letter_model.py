"""Build the bundled English letter model.

    python scripts/build_letter_model.py BOOKS_FOLDER en_ewt-ud-train.conllu WORDNET_FOLDER \\
           masc.txt.gz addresses.txt.gz

The n-grams come from the books. The pairs of words come from those, the treebank's sentences,
WordNet's glosses, MASC (a sentence to a line, with its tokens apart) and the addresses. WordNet's
lemmas and the package wordfreq 3.1.1, which this needs, add words and say how common they are.
"""

import gzip
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import wordfreq

from trellium.ciphers.language import ENGLISH, LetterModel, spell
from trellium.ciphers.words import WordList, Words, spaced
from trellium.kernels.ciphers import BLANK

PARTS = "noun", "verb", "adj", "adv"
PEOPLE = "18"  # WordNet's file of the nouns for persons
# The shares of these lists in a word's chance, where the word before it is no guide
FREQUENCY_SHARE = 0.35
FORM_SHARE = 0.02
NAME_SHARE = 0.01
# Common words are mostly foreseen by their pairs, so frequencies are flattened by this power.
FLATTENING = 0.75


def inflections(lemma, part):
    """The regular forms. Some are no words, which costs little."""
    stem = re.sub("(?<=[^aeiou])y$", "i", lemma)
    plural = stem + "es" if stem != lemma or re.search("([sxz]|[cs]h)$", lemma) else lemma + "s"
    past = stem.removesuffix("e") + "ed"
    participle = lemma.removesuffix("e") + "ing"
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
    """Its definitions, examples and phrases; the uses of each form of a word; people's names."""
    sentences = []
    phrases = set()
    forms = defaultdict(set)
    names = set()
    for part, file, lemmas, gloss in synsets(folder):
        sentences += [gloss.partition('"')[0], *re.findall('"([^"]*)"', gloss)]
        for lemma in lemmas:
            if not lemma.isalpha():
                phrases.add(lemma.replace("_", " "))
            elif lemma.islower():
                for ending, form in enumerate([lemma, *inflections(lemma, part)]):
                    forms[form].add((part, ending))
            else:
                forms.setdefault(lemma.lower(), set())
            if file == PEOPLE:
                names.update(re.findall("[A-Z][a-z]+", lemma))
            if file == PEOPLE and re.fullmatch(r"([A-Z][a-z.]+_)+[A-Z][a-z]+", lemma):
                sentences.append("- " + lemma.replace("_", " "))  # as under a quotation
    for part in PARTS:
        for form in (folder / f"{part}.exc").read_text("utf-8").split():
            forms.setdefault(form, set())
    return [*sentences, ", ".join(sorted(phrases))], forms, names


def frequencies():
    """Of wordfreq's words that are letters alone. A possessive counts for its noun."""
    found = Counter()
    for word, frequency in wordfreq.get_frequency_dict("en", "large").items():
        found[word.removesuffix("'s")] += frequency
    return {word: frequency**FLATTENING for word, frequency in found.items() if is_plain(word)}


def is_plain(word):
    return word.isascii() and word.isalpha()


def word_list(forms, names):
    """A word's kind is the set of uses that WordNet gives it."""
    chances = Counter()
    for weights, share in (
        (frequencies(), FREQUENCY_SHARE),
        (dict.fromkeys(filter(is_plain, forms), 1), FORM_SHARE),
        (dict.fromkeys(map(str.lower, names), 1), NAME_SHARE),
    ):
        total = sum(weights.values())
        chances.update({word: share * weight / total for word, weight in weights.items()})
    words = sorted(chances)
    numbers = {frozenset(): 0}
    kinds = [numbers.setdefault(frozenset(forms.get(word, ())), len(numbers)) for word in words]
    alphabet, ids = spell(" ".join(words))
    listed = WordList(spaced(ids, BLANK), np.array(list(map(chances.get, words))), np.array(kinds))
    return alphabet, listed


def unpacked(path):
    return gzip.decompress(path.read_bytes()).decode()


def main(folder, treebank, wordnet, masc, addresses):
    books = "\n".join(book.read_text("utf-8") for book in sorted(folder.glob("*.txt")))
    sentences = re.findall("^# text = (.*)", treebank.read_text("utf-8"), re.MULTILINE)
    # In these books a dash after a stop is only a pause.
    prose = re.sub(r"([.!?]\W?)--", r"\1 ", ". ".join([books, *sentences]))
    rejoined = re.sub(r"(?i) (n['’]t|['’](?:s|re|ve|ll|d|m))\b", r"\1", unpacked(masc))
    prose = ". ".join([prose, *rejoined.splitlines(), unpacked(addresses)])
    glosses, forms, names = read_wordnet(wordnet)
    names.update(re.findall("[a-z,] ([A-Z][a-z]+)", prose))

    letters = LetterModel.train(books)
    alphabet, used = spell(". ".join([prose, *glosses]))
    its_alphabet, listed = word_list(forms, names)
    assert alphabet == its_alphabet == letters.alphabet
    words = Words.count(used, len(alphabet), listed)
    model = LetterModel(alphabet, letters.spaced, letters.unspaced, words)
    model.save(ENGLISH)
    print(f"{model} with {words.singles.shape[1]:,} words: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
