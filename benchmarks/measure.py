"""What every benchmark shares: the corpora, a clock and a table."""

import sys
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def corpus(name):
    """The path of a file under ../shared/data, without which the benchmark cannot run."""
    if not (DATA / name).exists():
        sys.exit(f"This benchmark needs ../shared/data/{name}.")
    return DATA / name


def best_time(function, budget=0.5, at_least=2):
    """The fastest call, in seconds, of as many as fit in `budget` seconds."""
    times = []
    while len(times) < at_least or sum(times) < budget:
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def print_table(title, header, rows):
    """Print a Markdown table, each row as soon as it has been measured."""
    print(f"\n### {title}\n")
    print("| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
