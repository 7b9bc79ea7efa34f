"""The default tagger's accuracy on each test file, and what pruning costs on the dev files.

Usage: python benchmarks/accuracy.py [--crfsuite] [TRAIN TEST]

With --crfsuite, that peer is trained too where there are under 100 tags, which takes minutes.
With TRAIN and TEST, it measures on those files alone.
"""

import sys
import tempfile
from collections import defaultdict
from itertools import chain
from pathlib import Path
from statistics import mean

from measure import corpus, print_table

from trellium import Settings, Tagger, read_corpus

TREEBANK = "train.conllu", "dev.conllu", "test.conllu"
CORPORA = {
    "German": ("german", ("de-train.tt", None, "de-eval.tt"), "upos"),
    "English-EWT, UPOS": ("ewt", TREEBANK, "upos"),
    "English-EWT, XPOS": ("ewt", TREEBANK, "xpos"),
    "Hungarian, UPOS": ("hungarian", TREEBANK, "upos"),
    "Turkish, UPOS": ("turkish", TREEBANK, "upos"),
    "Turkish, UPOS with features": ("turkish", TREEBANK, "morph"),
    "Brown": ("brown", ("train.txt", "dev.txt", "test.txt"), "upos"),
}
# With no beam, every tag is tried for every rare word, up to the most candidates.
UNPRUNED = Settings(candidates=50, beam=0.0)
FEW = 300
OWN = 200
SAMPLES = 5


def load(folder, files, column):
    """The training, dev and test sentences. There may be no dev file."""
    paths = (name and corpus(f"{folder}/{name}") for name in files)
    return [path and list(read_corpus(path, column=column)) for path in paths]


def crf_features(words, at):
    word = words[at]
    lower = words[at].lower()
    features = ["bias", f"word={word}", f"lower={lower}", f"upper={word.isupper()}"]
    features += [f"title={word[0].isupper()}", f"hyphen={'-' in word}"]
    features += [f"digit={any(map(str.isdigit, word))}"]
    features += [f"suffix{size}={lower[-size:]}" for size in (1, 2, 3, 4)]
    features += [f"prefix{size}={lower[:size]}" for size in (1, 2, 3)]
    for step in (-2, -1, 1, 2):
        other = words[at + step] if 0 <= at + step < len(words) else " "
        features.append(f"{step}={other.lower()}")
        if abs(step) == 1:
            features += [f"{step}suffix={other.lower()[-3:]}", f"{step}title={other[0].isupper()}"]
    return features


def crf_accuracy(train, test):
    import pycrfsuite

    def described(sentence):
        words, tags = zip(*sentence, strict=True)
        return [crf_features(words, at) for at in range(len(words))], tags

    trainer = pycrfsuite.Trainer("lbfgs", {"c1": 0.05, "c2": 0.01, "max_iterations": 100}, False)
    for sentence in train:
        trainer.append(*described(sentence))
    peer = pycrfsuite.Tagger()
    right = 0
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := str(Path(folder) / "model"))
        peer.open(path)
        for features, tags in map(described, test):
            right += sum(map(str.__eq__, peer.tag(features), tags))
    return right / sum(map(len, test))


def percent(share):
    return "-" if share is None else f"{100 * share:.2f}"


def accuracy_row(name, tagger, train, test, with_crf):
    scores = tagger.evaluate(test)
    shares = [scores.accuracy, scores.unseen_accuracy, scores.sentence_accuracy]
    if with_crf:
        shares.append(crf_accuracy(train, test) if len(tagger.tags) < 100 else None)
    return [name, len(tagger.tags), f"{sum(map(len, train)):,}", *map(percent, shares)]


def pruning_counts(tagger, train, dev):
    """The dev words, and how many are right with pruning and without."""
    if dev is None:
        train, dev = [s for i, s in enumerate(train) if i % 10 != 9], train[9::10]
        tagger = Tagger.train(train)
    pruned = tagger.evaluate(dev)
    full = Tagger.train(train, settings=UNPRUNED).evaluate(dev)
    return pruned.tokens, pruned.correct, full.correct


def pruning_row(name, words, pruned, full):
    cost = f"{100 * (full - pruned) / words:+.3f}"
    return [name, f"{words:,}", percent(pruned / words), percent(full / words), cost]


