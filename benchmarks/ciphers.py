"""How often and how fast `decipher` solves ciphers made from prose that it has not seen.

python benchmarks/ciphers.py [dev]

English comes from the Brown corpus and German from the treebank's test file. With `dev`, they come
from the files that are meant for tuning.
"""

import json
import re
import string
import subprocess
import sys
import tempfile
import time
from itertools import compress
from pathlib import Path
from statistics import mean, median

import numpy as np
from measure import corpus, print_table

from trellium import LetterModel, decipher, encipher
from trellium.data.obs import read_obs

TUNING = sys.argv[1:] == ["dev"]
LENGTHS = {
    (None, False): (40, 60, 80, 120, 200),
    (None, True): (40, 60, 120),
    (54, False): (150, 200, 250, 300, 408, 1000),
    (54, True): (100, 150, 408),
}


def words_of(tokens, alphabet):
    text = " ".join(tokens).lower().replace("'", "")
    return [word for word in re.findall(r"[^\W\d_]+", text) if set(word) <= set(alphabet)]


def english_words():
    text = corpus("brown/dev.txt" if TUNING else "brown/test.txt").read_text("utf-8")
    tokens = [token.rpartition("/")[0] for token in text.split()]
    return words_of(tokens, LetterModel.english().alphabet)


def german_tokens():
    """The words to learn the language from, and those to make ciphers of."""
    training, test = (
        [line.split()[0] for line in corpus(name).read_text("utf-8").split("\n") if line.strip()]
        for name in ("german/de-train.tt", "german/de-test.t")
    )
    return (training[:-20_000], training[-20_000:]) if TUNING else (training, test)


def ciphers(words, letters, symbols, divided, count):
    """Yield the letters of random passages, and each one's cipher as a list of words."""
    rng = np.random.default_rng(letters)
    for seed in range(count):
        first = rng.integers(len(words) - letters)
        text = " ".join(words[first : first + letters])
        passage = re.match(rf"(?: ?\S){{{letters}}}", text)[0]
        plain = passage.replace(" ", "")
        yield plain, encipher(passage if divided else plain, symbols, seed=seed)


def share_right(plaintext, plain):
    found = plaintext.replace(" ", "")
    return sum(map(str.__eq__, found, plain)) / len(plain)


def run_command(*arguments):
    command = [sys.executable, "-m", "trellium", "decipher", "--json", *map(str, arguments)]
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return json.loads(output)["plaintext"], time.perf_counter() - started


def command_rows(english, folder):
    message = corpus("course/data/message.obs")
    run_command(message)  # compiles the kernels, if this is their first use
    gold = "".join("".join(e.states) for e in read_obs(corpus("course/gold/message.plain.obs")))
    plaintext, seconds = run_command(message)
    yield "message.obs", f"{share_right(plaintext, gold):.1%}", "", f"{seconds:.2f}"

    training, test = german_tokens()
    (folder / "german.txt").write_text(" ".join(training), "utf-8")
    german = words_of(test, LetterModel.train(" ".join(training)).alphabet)
    for name, words, letters, symbols, goal, options in (
        ("408 letters, 54 symbols", english, 408, 54, 0.98, []),
        ("120 letters, simple", english, 120, None, 0.95, []),
        ("500 of German, 40 symbols", german, 500, 40, 0.97, ["--language", folder / "german.txt"]),
    ):
        shares = []
        times = []
        for plain, (cipher,) in ciphers(words, letters, symbols, False, 10):
            (folder / "cipher.txt").write_text(" ".join(map(str, cipher)))
            plaintext, seconds = run_command(folder / "cipher.txt", *options)
            shares.append(share_right(plaintext, plain))
            times.append(seconds)
        reached = f"{sum(share >= goal for share in shares)} of 10 reach {goal:.0%}"
        yield name, f"{mean(shares):.1%}", reached, f"{max(times):.2f}"


def length_row(words, letters, symbols, divided):
    count = 100 if (letters, divided) in ((120, False), (408, False)) else 20
    shares = []
    times = []
    convinced = []
    for plain, cipher in ciphers(words, letters, symbols, divided, count):
        started = time.perf_counter()
        solution = decipher(cipher)
        times.append(time.perf_counter() - started)
        shares.append(share_right(solution.plaintext, plain))
        convinced.append(solution.convincing)
    shares, convinced = np.array(shares), np.array(convinced)
    return (
        f"{symbols} symbols" if symbols else "simple",
        "yes" if divided else "no",
        letters,
        count,
        *(f"{(shares >= goal).mean():.0%}" for goal in (0.9, 0.95, 0.98)),
        f"{convinced.mean():.0%}",
        np.count_nonzero(convinced & (shares < 0.8)),
        f"{median(times):.3f}",
        f"{max(times):.2f}",
    )


def quotations():
    """Sentences of 65 to 85 letters, without figures, punctuated as in print."""
    text = corpus("brown/dev.txt" if TUNING else "brown/test.txt").read_text("utf-8")
    found = []
    for line in text.splitlines():
        sentence = " ".join(token.rpartition("/")[0] for token in line.split())
        sentence = re.sub(r" ([,.;:?!)]|'')(?: \1)?", r"\1", sentence).replace("( ", "(")
        sentence = sentence.replace("`` ", '"').replace("''", '"')
        if 65 <= sum(map(str.isalpha, sentence)) <= 85 and not re.search(r"\d", sentence):
            found.append(sentence)
    return np.random.default_rng(0).permutation(found).tolist()


def cryptogram_outcome(sentence, rng):
    key = "".join(rng.permutation(list(string.ascii_uppercase)))
    plain = sentence.lower()
    solution = decipher(plain.translate(str.maketrans(string.ascii_lowercase, key)))
    misread = re.sub("[a-z]", "a", solution.plaintext) != re.sub("[a-z]", "a", plain)
    return solution.plaintext == plain, solution.convincing, misread


def cryptogram_rows():
    rng = np.random.default_rng(0)
    sentences = quotations()
    outcomes = [cryptogram_outcome(sentence, rng) for sentence in sentences]
    yield cryptogram_row("all", outcomes)
    # A capital after the first letter, other than "I", is taken for a name.
    nameless = [not re.search(r"\w.*[A-Z][a-z.]", sentence) for sentence in sentences]
    yield cryptogram_row("without names", compress(outcomes, nameless))


def cryptogram_row(name, outcomes):
    exact, convinced, misread = map(np.array, zip(*outcomes, strict=True))
    return (
        name,
        len(exact),
        f"{exact.mean():.1%}",
        f"{convinced.mean():.1%}",
        f"{np.sum(convinced & ~exact)} of {convinced.sum()}",
        misread.sum(),
    )


def main():
    english = english_words()
    with tempfile.TemporaryDirectory() as folder:
        header = ["cipher", "letters right", "ciphers", "slowest command, s"]
        print_table("The whole command", header, command_rows(english, Path(folder)))

    decipher(next(ciphers(english, 408, 54, False, 1))[1])  # loads the model and the kernels
    header = ["cipher", "word divisions", "letters", "ciphers", "90% right", "95%", "98%"]
    header += ["called convincing", "of those, under 80% right", "median, s", "slowest, s"]
    rows = (length_row(english, n, *kind) for kind, lengths in LENGTHS.items() for n in lengths)
    print_table("Solve rate against length, in process", header, rows)

    header = ["sentences", "cryptograms", "exact", "called convincing", "of those, not exact"]
    header += ["punctuation or spaces misread"]
    print_table("Newspaper cryptograms, in process", header, cryptogram_rows())


if __name__ == "__main__":
    main()
