"""Large graphs: a forced alignment, a search with a profile, and a map of roads."""

import resource
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numba
import numpy as np
from measure import best_time, corpus, print_table
from scipy import sparse

from trellium import HMM, Categorical, profile_hmm, read_sequences, viterbi

ALIGNMENTS = [(4_999, 14_000), (500, 10_000), (1_500, 30_000)]  # letters and frames
COLUMNS = 30
PROTEINS = 4_000


def peak_memory(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


@numba.njit
def plain_loop(scores, columns, can_skip):
    """The usual aligner for a network trained with CTC, with a byte for each back-pointer."""
    states = len(columns)
    pointers = np.zeros((len(scores), states), np.int8)
    before = np.full(states, -np.inf)
    before[:2] = scores[0][columns[:2]]
    now = np.empty(states)
    for t in range(1, len(scores)):
        for state in range(states):
            best = before[state]
            step = 0
            if state and before[state - 1] > best:
                best = before[state - 1]
                step = 1
            if can_skip[state] and before[state - 2] > best:
                best = before[state - 2]
                step = 2
            now[state] = best + scores[t, columns[state]]
            pointers[t, state] = step
        before, now = now, before
    state = states - 1 if before[-1] > before[-2] else states - 2
    score = before[state]
    path = np.empty(len(scores), np.int32)
    for t in range(len(scores) - 1, -1, -1):
        path[t] = state
        state -= pointers[t, state]
    return path, score


def alignment(rng, letters, frames):
    states = 2 * letters + 1
    columns = np.zeros(states, np.int64)
    columns[1::2] = rng.integers(1, COLUMNS, letters)
    can_skip = np.append([False] * 2, columns[2:] != columns[:-2])
    steps = sparse.diags_array(
        [1.0, 1.0, can_skip[2:] * 1.0], offsets=[0, 1, 2], shape=[states] * 2
    )
    spoken = np.sort(np.append(np.arange(states), rng.integers(states, size=frames - states)))
    scores = rng.normal(size=(frames, COLUMNS))
    scores[np.arange(frames), columns[spoken]] += 3
    start = np.arange(states) < 2
    best = plain_loop(scores, columns, can_skip)[1]
    theirs = best_time(lambda: plain_loop(scores, columns, can_skip))
    yield "a plain compiled loop", f"{theirs:.3f}", "", f"{frames * states / 1e6:.0f} MB"
    for name, beam in [("`viterbi`", None), ("with a beam of 100", 100)]:

        def run(beam=beam):
            return viterbi(start, steps, scores, end=start[::-1], emits=columns, beam=beam)

        assert np.isclose(run().scores[0], best)
        ours = best_time(run)
        yield name, f"{ours:.3f}", f"{theirs / ours:.1f}", peak_memory(run)


def proteome(rng, folder):
    """Random proteins of realistic lengths, and the globins. The times are of the processor."""
    letters = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
    lengths = np.maximum(rng.lognormal(5.8, 0.7, PROTEINS).astype(int), 30)
    records = (f">{n}\n{''.join(rng.choice(letters, size))}\n" for n, size in enumerate(lengths))
    path = Path(folder, "proteome.fa")
    path.write_text("".join(records) + corpus("proteins/globins45.fa").read_text())
    profile = profile_hmm(corpus("proteins/globins4.sto"))

    def processor_time():
        started = time.process_time()
        profile.score(read_sequences(path))
        return time.process_time() - started

    ours = min(processor_time() for _ in range(3))
    if shutil.which("hmmsearch") is None:
        yield "`score`, with reading", f"{ours:.2f}", "`hmmsearch` is not installed"
        return
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = ["hmmsearch", "--max", "--cpu", "0", corpus("proteins/globins4.hmm"), path]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    theirs = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    yield "`hmmsearch --max`", f"{theirs:.2f}", ""
    yield "`score`, with reading", f"{ours:.2f}", f"{theirs / ours:.1f}"


def roads(rng, side):
    """A grid, whose crossings each show one of 64 signs."""
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    grid = sparse.csr_array(sparse.kronsum(line, line))
    signs = Categorical(0.9 * np.eye(64) + 0.1 / 64)
    given = np.full(side**2, side**-2.0), grid / grid.sum(axis=1)[:, None], signs
    emits = rng.integers(64, size=side**2)
    model = HMM(*given, emits=emits)
    trip = model.sample(1, 100, seed=0).observations
    jobs = [
        lambda: HMM(*given, emits=emits),
        lambda: model.score(trip),
        lambda: model.decode(trip),
        lambda: model.decode(trip, beam=15),
    ]
    times = [f"{best_time(job, 0.3, 1 + (side < 500)):.3f}" for job in jobs]
    return f"{side**2:,}", *times, peak_memory(jobs[2])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for letters, frames in ALIGNMENTS:
        title = f"Aligning {frames:,} frames to {2 * letters + 1:,} states"
        rows = alignment(rng, letters, frames)
        print_table(title, ["", "seconds", "times as fast", "memory"], rows)
    with tempfile.TemporaryDirectory() as folder:
        title = f"Scoring {PROTEINS:,} proteins with a profile of 149 columns"
        print_table(title, ["", "processor seconds", "times as fast"], proteome(rng, folder))
    header = ["states", "building", "`score`", "`decode`", "with a beam", "memory of `decode`"]
    print_table(
        "Seconds for 100 steps on roads", header, (roads(rng, side) for side in (317, 1000))
    )
