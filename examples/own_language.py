"""Train a tagger for your own language, measure it, and find the tags worth checking.

The fifty Esperanto sentences here were written and labelled by a language model, to show the
steps. Put your own corpus in their place: CoNLL-U, two columns, or word/TAG lines like these.
"""

import tempfile
from pathlib import Path

from trellium import Tagger, read_corpus

here = Path(__file__).parent
train = list(read_corpus(here / "esperanto-train.txt"))
test = list(read_corpus(here / "esperanto-test.txt"))
print("A sentence is a list of pairs:", train[0])

# Always measure on sentences that training did not see. With so few, many words are new.
tagger = Tagger.train(train)
scores = tagger.evaluate(test)
print(f"\n{scores.unseen_tokens} of the {scores.tokens} test words were never seen.")

# The textbook's tagger has only the neighbours of a new word to go on. The default one has
# learned from the rare words that -as marks a verb and -o a noun, though nobody told it so.
textbook = Tagger.train(train, smoothing="laplace", unknown="uniform").evaluate(test)
for name, result in (("textbook", textbook), ("default", scores)):
    print(
        f"{name:>8}: {result.accuracy:.0%} of all words, {result.unseen_accuracy:.0%} of new ones"
    )
assert scores.unseen_accuracy > textbook.unseen_accuracy

# Raw text is split into sentences and words first.
print()
for sentence in tagger.tag_text("La ruĝa vulpo saltis. Elena trankvile fotis ĝin!"):
    print(*(f"{word}/{tag}" for word, tag in sentence))

# To grow a corpus, tag more text, correct the least certain tags first, and train again.
words = ["Antaŭ", "la", "tagmanĝo", "ŝi", "baldaŭ", "revenus", "."]
print("\nWorth checking:")
for word, tag, confidence in sorted(tagger.tag_with_confidence(words), key=lambda t: t[2])[:3]:
    print(f"  {word}/{tag}, {confidence:.0%} sure")

# A saved tagger also works on the command line: trellium tag story.txt -m esperanto.model
with tempfile.TemporaryDirectory() as folder:
    tagger.save(Path(folder) / "esperanto.model")
    assert Tagger.load(Path(folder) / "esperanto.model").tag(words) == tagger.tag(words)
