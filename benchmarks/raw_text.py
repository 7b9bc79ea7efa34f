"""From raw text to full CoNLL-U: F1 by the official scorer, and speed beside UDPipe 1.

Usage: python benchmarks/raw_text.py [UDPIPE_MODEL]

UDPipe takes about six minutes to train on French. With a path, its model is kept there, with the
processor time that training took beside it, and a later run reads both.
"""

import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import DATA, corpus, print_table, run_command
from udtools import udeval
from ufal import udpipe

TRELLIUM = [sys.executable, "-m", "trellium"]
MEASURES = ["Words", "Sentences", "UPOS", "XPOS", "UFeats", "Lemmas"]
TREEBANKS = ["ewt", "french", "hungarian", "turkish", "chinese", "coptic", "gothic", "korean"]
# Its authors' setting for the published models: one tagger for tags, and one for lemmas.
TWO_TAGGERS = (
    "models=2;templates_1=tagger;use_lemma_1=1;provide_lemma_1=0;use_xpostag_1=1;"
    "provide_xpostag_1=1;use_feats_1=1;provide_feats_1=1;templates_2=lemmatizer;use_lemma_2=1;"
    "provide_lemma_2=1;use_xpostag_2=0;provide_xpostag_2=0;use_feats_2=0;provide_feats_2=0"
)
RUN_UDPIPE = """
import sys
from ufal.udpipe import Model, Pipeline
model = Model.load(sys.argv[1])
pipeline = Pipeline(model, "tokenize", Pipeline.DEFAULT, Pipeline.NONE, "conllu")
with open(sys.argv[2], encoding="utf-8") as text, open(sys.argv[3], "w", encoding="utf-8") as out:
    out.write(pipeline.process(text.read()))
"""
COPIES = 100


def treebank(name, part, folder):
    """The path of a treebank's file. A gzipped one is unpacked into `folder`, for the scorer."""
    plain = f"{name}/{part}.conllu"
    if (DATA / plain).exists():
        return DATA / plain
    path = folder / f"{name}-{part}.conllu"
    path.write_bytes(gzip.decompress(corpus(f"{plain}.gz").read_bytes()))
    return path


def raw_text(path):
    """The `# text` lines joined by spaces, with a blank line at each `# newpar`."""
    pieces = []
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("# newpar"):
            pieces.append("\n\n")
        elif line.startswith("# text = "):
            pieces.append(line.removeprefix("# text = ") + " ")
    return "".join(pieces).strip() + "\n"


def f1_scores(gold, predicted):
    """The scorer insists on a tree, so every word is hung on its sentence's first."""
    rows = [line.split("\t") for line in predicted.read_text("utf-8").split("\n")]
    for row in rows:
        if row[0].isdecimal():
            row[6:8] = ["0", "root"] if row[0] == "1" else ["1", "dep"]
    predicted.write_text("\n".join(map("\t".join, rows)), "utf-8")
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, predicted)))
    return [f"{100 * scores[name].f1:.2f}" for name in MEASURES]


def train_command(name, model):
    return [
        *TRELLIUM,
        "train",
        treebank(name, "train", model.parent),
        "--column",
        "all",
        "-o",
        model,
    ]


def accuracy_rows(folder, peer):
    text = folder / "test.txt"
    out = folder / "out.conllu"
    for name in TREEBANKS:
        gold = treebank(name, "test", folder)
        model = folder / f"{name}.model"
        text.write_text(raw_text(gold), "utf-8")
        subprocess.run(train_command(name, model), check=True)
        commands = {name: [*TRELLIUM, "tag", text, "-m", model, "-o", out]}
        if name == "ewt":
            commands["ewt, bundled"] = [*TRELLIUM, "tag", text, "--column", "all", "-o", out]
        if name == "french":
            commands["french, UDPipe"] = [sys.executable, "-c", RUN_UDPIPE, peer, text, out]
        for label, command in commands.items():
            subprocess.run(command, check=True)
            yield label, *f1_scores(gold, out)


def trained_peer(path):
    """The processor seconds that UDPipe's training took."""
    note = Path(f"{path}.seconds")
    if not (path.exists() and note.exists()):
        parts = []
        for name in ("train", "dev"):
            reader = udpipe.InputFormat.newConlluInputFormat()
            sentences = udpipe.Sentences()
            reader.setText(corpus(f"french/{name}.conllu").read_text("utf-8"))
            while reader.nextSentence(sentence := udpipe.Sentence()):
                sentences.push_back(sentence)
            parts.append(sentences)
        started = time.process_time()
        options = "epochs=20", TWO_TAGGERS, "none"
        path.write_bytes(udpipe.Trainer.train("morphodita_parsito", *parts, *options))
        note.write_text(str(time.process_time() - started))
    return float(note.read_text())


def respelled(text, copy):
    """One long word in five gets a prefix, so that new words keep coming as in real text."""
    prefix = "".join("aeioulmnrs"[int(digit)] for digit in str(copy))
    words = text.split(" ")
    for place in range(copy % 5, len(words), 5):
        if len(words[place]) > 6 and words[place].islower():
            words[place] = prefix + words[place]
    return " ".join(words)


def speed_rows(folder, peer, peer_seconds):
    model = folder / "french.model"
    out = folder / "out.conllu"
    ours = min(run_command(train_command("french", model))[0] for _ in range(2))
    yield "training", f"{ours:.2f}", f"{peer_seconds:.0f}", f"{peer_seconds / ours:.0f}", ""
    text = raw_text(corpus("french/test.conllu"))
    for copies in (1, COPIES // 10, COPIES):
        path = folder / "long.txt"
        path.write_text("\n\n".join(respelled(text, copy) for copy in range(copies)), "utf-8")
        theirs, _ = run_command([sys.executable, "-c", RUN_UDPIPE, peer, path, out])
        ours, peak = min(
            run_command([*TRELLIUM, "tag", path, "-m", model, "-o", out]) for _ in "12"
        )
        with out.open(encoding="utf-8") as lines:
            words = sum(line.partition("\t")[0].isdecimal() for line in lines)
        figures = f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.1f}", f"{peak / 1e6:.0f}"
        yield f"tagging {words:,} words", *figures


def main(arguments):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peer = Path(arguments[0]) if arguments else folder / "french.udpipe"
        if peer.exists():
            print(f"UDPipe's model and its training time are from an earlier run, in {peer}.")
        seconds = trained_peer(peer)
        header = ["treebank", *MEASURES]
        print_table("F1 from each test file's raw text", header, accuracy_rows(folder, peer))
        header = ["French, by command", "seconds", "UDPipe's", "times as fast", "peak MB"]
        print_table("Speed beside UDPipe", header, speed_rows(folder, peer, seconds))


if __name__ == "__main__":
    main(sys.argv[1:])
