"""The tagger's speed beside NLTK's TnT, on Brown's words with a model trained on English-EWT."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import best_time, corpus, print_table
from nltk.tag.tnt import TnT

from trellium import Tagger, read_corpus, write_corpus
from trellium.threads import thread_limit

TRELLIUM = Path(sys.executable).with_name("trellium")


def fresh(sentences):
    """Copies of the words, as a reader would give: no hash is cached and no string is shared."""
    return ["\n".join(sentence).split("\n") for sentence in sentences]


def time_tagging(load, tag, sentences, rounds=3):
    """The best time of a freshly loaded tagger on fresh strings."""
    times = []
    for _ in range(rounds):
        tagger = load()
        batch = fresh(sentences)
        gc.collect()
        started = time.perf_counter()
        result = tag(tagger, batch)
        times.append(time.perf_counter() - started)
        del result
    return min(times)


def time_command(*arguments, stdin=b"", rounds=3, **environment):
    def run():
        options = {"input": stdin, "env": os.environ | environment, "stdout": subprocess.DEVNULL}
        subprocess.run(list(map(str, arguments)), check=True, **options)

    return best_time(run, budget=0, at_least=rounds)


def train_tnt(sentences):
    peer = TnT()
    peer.train(sentences)
    return peer


def on_one_thread(tagger, batch):
    with thread_limit(1):
        return tagger.tag_sents(batch)


def tagging_rows(folder, ewt, brown):
    sentences = [[word for word, _ in sentence] for sentence in brown]
    words = sum(map(len, sentences))
    model = folder / "ewt.model"
    peer = time_tagging(lambda: train_tnt(ewt), TnT.tag_sents, sentences, rounds=2)

    def row(name, seconds):
        return name, f"{seconds:.3f}", f"{words / seconds / 1e6:.2f}", f"{peer / seconds:.1f}"

    yield row("NLTK's TnT, `tag_sents`", peer)
    Tagger.train(ewt).save(model)
    Tagger.load(model).tag_sents(sentences[:5000])  # loads the kernels
    calls = {
        "`tag_sents`": Tagger.tag_sents,
        "`tag_sents` on one thread": on_one_thread,
        "`tag_sents_with_confidence`": Tagger.tag_sents_with_confidence,
        "`tag`, called for each sentence": lambda tagger, batch: list(map(tagger.tag, batch)),
    }
    for name, call in calls.items():
        yield row(name, time_tagging(lambda: Tagger.load(model), call, sentences))

    write_corpus(folder / "in.tt", brown)
    write_corpus(folder / "in.t", brown)
    write_corpus(folder / "in.conllu", brown)
    write_corpus(folder / "in.txt", brown, "tokens")
    write_corpus(folder / "slash.txt", brown)
    for name, source, target in [
        (".t to .tt", "in.t", "out.tt"),
        (".tt to .tt", "in.tt", "out.tt"),
        ("word/TAG to word/TAG", "slash.txt", "out.txt"),
        ("raw text to .tt", "in.txt", "out.tt"),
        ("CoNLL-U to CoNLL-U", "in.conllu", "out.conllu"),
    ]:
        seconds = time_command(TRELLIUM, "tag", folder / source, "-m", model, "-o", folder / target)
        yield row(f"`trellium tag`, {name}", seconds)
    for name, column in (("UPOS", "upos"), ("all columns", "all")):
        tag = TRELLIUM, "tag", folder / "in.txt", "--column", column, "-o", folder / "raw.conllu"
        yield row(f"the bundled model, raw text to CoNLL-U, {name}", time_command(*tag))
    yield row("`trellium eval -m`", time_command(TRELLIUM, "eval", folder / "in.tt", "-m", model))
    both = folder / "in.conllu", folder / "out.conllu"
    yield row("`trellium eval` of two CoNLL-U files", time_command(TRELLIUM, "eval", *both))


def other_rows(folder, ewt):
    def row(name, seconds, peer="", theirs=None):
        against = f"{seconds / theirs:.2f} times {peer} ({theirs:.3f} s)" if theirs else ""
        return name, f"{seconds:.3f}", against

    ours, theirs = (best_time(lambda f=f: f(ewt), at_least=3) for f in (Tagger.train, train_tnt))
    yield row("`Tagger.train` on EWT", ours, "TnT's", theirs)
    train = TRELLIUM, "train", corpus("ewt/train.conllu"), "-o", folder / "ewt.model"
    yield row("`trellium train` on EWT", time_command(*train), "TnT's in process", theirs)
    sentence = b"The quick brown foxes overjumped Mr. Smith's lazy dog, didn't they?\n"
    ours = time_command(TRELLIUM, "tag", stdin=sentence, rounds=20)
    theirs = time_command(sys.executable, "-c", "import numpy", rounds=20)
    yield row("one sentence through `trellium tag`", ours, "importing NumPy", theirs)

    turkish = list(read_corpus(corpus("turkish/train.conllu"), column="morph"))
    started = time.perf_counter()
    tagger = Tagger.train(turkish)
    yield row(f"training with {len(tagger.tags)} Turkish tags", time.perf_counter() - started)
    files = corpus("turkish/dev.conllu"), corpus("turkish/test.conllu")
    text = [[word for word, _ in sentence] for path in files for sentence in read_corpus(path)]
    seconds = time_tagging(lambda: tagger, Tagger.tag_sents, text)
    yield row(f"tagging {sum(map(len, text)):,} words with those", seconds)

    tag = TRELLIUM, "tag", corpus("ewt/test.conllu")
    for name, command in (("tag", tag), ("train", train)):
        seconds = time_command(*command, rounds=1, NUMBA_CACHE_DIR=str(folder / f"cache-{name}"))
        yield row(f"the first `trellium {name}` of a large file, which compiles", seconds)


def many_texts_rows(ewt):
    texts = [" ".join(word for word, _ in sentence) for sentence in ewt]
    tagger = Tagger.english()
    calls = {
        "`annotate` of the texts joined": lambda: tagger.annotate("\n\n".join(texts)),
        "`annotate_many`, into a list": lambda: list(tagger.annotate_many(texts)),
        "`annotate_frame`": lambda: tagger.annotate_frame(texts),
    }
    for name, call in calls.items():
        yield name, f"{best_time(call) / len(texts) * 1000:.3f}"


def main():
    ewt = list(read_corpus(corpus("ewt/train.conllu")))
    parts = (corpus(f"brown/{part}.txt") for part in ("train", "dev", "test"))
    brown = [sentence for path in parts for sentence in read_corpus(path)]
    gc.freeze()  # or every contestant would pay for the collector's walks over these corpora
    with tempfile.TemporaryDirectory() as folder:
        title = f"Tagging {sum(map(len, brown)):,} words"
        header = ["what", "seconds", "million words a second", "times as fast as TnT"]
        print_table(title, header, tagging_rows(Path(folder), ewt, brown))
        header = ["what", "seconds", "compared with"]
        print_table("Training, starting and many tags", header, other_rows(Path(folder), ewt))
    print_table("Many short texts", ["what", "milliseconds a text"], many_texts_rows(ewt))


if __name__ == "__main__":
    main()
