"""Rebuild the bundled English tagger from UD English-EWT, WordNet and some books.

Usage: python scripts/build_english_tagger.py en_ewt-ud-train.conllu WORDNET_FOLDER BOOK...

WordNet 3.0 gives the lexicon. Its glosses and the books are the unlabelled text.
"""

import re
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

from trellium import Settings, Tagger
from trellium.tagging.pipeline import ENGLISH

# An e-mail address, a URL or host name, or enough digits to be part of a telephone number.
PRIVATE = re.compile(
    r"(?i)\w@|@\w"
    r"|://|www\.|\w\.(com|org|net|gov|edu|html?)\b|\w\w\.[a-z]{2,}[./]"
    r"|(\d[-. ()/]*){4}"
)
TELLS_NOTHING = re.compile(r"https?|www|mailto|com|org|net|gov|edu|html?")
CLASSES = {"noun": "NOUN", "verb": "VERB", "adj": "ADJ", "adv": "ADV"}
TITLES = ["Prof.", "Pres.", "Messrs.", "Mme.", "Rev.", "Capt."]
SURNAMES = ["Smith", "Jones", "Brown", "Lee"]
# WordNet lacks the closed classes and most names, so it is evidence and no more. The limits keep
# the file small and quick to load.
SETTINGS = Settings(
    binding_lexicon=False,
    lexicon_examples=0,
    most_described=25_000,
    rate=0.14,
    sharpening=1.0,
    least_weight=0.05,
    half_precision=True,
)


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


def mask_treebank(source, target):
    """Returns the masked words. The text is rebuilt from SpaceAfter."""
    hidden, lines = set(), []
    for line in source.read_text("utf-8").splitlines():
        fields = line.split("\t")
        if len(fields) == 10 and PRIVATE.search(fields[1]):
            fields[1] = fields[2] = masked(fields[1])
            hidden.add(fields[1])
        elif len(fields) == 10 and PRIVATE.search(fields[2]):
            fields[2] = "_"
        if not line.startswith("# text"):
            lines.append("\t".join(fields))
    target.write_text("\n".join([*lines, *abbreviation_lines(), ""]), "utf-8")
    return hidden | {"_"}  # which EWT has only in file names, and prose has around italics


def abbreviation_lines():
    """Yield short sentences, model-labelled, with abbreviations that EWT has too seldom."""
    name = "PROPN\tNNP\tNumber=Sing"
    for title, surname in product(TITLES, SURNAMES):
        rows = [("with", "ADP\tIN\t_"), (title, name), (surname, name)]
        yield "# newpar"
        for number, (word, tags) in enumerate(rows, 1):
            yield f"{number}\t{word}\t{word}\t{tags}\t_\t_\t_\t_"
        yield ""


def synsets(wordnet, part):
    """Yield each synset's words, in their own case, and its gloss."""
    for line in (wordnet / f"data.{part}").read_text("utf-8").splitlines():
        if not line.startswith(" "):
            head, _, gloss = line.partition(" | ")
            fields = head.split()
            words = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
            yield [word.partition("(")[0] for word in words], gloss.strip()


def regular_forms(lemma, tag):
    """Yield the inflected forms that the rules of spelling give."""
    stem = re.sub("(?<=[^aeiou])y$", "i", lemma)
    if tag in ("NOUN", "VERB"):
        yield stem + "es" if stem != lemma or re.search("([sxz]|[cs]h)$", lemma) else lemma + "s"
    if tag == "VERB":
        yield stem.removesuffix("e") + "ed"
        yield re.sub("(?<=[^eoy])e$", "", lemma) + "ing"
    if tag == "ADJ" and len(re.findall("[aeiou]+", lemma.removesuffix("e"))) == 1:
        yield from (stem.removesuffix("e") + ending for ending in ("er", "est"))


def wordnet_lexicon(wordnet):
    """Only irregular forms keep their lemma, since the lemmatiser can work out the rest."""
    lexicon = defaultdict(dict)
    for part, tag in CLASSES.items():
        lemmas = {word for words, _ in synsets(wordnet, part) for word in words if word.isalpha()}
        for lemma in sorted(filter(str.islower, lemmas)):
            for form in (lemma, *regular_forms(lemma, tag)):
                lexicon[form].setdefault(tag, "")
        for name in sorted(filter(str.istitle, lemmas)):  # which people type without a capital too
            for form in (name, name.lower()):
                lexicon[form].setdefault("PROPN" if tag == "NOUN" else tag, "")
        for line in (wordnet / f"{part}.exc").read_text("utf-8").splitlines():
            form, lemma = line.split()[:2]
            if form.isalpha() and lemma in lemmas:
                lexicon[form][tag] = "" if form in lemmas else lemma
    for form, tags in lexicon.items():  # participles serve in other classes too
        if "VERB" in tags and form.endswith(("ing", "ed", "en")):
            tags.setdefault("ADJ", "")
        if "VERB" in tags and form.endswith("ing"):
            tags.setdefault("NOUN", "")
    return lexicon


def main(treebank, wordnet, *books):
    with tempfile.TemporaryDirectory() as folder:
        corpus, glosses = Path(folder, "train.conllu"), Path(folder, "glosses.txt")
        hidden = mask_treebank(treebank, corpus)
        lines = (gloss for part in CLASSES for _, gloss in synsets(wordnet, part))
        glosses.write_text("".join(f"{line}.\n\n" for line in lines), "utf-8")
        tagger = Tagger.train_files(
            corpus,
            column="all",
            lexicon=wordnet_lexicon(wordnet),
            unlabelled=[*sorted(books), glosses],
            settings=replace(SETTINGS, unlisted=hidden.__contains__),
        )
        tagger.save(Path(folder, "all.model"))
        Tagger.load(Path(folder, "all.model"), "upos").save(ENGLISH)
    print(f"{tagger} is in {ENGLISH}: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) > 2 else sys.exit(__doc__)
