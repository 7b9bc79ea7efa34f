"""Peak memory and time of the tagging commands on a million words and on ten million.

The text is Brown. In each further copy, a tenth of the words are respelled, so that new words
keep coming as they do in real text. `train` reads plain copies, whose counts do not grow.
"""

import os
import sys
import tempfile
from itertools import chain
from pathlib import Path

from measure import corpus, print_table, run_command

from trellium import read_corpus, write_corpus
from trellium.tagging.pipeline import ENGLISH

COPIES = 10
COMMANDS = {
    "`tag`, two columns": "tag {}.tt -o out.tt",
    "`tag`, raw text": "tag {}.txt -o out.tt",
    "`tag`, raw text to all columns": "tag {}.txt --column all -o out.conllu",
    "`eval` with a model": "eval {}.tt -m english.model",
    "`eval` of two files": "eval {0}.tt {0}.tt",
    "`convert` to CoNLL-U": "convert {}.tt out.conllu",
    "`train`, the same text repeated": "train {}-same.tt -o out.model",
}


def brown(copy):
    parts = (read_corpus(corpus(f"brown/{part}.txt")) for part in ("train", "dev", "test"))
    for number, sentence in enumerate(chain.from_iterable(parts)):
        prefix = "abcdefghijklmnop"[copy] if copy and number % 10 == copy else ""
        yield [(prefix + word, tag[:2]) for word, tag in sentence]


def write_files(folder):
    for name, copies in (("small", 1), ("large", COPIES)):
        write_corpus(folder / f"{name}.tt", chain.from_iterable(map(brown, range(copies))))
        run(f"convert {name}.tt {name}.txt --output-format tokens")
        with (folder / f"{name}-same.tt").open("wb") as stream:
            for _ in range(copies):
                stream.write((folder / "small.tt").read_bytes())
    (folder / "english.model").write_bytes(ENGLISH.read_bytes())


def run(arguments):
    """The peak memory in megabytes, and the seconds."""
    seconds, peak = run_command([sys.executable, "-m", "trellium", *arguments.split()])
    return peak / 1e6, seconds


def rows():
    for name, arguments in COMMANDS.items():
        run(arguments.format("small"))  # which may have to compile
        (small, short), (large, long) = (run(arguments.format(n)) for n in ("small", "large"))
        memory = f"{small:.0f}", f"{large:.0f}", f"{large / small:.2f}"
        yield name, *memory, f"{short:.1f}", f"{long:.1f}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_files(Path(folder))
        header = ["command", "MB", f"MB at {COPIES} times", "ratio", "s", f"s at {COPIES} times"]
        print_table("Streaming 1.16 million words, and ten times that", header, rows())


if __name__ == "__main__":
    main()
