"""Rebuild the bundled English tagger from UD English-EWT, WordNet, and prose that a teacher tags.

Usage: python scripts/build_english_tagger.py en_ewt-ud-train.conllu WORDNET_FOLDER CACHE_FOLDER
           masc.txt.gz addresses.txt.gz BOOK...

`masc.txt.gz` has a sentence to a line, with its tokens apart, and `addresses.txt.gz` a paragraph to
a line. WordNet 3.0 gives the lexicon, and its examples are prose too.

The teacher needs `pip install ".[teacher]"`, and about half an hour of one core. Its weights and
its tags are kept in CACHE_FOLDER, and a build that finds all the tags there needs no PyTorch.
"""

import gzip
import json
import random
import re
import sys
import tempfile
import zipfile
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import accumulate, product
from pathlib import Path

import english_wordnet

from trellium import Settings, Tagger
from trellium.tagging.formats.corpus import CorpusReader
from trellium.tagging.formats.prose import read_string
from trellium.tagging.formats.sentences import UNKNOWN_TAG, SentenceBatch
from trellium.tagging.morphology import fine_tag, parts_of_fine_tags
from trellium.tagging.pipeline import ENGLISH
from trellium.tagging.tag_model import TaggerOptions
from trellium.tagging.training import Trainer

# An e-mail address, a URL or host name, or enough digits to be part of a telephone number.
PRIVATE = re.compile(
    r"(?i)\w@|@\w"
    r"|://|www\.|\w\.(com|org|net|gov|edu|html?)\b|\w\w\.[a-z]{2,}[./]"
    r"|(\d[-. ()/]*){4}"
)
THOUSANDS = re.compile(r"\d{1,3},\d{3}")  # an amount, though its lemma has four digits in a row
TELLS_NOTHING = re.compile(r"https?|www|mailto|com|org|net|gov|edu|html?")
HANDLE = re.compile(r"@\w+|#[^\W\d]\w+")  # a mention or a hashtag
HANDLE_TAG = fine_tag("PROPN", "ADD", "_")  # as EWT has its few
HANDLE_FORMS = [
    *["@{name}", "#{name}"] * 6,
    "https://{host}.org/{name}",
    "http://www.{host}.com/{name}",
    "{name}@{host}.com",
]
INVENTED_HANDLES = 3000
TITLES = ["Prof.", "Pres.", "Messrs.", "Mme.", "Rev.", "Capt."]
SURNAMES = ["Smith", "Jones", "Brown", "Lee"]
LONGEST_SENTENCE = 100  # words; longer ones are mostly lists and verse
DENSE = 0.5  # an array that keeps this share of its size is slow to inflate, for little gain
# WordNet lacks the closed classes and most names, so it is evidence and no more. The limits keep
# the file small and quick to load.
SETTINGS = Settings(
    binding_lexicon=False,
    lexicon_examples=0,
    rate=0.14,
    sharpening=1.0,
    least_weight=0.1,
    least_sightings=3,
    most_described=60_000,
    kindred_tags=0.3,
    second_look=True,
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
    """The text is rebuilt from SpaceAfter."""
    lines = []
    for line in source.read_text("utf-8").splitlines():
        fields = line.split("\t")
        if len(fields) == 10 and PRIVATE.search(fields[1]):
            fields[1] = masked(fields[1])
            fields[2] = fields[1]
        elif len(fields) == 10 and PRIVATE.search(fields[2]) and not THOUSANDS.fullmatch(fields[1]):
            fields[2] = "_"
        if not line.startswith("# text"):
            lines.append("\t".join(fields))
    target.write_text("\n".join([*lines, *abbreviation_lines(), ""]), "utf-8")


def abbreviation_lines():
    """Yield short sentences, model-labelled, with abbreviations that EWT has too seldom."""
    name = "PROPN\tNNP\tNumber=Sing"
    for title, surname in product(TITLES, SURNAMES):
        rows = [("with", "ADP\tIN\t_"), (title, name), (surname, name)]
        yield "# newpar"
        for number, (word, tags) in enumerate(rows, 1):
            yield f"{number}\t{word}\t{word}\t{tags}\t_\t_\t_\t_"
        yield ""


def tagged_sentences(treebank):
    """Yield the treebank's sentences, as lists of words with their fine tags."""
    for batch in CorpusReader(column="all").tagged(treebank):
        cells = batch.columns
        tags = map(fine_tag, cells["upos"], cells["xpos"], cells["feats"])
        yield from batch.split(list(zip(batch.words, tags, strict=True)))


def prose_texts(wordnet, masc, addresses, books):
    """Each text by its name, with a blank line between paragraphs, or else as lists of words."""

    def unpacked(path):
        return gzip.decompress(path.read_bytes()).decode()

    texts = {
        "masc": [line.split() for line in unpacked(masc).splitlines()],
        "addresses": unpacked(addresses).replace("\n", "\n\n"),
        "examples": "\n\n".join(english_wordnet.examples(wordnet)),
    }
    for book in sorted(books):
        texts[book.stem] = book.read_text("utf-8").replace("_", "")  # which marks italics
    return texts


def taught_sentences(texts, treebank, folder):
    """Yield the texts' sentences with the teacher's tags, which are kept in `folder`."""

    @cache
    def teacher():
        import english_teacher

        return english_teacher.fine_tuned(list(tagged_sentences(treebank)), folder / "teacher.pt")

    @cache
    def splitter():
        return Tagger.train_files(treebank)

    for name, text in texts.items():
        path = folder / f"{name}.json"
        if not path.exists():
            sentences = text
            if isinstance(text, str):
                sentences = [[word for word, _ in pairs] for pairs in splitter().tag_text(text)]
            sentences = [words for words in sentences if 0 < len(words) <= LONGEST_SENTENCE]
            path.write_text(json.dumps(teacher().tag(sentences)), "utf-8")
        for sentence in json.loads(path.read_text("utf-8")):
            yield [
                (masked(word), HANDLE_TAG if HANDLE.fullmatch(word) else tag)
                for word, tag in sentence
            ]


def with_handles(sentences):
    """Yield some of the sentences again, each with a mention, hashtag or address of random words.

    EWT has only a few, which are masked, so spelling cannot learn that signs outweigh letters.
    """
    rng = random.Random(0)
    words = sorted({word for sentence in sentences for word, _ in sentence if word.isalpha()})
    short = [sentence for sentence in sentences if len(sentence) < 15]
    for sentence in rng.sample(short, INVENTED_HANDLES):
        casing = rng.choice([str.lower, str.lower, str.title, str.upper])
        parts = map(casing, rng.sample(words, rng.choice([1, 1, 2])))
        digits = rng.choice(["", "", "", str(rng.randrange(100))])
        name = rng.choice(["", "", "_"]).join(parts) + digits
        handle = rng.choice(HANDLE_FORMS).format(name=name, host=rng.choice(words).lower())
        places = [slice(0, 0), slice(len(sentence), None)]
        nouns = (at for at, (_, tag) in enumerate(sentence) if tag.startswith(("PROPN", "NOUN")))
        places += [slice(at, at + 1) for at in nouns]
        changed = sentence.copy()
        changed[rng.choice(places)] = [(handle, HANDLE_TAG)]
        yield changed


def as_batch(sentences):
    """Without lemmas or text, so that the treebank alone teaches those."""
    words = [word for sentence in sentences for word, _ in sentence]
    columns = parts_of_fine_tags([tag for sentence in sentences for _, tag in sentence])
    columns["lemma"] = [UNKNOWN_TAG] * len(words)
    return SentenceBatch(words, list(accumulate(map(len, sentences), initial=0)), columns)


def unlisted_words(treebank, taught):
    """The words that teach the model without being listed in it.

    Those are the masked ones, hashtags, and the many that the prose has just once. So is "_",
    which EWT has only in file names.
    """
    known = {word for sentence in treebank for word, _ in sentence}
    counts = Counter(word for sentence in taught for word, _ in sentence)
    lone = {word for word, times in counts.items() if times == 1 and word not in known}
    hidden = {
        word for word in known.union(counts) if PRIVATE.search(word) or HANDLE.fullmatch(word)
    }
    return lone | hidden | {"_"}


def repack(path):
    """Deflate the file harder, but not the dense arrays that even one sentence must wait for."""
    with zipfile.ZipFile(path) as archive:
        members = [(member, archive.read(member)) for member in archive.infolist()]
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in members:
            is_dense = member.compress_size > DENSE * member.file_size
            is_stored = is_dense and not member.filename.startswith("morphology/")
            method = zipfile.ZIP_STORED if is_stored else zipfile.ZIP_DEFLATED
            archive.writestr(member, data, method, compresslevel=9)


def main(treebank, wordnet, cached, masc, addresses, *books):
    cached.mkdir(exist_ok=True)
    taught = list(taught_sentences(prose_texts(wordnet, masc, addresses, books), treebank, cached))
    prose = as_batch(taught)
    invented = list(with_handles(taught))
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "train.conllu")
        mask_treebank(treebank, corpus)
        batches = list(CorpusReader(column="all").tagged(corpus))
        gold = list(tagged_sentences(corpus))
    # The treebank counts three times, since its tags are better than the teacher's.
    batches += [as_batch(gold + gold), prose, as_batch(invented)]

    definitions = "\n\n".join(english_wordnet.definitions(wordnet))
    trainer = Trainer(
        TaggerOptions.complete(column="all"),
        settings=replace(SETTINGS, unlisted=unlisted_words(gold, taught + invented).__contains__),
        lexicon=english_wordnet.lexicon(wordnet),
        unlabelled=lambda tokeniser: [prose, *read_string(definitions, tokeniser)],
    )
    pipeline = trainer.train(batches).for_column("upos")
    pipeline.save(ENGLISH)
    repack(ENGLISH)
    print(f"{Tagger(pipeline)} is in {ENGLISH}: {ENGLISH.stat().st_size:,} bytes")


if __name__ == "__main__":
    if len(sys.argv) < 6:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
