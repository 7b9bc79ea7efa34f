import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from running import run_in_process

from trellium.cli.main import trellium

# Results are then the same to the bit, whatever the cache holds.
os.environ.setdefault("TRELLIUM_COMPILE", "always")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=45, help="how many crossings of options to draw")
    parser.addoption("--replicates", type=int, default=10, help="data sets for the coverage tests")


@pytest.fixture(autouse=True)
def seldom_collect():
    """As the commands do. Walking Numba and the corpora would take an eighth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    yield
    gc.set_threshold(*thresholds)


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora and gold files, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    return DATA


@pytest.fixture
def cli(tmp_path):
    """Run `trellium` in `tmp_path`, and check how it ends. A pipe needs a process of its own."""

    def run(*arguments, stdin="", fails=False, process=False):
        arguments = list(map(str, arguments))
        if stdin or process:
            command = [sys.executable, "-m", "trellium", *arguments]
            text = {"input": stdin, "capture_output": True, "encoding": "utf-8"}
            result = subprocess.run(command, cwd=tmp_path, timeout=300, **text)
        else:
            result = run_in_process(trellium, "trellium", tmp_path, arguments)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode != 0) == fails, result.stderr
        return result

    return run