def few_sentences_row(name, train, test):
    """The training file's word list is the lexicon, and its words are the raw text."""
    few = [train[place * len(train) // FEW] for place in range(FEW)]
    lexicon = defaultdict(set)
    raw = [[word for word, _ in sentence] for sentence in train]
    for word, tag in chain.from_iterable(train):
        lexicon[word].add(tag)
    helps = {}, {"lexicon": lexicon}, {"unlabelled": raw}
    taggers = (Tagger.train(part, **more) for part in (few, train) for more in helps)
    return [name, *(percent(tagger.accuracy(test)) for tagger in taggers)]


def other_rows(tagger, test):
    """`tagger` and `test` are those of English-EWT's UPOS."""
    for name, casing in (("in capitals", str.upper), ("in Title Case", str.title)):
        recased = [[(casing(word), tag) for word, tag in sentence] for sentence in test]
        yield f"English-EWT, UPOS, {name}", percent(tagger.accuracy(recased))
    for column in ("upos", "xpos"):
        gold = read_corpus(corpus("ewt/test.conllu"), column=column)
        yield f"the bundled model, {column.upper()}", percent(Tagger.english(column).accuracy(gold))
    train, test = (
        read_corpus(corpus(f"chunks/{n}.txt.gz"), tag_field=3) for n in ("train", "test")
    )
    yield (
        "CoNLL-2000's chunks from words alone, span F1",
        percent(Tagger.train(train).evaluate(test).spans.f1),
    )


def adapting_rows():
    """The user's own sentences are spread evenly over the training file of UD English-Atis."""
    train, test = (list(read_corpus(corpus(f"atis/{n}.conllu.gz"))) for n in ("train", "test"))
    ewt = list(read_corpus(corpus("ewt/test.conllu")))
    bundled = Tagger.english()
    rows = []
    for first in range(SAMPLES):
        few = [train[first + place * len(train) // OWN] for place in range(OWN)]
        adapted = bundled.adapted(few)
        on_atis = (tagger.accuracy(test) for tagger in (bundled, Tagger.train(few), adapted))
        rows.append([*on_atis, adapted.accuracy(ewt)])
        yield [f"sample {first + 1}", *map(percent, rows[-1])]
    yield ["mean", *map(percent, map(mean, zip(*rows, strict=True)))]


def main(arguments):
    with_crf = "--crfsuite" in arguments
    own = [list(read_corpus(path)) for path in arguments if path != "--crfsuite"]
    header = ["corpus", "tags", "training words", "all words", "unseen words", "sentences"]
    header += ["CRFsuite, all words"] * with_crf
    title = "Accuracy on the test file, in per cent"
    if own:
        print_table(title, header, [accuracy_row("yours", Tagger.train(own[0]), *own, with_crf)])
        return
    loaded = {name: load(*where) for name, where in CORPORA.items()}
    taggers = {name: Tagger.train(parts[0]) for name, parts in loaded.items()}
    rows = (accuracy_row(n, taggers[n], p[0], p[2], with_crf) for n, p in loaded.items())
    print_table(title, header, rows)
    english = "English-EWT, UPOS"
    print_table(
        "Other cases", ["case", "per cent"], other_rows(taggers[english], loaded[english][2])
    )
    header = ["Atis", "bundled", f"{OWN} sentences alone", "adapted", "adapted, on English-EWT"]
    print_table("Adapting the bundled model", header, adapting_rows())
    names = ["German", english, "Hungarian, UPOS", "Turkish, UPOS"]
    rows = (few_sentences_row(name, loaded[name][0], loaded[name][2]) for name in names)
    header = ["corpus", f"{FEW} sentences", "with lexicon", "with raw text"]
    print_table("With a lexicon or raw text", [*header, "all sentences", *header[2:]], rows)
    counts = {name: pruning_counts(taggers[name], *parts[:2]) for name, parts in loaded.items()}
    counts["all together"] = tuple(map(sum, zip(*counts.values(), strict=True)))
    rows = (pruning_row(name, *numbers) for name, numbers in counts.items())
    header = ["corpus", "dev words", "default", "unpruned", "cost in points"]
    print_table("What pruning costs on the dev file", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
