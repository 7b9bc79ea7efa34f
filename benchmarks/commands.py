"""Every verb of hmm.py on the course's files, and the wait for compiling after an install."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import corpus, print_table, run_command

HMM = [sys.executable, Path(__file__).parents[1] / "hmm.py"]
TRAINED = "models/partofspeech.browntags.trained"
VERBS = [
    "models/partofspeech sup data/browntags.obs",
    f"{TRAINED} g generated.obs",
    *(
        f"{TRAINED} {verb} data/{name}.obs"
        for name in ("ambiguous_sents", "browntags")
        for verb in "vfb"
    ),
    "models/two_english unsup data/english_words.obs",
    "models/encoding unsup data/message.obs --translock --restarts 30 --seed 0",
]
FIRST_JOBS = {
    "`hmm.py unsup`": [*HMM, *VERBS[-2].split()],
    "`hmm.py v`": [*HMM, TRAINED, "v", "data/browntags.obs"],
    "`trellium fit`, Gaussian": [
        *(sys.executable, "-m", "trellium", "fit", HMM[1].parent / "examples/weather.csv"),
        *("--columns=temperature,wind", "--states=8", "-o", "weather.hmm"),
    ],
}


def verbs():
    for verb in VERBS:
        seconds, _ = min(run_command([*HMM, *verb.split()]) for _ in range(2))
        yield f"`{verb.replace(TRAINED, 'TRAINED').replace('models/', '')}`", f"{seconds:.2f} s"


def compiling():
    for name, command in FIRST_JOBS.items():
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NUMBA_CACHE_DIR"] = cache
            yield name, *(f"{run_command(command)[0]:.1f} s" for _ in range(2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in ("models", "data"):
            Path(part).mkdir()
            for path in corpus(f"course/{part}").iterdir():
                shutil.copyfile(path, Path(part, path.name))
        print_table("hmm.py", ["arguments", "whole command"], verbs())
        print_table("The first job after installing", ["job", "first", "second"], compiling())
